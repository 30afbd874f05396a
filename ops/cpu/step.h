// The time loops around a generated `Step` (snnkit/backends/source.py). This is all that is
// compiled for each neuron: tiles, threads and synapses call it through a `StepFunction`.
//
// Compile without fused multiply-add contraction: a membrane must round exactly as PyTorch's does,
// or spikes at the threshold would differ.

template <class T>
SNN_INLINE Rows<T> typed(const RowsOf& rows) {
  return {static_cast<T*>(rows.data), rows.stride};
}

// Read the settings that change at every step, such as noise.
template <class Step, class T>
SNN_INLINE void read_sequences(const Pass& pass, int64_t t, int64_t at, Vec<T>* setting) {
  SNN_EACH(k, Step::SEQUENCES) {
    setting[Step::SETTINGS - Step::SEQUENCES + k] = load(typed<T>(pass.sequences[k])[t] + at);
  }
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
  SNN_EACH(k, Step::NUMBERS) number[k] = splat(T(pass.numbers[k]));
  SNN_EACH(k, F) to[k] = typed<T>(pass.after[k]);

  for (int64_t j = 0; j < width; j += N * L) {
    V state[N][F], setting[N][S + 1];
    SNN_EACH(n, N) {
      const int64_t at = j + n * L;
      SNN_EACH(k, F) state[n][k] = Step::CARRIED[k] ? load(typed<T>(pass.before[k])[0] + at) : V{};
      SNN_EACH(k, S) setting[n][k] = load(static_cast<T*>(pass.settings[k]) + at);
    }
    // Ask for the input a little further on, or at the end of the row for that of the next call.
    const int64_t ahead = ((j + 8 * L < width ? 0 : steps * x.stride - width) + 8 * L) * sizeof(T);
    for (int64_t t = 0; t < steps; ++t) {
      SNN_PREFETCH(x[t] + j, ahead);
      SNN_PREFETCH(x[t] + j, ahead + 64);
      SNN_EACH(n, N) {
        V after[F];
        read_sequences<Step, T>(pass, t, j + n * L, setting[n]);
        Step::forward(load(x[t] + j + n * L), state[n], setting[n], number, after);
        SNN_EACH(k, F) state[n][k] = after[k];
      }
      SNN_EACH(k, F) {
        if (!to[k].stride) continue;
        SNN_EACH(n, N) store(to[k][t] + j + n * L, state[n][k]);
      }
    }
    SNN_EACH(k, F) {
      if (!Step::CARRIED[k] || to[k].stride) continue;
      SNN_EACH(n, N) store(to[k][0] + j + n * L, state[n][k]);
    }
  }
}

// LEARNS: the settings need gradients. TRACED: gradients arrive at other fields than the output.
template <class Step, class T, int N, bool LEARNS, bool TRACED>
void steps_backward(const Pass& pass) {
  using V = Vec<T>;
  constexpr int F = Step::FIELDS, S = Step::SETTINGS, L = LANES<T>, LEARNED = LEARNS ? S : 0;
  const int64_t width = pass.width, steps = pass.steps;
  const Rows<T> x = typed<T>(pass.x), x_gradient = typed<T>(pass.x_gradient);
  V number[Step::NUMBERS + 1];
  Rows<T> past[F], given[F];
  SNN_EACH(k, Step::NUMBERS) number[k] = splat(T(pass.numbers[k]));
  SNN_EACH(k, F) past[k] = typed<T>(pass.before[k]), given[k] = typed<T>(pass.grad_output[k]);

  for (int64_t j = 0; j < width; j += N * L) {
    V carried[N][F], setting[N][S + 1], learned[N][S + 1], total[N];
    SNN_EACH(n, N) {
      const int64_t at = j + n * L;
      SNN_EACH(k, F) carried[n][k] = load(static_cast<T*>(pass.carried[k]) + at);
      SNN_EACH(k, S) setting[n][k] = load(static_cast<T*>(pass.settings[k]) + at);
      SNN_EACH(k, LEARNED) learned[n][k] = load(static_cast<T*>(pass.learned[k]) + at);
      total[n] = x_gradient.stride ? V{} : load(x_gradient[0] + at);
    }
    for (int64_t t = steps; t-- > 0;) {
      SNN_PREFETCH(given[Step::OUTPUT][t] + j, 256);
      if (N > 1) SNN_PREFETCH(given[Step::OUTPUT][t] + j, 320);
      V of_x[N];
      SNN_EACH(n, N) {
        const int64_t at = j + n * L;
        V before[F], after[F], grad_output[F], of_setting[S + 1];
        read_sequences<Step, T>(pass, t, at, setting[n]);
        SNN_EACH(k, F) {
          // What the step does not read, the compiler does not load. Nor does it add minus zero.
          before[k] = load(past[k][t] + at), after[k] = load(past[k][t + 1] + at);
          grad_output[k] = Step::GETS_GRADIENT[k] ? carried[n][k] : -V{};
          if (TRACED || k == Step::OUTPUT) grad_output[k] += load(given[k][t] + at);
        }
        Step::backward(load(x[t] + at), before, setting[n], number, after, grad_output, of_x[n],
                       carried[n], of_setting);
        total[n] += of_x[n];
        SNN_EACH(k, LEARNED) learned[n][k] += of_setting[k];
      }
      if (!x_gradient.stride) continue;
      SNN_EACH(n, N) store(x_gradient[t] + j + n * L, of_x[n]);
    }
    SNN_EACH(n, N) {
      const int64_t at = j + n * L;
      SNN_EACH(k, F) {
        if (Step::GETS_GRADIENT[k]) store(static_cast<T*>(pass.carried[k]) + at, carried[n][k]);
      }
      SNN_EACH(k, LEARNED) store(static_cast<T*>(pass.learned[k]) + at, learned[n][k]);
      if (!x_gradient.stride) store(x_gradient[0] + at, total[n]);
    }
  }
}

// Each further copy of the step takes time to compile, so float64 gets fewer.
template <class Step, class T>
void run_pass(const Pass* pass) {
  constexpr int N = sizeof(T) == 4 ? 2 : 1;
  if (!pass->backward) return steps_forward<Step, T, 2 * N>(*pass);
  if (pass->traced) return steps_backward<Step, T, 1, true, true>(*pass);
  if (pass->learns) return steps_backward<Step, T, N, true, false>(*pass);
  steps_backward<Step, T, N, false, false>(*pass);
}
