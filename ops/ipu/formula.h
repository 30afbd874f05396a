// Element-wise arithmetic on Poplar tensors, written as ordinary equations, for the spike op.
//
// `beta * u + x` only builds a Formula. `Program::compute` turns it into one `popops::map`, which
// writes a new tensor, so no input is ever overwritten.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include <popart/popx/opx.hpp>
#include <popops/ElementWise.hpp>

namespace snnkit {

namespace pe = popops::expr;

// The tensors that an expression's place-holders stand for.
using Operands = std::vector<std::shared_ptr<poplar::Tensor>>;

struct Formula {
  std::function<pe::Any(Operands&)> expression;
  std::shared_ptr<poplar::Tensor> tensor;  // set if the formula is nothing but a tensor

  Formula() = default;

  Formula(float constant)
      : expression([constant](Operands&) { return pe::Any(pe::Const(constant)); }) {}

  // All arithmetic is float32: a float16 tensor is widened as it is read.
  Formula(const poplar::Tensor& values) : tensor(std::make_shared<poplar::Tensor>(values)) {
    auto operand = tensor;
    expression = [operand](Operands& operands) {
      unsigned place = std::find(operands.begin(), operands.end(), operand) - operands.begin();
      if (place == operands.size()) operands.push_back(operand);
      pe::PlaceHolder read(place + 1);
      if (operand->elementType() == poplar::FLOAT) return pe::Any(read);
      return pe::Any(pe::Cast(read, poplar::FLOAT));
    };
  }
};

template <class Operation, class... Formulas>
Formula apply(const Formulas&... arguments) {
  Formula result;
  result.expression = [=](Operands& operands) {
    return pe::Any(Operation(arguments.expression(operands)...));
  };
  return result;
}

inline Formula operator+(const Formula& a, const Formula& b) { return apply<pe::Add>(a, b); }
inline Formula operator-(const Formula& a, const Formula& b) { return apply<pe::Sub>(a, b); }
inline Formula operator*(const Formula& a, const Formula& b) { return apply<pe::Mul>(a, b); }
inline Formula operator/(const Formula& a, const Formula& b) { return apply<pe::Divide>(a, b); }

inline Formula cast(const Formula& a, poplar::Type type) {
  Formula result;
  result.expression = [=](Operands& operands) {
    return pe::Any(pe::Cast(a.expression(operands), type));
  };
  return result;
}

// 1 where a > b, and 0 elsewhere.
inline Formula above(const Formula& a, const Formula& b) {
  return cast(apply<pe::Gt>(a, b), poplar::FLOAT);
}

// An op's input in its declared shape: PopART allows a Poplar tensor to differ by leading ones.
inline poplar::Tensor inputOf(const popart::popx::Opx& opx, int index) {
  return opx.getInTensor(index).reshape(opx.inInfo(index).shape_szt());
}

// The device program that an op is adding to.
struct Program {
  const popart::popx::Opx& opx;
  poplar::program::Sequence& sequence;

  // A new tensor with the formula's values.
  Formula compute(const Formula& formula, poplar::Type type = poplar::FLOAT) const {
    Operands operands;
    const Formula typed = type == poplar::FLOAT ? formula : cast(formula, type);
    const pe::Any expression = typed.expression(operands);
    std::vector<poplar::Tensor> tensors;
    for (const auto& operand : operands) tensors.push_back(*operand);
    return popops::map(opx.graph(), expression, tensors, sequence, opx.debugContext("snnkit"));
  }
};

}  // namespace snnkit
