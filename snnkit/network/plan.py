"""Turn a network's layers into stages. The rule looks at types and sizes, never at a timing."""

from __future__ import annotations

from functools import partial
from typing import Callable

from torch import nn

from snnkit._checks import is_plain, kind_of
from snnkit.backends.cpu import convolution, readout
from snnkit.backends.cpu.half import Half
from snnkit.network.chain import Chain, links
from snnkit.network.fusion import Convolution, Linear, Readout
from snnkit.network.half import SYNAPSES, Widened, alone, can_widen
from snnkit.network.spike_list import SpikeList
from snnkit.network.stage import Layer, Stage, flattens
from snnkit.network.standardize import Standardize
from snnkit.neurons import Neuron
from snnkit.neurons.temporal import takes_request


def plan(layers: list[nn.Module], half: Half = None) -> list[Stage]:
    """The stages that compute `layers`, each one layer or a group that a kernel may fuse."""
    if half is None:
        return _stages(layers, 0, None)
    stages: list[Stage] = []
    first = 0
    while first < len(layers):
        end = _end_of_run(layers, first, partial(can_widen, half=half))
        inner = _stages(layers[:end], first, half)
        stages.append(Widened(layers[first:end], inner, half) if inner else Layer(layers[first]))
        first = max(end, first + 1)
    return stages


def _end_of_run(layers: list[nn.Module], first: int, joins: Callable[[nn.Module], bool]) -> int:
    """Where the layers that `joins` accepts end, if the first of them is a synapse."""
    end = first
    while end < len(layers) and kind_of(layers[first]) in SYNAPSES and joins(layers[end]):
        end += 1
    return end


def _stages(layers: list[nn.Module], first: int, half: Half, chains: bool = True) -> list[Stage]:
    stages: list[Stage] = []
    while first < len(layers):
        end = _end_of_run(layers, first, links) if chains else first
        if end > first + 1:
            apart = partial(_stages, layers[:end], first, half, chains=False)
            stage: Stage = Chain(layers[first:end], half, _scaling(layers[:first]), apart)
        else:
            stage, end = _stage(layers, first, half)
        stages.append(stage)
        first = end
    return stages


def _stage(layers: list[nn.Module], first: int, half: Half) -> tuple[Stage, int]:
    """A stage that starts at `layers[first]`, and the place of the layer after it."""
    layer, after = layers[first], layers[first + 1 : first + 3]
    if isinstance(layer, nn.Linear) and kind_of(layer) is nn.Linear:
        return Linear(layer, half, _scaling(layers[:first])), first + 1
    if isinstance(layer, nn.Conv2d) and kind_of(layer) is nn.Conv2d:
        pools = bool(after) and convolution.pooling_window(after[0]) != convolution.NO_POOLING
        pooling = after[0] if pools else None
        return Convolution(layer, pooling, half, _scaling(layers[:first])), first + 1 + pools
    if after and isinstance(layer, Neuron) and takes_request(layer):
        between = after[:1] if len(after) == 2 and flattens(after[0]) else []
        synapse = after[len(between)]
        if isinstance(synapse, nn.Linear) and is_plain(synapse, nn.Linear):
            narrow = synapse.out_features <= readout.NARROW
            if narrow or isinstance(layer, SpikeList):
                return Readout(layer, between, synapse, half), first + 2 + len(between)
    return alone(layer, half), first + 1


def _scaling(before: list[nn.Module]) -> Standardize | None:
    """The `Standardize` that these layers end in, apart from a Flatten."""
    last = before[-2:-1] if before and type(before[-1]) is nn.Flatten else before[-1:]
    return last[0] if last and type(last[0]) is Standardize else None
