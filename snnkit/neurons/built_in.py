"""What the built-in neurons share: settings that read and assign as plain values."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends.dynamics import RESETS, Dynamics
from snnkit.functional.surrogate import FastSigmoid, Surrogate
from snnkit.neurons.base import Neuron
from snnkit.neurons.settings import Setting, Values
from snnkit.neurons.temporal import neurons_in

DEFAULT_SURROGATE = FastSigmoid(1)  # the paper's equation 9


class BuiltIn(Neuron):
    """A neuron made from named `values`, of which those in `learn` are trained."""

    reset: str = "none"
    detach_reset: bool = True
    surrogate: Surrogate = DEFAULT_SURROGATE

    def __init__(
        self, values: Mapping[str, Values | nn.Module | None], learn: str | Iterable[str]
    ) -> None:
        super().__init__()
        names = (learn,) if isinstance(learn, str) or not isinstance(learn, Iterable) else learn
        available = [name for name, value in values.items() if value is not None]
        learned = [
            _checks.one_of(f"learn for this {type(self).__name__}", n, available) for n in names
        ]
        self.settings = nn.ModuleDict()
        for name, value in values.items():
            self._install(name, value, name in learned)

    def _install(self, name: str, value: Values | nn.Module | None, learn: bool) -> None:
        if name == "recurrent" and value is None:
            self.settings._modules.pop(name, None)
        elif name == "recurrent" and isinstance(value, nn.Module):
            if neurons_in(value):
                raise ValueError(
                    f"recurrent must be an ordinary module such as nn.Linear(n, n), but this "
                    f"{type(value).__name__} contains a neuron. Make that a layer of its own."
                )
            self.settings[name] = value
        else:
            self.settings[name] = Setting(name, value, learn)  # type: ignore[arg-type]

    def _read(self, name: str) -> Any:
        setting = self.settings._modules.get(name)
        return setting.value() if isinstance(setting, Setting) else setting

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("alpha", "beta", "threshold", "recurrent") and hasattr(type(self), name):
            setting = self.settings._modules.get(name)
            if isinstance(setting, Setting) and not isinstance(value, (nn.Module, type(None))):
                setting.assign(value)
            else:
                self._install(name, value, learn=False)
            return
        if name == "reset":
            _checks.one_of("reset", value, RESETS)
        if name == "surrogate" and not isinstance(value, Surrogate):
            raise TypeError(
                f"surrogate must be an object such as surrogate.ATan(), got {value!r}. "
                "For your own function, use surrogate.Custom(derivative)."
            )
        super().__setattr__(name, value)

    @property
    def beta(self) -> Tensor:
        """The share of the membrane that is left after one step."""
        return self._read("beta")

    @property
    def learn(self) -> tuple[str, ...]:
        """The names of the settings that training changes."""
        return tuple(name for name, s in self.settings.items() if list(s.parameters()))

    def setting(self, name: str, x: Tensor) -> Tensor:
        """A setting's value in the dtype of `x`, shaped to broadcast over `[B, C, ...]`."""
        setting = self.settings[name]
        assert isinstance(setting, Setting)
        return setting.along_channels(x)

    def with_feedback(self, x: Tensor, spikes: Tensor) -> Tensor:
        """The input plus what `recurrent` makes of the last step's spikes."""
        recurrent = self.settings._modules.get("recurrent")
        if isinstance(recurrent, Setting):
            return x + recurrent.along_channels(x) * spikes
        return x if recurrent is None else x + feed_back(recurrent, spikes)

    def _dynamics(self, x: Tensor) -> Dynamics | None:
        if not is_lif_family(self):
            return None
        step = x[0].to(_checks.wide(x.dtype))
        given = self.settings._modules
        values = {n: s.along_channels(step) for n, s in given.items() if isinstance(s, Setting)}
        return Dynamics(
            alpha=values.get("alpha"),
            beta=values["beta"],
            threshold=values["threshold"] if "threshold" in values else step.new_ones(()),
            self_weight=values.get("recurrent"),
            feedback=None if "recurrent" in values else given.get("recurrent"),
            reset=self.reset,
            detach_reset=self.detach_reset,
            surrogate=self.surrogate,
            learned=self.learn if _checks.on_ipu() else (),
            fires="threshold" in values,
        )

    def __repr__(self) -> str:
        shown = [
            f"{name}={s.extra_repr() if isinstance(s, Setting) else s}"
            for name, s in self.settings.items()
        ]
        shown += [self.extra_repr(), f"learn={self.learn}" if self.learn else ""]
        return f"{type(self).__name__}({', '.join(filter(None, shown))})"


class Spiking(BuiltIn):
    """A built-in neuron with a threshold, a surrogate and optional recurrence."""

    def __init__(
        self,
        values: Mapping[str, Values | nn.Module | None],
        surrogate: Surrogate,
        reset: str,
        detach_reset: bool,
        learn: str | Iterable[str],
    ) -> None:
        super().__init__(values, learn)
        self.surrogate = surrogate
        self.reset = reset
        self.detach_reset = bool(detach_reset)

    @property
    def threshold(self) -> Tensor:
        """The neuron fires when its membrane is above this."""
        return self._read("threshold")

    @property
    def recurrent(self) -> Tensor | nn.Module | None:
        """The self-weight or the module that feeds spikes back, if there is one."""
        return self._read("recurrent")

    def extra_repr(self) -> str:
        attached = "" if self.detach_reset else ", detach_reset=False"
        return f"surrogate={self.surrogate}, reset={self.reset!r}{attached}"


def is_lif_family(neuron: Neuron) -> bool:
    """Whether `neuron` has the equations of LIF, CubaLIF or LI, and not those of a subclass."""
    methods = neuron.update, neuron.initial_state
    return all(getattr(method, "__module__", "") == "snnkit.neurons.lif" for method in methods)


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
