// The kernels for any processor: 16-byte vectors are NEON on Arm and SSE2 on x86.
#include "platform.h"

#define SNN_VECTOR_BYTES SNN_PORTABLE_BYTES
#define SNN_AVX 0
#define SNN_RUN run_portable
#include "kernels.h"
