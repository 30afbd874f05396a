// A stand-in for the parts of Poplar and PopLibs that ops/ipu uses. It is not the Poplar SDK.
//
// As in Poplar, a tensor is a view of a variable, each of whose elements lives on one tile, and
// operations only add to a program that runs later.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace stand_in {
constexpr unsigned TILES = 1472, TILE_BYTES = 624 * 1024;
struct Cell {
  float value;
  short tile;    // -1 until it is mapped
  bool written;  // by the compute set that is being checked
};
struct Cells : std::vector<Cell*> {
  mutable std::map<std::vector<std::size_t>, std::shared_ptr<Cells>> slices;  // to save memory
};
struct Vertex;
struct Chip;
}  // namespace stand_in

namespace poplar {

enum Type { BOOL, HALF, FLOAT, INT };
using Sizes = std::vector<std::size_t>;

struct DebugNameAndId {};
struct DebugContext {
  DebugContext() = default;
  DebugContext(const char*) {}
  DebugContext(const std::string&) {}
};

struct Tensor {
  Type elementType() const { return type; }
  Sizes shape() const { return sizes; }
  unsigned rank() const { return sizes.size(); }
  std::size_t dim(unsigned axis) const { return sizes.at(axis); }
  std::size_t numElements() const { return cells->size(); }
  Tensor operator[](std::size_t index) const;
  Tensor slice(std::size_t begin, std::size_t end, unsigned axis) const;
  Tensor reshape(const Sizes& shape) const;
  Tensor flatten() const { return reshape({numElements()}); }

  // The rest is the stand-in's own.
  Type type;
  Sizes sizes;
  std::shared_ptr<const stand_in::Cells> cells;
};

Tensor concat(const Tensor& first, const Tensor& second);

struct Target {
  unsigned getNumTiles() const { return stand_in::TILES; }
  unsigned getNumWorkerContexts() const { return 6; }
};

struct FieldRef {
  stand_in::Vertex* vertex;
  std::string name;
};
struct VertexRef {
  FieldRef operator[](const std::string& name) const { return {vertex, name}; }
  stand_in::Vertex* vertex;
};
struct ComputeSet {
  std::vector<stand_in::Vertex*>* vertices;
};

struct Graph {
  Graph();
  Target getTarget() const { return {}; }
  Tensor addVariable(Type type, const Sizes& shape, const DebugContext& = {});
  Tensor addConstant(Type type, const Sizes& shape, const int* values, const DebugContext& = {});
  void setTileMapping(const Tensor& tensor, unsigned tile);
  bool hasCodelet(const std::string& name) const;
  void addCodelets(const std::string& path);
  ComputeSet addComputeSet(const DebugContext& = {});
  VertexRef addVertex(ComputeSet set, const std::string& name);
  void connect(FieldRef field, const Tensor& tensor);
  void setInitialValue(FieldRef field, unsigned value);
  void setTileMapping(VertexRef vertex, unsigned tile);
  void setPerfEstimate(VertexRef vertex, unsigned cycles);

  std::shared_ptr<stand_in::Chip> chip;  // the stand-in's own
};

namespace program {
struct Execute {
  explicit Execute(ComputeSet given) : set(given) {}
  ComputeSet set;
};
struct Sequence {
  void add(const Execute& execute);

  // The rest is the stand-in's own.
  std::vector<std::function<void()>> steps;
  std::vector<ComputeSet> sets;
  std::size_t reduced = 0;  // bytes that reductions fetch from other tiles
};
}  // namespace program

}  // namespace poplar

namespace poputil {
inline std::string templateVertex(const std::string& name, poplar::Type type) {
  return name + (type == poplar::HALF ? "<half>" : "<float>");
}
}  // namespace poputil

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
void reduceWithOutput(poplar::Graph&, const poplar::Tensor& in, const poplar::Tensor& out,
                      const poplar::Sizes& axes, ReduceParams, poplar::program::Sequence&);
poplar::Tensor cast(poplar::Graph&, const poplar::Tensor&, poplar::Type,
                    poplar::program::Sequence&);

}  // namespace popops

namespace stand_in {

void require(bool condition, const std::string& fault);
std::size_t count(const poplar::Sizes& shape);
inline unsigned bytes(poplar::Type type) { return type == poplar::HALF ? 2 : 4; }

// A new variable on the tiles of `layout`, element for element.
poplar::Tensor clone(poplar::Graph&, poplar::Type, const poplar::Tensor& layout);

// What a program takes, in bytes.
struct Usage {
  std::vector<std::size_t> held, passing;  // by tile: its variables, and its largest exchange
  std::size_t exchanged;                   // all that tiles receive from other tiles
};

// Refuses what Poplar's compiler would. The variables of `borrowed` are counted elsewhere.
Usage compile(const poplar::Graph&, const poplar::program::Sequence&,
              const std::vector<poplar::Tensor>& borrowed);

}  // namespace stand_in
