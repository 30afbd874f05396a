// The C interface, mirrored in snnkit/backends/cpu/abi.py.
// Every field is eight bytes wide. Arrays are contiguous, and hold float or double as the call
// says. A null pointer is an array that is absent or not wanted.
#pragma once

#include <cstdint>

struct StateArrays {
  void *membrane, *current, *spikes;
};

// A layer of neurons over a sequence. One step is [batch, channels, inner].
struct Layer {
  int64_t steps, batch, channels, inner;
  int64_t held;  // x has one step, which is held
  int64_t reset, detach_reset, surrogate;
  double surrogate_parameter;
  const void *alpha, *beta, *threshold, *self_weight;
  int64_t alpha_count, beta_count, threshold_count, self_weight_count;  // 1, or one per channel
  const void* x;
  StateArrays initial;  // one step each; null at rest
};

// Where the gradients of a Layer's inputs go. Those of the settings are one step in size: the
// caller sums them over the batch, so that the result does not depend on the thread count.
struct LayerGradients {
  void* x;
  StateArrays initial;
  void *alpha, *beta, *threshold, *self_weight;
};

struct NeuronCall {
  Layer layer;
  StateArrays sequence;  // forward: the results; backward: their gradients
  int64_t spikes_held;   // backward: the spikes' gradient is the same at every step
  LayerGradients gradients;
};

// What a kernel that keeps its spikes to itself reports about them.
struct Tally {
  int64_t fired, dropped;
  int64_t non_finite;  // a membrane ended as NaN or infinity, as it does if any input was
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
};

// Neurons, and an nn.Linear with few outputs that receives their spikes.
struct ReadoutCall {
  Layer layer;
  Synapses synapses;
  LayerGradients gradients;
  Tally tally;
};

// Neurons that receive their own spikes of the step before through an nn.Linear.
struct RecurrentCall {
  NeuronCall neuron;  // backward: its x is `drive`
  const void *weight, *bias;
  const void* first;  // [batch, neurons]: what is fed back at step 0
  void* drive;        // forward: the input plus the feedback, for the backward pass
};

// Neurons that pass on lists of limited length (snnkit/sparse.py), with a row for each step and
// sample.
struct ListCall {
  Layer layer;
  int64_t capacity;
  double gradient_threshold;  // as a share of the threshold
  uint64_t *listed, *passed;  // the bits of the listed neurons, and of those among them that fire
  Tally tally;
};
