"""Back ends compute a neuron over a whole sequence. The tensor picks one, by a fixed rule."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Iterator

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends import popart, reference, registered, triton
from snnkit.backends.cpu import library, recurrent
from snnkit.backends.cpu import neuron as cpu
from snnkit.backends.reference import Dynamics, Result, State


class _Choice(threading.local):
    def __init__(self) -> None:
        self.forced: str | None = None
        self.dense = False


_choice = _Choice()
_USUAL = {"cpu": "cpu", "cuda": "triton"}  # by kind of device; any other gets the reference loop


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Force a back end in this thread: "reference", "cpu" or "triton".

    Where it cannot do the work, an error says why.

    >>> with backend("reference"):
    ...     spikes = sk.LIF(0.9)(torch.rand(25, 8, 100))
    """
    _checks.one_of("The back end", name, ("reference", "cpu", "triton"))
    problem = _problem(name, "cuda" if name == "triton" and torch.cuda.is_available() else "cpu")
    if problem:
        raise _refusal(name, problem)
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
    return not _choice.dense and _choice.forced in (None, "cpu") and not _checks.on_ipu()


def _problem(name: str, device: str) -> str | None:
    if name == "triton":
        if device.startswith("cuda") and not torch.cuda.is_available():
            return "this torch finds no CUDA device"
        return triton.problem(torch.empty(0, device=device).device)  # "cuda" gains its index
    return library.problem() if name == "cpu" else None


def _refusal(name: str, reason: str) -> RuntimeError:
    return RuntimeError(
        f'The "{name}" back end cannot run: {reason}. '
        'Leave out backend(...) to let snnkit choose, or use backend("reference").'
    )


def default_name(device: str = "cpu") -> str:
    """The back end that built-in neurons get on this kind of device."""
    usual = _USUAL.get(device.partition(":")[0], "reference")
    return _choice.forced or ("reference" if _problem(usual, device) else usual)


def fall_back(reason: str) -> None:
    """Allow the reference loop, unless the user forced another back end."""
    if _choice.forced not in (None, "reference"):
        raise _refusal(str(_choice.forced), reason)


def integrate(x: Tensor, steps: int, state: State | None, neuron: Dynamics, record: bool) -> Result:
    """`reference.integrate`, on the fastest back end that covers this neuron and tensor."""
    usual = _USUAL.get(x.device.type, "reference")
    name = _choice.forced or usual
    if _checks.on_ipu() and _choice.forced != "reference":
        fall_back("the network is running under PopTorch")
        return popart.integrate(x, steps, state, neuron, record)
    if neuron.feedback is not None and events_allowed() and recurrent.covers(x, neuron):
        return recurrent.integrate(x, steps, state, neuron, record)
    if name != "reference":
        if name == usual and registered.applies(x, neuron):
            return registered.integrate(x, steps, state, neuron, record)
        fused = triton if name == "triton" else cpu
        obstacle = fused.obstacle(x, neuron)
        if obstacle is None:
            return fused.KERNEL.integrate(x, steps, state, neuron, record)
        fall_back(obstacle)
    return reference.integrate(x.to(_checks.wide(x.dtype)), steps, state, neuron, record)
