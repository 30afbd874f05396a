// Placing tensors and vertices on tiles.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <poplar/Graph.hpp>
#include <poplar/Program.hpp>

namespace snnkit {

using Tensors = std::vector<poplar::Tensor>;

// The items from `begin` up to `end`, which belong to one tile.
struct Share {
  unsigned tile;
  std::size_t begin, end;

  std::size_t size() const { return end - begin; }
  poplar::Tensor of(const poplar::Tensor& t, unsigned axis) const {
    return t.slice(begin, end, axis);
  }
};

// One chip's graph.
struct Tiles {
  poplar::Graph& graph;

  unsigned workers() const { return graph.getTarget().getNumWorkerContexts(); }

  // Divides `count` items evenly among the tiles, with at least `least` to a share but the last.
  // snnkit/ipu/tiles.py does the same.
  std::vector<Share> share(std::size_t count, std::size_t least = 1) const;

  // A new tensor, divided along `axis` in that way.
  poplar::Tensor variable(poplar::Type type, const std::vector<std::size_t>& shape, unsigned axis,
                          std::size_t least = 1) const;

  // A new [rows, cells] in float32. A cell is one neuron for one sample, and stays on one tile.
  poplar::Tensor byCell(std::size_t rows, std::size_t cells) const {
    return variable(poplar::FLOAT, {rows, cells}, 1, workers());
  }

  // Adds a vertex of codelets.cpp. Poplar exchanges whatever it connects to on other tiles.
  void addVertex(poplar::ComputeSet set, unsigned tile, const std::string& name,
                 const std::map<std::string, poplar::Tensor>& fields,
                 const std::map<std::string, std::size_t>& numbers) const;
};

}  // namespace snnkit
