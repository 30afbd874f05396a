// From a matrix to the bits that mark its events, and from bits to lists.

SNN_INLINE int64_t words_for(int64_t width) { return ceil_div(width, 64); }

SNN_INLINE int count_bits(uint64_t word) {
#if defined(__GNUC__)
  return __builtin_popcountll(word);
#else
  word -= word >> 1 & 0x5555555555555555;
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
  return int(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
#endif
}

SNN_INLINE int lowest_bit(uint64_t word) {
#if defined(__GNUC__)
  return __builtin_ctzll(word);
#else
  return count_bits(~word & (word - 1));
#endif
}

SNN_INLINE int64_t count_bits(const uint64_t* words, int64_t count) {
  int64_t total = 0;
  for (int64_t w = 0; w < count; ++w) total += count_bits(words[w]);
  return total;
}

// Call visit(column) for each event of a row, in order.
template <class Visit>
SNN_INLINE void for_each_event(const Events& events, int64_t row, Visit visit) {
  const int64_t words = words_for(events.width);
  const uint64_t* bits = events.bits + row * words;
  for (int64_t w = 0; w < words; ++w) {
    for (uint64_t word = bits[w]; word; word &= word - 1) visit(w * 64 + lowest_bit(word));
  }
}

// The bits of test(vector) for 64 numbers.
template <class T, class Test>
SNN_INLINE uint64_t mark(const T* numbers, Test test) {
  uint64_t word = 0;
  for (int j = 0; j < 64; j += LANES<T>) word |= lane_bits(test(load(numbers + j))) << j;
  return word;
}

// The same for a row of any width. The test must fail for zero.
template <class T, class Test>
SNN_INLINE void mark_row(const T* row, int64_t width, uint64_t* bits, Test test) {
  int64_t j = 0;
  for (; j + 64 <= width; j += 64) *bits++ = mark(row + j, test);
  if (j == width) return;
  T tail[64];
  copy_padded(tail, row + j, width - j, 64);
  *bits = mark(tail, test);
}

template <class T>
void scan(ScanCall& call, int threads) {
  const int64_t rows = call.events.rows, width = call.events.width, words = words_for(width);
  const int64_t tasks = clamp(rows * width / 16384, 1, rows);
  const Rows<T> x = rows_of<T>(call.events.values, width);
  std::atomic<int64_t> count{0};
  std::atomic<bool> binary{true};
  parallel_for(tasks, threads, double(rows) * width, [&](int64_t task) {
    if (count > call.limit) return;
    const Range range(rows, tasks, task);
    decltype(Vec<T>{} != 0) other{};
    auto is_event = [&other](Vec<T> v) {
      other |= (v != 0) & (v != 1);
      return v != 0;
    };
    for (int64_t row = range.begin; row < range.end; ++row) {
      mark_row(x[row], width, call.events.bits + row * words, is_event);
    }
    count += count_bits(call.events.bits + range.begin * words, (range.end - range.begin) * words);
    if (lane_bits(other)) binary = false;
  });
  call.count = count, call.binary = binary;
}

SNN_INLINE int64_t count_events(const Events& events) {
  return count_bits(events.bits, events.rows * words_for(events.width));
}

// Many lists, end to end.
template <class T>
struct Lists {
  int64_t* const starts;
  uint32_t* const ids;
  T* const values;

  Lists(const Events& events, int64_t count, int64_t lists)
      : starts(shared<int64_t>(lists + 1)), ids(shared<uint32_t>(count)),
        values(events.values ? shared<T>(count) : nullptr) {
    starts[lists] = count;
  }

  SNN_INLINE List<T> operator[](int64_t n) const {
    return {ids + starts[n], values ? values + starts[n] : nullptr, starts[n + 1] - starts[n]};
  }
};

// Write the columns of a row's events to `ids` from `position` on, and where each block of `block`
// columns starts to `starts`. Returns the place after the last.
SNN_INLINE int64_t list_row(const Events& events, int64_t row, int64_t block, int64_t position,
                            uint32_t* ids, int64_t* starts) {
  const uint64_t* bits = events.bits + row * words_for(events.width);
  starts[0] = position;
  for (int64_t edge = block, word = 0, before = position; edge < events.width; edge += block) {
    for (; word < edge / 64; ++word) before += count_bits(bits[word]);
    *++starts = before + count_bits(bits[word] & ((uint64_t(1) << edge % 64) - 1));
  }
  for_each_event(events, row, [&](int64_t column) { ids[position++] = uint32_t(column); });
  return position;
}

// With the columns in blocks of `block`, list r * blocks + b holds the columns within block b of
// the events in row r. `count` is the number of all events.
template <class T>
Lists<T> list_rows(const Events& events, int64_t count, int64_t block, int threads) {
  const int64_t words = words_for(events.width), blocks = ceil_div(events.width, block);
  const int64_t tasks = ceil_div(events.rows, 32);
  const Lists<T> lists(events, count, events.rows * blocks);
  for (int64_t row = 0, total = 0; row < events.rows; ++row) {
    lists.starts[row * blocks] = total;
    total += count_bits(events.bits + row * words, words);
  }
  const Rows<T> x = rows_of<T>(events.values, events.width);
  parallel_for(tasks, threads, 8.0 * count, [&](int64_t task) {
    const Range range(events.rows, tasks, task);
    for (int64_t row = range.begin; row < range.end; ++row) {
      int64_t *starts = lists.starts + row * blocks, e = *starts;
      const int64_t end = list_row(events, row, block, e, lists.ids, starts);
      for (; x.data && e < end; ++e) lists.values[e] = x[row][lists.ids[e]];
    }
  });
  return lists;
}

// With the rows divided into `blocks`, list b * width + c holds the rows within block b that have
// an event in column c.
template <class T>
Lists<T> list_columns(const Events& events, int64_t count, int64_t blocks, int threads) {
  const Lists<T> by_row = list_rows<T>(events, count, events.width, threads);
  const Lists<T> lists(events, count, blocks * events.width);
  const int64_t* row_starts = by_row.starts;
  parallel_for(blocks, threads, 8.0 * count, [&](int64_t block) {
    const Range range(events.rows, blocks, block);
    int64_t *starts = lists.starts + block * events.width,
            *next = zeroed_scratch<int64_t>(events.width);
    int64_t total = row_starts[range.begin];
    for (int64_t e = total, end = row_starts[range.end]; e < end; ++e) ++next[by_row.ids[e]];
    for (int64_t column = 0; column < events.width; ++column) {
      const int64_t length = next[column];
      starts[column] = next[column] = total;
      total += length;
    }
    for (int64_t row = range.begin; row < range.end; ++row) {
      const List<T> list = by_row[row];
      for (int64_t e = 0; e < list.count; ++e) {
        const int64_t position = next[list.ids[e]]++;
        lists.ids[position] = uint32_t(row - range.begin);
        if (list.factors) lists.values[position] = list.factors[e];
      }
    }
  });
  return lists;
}
