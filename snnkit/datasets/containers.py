"""What `load` returns."""

from __future__ import annotations

import reprlib
from dataclasses import dataclass, field
from typing import Any, Iterator, Sequence, Tuple, Union

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from snnkit import _checks
from snnkit.functional.inputs import as_inputs
from snnkit.functional.sequences import Sequences, Steps

Index = Union[int, slice, Sequence[int], np.ndarray, Tensor]


class Slice(tuple):
    """The pair (inputs, labels) at some indices of `Samples`, which remembers where it is from."""

    source: tuple[Samples, Index]

    def samples(self) -> Samples:
        """The same samples, as a data set."""
        samples, index = self.source
        return samples.subset(index)

    def __reduce__(self) -> tuple:
        return tuple, (tuple(self),)  # without the whole data set


class Samples(Dataset[Tuple[Tensor, Any]]):
    """A torch data set held in memory. `samples[3]` is one input with its label.

    A slice, list or tensor of indices gives a whole batch: `images, labels = samples[:128]`.
    Inputs stored as uint8 are pixels, and come back as float32 in [0, 1]; booleans are spikes.
    `inputs` is `[N, ...]`, or `[N, T, ...]` with `temporal=True`. It may also be a list of
    sequences of unequal `lengths`, whose batches are padded at the end and carry those lengths.

    Labels for each step are class numbers `[N, T]` or real values `[N, T, K]`, or a list with one
    sequence for each sample. `mask`, which is given likewise, is False at the steps that the
    network sees but is not scored on.

    >>> Samples(torch.rand(100, 4), torch.arange(100) % 2)[:8][0].shape
    torch.Size([8, 4])
    """

    lengths: Tensor | None = None  # of each sequence, if they differ
    mask: Tensor | None = None
    origin: Any = None  # where `load` read these samples, and how
    _cuts_labels = False  # whether a batch takes only as many of them as its longest sequence
    _scales = True  # pixels, to [0, 1]

    def __init__(
        self,
        inputs: ArrayLike | Sequence[ArrayLike],
        labels: ArrayLike | Sequence[ArrayLike],
        *,
        temporal: bool = False,
        mask: ArrayLike | Sequence[ArrayLike] | None = None,
    ) -> None:
        x = as_inputs(inputs, torch.as_tensor)
        if isinstance(x, Sequences):
            x, labels, mask = _unpadded(x, labels, mask)
            temporal = True
        if isinstance(x, list):
            self.lengths = torch.tensor([len(sample) for sample in x])
        self._inputs, self.labels = x, _as_labels(labels, self.lengths)
        self.temporal = temporal or mask is not None or self.lengths is not None
        if not self.sample_shape or self.labels.shape[:1] != (len(x),):
            raise ValueError(
                "Expected inputs [samples, ...] and one label for each, got inputs "
                f"{list(x.shape) if isinstance(x, Tensor) else len(x)} and labels "
                f"{list(self.labels.shape)}. For sequences, put samples first and time second."
            )
        if self.lengths is not None and is_for_each_step(self.labels):
            self._cuts_labels = self.labels.shape[1] >= max(int(self.lengths.max()), 2)
        if mask is not None:
            self.mask, shape = _as_labels(mask, self.lengths), (len(x), self.sample_shape[0])
            if self.mask.dtype != torch.bool or self.mask.shape != shape:
                raise ValueError(
                    f"mask must be True or False for each sample and step, {list(shape)}, got "
                    f"{self.mask.dtype} of shape {list(self.mask.shape)}."
                )

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """The shape of one input: the longest, if they differ."""
        if isinstance(self._inputs, list):
            return tuple(max(self._inputs, key=len).shape)
        return tuple(self._inputs.shape[1:])

    def subset(self, indices: Index) -> Samples:
        """The samples at a slice, list or tensor of indices, as a data set."""
        mask = None if self.mask is None else self._cut(self.mask, indices)
        labels = self._labels_at(indices)
        part = Samples(self._stored(indices), labels, temporal=self.temporal, mask=mask)
        part.origin = self.origin and self.origin.subset(indices)
        return part

    def contents(self) -> Iterator[bytes]:
        """Each input's bytes, by which copies are found."""
        inputs = self._inputs.numpy() if isinstance(self._inputs, Tensor) else self._inputs
        return (np.asarray(x).tobytes() for x in inputs)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Index) -> tuple[Tensor, Any]:
        x, labels = self._inputs_at(index), self._labels_at(index)
        if labels.dim() < self.labels.dim():  # one sample
            return x, labels.item() if labels.dim() == 0 else labels
        if self.temporal and x.numel():
            lengths = torch.tensor(x.shape[1]) if self.lengths is None else self.lengths[index]
            steps = Steps.from_lengths(lengths.expand(len(x)), x.shape[1])
            if self.mask is not None:
                steps = Steps(steps.real, steps.real & self._cut(self.mask, index).t())
            x = steps.attach(x, batch_first=True)
        batch = Slice((x, labels))
        batch.source = self, index
        return batch

    def _labels_at(self, index: Index) -> Tensor:
        return self._cut(self.labels, index) if self._cuts_labels else self.labels[index]

    def _cut(self, values: Tensor, index: Index) -> Tensor:
        """Of `values` `[N, T, ...]`, those at `index`, up to the longest of their lengths."""
        chosen = values[index]
        if self.lengths is None or not chosen.numel():
            return chosen
        lengths = self.lengths[index]
        return chosen.narrow(lengths.dim(), 0, int(lengths.max()))

    def _stored(self, index: Any) -> Tensor | list[Tensor]:
        is_list = isinstance(index, Tensor) and index.dtype == torch.int64 and index.dim() == 1
        if isinstance(self._inputs, Tensor) and is_list and not (index < 0).any():
            return self._inputs.index_select(0, index)  # several times as fast as indexing
        if isinstance(self._inputs, Tensor) or isinstance(index, int):
            return self._inputs[index]
        chosen = torch.arange(len(self))[index]
        if chosen.dim() == 0:
            return self._inputs[int(chosen)]
        none = self._inputs[0].new_empty(0, *self._inputs[0].shape)
        return [self._inputs[n] for n in chosen.tolist()] or none

    def _inputs_at(self, index: Index) -> Tensor:
        x = self._stored(index)
        x = pad_sequence(x, batch_first=True) if isinstance(x, list) else x
        if x.dtype == torch.uint8 and self._scales:
            return x.float() / 255
        return x.float() if x.dtype == torch.bool else x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} of shape {self.sample_shape})"


def is_for_each_step(labels: object) -> bool:
    """Whether `labels` are class numbers `[B, T]` or real values `[B, T, ...]`."""
    return isinstance(labels, Tensor) and labels.dim() > 1 + labels.is_floating_point()


def _unpadded(x: Sequences, labels: Any, mask: Any) -> tuple[Any, Any, Any]:
    """The sequences in a batch, their labels, and `mask` or else the batch's own."""
    padded = x.plain() if x.batch_first else x.plain().transpose(0, 1)
    real, scored = (steps.t() for steps in x.steps)
    mask = scored if mask is None and not torch.equal(real, scored) else mask

    def cut(values: Any) -> Any:
        is_padded = isinstance(values, Tensor) and values.shape[:2] == real.shape and not real.all()
        return [row[own] for row, own in zip(values, real)] if is_padded else values

    return as_inputs(cut(padded)), cut(labels) if is_for_each_step(labels) else labels, cut(mask)


def _as_labels(labels: Any, lengths: Tensor | None) -> Tensor:
    """One tensor. Labels for each step of sequences with these `lengths` are padded with zeros."""
    try:
        is_list = isinstance(labels, (list, tuple)) or getattr(labels, "dtype", None) == "O"
        if not (is_list and np.ndim(next(iter(labels), 0))):
            return torch.as_tensor(labels)
        rows = [torch.as_tensor(y) for y in labels]
        if lengths is None or [*map(len, rows)] != lengths.tolist():
            return torch.stack(rows)
        padded = pad_sequence(rows, batch_first=True)
        return padded[..., None] if padded.is_floating_point() and padded.dim() == 2 else padded
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(
            "Expected labels that are numbers of one shape, or each as long as its sequence, got "
            f"{reprlib.repr(labels)}. For text labels, give fit the pair (inputs, labels), or "
            "number them: names, labels = numpy.unique(labels, return_inverse=True)."
        ) from None


@dataclass(frozen=True)
class Data:
    """A training and a test set of (input, label) pairs, and what the labels mean.

    `temporal` says whether each sample is a sequence `[T, ...]`. With `regression`, labels are
    real values `[classes]` and `class_names` names them. `layout` records how the inputs were
    read, so that `load_inputs` can read new ones in the same way. `validation` is a third
    set, if the files have one.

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
    validation: Any = None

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

    def __init__(self, samples: Samples, names: Sequence[str] = ()) -> None:
        self.samples, self.names = samples, list(names or map(str, range(len(samples))))
        self.sample_shape, self.temporal = samples.sample_shape, samples.temporal

    @property
    def lengths(self) -> Tensor | None:
        """The length of each sequence, if they differ."""
        return self.samples.lengths

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Index) -> Tensor:
        return self.samples[index][0]

    def __repr__(self) -> str:
        return f"Inputs({len(self)} of shape {self.sample_shape})"


def make_data(
    parts: Sequence[Samples], names: Sequence[str], *, regression: bool = False, **layout: Any
) -> Data:
    """A reader's result. With one part only, `test` is None until `load` splits the other.

    `layout` may include each sample's `files` and `subjects`, which `load` takes out again.
    """
    train, test = parts[0], parts[1] if len(parts) > 1 else None
    validation = parts[2] if len(parts) > 2 else None
    layout = {"shape": list(train.sample_shape), "temporal": train.temporal, **layout}
    return Data(train, test, len(names), names, train.temporal, regression, layout, validation)
