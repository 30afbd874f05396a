// Variables and vertices on tiles. Each vertex runs on a copy of its own fields, and nothing else.

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <list>
#include <sstream>
#include <stdexcept>

#include "poplar.h"
#include "vertex.h"

using namespace poplar;

namespace stand_in {

struct Field {
  std::string name, kind, type;
  Tensor tensor;
  unsigned number = 0;
  bool isSet = false;

  bool isWritten() const { return kind == "Output" || kind == "InOut"; }
};

struct Vertex {
  const Codelet* codelet;
  std::vector<Field> fields;
  int tile = -1;
  bool hasEstimate = false;
};

struct Chip {
  struct Variable {
    Type type;
    std::vector<Cell> cells;
  };
  std::list<Variable> variables;
  std::map<std::string, Vertex> codelets;  // a vertex of each, with nothing connected
  std::list<Vertex> vertices;
  std::list<std::vector<Vertex*>> sets;
};

void refuse(const char* fault) { throw std::runtime_error(fault); }

namespace {

Field& toSet(const FieldRef& ref, const std::string& type) {
  for (Field& field : ref.vertex->fields)
    if (field.name == ref.name) {
      if (field.type != type) require(false, "the field " + ref.name + " is not " + type);
      field.isSet = true;
      return field;
    }
  throw std::runtime_error("the vertex has no field " + ref.name);
}

void run(const Vertex& vertex) {
  const std::size_t count = vertex.fields.size();
  std::vector<std::vector<float>> values(count);
  std::vector<std::vector<unsigned>> touchedBy(count);
  std::vector<Buffer> buffers;
  unsigned worker = 0;
  for (std::size_t k = 0; k < count; ++k) {
    const Field& field = vertex.fields[k];
    const unsigned size = field.tensor.cells ? field.tensor.numElements() : 0;
    values[k].assign(size, NAN);
    if (field.kind != "Output")
      for (unsigned i = 0; i < size; ++i) values[k][i] = (*field.tensor.cells)[i]->value;
    if (field.isWritten()) touchedBy[k].resize(size);
    buffers.push_back({values[k].data(), size + field.number, touchedBy[k].data(), &worker});
  }
  for (; worker < WORKERS; ++worker) vertex.codelet->compute(buffers.data(), worker);
  for (std::size_t k = 0; k < count; ++k)
    for (std::size_t i = 0; i < touchedBy[k].size(); ++i)
      (*vertex.fields[k].tensor.cells)[i]->value = values[k][i];
}

// The bytes that each tile exchanges for one compute set.
Sizes exchange(const std::vector<Vertex*>& set) {
  Sizes exchanged(TILES);
  std::map<const Cells*, std::map<int, std::size_t>> homes;  // a broadcast is looked at only once
  std::vector<const Cells*> outputs;
  for (const Vertex* vertex : set) {
    require(vertex->tile >= 0, "a vertex is not mapped to a tile");
    require(vertex->hasEstimate, "a vertex has no estimate of its cycles");
    for (const Field& field : vertex->fields) {
      if (!field.isSet) require(false, "the field " + field.name + " is not connected");
      const Cells* cells = field.tensor.cells.get();
      if (!cells) continue;
      auto& home = homes[cells];
      if (home.empty())
        for (const Cell* cell : *cells) ++home[cell->tile];
      const std::size_t away = cells->size() - home[vertex->tile];
      exchanged[vertex->tile] += away * bytes(field.tensor.type) * (field.kind == "InOut" ? 2 : 1);
      if (field.isWritten()) outputs.push_back(cells);
    }
  }
  for (const Cells* cells : outputs)
    for (Cell* cell : *cells) {
      if (cell->written) refuse("two vertices write one place in a compute set");
      cell->written = true;
    }
  for (const Cells* cells : outputs)
    for (Cell* cell : *cells) cell->written = false;
  return exchanged;
}

}  // namespace

Usage compile(const Graph& graph, const program::Sequence& program,
              const std::vector<Tensor>& borrowed) {
  Usage usage{Sizes(TILES), Sizes(TILES), program.reduced};
  for (const auto& variable : graph.chip->variables)
    for (const Cell& cell : variable.cells) {
      if (cell.tile < 0) refuse("a tensor is not mapped to tiles");
      usage.held[cell.tile] += bytes(variable.type);
    }
  for (const ComputeSet& set : program.sets) {
    const Sizes exchanged = exchange(*set.vertices);
    for (unsigned tile = 0; tile < TILES; ++tile) {
      usage.exchanged += exchanged[tile];
      usage.passing[tile] = std::max(usage.passing[tile], exchanged[tile]);
    }
  }
  for (unsigned tile = 0; tile < TILES; ++tile)
    if (usage.held[tile] + usage.passing[tile] > TILE_BYTES)
      require(false, "tile " + std::to_string(tile) + " needs more than its 624 KiB");
  for (const Tensor& t : borrowed)
    for (const Cell* cell : *t.cells) usage.held[cell->tile] -= bytes(t.type);
  return usage;
}

}  // namespace stand_in

using namespace stand_in;

Graph::Graph() : chip(std::make_shared<Chip>()) {}

Tensor Graph::addVariable(Type type, const Sizes& shape, const DebugContext&) {
  chip->variables.push_back({type, std::vector<Cell>(count(shape), {NAN, -1, false})});
  auto cells = std::make_shared<Cells>();
  for (Cell& cell : chip->variables.back().cells) cells->push_back(&cell);
  return {type, shape, cells};
}

Tensor Graph::addConstant(Type type, const Sizes& shape, const int* values, const DebugContext&) {
  const Tensor t = addVariable(type, shape);
  for (Cell* cell : *t.cells) cell->value = *values++;
  return t;
}

void Graph::setTileMapping(const Tensor& tensor, unsigned tile) {
  require(tile < TILES, "there is no such tile");
  for (Cell* cell : *tensor.cells) cell->tile = tile;
}

bool Graph::hasCodelet(const std::string& name) const { return chip->codelets.count(name); }

void Graph::addCodelets(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  require(library, "no codelets in " + path);
  auto* codelet = static_cast<Codelet*>(dlsym(library, "codelets"));
  for (; codelet->name; ++codelet) {
    Vertex& vertex = chip->codelets[codelet->name];
    vertex.codelet = codelet;
    std::istringstream words(codelet->fields);
    for (Field field; words >> field.name >> field.kind >> field.type;)
      vertex.fields.push_back(field);
  }
}

ComputeSet Graph::addComputeSet(const DebugContext&) {
  chip->sets.emplace_back();
  return {&chip->sets.back()};
}

VertexRef Graph::addVertex(ComputeSet set, const std::string& name) {
  require(hasCodelet(name), "no codelet is called " + name);
  chip->vertices.push_back(chip->codelets[name]);
  set.vertices->push_back(&chip->vertices.back());
  return {&chip->vertices.back()};
}

void Graph::connect(FieldRef field, const Tensor& tensor) {
  static const char* const NAMES[] = {"bool", "half", "float", "int"};
  require(tensor.rank() == 1, "a Vector field takes a tensor with one axis");
  toSet(field, NAMES[tensor.type]).tensor = tensor;
}

void Graph::setInitialValue(FieldRef field, unsigned value) {
  toSet(field, "unsigned").number = value;
}

void Graph::setTileMapping(VertexRef ref, unsigned tile) {
  require(tile < TILES, "there is no such tile");
  ref.vertex->tile = tile;
}

void Graph::setPerfEstimate(VertexRef ref, unsigned) { ref.vertex->hasEstimate = true; }

void program::Sequence::add(const Execute& execute) {
  sets.push_back(execute.set);
  steps.push_back([vertices = execute.set.vertices] {
    for (const Vertex* vertex : *vertices) run(*vertex);
  });
}
