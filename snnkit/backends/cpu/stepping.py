"""A neuron's kernel for a single step, outside autograd."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit.backends import kernel, noise, whole_numbers
from snnkit.backends.cpu import library
from snnkit.backends.cpu.neuron import describe, with_addresses
from snnkit.backends.operation import dense
from snnkit.backends.reference import AnyState
from snnkit.backends.tracer import Step


class Stepper:
    """Advances a traced `step` on inputs `[B, ...]` like `x`. It is described only once."""

    def __init__(self, step: Step, x: Tensor) -> None:
        graph, self.step, self.shape, self.dtype = step.graph, step, x.shape, x.dtype
        self.sample = x.shape[1:]
        self.like = like = x.new_empty(()).expand(1, *x.shape)
        self.settings = [dense(kernel.without_gaps(s.detach(), like)) for s in step.settings]
        settings = self.settings + [like] * graph.sequences
        self.described = describe(kernel.Layer(graph, step.numbers, 1, like, (), settings))
        # Where each of the graph's fields is in the state, if the step reads it.
        present = [index for index, dtype in enumerate(step.dtypes) if dtype]
        needed = graph.carried | {step.feedback.field} if step.feedback else graph.carried
        self.read = [(k, present[k]) for k in needed]
        self.all_alike = tuple(step.dtypes) == (x.dtype,) * graph.fields
        self.largest = whole_numbers.largest_start(step, x.dtype, 1)
        nodes, results = graph.forward
        self.copy_of_x = results.index(0) if nodes[0] == ("x", 0) and 0 in results else None

    def _fits(self, x: Any, dtype: torch.dtype, learning: bool) -> bool:
        alike = type(x) is Tensor and x.is_cpu and x.dtype is dtype and x.shape == self.shape
        return alike and x.is_contiguous() and not (x.is_neg() or (learning and x.requires_grad))

    def __call__(self, x: Tensor, state: AnyState, owns_input: bool) -> tuple[Tensor, Any] | None:
        """The output and the next state, or None for tensors that need more care.

        If it `owns_input`, that stands for a field which would be its copy.
        """
        graph, _, _, dtypes, rests_at_zero, feedback, draws, _ = self.step
        learning, dtype = torch.is_grad_enabled(), self.dtype
        at_zero = state is None and rests_at_zero and not feedback
        known = at_zero or getattr(state, "_fields", None) == dtypes._fields
        if not (known and self._fits(x, dtype, learning)):
            return None
        before: list[Any] = [None] * graph.fields
        for field, index in () if at_zero else self.read:
            before[field] = state[index]
            if not self._fits(before[field], dtypes[index], learning):
                return None
        if not self.all_alike:
            if whole_numbers.size_of(before) > self.largest:
                return None
            before = [value if value is None else value.type(dtype) for value in before]
        if feedback:
            x, owns_input = x + F.linear(before[feedback.field], *feedback[1:]), True

        reused = self.copy_of_x if owns_input else None
        after: Any = [None if k == reused else torch.empty_like(x) for k in range(graph.fields)]
        inputs = x, *before, *self.settings, *(noise.drawn(draws, self.like, 1) if draws else ())
        call = with_addresses(self.described, inputs, after)
        library.get().run("neuron_forward", dtype, call)
        if not call.finite:
            return None
        if reused is not None:
            after[reused] = x
        if self.all_alike:
            return after[graph.output], dtypes._make(after)
        values = iter(after)
        fields = [kind and next(values).type(kind) for kind in dtypes]
        return after[graph.output], dtypes._make(fields)
