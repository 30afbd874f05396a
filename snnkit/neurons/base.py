"""The base class of neurons, and the loop that runs a user's own."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from snnkit import _checks, backends
from snnkit.neurons import tape
from snnkit.neurons.state import Trace, as_state
from snnkit.neurons.temporal import Temporal, as_sequence, held_for


class Neuron(Temporal):
    """The base class of neurons. Write `initial_state` and `update`; the rest comes with it.

    Both get one step, `[B, ...]`, in at least float32. The state is any named tuple of tensors.

    >>> class Level(NamedTuple):
    ...     membrane: torch.Tensor
    >>> class IntegrateAndFire(Neuron):
    ...     def initial_state(self, x):
    ...         return Level(torch.zeros_like(x))
    ...     def update(self, x, state):
    ...         membrane = state.membrane + x
    ...         spikes = sk.surrogate.ATan()(membrane - 1)
    ...         return spikes, Level(membrane - spikes.detach())
    """

    _is_neuron = True
    _drops = False  # whether its traces count dropped spikes, as those of `sparse.SpikeList` do

    def initial_state(self, x: Tensor) -> Any:
        """The state at rest, for inputs like `x`."""
        raise NotImplementedError(f"{type(self).__name__} must define initial_state(self, x).")

    def update(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        """Advance by one step, and return the output and the new state."""
        raise NotImplementedError(f"{type(self).__name__} must define update(self, x, state).")

    def forward(self, x: Tensor, steps: int | None = None) -> Tensor:
        """Map `[T, B, ...]`, or `[B, ...]` held for `steps`, to `[T, B, ...]`, from rest."""
        x, steps = as_sequence(self, x, steps, torch.get_default_dtype())
        _checks.finite(f"The input of {type(self).__name__}", x)

        observer, tape.active.tape = tape.active.tape, None  # what a neuron holds is its own affair
        try:
            if isinstance(observer, tape.Recorder):
                path = observer.claim(self)
                state = self._checked_state(observer.states.get(path), x)
                trace = observer.traces[path] = self._integrate(x, steps, state, record=True)
            else:
                trace = self._integrate(x, steps, None, record=False)
        finally:
            tape.active.tape = observer
        if isinstance(observer, tape.RateMeter):
            observer.note(self, trace)
        return trace.output

    def _integrate(self, x: Tensor, steps: int, state: Any, record: bool) -> Trace:
        """Call `update` once a step."""
        name = type(self).__name__
        backends.fall_back(f"{name} has its own update, which only the reference loop runs")
        inputs = held_for(steps, x.to(_checks.wide(x.dtype))).unbind()
        state = self._rest(inputs[0]) if state is None else state
        outputs, states = [], []
        for now in inputs:
            result = self.update(now, state)
            if not (isinstance(result, tuple) and len(result) == 2 and _is_state(result[1])):
                raise TypeError(
                    f"{name}.update must return (output, state), with the state a named tuple "
                    f"like initial_state's; got {type(result).__name__}."
                )
            output, state = result
            outputs.append(output)
            if record:
                states.append(state)

        output = torch.stack(outputs).to(x.dtype)
        fields = {
            field: torch.stack(values)
            for field, values in zip(state._fields, zip(*states))
            if values[0] is not None
        }
        fires = getattr(state, "spikes", output) is not None
        return Trace(output, as_state(state), output if fires else None, fields)

    def _rest(self, x: Tensor) -> Any:
        state = self.initial_state(x)
        if not _is_state(state):
            raise TypeError(
                f"{type(self).__name__}.initial_state must return a named tuple of tensors, got "
                f"{type(state).__name__}. Declare one with typing.NamedTuple."
            )
        return state

    def _checked_state(self, state: Any, x: Tensor) -> Any:
        """Check that a given state fits this neuron and input, and cast it to match."""
        if state is None:
            return None
        name = type(self).__name__
        rest = self._rest(x[0].detach().to(_checks.wide(x.dtype)))
        if not _is_state(state) or state._fields != rest._fields:
            raise TypeError(
                f"The state of {name} is a named tuple of {', '.join(rest._fields)}; got "
                f"{type(state).__name__}. Pass the state from run or step, or None for rest."
            )
        values = []
        for field, given, like in zip(rest._fields, state, rest):
            if like is not None:
                given = _checks.tensor(f"state.{field}", given)
                if given.shape != like.shape or given.device != like.device:
                    raise ValueError(
                        f"state.{field} is {tuple(given.shape)} on {given.device}, but for this "
                        f"input {name} needs {tuple(like.shape)} on {like.device}. For a new "
                        "batch pass state=None; for another device use state.to(device)."
                    )
                given = given.to(like.dtype)
            values.append(given)
        return rest._make(values)


def _is_state(state: Any) -> bool:
    return isinstance(state, tuple) and hasattr(state, "_fields")
