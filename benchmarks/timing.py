"""Measure time and memory."""

from __future__ import annotations

import ctypes
import platform
import time
from typing import Any, Callable

import torch
from torch import Tensor, nn

ROUNDS = 10


def keep_freed_memory() -> None:
    """Stop glibc from returning memory, which doubles JAX's small steps in some runs."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_max = -1, -2, -4  # as in malloc.h
        for option, value in ((trim_threshold, 2**31 - 1), (top_pad, 2**27), (mmap_max, 0)):
            ctypes.CDLL(None).mallopt(option, value)


def interleaved(
    steps: dict[str, Callable[[int], Any]], least: int, turn: float = 0.15
) -> dict[str, list[float]]:
    """Time each step(count) at least `least` times. They take turns of at least `turn` seconds."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(ROUNDS):
        for name, step in steps.items():
            # A quick one first takes an untimed step, to get the caches and threads to itself.
            if not times[name] or times[name][-1] < turn:
                step(0)
            taken: list[float] = []
            while len(taken) < least / ROUNDS or sum(taken) < turn:
                started = time.perf_counter()
                step(len(times[name]) + len(taken))
                taken.append(time.perf_counter() - started)
            times[name] += taken
    return times


def kept_bytes(net: nn.Module, forward: Callable[[], Tensor]) -> int:
    """The memory that autograd keeps for the backward pass, apart from the weights of `net`."""
    kept: dict[int, Tensor] = {}

    def keep(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.detach()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(keep, nn.Identity()):
        forward()
    weights = {weight.data_ptr() for weight in net.parameters()}
    return sum(x.untyped_storage().nbytes() for at, x in kept.items() if at not in weights)
