// Vec<T>: as many numbers as fit in a register. Without the vector extension of GCC and Clang it
// is a single number, and the kernels are unchanged.

#if SNN_VECTORS
template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(SNN_VECTOR_BYTES)));
};
template <class T>
using Vec = typename VectorOf<T>::type;
#else
template <class T>
using Vec = T;
#endif

template <class T>
constexpr int64_t LANES = sizeof(Vec<T>) / sizeof(T);

SNN_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
SNN_INLINE int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

template <class T>
SNN_INLINE Vec<T> load(const T* from) {
  Vec<T> v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class T>
SNN_INLINE void store(T* to, Vec<T> v) {
  std::memcpy(to, &v, sizeof v);
}

template <class Condition, class V>
SNN_INLINE V choose(Condition condition, V a, V b) {
  return condition ? a : b;
}

#if SNN_VECTORS
template <class V>
SNN_INLINE V magnitude(V v) {
  using Bits = decltype(v > v);
  return V(Bits(v) & ~Bits(-V{}));
}

// exp(-a) for a >= 0, as 2^n exp(r) with |r| <= ln(2) / 2 and a Taylor series for exp(r).
template <class V>
SNN_INLINE V exp_negative(V a) {
  using T = std::decay_t<decltype(a[0])>;
  using Bits = decltype(a > a);
  constexpr bool single = sizeof(T) == 4;
  constexpr T limit = single ? 87 : 708, rounder = single ? 12582912.0 : 6755399441055744.0;
  V x = -choose(a < limit, a, V{} + limit);
  V shifted = x * T(1.4426950408889634) + rounder;  // n is now in the low bits
  V n = shifted - rounder;
  V r = x - n * T(0.693145751953125) - n * T(1.42860682030941723212e-6);
  V series = V{} + 1;
  for (int k = single ? 7 : 13; k > 0; --k) series = 1 + series * r * (T(1) / k);
  Bits exponent = Bits(shifted) - Bits(V{} + rounder) + (single ? 127 : 1023);
  return choose(a < limit, series * V(exponent << (single ? 23 : 52)), V{});
}
#else
template <class V>
SNN_INLINE V magnitude(V v) {
  return std::abs(v);
}

template <class V>
SNN_INLINE V exp_negative(V a) {
  return std::exp(-a);
}
#endif

template <class T>
T* scratch(int64_t count) {
  return static_cast<T*>(scratch_bytes(size_t(count) * sizeof(T)));
}

template <class T>
T* zeroed_scratch(int64_t count) {
  return static_cast<T*>(std::memset(scratch<T>(count), 0, size_t(count) * sizeof(T)));
}

template <class Task>
void call_task(void* task, int64_t i) {
  (*static_cast<Task*>(task))(i);
}

// Run task(i) for each i below `count`. `work` is a rough count of the numbers handled in all:
// waking threads costs more than a small job does.
template <class Task>
void parallel_for(int64_t count, int threads, double work, Task task) {
  run_tasks(count, work < 32768 ? 1 : threads, call_task<Task>, &task);
}
