"""Training, one step at a time."""

from __future__ import annotations

import itertools
import numbers
import os
import time
from typing import Any, Iterator

import torch
from torch import nn

from snnkit import _checks
from snnkit._random import derive
from snnkit.training import diagnosis, resuming
from snnkit.training.batches import Batch
from snnkit.training.engine import Engine, TorchEngine, ipu_engine
from snnkit.training.evaluation import score
from snnkit.training.goals import Loss
from snnkit.training.history import History, summarise
from snnkit.training.monitor import Monitor
from snnkit.training.optimizers import (
    Optimizer,
    Schedule,
    make_optimizer,
    make_schedule,
    scheduled,
)
from snnkit.training.precision import Updater, trainable
from snnkit.training.sources import as_split
from snnkit.training.splits import Split
from snnkit.training.task import Encoding, Task, unwrapped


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
        resume: str | os.PathLike[str] | None = None,
    ) -> None:
        self.net = net = unwrapped(net)
        self.history = History()
        self.epochs = _checks.whole_number("epochs", epochs)
        self.batch_size = _checks.whole_number("batch_size", batch_size)
        self.seed = _checks.whole_number("seed", seed, least=0)
        self._schedule = make_schedule(schedule)

        train = as_split(data, "train", self.batch_size, None)
        self._task = task = Task(
            net,
            train,
            steps=steps,
            classes=classes,
            loss=loss,
            encode=encode,
            precision=precision,
            device=device,
            learning=True,
        )
        train, held_out = self._divide(train, validation)
        self.steps_per_epoch = train.count(self.batch_size, task.team)
        self.total_steps = self.epochs * self.steps_per_epoch
        self.steps_done = 0
        self._train = task.ready(train)
        self._validation = None if held_out is None else task.ready(held_out)
        self._feed: Iterator[Batch] | None = None
        self._monitor = Monitor(task, self.history)

        self._updater = None
        if not task.ipu:
            net.to(task.device, task.precision.stored)
            task.team.share(net.parameters())
            self._updater = Updater(net, task.precision)
        weights = self._updater.masters if self._updater else trainable(net)
        self.optimizer = make_optimizer(optimizer, weights, lr)
        self._engine = self._open_engine()
        self._settings = resuming.settings(self, train, schedule)
        self._notes: dict[str, Any] = {}  # whatever else a checkpoint should carry
        if resume is not None:
            resuming.restore(self, resume)

    def _divide(self, train: Split, validation: Any) -> tuple[Split, Split | None]:
        if validation is None:
            return train, None
        if isinstance(validation, numbers.Real):
            return train.hold_out(float(validation), self.seed)
        held_out = as_split(validation, "test", self.batch_size, train.about.layout)
        self._task.check_time_axis(held_out.about, held_out.first())
        return train, held_out

    def _open_engine(self) -> Engine:
        if self._updater:
            return TorchEngine(self._task, (self._updater, self.optimizer))
        return ipu_engine(
            self._task,
            batch_size=self._train.size(self.batch_size),
            seed=self.seed,
            optimizer=self.optimizer,
            batches_per_epoch=self.steps_per_epoch,
        )

    @property
    def done(self) -> bool:
        """Whether all `epochs` are finished."""
        return self.steps_done >= self.total_steps

    def step(self) -> dict[str, float]:
        """Train on one batch, and return its row of the `history`. An IPU may take several."""
        self._advance()
        self._monitor.read()
        return self.history.steps[-1]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load` reads as a network, and `resume=` as the run so far."""
        self._monitor.read()
        self._engine.sync()
        if self._task.team.rank == 0:
            resuming.save(self, path)
        self._task.team.gather(None)  # so that no process reads the file too early

    def close(self) -> None:
        """Let go of an IPU. That happens by itself after the last step and after an error."""
        self._feed = None
        self._engine.close()

    def __enter__(self) -> Trainer:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _advance(self) -> None:
        """Give the engine one call. On an accelerator, its rows are read later."""
        number, monitor = self.steps_done + 1, self._monitor
        try:
            self._learn()
            epoch_over = self.steps_done % self.steps_per_epoch == 0
            if epoch_over or monitor.should_read:
                monitor.read()
            if epoch_over:
                self._end_epoch()
            if epoch_over or monitor.should_diagnose:
                monitor.diagnose(self.steps_per_epoch)
        except BaseException as error:
            self.close()
            if isinstance(error, _checks.NonFiniteError) and error.history is None:
                raise monitor.stopped(number, str(error)) from None
            raise
        if self.steps_done == self.total_steps:
            self.close()

    def _learn(self) -> None:
        started = time.perf_counter()
        epoch, place = divmod(self.steps_done, self.steps_per_epoch)
        batches = self._next_batches(epoch, place)
        factor = self._schedule(self.steps_done % self.total_steps / self.total_steps)
        rank = self._task.team.rank
        seed = derive(self.seed, "step", self.steps_done, *([rank] if rank else []))
        with scheduled(self.optimizer, factor) as lr:
            results = self._engine.train(batches, seed)
        for batch, learned in zip(batches, results):
            self.steps_done += 1
            self._monitor.add(self.steps_done, epoch + 1, lr, batch, learned)
        vars(self.net)["trained_with"] = self._task.summary
        self._monitor.seconds += time.perf_counter() - started

    def _next_batches(self, epoch: int, place: int) -> list[Batch]:
        if place == 0 or self._feed is None:
            seed = derive(self.seed, "epoch", epoch)
            team = self._task.team
            self._feed = self._train.batches(self.batch_size, team, seed, shuffle=True, start=place)
        wanted = min(self._engine.batches_per_call, self.steps_per_epoch - place)
        batches = list(itertools.islice(self._feed, wanted))
        if len(batches) < wanted:
            raise ValueError(
                f"The data ran out in epoch {epoch + 1}, after {place + len(batches)} of "
                f"{self.steps_per_epoch} batches. It must give as many on every pass."
            )
        return batches

    def _end_epoch(self) -> None:
        self._engine.sync()
        if diagnosis.broken_weights(self.net):
            raise self._monitor.stopped(self.steps_done, "")
        row = summarise(self.history.steps[-self.steps_per_epoch :])
        self.history.epochs.append(row)
        if self._validation is not None:
            result = score(self._task, self._engine, self._validation, self.batch_size, self.seed)
            metric = self._task.goal.metric
            row["validation_loss"] = result.loss
            row[f"validation_{metric}"] = getattr(result, metric)
