"""float16 and bfloat16 for kernels that compute in float32: the values are rounded, but stay wide.

A half-precision synapse rounds its input, weights and output, and the gradient of each. Torch too
sums in float32 in between, so only the order of summation differs.
"""

from __future__ import annotations

from typing import Any, Optional, Sequence

import torch
from torch import Tensor

from snnkit.backends.cpu import abi, library
from snnkit.backends.operation import Operation, Tensors, dense, empty, needs_autograd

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
    result = x if in_place else empty(x, x.shape)
    call = abi.RoundCall(FORMATS[half], x.numel(), x.data_ptr(), result.data_ptr())
    library.get().run("round_all", torch.float32, call)
    return result


def in_half(half: Half, operation: Operation, place: int = 1) -> Operation:
    """A synapse's operation in that format, if there is one. Input number `place` is its weight."""
    return operation if half is None else _InHalf(operation, half, place)


class _InHalf(Operation):
    """It rounds the weight, the bias and the output, and their gradients. Its input is rounded."""

    def __init__(self, inner: Operation, half: torch.dtype, place: int) -> None:
        self.inner, self.half, self.place = inner, half, place
        self.forgets_input, self.description = inner.forgets_input, inner.description
        self.takes_weights = inner.takes_weights

    def _rounded(self, inputs: Any, left_to_kernel: bool) -> list[Any]:
        inputs, (weight, bias) = list(inputs), inputs[self.place : self.place + 2]
        inputs[self.place] = round_to(None if left_to_kernel else self.half, weight.float())
        inputs[self.place + 1] = None if bias is None else round_to(self.half, bias.float())
        return inputs

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        (output,), kept = self.inner.forward(*self._rounded(inputs, self.inner.rounds_weight))
        return [round_to(self.half, output, in_place=True)], kept

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        inner, gradient = self.inner, round_to(self.half, arriving[0], in_place=True)
        inputs = self._rounded(inputs, inner.rounds_weight and not wanted[0])
        found = list(inner.backward(inputs, kept, [gradient], wanted))
        for place in range(self.place + inner.rounds_weight, self.place + 2):
            found[place] = round_to(self.half, found[place], in_place=True)
        return found

    def plain(self, inputs: Any, kept: Any) -> Tensors:
        inputs, pair = list(inputs), slice(self.place, self.place + 2)
        inputs[pair] = [None if w is None else w.to(self.half).float() for w in inputs[pair]]
        return [y if y is None else y.to(self.half).float() for y in self.inner.plain(inputs, kept)]


def rounded(half: Half, *tensors: Tensor | None, how: str = "copy") -> Any:
    """`x.to(half).float()` for each tensor, in one pass each way. Gradients are overwritten.

    `how` is "copy", "in place", or "gradient" for values that are rounded already.
    """
    if half is None:
        return tensors
    wide = [None if x is None else x.float() for x in tensors]
    if how == "copy" and not any(x is not None and x.requires_grad for x in wide):
        return [round_to(half, x) for x in wide]
    return _Rounded.apply(half, how, *wide)


class _Rounded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, half: torch.dtype, how: str, *tensors: Tensor | None) -> Tensors:
        ctx.half = half
        ctx.set_materialize_grads(False)
        if how != "gradient":
            tensors = tuple(round_to(half, x, how == "in place") for x in tensors)
        wanted = ctx.needs_input_grad[2:]
        ctx.mark_non_differentiable(
            *(x for x, w in zip(tensors, wanted) if x is not None and not w)
        )
        return tensors

    @staticmethod
    def backward(ctx: Any, *arriving: Tensor | None) -> Tensors:
        if needs_autograd(arriving):
            return None, None, *(None if g is None else g.to(ctx.half).float() for g in arriving)
        return None, None, *(round_to(ctx.half, g, in_place=True) for g in arriving)
