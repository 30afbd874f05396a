// A layer of neurons on its own, over a whole sequence.

constexpr int64_t CHUNK = 8;  // steps at a time

template <class T, class Body>
void for_each_tile(const Layer& layer, int threads, Body body) {
  const int64_t neurons = layer.batch * layer.neurons;
  // Long rows stream best, but a tile's history should fit in the second-level cache.
  const int64_t size = round_up(clamp(least(65536 / layer.steps, neurons / 4), 256, 1024), 64);
  parallel_for(ceil_div(neurons, size), threads, double(neurons) * layer.steps, [&](int64_t n) {
    Tile<T> tile(layer, size, CHUNK);
    tile.start(n * size, least(size, neurons - n * size));
    body(tile);
  });
}

template <class T>
void neuron_forward(Neurons& call, int threads) {
  const Layer layer(call);
  std::atomic<bool> finite{true};
  for_each_tile<T>(layer, threads, [&](Tile<T>& tile) {
    for (int64_t t = 0; t < layer.steps; t += CHUNK) {
      const int64_t steps = least(CHUNK, layer.steps - t);
      const Rows<T> x = tile.input(t, steps);
      tile.forward(t, steps, x);
      if ((t == 0 || !layer.held) && !tile.is_finite(x, steps)) finite = false;
    }
  });
  call.finite = finite;
}

template <class T>
void neuron_backward(Neurons& call, int threads) {
  const Layer layer(call);
  for_each_tile<T>(layer, threads, [&](Tile<T>& tile) {
    tile.prepare_backward();
    tile.replay();
    for (int64_t end = layer.steps; end > 0; end -= CHUNK) {
      const int64_t steps = least(CHUNK, end), t = end - steps;
      tile.backward(t, steps, tile.given(layer.output, t, steps));
    }
    tile.finish();
  });
}
