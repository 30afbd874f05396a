"""The images that a sweep trains on."""

from __future__ import annotations

import copy
import functools
import os
from typing import Sequence

import torch
from torch import Tensor, nn

from snnkit import datasets, models
from snnkit.bench.points import NETWORKS, NEURONS, Point
from snnkit.bench.table import FilePath
from snnkit.network import Sequential, Standardize

TITLES = {"mnist": "MNIST", "cifar10": "CIFAR-10"}
_KEPT = 4096  # images that set the input scaling, and that timed steps draw on


class Workload:
    """A data set, and a `note` if it is not the one that the paper `used`."""

    def __init__(self, data: datasets.Data | FilePath, root: FilePath | None, used: str) -> None:
        self.data = datasets.load(data, root) if isinstance(data, (str, os.PathLike)) else data
        if not isinstance(self.data, datasets.Data):
            raise TypeError(
                "data must be a data set's name or path, or what datasets.load returns; got "
                f"{type(data).__name__}."
            )
        if self.data.temporal or self.data.regression:
            raise ValueError(
                "The paper's experiments classify static images, but this data set holds "
                f"{'sequences' if self.data.temporal else 'real-valued targets'}. Use 'mnist', say."
            )
        self.shape = tuple(self.data.train[0][0].shape)
        self.name = f"own data ({len(self.data.train)} of {' x '.join(map(str, self.shape))})"
        if not isinstance(data, datasets.Data):
            self.name = os.path.basename(os.path.normpath(data))
        if self.name.lower().replace("-", "") == used:
            self.name = used
        shown = "the shipped digits" if self.name == "digits" else self.name
        self.note = "" if self.name == used else f"{shown} in place of {TITLES[used]}"

    @functools.cached_property
    def _sample(self) -> tuple[Tensor, Tensor]:
        return first_samples(self.data.train, _KEPT)

    @functools.cached_property
    def _scaling(self) -> Standardize:
        return Standardize.from_data(self._sample[0])

    def batches(self, size: int) -> tuple[Tensor, Tensor]:
        """Images and labels, repeated if too few, for tens of batches, as an IPU takes them."""
        images, labels = self._sample
        chosen = torch.arange(max(len(labels) // (10 * size), 1) * 10 * size) % len(labels)
        return images[chosen], labels[chosen]

    def network(self, point: Point, seed: int) -> Sequential:
        """The network that `point` describes, new, for these images."""
        spiking = point.network in NETWORKS
        net = (models.dsnn if point.dense else models.csnn)(
            point.widths,
            input_shape=self.shape,
            classes=self.data.classes,
            population=point.population,
            neuron=NEURONS[point.neuron]() if spiking else nn.ReLU(),
            scaling=copy.deepcopy(self._scaling),
            seed=seed,
        )
        return net if spiking else Sequential(*list(net)[:-1], input_shape=self.shape)


def first_samples(samples: Sequence[tuple[Tensor, int]], count: int) -> tuple[Tensor, Tensor]:
    """The first `count` inputs and labels of a data set, as two tensors."""
    inputs, labels = zip(*(samples[index] for index in range(min(count, len(samples)))))
    return torch.stack([torch.as_tensor(x) for x in inputs]), torch.as_tensor(labels)
