"""A timer that warms up, waits for the device and repeats."""

from __future__ import annotations

import statistics
import time
from typing import Callable, NamedTuple

import torch

from snnkit import _checks


class Timing(NamedTuple):
    """The seconds that each timed call took.

    >>> Timing((0.2, 0.1, 9.0)).seconds
    0.2
    """

    samples: tuple[float, ...]

    @property
    def seconds(self) -> float:
        """The median, which one disturbed call cannot move."""
        return statistics.median(self.samples)


def timer(
    function: Callable[[], object],
    *,
    device: str | torch.device = "cpu",
    seconds: float = 1.0,
    warmup: int = 2,
    repeats: int = 3,
) -> Timing:
    """Call `function` `warmup` times untimed, then time it for `seconds`, at least `repeats` times.

    A GPU only queues work, so the clock starts and stops when `device` is idle.

    >>> x = torch.rand(100, 100)
    >>> len(timer(lambda: x @ x, seconds=0.01, repeats=5).samples) >= 5
    True
    """
    if not callable(function):
        raise TypeError(
            f"timer needs a function, such as lambda: net(x), got {type(function).__name__}."
        )
    seconds = _checks.positive("seconds", seconds)
    repeats = _checks.whole_number("repeats", repeats)
    for _ in range(_checks.whole_number("warmup", warmup, least=0)):
        function()
    samples: list[float] = []
    began = now = _clock(device)
    while len(samples) < repeats or now - began < seconds:
        function()
        started, now = now, _clock(device)
        samples.append(now - started)
    return Timing(tuple(samples))


def _clock(device: str | torch.device) -> float:
    """The time at which the device is idle. Calls to a CPU or an IPU return only then."""
    if str(device).startswith("cuda"):
        torch.cuda.synchronize(device)
    elif str(device).startswith("mps"):
        torch.mps.synchronize()
    return time.perf_counter()
