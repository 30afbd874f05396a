// A stand-in for the parts of Poplar and PopLibs that ops/ipu uses. It is not the Poplar SDK.
//
// As in Poplar, a tensor is a view of a variable, and operations only add to a program that runs
// later. Types and shapes are checked while that program is being built.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace poplar {

enum Type { BOOL, HALF, FLOAT };
struct Graph {};
struct DebugContext {};
using Sizes = std::vector<std::size_t>;

namespace program {
struct Sequence {
  std::vector<std::function<void()>> steps;
};
}  // namespace program

struct Tensor {
  Type elementType() const { return type; }
  Sizes shape() const { return sizes; }
  unsigned rank() const { return sizes.size(); }
  std::size_t dim(unsigned axis) const { return sizes.at(axis); }
  std::size_t numElements() const { return cells.size(); }
  Tensor operator[](std::size_t index) const;
  Tensor reshape(const Sizes& shape) const;
  Tensor expand(const Sizes& axes) const;

  // The rest is the stand-in's own.
  Type type;
  Sizes sizes;
  std::vector<float*> cells;
  std::vector<std::shared_ptr<std::vector<float>>> variables;
};

Tensor concat(const std::vector<Tensor>& parts);

}  // namespace poplar

namespace popops {
namespace expr {

enum class Kind { CONST, READ, CAST, NEG, ABS, SQUARE, SIGMOID, ADD, SUB, MUL, DIVIDE, MAX, GT };

struct Expr {
  Expr(Kind kind, float number, const Expr* a = nullptr, const Expr* b = nullptr);
  Kind kind;
  float number;  // a constant's value, a place-holder's index or a cast's type
  std::shared_ptr<const Expr> a, b;
};

struct Any {
  Any(const Expr& expr) : held(expr) {}
  operator const Expr&() const { return held; }
  Expr held;
};

struct Const : Expr {
  Const(float value) : Expr(Kind::CONST, value) {}
};
struct PlaceHolder : Expr {
  PlaceHolder(unsigned index) : Expr(Kind::READ, index) {}
};
struct Cast : Expr {
  Cast(const Expr& x, poplar::Type type) : Expr(Kind::CAST, type, &x) {}
};
template <Kind K>
struct Unary : Expr {
  Unary(const Expr& x) : Expr(K, 0, &x) {}
};
template <Kind K>
struct Binary : Expr {
  Binary(const Expr& x, const Expr& y) : Expr(K, 0, &x, &y) {}
};
using Neg = Unary<Kind::NEG>;
using Abs = Unary<Kind::ABS>;
using Square = Unary<Kind::SQUARE>;
using Sigmoid = Unary<Kind::SIGMOID>;
using Add = Binary<Kind::ADD>;
using Sub = Binary<Kind::SUB>;
using Mul = Binary<Kind::MUL>;
using Divide = Binary<Kind::DIVIDE>;
using Max = Binary<Kind::MAX>;
using Gt = Binary<Kind::GT>;

}  // namespace expr

poplar::Tensor map(poplar::Graph&, const expr::Expr&, const std::vector<poplar::Tensor>&,
                   poplar::program::Sequence&, const poplar::DebugContext& = {});
void mapInPlace(poplar::Graph&, const expr::Expr&, const std::vector<poplar::Tensor>&,
                poplar::program::Sequence&, const poplar::DebugContext& = {});

enum class Operation { ADD };
struct ReduceParams {
  ReduceParams(Operation) {}
};
poplar::Tensor reduce(poplar::Graph&, const poplar::Tensor&, const poplar::Sizes& axes,
                      ReduceParams, poplar::program::Sequence&, const poplar::DebugContext& = {});

}  // namespace popops

namespace stand_in {
void require(bool condition, const std::string& fault);
poplar::Tensor variable(poplar::Type type, const poplar::Sizes& shape);
poplar::Tensor broadcast(const poplar::Tensor& tensor, const poplar::Sizes& shape);
}  // namespace stand_in
