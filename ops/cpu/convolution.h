// An nn.Conv2d that visits only the events in its input, with the max pooling after it.

template <class T>
void conv_forward(ConvCall& c, int threads) {
  const Geometry g(c);
  const Synapses& s = c.synapses;
  const Position* positions = list_places(c);
  const int64_t panels = Panel<T>::count(s.outputs), tasks = least(c.events.rows, 16 * threads);

  // For each panel, a row of weights for each input of a field, and then the bias.
  T* const packed = shared<T>((g.field + 1) * round_up(s.outputs, LANES<T>));
  auto weights_of = [&](const Panel<T>& panel) {
    return Rows<T>{packed + panel.first * (g.field + 1), panel.width};
  };
  parallel_for(panels, threads, double(g.field) * s.outputs, [&](int64_t number) {
    const Panel<T> panel(s.outputs, number);
    const Rows<T> transposed{scratch<T>(g.field * panel.width), panel.width},
        weights = weights_of(panel);
    panel.pack(s.weight, g.field, transposed);
    for (int64_t i = 0; i < g.field; ++i) {
      std::memcpy(weights[i], transposed[weight_place(c, i / g.run, i % g.run)],
                  panel.width * sizeof(T));
    }
    std::memcpy(weights[g.field], panel.bias(s, g.field), panel.width * sizeof(T));
  });

  parallel_for(tasks, threads, double(c.events.rows) * g.cells * s.outputs, [&](int64_t task) {
    Fields<T> fields(c, positions);
    const Rows<T> pooled{scratch<T>(g.cells * PANEL_WIDTH<T>), PANEL_WIDTH<T>};
    T *sums = scratch<T>(PANEL_WIDTH<T>), *winners = scratch<T>(PANEL_WIDTH<T>);
    const Range images(c.events.rows, tasks, task);
    for (int64_t image = images.begin; image < images.end; ++image) {
      fields.find(image);
      for (int64_t number = 0; number < panels; ++number) {
        const Panel<T> panel(s.outputs, number);
        const Rows<T> weights = weights_of(panel);
        for (int64_t cell = 0; cell < g.cells; ++cell) {
          const int64_t top = cell / c.pooled.x * c.window.y, left = cell % c.pooled.x * c.window.x;
          T* best = pooled[cell];
          for (int64_t y = 0, position = 0; y < c.window.y; ++y) {
            for (int64_t x = 0; x < c.window.x; ++x, ++position) {
              T* to = position ? sums : best;
              sum_rows(panel.vectors, fields.at(top + y, left + x), weights, weights[g.field], to);
              round_row(c.format, to, to, panel.width);
              for (int64_t j = 0; position && j < panel.width; j += LANES<T>) {
                const Vec<T> sum = load(sums + j), leader = load(best + j);
                const auto wins = beats(sum, leader);
                store(best + j, choose(wins, sum, leader));
                store(winners + j,
                      choose(wins, splat(T(position)),
                             position > 1 ? load(winners + j) : Vec<T>{}));
              }
            }
          }
          if (g.area == 1) continue;
          uint8_t* kept = c.winners + (image * g.cells + cell) * s.outputs + panel.first;
          for (int64_t j = 0, n = panel.size; j < n; ++j) kept[j] = uint8_t(int(winners[j]));
        }
        transpose(g.cells, panel.size, pooled,
                  rows_of<T>(s.output, g.cells).from(image * s.outputs + panel.first));
      }
    }
  });
}
