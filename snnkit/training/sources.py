"""Recognise what the user passed as data."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils import data as torch_data

from snnkit._random import seeded
from snnkit.datasets import Data, Recordings, Samples
from snnkit.datasets.events import is_events
from snnkit.training.batches import Batch, as_labels, as_pair, as_tensor, collate
from snnkit.training.splits import About, Indexed, Labels, Split, Stream, from_memory


def as_split(data: Any, part: str, batch_size: int, layout: dict[str, Any] | None) -> Split:
    """The "train" or "test" part of a `Data`, or all of anything else.

    `layout` says how the training data was read, so that raw events are binned alike.
    """
    about = About(temporal=getattr(data, "temporal", None) if _is_dataset(data) else None)
    if isinstance(data, Data):
        about = About(data.temporal, data.class_names, data.regression, data.layout or {})
        data = getattr(data, part)
    if type(data) is torch_data.TensorDataset and len(data.tensors) == 2:
        data = data.tensors
    if isinstance(data, torch_data.IterableDataset):
        data = torch_data.DataLoader(data, batch_size)
    if isinstance(data, torch_data.DataLoader):
        return _from_loader(data, about)
    if _is_pair(data):
        return _from_pair(data[0], data[1], about)
    if not _is_dataset(data):
        raise TypeError(
            "data must come from datasets.load, or be a pair (inputs, labels), a Dataset or a "
            f"DataLoader; got {type(data).__name__}. Try datasets.load('digits')."
        )
    return _from_dataset(data, about, layout or {})


def _is_dataset(data: Any) -> bool:
    """Tonic's data sets are not torch's, so go by what an object can do."""
    indexable = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    array = hasattr(data, "__array__") or isinstance(data, (str, bytes, dict))
    return indexable and not array


def _is_pair(data: Any) -> bool:
    """Whether `data` is (inputs, labels), and not a list of two samples."""
    if not isinstance(data, (tuple, list)) or len(data) != 2:
        return False
    return not all(isinstance(item, tuple) and len(item) == 2 for item in data)


def _indices(size: int) -> torch.Tensor:
    if size == 0:
        raise ValueError("The data has no samples. It needs at least one.")
    return torch.arange(size)


def _from_pair(inputs: Any, labels: Any, about: About) -> Split:
    listed = (list, tuple, range)
    if not all(hasattr(p, "__array__") or isinstance(p, listed) for p in (inputs, labels)):
        raise TypeError(
            "A pair must be (inputs, labels), as arrays, tensors or lists; got "
            f"({type(inputs).__name__}, {type(labels).__name__}). For a training and a validation "
            "set, pass the second as validation=."
        )
    labels = as_labels(labels)
    if len(inputs) != len(labels):
        raise ValueError(
            f"Expected one label for each sample, got {len(inputs)} inputs and {len(labels)} "
            "labels. Inputs have samples first: [samples, time, ...] for sequences."
        )
    indices = _indices(len(labels))
    nested = getattr(inputs, "dtype", None) == np.dtype(object) and inputs.ndim == 1
    if nested or isinstance(inputs, (list, tuple)):
        if len({np.shape(x) for x in inputs}) > 1:
            about = replace(about, temporal=about.temporal is not False)
            return _by_sample(list(zip(inputs, labels)), about, labels)
        inputs = list(inputs)
    x = as_tensor("Inputs", inputs)
    x = x.unsqueeze(1) if x.dim() == 1 else x
    return Indexed(about, from_memory(x, labels), indices, labels, fixed=True)


def _by_sample(dataset: Any, about: About, labels: Labels) -> Indexed:
    def fetch(at: torch.Tensor) -> Batch:
        return collate([dataset[index] for index in at.tolist()])

    return Indexed(about, fetch, _indices(len(dataset)), labels)


def _from_dataset(dataset: Any, about: About, layout: dict[str, Any]) -> Indexed:
    indices = _indices(len(dataset))
    if type(dataset).__getitem__ is not Samples.__getitem__:
        with seeded(0):
            first, _ = as_pair(dataset[0])
        if not is_events(first):
            if hasattr(dataset, "sensor_size") and about.temporal is None and np.ndim(first) > 3:
                about = replace(about, temporal=True)  # frames from Tonic: [T, P, H, W]
            return _by_sample(dataset, about, _listed_labels(dataset))
        dataset = Recordings.from_dataset(dataset, **layout.get("window", {}))
        about = replace(about, temporal=True, layout={"window": dataset.window})
    return Indexed(about, lambda at: Batch(*dataset[at]), indices, dataset.labels, fixed=True)


def _listed_labels(dataset: Any) -> Labels:
    """The labels that Tonic and torchvision keep in a list, which saves reading every sample."""
    targets: Any = getattr(dataset, "targets", ())
    if getattr(dataset, "target_transform", True) is not None or len(targets) != len(dataset):
        return None
    with seeded(0):
        agrees = np.array_equal(dataset[0][1], targets[0])
    return as_labels(targets) if agrees else None


def _from_loader(loader: Any, about: About) -> Stream:
    about = replace(about, temporal=getattr(loader.dataset, "temporal", about.temporal))
    if isinstance(loader.sampler, torch_data.DistributedSampler):
        # That sampler repeats samples to even out the shards, which would bias the metrics.
        options = ("batch_size", "num_workers", "collate_fn", "drop_last", "worker_init_fn")
        kept: Any = {name: getattr(loader, name) for name in options}
        loader = torch_data.DataLoader(loader.dataset, shuffle=loader.sampler.shuffle, **kept)
    if loader.collate_fn is torch_data.default_collate:
        loader = copy.copy(loader)
        loader.collate_fn, loader._iterator = collate, None  # this one pads unequal lengths
    iterable = isinstance(loader.dataset, torch_data.IterableDataset)
    return Stream(about, loader, None if iterable else len(loader))
