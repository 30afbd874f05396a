"""Neurons fused with the `nn.Linear` after them, so that their spikes are never written out."""

from __future__ import annotations

import math
from typing import Any, Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from snnkit.backends import kernel
from snnkit.backends.cpu import abi, events, library, linear
from snnkit.backends.cpu import neuron as cpu
from snnkit.backends.cpu.events import Events
from snnkit.backends.dynamics import Dynamics
from snnkit.backends.kernel import Gradients, Inputs
from snnkit.backends.operation import Operation, Tensors, addresses, dense, empty_gradients
from snnkit.functional.surrogate import StraightThrough

NARROW = 32  # outputs, up to which tables of sums beat lists of spikes


def unsupported(neuron: Dynamics, x: Tensor) -> str | None:
    """Why this neuron cannot be fused with a supported synapse, or None if it can."""
    return kernel.unsupported(neuron, x) if neuron.fires else "its output is not spikes"


def by_tables(spikes: Tensor, layer: nn.Linear) -> Tensor:
    """`layer(spikes)`, summed as `Narrow` sums it: the spikes drive neurons that repeat them."""
    settings = None, spikes.new_zeros(()), spikes.new_full((), 0.5), None, None
    relay = Dynamics(*settings, "none", True, StraightThrough())
    return Narrow(len(spikes), relay)(layer.weight, layer.bias, *Inputs.of(spikes, None, relay))[0]


class Narrow(Operation):
    """Maps (weight, bias, *Inputs) to `[T, B, outputs]`. Afterwards, `tally` counts the spikes."""

    description = "fused, so that the spikes never leave the cache"

    def __init__(self, steps: int, neuron: Dynamics) -> None:
        self.steps, self.neuron, self.tally = steps, neuron, abi.Tally()

    def _run(self, name: str, inputs: Inputs, tensors: Any, *gradients: Any) -> abi.Tally:
        synapses = abi.Synapses(tensors[0].shape[0], *addresses(tensors))
        call = abi.ReadoutCall(cpu.describe(inputs, self.steps, self.neuron), synapses, *gradients)
        library.get().run(name, inputs.x.dtype, call)
        return call.tally

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        weight, bias, layer = dense(inputs[0]), dense(inputs[1]), Inputs(*inputs[2:])
        output = weight.new_empty((self.steps, layer.x.shape[1], weight.shape[0]))
        self.tally = self._run("readout_forward", layer, (weight, bias, output))
        return [output], ()

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        layer = Inputs._make(map(dense, inputs[2:]))
        of_weights, gradients = empty_gradients(inputs[:2], wanted), Gradients(layer, wanted[2:])
        tensors = (dense(inputs[0]), None, dense(arriving[0]), None, *of_weights)
        self._run("readout_backward", layer, tensors, addresses(gradients.tensors))
        return *of_weights, *gradients.result()

    def plain(self, inputs: Any, kept: Any) -> Tensors:
        spikes = Inputs(*inputs[2:]).on_reference(self.steps, self.neuron, record=False).spikes
        return [F.linear(spikes.flatten(2), *inputs[:2])]


class Listed(Operation):
    """The same for a `sparse.SpikeList`, at any width: all three products follow the lists."""

    description = "fused, and all three products follow the spike lists"

    def __init__(self, steps: int, neuron: Dynamics, capacity: int, share: float) -> None:
        self.steps, self.neuron, self.tally = steps, neuron, abi.Tally()
        self.capacity, self.share = capacity, share

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        weight, bias, layer = inputs[0], inputs[1], Inputs(*inputs[2:])
        leading = (self.steps, layer.x.shape[1])
        listed, passed = (
            events.empty_bits(weight, math.prod(leading), weight.shape[1]) for _ in range(2)
        )
        described = cpu.describe(layer, self.steps, self.neuron)
        call = abi.ListCall(described, self.capacity, self.share, *addresses((listed, passed)))
        library.get().run("list_spikes", weight.dtype, call)
        self.tally = call.tally
        return [linear.product(Events(passed), weight, bias, leading)], (listed, passed)

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        (weight, bias), layer = inputs[:2], Inputs._make(map(dense, inputs[2:]))
        gradient, (listed, passed) = dense(arriving[0]), (Events(dense(bits)) for bits in kept)
        of_weights = linear.weight_gradients(passed, weight, bias, gradient, wanted[:2])
        if not any(wanted[2:]):
            return *of_weights, *[None] * len(layer)
        of_spikes = (linear.listed_gradient(listed, weight, gradient), None, None)
        return *of_weights, *cpu.backward(layer, self.steps, self.neuron, of_spikes, wanted[2:])

    def plain(self, inputs: Any, kept: Any) -> Tensors:
        spikes = Inputs(*inputs[2:]).on_reference(self.steps, self.neuron, record=False).spikes
        spikes = spikes.flatten(2)
        listed = Events(kept[0]).matrix(spikes.shape[2], spikes.dtype).reshape(spikes.shape)
        return [F.linear(spikes * listed, *inputs[:2])]
