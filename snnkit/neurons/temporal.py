"""The calling convention that neurons and networks share: `m(x)`, `m.run` and `m.step`."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends.reference import AnyState
from snnkit.functional.inputs import network_input
from snnkit.neurons import padding, tape
from snnkit.neurons.recording import Recorded, Request, activity, joined, traces_by_path
from snnkit.neurons.state import Trace

_NO_REQUEST = Request()


class Temporal(nn.Module):
    """The base class of layers that see time. Write `scan`; calling, `run` and `step` follow.

    An ordinary layer in a network gets time folded into the batch. This one gets `[T, B, ...]`.

    >>> class Previous(Temporal):  # the input of the step before
    ...     def scan(self, x, state):
    ...         last = torch.zeros_like(x[0]) if state is None else state
    ...         return torch.cat([last[None], x[:-1]]), x[-1]
    >>> Previous()(torch.tensor([1.0, 2.0, 3.0]).reshape(3, 1, 1)).flatten()
    tensor([0., 1., 2.])
    """

    _is_neuron = False

    def scan(self, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]:
        """Map a sequence and the state before it, None at rest, to a sequence and the state after.

        The state is a tensor, a tuple of tensors or None.
        """
        raise NotImplementedError(f"{type(self).__name__} must define scan(self, x, state).")

    def at_rest(self, state: AnyState) -> AnyState:
        """The state that means what None does, shaped like `state`. Only `state.reset` needs it."""
        raise NotImplementedError(
            f"To reset some samples, {type(self).__name__} must define at_rest(self, state), and "
            "have the batch first in its state. For zeros, return torch.zeros_like(state)."
        )

    def forward(self, x: Tensor, steps: int | None = None) -> Tensor:
        """Map `[T, B, ...]`, or `[B, ...]` held for `steps`, to `[T, B, ...]`, from rest.

        `x` may also be a data set or a slice of one. Sequences keep their lengths.
        """
        if type(x) is not Tensor:
            x, steps, counted = network_input(self, x, steps)
            if counted is not None:
                with padding.left_out(self, counted.real):
                    return counted.attach(Temporal.forward(self, x, steps))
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
        x, steps, counted = network_input(self, x, steps)
        if counted is not None:
            with padding.left_out(self, counted.real):
                return padding.with_lengths(Temporal.run(self, x, state, steps), counted)
        neurons, outer = stateful_in(self), tape.current()
        request = Request("traces", self._starting_states(state, neurons))
        output, recorded = tape.call_with(None, simulate, self, x, steps, request)
        traces = traces_by_path(recorded, neurons)
        if outer is not None and outer.request.record in ("rates", "traces"):
            rates = outer.request.record == "rates"
            for (neuron, _), trace in zip(recorded, traces.values()):
                outer.recorded.append((neuron, activity(trace, neuron) if rates else None))

        return joined(output, traces, dict(neurons))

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
        x, steps = as_sequence(self, x, steps)
        result = tape.call_with(None, self.scan, held_for(steps, x), request.take_state(self))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], Tensor)):
            raise TypeError(
                f"{type(self).__name__}.scan must return (output, state), got "
                f"{type(result).__name__}. If it remembers nothing, return (output, None)."
            )
        return result[0], [(self, Trace(*result))] if request.record == "traces" else []

    def _starting_states(
        self, state: AnyState, neurons: list[tuple[str, nn.Module]]
    ) -> dict[int, list[AnyState]]:
        if state is None:
            return {}
        if keeps_state(type(self)):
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


def keeps_state(kind: type) -> bool:
    """Whether a layer of this type has a state of its own."""
    return issubclass(kind, Temporal) and (kind._is_neuron or kind.scan is not Temporal.scan)


def stateful_in(module: nn.Module, path: str = "") -> list[tuple[str, nn.Module]]:
    """Every layer with a state in `module`, with its path. One used twice is listed twice."""
    if keeps_state(type(module)):
        return [(path, module)]
    found = []
    for name, child in module._modules.items():
        if child is not None:
            found += stateful_in(child, f"{path}.{name}" if path else name)
    return found


def neurons_in(module: nn.Module) -> list[tuple[str, nn.Module]]:
    """Those of them that are neurons."""
    return [(path, layer) for path, layer in stateful_in(module) if layer._is_neuron]


def as_sequence(
    owner: nn.Module, x: Tensor, steps: int | None, dtype: torch.dtype | None = None
) -> tuple[Tensor, int]:
    """Check an input, and return it with its length. A held input comes back as `[1, B, ...]`."""
    name = type(owner).__name__
    x = _checks.tensor(f"The input of {name}", x)
    if dtype is not None:
        x = _checks.floats(f"The input of {name}", x, dtype)
    if isinstance(steps, (Tensor, tuple, dict)):
        raise TypeError(
            f"The second argument of {name} is a number of steps, got a {type(steps).__name__}. "
            "To carry a state from step to step, write `spikes, state = layer.step(x, state)`, "
            "starting with state = None."
        )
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
