// Neurons together with a narrow nn.Linear after them. The spikes and their gradient never leave
// the cache. With so few outputs, dense products are quicker than finding the spikes would be.

// The weights, padded to whole strips, and after them a row of ones, which counts the spikes.
template <class T>
class ReadoutWeights {
 public:
  const int64_t neurons, width;

  explicit ReadoutWeights(const ReadoutCall& call)
      : neurons(call.layer.channels * call.layer.inner), width(round_up(neurons, STRIP_WIDTH<T>)),
        memory((call.synapses.outputs + 1) * width) {
    const Rows<T> given = rows_of<T>(call.synapses.weight, neurons), padded = from(0);
    for (int64_t o = 0; o < call.synapses.outputs; ++o) copy_padded(padded[o], given[o], neurons, width);
    for (int64_t j = 0; j < width; j += LANES<T>) store(padded[call.synapses.outputs] + j, splat(T(1)));
  }

  Rows<T> from(int64_t neuron) const { return {memory.data + neuron, width}; }

 private:
  Shared<T> memory;
};

template <class T>
void readout_forward(ReadoutCall& call, int threads) {
  constexpr int64_t TILE = 1024;
  const Layer& layer = call.layer;
  const ReadoutWeights<T> weights(call);
  const int64_t neurons = weights.neurons, outputs = call.synapses.outputs;
  const int64_t tasks = least(layer.batch, 8 * threads);
  const T* bias = static_cast<const T*>(call.synapses.bias);
  SharedTally tally;
  parallel_for(tasks, threads, double(layer.batch) * neurons * layer.steps, [&](int64_t task) {
    Tile<T> tile(layer, least(TILE, neurons), 4);
    const Rows<T> spikes{scratch<T>(tile.chunk * tile.capacity), tile.capacity};
    const Rows<T> sums{scratch<T>(layer.steps * (outputs + 1)), outputs + 1};
    const Range samples(layer.batch, tasks, task);
    int64_t fired = 0;
    for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
      std::memset(sums.data, 0, layer.steps * sums.stride * sizeof(T));
      for (int64_t first = 0; first < neurons; first += TILE) {
        tile.start(sample * neurons + first, least(TILE, neurons - first));
        Rows<T> x;
        for (int64_t t = 0; t < layer.steps; t += tile.chunk) {
          const int64_t steps = least(tile.chunk, layer.steps - t);
          if (t == 0 || !layer.held) x = tile.input(t, steps);
          tile.forward(steps, x, {{}, {}, spikes});
          add_dots(steps, outputs + 1, tile.width, spikes, weights.from(first), sums.from(t));
        }
        for (int64_t t = 0; t < layer.steps; ++t) fired += int64_t(sums[t][outputs]), sums[t][outputs] = 0;
        if (!tile.is_finite()) tally.non_finite = 1;
      }
      const Rows<T> output = rows_of<T>(call.synapses.output, layer.batch * outputs).from(0, sample * outputs);
      for (int64_t t = 0; t < layer.steps; ++t) {
        for (int64_t o = 0; o < outputs; ++o) output[t][o] = bias ? sums[t][o] + bias[o] : sums[t][o];
      }
    }
    tally.fired += fired;
  });
  call.tally = tally.result();
}

template <class T>
void readout_backward(ReadoutCall& call, int threads) {
  constexpr int64_t TILE = 128, SPAN = 1024;  // neurons in the cache at once, and in one task
  const Layer& layer = call.layer;
  const Synapses& s = call.synapses;
  const ReadoutWeights<T> weights(call);
  const int64_t neurons = weights.neurons, outputs = s.outputs, spans = ceil_div(neurons, SPAN);
  const int64_t weight_count = outputs * weights.width;
  const PartialSums<T> partial(layer.batch, weight_count + outputs);
  parallel_for(partial.groups * spans, threads, double(layer.batch) * neurons * layer.steps, [&](int64_t task) {
    const Range samples(layer.batch, partial.groups, task / spans);
    const int64_t begin = task % spans * SPAN, end = least(begin + SPAN, neurons);
    const Rows<T> weight_sum{partial.of(task / spans), weights.width};
    T* bias_sum = weight_sum[outputs];
    if (begin == 0) std::memset(bias_sum, 0, (partial.size - weight_count) * sizeof(T));

    Tile<T> tile(layer, least(TILE, neurons), 32);
    tile.prepare_backward(call.gradients, false);
    const Rows<T> spikes{scratch<T>(layer.steps * tile.capacity), tile.capacity};
    const Rows<T> arriving{scratch<T>(layer.steps * outputs), outputs};
    for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
      const Rows<T> given = rows_of<T>(s.output, layer.batch * outputs).from(0, sample * outputs);
      for (int64_t t = 0; t < layer.steps; ++t) {
        for (int64_t o = 0; o < outputs; ++o) arriving[t][o] = given[t][o];
        for (int64_t o = 0; begin == 0 && o < outputs; ++o) bias_sum[o] += given[t][o];
      }
      for (int64_t first = begin; first < end; first += TILE) {
        tile.start(sample * neurons + first, least(TILE, end - first));
        tile.replay(spikes);
        multiply<T>(outputs, layer.steps, tile.width, {arriving.data, 1, outputs}, spikes,
                    weight_sum.from(0, first), sample != samples.begin);
        for (int64_t last = layer.steps; last > 0; last -= tile.chunk) {
          // The spikes have been used, so their gradient takes their place.
          const int64_t steps = least(tile.chunk, last), t = last - steps;
          multiply<T>(steps, outputs, tile.width, {arriving[t], outputs, 1}, weights.from(first), spikes, false);
          tile.backward(t, steps, {{}, {}, spikes});
        }
        tile.finish();
      }
    }
  });
  const T* total = partial.total();
  for (int64_t o = 0; s.weight_gradient && o < outputs; ++o) {
    std::memcpy(rows_of<T>(s.weight_gradient, neurons)[o], total + o * weights.width, neurons * sizeof(T));
  }
  if (s.bias_gradient) std::memcpy(s.bias_gradient, total + weight_count, outputs * sizeof(T));
}
