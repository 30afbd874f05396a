// A tile is a run of neighbouring neurons, small enough to stay in the cache for a whole sequence.
// Its rows are padded to whole strips, so the time loops have no ragged ends.

constexpr int STRIP = 4;  // vectors, whose spikes make one word of bits

template <class T>
constexpr int64_t STRIP_WIDTH = STRIP * LANES<T>;

// The neurons of a call, with a name for each of its addresses.
struct Layer : Neurons {
  const void* const x = inputs[0];
  void* const x_gradient = result(0);
  bool learns = false, traced = false;  // for the backward pass, as in step.h

  explicit Layer(const Neurons& given) : Neurons(given) {
    for (int64_t k = 0; k < field_count; ++k) traced |= k != output && sequence(k);
    for (int64_t k = 0; k < setting_count; ++k) learns |= traced || setting_gradient(k);
  }

  const void* initial(int64_t field) const { return inputs[1 + field]; }
  const void* setting(int64_t k) const { return inputs[1 + field_count + k]; }
  void* sequence(int64_t field) const { return sequences ? sequences[field] : nullptr; }
  void* result(int64_t input) const { return results ? results[input] : nullptr; }
  void* setting_gradient(int64_t k) const { return result(1 + field_count + k); }
  bool kept(int64_t k) const { return learns ? fields[k].kept_to_learn : fields[k].kept; }
};

template <class T>
class Tile {
 public:
  const int64_t capacity;  // the most neurons that it holds
  const int64_t chunk;     // the most steps that one call of `forward` or `backward` takes
  int64_t first = 0, size = 0, width = 0;  // its place in one step of the layer; size with padding
  // Whether results are gathered in the cache and then copied out. For a few short rows far apart,
  // that is quicker than waiting for each line of memory in the middle of a step.
  bool buffered = false;

  Tile(const Layer& layer, int64_t neurons, int64_t chunk)
      : capacity(round_up(neurons, STRIP_WIDTH<T>)), chunk(chunk), layer(layer),
        fields(layer.field_count), state(own_rows(fields)), settings(pointers(layer.setting_count)),
        fixed(layer.setting_count - layer.sequence_count),
        staging(own_rows((fields + 2 + layer.sequence_count) * chunk)),
        before(scratch<RowsOf>(3 * fields + layer.sequence_count)), after(before + fields),
        grad_output(after + fields), sequences(grad_output + fields) {
    for (int64_t k = 0; k < layer.setting_count; ++k) {
      T* row = static_cast<T*>(settings[k]);
      const Vec<T> value = splat(*static_cast<const T*>(layer.setting(k)));
      for (int64_t j = 0; j < capacity; j += LANES<T>) store(row + j, value);
    }
  }

  // Take up `neurons` neurons from `position` on, in their initial state.
  void start(int64_t position, int64_t neurons) {
    first = position, size = neurons, width = round_up(size, STRIP_WIDTH<T>);
    for (int64_t k = 0; k < fixed; ++k) {
      if (layer.spreads[k].count > 1) spread(layer.setting(k), layer.spreads[k], settings[k]);
    }
    if (layer.scaling) {
      std::memset(scaling.data, 0, 2 * scaling.stride * sizeof(T));
      const Rows<T> given = rows_of<T>(layer.scaling, layer.channels);
      const Spread by_channel{layer.channels, layer.neurons / layer.channels};
      spread(given[0], by_channel, scaling[0]), spread(given[1], by_channel, scaling[1]);
    }
    for (int64_t k = 0; k < fields; ++k) {
      if (layer.fields[k].carried || layer.kept(k)) {
        copy_padded(state[k], part(layer.initial(k), 0).data, size, width);
      }
      before[k] = {state[k], 0};
    }
  }

  // Give each neuron its own value of a setting.
  void spread(const void* from, const Spread& setting, void* to) const {
    const T* values = static_cast<const T*>(from);
    T* row = static_cast<T*>(to);
    int64_t index = first / setting.inner % setting.count, position = first % setting.inner;
    for (int64_t j = 0, run; j < size; j += run, position = 0) {
      if (setting.inner == 1) {
        run = least(setting.count - index, size - j);
        std::memcpy(row + j, values + index, run * sizeof(T));
        index = 0;
      } else {
        run = least(setting.inner - position, size - j);
        std::fill_n(row + j, run, values[index]);
        index = (index + 1) % setting.count;
      }
    }
  }

  // The tile's part of a sequence, from step t on.
  Rows<T> part(const void* sequence, int64_t t) const {
    return rows_of<T>(sequence, layer.batch * layer.neurons).from(t, first);
  }

  Rows<T> input(int64_t t, int64_t steps) const {
    const Rows<T> x = reading(layer.x, layer.held, t, steps, fields), scaled = slot(fields);
    if (!layer.scaling) return x;
    const T *scale = scaling[0], *shift = scaling[1];
    for (int64_t row = 0; row < (x.stride ? steps : 1); ++row) {
      for (int64_t j = 0, n = width; j < n; j += LANES<T>) {
        store(scaled[row] + j, load(x[row] + j) * load(scale + j) + load(shift + j));
      }
    }
    return {scaled.data, x.stride ? scaled.stride : 0};
  }

  // Ask for a small tile's part of step t, which the processor could not have guessed.
  void prefetch(const void* sequence, int64_t t) const {
    if (!sequence || t < 0 || t >= layer.steps || size > 2048) return;
    const T* row = part(sequence, t).data;
    for (int64_t j = 0; j < size; j += 64 / sizeof(T)) SNN_PREFETCH(row + j, 0);
  }

  void write(void* sequence, int64_t t, const T* row) const {
    if (sequence) std::memcpy(part(sequence, t).data, row, size * sizeof(T));
  }

  // Advance from step t, and write the fields that have a sequence. Fields `wanted` and
  // `also_wanted` can afterwards be read with `last_steps`.
  void forward(int64_t t, int64_t steps, Rows<T> x, int64_t wanted = -1, int64_t also_wanted = -1) {
    for (int64_t k = 0; k < fields; ++k) {
      void* sequence = layer.sequence(k);
      const bool asked = k == wanted || k == also_wanted;
      after[k] = untyped(sequence ? writing(sequence, t, k) : asked ? slot(k) : in_place(k));
    }
    advance(t, steps, x);
    for (int64_t k = 0; k < fields; ++k) flush(layer.sequence(k), t, steps, k);
    for (int64_t k = 0; t + steps == layer.steps && k < fields; ++k) {
      write(layer.result(1 + k), 0, static_cast<const T*>(before[k].data));
    }
  }

  Rows<T> last_steps(int64_t field) const {
    return rows_of<T>(after[field].data, after[field].stride);
  }

  bool is_finite(Rows<T> x, int64_t steps) const {
    Vec<T> zeros[STRIP] = {};
    for (int64_t t = 0; t < (x.stride ? steps : 1); ++t) {
      for (int64_t j = 0; j < width; j += STRIP_WIDTH<T>) {
        for (int k = 0; k < STRIP; ++k) zeros[k] += load(x[t] + j + k * LANES<T>) * 0;
      }
    }
    for (int k = 1; k < STRIP; ++k) zeros[0] += zeros[k];
    return sum_lanes<T>(zeros) == 0;
  }

  // Get memory for backward passes, with the history of field `also_kept` too.
  void prepare_backward(int64_t also_kept = -1) {
    histories = scratch<Rows<T>>(fields);
    for (int64_t k = 0; k < fields; ++k) {
      const bool kept = layer.kept(k) || k == also_kept;
      histories[k] = kept ? own_rows(layer.steps + 1) : Rows<T>{};
    }
    sums = pointers(1 + fields + layer.setting_count);
  }

  // After `start`, compute the states again: that is quicker than fetching them from memory.
  void replay() {
    const int64_t used = 1 + fields + (layer.learns ? layer.setting_count : 0);
    for (int64_t k = 0; k < used; ++k) std::memset(sums[k], 0, width * sizeof(T));
    bool needed = false;
    for (int64_t k = 0; k < fields; ++k) {
      if (layer.kept(k)) std::memcpy(histories[k][0], state[k], width * sizeof(T));
      needed |= histories[k].data != nullptr;
    }
    for (int64_t t = 0; needed && t < layer.steps; t += chunk) {
      const int64_t steps = least(chunk, layer.steps - t);
      for (int64_t k = 0; k < fields; ++k) {
        after[k] = untyped(histories[k].data ? histories[k].from(t + 1) : in_place(k));
      }
      advance(t, steps, input(t, steps));
    }
  }

  // What `replay` found for a field, from step t on.
  Rows<T> history(int64_t field, int64_t t) const { return histories[field].from(t + 1); }

  // The gradient that arrives at a field from outside, from step t on.
  Rows<T> given(int64_t field, int64_t t, int64_t steps) const {
    const bool held = field == layer.output && layer.held_gradient;
    return reading(layer.sequence(field), held, t, steps, field);
  }

  // Undo `steps` steps, back to step t, given the gradient of their output.
  void backward(int64_t t, int64_t steps, Rows<T> of_output) {
    for (int64_t k = 0; k < fields; ++k) {
      before[k] = untyped(layer.kept(k) ? histories[k].from(t) : Rows<T>{state[k], 0});
      grad_output[k] = untyped(k == layer.output || !layer.traced ? of_output : given(k, t, steps));
    }
    void* of_x = layer.held ? nullptr : layer.x_gradient;
    const RowsOf x = layer.reads_input ? untyped(input(t, steps)) : RowsOf{sums[0], 0};
    const Pass pass{true,
                    layer.learns,
                    layer.traced,
                    width,
                    steps,
                    layer.numbers,
                    settings,
                    read_sequences(t, steps),
                    x,
                    before,
                    after,
                    grad_output,
                    of_x ? untyped(writing(of_x, t, fields + 1)) : RowsOf{sums[0], 0},
                    sums + 1,
                    sums + 1 + fields};
    layer.step(&pass);
    flush(of_x, t, steps, fields + 1);
  }

  // After step 0, give out the remaining gradients.
  void finish() const {
    const auto sum = [&](int64_t k) { return static_cast<const T*>(sums[k]); };
    if (layer.held) write(layer.x_gradient, 0, sum(0));
    for (int64_t k = 0; k < fields; ++k) write(layer.result(1 + k), 0, sum(1 + k));
    for (int64_t k = 0; k < layer.setting_count; ++k) {
      write(layer.setting_gradient(k), 0, sum(1 + fields + k));
    }
  }

 private:
  const Layer& layer;
  const int64_t fields;
  const Rows<T> state;
  void** const settings;
  const int64_t fixed;  // the settings that are the same at every step
  // A slot of `chunk` rows for each field, the input, its gradient, and each further sequence.
  const Rows<T> staging;
  const Rows<T> scaling = own_rows(2);  // the layer's scale and shift, for each neuron
  RowsOf *const before, *const after, *const grad_output, *const sequences;
  Rows<T>* histories = nullptr;  // row t is the state before step t
  void** sums = nullptr;         // the gradients of a held input, the state and the settings

  // Rows that are a power of two apart would all compete for the same few lines of the cache.
  Rows<T> own_rows(int64_t count) const {
    const int64_t stride = capacity + 64 / sizeof(T);
    return {scratch<T>(count * stride), stride};
  }

  void** pointers(int64_t count) const {
    void** found = scratch<void*>(count);
    const Rows<T> rows = own_rows(count);
    for (int64_t k = 0; k < count; ++k) found[k] = rows[k];
    return found;
  }

  static RowsOf untyped(Rows<T> rows) { return {rows.data, rows.stride}; }
  Rows<T> slot(int64_t number) const { return staging.from(number * chunk); }
  Rows<T> in_place(int64_t k) const { return {layer.fields[k].carried ? state[k] : nullptr, 0}; }

  const RowsOf* read_sequences(int64_t t, int64_t steps) {
    for (int64_t k = 0; k < layer.sequence_count; ++k) {
      sequences[k] = untyped(reading(layer.setting(fixed + k), false, t, steps, fields + 2 + k));
    }
    return sequences;
  }

  void advance(int64_t t, int64_t steps, Rows<T> x) {
    const Pass pass{false,    false,  false, width, steps, layer.numbers, settings,
                    read_sequences(t, steps), untyped(x), before, after};
    layer.step(&pass);
    for (int64_t k = 0; k < fields; ++k) before[k] = {last_steps(k).from(steps - 1).data, 0};
  }

  // Part of a sequence as padded rows: in place if possible, and otherwise copied to a slot. A held
  // sequence has one step, and an absent one reads as zeros.
  Rows<T> reading(const void* sequence, bool held, int64_t t, int64_t steps, int64_t number) const {
    held = held || !sequence;
    Rows<T> rows = part(sequence, held ? 0 : t);
    if (size != width || !sequence) {
      for (int64_t row = 0; row < (held ? 1 : steps); ++row) {
        copy_padded(slot(number)[row], rows.from(row).data, size, width);
      }
      rows = slot(number);
    }
    return {rows.data, held ? 0 : rows.stride};
  }

  // Padded rows to write to, which `flush` then brings to their place.
  Rows<T> writing(void* sequence, int64_t t, int64_t number) const {
    return size != width || buffered ? slot(number) : part(sequence, t);
  }

  void flush(void* sequence, int64_t t, int64_t steps, int64_t number) const {
    for (int64_t row = 0; sequence && (size != width || buffered) && row < steps; ++row) {
      write(sequence, t + row, slot(number)[row]);
    }
  }
};
