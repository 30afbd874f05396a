// The time loops around a generated `Step` (snnkit/backends/cpu/source.py). This is all that is
// compiled for each neuron: tiles, threads and synapses call it through a `StepFunction`.
//
// Compile without fused multiply-add contraction: a membrane must round exactly as PyTorch's does,
// or spikes at the threshold would differ.

template <class Body, int... K>
SNN_INLINE void each_of(std::integer_sequence<int, K...>, Body body) {
  (body(std::integral_constant<int, K>{}), ...);
}

// Call body(0) to body(COUNT - 1) with constants, so that small arrays stay in registers.
template <int COUNT, class Body>
SNN_INLINE void each(Body body) {
  each_of(std::make_integer_sequence<int, COUNT>{}, body);
}

template <class T>
SNN_INLINE T* row_of(const RowsOf& rows, int64_t t) {
  return static_cast<T*>(rows.data) + t * rows.stride;
}

template <class Step, class T>
void steps_forward(const Pass& pass) {
  using V = Vec<T>;
  constexpr int F = Step::FIELDS, S = Step::SETTINGS;
  const int64_t width = pass.width;
  V number[Step::NUMBERS + 1];
  T *from[F], *to[F], *settings[S + 1];
  each<Step::NUMBERS>([&](auto k) SNN_BODY { number[k] = splat(T(pass.numbers[k])); });
  each<S>([&](auto k) SNN_BODY { settings[k] = static_cast<T*>(pass.settings[k]); });
  each<F>([&](auto k) SNN_BODY { to[k] = row_of<T>(pass.before[k], 0); });

  for (int64_t t = 0; t < pass.steps; ++t) {
    const T* x = row_of<T>(pass.x, t);
    each<F>([&](auto k) SNN_BODY { from[k] = to[k], to[k] = row_of<T>(pass.after[k], t); });
    const int64_t ahead = pass.x.stride * sizeof(T) * 2;
    for (int64_t j = 0; j < width; j += LANES<T>) {
      V before[F], after[F], setting[S + 1];
      SNN_PREFETCH(x + j, ahead);
      each<F>([&](auto k) SNN_BODY {
        if constexpr (Step::CARRIED[k]) before[k] = load(from[k] + j);
      });
      each<S>([&](auto k) SNN_BODY { setting[k] = load(settings[k] + j); });
      Step::forward(load(x + j), before, setting, number, after);
      each<F>([&](auto k) SNN_BODY {
        if (Step::CARRIED[k] || to[k]) store(to[k] + j, after[k]);
      });
    }
  }
}

// LEARNS: the settings need gradients. TRACED: gradients arrive at other fields than the output.
template <class Step, class T, bool LEARNS, bool TRACED>
void steps_backward(const Pass& pass) {
  using V = Vec<T>;
  constexpr int F = Step::FIELDS, S = Step::SETTINGS;
  const int64_t width = pass.width;
  V number[Step::NUMBERS + 1];
  T *carried[F], *settings[S + 1], *learned[S + 1];
  each<Step::NUMBERS>([&](auto k) SNN_BODY { number[k] = splat(T(pass.numbers[k])); });
  each<F>([&](auto k) SNN_BODY { carried[k] = static_cast<T*>(pass.carried[k]); });
  each<S>([&](auto k) SNN_BODY {
    settings[k] = static_cast<T*>(pass.settings[k]), learned[k] = static_cast<T*>(pass.learned[k]);
  });
  const bool sums = pass.x_gradient.stride == 0;

  for (int64_t t = pass.steps; t-- > 0;) {
    const T *x = row_of<T>(pass.x, t), *from[F], *to[F], *given[F];
    T* x_gradient = row_of<T>(pass.x_gradient, t);
    each<F>([&](auto k) SNN_BODY {
      from[k] = row_of<T>(pass.before[k], t), to[k] = row_of<T>(pass.after[k], t);
      given[k] = row_of<T>(pass.arriving[k], t);
    });
    const int64_t ahead = -pass.arriving[Step::OUTPUT].stride * int64_t(sizeof(T)) * 2;
    for (int64_t j = 0; j < width; j += LANES<T>) {
      V before[F], after[F], arriving[F], setting[S + 1], of_x, of_before[F], of_setting[S + 1];
      SNN_PREFETCH(given[Step::OUTPUT] + j, ahead);
      each<F>([&](auto k) SNN_BODY {
        before[k] = load(from[k] + j), after[k] = load(to[k] + j);  // dropped if not needed
        arriving[k] = -V{};  // adding minus zero compiles to nothing
        if constexpr (Step::GETS_GRADIENT[k]) arriving[k] += load(carried[k] + j);
        if constexpr (TRACED || k == Step::OUTPUT) arriving[k] += load(given[k] + j);
      });
      each<S>([&](auto k) SNN_BODY { setting[k] = load(settings[k] + j); });
      Step::backward(load(x + j), before, setting, number, after, arriving, of_x, of_before,
                     of_setting);
      store(x_gradient + j, sums ? load(x_gradient + j) + of_x : of_x);
      each<F>([&](auto k) SNN_BODY {
        if constexpr (Step::GETS_GRADIENT[k]) store(carried[k] + j, of_before[k]);
      });
      each<LEARNS ? S : 0>([&](auto k) SNN_BODY {
        store(learned[k] + j, load(learned[k] + j) + of_setting[k]);
      });
    }
  }
}

template <class Step, class T>
void run_pass(const Pass* pass) {
  if (!pass->backward) return steps_forward<Step, T>(*pass);
  if (pass->traced) return steps_backward<Step, T, true, true>(*pass);
  if (pass->learns) return steps_backward<Step, T, true, false>(*pass);
  steps_backward<Step, T, false, false>(*pass);
}
