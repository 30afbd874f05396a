// The code that runs on the tiles. A vertex sees only its own fields, which are flat arrays, and
// its tile's six workers each call `compute`.
//
// Every output is float32, since workers that wrote neighbouring halves of a word would race.

#include <cfloat>
#include <cmath>

#include <poplar/HalfFloat.hpp>
#include <poplar/Vertex.hpp>

#include "../kinds.h"

using namespace poplar;

namespace snnkit {

// ---- Any neuron. `code` is its traced step: see snnkit/backends/popart/code.py.

static float apply(Instruction instruction, float a, float b, float c) {
  switch (instruction) {
    case Instruction::ADD: return a + b;
    case Instruction::SUB: return a - b;
    case Instruction::MUL: return a * b;
    case Instruction::DIV: return a / b;
    case Instruction::AND: return a != 0 && b != 0;
    case Instruction::OR: return a != 0 || b != 0;
    case Instruction::GT: return a > b;
    case Instruction::GE: return a >= b;
    case Instruction::EQ: return a == b;
    case Instruction::WHERE: return a != 0 ? b : c;
    case Instruction::NOT: return a == 0;
    case Instruction::NEG: return -a;
    case Instruction::ABS: return std::fabs(a);
    case Instruction::FLOOR: return std::floor(a);
    case Instruction::EXP: return std::exp(a);
    case Instruction::LOG: return std::log(a);
    case Instruction::SQRT: return std::sqrt(a);
    case Instruction::TANH: return std::tanh(a);
    case Instruction::SIGMOID: return 1 / (1 + std::exp(-a));
    case Instruction::SIN: return std::sin(a);
    case Instruction::COS: return std::cos(a);
  }
  return 0;
}

// A worker's values for one neuron. The code names each by its distance from `x`.
struct Registers {
  float *x, *before, *setting, *after, *arriving, *constant, *computed;

  Registers(float* memory, unsigned fields, unsigned settings, const Input<Vector<float>>& numbers)
      : x(memory), before(x + 1), setting(before + fields), after(setting + settings),
        arriving(after + fields), constant(arriving + fields), computed(constant + numbers.size()) {
    for (unsigned k = 0; k < numbers.size(); ++k) constant[k] = numbers[k];
  }

  void run(const Input<Vector<int>>& code) {
    for (unsigned k = 0; k < code.size(); k += 4)
      computed[k / 4] = apply(Instruction(code[k]), x[code[k + 1]], x[code[k + 2]], x[code[k + 3]]);
  }
};

// Takes `cells` neurons through all their steps.
class Steps : public MultiVertex {
 public:
  Input<Vector<float>> x;      // [steps or 1, cells]
  Input<Vector<float>> given;  // [fields + settings, cells]: the first state, then the settings
  Input<Vector<float>> constants;
  Input<Vector<int>> code, results, stored;
  Output<Vector<float>> history;  // [stored, steps, cells]
  Output<Vector<float>> scratch;
  unsigned steps, cells, fields;

  void compute(unsigned worker) {
    const unsigned settings = given.size() / cells - fields;
    Registers r(&scratch[scratch.size() / numWorkers() * worker], fields, settings, constants);
    for (unsigned n = worker; n < cells; n += numWorkers()) {
      for (unsigned k = 0; k < fields + settings; ++k) r.before[k] = given[k * cells + n];
      for (unsigned t = 0; t < steps; ++t) {
        *r.x = x[x.size() == cells ? n : t * cells + n];
        r.run(code);
        for (unsigned k = 0; k < fields; ++k) r.after[k] = r.x[results[k]];
        for (unsigned k = 0; k < fields; ++k) r.before[k] = r.after[k];
        for (unsigned k = 0; k < stored.size(); ++k)
          history[(k * steps + t) * cells + n] = r.after[stored[k]];
      }
    }
  }
};

// Backpropagation through time for those neurons, from the last step to the first.
class StepsGradient : public MultiVertex {
 public:
  Input<Vector<float>> x, given, constants, history;
  Input<Vector<float>> gradient;  // of the first fields of `history`
  Input<Vector<int>> code, results, stored;
  Output<Vector<float>> ofX, ofGiven, scratch;
  unsigned steps, cells, fields;

  void compute(unsigned worker) {
    const unsigned settings = given.size() / cells - fields;
    const unsigned shown = gradient.size() / (steps * cells);
    Registers r(&scratch[scratch.size() / numWorkers() * worker], fields, settings, constants);
    for (unsigned n = worker; n < cells; n += numWorkers()) {
      for (unsigned k = 0; k < settings; ++k) r.setting[k] = given[(fields + k) * cells + n];
      for (unsigned k = 0; k < fields + settings; ++k) ofGiven[k * cells + n] = 0;
      for (unsigned k = n; k < ofX.size(); k += cells) ofX[k] = 0;

      for (unsigned t = steps; t--;) {
        *r.x = x[x.size() == cells ? n : t * cells + n];
        // Until the first step is undone, `ofGiven` carries the state's gradient from the next one.
        for (unsigned k = 0; k < fields; ++k) r.arriving[k] = ofGiven[k * cells + n];
        for (unsigned k = 0; k < stored.size(); ++k) {
          const unsigned field = stored[k], now = (k * steps + t) * cells + n;
          r.before[field] = t ? history[now - cells] : given[field * cells + n];
          r.after[field] = history[now];
          if (k < shown) r.arriving[field] += gradient[now];
        }
        r.run(code);
        ofX[ofX.size() == cells ? n : t * cells + n] += r.x[results[0]];
        for (unsigned k = 0; k < fields; ++k) ofGiven[k * cells + n] = r.x[results[1 + k]];
        for (unsigned k = fields; k < fields + settings; ++k)
          ofGiven[k * cells + n] += r.x[results[1 + k]];
      }
    }
  }
};

// ---- Spike lists. A row is one sample at one step, and its list has `slots` ids, then the number
// of them that fired, then the number that are in use.

// Lists each row's largest margins in order. Among equals the first wins.
class MakeList : public MultiVertex {
 public:
  Input<Vector<float>> margins;  // [rows, width]: above 0 for a spike, -FLT_MAX for never listed
  Output<Vector<float>> lists;
  unsigned slots, width;

  void compute(unsigned worker) {
    for (unsigned row = worker; row < margins.size() / width; row += numWorkers()) {
      const unsigned list = row * (slots + 2), first = row * width;
      unsigned fired = 0, listed = 0;
      for (unsigned k = 0; k < slots; ++k) lists[list + k] = 0;
      for (unsigned id = 0; id < width; ++id) {
        const float margin = margins[first + id];
        if (!(margin > -FLT_MAX)) continue;
        unsigned k = listed;
        for (; k && margin > margins[first + unsigned(lists[list + k - 1])]; --k)
          if (k < slots) lists[list + k] = lists[list + k - 1];
        if (k < slots) lists[list + k] = id;
        if (listed < slots) ++listed;
        if (margin > 0 && fired < slots) ++fired;
      }
      lists[list + slots] = fired;
      lists[list + slots + 1] = listed;
    }
  }
};

// Hands each slot's gradient to the neuron that it names.
class Scatter : public MultiVertex {
 public:
  Input<Vector<float>> lists, ofLists;
  Output<Vector<float>> ofSpikes;  // [rows, width]
  unsigned slots, width;

  void compute(unsigned worker) {
    for (unsigned row = worker; row < ofSpikes.size() / width; row += numWorkers()) {
      const unsigned list = row * (slots + 2), listed = lists[list + slots + 1];
      for (unsigned id = 0; id < width; ++id) ofSpikes[row * width + id] = 0;
      for (unsigned k = 0; k < listed; ++k)
        ofSpikes[row * width + unsigned(lists[list + k])] = ofLists[list + k];
    }
  }
};

// The input of this tile's neurons: the sum of the weights from those that fired.
template <class T>
class Product : public MultiVertex {
 public:
  Input<Vector<float>> lists;
  Input<Vector<T>> weights;      // [own, width]
  Output<Vector<float>> output;  // [rows, own]
  unsigned slots, width;

  void compute(unsigned worker) {
    const unsigned own = weights.size() / width;
    for (unsigned row = worker; row < output.size() / own; row += numWorkers()) {
      const unsigned list = row * (slots + 2), fired = lists[list + slots];
      for (unsigned n = 0; n < own; ++n) {
        float sum = 0;
        for (unsigned k = 0; k < fired; ++k)
          sum += float(weights[n * width + unsigned(lists[list + k])]);
        output[row * own + n] = sum;
      }
    }
  }
};
template class Product<float>;
template class Product<half>;

// Adds each neuron's gradient to its weights from those that fired. Workers share out the ids.
class WeightGradient : public MultiVertex {
 public:
  Input<Vector<float>> lists;
  Input<Vector<float>> gradient;   // [rows, own]
  InOut<Vector<float>> ofWeights;  // [own, width]
  unsigned slots, width, isFirst;

  void compute(unsigned worker) {
    const unsigned own = ofWeights.size() / width;
    if (isFirst)
      for (unsigned n = 0; n < own; ++n)
        for (unsigned id = worker; id < width; id += numWorkers()) ofWeights[n * width + id] = 0;
    for (unsigned row = 0; row < gradient.size() / own; ++row) {
      const unsigned list = row * (slots + 2), spikes = lists[list + slots];
      for (unsigned k = 0; k < spikes; ++k) {
        const unsigned id = lists[list + k];
        if (id % numWorkers() != worker) continue;
        for (unsigned n = 0; n < own; ++n) ofWeights[n * width + id] += gradient[row * own + n];
      }
    }
  }
};

// This tile's part of each slot's gradient. Silent neurons in the list get one too.
template <class T>
class InputGradient : public MultiVertex {
 public:
  Input<Vector<float>> lists, gradient;
  Input<Vector<T>> weights;
  Output<Vector<float>> ofLists;
  unsigned slots, width;

  void compute(unsigned worker) {
    const unsigned own = weights.size() / width;
    for (unsigned row = worker; row < gradient.size() / own; row += numWorkers()) {
      const unsigned list = row * (slots + 2), inUse = lists[list + slots + 1];
      for (unsigned k = 0; k < slots + 2; ++k) {
        float sum = 0;
        for (unsigned n = 0; k < inUse && n < own; ++n)
          sum += gradient[row * own + n] * float(weights[n * width + unsigned(lists[list + k])]);
        ofLists[list + k] = sum;
      }
    }
  }
};
template class InputGradient<float>;
template class InputGradient<half>;

}  // namespace snnkit
