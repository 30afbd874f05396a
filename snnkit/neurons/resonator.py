"""The resonate-and-fire neuron (after Izhikevich, 2001)."""

from __future__ import annotations

import math
from typing import Iterable, NamedTuple

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.functional.surrogate import Surrogate
from snnkit.neurons.built_in import DEFAULT_SURROGATE, Spiking, within
from snnkit.neurons.settings import Bounded, Values


class ResonatorState(NamedTuple):
    membrane: Tensor  # before its reset
    quadrature: Tensor
    spikes: Tensor


class Resonator(Spiking):
    """A damped oscillator, which fires for input that arrives in its own rhythm.

    The membrane u and its partner q are one complex number, which turns and shrinks at each step:

        u[t] + i q[t] = beta * exp(2 pi i frequency) * (u[t-1] - threshold * z[t-1] + i q[t-1])
                        + x[t] + recurrent(z[t-1])
        z[t] = u[t] > threshold

    `frequency` is in cycles per step, from 0 to 0.5. By default it is learned, and starts out
    spread over the `features` neurons from 1/64 to 1/4.

    >>> beats = (torch.arange(40) % 10 == 0).reshape(40, 1, 1).expand(40, 1, 2)
    >>> Resonator(2, frequency=[1 / 10, 1 / 20])(0.6 * beats).sum(0) > 0
    tensor([[ True, False]])
    """

    def __init__(
        self,
        features: int,
        *,
        frequency: Values | Bounded | None = None,
        beta: Values = 0.95,
        recurrent: Values | nn.Module | None = None,
        threshold: Values = 1.0,
        surrogate: Surrogate = DEFAULT_SURROGATE,
        learn: str | Iterable[str] = ("frequency",),
    ) -> None:
        features = _checks.whole_number("features", features)
        spread = torch.logspace(-6, -2, features, base=2) if frequency is None else frequency
        values = {"frequency": within(0, 0.5, spread, features), "beta": beta}
        super().__init__(
            {**values, "threshold": threshold, "recurrent": recurrent}, surrogate, learn
        )
        self.features = features

    @classmethod
    def examples(cls) -> list[Spiking]:
        return [cls(1), cls(1, recurrent=0.0)]

    def initial_state(self, x: Tensor) -> ResonatorState:
        return ResonatorState(torch.zeros_like(x), torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x: Tensor, state: ResonatorState) -> tuple[Tensor, ResonatorState]:
        beta, threshold = self.setting("beta", x), self.setting("threshold", x)
        angle = 2 * math.pi * self.setting("frequency", x)
        cos, sin = beta * angle.cos(), beta * angle.sin()

        u, q = state.membrane - threshold * state.spikes.detach(), state.quadrature
        membrane = cos * u - sin * q + self.with_feedback(x, state.spikes)
        spikes = self.surrogate(membrane - threshold)
        return spikes, ResonatorState(membrane, sin * u + cos * q, spikes)
