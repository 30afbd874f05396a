// Threads and scratch memory.
#pragma once

#include <cstddef>
#include <cstdint>

// Run task(context, i) for each i below `count`, on at most `threads` threads. Throws
// std::bad_alloc if a task did.
void run_tasks(int64_t count, int threads, void (*task)(void*, int64_t), void* context);

// Memory for the running task, aligned to 64 bytes and uninitialised. It lasts until the task ends.
void* scratch_bytes(size_t bytes);

// The same for all the tasks of a kernel. It lasts until this thread releases it.
void* shared_bytes(size_t bytes);
void release_shared_bytes();
