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
  SNN_UNROLL for (int j = 0; j < 64; j += LANES<T>) word |= lane_bits(test(load(numbers + j))) << j;
  return word;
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
    uint64_t* bits = call.events.bits + range.begin * words;
    decltype(Vec<T>{} != 0) other{};
    auto is_event = [&other](Vec<T> v) {
      other |= (v != 0) & (v != 1);
      return v != 0;
    };
    T tail[64] = {};
    for (int64_t row = range.begin; row < range.end; ++row) {
      int64_t j = 0;
      for (; j + 64 <= width; j += 64) *bits++ = mark(x[row] + j, is_event);
      if (j == width) continue;
      std::memcpy(tail, x[row] + j, (width - j) * sizeof(T));
      *bits++ = mark(tail, is_event);
    }
    count += count_bits(call.events.bits + range.begin * words, (range.end - range.begin) * words);
    if (lane_bits(other)) binary = false;
  });
  call.count = count, call.binary = binary;
}

// Many lists, end to end.
template <class T>
struct Lists {
  Shared<int64_t> starts;
  Shared<uint32_t> ids;
  Shared<T> values;
  const bool weighted;

  Lists(const Events& events, int64_t lists)
      : Lists(lists, count_bits(events.bits, events.rows * words_for(events.width)), events.values) {}

  SNN_INLINE List<T> operator[](int64_t n) const {
    const int64_t start = starts.data[n];
    return {ids.data + start, weighted ? values.data + start : nullptr, starts.data[n + 1] - start};
  }

 private:
  Lists(int64_t lists, int64_t count, bool weighted)
      : starts(lists + 1), ids(count), values(weighted ? count : 0), weighted(weighted) {
    starts.data[lists] = count;
  }
};

// List r holds the columns of the events in row r.
template <class T>
void list_rows(const Events& events, Lists<T>& lists, int threads) {
  const int64_t words = words_for(events.width), tasks = ceil_div(events.rows, 32);
  int64_t total = 0;
  for (int64_t row = 0; row < events.rows; ++row) {
    lists.starts.data[row] = total;
    total += count_bits(events.bits + row * words, words);
  }
  const Rows<T> x = rows_of<T>(events.values, events.width);
  parallel_for(tasks, threads, 8.0 * total, [&](int64_t task) {
    const Range range(events.rows, tasks, task);
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t start = lists.starts.data[row];
      uint32_t* ids = lists.ids.data + start;
      int64_t count = 0;
      for_each_event(events, row, [&](int64_t column) { ids[count++] = uint32_t(column); });
      for (int64_t e = 0; x.data && e < count; ++e) lists.values.data[start + e] = x[row][ids[e]];
    }
  });
}

// With the rows divided into `blocks`, list b * width + c holds the rows within block b that have
// an event in column c.
template <class T>
void list_columns(const Events& events, int64_t blocks, Lists<T>& lists, int threads) {
  Lists<T> by_row(events, events.rows);
  list_rows(events, by_row, threads);
  const int64_t* row_starts = by_row.starts.data;
  parallel_for(blocks, threads, 8.0 * row_starts[events.rows], [&](int64_t block) {
    const Range range(events.rows, blocks, block);
    int64_t *starts = lists.starts.data + block * events.width, *next = zeroed_scratch<int64_t>(events.width);
    int64_t total = row_starts[range.begin];
    for (int64_t e = total, end = row_starts[range.end]; e < end; ++e) ++next[by_row.ids.data[e]];
    for (int64_t column = 0; column < events.width; ++column) {
      const int64_t count = next[column];
      starts[column] = next[column] = total;
      total += count;
    }
    for (int64_t row = range.begin; row < range.end; ++row) {
      const List<T> list = by_row[row];
      for (int64_t e = 0; e < list.count; ++e) {
        const int64_t place = next[list.ids[e]]++;
        lists.ids.data[place] = uint32_t(row - range.begin);
        if (list.factors) lists.values.data[place] = list.factors[e];
      }
    }
  });
}
