"""The calling convention that neurons and networks share: `m(x)`, `m.run` and `m.step`."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends.reference import AnyState
from snnkit.neurons import tape
from snnkit.neurons.recording import Recorded, Request, activity, traces_by_path
from snnkit.neurons.state import NetworkState, Trace

_NO_REQUEST = Request()


class Temporal(nn.Module):
    """A module that takes a sequence `[T, B, ...]`, or `[B, ...]` held for `steps` steps."""

    _is_neuron = False

    def forward(self, x: Tensor, steps: int | None = None) -> Tensor:
        """Map `[T, B, ...]`, or `[B, ...]` held for `steps`, to `[T, B, ...]`, from rest."""
        outer = tape.current()
        if outer is None:
            return self._simulate(x, steps, _NO_REQUEST)[0]
        output, recorded = tape.call_with(None, self._simulate, x, steps, outer.request)
        outer.recorded.extend(recorded)
        return output

    def run(self, x: Tensor, state: AnyState = None, steps: int | None = None) -> Trace:
        """Like `m(x, steps)`, but start from `state`, and record everything in a `Trace`.

        >>> trace = sk.LIF(0.9).run(torch.rand(25, 8, 100))
        >>> trace.membrane.shape
        torch.Size([25, 8, 100])
        """
        neurons, outer = neurons_in(self), tape.current()
        request = Request("traces", self._starting_states(state, neurons))
        output, recorded = tape.call_with(None, simulate, self, x, steps, request)
        traces = traces_by_path(recorded, neurons)
        if outer is not None and outer.request.record in ("rates", "traces"):
            rates = outer.request.record == "rates"
            for (neuron, _), trace in zip(recorded, traces.values()):
                outer.recorded.append((neuron, activity(trace) if rates else None))

        if not traces:
            return Trace(output, NetworkState())
        last = list(traces.values())[-1]
        if self._is_neuron:
            return Trace(output, last.state, last.spikes, last.fields)
        final = NetworkState({path: trace.state for path, trace in traces.items()})
        return Trace(output, final, last.spikes, last.fields, traces)

    def step(self, x: Tensor, state: AnyState = None) -> tuple[Tensor, AnyState]:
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

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        """The output for `forward`'s arguments, and what `request` asks to record."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(self, x, steps).")

    def _starting_states(
        self, state: AnyState, neurons: list[tuple[str, nn.Module]]
    ) -> dict[int, list[AnyState]]:
        if state is None:
            return {}
        if self._is_neuron:
            return {id(self): [state]}
        paths = [path for path, _ in neurons]
        if not isinstance(state, dict) or set(state) != set(paths):
            got = list(state) if isinstance(state, dict) else type(state).__name__
            raise ValueError(
                f"A network's state is a dict with the keys {paths}, got {got}. Pass the "
                "state from this network's own run or step, or None to start at rest."
            )
        states: dict[int, list[AnyState]] = {}
        for path, neuron in neurons:
            states.setdefault(id(neuron), []).append(state[path])
        return states


def takes_request(module: nn.Module) -> bool:
    """Whether `module` is a neuron or network with no hook or `forward` of the user's."""
    return type(module).forward is Temporal.forward and _checks.is_untouched(module)


def simulate(
    module: nn.Module, x: Tensor, steps: int | None, request: Request
) -> tuple[Tensor, Recorded]:
    """`module(x, steps)` for any module, and what `request` asks to record of its layers."""
    if isinstance(module, Temporal) and takes_request(module):
        return module._simulate(x, steps, request)
    inner = tape.Tape(request, [])
    held = {} if steps is None else {"steps": steps}
    return tape.call_with(inner, module, x, **held), inner.recorded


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
    owner: nn.Module, x: Tensor, steps: int | None, dtype: torch.dtype | None = None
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
