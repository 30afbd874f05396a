// All the kernels, built once for each instruction set. The includer defines SNN_VECTOR_BYTES and
// SNN_RUN. The unnamed namespace keeps the builds apart.

namespace {

// clang-format off
#include "vector.h"
#include "../neuron.h"
#include "tile.h"
#include "sequence.h"
// clang-format on

// The order is that of OPERATIONS in snnkit/backends/abi.py.
template <class T>
void run(int operation, const void* call, int threads) {
  switch (operation) {
    case 0: return neuron_forward<T>(*static_cast<const NeuronCall*>(call), threads);
    case 1: return neuron_backward<T>(*static_cast<const NeuronCall*>(call), threads);
  }
}

}  // namespace

void SNN_RUN(int operation, bool doubles, const void* call, int threads) {
  doubles ? run<double>(operation, call, threads) : run<float>(operation, call, threads);
}
