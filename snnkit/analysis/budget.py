"""Trade accuracy against energy, on the digits."""

from __future__ import annotations

import copy
import functools

import torch
from torch import Tensor, nn

from snnkit import _checks, models
from snnkit._random import seeded
from snnkit.analysis.coding import encoded
from snnkit.analysis.samples import digits
from snnkit.deploy import Cost, Energy, cost
from snnkit.functional.population import accuracy
from snnkit.network import Sequential
from snnkit.training import fit


@functools.lru_cache(maxsize=None)
def _trained() -> tuple[Sequential, Sequential]:
    spiking = models.dsnn(64, seed=0)
    with seeded(0):
        relu = Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    fit(spiking, digits(), steps=4, encode="rate", epochs=3, lr=0.01, progress=False)
    fit(relu, digits(), steps=1, epochs=3, lr=0.01, progress=False)
    return spiking, relu


@functools.lru_cache(maxsize=None)
def _held_out() -> tuple[Tensor, Tensor]:
    return digits().test[:500]


def digit_networks() -> tuple[Sequential, Sequential]:
    """Two 784-64-10 networks, briefly trained on the digits: of LIF neurons, and of ReLUs.

    >>> spiking, relu = digit_networks()
    """
    return copy.deepcopy(_trained())


@functools.lru_cache(maxsize=8)
def _rate_code(rate: float, steps: int) -> Tensor:
    return encoded(rate * _held_out()[0], steps, "rate").bool()


def _given(net: Sequential, steps: int, code: str, rate: float, samples: int) -> tuple:
    """The `net`, `x` and `steps` of a run on the first test digits."""
    if _checks.one_of("code", code, ("direct", "rate")) == "direct":
        return net, _held_out()[0][:samples], steps
    # Drawing the spikes takes longer than running them, so shorter runs share one draw.
    drawn = max(_checks.whole_number("steps", steps), 16)
    spikes = _rate_code(_checks.positive("rate", rate), drawn)
    if rate != 1:
        net = Sequential(net[0], copy.deepcopy(net[1]), *list(net)[2:])
        for name, weights in net[1].named_parameters():
            weights.detach().div_(1 if name == "bias" else rate)
    return net, spikes[:steps, :samples].view(torch.uint8).float(), None


def digit_accuracies(net: Sequential, steps: int, code: str, *, rate: float = 1.0) -> list[float]:
    """The accuracy of one of the `digit_networks` on 500 test digits, after each of `steps`.

    `code` is "direct" or "rate". Under the second, a white pixel fires at `rate`, and the first
    weights grow to make up for that.

    >>> first, second = digit_accuracies(digit_networks()[0], 2, "rate")
    >>> first < second
    True
    """
    net, x, held = _given(net, steps, code, rate, 500)
    with torch.no_grad():
        outputs = net(x, held)
    return [accuracy(outputs[: n + 1], _held_out()[1], classes=10) for n in range(steps)]


def digit_cost(
    net: Sequential, steps: int, code: str, *, rate: float = 1.0, energy: Energy | None = None
) -> Cost:
    """The `cost` of the run that `digit_accuracies` scores, on its first 100 digits.

    >>> digit_cost(digit_networks()[0], 2, "rate").updates
    148.0
    """
    return cost(*_given(net, steps, code, rate, 100), energy=energy, static=True)
