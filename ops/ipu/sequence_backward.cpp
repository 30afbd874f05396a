// The gradient op's device program: backpropagation through time, from the last step to the first.

#include <popart/popx/opxmanager.hpp>
#include <popops/Reduce.hpp>

#include "sequence.h"

namespace snnkit {
namespace {

class SequenceGradOpx : public popart::popx::Opx {
 public:
  SequenceGradOpx(popart::Op* op, popart::popx::Devicex* device) : Opx(op, device) {
    verifyOp<SequenceGradOp>(op, sequenceGradId());
  }

  void grow(poplar::program::Sequence& sequence) const override {
    const Program program{*this, sequence};
    const SequenceGradOp& op = getOp<SequenceGradOp>();
    const Model& model = op.model;
    const Neuron n(*this, model, inputOf(*this, SAVED_MEMBRANE)[0]);
    const bool held = op.xInfo.dim(0) != model.steps;

    // The gradient so far of each input. For the state, it is that of the step about to be undone.
    std::map<int, Formula> g;
    auto learn = [&](int setting, const Formula& term) {
      if (model.learns(setting) && !term.isZero()) g[setting] = program.compute(g[setting] + term);
    };
    std::vector<Formula> gx(model.steps);
    for (int t = model.steps - 1; t >= 0; --t) {
      const Formula uBefore = t ? at(SAVED_MEMBRANE, t - 1) : n.startMembrane;
      const Formula iBefore = t ? at(SAVED_CURRENT, t - 1) : n.startCurrent;
      const Formula zBefore = t ? at(SAVED_SPIKES, t - 1) : n.startSpikes;

      const Formula slope = model.surrogate.derivative(at(SAVED_MEMBRANE, t) - n.threshold);
      const Formula throughSpike = (at(GRAD_SPIKES, t) + g[START_SPIKES]) * slope;
      const Formula gu = program.compute(at(GRAD_MEMBRANE, t) + g[START_MEMBRANE] + throughSpike);
      const Formula carried = at(GRAD_CURRENT, t) + g[START_CURRENT];
      const Formula gi = carried.isZero() ? gu : program.compute(carried + gu);
      const Formula kept = model.reset == RESET_ZERO ? gu * (1.f - zBefore) : gu;
      const Formula subtracted = model.reset == RESET_SUBTRACT ? gu : Formula();

      if (held) g[X] = g[X].isZero() ? gi : program.compute(g[X] + gi);
      gx[t] = gi;
      learn(ALPHA, gi * iBefore);
      learn(BETA, kept * uBefore);
      learn(THRESHOLD, Formula() - (throughSpike + subtracted * zBefore));
      learn(SELF_WEIGHT, gi * zBefore);

      Formula gz = n.selfWeight * gi;
      if (!model.detachReset) gz = gz - n.threshold * subtracted;
      if (!model.detachReset && model.reset == RESET_ZERO) gz = gz - n.beta * uBefore * gu;
      g[START_MEMBRANE] = n.beta * kept;
      g[START_CURRENT] = n.alpha * gi;
      g[START_SPIKES] = gz;
    }

    const poplar::Tensor wide = held ? stack({g[X]}) : stack(gx);
    const poplar::Type type = inputOf(*this, SAVED_SPIKES).elementType();
    setOutTensor(X, type == poplar::FLOAT ? wide : *program.compute(wide, type).tensor);
    for (int input = ALPHA; input <= START_SPIKES; ++input)
      if (hasOutput(input)) setOutTensor(input, shapedLikeInput(program, input, g[input]));
  }

 private:
  // One step of an input that is a sequence, or zero if the op does not have that input.
  Formula at(int input, int t) const {
    return hasInput(input) ? Formula(inputOf(*this, input)[t]) : Formula();
  }

  // A gradient for each neuron, [B, C, ...], as a tensor shaped like `input`.
  poplar::Tensor shapedLikeInput(const Program& program, int input, const Formula& gradient) const {
    const poplar::Tensor like = inputOf(*this, input);
    if (gradient.isZero()) return *program.compute(above(like, like)).tensor;
    if (input >= START_MEMBRANE) return *program.compute(gradient).tensor;

    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < gradient.tensor->rank(); ++axis)
      if (axis != 1 || like.numElements() == 1) axes.push_back(axis);
    const popops::ReduceParams sum(popops::Operation::ADD);
    const poplar::Tensor total =
        popops::reduce(graph(), *gradient.tensor, axes, sum, program.sequence, debugContext("sum"));
    return total.reshape(like.shape());
  }
};

const popart::popx::OpxCreator<SequenceGradOpx> creator(sequenceGradId());

}  // namespace
}  // namespace snnkit
