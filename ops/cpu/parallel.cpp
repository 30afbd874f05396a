// The kernels borrow PyTorch's OpenMP threads, whose entry point Python hands over. A second pool
// would fight the first for the cores, and a second OpenMP runtime can abort the process.
#include "parallel.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#include "platform.h"

namespace {

using OpenMPParallel = void (*)(void (*)(void*), void*, unsigned, unsigned);
OpenMPParallel openmp_parallel = nullptr;

// One thread's scratch blocks. Tasks ask for the same sizes in the same order, so each task reuses
// the blocks of the one before.
struct Scratch {
  struct Block {
    std::unique_ptr<char[]> memory;
    size_t bytes = 0;
  };
  std::vector<Block> blocks;
  size_t used = 0;
};
thread_local Scratch* scratch = nullptr;

struct Job {
  void (*task)(void*, int64_t);
  void* context;
  int64_t count;
  std::atomic<int64_t> next{0};
  std::atomic<bool> out_of_memory{false};
};

void work(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  Scratch mine;
  scratch = &mine;
  try {
    for (int64_t i; (i = job.next++) < job.count;) {
      mine.used = 0;
      job.task(job.context, i);
    }
  } catch (const std::bad_alloc&) {
    job.out_of_memory = true;
  }
  scratch = nullptr;
}

void work_on_own_threads(Job& job, int threads) {
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    for (int i = 1; i < threads; ++i) helpers.emplace_back(work, &job);
  } catch (const std::system_error&) {
    // The threads that did start take over the work.
  }
  work(&job);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace

void run_tasks(int64_t count, int threads, void (*task)(void*, int64_t), void* context) {
  Job job;
  job.task = task, job.context = context, job.count = count;
  if (threads <= 1 || count <= 1) {
    work(&job);
  } else if (openmp_parallel) {
    openmp_parallel(work, &job, threads, 0);  // a smaller team would make OpenMP rebuild its pool
  } else {
    work_on_own_threads(job, int(std::min<int64_t>(threads, count)));
  }
  if (job.out_of_memory) throw std::bad_alloc();
}

void* scratch_bytes(size_t bytes) {
  if (scratch->used == scratch->blocks.size()) scratch->blocks.emplace_back();
  Scratch::Block& block = scratch->blocks[scratch->used++];
  if (!block.memory || block.bytes < bytes) {
    block.memory.reset(new char[bytes + 63]);
    block.bytes = bytes;
  }
  return reinterpret_cast<void*>((reinterpret_cast<uintptr_t>(block.memory.get()) + 63) / 64 * 64);
}

// `parallel` is GOMP_parallel from the runtime that PyTorch has loaded, or null for plain threads.
SNN_EXPORT void snn_use_openmp(void* parallel) {
  openmp_parallel = reinterpret_cast<OpenMPParallel>(parallel);
}
