"""What the CPU's and Triton's fused neurons share: their inputs, results and gradients."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple, Sequence

import torch
from torch import Tensor

from snnkit.backends import interpreter, noise, reference
from snnkit.backends.graph import Graph
from snnkit.backends.operation import Tensors, dense, empty
from snnkit.backends.reference import AnyState, Result, Steppable
from snnkit.backends.tracer import Step

_NOTHING = torch.empty(0, device="cpu")


class Layer(NamedTuple):
    """A layer of neurons over a sequence. A state of None is zero."""

    graph: Graph
    numbers: tuple[float, ...]
    steps: int
    x: Tensor  # [steps, B, ...], or [1, B, ...] if it is held
    state: Sequence[Tensor | None]
    settings: Sequence[Tensor]  # the last `graph.sequences` of them are [steps, B, ...]

    @classmethod
    def of(cls, neuron: Steppable, step: Step, x: Tensor, steps: int, state: AnyState) -> Layer:
        """The layer for a traced neuron, from `state` or else from rest."""
        if state is None and not step.rests_at_zero:
            state = reference.resting_state(neuron, x[0])
        fields: list[Tensor | None] = []
        if state is not None:
            fields = [value.to(x.dtype) for value, dtype in zip(state, step.dtypes) if dtype]
        fields += [None] * (step.graph.fields - len(fields))
        settings = [without_gaps(setting, x) for setting in step.settings]
        if step.draws:
            settings += noise.drawn(step.draws, x, steps)
        return cls(step.graph, step.numbers, steps, x, fields, settings)

    @property
    def tensors(self) -> Tensors:
        """What autograd knows as the inputs, in the order of `Graph.backward`."""
        return (self.x, *self.state, *self.settings)

    def without_tensors(self) -> Layer:
        """What an operation may keep: only autograd should keep tensors alive."""
        return Layer(self.graph, self.numbers, self.steps, _NOTHING, (), ())

    def with_tensors(self, tensors: Any) -> Layer:
        first = 1 + self.graph.fields
        return self._replace(x=tensors[0], state=tensors[1:first], settings=tensors[first:])

    def interpret(self, feed_back: Callable[[Tensor | None], Tensor] | None = None) -> list[Tensor]:
        """Each field over time, by torch. `feed_back` maps the last output or None to an input."""
        state = [torch.zeros_like(self.x[0]) if value is None else value for value in self.state]
        states: list[list[Tensor]] = []
        fixed = len(self.settings) - self.graph.sequences
        inputs = self.x.expand(self.steps, *self.x.shape[1:])
        for x, *now in zip(inputs, *self.settings[fixed:]):
            if feed_back:
                x = x + feed_back(state[self.graph.output] if states else None)
            state = interpreter.step(
                self.graph, x, state, [*self.settings[:fixed], *now], self.numbers
            )
            states.append(state)
        return [torch.stack(values) for values in zip(*states)]


def without_gaps(setting: Tensor, x: Tensor) -> Tensor:
    """A setting like `x`, whose axes that are not 1 are neighbours: see `spread`."""
    if setting.dtype != x.dtype or setting.device != x.device:
        setting = setting.to(x)
    if setting.dim() < 3:
        return setting
    shape = list(setting.shape)
    varied = [axis for axis, size in enumerate(shape) if size != 1]
    for axis in range(min(varied, default=0), max(varied, default=0)):
        shape[axis] = x.shape[axis - len(shape)]
    return setting.expand(shape)


def spread(setting: Tensor, x: Tensor) -> tuple[int, int]:
    """(count, inner), such that neuron n of a step has value number n // inner % count."""
    count = setting.numel()
    if count <= 1:
        return 1, 1
    ones = next(n for n, size in enumerate(reversed(setting.shape)) if size != 1)
    return count, max(math.prod(x.shape[x.dim() - ones :]), 1)


def by_field(graph: Graph, outputs: Tensors) -> Tensors:
    """An entry for each field, given either that or only the output's."""
    if len(outputs) == graph.fields:
        return outputs
    return [outputs[0] if field == graph.output else None for field in range(graph.fields)]


def empty_gradients(inputs: Any, wanted: Sequence[bool]) -> list[Tensor | None]:
    """Memory for the wanted gradients of `layer.tensors`. A setting's has a value per neuron."""
    x, rest = inputs[0], wanted[1 : len(inputs)]
    of_x = empty(x) if wanted[0] else None
    return [of_x, *[empty(x, x.shape[1:]) if want else None for want in rest]]


def summed(graph: Graph, inputs: Any, gradients: Tensors) -> list[Tensor | None]:
    """Those gradients, with each setting's summed over the neurons that share it."""
    first = 1 + graph.fields
    pairs = zip(gradients[first:], inputs[first:])
    return [*gradients[:first], *[g if g is None else g.sum_to_size(s.shape) for g, s in pairs]]


def compact(gradient: Tensor | None) -> Tensor | None:
    """A sequence's gradient for a kernel. After a sum over time, one step stands for all."""
    return dense(gradient[:1] if gradient is not None and gradient.stride(0) == 0 else gradient)


def as_result(step: Step, fields: Tensors, record: bool) -> Result:
    """A kernel's sequences under the names and in the dtypes of the neuron's state."""
    graph, dtypes = step.graph, step.dtypes
    found = [
        values if values is None or field in graph.differentiable else values.detach()
        for field, values in enumerate(fields)
    ]
    output, fires = found[graph.output], getattr(dtypes, "spikes", True) is not None
    assert output is not None
    if not record:
        return Result(output, fires, None, {})
    present = [(name, dtype) for name, dtype in zip(dtypes._fields, dtypes) if dtype]
    named = {name: x.to(dtype) for (name, dtype), x in zip(present, found) if x is not None}
    last = dtypes._make([named[name][-1] if name in named else None for name in dtypes._fields])
    return Result(output, fires, last, named)
