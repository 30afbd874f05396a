// The fused op: a LIF or CubaLIF neuron over its whole sequence, as snnkit/backends/reference.py
// defines it. snnkit/backends/popart calls it.
//
// X is [T, B, C, ...], or [1, B, C, ...] to be held for every step, in float32 or float16. SPIKES
// has its type, and everything else is float32. Each setting is [1] or [C], and is an input so that
// it can be learned. The state before the first step is [B, C, ...], or left out for rest.
#pragma once

#include <map>
#include <set>
#include <vector>

#include <popart/op.hpp>
#include <popart/popx/opx.hpp>

#include "surrogate.h"

namespace snnkit {

// The op's inputs. The gradient op has the same but X, and its output i is the gradient of input i.
enum Input { X, ALPHA, BETA, THRESHOLD, SELF_WEIGHT, START_MEMBRANE, START_CURRENT, START_SPIKES };
enum Output { SPIKES, MEMBRANE, CURRENT };
// The gradient op's other inputs.
enum GradInput {
  GRAD_SPIKES = X,
  SAVED_SPIKES = START_SPIKES + 1,
  SAVED_MEMBRANE,
  GRAD_MEMBRANE,
  SAVED_CURRENT,
  GRAD_CURRENT
};

inline popart::OperatorIdentifier sequenceId() { return {OP_DOMAIN, "Sequence", 1}; }
inline popart::OperatorIdentifier sequenceGradId() { return {OP_DOMAIN, "SequenceGrad", 1}; }

// The op's attributes.
struct Model {
  int steps;
  bool hasCurrent;     // whether ALPHA is used
  bool hasSelfWeight;  // whether SELF_WEIGHT is used
  bool keepsCurrent;   // whether there is an output CURRENT
  int reset;
  bool detachReset;
  int learned;  // one bit for each setting that needs a gradient, from ALPHA up
  SurrogateCurve surrogate;

  explicit Model(const popart::Attributes& attributes);
  void appendTo(popart::OpSerialiserBase& os) const;
  bool learns(int setting) const { return learned >> (setting - ALPHA) & 1; }
};

// What the op and its gradient op share.
class ModelOp : public popart::Op {
 public:
  ModelOp(const popart::OperatorIdentifier& id, const Model& neuron, const Settings& settings)
      : Op(id, settings), model(neuron) {}

  float getSubgraphValue() const override { return getHighSubgraphValue(); }
  void appendOutlineAttributes(popart::OpSerialiserBase& os) const override;

  Model model;
};

class SequenceOp : public ModelOp {
 public:
  using ModelOp::ModelOp;
  std::unique_ptr<Op> clone() const override;
  void setup() override;
  std::set<popart::InIndex> optionalInputs() const override;
  std::vector<std::unique_ptr<Op>> getGradOps() override;
};

class SequenceGradOp : public ModelOp {
 public:
  explicit SequenceGradOp(const SequenceOp& forward);
  std::unique_ptr<Op> clone() const override;
  void setup() override;
  std::set<popart::InIndex> optionalInputs() const override;
  const std::vector<popart::GradInOutMapper>& gradInputInfo() const override { return sources; }
  const std::map<int, int>& gradOutToNonGradIn() const override { return targets; }

  popart::TensorInfo xInfo;

 private:
  std::vector<popart::GradInOutMapper> sources;
  std::map<int, int> targets;
};

// The settings and starting state as formulas. What the neuron does not have is zero.
struct Neuron {
  Formula alpha, beta, threshold, selfWeight, startMembrane, startCurrent, startSpikes;

  // `step` is any tensor [B, C, ...].
  Neuron(const popart::popx::Opx& opx, const Model& model, const poplar::Tensor& step);
};

// Join tensors [B, C, ...] into a sequence, without copying them.
poplar::Tensor stack(const std::vector<Formula>& steps);

}  // namespace snnkit
