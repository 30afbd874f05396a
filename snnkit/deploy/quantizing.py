"""Round a network's weights to a few bits."""

from __future__ import annotations

import math
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from snnkit import _checks
from snnkit.network import Sharded
from snnkit.network.copying import Net, copy_of
from snnkit.network.quantized import QUANTIZED, Quantized, convert, nearest_level, weight_parameters
from snnkit.training.task import unwrapped


def quantize(net: Net, bits: int) -> Net:
    """A copy of `net` in which each synapse layer's weights take 2**bits evenly spaced levels.

    `bits` is from 2 to 8. The copy can be trained further, and its weights stay on their levels.
    Linear, convolutional and `DelayedLinear` layers are rounded, recurrent ones included. Each has
    `.bits`, `.scale` and `.integers`. Pruning, parametrisations and ties between weights still
    hold. Biases and the neurons' settings stay as they are.

    >>> net = quantize(sk.models.dsnn(100), bits=2)
    >>> net[1].integers.unique().tolist()
    [-2, -1, 0, 1]
    """
    bits = _checks.whole_number("bits", bits, 2, 8)
    for path, layer in unwrapped(net).named_modules():
        _check(f"layer {path!r}" if path else "the network", layer)
    net = copy_of(net)
    layers = [layer for layer in net.modules() if _kind(layer) in QUANTIZED]
    if not layers:
        kinds = ", ".join(kind.__name__ for kind in QUANTIZED)
        raise ValueError(f"This network has no layer to quantise. Those are: {kinds}.")
    limits: dict[Tensor, nn.Parameter] = {}  # layers that share their weights share the scale
    for layer, weight in [(layer, _checks.weights_of(layer)[0].detach()) for layer in layers]:
        if not (isinstance(layer, Quantized) and layer.bits == bits):
            _round(layer, weight, bits)
        layer.limit = limits.setdefault(weight_parameters(layer)[0], layer.limit)
    inside = {part for layer in layers for part in layer.modules()}
    outside = [(path, layer) for path, layer in net.named_modules() if layer not in inside]
    left = {
        name: weights
        for path, layer in outside
        for name, weights in layer.named_parameters(path, recurse=False)
        if weights.dim() > 1
    }
    if tied := [name for name, weights in left.items() if weights in limits]:
        raise ValueError(
            f"{tied[0]} is tied to a synapse's weights, but its own layer cannot be quantised, so "
            "the two would differ. Give that layer a copy of its own first."
        )
    if left:
        warnings.warn(
            f"quantize leaves {', '.join(left)} in floating point: it rounds only plain linear, "
            "convolutional and DelayedLinear layers.",
            stacklevel=2,
        )
    return net


def _check(where: str, layer: nn.Module) -> None:
    if isinstance(layer, Sharded):
        layer.require_whole()
    for name, weights in layer.named_parameters(recurse=False):
        if nn.parameter.is_lazy(weights):
            raise ValueError(f"The weights of {where} have no shape yet. Run the network once.")
        _checks.finite(f"The {name} of {where}", weights)
    if _kind(layer) in QUANTIZED and "weight" in vars(layer) and not hasattr(layer, "weight_mask"):
        raise ValueError(
            f"The weights of {where} are computed by a hook, which rounding cannot follow. Use the "
            "same norm from torch.nn.utils.parametrizations, or remove the hook."
        )


def _kind(layer: nn.Module) -> type:
    kind = parametrize.type_before_parametrizations(layer)
    return getattr(kind, "base_type", kind)


def _round(layer: Any, weight: Tensor, bits: int) -> None:
    """Give `layer` the levels that best fit `weight`, which it has used so far."""
    if not isinstance(layer, Quantized):
        layer = convert(layer, bits)
    elif not parametrize.is_parametrized(layer, "unrounded"):
        weight_parameters(layer)[0].detach().copy_(weight)
    layer.bits = bits
    layer.limit.detach().fill_(_best_limit(weight.float(), bits))


def _best_limit(weight: Tensor, bits: int) -> float:
    """The limit with the least squared error. A low one clips a few weights and rounds finely."""
    half = 2 ** (bits - 1)
    widest = torch.maximum(-weight.min(), weight.max() * half / (half - 1))
    if widest == 0:  # any will do, so take the range of torch's initial weights
        return 1 / math.sqrt(weight[0].numel())
    scales = widest / half * 0.9 ** torch.arange(40, device=weight.device)
    errors = [
        (nearest_level(weight, scale, bits) * scale - weight).square().sum() for scale in scales
    ]
    return half * float(scales[torch.stack(errors).argmin()])
