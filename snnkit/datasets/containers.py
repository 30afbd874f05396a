"""What `load` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence, Tuple, Union

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Dataset

from snnkit import _checks

Index = Union[int, slice, Sequence[int], np.ndarray, Tensor]


class Samples(Dataset[Tuple[Tensor, Any]]):
    """A torch data set held in memory. `samples[3]` is one input with its label.

    A slice, list or tensor of indices gives a whole batch: `images, labels = samples[:128]`.
    Inputs stored as uint8 are pixels, and come back as float32 in [0, 1]; booleans are spikes.
    `inputs` is `[N, ...]`, or `[N, T, ...]` with `temporal=True`.

    >>> Samples(torch.rand(100, 4), torch.arange(100) % 2)[:8][0].shape
    torch.Size([8, 4])
    """

    def __init__(self, inputs: ArrayLike, labels: ArrayLike, *, temporal: bool = False) -> None:
        self._inputs, self.labels = torch.as_tensor(inputs), torch.as_tensor(labels)
        self.temporal = temporal
        if self._inputs.dim() < 2 or self._inputs.shape[:1] != self.labels.shape[:1]:
            raise ValueError(
                "Samples needs inputs [samples, ...] and one label for each, got inputs "
                f"{list(self._inputs.shape)} and labels {list(self.labels.shape)}. For sequences, "
                "put samples first and time second."
            )

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return tuple(self._inputs.shape[1:])

    def subset(self, indices: Index) -> Samples:
        """The samples at a slice, list or tensor of indices, as a data set."""
        return Samples(self._inputs[indices], self.labels[indices], temporal=self.temporal)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Index) -> tuple[Tensor, Any]:
        labels = self.labels[index]
        return self._inputs_at(index), labels.item() if labels.dim() == 0 else labels

    def _inputs_at(self, index: Index) -> Tensor:
        x = self._inputs[index]
        if x.dtype == torch.uint8:
            return x.float() / 255
        return x.float() if x.dtype == torch.bool else x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} of shape {self.sample_shape})"


@dataclass(frozen=True)
class Data:
    """A training and a test set of (input, label) pairs, and what the labels mean.

    `temporal` says whether each sample is a sequence `[T, ...]`. With `regression`, labels are
    real values `[classes]` and `class_names` names them. `layout` records how the inputs were
    read, so that `load_inputs` can read new ones in the same way.

    >>> samples = Samples(torch.rand(100, 4), torch.arange(100) % 2)
    >>> Data(samples.subset(slice(80)), samples.subset(slice(80, 100)), classes=2).class_names
    ['0', '1']
    """

    train: Any
    test: Any
    classes: int
    class_names: Sequence[str] = field(default_factory=tuple)
    temporal: bool = False
    regression: bool = False
    layout: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        classes = _checks.whole_number("classes", self.classes)
        names = [str(name) for name in self.class_names or range(classes)]
        if len(names) != classes:
            raise ValueError(f"Expected {classes} class names, one a class, got {len(names)}.")
        object.__setattr__(self, "class_names", names)


class Inputs:
    """Inputs without labels. `inputs[:128]` is a batch, and `names` says where each came from.

    >>> import numpy as np
    >>> np.save("new.npy", np.zeros((3, 4)))
    >>> inputs = sk.datasets.load_inputs("new.npy")
    >>> inputs.names, inputs[:].shape
    (['0', '1', '2'], torch.Size([3, 4]))
    """

    def __init__(self, samples: Samples, names: Sequence[str]) -> None:
        self._samples, self.names = samples, list(names)
        self.sample_shape, self.temporal = samples.sample_shape, samples.temporal

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Index) -> Tensor:
        return self._samples[index][0]

    def __repr__(self) -> str:
        return f"Inputs({len(self)} of shape {self.sample_shape})"


def make_data(
    parts: Sequence[Samples], names: Sequence[str], *, regression: bool = False, **layout: object
) -> Data:
    """A reader's result. With one part only, `test` is None until `load` splits the other."""
    train, test = parts[0], parts[1] if len(parts) > 1 else None
    layout = {"shape": list(train.sample_shape), "temporal": train.temporal, **layout}
    return Data(train, test, len(names), names, train.temporal, regression, layout)
