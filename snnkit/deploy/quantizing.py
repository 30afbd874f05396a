"""Round a network's weights to a few bits."""

from __future__ import annotations

import copy
import math
import warnings
from typing import TypeVar

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.network import Sharded
from snnkit.network.quantized import QUANTIZED, Quantized, convert, nearest_level
from snnkit.training.task import unwrapped

Net = TypeVar("Net", bound=nn.Module)


def quantize(net: Net, bits: int) -> Net:
    """A copy of `net` in which each synapse layer's weights take 2**bits evenly spaced levels.

    `bits` is from 2 to 8. The copy can be trained further, and its weights stay on their levels.
    Linear, convolutional and `DelayedLinear` layers are rounded, recurrent ones included. Each has
    `.bits`, `.scale` and `.integers`. Biases and the neurons' settings stay as they are.

    >>> net = quantize(sk.models.dsnn(100), bits=2)
    >>> net[1].integers.unique().tolist()
    [-2, -1, 0, 1]
    """
    bits = _checks.whole_number("bits", bits, 2, 8)
    for path, layer in unwrapped(net).named_modules():
        _check(f"layer {path!r}" if path else "the network", layer)
    net = copy.deepcopy(net)
    layers = [layer for layer in net.modules() if _checks.kind_of(layer) in QUANTIZED]
    if not layers:
        kinds = ", ".join(kind.__name__ for kind in QUANTIZED)
        raise ValueError(f"This network has no layer to quantise. Those are: {kinds}.")
    for layer in layers:
        if not (isinstance(layer, Quantized) and layer.bits == bits):
            _round(layer, bits)
    done = {id(weights) for layer in layers for weights in layer.parameters()}
    left = [name for name, p in net.named_parameters() if p.dim() > 1 and id(p) not in done]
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
        if name.endswith("_orig"):
            raise ValueError(
                f"The weights of {where} are computed by a hook. Make them permanent first, as "
                "torch.nn.utils.prune.remove does for pruning."
            )
        _checks.finite(f"The {name} of {where}", weights)


def _round(layer: nn.Module, bits: int) -> None:
    if isinstance(layer, Quantized):  # start from the weights in use
        layer.unrounded.detach().copy_(layer.weight.detach())
        layer.bits = bits
    else:
        layer = convert(layer, bits)
    layer.limit.detach().fill_(_best_limit(layer.unrounded.detach().float(), bits))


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
