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
      : row((c.image.x + 2 * c.padding.x) * c.channels),
        run(round_up(g.run, LANES<T>)),
        size((c.image.y + 2 * c.padding.y) * row + LANES<T>),
        inputs(shared<uint32_t>(c.events.width)),
        fields(shared<uint32_t>(g.cells * g.area)) {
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

// Each field of an image receives the weights of the outputs that it won, times their gradients.
// `weights` go by (row of the kernel, output).
template <class T>
void spread_from_winners(const ConvCall& c, const PaddedLayout<T>& layout, int64_t image,
                         Rows<T> weights, T* factors, uint32_t* ids, uint32_t* ends, T* sums) {
  const Geometry g(c);
  const int64_t outputs = c.synapses.outputs, fields = g.cells * g.area;
  const T* grad_output = rows_of<T>(c.synapses.output, outputs * g.cells)[image];
  const uint8_t* winners = c.winners + image * g.cells * outputs;
  for (int64_t field = 0; field < fields; ++field) ends[field] = uint32_t(field * outputs);
  for (int64_t o = 0; o < outputs; ++o) {
    for (int64_t cell = 0; cell < g.cells; ++cell) {
      const uint32_t slot = ends[cell * g.area + winners[cell * outputs + o]]++;
      ids[slot] = uint32_t(o), factors[slot] = grad_output[o * g.cells + cell];
    }
  }
  for (int64_t y = 0; y < c.kernel.y; ++y) {
    for (int64_t j = 0; j < layout.run; j += PANEL_WIDTH<T>) {
      const Rows<T> slice = weights.from(y * outputs, j);
      for (int64_t field = 0; field < fields; ++field) {
        const int64_t first = field * outputs;
        T* to = sums + layout.fields[field] + y * layout.row + j;
        sum_rows<T, true>((layout.run - j) / LANES<T>,
                          {ids + first, factors + first, ends[field] - first}, slice, to, to);
      }
    }
  }
}

// Without pooling, it receives those of all the outputs: a dense product, a few fields at a time.
template <class T>
void spread_from_all(const ConvCall& c, const PaddedLayout<T>& layout, int64_t image,
                     Rows<T> weights, T* sums) {
  constexpr int64_t PAIR = 2 * LANES<T>, GROUP = 10 * ROW_BLOCK;
  const int64_t outputs = c.synapses.outputs, cells = Geometry(c).cells;
  const T* grad_output = rows_of<T>(c.synapses.output, outputs * cells)[image];
  alignas(64) T products[GROUP * PAIR];
  for (int64_t first = 0; first < cells; first += GROUP) {
    const int64_t count = least(GROUP, cells - first);
    for (int64_t y = 0; y < c.kernel.y; ++y) {
      for (int64_t j = 0; j < layout.run; j += PAIR) {
        multiply<T>(count, outputs, PAIR, {grad_output + first, 1, cells},
                    weights.from(y * outputs, j), {products, PAIR}, false);
        for (int64_t n = 0; n < count; ++n) {
          T* to = sums + layout.fields[first + n] + y * layout.row + j;
          add_scaled(T(1), products + n * PAIR, to, least(PAIR, layout.run - j));
        }
      }
    }
  }
}

template <class T>
void conv_input_gradient(ConvCall& c, int threads) {
  const Geometry g(c);
  const Synapses& s = c.synapses;
  const PaddedLayout<T> layout(c, g);
  const int64_t outputs = s.outputs, fields = g.cells * g.area,
                tasks = least(c.events.rows, 16 * threads);
  // An odd number of vectors spreads the rows over the cache, and leaves room for whole pairs.
  const int64_t stride = ((layout.run / LANES<T> + 1) | 1) * LANES<T>;
  const Rows<T> weights{shared<T>(c.kernel.y * outputs * stride), stride};
  for (int64_t y = 0; y < c.kernel.y; ++y) {
    for (int64_t j = 0; j < stride; ++j) {
      const T* from = static_cast<const T*>(s.weight) + (j < g.run ? weight_place(c, y, j) : 0);
      for (int64_t o = 0; o < outputs; ++o)
        weights[y * outputs + o][j] = j < g.run ? from[o * g.field] : 0;
    }
  }

  parallel_for(
      tasks, threads, double(c.events.rows) * g.cells * outputs * g.field, [&](int64_t task) {
        const int64_t lists = c.winners ? fields : 0;
        T *sums = scratch<T>(layout.size), *factors = scratch<T>(lists * outputs);
        uint32_t *ids = scratch<uint32_t>(lists * outputs), *ends = scratch<uint32_t>(lists);
        const Range images(c.events.rows, tasks, task);
        for (int64_t image = images.begin; image < images.end; ++image) {
          std::memset(sums, 0, layout.size * sizeof(T));
          if (c.winners) {
            spread_from_winners(c, layout, image, weights, factors, ids, ends, sums);
          } else {
            spread_from_all(c, layout, image, weights, sums);
          }
          T* result = rows_of<T>(s.input_gradient, c.events.width)[image];
          for (int64_t i = 0; i < g.pixels; i += c.image.x) {
            transpose<T>(c.image.x, c.channels, {sums + layout.inputs[i], c.channels},
                         {result + i, g.pixels});
          }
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

// Along one axis, the places of a kernel that can meet an input. With a stride, they depend on the
// input's phase: its own place modulo the stride.
struct Taps {
  const int64_t stride, phases, count;  // `count` for each phase

  Taps(int64_t kernel, int64_t stride)
      : stride(stride), phases(least(stride, kernel)), count(ceil_div(kernel, stride)) {}

  // Later places meet earlier outputs, so they are stored in reverse.
  int64_t tap(int64_t position) const { return count - 1 - position / stride; }
};

// Each channel's weights receive the gradients around its events. The gradient is laid out by (row,
// column, output), with a border of zeros, so that what a row of taps meets is one run in it.
// `sums` goes by (channel, phase, row of taps, column of taps, output).
template <class T>
void sum_over_events(const ConvCall& c, const Taps& down, const Taps& across, Range images,
                     T* sums) {
  const Geometry g(c);
  const int64_t outputs = c.synapses.outputs, width = round_up(outputs, LANES<T>);
  const int64_t rows = (c.image.y + 2 * c.padding.y) / down.stride + down.count;
  const int64_t columns = (c.image.x + 2 * c.padding.x) / across.stride + across.count;
  const int64_t phases = down.phases * across.phases, run = across.count * width;
  const Rows<T> gradient{zeroed_scratch<T>(rows * columns * width), width};
  const Rows<T> grad_output{scratch<T>(g.cells * width), width};

  // Each phase has a list, and a last one takes the inputs that no kernel meets.
  uint32_t *place_of = scratch<uint32_t>(g.pixels), *phase_of = scratch<uint32_t>(g.pixels);
  for (int64_t pixel = 0; pixel < g.pixels; ++pixel) {
    const int64_t y = pixel / c.image.x + c.padding.y, x = pixel % c.image.x + c.padding.x;
    const bool met = y % down.stride < down.phases && x % across.stride < across.phases;
    place_of[pixel] = uint32_t(y / down.stride * columns + x / across.stride);
    phase_of[pixel] = uint32_t(met ? y % down.stride * across.phases + x % across.stride : phases);
  }
  const Rows<uint32_t> ids{scratch<uint32_t>((phases + 1) * g.pixels), g.pixels};
  const Rows<T> factors{c.events.values ? scratch<T>((phases + 1) * g.pixels) : nullptr, g.pixels};
  int64_t* counts = zeroed_scratch<int64_t>(phases + 1);
  const auto add_lists = [&](int64_t channel) {
    for (int64_t phase = 0; phase < phases; counts[phase++] = 0) {
      const List<T> list{ids[phase], factors.from(phase).data, counts[phase]};
      for (int64_t y = 0; list.count && y < down.count; ++y) {
        for (int64_t j = 0; j < run; j += PANEL_WIDTH<T>) {
          T* to = sums + ((channel * phases + phase) * down.count + y) * run + j;
          sum_rows<T, true>((run - j) / LANES<T>, list, gradient.from(y * columns, j), to, to);
        }
      }
    }
    counts[phases] = 0;
  };

  for (int64_t image = images.begin; image < images.end; ++image) {
    transpose(outputs, g.cells, rows_of<T>(c.synapses.output, g.cells).from(image * outputs),
              grad_output);
    for (int64_t cell = 0; cell < g.cells; ++cell) {
      const Extent corner = PaddedLayout<T>::position(c, cell, 0);
      const T* from = grad_output[cell];
      for (int64_t y = 0, position = 0; y < c.window.y; ++y) {
        for (int64_t x = 0; x < c.window.x; ++x, ++position) {
          T* to =
              gradient[(corner.y + y + down.count - 1) * columns + corner.x + x + across.count - 1];
          if (!c.winners) {
            std::memcpy(to, from, outputs * sizeof(T));
            continue;
          }
          const uint8_t* winners = c.winners + (image * g.cells + cell) * outputs;
          for (int64_t o = 0; o < outputs; ++o)
            to[o] = from[o] * T(winners[o] == uint8_t(position));
        }
      }
    }
    const T* values = rows_of<T>(c.events.values, c.events.width).from(image).data;
    int64_t channel = 0;
    for_each_event(c.events, image, [&](int64_t input) {
      while (input >= (channel + 1) * g.pixels) add_lists(channel++);
      const int64_t pixel = input - channel * g.pixels, phase = phase_of[pixel];
      if (values) factors[phase][counts[phase]] = values[input];
      ids[phase][counts[phase]++] = place_of[pixel];
    });
    add_lists(channel);
  }
}

template <class T>
void conv_weight_gradient(ConvCall& c, int threads) {
  const Geometry g(c);
  const PaddedLayout<T> layout(c, g);
  const Taps down(c.kernel.y, c.stride.y), across(c.kernel.x, c.stride.x);
  const int64_t outputs = c.synapses.outputs, width = round_up(outputs, LANES<T>);
  const int64_t taps = down.count * across.count, phases = down.phases * across.phases;
  const PartialSums<T> partial(c.events.rows, c.by_events ? c.channels * phases * taps * width
                                                          : c.kernel.y * outputs * layout.run);
  parallel_for(partial.groups, threads, double(c.events.rows) * g.cells * outputs * g.field,
               [&](int64_t group) {
                 const Range images(c.events.rows, partial.groups, group);
                 std::memset(partial.of(group), 0, partial.size * sizeof(T));
                 if (c.by_events)
                   return sum_over_events(c, down, across, images, partial.of(group));
                 sum_over_winners<T>(c, layout, images, {partial.of(group), layout.run});
               });
  const T* total = partial.total(threads);
  for (int64_t i = 0; i < g.field; ++i) {
    const int64_t y = i / g.run, j = i % g.run, x = j / c.channels, channel = j % c.channels;
    const int64_t phase = y % down.stride * across.phases + x % across.stride;
    const int64_t tap =
        (channel * phases + phase) * taps + down.tap(y) * across.count + across.tap(x);
    T* result = static_cast<T*>(c.synapses.weight_gradient) + weight_place(c, y, j);
    for (int64_t o = 0; o < outputs; ++o) {
      result[o * g.field] =
          total[c.by_events ? tap * width + o : (y * outputs + o) * layout.run + j];
    }
  }
}
