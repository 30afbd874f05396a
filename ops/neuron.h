// One step of the neuron, forwards and backwards, as in snnkit/backends/reference.py.
//
// V is a number or a vector of numbers. The includer defines `choose(condition, a, b)`,
// `magnitude(v)` and `exp_negative(v)` for it. Compile without fused multiply-add contraction:
// the membrane must round exactly as PyTorch's does, or spikes at the threshold would differ.
// There is no include guard, because each instruction set includes this in its own namespace.

template <class V>
struct Settings {
  V alpha, beta, threshold, self_weight;
};

template <class V>
struct State {
  V membrane, current, spikes;
};

template <class V>
SNN_INLINE V fires(V membrane, V threshold) {
  return choose(membrane > threshold, V{} + 1, V{});
}

// `model` says which terms exist: .has_current, .has_self_weight, .reset and .detach_reset.
// `owed` is threshold * before.spikes, which selecting gives sooner than multiplying would.
template <class V, class Model>
SNN_INLINE State<V> advance(const Model& model, const Settings<V>& s, const State<V>& before, V x,
                            V& owed) {
  if (model.has_self_weight) x = x + s.self_weight * before.spikes;
  V current = model.has_current ? s.alpha * before.current + x : x;
  V membrane = s.beta * before.membrane;
  if (model.reset == RESET_ZERO) membrane = membrane * (1 - before.spikes);
  membrane = membrane + current;
  if (model.reset == RESET_SUBTRACT) membrane = membrane - owed;
  owed = choose(membrane > s.threshold, s.threshold, V{});
  return {membrane, current, fires(membrane, s.threshold)};
}

// dz/dv at v = membrane - threshold. `k` is the surrogate's slope, alpha or width.
template <class V, class T>
SNN_INLINE V surrogate_derivative(int surrogate, T k, V v) {
  switch (surrogate) {
    case FAST_SIGMOID: {
      V d = 1 + k * magnitude(v);
      return 1 / (d * d);
    }
    case ATAN: {
      V d = T(1.5707963267948966) * k * v;
      return k / 2 / (1 + d * d);
    }
    case SIGMOID: {
      V e = exp_negative(k * magnitude(v));
      return k * e / ((1 + e) * (1 + e));
    }
    case TRIANGLE: {
      V d = 1 - magnitude(v) / k;
      return choose(d > 0, d, V{});
    }
    case BOXCAR:
      return choose(magnitude(v) < k / 2, V{} + 1, V{});
    default:
      return V{} + 1;
  }
}

// Undo `advance`. On entry `g` is the gradient of this step's state, and on return that of the
// step before. `slope` is dz/dv at this step. Returns the input's gradient, and adds the settings'
// gradients to `learned` if model.learns.
template <class V, class Model>
SNN_INLINE V retreat(const Model& model, const Settings<V>& s, const State<V>& before, V slope,
                     State<V>& g, Settings<V>& learned) {
  V through_spike = g.spikes * slope;
  V membrane = g.membrane + through_spike;
  V current = model.has_current || model.traced ? g.current + membrane : membrane;
  V kept = model.reset == RESET_ZERO ? membrane * (1 - before.spikes) : membrane;

  if (model.learns) {
    learned.alpha += current * before.current;
    learned.beta += kept * before.membrane;
    learned.threshold -= through_spike;
    if (model.reset == RESET_SUBTRACT) learned.threshold -= membrane * before.spikes;
    learned.self_weight += current * before.spikes;
  }

  g.membrane = s.beta * kept;
  g.current = model.has_current ? s.alpha * current : V{};
  g.spikes = model.has_self_weight ? s.self_weight * current : V{};
  if (!model.detach_reset) {
    if (model.reset == RESET_SUBTRACT) g.spikes -= s.threshold * membrane;
    if (model.reset == RESET_ZERO) g.spikes -= s.beta * before.membrane * membrane;
  }
  return current;
}
