"""Score a network on a data set."""

from __future__ import annotations

import math
from contextlib import closing
from dataclasses import dataclass
from typing import Callable, TypeVar

import torch
from torch import Tensor, nn

from snnkit._random import derive, seeded
from snnkit.checkpoint import trained_with
from snnkit.datasets.matching import refuse_other_split
from snnkit.functional.population import Readout, credit, only_scored
from snnkit.training.batches import Batch, Split
from snnkit.training.distributed import World
from snnkit.training.engine import ENGINES, Engine, choose_device
from snnkit.training.objectives import variance
from snnkit.training.options import Encoding, Loss, Options
from snnkit.training.pipeline import PipelineEngine
from snnkit.training.rule_engine import RuleEngine
from snnkit.training.sources import DataSource, as_split, matched, whole
from snnkit.training.task import Task, in_mode, unwrapped

T = TypeVar("T")


@dataclass(frozen=True)
class Evaluation:
    """Means over the samples. A silent sample has no output spike, so it is tied as well.

    In regression, `accuracy` and `tied` are NaN. `mae` is then the mean absolute error.
    `r2_by_output` is the share of each target's variance that the network explains, which is NaN
    for one that never varies, and `r2` is the mean of the others.

    >>> print(Evaluation(accuracy=0.9, loss=0.3, silent=0.0, tied=0.02))
    accuracy 90.0%, loss 0.300, silent 0.0%, tied 2.0%
    """

    accuracy: float
    loss: float
    silent: float
    tied: float
    mae: float | None = None
    r2: float | None = None
    r2_by_output: tuple[float, ...] | None = None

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
    washout: int | None = None,
    encode: Encoding = None,
    precision: str | torch.dtype | None = None,
    device: str | torch.device | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score `net` on `data.test`, or on all of any other data. The network is left as it was.

    The keywords are those of `fit`. After `fit` or `load`, `steps`, `classes`, `encode`,
    `readout` and `washout` default to what the network was trained with, and loaded data is read
    and split as its training data was. Under torchrun, every process must make this call.

    >>> result = evaluate(sk.models.dsnn(), sk.datasets.load("digits"), steps=5)
    >>> result.accuracy < 0.3
    True
    """
    options = Options(**{k: v for k, v in locals().items() if k not in ("net", "data")})
    net = unwrapped(net)
    trained = trained_with(net)
    data = matched(data, trained, "score")
    split = as_split(data, "test", options.batch_size, trained)
    if getattr(whole(getattr(data, "test", data)), "origin", None) is None:
        batches = split.batches(World(), 0)
        refuse_other_split((x for batch in batches for x in batch.inputs.cpu().float()), trained)
    task = Task(net, split, choose_device(net, device), options)
    with closing(open_engine(task, split)) as engine:
        return score(task, engine, task.prepare(split))


def open_engine(task: Task, split: Split) -> Engine:
    """The engine for the task's device, rule and processes."""
    name, sharded = str(task.options.device), task.world != task.processes
    if task.rule is not None and (name in ENGINES or sharded):
        where = "a sharded network in several processes" if sharded else f"device={name!r}"
        raise ValueError(
            f"Only rule='bptt' is available for {where}. Use that, or train the whole network "
            "on a CPU or GPU."
        )
    if name in ENGINES:
        return ENGINES[name](name, task, split, task.options.seed)
    return (PipelineEngine if sharded else Engine if task.rule is None else RuleEngine)(task)


def for_each_batch(
    task: Task, engine: Engine, split: Split, read: Callable[[Batch, Tensor], T]
) -> list[T]:
    """What `read` makes of each of this process's batches and the network's output for it."""
    world, seed, found = task.world, task.options.seed, []
    with in_mode(task.runner, training=False):
        for index, batch in enumerate(split.batches(world, derive(seed, "evaluate"))):
            if batch.weight:
                with seeded(derive(seed, "encode", index * world.size + world.rank), task.device):
                    output = engine.infer(batch)
                found.append(read(batch, output))
    return found


def score(task: Task, engine: Engine, split: Split) -> Evaluation:
    """Count each sample once, however the processes share them."""

    def measure(batch: Batch, output: Tensor) -> tuple[Tensor, ...]:
        loss, answers = task.loss_and_answers(output, batch)
        silent = ~only_scored(output.flatten(2).any(2), batch.steps).bool().any(0)
        rows = [task.scored_rows(values, batch.steps) for values in (answers, batch.targets)]
        return (*rows, loss.expand(len(answers)), silent)

    parts = for_each_batch(task, engine, split, measure)
    on_host = [[values.cpu() for values in part] for part in parts]
    gathered = [part for one_process in task.world.gather(on_host) for part in one_process]
    answers, targets, losses, silent = (torch.cat(values) for values in zip(*gathered))
    mean_loss, silence = losses.double().mean().item(), silent.double().mean().item()
    if task.objective.classes is None:
        errors = answers.flatten(1).double() - targets.flatten(1).double()
        r2 = 1 - errors.square().mean(0) / variance(targets)
        found = errors.abs().mean().item(), r2.nanmean().item(), tuple(r2.tolist())
        return Evaluation(math.nan, mean_loss, silence, math.nan, *found)
    tied = (answers == answers.amax(1, keepdim=True)).sum(1) > 1
    accuracy = credit(answers, targets).double().mean().item()
    return Evaluation(accuracy, mean_loss, silence, tied.double().mean().item())
