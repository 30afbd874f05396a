"""Back ends compute a neuron over a whole sequence. The tensor picks one, by a fixed rule."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from types import ModuleType
from typing import Iterator, NamedTuple

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends import popart, reference, registered, triton
from snnkit.backends.cpu import library, recurrent
from snnkit.backends.cpu import neuron as cpu
from snnkit.backends.dynamics import Dynamics
from snnkit.backends.reference import AnyState, Result, Steppable


class _Override(threading.local):
    def __init__(self) -> None:
        self.forced: str | None = None
        self.dense = False


_override = _Override()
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
    before, _override.forced = _override.forced, name
    try:
        yield
    finally:
        _override.forced = before


@contextmanager
def dense_synapses() -> Iterator[None]:
    """In this thread, keep the fused neurons but compute synapses as dense products."""
    before, _override.dense = _override.dense, True
    try:
        yield
    finally:
        _override.dense = before


def synapses_unsupported() -> str | None:
    """Why synapses may not use the CPU kernels in this thread, or None if they may."""
    if _override.dense or _override.forced not in (None, "cpu") or _checks.on_ipu():
        return "dense products or another back end were asked for"
    return None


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
    return _override.forced or ("reference" if _problem(usual, device) else usual)


class Choice(NamedTuple):
    """The back end for some layers, and why."""

    backend: str
    reason: str


def choose(neuron: Steppable, known: Dynamics | None, x: Tensor) -> Choice:
    """The back end for a neuron on the sequence `x`. A forced one that cannot run it raises."""
    usual = "popart" if _checks.on_ipu() else _USUAL.get(x.device.type, "reference")
    name = _override.forced or usual
    reason: str | None
    if name == "reference":
        return Choice(name, "forced" if _override.forced else f"{x.device.type} has no kernels")
    if usual == "popart" != name:
        reason = "the network is running under PopTorch"
    elif known is None:
        reason = f"{type(neuron).__name__} has its own update, which only the reference loop runs"
    else:
        reason = _implementation(name, known).unsupported(known, x)
    if reason is None:
        return Choice(name, "one kernel runs all the steps")
    if _override.forced:
        raise _refusal(name, reason)
    return Choice("reference", reason)


def _implementation(name: str, known: Dynamics) -> ModuleType:
    if name == "popart":
        return popart
    if _checks.is_compiling():
        return registered
    if name == "triton":
        return triton
    return cpu if known.feedback is None or _override.dense else recurrent


def integrate(
    neuron: Steppable, known: Dynamics | None, x: Tensor, steps: int, state: AnyState, record: bool
) -> Result:
    """`reference.integrate`, on the back end that `choose` gives."""
    given, x = x, x.to(_checks.wide(x.dtype))
    name = choose(neuron, known, x).backend
    if name == "reference" or known is None:
        return reference.integrate(neuron, x, steps, state, record)
    if state is not None and not known.fires:
        state = state._replace(spikes=torch.zeros_like(state.membrane))
    x = given if name == "popart" and known.fires else x  # that op widens it, which saves memory
    run = _implementation(name, known).integrate
    z, u, i = run(x, steps, state, known, record or not known.fires)
    if not record:
        return Result(z if known.fires else u, known.fires, None, {})
    fields = {"membrane": u, "current": i, **({"spikes": z} if known.fires else {})}
    rest = neuron.initial_state(u[0, :0])
    final = rest._replace(**{name: values[-1] for name, values in fields.items()})
    return Result(z if known.fires else u, known.fires, final, fields)
