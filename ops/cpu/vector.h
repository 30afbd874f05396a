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
SNN_INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
SNN_INLINE int64_t clamp(int64_t a, int64_t low, int64_t high) {
  return a < low ? low : least(a, high);
}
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

// Store lanes that hold whole numbers.
template <class T>
SNN_INLINE void store_whole(int32_t* to, Vec<T> v) {
#if SNN_VECTORS
  typedef int32_t Whole __attribute__((vector_size(4 * LANES<T>)));
  const Whole whole = __builtin_convertvector(v, Whole);
  std::memcpy(to, &whole, sizeof whole);
#else
  *to = int32_t(v);
#endif
}

template <class Condition, class V>
SNN_INLINE V choose(Condition condition, V a, V b) {
  return condition ? a : b;
}

// a * b + c, fused where the processor can. For products only: see step.h.
template <class V>
SNN_INLINE V multiply_add(V a, V b, V c) {
  return a * b + c;
}

// Bit i says whether a comparison holds in lane i.
template <class Mask>
SNN_INLINE uint64_t lane_bits(Mask mask) {
#if SNN_VECTORS
  uint64_t bits = 0;
  for (size_t i = 0; i < sizeof mask / sizeof mask[0]; ++i) bits |= mask[i] & (1 << i);
  return bits;
#else
  return mask;
#endif
}

#if SNN_VECTORS
using Mask32 = decltype(Vec<float>{} > 0);
using Mask64 = decltype(Vec<double>{} > 0);
#endif
// clang-format off
#if SNN_AVX == 512
SNN_INLINE Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> c) { return _mm512_fmadd_ps(a, b, c); }
SNN_INLINE Vec<double> multiply_add(Vec<double> a, Vec<double> b, Vec<double> c) { return _mm512_fmadd_pd(a, b, c); }
SNN_INLINE uint64_t lane_bits(Mask32 mask) { return _mm512_movepi32_mask(__m512i(mask)); }
SNN_INLINE uint64_t lane_bits(Mask64 mask) { return _mm512_movepi64_mask(__m512i(mask)); }
#elif SNN_AVX == 256
SNN_INLINE Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> c) { return _mm256_fmadd_ps(a, b, c); }
SNN_INLINE Vec<double> multiply_add(Vec<double> a, Vec<double> b, Vec<double> c) { return _mm256_fmadd_pd(a, b, c); }
SNN_INLINE uint64_t lane_bits(Mask32 mask) { return _mm256_movemask_ps(__m256(mask)); }
SNN_INLINE uint64_t lane_bits(Mask64 mask) { return _mm256_movemask_pd(__m256d(mask)); }
#elif SNN_NEON
SNN_INLINE Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> c) { return vfmaq_f32(c, a, b); }
SNN_INLINE Vec<double> multiply_add(Vec<double> a, Vec<double> b, Vec<double> c) { return vfmaq_f64(c, a, b); }
#endif
// clang-format on

template <class V>
SNN_INLINE uint64_t positive_bits(V v) {
  return lane_bits(v > 0);
}
#if SNN_AVX == 512
SNN_INLINE uint64_t positive_bits(Vec<float> v) {
  return _mm512_cmp_ps_mask(v, _mm512_setzero_ps(), _CMP_GT_OQ);
}
#endif

template <class T>
SNN_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};  // unlike adding zero, subtracting it compiles to nothing
}

// Add the upper half of the lanes to the lower half until one is left.
template <class T, size_t BYTES = sizeof(Vec<T>)>
SNN_INLINE T sum_lanes(const void* lanes) {
  if constexpr (BYTES == sizeof(T)) {
    return *static_cast<const T*>(lanes);
  } else {
#if SNN_VECTORS
    typedef T Half __attribute__((vector_size(BYTES / 2)));
    Half halves[2];
    std::memcpy(halves, lanes, BYTES);
    halves[0] += halves[1];
    return sum_lanes<T, BYTES / 2>(halves);
#endif
  }
}

// Call body(constant) with the compile-time constant that equals n, from 1 to MOST. Loops of a
// constant length unroll, and their arrays stay in registers.
template <int MOST, class Body>
SNN_INLINE void with_constant(int64_t n, Body body) {
  if constexpr (MOST > 1) {
    if (n < MOST) return with_constant<MOST - 1>(n, body);
  }
  body(std::integral_constant<int, MOST>{});
}

// A matrix, or the steps of a sequence. A stride of 0 repeats one row; null data is absent.
template <class T>
struct Rows {
  T* data = nullptr;
  int64_t stride = 0;
  SNN_INLINE T* operator[](int64_t row) const { return data + row * stride; }
  SNN_INLINE Rows from(int64_t row, int64_t column = 0) const {
    return {data ? data + row * stride + column : nullptr, stride};
  }
};

template <class T>
SNN_INLINE Rows<T> rows_of(const void* data, int64_t stride) {
  return {static_cast<T*>(const_cast<void*>(data)), stride};
}

// Copy `size` numbers, or none from null, and fill up to `width` with zeros.
template <class T>
SNN_INLINE void copy_padded(T* to, const T* from, int64_t size, int64_t width) {
  if (!from) size = 0;
  if (size) std::memcpy(to, from, size * sizeof(T));
  if (width > size) std::memset(to + size, 0, (width - size) * sizeof(T));
}
