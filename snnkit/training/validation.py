"""Hold out samples that a network has never trained on, and keep its best weights on them.

A network notes digests of the samples that it has only validated on, and of enough training
samples to know that data again: in another order, in part, or in another form.
"""

from __future__ import annotations

import base64
import copy
import math
from dataclasses import replace
from typing import Any, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import IterableDataset, Subset, TensorDataset

from snnkit._random import derive, shuffled
from snnkit.datasets import Recordings
from snnkit.datasets.splitting import digests, whole_groups
from snnkit.functional.inputs import inputs_of, is_dataset
from snnkit.functional.sequences import Sequences
from snnkit.training.batches import IndexedSplit, Split, in_memory
from snnkit.training.history import History

_NOTED_SAMPLES = 1024  # of each training set


def hold_out(
    split: Split, share: float, seed: int, noted: dict[str, Any], unknown_past: bool
) -> tuple[Split, Split]:
    """What is left, and a random `share`. `noted` is the network's `trained_with["split"]`.

    Of data that it may have trained on, only samples that were held out before can be again.
    """
    if not isinstance(split, IndexedSplit):
        raise ValueError(
            f"validation={share} cannot hold out part of a DataLoader or an IterableDataset. "
            "Pass the validation data itself, or train on the loader's .dataset."
        )
    order, total = shuffled(split.indices, derive(seed, "validation")), len(split.indices)
    groups = np.arange(total) if split.info.groups is None else split.info.groups[order.numpy()]
    trained, validated = _noted(noted, "trained_sample"), _noted(noted, "validated")
    unseen = np.ones(total, bool)
    if unknown_past or len(trained):
        keys = digests(_contents(split.data, order))
        if unknown_past or np.isin(keys, np.union1d(trained, validated)).any():
            unseen = ~np.isin(groups, groups[~np.isin(keys, validated)])
    if not unseen.any():
        raise ValueError(
            f"validation={share} would hold out samples that this network may have trained on, so "
            "their score would say nothing of new data. Pass other data as validation=, or hold "
            "out a share from a network's first fit on. If it has seen none of this data, set "
            'net.trained_with["split"] = {}.'
        )
    size = round(total * share) if 0 < share < 1 else 0
    held, unseen_first = np.zeros(total, bool), np.argsort(~unseen, kind="stable")
    held[unseen_first] = whole_groups(groups[unseen_first], size)
    if not (0 < size < total and held.any()):
        raise ValueError(
            "validation must be a data set, or a share between 0 and 1 that leaves samples on "
            f"both sides, such as 0.1; got {share} of {total} samples."
        )
    chosen = torch.as_tensor(held & unseen)
    return replace(split, indices=order[~chosen]), replace(split, indices=order[chosen])


def note_samples(noted: dict[str, Any], train: Split, held_out: Split | None) -> None:
    """Add to `noted` what `hold_out` will need to know of a run on `train`."""
    if not is_dataset(train.data) or isinstance(train.data, IterableDataset):
        return
    indices = train.indices if isinstance(train, IndexedSplit) else torch.arange(len(train.data))
    some = digests(_contents(train.data, shuffled(indices, 0)[:_NOTED_SAMPLES]))
    trained, validated = (
        np.union1d(_noted(noted, "trained_sample"), some),
        _noted(noted, "validated"),
    )
    if len(validated):
        validated = np.setdiff1d(validated, digests(_contents(train.data, indices)))
    if isinstance(held_out, IndexedSplit) and held_out.data is train.data:
        validated = np.union1d(validated, digests(_contents(train.data, held_out.indices)))
    for name, keys in (("trained_sample", trained), ("validated", validated)):
        noted[name] = base64.b64encode(keys.astype("<u8").tobytes()).decode()


def _noted(noted: dict[str, Any], name: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(noted.get(name, "")), "<u8")


def _contents(data: Any, indices: Tensor) -> Iterator[bytes]:
    """Each input's bytes. A class of the user's may be slow or augment, so it goes by position."""
    if type(data) is Subset:
        yield from _contents(data.dataset, torch.as_tensor(data.indices)[indices])
    elif isinstance(data, Recordings):
        yield from data.subset(indices).contents()
    elif in_memory(data) or type(data) in (TensorDataset, list, tuple):
        for part in indices.split(256) if len(indices) else ():
            x = inputs_of(data[part] if in_memory(data) else Subset(data, part.tolist())).float()
            samples = x.unpadded() if isinstance(x, Sequences) else x.numpy(force=True)
            yield from (np.asarray(sample).tobytes() for sample in samples)
    else:
        yield from (f"{type(data).__name__} {len(data)} {n}".encode() for n in indices.tolist())


class EarlyStopping:
    """Follows the epochs of `history`. Without `patience`, it does nothing."""

    def __init__(self, net: nn.Module, history: History, patience: int | None) -> None:
        self._net, self._history, self._patience = net, history, patience or math.inf
        self.best: dict[str, Any] | None = None
        self.last: dict[str, Any] | None = None  # set aside while the network holds the best
        self.best_epoch: int | None = None

    @property
    def stopped(self) -> bool:
        """Whether `patience` epochs have passed since the best."""
        best = self.best_epoch
        return best is not None and len(self._history.epochs) - best >= self._patience

    def end_epoch(self) -> None:
        """Keep the weights if they are the best so far."""
        epochs = self._history.epochs
        lowest = epochs[self.best_epoch - 1]["validation_loss"] if self.best_epoch else math.inf
        if self._patience < math.inf and epochs[-1]["validation_loss"] < lowest:
            self.best, self.best_epoch = copy.deepcopy(self._net.state_dict()), len(epochs)

    def use_best(self) -> None:
        """Give the network its best weights."""
        if self.best is not None and self.last is None:
            self.last = copy.deepcopy(self._net.state_dict())
            self._net.load_state_dict(self.best)

    def use_last(self) -> None:
        """Undo `use_best`, so that a run which is made longer goes on from where it was."""
        if self.last is not None:
            self._net.load_state_dict(self.last)
            self.last = None
