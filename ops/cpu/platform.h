// What differs between compilers, and every header that the kernels use. These are included before
// any instruction set is switched on, so that no shared inline function is built with one.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <new>
#include <type_traits>

#include "abi.h"
#include "parallel.h"

#if defined(_WIN32)
#define SNN_EXPORT extern "C" __declspec(dllexport)
#else
#define SNN_EXPORT extern "C" __attribute__((visibility("default")))
#endif

#if defined(__GNUC__) && !defined(SNN_NO_VECTORS)
#define SNN_VECTORS 1
#define SNN_INLINE inline __attribute__((always_inline))
// A loop that is unrolled, so that the small arrays which it indexes stay in registers.
#define SNN_EACH(k, count) _Pragma("GCC unroll 64") for (int k = 0; k < (count); ++k)
#define SNN_NOINLINE __attribute__((noinline))
#define SNN_LIKELY(condition) __builtin_expect(condition, 1)
// Ask for the cache line `bytes` after `address`, which need not exist.
#define SNN_PREFETCH(address, bytes) \
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(address) + (bytes)))
#else
#define SNN_VECTORS 0
#define SNN_INLINE inline
#define SNN_EACH(k, count) for (int k = 0; k < (count); ++k)
#define SNN_NOINLINE
#define SNN_LIKELY(condition) (condition)
#define SNN_PREFETCH(address, bytes)
#endif

#if SNN_VECTORS && defined(__x86_64__)
#define SNN_X86 1
#if !defined(SNN_NUMBER)  // a single neuron needs none of it, and compiles in half the time
#include <immintrin.h>
#endif
#else
#define SNN_X86 0
#endif

// The tests widen the portable vectors, to check the logic of AVX-512 on any processor.
#ifndef SNN_PORTABLE_BYTES
#define SNN_PORTABLE_BYTES 16
#endif

#if SNN_VECTORS && defined(__aarch64__) && SNN_PORTABLE_BYTES == 16
#define SNN_NEON 1
#include <arm_neon.h>
#else
#define SNN_NEON 0
#endif

// Each instruction set's translation unit defines one of these. `operation` indexes the list in
// kernels.h.
void run_portable(int operation, bool doubles, void* call, int threads);
void run_avx2(int operation, bool doubles, void* call, int threads);
void run_avx512(int operation, bool doubles, void* call, int threads);
