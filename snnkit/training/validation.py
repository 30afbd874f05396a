"""Hold out samples that a network has never trained on, and keep its best weights on them.

A network notes digests of the samples that it has trained on, and of those that it has only
validated on. So it knows them again in another order, in part, or in another form.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import ConcatDataset, IterableDataset, Subset, TensorDataset

from snnkit._random import derive, shuffled
from snnkit.datasets import Recordings, Samples
from snnkit.datasets.common import notify
from snnkit.datasets.splitting import digests, note_digests, noted_digests, whole_groups
from snnkit.functional.inputs import inputs_of, is_dataset
from snnkit.functional.sequences import Sequences
from snnkit.training.batches import IndexedSplit, Split
from snnkit.training.history import History

_MOST_NOTED = 100_000  # training samples; of more, the lowest digests are a random sample


def hold_out(
    split: Split, share: float, seed: int, noted: dict[str, Any], unknown_past: bool
) -> tuple[Split, Split]:
    """What is left, and a random `share` from the samples that the network has not trained on.

    `noted` is its `trained_with["split"]`. Where that cannot tell which they are, only samples
    that were held out before can be again.
    """
    if not isinstance(split, IndexedSplit):
        raise ValueError(
            f"validation={share} cannot hold out part of a DataLoader or an IterableDataset. "
            "Pass the validation data itself, or train on the loader's .dataset."
        )
    order, total = shuffled(split.indices, derive(seed, "validation")), len(split.indices)
    groups = np.arange(total) if split.info.groups is None else split.info.groups[order.numpy()]
    trained, validated = noted_digests(noted, "trained_sample"), noted_digests(noted, "validated")
    unseen = np.ones(total, bool)
    if unknown_past or len(trained):
        keys = _digests(split.data, order)
        seen = np.isin(keys, trained)
        seen |= unknown_past or (len(trained) == _MOST_NOTED and seen.any())
        unseen = ~np.isin(groups, groups[seen & ~np.isin(keys, validated)])
    if not unseen.any():
        raise ValueError(
            f"validation={share} would hold out samples that this network may have trained on, so "
            "their score would say nothing of new data. Pass other data as validation=, or hold "
            "out a share from a network's first fit on. If it has seen none of this data, or its "
            'weights have been reset since, set net.trained_with["split"] = {}.'
        )
    size = round(total * share) if 0 < share < 1 else 0
    held, unseen_first = np.zeros(total, bool), np.argsort(~unseen, kind="stable")
    held[unseen_first] = whole_groups(groups[unseen_first], size)
    if not (0 < size < total and held.any()):
        raise ValueError(
            "validation must be a data set, or a share between 0 and 1 that leaves samples on "
            f"both sides, such as 0.1; got {share} of {total} samples."
        )
    if 2 * unseen.sum() < size:
        notify(f"validation={share} holds out only {unseen.sum():,}: the rest were trained on.")
    chosen = torch.as_tensor(held & unseen)
    return replace(split, indices=order[~chosen]), replace(split, indices=order[chosen])


def note_samples(noted: dict[str, Any], train: Split) -> None:
    """Add to `noted` what `hold_out` will need to know of a run on `train`."""
    if not is_dataset(train.data) or isinstance(train.data, IterableDataset):
        return
    indices = train.indices if isinstance(train, IndexedSplit) else torch.arange(len(train.data))
    try:
        keys = _digests(train.data, indices)
    except (TypeError, ValueError):
        return  # only a `collate_fn` can read these samples, so `hold_out` never gets them
    trained = np.union1d(noted_digests(noted, "trained_sample"), keys)[:_MOST_NOTED]
    validated = np.setdiff1d(noted_digests(noted, "validated"), keys)
    if len(indices) < len(train.data):  # the others are held out
        others = torch.as_tensor(np.setdiff1d(np.arange(len(train.data)), indices))
        validated = np.union1d(validated, _digests(train.data, others))
    note_digests(noted, trained_sample=trained, validated=validated)


def _digests(data: Any, indices: Tensor) -> np.ndarray:
    """Each stored input's digest. An unknown class may be slow or augment: it goes by position."""
    if type(data) is Subset:
        return _digests(data.dataset, torch.as_tensor(data.indices)[indices])
    if type(data) is ConcatDataset:
        keys = np.zeros(len(indices), "<u8")
        ends = data.cumulative_sizes
        for part, start, end in zip(data.datasets, [0, *ends], ends):
            inside = (start <= indices) & (indices < end)
            if inside.any():
                keys[inside.numpy()] = _digests(part, indices[inside] - start)
        return keys
    if isinstance(data, Recordings):
        return digests(data.subset(indices).contents())
    if not (isinstance(data, Samples) or type(data) in (TensorDataset, list, tuple)):
        return digests(f"{type(data).__name__} {len(data)} {n}".encode() for n in indices.tolist())
    found = []
    stored = Samples.__getitem__ if isinstance(data, Samples) else TensorDataset.__getitem__
    for at in indices.split(256):
        is_list = type(data) in (list, tuple)
        x = inputs_of(Subset(data, at.tolist()) if is_list else (stored(data, at)[0], at)).float()
        samples = x.unpadded() if isinstance(x, Sequences) else x.numpy(force=True)
        found.append(digests(np.asarray(sample).tobytes() for sample in samples))
    return np.concatenate(found)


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
