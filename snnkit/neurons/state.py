"""What a neuron remembers between steps (`State`) and what a run records (`Trace`)."""

from __future__ import annotations

import types
from dataclasses import dataclass, field
from typing import Any, Callable, Dict, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from snnkit import _checks
from snnkit.backends import reference
from snnkit.backends.reference import AnyState, Steppable


def map_state(state: AnyState, change: Callable[[Tensor], Tensor]) -> AnyState:
    """Apply `change` to each tensor of a state."""
    found: AnyState
    if isinstance(state, dict):
        found = type(state)({key: map_state(value, change) for key, value in state.items()})
    elif isinstance(state, (tuple, list)):
        values = [map_state(value, change) for value in state]
        found = state._make(values) if hasattr(state, "_make") else type(state)(values)
    else:
        return change(state) if isinstance(state, Tensor) else state
    return with_owner(found, state._owner) if isinstance(state, _Methods) else found


def with_owner(state: AnyState, owner: object) -> AnyState:
    """Tell a state whose it is, for `reset`."""
    state._owner = owner
    return state


def never_narrow(before: Tensor, after: Tensor) -> Tensor:
    """`after`, or if it was cast below float32, `before` on its device."""
    if after.is_floating_point() and after.dtype != _checks.compute_dtype(after.dtype):
        return before.to(after.device, _checks.compute_dtype(before.dtype))
    return after


class _Methods:
    """What the states of neurons and of networks can do."""

    # For a network, each layer by its path. For a neuron, itself and the shape of one sample of its
    # input; or, after pickling, None and the state at rest.
    _owner: Any = None

    def to(self, *args: Any, **kwargs: Any) -> Any:
        """Move or cast as `Tensor.to` does, but never below float32."""
        return map_state(self, lambda x: never_narrow(x, x.to(*args, **kwargs)))

    def detach(self) -> Any:
        """The same values with no past: gradients stop here."""
        return map_state(self, Tensor.detach)


class _NeuronMethods(_Methods):
    def reset(self: Any, mask: Tensor) -> Any:
        """A state in which the samples that `mask`, `[B]` booleans, picks are back at rest.

        >>> _, state = sk.LIF(0.9).step(torch.ones(2, 1))
        >>> state.reset(torch.tensor([True, False])).membrane.flatten()
        tensor([0., 1.])
        """
        if self._owner is None:
            raise _unknown_rest(f"This {type(self).__name__}")
        return with_owner(self._make(_picked(mask, self._rest(), self)), self._owner)

    def _rest(self: Any) -> AnyState:
        neuron, known = self._owner
        if neuron is None:
            return known
        fields = [x for x in self if x is not None]
        like = next((x for x in fields if x.is_floating_point()), fields[0])
        x = like.new_zeros((len(like), *known), dtype=_checks.compute_dtype(like.dtype))
        return reference.resting_state(neuron, x)

    def _replace(self: Any, **fields: Any) -> Any:
        return with_owner(super()._replace(**fields), self._owner)  # type: ignore[misc]

    def __reduce__(self: Any) -> tuple[object, ...]:
        """A copy knows the resting state, and does without the neuron."""
        plain, known = vars(type(self)).get("_plain"), {}
        if self._owner is not None:
            known["_owner"] = None, tuple(map_state(self._rest(), Tensor.detach))
        return (as_state, (plain(*self),), known) if plain else (type(self), tuple(self), known)


def _unknown_rest(what: str) -> ValueError:
    return ValueError(
        f"{what} does not know its resting state, since it was built by hand or came out of an "
        "exported program. Reset the state that a plain run or step returns."
    )


def _picked(mask: Tensor, chosen: AnyState, other: AnyState) -> AnyState:
    """The samples of `chosen` where `mask` is true, and those of `other` elsewhere."""
    if isinstance(other, (tuple, list)):
        values = [_picked(mask, *pair) for pair in zip(chosen, other)]
        return other._make(values) if hasattr(other, "_make") else type(other)(values)
    if not isinstance(other, Tensor):
        return other
    mask = torch.as_tensor(mask, device=other.device)
    if mask.dtype != torch.bool or mask.shape != other.shape[:1]:
        raise ValueError(
            f"reset takes one boolean for each of the {len(other)} samples, True for those that "
            f"go back to rest; got {mask.dtype} of shape {list(mask.shape)}."
        )
    return torch.where(mask.reshape(-1, *[1] * (other.dim() - 1)), chosen.to(other), other)


class _StateFields(NamedTuple):
    membrane: Tensor
    current: Tensor
    spikes: Tensor


class State(_NeuronMethods, _StateFields):
    """A built-in neuron after one step. Each field is `[B, ...]`, in at least float32.

    `membrane` is the value before its reset, which `spikes` triggers on the next step.

    >>> _, state = sk.LIF(0.9).step(torch.ones(8, 100))
    >>> state.membrane.shape
    torch.Size([8, 100])
    """


# The subclasses that `as_state` has made. `torch.compile` cannot make a class, but it does call a
# function that is marked constant, and then finds what that has put into a module.
_subclasses = types.ModuleType("snnkit_states")


def _add_subclass(kind: Any) -> str:
    key = f"state_{id(kind)}"
    if not hasattr(_subclasses, key):
        own = {n: getattr(kind, n) for n in ("to", "detach", "reset") if hasattr(kind, n)}
        subclass = type(kind.__name__, (_NeuronMethods, kind), {**own, "_plain": kind})
        _make_exportable(subclass, ".".join([kind.__module__, kind.__name__, *kind._fields]))
        setattr(_subclasses, key, subclass)
    return key


_add_subclass._dynamo_marked_constant = True  # type: ignore[attr-defined]


def as_state(state: AnyState, neuron: Steppable | None = None, sample: Any = ()) -> AnyState:
    """Give a neuron's named tuple `.to()`, `.detach()` and `.reset()`, through a subclass."""
    if not isinstance(state, _Methods):
        state = getattr(_subclasses, _add_subclass(type(state)))(*state)
    return with_owner(state, None if neuron is None else (neuron, sample))


class NetworkState(_Methods, Dict[str, AnyState]):
    """The state of every neuron in a network, keyed by its path, such as "2" or "3.1".

    >>> list(sk.Sequential(nn.Identity(), sk.LIF(0.9)).run(torch.ones(5, 8, 3)).state)
    ['1']
    """

    def reset(self, mask: Tensor) -> NetworkState:
        """A state in which the samples that `mask`, `[B]` booleans, picks are back at rest.

        >>> _, state = sk.Sequential(sk.LIF(0.9)).step(torch.ones(2, 1))
        >>> state.reset(torch.tensor([True, False]))["0"].membrane.flatten()
        tensor([0., 1.])
        """
        found = NetworkState()
        for path, state in self.items():
            if isinstance(state, _NeuronMethods):
                found[path] = _NeuronMethods.reset(state, mask)
            elif state is None:
                found[path] = None
            elif self._owner is None:
                raise _unknown_rest(f"The state of layer {path!r}")
            else:
                found[path] = _picked(mask, self._owner[path].at_rest(state), state)
        return with_owner(found, self._owner)

    def __reduce__(self) -> tuple[object, ...]:
        return NetworkState, (dict(self),)

    def __copy__(self) -> NetworkState:
        return with_owner(NetworkState(self), self._owner)


def _make_exportable(kind: type, name: str) -> None:
    """Let `torch.export` take and return a named tuple, and save a program that does."""
    if hasattr(pytree, "_register_namedtuple"):
        pytree._register_namedtuple(kind, serialized_type_name=name)
    else:  # before torch 2.3, which takes no subclass for a named tuple
        pytree._register_pytree_node(kind, lambda it: (list(it), None), lambda v, _: kind(*v))


_make_exportable(State, "snnkit.State")
if hasattr(pytree, "MappingKey"):  # from torch 2.3
    pytree.register_pytree_node(
        NetworkState,
        lambda state: (list(state.values()), list(state)),
        lambda values, paths: NetworkState(zip(paths, values)),
        serialized_type_name="snnkit.NetworkState",
        flatten_with_keys_fn=lambda state: (
            [(pytree.MappingKey(path), value) for path, value in state.items()],
            list(state),
        ),
    )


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
    rest = reference.resting_state(neuron, x.detach().to(_checks.compute_dtype(x.dtype)))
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
