"""Neurons that are recurrent through an `nn.Linear`, with the time loop in the kernel."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit.backends import dynamics, kernel
from snnkit.backends.cpu import abi, events, library, linear
from snnkit.backends.cpu import neuron as cpu
from snnkit.backends.cpu.events import Events
from snnkit.backends.dynamics import Dynamics, Result, State
from snnkit.backends.kernel import Gradients, Inputs
from snnkit.backends.operation import Operation, Tensors, addresses, dense, empty


def unsupported(neuron: Dynamics, x: Tensor) -> str | None:
    """Why the kernel cannot run this recurrent neuron on `[T, B, N]`, or None if it can."""
    layer = neuron.feedback
    if not isinstance(layer, nn.Linear) or x.dim() != 3 or layer.out_features != x.shape[2]:
        return f"the neuron is recurrent through a module, {type(layer).__name__}"
    return linear.unsupported(layer, x) or kernel.unsupported(neuron._replace(feedback=None), x)


def integrate(x: Tensor, steps: int, state: State | None, neuron: Dynamics, record: bool) -> Result:
    """`reference.integrate`, for a neuron and tensor that the kernel supports."""
    layer: Any = neuron.feedback
    if state is not None:
        first = F.linear(state.spikes, layer.weight, layer.bias)
    else:
        first = x.new_zeros(x.shape[1:]) if layer.bias is None else layer.bias.expand(x.shape[1:])
    operation = _Recurrent(steps, neuron._replace(feedback=None), record)
    return Result(*operation(layer.weight, layer.bias, first, *Inputs.of(x, state, neuron)))


class _Recurrent(Operation):
    """Maps (weight, bias, the feedback at step 0, *Inputs) to a `Result`."""

    def __init__(self, steps: int, neuron: Dynamics, record: bool) -> None:
        self.steps, self.neuron, self.record, self.fired = steps, neuron, record, 0

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        synapses, layer = [dense(tensor) for tensor in inputs[:3]], Inputs(*inputs[3:])
        z, u, i = kernel.empty_result(layer.x, self.steps, self.record)
        drive = empty(z, z.shape)
        neurons = abi.NeuronCall(cpu.describe(layer, self.steps, self.neuron), addresses((u, i, z)))
        call = abi.RecurrentCall(neurons, *addresses((*synapses, drive)))
        library.get().run("recurrent_forward", z.dtype, call)
        found: Any = events.scan(z, z.shape[2], limit=z.numel())
        spikes, self.fired = found
        return (z, u, i), (drive, spikes.bits)

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        (weight, bias), (drive, bits) = map(dense, inputs[:2]), map(dense, kept)
        layer = Inputs(drive, *map(dense, inputs[4:]))
        gradients, (given, held) = Gradients(layer, (True, *wanted[4:])), kernel.packed(arriving)
        described = cpu.describe(layer, self.steps, self.neuron)
        neurons = abi.NeuronCall(described, addresses(given), held, addresses(gradients.tensors))
        call = abi.RecurrentCall(neurons, weight.data_ptr())
        library.get().run("recurrent_backward", drive.dtype, call)

        results: Any = gradients.result()
        of_drive, *of_the_rest = results
        earlier = Events(bits[: -drive.shape[1]])  # each step's spikes drive the next step
        later = of_drive[1:].flatten(0, 1)
        if len(later) and self.fired <= linear.event_limit(len(later), weight):
            of_weights = linear.weight_gradients(earlier, weight, bias, later, wanted[:2])
        else:
            of_weight = later.t() @ earlier.matrix(len(weight), later.dtype) if wanted[0] else None
            of_weights = of_weight, later.sum(0) if wanted[1] else None
        of_x = of_drive.sum_to_size(inputs[3].shape) if wanted[3] else None
        return *of_weights, of_drive[0].clone() if wanted[2] else None, of_x, *of_the_rest

    def plain(self, inputs: Any, kept: Any) -> Tensors:
        (weight, bias, fed_back), layer = inputs[:3], Inputs(*inputs[3:])
        neuron = Dynamics._make((*layer[4:], *self.neuron[4:]))
        rest = torch.zeros_like(layer.x[0])
        state = State._make(rest if field is None else field for field in layer[1:4])
        states = []
        for x in layer.x.expand(self.steps, -1, -1):
            state = dynamics.step(x + fed_back, state, neuron)
            fed_back = F.linear(state.spikes, weight, bias)
            states.append(state)
        u, i, z = map(torch.stack, zip(*states))
        return z, u, i
