"""The neuron in Triton: `ops/neuron.h` again, for a block of neurons over the whole sequence.

A pointer that is None is an array that is absent or not wanted, and Triton compiles its code away.
Reset and surrogate are ordinary arguments, so that trying another one compiles nothing.
"""

import triton
import triton.language as tl

from snnkit.backends.dynamics import RESETS
from snnkit.functional import surrogate as surrogates
from snnkit.functional.surrogate import BUILT_IN as SURROGATES

SUBTRACT = tl.constexpr(RESETS.index("subtract"))
ZERO = tl.constexpr(RESETS.index("zero"))
FAST_SIGMOID = tl.constexpr(SURROGATES.index(surrogates.FastSigmoid))
ATAN = tl.constexpr(SURROGATES.index(surrogates.ATan))
SIGMOID = tl.constexpr(SURROGATES.index(surrogates.Sigmoid))
TRIANGLE = tl.constexpr(SURROGATES.index(surrogates.Triangle))
BOXCAR = tl.constexpr(SURROGATES.index(surrogates.Boxcar))


@triton.jit
def _read(array, at, inside, otherwise):
    value = otherwise
    if array is not None:
        value = tl.load(array + at, mask=inside, other=0)
    return value


@triton.jit
def _write(array, at, inside, value):
    if array is not None:
        tl.store(array + at, value, mask=inside)


@triton.jit
def _advance(
    x, u, i, z, alpha, beta, threshold, weight, reset, CUBA: tl.constexpr, RECURRENT: tl.constexpr
):
    if RECURRENT:
        x = x + weight * z
    if CUBA:
        x = alpha * i + x
    u = beta * u
    if reset == ZERO:
        u = u * (1 - z)
    u = u + x
    if reset == SUBTRACT:
        u = u - threshold * z
    return u, x, (u > threshold).to(u.dtype)


@triton.jit
def _slope(v, surrogate, k):
    """dz/dv at v = membrane - threshold. `k` is the surrogate's slope, alpha or width."""
    slope = tl.full(v.shape, 1, v.dtype)
    if surrogate == FAST_SIGMOID:
        d = 1 + k * tl.abs(v)
        slope = 1 / (d * d)
    elif surrogate == ATAN:
        d = tl.full(v.shape, 1.5707963267948966, v.dtype) * k * v
        slope = k * 0.5 / (1 + d * d)
    elif surrogate == SIGMOID:
        e = tl.exp(-k * tl.abs(v))
        slope = k * e / ((1 + e) * (1 + e))
    elif surrogate == TRIANGLE:
        slope = tl.maximum(k - tl.abs(v), 0) / k
    elif surrogate == BOXCAR:
        slope = (tl.abs(v) < k * 0.5).to(v.dtype)
    return slope


@triton.jit
def _settings(
    Alpha, Beta, Threshold, Weight, alphas, betas, thresholds, weights, row, inside, zero
):
    """Each neuron's settings, from arrays that have one value or one per channel."""
    alpha = _read(Alpha, row % alphas, inside, zero)
    beta = _read(Beta, row % betas, inside, zero)
    threshold = _read(Threshold, row % thresholds, inside, zero)
    return alpha, beta, threshold, _read(Weight, row % weights, inside, zero)


@triton.jit
def _state(Membrane, Current, Spikes, at, inside, zero):
    u = _read(Membrane, at, inside, zero)
    i = _read(Current, at, inside, zero)
    return u, i, _read(Spikes, at, inside, zero)


@triton.jit(do_not_specialize=["steps", "reset"])
def forward(
    X, U0, I0, Z0, Alpha, Beta, Threshold, Weight,
    alphas, betas, thresholds, weights, neurons, inner, steps, reset,
    Spikes, Membrane, Current,
    HELD: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    n = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside, zero = n < neurons, tl.zeros([BLOCK], X.dtype.element_ty)
    alpha, beta, threshold, weight = _settings(
        Alpha, Beta, Threshold, Weight, alphas, betas, thresholds, weights, n // inner, inside, zero
    )
    u, i, z = _state(U0, I0, Z0, n, inside, zero)
    at, x = n, _read(X, n, inside, zero)
    for _t in range(steps):
        if not HELD:
            x = _read(X, at, inside, zero)
        u, i, z = _advance(
            x, u, i, z, alpha, beta, threshold, weight, reset, Alpha is not None, Weight is not None
        )
        _write(Spikes, at, inside, z)
        _write(Membrane, at, inside, u)
        _write(Current, at, inside, i)
        at += neurons


@triton.jit(do_not_specialize=["steps", "reset", "detach_reset", "surrogate", "parameter_bits"])
def backward(
    X, U0, I0, Z0, Alpha, Beta, Threshold, Weight,
    alphas, betas, thresholds, weights, neurons, inner, steps, reset,
    detach_reset, surrogate, parameter_bits,
    PastU, PastI,  # room for the state before each step; PastI only for alpha's gradient
    GMembrane, GCurrent, GSpikes,  # the gradients that arrive
    GX, GU0, GI0, GZ0, GAlpha, GBeta, GThreshold, GWeight,  # a setting's has one value per neuron
    HELD: tl.constexpr, SPIKES_HELD: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    n = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside, zero = n < neurons, tl.zeros([BLOCK], X.dtype.element_ty)
    alpha, beta, threshold, weight = _settings(
        Alpha, Beta, Threshold, Weight, alphas, betas, thresholds, weights, n // inner, inside, zero
    )
    k = parameter_bits.to(tl.int64).to(tl.float64, bitcast=True).to(zero.dtype)

    # Compute the membranes again, so that nothing but the input is kept between the passes.
    u, i, first_z = _state(U0, I0, Z0, n, inside, zero)
    at, x, z = n, _read(X, n, inside, zero), first_z
    for _t in range(steps):
        _write(PastU, at, inside, u)
        _write(PastI, at, inside, i)
        if not HELD:
            x = _read(X, at, inside, zero)
        u, i, z = _advance(
            x, u, i, z, alpha, beta, threshold, weight, reset, Alpha is not None, Weight is not None
        )
        at += neurons
    tl.debug_barrier()  # a value may be read by another thread of the block than wrote it

    gu, gi, gz, gx = zero, zero, zero, zero
    galpha, gbeta, gthreshold, gweight = zero, zero, zero, zero
    arriving = _read(GSpikes, n, inside, zero)
    for t in range(steps):
        at -= neurons
        if not SPIKES_HELD:
            arriving = _read(GSpikes, at, inside, zero)
        through_spike = (gz + arriving) * _slope(u - threshold, surrogate, k)
        membrane = gu + _read(GMembrane, at, inside, zero) + through_spike
        current = gi + _read(GCurrent, at, inside, zero) + membrane
        if HELD:
            gx += current
        else:
            _write(GX, at, inside, current)

        u, i, _z = _state(PastU, PastI, None, at, inside, zero)
        z = tl.where(t == steps - 1, first_z, (u > threshold).to(u.dtype))
        kept, through_reset = membrane, zero
        if reset == SUBTRACT:
            through_reset = threshold * membrane
            gthreshold -= membrane * z
        elif reset == ZERO:
            through_reset = beta * u * membrane
            kept = membrane * (1 - z)
        galpha += current * i
        gbeta += kept * u
        gthreshold -= through_spike
        gweight += current * z

        gu, gz = beta * kept, tl.where(detach_reset != 0, zero, -through_reset)
        if Alpha is not None:
            gi = alpha * current
        if Weight is not None:
            gz += weight * current

    if HELD:
        _write(GX, n, inside, gx)
    _write(GU0, n, inside, gu)
    _write(GI0, n, inside, gi)
    _write(GZ0, n, inside, gz)
    _write(GAlpha, n, inside, galpha)
    _write(GBeta, n, inside, gbeta)
    _write(GThreshold, n, inside, gthreshold)
    _write(GWeight, n, inside, gweight)
