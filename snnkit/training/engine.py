"""The forward pass, backward pass and update: in torch here, and under PopTorch in `snnkit.ipu`."""

from __future__ import annotations

import importlib
import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.neurons import neurons_in
from snnkit.neurons.tape import RateMeter
from snnkit.training import diagnosis
from snnkit.training.batches import Batch
from snnkit.training.history import DROPPED, RATE
from snnkit.training.precision import Updater
from snnkit.training.task import Task, in_mode


class Learned(NamedTuple):
    """What training on one batch measured. The tensors may still be on their device."""

    loss: Tensor
    answers: Tensor
    layers: dict[str, Tensor]
    ends_in_spikes: bool = True


def layer_columns(meter: RateMeter) -> dict[str, Tensor]:
    """The history's columns for each layer, since the last call."""
    columns = {RATE + path: rate for path, rate in meter.take().items()}
    columns.update({DROPPED + path: share for path, share in meter.take_dropped().items()})
    return columns


class Engine(Protocol):
    """Runs a task's batches. It is used again after `close`."""

    batches_per_call: int

    def train(self, batches: list[Batch], seed: int) -> list[Learned]:
        """Learn from up to `batches_per_call` batches, at the optimiser's present rates."""

    def infer(self, batch: Batch) -> Tensor:
        """The network's output in evaluation mode."""

    def sync(self) -> None:
        """Make the task's network hold the newest weights."""

    def close(self) -> None:
        """Let go of the device."""


def ipu_engine(task: Task, **options: object) -> Engine:
    """Imported only now, since it builds on this package and needs the Poplar SDK."""
    return importlib.import_module("snnkit.ipu.engine").Engine(task, **options)


class TorchEngine:
    """The engine for a CPU or a GPU. Without `learning`, it can only infer."""

    batches_per_call = 1

    def __init__(
        self, task: Task, learning: tuple[Updater, torch.optim.Optimizer] | None = None
    ) -> None:
        self._task, self._learning = task, learning
        self._neurons = neurons_in(task.net)
        self._shared: nn.Module | None = None

    def train(self, batches: list[Batch], seed: int) -> list[Learned]:
        assert self._learning is not None
        (batch,), task, (updater, optimizer) = batches, self._task, self._learning
        if self._shared is None:
            self._shared = task.team.wrap(task.runner)
        meter = RateMeter(self._neurons)
        with in_mode(task.net, training=True), seeded(seed, task.device):
            with meter, task.precision.autocast():
                output = task.run(batch.inputs, self._shared)
            loss, answers = task.judge(output, batch)
            if task.team.size > 1:  # gradients are averaged over processes, not over samples
                updater.update(loss * (batch.weight * task.team.size), optimizer)
            elif task.on_accelerator or math.isfinite(loss.item()):
                updater.update(loss, optimizer)
            else:
                raise _checks.NonFiniteError(diagnosis.bad_loss(loss.item()))
        return [Learned(loss.detach(), answers, layer_columns(meter), meter.ends_in_spikes)]

    def infer(self, batch: Batch) -> Tensor:
        with in_mode(self._task.runner, training=False), self._task.precision.autocast():
            return self._task.run(batch.inputs)

    def sync(self) -> None:
        self._task.team.share(self._task.net.buffers())

    def close(self) -> None:
        self._shared = None
