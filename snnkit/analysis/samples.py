"""A few samples to look at, from anything that `fit` takes."""

from __future__ import annotations

import itertools
from typing import Any, Iterable, Sequence

import torch
from torch import Tensor, nn

from snnkit.training.batches import collate
from snnkit.training.distributed import World
from snnkit.training.objectives import Objective, choose_objective
from snnkit.training.sources import as_split
from snnkit.training.splits import IndexedSplit

_STREAMED = 256  # the samples that are read from a DataLoader, which cannot be indexed


def examples(data: Any, positions: Iterable[int]) -> Tensor:
    """The inputs `[B, ...]` at some positions in a data set's test part, or in plain inputs.

    >>> examples(sk.datasets.load("digits"), range(4)).shape
    torch.Size([4, 1, 28, 28])
    """
    return Examples(data).inputs(positions)


class Examples:
    """The test part of a data set, all of any other data, or inputs `[samples, ...]` alone."""

    def __init__(self, data: Any) -> None:
        self._labelled = not hasattr(data, "__array__")
        data = data if self._labelled else (data, torch.zeros(len(data), dtype=torch.long))
        self._whole = split = as_split(data, "test", 32, None)
        if not isinstance(split, IndexedSplit):
            pairs = (p for b in split.batches(World(), 0) for p in zip(b.inputs, b.targets))
            kept = list(itertools.islice(pairs, _STREAMED))
            split = IndexedSplit(
                split.info, lambda at: collate([kept[i] for i in at]), torch.arange(len(kept))
            )
        self._split = split

    def __len__(self) -> int:
        return len(self._split.indices)

    def inputs(self, positions: Iterable[int]) -> Tensor:
        """The inputs at these positions."""
        return self._split.fetch(self._split.indices[list(positions)]).inputs

    def are_sequences(self, net: nn.Module | None = None, has_steps: bool = False) -> bool:
        """Whether samples have a time axis. Data that does not say is judged by `net`."""
        shape, expected = self.inputs([0]).shape[1:], getattr(net, "input_shape", None)
        if self._split.info.temporal is not None or has_steps:
            return bool(self._split.info.temporal)
        if expected is not None:
            return shape[1:] == expected
        trained = getattr(net, "trained_with", None) or {}
        return net is not None and not trained.get("steps") and len(shape) > 1 and shape[0] > 1

    def objective(self, net: nn.Module) -> Objective:
        """What `fit` would train `net` to do with this data."""
        return choose_objective(net, self._whole, self._split.first().targets, None, None, False)

    def classes(self, net: nn.Module) -> tuple[int | None, Sequence[str] | None]:
        """How many classes `net` tells apart in this data, and their names; None where unknown."""
        if not self._labelled:
            trained = getattr(net, "trained_with", None) or {}
            return trained.get("classes"), trained.get("class_names")
        objective = self.objective(net)
        return objective.classes, objective.names

    def label(self, position: int, net: nn.Module) -> int | None:
        """The class of one sample, as `net` numbers them, or None if it has none."""
        objective = self.objective(net) if self._labelled else None
        if objective is None or objective.classes is None:
            return None
        targets = self._split.fetch(self._split.indices[[position]]).targets
        return int(objective.targets(targets, self._split.info)[0])

    def sizes(self) -> dict[str, Any]:
        """The `input_shape` and `classes` of a ready-made model for these samples."""
        classes = self.classes(nn.Identity())[0]
        if classes is None:
            raise ValueError(
                "The default network classifies, but this data has no class labels. "
                "Pass labels, or a network of your own that ends in LI."
            )
        shape = self.inputs([0]).shape[1 + self.are_sequences() :]
        return {"input_shape": tuple(shape), "classes": classes}
