"""Kernels that follow one another, as a single node of autograd.

Each kernel runs as soon as it is added, outside autograd. `close` then makes the node, whose
backward pass goes through them in reverse. At a small batch, a node for each kernel would take
longer than the kernels do.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor

from snnkit.backends.cpu.half import Half, InHalf, rounded
from snnkit.backends.operation import Operation, Tensors, all_dense, dense, with_values


class Chain(Operation):
    """Operations on a sequence, of which `x` is the latest value.

    In `half` precision, `x` stays in float32, and holds values of that format.
    """

    def __init__(self, x: Tensor, half: Half) -> None:
        self.half, self.x = half, dense(rounded(half, x))
        self.unread: list[int] = []
        self._source: Tensor | None = x
        # Each operation, where its further inputs are, and where its x and what it keeps are.
        self._links: list[tuple[Operation, slice, slice]] = []
        self._inputs: list[Any] = [self.x]
        self._kept: list[Tensor | None] = []

    def add(self, operation: Operation, *inputs: Any, exact: bool = False) -> None:
        """Run `operation(x, *inputs)`, which gives a tensor. If `exact`, it needs no rounding."""
        x, first, given = self.x, not self._links, all_dense(inputs)
        # As in torch, a first synapse reads its weight again only for the gradient of x.
        reads_weight = not first or x.requires_grad or len(inputs) > 2
        if self.half:
            operation = InHalf(operation, self.half, exact, reads_weight)
        (self.x,), kept = operation.forward(x, *given)
        if first:
            learns = [w is not None and w.requires_grad for w in (x, *inputs)]
            if not (torch.is_grad_enabled() and any(learns)):
                self._inputs, self._source = [self.x], None  # autograd starts later, if at all
                return
            self.forgets_input = operation.forgets_input

        start, kept_from = len(self._inputs), len(self._kept)
        self._inputs += given
        self._kept += [None if first or operation.forgets_input else x, *kept]
        end = len(self._inputs)
        self._links.append((operation, slice(start, end), slice(kept_from, len(self._kept))))
        if operation.has_weights:
            self.unread += [end - 1] if reads_weight and not self.half else [end - 2, end - 1]

    def close(self) -> Tensor:
        """`x` as a tensor of its format, with its past in autograd."""
        x = self.x
        if self._links:
            (x,) = self.apply(self._inputs)
        elif self._source is not None:
            return self._source
        return x.to(self.half) if self.half else x

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        found = [self.x], self._kept
        del self.x, self._source, self._inputs, self._kept  # only autograd should keep them alive
        return found

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        found: list[Tensor | None] = [None] * len(inputs)
        gradient = grads[0]
        for link in reversed(self._links):
            (operation, its_inputs, its_kept), first = link, link is self._links[0]
            x, *own = kept[its_kept]
            arguments = inputs[0] if first else x, *inputs[its_inputs]
            asked = wanted[0] or not first, *wanted[its_inputs]
            gradient, *found[its_inputs] = operation.backward(arguments, own, [gradient], asked)
        found[0] = gradient
        return found

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        x = inputs[0]
        for number, (operation, its_inputs, its_kept) in enumerate(self._links):
            seen, *own = kept[its_kept]
            x = with_values(x, seen) if number else x
            (x,) = operation.reference([x, *inputs[its_inputs]], own)
        return [x]
