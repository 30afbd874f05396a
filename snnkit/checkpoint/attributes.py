"""Plain attributes of a user's module, such as `self.strength = 0.3`, which state_dict omits."""

from __future__ import annotations

import functools

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

# torch's own, what is saved elsewhere, and what belongs to the machine.
_LEFT_OUT = {*vars(nn.Module()), "trained_with", "device"}


def read(module: nn.Module) -> dict[str, object]:
    """The attributes of `module` that a checkpoint can hold. An array becomes a tensor."""
    found = {}
    unsaved = {name: module._buffers[name] for name in module._non_persistent_buffers_set}
    for name, value in {**vars(module), **unsaved}.items():
        if type(value) is np.ndarray and value.dtype in (bool, "i4", "i8", "f4", "f8"):
            value = torch.from_numpy(value.copy())
        if name not in _LEFT_OUT and _can_be_saved(value):
            found[name] = value
    return found


def assign(module: nn.Module, saved: dict[str, object], device: torch.device) -> None:
    """Give `module` the saved attributes. A tensor goes where the old one was, or to `device`."""
    for name, value in saved.items():
        old = getattr(module, name, None)
        if isinstance(value, Tensor) and isinstance(old, np.ndarray):
            value = value.numpy()
        else:
            target = old.device if isinstance(old, Tensor) else device
            value = tree_map_only(Tensor, functools.partial(Tensor.to, device=target), value)
        setattr(module, name, value)


def _can_be_saved(value: object) -> bool:
    """Subclasses, such as enums and named tuples, cannot: they would come back as their base."""
    if type(value) is list or type(value) is tuple:
        return all(map(_can_be_saved, value))
    if type(value) is dict:
        return all(type(key) is str and _can_be_saved(item) for key, item in value.items())
    if type(value) is Tensor and value.layout == torch.strided:
        # One that needs a gradient was computed from weights, and will be computed again.
        return not (
            value.requires_grad or value.is_meta or value.is_complex() or value.is_quantized
        )
    numpy_number = isinstance(value, (np.bool_, np.integer, np.floating))
    return value is None or numpy_number or type(value) in (bool, int, float, str)
