// Written by ops/generate.py. Do not edit it: run `make generate`.

template <class V>
SNN_NOINLINE V other_slope(V x, V kind, V first, V second) {
  const V setting[] = {first, second};
  if (SNN_LIKELY(math::first(kind) == 2)) {
    const auto v0 = setting[0];
    const auto v1 = x;
    const auto v2 = v0 * v1;
    const auto v3 = math::sigmoid(v2);
    const auto v4 = v0 * v3;
    const auto v5 = -v0;
    const auto v6 = v5 * v1;
    const auto v7 = math::sigmoid(v6);
    const auto v8 = v4 * v7;
    return v8;
  }
  if (SNN_LIKELY(math::first(kind) == 3)) {
    const auto v0 = setting[0];
    const auto v1 = x;
    const auto v2 = math::abs(v1);
    const auto v3 = v2 / v0;
    const auto v4 = math::constant<V>(1.0);
    const auto v5 = v4 - v3;
    const auto v6 = math::constant<V>(0.0);
    const auto v7 = v6 > v5;
    const auto v8 = choose(v7, v6, v5);
    return v8;
  }
  if (SNN_LIKELY(math::first(kind) == 4)) {
    const auto v0 = setting[0];
    const auto v1 = x;
    const auto v2 = math::abs(v1);
    const auto v3 = math::constant<V>(2.0);
    const auto v4 = v0 / v3;
    const auto v5 = v4 > v2;
    const auto v6 = math::constant<V>(1.0);
    const auto v7 = math::constant<V>(0.0);
    const auto v8 = choose(v5, v6, v7);
    return v8;
  }
  if (SNN_LIKELY(math::first(kind) == 5)) {
    const auto v0 = math::constant<V>(1.0);
    return v0;
  }
  if (SNN_LIKELY(math::first(kind) == 6)) {
    const auto v0 = setting[0];
    const auto v1 = setting[1];
    const auto v2 = x;
    const auto v3 = -v0;
    const auto v4 = math::abs(v2);
    const auto v5 = v3 * v4;
    const auto v6 = math::exp(v5);
    const auto v7 = v1 * v6;
    return v7;
  }
  return V{};
}

template <class V>
SNN_INLINE V surrogate_slope(V x, V kind, V first, V second) {
  const V setting[] = {first, second};
  if (SNN_LIKELY(math::first(kind) == 0)) {
    const auto v0 = setting[0];
    const auto v1 = x;
    const auto v2 = math::abs(v1);
    const auto v3 = v0 * v2;
    const auto v4 = math::constant<V>(1.0);
    const auto v5 = v3 + v4;
    const auto v6 = v5 * v5;
    const auto v7 = v4 / v6;
    const auto v8 = v7 * v4;
    return v8;
  }
  if (SNN_LIKELY(math::first(kind) == 1)) {
    const auto v0 = setting[0];
    const auto v1 = x;
    const auto v2 = math::constant<V>(2.0);
    const auto v3 = v0 / v2;
    const auto v4 = math::constant<V>(1.5707963267948966);
    const auto v5 = v0 * v4;
    const auto v6 = v5 * v1;
    const auto v7 = v6 * v6;
    const auto v8 = math::constant<V>(1.0);
    const auto v9 = v7 + v8;
    const auto v10 = v3 / v9;
    return v10;
  }
  return other_slope(x, kind, first, second);
}
