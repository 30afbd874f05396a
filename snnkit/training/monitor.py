"""Turn what each step measured into the history and its warnings."""

from __future__ import annotations

import math
import sys
import time
import warnings
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np
import torch
from torch import Tensor

from snnkit import _checks
from snnkit.training import diagnosis, resuming
from snnkit.training.batches import Batch, Split
from snnkit.training.distributed import World
from snnkit.training.engine import StepResult
from snnkit.training.history import History, Row, average
from snnkit.training.objectives import Regression, variance
from snnkit.training.task import Task

_READ_EVERY = 20  # steps; a read makes the host wait for an accelerator
_READ_AFTER = 0.1  # seconds, on a CPU, so that a slow run's progress is shown at each step
_DIAGNOSE_EVERY = 100  # steps; also at the end of each epoch


class Monitor:
    """Keeps measurements on their device until they are read, and shares them among processes."""

    def __init__(self, task: Task, history: History, train: Split) -> None:
        self._task, self._history = task, history
        self._unread: list[tuple[Any, ...]] = []
        self._deadline = math.inf  # for reading them
        self._reported = 0  # the steps that the callbacks have had
        self._undiagnosed = 0  # the latest steps, which have not been looked at for faults
        self._answers: list[Tensor] = []  # theirs, if those are firing rates
        self._warned: set[str] = set()
        self._tables = {"steps": resuming.Table(), "epochs": resuming.Table()}
        self.wants_stop = False
        self.terminated = False  # by SIGTERM, after which the program must not go on
        self._any_wants_stop = False  # as of the last read
        if isinstance(task.objective, Regression):
            rows = [task.scored_rows(b.targets, b.steps).cpu() for b in train.batches(World(), 0)]
            task.objective.variance = variance(torch.cat(rows))

    @property
    def should_stop(self) -> bool:
        """Whether any process `wants_stop`. All of them learn it at the same step."""
        return self._any_wants_stop if self._task.processes.size > 1 else self.wants_stop

    def steps_until_due(self) -> int:
        """How many steps may be taken before their results must be read."""
        task = self._task
        until_diagnosis = _DIAGNOSE_EVERY - self._undiagnosed % _DIAGNOSE_EVERY
        if task.on_accelerator:
            return min(until_diagnosis, _READ_EVERY)
        return 1 if task.options.callbacks or task.processes.size > 1 else until_diagnosis

    def must_read_now(self) -> bool:
        """Whether to read them sooner, since the steps are slow or the user wants to stop."""
        return self.should_stop or time.perf_counter() > self._deadline

    def add(self, epoch: int, lr: float, batches: list[Batch], results: list[StepResult]) -> None:
        """Note steps, without waiting for the device."""
        for (_, targets, steps, weight), result in zip(batches, results):
            self._unread.append((epoch, lr, targets, steps, weight, result))

    @contextmanager
    def measuring(self, steps_done: int) -> Iterator[None]:
        """Afterwards, move the steps that were added into the history."""
        started, self._unread = time.perf_counter(), []
        self._deadline = math.inf if self._task.on_accelerator else started + _READ_AFTER
        try:
            yield
        except BaseException:
            if self._unread and self._task.processes.size == 1:  # several would be out of step
                self._read(started, steps_done)
            raise
        self._read(started, steps_done)

    def _read(self, started: float, steps_done: int) -> None:
        own = self._rows(steps_done + 1), self.wants_stop
        all_rows, stops = zip(*self._task.processes.gather(own))
        rows = [*map(average, zip(*all_rows))] if self._task.world.size > 1 else all_rows[0]
        speed = sum(row["samples"] for row in rows) / (time.perf_counter() - started)
        self._any_wants_stop = any(stops)
        for row in rows:
            if not math.isfinite(row["loss"]):
                symptom = diagnosis.BAD_LOSS.format(row["loss"])
                raise self.non_finite_error(int(row["step"]), symptom)
            row["images_per_second"] = speed
            self._history.steps.append(row)
            self._undiagnosed += 1

    def _rows(self, first_step: int) -> list[Row]:
        """Score all the unread steps at once, and bring their numbers over in one transfer."""
        task, unread = self._task, self._unread
        rows: list[dict[str, Any]] = []
        answers, targets = [], []
        for step, (epoch, lr, labels, steps, weight, result) in enumerate(unread, first_step):
            samples = labels.shape[0] if weight else 0
            rows.append({"step": step, "epoch": epoch, "samples": samples, "lr": lr})
            answers.append(task.scored_rows(result.answers, steps))
            targets.append(task.scored_rows(labels, steps))
        all_answers = torch.cat(answers)
        if task.objective.readout == "count" and result.ends_in_spikes:
            self._answers.append(all_answers)
        scores = task.objective.measures(all_answers, torch.cat(targets))
        for row, (*_, result) in zip(rows, unread):
            row.update(loss=result.loss, **dict.fromkeys(scores), **result.layers)

        # Each cell is the mean of a run of numbers: one tensor's own, or a step's scores.
        cells = [(row, name) for row in rows for name in row if isinstance(row[name], Tensor)]
        single = [torch.stack([row[name] for row, name in cells])] if cells else []
        numbers = torch.cat([*single, *scores.values()]).cpu().double().numpy()
        sizes = np.array([1] * len(cells) + [own.shape[0] for own in answers] * len(scores))
        cells += [(row, name) for name in scores for row in rows]
        means = np.add.reduceat(numbers, sizes.cumsum() - sizes) / sizes
        for (row, name), mean in zip(cells, means.tolist()):
            row[name] = mean
        return rows

    def diagnose(self, steps_per_epoch: int) -> None:
        """Warn of each new fault in the latest steps, if it is time to look."""
        task, undiagnosed = self._task, self._undiagnosed
        steps_done = int(self._history.steps[-1]["step"])
        if steps_done % steps_per_epoch and undiagnosed < _DIAGNOSE_EVERY:
            return
        if undiagnosed == _DIAGNOSE_EVERY:
            self.check_weights(steps_done)
        summary = average(self._history.steps[-undiagnosed:])
        enough = 10 * (task.objective.classes or 1)
        if undiagnosed < steps_per_epoch and summary["samples"] < enough:
            return  # too few samples, so far, to expect every class to fire
        faults = diagnosis.activity_faults(summary, self._class_rates())
        self._answers, self._undiagnosed = [], 0
        for key in [key for key in faults if key not in self._warned]:
            self._warned.add(key)
            self._history.warnings.append(faults[key])
            if task.processes.rank == 0:
                warnings.warn(faults[key], diagnosis.TrainingWarning, stacklevel=_user_level())

    def check_weights(self, step: int) -> None:
        """NaN in a recurrent weight or a setting may only silence a neuron, with a finite loss."""
        if diagnosis.broken_weights(self._task.net):
            raise self.non_finite_error(step, "")

    def report(self) -> None:
        """Give the callbacks each new step's row. An epoch's last has its validation scores too."""
        rows, self._reported = self._history.steps[self._reported :], len(self._history.steps)
        for row in rows if self._task.processes.rank == 0 else ():
            ended = [epoch for epoch in self._history.epochs[-1:] if epoch["step"] == row["step"]]
            scores = {k: v for epoch in ended for k, v in epoch.items() if k.startswith("valid")}
            for callback in self._task.options.callbacks:
                callback({**row, **scores})

    def _class_rates(self) -> dict[str, float]:
        if not self._answers:
            return {}
        answers = torch.cat(self._task.world.gather(torch.cat(self._answers).cpu()))
        if ((answers < 0) | (answers > 1)).any():
            return {}  # a layer after the last neuron turns its spikes into something else
        names = self._task.objective.names or map(str, range(answers.shape[1]))
        return dict(zip(names, answers.mean(0).tolist()))

    def state_dict(self) -> dict[str, object]:
        """The history, and the faults that were warned of."""
        rows = {
            name: table.of(getattr(self._history, name)) for name, table in self._tables.items()
        }
        history = {**rows, "warnings": self._history.warnings}
        return {"history": history, "warned": sorted(self._warned)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._history.steps[:] = resuming.as_rows(state["history"]["steps"])
        self._history.epochs[:] = resuming.as_rows(state["history"]["epochs"])
        self._history.warnings[:] = state["history"]["warnings"]
        self._reported = len(self._history.steps)
        self._warned.update(state["warned"])

    def non_finite_error(self, step: int, symptom: str) -> _checks.NonFiniteError:
        """The error for a non-finite value, with its likeliest cause."""
        cause = diagnosis.broken_weights(self._task.net) or symptom
        if self._task.precision.name == "float16":
            cause += " float16 overflows above 65,504, so try precision='bfloat16' too."
        error = _checks.NonFiniteError(
            f"Training stopped at step {step} on a non-finite value. {cause} "
            "The steps so far are in this error's .history."
        )
        error.history = self._history
        return error


def _user_level() -> int:
    """The `stacklevel`, for this function's caller, of the nearest code outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return level
