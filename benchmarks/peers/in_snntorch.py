"""A workload in snnTorch: its ordinary loop, with the first layer computed once, and compiled."""

from __future__ import annotations

import copy
from typing import Any

import snntorch
import torch
from snntorch import surrogate
from torch import Tensor, nn

import snnkit as sk
from benchmarks.peers.contestant import Contestant
from benchmarks.peers.workloads import Workload

CHUNK = 25  # steps in one compiled graph; longer ones take many minutes to compile


class Cell(nn.Module):
    """snnTorch's twin of a snnkit neuron, with its state as a tuple."""

    def __init__(self, neuron: Any) -> None:
        super().__init__()
        options = {"beta": neuron.beta.item(), "spike_grad": surrogate.fast_sigmoid(slope=1)}
        feedback = neuron.recurrent
        self.recurrent, self.fields = feedback is not None, 2
        if isinstance(neuron, sk.CubaLIF):
            self.cell = snntorch.Synaptic(alpha=neuron.alpha.item(), **options)
        elif isinstance(feedback, nn.Linear):
            self.cell = snntorch.RLeaky(linear_features=feedback.in_features, **options)
            self.cell.recurrent.load_state_dict(feedback.state_dict())
        elif feedback is not None:
            self.cell = snntorch.RLeaky(all_to_all=False, V=feedback.item(), **options)
        else:
            self.cell, self.fields = snntorch.Leaky(**options), 1

    def forward(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        result = self.cell(x, *(state or [torch.zeros_like(x)] * self.fields))
        return result[0], result if self.recurrent else result[1:]


class Loop(nn.Module):
    """The loop over time of snnTorch's tutorials."""

    def __init__(self, work: Workload, once: bool) -> None:
        super().__init__()
        layers = [Cell(x) if isinstance(x, sk.Neuron) else copy.deepcopy(x) for x in work.net]
        first = next(n for n, layer in enumerate(layers) if isinstance(layer, Cell))
        self.head, self.tail = nn.Sequential(*layers[:first]), nn.ModuleList(layers[first:])
        self.steps, self.once = work.steps, once

    def drive(self, x: Tensor) -> Any:
        """What the first neurons receive at each step."""
        if not self.once:
            return map(self.head, [x] * self.steps if self.steps else x)
        return [self.head(x)] * self.steps if self.steps else folded(self.head, x)

    def forward(self, x: Tensor) -> Tensor:
        states: list[Any] = [None] * len(self.tail)
        outputs = []
        for now in self.drive(x):
            for n, layer in enumerate(self.tail):
                now, states[n] = (
                    layer(now, states[n]) if type(layer) is Cell else (layer(now), None)
                )
            outputs.append(now)
        return torch.stack(outputs)


class Compiled(Loop):
    """Layer by layer, which lets the compiler fuse each neuron's steps into one loop."""

    def __init__(self, work: Workload) -> None:
        super().__init__(work, once=True)
        torch.compiler.reset()
        self.compiled = torch.compile(self.chunk, dynamic=False)

    def chunk(self, x: Tensor, states: list[Any]) -> tuple[Tensor, list[Any]]:
        sequence, after = self.drive(x), []
        for layer, state in zip(self.tail, states):
            if type(layer) is Cell:
                outputs = []
                for now in sequence if isinstance(sequence, list) else sequence.unbind():
                    spikes, state = layer(now, state)
                    outputs.append(spikes)
                sequence = torch.stack(outputs)
            else:
                sequence = folded(layer, sequence)
            after.append(state)
        return sequence, after

    def forward(self, x: Tensor) -> Tensor:
        states: list[Any] = [None] * len(self.tail)
        outputs = []
        for part in [x] if self.steps else x.split(CHUNK):
            output, states = self.compiled(part, states)
            outputs.append(output)
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)


def folded(layer: nn.Module, x: Tensor) -> Tensor:
    return layer(x.flatten(0, 1)).unflatten(0, x.shape[:2])


def loop(work: Workload) -> Contestant:
    return Contestant(work, Loop(work, once=False))


def first_layer_once(work: Workload) -> Contestant:
    return Contestant(work, Loop(work, once=True))


def compiled(work: Workload) -> Contestant:
    return Contestant(work, Compiled(work))
