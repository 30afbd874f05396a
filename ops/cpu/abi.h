// The C interface, which snnkit/backends/cpu/abi.py reads: keep to plain declarations.
// Every field is eight bytes wide. Arrays are contiguous, and hold float or double as the call
// says. A null pointer is an array that is absent or not wanted.
#pragma once

#include <cstdint>

// Rows of numbers, one for each step. With a stride of 0 they are all the same row.
struct RowsOf {
  void* data;
  int64_t stride;
};

// Some steps of some neurons, for a neuron's compiled loops (step.h). Python never sees this.
struct Pass {
  bool backward, learns, traced;
  int64_t width, steps;  // the width is a whole number of strips
  const double* numbers;
  void* const* settings;  // a row for each
  const RowsOf* sequences;  // the last settings, which have a row for each step
  RowsOf x;
  // For each field. Going forwards, row 0 of `before` is read and `after` is filled in; if its
  // stride is 0, only with the last step. Going backwards, row t of `before` is the state before
  // step t, and it has one row more than there are steps.
  const RowsOf *before, *after;
  const RowsOf* grad_output;  // the gradients of the fields
  RowsOf x_gradient;       // summed over the steps if its stride is 0
  void* const* carried;    // for each field, the gradient of the state that has been reached
  void* const* learned;    // for each setting, the sum of its gradients so far
};

using StepFunction = void (*)(const Pass*);

// Look for a built-in neuron's loops.
struct FindCall {
  int64_t digest;
  StepFunction step;  // result: null if there are none
};

// What the loops must know of one field of a neuron's state.
struct Field {
  int64_t carried;        // the next step reads it
  int64_t kept;           // the backward pass reads it
  int64_t kept_to_learn;  // the same, if the settings need gradients too
};

// Neuron n of a step has value number n / inner % count of a setting.
struct Spread {
  int64_t count, inner;
};

using Address = void*;

// A layer of neurons over a sequence. One step is [batch, neurons].
struct Neurons {
  int64_t steps, batch, neurons;
  int64_t held;  // x has one step, which is held
  StepFunction step;
  int64_t field_count, output, setting_count;
  int64_t sequence_count;  // so many of the last settings are [steps, batch, neurons]
  int64_t reads_input;     // the backward pass needs x
  const Field* fields;
  const Spread* spreads;
  const double* numbers;
  // All of the above is filled in once, and the rest for each call.
  const Address* inputs;     // x, each field before step 0 (null for zeros), and each setting
  const Address* sequences;  // forward: each field over time; backward: its gradient
  // One for each input. Forward: the last step of a field that is carried. Backward: the gradient.
  // A setting's has a value for each neuron, which the caller sums, so that the result does not
  // depend on the thread count.
  const Address* results;
  int64_t held_gradient;  // the output's gradient has one step, which stands for all
  int64_t finite;         // neuron_forward's result: x has no NaN or infinity
  const void* scaling;    // [2, channels]: the step gets x * scaling[0] + scaling[1] in place of x
  int64_t channels;
};

// The format to which a synapse's results are rounded (half.h). They are still held as floats.
enum Format : int64_t { UNROUNDED, BFLOAT16, FLOAT16 };

struct RoundCall {
  Format format;
  int64_t count;
  const void* source;
  void* target;
};

// What a kernel that keeps its spikes to itself reports about them.
struct SpikeCounts {
  int64_t fired, dropped;
  int64_t non_finite;  // an input was NaN or infinite
};

// Where a matrix is not zero. Each row is a whole number of 64-bit words.
struct Events {
  int64_t rows, width;
  uint64_t* bits;
  const void* values;  // the matrix itself; null if every event is a 1
};

struct ScanCall {
  Events events;   // the bits are filled in from the values
  int64_t limit;   // give up once there are more events than this
  int64_t count;   // result: the number of events, or some number above the limit
  int64_t binary;  // result: every event is a 1
};

// The weights of an nn.Linear or nn.Conv2d, in torch's layout.
struct Synapses {
  int64_t outputs;
  const void *weight, *bias;
  void* output;  // forward: the result; backward: its gradient
  void *input_gradient, *weight_gradient, *bias_gradient;
};

struct LinearCall {
  Events events;
  Synapses synapses;
  const void* offset;  // one row, which is added to every row of the events
  Format format;           // of the weight and its gradient, which the kernel rounds itself
};

struct Extent {
  int64_t y, x;
};

// A convolution, and max pooling over windows that do not overlap. Each row of events is an image.
struct ConvCall {
  Events events;
  Synapses synapses;
  int64_t channels;
  Extent image, kernel, stride, padding, window, pooled;
  uint8_t* winners;   // [images, pooled cells, outputs]: the place of each window's maximum
  int64_t by_events;  // backward: the weights' gradient visits the events, not the winners
  Format format;      // of the sums that are pooled
};

// BatchNorm on [images, channels, pixels].
struct NormCall {
  int64_t images, channels, pixels;
  double epsilon;
  void* result;      // forward: the output, if it is wanted; backward: the gradient of x
  void* statistics;  // a row for each Statistic, which the forward pass fills in
  const void *x, *weight, *bias;
  void *weight_gradient, *bias_gradient;
};

enum Statistic { MEAN, VARIANCE, SCALE, SHIFT };

// Max pooling over 2 x 2 windows. Going backwards, `image` and `pooled` are their gradients.
struct PoolCall {
  int64_t rows, columns;  // of all the pooled images, one below the other
  void *image, *pooled;
  uint8_t* winners;
};

// Neurons, and an nn.Linear with few outputs that receives their spikes.
struct ReadoutCall {
  Neurons layer;
  Synapses synapses;
  Format format;  // of the spikes' gradient
  SpikeCounts counts;
};

// Neurons that receive their own spikes of the step before through an nn.Linear.
struct RecurrentCall {
  Neurons layer;  // backward: its x is `drive`
  const void *weight, *bias;
  const void* first;  // [batch, neurons]: what is fed back at step 0
  void* drive;        // forward: the input plus the feedback, for the backward pass
  int64_t binary;     // the output is spikes
  Format format;      // of the feedback and its gradients
};

// Neurons that pass on lists of limited length (snnkit.sparse), with a row for each step and
// sample.
struct ListCall {
  Neurons layer;
  const void* threshold;
  Spread spread;  // of the threshold
  int64_t capacity;
  double gradient_threshold;  // as a share of the threshold
  int64_t membrane;           // the field that is compared with it
  uint64_t *listed, *passed;  // the bits of the listed neurons, and of those among them that fire
  SpikeCounts counts;
};
