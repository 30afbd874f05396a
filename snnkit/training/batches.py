"""From whatever the user passes as data to batches on the host."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, TensorDataset

from snnkit import _checks
from snnkit._random import derive
from snnkit.datasets import Data, Samples


class Split(NamedTuple):
    """Some or all samples of a data set. `classes` and `temporal` are None where unknown."""

    source: Any
    indices: Tensor
    classes: int | None
    temporal: bool | None

    def take(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs `[B, ...]` and labels at these positions."""
        indices = self.indices[positions]
        if isinstance(self.source, Samples):
            return self.source[indices]
        pairs = [self.source[index] for index in indices.tolist()]
        if not all(isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in pairs):
            raise TypeError(
                f"Each sample must be a pair (input, label), got {type(pairs[0]).__name__}."
            )
        inputs, labels = ([torch.as_tensor(item) for item in column] for column in zip(*pairs))
        shapes = sorted({tuple(x.shape) for x in inputs})
        if len(shapes) > 1:
            raise ValueError(
                f"All samples must have one shape, got {shapes[0]} and {shapes[-1]}. "
                "Pad or crop them to the same size."
            )
        return Samples(torch.stack(inputs), torch.stack(labels))[:]

    def in_order(self, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Every sample once."""
        return map(self.take, torch.arange(len(self.indices)).split(batch_size))

    def hold_out(self, share: float, seed: int) -> tuple[Split, Split]:
        """Divide at random into what is left and a `share` that is held out."""
        total = len(self.indices)
        size = round(total * share)
        if not 0 < size < total:
            raise ValueError(
                f"validation must be a data set, or a share between 0 and 1 that leaves samples "
                f"on both sides, such as 0.1; got {share} of {total} samples."
            )
        indices = self.indices[shuffled(total, derive(seed, "validation"))]
        return self._replace(indices=indices[size:]), self._replace(indices=indices[:size])


def shuffled(size: int, seed: int) -> Tensor:
    """A permutation that depends on the seed alone."""
    return torch.randperm(size, generator=torch.Generator().manual_seed(seed))


def as_split(data: Any, part: str) -> Split:
    """The "train" or "test" part of a `Data`, or all of a data set or (inputs, labels) pair."""
    classes, temporal = None, None
    if isinstance(data, Data):
        data, classes, temporal = getattr(data, part), data.classes, data.temporal
    elif isinstance(data, Samples):
        temporal = data.temporal
    if isinstance(data, TensorDataset):
        data = data.tensors
    if isinstance(data, (tuple, list)) and len(data) == 2 and hasattr(data[0], "shape"):
        data = Samples(*data)
    if not isinstance(data, (Dataset, list)) or isinstance(data, IterableDataset):
        raise TypeError(
            "data must come from datasets.load, or be a torch Dataset with a length or a pair "
            f"(inputs, labels); got {type(data).__name__}. Try datasets.load('digits')."
        )
    size = _checks.whole_number("The number of samples", len(data))  # type: ignore[arg-type]
    return Split(data, torch.arange(size), classes, temporal)


def count_classes(split: Split) -> int:
    """The data's number of classes, or else its highest label plus one."""
    if split.classes is not None:
        return split.classes
    if isinstance(split.source, Samples):
        return int(split.source.labels.max()) + 1
    return max(int(labels.max()) for _, labels in split.in_order(1024)) + 1
