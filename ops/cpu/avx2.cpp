// The kernels for AVX2, which run only where the processor has it.
#include "platform.h"

#if SNN_X86
#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,popcnt,bmi"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,popcnt,bmi")
#endif

#define SNN_VECTOR_BYTES 32
#define SNN_AVX 256
#define SNN_RUN run_avx2
#include "kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
