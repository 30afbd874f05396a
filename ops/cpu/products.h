// The inner loops of the synapses. Matrices are padded to whole vectors.

constexpr int PANEL = 8;  // vectors: the columns that one pass over a list handles, in registers

template <class T>
constexpr int64_t PANEL_WIDTH = PANEL * LANES<T>;

// The rows of a panel that fit in the first-level cache. Above one event in 16, it pays to go
// through a matrix in blocks of that many.
template <class T>
constexpr int64_t HOT_ROWS = 24576 / (PANEL_WIDTH<T> * sizeof(T));

SNN_INLINE bool is_crowded(int64_t events, int64_t positions) { return events > positions / 16; }

// Row numbers, each with a factor; null factors are all 1. `shift` is added to every number.
template <class T>
struct List {
  const uint32_t* ids;
  const T* factors;
  int64_t count;
  int64_t shift = 0;
};

// to = base + the sum of the listed rows, in the first `vectors` (at most PANEL) vectors.
// A null base is zero. Starting from the base means that cutting a list in two changes no bit;
// BASE_LAST is quicker if the base has only just been written.
template <class T, bool BASE_LAST = false>
SNN_INLINE void sum_rows(int64_t vectors, const List<T> list, const Rows<T> matrix, const T* base,
                         T* to) {
  with_constant<PANEL>(vectors, [=](auto constant) {
    constexpr int n = constant;
    constexpr int64_t L = LANES<T>;
    Vec<T> sum[n] = {};
    if (base && !BASE_LAST) {
      for (int k = 0; k < n; ++k) sum[k] = load(base + k * L);
    }
    if (list.factors) {
      for (int64_t e = 0; e < list.count; ++e) {
        const T* row = matrix[list.ids[e] + list.shift];
        const Vec<T> factor = splat(list.factors[e]);
        for (int k = 0; k < n; ++k) sum[k] = multiply_add(factor, load(row + k * L), sum[k]);
      }
    } else {
      for (int64_t e = 0; e < list.count; ++e) {
        const T* row = matrix[list.ids[e] + list.shift];
        for (int k = 0; k < n; ++k) sum[k] += load(row + k * L);
      }
    }
    if (BASE_LAST) {
      for (int k = 0; k < n; ++k) sum[k] += load(base + k * L);
    }
    for (int k = 0; k < n; ++k) store(to + k * L, sum[k]);
  });
}

// to += factor * row
template <class T>
SNN_INLINE void add_scaled(T factor, const T* row, T* to, int64_t width) {
  for (int64_t j = 0; j < width; j += LANES<T>) {
    store(to + j, multiply_add(splat(factor), load(row + j), load(to + j)));
  }
}

// A matrix that is read one number at a time, so it may be transposed and needs no padding.
template <class T>
struct Factors {
  const T* data;
  int64_t row_stride, column_stride;
};

constexpr int64_t ROW_BLOCK = 5;  // rows of a dense product that stay in registers

// The dense product c = a b, or c += a b. `a` is rows x depth, and `width` is whole pairs of
// vectors. Inlined into a large caller, its sums lose their registers and it takes twice as long.
template <class T>
SNN_NOINLINE void multiply(int64_t rows, int64_t depth, int64_t width, const Factors<T> a,
                        const Rows<T> b, const Rows<T> c, bool add) {
  constexpr int64_t L = LANES<T>;
  for (int64_t row = 0; row < rows; row += ROW_BLOCK) {
    with_constant<ROW_BLOCK>(rows - row, [=](auto constant) {
      constexpr int n = constant;
      for (int64_t j = 0; j < width; j += 2 * L) {
        Vec<T> sum[n][2] = {};
        if (add) {
          for (int r = 0; r < n; ++r) {
            sum[r][0] = load(c[row + r] + j), sum[r][1] = load(c[row + r] + j + L);
          }
        }
        const T *factors = a.data + row * a.row_stride, *line = b.data + j;
        for (int64_t k = 0; k < depth; ++k) {
          const Vec<T> left = load(line + k * b.stride), right = load(line + k * b.stride + L);
          for (int r = 0; r < n; ++r) {
            const Vec<T> factor = splat(factors[k * a.column_stride + r * a.row_stride]);
            sum[r][0] = multiply_add(factor, left, sum[r][0]);
            sum[r][1] = multiply_add(factor, right, sum[r][1]);
          }
        }
        for (int r = 0; r < n; ++r) {
          store(c[row + r] + j, sum[r][0]), store(c[row + r] + j + L, sum[r][1]);
        }
      }
    });
  }
}

// c[i][j] += the dot product of a[i] and b[j], which are `width` long.
template <class T>
void add_dots(int64_t a_rows, int64_t b_rows, int64_t width, const Rows<T> a, const Rows<T> b,
              const Rows<T> c) {
  constexpr int BLOCK = SNN_AVX == 512 ? 8 : 4;  // rows of a, whose sums fill the registers
  for (int64_t j = 0; j < b_rows; j += 3) {
    for (int64_t i = 0; i < a_rows; i += BLOCK) {
      with_constant<BLOCK>(a_rows - i, [=](auto m) {
        with_constant<3>(b_rows - j, [=](auto n) {
          constexpr int M = decltype(m)::value, N = decltype(n)::value;
          Vec<T> sum[M][N] = {};
          for (int64_t k = 0; k < width; k += LANES<T>) {
            Vec<T> right[N];
            SNN_EACH(s, N) {
              SNN_PREFETCH(b[j + s] + k, N * b.stride * sizeof(T));
              right[s] = load(b[j + s] + k);
            }
            SNN_EACH(r, M) {
              const Vec<T> left = load(a[i + r] + k);
              SNN_EACH(s, N) sum[r][s] = multiply_add(left, right[s], sum[r][s]);
            }
          }
          SNN_EACH(r, M) {
            SNN_EACH(s, N) {
              const Vec<T> lanes = sum[r][s];
              c[i + r][j + s] += sum_lanes<T>(&lanes);
            }
          }
        });
      });
    }
  }
}

template <class T>
SNN_INLINE void transpose_eight(const Rows<T> from, const Rows<T> to) {
  for (int i = 0; i < 8; ++i) {
    for (int j = 0; j < 8; ++j) to[j][i] = from[i][j];
  }
}

#if SNN_AVX
SNN_INLINE void transpose_eight(const Rows<float> from, const Rows<float> to) {
  for (int j = 0; j < 8; j += 4) {
    __m256 r[4];  // four columns of row i, beside those of row i + 4
    for (int i = 0; i < 4; ++i) {
      r[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from[i] + j)),
                                  _mm_loadu_ps(from[i + 4] + j), 1);
    }
    const __m256 a = _mm256_unpacklo_ps(r[0], r[1]), b = _mm256_unpacklo_ps(r[2], r[3]);
    const __m256 c = _mm256_unpackhi_ps(r[0], r[1]), d = _mm256_unpackhi_ps(r[2], r[3]);
    _mm256_storeu_ps(to[j], _mm256_shuffle_ps(a, b, 0x44));
    _mm256_storeu_ps(to[j + 1], _mm256_shuffle_ps(a, b, 0xee));
    _mm256_storeu_ps(to[j + 2], _mm256_shuffle_ps(c, d, 0x44));
    _mm256_storeu_ps(to[j + 3], _mm256_shuffle_ps(c, d, 0xee));
  }
}
#endif

// to[j][i] = from[i][j], where `from` is rows x columns. Neither needs padding.
template <class T>
void transpose(int64_t rows, int64_t columns, const Rows<T> from, const Rows<T> to) {
  auto block = [=](int64_t i, int64_t j) {
    if (i + 8 <= rows && j + 8 <= columns) return transpose_eight(from.from(i, j), to.from(j, i));
    for (int64_t r = i; r < least(i + 8, rows); ++r) {
      for (int64_t c = j; c < least(j + 8, columns); ++c) to[c][r] = from[r][c];
    }
  };
  // Go along the longer rows, which are the ones that are not in the cache.
  if (from.stride >= to.stride) {
    for (int64_t i = 0; i < rows; i += 8) {
      for (int64_t j = 0; j < columns; j += 8) block(i, j);
    }
  } else {
    for (int64_t j = 0; j < columns; j += 8) {
      for (int64_t i = 0; i < rows; i += 8) block(i, j);
    }
  }
}

// An output's bias; or NaN, as in a dense product with zeros, if one of its weights is not finite.
template <class T>
T silent_output(const Synapses& synapses, int64_t inputs, int64_t output) {
  const T* weights = rows_of<T>(synapses.weight, inputs)[output];
  int faults = 0;
  for (int64_t i = 0; i < inputs; ++i) faults |= weights[i] * 0 != 0;
  if (faults) return std::numeric_limits<T>::quiet_NaN();
  return synapses.bias ? static_cast<const T*>(synapses.bias)[output] : 0;
}

// Some neighbouring outputs of a synapse, which are computed together.
template <class T>
struct Panel {
  int64_t first, size, vectors, width;

  Panel(int64_t outputs, int64_t number)
      : first(number * PANEL_WIDTH<T>), size(least(PANEL_WIDTH<T>, outputs - first)),
        vectors(ceil_div(size, LANES<T>)), width(vectors * LANES<T>) {}

  static int64_t count(int64_t outputs) { return ceil_div(outputs, PANEL_WIDTH<T>); }

  // Its part of an [outputs, inputs] weight, as one padded row for each input.
  void pack(const void* weight, int64_t inputs, const Rows<T> to) const {
    if (size != width) {
      for (int64_t i = 0; i < inputs; ++i) store(to[i] + width - LANES<T>, Vec<T>{});
    }
    transpose(size, inputs, rows_of<T>(weight, inputs).from(first), to);
  }

  // What its outputs are if all `inputs` are zero.
  T* bias(const Synapses& synapses, int64_t inputs) const {
    T* row = zeroed_scratch<T>(width);
    for (int64_t o = 0; o < size; ++o) row[o] = silent_output<T>(synapses, inputs, first + o);
    return row;
  }
};
