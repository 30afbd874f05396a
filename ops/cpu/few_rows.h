// An nn.Linear on a few dense rows, as for a small batch of held inputs. Its time goes into moving
// the weights, which a general matrix product would first copy and rearrange.

// The input, as padded rows. The first `whole` columns of the weight, which are a multiple of
// `unit`, can be used in place.
template <class T>
struct FewRows {
  static constexpr int64_t PAIR = 2 * LANES<T>, BLOCK = 30;  // BLOCK: the outputs of one task
  const int64_t rows, inputs, whole;
  const Rows<T> x;

  FewRows(const Events& given, int64_t unit)
      : rows(given.rows), inputs(given.width), whole(inputs / unit * unit),
        x{shared<T>(rows * (whole + PAIR)), whole + PAIR} {
    for (int64_t row = 0; row < rows; ++row) {
      copy_padded(x[row], rows_of<T>(given.values, inputs)[row], inputs, x.stride);
    }
  }

  // Call body(first, size) for each block of outputs.
  template <class Body>
  void for_each_block(int64_t outputs, int threads, Body body) const {
    parallel_for(ceil_div(outputs, BLOCK), threads, double(outputs) * inputs,
                 [&](int64_t task) { body(task * BLOCK, least(BLOCK, outputs - task * BLOCK)); });
  }
};

template <class T>
void few_rows_forward(LinearCall& call, int threads) {
  const Synapses& s = call.synapses;
  const FewRows<T> f(call.events, LANES<T>);
  f.for_each_block(s.outputs, threads, [&](int64_t first, int64_t size) {
    const Rows<T> given = rows_of<T>(s.weight, f.inputs).from(first);
    const Rows<T> weights{call.format ? scratch<T>(size * f.inputs) : given.data, f.inputs};
    round_row(call.format, given.data, weights.data, size * f.inputs);
    const Rows<T> output = rows_of<T>(s.output, s.outputs).from(0, first);
    for (int64_t row = 0; row < f.rows; ++row) {
      copy_padded(output[row], rows_of<T>(s.bias, 0).from(0, first).data, size, size);
    }
    add_dots(f.rows, size, f.whole, f.x, weights, output);
    if (f.whole == f.inputs) return;
    const Rows<T> rest{scratch<T>(size * f.PAIR), f.PAIR};
    for (int64_t o = 0; o < size; ++o)
      copy_padded(rest[o], weights[o] + f.whole, f.inputs - f.whole, f.PAIR);
    add_dots(f.rows, size, f.PAIR, f.x.from(0, f.whole), rest, output);
  });
}

template <class T>
void few_rows_weight_gradient(LinearCall& call, int threads) {
  const Synapses& s = call.synapses;
  const FewRows<T> f(call.events, 2 * LANES<T>);
  f.for_each_block(s.outputs, threads, [&](int64_t first, int64_t size) {
    const Rows<T> result = rows_of<T>(s.weight_gradient, f.inputs).from(first);
    const Rows<T> grad_output = rows_of<T>(s.output, s.outputs).from(0, first);
    for (int64_t o = 0; s.bias_gradient && o < size; ++o) {
      T& sum = static_cast<T*>(s.bias_gradient)[first + o] = 0;
      for (int64_t row = 0; row < f.rows; ++row) sum += grad_output[row][o];
    }
    const Factors<T> transposed{grad_output.data, 1, s.outputs};
    multiply(size, f.rows, f.whole, transposed, f.x, result, false);
    if (f.whole != f.inputs) {
      const Rows<T> rest{scratch<T>(size * f.PAIR), f.PAIR};
      multiply(size, f.rows, f.PAIR, transposed, f.x.from(0, f.whole), rest, false);
      for (int64_t o = 0; o < size; ++o)
        std::memcpy(result[o] + f.whole, rest[o], (f.inputs - f.whole) * sizeof(T));
    }
    round_row(call.format, result.data, result.data, size * f.inputs);
  });
}
