"""Surrogate gradients: a spike is a step going forwards, and a smooth curve going backwards.

With v = membrane - threshold, `s(v)` is 1 where v > 0 and 0 elsewhere, whichever surrogate `s`
is. Only the gradient differs, and `s.derivative(v)` gives it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Callable

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.functional.spike import spike

__all__ = [
    "ATan",
    "Boxcar",
    "Custom",
    "Exponential",
    "FastSigmoid",
    "Sigmoid",
    "StraightThrough",
    "Surrogate",
    "Triangle",
]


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
        return spike(_checks.floats("v", v), self)

    def derivative(self, v: Tensor) -> Tensor:
        """dz/dv, in the shape and dtype of `v`."""
        v = _checks.floats("v", v)
        return self._curve(v.to(_checks.compute_dtype(v.dtype))).to(v.dtype)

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


@dataclass(frozen=True)
class Exponential(Surrogate):
    """dz/dv = height exp(-slope |v|).

    >>> Exponential(slope=5, height=0.5).derivative(torch.tensor([0.0, 1.0]))
    tensor([0.5000, 0.0034])
    """

    slope: float = 5.0
    height: float = 1.0

    def _curve(self, v: Tensor) -> Tensor:
        return self.height * torch.exp(-self.slope * v.abs())


@dataclass(frozen=True, init=False)
class Custom(Surrogate):
    """dz/dv = derivative(v), for your own function.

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


def unsaved_derivative(v: Tensor) -> Tensor:
    """What a loaded neuron has in place of a `Custom` derivative, which no checkpoint holds."""
    raise ValueError(
        "This neuron was saved with a surrogate of your own, whose code a checkpoint does not "
        "hold. It runs as before; to train it, assign neuron.surrogate, or load with into=."
    )


BUILT_IN = (FastSigmoid, ATan, Sigmoid, Triangle, Boxcar, StraightThrough, Exponential)
