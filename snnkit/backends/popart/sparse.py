"""Spike lists under PopTorch: the two ops of `ops/ipu/sparse.cpp`."""

from __future__ import annotations

from torch import Tensor

from snnkit.backends.popart import ops


def make_lists(spikes: Tensor, margins: Tensor, slots: int) -> Tensor:
    """From `[T, B, N]` to `[T, B, slots + 2]`: ids, the number that fired, and the number in use.

    The largest margins are listed. One above 0 is a spike, and the lowest float32 is never listed.
    """
    shape = (*spikes.shape[:2], slots + 2)
    return ops.call("SpikeList", [spikes.float(), margins], shapes=[shape], slots=[slots])[0]


def product(lists: Tensor, weight: Tensor) -> Tensor:
    """The listed spikes times a linear layer's weight, summed in float32."""
    return ops.call("ListProduct", [lists, weight], shapes=[(*lists.shape[:2], len(weight))])[0]
