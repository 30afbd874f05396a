"""The leaky integrate-and-fire neuron with an adaptive threshold (Bellec et al., 2020)."""

from __future__ import annotations

from typing import Iterable, NamedTuple

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.functional.surrogate import Surrogate
from snnkit.neurons.built_in import DEFAULT_SURROGATE, Spiking
from snnkit.neurons.settings import Values


class ALIFState(NamedTuple):
    membrane: Tensor  # before its reset
    adaptation: Tensor
    countdown: Tensor  # the refractory steps that are left, this one included
    spikes: Tensor


class ALIF(Spiking):
    """A LIF whose threshold rises with each spike, and then relaxes.

        a[t] = rho * a[t-1] + z[t-1]
        u[t] = beta * u[t-1] + x[t] + recurrent(z[t-1]) - threshold * z[t-1]
        z[t] = u[t] > threshold + strength * a[t]

    For `refractory` steps after a spike it cannot fire, and passes no gradient through a spike.
    `learn` names any of "beta", "rho", "strength", "threshold" and "recurrent".

    >>> ALIF(beta=0.9, rho=0.9, strength=0.5, refractory=2)(torch.tensor([[5.0]]), 5).flatten()
    tensor([1., 0., 0., 1., 0.])
    """

    def __init__(
        self,
        beta: Values,
        rho: Values,
        strength: Values,
        *,
        refractory: int = 0,
        recurrent: Values | nn.Module | None = None,
        threshold: Values = 1.0,
        surrogate: Surrogate = DEFAULT_SURROGATE,
        learn: str | Iterable[str] = (),
    ) -> None:
        values = {"beta": beta, "rho": rho, "strength": strength, "threshold": threshold}
        super().__init__({**values, "recurrent": recurrent}, surrogate, learn)
        self.refractory = _checks.whole_number("refractory", refractory, least=0)

    @classmethod
    def examples(cls) -> list[Spiking]:
        return [cls(0.9, 0.9, 1), cls(0.9, 0.9, 1, recurrent=0.0)]

    def initial_state(self, x: Tensor) -> ALIFState:
        return ALIFState(*(torch.zeros_like(x) for _ in ALIFState._fields))

    def update(self, x: Tensor, state: ALIFState) -> tuple[Tensor, ALIFState]:
        beta, rho, strength, threshold = (
            self.setting(name, x) for name in ("beta", "rho", "strength", "threshold")
        )
        fired = state.spikes.detach()
        adaptation = rho * state.adaptation + state.spikes
        membrane = beta * state.membrane + self.with_feedback(x, state.spikes) - threshold * fired
        countdown = torch.maximum((state.countdown - 1).relu(), float(self.refractory) * fired)
        spikes = self.surrogate(membrane - (threshold + strength * adaptation)) * (countdown == 0)
        return spikes, ALIFState(membrane, adaptation, countdown.detach(), spikes)
