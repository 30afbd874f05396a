"""One step of a neuron, which takes less time than planning and recording a run would."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from snnkit import _checks, backends
from snnkit.backends import reference, tracer
from snnkit.backends.cpu.stepping import Stepper
from snnkit.backends.reference import AnyState
from snnkit.neurons import tape
from snnkit.neurons.state import as_state, checked_state, map_state
from snnkit.neurons.temporal import Temporal, takes_request

_PATIENCE = 64  # the steps that are taken without a kernel, before one is looked for again
_WIDE = (torch.float32, torch.float64)


def has_fast_path(module: Temporal, x: Tensor) -> bool:
    """Whether `step` may take the short way. What is unusual or wrong is left to `run`."""
    if type(x) is not Tensor or _checks.is_traced(x) or _checks.has_tangents():
        return False
    if x.layout != torch.strided or not _is_usual(module, x):
        return False
    if tape.current() is not None or backends.is_forced():
        return False
    return type(module).run is Temporal.run and x.shape[0] > 0


def advance(
    neuron: Any, x: Tensor, state: AnyState, owns_input: bool = False
) -> tuple[Tensor, AnyState]:
    """The neuron's next state, whose tensors are all new, and its output, which may be one of them.

    Where no gradient is needed, that is one call of the neuron's kernel. A copy is saved if the
    caller `owns_input`.
    """
    if x.is_cpu and not (x.requires_grad and torch.is_grad_enabled()):
        kernel = _kernel_for(neuron, x)
        found = kernel and kernel(x, state, owns_input)
        if found:
            return found[0], as_state(found[1], neuron, kernel.sample)
    if not _is_usual(neuron, x):  # as after a synapse under autocast
        return Temporal.step(neuron, x, state)
    _checks.finite(f"The input of {type(neuron).__name__}", x)
    reference.check_parameters(neuron)
    state = checked_state(neuron, state, x) or reference.resting_state(neuron, x)
    output, state = reference.checked_update(neuron, x, state)
    return output.to(x.dtype), as_state(map_state(state, torch.clone), neuron, x.shape[1:])


def _is_usual(module: Temporal, x: Tensor) -> bool:
    return x.dtype in _WIDE and x.dim() >= 2 and takes_request(module)


def _kernel_for(neuron: Any, x: Tensor) -> Any:
    """The neuron's `Stepper`, for as long as the neuron stays as it is, or None.

    Looking for it takes longer than a step, so a neuron that keeps changing is seldom traced.
    """
    kept, key = neuron._kept, tracer.key_for(x.shape, x)
    traced = kept.get(key)
    if traced is not None and traced.learns and torch.is_grad_enabled():
        return None
    known = traced and traced.stepper
    if known and traced.current() is known.step:
        return known
    waited = kept["waited"] = kept.get("waited", -1) + 1
    if waited % _PATIENCE or not _is_usual(neuron, x):
        return None
    choice = backends.choose(neuron, x[None], 1, waited=waited > 0)
    if choice.backend != "cpu" or tracer.trace(neuron, x[None]) is not choice.step:
        return None  # a step that learns is a new one at each call
    kept[key].stepper = Stepper(choice.step, x)
    if not known:
        kept["waited"] = -1  # another shape may follow at once
    return kept[key].stepper
