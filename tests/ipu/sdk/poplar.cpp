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
using stand_in::Cells;
using stand_in::require;

namespace {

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
  const Cells* cells = e.kind == Kind::READ ? operands[e.number - 1].cells.get() : nullptr;
  for (std::size_t i = 0; i < size; ++i) {
    float& v = x[i];
    switch (e.kind) {
      case Kind::READ: v = (*cells)[i]->value; break;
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

void assign(const Tensor& out, const Expr& e, const std::vector<Tensor>& operands,
            poplar::program::Sequence& program) {
  require(typeOf(e, operands) == out.type, "the expression is not of the output's type");
  for (const Tensor& t : operands) require(t.sizes == out.sizes, "operands of different shapes");
  program.steps.push_back([=] {
    const Values values = evaluate(e, operands, out.type);
    for (std::size_t i = 0; i < values.size(); ++i) (*out.cells)[i]->value = values[i];
  });
}

}  // namespace

void stand_in::require(bool condition, const std::string& fault) {
  if (!condition) throw std::runtime_error(fault);
}

std::size_t stand_in::count(const Sizes& shape) {
  std::size_t total = 1;
  for (std::size_t size : shape) total *= size;
  return total;
}

Tensor stand_in::clone(poplar::Graph& graph, Type type, const Tensor& layout) {
  const Tensor t = graph.addVariable(type, layout.sizes);
  for (std::size_t i = 0; i < t.numElements(); ++i) (*t.cells)[i]->tile = (*layout.cells)[i]->tile;
  return t;
}

Tensor Tensor::slice(std::size_t begin, std::size_t end, unsigned axis) const {
  require(begin < end && end <= dim(axis), "slice out of range");
  const std::size_t inner = stand_in::count({sizes.begin() + axis + 1, sizes.end()});
  auto& part = cells->slices[{begin * inner, end * inner, dim(axis) * inner}];
  if (!part) {
    part = std::make_shared<Cells>();
    for (auto row = cells->begin(); row != cells->end(); row += dim(axis) * inner)
      part->insert(part->end(), row + begin * inner, row + end * inner);
  }
  Tensor t{type, sizes, part};
  t.sizes[axis] = end - begin;
  return t;
}

Tensor Tensor::operator[](std::size_t index) const {
  return slice(index, index + 1, 0).reshape({sizes.begin() + 1, sizes.end()});
}

Tensor Tensor::reshape(const Sizes& shape) const {
  require(stand_in::count(shape) == numElements(), "reshape changes the number of elements");
  return {type, shape, cells};
}

Tensor poplar::concat(const Tensor& first, const Tensor& second) {
  require(first.type == second.type && first[0].sizes == second[0].sizes, "unlike tensors");
  auto cells = std::make_shared<Cells>();
  for (const Tensor& t : {first, second})
    cells->insert(cells->end(), t.cells->begin(), t.cells->end());
  Tensor whole{first.type, first.sizes, cells};
  whole.sizes[0] += second.dim(0);
  return whole;
}

Expr::Expr(Kind which, float value, const Expr* x, const Expr* y)
    : kind(which), number(value), a(x ? new Expr(*x) : nullptr), b(y ? new Expr(*y) : nullptr) {}

Tensor popops::map(poplar::Graph& graph, const Expr& e, const std::vector<Tensor>& operands,
                   poplar::program::Sequence& program, const poplar::DebugContext&) {
  require(typeOf(e, operands) != UNTYPED, "could not infer the type of a constant");
  const Tensor out = stand_in::clone(graph, Type(typeOf(e, operands)), operands.at(0));
  assign(out, e, operands, program);
  return out;
}

void popops::mapInPlace(poplar::Graph&, const Expr& e, const std::vector<Tensor>& operands,
                        poplar::program::Sequence& program, const poplar::DebugContext&) {
  assign(operands.at(0), e, operands, program);
}

Tensor popops::cast(poplar::Graph& graph, const Tensor& in, Type type,
                    poplar::program::Sequence& program) {
  return map(graph, expr::Cast(expr::PlaceHolder(1), type), {in}, program);
}

// Each term goes straight to its sum's tile. PopLibs plans stages, whose memory is not counted.
void popops::reduceWithOutput(poplar::Graph&, const Tensor& in, const Tensor& out,
                              const Sizes& axes, ReduceParams, poplar::program::Sequence& program) {
  require(axes == Sizes{0} && in[0].sizes == out.sizes, "the stand-in sums over axis 0 only");
  const std::size_t size = out.numElements();
  for (std::size_t first = 0; first < in.numElements(); first += size)
    for (std::size_t i = 0; i < size; ++i)
      if ((*in.cells)[first + i]->tile != (*out.cells)[i]->tile)
        program.reduced += stand_in::bytes(in.type);
  program.steps.push_back([=] {
    for (stand_in::Cell* cell : *out.cells) cell->value = 0;
    for (std::size_t first = 0; first < in.numElements(); first += size)
      for (std::size_t i = 0; i < size; ++i)
        (*out.cells)[i]->value += (*in.cells)[first + i]->value;
  });
}
