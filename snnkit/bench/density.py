"""The second paper's experiment: a network held at a chosen density of spikes."""

from __future__ import annotations

import math
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from snnkit import backends
from snnkit.bench.measure import speed, training
from snnkit.bench.points import Point
from snnkit.bench.sweep import Sweep
from snnkit.bench.table import Row
from snnkit.network import Sequential, sparse

WIDTH = 1000
_FROZEN = 1e-12  # a learning rate that costs a full update but leaves the density alone
_PROBES = 128  # images on which the density is set


def slots(density: float) -> int:
    """Room for twice the mean number of spikes."""
    return min(math.ceil(2 * density * WIDTH), WIDTH)


def measure(sweep: Sweep, point: Point) -> Row:
    """Throughput with dense products, event-driven synapses or spike lists."""
    net = sweep.workload.network(point, sweep.seed)
    assert point.density is not None
    set_density(net, sweep.workload.batches(_PROBES)[0][:_PROBES], point.steps, point.density)
    if point.capacity is not None:
        net = sparse.convert(net, capacity=point.capacity)
    products = backends.dense_synapses() if point.synapses == "dense" else nullcontext()
    with products, training(sweep, point, net, lr=_FROZEN) as trainer:
        return speed(sweep, trainer)


@torch.no_grad()
def set_density(net: Sequential, images: Tensor, steps: int, density: float) -> None:
    """Shift each hidden layer's biases until it fires at `density`, by bisection."""
    layers = list(net)
    hidden = [place for place, layer in enumerate(layers) if isinstance(layer, nn.Linear)][:-1]
    for place in hidden:
        current = Sequential(*layers[: place + 1])(images, steps=steps)
        neuron, reach = layers[place + 1], float(current.abs().max()) + 2
        low, high = -reach, reach
        for _ in range(14):
            shift = (low + high) / 2
            too_many = neuron(current + shift).mean() > density
            low, high = (low, shift) if too_many else (shift, high)
        layers[place].get_parameter("bias").add_((low + high) / 2)
