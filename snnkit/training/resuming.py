"""Save a run beside its network, and go on from there as if it had never stopped."""

from __future__ import annotations

import math
import os
import zlib
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from snnkit.checkpoint import file, networks
from snnkit.training.splits import Indexed, Split

if TYPE_CHECKING:
    from snnkit.training.trainer import Trainer

_COUNTS = ("step", "epoch", "samples")
_PER_MACHINE = ("fused", "foreach", "capturable")  # how an optimiser runs, not what it computes


def settings(trainer: Trainer, train: Split, schedule: Any) -> dict[str, Any]:
    """What a resumed run must share with the saved one. Functions cannot be compared."""
    task, found = trainer._task, {}
    if isinstance(train, Indexed):
        found["the number of training samples"] = len(train.indices)
        if isinstance(train.known_labels, Tensor):
            labels = train.known_labels.double().contiguous().numpy()
            found["the labels' checksum"] = zlib.crc32(labels.data)
    return {
        "batch_size times processes": train.size(trainer.batch_size) * task.team.size,
        **found,
        "the number of batches": trainer.steps_per_epoch,
        "seed": trainer.seed,
        "steps": task.steps,
        "classes": task.classes,
        "encode": task.encoding,
        "precision": task.precision.name,
        "optimizer": type(trainer.optimizer).__name__,
        "lr": [float(group["lr"]) for group in trainer.optimizer.param_groups],
        "the number of weights that learn": sum(
            weight.numel() for group in trainer.optimizer.param_groups for weight in group["params"]
        ),
        "loss": task.goal.loss_name,
        "schedule": "custom" if callable(schedule) else schedule or "constant",
    }


def save(trainer: Trainer, path: str | os.PathLike[str]) -> None:
    """Write the network and, unless an IPU holds the optimiser's state, the run."""
    contents = networks.contents(trainer.net)
    if trainer._updater is not None:
        history, optimizer = trainer.history, trainer.optimizer.state_dict()
        contents["run"] = {
            "settings": trainer._settings,
            "steps_done": trainer.steps_done,
            "optimizer": {
                "groups": optimizer["param_groups"],
                "state": [*optimizer["state"].items()],
            },
            "precision": trainer._updater.state_dict(),
            "history": {
                "steps": _as_table(history.steps),
                "epochs": _as_table(history.epochs),
                "warnings": history.warnings,
            },
            "warned": sorted(trainer._monitor.warned),
            "notes": trainer._notes,
        }
    file.write(path, contents)


def run_in(contents: dict[str, Any], path: object) -> dict[str, Any]:
    """The saved run, if there is one."""
    if "run" not in contents:
        raise ValueError(
            f"{path} holds a network but no run to resume. Only fit(checkpoint=...), Trainer.save "
            "and `snnkit train --out` save one, and not on an IPU. To train these weights "
            "further, load them and call fit."
        )
    return contents["run"]


def restore(trainer: Trainer, path: str | os.PathLike[str]) -> None:
    """Put a new trainer and its network where the saved ones were."""
    if trainer._updater is None:
        raise ValueError(
            "A run cannot be resumed on an IPU, which keeps the optimiser's state to itself. "
            "Load the network and call fit, to train it further."
        )
    contents = file.read(path)
    run = run_in(contents, path)
    for name, now in trainer._settings.items():
        before = run["settings"].get(name, now)
        if before != now:
            raise ValueError(
                f"{path} cannot be resumed: {name} was {before!r}, and is now {now!r}. Pass the "
                "same data and arguments; or, for a new run from these weights, use load."
            )
    networks.restore(contents, path, trainer.net)
    trainer._updater.load_state_dict(run["precision"])
    groups = [
        {**now, **{k: v for k, v in saved.items() if k not in _PER_MACHINE}}
        for now, saved in zip(trainer.optimizer.param_groups, run["optimizer"]["groups"])
    ]
    state = dict(run["optimizer"]["state"])
    trainer.optimizer.load_state_dict({"state": state, "param_groups": groups})

    trainer.steps_done = run["steps_done"]
    trainer.history.steps[:] = _as_rows(run["history"]["steps"])
    trainer.history.epochs[:] = _as_rows(run["history"]["epochs"])
    trainer.history.warnings[:] = run["history"]["warnings"]
    trainer._monitor.warned.update(run["warned"])
    trainer._notes = run["notes"]


def _as_table(rows: list[dict[str, float]]) -> dict[str, Tensor]:
    columns = dict.fromkeys(column for row in rows for column in row)
    return {
        column: torch.tensor([row.get(column, math.nan) for row in rows], dtype=torch.float64)
        for column in columns
    }


def _as_rows(table: dict[str, Tensor]) -> list[dict[str, float]]:
    return [
        {k: int(v) if k in _COUNTS else v for k, v in zip(table, row) if not math.isnan(v)}
        for row in zip(*(column.tolist() for column in table.values()))
    ]
