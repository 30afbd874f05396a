"""What the generated Triton kernels call.

A pointer that is None is an array that is absent or not wanted, and Triton compiles its code away.
"""

import triton
import triton.language as tl


@triton.jit
def read(array, at, inside, otherwise):
    value = otherwise
    if array is not None:
        value = tl.load(array + at, mask=inside, other=0)
    return value


@triton.jit
def write(array, at, inside, value):
    if array is not None:
        tl.store(array + at, value, mask=inside)


@triton.jit
def from_bits(bits, like):
    """A number that was passed as the bits of a float64, which Triton would round to float32."""
    return bits.to(tl.int64).to(tl.float64, bitcast=True).to(like.dtype)


@triton.jit
def divide(a, b):
    if a.dtype == tl.float32:  # noqa: SIM108 (only one branch may be compiled)
        quotient = tl.div_rn(a, b)
    else:
        quotient = a / b
    return quotient


@triton.jit
def root(a):
    if a.dtype == tl.float32:  # noqa: SIM108
        found = tl.sqrt_rn(a)
    else:
        found = tl.sqrt(a)
    return found


@triton.jit
def sigmoid(a):
    return 1 / (1 + tl.exp(-a))


@triton.jit
def tanh(a):
    e = tl.exp(-2 * tl.abs(a))
    size = (1 - e) / (1 + e)
    return tl.where(tl.abs(a) < 1e-4, a - a * a * a / 3, tl.where(a < 0, -size, size))
