// A stand-in for what a codelet sees of Poplar. Every index is checked, and so is every worker.
#pragma once

namespace stand_in {

constexpr unsigned WORKERS = 6;
[[noreturn]] void refuse(const char* fault);

// A field's copy on the vertex's tile. For a plain number, `size` is that number.
struct Buffer {
  float* values;
  unsigned size;
  unsigned* touchedBy;  // for each value, 1 + the worker that has used it as an output, or 0
  const unsigned* worker;
};

// `popc` lists these. `fields` has the words "name kind type" for each of the `buffers`.
struct Codelet {
  const char *name, *fields;
  void (*compute)(const Buffer* buffers, unsigned worker);
};

}  // namespace stand_in

// Codelets may only widen it.
class half {
 public:
  explicit half(float rounded) : value(rounded) {}
  operator float() const { return value; }

 private:
  float value;
};

namespace poplar {

struct MultiVertex {
  static constexpr unsigned numWorkers() { return stand_in::WORKERS; }
};

template <class T>
struct Vector {
  using Element = T;
};

template <class V>
struct Input {
  unsigned size() const { return buffer.size; }
  typename V::Element operator[](unsigned i) const {
    if (i >= buffer.size) stand_in::refuse("a vertex reads past the end of a field");
    return typename V::Element(buffer.values[i]);
  }
  stand_in::Buffer buffer;
};

template <class V>
struct Output {
  unsigned size() const { return buffer.size; }
  typename V::Element& operator[](unsigned i) {
    if (i >= buffer.size) stand_in::refuse("a vertex writes past the end of a field");
    unsigned& earlier = buffer.touchedBy[i];
    if (earlier && earlier != 1 + *buffer.worker) stand_in::refuse("two workers write one place");
    earlier = 1 + *buffer.worker;
    return buffer.values[i];
  }
  stand_in::Buffer buffer;
};

template <class V>
struct InOut : Output<V> {};

}  // namespace poplar
