// The C interface, mirrored field by field in snnkit/backends/abi.py.
// Every field is eight bytes wide. Arrays are contiguous, and hold float or double as the call
// says. A null pointer is an array that is absent or not wanted.
#pragma once

#include <cstdint>

struct SettingArray {
  const void* values;
  int64_t count;  // 1, or one per channel
};

struct StateArrays {
  void *membrane, *current, *spikes;
};

// A layer of neurons over a sequence. One step is [batch, channels, inner].
struct Layer {
  int64_t steps, batch, channels, inner;
  int64_t held;  // x has one step, which is held
  int64_t reset, detach_reset, surrogate;
  double surrogate_parameter;
  SettingArray alpha, beta, threshold, self_weight;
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
