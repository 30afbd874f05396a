// What differs between compilers, and every header that the kernels use. These are included before
// any instruction set is switched on, so that no shared inline function is built with one.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <new>
#include <type_traits>

#include "../kinds.h"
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
#else
#define SNN_VECTORS 0
#define SNN_INLINE inline
#endif

#if SNN_VECTORS && defined(__x86_64__)
#define SNN_X86 1
#include <immintrin.h>
#else
#define SNN_X86 0
#endif

// Each instruction set's translation unit defines one of these. `operation` indexes the list in
// kernels.h.
void run_portable(int operation, bool doubles, const void* call, int threads);
void run_avx2(int operation, bool doubles, const void* call, int threads);
void run_avx512(int operation, bool doubles, const void* call, int threads);
