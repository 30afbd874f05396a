// A tile is a run of neighbouring neurons, small enough to stay in the cache for a whole sequence.
// Its rows are padded to whole vectors, so the loops here have no ragged ends.

// Which terms a layer's equations have.
struct AnyModel {
  bool has_current, has_self_weight, detach_reset;
  bool learns;  // the settings need gradients
  bool traced;  // gradients arrive at the membrane or current too
  int reset, surrogate;
};

// The most common case, known at compile time, so that its loops have no branches.
struct PlainModel {
  static constexpr bool has_current = false, has_self_weight = false, detach_reset = true;
  static constexpr bool learns = false, traced = false;
  static constexpr int reset = RESET_SUBTRACT, surrogate = FAST_SIGMOID;
};

template <class T>
class Tile {
  using V = Vec<T>;

 public:
  const int64_t first, size, width;  // its place in one step of the layer; size padded to vectors

  // With `remember`, the tile keeps every step's membrane for the backward pass.
  Tile(const Layer& layer, int64_t first, int64_t size, bool remember)
      : first(first), size(size), width(round_up(size, LANES<T>)), layer(layer),
        stride(remember ? width : 0) {
    model = {layer.alpha.values != nullptr, layer.self_weight.values != nullptr,
             layer.detach_reset != 0, false, false, int(layer.reset), int(layer.surrogate)};
    settings = {spread(layer.alpha), spread(layer.beta), spread(layer.threshold),
                spread(layer.self_weight)};
    membranes = scratch<T>(width + layer.steps * stride);
    current_stride = model.has_current ? stride : 0;
    currents = scratch<T>(width + layer.steps * current_stride);
    first_spikes = scratch<T>(width);
    spikes = scratch<T>(width);
    for (T*& row : staging) row = scratch<T>(width);
    read(membranes, layer.initial.membrane, 0);
    read(currents, layer.initial.current, 0);
    read(first_spikes, layer.initial.spikes, 0);
  }

  // The tile's part of step t of a sequence.
  T* at(const void* sequence, int64_t t) const {
    int64_t step_size = layer.batch * layer.channels * layer.inner;
    return static_cast<T*>(const_cast<void*>(sequence)) + t * step_size + first;
  }

  void read(T* row, const void* sequence, int64_t t) const {
    int64_t copied = sequence ? size : 0;
    if (copied) std::memcpy(row, at(sequence, t), copied * sizeof(T));
    std::fill(row + copied, row + width, T(0));
  }

  void write(void* sequence, int64_t t, const T* row) const {
    if (sequence) std::memcpy(at(sequence, t), row, size * sizeof(T));
  }

  // Step t of a sequence as a whole row: in place if possible, and otherwise copied to `slot`.
  const T* view(const void* sequence, int64_t t, int slot) const {
    if (sequence && size == width) return at(sequence, t);
    read(staging[slot], sequence, t);
    return staging[slot];
  }

  // The layer's input at step t. Steps must be asked for in order.
  const T* input(int64_t t) {
    if (!layer.held || t == 0) x = view(layer.x, t, 0);
    return x;
  }

  // The state after step t, once `forward` has reached it.
  const T* membrane(int64_t t) const { return membranes + (t + 1) * stride; }
  const T* current(int64_t t) const { return currents + (t + 1) * current_stride; }
  T* spikes;

  void forward(int64_t t, const T* drive) {
    is_plain() ? forward_as(PlainModel{}, t, drive) : forward_as(model, t, drive);
  }

  // Prepare to go back from the last step. `traced`: see AnyModel.
  void turn_around(const LayerGradients& wanted, bool traced) {
    model.learns = wanted.alpha || wanted.beta || wanted.threshold || wanted.self_weight;
    model.traced = traced;
    carried = {zeroed_scratch<T>(width), zeroed_scratch<T>(width), zeroed_scratch<T>(width)};
    if (model.learns) {
      learned = {zeroed_scratch<T>(width), zeroed_scratch<T>(width), zeroed_scratch<T>(width),
                 zeroed_scratch<T>(width)};
    }
    input_gradient = scratch<T>(width);
    held_gradient = zeroed_scratch<T>(width);
  }

  // Take in the gradient of step t's state, and give out that of its input.
  void backward(int64_t t, State<const T*> arriving, const LayerGradients& wanted) {
    if (is_plain() && model.surrogate == FAST_SIGMOID && !model.learns && !model.traced) {
      backward_as(PlainModel{}, t, arriving);
    } else {
      backward_as(model, t, arriving);
    }
    if (!layer.held) write(wanted.x, t, input_gradient);
  }
  T* input_gradient = nullptr;  // of the last step undone

  // After step 0, give out the remaining gradients.
  void finish(const LayerGradients& wanted) const {
    if (layer.held) write(wanted.x, 0, held_gradient);
    write(wanted.initial.membrane, 0, carried.membrane);
    write(wanted.initial.current, 0, carried.current);
    write(wanted.initial.spikes, 0, carried.spikes);
    write(wanted.alpha, 0, learned.alpha);
    write(wanted.beta, 0, learned.beta);
    write(wanted.threshold, 0, learned.threshold);
    write(wanted.self_weight, 0, learned.self_weight);
  }

 private:
  const Layer& layer;
  const int64_t stride;
  int64_t current_stride;
  AnyModel model;
  Settings<T*> settings, learned{};
  State<T*> carried{};
  T *membranes, *currents, *first_spikes, *held_gradient = nullptr, *staging[4];
  const T* x = nullptr;

  bool is_plain() const {
    return !model.has_current && !model.has_self_weight && model.detach_reset &&
           model.reset == RESET_SUBTRACT;
  }

  // A setting's value for each neuron of the tile.
  T* spread(SettingArray setting) const {
    T* row = scratch<T>(width);
    const T* values = static_cast<const T*>(setting.values);
    std::fill(row, row + width, values ? values[0] : T(0));
    if (values && setting.count > 1) {
      int64_t channel = first / layer.inner % layer.channels, place = first % layer.inner;
      for (int64_t j = 0; j < size; ++j) {
        row[j] = values[channel];
        if (++place < layer.inner) continue;
        place = 0;
        if (++channel == layer.channels) channel = 0;
      }
    }
    return row;
  }

  static SNN_INLINE Settings<V> load_settings(const Settings<T*>& rows, int64_t j) {
    return {load(rows.alpha + j), load(rows.beta + j), load(rows.threshold + j),
            load(rows.self_weight + j)};
  }

  template <class Model>
  void forward_as(const Model m, int64_t t, const T* drive) {
    // Local copies tell the compiler that the stores below do not change these.
    const Settings<T*> rows = settings;
    const int64_t n = width, du = stride, di = current_stride;
    T *u = membranes + t * du, *i = currents + t * di, *z = spikes;
    const T* z_before = t ? spikes : first_spikes;
    for (int64_t j = 0; j < n; j += LANES<T>) {
      State<V> before{load(u + j), load(i + j), load(z_before + j)};
      State<V> now = advance(m, load_settings(rows, j), before, load(drive + j));
      store(u + du + j, now.membrane);
      store(i + di + j, now.current);
      store(z + j, now.spikes);
    }
  }

  template <class Model>
  void backward_as(const Model m, int64_t t, const State<const T*> arriving) {
    const Settings<T*> rows = settings, sums = learned;
    const State<T*> carry = carried;
    const int64_t n = width, du = stride;
    const T *u = membranes + t * du, *i = currents + t * current_stride, *z_first = first_spikes;
    const T k = T(layer.surrogate_parameter);
    const bool held = layer.held, spikes_carry = m.has_self_weight || !m.detach_reset;
    T *gx = input_gradient, *gx_held = held_gradient;
    for (int64_t j = 0; j < n; j += LANES<T>) {
      Settings<V> s = load_settings(rows, j), sum{};
      State<V> before{load(u + j), load(i + j), V{}};
      before.spikes = t ? fires(before.membrane, s.threshold) : load(z_first + j);
      State<V> g{load(carry.membrane + j), load(carry.current + j), load(arriving.spikes + j)};
      if (spikes_carry) g.spikes += load(carry.spikes + j);
      if (m.traced) {
        g.membrane += load(arriving.membrane + j);
        g.current += load(arriving.current + j);
      }
      if (m.learns) sum = load_settings(sums, j);

      V slope = surrogate_derivative(m.surrogate, k, load(u + du + j) - s.threshold);
      V input = retreat(m, s, before, slope, g, sum);

      store(gx + j, input);
      if (held) store(gx_held + j, load(gx_held + j) + input);
      store(carry.membrane + j, g.membrane);
      if (m.has_current) store(carry.current + j, g.current);
      if (spikes_carry) store(carry.spikes + j, g.spikes);
      if (m.learns) {
        store(sums.alpha + j, sum.alpha);
        store(sums.beta + j, sum.beta);
        store(sums.threshold + j, sum.threshold);
        store(sums.self_weight + j, sum.self_weight);
      }
    }
  }
};
