"""Surrogate gradients: a spike is a step going forwards, and a smooth curve going backwards.

With v = membrane - threshold, `s(v)` is 1 where v > 0 and 0 elsewhere, whichever surrogate `s`
is. Only the gradient differs, and `s.derivative(v)` gives it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, Callable

import torch
from torch import Tensor

from snnkit import _checks

__all__ = [
    "ATan",
    "Boxcar",
    "Custom",
    "FastSigmoid",
    "Sigmoid",
    "StraightThrough",
    "Surrogate",
    "Triangle",
]


# A back end with its own op for the spike adds a function here, which returns None when not in use.
overrides: list[Callable[[Surrogate, Tensor], Tensor | None]] = []


class _Spike(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(v: Tensor, surrogate: Surrogate) -> Tensor:
        return (v > 0).to(v.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        v, ctx.surrogate = inputs
        ctx.save_for_backward(v)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (v,) = ctx.saved_tensors
        return gradient * ctx.surrogate.derivative(v), None


@dataclass(frozen=True)
class Surrogate:
    """The base class of all surrogates. To make your own, use `Custom`.

    >>> isinstance(ATan(), Surrogate), ATan()(torch.tensor([-1.0, 0.0, 1.0]))
    (True, tensor([0., 0., 1.]))
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            value = _checks.positive(field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, value)

    def __call__(self, v: Tensor) -> Tensor:
        """The step of `v`, of any shape, whose gradient is `derivative(v)`."""
        v = _checks.floats("v", v)
        for override in overrides:
            spikes = override(self, v)
            if spikes is not None:
                return spikes
        if torch.jit.is_tracing() or _checks.is_compiling() or _checks.on_ipu():
            return self._step_without_function(v)  # these would drop `_Spike.backward`
        return _Spike.apply(v, self) if v.requires_grad else (v > 0).to(v.dtype)

    def derivative(self, v: Tensor) -> Tensor:
        """dz/dv, in the shape and dtype of `v`."""
        v = _checks.floats("v", v)
        return self._curve(v.to(_checks.wide(v.dtype))).to(v.dtype)

    def _step_without_function(self, v: Tensor) -> Tensor:
        """The step from ordinary operations. The second term is zero, but its gradient is not."""
        return (v > 0).to(v.dtype) + (v - v.detach()) * self.derivative(v.detach())

    def _curve(self, v: Tensor) -> Tensor:
        raise NotImplementedError("Use a built-in surrogate, or surrogate.Custom(derivative).")


@dataclass(frozen=True)
class FastSigmoid(Surrogate):
    """dz/dv = 1 / (1 + slope |v|)^2. With slope 1 this is the paper's equation 9.

    >>> FastSigmoid(slope=1).derivative(torch.tensor([0.0, 1.0]))
    tensor([1.0000, 0.2500])
    """

    slope: float = 1.0

    def _curve(self, v: Tensor) -> Tensor:
        return 1 / (1 + self.slope * v.abs()) ** 2


@dataclass(frozen=True)
class ATan(Surrogate):
    """dz/dv = (alpha / 2) / (1 + (pi alpha v / 2)^2).

    >>> ATan(alpha=2).derivative(torch.tensor([0.0, 1.0]))
    tensor([1.0000, 0.0920])
    """

    alpha: float = 2.0

    def _curve(self, v: Tensor) -> Tensor:
        return self.alpha / 2 / (1 + (math.pi / 2 * self.alpha * v) ** 2)


@dataclass(frozen=True)
class Sigmoid(Surrogate):
    """dz/dv = slope sigmoid(slope v) (1 - sigmoid(slope v)).

    >>> Sigmoid(slope=4).derivative(torch.tensor([0.0, 1.0]))
    tensor([1.0000, 0.0707])
    """

    slope: float = 4.0

    def _curve(self, v: Tensor) -> Tensor:
        return self.slope * torch.sigmoid(self.slope * v) * torch.sigmoid(-self.slope * v)


@dataclass(frozen=True)
class Triangle(Surrogate):
    """dz/dv = max(0, 1 - |v| / width).

    >>> Triangle(width=2).derivative(torch.tensor([0.0, 1.0]))
    tensor([1.0000, 0.5000])
    """

    width: float = 1.0

    def _curve(self, v: Tensor) -> Tensor:
        return (1 - v.abs() / self.width).clamp(min=0)


@dataclass(frozen=True)
class Boxcar(Surrogate):
    """dz/dv = 1 where |v| < width / 2, and 0 elsewhere.

    >>> Boxcar(width=1).derivative(torch.tensor([0.0, 1.0]))
    tensor([1., 0.])
    """

    width: float = 1.0

    def _curve(self, v: Tensor) -> Tensor:
        return (v.abs() < self.width / 2).to(v.dtype)


@dataclass(frozen=True)
class StraightThrough(Surrogate):
    """dz/dv = 1: the gradient passes the step unchanged.

    >>> StraightThrough().derivative(torch.tensor([0.0, 1.0]))
    tensor([1., 1.])
    """

    def _curve(self, v: Tensor) -> Tensor:
        return torch.ones_like(v)


@dataclass(frozen=True, init=False)
class Custom(Surrogate):
    """dz/dv = derivative(v), for your own function. Its neurons run on the reference loop.

    >>> gaussian = Custom(lambda v: torch.exp(-v**2))
    """

    function: Callable[[Tensor], Tensor]

    def __init__(self, derivative: Callable[[Tensor], Tensor]) -> None:
        if not callable(derivative):
            raise TypeError(
                f"derivative must be a function from v to dz/dv, got {derivative!r}. "
                "For example: Custom(lambda v: torch.exp(-v**2))."
            )
        object.__setattr__(self, "function", derivative)

    def _curve(self, v: Tensor) -> Tensor:
        slope = self.function(v)
        if not isinstance(slope, Tensor) or slope.shape != v.shape:
            got = list(slope.shape) if isinstance(slope, Tensor) else type(slope).__name__
            raise ValueError(
                f"A Custom derivative must return a tensor shaped like v, {list(v.shape)}; got "
                f"{got}. For a constant, return torch.full_like(v, constant)."
            )
        return slope


BUILT_IN = (FastSigmoid, ATan, Sigmoid, Triangle, Boxcar, StraightThrough)
