"""Where a tensor is not zero, at one bit a number, and which synapses can make use of that."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._checks import is_plain
from snnkit.backends.cpu import abi, library
from snnkit.backends.operation import dense

INDEX_LIMIT = 2**31  # places within one row are 32-bit numbers; wider layers stay with torch


class Events(NamedTuple):
    """The events of a matrix. `values` is the matrix itself, or None if every event is a 1."""

    bits: Tensor  # [rows, words of 64 bits]
    values: Tensor | None = None

    def struct(self, width: int) -> abi.Events:
        """The kernels' description of these events."""
        values = None if self.values is None else self.values.data_ptr()
        return abi.Events(self.bits.shape[0], width, self.bits.data_ptr(), values)

    def matrix(self, width: int, dtype: torch.dtype) -> Tensor:
        """The matrix again, `[rows, width]`."""
        if self.values is not None:
            return self.values.reshape(-1, width)
        masks = torch.tensor([1 << bit for bit in range(8)], dtype=torch.uint8, device="cpu")
        bits = self.bits.view(torch.uint8).unsqueeze(2) & masks
        return bits.flatten(1)[:, :width].bool().to(dtype)


def empty_bits(like: Tensor, rows: int, width: int) -> Tensor:
    """Room for the bits of a `[rows, width]` matrix."""
    return like.new_empty((rows, -(-width // 64)), dtype=torch.int64)


def scan(x: Tensor, width: int, limit: float) -> tuple[Events, int] | None:
    """The events of `x`, as rows of `width`, and their number; None if that is above `limit`."""
    if limit < 0:
        return None
    x = dense(x.detach())
    events = Events(empty_bits(x, x.numel() // width, width), x)
    call = abi.ScanCall(events.struct(width), int(limit))
    library.get().run("scan", x.dtype, call)
    if call.count > limit:
        return None
    return Events(events.bits) if call.binary else events, call.count


def is_usable(x: Tensor) -> bool:
    """Whether the synapse kernels can read `x`, and would compute in the format that torch does."""
    return (
        not _checks.is_traced(x)
        and x.is_cpu
        and x.dtype in (torch.float32, torch.float64)
        and x.layout == torch.strided
        and x.numel() > 0
        and not _is_autocast()
        and torch.autograd.forward_ad._current_level < 0
        and not library.problem()
    )


def _is_autocast() -> bool:
    try:
        return torch.is_autocast_enabled("cpu")
    except TypeError:  # before torch 2.4
        return torch.is_autocast_cpu_enabled()


def has_plain_weights(layer: Any, kind: type, x: Tensor) -> bool:
    """Whether `layer` is an untouched `kind` whose weights suit the usable tensor `x`."""
    if not is_plain(layer, kind):
        return False
    weight, bias = layer.weight, layer.bias
    return (
        all(
            type(p) in (nn.Parameter, Tensor)
            and p.is_cpu
            and p.dtype == x.dtype
            and p.layout == torch.strided
            for p in ((weight,) if bias is None else (weight, bias))
        )
        and weight.dim() == (2 if kind is nn.Linear else 4)
        and 0 < weight.numel() < INDEX_LIMIT
        and (bias is None or bias.shape == weight.shape[:1])
    )
