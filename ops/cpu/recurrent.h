// Neurons that are recurrent through an nn.Linear. Samples are independent, so each task takes a
// group of them through the whole sequence. No sum depends on how they are grouped.

template <class T, class Body>
void for_each_group(const Layer& layer, int threads, Body body) {
  const int64_t neurons = layer.neurons;
  // Large weights are best shared by many samples. With small ones, the tile should stay cached.
  const int64_t most = neurons > 256 ? 64 : neurons > 64 ? 8 : 16;
  const int64_t groups = least(layer.batch, round_up(ceil_div(layer.batch, most), threads));
  parallel_for(groups, threads, double(layer.batch) * neurons * layer.steps, [&](int64_t group) {
    const Range range(layer.batch, groups, group);
    const int64_t samples = range.end - range.begin;
    const bool small = samples * neurons <= 2048;
    Tile<T> tile(layer, samples * neurons, small ? CHUNK : 1);
    tile.buffered = small;
    tile.start(range.begin * neurons, samples * neurons);
    body(tile, samples);
  });
}

constexpr int64_t DEPTH = 200;  // rows of a packed weight that stay in the first-level cache

// c = a b for a square b, which is packed as panels of `panel` columns, one after another.
// `workspace` holds DEPTH columns of `a`, rearranged into the order in which they are read.
template <class T>
void multiply_packed(int64_t rows, int64_t n, const T* a, T* workspace, T* b, int64_t panel,
                     const Rows<T> c) {
  constexpr int64_t PAIR = 2 * LANES<T>;
  for (int64_t k = 0; k < n; k += DEPTH) {
    const int64_t depth = least(DEPTH, n - k);
    for (int64_t row = 0; row < rows; ++row) {
      T* to = workspace + row / ROW_BLOCK * ROW_BLOCK * depth + row % ROW_BLOCK;
      for (int64_t i = 0; i < depth; ++i) to[i * ROW_BLOCK] = a[row * n + k + i];
    }
    for (int64_t j = 0; j < n; j += PAIR) {
      const Rows<T> slice{b + (j / panel * n + k) * panel + j % panel, panel};
      for (int64_t row = 0; row < rows; row += ROW_BLOCK) {
        const Factors<T> factors{workspace + row * depth, 1, ROW_BLOCK};
        multiply(least(ROW_BLOCK, rows - row), depth, PAIR, factors, slice, c.from(row, j), k > 0);
      }
    }
  }
}

// The same for the events of a matrix of spikes. `ids` and `starts` are memory for their lists.
template <class T>
void multiply_listed(const Events& a, T* b, uint32_t* ids, int64_t* starts, const Rows<T> c) {
  const int64_t n = a.width, block = is_crowded(count_events(a), a.rows * n) ? HOT_ROWS<T> : n;
  const int64_t blocks = ceil_div(n, block);
  starts[0] = 0;
  for (int64_t row = 0; row < a.rows; ++row) {
    int64_t* mine = starts + row * blocks;
    mine[blocks] = list_row(a, row, block, *mine, ids, mine);
  }
  for (int64_t number = 0; number < Panel<T>::count(n); ++number) {
    const Panel<T> panel(n, number);
    const Rows<T> weights{b + panel.first * n, PANEL_WIDTH<T>};
    for (int64_t k = 0; k < blocks; ++k) {
      const int64_t block_bytes = HOT_ROWS<T> * PANEL_WIDTH<T> * sizeof(T),
                    share = ceil_div(block_bytes / 64, a.rows);
      for (int64_t row = 0; row < a.rows; ++row) {
        for (int64_t line = 0; blocks > 1 && a.rows > 16 && line < share; ++line) {
          SNN_PREFETCH(weights[k * block], block_bytes + (row * share + line) * 64);
        }
        const int64_t* span = starts + row * blocks + k;
        T* sum = c[row] + panel.first;
        sum_rows<T>(panel.vectors, {ids + span[0], nullptr, span[1] - span[0]}, weights,
                    k ? sum : nullptr, sum);
      }
    }
  }
}

template <class T>
void recurrent_forward(RecurrentCall& call, int threads) {
  constexpr int64_t WIDTH = PANEL_WIDTH<T>;
  const Layer layer(call.layer);
  const int64_t n = layer.neurons, panels = Panel<T>::count(n);
  const int64_t stride = (panels | 1) * WIDTH;  // an odd one spreads the rows over the cache
  T* const packed = shared<T>(panels * n * WIDTH);
  auto weights = [&](int64_t p) { return Rows<T>{packed + p * n * WIDTH, WIDTH}; };
  parallel_for(panels, threads, double(n) * n, [&](int64_t p) {
    if (p == panels - 1) std::memset(weights(p).data, 0, n * WIDTH * sizeof(T));
    Panel<T>(n, p).pack(call.weight, n, weights(p));
  });

  for_each_group<T>(layer, threads, [&](Tile<T>& tile, int64_t samples) {
    const Rows<T> fed_back{scratch<T>(samples * stride), stride};
    T *drive = zeroed_scratch<T>(tile.width), *bias = scratch<T>(n);
    copy_padded(bias, static_cast<const T*>(call.bias), n, n);
    T* workspace = scratch<T>(round_up(samples, ROW_BLOCK) * DEPTH);
    const Events fired{samples, n, scratch<uint64_t>(samples * words_for(n)), nullptr};
    uint32_t* ids = scratch<uint32_t>(tile.size);
    int64_t* starts = scratch<int64_t>(samples * ceil_div(n, HOT_ROWS<T>) + 1);

    for (int64_t t = 0; t < layer.steps; ++t) {
      const T* x = tile.part(layer.x, layer.held ? 0 : t).data;
      if (!layer.held) tile.prefetch(layer.x, t + 1);
      if (t == 0) {
        const T* first = tile.part(call.first, 0).data;
        for (int64_t j = 0; j < tile.size; ++j) drive[j] = x[j] + first[j];
      } else {
        const T* z = tile.last_steps(layer.output).data;
        for (int64_t sample = 0; sample < samples; ++sample) {
          mark_row(z + sample * n, n, fired.bits + sample * words_for(n),
                   [=](Vec<T> v) { return v > 0; });
        }
        // Both ways add the same weights in the same order, so they agree to the last bit.
        if (!call.binary || (3 * count_events(fired) > 2 * tile.size && samples > 2)) {
          multiply_packed(samples, n, z, workspace, packed, WIDTH, fed_back);
        } else {
          multiply_listed(fired, packed, ids, starts, fed_back);
        }
        for (int64_t sample = 0; sample < samples; ++sample) {
          T* sums = fed_back[sample];
          for (int64_t j = 0; j < n; ++j) sums[j] += bias[j];
          round_row(call.format, sums, sums, n);
          for (int64_t j = 0; j < n; ++j) drive[sample * n + j] = x[sample * n + j] + sums[j];
        }
      }
      tile.write(call.drive, t, drive);
      tile.forward(t, 1, {drive, 0});
    }
  });
}

// The drive's gradient goes to x_gradient, and the caller derives the others from it.
template <class T>
void recurrent_backward(RecurrentCall& call, int threads) {
  constexpr int64_t PAIR = 2 * LANES<T>;
  const Layer layer(call.layer);
  const int64_t n = layer.neurons, width = round_up(n, PAIR);
  T* const packed = shared<T>(width * n);
  parallel_for(ceil_div(n, 64), threads, double(n) * n, [&](int64_t task) {
    for (int64_t j = 0; j < n; j += PAIR) {
      for (int64_t k = task * 64; k < least(task * 64 + 64, n); ++k) {
        copy_padded(packed + j * n + k * PAIR, rows_of<T>(call.weight, n)[k] + j,
                    least(PAIR, n - j), PAIR);
      }
    }
  });

  for_each_group<T>(layer, threads, [&](Tile<T>& tile, int64_t samples) {
    const Rows<T> fed_back{zeroed_scratch<T>(samples * width), width};
    T* workspace = scratch<T>(round_up(samples, ROW_BLOCK) * DEPTH);
    T* total = zeroed_scratch<T>(tile.width);
    tile.prepare_backward();
    tile.replay();
    for (int64_t t = layer.steps; t-- > 0;) {
      if (!layer.held_gradient) tile.prefetch(layer.sequence(layer.output), t - 1);
      if (layer.reads_input) tile.prefetch(layer.x, t - 1);
      const T* grad_output = tile.given(layer.output, t, 1).data;
      for (int64_t sample = 0; sample < samples; ++sample) {
        const T* outer = grad_output + sample * n;
        T* inner = fed_back[sample];
        round_row(call.format, inner, inner, n);
        for (int64_t j = 0; j < n; ++j) total[sample * n + j] = outer[j] + inner[j];
      }
      tile.backward(t, 1, {total, 0});
      if (t == 0) break;
      const T* of_drive = tile.part(layer.x_gradient, t).data;
      round_row(call.format, of_drive, total, tile.size);
      const T* rounded = call.format ? total : of_drive;
      multiply_packed(samples, n, rounded, workspace, packed, PAIR, fed_back);
    }
    tile.finish();
  });
}
