// float16 and bfloat16. Their values are held in floats, and rounded wherever PyTorch would store
// them in the narrow format: to the nearest, and at a tie to the even one.

template <class To, class From>
SNN_INLINE To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

constexpr uint32_t SIGN_BIT = 0x80000000, INFINITE = 0x7f800000;

SNN_INLINE float as_bfloat16(float x) {
  const uint32_t bits = same_bits<uint32_t>(x);
  const bool nan = (bits & ~SIGN_BIT) > INFINITE;
  return same_bits<float>(nan ? bits : (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

SNN_INLINE float as_float16(float x) {
  constexpr uint32_t SMALLEST = 0x38800000, LARGEST = 0x477fe000;  // normal numbers: 2^-14, 65504
  const uint32_t bits = same_bits<uint32_t>(x), size = bits & ~SIGN_BIT;
  // Adding 2^13 times the number's power of two pushes out the 13 bits that float16 lacks.
  const uint32_t within = size < SMALLEST ? SMALLEST : size > LARGEST ? LARGEST : size;
  const float large = same_bits<float>((within & INFINITE) + (13 << 23));
  const uint32_t nearest = same_bits<uint32_t>((same_bits<float>(size) + large) - large);
  const bool overflows = (nearest > LARGEST) & (nearest < INFINITE);
  return same_bits<float>((bits & SIGN_BIT) | (overflows ? INFINITE : nearest));
}

// `to` may be `from`. With any other format than the two, nothing is written.
template <class T>
SNN_INLINE void round_row(int64_t format, const T* from, T* to, int64_t count) {
  if constexpr (sizeof(T) == 4) {
    if (format == BFLOAT16) {
      for (int64_t j = 0; j < count; ++j) to[j] = as_bfloat16(from[j]);
    } else if (format == FLOAT16) {
      int64_t j = 0;
#if SNN_AVX == 512
      for (; j + 16 <= count; j += 16) {
        const __m256i narrow = _mm512_maskz_cvtps_ph(0xffff, load(from + j), 0);  // to the nearest
        store(to + j, _mm512_maskz_cvtph_ps(0xffff, narrow));
      }
#endif
      for (; j < count; ++j) to[j] = as_float16(from[j]);
    }
  }
}

template <class T>
void round_all(RoundCall& call, int threads) {
  constexpr int64_t PART = 1 << 15;
  parallel_for(ceil_div(call.count, PART), threads, call.count / 4.0, [&](int64_t n) {
    round_row(call.format, rows_of<T>(call.source, PART)[n], rows_of<T>(call.target, PART)[n],
              least(PART, call.count - n * PART));
  });
}
