"""Recognise what the user passed as data."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, Sequence, Union

import numpy as np
import torch
from torch.utils import data as torch_data

from snnkit._random import seeded
from snnkit.datasets import Data, Recordings, Samples
from snnkit.datasets.events import is_events
from snnkit.training.batches import (
    Batch,
    Labels,
    are_step_labels,
    as_labels,
    as_pair,
    as_tensor,
    collate,
    padded_labels,
)
from snnkit.training.splits import DataInfo, Fetch, IndexedSplit, LoaderSplit, Split, from_memory

# A sequence is (inputs, labels) or a list of samples. Any other indexable data set will do too.
DataSource = Union[Data, torch_data.Dataset, torch_data.DataLoader, Sequence[object]]


def as_split(data: Any, part: str, batch_size: int, layout: dict[str, Any] | None = None) -> Split:
    """The "train" or "test" part of a `Data`, or all of anything else.

    `layout` says how the training data was read, so that raw events are binned alike.
    """
    info = DataInfo(temporal=getattr(data, "temporal", None) if _is_dataset(data) else None)
    if isinstance(data, Data):
        info = DataInfo(data.temporal, data.class_names, data.regression, data.layout or {})
        data = getattr(data, part)
    if type(data) is torch_data.TensorDataset and len(data.tensors) == 2:
        data = data.tensors
    if isinstance(data, torch_data.IterableDataset):
        data = torch_data.DataLoader(data, batch_size)
    if isinstance(data, torch_data.DataLoader):
        return _from_loader(data, info)
    if _is_pair(data):
        return replace(_from_pair(data[0], data[1], info), batch_size=batch_size)
    if not _is_dataset(data):
        raise TypeError(
            "data must come from datasets.load, or be a pair (inputs, labels), a Dataset or a "
            f"DataLoader; got {type(data).__name__}. Try datasets.load('digits')."
        )
    window = (layout or {}).get("window", {})
    return replace(_from_dataset(data, info, window), batch_size=batch_size)


def _is_dataset(data: object) -> bool:
    """Tonic's data sets are not torch's, so go by what an object can do."""
    indexable = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    array = hasattr(data, "__array__") or isinstance(data, (str, bytes, dict))
    return indexable and not array


def _is_pair(data: object) -> bool:
    """Whether `data` is (inputs, labels), and not a list of two samples."""
    if not isinstance(data, (tuple, list)) or len(data) != 2:
        return False
    return not all(isinstance(item, tuple) and len(item) == 2 for item in data)


def _indices(size: int) -> torch.Tensor:
    if size == 0:
        raise ValueError("The data has no samples. It needs at least one.")
    return torch.arange(size)


def _from_pair(inputs: Any, labels: Any, info: DataInfo) -> IndexedSplit:
    listed = (list, tuple, range)
    if not all(hasattr(p, "__array__") or isinstance(p, listed) for p in (inputs, labels)):
        raise TypeError(
            "A pair must be (inputs, labels), as arrays, tensors or lists; got "
            f"({type(inputs).__name__}, {type(labels).__name__}). For a training and a validation "
            "set, pass the second as validation=."
        )
    given = labels
    may_differ = isinstance(labels, (list, tuple)) and len(inputs) == len(labels) > 0
    labels = padded_labels(inputs, labels) if may_differ else as_labels(labels)
    if len(inputs) != len(labels):
        raise ValueError(
            f"Expected one label for each sample, got {len(inputs)} inputs and {len(labels)} "
            "labels. Inputs have samples first: [samples, time, ...] for sequences."
        )
    indices = _indices(len(labels))
    nested = getattr(inputs, "dtype", None) == np.dtype(object) and inputs.ndim == 1
    if nested or isinstance(inputs, (list, tuple)):
        if len({np.shape(x) for x in inputs}) > 1:
            info = replace(info, temporal=info.temporal is not False)
            fetch = _collated([*zip(inputs, given if are_step_labels(labels) else labels)])
            return IndexedSplit(
                info, fetch, indices, labels, deterministic=True, equal_lengths=False
            )
        inputs = list(inputs)
    x = as_tensor("Inputs", inputs)
    x = x.unsqueeze(1) if x.dim() == 1 else x
    return IndexedSplit(info, from_memory(x, labels), indices, labels, deterministic=True)


def _collated(dataset: Sequence[object]) -> Fetch:
    return lambda at: collate([dataset[index] for index in at.tolist()])


def _from_dataset(dataset: Any, info: DataInfo, window: dict) -> IndexedSplit:
    indices = _indices(len(dataset))
    if type(dataset).__getitem__ is not Samples.__getitem__:
        with seeded(0):
            first, _ = as_pair(dataset[0])
        if not is_events(first):
            if hasattr(dataset, "sensor_size") and info.temporal is None and np.ndim(first) > 3:
                info = replace(info, temporal=True)  # frames from Tonic: [T, P, H, W]
            return IndexedSplit(info, _collated(dataset), indices, _listed_labels(dataset))
        dataset = Recordings.from_dataset(dataset, **window)
        info = replace(info, temporal=True, layout={"window": dataset.window})
    labels = dataset.labels
    if dataset.lengths is not None:
        info, fetch = replace(info, temporal=True), _collated(dataset)
        if are_step_labels(labels) and labels.shape[1] >= dataset.lengths.max():  # padded ones
            fetch = _collated([(x, y[: len(x)]) for x, y in map(dataset.__getitem__, indices)])
        return IndexedSplit(info, fetch, indices, labels, deterministic=True, equal_lengths=False)
    return IndexedSplit(info, lambda at: Batch(*dataset[at]), indices, labels, deterministic=True)


def _listed_labels(dataset: Sequence[Sequence]) -> Labels | None:
    """The labels that Tonic and torchvision keep in a list, which saves reading every sample."""
    targets = getattr(dataset, "targets", [])
    if getattr(dataset, "target_transform", True) is not None or len(targets) != len(dataset):
        return None
    with seeded(0):
        agrees = np.array_equal(dataset[0][1], targets[0])
    return as_labels(targets) if agrees else None


def _from_loader(loader: torch_data.DataLoader, info: DataInfo) -> LoaderSplit:
    info = replace(info, temporal=getattr(loader.dataset, "temporal", info.temporal))
    if isinstance(loader.sampler, torch_data.DistributedSampler):
        # That sampler repeats samples to even out the shards, which would bias the metrics.
        options = ("batch_size", "num_workers", "collate_fn", "drop_last", "worker_init_fn")
        kept = {name: getattr(loader, name) for name in options}
        loader = torch_data.DataLoader(loader.dataset, shuffle=loader.sampler.shuffle, **kept)
    if loader.collate_fn is torch_data.default_collate:
        loader = copy.copy(loader)
        loader.collate_fn = collate  # which pads unequal lengths
        loader._iterator = None  # persistent workers would go on using the old collate_fn
    iterable = isinstance(loader.dataset, torch_data.IterableDataset)
    return LoaderSplit(info, loader, None if iterable else len(loader))
