"""Run a network's layers in stages, which are chosen by the layers' types and never by a timing.

A plan holds no layer, weight or setting, so it cannot go out of date.
"""

from __future__ import annotations

import functools
from typing import Callable, Iterable

from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends.cpu.events import Unsupported
from snnkit.network import fusion, stage
from snnkit.network.spike_list import SpikeList
from snnkit.neurons import Neuron
from snnkit.neurons.recording import Recorded, Request

# The types of neighbouring layers, and the stage that computes them together, best first.
_STAGES: list[tuple[tuple[type, ...], Callable[..., None]]] = [
    ((nn.Flatten,), fusion.flatten_layer),
    ((nn.Linear,), fusion.linear_layer),
    ((nn.Conv2d, nn.MaxPool2d), fusion.convolution_layer),
    ((nn.Conv2d,), fusion.convolution_layer),
    ((nn.MaxPool2d,), fusion.pooling_layer),
    ((nn.BatchNorm2d, Neuron), fusion.batch_norm_and_neurons),
    ((nn.BatchNorm2d,), fusion.batch_norm_layer),
    ((SpikeList, nn.Flatten, nn.Linear), fusion.lists_and_linear),
    ((SpikeList, nn.Linear), fusion.lists_and_linear),
    ((Neuron, nn.Flatten, nn.Linear), fusion.neurons_and_readout),
    ((Neuron, nn.Linear), fusion.neurons_and_readout),
    ((Neuron,), fusion.neuron_layer),
]


@functools.lru_cache(maxsize=32)  # few, since a parametrised layer's type keeps that layer alive
def plan(kinds: tuple[type, ...]) -> list[list[tuple[Callable[..., None], slice]]]:
    """For each of the layers of these types, the stages that can start there, and their layers."""
    return [
        [
            (run, slice(first, first + len(wanted)))
            for wanted, run in _STAGES
            if first + len(wanted) <= len(kinds) and all(map(issubclass, kinds[first:], wanted))
        ]
        for first in range(len(kinds))
    ]


def run_layers(
    net: nn.Module, layers: Iterable[nn.Module], x: Tensor, steps: int, request: Request
) -> tuple[Tensor, int, Recorded]:
    """Apply layers of `net` to `[steps, B, ...]`, or to `[1, B, ...]` held for `steps`.

    It returns the output, which may still be held, its steps, and what `request` asks to record.
    """
    flow, layers = stage.Flow(net, x, steps, request), list(layers)
    stages = None if _checks.is_compiling() else plan(tuple(map(type, layers)))
    while flow.position < len(layers):
        reason = "an ordinary layer"
        for run, group in stages[flow.position] if stages else ():
            try:
                run(flow, *layers[group])
                break
            except Unsupported as error:
                reason = str(error)
        else:
            stage.call(flow, layers[flow.position], reason)
    return flow.take(), flow.steps, flow.recorded
