"""One step of a small batch, which takes less time than planning and recording a run would."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from snnkit import _checks, backends
from snnkit.backends import reference
from snnkit.backends.cpu import library
from snnkit.backends.cpu.neuron import stepper
from snnkit.backends.reference import AnyState
from snnkit.neurons import tape
from snnkit.neurons.state import State, as_state, checked_state, map_state
from snnkit.neurons.temporal import Temporal, takes_request

LARGEST_BATCH = 32  # above this, the kernels save more than planning costs
_WIDE = (torch.float32, torch.float64)


def suits(module: Temporal, x: Tensor) -> bool:
    """Whether the call is plain. What is unusual or wrong is left to `run`, which explains it."""
    if type(x) is not Tensor or _checks.is_traced(x) or _checks.has_tangents():
        return False
    if x.dtype not in _WIDE or x.layout != torch.strided or x.dim() < 2:
        return False
    if tape.current() is not None or backends.is_forced():
        return False
    return (
        type(module).run is Temporal.run
        and takes_request(module)
        and 0 < x.shape[0] <= LARGEST_BATCH
    )


def advance(
    neuron: Any, x: Tensor, state: AnyState, spare: bool = False, only_read: bool = False
) -> tuple[Tensor, AnyState]:
    """The neuron's output and next state. Each tensor is a new one, free to be changed in place.

    A LIF with constant settings that needs no gradient has its kernel ready. Others just `update`.
    A copy is saved if the input is `spare`, and another if the output will be `only_read` at once.
    """
    dtype = x.dtype
    if dtype not in _WIDE or x.dim() < 2:  # as after a synapse under autocast
        return Temporal.step(neuron, x, state)
    known = neuron._constant_step(dtype) if type(state) is State else None
    if known is not None and not library.problem():
        found = stepper(known, x.shape, library.get().instructions)(x, state, spare)
        if found is not None:
            output = found[known.graph.output]
            return output if only_read else output.clone(), found
    _checks.finite(f"The input of {type(neuron).__name__}", x)
    state = checked_state(neuron, state, x) or reference.resting_state(neuron, x)
    output, state = reference.checked_update(neuron, x, state)
    return output.to(dtype, copy=True), as_state(map_state(state, torch.clone))
