// The kernels for AVX-512, which run only where the processor has it.
#include "platform.h"

#if SNN_X86
#if defined(__clang__)
#pragma clang attribute push(                                                          \
    __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,popcnt,bmi"))), \
    apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,popcnt,bmi")
#endif

#define SNN_VECTOR_BYTES 64
#define SNN_AVX 512
#define SNN_RUN run_avx512
#include "kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
