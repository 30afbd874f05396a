// Sums of a few short rows, looked up rather than added. A table holds the sum of every subset of
// four or five rows, and a pattern of spikes is an index into it. Unlike walking a list, this has
// no branches, and takes the same time at any firing rate.

constexpr int64_t PIECE = 16;  // the numbers in a short row

template <class T>
struct Piece {
  static constexpr int VECTORS = PIECE / LANES<T>;
  Vec<T> vectors[VECTORS] = {};

  SNN_INLINE void get(const T* row) {
    for (int k = 0; k < VECTORS; ++k) vectors[k] = load(row + k * LANES<T>);
  }
  SNN_INLINE void add(const T* row) {
    for (int k = 0; k < VECTORS; ++k) vectors[k] += load(row + k * LANES<T>);
  }
  SNN_INLINE void add(const Piece& other) {
    for (int k = 0; k < VECTORS; ++k) vectors[k] += other.vectors[k];
  }
  SNN_INLINE void put(T* row) const {
    for (int k = 0; k < VECTORS; ++k) store(row + k * LANES<T>, vectors[k]);
  }
};

// Fill the 2^BITS rows of a table, given number(row, column) for its BITS rows.
template <int BITS, class T, class Number>
SNN_INLINE void tabulate(T* table, Number number) {
  Piece<T>{}.put(table);
  for (int bit = 0; bit < BITS; ++bit) {
    T* single = table + (PIECE << bit);
    for (int column = 0; column < PIECE; ++column) single[column] = number(bit, column);
  }
  for (int subset = 3; subset < 1 << BITS; ++subset) {
    const int rest = subset & (subset - 1);
    Piece<T> sum;
    sum.get(table + rest * PIECE), sum.add(table + (subset - rest) * PIECE),
        sum.put(table + subset * PIECE);
  }
}

// A word of bits for each strip of a row of spikes.
template <class T>
SNN_INLINE void mark_strips(const T* spikes, int64_t strips, uint64_t* bits) {
  for (int64_t strip = 0; strip < strips; ++strip, spikes += STRIP_WIDTH<T>) {
    uint64_t word = 0;
    for (int k = 0; k < STRIP; ++k)
      word |= positive_bits(load(spikes + k * LANES<T>)) << k * LANES<T>;
    bits[strip] = word;
  }
}

// Add to `to` the rows that `bits` marks. It has a word for each strip, and `tables` one table for
// every four neurons.
template <class T>
SNN_INLINE void add_marked(const uint64_t* bits, int64_t strips, const T* tables, T* to) {
  constexpr int NIBBLES = STRIP_WIDTH<T> / 4, CHAINS = NIBBLES < 4 ? NIBBLES : 4;
  Piece<T> sums[CHAINS];
  for (int64_t strip = 0; strip < strips; ++strip, tables += NIBBLES * 16 * PIECE) {
    const uint64_t word = bits[strip];
    for (int n = 0; n < NIBBLES; ++n) {
      sums[n % CHAINS].add(tables + n * 16 * PIECE + (word >> 4 * n & 15) * PIECE);
    }
  }
  for (int n = 1; n < CHAINS; ++n) sums[0].add(sums[n]);
  sums[0].add(to), sums[0].put(to);
}

constexpr int WINDOW = 5;   // the steps in one pattern over time
constexpr int WINDOWS = 6;  // the patterns that are added at once

// For each neuron, add to its row of `to` the rows of the steps at which it fired. `tables` has one
// table for every WINDOW steps, and `positions` is memory for WINDOWS rows of `width`.
template <class T>
void add_fired_steps(int64_t steps, int64_t width, const Rows<T> spikes, const T* tables,
                     int32_t* positions, T* to) {
  const int64_t windows = ceil_div(steps, WINDOW);
  for (int64_t window = 0; window < windows; ++window) {
    const Rows<T> z = spikes.from(window * WINDOW);
    with_constant<WINDOW>(steps - window * WINDOW, [=](auto constant) {
      constexpr int n = constant;
      for (int64_t j = 0; j < width; j += LANES<T>) {
        Vec<T> position = splat(T((window << WINDOW) * PIECE));
        for (int t = 0; t < n; ++t) {
          position = multiply_add(load(z[t] + j), splat(T(PIECE << t)), position);
        }
        store_whole<T>(positions + window * width + j, position);
      }
    });
  }
  with_constant<WINDOWS>(windows, [=](auto constant) {
    constexpr int n = constant;
    for (int64_t j = 0; j < width; ++j) {
      Piece<T> sum;
      sum.get(to + j * PIECE);
      for (int window = 0; window < n; ++window) sum.add(tables + positions[window * width + j]);
      sum.put(to + j * PIECE);
    }
  });
}
