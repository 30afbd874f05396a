"""The step function with another function's gradient, in every mode in which torch runs."""

from __future__ import annotations

from typing import Any, Callable, Protocol

import torch
from torch import Tensor

from snnkit import _checks


class HasDerivative(Protocol):
    def derivative(self, v: Tensor) -> Tensor: ...


# A back end with its own op for the spike adds a function here, which returns None when not in use.
overrides: list[Callable[[Any, Tensor], Tensor | None]] = []


def spike(v: Tensor, surrogate: HasDerivative) -> Tensor:
    """1 where v > 0 and 0 elsewhere, with the gradient `surrogate.derivative(v)`."""
    for override in overrides:
        spikes = override(surrogate, v)
        if spikes is not None:
            return spikes
    if torch.jit.is_tracing() or _checks.is_compiling() or _checks.on_ipu():
        # These would drop `_Spike.backward`. The second term is zero, but its gradient is not.
        return (v > 0).to(v.dtype) + (v - v.detach()) * surrogate.derivative(v.detach())
    if _checks.is_traced(v) or _checks.has_tangents():
        return _TransformedSpike.apply(v, surrogate)
    return _Spike.apply(v, surrogate) if v.requires_grad else (v > 0).to(v.dtype)


class _Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, v: Tensor, surrogate: HasDerivative) -> Tensor:
        ctx.save_for_backward(v)
        ctx.surrogate = surrogate
        return (v > 0).to(v.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (v,) = ctx.saved_tensors
        return gradient * ctx.surrogate.derivative(v), None


class _TransformedSpike(_Spike):
    """The form that `vmap` and forward mode need. It takes several times as long to call."""

    generate_vmap_rule = True

    @staticmethod
    def forward(v: Tensor, surrogate: HasDerivative) -> Tensor:  # type: ignore[override]
        return (v > 0).to(v.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        v, ctx.surrogate = inputs
        ctx.save_for_backward(v)
        ctx.save_for_forward(v)

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> Tensor:
        (v,) = ctx.saved_tensors
        return tangent * ctx.surrogate.derivative(v)
