"""The adaptive leaky integrate-and-fire neuron, SE-adLIF (Baronig et al., arXiv 2408.07517)."""

from __future__ import annotations

from typing import Iterable, NamedTuple

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.functional.surrogate import Exponential, Surrogate
from snnkit.neurons.built_in import Spiking, within
from snnkit.neurons.settings import Bounded, Values, decay

_RANGES = {"tau_membrane": (5, 25), "tau_adaptation": (60, 300), "a": (0, 1), "b": (0, 2)}
_SURROGATE = Exponential(slope=5)


class AdLIFState(NamedTuple):
    membrane: Tensor  # before its reset
    adaptation: Tensor
    spikes: Tensor


class AdLIF(Spiking):
    """A membrane and a slow current that opposes it. Together they adapt, and can oscillate.

        i[t] = gain * (x[t] + recurrent(z[t-1]))
        u[t] = alpha * u[t-1] * (1 - z[t-1]) + (1 - alpha) * (i[t] - w[t-1])
        z[t] = u[t] > threshold
        w[t] = beta * w[t-1] + 120 * (1 - beta) * (a * u[t] * (1 - z[t]) + b * z[t])

    alpha and beta are the decays of `tau_membrane` (5 to 25 steps) and `tau_adaptation` (60 to
    300). `a` is from 0 to 1, and `b` from 0 to 2. By default each of the four is drawn for each of
    the `features` neurons, and learned within its range. For another range, pass a `Bounded`.

    >>> AdLIF(36, recurrent=nn.Linear(36, 36))(10 * torch.rand(100, 8, 36)).shape
    torch.Size([100, 8, 36])
    """

    typical_input = 8.0

    def __init__(
        self,
        features: int,
        *,
        recurrent: Values | nn.Module | None = None,
        tau_membrane: Values | Bounded | None = None,
        tau_adaptation: Values | Bounded | None = None,
        a: Values | Bounded | None = None,
        b: Values | Bounded | None = None,
        gain: Values = 1.0,
        threshold: Values = 1.0,
        surrogate: Surrogate = _SURROGATE,
        learn: str | Iterable[str] = tuple(_RANGES),
    ) -> None:
        features = _checks.whole_number("features", features)
        given = dict(zip(_RANGES, (tau_membrane, tau_adaptation, a, b)))
        values = {name: within(*_RANGES[name], value, features) for name, value in given.items()}
        super().__init__(
            {**values, "gain": gain, "threshold": threshold, "recurrent": recurrent},
            surrogate,
            learn,
        )
        self.features = features

    @classmethod
    def examples(cls) -> list[Spiking]:
        return [cls(1), cls(1, recurrent=0.0)]

    def initial_state(self, x: Tensor) -> AdLIFState:
        return AdLIFState(torch.zeros_like(x), torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x: Tensor, state: AdLIFState) -> tuple[Tensor, AdLIFState]:
        alpha, beta = (decay(self.setting(tau, x)) for tau in ("tau_membrane", "tau_adaptation"))
        a, b = self.setting("a", x), self.setting("b", x)

        current = self.setting("gain", x) * self.with_feedback(x, state.spikes) - state.adaptation
        membrane = alpha * (state.membrane * (1 - state.spikes.detach())) + (1 - alpha) * current
        spikes = self.surrogate(membrane - self.setting("threshold", x))
        pull = a * (membrane * (1 - spikes.detach())) + b * spikes
        adaptation = beta * state.adaptation + 120 * (1 - beta) * pull
        return spikes, AdLIFState(membrane, adaptation, spikes)
