"""Checks on arguments. Each error says what arrived, what was expected and what to do."""

from __future__ import annotations

import math
import numbers
import sys
from typing import Any, Collection

import torch
from torch import Tensor, nn
from torch.nn.modules import module
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm


class NonFiniteError(FloatingPointError, ValueError):
    """A NaN or an infinity turned up. Raised by `fit`, it carries the `History` so far.

    >>> try:
    ...     sk.LIF(0.9)(torch.tensor([[float("nan")]]), steps=5)
    ... except NonFiniteError as error:
    ...     print(error)
    The input of LIF must be finite, but 1 of its 1 values are NaN or infinite. ...
    """

    history: Any = None


def _never() -> bool:
    return False


is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", _never)


def on_ipu() -> bool:
    """Whether PopTorch is tracing this call for an IPU."""
    if is_compiling() or "poptorch" not in sys.modules:
        return False
    running = getattr(sys.modules["poptorch"], "isRunningOnIpu", None)  # any folder may be so named
    return running is not None and running()


def is_traced(x: Tensor) -> bool:
    """Whether `x` stands in for real values, as under compile, export, JIT tracing or vmap."""
    return (
        is_compiling()
        or torch._C._is_tracing()
        or type(x) not in (Tensor, torch.nn.Parameter)
        or torch._C._are_functorch_transforms_active()
        or ("poptorch" in sys.modules and on_ipu())
    )


def has_tangents() -> bool:
    """Whether forward-mode gradients are being computed."""
    return torch.autograd.forward_ad._current_level >= 0


def is_readable(x: Tensor) -> bool:
    """Whether the values of `x` can be read without stalling a device or breaking a trace."""
    return x.is_cpu and not is_traced(x)


# The hooks by which pruning and the like compute a layer's weight before each call.
_REWEIGHTING = (BasePruningMethod, SpectralNorm, WeightNorm)


def only_reweighted(layer: nn.Module) -> bool:
    """Whether calling `layer` runs its class's `forward`, after at most computing its weights."""
    before = layer._forward_pre_hooks
    return not (
        "forward" in layer.__dict__
        or layer._forward_hooks
        or (before and not all(isinstance(hook, _REWEIGHTING) for hook in before.values()))
        or layer._backward_hooks
        or layer._backward_pre_hooks
        or module._global_forward_hooks
        or module._global_forward_pre_hooks
        or module._global_backward_hooks
        or module._global_backward_pre_hooks
    )


def is_untouched(layer: nn.Module) -> bool:
    """Whether calling `layer` runs its class's `forward` and nothing else."""
    return not layer._forward_pre_hooks and only_reweighted(layer)


def weights_of(layer: Any) -> tuple[Tensor, Tensor | None]:
    """The weight and the bias that a call would use now, be they pruned or parametrised."""
    for hook in layer._forward_pre_hooks.values():
        if isinstance(hook, _REWEIGHTING):
            hook(layer, ())
    own = layer._parameters  # much quicker to look up than its attributes
    if "weight" in own and "bias" in own:
        return own["weight"], own["bias"]
    return layer.weight, layer.bias


def kind_of(layer: nn.Module) -> type:
    """The type of `layer`; for a quantised one, the type that it computes like."""
    return getattr(type(layer), "base_type", type(layer))


def is_exactly(layer: nn.Module, kind: type) -> bool:
    """Whether `layer` is exactly a `kind`. Pruning adds a hook; parametrising, a subclass."""
    return kind_of(layer) is kind and is_untouched(layer)


def compute_dtype(dtype: torch.dtype) -> torch.dtype:
    """The dtype for decays, state and counts: float32, or float64 for float64 data."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def whole_number(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """Return `value` as an int from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):  # int is quicker
        raise TypeError(f"{name} must be a whole number, got {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}.")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}, got {value}.")
    return int(value)


def positive(name: str, value: object) -> float:
    """Return `value` as a finite float above zero."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be finite and above 0, got {value}.")
    return float(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def tensor(name: str, x: object) -> Tensor:
    """Return `x` as a dense tensor."""
    if not isinstance(x, Tensor):
        raise TypeError(
            f"{name} must be a tensor, got {type(x).__name__}. Convert it with torch.as_tensor."
        )
    if is_compiling():
        return x
    if type(x) is not Tensor and hasattr(x, "plain"):
        return x.plain()  # `Sequences`, without their lengths
    return x if x.layout == torch.strided else x.to_dense()


def floats(name: str, x: object, dtype: torch.dtype | None = None) -> Tensor:
    """Return `x` as a dense floating-point tensor; booleans and integers become `dtype`."""
    x = tensor(name, x)
    if x.is_floating_point():
        return x
    if x.dtype == torch.uint8 or x.is_complex():
        raise TypeError(
            f"{name} must hold real floating-point values, got {x.dtype}. "
            "For pixels pass x / 255; for spikes or counts pass x.float()."
        )
    return x.to(dtype or torch.get_default_dtype())


def all_finite(x: Tensor) -> bool:
    """Whether `x` has no NaN or infinity. A finite sum settles it in one quick pass."""
    x = x.detach()
    return math.isfinite(x.sum(dtype=compute_dtype(x.dtype))) or bool(x.isfinite().all())


def finite(name: str, x: Tensor) -> None:
    """Refuse NaN and infinity, wherever the values can be read."""
    if is_readable(x) and not all_finite(x):
        raise NonFiniteError(
            f"{name} must be finite, but {int((~x.isfinite()).sum())} of its {x.numel()} values "
            "are NaN or infinite. Check the data (torch.nan_to_num can clean it) and the weights."
        )


def labels_for(labels: Tensor, batch: int, classes: int) -> Tensor:
    """Return `labels` as `[batch]` int64 class numbers."""
    labels = tensor("labels", labels)
    if labels.shape != (batch,):
        raise ValueError(
            f"labels must have shape [{batch}], one class number per sample, got "
            f"{list(labels.shape)}. Use labels.flatten() for a column or labels.argmax(1) for "
            "one-hot rows, and check that the spikes are [time, batch, outputs]."
        )
    if labels.is_floating_point() or labels.is_complex():
        raise TypeError(f"labels must be integers, got {labels.dtype}. Pass labels.long().")
    labels = labels.long()
    if batch and is_readable(labels):
        low, high = map(int, labels.aminmax())
        if low < 0 or high >= classes:
            raise ValueError(
                f"labels must lie from 0 to {classes - 1} for classes={classes}, got labels from "
                f"{low} to {high}. Number the classes from 0, or raise classes."
            )
    return labels
