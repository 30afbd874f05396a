"""Training, one step at a time."""

from __future__ import annotations

import math
import numbers
import time
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import derive, seeded
from snnkit.population import credit
from snnkit.tape import RateMeter
from snnkit.temporal import neurons_in
from snnkit.training import diagnosis
from snnkit.training.batches import Split, as_split, shuffled
from snnkit.training.evaluation import score
from snnkit.training.history import RATE, History, summarise
from snnkit.training.optimizers import Optimizer, Schedule, make_optimizer, make_schedule
from snnkit.training.precision import Updater
from snnkit.training.task import Encoding, Loss, Task, check_network, in_mode

_READ_EVERY = 20  # steps between reads from an accelerator, each of which makes the host wait
_DIAGNOSE_EVERY = 100  # steps; also at the end of each epoch


class Trainer:
    """Train one batch at a time. It takes the arguments of `fit`, which is a loop over `step`.

    Each step's randomness depends only on the seed and the step's number, so trainers that take
    turns give what each would give alone. Past `total_steps`, the schedule starts again.

    >>> trainer = Trainer(sk.models.dsnn(100), sk.datasets.load("digits"), steps=5)
    >>> trainer.step()["step"]
    1
    """

    def __init__(
        self,
        net: nn.Module,
        data: Any,
        *,
        steps: int | None = None,
        classes: int | None = None,
        epochs: int = 5,
        batch_size: int = 128,
        lr: float | None = None,
        schedule: Schedule = "warmup-cosine",
        loss: Loss = None,
        optimizer: Optimizer = "adamw",
        encode: Encoding = None,
        validation: Any = None,
        precision: str | torch.dtype | None = None,
        device: str | torch.device | None = None,
        seed: int = 0,
    ) -> None:
        check_network(net)
        self.net, self.history = net, History()
        self.epochs = _checks.whole_number("epochs", epochs)
        self.batch_size = _checks.whole_number("batch_size", batch_size)
        self.seed = _checks.whole_number("seed", seed, least=0)
        self._schedule = make_schedule(schedule)

        self._train = as_split(data, "train")
        self._task = task = Task(
            net,
            self._train,
            steps=steps,
            classes=classes,
            loss=loss,
            encode=encode,
            precision=precision,
            device=device,
        )
        self._validation: Split | None = None
        if isinstance(validation, numbers.Real):
            self._train, self._validation = self._train.hold_out(float(validation), self.seed)
        elif validation is not None:
            self._validation = as_split(validation, "test")
            task.check_time_axis(self._validation)

        net.to(task.device, task.precision.stored)
        self._updater = Updater(net, task.precision)
        self.optimizer = make_optimizer(optimizer, self._updater.masters, lr)
        self._meter = RateMeter(neurons_in(net))

        self.steps_per_epoch = math.ceil(len(self._train.indices) / self.batch_size)
        self.total_steps = self.epochs * self.steps_per_epoch
        self.steps_done = 0
        self._order = torch.empty(0)
        self._unread: list[tuple[dict[str, float], dict[str, Tensor]]] = []
        self._unread_seconds = 0.0
        self._class_rates: list[Tensor] = []
        self._warned: set[str] = set()

    @property
    def done(self) -> bool:
        """Whether all `epochs` are finished."""
        return self.steps_done >= self.total_steps

    def step(self) -> dict[str, float]:
        """Train on one batch, and return its row of the `history`."""
        self._advance()
        self._read()
        return self.history.steps[-1]

    def _advance(self) -> None:
        """Train on one batch. On an accelerator, its row is read later."""
        number = self.steps_done + 1
        try:
            started = time.perf_counter()
            self._learn(*self._next_batch())
            self._unread_seconds += time.perf_counter() - started
            epoch_over = number % self.steps_per_epoch == 0
            if self._task.device.type == "cpu" or number % _READ_EVERY == 0 or epoch_over:
                self._read()
            if epoch_over:
                self._end_epoch()
        except _checks.NonFiniteError as error:
            if error.history is not None:
                raise
            raise self._stop(number, str(error)) from None
        if epoch_over or len(self._class_rates) >= _DIAGNOSE_EVERY:
            self._diagnose()

    def _next_batch(self) -> tuple[Tensor, Tensor]:
        epoch, place = divmod(self.steps_done, self.steps_per_epoch)
        if place == 0 or not len(self._order):
            self._order = shuffled(len(self._train.indices), derive(self.seed, "epoch", epoch))
        positions = self._order[place * self.batch_size : (place + 1) * self.batch_size]
        with seeded(derive(self.seed, "samples", self.steps_done)):  # a data set may augment
            return self._train.take(positions)

    def _learn(self, inputs: Tensor, labels: Tensor) -> None:
        task = self._task
        randomness = seeded(derive(self.seed, "step", self.steps_done), task.device)
        with in_mode(self.net, training=True), randomness:
            with self._meter:
                output, votes, loss = task.forward(inputs, labels)
            if task.device.type == "cpu" and not math.isfinite(loss.item()):
                raise _checks.NonFiniteError(_bad_loss(loss.item()))
            lr = self._update(loss)

        self.steps_done += 1
        epoch = math.ceil(self.steps_done / self.steps_per_epoch)
        row = {"step": self.steps_done, "epoch": epoch, "samples": len(labels), "lr": lr}
        measured = {"loss": loss.detach(), "accuracy": credit(votes, labels).mean()}
        measured.update({RATE + path: rate for path, rate in self._meter.take().items()})
        self._unread.append((row, measured))
        self._class_rates.append(votes.sum(0) * (task.classes / (len(output) * output.shape[2])))
        trained_with = {"steps": task.steps, "encode": task.encoding, "classes": task.classes}
        vars(self.net)["trained_with"] = trained_with

    def _update(self, loss: Tensor) -> float:
        """Step at the scheduled learning rate, and return it. The optimiser keeps its own."""
        factor = self._schedule(self.steps_done % self.total_steps / self.total_steps)
        groups = self.optimizer.param_groups
        peaks = [group["lr"] for group in groups]
        try:
            for group, peak in zip(groups, peaks):
                group["lr"] = peak * factor
            self._updater.update(loss, self.optimizer)
        finally:
            for group, peak in zip(groups, peaks):
                group["lr"] = peak
        return float(peaks[0] * factor)

    def _read(self) -> None:
        """Move the unread measurements into the history."""
        unread, self._unread = self._unread, []
        started = time.perf_counter()
        rows = [{**row, **{k: v.item() for k, v in measured.items()}} for row, measured in unread]
        seconds, self._unread_seconds = self._unread_seconds + time.perf_counter() - started, 0.0
        for row in rows:
            if not math.isfinite(row["loss"]):
                raise self._stop(int(row["step"]), _bad_loss(row["loss"]))
            row["images_per_second"] = sum(row["samples"] for row in rows) / seconds
            self.history.steps.append(row)

    def _end_epoch(self) -> None:
        if diagnosis.broken_weights(self.net):
            raise self._stop(self.steps_done, "")
        row = summarise(self.history.steps[-self.steps_per_epoch :])
        self.history.epochs.append(row)
        if self._validation is not None:
            result = score(self._task, self._validation, self.batch_size, self.seed)
            row.update(validation_loss=result.loss, validation_accuracy=result.accuracy)

    def _diagnose(self) -> None:
        self._read()
        sums, self._class_rates = self._class_rates, []
        summary = summarise(self.history.steps[-len(sums) :])
        if summary["samples"] < min(len(self._train.indices), 10 * self._task.classes):
            return  # too few samples to expect every class to fire
        rates = (torch.stack(sums).sum(0) / summary["samples"]).tolist()
        class_rates = dict(enumerate(rates)) if self._meter.ends_in_spikes else {}
        for key, message in diagnosis.activity_faults(summary, class_rates):
            if key not in self._warned:
                self._warned.add(key)
                self.history.warnings.append(message)
                warnings.warn(message, diagnosis.TrainingWarning, stacklevel=4)

    def _stop(self, step: int, symptom: str) -> _checks.NonFiniteError:
        cause = diagnosis.broken_weights(self.net) or symptom
        if self._task.precision.name == "float16":
            cause += " float16 overflows above 65,504, so try precision='bfloat16' too."
        error = _checks.NonFiniteError(
            f"Training stopped at step {step} on a non-finite value. {cause} "
            "The steps so far are in this error's .history."
        )
        error.history = self.history
        return error


def _bad_loss(value: float) -> str:
    return (
        f"The loss is {value}, though the data and weights are finite. Look for a division by "
        "zero or a log of zero in the loss, or lower the learning rate."
    )
