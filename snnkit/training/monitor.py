"""Turn what each step measured into the history and its warnings."""

from __future__ import annotations

import math
import sys
import time
import warnings

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.training import diagnosis
from snnkit.training.batches import Batch
from snnkit.training.engine import Learned
from snnkit.training.history import History, summarise
from snnkit.training.task import Task

_READ_EVERY = 20  # steps between reads from an accelerator, each of which makes the host wait
_DIAGNOSE_EVERY = 100  # steps; also at the end of each epoch


class Monitor:
    """Keeps measurements on their device until `read`, and shares them among processes."""

    def __init__(self, task: Task, history: History) -> None:
        self._task, self._history = task, history
        self._unread: list[tuple[dict[str, float], dict[str, Tensor], float]] = []
        self._answers: list[Tensor] = []
        self._undiagnosed = 0
        self.seconds = 0.0  # spent on the unread steps
        self.warned: set[str] = set()
        self.wants_stop = False
        self._agreed_stop = False

    @property
    def should_read(self) -> bool:
        return not self._task.on_accelerator or len(self._unread) >= _READ_EVERY

    @property
    def should_diagnose(self) -> bool:
        return self._undiagnosed >= _DIAGNOSE_EVERY

    @property
    def should_stop(self) -> bool:
        """Whether any process `wants_stop`. All of them learn it at the same step."""
        return self._agreed_stop if self._task.team.size > 1 else self.wants_stop

    def add(self, step: int, epoch: int, lr: float, batch: Batch, learned: Learned) -> None:
        """Note one step, without waiting for the device."""
        goal, samples = self._task.goal, len(batch.inputs) if batch.weight else 0
        score = goal.score(learned.answers, batch.targets)
        measured = {"loss": learned.loss, goal.metric: score, **learned.layers}
        row = {"step": step, "epoch": epoch, "samples": samples, "lr": lr}
        self._unread.append((row, measured, batch.weight))
        self._undiagnosed += 1
        if goal.classes and learned.ends_in_spikes:
            self._answers.append(learned.answers[:samples])

    def read(self) -> None:
        """Move the unread steps into the history, in one transfer."""
        unread, self._unread = self._unread, []
        if not unread:
            return
        started = time.perf_counter()
        values = torch.stack([value for _, measured, _ in unread for value in measured.values()])
        numbers = iter(
            self._shared(values, unread) if self._task.team.size > 1 else values.tolist()
        )
        seconds, self.seconds = self.seconds + time.perf_counter() - started, 0.0
        speed = sum(row["samples"] for row, _, _ in unread) / seconds
        for row, measured, _ in unread:
            row.update(zip(measured, numbers), images_per_second=speed)
            if not math.isfinite(row["loss"]):
                raise self.stopped(int(row["step"]), diagnosis.bad_loss(row["loss"]))
            self._history.steps.append(row)

    def _shared(
        self, values: Tensor, unread: list[tuple[dict[str, float], dict[str, Tensor], float]]
    ) -> list[float]:
        """Means over all processes' samples. The rows get the total number of samples."""
        values = values.double()
        weights = values.new_tensor([weight for _, measured, weight in unread for _ in measured])
        extra = values.new_tensor([*(row["samples"] for row, _, _ in unread), self.wants_stop])
        *sums, stops = self._task.team.sum(torch.cat([values * weights, extra])).tolist()
        self._agreed_stop = stops > 0
        for (row, _, _), samples in zip(unread, sums[len(values) :]):
            row["samples"] = round(samples)
        return sums[: len(values)]

    def diagnose(self, steps_per_epoch: int) -> None:
        """Warn, once each, of faults in the steps since the last call."""
        self.read()
        summary = summarise(self._history.steps[-self._undiagnosed :])
        whole_epoch = self._undiagnosed >= steps_per_epoch
        if not whole_epoch and summary["samples"] < 10 * (self._task.classes or 1):
            return  # too few samples, so far, to expect every class to fire
        class_rates = self._class_rates(summary["samples"])
        self._answers, self._undiagnosed = [], 0
        for key, message in diagnosis.activity_faults(summary, class_rates):
            if key not in self.warned:
                self.warned.add(key)
                self._history.warnings.append(message)
                if self._task.team.rank == 0:
                    warnings.warn(message, diagnosis.TrainingWarning, stacklevel=_user_level())

    def _class_rates(self, samples: float) -> dict[str, float]:
        if not self._answers:
            return {}
        answers = torch.cat(self._answers)
        odd = ((answers < 0) | (answers > 1)).sum().reshape(1)
        *sums, not_rates = self._task.team.sum(torch.cat([answers.sum(0), odd])).tolist()
        if not_rates:  # a layer after the last neuron turns its spikes into something else
            return {}
        names = self._task.goal.names or map(str, range(len(sums)))
        return {name: total / samples for name, total in zip(names, sums)}

    def stopped(self, step: int, symptom: str) -> _checks.NonFiniteError:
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
