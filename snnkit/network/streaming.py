"""One step of a network: each layer in turn, with no plan."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks
from snnkit.backends.reference import AnyState
from snnkit.network.stage import flattens, is_known, on_each_sample
from snnkit.neurons import NetworkState, Neuron, Temporal, one_step
from snnkit.neurons.temporal import keeps_state

# With a larger batch than this and more multiply-adds, event-driven synapses are worth a plan.
_LARGEST_BATCH, _MOST_PRODUCTS = 32, 2**26
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


def has_fast_path(net: Any, x: Tensor, state: AnyState) -> bool:
    """Whether the call is a plain one, on layers that are well known."""
    if not one_step.has_fast_path(net, x):
        return False
    layers, (batch, *sample) = net._modules, x.shape
    paths = _paths_with_state(tuple(layers), tuple(map(type, layers.values())))
    if paths is None or net.input_shape not in (None, tuple(sample)):
        return False
    if batch > _LARGEST_BATCH and any(_is_large(layer, batch) for layer in layers.values()):
        return False
    return state is None or (isinstance(state, dict) and state.keys() == paths)


@functools.lru_cache(maxsize=32)
def _paths_with_state(paths: tuple[str, ...], kinds: tuple[Any, ...]) -> set[str] | None:
    """Which of the layers of these types have a state. None if one is unfamiliar or a network."""
    found = {path for path, kind in zip(paths, kinds) if keeps_state(kind)}
    networks = (issubclass(kind, Temporal) and not keeps_state(kind) for kind in kinds)
    return found if all(map(is_known, kinds)) and not any(networks) else None


def _is_large(layer: nn.Module, batch: int) -> bool:
    if isinstance(layer, nn.Linear):
        return batch * layer.in_features * layer.out_features > _MOST_PRODUCTS
    return isinstance(layer, _CONVOLUTIONS)


def step(net: Any, x: Tensor, state: AnyState) -> tuple[Tensor, NetworkState]:
    """`net.step(x, state)`, for a plain call. It copies only what something else may hold."""
    after, is_new, in_state = NetworkState(), False, False
    after._owner = net._modules
    for path, layer in net._modules.items():
        if type(layer) is nn.Linear and _checks.only_reweighted(layer):
            x = x.clone() if in_state and torch.is_grad_enabled() else x
            x, is_new, in_state = F.linear(x, *_checks.weights_of(layer)), True, False
        elif isinstance(layer, Neuron):
            x, after[path] = one_step.advance(layer, x, state and state[path], is_new)
            is_new, in_state = False, True
        elif x.dim() != 2 or not flattens(layer):
            x, is_new, in_state = x.clone() if in_state else x, False, False
            if isinstance(layer, Temporal):
                x, after[path] = layer.step(x, state and state[path])
            else:
                x = on_each_sample(net, layer, x)
    return x.clone() if in_state else x, after
