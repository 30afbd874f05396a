"""The leaky integrate-and-fire neuron, and its two relatives."""

from __future__ import annotations

from typing import Any, Iterable

import torch
from torch import Tensor, nn

from snnkit.functional.surrogate import Surrogate
from snnkit.neurons.built_in import DEFAULT_SURROGATE, BuiltIn, Spiking, attribute
from snnkit.neurons.settings import Values
from snnkit.neurons.state import State


def integrate_and_fire(neuron: Spiking, current: Tensor, state: State) -> tuple[Tensor, State]:
    """One step of the membrane: leak, add the current, reset after a spike, and fire."""
    beta, threshold = neuron.setting("beta", current), neuron.setting("threshold", current)
    fired = state.spikes.detach() if neuron.detach_reset else state.spikes

    if neuron.reset == "subtract":
        membrane = beta * state.membrane + current - threshold * fired
    elif neuron.reset == "zero":
        membrane = beta * state.membrane * (1 - fired) + current
    else:
        membrane = beta * state.membrane + current

    spikes = neuron.surrogate(membrane - threshold)
    return spikes, State(membrane, current, spikes)


class LIF(Spiking):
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

    beta = attribute("beta", "The share of the membrane that is left after one step.")

    def __init__(
        self,
        beta: Values,
        *,
        threshold: Values = 1.0,
        surrogate: Surrogate = DEFAULT_SURROGATE,
        reset: str = "subtract",
        detach_reset: bool = True,
        recurrent: Values | nn.Module | None = None,
        learn: str | Iterable[str] = (),
    ) -> None:
        values = {"beta": beta, "threshold": threshold, "recurrent": recurrent}
        super().__init__(values, surrogate, learn)
        self.reset, self.detach_reset = reset, bool(detach_reset)

    @classmethod
    def examples(cls) -> list[BuiltIn]:
        return [cls(0.9, **options) for options in _FORMS]

    def initial_state(self, x: Tensor) -> State:
        return State(torch.zeros_like(x), torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        current = self.with_feedback(x, state.spikes)
        return integrate_and_fire(self, current, state)


class CubaLIF(Spiking):
    """The current-based neuron (equations 5 and 6): its input lingers in a decaying current.

        i[t] = alpha * i[t-1] + x[t] + recurrent(z[t-1])
        u[t] = beta * u[t-1] + i[t] - threshold * z[t-1]

    It takes the keywords of `LIF`, and can learn "alpha" too.

    >>> CubaLIF(alpha=0.8, beta=0.9)(torch.tensor([0.7, 0, 0]).reshape(3, 1, 1)).flatten()
    tensor([0., 1., 0.])
    """

    beta = attribute("beta", "The share of the membrane that is left after one step.")
    alpha = attribute("alpha", "The share of the current that is left after one step.")

    def __init__(
        self,
        alpha: Values,
        beta: Values,
        *,
        threshold: Values = 1.0,
        surrogate: Surrogate = DEFAULT_SURROGATE,
        reset: str = "subtract",
        detach_reset: bool = True,
        recurrent: Values | nn.Module | None = None,
        learn: str | Iterable[str] = (),
    ) -> None:
        values = {"alpha": alpha, "beta": beta, "threshold": threshold, "recurrent": recurrent}
        super().__init__(values, surrogate, learn)
        self.reset, self.detach_reset = reset, bool(detach_reset)

    @classmethod
    def examples(cls) -> list[BuiltIn]:
        return [cls(0.5, 0.9, **options) for options in _FORMS]

    def initial_state(self, x: Tensor) -> State:
        return State(torch.zeros_like(x), torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        current = self.setting("alpha", x) * state.current + self.with_feedback(x, state.spikes)
        return integrate_and_fire(self, current, state)


class LI(BuiltIn):
    """A leaky integrator, for read-out and regression: u[t] = beta * u[t-1] + x[t].

    It never fires. Its output is the membrane, and `spikes` is None in its trace and state.

    >>> LI(beta=0.5)(torch.ones(1, 1), steps=3).flatten()
    tensor([1.0000, 1.5000, 1.7500])
    """

    beta = attribute("beta", "The share of the membrane that is left after one step.")

    def __init__(self, beta: Values, *, learn: str | Iterable[str] = ()) -> None:
        super().__init__({"beta": beta}, learn)

    @classmethod
    def examples(cls) -> list[BuiltIn]:
        return [cls(0.9)]

    def initial_state(self, x: Tensor) -> State:
        return State(torch.zeros_like(x), torch.zeros_like(x), None)  # type: ignore[arg-type]

    def update(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        membrane = self.setting("beta", x) * state.membrane + x
        return membrane, State(membrane, x, None)  # type: ignore[arg-type]


_FORMS: list[dict[str, Any]] = [
    {"reset": reset, "detach_reset": detached, "recurrent": recurrent}
    for reset in ("subtract", "zero", "none")
    for detached in (True, False)
    for recurrent in (None, 0.0)
]
