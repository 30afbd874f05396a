"""The reference loop: call a neuron's `update` once for each step. It defines every result."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Protocol

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends.shared_weights import summed_in_float32

AnyState = Any  # a named tuple of tensors, whose fields each neuron chooses for itself


class Steppable(Protocol):
    """What a back end needs of a neuron."""

    def initial_state(self, x: Tensor) -> AnyState: ...

    def update(self, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]: ...


class Result(NamedTuple):
    """A neuron's output over time. `state` and `fields` are filled in only when recording."""

    output: Tensor
    fires: bool  # False if the state has a field `spikes` that is None, as an integrator's does
    state: AnyState
    fields: dict[str, Tensor]


def integrate(neuron: Steppable, x: Tensor, steps: int, state: AnyState, record: bool) -> Result:
    """Run over `x`, which is `[steps, B, ...]`, or `[1, B, ...]` to hold it for every step."""
    inputs = x.to(_checks.compute_dtype(x.dtype)).unbind()
    if state is None:
        state = resting_state(neuron, inputs[0])

    outputs, states = [], []
    with summed_in_float32(neuron, x):
        for now in inputs * (steps // len(inputs)):
            output, state = checked_update(neuron, now, state)
            outputs.append(output)
            if record:
                states.append(state)

    output = torch.stack(outputs)
    fields = {
        name: output if values[-1] is outputs[-1] else torch.stack(values)
        for name, values in zip(state._fields, zip(*states))
        if values[0] is not None
    }
    fires = getattr(state, "spikes", output) is not None
    return Result(output, fires, state if record else None, fields)


def resting_state(neuron: Steppable, x: Tensor) -> AnyState:
    """`neuron.initial_state(x)`, checked."""
    if not is_built_in(neuron) and hasattr(type(neuron), "_before_run"):
        neuron._before_run(x)  # type: ignore[attr-defined]
    state = neuron.initial_state(x)
    if not is_state(state):
        raise TypeError(
            f"{type(neuron).__name__}.initial_state must return a named tuple of tensors, got "
            f"{type(state).__name__}. Declare one with typing.NamedTuple."
        )
    return state


def checked_update(neuron: Steppable, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]:
    """`neuron.update(x, state)`, checked. A user's gets copies, which it may change in place."""
    if not is_built_in(neuron):
        if hasattr(type(neuron), "_before_update"):
            x = neuron._before_update(x, state)  # type: ignore[attr-defined]
        x, state = (
            x.clone(),
            state._make([v.clone() if isinstance(v, Tensor) else v for v in state]),
        )
    result = neuron.update(x, state)
    if not (isinstance(result, tuple) and len(result) == 2 and is_state(result[1])):
        raise TypeError(
            f"{type(neuron).__name__}.update must return (output, state), with the state a named "
            f"tuple like initial_state's; got {type(result).__name__}."
        )
    return result


def is_built_in(neuron: Steppable) -> bool:
    """Whether its `update` is one of snnkit's own."""
    return (getattr(neuron.update, "__module__", None) or "").startswith("snnkit.neurons.")


def are_finite(tensors: Iterable[Tensor | None]) -> bool:
    """Whether none has a NaN or an infinity, as far as their values can be read."""
    return all(x is None or not _checks.is_readable(x) or _checks.all_finite(x) for x in tensors)


def check_parameters(neuron: Any) -> None:
    """Refuse NaN and infinity in what a neuron learns. It would only fall silent."""
    if not _checks.is_compiling():
        for name, values in neuron.named_parameters():
            name = name.replace("settings.", "").replace(".offset", "")
            _checks.finite(f"{type(neuron).__name__}.{name}", values)


def is_state(state: object) -> bool:
    """Whether `state` is a named tuple."""
    return isinstance(state, tuple) and hasattr(state, "_fields")
