// The fused op's device program. The loop over time runs while the program is being written.

#include <popart/popx/opxmanager.hpp>

#include "sequence.h"

namespace snnkit {
namespace {

class SequenceOpx : public popart::popx::Opx {
 public:
  SequenceOpx(popart::Op* op, popart::popx::Devicex* device) : Opx(op, device) {
    verifyOp<SequenceOp>(op, sequenceId());
  }

  void grow(poplar::program::Sequence& sequence) const override {
    const Program program{*this, sequence};
    const Model& model = getOp<SequenceOp>().model;
    const poplar::Tensor x = inputOf(*this, X);
    const Neuron n(*this, model, x[0]);

    Formula u = n.startMembrane, i = n.startCurrent, z = n.startSpikes;
    std::vector<Formula> membranes, currents, spikes;
    for (int t = 0; t < model.steps; ++t) {
      // The order of operations is the reference loop's, so that the membrane rounds as it does.
      i = n.alpha * i + (x[x.dim(0) == 1 ? 0 : t] + n.selfWeight * z);
      if (model.keepsCurrent) i = program.compute(i);

      u = n.beta * u;
      if (model.reset == RESET_ZERO) u = u * (1.f - z);
      u = u + i;
      if (model.reset == RESET_SUBTRACT) u = u - n.threshold * z;
      u = program.compute(u);
      z = program.compute(above(u, n.threshold), x.elementType());

      membranes.push_back(u);
      currents.push_back(i);
      spikes.push_back(z);
    }
    setOutTensor(SPIKES, stack(spikes));
    setOutTensor(MEMBRANE, stack(membranes));
    if (model.keepsCurrent) setOutTensor(CURRENT, stack(currents));
  }
};

const popart::popx::OpxCreator<SequenceOpx> creator(sequenceId());

}  // namespace
}  // namespace snnkit
