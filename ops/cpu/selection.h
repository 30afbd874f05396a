// Neurons that pass on a list of limited length: those furthest above a second threshold.

// One step of one sample. A margin is the membrane minus the threshold, or NONE for a neuron that
// is below the second threshold.
template <class T>
class Margins {
  using V = Vec<T>;
  static constexpr T NONE = -std::numeric_limits<T>::infinity();
  const int64_t size, words;
  T *const margins, *const sorted;

 public:
  explicit Margins(int64_t size)
      : size(size), words(words_for(size)), margins(scratch<T>(words * 64)),
        sorted(scratch<T>(size)) {}

  // A neuron that fires comes before any that does not, whatever its membrane says.
  void set(const T* spikes, const T* membranes, const T* thresholds, T share) {
    const V least_positive = splat(std::numeric_limits<T>::min());
    for (int64_t j = 0; j < size; j += LANES<T>) {
      const V u = load(membranes + j), threshold = load(thresholds + j), margin = u - threshold;
      const V silent = choose(u > share * threshold, choose(margin > 0, V{}, margin), splat(NONE));
      const V firing = choose(margin > 0, margin, least_positive);
      store(margins + j, choose(load(spikes + j) > 0, firing, silent));
    }
    for (int64_t j = size; j < words * 64; ++j) margins[j] = NONE;
  }

  // Mark the margins above `level`, and count them.
  int64_t mark_above(T level, uint64_t* bits) const {
    for (int64_t w = 0; w < words; ++w)
      bits[w] = mark(margins + w * 64, [=](V v) { return v > level; });
    return count_bits(bits, words);
  }

  // Mark the `capacity` largest margins. Among equals, the first wins.
  void mark_largest(int64_t capacity, uint64_t* bits) const {
    if (mark_above(NONE, bits) <= capacity) return;
    // Search for a level with exactly that many above it, which exists unless there is a tie.
    T low = -NONE, high = NONE;
    extremes(low, high);
    for (int attempt = 0; attempt < 24; ++attempt) {
      const T level = low + (high - low) / 2;
      const int64_t above = mark_above(level, bits);
      if (above == capacity) return;
      (above > capacity ? low : high) = level;
    }
    std::memcpy(sorted, margins, size * sizeof(T));
    std::nth_element(sorted, sorted + size - capacity, sorted + size);
    const T last = sorted[size - capacity];
    for (int64_t j = 0, spare = capacity - mark_above(last, bits); spare > 0; ++j) {
      if (margins[j] == last) bits[j / 64] |= uint64_t(1) << j % 64, --spare;
    }
  }

 private:
  void extremes(T& low, T& high) const {
    V lows = splat(low), highs = splat(high);
    for (int64_t j = 0; j < size; j += LANES<T>) {
      const V v = load(margins + j), present = choose(v > NONE, v, splat(-NONE));
      lows = choose(present < lows, present, lows);
      highs = choose(v > highs, v, highs);
    }
    T lanes[2][LANES<T>];
    store(lanes[0], lows), store(lanes[1], highs);
    for (T lane : lanes[0]) low = lane < low ? lane : low;
    for (T lane : lanes[1]) high = lane > high ? lane : high;
  }
};

template <class T>
void list_spikes(ListCall& call, int threads) {
  const Layer layer(call.layer);
  const int64_t neurons = layer.neurons, words = words_for(neurons);
  const int64_t tasks = least(layer.batch, 4 * threads);
  SharedCounts counts;
  parallel_for(tasks, threads, double(layer.batch) * neurons * layer.steps, [&](int64_t task) {
    Tile<T> tile(layer, neurons, CHUNK);
    Margins<T> margins(neurons);
    T* thresholds = zeroed_scratch<T>(tile.capacity);
    const Range samples(layer.batch, tasks, task);
    int64_t fired = 0, kept = 0;
    for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
      tile.start(sample * neurons, neurons);
      tile.spread(call.threshold, call.spread, thresholds);
      for (int64_t t = 0; t < layer.steps; ++t) {
        const int64_t steps = least(CHUNK, layer.steps - t),
                      position = (t * layer.batch + sample) * words;
        if (t % CHUNK == 0) {
          const Rows<T> x = tile.input(t, steps);
          tile.forward(t, steps, x, layer.output, call.membrane);
          if (!tile.is_finite(x, steps)) counts.non_finite = 1;
        }
        margins.set(tile.last_steps(layer.output)[t % CHUNK],
                    tile.last_steps(call.membrane)[t % CHUNK], thresholds,
                    T(call.gradient_threshold));
        uint64_t *listed = call.listed + position, *passed = call.passed + position;
        margins.mark_largest(call.capacity, listed);
        fired += margins.mark_above(0, passed);
        for (int64_t w = 0; w < words; ++w) kept += count_bits(passed[w] &= listed[w]);
      }
    }
    counts.fired += fired, counts.dropped += fired - kept;
  });
  call.counts = counts.result();
}
