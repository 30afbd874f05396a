// The time loops. A strip is a few vectors of neurons, whose state stays in registers.

constexpr int STRIP = 4;  // vectors: enough independent work to hide the latency of one step

template <class T>
constexpr int64_t STRIP_WIDTH = STRIP * LANES<T>;

// Which terms a layer's equations have.
struct AnyModel {
  bool has_current, has_self_weight, detach_reset;
  bool learns;  // the settings need gradients
  bool traced;  // gradients arrive at the membrane or current too
  int reset, surrogate;
  static constexpr int backward_strip = 2;
};

// The most common cases, known at compile time, so that their loops have no branches.
template <bool CURRENT, bool SELF_WEIGHT, bool LEARNS = false, int SURROGATE = FAST_SIGMOID>
struct UsualModel {
  static constexpr bool has_current = CURRENT, has_self_weight = SELF_WEIGHT, detach_reset = true;
  static constexpr bool learns = LEARNS, traced = false;
  static constexpr int reset = RESET_SUBTRACT, surrogate = SURROGATE;
  static constexpr int backward_strip = LEARNS ? 2 : STRIP;
};

template <class T>
SNN_INLINE Settings<Vec<T>> load_settings(const Settings<T*>& rows, int64_t j) {
  return {load(rows.alpha + j), load(rows.beta + j), load(rows.threshold + j),
          load(rows.self_weight + j)};
}

template <class T>
SNN_INLINE State<Vec<T>> load_state(const State<T*>& rows, int64_t j) {
  return {load(rows.membrane + j), load(rows.current + j), load(rows.spikes + j)};
}

// Where a time loop writes: any of the state's sequences, and a word of bits for each strip.
template <class T>
struct Outputs {
  Rows<T> membrane, current, spikes;
  Rows<uint64_t> bits;
};

// Advance `width` neurons by `steps`. With BARE, only the membranes or bits can be wanted.
template <bool BARE, class T, class Model>
void strips_forward(const Model m, int64_t width, int64_t steps, const Settings<T*> settings,
                    const State<T*> state, const Rows<T> x, const Outputs<T> out) {
  using V = Vec<T>;
  constexpr int64_t L = LANES<T>;
  for (int64_t j = 0; j < width; j += STRIP * L) {
    // Ask for the input two strips on, or at the end of the row for that of the next call.
    const int64_t ahead = (j + 2 * STRIP * L < width ? 0 : steps * x.stride - width) * sizeof(T) +
                          2 * sizeof(V[STRIP]);
    State<V> now[STRIP];
    Settings<V> s[STRIP];
    V owed[STRIP];
    for (int k = 0; k < STRIP; ++k) {
      now[k] = load_state(state, j + k * L), s[k] = load_settings(settings, j + k * L);
      owed[k] = s[k].threshold * now[k].spikes;
    }
    for (int64_t t = 0; t < steps; ++t) {
      const T* input = x[t] + j;
      SNN_PREFETCH(input, ahead);
      SNN_PREFETCH(input, ahead + 64);
      uint64_t bits = 0;
      for (int k = 0; k < STRIP; ++k) {
        now[k] = advance(m, s[k], now[k], load(input + k * L), owed[k]);
      }
      if (out.membrane.data) {
        for (int k = 0; k < STRIP; ++k) store(out.membrane[t] + j + k * L, now[k].membrane);
      }
      if (BARE && out.bits.data) {
        for (int k = 0; k < STRIP; ++k)
          bits |= lane_bits(now[k].membrane > s[k].threshold) << k * L;
        out.bits[t][j / (STRIP * L)] = bits;
      }
      if (!BARE && out.current.data) {
        for (int k = 0; k < STRIP; ++k) store(out.current[t] + j + k * L, now[k].current);
      }
      if (!BARE && out.spikes.data) {
        for (int k = 0; k < STRIP; ++k) store(out.spikes[t] + j + k * L, now[k].spikes);
      }
    }
    for (int k = 0; k < STRIP; ++k) {
      store(state.membrane + j + k * L, now[k].membrane);
      if (m.has_current) store(state.current + j + k * L, now[k].current);
      store(state.spikes + j + k * L, fires(now[k].membrane, s[k].threshold));
    }
  }
}

// What the backward pass of some neurons works on.
template <class T>
struct Backward {
  Settings<T*> settings, learned;
  Rows<T> membranes, currents;  // row t is the state before step t
  T* first_spikes;
  T surrogate_parameter;
  State<T*> carried;  // the gradient of the state that has been reached
  T* summed;          // the input's gradient, summed over time
};

// Undo the steps from `start + steps - 1` down to `start`. Row 0 of `arriving`, the gradient of
// the state, and of `gx`, that of the input, belongs to step `start`.
template <class T, class Model>
void strips_backward(const Model m, int64_t width, int64_t start, int64_t steps,
                     const Backward<T> b, const State<Rows<T>> arriving, const Rows<T> gx) {
  using V = Vec<T>;
  constexpr int64_t L = LANES<T>;
  constexpr int N = Model::backward_strip;
  const bool spikes_carry = m.has_self_weight || !m.detach_reset;
  for (int64_t first = 0; first < width; first += N * L) {
    State<V> g[N];
    Settings<V> learned[N] = {};
    V summed[N];
    for (int k = 0; k < N; ++k) {
      g[k] = load_state(b.carried, first + k * L);
      summed[k] = load(b.summed + first + k * L);
      if (m.learns) learned[k] = load_settings(b.learned, first + k * L);
    }
    for (int64_t row = steps; row-- > 0;) {
      const int64_t t = start + row;
      SNN_PREFETCH(arriving.spikes[row] + first, 256);
      SNN_PREFETCH(arriving.spikes[row] + first, 320);
      for (int k = 0; k < N; ++k) {
        const int64_t j = first + k * L;
        Settings<V> s = load_settings(b.settings, j);
        State<V> before{load(b.membranes[t] + j), load(b.currents[t] + j), V{}};
        before.spikes = t ? fires(before.membrane, s.threshold) : load(b.first_spikes + j);
        V spikes = load(arriving.spikes[row] + j);
        g[k].spikes = spikes_carry ? g[k].spikes + spikes : spikes;
        if (m.traced) {
          g[k].membrane += load(arriving.membrane[row] + j);
          g[k].current += load(arriving.current[row] + j);
        }
        V v = load(b.membranes[t + 1] + j) - s.threshold;
        V slope = surrogate_derivative(m.surrogate, b.surrogate_parameter, v);
        V input = retreat(m, s, before, slope, g[k], learned[k]);
        summed[k] += input;
        if (gx.data) store(gx[row] + j, input);
      }
    }
    for (int k = 0; k < N; ++k) {
      const int64_t j = first + k * L;
      store(b.summed + j, summed[k]);
      store(b.carried.membrane + j, g[k].membrane);
      if (m.has_current) store(b.carried.current + j, g[k].current);
      if (spikes_carry) store(b.carried.spikes + j, g[k].spikes);
      if (!m.learns) continue;
      if (m.has_current) store(b.learned.alpha + j, learned[k].alpha);
      store(b.learned.beta + j, learned[k].beta);
      store(b.learned.threshold + j, learned[k].threshold);
      if (m.has_self_weight) store(b.learned.self_weight + j, learned[k].self_weight);
    }
  }
}
