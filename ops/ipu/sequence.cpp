// The fused op: any element-wise neuron over its whole sequence, in one compute set. Its step
// arrives as attributes, from snnkit/backends/popart/code.py.
//
// x is [steps, cells], or [1, cells] to be held. `given` is [fields + settings, cells]. The fields
// in `stored` are kept for every step: the first `shown` as output 0, and any others as output 1.

#include "operation.h"

namespace snnkit {
namespace {

enum Input { X, GIVEN, CONSTANTS };

Infos outputs(const Infos& in, const Attributes& attributes) {
  for (const auto& attribute : attributes)
    if (attribute.second.empty()) throw popart::error("{} must be a list of ints", attribute.first);
  const std::int64_t steps = attributes.at("steps")[0], shown = attributes.at("shown")[0];
  const std::int64_t hidden = attributes.at("stored").size() - shown;
  const popart::Shape x = in[X].shape(), given = in[GIVEN].shape();
  if (x.size() != 2 || (x[0] != 1 && x[0] != steps))
    throw popart::error("x must be [steps or 1, cells]");
  if (given.size() != 2 || given[0] < attributes.at("fields")[0] || given[1] != x[1])
    throw popart::error("given must be [fields + settings, cells]");
  Infos infos = {{popart::DataType::FLOAT, popart::Shape{shown, steps, x[1]}}};
  if (hidden) infos.push_back({popart::DataType::FLOAT, popart::Shape{hidden, steps, x[1]}});
  return infos;
}

bool hidesFields(const Attributes& attributes) {
  return std::int64_t(attributes.at("stored").size()) > attributes.at("shown")[0];
}

poplar::Tensor table(const Call& call, const std::string& name) {
  const std::vector<int> values(call.attributes.at(name).begin(), call.attributes.at(name).end());
  poplar::Graph& graph = call.tiles.graph;
  const poplar::Tensor t = graph.addConstant(poplar::INT, {values.size()}, values.data(), name);
  graph.setTileMapping(t, 0);
  return t;
}

// Runs the "forward" or "backward" code on every tile, with that tile's cells of each of `byCell`.
void run(const Call& call, const std::string& vertex, const std::string& pass,
         const poplar::Tensor& constants, const std::map<std::string, poplar::Tensor>& byCell) {
  const Tiles& tiles = call.tiles;
  const std::size_t fields = call.number("fields");
  std::map<std::string, poplar::Tensor> connected = {{"constants", constants},
                                                     {"code", table(call, pass)},
                                                     {"results", table(call, pass + "_results")},
                                                     {"stored", table(call, "stored")}};
  const std::size_t registers = 1 + call.infos[GIVEN].dim(0) + 2 * fields +
                                constants.numElements() + call.attributes.at(pass).size() / 4;
  const std::vector<Share> shares = tiles.share(call.infos[X].dim(1), tiles.workers());
  const poplar::Tensor scratch =
      tiles.variable(poplar::FLOAT, {shares.size(), tiles.workers() * registers}, 0);

  const poplar::ComputeSet set = tiles.graph.addComputeSet(vertex);
  for (std::size_t k = 0; k < shares.size(); ++k) {
    const Share& own = shares[k];
    for (const auto& t : byCell) connected[t.first] = own.of(t.second, t.second.rank() - 1);
    connected["scratch"] = scratch[k];
    tiles.addVertex(set, own.tile, vertex, connected,
                    {{"steps", call.number("steps")}, {"cells", own.size()}, {"fields", fields}});
  }
  call.program.add(poplar::program::Execute(set));
}

Tensors forward(const Call& call) {
  const Tensors& in = call.inputs;
  const std::size_t steps = call.number("steps"), stored = call.attributes.at("stored").size();
  const poplar::Tensor history = call.tiles.byCell(stored * steps, in[X].dim(1));
  run(call, "Steps", "forward", in[CONSTANTS],
      {{"x", in[X]}, {"given", in[GIVEN]}, {"history", history}});
  if (!hidesFields(call.attributes)) return {history};
  const std::size_t shown = call.number("shown") * steps;
  return {history.slice(0, shown, 0), history.slice(shown, stored * steps, 0)};
}

Saved saved(const Attributes& attributes) {
  Saved found = {{From::In, GIVEN}, {From::In, CONSTANTS}, {From::Out, 0}};
  if (hidesFields(attributes)) found.push_back({From::Out, 1});
  if (attributes.at("reads_x")[0]) found.push_back({From::In, X});
  return found;
}

Tensors backward(const Call& call) {
  const Tensors& in = call.inputs;
  const poplar::Tensor &gradient = in[0], &given = in[1], &constants = in[2];
  const poplar::Tensor history =
      hidesFields(call.attributes) ? poplar::concat(in[3], in[4]) : in[3];
  // Most gradients do not depend on x, which then need not be kept. Any row will do in its place.
  const poplar::Tensor x = call.number("reads_x") ? in.back() : given.slice(0, 1, 0);
  const poplar::Tensor ofX = call.tiles.byCell(call.infos[X].dim(0), given.dim(1));
  const poplar::Tensor ofGiven = call.tiles.byCell(given.dim(0), given.dim(1));
  run(call, "StepsGradient", "backward", constants,
      {{"x", x}, {"given", given}, {"history", history}, {"gradient", gradient}, {"ofX", ofX},
       {"ofGiven", ofGiven}});
  return {ofX, ofGiven};
}

const popart::OpDefinition::DataTypes WIDE = {popart::DataType::FLOAT};

const Operation SEQUENCE{
    "Sequence",
    {{"x", WIDE}, {"given", WIDE}, {"constants", WIDE}},
    {"steps", "fields", "stored", "shown", "reads_x", "forward", "forward_results", "backward",
     "backward_results"},
    /*differentiable=*/2, outputs, forward, saved, backward, /*weights=*/-1};
const Registration sequence(SEQUENCE);

}  // namespace
}  // namespace snnkit
