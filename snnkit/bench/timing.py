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
    _wait_for(device)
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < repeats or time.perf_counter() < deadline:
        started = time.perf_counter()
        function()
        _wait_for(device)
        samples.append(time.perf_counter() - started)
    return Timing(tuple(samples))


def _wait_for(device: str | torch.device) -> None:
    """Calls to a CPU or an IPU return only when their work is done."""
    if str(device).startswith("cuda"):
        torch.cuda.synchronize(device)
    elif str(device).startswith("mps"):
        torch.mps.synchronize()
