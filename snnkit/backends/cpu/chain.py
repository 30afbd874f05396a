"""Dense synapses and neurons, one after another, as a single node of autograd.

It runs the same kernels as the layers would alone. At a small batch, entering and leaving a node
for each of them takes longer than they do.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from torch import Tensor

from snnkit import _checks
from snnkit.backends import kernel
from snnkit.backends.cpu import linear, neuron, readout
from snnkit.backends.cpu.half import in_half, round_to
from snnkit.backends.operation import Operation, Tensors
from snnkit.backends.tracer import Step


class Link(NamedTuple):
    """A synapse, neurons with constant settings, or such neurons and a narrow synapse."""

    step: Step | None
    name: str  # of the neuron
    weights: slice  # the places of the weight and the bias, if it has them, among the inputs

    @property
    def only_neurons(self) -> bool:
        return self.weights.start == self.weights.stop

    @property
    def fires(self) -> bool:
        return self.step is not None and self.step.graph.fires

    def arguments(self, x: Any, inputs: Sequence[Any], constants: bool = True) -> tuple[Any, ...]:
        """The inputs of its own operation, from the chain's; or which of them are wanted."""
        step, weights = self.step, inputs[self.weights]
        if step is None:
            return x, *weights
        settings = step.settings if constants else [None] * len(step.settings)
        return *weights, x, *[None] * step.graph.fields, *settings

    def gradients(self, found: Tensors) -> tuple[Tensor | None, Tensors]:
        """Of the gradients of those arguments, that of `x` and those of the weights."""
        count = self.weights.stop - self.weights.start
        return (found[count], found[:count]) if self.step else (found[0], found[1:])

    def output(self, outputs: Any) -> Tensor:
        return outputs[self.step.graph.output if self.step and self.only_neurons else 0]


class _Call(NamedTuple):
    operation: Operation
    kept: slice  # the places of its input and its own tensors among those that the chain keeps


class Chain(Operation):
    """Maps (x, weight, bias, weight, bias, ...) to the last link's output.

    The first link is a synapse. With `counts`, `rates` then has each neuron's firing rate or None.
    """

    takes_weights = True

    def __init__(
        self, links: Sequence[Link], steps: int, options: linear.Options, counts: bool
    ) -> None:
        self.links, self.steps, self.options, self.counts = links, steps, options, counts
        self.calls: list[_Call] = []
        self.rates: list[Tensor | None] = []

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        x, half = inputs[0], self.options.half
        kept: list[Tensor | None] = []
        for link in self.links:
            inner = self._operation(link, x, inputs)
            operation = inner if link.only_neurons else in_half(half, inner, 0 if link.step else 1)
            outputs, own = operation.forward(*link.arguments(x, inputs))
            start, output = len(kept), link.output(outputs)
            kept += [None if operation.forgets_input or not self.calls else x, *own]
            self.calls.append(_Call(operation, slice(start, len(kept))))
            if link.step:
                self._observe(link, inner, x, output)
            graded = link.only_neurons and not link.fires
            x = round_to(half, output, in_place=True) if graded else output
        self.forgets_input = self.calls[0].operation.forgets_input
        return [x], kept

    def _operation(self, link: Link, x: Tensor, inputs: Any) -> Operation:
        step, half = link.step, self.options.half
        if step is None:
            options = linear.Options(half=half) if self.calls else self.options
            return linear.choose(inputs[link.weights.start], x, options) or linear.Dense(half)
        layer = kernel.Layer(step.graph, step.numbers, self.steps, x, (), ())
        if link.only_neurons:
            return kernel.Neurons(neuron.forward, neuron.backward, layer, record=False)
        return readout.Narrow(layer, half)

    def _observe(self, link: Link, operation: Operation, x: Tensor, output: Tensor) -> None:
        fused = operation.tally if isinstance(operation, readout.Narrow) else None
        if fused is None or fused.non_finite:
            _checks.finite(f"The input of {link.name}", x)
        if self.counts and fused:
            self.rates.append(x.new_tensor(fused.fired / (self.steps * x.shape[1:].numel())))
        elif self.counts:
            self.rates.append(output.mean() if link.fires else None)

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        found: list[Tensor | None] = [None] * len(inputs)
        gradient = arriving[0]
        for link, call in zip(reversed(self.links), reversed(self.calls)):
            x, *own = kept[call.kept]
            arguments = link.arguments(inputs[0] if x is None else x, inputs)
            of_x = wanted[0] or call is not self.calls[0]
            asked = link.arguments(of_x, wanted, constants=False)
            given = [gradient]
            if link.step and link.only_neurons:
                given = [None] * link.step.graph.fields
                given[link.step.graph.output] = round_to(self.options.half, gradient, in_place=True)
            gradients = call.operation.backward(arguments, own, given, asked)
            gradient, found[link.weights] = link.gradients(gradients)
        return gradient, *found[1:]

    def plain(self, inputs: Any, kept: Any) -> Tensors:
        x = inputs[0]
        for link, call in zip(self.links, self.calls):
            seen, *own = kept[call.kept]
            if call is not self.calls[0]:  # the values that the kernels saw, and torch's gradient
                x = x - x.detach() if seen is None else seen + (x - x.detach())
            x = link.output(call.operation.plain(link.arguments(x, inputs), own))
        return [x]
