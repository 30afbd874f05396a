// The spike op of the paper's Algorithm 1: z = (v > 0), with a surrogate for its gradient.
//
// PopART wants two classes for each op: an Op, which describes shapes and gradients, and an Opx,
// which writes the device program. The gradient is another such pair.

#include <popart/op.hpp>
#include <popart/opmanager.hpp>
#include <popart/popx/opx.hpp>
#include <popart/popx/opxmanager.hpp>
#include <popart/shapeinference.hpp>

#include "surrogate.h"

namespace snnkit {
namespace {

const popart::OperatorIdentifier SPIKE{OP_DOMAIN, "Spike", 1};
const popart::OperatorIdentifier SPIKE_GRAD{OP_DOMAIN, "SpikeGrad", 1};

// What the op and its gradient op share. Each has one output, like its first input.
class SurrogateOp : public popart::Op {
 public:
  SurrogateOp(const popart::OperatorIdentifier& id, SurrogateCurve curve, const Settings& settings)
      : Op(id, settings), surrogate(curve) {}

  void setup() override { outInfo(0) = inInfo(0); }
  float getSubgraphValue() const override { return getLowSubgraphValue(); }

  void appendOutlineAttributes(popart::OpSerialiserBase& os) const override {
    Op::appendOutlineAttributes(os);
    surrogate.appendTo(os);
  }

  SurrogateCurve surrogate;
};

class SpikeGradOp : public SurrogateOp {
 public:
  using SurrogateOp::SurrogateOp;
  std::unique_ptr<Op> clone() const override { return std::make_unique<SpikeGradOp>(*this); }

  // Input 0 is the spikes' gradient, and input 1 is v.
  const std::vector<popart::GradInOutMapper>& gradInputInfo() const override {
    static const std::vector<popart::GradInOutMapper> inputs = {
        {0, 0, popart::GradOpInType::GradOut}, {1, 0, popart::GradOpInType::In}};
    return inputs;
  }

  const std::map<int, int>& gradOutToNonGradIn() const override {
    static const std::map<int, int> outputs = {{0, 0}};
    return outputs;
  }
};

class SpikeOp : public SurrogateOp {
 public:
  using SurrogateOp::SurrogateOp;
  std::unique_ptr<Op> clone() const override { return std::make_unique<SpikeOp>(*this); }

  std::vector<std::unique_ptr<Op>> getGradOps() override {
    std::vector<std::unique_ptr<Op>> ops;
    ops.push_back(std::make_unique<SpikeGradOp>(SPIKE_GRAD, surrogate, settings));
    return ops;
  }
};

class SpikeOpx : public popart::popx::Opx {
 public:
  SpikeOpx(popart::Op* op, popart::popx::Devicex* device) : Opx(op, device) {
    verifyOp<SpikeOp>(op, SPIKE);
  }

  void grow(poplar::program::Sequence& sequence) const override {
    const poplar::Tensor v = inputOf(*this, 0);
    setOutTensor(0, *Program{*this, sequence}.compute(above(v, 0.f), v.elementType()).tensor);
  }
};

class SpikeGradOpx : public popart::popx::Opx {
 public:
  SpikeGradOpx(popart::Op* op, popart::popx::Devicex* device) : Opx(op, device) {
    verifyOp<SpikeGradOp>(op, SPIKE_GRAD);
  }

  void grow(poplar::program::Sequence& sequence) const override {
    const poplar::Tensor v = inputOf(*this, 1);
    const Formula gradient = inputOf(*this, 0) * getOp<SpikeGradOp>().surrogate.derivative(v);
    setOutTensor(0, *Program{*this, sequence}.compute(gradient, v.elementType()).tensor);
  }
};

// Loading the library runs these constructors, which register everything with PopART.

const popart::OpDefinition::DataTypes FLOATS = {popart::DataType::FLOAT16, popart::DataType::FLOAT};

const popart::OpDefinition DEFINITION(
    popart::OpDefinition::Inputs({{"v", FLOATS}}), popart::OpDefinition::Outputs({{"z", FLOATS}}),
    popart::OpDefinition::Attributes({{"surrogate", {"*"}}, {"parameter", {"*"}}}));

const popart::OpCreator<SpikeOp> creator(
    popart::OpDefinitions({{SPIKE, DEFINITION}}),
    [](const popart::OpCreatorInfo& info) -> std::unique_ptr<popart::Op> {
      return std::make_unique<SpikeOp>(info.opid, SurrogateCurve(info.attributes), info.settings);
    },
    true);

const popart::RegisterShapeInferenceFunction shapes(
    SPIKE, [](popart::ShapeInferenceContext& context) { context.outInfo(0) = context.inInfo(0); });

const popart::popx::OpxCreator<SpikeOpx> forward(SPIKE);
const popart::popx::OpxCreator<SpikeGradOpx> backward(SPIKE_GRAD);

}  // namespace
}  // namespace snnkit
