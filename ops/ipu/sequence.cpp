// What PopART needs to know of the fused op: its attributes, shapes and gradient's wiring.

#include "sequence.h"

#include <popart/opmanager.hpp>
#include <popart/shapeinference.hpp>

namespace snnkit {

Model::Model(const popart::Attributes& attributes)
    : steps(intAttribute(attributes, "steps")),
      hasCurrent(intAttribute(attributes, "has_current")),
      hasSelfWeight(intAttribute(attributes, "has_self_weight")),
      keepsCurrent(intAttribute(attributes, "keeps_current")),
      reset(intAttribute(attributes, "reset")),
      detachReset(intAttribute(attributes, "detach_reset")),
      learned(intAttribute(attributes, "learned")),
      surrogate(attributes) {
  if (steps < 1) throw popart::error("steps must be an int of at least 1, got {}", steps);
  if (reset < RESET_SUBTRACT || reset > RESET_NONE)
    throw popart::error("snnkit has no reset number {}", reset);
  if (hasCurrent && !keepsCurrent) throw popart::error("has_current needs keeps_current");
}

void Model::appendTo(popart::OpSerialiserBase& os) const {
  os.appendAttribute("steps", steps);
  os.appendAttribute("has_current", hasCurrent);
  os.appendAttribute("has_self_weight", hasSelfWeight);
  os.appendAttribute("keeps_current", keepsCurrent);
  os.appendAttribute("reset", reset);
  os.appendAttribute("detach_reset", detachReset);
  os.appendAttribute("learned", learned);
  surrogate.appendTo(os);
}

void ModelOp::appendOutlineAttributes(popart::OpSerialiserBase& os) const {
  Op::appendOutlineAttributes(os);
  model.appendTo(os);
}

namespace {

// `node` is the op, or PopART's context for shape inference: both have `inInfo` and `outInfo`.
template <class Node>
void describeOutputs(Node& node, const Model& model) {
  popart::Shape shape = node.inInfo(X).shape();
  if (shape.size() < 3 || (shape[0] != 1 && shape[0] != model.steps))
    throw popart::error("The input must be [steps or 1, batch, channels, ...]");
  for (int setting = ALPHA; setting <= SELF_WEIGHT; ++setting) {
    const popart::TensorInfo& info = node.inInfo(setting);
    const bool fits = info.shape() == popart::Shape{1} || info.shape() == popart::Shape{shape[2]};
    if (!fits || info.dataType() != popart::DataType::FLOAT)
      throw popart::error("Input {} must be float32, [1] or [channels]", setting);
  }
  shape[0] = model.steps;
  node.outInfo(SPIKES) = popart::TensorInfo(node.inInfo(X).dataType(), shape);
  node.outInfo(MEMBRANE) = popart::TensorInfo(popart::DataType::FLOAT, shape);
  if (model.keepsCurrent) node.outInfo(CURRENT) = node.outInfo(MEMBRANE);
}

}  // namespace

std::unique_ptr<popart::Op> SequenceOp::clone() const {
  return std::make_unique<SequenceOp>(*this);
}

void SequenceOp::setup() { describeOutputs(*this, model); }

std::set<popart::InIndex> SequenceOp::optionalInputs() const {
  return {START_MEMBRANE, START_CURRENT, START_SPIKES};
}

std::vector<std::unique_ptr<popart::Op>> SequenceOp::getGradOps() {
  std::vector<std::unique_ptr<Op>> ops;
  ops.push_back(std::make_unique<SequenceGradOp>(*this));
  return ops;
}

SequenceGradOp::SequenceGradOp(const SequenceOp& forward)
    : ModelOp(sequenceGradId(), forward.model, forward.settings), xInfo(forward.inInfo(X)) {
  using From = popart::GradOpInType;
  sources.push_back({GRAD_SPIKES, SPIKES, From::GradOut});
  for (int input = ALPHA; input <= START_SPIKES; ++input)
    sources.push_back({input, input, From::In});
  sources.push_back({SAVED_SPIKES, SPIKES, From::Out});
  sources.push_back({SAVED_MEMBRANE, MEMBRANE, From::Out});
  sources.push_back({GRAD_MEMBRANE, MEMBRANE, From::GradOut});
  if (model.keepsCurrent) {
    sources.push_back({SAVED_CURRENT, CURRENT, From::Out});
    sources.push_back({GRAD_CURRENT, CURRENT, From::GradOut});
  }

  targets[X] = X;
  for (int setting = ALPHA; setting <= SELF_WEIGHT; ++setting)
    if (model.learns(setting)) targets[setting] = setting;
  for (int state = START_MEMBRANE; state <= START_SPIKES; ++state)
    if (forward.hasInput(state)) targets[state] = state;
}

std::unique_ptr<popart::Op> SequenceGradOp::clone() const {
  return std::make_unique<SequenceGradOp>(*this);
}

void SequenceGradOp::setup() {
  for (const auto& target : targets)
    outInfo(target.first) = target.first == X ? xInfo : inInfo(target.first);
}

// An output that never reaches the loss has no gradient.
std::set<popart::InIndex> SequenceGradOp::optionalInputs() const {
  return {GRAD_SPIKES, GRAD_MEMBRANE, GRAD_CURRENT, START_MEMBRANE, START_CURRENT, START_SPIKES};
}

Neuron::Neuron(const popart::popx::Opx& opx, const Model& model, const poplar::Tensor& step) {
  // One value is left as it is: PopLibs fuses a formula only if no operand is a broadcast view.
  auto setting = [&](int input) -> poplar::Tensor {
    const poplar::Tensor values = inputOf(opx, input);
    if (values.numElements() == 1) return values;
    std::vector<std::size_t> column(step.rank(), 1);
    column[1] = values.numElements();
    const std::vector<std::size_t> shape = step.shape();
    return opx.broadcast(popart::Shape(shape.begin(), shape.end()), values.reshape(column));
  };
  if (model.hasCurrent) alpha = setting(ALPHA);
  beta = setting(BETA);
  threshold = setting(THRESHOLD);
  if (model.hasSelfWeight) selfWeight = setting(SELF_WEIGHT);
  if (opx.hasInput(START_MEMBRANE)) {
    startMembrane = inputOf(opx, START_MEMBRANE);
    startCurrent = inputOf(opx, START_CURRENT);
    startSpikes = inputOf(opx, START_SPIKES);
  }
}

poplar::Tensor stack(const std::vector<Formula>& steps) {
  std::vector<poplar::Tensor> slices;
  for (const Formula& step : steps) slices.push_back(step.tensor->expand({0}));
  return poplar::concat(slices);
}

namespace {

using Definition = popart::OpDefinition;
const Definition::DataTypes WIDE = {popart::DataType::FLOAT};
const Definition::DataTypes FLOATS = {popart::DataType::FLOAT16, popart::DataType::FLOAT};

const Definition DEFINITION(
    Definition::Inputs({{"x", FLOATS}, {"alpha", WIDE}, {"beta", WIDE}, {"threshold", WIDE},
                        {"self_weight", WIDE}, {"start_membrane", WIDE}, {"start_current", WIDE},
                        {"start_spikes", WIDE}}),
    Definition::Outputs({{"spikes", FLOATS}, {"membrane", WIDE}, {"current", WIDE}}),
    Definition::Attributes({{"steps", {"*"}}, {"has_current", {"*"}}, {"has_self_weight", {"*"}},
                            {"keeps_current", {"*"}}, {"reset", {"*"}}, {"detach_reset", {"*"}},
                            {"learned", {"*"}}, {"surrogate", {"*"}}, {"parameter", {"*"}}}));

const popart::OpCreator<SequenceOp> creator(
    popart::OpDefinitions({{sequenceId(), DEFINITION}}),
    [](const popart::OpCreatorInfo& info) -> std::unique_ptr<popart::Op> {
      return std::make_unique<SequenceOp>(info.opid, Model(info.attributes), info.settings);
    },
    true);

const popart::RegisterShapeInferenceFunction shapes(
    sequenceId(), [](popart::ShapeInferenceContext& context) {
      if (!context.hasNInputShapes(SELF_WEIGHT + 1)) return;  // `setup` will know them
      describeOutputs(context, Model(context.getAttributes()));
    });

}  // namespace
}  // namespace snnkit
