// Tensors and element-wise expressions, evaluated on the host.

#include "poplar.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

using poplar::Sizes;
using poplar::Tensor;
using poplar::Type;
using popops::expr::Expr;
using popops::expr::Kind;
using stand_in::require;

namespace {

std::size_t count(const Sizes& shape) {
  std::size_t total = 1;
  for (std::size_t size : shape) total *= size;
  return total;
}

float toHalf(float x) {
  if (!std::isfinite(x)) return x;
  int exponent;
  std::frexp(x, &exponent);
  const float unit = std::ldexp(1.f, std::max(exponent - 11, -24));
  const float rounded = std::nearbyint(x / unit) * unit;
  return std::fabs(rounded) > 65504 ? x * INFINITY : rounded;
}

// A constant has no type until it meets an operand that does.
constexpr int UNTYPED = -1;

int typeOf(const Expr& e, const std::vector<Tensor>& operands) {
  if (e.kind == Kind::CONST) return UNTYPED;
  if (e.kind == Kind::READ) return operands.at(e.number - 1).type;
  const int a = typeOf(*e.a, operands), b = e.b ? typeOf(*e.b, operands) : a;
  require(a == b || a == UNTYPED || b == UNTYPED, "operands of different types");
  const int type = std::max(a, b);
  if (e.kind == Kind::CAST || e.kind == Kind::GT) {
    require(type != UNTYPED, "could not infer the type of a constant");
    return e.kind == Kind::GT ? poplar::BOOL : int(e.number);
  }
  require(type != poplar::BOOL, "arithmetic on booleans");
  return type;
}

using Values = std::vector<float>;

Values evaluate(const Expr& e, const std::vector<Tensor>& operands, int neighbour) {
  const int own = typeOf(e, operands), type = own == UNTYPED ? neighbour : own;
  const std::size_t size = operands[0].numElements();
  Values x, y;
  if (e.a) {
    int shared = std::max(typeOf(*e.a, operands), e.b ? typeOf(*e.b, operands) : UNTYPED);
    if (shared == UNTYPED) shared = type;
    x = evaluate(*e.a, operands, shared);
    if (e.b) y = evaluate(*e.b, operands, shared);
  } else {
    x.assign(size, e.number);
  }
  float* const* cells = e.kind == Kind::READ ? operands[e.number - 1].cells.data() : nullptr;
  for (std::size_t i = 0; i < size; ++i) {
    float& v = x[i];
    switch (e.kind) {
      case Kind::READ: v = *cells[i]; break;
      case Kind::NEG: v = -v; break;
      case Kind::ABS: v = std::fabs(v); break;
      case Kind::SQUARE: v *= v; break;
      case Kind::SIGMOID: v = 1 / (1 + std::exp(-v)); break;
      case Kind::ADD: v += y[i]; break;
      case Kind::SUB: v -= y[i]; break;
      case Kind::MUL: v *= y[i]; break;
      case Kind::DIVIDE: v /= y[i]; break;
      case Kind::MAX: v = std::max(v, y[i]); break;
      case Kind::GT: v = v > y[i]; break;
      case Kind::CONST:
      case Kind::CAST: break;
    }
    if (type == poplar::HALF) v = toHalf(v);
  }
  return x;
}

// Operands have one shape, or a single element: only that case is sure to fuse in PopLibs.
Sizes commonShape(const std::vector<Tensor>& operands) {
  require(!operands.empty(), "an expression needs a tensor");
  const Tensor* largest = &operands[0];
  for (const Tensor& t : operands)
    if (std::make_pair(t.numElements(), t.rank()) >
        std::make_pair(largest->numElements(), largest->rank()))
      largest = &t;
  for (const Tensor& t : operands)
    require(t.numElements() == 1 || t.sizes == largest->sizes, "operands of different shapes");
  return largest->sizes;
}

void assign(const Tensor& out, const Expr& e, std::vector<Tensor> operands,
            poplar::program::Sequence& program) {
  require(typeOf(e, operands) == out.type, "the expression is not of the output's type");
  for (Tensor& t : operands) t = stand_in::broadcast(t, out.sizes);
  program.steps.push_back([=] {
    const Values values = evaluate(e, operands, out.type);
    for (std::size_t i = 0; i < values.size(); ++i) *out.cells[i] = values[i];
  });
}

}  // namespace

void stand_in::require(bool condition, const std::string& fault) {
  if (!condition) throw std::runtime_error(fault);
}

Tensor stand_in::variable(Type type, const Sizes& shape) {
  Tensor t{type, shape, {}, {std::make_shared<Values>(count(shape), NAN)}};
  for (float& cell : *t.variables[0]) t.cells.push_back(&cell);
  return t;
}

Tensor stand_in::broadcast(const Tensor& tensor, const Sizes& shape) {
  if (tensor.sizes == shape) return tensor;
  require(tensor.rank() <= shape.size(), "cannot broadcast to fewer axes");
  Sizes from(shape.size() - tensor.rank(), 1);
  from.insert(from.end(), tensor.sizes.begin(), tensor.sizes.end());
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    require(from[axis] == 1 || from[axis] == shape[axis], "cannot broadcast");
  Tensor t{tensor.type, shape, {}, tensor.variables};
  for (std::size_t i = 0, size = count(shape); i < size; ++i) {
    std::size_t rest = i, source = 0, stride = 1;
    for (std::size_t axis = shape.size(); axis--; rest /= shape[axis], stride *= from[axis])
      source += rest % shape[axis] % from[axis] * stride;
    t.cells.push_back(tensor.cells[source]);
  }
  return t;
}

Tensor Tensor::operator[](std::size_t index) const {
  require(index < dim(0), "index out of range");
  const std::size_t size = cells.size() / dim(0);
  const auto first = cells.begin() + index * size;
  return {type, {sizes.begin() + 1, sizes.end()}, {first, first + size}, variables};
}

Tensor Tensor::reshape(const Sizes& shape) const {
  require(count(shape) == numElements(), "reshape changes the number of elements");
  return {type, shape, cells, variables};
}

Tensor Tensor::expand(const Sizes& axes) const {
  require(axes.size() == 1 && axes[0] <= rank(), "the stand-in expands one axis at a time");
  Sizes shape = sizes;
  shape.insert(shape.begin() + axes[0], 1);
  return reshape(shape);
}

Tensor poplar::concat(const std::vector<Tensor>& parts) {
  Tensor whole{parts.at(0).type, parts[0].sizes, {}, {}};
  for (const Tensor& part : parts) {
    require(part.type == whole.type && part.sizes == whole.sizes, "concat of unlike tensors");
    whole.cells.insert(whole.cells.end(), part.cells.begin(), part.cells.end());
    whole.variables.insert(whole.variables.end(), part.variables.begin(), part.variables.end());
  }
  whole.sizes.at(0) *= parts.size();
  return whole;
}

Expr::Expr(Kind which, float value, const Expr* x, const Expr* y)
    : kind(which), number(value), a(x ? new Expr(*x) : nullptr), b(y ? new Expr(*y) : nullptr) {}

Tensor popops::map(poplar::Graph&, const Expr& e, const std::vector<Tensor>& operands,
                   poplar::program::Sequence& program, const poplar::DebugContext&) {
  require(typeOf(e, operands) != UNTYPED, "could not infer the type of a constant");
  const Tensor out = stand_in::variable(Type(typeOf(e, operands)), commonShape(operands));
  assign(out, e, operands, program);
  return out;
}

void popops::mapInPlace(poplar::Graph&, const Expr& e, const std::vector<Tensor>& operands,
                        poplar::program::Sequence& program, const poplar::DebugContext&) {
  assign(operands.at(0), e, operands, program);
}

Tensor popops::reduce(poplar::Graph&, const Tensor& in, const Sizes& axes, ReduceParams,
                      poplar::program::Sequence& program, const poplar::DebugContext&) {
  Sizes kept = in.sizes, shape;
  for (std::size_t axis : axes) kept.at(axis) = 1;
  for (std::size_t axis = 0; axis < in.rank(); ++axis)
    if (!std::count(axes.begin(), axes.end(), axis)) shape.push_back(in.dim(axis));
  const Tensor out = stand_in::variable(in.type, shape);
  const Tensor sums = stand_in::broadcast(out.reshape(kept), in.sizes);
  program.steps.push_back([=] {
    for (float* cell : out.cells) *cell = 0;
    for (std::size_t i = 0; i < in.numElements(); ++i) *sums.cells[i] += *in.cells[i];
  });
  return out;
}
