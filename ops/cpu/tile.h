// A tile is a run of neighbouring neurons, small enough to stay in the cache for a whole sequence.
// Its rows are padded to whole strips, so the time loops have no ragged ends.

template <class T>
class Tile {
 public:
  const int64_t capacity;  // the most neurons that it holds, and the stride of its own rows
  const int64_t chunk;     // the most steps that `reading` and `writing` handle at once
  int64_t first = 0, size = 0, width = 0;  // its place in one step of the layer; size with padding

  Tile(const Layer& layer, int64_t neurons, int64_t chunk)
      : capacity(round_up(neurons, STRIP_WIDTH<T>)), chunk(chunk), layer(layer) {
    model = {
        layer.alpha != nullptr, layer.self_weight != nullptr, layer.detach_reset != 0, false, false,
        int(layer.reset),       int(layer.surrogate)};
    settings = {filled(layer.alpha), filled(layer.beta), filled(layer.threshold),
                filled(layer.self_weight)};
    state = {scratch<T>(3 * capacity), nullptr, nullptr};
    state.current = state.membrane + capacity, state.spikes = state.current + capacity;
    for (Rows<T>& rows : staging) rows = {scratch<T>(chunk * capacity), capacity};
  }

  // Take up `neurons` neurons from `place` on, in their initial state.
  void start(int64_t place, int64_t neurons) {
    first = place, size = neurons, width = round_up(size, STRIP_WIDTH<T>);
    spread(settings.alpha, layer.alpha, layer.alpha_count);
    spread(settings.beta, layer.beta, layer.beta_count);
    spread(settings.threshold, layer.threshold, layer.threshold_count);
    spread(settings.self_weight, layer.self_weight, layer.self_weight_count);
    copy_padded(state.membrane, part(layer.initial.membrane, 0).data, size, width);
    copy_padded(state.current, part(layer.initial.current, 0).data, size, width);
    copy_padded(state.spikes, part(layer.initial.spikes, 0).data, size, width);
  }

  const T* thresholds() const { return settings.threshold; }

  // The tile's part of a sequence, from step t on.
  Rows<T> part(const void* sequence, int64_t t) const {
    return rows_of<T>(sequence, layer.batch * layer.channels * layer.inner).from(t, first);
  }

  // The same as padded rows: in place if possible, and otherwise copied to `slot`. A held sequence
  // has one step, and an absent one reads as zeros.
  Rows<T> reading(const void* sequence, bool held, int64_t t, int64_t steps, int slot) const {
    held = held || !sequence;
    Rows<T> rows = part(sequence, held ? 0 : t);
    if (size != width || !sequence) {
      for (int64_t row = 0; row < (held ? 1 : steps); ++row) {
        copy_padded(staging[slot][row], rows.from(row).data, size, width);
      }
      rows = staging[slot];
    }
    return {rows.data, held ? 0 : rows.stride};
  }

  Rows<T> input(int64_t t, int64_t steps) const {
    return reading(layer.x, layer.held, t, steps, 0);
  }

  // Padded rows to write to, which `flush` then brings to their place.
  Rows<T> writing(void* sequence, int64_t t, int slot) const {
    return sequence && size != width ? staging[slot] : part(sequence, t);
  }

  void flush(void* sequence, int64_t t, int64_t steps, int slot) const {
    for (int64_t row = 0; size != width && row < steps; ++row)
      write(sequence, t + row, staging[slot][row]);
  }

  void write(void* sequence, int64_t t, const T* row) const {
    if (sequence) std::memcpy(part(sequence, t).data, row, size * sizeof(T));
  }

  void forward(int64_t steps, Rows<T> x, Outputs<T> out) {
    auto run = [&](auto m) {
      const bool bare = !out.current.data && !out.spikes.data;
      (bare ? strips_forward<true, T, decltype(m)>
            : strips_forward<false, T, decltype(m)>)(m, width, steps, settings, state, x, out);
    };
    if (model.reset != RESET_SUBTRACT || (model.has_current && model.has_self_weight))
      return run(model);
    if (model.has_current) return run(UsualModel<true, false>{});
    model.has_self_weight ? run(UsualModel<false, true>{}) : run(UsualModel<false, false>{});
  }

  // Advance from step t, and write the sequences that are present in `out`.
  void forward_into(const StateArrays& out, int64_t t, int64_t steps, Rows<T> x) {
    forward(
        steps, x,
        {writing(out.membrane, t, 1), writing(out.current, t, 2), writing(out.spikes, t, 3), {}});
    flush(out.membrane, t, steps, 1);
    flush(out.current, t, steps, 2);
    flush(out.spikes, t, steps, 3);
  }

  const T* spikes() const { return state.spikes; }

  // A membrane that has been NaN or infinite stays so, which makes this a check of all the input.
  bool is_finite() const {
    Vec<T> zeros{};
    for (int64_t j = 0; j < width; j += LANES<T>) zeros += load(state.membrane + j) * 0;
    return sum_lanes<T>(&zeros) == 0;
  }

  // Make room for backward passes. `traced`: see AnyModel.
  void prepare_backward(const LayerGradients& gradients, bool traced) {
    wanted = gradients;
    model.learns = wanted.alpha || wanted.beta || wanted.threshold || wanted.self_weight;
    model.traced = traced;
    const Rows<T> sums{scratch<T>(8 * capacity), capacity};
    back.settings = settings;
    back.summed = sums[0];
    back.carried = {sums[1], sums[2], sums[3]};
    back.learned = {sums[4], sums[5], sums[6], sums[7]};
    back.membranes = {scratch<T>((layer.steps + 1) * capacity), capacity};
    back.currents = back.membranes;  // only alpha's gradient depends on them
    if (wanted.alpha) back.currents.data = scratch<T>((layer.steps + 1) * capacity);
    back.first_spikes = scratch<T>(capacity);
    back.surrogate_parameter = T(layer.surrogate_parameter);
  }

  // After `start`, compute the membranes again: that is quicker than fetching them from memory.
  void replay() {
    std::memset(back.summed, 0, (model.learns ? 8 : 4) * capacity * sizeof(T));
    std::memcpy(back.first_spikes, state.spikes, width * sizeof(T));
    std::memcpy(back.membranes[0], state.membrane, width * sizeof(T));
    if (wanted.alpha) std::memcpy(back.currents[0], state.current, width * sizeof(T));
    for (int64_t t = 0; t < layer.steps; t += chunk) {
      const int64_t steps = least(chunk, layer.steps - t);
      Rows<T> currents = wanted.alpha ? back.currents.from(t + 1) : Rows<T>{};
      forward(steps, input(t, steps), {back.membranes.from(t + 1), currents, {}, {}});
    }
  }

  // The membranes that `replay` found, from step t on.
  Rows<T> membranes(int64_t t) const { return back.membranes.from(t + 1); }

  // Undo `steps` steps, back to step t, given the gradients of their states.
  void backward(int64_t t, int64_t steps, State<Rows<T>> arriving) {
    void* gx = layer.held ? nullptr : wanted.x;
    auto run = [&](auto m) {
      strips_backward(m, width, t, steps, back, arriving, writing(gx, t, 0));
    };
    const bool usual = model.reset == RESET_SUBTRACT && model.detach_reset && !model.traced;
    const bool current = model.has_current, self = model.has_self_weight, learns = model.learns;
    if (usual && model.surrogate == ATAN && !current && !self && !learns) {
      run(UsualModel<false, false, false, ATAN>{});
    } else if (!usual || model.surrogate != FAST_SIGMOID || (current && (self || learns))) {
      run(model);
    } else if (self) {
      learns ? run(UsualModel<false, true, true>{}) : run(UsualModel<false, true>{});
    } else if (current) {
      run(UsualModel<true, false>{});
    } else {
      learns ? run(UsualModel<false, false, true>{}) : run(UsualModel<false, false>{});
    }
    flush(gx, t, steps, 0);
  }

  // The gradients of steps t and on, as they arrive at a NeuronCall.
  State<Rows<T>> arriving(const NeuronCall& call, int64_t t, int64_t steps) const {
    State<Rows<T>> rows{{}, {}, reading(call.sequence.spikes, call.spikes_held, t, steps, 1)};
    if (model.traced) rows.membrane = reading(call.sequence.membrane, false, t, steps, 2);
    if (model.traced) rows.current = reading(call.sequence.current, false, t, steps, 3);
    return rows;
  }

  // After step 0, give out the remaining gradients.
  void finish() const {
    if (layer.held) write(wanted.x, 0, back.summed);
    write(wanted.initial.membrane, 0, back.carried.membrane);
    write(wanted.initial.current, 0, back.carried.current);
    write(wanted.initial.spikes, 0, back.carried.spikes);
    write(wanted.alpha, 0, back.learned.alpha);
    write(wanted.beta, 0, back.learned.beta);
    write(wanted.threshold, 0, back.learned.threshold);
    write(wanted.self_weight, 0, back.learned.self_weight);
  }

 private:
  const Layer& layer;
  AnyModel model;
  Settings<T*> settings;
  State<T*> state;
  Rows<T> staging[4];
  LayerGradients wanted{};
  Backward<T> back{};

  T* filled(const void* setting) const {
    T* row = scratch<T>(capacity);
    const Vec<T> value = splat(setting ? *static_cast<const T*>(setting) : T(0));
    for (int64_t j = 0; j < capacity; j += LANES<T>) store(row + j, value);
    return row;
  }

  // Give each neuron its channel's value.
  void spread(T* row, const void* setting, int64_t count) const {
    if (count <= 1) return;
    const T* values = static_cast<const T*>(setting);
    int64_t channel = first / layer.inner % layer.channels, place = first % layer.inner;
    for (int64_t j = 0; j < size; ++j) {
      row[j] = values[channel];
      if (++place < layer.inner) continue;
      place = 0;
      if (++channel == layer.channels) channel = 0;
    }
  }
};
