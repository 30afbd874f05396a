"""Back ends compute a neuron over a whole sequence. The tensor picks one, by a fixed rule."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Iterator

from torch import Tensor

from snnkit import _checks
from snnkit.backends import cpu, library, reference
from snnkit.backends.reference import Dynamics, Result
from snnkit.state import State


class _Choice(threading.local):
    def __init__(self) -> None:
        self.forced: str | None = None
        self.dense = False


_choice = _Choice()


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Force a back end in this thread: "reference", "cpu" or "triton".

    Where it cannot do the work, an error says why.

    >>> with backend("reference"):
    ...     spikes = sk.LIF(0.9)(torch.rand(25, 8, 100))
    """
    _checks.one_of("The back end", name, ("reference", "cpu", "triton"))
    if name == "triton":
        raise _refusal(name, "this version has no Triton kernels, and CUDA uses the reference loop")
    if name == "cpu" and library.problem():
        raise _refusal(name, library.problem())
    before, _choice.forced = _choice.forced, name
    try:
        yield
    finally:
        _choice.forced = before


@contextmanager
def dense_synapses() -> Iterator[None]:
    """In this thread, keep the fused neurons but compute synapses as dense products."""
    before, _choice.dense = _choice.dense, True
    try:
        yield
    finally:
        _choice.dense = before


def events_allowed() -> bool:
    """Whether synapses may use the event-driven CPU kernels."""
    return not _choice.dense and _choice.forced in (None, "cpu")


def _refusal(name: str, reason: str | None) -> RuntimeError:
    return RuntimeError(
        f'The "{name}" back end cannot run: {reason}. '
        'Leave out backend(...) to let snnkit choose, or use backend("reference").'
    )


def default_name(device: str = "cpu") -> str:
    """The back end that built-in neurons get on this kind of device."""
    return _choice.forced or ("cpu" if device == "cpu" and not library.problem() else "reference")


def fall_back(reason: str) -> None:
    """Allow the reference loop, unless the user forced another back end."""
    if _choice.forced not in (None, "reference"):
        raise _refusal(str(_choice.forced), reason)


def integrate(x: Tensor, steps: int, state: State | None, neuron: Dynamics, record: bool) -> Result:
    """`reference.integrate`, on the fastest back end that covers this neuron and tensor."""
    if _choice.forced != "reference":
        obstacle = cpu.obstacle(x, neuron)
        if obstacle is None:
            return cpu.integrate(x, steps, state, neuron, record)
        fall_back(obstacle)
    return reference.integrate(x, steps, state, neuron, record)
