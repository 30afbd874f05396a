// Neurons together with a narrow nn.Linear after them. The spikes and their gradient never leave
// the cache, and the sums over spikes come from the tables of subsets.h.

template <class T>
void readout_forward(ReadoutCall& call, int threads) {
  constexpr int64_t TILE = 256, TABLE = 16 * PIECE;
  const Layer layer(call.layer);
  const Synapses& s = call.synapses;
  const int64_t neurons = layer.neurons, pieces = ceil_div(s.outputs, PIECE);
  const int64_t tasks = least(layer.batch, round_up(ceil_div(layer.batch, 32), threads));
  const Rows<T> weights = rows_of<T>(s.weight, neurons);
  SharedCounts counts;
  parallel_for(tasks, threads, double(layer.batch) * neurons * layer.steps, [&](int64_t task) {
    const Range samples(layer.batch, tasks, task);
    Tile<T> tile(layer, least(TILE, neurons), CHUNK);
    const int64_t most_strips = tile.capacity / STRIP_WIDTH<T>,
                  sequence = layer.steps * pieces * PIECE;
    const Rows<uint64_t> bits{scratch<uint64_t>(tile.chunk * most_strips), most_strips};
    const Rows<T> tables{scratch<T>(pieces * tile.capacity / 4 * TABLE), tile.capacity / 4 * TABLE};
    const Rows<T> sums{zeroed_scratch<T>((samples.end - samples.begin) * sequence), sequence};
    int64_t fired = 0;

    for (int64_t first = 0; first < neurons; first += TILE) {
      const int64_t size = least(TILE, neurons - first), strips = ceil_div(size, STRIP_WIDTH<T>);
      for (int64_t piece = 0; piece < pieces; ++piece) {
        for (int64_t j = 0; j < strips * STRIP_WIDTH<T>; j += 4) {
          tabulate<4>(tables[piece] + j / 4 * TABLE, [=](int64_t bit, int64_t column) {
            const int64_t o = piece * PIECE + column;
            return o < s.outputs && j + bit < size ? weights[o][first + j + bit] : T(0);
          });
        }
      }
      for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
        tile.start(sample * neurons + first, size);
        for (int64_t t = 0; t < layer.steps; t += tile.chunk) {
          const int64_t steps = least(tile.chunk, layer.steps - t);
          const Rows<T> x = tile.input(t, steps);
          tile.forward(t, steps, x, layer.output);
          if ((t == 0 || !layer.held) && !tile.is_finite(x, steps)) counts.non_finite = 1;
          const Rows<T> spikes = tile.last_steps(layer.output);
          for (int64_t row = 0; row < steps; ++row) mark_strips(spikes[row], strips, bits[row]);
          for (int64_t row = 0; row < steps; ++row) {
            T* sum = sums[sample - samples.begin] + (t + row) * pieces * PIECE;
            fired += count_bits(bits[row], strips);
            for (int64_t p = 0; p < pieces; ++p)
              add_marked(bits[row], strips, tables[p], sum + p * PIECE);
          }
        }
      }
    }

    T* bias = scratch<T>(s.outputs);
    for (int64_t o = 0; o < s.outputs; ++o) bias[o] = silent_output<T>(s, neurons, o);
    for (int64_t t = 0; t < layer.steps; ++t) {
      for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
        const T* sum = sums[sample - samples.begin] + t * pieces * PIECE;
        T* output = rows_of<T>(s.output, s.outputs)[t * layer.batch + sample];
        for (int64_t o = 0; o < s.outputs; ++o) output[o] = sum[o] + bias[o];
      }
    }
    counts.fired += fired;
  });
  call.counts = counts.result();
}

template <class T>
void readout_backward(ReadoutCall& call, int threads) {
  constexpr int64_t TILE = 128, SPAN = 512;  // neurons in the cache at once, and in one task
  constexpr int64_t TABLE = PIECE << WINDOW;
  const Layer layer(call.layer);
  const Synapses& s = call.synapses;
  const int64_t neurons = layer.neurons, width = round_up(neurons, STRIP_WIDTH<T>);
  const int64_t outputs = s.outputs, pieces = ceil_div(outputs, PIECE), padded = pieces * PIECE;
  const int64_t spans = ceil_div(neurons, SPAN), windows = ceil_div(layer.steps, WINDOW);

  // The weights' gradient by (piece, neuron), and after it the bias's.
  const PartialSums<T> partial(layer.batch / spans, (width + 1) * padded);
  parallel_for(
      partial.groups * spans, threads, double(layer.batch) * neurons * layer.steps,
      [&](int64_t task) {
        const Range samples(layer.batch, partial.groups, task / spans);
        const int64_t begin = task % spans * SPAN, end = least(begin + SPAN, width);
        const Rows<T> sums{partial.of(task / spans), width * PIECE};
        T* bias_sum = sums[pieces];
        for (int64_t p = 0; p < pieces; ++p)
          std::memset(sums[p] + begin * PIECE, 0, (end - begin) * PIECE * sizeof(T));
        if (begin == 0) std::memset(bias_sum, 0, padded * sizeof(T));

        const Rows<T> weights{scratch<T>(outputs * (end - begin)), end - begin};
        for (int64_t o = 0; o < outputs; ++o) {
          const T* row = rows_of<T>(s.weight, neurons)[o] + begin;
          copy_padded(weights[o], row, least(end, neurons) - begin, end - begin);
        }

        Tile<T> tile(layer, least(TILE, neurons), WINDOW * WINDOWS);
        tile.prepare_backward(layer.output);
        const Rows<T> of_spikes{scratch<T>(tile.chunk * tile.capacity), tile.capacity};
        const Rows<T> grad_output{zeroed_scratch<T>(windows * WINDOW * padded), padded};
        const Rows<T> tables{scratch<T>(pieces * windows * TABLE), windows * TABLE};
        int32_t* positions = scratch<int32_t>(WINDOWS * tile.capacity);

        for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
          for (int64_t t = 0; t < layer.steps; ++t) {
            const T* given = rows_of<T>(s.output, outputs)[t * layer.batch + sample];
            std::memcpy(grad_output[t], given, outputs * sizeof(T));
          }
          for (int64_t p = 0; p < pieces; ++p) {
            for (int64_t window = 0; window < windows; ++window) {
              T* table = tables[p] + window * TABLE;
              const Rows<T> rows = grad_output.from(window * WINDOW, p * PIECE);
              tabulate<WINDOW>(table, [=](int64_t t, int64_t column) { return rows[t][column]; });
              // A bias is a neuron that always fires.
              for (int64_t o = 0; begin == 0 && o < PIECE; ++o)
                bias_sum[p * PIECE + o] += table[TABLE - PIECE + o];
            }
          }
          for (int64_t first = begin; first < least(end, neurons); first += TILE) {
            tile.start(sample * neurons + first, least(TILE, neurons - first));
            tile.replay();
            for (int64_t t = (layer.steps - 1) / tile.chunk * tile.chunk; t >= 0; t -= tile.chunk) {
              const int64_t steps = least(tile.chunk, layer.steps - t);
              for (int64_t p = 0; p < pieces; ++p) {
                add_fired_steps(steps, tile.width, tile.history(layer.output, t),
                                tables[p] + t / WINDOW * TABLE, positions, sums[p] + first * PIECE);
              }
              multiply<T>(steps, outputs, tile.width, {grad_output[t], padded, 1},
                          weights.from(0, first - begin), of_spikes, false);
              for (int64_t row = 0; row < steps; ++row) {
                round_row(call.format, of_spikes[row], of_spikes[row], tile.width);
              }
              tile.backward(t, steps, of_spikes);
            }
            tile.finish();
          }
        }
      });

  const Rows<T> total{partial.total(threads), width * PIECE};
  for (int64_t p = 0; s.weight_gradient && p < pieces; ++p) {
    const Rows<T> result = rows_of<T>(s.weight_gradient, neurons).from(p * PIECE);
    transpose<T>(neurons, least(PIECE, outputs - p * PIECE), {total[p], PIECE}, result);
  }
  if (s.bias_gradient) std::memcpy(s.bias_gradient, total[pieces], outputs * sizeof(T));
}
