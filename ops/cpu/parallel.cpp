// The kernels borrow PyTorch's OpenMP threads, whose entry point Python hands over. A second pool
// would fight the first for the cores, and a second OpenMP runtime can abort the process.
#include "parallel.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#include "platform.h"

#if defined(__linux__)
#include <sys/mman.h>
#endif

// Ask for 2 MB pages, as NumPy does for large arrays. Writing a fresh array in 4 kB pages takes
// longer than computing it.
static void prefer_large_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr uintptr_t PAGE = 1 << 21;
  const uintptr_t address = reinterpret_cast<uintptr_t>(memory);
  const uintptr_t begin = (address + PAGE - 1) / PAGE * PAGE, end = (address + bytes) / PAGE * PAGE;
  if (end > begin) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

namespace {

using OpenMPParallel = void (*)(void (*)(void*), void*, unsigned, unsigned);
OpenMPParallel openmp_parallel = nullptr;
int (*openmp_thread_number)() = nullptr;

#if defined(SNN_EXACT_MEMORY)  // so that a sanitizer knows where each request ends
constexpr size_t ALIGNMENT = 1, KEPT_IN_JOB = 0, KEPT_AFTER = 0;
#else
constexpr size_t ALIGNMENT = 64, KEPT_IN_JOB = SIZE_MAX, KEPT_AFTER = size_t(16) << 20;
#endif

// A stack of blocks. Kernels ask for the same sizes in the same order at every training step, so
// blocks are kept for the next call: fresh memory costs a page fault for every 4 kB.
class Blocks {
  struct Block {
    std::unique_ptr<char[]> memory;
    size_t bytes = 0;
  };
  std::vector<Block> blocks;
  size_t used = 0;

 public:
  void* take(size_t bytes) {
    if (used == blocks.size()) blocks.emplace_back();
    Block& block = blocks[used];
    if (!block.memory || block.bytes < bytes) {
      block = {};
      block.memory.reset(new char[bytes + ALIGNMENT - 1]);
      block.bytes = bytes;
      prefer_large_pages(block.memory.get(), bytes);
    }
    ++used;
    const uintptr_t address = reinterpret_cast<uintptr_t>(block.memory.get());
    return reinterpret_cast<void*>((address + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
  }

  // Take every block back, and keep at most `most` bytes of them.
  void clear(size_t most) {
    used = 0;
    for (Block& block : blocks) {
      if (block.bytes < most) {
        most -= block.bytes;
      } else {
        block = {};
      }
    }
  }
};
thread_local Blocks task_blocks, call_blocks;

// Each thread has a share of neighbouring tasks, and helps with the others when that is done.
// PyTorch divides its loops alike, so a core mostly gets the memory that is in its own cache.
struct Job {
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };
  void (*task)(void*, int64_t);
  void* context;
  std::vector<Share> shares;
  std::atomic<bool> out_of_memory{false};
};

// While this exists, the thread rounds subnormal results to zero. A decaying membrane or gradient
// would otherwise stay subnormal for ever, and many processors compute with those 100 times slower.
class FlushToZero {
#if SNN_X86
  const unsigned before = _mm_getcsr();

 public:
  FlushToZero() { _mm_setcsr(before | _MM_FLUSH_ZERO_ON); }
  ~FlushToZero() { _mm_setcsr(before); }
#elif SNN_VECTORS && defined(__aarch64__)
  uint64_t before;

 public:
  FlushToZero() {
    asm volatile("mrs %0, fpcr" : "=r"(before));
    asm volatile("msr fpcr, %0" : : "r"(before | 1 << 24));
  }
  ~FlushToZero() { asm volatile("msr fpcr, %0" : : "r"(before)); }
#endif
};

void work(Job& job, int thread) {
  [[maybe_unused]] const FlushToZero flush;
  try {
    for (size_t k = 0; k < job.shares.size(); ++k) {
      Job::Share& share = job.shares[(thread + k) % job.shares.size()];
      for (int64_t i; (i = share.next++) < share.end;) {
        job.task(job.context, i);
        task_blocks.clear(KEPT_IN_JOB);
      }
    }
  } catch (const std::bad_alloc&) {
    job.out_of_memory = true;
  }
  task_blocks.clear(KEPT_AFTER);
}

void work_in_team(void* job) { work(*static_cast<Job*>(job), openmp_thread_number()); }

void work_on_own_threads(Job& job, int threads) {
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    for (int i = 1; i < threads; ++i) helpers.emplace_back(work, std::ref(job), i);
  } catch (const std::system_error&) {
    // The threads that did start take over the work.
  }
  work(job, 0);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace

void run_tasks(int64_t count, int threads, void (*task)(void*, int64_t), void* context) {
  const int shares = int(std::clamp<int64_t>(count, 1, threads));
  Job job{task, context, std::vector<Job::Share>(shares)};
  for (int k = 0; k < shares; ++k) {
    job.shares[k].next = count * k / shares, job.shares[k].end = count * (k + 1) / shares;
  }
  if (shares == 1) {
    work(job, 0);
  } else if (openmp_parallel) {
    // A smaller team would make OpenMP rebuild its pool.
    openmp_parallel(work_in_team, &job, threads, 0);
  } else {
    work_on_own_threads(job, shares);
  }
  if (job.out_of_memory) throw std::bad_alloc();
}

void* scratch_bytes(size_t bytes) { return task_blocks.take(bytes); }
void* shared_bytes(size_t bytes) { return call_blocks.take(bytes); }
void release_shared_bytes() { call_blocks.clear(KEPT_AFTER); }

// GOMP_parallel and omp_get_thread_num from PyTorch's runtime, or null for plain threads.
SNN_EXPORT void snn_use_openmp(void* parallel, void* thread_number) {
  openmp_parallel = reinterpret_cast<OpenMPParallel>(parallel);
  openmp_thread_number = reinterpret_cast<int (*)()>(thread_number);
}
