"""A workload in SpikingJelly's multi-step mode, with its built-in neurons.

It resets before the leak, and snnkit after. The two agree if its threshold is 1 / beta, and its
membrane is raised by SHIFT = 1 / beta - 1, through its resting value and a constant input.
"""

from __future__ import annotations

import copy
from typing import Any

import torch
from spikingjelly.activation_based import functional, layer, neuron, surrogate
from torch import Tensor, nn

import snnkit as sk
from benchmarks.peers.contestant import Contestant
from benchmarks.peers.in_snntorch import folded
from benchmarks.peers.workloads import Workload


def _node(ours: Any) -> tuple[nn.Module, float]:
    """The twin of a snnkit neuron, and the constant input that it needs."""
    beta = ours.beta.item()
    shift = 1 / beta - 1
    constant = shift * (1 - beta)
    options = {
        "v_threshold": 1 / beta,
        "v_reset": None,
        "surrogate_function": surrogate.SuperSpike(),
    }
    if isinstance(ours, sk.CubaLIF):
        node = neuron.CUBALIFNode(ours.alpha.item(), beta, **options)
        node.set_reset_value("c", constant)
        constant *= 1 - ours.alpha.item()
    else:
        node = neuron.LIFNode(1 / (1 - beta), decay_input=False, **options)
    node.detach_reset = True
    node.set_reset_value("v", shift)
    if ours.recurrent is None:
        node.step_mode = "m"
        return node, constant
    return layer.ElementWiseRecurrentContainer(node, Feedback(ours.recurrent), "m"), constant


class Feedback(nn.Module):
    def __init__(self, weight: Any) -> None:
        super().__init__()
        is_layer = isinstance(weight, nn.Module)
        self.weight: Any = copy.deepcopy(weight) if is_layer else nn.Parameter(weight.detach())

    def forward(self, spikes: Tensor, x: Tensor) -> Tensor:
        return x + (self.weight(spikes) if callable(self.weight) else self.weight * spikes)


class MultiStep(nn.Module):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        self.synapses, self.nodes, self.steps = nn.ModuleList(), nn.ModuleList(), work.steps
        pending: list[Any] = []
        for ours in work.net:
            if not isinstance(ours, sk.Neuron):
                pending.append(copy.deepcopy(ours))
                continue
            node, constant = _node(ours)
            next(x for x in pending if hasattr(x, "bias")).bias.detach().add_(constant)
            self.synapses.append(nn.Sequential(*pending))
            self.nodes.append(node)
            pending = []

    def forward(self, x: Tensor) -> Tensor:
        functional.reset_net(self)
        x = x.unsqueeze(0) if self.steps else x
        for synapse, node in zip(self.synapses, self.nodes):
            x = folded(synapse, x)
            x = node(torch.broadcast_to(x, (self.steps or len(x), *x.shape[1:])))
        return x


def multi_step(work: Workload) -> Contestant:
    return Contestant(work, MultiStep(work))
