"""Train to the end, with a progress bar."""

from __future__ import annotations

import signal
import threading
import time
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Iterator

from torch import nn

from snnkit.checkpoint.file import PathLike, check_replaceable
from snnkit.training.history import History, describe
from snnkit.training.monitor import Monitor
from snnkit.training.options import takes_options
from snnkit.training.sources import DataSource
from snnkit.training.trainer import Trainer

if TYPE_CHECKING:
    from tqdm import tqdm


@takes_options
def fit(
    net: nn.Module,
    data: DataSource,
    *,
    checkpoint: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> History:
    """Train `net` in place, and return the `History`. Ctrl-C stops early and returns it too.

    The network is left in evaluation mode, so a plain call answers as `evaluate` does.

    Args:
        data: what `datasets.load` returns, a pair (inputs, labels), any data set, or a
            `DataLoader`. Labels are class numbers or names, or real values for regression.
        steps: how long to show each static sample. Sequences set their own length. A trained
            network keeps its `steps`, `encode`, `readout` and `washout` unless they are given.
        classes: by default the data's.
        batch_size: for each process, under torchrun. A `DataLoader` keeps its own.
        lr: the learning rate before the schedule: by default 0.002, or a given optimiser's own.
        schedule: "warmup-cosine", "cosine", "constant", or a function from progress (0 to 1) to
            a factor on `lr`.
        readout: how outputs become an answer: "count", "first_spike", "max", "mean", "last",
            "softmax_sum", "each_step" (for labels `[N, T]`), or a function from outputs
            `[T, B, N]` to scores `[B, classes]`. By default as the network was trained, or "count".
        loss: a function `(spikes, labels, *, classes)`, or the name of one in `losses`. The
            default matches the read-out. For regression: "mse" (the default), "mae", or a
            function `(predictions, targets)`.
        washout: how many of each sample's first steps to leave out of its loss and answer.
        optimizer: "adamw", "adam", "sgd", a torch optimiser, or its class.
        rule: how the gradient is found: "bptt", "eprop", an object from `rules`, or a function
            `(net, x, loss)` of your own.
        encode: "direct" (the default, which holds each sample), "rate", "latency", or a function
            `(x, steps)`.
        validation: a data set to score after each epoch, or a share of the training set to hold
            out for that, such as 0.1. By default the data's own validation set, if it has one.
        delay_lr: the learning rate of parameters called `delay`: 0.1 for snnkit's own layers.
        clip: the largest norm of all gradients together. Larger ones are scaled down to it.
        regularizer: a function from the batch's `Trace` to a number that is added to the loss.
        patience: stop after this many epochs without a lower validation loss. However the run
            finishes, the network then gets the weights of its best epoch.
        callbacks: functions that are called with each step's row of the history.
        precision: "float32", "float64", or "float16" or "bfloat16" for mixed precision. By
            default the network's own.
        overflow: the weight of a loss on the spikes that each `sparse.SpikeList` drops, divided
            by its slots. It is phased in slowly. By default 3; 0 switches it off.
        list_warmup: the share of the run over which each list's second threshold rises from -100
            to its own, so that silent neurons learn. By default 0.1; 0 switches it off.
        device: "cpu", "cuda" or "mps", where the network moves; or "ipu" or "ipu-model". By
            default it stays where it is.
        seed: fixes the order of samples, random encoding and dropout, but not the initial weights.
        checkpoint: a file to save the network and the run in, after each epoch, on Ctrl-C and on
            SIGTERM.
        overwrite: whether `checkpoint` may replace that of another run. It never replaces any
            other kind of file.
        resume: such a file, to go on from. The data and other arguments must be as they were.
        progress: whether to show a progress bar and a line for each epoch.

    >>> net, data = sk.models.dsnn(100, seed=0), sk.datasets.load("digits")
    >>> history = fit(net, data, steps=5, epochs=1, progress=False)
    >>> history.loss[-1] < history.loss[0]
    True
    """
    if checkpoint is not None:
        check_replaceable(checkpoint, overwrite, options.get("resume"))
    return run_to_end(Trainer(net, data, **options), checkpoint, progress)


def run_to_end(trainer: Trainer, checkpoint: PathLike | None, progress: bool) -> History:
    """Run the steps that are left."""
    from tqdm.auto import tqdm  # in a notebook, this imports ipywidgets

    history, monitor = trainer.history, trainer.monitor
    progress = progress and trainer.task.processes.rank == 0
    saved, saved_at = None, time.monotonic()
    bar = tqdm(
        total=trainer.total_steps,
        initial=trainer.steps_done,
        desc="training",
        unit="batch",
        leave=False,
        disable=None if progress else True,  # None: shown in a notebook or terminal, not in a log
    )
    with trainer, bar:
        try:
            with _stop_on_signals(monitor, saves=checkpoint is not None):
                while not trainer.done and not monitor.should_stop:
                    trainer.advance(trainer.total_steps - trainer.steps_done)
                    _show_progress(trainer, bar, progress)
                    if checkpoint is not None and _is_time_to_save(trainer, saved, saved_at):
                        trainer.save(checkpoint)
                        saved, saved_at = trainer.steps_done, time.monotonic()
                if checkpoint is not None and saved != trainer.steps_done:
                    trainer.save(checkpoint)
        except KeyboardInterrupt:  # perhaps in the middle of an update, so nothing is saved
            history.interrupted = True
        history.interrupted |= not trainer.done
        if progress and history.interrupted:
            bar.write(f"Interrupted after {trainer.steps_done} of {trainer.total_steps} steps.")
        elif progress and trainer.options.patience:
            bar.write(f"Keeping epoch {history.best_epoch}, which had the lowest validation loss.")
    if monitor.terminated:
        raise SystemExit(128 + signal.SIGTERM)  # as a shell reports that signal
    return history


def _is_time_to_save(trainer: Trainer, saved: int | None, saved_at: float) -> bool:
    """After each epoch, unless less than a hundredth of the run and ten seconds would be lost.

    Every file holds the whole history, so saving each of many short epochs takes quadratic time.
    """
    if trainer.steps_done % trainer.steps_per_epoch:
        return False
    if 100 * (trainer.steps_done - (saved or 0)) >= trainer.steps_done:
        return True
    return any(trainer.task.processes.gather(time.monotonic() - saved_at > 10))


@contextmanager
def _stop_on_signals(monitor: Monitor, saves: bool) -> Iterator[None]:
    """Let Ctrl-C, and SIGTERM if the run `saves`, wait for the end of a step.

    A second Ctrl-C interrupts at once. A handler that the program has set stays.
    """

    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT and monitor.wants_stop:
            raise KeyboardInterrupt
        monitor.wants_stop = True
        monitor.terminated |= number == signal.SIGTERM

    defaults: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
    if saves:
        defaults[signal.SIGTERM] = signal.SIG_DFL
    is_main = threading.current_thread() is threading.main_thread()
    taken = [n for n, default in defaults.items() if is_main and signal.getsignal(n) is default]
    try:
        for number in taken:
            signal.signal(number, handle)
        yield
    finally:
        for number in taken:
            signal.signal(number, defaults[number])


def _show_progress(trainer: Trainer, bar: tqdm, progress: bool) -> None:
    history = trainer.history
    if not bar.disable:
        for row in history.steps[-1:]:
            accuracy = f", {row['accuracy']:.0%}" if "accuracy" in row else ""
            bar.set_postfix_str(f"loss {row['loss']:.3f}{accuracy}", refresh=False)
        bar.update(trainer.steps_done - bar.n)
    if progress and trainer.steps_done % trainer.steps_per_epoch == 0:
        bar.write(f"epoch {len(history.epochs)}/{trainer.epochs}: {describe(history.epochs[-1])}")
