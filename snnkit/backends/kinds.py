"""The numbers by which kernels know resets and surrogates, as in `ops/kinds.h`."""

from __future__ import annotations

from snnkit import surrogate

RESETS = ("subtract", "zero", "none")
SURROGATES = (
    surrogate.FastSigmoid,
    surrogate.ATan,
    surrogate.Sigmoid,
    surrogate.Triangle,
    surrogate.Boxcar,
    surrogate.StraightThrough,
)


def surrogate_code(chosen: surrogate.Surrogate) -> tuple[int, float]:
    """A built-in surrogate's number, and its slope, alpha or width."""
    return SURROGATES.index(type(chosen)), next(iter(vars(chosen).values()), 1.0)
