#include "tiles.h"

#include <dlfcn.h>

#include <algorithm>

namespace snnkit {
namespace {

// The Makefile puts the compiled codelets beside this library.
std::string codeletsPath() {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(&codeletsPath), &library);
  const std::string path = library.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + "codelets.gp";
}

}  // namespace

std::vector<Share> Tiles::share(std::size_t count, std::size_t least) const {
  const std::size_t tiles = graph.getTarget().getNumTiles();
  const std::size_t each = std::max(least, (count + tiles - 1) / tiles);
  const std::size_t used = (count + each - 1) / each;
  std::vector<Share> shares;
  for (std::size_t k = 0; k < used; ++k)
    shares.push_back({unsigned(k * tiles / used), k * each, std::min(count, (k + 1) * each)});
  return shares;
}

poplar::Tensor Tiles::variable(poplar::Type type, const std::vector<std::size_t>& shape,
                               unsigned axis, std::size_t least) const {
  const poplar::Tensor t = graph.addVariable(type, shape, "snnkit");
  for (const Share& own : share(shape[axis], least))
    graph.setTileMapping(own.of(t, axis), own.tile);
  return t;
}

void Tiles::addVertex(poplar::ComputeSet set, unsigned tile, const std::string& name,
                      const std::map<std::string, poplar::Tensor>& fields,
                      const std::map<std::string, std::size_t>& numbers) const {
  if (!graph.hasCodelet("snnkit::Steps")) graph.addCodelets(codeletsPath());
  const poplar::VertexRef vertex = graph.addVertex(set, "snnkit::" + name);
  for (const auto& field : fields) graph.connect(vertex[field.first], field.second.flatten());
  for (const auto& n : numbers) graph.setInitialValue(vertex[n.first], unsigned(n.second));
  graph.setTileMapping(vertex, tile);
  graph.setPerfEstimate(vertex, 1);  // the simulator needs one; it is no estimate of speed
}

}  // namespace snnkit
