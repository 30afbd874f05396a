"""From whatever the user passed as data to batches of tensors."""

from __future__ import annotations

import copy
import functools
from dataclasses import replace
from typing import Any, Sequence, Union

import numpy as np
import torch
from torch import Tensor
from torch.utils import data as torch_data

from snnkit._random import seeded
from snnkit.checkpoint import TrainedWith
from snnkit.datasets import Data, Recordings, Samples
from snnkit.datasets.containers import Slice, is_for_each_step
from snnkit.datasets.events import is_events
from snnkit.datasets.matching import match
from snnkit.functional.inputs import (
    as_inputs,
    as_tensor,
    column_names,
    is_dataset,
    is_pair,
    with_trained_columns,
)
from snnkit.functional.sequences import Sequences, Steps, broadcast, time_first
from snnkit.training.batches import (
    Batch,
    DataInfo,
    IndexedSplit,
    Labels,
    LoaderSplit,
    Split,
    in_memory,
)

# A sequence is (inputs, labels) or a list of samples. Any other indexable data set will do too.
DataSource = Union[Data, torch_data.Dataset, torch_data.DataLoader, Sequence[object]]


def matched(data: Any, trained: TrainedWith, purpose: str) -> Any:
    """`datasets.match`, also for a slice of a data set, or a `DataLoader` over one."""
    if is_pair(data):
        data = with_trained_columns(data, trained, strict=purpose != "train")
    samples = whole(data)
    found = match(samples, trained, purpose)
    if found is not samples and isinstance(data, torch_data.DataLoader):
        raise ValueError(
            "The DataLoader's data set was read or split otherwise than the network's training "
            "data. Pass the data set itself, which is then matched to the network."
        )
    return data if found is samples else found


def whole(data: Any) -> Any:
    """The data set behind a `DataLoader`, or the `Samples` that a slice or a `Subset` holds."""
    if isinstance(data, Slice) and data.source[0].origin:
        return data.samples()
    if isinstance(data, torch_data.DataLoader):
        return whole(data.dataset)
    inner = whole(data.dataset) if isinstance(data, torch_data.Subset) else None
    if isinstance(inner, Samples) and (inner.origin or inner.mask is not None):
        return inner.subset(torch.as_tensor(data.indices))
    return data


def _has_mask(data: Any) -> bool:
    """Single samples do not carry their mask, so such data must be fetched in batches."""
    samples = whole(data)
    parts = samples.datasets if isinstance(samples, torch_data.ConcatDataset) else [samples]
    if not any(isinstance(part, Samples) and part.mask is not None for part in map(whole, parts)):
        return False
    if not in_memory(samples):
        raise ValueError(f"A {type(samples).__name__} would lose the mask. Pass plain Samples.")
    return True


def as_split(data: Any, part: str, batch_size: int, trained: TrainedWith | None = None) -> Split:
    """The "train", "validation" or "test" part of a `Data`, or all of anything else.

    With what a network was `trained` with, raw events are binned alike.
    """
    info = _info(data, part, trained or {})
    data = getattr(data, part) if isinstance(data, Data) else data
    if type(data) is torch_data.TensorDataset and len(data.tensors) == 2:
        data = data.tensors
    if isinstance(data, torch_data.IterableDataset):
        data = torch_data.DataLoader(data, batch_size)
    if isinstance(data, torch_data.DataLoader):
        return _from_loader(data, info)
    if is_pair(data):
        if names := column_names(data[0]):
            info = replace(info, layout={**info.layout, "columns": [[n, None] for n in names]})
        data = Pair(*data)
    if not is_dataset(data):
        raise TypeError(
            "data must come from datasets.load, or be a pair (inputs, labels), a Dataset or a "
            f"DataLoader; got {type(data).__name__}. Try datasets.load('digits')."
        )
    if len(data) == 0:
        raise ValueError("The data has no samples. It needs at least one.")
    data, indices = whole(data) if _has_mask(data) else data, torch.arange(len(data))

    if not in_memory(data):
        with seeded(0):
            first, label = as_pair(data[0])
        if not is_events(first):
            if hasattr(data, "sensor_size") and info.temporal is None and np.ndim(first) > 3:
                info = replace(info, temporal=True)  # frames from Tonic: [T, P, H, W]
            fetch = functools.partial(collate, data)
            return IndexedSplit(info, data, fetch, indices, batch_size, _listed_labels(data, label))
        data = Recordings.from_dataset(data, **(trained or {}).get("layout", {}).get("window", {}))
        info = replace(info, layout={"window": data.window})

    labels = data.labels if data.mask is None else only_at(data.labels, data.mask)
    labels = getattr(data, "text", None) or labels
    info = replace(info, temporal=True) if data.temporal else info
    return IndexedSplit(info, data, functools.partial(batch_at, data), indices, batch_size, labels)


def _info(data: Any, part: str, trained: TrainedWith) -> DataInfo:
    """What `data` says of itself, or of the files that it was read from."""
    if isinstance(data, Data):
        groups = getattr(getattr(getattr(data, part), "origin", None), "groups", None)
        return DataInfo(
            data.temporal, data.class_names, data.regression, data.layout or {}, groups=groups
        )
    # A user's `collate_fn` may give other inputs and labels than the files have.
    relabels = getattr(data, "collate_fn", None) not in (None, torch_data.default_collate)
    data = whole(data)
    temporal = getattr(data, "temporal", None) if is_dataset(data) else None
    if not isinstance(data, Samples) or data.origin is None or relabels:
        return DataInfo(temporal)
    origin = data.origin
    # A part with only some of the classes, such as the digits 0 and 1, may be a task of its own.
    is_whole = origin.regression or len(data.labels.unique()) == len(origin.class_names)
    names = origin.class_names if is_whole or trained.get("class_names") else None
    return DataInfo(temporal, names, origin.regression, origin.layout, groups=origin.groups)


def _listed_labels(dataset: Any, first_label: Any) -> Labels | None:
    """The labels that Tonic and torchvision keep in a list, which saves reading every sample."""
    targets = getattr(dataset, "targets", [])
    if getattr(dataset, "target_transform", True) is not None or len(targets) != len(dataset):
        return None
    return as_labels(targets) if np.array_equal(first_label, targets[0]) else None


def _from_loader(loader: torch_data.DataLoader, info: DataInfo) -> LoaderSplit:
    data, own_padding = loader.dataset, loader.collate_fn is not torch_data.default_collate
    temporal = getattr(data, "temporal", info.temporal)
    may_pad = own_padding and loader.batch_sampler is not None
    info = replace(info, temporal=temporal, own_padding=may_pad)
    if isinstance(loader.sampler, torch_data.DistributedSampler):
        # That sampler repeats samples to even out the shards, which would bias the metrics.
        options = ("batch_size", "num_workers", "collate_fn", "drop_last", "worker_init_fn")
        kept = {name: getattr(loader, name) for name in options}
        loader = torch_data.DataLoader(data, shuffle=loader.sampler.shuffle, **kept)
    if _has_mask(data):
        if own_padding:
            raise ValueError("A collate_fn would lose the data's mask. Pass the data set itself.")
        batches = loader.batch_sampler
        loader = torch_data.DataLoader(whole(data), None, sampler=batches, collate_fn=tuple)
    loader = copy.copy(loader)
    loader.collate_fn = functools.partial(_collated, loader.collate_fn, may_pad)
    loader._iterator = None  # persistent workers would go on using the old collate_fn
    return LoaderSplit(info, data, loader)


def _collated(collate_fn: Any, may_pad: bool, samples: Any) -> Batch:
    """What a `DataLoader` with this `collate_fn` gives, as a `Batch`."""
    if collate_fn is torch_data.default_collate:
        return collate(samples)
    x, labels = as_pair(collate_fn(samples))
    if not may_pad and np.ndim(labels) == 0:  # with batch_size=None, this may be one sample
        return collate([(x, labels)])
    if not isinstance(x, Sequences):
        x = as_tensor("Inputs", x)
        x = x if getattr(collate_fn, "batch_first", True) else x.transpose(0, 1)  # as in Tonic
        x = _with_lengths(x, samples) if may_pad else x
    batch = as_batch(x, as_labels(labels))
    if len(batch.inputs) != len(batch.targets):
        raise ValueError(
            f"The DataLoader gave inputs {list(x.shape)} with {len(batch.targets)} labels. Its "
            "batches must have samples first: [batch, time, ...] for sequences."
        )
    return batch


def _with_lengths(x: Tensor, samples: list) -> Tensor:
    """`x` with its lengths, if it is these samples padded at their ends, perhaps sorted."""
    given = [sample[0] for sample in samples if isinstance(sample, (tuple, list))]
    fits = all(getattr(own, "ndim", 0) == x.dim() - 1 > 0 and not is_events(own) for own in given)
    if not fits or len(given) != len(x) or all(len(own) == x.shape[1] for own in given):
        return x
    for order in (given, sorted(given, key=len), sorted(given, key=len, reverse=True)):
        starts = [(row[: len(own)], as_tensor("Inputs", own)) for row, own in zip(x, order)]
        if all(torch.equal(a, b.to(a.dtype)) for a, b in starts):
            steps = Steps.from_lengths(torch.tensor([*map(len, order)]), x.shape[1])
            return steps.attach(x, batch_first=True)
    return x


class Pair(Samples):
    """(inputs, labels) in any form, as `Samples`. But labels may be text, and nothing is scaled."""

    _scales = False

    def __init__(self, inputs: Any, labels: Any) -> None:
        listed = (list, tuple, range)
        if not all(hasattr(p, "__array__") or isinstance(p, listed) for p in (inputs, labels)):
            raise TypeError(
                "A pair must be (inputs, labels), as arrays, tensors or lists; got "
                f"({type(inputs).__name__}, {type(labels).__name__}). For a training and a "
                "validation set, pass the second as validation=."
            )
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


def collate(dataset: Any, indices: Tensor | None = None) -> Batch:
    """Stack all or some (input, label) pairs, padding inputs that differ in their length."""
    samples = dataset if indices is None else [dataset[index] for index in indices.tolist()]
    pair = Pair(*zip(*map(as_pair, samples)))
    return batch_at(pair, torch.arange(len(pair)))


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
