"""When a layer may be skipped or replaced without changing what it means."""

from __future__ import annotations

from torch import nn
from torch.nn.modules import module


def is_untouched(layer: nn.Module) -> bool:
    """Whether calling `layer` runs its class's `forward` and nothing else."""
    return not (
        "forward" in layer.__dict__
        or layer._forward_hooks
        or layer._forward_pre_hooks
        or layer._backward_hooks
        or layer._backward_pre_hooks
        or module._global_forward_hooks
        or module._global_forward_pre_hooks
        or module._global_backward_hooks
        or module._global_backward_pre_hooks
    )


def is_plain(layer: nn.Module, kind: type) -> bool:
    """Whether `layer` is exactly a `kind`. Pruning adds a hook; parametrising, a subclass."""
    return type(layer) is kind and is_untouched(layer)
