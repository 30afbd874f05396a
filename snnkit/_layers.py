"""When a layer may be skipped or replaced without changing what it means."""

from __future__ import annotations

from typing import Any

from torch import nn


def _has_hooks(owner: Any, prefix: str) -> bool:
    kinds = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
    return any([getattr(owner, prefix + kind) for kind in kinds])  # noqa: C419 (a list is quicker)


def is_untouched(layer: nn.Module) -> bool:
    """Whether calling `layer` runs its class's `forward` and nothing else."""
    if "forward" in layer.__dict__:
        return False
    return not (_has_hooks(layer, "_") or _has_hooks(nn.modules.module, "_global_"))


def is_plain(layer: nn.Module, kind: type) -> bool:
    """Whether `layer` is exactly a `kind`. Pruning adds a hook; parametrising, a subclass."""
    return type(layer) is kind and is_untouched(layer)
