"""Train to the end, with a progress bar."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from snnkit.training.history import History, describe
from snnkit.training.optimizers import Optimizer, Schedule
from snnkit.training.task import Encoding, Loss
from snnkit.training.trainer import Trainer


def fit(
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
    progress: bool = True,
) -> History:
    """Train `net` in place, and return the `History`. Ctrl-C stops early and returns it too.

    Args:
        data: what `datasets.load` returns, a torch data set, or a pair (inputs, labels).
        steps: how long to show each static sample. Sequences set their own length.
        classes: by default the data's.
        lr: the learning rate before the schedule: by default 0.002, or a given optimiser's own.
        schedule: "warmup-cosine", "cosine", "constant", or a function from progress (0 to 1) to
            a factor on `lr`.
        loss: a function `(spikes, labels, *, classes)`, or the name of one in `losses`. The
            default is "count_cross_entropy".
        optimizer: "adamw", "adam", "sgd", a torch optimiser, or its class.
        encode: "direct" (the default, which holds each sample), "rate", "latency", or a function
            `(x, steps)`.
        validation: a data set to score after each epoch, or a share of the training set to hold
            out for that, such as 0.1.
        precision: "float32", "float64", or "float16" or "bfloat16" for mixed precision. By
            default the network's own.
        device: "cpu", "cuda" or "mps". The network moves there; by default it stays where it is.
        seed: fixes the order of samples, random encoding and dropout, but not the initial weights.
        progress: whether to show a progress bar and a line for each epoch.

    >>> net, data = sk.models.dsnn(100, seed=0), sk.datasets.load("digits")
    >>> history = fit(net, data, steps=5, epochs=1, progress=False)
    >>> history.loss[-1] < history.loss[0]
    True
    """
    trainer = Trainer(
        net,
        data,
        steps=steps,
        classes=classes,
        epochs=epochs,
        batch_size=batch_size,
        lr=lr,
        schedule=schedule,
        loss=loss,
        optimizer=optimizer,
        encode=encode,
        validation=validation,
        precision=precision,
        device=device,
        seed=seed,
    )
    history = trainer.history
    bar = _progress_bar(trainer.total_steps, progress)
    try:
        while not trainer.done:
            trainer._advance()
            if history.steps:
                row = history.steps[-1]
                bar.set_postfix_str(f"loss {row['loss']:.3f}, {row['accuracy']:.0%}", refresh=False)
            bar.update()
            if progress and trainer.steps_done % trainer.steps_per_epoch == 0:
                bar.write(f"epoch {len(history.epochs)}/{epochs}: {describe(history.epochs[-1])}")
    except KeyboardInterrupt:
        trainer._read()
        history.interrupted = True
        if progress:
            bar.write(f"Interrupted after {trainer.steps_done} of {trainer.total_steps} steps.")
    finally:
        bar.close()
    return history


def _progress_bar(total: int, show: bool) -> Any:
    """A widget in a notebook and a text bar in a terminal. A log file gets neither."""
    from tqdm.auto import tqdm

    disable = None if show else True
    return tqdm(total=total, desc="training", unit="batch", leave=False, disable=disable)
