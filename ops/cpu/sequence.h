// A layer of neurons on its own, over a whole sequence. The backward pass computes the membranes
// again, tile by tile, which is quicker than keeping them and fetching them from memory.

constexpr int64_t TILE_SIZE = 256;

template <class T, class Body>
void for_each_tile(const Layer& layer, int threads, bool remember, Body body) {
  const int64_t neurons = layer.batch * layer.channels * layer.inner;
  parallel_for(ceil_div(neurons, TILE_SIZE), threads, double(neurons) * layer.steps, [&](int64_t n) {
    Tile<T> tile(layer, n * TILE_SIZE, std::min(TILE_SIZE, neurons - n * TILE_SIZE), remember);
    body(tile);
  });
}

template <class T>
void neuron_forward(const NeuronCall& call, int threads) {
  for_each_tile<T>(call.layer, threads, false, [&](Tile<T>& tile) {
    for (int64_t t = 0; t < call.layer.steps; ++t) {
      tile.forward(t, tile.input(t));
      tile.write(call.sequence.spikes, t, tile.spikes);
      tile.write(call.sequence.membrane, t, tile.membrane(t));
      tile.write(call.sequence.current, t, tile.current(t));
    }
  });
}

template <class T>
void neuron_backward(const NeuronCall& call, int threads) {
  const StateArrays& given = call.sequence;
  const bool traced = given.membrane || given.current;
  for_each_tile<T>(call.layer, threads, true, [&](Tile<T>& tile) {
    for (int64_t t = 0; t < call.layer.steps; ++t) tile.forward(t, tile.input(t));
    tile.turn_around(call.gradients, traced);
    for (int64_t t = call.layer.steps; t-- > 0;) {
      State<const T*> arriving{};
      arriving.spikes = tile.view(given.spikes, call.spikes_held ? 0 : t, 1);
      if (traced) arriving.membrane = tile.view(given.membrane, t, 2);
      if (traced) arriving.current = tile.view(given.current, t, 3);
      tile.backward(t, arriving, call.gradients);
    }
    tile.finish(call.gradients);
  });
}
