"""Turn values into spikes. Results keep the input's dtype and device."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from snnkit import _checks

__all__ = ["delta", "latency", "rate", "tuning_curves"]


def _intensities(encoder: str, x: Tensor) -> Tensor:
    x = _checks.floats(f"The input of encode.{encoder}", x).detach()
    if x.numel() and _checks.is_readable(x):
        _checks.finite(f"The input of encode.{encoder}", x)
        low, high = float(x.min()), float(x.max())
        if low < 0 or high > 1:
            scaling = "x / 255" if low >= 0 and high <= 255 else "(x - low) / (high - low)"
            raise ValueError(
                f"encode.{encoder} expects values in [0, 1], got values from {low:g} to {high:g}. "
                f"Scale them first, for example with {scaling}."
            )
    return x


def rate(x: Tensor, steps: int, *, generator: torch.Generator | None = None) -> Tensor:
    """At each step, fire with probability `x`. Maps `[...]` in [0, 1] to `[steps, ...]`.

    >>> rate(torch.tensor([0.0, 1.0]), steps=3).sum(0)
    tensor([0., 3.])
    """
    x = _intensities("rate", x)
    shape = (_checks.whole_number("steps", steps), *x.shape)
    draws = torch.rand(shape, dtype=_checks.wide(x.dtype), device=x.device, generator=generator)
    return (draws < x).to(x.dtype)


def latency(x: Tensor, steps: int) -> Tensor:
    """Fire once, at step round((1 - x)(steps - 1)), and never for 0. Maps to `[steps, ...]`.

    >>> latency(torch.tensor([1.0, 0.5]), steps=5).argmax(0)
    tensor([0, 2])
    """
    x = _intensities("latency", x)
    steps = _checks.whole_number("steps", steps)
    when = torch.round((1 - x.to(_checks.wide(x.dtype))) * (steps - 1))
    clock = torch.arange(steps, device=x.device).reshape(steps, *[1] * x.dim())
    return ((clock == when) & (x > 0)).to(x.dtype)


def delta(x: Tensor, threshold: float) -> Tensor:
    """Give 1 or -1 when a signal `[T, ...]` is `threshold` above or below the last emitted level.

    The level starts at `x[0]` and moves by one threshold with each spike, so
    `x[0] + threshold * spikes.cumsum(0)` follows the signal, and slow drifts are not lost.

    >>> delta(torch.tensor([0.0, 0.3, 0.6, 0.9, 0.0]), threshold=0.5)
    tensor([ 0.,  0.,  1.,  0., -1.])
    """
    x = _checks.floats("The input of encode.delta", x).detach()
    threshold = _checks.positive("threshold", threshold)
    if x.dim() == 0 or len(x) == 0:
        raise ValueError(f"encode.delta expects a signal [time, ...], got shape {list(x.shape)}.")
    _checks.finite("The input of encode.delta", x)

    signal = x.to(_checks.wide(x.dtype))
    level, spikes = torch.zeros_like(signal[0]), []
    for height in (signal - signal[0]) / threshold:
        gap = height - level
        spikes.append(gap.sign() * (gap.abs() >= 1 - 1e-5))  # so that 0.3 - 0.2 reaches 0.1
        level = level + spikes[-1]
    return torch.stack(spikes).to(x.dtype) + 0  # adding 0 turns -0 into 0


def tuning_curves(x: Tensor, neurons: int, *, low: float = 0, high: float = 1) -> Tensor:
    """The population code of a real value. Maps `[...]` to rates in [0, 1], `[..., neurons]`.

    Preferred values are evenly spaced from `low` to `high`. Each neuron's rate is a Gaussian
    around its own, with that spacing as standard deviation. Pass the result to `rate`.

    >>> tuning_curves(torch.tensor([0.0, 0.5]), neurons=5).argmax(-1)
    tensor([0, 2])
    """
    x = _checks.floats("The input of encode.tuning_curves", x)
    _checks.finite("The input of encode.tuning_curves", x)
    neurons = _checks.whole_number("neurons", neurons, least=2)
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"low must be below high, and both finite; got low={low}, high={high}.")
    preferred = torch.linspace(low, high, neurons, dtype=_checks.wide(x.dtype), device=x.device)
    distance = (x.unsqueeze(-1) - preferred) * (neurons - 1) / (high - low)
    return torch.exp(-(distance**2) / 2).to(x.dtype)
