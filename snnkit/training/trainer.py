"""Training, one step at a time."""

from __future__ import annotations

import functools
import itertools
import numbers
import sys
import time
from typing import Iterator

import torch
from torch import nn

from snnkit import _checks
from snnkit._random import derive
from snnkit.checkpoint import file, networks
from snnkit.functional.population import Readout
from snnkit.training import diagnosis, resuming
from snnkit.training.batches import Batch
from snnkit.training.dispatch import open_engine
from snnkit.training.engine import TorchEngine, choose_device
from snnkit.training.evaluation import score
from snnkit.training.history import History, Row, average
from snnkit.training.lists import ListTraining
from snnkit.training.mixing import mixing_faults
from snnkit.training.monitor import Callbacks, Monitor
from snnkit.training.objectives import Loss
from snnkit.training.optimizers import (
    Optimizer,
    Regularizer,
    Schedule,
    Update,
    make_schedule,
    scheduled,
)
from snnkit.training.rules import Rule, as_rule
from snnkit.training.sources import DataSource, as_split
from snnkit.training.splits import Split
from snnkit.training.stopping import EarlyStopping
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
        data: DataSource,
        *,
        steps: int | None = None,
        classes: int | None = None,
        epochs: int = 5,
        batch_size: int = 128,
        lr: float | None = None,
        schedule: Schedule = "warmup-cosine",
        readout: Readout | None = None,
        loss: Loss = None,
        optimizer: Optimizer = "adamw",
        rule: str | Rule = "bptt",
        encode: Encoding = None,
        validation: DataSource | float | None = None,
        delay_lr: float | None = None,
        clip: float | None = None,
        regularizer: Regularizer | None = None,
        patience: int | None = None,
        callbacks: Callbacks = (),
        precision: str | torch.dtype | None = None,
        overflow: float | None = None,
        list_warmup: float | None = None,
        device: str | torch.device | None = None,
        seed: int = 0,
        resume: file.PathLike | None = None,
    ) -> None:
        self.net = net = unwrapped(net)
        self.history = History()
        self.epochs = _checks.whole_number("epochs", epochs)
        self.batch_size = _checks.whole_number("batch_size", batch_size)
        self.seed = _checks.whole_number("seed", seed, least=0)
        self._schedule = make_schedule(schedule)
        if patience is not None:
            patience = _checks.whole_number("patience", patience)
            if validation is None:
                raise ValueError(
                    f"patience={patience} watches the validation loss, but there is no validation "
                    "data. Pass validation=0.1, say, to hold out a tenth of the training set."
                )
        self.patience = patience
        self._stopping = EarlyStopping(net, self.history, patience)

        train = as_split(data, "train", self.batch_size)
        where = choose_device(net, device)
        self.task = Task(
            net,
            train,
            where,
            steps,
            classes,
            loss,
            encode,
            precision,
            learning=True,
            readout=readout,
            update=Update(clip, regularizer, delay_lr, as_rule(rule)),
        )
        held_out: Split | None = None
        if isinstance(validation, numbers.Real):
            train, held_out = train.hold_out(float(validation), self.seed)
        elif validation is not None:
            held_out = as_split(validation, "test", self.batch_size, train.info.layout)
            self.task.check_time_axis(held_out.info, held_out.first())
        self.steps_per_epoch = train.updates(self.task.world)
        self.total_steps = self.epochs * self.steps_per_epoch
        self.steps_done = 0
        self._engine = open_engine(device, self.task, train, self.seed)
        on_ipu = not isinstance(self._engine, TorchEngine)
        self.task.lists = ListTraining(net, overflow, list_warmup, on_ipu)
        if any(self.task.update) and on_ipu:
            raise ValueError(
                f"clip, regularizer and delay_lr are not available on device={device!r}. Leave "
                "them out, or train on a CPU or GPU."
            )
        self._train = self.task.prepare(train)
        self._validation = None if held_out is None else self.task.prepare(held_out)
        self._batches: Iterator[Batch] | None = None
        self.monitor = Monitor(self.task, self.history, callbacks)
        self.optimizer = self._engine.start_training(optimizer, lr)
        self._settings = resuming.settings(
            self.task, train, self.optimizer, schedule, self.seed, patience
        )
        self._unprepared = train
        self.notes: dict[str, object] = {}  # saved with the run, such as a command's flags
        if resume is not None:
            self._resume(resume)
        self.monitor.warn(mixing_faults(self.task))
        counts = readout is None and self.task.objective.readout == "count"
        if counts and callable(loss) and self.task.processes.rank == 0:
            print(diagnosis.STILL_COUNTING, file=sys.stderr)  # no fault, so no warning

    @functools.cached_property
    def _fingerprint(self) -> dict[str, object]:
        """What a resumed run must share. It takes a pass over the data, so it is made on demand."""
        checksum = resuming.data_checksum(self._unprepared)
        settings = {**self._settings, **self.task.lists.settings}
        return settings if checksum is None else {**settings, "data_crc32": checksum}

    @property
    def done(self) -> bool:
        """Whether all `epochs` are finished, or `patience` has run out."""
        return self.steps_done >= self.total_steps or self._stopping.stopped

    def step(self) -> Row:
        """Train on one batch, and return its row of the `history`. An IPU may take several."""
        self.advance()
        self.monitor.read()
        self.monitor.report()
        return self.history.steps[-1]

    def save(self, path: file.PathLike) -> None:
        """Write a file that `load` reads as a network, and `resume=` as the run so far."""
        self.monitor.read()
        self._engine.sync()
        # No other engine gives out the optimiser's state.
        state = self._engine.state_dict() if isinstance(self._engine, TorchEngine) else None
        if self.task.processes.rank == 0:
            contents = networks.contents(self.net)
            if state is not None:
                contents["run"] = {
                    "settings": self._fingerprint,
                    "steps_done": self.steps_done,
                    "notes": self.notes,
                    **state,
                    **self.monitor.state_dict(),
                    **self._stopping.state_dict(),
                }
            file.write(path, contents)
        self.task.processes.gather(None)  # so that no process reads the file too early

    def _resume(self, path: file.PathLike) -> None:
        if not isinstance(self._engine, TorchEngine):
            raise ValueError(
                "A run cannot be resumed on an IPU, which keeps the optimiser's state to itself. "
                "Load the network and call fit, to train it further."
            )
        contents = file.read(path)
        run = resuming.run_in(contents, path)
        if run["steps_done"]:  # before the first step, trained_with is not this run's
            resuming.check_names(contents["trained_with"] or {}, self.task.trained_with, path)
        self.task.lists.resume(run["settings"])
        resuming.check_settings(run["settings"], self._fingerprint, path)
        networks.restore(contents, path, self.net)
        self._engine.load_state_dict(run)
        self.monitor.load_state_dict(run)
        self._stopping.load_state_dict(run)
        self.steps_done, self.notes = run["steps_done"], run["notes"]
        if self.steps_done and callable(self.task.objective.readout):
            self.task.mark_trained()

    def close(self) -> None:
        """Release an IPU. That happens by itself after the last step and after an error."""
        self._batches = None
        self._engine.close()

    def __enter__(self) -> Trainer:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def advance(self) -> None:
        """Like `step`, but do not wait for an accelerator: its rows are read later."""
        number, monitor = self.steps_done + 1, self.monitor
        try:
            self._stopping.use_last()
            self._train_once()
            if self.steps_done % self.steps_per_epoch == 0:
                self._end_epoch()
            monitor.poll(self.steps_done, self.steps_per_epoch)
            monitor.report()
        except BaseException as error:
            self.close()
            if isinstance(error, _checks.NonFiniteError) and error.history is None:
                raise monitor.non_finite_error(number, str(error)) from None
            raise
        stops = self._stopping.stopped and self.steps_done % self.steps_per_epoch == 0
        if self.steps_done == self.total_steps or stops:
            self.close()
            self._stopping.use_best()

    def _train_once(self) -> None:
        started = time.perf_counter()
        epoch, index = divmod(self.steps_done, self.steps_per_epoch)
        batches = self._next_batches(epoch, index)
        factor = self._schedule(self.steps_done % self.total_steps / self.total_steps)
        rank = self.task.world.rank
        seed = derive(self.seed, "step", self.steps_done, *([rank] if rank else []))
        thresholds = self.task.lists.at(self.steps_done, self.total_steps)
        with scheduled(self.optimizer, factor) as lr, thresholds:
            results = self._engine.train(batches, seed)
        for batch, result in zip(batches, results):
            self.steps_done += 1
            self.monitor.add(self.steps_done, epoch + 1, lr, batch, result)
        self.task.mark_trained()
        self.monitor.seconds += time.perf_counter() - started

    def _next_batches(self, epoch: int, index: int) -> list[Batch]:
        if index == 0 or self._batches is None:
            seed = derive(self.seed, "epoch", epoch)
            self._batches = self._train.batches(self.task.world, seed, shuffle=True, start=index)
        wanted = min(self._engine.batches_per_call, self.steps_per_epoch - index)
        batches = list(itertools.islice(self._batches, wanted))
        if len(batches) < wanted:
            raise ValueError(
                f"The data ran out in epoch {epoch + 1}, after {index + len(batches)} of "
                f"{self.steps_per_epoch} batches. It must give as many on every pass."
            )
        return batches

    def _end_epoch(self) -> None:
        self.monitor.read()
        if self.patience or self.task.world == self.task.processes:  # else shards stay apart
            self._engine.sync()
        if diagnosis.broken_weights(self.net):
            raise self.monitor.non_finite_error(self.steps_done, "")
        row = average(self.history.steps[-self.steps_per_epoch :])
        self.history.epochs.append(row)
        if self._validation is not None:
            result = score(self.task, self._engine, self._validation, self.seed)
            metric = self.task.objective.metric
            row["validation_loss"] = result.loss
            row[f"validation_{metric}"] = getattr(result, metric)
            self._stopping.end_epoch()
