"""Score a network on a data set."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from snnkit import _checks
from snnkit._random import derive, seeded
from snnkit.population import credit
from snnkit.training.batches import Split, as_split
from snnkit.training.precision import choose_device, weights_dtype
from snnkit.training.task import Encoding, Loss, Task, check_network, in_mode


@dataclass(frozen=True)
class Evaluation:
    """Means over the samples. A silent sample has no output spike, so it is tied as well."""

    accuracy: float
    loss: float
    silent: float
    tied: float

    def __str__(self) -> str:
        return (
            f"accuracy {self.accuracy:.1%}, loss {self.loss:.3f}, "
            f"silent {self.silent:.1%}, tied {self.tied:.1%}"
        )


def evaluate(
    net: nn.Module,
    data: Any,
    *,
    steps: int | None = None,
    classes: int | None = None,
    batch_size: int = 128,
    loss: Loss = None,
    encode: Encoding = None,
    precision: str | torch.dtype | None = None,
    device: str | torch.device | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score `net` on `data.test`, or on all of a data set. The network is left as it was.

    The keywords are those of `fit`. After `fit`, `steps`, `classes` and `encode` default to what
    the network was trained with.

    >>> result = evaluate(sk.models.dsnn(), sk.datasets.load("digits"), steps=5)
    >>> result.accuracy < 0.3
    True
    """
    check_network(net)
    split = as_split(data, "test")
    trained = getattr(net, "trained_with", {})
    if not split.temporal:
        if encode is None and trained.get("encode") == "custom":
            raise ValueError(
                "This network was trained with an encoder of your own. Pass it as encode= here "
                "too, or pass encode='direct' for none."
            )
        steps = trained.get("steps") if steps is None else steps
        encode = trained.get("encode") if encode is None else encode
    if classes is None and split.classes is None:
        classes = trained.get("classes")

    task = Task(
        net,
        split,
        steps=steps,
        classes=classes,
        loss=loss,
        encode=encode,
        precision=precision,
        device=device,
    )
    if (task.device, task.precision.stored) != (choose_device(net, None), weights_dtype(net)):
        task.runner = copy.deepcopy(task.runner).to(task.device, task.precision.stored)
    batch_size = _checks.whole_number("batch_size", batch_size)
    return score(task, split, batch_size, _checks.whole_number("seed", seed, least=0))


def score(task: Task, split: Split, batch_size: int, seed: int) -> Evaluation:
    """Run `task` over `split` in evaluation mode."""
    sums = []
    with in_mode(task.runner, training=False), seeded(derive(seed, "evaluate"), task.device):
        for inputs, labels in split.in_order(batch_size):
            output, votes, loss = task.forward(inputs, labels)
            silent = (output == 0).all(0).all(1)
            tied = (votes == votes.amax(1, keepdim=True)).sum(1) > 1
            parts = (credit(votes, labels).sum(), loss * len(labels), silent.sum(), tied.sum())
            sums.append(torch.stack([part.to(votes.dtype) for part in parts]))
    return Evaluation(*(torch.stack(sums).cpu().double().sum(0) / len(split.indices)).tolist())
