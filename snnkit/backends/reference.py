"""The reference loop: call a neuron's `update` once for each step. It defines every result."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from snnkit import _checks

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
    inputs = x.to(_checks.wide(x.dtype)).unbind()
    if state is None:
        state = resting_state(neuron, inputs[0])

    outputs, states = [], []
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
    state = neuron.initial_state(x)
    if not is_state(state):
        raise TypeError(
            f"{type(neuron).__name__}.initial_state must return a named tuple of tensors, got "
            f"{type(state).__name__}. Declare one with typing.NamedTuple."
        )
    return state


def checked_update(neuron: Steppable, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]:
    """`neuron.update(x, state)`, checked."""
    result = neuron.update(x, state)
    if not (isinstance(result, tuple) and len(result) == 2 and is_state(result[1])):
        raise TypeError(
            f"{type(neuron).__name__}.update must return (output, state), with the state a named "
            f"tuple like initial_state's; got {type(result).__name__}."
        )
    return result


def is_state(state: object) -> bool:
    """Whether `state` is a named tuple."""
    return isinstance(state, tuple) and hasattr(state, "_fields")
