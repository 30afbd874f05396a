"""What a checkpoint holds of a run, and whether a new run may go on from it."""

from __future__ import annotations

import math
import zlib

import torch
from torch import Tensor

from snnkit.checkpoint.file import Contents
from snnkit.training.history import Row
from snnkit.training.optimizers import Schedule
from snnkit.training.splits import IndexedSplit, Split
from snnkit.training.task import Task

# What error messages call a setting, if not by its key. These may be reworded.
_DESCRIPTIONS = {
    "global_batch_size": "batch_size times processes",
    "samples": "the number of training samples",
    "labels_crc32": "the labels' checksum",
    "steps_per_epoch": "the number of batches",
    "trainable_weights": "the number of weights that learn",
}
# The keys under which release 0.1.0 saved them. These must never change.
_OLD_KEYS = {
    "batch_size times processes": "global_batch_size",
    "the number of training samples": "samples",
    "the labels' checksum": "labels_crc32",
    "the number of batches": "steps_per_epoch",
    "the number of weights that learn": "trainable_weights",
}


def settings(
    task: Task, train: Split, optimizer: torch.optim.Optimizer, schedule: Schedule, seed: int
) -> dict[str, object]:
    """What a resumed run must share with the saved one. Functions cannot be compared."""
    data, groups = {}, optimizer.param_groups
    if isinstance(train, IndexedSplit):
        data["samples"] = len(train.indices)
        if isinstance(train.known_labels, Tensor):
            data["labels_crc32"] = zlib.crc32(train.known_labels.double().contiguous().numpy().data)
    return {
        "global_batch_size": train.batch_size * task.world.size,
        **data,
        "steps_per_epoch": train.updates(task.world),
        "seed": seed,
        "steps": task.steps,
        "classes": task.objective.classes,
        "encode": task.encoding,
        "precision": task.precision.name,
        "optimizer": type(optimizer).__name__,
        "lr": [float(group["lr"]) for group in groups],
        "trainable_weights": sum(weight.numel() for group in groups for weight in group["params"]),
        "loss": task.objective.loss_name,
        "schedule": "custom" if callable(schedule) else schedule or "constant",
    }


def check_settings(saved: dict[str, object], current: dict[str, object], path: object) -> None:
    """Refuse the first setting that differs. One that the file lacks cannot be compared."""
    saved = {_OLD_KEYS.get(key, key): value for key, value in saved.items()}
    for key, now in current.items():
        if saved.get(key, now) != now:
            raise ValueError(
                f"{path} cannot be resumed: {_DESCRIPTIONS.get(key, key)} was {saved[key]!r}, and "
                f"is now {now!r}. Pass the same data and arguments; or, for a new run from these "
                "weights, use load."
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


def as_columns(rows: list[Row]) -> dict[str, Tensor]:
    """The rows of a history as one tensor for each column, with NaN for a gap."""
    columns = dict.fromkeys(column for row in rows for column in row)
    return {
        column: torch.tensor([row.get(column, math.nan) for row in rows], dtype=torch.float64)
        for column in columns
    }


def as_rows(table: dict[str, Tensor]) -> list[Row]:
    """The inverse of `as_columns`."""
    counts = ("step", "epoch", "samples")
    return [
        {k: int(v) if k in counts else v for k, v in zip(table, row) if not math.isnan(v)}
        for row in zip(*(column.tolist() for column in table.values()))
    ]
