"""The calling convention that neurons and networks share: `m(x)`, `m.run` and `m.step`."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.neurons import tape
from snnkit.neurons.state import NetworkState, Trace


class Temporal(nn.Module):
    """A module that takes a sequence `[T, B, ...]`, or `[B, ...]` held for `steps` steps."""

    _is_neuron = False

    def run(self, x: Tensor, state: Any = None, steps: int | None = None) -> Trace:
        """Like `m(x, steps)`, but start from `state`, and record everything in a `Trace`.

        >>> trace = sk.LIF(0.9).run(torch.rand(25, 8, 100))
        >>> trace.membrane.shape
        torch.Size([25, 8, 100])
        """
        neurons = neurons_in(self)
        recorder = tape.Recorder(neurons, self._starting_states(state, dict(neurons)))
        with recorder:
            output = self(x) if steps is None else self(x, steps=steps)
        traces = recorder.traces
        _tell_outer_tape(recorder.outer, neurons, traces)

        if not traces:
            return Trace(output, NetworkState())
        last = list(traces.values())[-1]
        if self._is_neuron:
            return Trace(output, last.state, last.spikes, last.fields)
        final = NetworkState({path: trace.state for path, trace in traces.items()})
        return Trace(output, final, last.spikes, last.fields, traces)

    def step(self, x: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        """Advance by one step of `[B, ...]`, and return the output and the new state.

        >>> spikes, state = sk.LIF(0.9).step(torch.rand(8, 100))
        """
        x = _checks.tensor("The input", x)
        if x.dim() < 2:
            raise ValueError(
                f"step expects one step, [batch, features, ...], got shape {list(x.shape)}. "
                "For a single neuron and sample, pass x.reshape(1, 1)."
            )
        trace = self.run(x.unsqueeze(0), state)
        return trace.output[0], trace.state

    def _starting_states(self, state: Any, neurons: dict[str, nn.Module]) -> dict[str, Any]:
        if state is None:
            return {}
        if self._is_neuron:
            return {"": state}
        if not isinstance(state, dict) or set(state) != set(neurons):
            got = list(state) if isinstance(state, dict) else type(state).__name__
            raise ValueError(
                f"A network's state is a dict with the keys {list(neurons)}, got {got}. Pass the "
                "state from this network's own run or step, or None to start at rest."
            )
        return state


def _tell_outer_tape(
    outer: tape.Tape | None, neurons: list[tuple[str, nn.Module]], traces: dict[str, Trace]
) -> None:
    """Handle `run` or `step` called by a user's module while that module is being observed."""
    if outer is None:
        return
    for path, neuron in neurons:
        if isinstance(outer, tape.RateMeter) and path in traces:
            outer.note(neuron, traces[path])
        elif isinstance(outer, tape.Recorder):
            raise ValueError(
                f"Layer {outer.claim(neuron)!r} ({type(neuron).__name__}) is driven through its "
                "own run or step, so the network around it cannot record or carry its state. "
                "Call it on the whole sequence instead: neuron(x)."
            )


def neurons_in(module: nn.Module, path: str = "") -> list[tuple[str, nn.Module]]:
    """Every neuron in `module` with its path; one that is used twice is listed twice."""
    if getattr(module, "_is_neuron", False):
        return [(path, module)]
    found = []
    for name, child in module._modules.items():
        if child is not None:
            found += neurons_in(child, f"{path}.{name}" if path else name)
    return found


def as_sequence(
    owner: nn.Module, x: Any, steps: int | None, dtype: torch.dtype | None = None
) -> tuple[Tensor, int]:
    """Check an input, and return it with its length. A held input comes back as `[1, B, ...]`."""
    name = type(owner).__name__
    x = _checks.tensor(f"The input of {name}", x)
    if dtype is not None:
        x = _checks.floats(f"The input of {name}", x, dtype)
    if steps is not None:
        if x.dim() < 2:
            raise ValueError(
                f"With steps={steps}, {name} expects [batch, features, ...], got shape "
                f"{list(x.shape)}. Add a batch axis with x.unsqueeze(0)."
            )
        return x.unsqueeze(0), _checks.whole_number("steps", steps)
    if x.dim() < (3 if x.is_floating_point() else 2):
        raise ValueError(
            f"{name} expects a sequence [time, batch, features, ...], got shape {list(x.shape)}. "
            "To hold a [batch, features] input, pass steps=25; for one step, use .step(x)."
        )
    if x.shape[0] == 0:
        raise ValueError(
            f"{name} needs at least one time step, got shape {list(x.shape)}. Time is axis 0."
        )
    return x, x.shape[0]


def held_for(steps: int, x: Tensor) -> Tensor:
    """Spell out a held `[1, B, ...]` as `[steps, B, ...]`, without copying."""
    return x if x.shape[0] == steps else x.expand(steps, *x.shape[1:])
