"""What the built-in neurons share: named settings, recurrence, and a place among `KINDS`."""

from __future__ import annotations

import inspect
from typing import Any, Iterable, Mapping, NamedTuple, Sequence, Union

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends.reference import is_built_in
from snnkit.functional.surrogate import FastSigmoid, Surrogate
from snnkit.neurons import reads
from snnkit.neurons.base import Neuron
from snnkit.neurons.settings import Bounded, Setting, Values
from snnkit.neurons.temporal import stateful_in

RESETS = ("subtract", "zero", "none")
DEFAULT_SURROGATE = FastSigmoid(1)  # the paper's equation 9
_OPTIONS = ("reset", "detach_reset", "alpha", "beta", "threshold", "recurrent")
KINDS: dict[str, type[BuiltIn]] = {}  # by name; checkpoints and ops/generate.py read this


class InRange(NamedTuple):
    """A value that becomes a `Bounded` once it is known whether it learns."""

    value: Values
    low: float
    high: float


Given = Union[Values, InRange, nn.Module, None]


def within(low: float, high: float, value: Values | Bounded | None, features: int) -> Given:
    """`value` with its usual range, or for None a uniform draw from that for each feature."""
    if isinstance(value, Bounded):
        return value
    return InRange(low + (high - low) * torch.rand(features) if value is None else value, low, high)


def attribute(name: str, meaning: str) -> Any:
    """A setting as a documented attribute of its class."""

    def read(neuron: BuiltIn) -> Tensor | nn.Module | None:
        setting = neuron.settings._modules.get(name)
        return setting.value() if isinstance(setting, Setting) else setting

    return property(read, doc=meaning)


class BuiltIn(Neuron):
    """A neuron made from named `values`, of which those in `learn` are trained.

    So that it can be saved, each setting and each other option is a keyword of the constructor and
    an attribute of the same name.
    """

    reset: str = "none"
    detach_reset: bool = True
    surrogate: Surrogate = DEFAULT_SURROGATE

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("snnkit.neurons.") and "examples" in vars(cls):
            KINDS[cls.__name__] = cls

    def __init__(self, values: Mapping[str, Given], learn: str | Iterable[str]) -> None:
        super().__init__()
        names = (learn,) if isinstance(learn, str) or not isinstance(learn, Iterable) else learn
        available = [name for name, value in values.items() if value is not None]
        learned = [
            _checks.one_of(f"learn for this {type(self).__name__}", n, available) for n in names
        ]
        self.settings = nn.ModuleDict()
        for name, value in values.items():
            self._install(name, value, name in learned)

    @classmethod
    def examples(cls) -> Sequence[BuiltIn]:
        """A neuron for each form of its equations. Their kernels are built with the package."""
        raise NotImplementedError

    def _install(self, name: str, value: Any, learn: bool) -> None:
        if isinstance(value, InRange):
            value = Bounded(*value, learn=learn, name=name)
        if isinstance(value, Setting):
            self.settings[name], value.name = value, name
        elif name == "recurrent" and value is None:
            self.settings._modules.pop(name, None)
        elif name == "recurrent" and isinstance(value, nn.Module):
            check_synapse(value)
            self.settings[name] = value
        else:
            self.settings[name] = Setting(name, value, learn)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "recurrent" and hasattr(type(self), name):
            replaces = self._setting(name) is None or value is None or isinstance(value, nn.Module)
            if replaces:
                return self._install(name, value, learn=False)
        if name == "reset":
            _checks.one_of("reset", value, RESETS)
        options = _OPTIONS if type(self) in KINDS.values() else ("reset", "detach_reset")
        missing = name in options and is_built_in(self) and name not in reads.defaults(self)
        if missing and not (hasattr(type(self), name) and value == getattr(self, name)):
            raise ValueError(
                f"{type(self).__name__} has no choice of {name}, so {name}={value!r} would do "
                "nothing. Use a neuron that has it, such as CubaLIF, or write your own update."
            )
        if name == "surrogate" and not isinstance(value, Surrogate):
            raise TypeError(
                f"surrogate must be an object such as surrogate.ATan(), got {value!r}. "
                "For your own function, use surrogate.Custom(derivative)."
            )
        super().__setattr__(name, value)

    @property
    def learn(self) -> tuple[str, ...]:
        """The names of the settings that training changes."""
        return tuple(name for name, s in self.settings.items() if list(s.parameters()))

    def with_feedback(self, x: Tensor, spikes: Tensor) -> Tensor:
        """The input plus what `recurrent` makes of the last step's spikes."""
        recurrent = self.settings._modules.get("recurrent")
        if isinstance(recurrent, Setting):
            return x + recurrent.along_channels(x) * spikes
        return x if recurrent is None else x + feed_back(recurrent, spikes)

    _before_update = reads.with_feedback
    _before_run = reads.refuse

    def __repr__(self) -> str:
        shown = [
            f"{name}={s.extra_repr() if isinstance(s, Setting) else s}"
            for name, s in self.settings.items()
        ]
        shown += [self.extra_repr(), f"learn={self.learn}" if self.learn else ""]
        return f"{type(self).__name__}({', '.join(filter(None, shown))})"


class Spiking(BuiltIn):
    """A built-in neuron with a threshold, a surrogate and optional recurrence."""

    threshold = attribute("threshold", "The neuron fires when its membrane is above this.")
    recurrent = attribute("recurrent", "The self-weight or module that feeds spikes back, or None.")

    def __init__(
        self, values: Mapping[str, Given], surrogate: Surrogate, learn: str | Iterable[str]
    ) -> None:
        super().__init__(values, learn)
        self.surrogate = surrogate

    def extra_repr(self) -> str:
        shown = [f"{name}={value}" for name, value in other_options(self).items()]
        shown += [f"surrogate={self.surrogate}"]
        if "reset" in vars(self):
            shown.append(f"reset={self.reset!r}")
        if not self.detach_reset:
            shown.append("detach_reset=False")
        return ", ".join(shown)


def other_options(neuron: BuiltIn) -> dict[str, Any]:
    """The arguments of its constructor that are neither settings nor common to all neurons."""
    names = inspect.signature(type(neuron)).parameters
    own = [name for name in names if name in vars(neuron) and not hasattr(BuiltIn, name)]
    return {name: getattr(neuron, name) for name in own}


def check_synapse(module: nn.Module) -> None:
    """Refuse a recurrent module that has a state of its own."""
    for _, layer in stateful_in(module):
        problem = f"this {type(module).__name__} contains a neuron. Make that a layer of its own."
        if not layer._is_neuron:
            problem = (
                f"a {type(layer).__name__} remembers earlier steps, and feedback always takes one "
                "step. Put that layer before or after the neuron."
            )
        raise ValueError(
            f"recurrent must be an ordinary module such as nn.Linear(n, n), but {problem}"
        )


def feed_back(module: nn.Module, spikes: Tensor) -> Tensor:
    """Apply a recurrent module, whose weights may be in another precision than the state."""
    fed_back = module(spikes.to(next(module.parameters(), spikes).dtype))
    if fed_back.shape != spikes.shape:
        raise ValueError(
            f"The recurrent {type(module).__name__} must keep the shape of the spikes, "
            f"{list(spikes.shape)}, but gave {list(fed_back.shape)}. Use nn.Linear(n, n), or a "
            "convolution with padding."
        )
    return fed_back.to(spikes.dtype)
