"""Turn a network's layers into stages. The rule looks at types and sizes, never at a timing."""

from __future__ import annotations

from torch import nn

from snnkit._checks import is_plain, kind_of
from snnkit.backends.cpu import convolution, readout
from snnkit.network.fusion import Convolution, Linear, Readout
from snnkit.network.spike_list import SpikeList
from snnkit.network.stage import Layer, Stage, flattens
from snnkit.neurons import Neuron
from snnkit.neurons.temporal import takes_request


def plan(layers: list[nn.Module]) -> list[Stage]:
    """The stages that compute `layers`, each one layer or a group that a kernel may fuse."""
    stages: list[Stage] = []
    while layers:
        stage, count = _first_stage(layers)
        stages.append(stage)
        layers = layers[count:]
    return stages


def _first_stage(layers: list[nn.Module]) -> tuple[Stage, int]:
    """A stage for the first few layers, and how many it takes."""
    first, following = layers[0], layers[1:3]
    if isinstance(first, nn.Linear) and kind_of(first) is nn.Linear:
        return Linear(first), 1
    if isinstance(first, nn.Conv2d) and kind_of(first) is nn.Conv2d:
        pools = following and convolution.pooling_window(following[0]) != convolution.NO_POOLING
        return (Convolution(first, following[0]), 2) if pools else (Convolution(first, None), 1)
    if isinstance(first, Neuron) and takes_request(first) and following:
        between = following[:1] if len(following) == 2 and flattens(following[0]) else []
        synapse = following[len(between)]
        if isinstance(synapse, nn.Linear) and is_plain(synapse, nn.Linear):
            narrow = synapse.out_features <= readout.NARROW
            if narrow or isinstance(first, SpikeList):
                return Readout(first, between, synapse), 2 + len(between)
    return Layer(first), 1
