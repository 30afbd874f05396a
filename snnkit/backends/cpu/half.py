"""float16 and bfloat16 for kernels that compute in float32: the values are rounded, but stay wide.

A half-precision synapse rounds its input, weights and output, and the gradient of each. Torch too
sums in float32 in between, so only the order of summation differs.
"""

from __future__ import annotations

from typing import Any, Optional, Sequence

import torch

from snnkit.backends.cpu import abi, library
from snnkit.backends.operation import Operation, Tensors, dense, empty, with_values

Half = Optional[torch.dtype]
FORMATS: dict[Half, int] = {None: 0, torch.bfloat16: 1, torch.float16: 2}  # as in ops/cpu/abi.h
_HAS_BFLOAT16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


def is_native(half: Half) -> bool:
    """Whether this processor multiplies in that format. Otherwise torch emulates it, slowly."""
    return half == torch.bfloat16 and _HAS_BFLOAT16


def round_to(half: Half, x: Any, in_place: bool = False) -> Any:
    """A float32 tensor's values in that format, outside autograd. Either may be None."""
    if half is None or x is None:
        return x
    x = dense(x)
    result = x if in_place else empty(x)
    call = abi.RoundCall(FORMATS[half], x.numel(), x.data_ptr(), result.data_ptr())
    library.get().run("round_all", torch.float32, call)
    return result


def rounded(half: Half, x: Any) -> Any:
    """The same inside autograd, where the gradient is rounded too."""
    return x if half is None or x is None else x.to(half).float()


class InHalf(Operation):
    """`operation`, rounded wherever torch would store a value narrow.

    That is its result, unless that is `exact`, its weights, and the gradients of both. If the
    backward pass `reads_weight`, the rounded weight is kept for it.
    """

    def __init__(self, operation: Operation, half: Half, exact: bool, reads_weight: bool) -> None:
        self.operation, self.exact, self.reads_weight = operation, exact, reads_weight
        self.forgets_input, self.has_weights = operation.forgets_input, operation.has_weights
        self.half = operation.half = half

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        half, copy = self.half, None
        if self.has_weights:
            weight, bias = _widened(inputs[-2:])
            if self.reads_weight or not self.operation.rounds_weight:
                weight = copy = round_to(half, weight)
            inputs = *inputs[:-2], weight, round_to(half, bias)
        (output,), kept = self.operation.forward(*inputs)
        return [output if self.exact else round_to(half, output, self.has_weights)], (copy, *kept)

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        copy, *own = kept
        if self.has_weights:
            weight, bias = _widened(inputs[-2:])
            inputs = *inputs[:-2], weight if copy is None else copy, bias
        found = list(self.operation.backward(inputs, own, grads, wanted))
        of_weights = (-1,) if self.operation.rounds_weight else (-2, -1)
        for index in (0, *of_weights) if self.has_weights else (0,):
            found[index] = round_to(self.half, found[index], in_place=True)
        return found

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        copy, *own = kept
        if self.has_weights:
            weight, bias = (rounded(self.half, w) for w in inputs[-2:])
            inputs = *inputs[:-2], weight if copy is None else with_values(weight, copy), bias
        return [rounded(self.half, y) for y in self.operation.reference(inputs, own)]


def _widened(weights: Tensors) -> list[Any]:
    return [None if weight is None else weight.detach().float() for weight in weights]
