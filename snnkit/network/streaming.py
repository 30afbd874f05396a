"""One step of a network on a small batch: each layer in turn, with no plan."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks
from snnkit.backends.reference import AnyState
from snnkit.network.stage import ORDINARY, checked_output, flattens
from snnkit.neurons import NetworkState, Neuron, one_step
from snnkit.neurons.temporal import takes_request

_WEIGHTS = {"weight", "bias"}


def suits(net: Any, x: Tensor, state: AnyState) -> bool:
    """Whether the call is a plain one, on a `Sequential` of neurons and well-known layers."""
    if not one_step.suits(net, x) or net.input_shape not in (None, x.shape[1:]):
        return False
    paths = set()
    for path, layer in net._modules.items():
        if isinstance(layer, Neuron) and takes_request(layer):
            paths.add(path)
        elif _checks.kind_of(layer) not in ORDINARY or layer.__dict__.get("inplace"):
            return False
    return state is None or (isinstance(state, dict) and state.keys() == paths)


def step(net: Any, x: Tensor, state: AnyState) -> tuple[Tensor, NetworkState]:
    """`net.step(x, state)`, where it `suits`."""
    after, layers, learning = NetworkState(), net._modules, torch.is_grad_enabled()
    dense = [type(layer) is nn.Linear and _checks.is_untouched(layer) for layer in layers.values()]
    dense.append(False)  # for what comes before the first layer and after the last
    for n, (path, layer) in enumerate(layers.items()):
        if dense[n]:
            own: Any = layer._parameters  # much quicker to look up than its attributes
            x = F.linear(x, own["weight"], own["bias"]) if own.keys() == _WEIGHTS else layer(x)
        elif isinstance(layer, Neuron):
            before, only_read = (
                None if state is None else state[path],
                dense[n + 1] and not learning,
            )
            x, after[path] = one_step.advance(layer, x, before, dense[n - 1], only_read)
        elif x.dim() != 2 or not flattens(layer):
            x = checked_output(layer, layer(x), 0, len(x))
    return x, after
