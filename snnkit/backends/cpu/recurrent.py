"""Neurons that are recurrent through an `nn.Linear`, with the time loop in the kernel."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit.backends import kernel
from snnkit.backends.cpu import abi, events, library, linear
from snnkit.backends.cpu.events import Events
from snnkit.backends.cpu.half import FORMATS, Half, round_to, rounded
from snnkit.backends.cpu.neuron import Neurons
from snnkit.backends.kernel import Layer
from snnkit.backends.operation import Tensors, addresses, autocast, empty, without_autocast
from snnkit.backends.tracer import Feedback


def unsupported(feedback: Feedback, fires: bool, x: Tensor) -> str | None:
    """Why the kernel cannot feed back through these weights on `[T, B, N]`, or None if it can."""
    if x.dim() != 3 or feedback.weight.shape != (x.shape[2], x.shape[2]):
        return "its recurrent weights are not square over the features of [time, batch, features]"
    half = _format(x) if fires else None  # spikes need no rounding
    return events.unsupported_weights(feedback[1:], x, half)


def _format(x: Tensor) -> Half:
    return autocast() if x.dtype == torch.float32 else None


class Recurrent(Neurons):
    """`Neurons` with further `inputs`: the weight, the bias, and the feedback at step 0."""

    def __init__(self, layer: Layer, record: bool = False) -> None:
        super().__init__(layer, record)
        self.format = _format(layer.x)

    def inputs(self, layer: Layer, feedback: Feedback) -> Tensors:
        x, before, half = layer.x, layer.state[feedback.field], self.format
        weight, bias = rounded(half, feedback.weight), rounded(half, feedback.bias)
        if before is not None:
            with without_autocast():
                first = rounded(half, F.linear(before, weight, bias))
        else:
            first = x.new_zeros(x.shape[1:]) if bias is None else bias.expand(x.shape[1:])
        return *layer.tensors, weight, bias, first

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        graph, (outputs, neurons) = self.layer.graph, self.forward_call(inputs[:-3])
        output: Any = kernel.by_field(graph, outputs)[graph.output]
        drive = empty(output)
        options = *addresses((*inputs[-3:], drive)), graph.fires, FORMATS[self.format]
        library.get().run("recurrent_forward", drive.dtype, abi.RecurrentCall(neurons, *options))
        found, self.fired = events.of(output, output.shape[2])
        return outputs, (drive, *found)

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        (x, *own, weight, bias, _), (drive, bits, values) = inputs, kept
        own = drive, *own
        gradients = kernel.empty_gradients(own, (True, *wanted[1:]))
        neurons = self.backward_call(own, grads, gradients)
        neurons.held = False  # though x may be, the drive is not
        call = abi.RecurrentCall(neurons, weight.data_ptr(), format=FORMATS[self.format])
        library.get().run("recurrent_backward", drive.dtype, call)

        results: Any = kernel.summed(self.layer.graph, own, gradients)
        of_drive, *of_the_rest = results
        # Each step's output drives the next step.
        earlier = Events(bits[: -drive.shape[1]], None if values is None else values[:-1])
        of_feedback = round_to(self.format, of_drive)
        later = of_feedback[1:].flatten(0, 1)
        # The dense product would first have to unpack the bits.
        limit = max(linear.event_limit(len(later), weight), later.numel() / 4)
        if len(later) and self.fired <= limit:
            of_weights = linear.weight_gradients(earlier, weight, bias, later, wanted[-3:-1])
        else:
            of_weight = later.t() @ earlier.matrix(len(weight), later.dtype) if wanted[-3] else None
            of_weights = of_weight, later.sum(0) if wanted[-2] else None
        of_x = of_drive.sum_to_size(x.shape) if wanted[0] else None
        return of_x, *of_the_rest, *of_weights, of_feedback[0].clone() if wanted[-1] else None

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        *own, weight, bias, first = inputs

        def feed_back(last: Tensor | None) -> Tensor:
            return rounded(self.format, first if last is None else F.linear(last, weight, bias))

        return self.outputs_among(self.layer.with_tensors(own).interpret(feed_back))
