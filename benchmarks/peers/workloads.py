"""The rows of the comparison: a partly trained network, and the batches to time it on."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Callable

import torch
from torch import Tensor, nn

import snnkit as sk

STEPS = 25
BATCHES = 4
TRAINING_SAMPLES = 6400


@dataclass
class Workload:
    net: sk.Sequential
    batches: list[tuple[Tensor, Tensor]]
    steps: int | None = STEPS  # None if the inputs are sequences
    classes: int = 10
    relu: bool = False  # whether to time the same network with ReLUs too
    capacity: float | None = None  # for `snnkit.sparse`, if that is to be timed
    # If the batches are standardised: the layer that did it, and the inputs before that.
    scaling: sk.Standardize | None = None
    raw: list[Tensor] | None = None


def _mnist(
    root: str | None,
    batch: int = 128,
    build: Any = sk.models.dsnn,
    shift: bool = False,
    **model: Any,
) -> Workload:
    train = sk.datasets.load("mnist", root).train
    images, labels = train[: TRAINING_SAMPLES + BATCHES * batch]
    raw = list(images[TRAINING_SAMPLES:].split(batch))
    scaling = sk.Standardize.from_data(images) if shift else None
    images = scaling(images) if scaling else images
    net = build(seed=0, **model)
    seen = images[:TRAINING_SAMPLES], labels[:TRAINING_SAMPLES]
    sk.fit(net, seen, steps=STEPS, epochs=1, progress=False)
    batches = zip(images[TRAINING_SAMPLES:].split(batch), labels[TRAINING_SAMPLES:].split(batch))
    relu = not model and build is sk.models.dsnn
    return Workload(net, list(batches), relu=relu, scaling=scaling, raw=raw)


def _one_layer(root: str | None, spikes: bool) -> Workload:
    torch.manual_seed(0)
    synapse = nn.Linear(512, 512)
    net = sk.Sequential(synapse, sk.LIF(0.9))
    # Under torch's initial weights nothing would fire.
    nn.init.normal_(synapse.weight, std=0.07)
    draws = [torch.rand(500, 16, 512) for _ in range(BATCHES)]
    inputs = [(x < 0.05).float() if spikes else x / 10 for x in draws]
    return Workload(net, [(x, torch.randint(512, (16,))) for x in inputs], None, classes=512)


N_MNIST_CAPACITY = 0.1


def n_mnist_network(seed: int) -> sk.Sequential:
    return sk.models.dsnn((512, 512), input_shape=(2, 34, 34), seed=seed)


def _n_mnist(root: str | None) -> Workload:
    train = sk.datasets.load("n-mnist", root, bins=100).train
    chosen = torch.randperm(len(train), generator=torch.Generator().manual_seed(0))[:1000]
    net = n_mnist_network(seed=0)
    sk.fit(net, train.subset(chosen), epochs=1, batch_size=32, progress=False)
    batches = [train[indices] for indices in chosen.split(32)[:BATCHES]]
    batches = [(x.transpose(0, 1).contiguous(), labels) for x, labels in batches]
    return Workload(net, batches, None, capacity=N_MNIST_CAPACITY)


def _all_to_all(width: int) -> nn.Module:
    return sk.LIF(0.9, recurrent=nn.Linear(width, width))


_with = functools.partial
WORKLOADS: dict[str, tuple[str, Callable[[str | None], Workload]]] = {
    "dense": ("Dense", _mnist),
    "standardised": ("Dense, standardised pixels", _with(_mnist, shift=True)),
    "small-batch": ("Dense, batch 8", _with(_mnist, batch=8)),
    "conv": ("Convolutional", _with(_mnist, build=sk.models.csnn)),
    "cuba": ("Dense, current-based", _with(_mnist, neuron=sk.CubaLIF(0.5, 0.9))),
    "self": (
        "Dense, self-recurrent",
        _with(_mnist, neuron=sk.LIF(0.9, recurrent=0.0, learn="recurrent")),
    ),
    "all-to-all": ("Dense, all-to-all recurrent", _with(_mnist, neuron=_all_to_all)),
    "one-layer": ("One layer, 5% spikes", _with(_one_layer, spikes=True)),
    "one-layer-dense": ("One layer, dense input", _with(_one_layer, spikes=False)),
    "n-mnist": ("N-MNIST", _n_mnist),
}
