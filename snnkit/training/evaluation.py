"""Score a network on a data set."""

from __future__ import annotations

import math
from contextlib import closing
from dataclasses import dataclass
from typing import Iterator

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import derive, seeded
from snnkit.checkpoint import trained_with
from snnkit.functional.population import PADDING, Readout, credit
from snnkit.training.batches import Batch
from snnkit.training.dispatch import open_engine
from snnkit.training.engine import Engine, choose_device
from snnkit.training.objectives import Loss
from snnkit.training.sources import DataSource, as_split
from snnkit.training.splits import Split
from snnkit.training.task import Encoding, Task, unwrapped


@dataclass(frozen=True)
class Evaluation:
    """Means over the samples. A silent sample has no output spike, so it is tied as well.

    In regression, `accuracy` and `tied` are NaN. `mae` is then the mean absolute error, and `r2`
    the share of the targets' variance that the network explains.

    >>> print(Evaluation(accuracy=0.9, loss=0.3, silent=0.0, tied=0.02))
    accuracy 90.0%, loss 0.300, silent 0.0%, tied 2.0%
    """

    accuracy: float
    loss: float
    silent: float
    tied: float
    mae: float | None = None
    r2: float | None = None

    def __str__(self) -> str:
        if self.mae is not None:
            return f"loss {self.loss:.3g}, mean error {self.mae:.3g}, r2 {self.r2:.3f}"
        return (
            f"accuracy {self.accuracy:.1%}, loss {self.loss:.3f}, "
            f"silent {self.silent:.1%}, tied {self.tied:.1%}"
        )


def evaluate(
    net: nn.Module,
    data: DataSource,
    *,
    steps: int | None = None,
    classes: int | None = None,
    batch_size: int = 128,
    readout: Readout | None = None,
    loss: Loss = None,
    encode: Encoding = None,
    precision: str | torch.dtype | None = None,
    device: str | torch.device | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score `net` on `data.test`, or on all of any other data. The network is left as it was.

    The keywords are those of `fit`. After `fit` or `load`, `steps`, `classes`, `encode` and
    `readout` default to what the network was trained with. Under torchrun, every process must make
    this call.

    >>> result = evaluate(sk.models.dsnn(), sk.datasets.load("digits"), steps=5)
    >>> result.accuracy < 0.3
    True
    """
    net = unwrapped(net)
    batch_size = _checks.whole_number("batch_size", batch_size)
    seed = _checks.whole_number("seed", seed, least=0)
    split = as_split(data, "test", batch_size, trained_with(net).get("layout"))
    where = choose_device(net, device)
    task = Task(net, split, where, steps, classes, loss, encode, precision, readout=readout)
    with closing(open_engine(device, task, split, seed)) as engine:
        return score(task, engine, task.prepare(split), seed)


def outputs(task: Task, engine: Engine, split: Split, seed: int) -> Iterator[tuple[Batch, Tensor]]:
    """This process's batches, in order, each with the network's output."""
    world = task.world
    for index, batch in enumerate(split.batches(world, derive(seed, "evaluate"))):
        if batch.weight:
            with seeded(derive(seed, "encode", index * world.size + world.rank), task.device):
                output = engine.infer(batch)
            yield batch, output


def score(task: Task, engine: Engine, split: Split, seed: int) -> Evaluation:
    """Count each sample once, however the processes share them."""
    parts = []
    for batch, output in outputs(task, engine, split, seed):
        with torch.no_grad():
            loss, answers = task.loss_and_answers(output, batch)
        silent = [(part == 0).all(0).flatten(1).all(1) for part, _ in batch.unpadded(output)]
        targets, losses = batch.targets, loss.expand(len(answers))
        if task.objective.each_step:  # a row for each sample and step
            answers, targets = answers.flatten(0, 1), targets.flatten(0, 1)
        parts.append((answers, targets, losses, torch.cat(silent)))

    rows = [[values.cpu() for values in part] for part in parts]
    gathered = [part for one_process in task.world.gather(rows) for part in one_process]
    answers, targets, losses, silence = (torch.cat(values) for values in zip(*gathered))
    loss_and_silence = losses.double().mean().item(), silence.double().mean().item()
    if task.objective.classes is None:
        return Evaluation(math.nan, *loss_and_silence, math.nan, *_errors(answers, targets))
    answers, targets = answers[targets != PADDING], targets[targets != PADDING]
    tied = (answers == answers.amax(1, keepdim=True)).sum(1) > 1
    accuracy = credit(answers, targets).double().mean().item()
    return Evaluation(accuracy, *loss_and_silence, tied.double().mean().item())


def _errors(answers: Tensor, targets: Tensor) -> tuple[float, float]:
    """The mean absolute error and R squared, which is NaN if the targets never vary."""
    targets = targets.double()
    errors = answers.double() - targets
    spread = ((targets - targets.mean(0)) ** 2).sum().item()
    return errors.abs().mean().item(), 1 - (errors**2).sum().item() / spread if spread else math.nan
