"""What `load` returns."""

from __future__ import annotations

import functools
import reprlib
from dataclasses import dataclass, field
from typing import Any, Sequence, Tuple, Union

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from snnkit import _checks

Index = Union[int, slice, Sequence[int], np.ndarray, Tensor]


class Samples(Dataset[Tuple[Tensor, Any]]):
    """A torch data set held in memory. `samples[3]` is one input with its label.

    A slice, list or tensor of indices gives a whole batch: `images, labels = samples[:128]`.
    Inputs stored as uint8 are pixels, and come back as float32 in [0, 1]; booleans are spikes.
    `inputs` is `[N, ...]`, or `[N, T, ...]` with `temporal=True`. It may also be a list of
    sequences of unequal `lengths`, whose batches are padded with zeros at the end. Class numbers
    `[N, T]`, where `T` is the longest length, label each step and are cut with their sequences.

    >>> Samples(torch.rand(100, 4), torch.arange(100) % 2)[:8][0].shape
    torch.Size([8, 4])
    """

    lengths: Tensor | None = None  # of each sequence, if they differ
    _cuts_labels = False

    def __init__(
        self, inputs: ArrayLike | Sequence[ArrayLike], labels: ArrayLike, *, temporal: bool = False
    ) -> None:
        self._inputs, self.labels = _as_inputs(inputs), _as_labels(labels)
        self.temporal = temporal
        if isinstance(self._inputs, list):
            self.lengths, self.temporal = torch.tensor([len(x) for x in self._inputs]), True
            each_step = self.labels.shape[1:] == (int(self.lengths.max()),)
            self._cuts_labels = each_step and not self.labels.is_floating_point()
        if not self.sample_shape or self.labels.shape[:1] != (len(self._inputs),):
            raise ValueError(
                "Samples needs inputs [samples, ...] and one label for each, got inputs "
                f"{[len(self._inputs), *self.sample_shape]} and labels {list(self.labels.shape)}. "
                "For sequences, put samples first and time second."
            )

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """The shape of one input: the longest, if they differ."""
        if isinstance(self._inputs, list):
            return tuple(max(self._inputs, key=len).shape)
        return tuple(self._inputs.shape[1:])

    def subset(self, indices: Index) -> Samples:
        """The samples at a slice, list or tensor of indices, as a data set."""
        return Samples(self._stored(indices), self._labels_at(indices), temporal=self.temporal)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Index) -> tuple[Tensor, Any]:
        labels = self._labels_at(index)
        return self._inputs_at(index), labels.item() if labels.dim() == 0 else labels

    def _labels_at(self, index: Index) -> Tensor:
        labels = self.labels[index]
        if self.lengths is None or not self._cuts_labels or not labels.numel():
            return labels
        return labels[..., : int(self.lengths[index].max())]

    def _stored(self, index: Index) -> Tensor | list[Tensor]:
        if isinstance(self._inputs, Tensor):
            return self._inputs[index]
        if isinstance(index, int):  # without the cost of listing every position
            return self._inputs[index]
        chosen = torch.arange(len(self))[index]
        if chosen.dim() == 0:
            return self._inputs[int(chosen)]
        none = self._inputs[0].new_empty(0, *self._inputs[0].shape)
        return [self._inputs[n] for n in chosen.tolist()] or none

    def _inputs_at(self, index: Index) -> Tensor:
        x = self._stored(index)
        x = pad_sequence(x, batch_first=True) if isinstance(x, list) else x
        if x.dtype == torch.uint8:
            return x.float() / 255
        return x.float() if x.dtype == torch.bool else x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} of shape {self.sample_shape})"


def _as_labels(labels: ArrayLike) -> Tensor:
    try:
        return torch.as_tensor(labels)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(
            f"Samples needs labels that are numbers of one shape, got {reprlib.repr(labels)}. For "
            "text labels, give fit the pair (inputs, labels), or number them: names, labels = "
            "numpy.unique(labels, return_inverse=True)."
        ) from None


def _as_inputs(inputs: ArrayLike | Sequence[ArrayLike]) -> Tensor | list[Tensor]:
    """One tensor, or a list of sequences if their lengths differ."""
    if isinstance(inputs, np.ndarray) and inputs.dtype == object:
        inputs = inputs.tolist()
    if not isinstance(inputs, (list, tuple)) or not inputs:
        return torch.atleast_1d(torch.as_tensor(inputs))
    samples = [torch.as_tensor(x) for x in inputs]
    shapes = sorted({tuple(x.shape) for x in samples})
    if len(shapes) == 1:
        return torch.stack(samples)
    odd = [shape for shape in shapes[1:] if not shapes[0] or shape[1:] != shapes[0][1:]]
    if odd:
        raise ValueError(
            "Samples may differ only in their length in time, the first axis, but got shapes "
            f"{shapes[0]} and {odd[0]}. Pad or crop them to the same size."
        )
    dtype = functools.reduce(torch.promote_types, (x.dtype for x in samples))
    return [x.to(dtype) for x in samples]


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
        if isinstance(self.train, Samples) and self.train.lengths is not None:
            object.__setattr__(self, "temporal", True)


class Inputs:
    """Inputs without labels. `inputs[:128]` is a batch, and `names` says where each came from.

    Sequences of unequal `lengths` are padded as in `Samples`.

    >>> import numpy as np
    >>> np.save("new.npy", np.zeros((3, 4)))
    >>> inputs = sk.datasets.load_inputs("new.npy")
    >>> inputs.names, inputs[:].shape
    (['0', '1', '2'], torch.Size([3, 4]))
    """

    def __init__(self, samples: Samples, names: Sequence[str]) -> None:
        self._samples, self.names = samples, list(names)
        self.sample_shape, self.temporal = samples.sample_shape, samples.temporal

    @property
    def lengths(self) -> Tensor | None:
        """The length of each sequence, if they differ."""
        return self._samples.lengths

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
