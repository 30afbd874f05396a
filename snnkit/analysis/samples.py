"""A few samples to look at, from anything that `fit` takes."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import replace
from typing import Any, Iterable, Iterator, Union, cast

import numpy as np
import torch
from torch import Tensor, nn

from snnkit import datasets
from snnkit.checkpoint import trained_with
from snnkit.datasets import Data, Inputs, Samples
from snnkit.datasets.containers import is_for_each_step
from snnkit.functional.inputs import is_temporal
from snnkit.functional.population import Readout
from snnkit.functional.sequences import Sequences, pad
from snnkit.network import Standardize
from snnkit.training.batches import Batch, IndexedSplit
from snnkit.training.distributed import World
from snnkit.training.objectives import Objective, choose_objective, readout_of
from snnkit.training.sources import DataSource, as_split, matched
from snnkit.training.task import Encoding

Source = Union[DataSource, Inputs, Tensor, np.ndarray]  # what `fit` takes, or inputs alone

_STREAMED = 256  # the samples that are read from a DataLoader, which cannot be indexed


@functools.lru_cache(maxsize=None)
def digits() -> Data:
    """`datasets.load("digits")`, loaded only once.

    >>> digits() is digits()
    True
    """
    return datasets.load("digits")


class Examples:
    """The test part of a data set, all of any other data, or inputs alone, as `net` sees them.

    Attributes:
        temporal: whether samples have a time axis. Data that does not say is judged by `net`.
        shape: that of a static sample, or of one step.
        layout: how the data was read, or else the data that `net` was trained on.
        sources: where each sample came from, if that is known.

    >>> vowels = Examples(sk.datasets.load("vowels"))
    >>> vowels.inputs(range(3)).lengths, vowels.target(0), vowels.objective.classes
    (tensor([19, 17, 19]), tensor(0), 9)
    """

    def __init__(
        self,
        data: Source | None = None,
        net: nn.Module | None = None,
        *,
        readout: Readout | None = None,
        static: bool = False,
    ) -> None:
        self.data = cast(Any, digits() if data is None else data)
        self.net, self._readout, trained = net or nn.Identity(), readout, trained_with(net)
        self.labelled = not (hasattr(data, "__array__") or isinstance(data, Inputs))
        self.sources = data.names if isinstance(data, Inputs) else None
        if self.labelled:
            source = matched(self.data, trained, "score")
        else:
            source = data[:] if isinstance(data, Inputs) else data, [0] * len(self.data)
        self._split: Any = as_split(source, "test", 32)
        self._streamed = None
        if not isinstance(self._split, IndexedSplit):
            pairs = (pair for batch in self._split.batches(World(), 0) for pair in _pairs(batch))
            self._streamed = list(itertools.islice(pairs, _STREAMED))
        self.layout = self._split.info.layout or trained.get("layout") or {}

        shape, temporal = self._sample(0)[0].shape, self._split.info.temporal
        if temporal is None and not static:
            temporal = is_temporal(shape, net)
            if temporal is None:
                temporal = net is not None and not trained.get("steps")
        if self._streamed and len({x.shape for x, _ in self._streamed}) > 1:
            temporal = True
        self.temporal, self.trained_steps = bool(temporal), trained.get("steps")
        self.shape = tuple(shape[1:] if temporal else shape)

    def __len__(self) -> int:
        return len(self._streamed or self._split.indices)

    def _sample(self, position: int) -> tuple[Tensor, Any]:
        """One input, and its label as a batch of one."""
        if self._streamed:
            return self._streamed[position]
        return next(_pairs(self._split.fetch(self._split.indices[[position]])))

    def inputs(self, positions: Iterable[int]) -> Tensor:
        """The inputs `[B, ...]` at these positions. Sequences carry their lengths."""
        chosen = [self._sample(position)[0] for position in positions]
        return pad(chosen) if self.temporal else torch.stack(chosen)

    def first(self, count: int) -> Tensor:
        """The first `count` inputs, or as many as there are."""
        return self.inputs(range(min(count, len(self))))

    @functools.cached_property
    def objective(self) -> Objective:
        """What `fit` would train `net` for: it has `classes`, `names` and `readout`."""
        x, label = self._sample(0)
        each_step = is_for_each_step(label) and label.dim() == 2 and label.shape[1] == len(x) > 1
        readout = self._readout or ("each_step" if each_step else None)
        return choose_objective(self.net, self._split, label, None, None, False, readout)

    @property
    def metric(self) -> str:
        """The history's column that scores training on this data."""
        return "accuracy" if self.objective.classes else "mae"

    def reading(self) -> tuple[int | None, Any, Readout]:
        """The number of classes (None in regression), their names, and the read-out."""
        if self.labelled:
            return self.objective.classes, self.objective.names, self.objective.readout
        trained, readout = trained_with(self.net), self._readout or readout_of(self.net)
        return trained.get("classes"), trained.get("class_names"), readout

    def target(self, position: int) -> Tensor | None:
        """One sample's class as `net` numbers them, or its real values; None if it has no label."""
        if not self.labelled:
            return None
        return self.objective.targets(self._sample(position)[1], self._split.info)[0]

    def encoding(self, encode: Encoding = None) -> Encoding:
        """`encode`, or else the code that `net` was trained with."""
        if self.temporal and encode not in (None, "direct"):
            raise ValueError("These samples are sequences and go in as they are: leave out encode.")
        encode = None if self.temporal else encode or trained_with(self.net).get("encode")
        if encode == "custom":
            raise ValueError(
                "This network was trained with an encoder of your own. Pass it as encode= here "
                "too, or pass encode='direct' for none."
            )
        return encode

    def as_data(self) -> Data:
        """The data set, for a `Recipe`. Of any other source, it has enough samples."""
        if isinstance(self.data, Data) and isinstance(self.data.train, Samples):
            return self.data
        if isinstance(self.data, Data) and self.data.test is not self.data.train:
            training = replace(self.data, test=self.data.train)
            return Examples(training, self.net, readout=self._readout).as_data()
        if not self.labelled:
            raise ValueError("Training needs labels. Pass a data set, or (inputs, labels).")
        most = min(2048, max(16, 10**8 // self._sample(0)[0].numel()))
        positions = range(0, len(self), math.ceil(len(self) / most))
        targets: Any = [self.target(n) for n in positions]
        samples = Samples([self._sample(n)[0] for n in positions], targets, temporal=self.temporal)
        classes = self.objective.classes
        outputs = classes or samples.labels.shape[-1]
        return Data(samples, samples, outputs, temporal=self.temporal, regression=classes is None)


def examples(data: Source, positions: Iterable[int]) -> Tensor:
    """The inputs `[B, ...]` at some positions in a data set's test part, or in plain inputs.

    Sequences are padded with zeros to the longest of them, and carry their lengths.

    >>> examples(sk.datasets.load("digits"), range(4)).shape
    torch.Size([4, 1, 28, 28])
    """
    return Examples(data).inputs(positions)


def example_lengths(data: Source, positions: Iterable[int]) -> list[int] | None:
    """The true length of each of those `examples`, or None if none of them is padded.

    >>> example_lengths(sk.datasets.load("vowels"), range(3))
    [19, 17, 19]
    """
    x = examples(data, positions)
    return x.lengths.tolist() if isinstance(x, Sequences) and not x.steps.real.all() else None


def example_labels(net: nn.Module, data: Source, position: int) -> Tensor:
    """The class of one of those `examples` as `net` numbers them, or its class at each step.

    >>> example_labels(sk.models.dsnn(), sk.datasets.load("digits"), 3)
    tensor(3)
    """
    label = Examples(data, net).target(position)
    if label is None:
        raise ValueError("This data has no labels. Pass a data set, or (inputs, labels).")
    return label


def sequence_scaling(data: Source) -> Standardize:
    """A `Standardize` for the training part of a data set of sequences.

    >>> sequence_scaling(sk.datasets.load("vowels")).mean.shape
    torch.Size([12])
    """
    return Standardize.from_data(Examples(getattr(data, "train", data)).as_data().train)


def _pairs(batch: Batch) -> Iterator[tuple[Tensor, Any]]:
    """A batch's inputs without their padding, each with its label as a batch of one."""
    for n, x in enumerate(batch.inputs):
        length = None if batch.real is None else int(batch.real[:, n].sum())
        label = batch.targets[n : n + 1]
        yield x[:length], label[:, :length] if is_for_each_step(label) else label
