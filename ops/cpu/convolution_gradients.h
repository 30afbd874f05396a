// The gradients of convolution.h. Pooling sends each gradient to one winner in its window and zero
// to the rest, so both products can visit the winners alone.

// An image with its zero padding, by (row, column, channel): each row of a field is one run in it.
template <class T>
struct PaddedLayout {
  const int64_t row, run,
      size;                // `run` is padded to whole vectors, and `size` leaves room for that
  uint32_t* const inputs;  // the place of each input, from torch's order
  uint32_t* const fields;  // the place of the first input of each field, by (cell, winner)

  PaddedLayout(const ConvCall& c, const Geometry& g)
      : row((c.image.x + 2 * c.padding.x) * c.channels), run(round_up(g.run, LANES<T>)),
        size((c.image.y + 2 * c.padding.y) * row + LANES<T>),
        inputs(shared<uint32_t>(c.events.width)), fields(shared<uint32_t>(g.cells * g.area)) {
    for (int64_t i = 0; i < c.events.width; ++i) {
      const int64_t y = i % g.pixels / c.image.x + c.padding.y, x = i % c.image.x + c.padding.x;
      inputs[i] = uint32_t(y * row + x * c.channels + i / g.pixels);
    }
    for (int64_t i = 0; i < g.cells * g.area; ++i) {
      const Extent at = position(c, i / g.area, i % g.area);
      fields[i] = uint32_t(at.y * c.stride.y * row + at.x * c.stride.x * c.channels);
    }
  }

  static Extent position(const ConvCall& c, int64_t cell, int64_t winner) {
    return {cell / c.pooled.x * c.window.y + winner / c.window.x,
            cell % c.pooled.x * c.window.x + winner % c.window.x};
  }
};

// Each field receives the weights of the outputs that it won, times their gradients.
template <class T>
void conv_input_gradient(ConvCall& c, int threads) {
  const Geometry g(c);
  const Synapses& s = c.synapses;
  const PaddedLayout<T> layout(c, g);
  const int64_t outputs = s.outputs, fields = g.cells * g.area,
                tasks = least(c.events.rows, 16 * threads);
  T* const packed = shared<T>(c.kernel.y * outputs * layout.run);
  const Rows<T> weights{packed, layout.run};  // by (row of the kernel, output)
  for (int64_t y = 0; y < c.kernel.y; ++y) {
    for (int64_t j = 0; j < layout.run; ++j) {
      const T* from = static_cast<const T*>(s.weight) + (j < g.run ? weight_place(c, y, j) : 0);
      for (int64_t o = 0; o < outputs; ++o)
        weights[y * outputs + o][j] = j < g.run ? from[o * g.field] : 0;
    }
  }

  parallel_for(
      tasks, threads, double(c.events.rows) * g.cells * outputs * g.field, [&](int64_t task) {
        T *sums = scratch<T>(layout.size), *factors = scratch<T>(fields * outputs);
        uint32_t *ids = scratch<uint32_t>(fields * outputs), *ends = scratch<uint32_t>(fields);
        const Range images(c.events.rows, tasks, task);
        for (int64_t image = images.begin; image < images.end; ++image) {
          const T* arriving = rows_of<T>(s.output, outputs * g.cells)[image];
          const uint8_t* winners = c.winners + image * g.cells * outputs;
          for (int64_t field = 0; field < fields; ++field) ends[field] = uint32_t(field * outputs);
          for (int64_t o = 0; o < outputs; ++o) {
            for (int64_t cell = 0; cell < g.cells; ++cell) {
              const uint32_t slot = ends[cell * g.area + winners[cell * outputs + o]]++;
              ids[slot] = uint32_t(o), factors[slot] = arriving[o * g.cells + cell];
            }
          }
          std::memset(sums, 0, layout.size * sizeof(T));
          for (int64_t y = 0; y < c.kernel.y; ++y) {
            for (int64_t j = 0; j < layout.run; j += PANEL_WIDTH<T>) {
              const Rows<T> slice = weights.from(y * outputs, j);
              for (int64_t field = 0; field < fields; ++field) {
                const int64_t first = field * outputs;
                T* to = sums + layout.fields[field] + y * layout.row + j;
                sum_rows<T, true>((layout.run - j) / LANES<T>,
                                  {ids + first, factors + first, ends[field] - first}, slice, to,
                                  to);
              }
            }
          }
          T* result = rows_of<T>(s.input_gradient, c.events.width)[image];
          for (int64_t i = 0; i < c.events.width; ++i) result[i] = sums[layout.inputs[i]];
        }
      });
}

// Each output's weights receive the fields that won, times their gradients. `sums` goes by (row of
// the kernel, output).
template <class T>
void sum_over_winners(const ConvCall& c, const PaddedLayout<T>& layout, Range images,
                      Rows<T> sums) {
  const Geometry g(c);
  const int64_t outputs = c.synapses.outputs;
  T* x = scratch<T>(layout.size);
  uint32_t* ids = scratch<uint32_t>(g.cells);
  for (int64_t image = images.begin; image < images.end; ++image) {
    const T* values = rows_of<T>(c.events.values, c.events.width).from(image).data;
    std::memset(x, 0, layout.size * sizeof(T));
    for_each_event(c.events, image,
                   [&](int64_t i) { x[layout.inputs[i]] = values ? values[i] : 1; });
    const uint8_t* winners = c.winners + image * g.cells * outputs;
    for (int64_t o = 0; o < outputs; ++o) {
      for (int64_t cell = 0; cell < g.cells; ++cell) {
        ids[cell] = layout.fields[cell * g.area + winners[cell * outputs + o]];
      }
      const List<T> list{ids, rows_of<T>(c.synapses.output, g.cells)[image * outputs + o], g.cells};
      for (int64_t y = 0; y < c.kernel.y; ++y) {
        for (int64_t j = 0; j < layout.run; j += PANEL_WIDTH<T>) {
          T* to = sums[y * outputs + o] + j;
          sum_rows<T, true>((layout.run - j) / LANES<T>, list, {x + y * layout.row + j, 1}, to, to);
        }
      }
    }
  }
}

// Each event's weights receive the gradients of the fields that it is in. `sums` has the panels one
// after another, each with a row for each input of a field.
template <class T>
void sum_over_events(const ConvCall& c, const Place* places, Range images, T* sums) {
  const Geometry g(c);
  const int64_t outputs = c.synapses.outputs;
  Fields<T> fields(c, places);
  const Rows<T> arriving{zeroed_scratch<T>(g.cells * PANEL_WIDTH<T>), PANEL_WIDTH<T>};
  T* won = zeroed_scratch<T>(PANEL_WIDTH<T>);
  for (int64_t image = images.begin; image < images.end; ++image) {
    fields.find(image);
    for (int64_t number = 0; number < Panel<T>::count(outputs); ++number) {
      const Panel<T> panel(outputs, number);
      const Rows<T> weights{sums + panel.first * g.field, panel.width};
      transpose(panel.size, g.cells,
                rows_of<T>(c.synapses.output, g.cells).from(image * outputs + panel.first),
                arriving);
      for (int64_t cell = 0; cell < g.cells; ++cell) {
        const int64_t top = cell / c.pooled.x * c.window.y, left = cell % c.pooled.x * c.window.x;
        for (int64_t y = 0, place = 0; y < c.window.y; ++y) {
          for (int64_t x = 0; x < c.window.x; ++x, ++place) {
            const T* gradient = arriving[cell];
            if (g.area > 1) {
              const uint8_t* winners = c.winners + (image * g.cells + cell) * outputs + panel.first;
              for (int64_t j = 0, n = panel.size; j < n; ++j)
                won[j] = gradient[j] * T(winners[j] == uint8_t(place));
            }
            add_to_rows(panel.vectors, fields.at(top + y, left + x), weights,
                        g.area > 1 ? won : gradient);
          }
        }
      }
    }
  }
}

template <class T>
void conv_weight_gradient(ConvCall& c, int threads) {
  const Geometry g(c);
  const Place* places = list_places(c);
  const PaddedLayout<T> layout(c, g);
  const int64_t outputs = c.synapses.outputs;
  const PartialSums<T> partial(c.events.rows,
                               c.kernel.y * layout.run * round_up(outputs, LANES<T>));
  parallel_for(partial.groups, threads, double(c.events.rows) * g.cells * outputs * g.field,
               [&](int64_t group) {
                 const Range images(c.events.rows, partial.groups, group);
                 std::memset(partial.of(group), 0, partial.size * sizeof(T));
                 if (c.by_events) return sum_over_events(c, places, images, partial.of(group));
                 sum_over_winners<T>(c, layout, images, {partial.of(group), layout.run});
               });
  const T* total = partial.total();
  for (int64_t i = 0; i < g.field; ++i) {
    const int64_t y = i / g.run, j = i % g.run;
    T* result = static_cast<T*>(c.synapses.weight_gradient) + weight_place(c, y, j);
    for (int64_t o = 0; o < outputs; ++o) {
      const Panel<T> panel(outputs, o / PANEL_WIDTH<T>);
      result[o * g.field] = c.by_events
                                ? total[panel.first * g.field + i * panel.width + o - panel.first]
                                : total[(y * outputs + o) * layout.run + j];
    }
  }
}
