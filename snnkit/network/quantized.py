"""Synapses whose weights are whole multiples of one scale. `snnkit.quantize` makes them."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize, prune

from snnkit.network.delay import DelayedLinear


def nearest_level(weight: Tensor, scale: Tensor, bits: int) -> Tensor:
    """`weight / scale` as the nearest signed integer of `bits`. Its gradient skips the rounding."""
    levels = (weight / scale).clamp(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    return levels.detach().round() + (levels - levels.detach())


class Quantized(nn.Module):
    """A layer that computes as its `base_type` does, with `weight = integers * scale`.

    Training moves `unrounded`, in which small updates add up, and `limit`, the size of the lowest
    level. Learning the scale like this follows Esser et al., arXiv 1902.08153.
    """

    base_type: type
    bits: int
    unrounded: Tensor
    limit: nn.Parameter

    @property
    def scale(self) -> Tensor:
        """The distance between two levels."""
        fixed = self.limit.detach()
        # Its gradient is a sum over all the weights, and is scaled to the size of theirs.
        limit = fixed + (self.limit - fixed) / math.sqrt(self.unrounded.numel())
        return (limit.abs() / 2 ** (self.bits - 1)).clamp(min=torch.finfo(limit.dtype).tiny)

    @property
    def weight(self) -> Tensor:
        """The weights in use. They are computed at each access, so writing to them does nothing."""
        scale = self.scale
        return nearest_level(self._before_rounding(), scale, self.bits) * scale

    @property
    def integers(self) -> Tensor:
        """`weight / scale`, as int8: what a chip would store."""
        return nearest_level(self._before_rounding(), self.scale, self.bits).detach().to(torch.int8)

    def _before_rounding(self) -> Tensor:
        if "unrounded_mask" in self._buffers:  # pruning would bring it up to date only at a call
            return self.get_parameter("unrounded_orig") * self.get_buffer("unrounded_mask")
        return self.unrounded

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bits={self.bits}"


# The quantised form of each kind of synapse, such as QuantizedLinear. Pickle finds them by name.
QUANTIZED: dict[type, type] = {
    base: type(f"Quantized{base.__name__}", (Quantized, base), {"base_type": base})
    for base in (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, DelayedLinear)
}
globals().update({kind.__name__: kind for kind in QUANTIZED.values()})


def convert(layer: Any, bits: int) -> Quantized:
    """Give a layer its type in `QUANTIZED`, in place, and a limit of 1.

    Its `weight` becomes `unrounded`, and stays pruned or parametrised if it was.
    """
    kind, mask = parametrize.type_before_parametrizations(layer), layer._buffers.get("weight_mask")
    if mask is not None:
        prune.remove(layer, "weight")
    computed = dict(layer.parametrizations) if parametrize.is_parametrized(layer) else {}
    for name in computed:
        layer._parameters[name] = nn.Parameter(getattr(layer, name).detach())
    layer._modules.pop("parametrizations", None)

    weight = layer._parameters.pop("weight")
    layer.__class__ = QUANTIZED[kind]
    layer.bits, layer.unrounded = bits, weight
    if mask is not None:
        prune.custom_from_mask(layer, "unrounded", mask)
    for name, parametrisation in computed.items():
        name = "unrounded" if name == "weight" else name
        parametrize.register_parametrization(layer, name, nn.Identity())
        layer.parametrizations[name] = parametrisation
    layer.limit = nn.Parameter(weight.new_ones(()), layer.unrounded.requires_grad)
    return layer


def weight_parameters(synapse: nn.Module) -> list[nn.Parameter]:
    """What a synapse's weight is made from, be it plain, pruned, parametrised or quantised."""
    starts = ("weight", "unrounded", "parametrizations.weight", "parametrizations.unrounded")
    return [values for name, values in synapse.named_parameters() if name.startswith(starts)]
