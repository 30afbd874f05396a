// The events of one image, as a list for each receptive field of a convolution.
//
// The inputs of a field are numbered by (row, column, channel). For each column of outputs there is
// one list of the events under it, sorted by row, so every field is an unbroken part of a list.

// Sizes that follow from a ConvCall.
struct Geometry {
  int64_t pixels;   // of an image
  int64_t run;      // the inputs in one row of a field
  int64_t field;    // the inputs in a field
  int64_t area;     // of a pooling window
  int64_t cells;    // of the pooled output
  int64_t columns;  // of the convolution's output, but for those that pooling ignores

  explicit Geometry(const ConvCall& c)
      : pixels(c.image.y * c.image.x), run(c.kernel.x * c.channels), field(c.kernel.y * run),
        area(c.window.y * c.window.x), cells(c.pooled.y * c.pooled.x),
        columns(c.pooled.x * c.window.x) {}
};

// Where each input of a field is in a row of torch's weight, which goes by (channel, row, column).
SNN_INLINE int64_t weight_place(const ConvCall& c, int64_t y, int64_t in_run) {
  return (in_run % c.channels * c.kernel.y + y) * c.kernel.x + in_run / c.channels;
}

// For each input of an image, in torch's order: its pixel, and its place within its row.
struct Position {
  uint32_t pixel, in_row;
};

const Position* list_places(const ConvCall& c) {
  Position *const positions = shared<Position>(c.events.width), *position = positions;
  for (int64_t channel = 0; channel < c.channels; ++channel) {
    for (int64_t y = 0; y < c.image.y; ++y) {
      for (int64_t x = 0; x < c.image.x; ++x) {
        *position++ = {uint32_t(y * c.image.x + x), uint32_t(x * c.channels + channel)};
      }
    }
  }
  return positions;
}

template <class T>
class Fields {
  static constexpr int64_t BURST = 16;  // events are copied in whole bursts, to save branches
  const ConvCall& c;
  const Geometry g;
  const Position* const positions;
  uint32_t *const found, *const starts, *const sorted, *const ids, *const row_starts;
  T *sorted_values = nullptr, *values = nullptr;

 public:
  Fields(const ConvCall& c, const Position* positions)
      : c(c), g(c), positions(positions), found(scratch<uint32_t>(c.events.width)),
        starts(scratch<uint32_t>(g.pixels + 2)),
        sorted(zeroed_scratch<uint32_t>(c.events.width + BURST)),
        ids(scratch<uint32_t>(g.columns * c.image.y * g.run + BURST)),
        row_starts(scratch<uint32_t>(g.columns * c.image.y + 1)) {
    if (!c.events.values) return;
    sorted_values = zeroed_scratch<T>(c.events.width + BURST);
    values = scratch<T>(g.columns * c.image.y * g.run + BURST);
  }

  void find(int64_t image) {
    sort_by_pixel(image);
    const int64_t height = c.image.y, width = c.image.x;
    int64_t count = 0;
    for (int64_t column = 0; column < g.columns; ++column) {
      const int64_t left = column * c.stride.x - c.padding.x;
      const int64_t from = clamp(left, 0, width), to = clamp(left + c.kernel.x, 0, width);
      for (int64_t y = 0; y < height; ++y) {
        row_starts[column * height + y] = uint32_t(count);
        const int64_t first = starts[y * width + from], events = starts[y * width + to] - first;
        const uint32_t shift = uint32_t(y * g.run - left * c.channels);
        int64_t e = 0;
        do {
          uint32_t burst[BURST];
          std::memcpy(burst, sorted + first + e, sizeof burst);
          for (uint32_t& id : burst) id += shift;
          std::memcpy(ids + count + e, burst, sizeof burst);
          if (values) std::memcpy(values + count + e, sorted_values + first + e, BURST * sizeof(T));
        } while ((e += BURST) < events);
        count += events;
      }
    }
    row_starts[g.columns * height] = uint32_t(count);
  }

  // The events in the field of the convolution's output at (y, x).
  SNN_INLINE List<T> at(int64_t y, int64_t x) const {
    const int64_t top = y * c.stride.y - c.padding.y;
    const uint32_t* rows = row_starts + x * c.image.y;
    const int64_t first = rows[clamp(top, 0, c.image.y)],
                  end = rows[clamp(top + c.kernel.y, 0, c.image.y)];
    return {ids + first, values ? values + first : nullptr, end - first, -top * g.run};
  }

 private:
  // A counting sort, which leaves the events of pixel p from starts[p] to starts[p + 1].
  void sort_by_pixel(int64_t image) {
    std::memset(starts, 0, (g.pixels + 2) * sizeof *starts);
    int64_t count = 0;
    for_each_event(c.events, image, [&](int64_t input) {
      found[count++] = uint32_t(input);
      ++starts[positions[input].pixel + 2];
    });
    for (int64_t p = 2; p < g.pixels + 2; ++p) starts[p] += starts[p - 1];
    const T* x = rows_of<T>(c.events.values, c.events.width).from(image).data;
    for (int64_t e = 0; e < count; ++e) {
      const Position position = positions[found[e]];
      const uint32_t slot = starts[position.pixel + 1]++;
      sorted[slot] = position.in_row;
      if (x) sorted_values[slot] = x[found[e]];
    }
  }
};
