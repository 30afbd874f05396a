"""What `load` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence, Tuple

import torch
from torch import Tensor
from torch.utils.data import Dataset

from snnkit import _checks


class Samples(Dataset[Tuple[Tensor, Any]]):
    """A torch data set held in memory. `samples[3]` is one input with its label.

    A slice, list or tensor of indices gives a whole batch: `images, labels = samples[:128]`.
    Inputs stored as uint8 are pixels, and come back as float32 in [0, 1].
    """

    def __init__(self, inputs: Any, labels: Any, *, temporal: bool = False) -> None:
        self._inputs, self.labels = torch.as_tensor(inputs), torch.as_tensor(labels)
        self.temporal = temporal
        if self._inputs.dim() < 2 or self._inputs.shape[:1] != self.labels.shape[:1]:
            raise ValueError(
                "Samples needs inputs [samples, ...] and one label for each, got inputs "
                f"{list(self._inputs.shape)} and labels {list(self.labels.shape)}. For sequences, "
                "put samples first and time second."
            )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> tuple[Tensor, Any]:
        x, labels = self._inputs[index], self.labels[index]
        x = x.float() / 255 if x.dtype == torch.uint8 else x
        return x, labels.item() if labels.dim() == 0 else labels

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} of shape {tuple(self._inputs.shape[1:])})"


@dataclass(frozen=True)
class Data:
    """A training and a test set of (input, label) pairs, and what the labels mean.

    `temporal` says whether each sample is a sequence `[T, ...]`.
    """

    train: Any
    test: Any
    classes: int
    class_names: Sequence[str] = field(default_factory=tuple)
    temporal: bool = False

    def __post_init__(self) -> None:
        classes = _checks.whole_number("classes", self.classes)
        names = [str(name) for name in self.class_names or range(classes)]
        if len(names) != classes:
            raise ValueError(f"Expected {classes} class names, one a class, got {len(names)}.")
        object.__setattr__(self, "class_names", names)
