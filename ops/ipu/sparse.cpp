// Sparse spikes, by the method of Finkbeiner and Neftci: one op makes lists, and one multiplies
// them by weights. The two may be on different chips, and then only the lists travel.
//
// Lists are [steps, batch, slots + 2]: ids, the number that fired, and the number in use. They are
// float32 so that PopART gives them a gradient, whose slots hold the listed neurons' gradients.

#include <algorithm>

#include <popops/Cast.hpp>
#include <popops/Reduce.hpp>
#include <poputil/VertexTemplates.hpp>

#include "operation.h"

namespace snnkit {
namespace {

using poplar::Tensor;

// The most that a tile sets aside for lists that pass through it, and for what it makes of them.
constexpr std::size_t PASSING_BYTES = 96 * 1024;

Tensor asRows(const Tensor& t) { return t.reshape({t.dim(0) * t.dim(1), t.dim(2)}); }

// A new [steps * batch, width], on the tiles where the fused op has those neurons.
Tensor besideNeurons(const Call& call, const Tensor& lists, std::size_t width) {
  const std::size_t steps = lists.dim(0), batch = lists.dim(1);
  return call.tiles.byCell(steps, batch * width).reshape({steps * batch, width});
}

// Runs a vertex on every tile, with that tile's rows of each tensor.
void byRow(const Call& call, const std::string& vertex, std::map<std::string, Tensor> tensors) {
  const poplar::ComputeSet set = call.tiles.graph.addComputeSet(vertex);
  for (const Share& own : call.tiles.share(tensors.at("lists").dim(0))) {
    std::map<std::string, Tensor> fields;
    for (const auto& t : tensors) fields[t.first] = own.of(t.second, 0);
    call.tiles.addVertex(set, own.tile, vertex, fields,
                         {{"slots", call.number("slots")}, {"width", call.infos[0].dim(2)}});
  }
  call.program.add(poplar::program::Execute(set));
}

// ---- From spikes and margins, [steps, batch, width], to lists. The margins say who fired, so the
// spikes are an input only to receive the gradient.

Infos listOutputs(const Infos& in, const Attributes& attributes) {
  popart::Shape shape = in[0].shape();
  const Numbers& slots = attributes.at("slots");
  if (shape.size() != 3 || in[1].shape() != shape || shape[2] > 1 << 24)
    throw popart::error("spikes and margins must both be [steps, batch, at most 2^24 neurons]");
  if (slots.size() != 1 || slots[0] < 1 || slots[0] > shape[2])
    throw popart::error("slots must be a list of one int from 1 to {}", shape[2]);
  shape[2] = slots[0] + 2;
  return {{popart::DataType::FLOAT, shape}};
}

Tensors list(const Call& call) {
  const Tensor margins = asRows(call.inputs[1]);
  const Tensor lists =
      call.tiles.variable(poplar::FLOAT, {margins.dim(0), call.number("slots") + 2}, 0);
  byRow(call, "MakeList", {{"margins", margins}, {"lists", lists}});
  return {lists};
}

Saved listSaved(const Attributes&) { return {{From::Out, 0}}; }

Tensors listGradient(const Call& call) {
  const Tensor &ofLists = call.inputs[0], &lists = call.inputs[1];
  const Tensor ofSpikes = besideNeurons(call, lists, call.infos[0].dim(2));
  byRow(call, "Scatter",
        {{"lists", asRows(lists)}, {"ofLists", asRows(ofLists)}, {"ofSpikes", ofSpikes}});
  return {ofSpikes};
}

// ---- From lists and weights, [neurons, width], to [steps, batch, neurons]. A tile owns some
// neurons and all their weights, which never move. The lists visit it, a group of rows at a time.

Infos productOutputs(const Infos& in, const Attributes&) {
  popart::Shape shape = in[0].shape();
  if (shape.size() != 3 || shape[2] < 3 || in[1].shape().size() != 2)
    throw popart::error("Expected lists [steps, batch, slots + 2] and weights [neurons, width]");
  shape[2] = in[1].dim(0);
  return {{popart::DataType::FLOAT, shape}};
}

std::vector<Share> groupsOfRows(const Tensor& lists, const Share& neurons) {
  const std::size_t bytes = sizeof(float) * (3 * lists.dim(1) + 2 * neurons.size());
  const std::size_t each = std::max<std::size_t>(PASSING_BYTES / bytes, 1);
  std::vector<Share> groups;
  for (std::size_t row = 0; row < lists.dim(0); row += each)
    groups.push_back({0, row, std::min(row + each, lists.dim(0))});
  return groups;
}

Tensors product(const Call& call) {
  const Tiles& tiles = call.tiles;
  const Tensor lists = asRows(call.inputs[0]), weights = call.inputs[1];
  const Tensor output = besideNeurons(call, call.inputs[0], weights.dim(0));
  const std::vector<Share> owners = tiles.share(weights.dim(0));

  for (const Share& rows : groupsOfRows(lists, owners[0])) {
    const Tensor visiting = rows.of(lists, 0), sums = rows.of(output, 0);
    const poplar::ComputeSet set = tiles.graph.addComputeSet("Product");
    for (const Share& own : owners)
      tiles.addVertex(
          set, own.tile, poputil::templateVertex("Product", weights.elementType()),
          {{"lists", visiting}, {"weights", own.of(weights, 0)}, {"output", own.of(sums, 1)}},
          {{"slots", lists.dim(1) - 2}, {"width", weights.dim(1)}});
    call.program.add(poplar::program::Execute(set));
  }
  return {output};
}

Saved productSaved(const Attributes&) { return {{From::In, 0}, {From::In, 1}}; }

Tensors productGradient(const Call& call) {
  const Tiles& tiles = call.tiles;
  const Tensor gradient = asRows(call.inputs[0]), lists = asRows(call.inputs[1]);
  const Tensor weights = call.inputs[2];
  const poplar::Type type = weights.elementType();
  const std::size_t slots = lists.dim(1) - 2, width = weights.dim(1);
  const std::vector<Share> owners = tiles.share(weights.dim(0));
  const std::vector<Share> groups = groupsOfRows(lists, owners[0]);

  const Tensor ofLists = tiles.variable(poplar::FLOAT, lists.shape(), 0);
  const Tensor ofWeights = tiles.variable(poplar::FLOAT, weights.shape(), 0);
  const Tensor room =
      tiles.variable(poplar::FLOAT, {owners.size(), groups[0].size(), slots + 2}, 0);

  for (const Share& rows : groups) {
    const Tensor visiting = rows.of(lists, 0), arriving = rows.of(gradient, 0);
    const Tensor parts = room.slice(0, rows.size(), 1);
    const poplar::ComputeSet set = tiles.graph.addComputeSet("ProductGradient");
    for (std::size_t k = 0; k < owners.size(); ++k) {
      const Share& own = owners[k];
      const Tensor ofOwn = own.of(arriving, 1);
      tiles.addVertex(
          set, own.tile, "WeightGradient",
          {{"lists", visiting}, {"gradient", ofOwn}, {"ofWeights", own.of(ofWeights, 0)}},
          {{"slots", slots}, {"width", width}, {"isFirst", rows.begin == 0}});
      tiles.addVertex(set, own.tile, poputil::templateVertex("InputGradient", type),
                      {{"lists", visiting}, {"gradient", ofOwn}, {"weights", own.of(weights, 0)},
                       {"ofLists", parts[k]}},
                      {{"slots", slots}, {"width", width}});
    }
    call.program.add(poplar::program::Execute(set));
    const popops::ReduceParams sum(popops::Operation::ADD);
    popops::reduceWithOutput(tiles.graph, parts, rows.of(ofLists, 0), {0}, sum, call.program);
  }
  if (type == poplar::FLOAT) return {ofLists, ofWeights};
  return {ofLists, popops::cast(tiles.graph, ofWeights, type, call.program)};
}

const popart::OpDefinition::DataTypes WIDE = {popart::DataType::FLOAT};
const popart::OpDefinition::DataTypes FLOATS = {popart::DataType::FLOAT16, popart::DataType::FLOAT};

const Operation LIST{
    "SpikeList", {{"spikes", WIDE}, {"margins", WIDE}}, {"slots"},
    /*differentiable=*/1, listOutputs, list, listSaved, listGradient, /*weights=*/-1};
const Operation PRODUCT{
    "ListProduct", {{"lists", WIDE}, {"weights", FLOATS}}, {},
    /*differentiable=*/2, productOutputs, product, productSaved, productGradient, /*weights=*/1};
const Registration listing(LIST), multiplying(PRODUCT);

}  // namespace
}  // namespace snnkit
