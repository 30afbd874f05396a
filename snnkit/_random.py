"""Seed a block of code without disturbing the random numbers of the program around it."""

from __future__ import annotations

import hashlib
import os
import threading
from contextlib import contextmanager
from typing import Iterator

import torch

from snnkit import _checks

MAX_SEED = 2**64 - 1  # the largest that torch takes

_lock = threading.RLock()


def _renew_lock() -> None:
    """In a forked process, the thread that held the lock is gone."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_renew_lock)


def derive(seed: int, *purpose: object) -> int:
    """An independent seed for each purpose, such as ("step", 12)."""
    digest = hashlib.sha256(repr((seed, *purpose)).encode()).digest()
    return int.from_bytes(digest[:7], "big")


def shuffled(values: torch.Tensor, seed: int) -> torch.Tensor:
    """`values` in a random order that depends on `seed` alone."""
    order = torch.randperm(len(values), generator=torch.Generator().manual_seed(seed))
    return values[order.to(values.device)]


@contextmanager
def seeded(seed: int | None, device: torch.device | None = None) -> Iterator[None]:
    """Seed the generators of the CPU and `device`, and restore them after. None seeds nothing.

    All threads share those generators, so only one thread at a time is inside such a block.
    """
    generators = [] if seed is None else generators_of(device)
    with _lock:
        saved = [generator.get_state() for generator in generators]
        try:
            for generator in generators:
                generator.manual_seed(_checks.whole_number("seed", seed, 0, MAX_SEED))
            yield
        finally:
            for generator, state in zip(generators, saved):
                generator.set_state(state)


def generators_of(device: torch.device | None) -> list[torch.Generator]:
    """The global generators of the CPU and of `device`."""
    generators = [torch.default_generator]
    if device is not None and device.type == "cuda":
        torch.cuda.init()
        index = torch.cuda.current_device() if device.index is None else device.index
        generators.append(torch.cuda.default_generators[index])
    if device is not None and device.type == "mps":
        generators.append(torch.mps._get_default_mps_generator())
    return generators
