// An nn.Linear that visits only the events in its input. Each sum has a fixed order, so dividing
// the work among more threads changes nothing.

// Into how many parts to divide `items`, so that every thread has work beside `tasks` others.
SNN_INLINE int64_t parts_for(int threads, int64_t tasks, int64_t items) {
  return threads == 1 ? 1 : clamp(ceil_div(2 * threads, tasks), 1, items);
}

// Each output row is the sum of the weights of that row's events.
template <class T>
void linear_forward(LinearCall& call, int threads) {
  const Synapses& s = call.synapses;
  const int64_t rows = call.events.rows, inputs = call.events.width;
  const int64_t count = count_events(call.events);
  const int64_t block = is_crowded(count, rows * inputs) ? HOT_ROWS<T> : inputs;
  const int64_t blocks = ceil_div(inputs, block);
  const Lists<T> lists = list_rows<T>(call.events, count, block, threads);
  const int64_t panels = Panel<T>::count(s.outputs), parts = parts_for(threads, panels, rows);
  parallel_for(panels * parts, threads, double(rows + inputs) * s.outputs, [&](int64_t task) {
    const Panel<T> panel(s.outputs, task / parts);
    const Range range(rows, parts, task % parts);
    const Rows<T> weights{scratch<T>(inputs * panel.width), panel.width};
    const Rows<T> output = rows_of<T>(s.output, s.outputs).from(0, panel.first);
    panel.pack(s.weight, inputs, weights);
    round_row(call.format, weights.data, weights.data, inputs * panel.width);
    T* bias = panel.bias(s, inputs);
    for (int64_t i = 0; call.offset && i < inputs; ++i) {
      add_scaled(static_cast<const T*>(call.offset)[i], weights[i], bias, panel.width);
    }
    constexpr int64_t GROUP = 256;  // the rows that go through one block after another
    const Rows<T> sums{scratch<T>(GROUP * panel.width), panel.width};
    for (int64_t first = range.begin; first < range.end; first += GROUP) {
      for (int64_t b = 0; b < blocks; ++b) {
        for (int64_t row = first; row < least(first + GROUP, range.end); ++row) {
          const bool last = b == blocks - 1, in_place = last && panel.size == panel.width;
          for (int64_t j = 0; last && j < panel.size; j += 64 / sizeof(T)) {
            SNN_PREFETCH(output[row] + j, 4 * output.stride * sizeof(T));
          }
          const uint32_t* soon = lists[least(row + 4, rows - 1) * blocks + b].ids;
          SNN_PREFETCH(soon, 0);
          SNN_PREFETCH(soon, 64);
          T* sum = sums[blocks > 1 ? row - first : 0];
          sum_rows(panel.vectors, lists[row * blocks + b], weights, b ? sum : bias,
                   in_place ? output[row] : sum);
          if (last && !in_place) std::memcpy(output[row], sum, panel.size * sizeof(T));
        }
      }
    }
  });
}

// The gradient of each input's weights is the sum of the output gradients of its events.
template <class T>
void linear_weight_gradient(LinearCall& call, int threads) {
  const Synapses& s = call.synapses;
  const int64_t rows = call.events.rows, inputs = call.events.width;
  const int64_t count = count_events(call.events);
  const int64_t blocks =
      rows <= 2 * HOT_ROWS<T>
          ? 1
          : ceil_div(rows, HOT_ROWS<T> * (is_crowded(count, rows * inputs) ? 1 : 6));
  const Lists<T> lists = list_columns<T>(call.events, count, blocks, threads);
  const int64_t panels = Panel<T>::count(s.outputs), parts = parts_for(threads, 2 * panels, inputs);
  parallel_for(panels * parts, threads, double(rows + inputs) * s.outputs, [&](int64_t task) {
    const Panel<T> panel(s.outputs, task / parts);
    const Range mine(inputs, parts, task % parts);
    const Rows<T> grad_output = rows_of<T>(s.output, s.outputs).from(0, panel.first);
    const Rows<T> packed{scratch<T>(ceil_div(rows, blocks) * panel.width), panel.width};
    const Rows<T> sums{scratch<T>((mine.end - mine.begin) * panel.width), panel.width};
    T* bias = zeroed_scratch<T>(panel.width);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range range(rows, blocks, block);
      for (int64_t row = range.begin; row < range.end; ++row) {
        T* to = packed[row - range.begin];
        const bool whole = panel.size == panel.width;
        if (!whole) copy_padded(to, grad_output[row], panel.size, panel.width);
        for (int64_t j = 0; j < panel.width; j += LANES<T>) {
          SNN_PREFETCH(grad_output[row], (8 * grad_output.stride + j) * sizeof(T));
          const Vec<T> gradient = load((whole ? grad_output[row] : to) + j);
          store(to + j, gradient);
          store(bias + j, load(bias + j) + gradient);
        }
      }
      for (int64_t input = mine.begin; input < mine.end; ++input) {
        T* sum = sums[input - mine.begin];
        sum_rows(panel.vectors, lists[block * inputs + input], packed, block ? sum : nullptr, sum);
      }
    }
    for (int64_t i = mine.begin; call.offset && i < mine.end; ++i) {
      const T factor = static_cast<const T*>(call.offset)[i];
      add_scaled(factor, bias, sums[i - mine.begin], panel.width);
    }
    round_row(call.format, sums.data, sums.data, (mine.end - mine.begin) * panel.width);
    const Rows<T> result = rows_of<T>(s.weight_gradient, inputs).from(panel.first, mine.begin);
    transpose(mine.end - mine.begin, panel.size, sums, result);
    if (s.bias_gradient && mine.begin == 0) {
      std::memcpy(static_cast<T*>(s.bias_gradient) + panel.first, bias, panel.size * sizeof(T));
    }
  });
}

// The input's gradient at the events alone, and zero elsewhere.
template <class T>
void linear_listed_gradient(LinearCall& call, int threads) {
  const Synapses& s = call.synapses;
  const int64_t rows = call.events.rows, inputs = call.events.width;
  const int64_t width = round_up(s.outputs, LANES<T>), tasks = ceil_div(rows, 64);
  const Rows<T> weights{shared<T>(inputs * width), width};
  parallel_for(Panel<T>::count(s.outputs), threads, double(inputs) * width, [&](int64_t number) {
    const Panel<T> panel(s.outputs, number);
    panel.pack(s.weight, inputs, weights.from(0, panel.first));
  });
  parallel_for(tasks, threads, double(rows) * (inputs + width), [&](int64_t task) {
    const Range range(rows, tasks, task);
    T* grad_output = scratch<T>(width);
    int64_t* ids = scratch<int64_t>(inputs);
    for (int64_t row = range.begin; row < range.end; ++row) {
      T* result = rows_of<T>(s.input_gradient, inputs)[row];
      std::memset(result, 0, inputs * sizeof(T));
      copy_padded(grad_output, rows_of<T>(s.output, s.outputs)[row], s.outputs, width);
      int64_t count = 0;
      for_each_event(call.events, row, [&](int64_t column) { ids[count++] = column; });
      for (int64_t e = 0; e < count; e += 6) {
        with_constant<6>(count - e, [=](auto constant) {
          constexpr int n = constant;
          Vec<T> sum[n] = {};
          for (int64_t j = 0; j < width; j += LANES<T>) {
            for (int k = 0; k < n; ++k) {
              sum[k] = multiply_add(load(grad_output + j), load(weights[ids[e + k]] + j), sum[k]);
            }
          }
          for (int k = 0; k < n; ++k) {
            const Vec<T> lanes = sum[k];
            result[ids[e + k]] = sum_lanes<T>(&lanes);
          }
        });
      }
    }
  });
}
