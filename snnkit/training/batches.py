"""From arrays, lists and samples of any kind to batches of tensors."""

from __future__ import annotations

import itertools
from typing import Any, Iterable, List, NamedTuple, Sequence, Union

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from snnkit import _checks
from snnkit.datasets.events import is_events

Labels = Union[Tensor, List[str]]


class Batch(NamedTuple):
    """Inputs `[B, ...]` and their targets, which may be text until a `Task` has prepared them.

    Sequences of unequal length are sorted by length and padded at the end; `lengths` then lists
    (a length, how many have it). `weight` is this batch's share of one update among processes.
    """

    inputs: Tensor
    targets: Any  # `Labels` at first, and a tensor once prepared
    lengths: Sequence[tuple[int, int]] | None = None
    weight: float = 1.0

    def require_one_length(self, who: str) -> None:
        """Refuse padded sequences, which `who` cannot handle."""
        if self.lengths:
            raise ValueError(
                f"{who} needs samples of one shape, but their first axes run from "
                f"{self.lengths[0][0]} to {self.lengths[-1][0]}. Pad or crop them to the same size."
            )

    def lengths_in(self, output: Tensor) -> Tensor | None:
        """Each sample's number of steps in the output `[T, B, N]`, or None without padding."""
        if self.lengths is None:
            return None
        if len(output) != self.inputs.shape[1]:
            raise ValueError(
                f"This network turns {self.inputs.shape[1]} steps into {len(output)}, so sequences "
                "of unequal length cannot be told from their padding. Give them all one length."
            )
        return torch.tensor([length for length, size in self.lengths for _ in range(size)])

    def unpadded(self, output: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The output `[T, B, N]` without its padding, as (output, targets) for each length."""
        if self.lengths is None:
            return [(output, self.targets)]
        lengths, sizes = zip(*self.lengths)
        parts = zip(lengths, output.split(sizes, dim=1), self.targets.split(sizes))
        return [
            (part[:length], targets[:, :length] if are_step_labels(targets) else targets)
            for length, part, targets in parts
        ]


def are_step_labels(labels: Labels) -> bool:
    """Whether `labels` are class numbers `[B, T]`."""
    return isinstance(labels, Tensor) and labels.dim() == 2 and not labels.is_floating_point()


def padded_labels(inputs: Sequence[Any], labels: Sequence[Any]) -> Labels:
    """As `as_labels`, but class numbers for each step of unequal `inputs` are padded with zeros."""
    if all(np.shape(y) == np.shape(x)[:1] != () for x, y in zip(inputs, labels)):
        padded = pad_sequence([as_tensor("Labels", y) for y in labels], batch_first=True)
        if are_step_labels(padded):
            return padded
    return as_labels(labels)


def as_tensor(name: str, values: object) -> Tensor:
    """A tensor, an array, a pandas object or nested lists, as a dense tensor on the host."""
    if isinstance(values, Tensor):
        return _checks.tensor(name, values).detach().cpu()
    if isinstance(values, (list, tuple)) and values and isinstance(values[0], Tensor):
        return torch.stack([as_tensor(name, value) for value in values])
    if is_events(values):
        raise TypeError(
            "Raw events cannot be batched here. Pass the data set itself and not a DataLoader, or "
            "give it a transform such as Tonic's ToFrame."
        )
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            if array.dtype.kind != "O":
                raise TypeError(f"their dtype is {array.dtype}")
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{name} must be real numbers in a tensor, an array or a list, got "
            f"{type(values).__name__} ({error})."
        ) from None
    unsigned = array.dtype.kind == "u" and array.itemsize > 1  # torch barely supports these
    dtype = np.int64 if unsigned else array.dtype.newbyteorder("=")
    return torch.from_numpy(np.require(array, dtype, ["C", "W"]))


def as_labels(labels: object) -> Labels:
    """Labels or regression targets, one for each sample: a list if they are text."""
    if isinstance(labels, (list, tuple)) and len({np.shape(y) for y in labels}) > 1:
        raise ValueError(
            "Labels or targets must all have one shape. For a target at every step, pad or crop "
            "the sequences to one length."
        )
    first = labels[0] if isinstance(labels, (list, tuple)) and labels else labels
    if isinstance(first, Tensor):
        return as_tensor("Labels", labels)
    array = np.asarray(labels, dtype=None if hasattr(labels, "__array__") else object)
    if array.dtype.kind not in "OSUT":
        return as_tensor("Labels", array)
    values = [y.decode() if isinstance(y, bytes) else y for y in array.ravel().tolist()]
    if not any(isinstance(y, str) for y in values):
        return as_tensor("Labels", array.tolist())
    odd = [(index, y) for index, y in enumerate(values) if not isinstance(y, str)]
    if odd or array.shape not in ((len(values),), (len(values), 1)):
        got = "{1!r} at position {0}".format(*odd[0]) if odd else f"shape {list(array.shape)}"
        raise ValueError(
            f"Text labels must be one string for each sample, got {got}. Leave out the samples "
            "that have no label."
        )
    return [str(y) for y in values]


def as_pair(item: object) -> tuple[Any, Any]:
    """Check that a sample or a batch is (input, label)."""
    if not isinstance(item, (tuple, list)) or len(item) != 2:
        got = type(item).__name__ + (f" of {len(item)}" if isinstance(item, (tuple, list)) else "")
        raise TypeError(f"Each sample must be a pair (input, label), got a {got}.")
    return item[0], item[1]


def collate(samples: Iterable[object]) -> Batch:
    """Stack (input, label) pairs, padding inputs that differ only along their first axis."""
    pairs = [(as_tensor("Inputs", x), y) for x, y in map(as_pair, samples)]
    pairs = [(x if x.dim() else x.reshape(1), y) for x, y in pairs]
    shapes = sorted({tuple(x.shape) for x, _ in pairs})
    odd = [shape for shape in shapes if shape[1:] != shapes[0][1:]]
    if odd:
        raise ValueError(
            f"Samples may differ only in their length in time, the first axis, but got shapes "
            f"{shapes[0]} and {odd[0]}. Pad or crop them to the same size."
        )
    if shapes[0][0] == 0:
        raise ValueError(f"A sample is empty, with shape {shapes[0]}. Leave such samples out.")
    if len(shapes) == 1:
        return Batch(torch.stack([x for x, _ in pairs]), as_labels([y for _, y in pairs]))
    inputs, labels = zip(*sorted(pairs, key=lambda pair: len(pair[0])))
    lengths = [(length, len(list(run))) for length, run in itertools.groupby(map(len, inputs))]
    return Batch(
        pad_sequence(list(inputs), batch_first=True), padded_labels(inputs, labels), lengths
    )
