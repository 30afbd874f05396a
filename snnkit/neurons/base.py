"""The base class of neurons."""

from __future__ import annotations

import torch
from torch import Tensor

from snnkit import _checks, backends
from snnkit.backends import reference
from snnkit.backends.dynamics import Dynamics
from snnkit.backends.reference import AnyState
from snnkit.neurons.recording import Recorded, Request, activity
from snnkit.neurons.state import Trace, as_state, map_state
from snnkit.neurons.temporal import Temporal, as_sequence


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

    def initial_state(self, x: Tensor) -> AnyState:
        """The state at rest, for inputs like `x`."""
        raise NotImplementedError(f"{type(self).__name__} must define initial_state(self, x).")

    def update(self, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]:
        """Advance by one step, and return the output and the new state."""
        raise NotImplementedError(f"{type(self).__name__} must define update(self, x, state).")

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        x, steps = as_sequence(self, x, steps, torch.get_default_dtype())
        _checks.finite(f"The input of {type(self).__name__}", x)
        state = _checked_state(self, request.take_state(self), x)
        trace = self._integrate(x, steps, state, record=request.record == "traces")
        if request.record == "plan":
            return trace.output, [(self, self._choice(x))]
        if request.record == "rates":
            return trace.output, [(self, activity(trace))]
        return trace.output, [(self, trace)] if request.record == "traces" else []

    def _integrate(self, x: Tensor, steps: int, state: AnyState, record: bool) -> Trace:
        return integrate(self, x, steps, state, record)

    def _choice(self, x: Tensor) -> backends.Choice:
        return choice(self, x)

    def _dynamics(self, x: Tensor) -> Dynamics | None:
        """The settings for the sequence `x`, if the equations are those of LIF, CubaLIF or LI."""
        return None


def dynamics(neuron: Neuron, x: Tensor) -> Dynamics | None:
    return neuron._dynamics(x)


def choice(neuron: Neuron, x: Tensor) -> backends.Choice:
    """The back end that runs `neuron` on the sequence `x`, and why."""
    return backends.choose(neuron, neuron._dynamics(x), x)


def integrate(neuron: Neuron, x: Tensor, steps: int, state: AnyState, record: bool) -> Trace:
    """Run `neuron` over a sequence that may be held, on the back end that suits it."""
    result = backends.integrate(neuron, neuron._dynamics(x), x, steps, state, record)
    output, fields = result.output.to(x.dtype), result.fields
    if fields.get("spikes") is result.output:
        fields["spikes"] = output
    # A copy, so that a state does not keep a whole sequence alive.
    final = as_state(map_state(result.state, torch.clone)) if record else None
    return Trace(output, final, output if result.fires else None, fields)


def _checked_state(neuron: Neuron, state: AnyState, x: Tensor) -> AnyState:
    """Check that a given state fits the neuron and its input, and cast it to match."""
    if state is None:
        return None
    name = type(neuron).__name__
    rest = reference.resting_state(neuron, x[0].detach().to(_checks.wide(x.dtype)))
    if not reference.is_state(state) or state._fields != rest._fields:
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
