// Sparse spikes, by the method of Finkbeiner and Neftci: one op makes lists, and one multiplies
// them by weights. The two may be on different chips, and then only the lists travel.
//
// Lists are [steps, batch, slots + 2]: ids, the number that fired, and the number in use. Between
// ops they are float32, so that PopART gives them a gradient, whose slots hold the listed neurons'
// gradients. The vertices of sparse_codelets.cpp get them as whole numbers.

#include <algorithm>

#include <popops/Cast.hpp>
#include <popops/Pad.hpp>
#include <popops/Reduce.hpp>
#include <popops/Zero.hpp>

#include "operation.h"

namespace snnkit {
namespace {

// A row is one sample at one step.
Tensor asRows(const Tensor& t) { return t.reshape({t.dim(0) * t.dim(1), t.dim(2)}); }

Tensor cast(const Call& call, const Tensor& t, poplar::Type type) {
  return t.elementType() == type ? t : popops::cast(call.tiles.graph, t, type, call.program);
}

// ---- From spikes and margins, [steps, batch, width], to lists. The margins say who fired, so the
// spikes are an input only to receive the gradient.

Infos listOutputs(const Infos& in, const Numbers& numbers) {
  popart::Shape shape = in[0].shape();
  if (shape.size() != 3 || in[1].shape() != shape || shape[2] > 1 << 24)
    throw popart::error("spikes and margins must both be [steps, batch, at most 2^24 neurons]");
  if (numbers.at("slots") < 1 || numbers.at("slots") > shape[2])
    throw popart::error("slots must be an int from 1 to {}", shape[2]);
  shape[2] = numbers.at("slots") + 2;
  return {{popart::DataType::FLOAT, shape}};
}

// Runs a vertex on every tile, with that tile's rows of each tensor.
void runByRow(const Call& call, const std::string& vertex, const Fields& tensors) {
  const std::string name = call.tiles.compile(call.source, vertex);
  const std::size_t slots = call.numbers.at("slots"), width = call.infos[0].dim(2);
  const poplar::ComputeSet set = call.tiles.graph.addComputeSet(vertex);
  for (const Share& own : call.tiles.share(tensors.at("lists").dim(0))) {
    Fields fields;
    for (const auto& t : tensors) fields[t.first] = own.of(t.second, 0);
    call.tiles.addVertex(set, own.tile, name, fields,
                         {{"rows", own.size()}, {"slots", slots}, {"width", width}});
  }
  call.program.add(poplar::program::Execute(set));
}

Tensors list(const Call& call) {
  const Tensor margins = asRows(call.inputs[1]);
  const std::size_t length = call.numbers.at("slots") + 2;
  const Tensor lists = call.tiles.byRow(poplar::UNSIGNED_INT, {margins.dim(0), length});
  popops::zero(call.tiles.graph, lists, call.program);
  runByRow(call, "MakeList", {{"margins", margins}, {"lists", lists}});
  return {cast(call, lists, poplar::FLOAT)};
}

Saved listSaved(const Numbers&) { return {{From::Out, 0}}; }

Tensors listGradient(const Call& call) {
  const Tensor ofLists = asRows(call.inputs[0]);
  const Tensor lists = cast(call, asRows(call.inputs[1]), poplar::UNSIGNED_INT);
  const std::size_t width = call.infos[0].dim(2);
  const Tensor ofSpikes = call.tiles.byRow(poplar::FLOAT, {lists.dim(0), width});
  runByRow(call, "Scatter", {{"lists", lists}, {"ofLists", ofLists}, {"ofSpikes", ofSpikes}});
  return {ofSpikes};
}

// ---- From lists and weights, [neurons, width], to [steps, batch, neurons].
//
// The neurons are cut into groups and the rows into bands, and each tile takes one group through
// one band. So even a narrow layer has work for the whole chip. snnkit/ipu/tiles.py does the same.

// The float32 values that a tile sets aside for its weights, and again for the rows in hand.
constexpr std::size_t ROOM = 24 * 1024;

// The neurons in a group: two for each worker if there is room, and always a multiple of four.
std::size_t groupSize(const Tiles& tiles, std::size_t neurons, std::size_t width) {
  const std::size_t fours = std::min({std::size_t(3), ROOM / (4 * width), divideUp(neurons, 4)});
  return 4 * std::max(fours, divideUp(neurons, 4 * tiles.count()));
}

// From [groups, width, own], as the vertices have weights, to [neurons, width].
Tensor byNeuron(const Tensor& t, std::size_t neurons) {
  return t.dimShuffle({0, 2, 1}).reshape({t.dim(0) * t.dim(2), t.dim(1)}).slice(0, neurons, 0);
}

// Weights in that order in memory, spread evenly over the tiles.
Tensor groupedWeights(const Tiles& tiles, poplar::Type type, const Sizes& shape) {
  const std::size_t own = groupSize(tiles, shape[0], shape[1]), groups = divideUp(shape[0], own);
  return tiles.byRow(type, {groups * shape[1], own}).reshape({groups, shape[1], own});
}

Tensor createWeights(const Tiles& tiles, poplar::Type type, const Sizes& shape) {
  return byNeuron(groupedWeights(tiles, type, shape), shape[0]);
}

// How one product is shared out. If a tile has no room for all its rows, they come in several
// turns. Empty lists and zero weights fill up the last band and the last group.
struct Grid {
  const Call& call;
  std::size_t slots, width, own, groups, turns, rows, bands;  // `rows` is for one band and turn
  Tensor lists;                                               // [turns, bands, rows, slots + 2]
  Tensor weights;                                             // [groups, width, own]

  Grid(const Call& given, const Tensor& allLists, const Tensor& allWeights) : call(given) {
    slots = allLists.dim(1) - 2;
    width = allWeights.dim(1);
    own = groupSize(call.tiles, allWeights.dim(0), width);
    groups = divideUp(allWeights.dim(0), own);
    const std::size_t perTile = divideUp(allLists.dim(0), call.tiles.count() / groups);
    turns = divideUp(perTile, divideUp(ROOM, 2 * (slots + 2) + own));
    rows = std::max<std::size_t>(divideUp(perTile, turns), call.tiles.workers());
    bands = divideUp(allLists.dim(0), turns * rows);
    lists = padded(cast(call, allLists, poplar::UNSIGNED_INT), 0, turns * bands * rows)
                .reshape({turns, bands, rows, slots + 2});
    weights = padded(cast(call, allWeights, poplar::FLOAT), 0, groups * own)
                  .reshape({groups, own, width})
                  .dimShuffle({0, 2, 1});
  }

  Tensor padded(const Tensor& t, unsigned axis, std::size_t size) const {
    return popops::pad(call.tiles.graph, t, 0, size - t.dim(axis), axis);
  }

  // A new [bands, groups, height, length], with one matrix on each tile.
  Tensor variable(std::size_t height, std::size_t length) const {
    const Sizes shape = {bands * groups, height, length};
    return call.tiles.byRow(poplar::FLOAT, shape).reshape({bands, groups, height, length});
  }

  // Adds a vertex to every tile. `fields` gives its tensors from its band and its group.
  template <class Function>
  void addVertices(poplar::ComputeSet set, const std::string& vertex, Function fields) const {
    const std::string name = call.tiles.compile(call.source, vertex);
    for (const Share& share : call.tiles.share(bands * groups))
      call.tiles.addVertex(set, share.tile, name,
                           fields(share.begin / groups, share.begin % groups),
                           {{"rows", rows}, {"slots", slots}, {"own", own}});
  }
};

Infos productOutputs(const Infos& in, const Numbers&) {
  popart::Shape shape = in[0].shape();
  if (shape.size() != 3 || shape[2] < 3 || in[1].shape().size() != 2)
    throw popart::error("Expected lists [steps, batch, slots + 2] and weights [neurons, width]");
  shape[2] = in[1].dim(0);
  return {{popart::DataType::FLOAT, shape}};
}

Tensors product(const Call& call) {
  const Tensor lists = asRows(call.inputs[0]), weights = call.inputs[1];
  const Grid grid(call, lists, weights);
  Tensors outputs;
  for (std::size_t turn = 0; turn < grid.turns; ++turn) {
    const Tensor sums = grid.variable(grid.rows, grid.own);
    const poplar::ComputeSet set = call.tiles.graph.addComputeSet("Product");
    grid.addVertices(set, "Product", [&](std::size_t band, std::size_t group) {
      return Fields{{"lists", grid.lists[turn][band]},
                    {"weights", grid.weights[group]},
                    {"sums", sums[band][group]}};
    });
    call.program.add(poplar::program::Execute(set));
    outputs.push_back(
        sums.dimShuffle({0, 2, 1, 3}).reshape({grid.bands * grid.rows, grid.groups * grid.own}));
  }
  return {poplar::concat(outputs, 0).slice(0, lists.dim(0), 0).slice(0, weights.dim(0), 1)};
}

Saved productSaved(const Numbers&) { return {{From::In, 0}, {From::In, 1}}; }

Tensors productGradient(const Call& call) {
  poplar::Graph& graph = call.tiles.graph;
  const Tensor lists = asRows(call.inputs[1]), weights = call.inputs[2];
  const Grid grid(call, lists, weights);
  const std::size_t rowsInTurn = grid.bands * grid.rows;
  const Tensor allRows = grid.padded(asRows(call.inputs[0]), 0, grid.turns * rowsInTurn);
  const Tensor gradient = grid.padded(allRows, 1, grid.groups * grid.own)
                              .reshape({grid.turns, grid.bands, grid.rows, grid.groups, grid.own})
                              .dimShuffle({0, 1, 3, 2, 4});

  // Each tile has a part of both gradients. The parts are summed over the bands for the weights,
  // and over the groups for the lists.
  const Tensor weightParts = grid.variable(grid.width, grid.own);
  popops::zero(graph, weightParts, call.program);
  const Tensor listParts = grid.variable(grid.rows, grid.slots + 2);
  const popops::ReduceParams sum(popops::Operation::ADD);
  Tensors ofLists;
  for (std::size_t turn = 0; turn < grid.turns; ++turn) {
    const poplar::ComputeSet set = graph.addComputeSet("ProductGradient");
    grid.addVertices(set, "WeightGradient", [&](std::size_t band, std::size_t group) {
      return Fields{{"lists", grid.lists[turn][band]},
                    {"gradient", gradient[turn][band][group]},
                    {"ofWeights", weightParts[band][group]}};
    });
    grid.addVertices(set, "InputGradient", [&](std::size_t band, std::size_t group) {
      return Fields{{"lists", grid.lists[turn][band]},
                    {"gradient", gradient[turn][band][group]},
                    {"weights", grid.weights[group]},
                    {"ofLists", listParts[band][group]}};
    });
    popops::zero(graph, listParts, call.program);
    call.program.add(poplar::program::Execute(set));
    ofLists.push_back(call.tiles.byRow(poplar::FLOAT, {rowsInTurn, grid.slots + 2}));
    const Tensor byBand = ofLists.back().reshape({grid.bands, grid.rows, grid.slots + 2});
    popops::reduceWithOutput(graph, listParts, byBand, {1}, sum, call.program);
  }
  const Tensor ofWeights = groupedWeights(call.tiles, poplar::FLOAT, weights.shape());
  popops::reduceWithOutput(graph, weightParts, ofWeights, {0}, sum, call.program);
  return {poplar::concat(ofLists, 0).slice(0, lists.dim(0), 0),
          byNeuron(cast(call, ofWeights, weights.elementType()), weights.dim(0))};
}

const popart::OpDefinition::DataTypes WIDE = {popart::DataType::FLOAT};
const popart::OpDefinition::DataTypes FLOATS = {popart::DataType::FLOAT16, popart::DataType::FLOAT};

const Operation LIST{
    "SpikeList", {{"spikes", WIDE}, {"margins", WIDE}}, {"slots"},
    /*differentiable=*/1, listOutputs, list, listSaved, listGradient, nullptr};
const Operation PRODUCT{
    "ListProduct", {{"lists", WIDE}, {"weights", FLOATS}}, {},
    /*differentiable=*/2, productOutputs, product, productSaved, productGradient, createWeights};
const Registration listing(LIST), multiplying(PRODUCT);

}  // namespace
}  // namespace snnkit
