"""What a checkpoint holds of a run, and whether a new run may go on from it."""

from __future__ import annotations

import itertools
import math
import zlib
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import TensorDataset

from snnkit.checkpoint import TrainedWith
from snnkit.checkpoint.file import Contents
from snnkit.datasets.labels import loose_key
from snnkit.training import rules
from snnkit.training.batches import IndexedSplit, Split, in_memory
from snnkit.training.distributed import World
from snnkit.training.history import Row
from snnkit.training.sources import as_split
from snnkit.training.task import Task

# What messages call a setting. Release 0.1.0 saved the first five under these words: keep them.
_PHRASES = {
    "global_batch_size": "batch_size times processes",
    "samples": "the number of training samples",
    "labels_crc32": "the labels' checksum",
    "steps_per_epoch": "the number of batches",
    "trainable_weights": "the number of weights that learn",
    "data_crc32": "the training data's checksum",
}


def settings(task: Task, train: Split, optimizer: torch.optim.Optimizer) -> dict[str, object]:
    """What a resumed run must share with the saved one. Functions cannot be compared."""
    data, groups, rule, options = {}, optimizer.param_groups, task.rule, task.options
    # Release 0.1.0 knows no rule, but compares the optimiser, and so refuses to go on by BPTT.
    by_rule = "" if rule is None else f" with rule {rules.name_of(rule)}"
    if isinstance(train, IndexedSplit):
        data["samples"] = len(train.indices)
        if isinstance(train.known_labels, Tensor):
            data["labels_crc32"] = zlib.crc32(train.known_labels.double().contiguous().numpy().data)
    return {
        "global_batch_size": train.batch_size * task.world.size,
        **data,
        "steps_per_epoch": train.updates(task.world),
        "seed": options.seed,
        "steps": task.steps,
        "classes": task.objective.classes,
        "encode": task.trained_with["encode"],
        "precision": task.precision.name,
        "optimizer": type(optimizer).__name__ + by_rule,
        "lr": [float(group["lr"]) for group in groups],
        "trainable_weights": sum(weight.numel() for group in groups for weight in group["params"]),
        "clip": options.clip,
        "patience": options.patience,
        "washout": task.washout,
        "regularizer": "custom" if options.regularizer else None,
        "readout": task.objective.readout_name,
        "loss": task.objective.loss_name,
        "schedule": "custom" if callable(options.schedule) else options.schedule or "constant",
    }


def data_checksum(train: Split) -> dict[str, int]:
    """The checksum of all inputs and labels, unless the data may differ from pass to pass."""
    is_pair = type(train.data) is TensorDataset and len(train.data.tensors) == 2
    if not (is_pair or in_memory(train.data)):
        return {}
    split: Any = train if isinstance(train, IndexedSplit) else as_split(train.data, "train", 32)
    checksum = 0
    for batch in replace(split, batch_size=32).batches(World(), 0):
        for part in (batch.inputs, batch.targets):
            is_text = isinstance(part, list)
            content = ascii(part).encode() if is_text else part.float().numpy(force=True).tobytes()
            checksum = zlib.crc32(content, checksum)
    return {"data_crc32": checksum}


def check(saved: Contents, current: dict[str, object], trained: TrainedWith, path: object) -> None:
    """Refuse the first class or setting that differs. What the file lacks cannot be compared."""
    run, before = saved["run"], saved["trained_with"] or {}
    names = before.get("class_names") or [], trained.get("class_names") or []
    if run["steps_done"] and all(names):  # before the first step, they are not this run's
        for number, (old, new) in enumerate(itertools.zip_longest(*names, fillvalue=""), 1):
            if loose_key(old) != loose_key(new):
                raise _changed(path, f"class {number}", old, new)
    noted = {"washout": 0, **run["settings"]}
    if "sound" in before.get("layout", {}) and "split" not in before:
        noted.pop("data_crc32", None)  # release 0.2.0 had another decoder
    for key, now in current.items():
        phrase = _PHRASES.get(key, key)
        if (was := noted.get(key, noted.get(phrase, now))) != now:
            raise _changed(path, phrase, was, now)


def _changed(path: object, what: str, before: object, now: object) -> ValueError:
    return ValueError(
        f"{path} cannot be resumed: {what} was {before!r}, and is now {now!r}. Pass the same data "
        "and arguments; or, for a new run from these weights, use load."
    )


def run_in(contents: Contents, path: object) -> Contents:
    """The saved run, if there is one."""
    if "run" not in contents:
        raise ValueError(
            f"{path} holds a network but no run to resume. Only fit(checkpoint=...), Trainer.save "
            "and `snnkit train --out` save one, and not on an IPU. To train these weights "
            "further, load them and call fit."
        )
    return contents["run"]


class Table:
    """The rows of a history as one tensor for each column, with NaN for a gap."""

    def __init__(self) -> None:
        self._columns: dict[str, Tensor] = {}
        self._size = 0

    def of(self, rows: list[Row]) -> dict[str, Tensor]:
        """Convert only the rows that are new, since a run is saved again and again."""
        new, gap = rows[self._size :], torch.full([self._size], math.nan, dtype=torch.float64)
        for column in dict.fromkeys([*self._columns, *(column for row in new for column in row)]):
            values = gap.new_tensor([row.get(column, math.nan) for row in new])
            self._columns[column] = torch.cat([self._columns.get(column, gap), values])
        self._size = len(rows)
        return dict(self._columns)


def as_rows(table: dict[str, Tensor]) -> list[Row]:
    """The inverse of `Table.of`."""
    counts = ("step", "epoch", "samples")
    return [
        {k: int(v) if k in counts else v for k, v in zip(table, row) if not math.isnan(v)}
        for row in zip(*(column.tolist() for column in table.values()))
    ]
