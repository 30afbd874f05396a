"""The paper's protocol: the loop over time that a user of snnTorch writes."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.network import Sequential, Standardize
from snnkit.neurons import Neuron, Temporal, as_sequence, neurons_in


class StepByStep(Temporal):
    """Run `net`, with its own weights, one step at a time through every layer.

    Products are dense, neurons are plain torch operations, and the first layer is computed again
    at each step. It maps `[T, B, ...]`, or `[B, ...]` held for `steps`, to what `net` gives.

    >>> StepByStep(sk.models.dsnn(100))(torch.rand(8, 1, 28, 28), steps=5).shape
    torch.Size([5, 8, 10])
    """

    def __init__(self, net: Sequential) -> None:
        super().__init__()
        if type(net) is not Sequential or any(
            neurons_in(layer) and not isinstance(layer, Neuron) for layer in net
        ):
            raise TypeError(
                "StepByStep needs a Sequential of neurons and ordinary layers with no nesting, "
                f"such as models.dsnn(); got {type(net).__name__} with other contents."
            )
        self.net, self.input_shape = net, net.input_shape

    def forward(self, x: Tensor, steps: int | None = None) -> Tensor:
        x, steps = as_sequence(self, x, steps)
        # A data loader would scale and flatten, so these are not repeated.
        kinds = (Standardize, nn.Flatten)
        loading = list(itertools.takewhile(lambda layer: isinstance(layer, kinds), self.net))
        layers = list(self.net)[len(loading) :]
        inputs = [nn.Sequential(*loading)(now) for now in x.unbind()]

        states: list[Any] = [None] * len(layers)
        outputs = []
        for now in inputs * (steps // len(inputs)):
            for index, layer in enumerate(layers):
                if isinstance(layer, Neuron):
                    now, states[index] = advance(layer, now, states[index])
                else:
                    now = layer(now)
            outputs.append(now)
        return torch.stack(outputs)


def advance(neuron: Neuron, x: Tensor, state: Any) -> tuple[Tensor, Any]:
    """One step of a neuron's equations, from rest if `state` is None."""
    drive = x.to(_checks.compute_dtype(x.dtype))
    output, state = neuron.update(drive, neuron.initial_state(drive) if state is None else state)
    return output.to(x.dtype), state
