"""Carry a `Request` through a user's own module, whose `forward` has no argument for it.

For the length of that one call, a tape is active in the calling thread. The neurons and networks
inside the module read the request from it, and add what they recorded.
"""

from __future__ import annotations

import threading
from typing import Callable, NamedTuple, TypeVar

from snnkit.neurons.recording import Recorded, Request

T = TypeVar("T")


class Tape(NamedTuple):
    request: Request
    recorded: Recorded


class _Active(threading.local):
    def __init__(self) -> None:
        self.tape: Tape | None = None


_active = _Active()


def current() -> Tape | None:
    """The active tape, if there is one."""
    return _active.tape


def call_with(tape: Tape | None, function: Callable[..., T], *args: object, **kwargs: object) -> T:
    """Call `function` with `tape` active, or with none."""
    outer, _active.tape = _active.tape, tape
    try:
        return function(*args, **kwargs)
    finally:
        _active.tape = outer
