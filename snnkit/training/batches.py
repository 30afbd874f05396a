"""A training or test set, in batches: by index, or from a `DataLoader`."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterator, List, NamedTuple, Sequence, Union

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, IterableDataset

from snnkit._random import derive, seeded, shuffled
from snnkit.datasets.containers import Samples, is_for_each_step
from snnkit.functional.sequences import Steps
from snnkit.training.distributed import World

Labels = Union[Tensor, List[str]]
_BULK_VALUES = 2**17  # few enough to stay in the processor's cache
_RESIDENT_BYTES = 2**31  # data up to this size moves to an accelerator once, and stays there


class Batch(NamedTuple):
    """Inputs `[B, ...]` and their targets, which may be text until a `Task` has prepared them.

    `steps` is None if every step counts. `weight` is this batch's share of one update among
    processes.
    """

    inputs: Tensor
    targets: Any  # `Labels` at first, and a tensor once prepared
    steps: Steps | None = None
    weight: float = 1.0

    @property
    def real(self) -> Tensor | None:
        """`[T, B]`: the steps that are not padding, or None if there is no padding."""
        return None if self.steps is None or self.steps.real.all() else self.steps.real


Prepare = Callable[[Batch], Batch]  # checks a batch, and moves it to the device


@dataclass(frozen=True)
class DataInfo:
    """A data set's metadata. None stands for unknown."""

    temporal: bool | None = None
    class_names: Sequence[str] | None = None
    regression: bool = False
    layout: dict[str, Any] = field(default_factory=dict)
    own_padding: bool = False  # whether a user's `collate_fn` makes the batches
    groups: Any = None  # a number for each sample; those that share one stay together


def in_memory(data: Any) -> bool:
    """Whether `data` is `Samples` that nothing augments, and so gives whole batches."""
    return type(data).__getitem__ is Samples.__getitem__


def _concatenate(parts: list) -> Labels:
    if is_for_each_step(parts[0]):  # batches may differ in length
        return pad_sequence([row for part in parts for row in part], batch_first=True)
    return torch.cat(parts) if isinstance(parts[0], Tensor) else [*itertools.chain(*parts)]


@dataclass(frozen=True)
class IndexedSplit:
    """The samples of `data` at `indices`. `fetch` gives the batch at any of them."""

    info: DataInfo
    data: Any
    fetch: Callable[[Tensor], Batch]
    indices: Tensor
    batch_size: int
    known_labels: Labels | None = None

    def first(self) -> Batch:
        """A batch to look at."""
        with seeded(0):
            return self.fetch(self.indices[:1])

    def labels(self) -> Labels:
        """Every label, which may take a pass over the data."""
        if self.known_labels is not None:
            return self.known_labels
        return _concatenate([batch.targets for batch in self.batches(World(), 0)])

    def updates(self, world: World) -> int:
        """The number of updates in one pass."""
        return math.ceil(len(self.indices) / (self.batch_size * world.size))

    def _plain_sample(self) -> Tensor | None:
        """An input, if a large batch can be cut into small ones: all their steps must count."""
        if not in_memory(self.data) or self.data.lengths is not None or self.data.mask is not None:
            return None
        first = self.first()
        return first.inputs if first.steps is None else None

    def prepared(self, prepare: Prepare, device: torch.device) -> IndexedSplit:
        """The same samples, passed through `prepare`."""
        split, size = replace(self, fetch=lambda at: prepare(self.fetch(at))), len(self.indices)
        sample = None if device.type == "cpu" else split._plain_sample()
        if sample is None or size * sample.numel() * sample.element_size() > _RESIDENT_BYTES:
            return split
        x, y, _, _ = split.fetch(self.indices)
        indices = torch.arange(size, device=device)
        return replace(self, fetch=lambda at: Batch(x[at], y[at]), indices=indices)

    def batches(
        self, world: World, seed: int, *, shuffle: bool = False, start: int = 0
    ) -> Iterator[Batch]:
        """This process's part of each update in one pass, from update number `start`."""
        order = shuffled(self.indices, seed) if shuffle else self.indices
        size = self.batch_size * world.size
        in_bulk = world.size == 1 and order.is_cpu and len(order) > size
        sample = self._plain_sample() if in_bulk else None
        if sample is not None and (at_once := _BULK_VALUES // (size * sample.numel())) > 1:
            # Many small batches are fetched and checked in little more time than one.
            for group in order[start * size :].split(at_once * size):
                x, y, _, _ = self.fetch(group)
                labels = [y[n : n + size] for n in range(0, len(y), size)]
                yield from map(Batch, x.split(size), labels)
            return
        for index, group in enumerate(order.split(size)[start:], start):
            mine = group.tensor_split(world.size)[world.rank]
            # A process left without a sample must still take part, so it borrows one at no weight.
            with seeded(None if in_memory(self.data) else derive(seed, index, world.rank)):
                batch = self.fetch(mine if len(mine) else group[:1])
            yield batch._replace(weight=len(mine) / len(group))


@dataclass
class LoaderSplit:
    """The batches of `loader`, in its own order and size. They come from `data`."""

    info: DataInfo
    data: Any
    loader: DataLoader
    prepare: Prepare | None = None
    known_labels: Labels | None = None
    length: int = 0  # in batches, once `labels` has counted them

    def _epoch(self, seed: int) -> Iterator[Batch]:
        with seeded(seed):
            batches = iter(self.loader)
        for index in itertools.count():
            with seeded(derive(seed, index)):
                batch = next(batches, None)
            if batch is None and index == 0:
                raise ValueError(
                    "The data gave no batch. It must have samples, and give them again on "
                    "each pass; with drop_last=True, it needs at least one full batch."
                )
            if batch is None:
                return
            yield batch

    def first(self) -> Batch:
        """A batch to look at."""
        return next(self._epoch(0))

    def labels(self) -> Labels:
        """Every label, which may take a pass over the data."""
        if self.known_labels is None:
            parts = [batch.targets for batch in self._epoch(0)]
            self.known_labels, self.length = _concatenate(parts), len(parts)
        return self.known_labels

    @property
    def batch_size(self) -> int:
        """The size of a full batch, which the loader decides."""
        return self.loader.batch_size or len(self.first().inputs)

    def updates(self, world: World) -> int:
        """The number of updates in one pass."""
        if isinstance(self.data, IterableDataset):
            self.labels()
        return math.ceil((self.length or len(self.loader)) / world.size)

    def prepared(self, prepare: Prepare, device: torch.device) -> LoaderSplit:
        """The same batches, passed through `prepare`."""
        return replace(self, prepare=prepare)

    def batches(
        self, world: World, seed: int, *, shuffle: bool = False, start: int = 0
    ) -> Iterator[Batch]:
        """This process's batch for each update in one pass, from update number `start`."""
        stream = itertools.islice(self._epoch(seed), start * world.size, None)
        while group := list(itertools.islice(stream, world.size)):
            mine = group[world.rank % len(group)]
            weight = len(mine.inputs) / sum(len(batch.inputs) for batch in group)
            mine = self.prepare(mine) if self.prepare else mine
            yield mine._replace(weight=weight if world.rank < len(group) else 0.0)


Split = Union[IndexedSplit, LoaderSplit]
