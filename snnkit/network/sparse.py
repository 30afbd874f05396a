"""Sparse spikes after Finkbeiner and Neftci: lists of limited length, which approximate.

Synapses skip silent inputs by themselves, and exactly. What stays dense is the gradient that
reaches the neurons, since a surrogate gives some to silent ones too. A `SpikeList` gives that up,
so that all three products of the `nn.Linear` after it follow its lists.
"""

from __future__ import annotations

import copy

from torch import nn

from snnkit import _checks
from snnkit.backends import tracer
from snnkit.network.sequential import Sequential
from snnkit.network.sharded import Sharded
from snnkit.network.spike_list import SpikeList
from snnkit.neurons import Neuron
from snnkit.neurons.built_in import Spiking

__all__ = ["Sharded", "SpikeList", "convert"]


def convert(
    net: Sequential, *, capacity: int | float, gradient_threshold: float | None = 0.9
) -> Sequential:
    """A network in which each spiking neuron that feeds an `nn.Linear` is a `SpikeList`.

    It shares its layers with `net`, so training one trains both. The keywords are `SpikeList`'s.

    >>> sparse = convert(sk.models.dsnn((200, 100)), capacity=0.1)
    >>> [type(layer).__name__ for layer in sparse][1:]
    ['Linear', 'SpikeList', 'Linear', 'SpikeList', 'Linear', 'LIF']
    """
    if not isinstance(net, Sequential):
        raise TypeError(
            f"convert needs a snnkit Sequential, got {type(net).__name__}. In your own module, "
            "use Sequential(SpikeList(neuron, capacity=0.1), nn.Linear(...))."
        )
    wrapped = []

    def converted(block: Sequential) -> Sequential:
        block = copy.copy(block)
        block._modules = copy.copy(block._modules)
        layers = list(block._modules.items())
        for index, (name, layer) in enumerate(layers):
            after = (later for _, later in layers[index + 1 :] if not isinstance(later, nn.Flatten))
            neuron = layer.neuron if isinstance(layer, SpikeList) else layer
            if isinstance(layer, Sequential):
                block._modules[name] = converted(layer)
            elif _fires_into(neuron, next(after, None)):
                wrapped.append(name)
                block._modules[name] = SpikeList(
                    neuron, capacity=capacity, gradient_threshold=gradient_threshold
                )
        return block

    result = converted(net)
    if not wrapped:
        raise ValueError(
            "This network has no LIF or other spiking neuron directly before an nn.Linear, so "
            "lists would save nothing. Train it as it is: its synapses already skip silent inputs."
        )
    return result


def _fires_into(neuron: nn.Module | None, synapse: nn.Module | None) -> bool:
    """Whether `neuron` gives only spikes, and `synapse` is linear."""
    if not isinstance(neuron, Neuron) or not isinstance(synapse, nn.Linear):
        return False
    if isinstance(neuron, Spiking):
        return True
    dtype = _checks.compute_dtype(synapse.weight.dtype)
    step = tracer.trace(neuron, synapse.weight.new_zeros((1, 1, synapse.in_features), dtype=dtype))
    return isinstance(step, tracer.Step) and step.graph.fires
