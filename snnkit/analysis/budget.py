"""Trade accuracy against energy, on the digits."""

from __future__ import annotations

import copy
import functools

import torch
from torch import Tensor, nn

from snnkit import _checks, datasets, models
from snnkit._random import seeded
from snnkit.analysis.coding import encoded
from snnkit.deploy import Cost, Energy, cost
from snnkit.functional.population import accuracy
from snnkit.network import Sequential
from snnkit.training import fit


@functools.lru_cache(maxsize=None)
def _trained() -> tuple[Sequential, Sequential]:
    digits, spiking = datasets.load("digits"), models.dsnn(64, seed=0)
    with seeded(0):
        relu = Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    fit(spiking, digits, steps=4, encode="rate", epochs=3, lr=0.01, progress=False)
    fit(relu, digits, steps=1, epochs=3, lr=0.01, progress=False)
    return spiking, relu


@functools.lru_cache(maxsize=None)
def _held_out() -> tuple[Tensor, Tensor]:
    return datasets.load("digits").test[:500]


def digit_networks() -> tuple[Sequential, Sequential]:
    """Two 784-64-10 networks, briefly trained on the digits: of LIF neurons, and of ReLUs.

    >>> spiking, relu = digit_networks()
    """
    return copy.deepcopy(_trained())


def trade_off(
    net: Sequential, steps: int, code: str, *, rate: float = 1.0, energy: Energy | None = None
) -> tuple[float, Cost]:
    """The accuracy of one of the `digit_networks` on 500 test digits, and its `cost` on 100.

    `code` is "direct" or "rate". Under the second, a white pixel fires at `rate`, and the first
    weights grow to make up for that.

    >>> accuracy, bill = trade_off(digit_networks()[0], 2, "rate")
    >>> bill.updates
    148.0
    """
    images, labels = _held_out()
    if _checks.one_of("code", code, ("direct", "rate")) == "direct":
        with torch.no_grad():
            outputs, bill = net(images, steps), cost(net, images[:100], steps, energy=energy)
        return accuracy(outputs, labels, classes=10), bill
    spikes = encoded(_checks.positive("rate", rate) * images, steps, code)
    net = Sequential(net[0], copy.deepcopy(net[1]), *list(net)[2:])
    with torch.no_grad():
        for name, weights in net[1].named_parameters():
            weights.div_(1 if name == "bias" else rate)
        outputs, bill = net(spikes), cost(net, spikes[:, :100], energy=energy, static=True)
    return accuracy(outputs, labels, classes=10), bill
