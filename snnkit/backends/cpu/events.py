"""Where a tensor is not zero, at one bit a number, and which synapses can make use of that."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends.cpu import abi, library
from snnkit.backends.cpu.half import Half
from snnkit.backends.operation import autocast, dense

INDEX_LIMIT = 2**31  # places within one row are 32-bit numbers; wider layers stay with torch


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
    x: Tensor, width: int, limit: float, background: Tensor | None = None
) -> tuple[Events, int] | None:
    """The events of `x - background`, as rows of `width`, and their number; None above `limit`."""
    if limit < 0:
        return None
    x = dense(x.detach() if background is None else x.detach() - background)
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


def unsupported(layer: nn.Linear | nn.Conv2d, x: Tensor, half: Half = None) -> str | None:
    """Why no synapse kernel can compute `layer(x)` as torch would, or None.

    With `half`, the caller rounds to that format and widens the weights.
    """
    if _checks.kind_of(layer) not in (nn.Linear, nn.Conv2d) or not _checks.is_untouched(layer):
        return "the layer has a hook, a parametrisation or its own forward"
    return unsupported_weights([layer.weight, layer.bias], x, half)


def unsupported_weights(weights: Sequence[Any], x: Tensor, half: Half = None) -> str | None:
    """The same, for the weight and the bias of one layer after another."""
    if _checks.is_traced(x) or _checks.has_tangents():
        return "the call is traced or transformed"
    dtype = x.dtype
    if not x.is_cpu or dtype not in (torch.float32, torch.float64) or (autocast() and not half):
        return "these kernels need float32 or float64 on a CPU, without autocast"
    for tensor in [x, *(w for w in weights if w is not None)]:
        plain = type(tensor) in (nn.Parameter, Tensor) and tensor.layout == torch.strided
        if not (plain and tensor.is_cpu and tensor.dtype in (dtype, half) and tensor.numel()):
            return "the input and the weights are not plain tensors of one dtype"
    for weight, bias in zip(weights[::2], weights[1::2]):
        if weight.numel() >= INDEX_LIMIT or (bias is not None and bias.shape != weight.shape[:1]):
            return "the weights are too large, or do not fit the bias"
    return library.problem()
