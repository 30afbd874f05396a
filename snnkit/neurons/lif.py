"""The built-in neurons. Their equations are in `backends/reference.py`."""

from __future__ import annotations

from typing import Any, Iterable

import torch
from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit.backends import kinds, reference
from snnkit.functional.surrogate import FastSigmoid, Surrogate
from snnkit.neurons.base import Neuron
from snnkit.neurons.settings import Setting, Values
from snnkit.neurons.state import State, Trace, map_state
from snnkit.neurons.temporal import neurons_in

_EQUATION_9 = FastSigmoid(1)


class _Leaky(Neuron):
    """What LIF, CubaLIF and LI share: settings that read and assign as plain values."""

    reset: str = "none"
    detach_reset: bool = True
    surrogate: Surrogate = _EQUATION_9

    def __init__(self, values: dict[str, Any], learn: str | Iterable[str]) -> None:
        super().__init__()
        names = (learn,) if isinstance(learn, str) or not isinstance(learn, Iterable) else learn
        available = [name for name, value in values.items() if value is not None]
        learned = [
            _checks.one_of(f"learn for this {type(self).__name__}", n, available) for n in names
        ]
        self.settings = nn.ModuleDict()
        for name, value in values.items():
            self._install(name, value, name in learned)

    def _install(self, name: str, value: Any, learn: bool) -> None:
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
            self.settings[name] = Setting(name, value, learn)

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
            _checks.one_of("reset", value, kinds.RESETS)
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

    def _dynamics(self, x: Tensor) -> reference.Dynamics:
        """The settings, ready for the sequence `x`."""
        values: dict[str, Any] = {}
        feedback = None
        for name, setting in self.settings.items():
            if isinstance(setting, Setting):
                values[name] = setting.along_channels(x)
            else:
                feedback = setting
        return reference.Dynamics(
            alpha=values.get("alpha"),
            beta=values["beta"],
            threshold=values["threshold"] if "threshold" in values else x.new_ones(()),
            self_weight=values.get("recurrent"),
            feedback=feedback,
            reset=self.reset,
            detach_reset=self.detach_reset,
            surrogate=self.surrogate,
            learned=self.learn if _checks.on_ipu() else (),
        )

    def _has_own_equations(self) -> bool:
        """Whether a subclass has replaced the equations that the back ends implement."""
        kind = type(self)
        built_in = LI if isinstance(self, LI) else _Spiking
        return (
            kind.update is not built_in.update or kind.initial_state is not built_in.initial_state
        )

    def __repr__(self) -> str:
        shown = [
            f"{name}={s.extra_repr() if isinstance(s, Setting) else s}"
            for name, s in self.settings.items()
        ]
        shown += [self.extra_repr(), f"learn={self.learn}" if self.learn else ""]
        return f"{type(self).__name__}({', '.join(filter(None, shown))})"


class _Spiking(_Leaky):
    """What LIF and CubaLIF share."""

    def __init__(
        self,
        values: dict[str, Any],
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

    def initial_state(self, x: Tensor) -> Any:
        return State(torch.zeros_like(x), torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        state = State(*reference.step(x, state, self._dynamics(x.unsqueeze(0))))
        return state.spikes, state

    def _integrate(self, x: Tensor, steps: int, state: Any, record: bool) -> Trace:
        if self._has_own_equations():
            return super()._integrate(x, steps, state, record)
        drive = x.to(_checks.wide(x.dtype))
        given = x if _checks.on_ipu() else drive  # the IPU's op widens it, which saves memory
        z, u, i = backends.integrate(given, steps, state, self._dynamics(drive), record)
        spikes = z.to(x.dtype)
        if u is None or i is None:
            return Trace(spikes, None, spikes)
        final = map_state(State(u, i, z), _last)
        return Trace(spikes, final, spikes, {"membrane": u, "current": i, "spikes": spikes})

    def extra_repr(self) -> str:
        attached = "" if self.detach_reset else ", detach_reset=False"
        return f"surrogate={self.surrogate}, reset={self.reset!r}{attached}"


def _last(sequence: Tensor) -> Tensor:
    return sequence[-1].clone()  # a copy, so that a state does not keep the whole sequence alive


class LIF(_Spiking):
    """The leaky integrate-and-fire neuron (the paper's equations 3, 4 and 7).

        u[t] = beta * u[t-1] + x[t] + recurrent(z[t-1]) - threshold * z[t-1]
        z[t] = u[t] > threshold

    Args:
        beta, threshold: a number, or one value per feature or channel (the axis after batch).
        surrogate: the gradient that stands in for the spike's.
        reset: "subtract" as above, "zero" to forget the membrane after a spike, or "none".
        detach_reset: whether gradients ignore the path through the reset.
        recurrent: a self-weight (a number, or one per channel) or a module like `nn.Linear(n, n)`.
        learn: which of "beta", "threshold" and "recurrent" to train. A module always learns.

    >>> LIF(beta=0.9)(torch.tensor([[0.6]]), steps=4).flatten()
    tensor([0., 1., 0., 1.])
    """

    def __init__(
        self,
        beta: Values,
        *,
        threshold: Values = 1.0,
        surrogate: Surrogate = _EQUATION_9,
        reset: str = "subtract",
        detach_reset: bool = True,
        recurrent: Values | nn.Module | None = None,
        learn: str | Iterable[str] = (),
    ) -> None:
        values = {"beta": beta, "threshold": threshold, "recurrent": recurrent}
        super().__init__(values, surrogate, reset, detach_reset, learn)


class CubaLIF(_Spiking):
    """The current-based neuron (equations 5 and 6): its input lingers in a decaying current.

        i[t] = alpha * i[t-1] + x[t] + recurrent(z[t-1])
        u[t] = beta * u[t-1] + i[t] - threshold * z[t-1]

    It takes the keywords of `LIF`, and can learn "alpha" too.

    >>> CubaLIF(alpha=0.8, beta=0.9)(torch.tensor([0.7, 0, 0]).reshape(3, 1, 1)).flatten()
    tensor([0., 1., 0.])
    """

    def __init__(
        self,
        alpha: Values,
        beta: Values,
        *,
        threshold: Values = 1.0,
        surrogate: Surrogate = _EQUATION_9,
        reset: str = "subtract",
        detach_reset: bool = True,
        recurrent: Values | nn.Module | None = None,
        learn: str | Iterable[str] = (),
    ) -> None:
        values = {"alpha": alpha, "beta": beta, "threshold": threshold, "recurrent": recurrent}
        super().__init__(values, surrogate, reset, detach_reset, learn)

    @property
    def alpha(self) -> Tensor:
        """The share of the current that is left after one step."""
        return self._read("alpha")


class LI(_Leaky):
    """A leaky integrator, for read-out and regression: u[t] = beta * u[t-1] + x[t].

    It never fires. Its output is the membrane, and `spikes` is None in its trace and state.

    >>> LI(beta=0.5)(torch.ones(1, 1), steps=3).flatten()
    tensor([1.0000, 1.5000, 1.7500])
    """

    def __init__(self, beta: Values, *, learn: str | Iterable[str] = ()) -> None:
        super().__init__({"beta": beta}, learn)

    def initial_state(self, x: Tensor) -> Any:
        return _silent_state(torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        u, i, _ = reference.step(x, _with_spikes(state), self._dynamics(x.unsqueeze(0)))
        return u, _silent_state(u, i)

    def _integrate(self, x: Tensor, steps: int, state: Any, record: bool) -> Trace:
        if self._has_own_equations():
            return super()._integrate(x, steps, state, record)
        drive = x.to(_checks.wide(x.dtype))
        start = None if state is None else _with_spikes(state)
        _, u, i = backends.integrate(drive, steps, start, self._dynamics(drive), record=True)
        assert u is not None and i is not None
        final = _silent_state(_last(u), _last(i)) if record else None
        return Trace(u.to(x.dtype), final, None, {"membrane": u, "current": i})


def _silent_state(membrane: Tensor, current: Tensor) -> State:
    return State(membrane, current, None)  # type: ignore[arg-type]


def _with_spikes(state: Any) -> Any:
    return state._replace(spikes=torch.zeros_like(state.membrane))
