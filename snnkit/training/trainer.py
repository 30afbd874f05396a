"""Training, one step at a time."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
import sys
from typing import Any, Iterator

import torch
from torch import nn

from snnkit import _checks
from snnkit._random import derive, seeded
from snnkit.checkpoint import TrainedWith, file, networks, trained_with
from snnkit.datasets import Data
from snnkit.datasets.labels import loose_key
from snnkit.datasets.matching import record_split
from snnkit.functional.inputs import steps_and_encoder
from snnkit.training import resuming, validation
from snnkit.training.batches import Batch, Split
from snnkit.training.engine import choose_device
from snnkit.training.evaluation import open_engine, score
from snnkit.training.history import History, Row, average
from snnkit.training.monitor import Monitor
from snnkit.training.optimizers import make_schedule, scheduled
from snnkit.training.options import Options, takes_options
from snnkit.training.sources import DataSource, as_split, matched, whole
from snnkit.training.task import Task, unwrapped


class Trainer:
    """Train one batch at a time. It takes the arguments of `fit`, which is a loop over `step`.

    Each step's randomness depends only on the seed and the step's number, so trainers that take
    turns give what each would give alone. Between steps, the network is in evaluation mode.
    Past `total_steps`, the schedule starts again; `extend` stretches it instead.

    >>> trainer = Trainer(sk.models.dsnn(100), sk.datasets.load("digits"), steps=5)
    >>> trainer.step()["step"]
    1
    """

    @takes_options
    def __init__(self, net: nn.Module, data: DataSource, **keywords: Any) -> None:
        self.net = net = unwrapped(net)
        self.options = options = Options(**keywords)
        self.history = History()
        self.notes: dict[str, object] = {}  # saved with the run, such as a command's flags
        self._schedule = make_schedule(options.schedule)
        self._stopping = validation.EarlyStopping(net, self.history, options.patience)

        saved = None if options.resume is None else file.read(options.resume)
        before = trained_with(net) if saved is None else networks.trained_with_in(saved)
        data = matched(data, before, "train" if saved is None else "resume")
        train = as_split(data, "train", options.batch_size)
        self.task = task = Task(net, train, choose_device(net, options.device), options, True)
        task.trained_with["split"] = record_split(whole(data), before)
        self._unprepared, held_out = self._split_off_validation(data, train, before)
        self._samples_noted = False
        self.batch_size = train.batch_size  # of this process
        self.steps_per_epoch = self._unprepared.updates(task.world)
        self.epochs, self.steps_done = options.epochs, 0

        self._engine = open_engine(task, self._unprepared)
        self._train = task.prepare(self._unprepared)
        self._validation = None if held_out is None else task.prepare(held_out)
        self._batches: Iterator[Batch] | None = None
        self._training = False  # whether this has put the network in training mode
        self.monitor = Monitor(task, self.history, self._train)
        self.optimizer = self._engine.start_training()
        self._settings = resuming.settings(task, self._unprepared, self.optimizer)
        if saved is not None:
            self._resume(saved, options.resume)
        self.monitor.check_weights(self.steps_done + 1)
        counts = options.readout is None and task.objective.readout == "count"
        if counts and callable(options.loss) and task.processes.rank == 0:
            print(  # no fault, so no warning
                "The loss is your own and no read-out is named, so accuracy still counts spikes. "
                "If the loss rewards something else, pass readout= too, such as 'first_spike', "
                "'max' or a function. readout='count' silences this note.",
                file=sys.stderr,
            )

    def _split_off_validation(
        self, data: DataSource, train: Split, before: TrainedWith
    ) -> tuple[Split, Split | None]:
        """What to train on, and what to score after each epoch."""
        options, trained = self.options, self.task.trained_with
        if isinstance(options.validation, numbers.Real):
            # Releases up to 0.2.0 noted no samples. A resumed run holds out what it did before.
            is_old = "steps" in before and "labels_crc32" in trained["split"] and not options.resume
            old, new = ({*map(loose_key, t.get("class_names") or ())} for t in (before, trained))
            is_new_task = bool(old and new) and old.isdisjoint(new)
            share, unknown_past = float(options.validation), is_old and not is_new_task
            return validation.hold_out(train, share, options.seed, trained["split"], unknown_past)
        if options.validation is not None:
            given = matched(options.validation, trained, "score")
            held_out = as_split(given, "test", options.batch_size, trained)
        elif isinstance(data, Data) and data.validation is not None:
            held_out = as_split(data, "validation", options.batch_size, trained)
        elif options.patience is None:
            return train, None
        else:
            raise ValueError(
                f"patience={options.patience} watches the validation loss, but there is no "
                "validation data. Pass validation=0.1, say, to hold out a tenth of the data."
            )
        x, temporal = held_out.first().inputs, held_out.info.temporal  # which must be shown alike
        steps_and_encoder(self.net, x, temporal, self.task.steps, self.task.encoder, {})
        return train, held_out

    @property
    def total_steps(self) -> int:
        """The number of steps in all `epochs`."""
        return self.epochs * self.steps_per_epoch

    @property
    def done(self) -> bool:
        """Whether all `epochs` are finished, or `patience` has run out."""
        return self.steps_done >= self.total_steps or self._stopping.stopped

    def extend(self, epochs: int) -> None:
        """Make the run `epochs` longer, as resuming it with more epochs would."""
        reached = math.ceil(self.steps_done / self.steps_per_epoch)
        self.epochs = max(self.epochs, reached) + _checks.whole_number("epochs", epochs)

    def step(self) -> Row:
        """Train on one batch, and return its row of the `history`. An IPU may take several."""
        self.advance()
        self._set_mode(training=False)
        return self.history.steps[-1]

    def advance(self, most: int = 1) -> None:
        """Take up to `most` steps, until the epoch ends or their results are due to be read.

        Reading the results of many steps takes little longer than reading those of one.
        """
        if not self._samples_noted:  # only now: a widget makes many trainers that never step
            validation.note_samples(self.task.trained_with["split"], self._unprepared)
            self._samples_noted = True
        try:
            if not self._training:
                self._stopping.use_last()
                self._set_mode(training=True)
            self._train_until(self.steps_done + min(most, self.monitor.steps_until_due()))
            ends_epoch = self.steps_done % self.steps_per_epoch == 0
            if ends_epoch:
                self._end_epoch()
            self.monitor.diagnose(self.steps_per_epoch)
            if self.options.callbacks:  # which may call the network
                self._set_mode(training=False)
                self.monitor.report()
        except BaseException as error:
            self.close()
            if isinstance(error, _checks.NonFiniteError) and error.history is None:
                raise self.monitor.non_finite_error(self.steps_done + 1, str(error)) from None
            raise
        if ends_epoch and (self.steps_done == self.total_steps or self._stopping.stopped):
            self.close()
            self._stopping.use_best()

    def _train_until(self, last: int) -> None:
        task, seed, total = self.task, self.options.seed, self.total_steps
        epoch, index = divmod(self.steps_done, self.steps_per_epoch)
        if index == 0 or self._batches is None:
            order = derive(seed, "epoch", epoch)
            self._batches = self._train.batches(task.world, order, shuffle=True, start=index)
        end, rank = (epoch + 1) * self.steps_per_epoch, [task.world.rank] if task.world.rank else []
        numbers = range(self.steps_done, min(last, end), self._engine.batches_per_call)
        seeds = [derive(seed, "step", done, *rank) for done in numbers]
        measuring, rates = self.monitor.measuring(self.steps_done), scheduled(self.optimizer)
        with measuring, rates as scale_rates, seeded(0, task.device), torch.enable_grad():
            for done, own_seed in zip(numbers, seeds):
                batches = self._next_batches(min(numbers.step, end - done))
                lr = scale_rates(self._schedule(done % total / total))
                with task.lists.at(done, total):
                    results = self._engine.train(batches, own_seed)
                self.steps_done += len(batches)
                self.monitor.add(epoch + 1, lr, batches, results)
                task.mark_trained()
                if self.monitor.must_read_now():
                    break

    def _next_batches(self, count: int) -> list[Batch]:
        batches = list(itertools.islice(self._batches or (), count))
        if len(batches) < count:
            epoch, index = divmod(self.steps_done + len(batches), self.steps_per_epoch)
            raise ValueError(
                f"The data ran out in epoch {epoch + 1}, after {index} of {self.steps_per_epoch} "
                "batches. It must give as many on every pass."
            )
        return batches

    def _end_epoch(self) -> None:
        self._engine.end_epoch()
        self.monitor.check_weights(self.steps_done)
        row = average(self.history.steps[-self.steps_per_epoch :])
        self.history.epochs.append(row)
        if self._validation is not None:
            result = score(self.task, self._engine, self._validation)
            for name in ("loss", "accuracy") if result.mae is None else ("loss", "mae", "r2"):
                row[f"validation_{name}"] = getattr(result, name)
            self._stopping.end_epoch()

    def save(self, path: file.PathLike) -> None:
        """Write a file that `load` reads as a network, and `resume=` as the run so far."""
        file.check_replaceable(path, overwrite=True, resume=None)
        self._engine.sync()
        self.monitor.check_weights(self.steps_done)  # so that they never replace good ones
        state = self._engine.state_dict()
        if self.task.processes.rank == 0:
            contents = networks.contents(self.net)
            if state:
                contents["run"] = {
                    "settings": self._fingerprint,
                    "steps_done": self.steps_done,
                    "notes": self.notes,
                    "best_weights": self._stopping.best,
                    "last_weights": self._stopping.last,
                    **state,
                    **self.monitor.state_dict(),
                }
            file.write(path, contents)
        self.task.processes.gather(None)  # so that no process reads the file too early

    @functools.cached_property
    def _fingerprint(self) -> dict[str, object]:
        """What a resumed run must share. It takes a pass over the data, so it is made on demand."""
        checksum = resuming.data_checksum(self._unprepared)
        return {**self._settings, **self.task.lists.settings, **checksum}

    def _resume(self, contents: file.Contents, path: object) -> None:
        run, stopping = resuming.run_in(contents, path), self._stopping
        self.task.lists.resume(run["settings"])
        resuming.check(contents, self._fingerprint, self.task.trained_with, path)
        networks.restore(contents, path, self.net)
        self._engine.load_state_dict(run)
        self.monitor.load_state_dict(run)
        stopping.best, stopping.last = run.get("best_weights"), run.get("last_weights")
        stopping.best_epoch = self.history.best_epoch
        self.steps_done, self.notes = run["steps_done"], run["notes"]
        if self.steps_done and callable(self.task.objective.readout):
            self.task.mark_trained()

    def close(self) -> None:
        """Release an IPU. That happens by itself after the last step and after an error."""
        self._batches = None
        self._set_mode(training=False)
        self._engine.close()

    def _set_mode(self, training: bool) -> None:
        if training != self._training:
            self._training = training
            self.task.runner.train(training)

    def __enter__(self) -> Trainer:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
