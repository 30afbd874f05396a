"""What a neuron remembers between steps (`State`) and what a run records (`Trace`)."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, Callable, Dict, NamedTuple

from torch import Tensor

from snnkit import _checks
from snnkit.backends import reference
from snnkit.backends.reference import AnyState, Steppable


def map_state(state: AnyState, change: Callable[[Tensor], Tensor]) -> AnyState:
    """Apply `change` to each tensor of a state."""
    if isinstance(state, (tuple, list)):
        values = [map_state(value, change) for value in state]
        return state._make(values) if hasattr(state, "_make") else type(state)(values)
    if isinstance(state, dict):
        return type(state)({key: map_state(value, change) for key, value in state.items()})
    return change(state) if isinstance(state, Tensor) else state


def _to(state: AnyState, *args: Any, **kwargs: Any) -> AnyState:
    def move(value: Tensor) -> Tensor:
        moved = value.to(*args, **kwargs)
        if moved.is_floating_point() and moved.dtype != _checks.wide(moved.dtype):
            return value.to(moved.device, _checks.wide(value.dtype))
        return moved

    return map_state(state, move)


def _detach(state: AnyState) -> AnyState:
    return map_state(state, Tensor.detach)


class State(NamedTuple):
    """A built-in neuron after one step. Each field is `[B, ...]`, in at least float32.

    `membrane` is the value before its reset, which `spikes` triggers on the next step.

    >>> _, state = sk.LIF(0.9).step(torch.ones(8, 100))
    >>> state.membrane.shape
    torch.Size([8, 100])
    """

    membrane: Tensor
    current: Tensor
    spikes: Tensor

    def to(self, *args: Any, **kwargs: Any) -> State:
        """Move or cast as `Tensor.to` does, but never below float32."""
        return _to(self, *args, **kwargs)

    def detach(self) -> State:
        """The same values with no past: gradients stop here."""
        return _detach(self)


@functools.lru_cache(maxsize=None)
def _with_methods(kind: type) -> type:
    def reduce(state: AnyState) -> tuple[object, ...]:
        return as_state, (kind(*state),)

    members = {"__slots__": (), "to": _to, "detach": _detach, "__reduce__": reduce}
    return type(kind.__name__, (kind,), members)


def as_state(state: AnyState) -> AnyState:
    """Give a custom neuron's named tuple `.to()` and `.detach()`, through a subclass."""
    return state if hasattr(state, "detach") else _with_methods(type(state))(*state)  # type: ignore[arg-type]


class NetworkState(Dict[str, AnyState]):
    """The state of every neuron in a network, keyed by its path, such as "2" or "3.1".

    >>> list(sk.Sequential(nn.Identity(), sk.LIF(0.9)).run(torch.ones(5, 8, 3)).state)
    ['1']
    """

    def to(self, *args: Any, **kwargs: Any) -> NetworkState:
        """Move or cast as `Tensor.to` does, but never below float32."""
        return NetworkState({path: _to(state, *args, **kwargs) for path, state in self.items()})

    def detach(self) -> NetworkState:
        """The same values with no past: gradients stop here."""
        return NetworkState({path: _detach(state) for path, state in self.items()})


@dataclass(repr=False, eq=False)
class Trace:
    """Everything that happened in `run`. Its tensors are `[T, B, ...]` and differentiable.

    `fields` has each state field over time, and each is an attribute too. For a network they
    are the last neuron's, and `layers` has every neuron's own trace, keyed by its path.

    >>> sk.LIF(0.9).run(torch.ones(5, 8, 3))
    Trace(output=[5, 8, 3], fields=['membrane', 'current', 'spikes'], layers=[])
    """

    output: Tensor
    state: AnyState
    spikes: Tensor | None = None
    fields: dict[str, Tensor] = field(default_factory=dict)
    layers: dict[str, Trace] = field(default_factory=dict)
    overflow: Tensor | None = None  # of a `SpikeList`: the spikes dropped for each slot, as a loss

    @property
    def membrane(self) -> Tensor | None:
        """The membrane before its reset, or None if the neuron has no such field."""
        return self.fields.get("membrane")

    @property
    def current(self) -> Tensor | None:
        """The current into the membrane, or None if the neuron has no such field."""
        return self.fields.get("current")

    def __getattr__(self, name: str) -> Tensor:
        fields = self.__dict__.get("fields", {})
        if name not in fields:
            raise AttributeError(f"This trace has no field {name!r}; it has {list(fields)}.")
        return fields[name]

    def __repr__(self) -> str:
        return (
            f"Trace(output={list(self.output.shape)}, fields={list(self.fields)}, "
            f"layers={list(self.layers)})"
        )


def checked_state(neuron: Steppable, state: AnyState, x: Tensor) -> AnyState:
    """Check that a given state fits the neuron and one step of its input, and cast it."""
    if state is None:
        return None
    owner = type(neuron).__name__
    rest = reference.resting_state(neuron, x.detach().to(_checks.wide(x.dtype)))
    if not reference.is_state(state) or state._fields != rest._fields:
        raise TypeError(
            f"The state of {owner} is a named tuple of {', '.join(rest._fields)}; got "
            f"{type(state).__name__}. Pass the state from run or step, or None for rest."
        )
    values = []
    for name, given, like in zip(rest._fields, state, rest):
        if like is not None:
            given = _checks.tensor(f"state.{name}", given)
            if given.shape != like.shape or given.device != like.device:
                raise ValueError(
                    f"state.{name} is {tuple(given.shape)} on {given.device}, but for this "
                    f"input {owner} needs {tuple(like.shape)} on {like.device}. For a new "
                    "batch pass state=None; for another device use state.to(device)."
                )
            given = given.to(like.dtype)
        values.append(given)
    return rest._make(values)
