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
SNN_INLINE Rows<T> typed(const RowsOf& rows) {
  return {static_cast<T*>(rows.data), rows.stride};
}

// N vectors of neurons go through the steps together, with their state in registers. One alone
// would wait for its own last result.
template <class Step, class T, int N>
void steps_forward(const Pass& pass) {
  using V = Vec<T>;
  constexpr int F = Step::FIELDS, S = Step::SETTINGS, L = LANES<T>;
  const int64_t width = pass.width, steps = pass.steps;
  const Rows<T> x = typed<T>(pass.x);
  V number[Step::NUMBERS + 1];
  Rows<T> to[F];
  each<Step::NUMBERS>([&](auto k) SNN_INLINE_LAMBDA { number[k] = splat(T(pass.numbers[k])); });
  each<F>([&](auto k) SNN_INLINE_LAMBDA { to[k] = typed<T>(pass.after[k]); });

  for (int64_t j = 0; j < width; j += N * L) {
    V state[N][F], setting[N][S + 1];
    each<N * F>([&](auto i) SNN_INLINE_LAMBDA {
      constexpr int n = i / F, k = i % F;
      if constexpr (Step::CARRIED[k]) state[n][k] = load(typed<T>(pass.before[k])[0] + j + n * L);
    });
    each<N * S>([&](auto i) SNN_INLINE_LAMBDA {
      setting[i % N][i / N] = load(static_cast<T*>(pass.settings[i / N]) + j + i % N * L);
    });
    // Ask for the input a little further on, or at the end of the row for that of the next call.
    const int64_t ahead = ((j + 8 * L < width ? 0 : steps * x.stride - width) + 8 * L) * sizeof(T);
    for (int64_t t = 0; t < steps; ++t) {
      SNN_PREFETCH(x[t] + j, ahead);
      SNN_PREFETCH(x[t] + j, ahead + 64);
      each<N>([&](auto n) SNN_INLINE_LAMBDA {
        V after[F];
        Step::forward(load(x[t] + j + n * L), state[n], setting[n], number, after);
        each<F>([&](auto k) SNN_INLINE_LAMBDA { state[n][k] = after[k]; });
      });
      each<F>([&](auto k) SNN_INLINE_LAMBDA {
        if (to[k].stride)
          each<N>([&](auto n) SNN_INLINE_LAMBDA { store(to[k][t] + j + n * L, state[n][k]); });
      });
    }
    each<F>([&](auto k) SNN_INLINE_LAMBDA {
      if (Step::CARRIED[k] && !to[k].stride) {
        each<N>([&](auto n) SNN_INLINE_LAMBDA { store(to[k][0] + j + n * L, state[n][k]); });
      }
    });
  }
}

// LEARNS: the settings need gradients. TRACED: gradients arrive at other fields than the output.
template <class Step, class T, int N, bool LEARNS, bool TRACED>
void steps_backward(const Pass& pass) {
  using V = Vec<T>;
  constexpr int F = Step::FIELDS, S = Step::SETTINGS, L = LANES<T>;
  const int64_t width = pass.width, steps = pass.steps;
  const Rows<T> x = typed<T>(pass.x), x_gradient = typed<T>(pass.x_gradient);
  V number[Step::NUMBERS + 1];
  Rows<T> past[F], given[F];
  each<Step::NUMBERS>([&](auto k) SNN_INLINE_LAMBDA { number[k] = splat(T(pass.numbers[k])); });
  each<F>([&](auto k) SNN_INLINE_LAMBDA {
    past[k] = typed<T>(pass.before[k]), given[k] = typed<T>(pass.arriving[k]);
  });

  for (int64_t j = 0; j < width; j += N * L) {
    V carried[N][F], setting[N][S + 1], learned[N][S + 1], total[N] = {};
    const auto each_sum = [&](auto move) SNN_INLINE_LAMBDA {
      each<N>([&](auto n) SNN_INLINE_LAMBDA {
        const auto at = [&](void* row)
                            SNN_INLINE_LAMBDA { return static_cast<T*>(row) + j + n * L; };
        each<F>([&](auto k) SNN_INLINE_LAMBDA {
          if constexpr (Step::GETS_GRADIENT[k]) move(carried[n][k], at(pass.carried[k]));
        });
        each<LEARNS ? S : 0>([&](auto k)
                                 SNN_INLINE_LAMBDA { move(learned[n][k], at(pass.learned[k])); });
        if (!x_gradient.stride) move(total[n], at(x_gradient.data));
      });
    };
    each_sum([](V& sum, T* memory) SNN_INLINE_LAMBDA { sum = load(memory); });
    each<N * S>([&](auto i) SNN_INLINE_LAMBDA {
      setting[i % N][i / N] = load(static_cast<T*>(pass.settings[i / N]) + j + i % N * L);
    });

    for (int64_t t = steps; t-- > 0;) {
      SNN_PREFETCH(given[Step::OUTPUT][t] + j, 256);
      if (N > 1) SNN_PREFETCH(given[Step::OUTPUT][t] + j, 320);
      V of_x[N];
      each<N>([&](auto n) SNN_INLINE_LAMBDA {
        const int64_t at = j + n * L;
        V before[F], after[F], arriving[F], of_setting[S + 1];
        each<F>([&](auto k) SNN_INLINE_LAMBDA {
          before[k] = load(past[k][t] + at), after[k] = load(past[k][t + 1] + at);  // if needed
          arriving[k] = -V{};  // adding minus zero compiles to nothing
          if constexpr (Step::GETS_GRADIENT[k]) arriving[k] += carried[n][k];
          if constexpr (TRACED || k == Step::OUTPUT) arriving[k] += load(given[k][t] + at);
        });
        Step::backward(load(x[t] + at), before, setting[n], number, after, arriving, of_x[n],
                       carried[n], of_setting);
        total[n] += of_x[n];
        each<LEARNS ? S : 0>([&](auto k) SNN_INLINE_LAMBDA { learned[n][k] += of_setting[k]; });
      });
      if (x_gradient.stride)
        each<N>([&](auto n) SNN_INLINE_LAMBDA { store(x_gradient[t] + j + n * L, of_x[n]); });
    }
    each_sum([](V& sum, T* memory) SNN_INLINE_LAMBDA { store(memory, sum); });
  }
}

template <class Step, class T>
void run_pass(const Pass* pass) {
  constexpr int N = sizeof(T) == 4 ? 2 : 1;  // float64 is for checking, and compiles sooner so
  if (!pass->backward) return steps_forward<Step, T, 2 * N>(*pass);
  if (pass->traced) return steps_backward<Step, T, 1, true, true>(*pass);
  if (pass->learns) return steps_backward<Step, T, N, true, false>(*pass);
  steps_backward<Step, T, N, false, false>(*pass);
}
