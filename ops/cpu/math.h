// The usual functions on a vector of numbers. They may differ from PyTorch's in the last place.

namespace math {

#if SNN_VECTORS
template <class V>
using Number = std::decay_t<decltype(V{}[0])>;
template <class V>
using Bits = decltype(V{} > V{});
template <class V>
constexpr int MANTISSA = std::numeric_limits<Number<V>>::digits - 1;
template <class V>
constexpr int BIAS = std::numeric_limits<Number<V>>::max_exponent - 1;
template <class V>
constexpr bool SINGLE = sizeof(Number<V>) == 4;

template <class V>
SNN_INLINE V constant(double value) {
  return Number<V>(value) - V{};
}

template <class V>
SNN_INLINE auto first(V v) {
  return v[0];
}

template <class V>
SNN_INLINE V abs(V v) {
  return V(Bits<V>(v) & ~Bits<V>(-V{}));
}

template <class V>
SNN_INLINE V with_sign_of(V sign, V size) {
  return V(Bits<V>(size) | (Bits<V>(sign) & Bits<V>(-V{})));
}

// Adding this rounds a small number to a whole one, which then stands in the low bits.
template <class V>
constexpr Number<V> ROUNDER = Number<V>(3ull << (MANTISSA<V> - 1));

template <class V>
SNN_INLINE V floor(V v) {
  constexpr Number<V> whole = 1ull << MANTISSA<V>;  // from here on, every number is whole
  const V nearest = choose(abs(v) < whole, with_sign_of(v, (abs(v) + whole) - whole), v);
  return choose(nearest > v, nearest - 1, nearest);
}

template <class V>
SNN_INLINE V sqrt(V v) {
  constexpr int lanes = sizeof v / sizeof v[0];
  Number<V> roots[lanes];
  std::memcpy(roots, &v, sizeof v);
  for (int i = 0; i < lanes; ++i) roots[i] = std::sqrt(roots[i]);  // compilers vectorise this
  std::memcpy(&v, roots, sizeof v);
  return v;
}

template <class V>
SNN_INLINE V float32(V v) {
  typedef float Narrow __attribute__((vector_size(4 * sizeof v / sizeof v[0])));
  return __builtin_convertvector(__builtin_convertvector(v, Narrow), V);
}

// term(FIRST) + x * (term(FIRST + 1) + x * (... term(LAST))), with the terms known when compiling.
template <double (*term)(int), int FIRST, int LAST, class V>
SNN_INLINE V series(V x) {
  constexpr Number<V> value = term(FIRST);
  if constexpr (FIRST == LAST) {
    return constant<V>(value);
  } else {
    return value + x * series<term, FIRST + 1, LAST>(x);
  }
}

constexpr double inverse_factorial(int k) { return k ? inverse_factorial(k - 1) / k : 1; }
constexpr double sine_term(int k) { return (k % 2 ? -1 : 1) * inverse_factorial(2 * k + 1); }
constexpr double atanh_term(int k) { return 1.0 / (2 * k + 1); }
constexpr double LN2_HIGH = 0.693145751953125, LN2_LOW = 1.42860682030941723212e-6;

// exp(r) - 1 for |r| up to ln(2) / 2.
template <class V>
SNN_INLINE V small_expm1(V r) {
  return r + r * r * series<inverse_factorial, 2, SINGLE<V> ? 7 : 13>(r);
}

template <class V>
SNN_INLINE V power_of_two(Bits<V> n) {
  return V((n + BIAS<V>) << MANTISSA<V>);
}

// exp(x) = 2^n exp(r), where r is small.
template <class V>
SNN_INLINE V exp(V x) {
  using T = Number<V>;
  constexpr T limit = SINGLE<V> ? 110 : 750;  // beyond it, the result is zero or infinite
  const V within = choose(abs(x) < limit, x, with_sign_of(x, constant<V>(limit)));
  const V shifted = within * T(1.4426950408889634) + ROUNDER<V>, n = shifted - ROUNDER<V>;
  const V r = within - n * T(LN2_HIGH) - n * T(LN2_LOW);
  const Bits<V> whole = Bits<V>(shifted) - Bits<V>(V{} + ROUNDER<V>), half = whole >> 1;
  return choose(x == x,
                (1 + small_expm1(r)) * power_of_two<V>(half) * power_of_two<V>(whole - half), x);
}

// log(x) = n ln(2) + log(m), where m is near 1 and log(m) = 2 atanh((m - 1) / (m + 1)).
template <class V>
SNN_INLINE V log(V x) {
  using T = Number<V>;
  constexpr T infinity = std::numeric_limits<T>::infinity();
  const auto subnormal = x < std::numeric_limits<T>::min();
  const Bits<V> bits = Bits<V>(abs(choose(subnormal, x * T(1ull << MANTISSA<V>), x)));
  const Bits<V> exponent = (bits - Bits<V>(constant<V>(0.7071067811865476))) >> MANTISSA<V>;
  const V m = V(bits - exponent * (1ll << MANTISSA<V>)), s = (m - 1) / (m + 1);
  V n = V(exponent + Bits<V>(V{} + ROUNDER<V>)) - ROUNDER<V>;
  n = choose(subnormal, n - T(MANTISSA<V>), n);
  const V rest = 2 * s * (s * s) * series<atanh_term, 1, SINGLE<V> ? 5 : 11>(s * s);
  const V usual = n * T(LN2_HIGH) + (2 * s + (rest + n * T(LN2_LOW)));
  const V unusual = choose(x == 0, constant<V>(-infinity),
                           choose(x > 0, x, constant<V>(std::numeric_limits<T>::quiet_NaN())));
  return choose((x > 0) & (x < infinity), usual, unusual);
}

template <class V>
SNN_INLINE V tanh(V x) {
  const V a = -2 * abs(x), e = choose(a > Number<V>(-0.34), small_expm1(a), exp(a) - 1);
  return with_sign_of(x, abs(e / (e + 2)));
}

// sin(x + pi / 2) if COSINE, and otherwise sin(x). It is +-sin(r), for r within pi / 2 of zero.
template <bool COSINE, class V>
SNN_INLINE V wave(V x) {
  using T = Number<V>;
  const V shifted = (x * T(0.3183098861837907) + T(COSINE ? 0.5 : 0)) + ROUNDER<V>;
  const V n = (shifted - ROUNDER<V>)-T(COSINE ? 0.5 : 0);
  // Pi in three parts, of which the first two give exact products.
  const V r = x - n * T(3.140625) - n * T(9.67502593994140625e-4) - n * T(1.509957990978376432e-7);
  const V sine = r + r * (r * r) * series<sine_term, 1, SINGLE<V> ? 6 : 11>(r * r);
  V result = choose((Bits<V>(shifted) & 1) == 0, sine, -sine);
  const auto far = abs(x) > T(8192);
  const Bits<V> none{};
  if (std::memcmp(&far, &none, sizeof far) != 0) {
    for (size_t i = 0; i < sizeof x / sizeof x[0]; ++i) {
      if (far[i]) result[i] = COSINE ? std::cos(x[i]) : std::sin(x[i]);
    }
  }
  return result;
}

template <class V>
SNN_INLINE V sin(V x) {
  return wave<false>(x);
}

template <class V>
SNN_INLINE V cos(V x) {
  return wave<true>(x);
}
#else
using std::abs, std::floor, std::sqrt, std::exp, std::log, std::tanh, std::sin, std::cos;

template <class V>
SNN_INLINE V constant(double value) {
  return V(value);
}

template <class V>
SNN_INLINE V first(V v) {
  return v;
}

template <class V>
SNN_INLINE V float32(V v) {
  return V(float(v));
}
#endif

template <class V>
SNN_INLINE V sigmoid(V x) {
  return 1 / (1 + exp(-x));
}

}  // namespace math
