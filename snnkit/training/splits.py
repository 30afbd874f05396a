"""A training or test set, dealt out in batches: by index, or from a `DataLoader`."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterable, Iterator, Sequence, Union

import torch
from torch import Tensor

from snnkit._random import derive, seeded
from snnkit.training.batches import Batch, as_labels, as_pair, as_tensor, collate
from snnkit.training.team import Team

Labels = Any  # a tensor, or a list of strings
_RESIDENT_BYTES = 2**31  # data up to this size moves to an accelerator once, and stays there


@dataclass(frozen=True)
class About:
    """What a data set says of itself. None stands for unknown."""

    temporal: bool | None = None
    class_names: Sequence[str] | None = None
    regression: bool = False
    layout: dict[str, Any] = field(default_factory=dict)


def _unchanged(batch: Batch) -> Batch:
    return batch


def shuffled(size: int, seed: int) -> Tensor:
    """A permutation that depends on the seed alone."""
    return torch.randperm(size, generator=torch.Generator().manual_seed(seed))


def joined(parts: Iterable[Labels]) -> Labels:
    """The labels of several batches."""
    listed = list(parts)
    return torch.cat(listed) if isinstance(listed[0], Tensor) else [*itertools.chain(*listed)]


def from_memory(inputs: Tensor, labels: Labels) -> Callable[[Tensor], Batch]:
    """A function from indices to the batch at them."""
    if isinstance(labels, Tensor):
        return lambda at: Batch(inputs.index_select(0, at), labels.index_select(0, at))
    return lambda at: Batch(inputs.index_select(0, at), [labels[i] for i in at.tolist()])


@dataclass(frozen=True)
class Indexed:
    """Samples that can be fetched in any order. If `fixed`, a fetch always gives the same."""

    about: About
    fetch: Callable[[Tensor], Batch]
    indices: Tensor
    known_labels: Labels = None
    fixed: bool = False

    def first(self) -> Batch:
        """A batch to look at."""
        with seeded(0):
            return self.fetch(self.indices[:1])

    def labels(self) -> Labels:
        """Every label, which may take a pass over the data."""
        if self.known_labels is not None:
            return self.known_labels
        return joined(batch.targets for batch in self.batches(32, Team(), 0))

    def size(self, batch_size: int) -> int:
        """The size of a full batch."""
        return batch_size

    def count(self, batch_size: int, team: Team) -> int:
        """The number of updates in one pass."""
        return math.ceil(len(self.indices) / (batch_size * team.size))

    def hold_out(self, share: float, seed: int) -> tuple[Indexed, Indexed]:
        """Divide at random into what is left and a `share` that is held out."""
        total = len(self.indices)
        size = round(total * share) if 0 < share < 1 else 0
        if not 0 < size < total:
            raise ValueError(
                f"validation must be a data set, or a share between 0 and 1 that leaves samples "
                f"on both sides, such as 0.1; got {share} of {total} samples."
            )
        indices = self.indices[shuffled(total, derive(seed, "validation"))]
        return replace(self, indices=indices[size:]), replace(self, indices=indices[:size])

    def prepared(self, prepare: Callable[[Batch], Batch], device: torch.device) -> Indexed:
        """The same samples passed through `prepare`, which checks them and moves them."""
        size = len(self.indices)
        if device.type != "cpu" and self.fixed:
            sample = prepare(self.first()).inputs
            if size * sample.numel() * sample.element_size() <= _RESIDENT_BYTES:
                whole = prepare(self.fetch(self.indices))
                fetch = from_memory(whole.inputs, whole.targets)
                return replace(self, fetch=fetch, indices=torch.arange(size, device=device))
        return replace(self, fetch=lambda at: prepare(self.fetch(at)))

    def batches(
        self, batch_size: int, team: Team, seed: int, *, shuffle: bool = False, start: int = 0
    ) -> Iterator[Batch]:
        """This process's part of each update in one pass, from update number `start`."""
        order = self.indices
        if shuffle:
            order = order[shuffled(len(order), seed).to(order.device)]
        for place in range(start, self.count(batch_size, team)):
            group = order[place * batch_size * team.size : (place + 1) * batch_size * team.size]
            mine = group.tensor_split(team.size)[team.rank] if team.size > 1 else group
            # A process left without a sample must still take part, so it borrows one at no weight.
            with seeded(None if self.fixed else derive(seed, place, team.rank)):
                batch = self.fetch(mine if len(mine) else group[:1])
            yield batch._replace(weight=len(mine) / len(group))


@dataclass
class Stream:
    """The batches of a `DataLoader`, in its own order and size."""

    about: About
    loader: Any
    length: int | None
    prepare: Callable[[Batch], Batch] = _unchanged
    known_labels: Labels = None

    def _pass(self, seed: int) -> Iterator[Batch]:
        with seeded(seed):
            items = iter(self.loader)
        for place in itertools.count():
            with seeded(derive(seed, place)):
                item = next(items, None)
            if item is None:
                if place == 0:
                    raise ValueError(
                        "The data gave no batch. It must have samples, and give them again on "
                        "each pass; with drop_last=True, it needs at least one full batch."
                    )
                return
            yield item if isinstance(item, Batch) else self._as_batch(*as_pair(item))

    def _as_batch(self, inputs: Any, labels: Any) -> Batch:
        x, labels = as_tensor("Inputs", inputs), as_labels(labels)
        if self.loader.batch_sampler is None and isinstance(labels, Tensor) and not labels.dim():
            return collate([(x, labels)])
        if not getattr(self.loader.collate_fn, "batch_first", True):  # as in Tonic's PadTensors
            x = x.transpose(0, 1)
        if len(x) != len(labels):
            raise ValueError(
                f"The DataLoader gave inputs {list(x.shape)} with {len(labels)} labels. Its "
                "batches must have samples first: [batch, time, ...] for sequences."
            )
        return Batch(x, labels)

    def first(self) -> Batch:
        """A batch to look at."""
        return next(self._pass(0))

    def labels(self) -> Labels:
        """Every label, which may take a pass over the data."""
        if self.known_labels is None:
            parts = [batch.targets for batch in self._pass(0)]
            self.known_labels, self.length = joined(parts), len(parts)
        return self.known_labels

    def size(self, batch_size: int) -> int:
        """The size of a full batch, which the loader decides."""
        return self.loader.batch_size or len(self.first().inputs)

    def count(self, batch_size: int, team: Team) -> int:
        """The number of updates in one pass."""
        if self.length is None:
            self.labels()
        return math.ceil((self.length or 0) / team.size)

    def hold_out(self, share: float, seed: int) -> tuple[Stream, Stream]:
        raise ValueError(
            f"validation={share} cannot hold out part of a DataLoader or an IterableDataset. "
            "Pass the validation data itself, or train on the loader's .dataset."
        )

    def prepared(self, prepare: Callable[[Batch], Batch], device: torch.device) -> Stream:
        """The same batches passed through `prepare`, which checks them and moves them."""
        return replace(self, prepare=prepare)

    def batches(
        self, batch_size: int, team: Team, seed: int, *, shuffle: bool = False, start: int = 0
    ) -> Iterator[Batch]:
        """This process's batch for each update in one pass, from update number `start`."""
        stream = itertools.islice(self._pass(seed), start * team.size, None)
        while group := list(itertools.islice(stream, team.size)):
            mine = group[team.rank % len(group)]
            weight = len(mine.inputs) / sum(len(batch.inputs) for batch in group)
            yield self.prepare(mine)._replace(weight=weight if team.rank < len(group) else 0.0)


Split = Union[Indexed, Stream]
