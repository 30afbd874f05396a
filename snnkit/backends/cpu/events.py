"""Where a tensor is not zero, at one bit a number, and which synapses can make use of that."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, NamedTuple, Sequence

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends.cpu import abi, library
from snnkit.backends.cpu.half import Half
from snnkit.backends.operation import autocast, dense

INDEX_LIMIT = 2**31  # indices within one row are 32-bit numbers; wider layers stay with torch
VISITED = "only the events in its input are visited"
_FLOATS = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
_METHODS_OF = {
    nn.Linear: attrgetter("__call__", "forward"),
    nn.Conv2d: attrgetter("__call__", "forward", "_conv_forward"),
}
_USUAL_METHODS = {kind: methods_of(kind) for kind, methods_of in _METHODS_OF.items()}


class Unsupported(Exception):
    """A kernel cannot run this input. The message says why, for `explain`."""


def require(condition: object, reason: str = "an ordinary layer") -> None:
    """Raise `Unsupported` unless `condition` holds."""
    if not condition:
        raise Unsupported(reason)


class Events(NamedTuple):
    """The events of a matrix. `values` is the matrix itself, or None if every event is a 1."""

    bits: Tensor  # [rows, words of 64 bits]
    values: Tensor | None = None

    def struct(self, width: int) -> abi.Events:
        """The kernels' description of these events."""
        values = None if self.values is None else self.values.data_ptr()
        return abi.Events(self.bits.shape[0], width, self.bits.data_ptr(), values)

    def counts(self) -> Tensor:
        """The number of events in each row."""
        ones = torch.tensor([bin(byte).count("1") for byte in range(256)], device="cpu")
        return ones[self.bits.view(torch.uint8).long()].sum(1)

    def matrix(self, width: int, dtype: torch.dtype) -> Tensor:
        """The matrix again, `[rows, width]`."""
        if self.values is not None:
            return self.values.reshape(-1, width)
        masks = torch.tensor([1 << bit for bit in range(8)], dtype=torch.uint8, device="cpu")
        bits = self.bits.view(torch.uint8).unsqueeze(2) & masks
        return bits.flatten(1)[:, :width].bool().to(dtype)


def empty_bits(like: Tensor, rows: int, width: int) -> Tensor:
    """Memory for the bits of a `[rows, width]` matrix."""
    return like.new_empty((rows, -(-width // 64)), dtype=torch.int64)


def scan(
    x: Tensor, width: int, limit: float, offset: Tensor | None = None
) -> tuple[Events, int] | None:
    """The events of `x - offset`, as rows of `width`, and their number; None above `limit`."""
    if limit < 0:
        return None
    x = dense(x.detach() if offset is None else x.detach() - offset)
    events = Events(empty_bits(x, x.numel() // width, width), x)
    call = abi.ScanCall(events.struct(width), int(limit))
    library.get().run("scan", x.dtype, call)
    if call.count > limit:
        return None
    return Events(events.bits) if call.binary else events, call.count


def of(x: Tensor, width: int) -> tuple[Events, int]:
    """`scan`, with no limit."""
    found = scan(x, width, limit=x.numel())
    assert found is not None
    return found


def unsupported_input(x: Tensor) -> str | None:
    """Why no kernel can read `x`, or None if they can."""
    if _checks.is_traced(x) or _checks.has_tangents():
        return "the call is traced or transformed"
    if not (x.is_cpu and x.dtype in _FLOATS and x.layout == torch.strided and x.numel()):
        return "the kernels need a plain tensor of floats on a CPU"
    return library.problem()


def unsupported_weights(weights: Sequence[Any], x: Tensor, half: Half = None) -> str | None:
    """Why no synapse kernel can apply this weight and bias to `x` as torch would, or None.

    With `half`, `x` is float32 that stands for that format.
    """
    return unsupported_input(x) or _misfit(weights[0], weights[1], x, half)


def _misfit(weight: Tensor, bias: Tensor | None, x: Tensor, half: Half) -> str | None:
    dtype, cast = x.dtype, autocast()
    if dtype not in (torch.float32, torch.float64) or cast not in (None, half):
        return "these kernels need float32 or float64, or the format of autocast"
    dtypes = (dtype, half) if cast else (half or dtype,)
    for tensor in (weight,) if bias is None else (weight, bias):
        plain = type(tensor) in (nn.Parameter, Tensor) and tensor.layout == torch.strided
        if not (plain and tensor.is_cpu and tensor.dtype in dtypes and tensor.numel()):
            return "the input and the weights are not plain tensors of one dtype"
    if weight.numel() >= INDEX_LIMIT or (bias is not None and bias.shape != weight.shape[:1]):
        return "the weights are too large, or do not fit the bias"
    return None


def computes_as(layer: nn.Module, kind: type) -> bool:
    """Whether `layer` runs torch's code for `kind`, be it pruned, parametrised or quantised."""
    same = isinstance(layer, kind) and _METHODS_OF[kind](type(layer)) == _USUAL_METHODS[kind]
    return same and _checks.only_reweighted(layer)


def weights(layer: nn.Module, kind: type, x: Tensor, half: Half = None) -> tuple[Tensor, Any]:
    """The weight and the bias of `layer`, if a kernel can apply them to `x`."""
    require(computes_as(layer, kind), "the layer has a hook or its own forward")
    weight, bias = _checks.weights_of(layer)
    require(kind is not nn.Linear or weight.shape[1:] == x.shape[-1:])
    reason = _misfit(weight, bias, x, half)
    if reason:
        raise Unsupported(reason)
    return weight, bias
