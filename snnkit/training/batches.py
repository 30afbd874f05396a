"""From arrays, lists and samples of any kind to batches of tensors."""

from __future__ import annotations

from typing import Any, Iterable, List, NamedTuple, Union

import numpy as np
import torch
from torch import Tensor

from snnkit.datasets.containers import Samples, is_for_each_step
from snnkit.functional.inputs import as_inputs, as_tensor
from snnkit.functional.sequences import Sequences, Steps, broadcast, time_first

Labels = Union[Tensor, List[str]]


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


class Pair(Samples):
    """(inputs, labels) in any form, as `Samples`. But labels may be text, and nothing is scaled."""

    _scales = False

    def __init__(self, inputs: Any, labels: Any) -> None:
        x = as_inputs(inputs)
        rows = labels if isinstance(labels, (list, tuple)) else ()
        is_ragged = len({np.shape(y) for y in rows if hasattr(y, "__len__")}) > 1
        labels = labels if is_ragged else as_labels(labels)
        self.text = labels if isinstance(labels, list) and not is_ragged else None
        super().__init__(
            x[:, None] if isinstance(x, Tensor) and x.dim() == 1 else x,
            torch.arange(len(labels)) if self.text else labels,
        )


def batch_at(samples: Samples, indices: Tensor) -> Batch:
    """The samples at `indices`. Sequences are sorted by length."""
    if samples.lengths is not None:
        indices = indices[samples.lengths[indices].argsort(stable=True)]
    x, labels = samples[indices]
    text = getattr(samples, "text", None)
    return as_batch(x, [text[index] for index in labels.tolist()] if text else labels)


def collate(samples: Iterable[object]) -> Batch:
    """Stack (input, label) pairs, padding inputs that differ only along their first axis."""
    pair = Pair(*zip(*map(as_pair, samples)))
    return batch_at(pair, torch.arange(len(pair)))


def collate_at(dataset: Any, indices: Tensor) -> Batch:
    """As `batch_at`, for a data set that gives one sample at a time."""
    return collate([dataset[index] for index in indices.tolist()])


def as_batch(x: Tensor, labels: Labels) -> Batch:
    """A `Batch`, with any lengths that `x` carries."""
    if not isinstance(x, Sequences):
        return Batch(x, labels)
    x, steps = time_first(x)
    labels = labels if steps is None else only_at(labels, steps.scored.t())
    return Batch(x.transpose(0, 1), labels, steps)


def only_at(labels: Labels, scored: Tensor) -> Labels:
    """Labels for each step, with 0 for whatever stands where `scored`, `[B, T]`, is False."""
    if isinstance(labels, Tensor) and is_for_each_step(labels) and labels.shape[:2] == scored.shape:
        return labels.masked_fill(~broadcast(scored, labels), 0)
    return labels


def as_labels(labels: object) -> Labels:
    """Labels or regression targets, one for each sample: a list if they are text."""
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
