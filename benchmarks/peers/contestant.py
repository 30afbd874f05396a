"""What is timed: one training step of one library, from a copy of a workload's weights."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import snnkit as sk
from benchmarks.peers.workloads import Workload
from snnkit import backends

LR = 1e-5  # so small that the firing rates stay as they are while the steps are timed


def count_loss(spikes: Tensor, labels: Tensor) -> Tensor:
    """snnkit's default loss, without its checks."""
    return F.cross_entropy(spikes.sum(0) * len(spikes) ** -0.5, labels)


class Contestant:
    """A torch module that maps a batch to its output, with a loss and an optimiser."""

    def __init__(
        self, work: Workload, net: nn.Module, loss: Callable[..., Tensor] = count_loss, **call: Any
    ) -> None:
        self.batches, self.net, self.loss, self.call = work.batches, net, loss, call
        self.optimizer = torch.optim.AdamW(net.parameters(), lr=LR, fused=True)

    def _backward(self, batch: int) -> Tensor:
        x, labels = self.batches[batch % len(self.batches)]
        self.optimizer.zero_grad()
        output = self.net(x, **self.call)
        self.loss(output, labels).backward()
        return output

    def first_loss(self) -> Tensor:
        x, labels = self.batches[0]
        return self.loss(self.net(x.clone(), **self.call), labels)

    def evidence(self) -> tuple[Tensor, Tensor]:
        """The output spikes, and the first weight's gradient, which depends on every layer."""
        output = self._backward(0)
        first: Any = next(self.net.parameters()).grad
        return output.detach(), first.clone()

    def step(self, batch: int) -> None:
        self._backward(batch)
        self.optimizer.step()


class DenseProducts(Contestant):
    def _backward(self, batch: int) -> Tensor:
        with backends.dense_synapses():
            return super()._backward(batch)


class Fit:
    """A step as `fit` takes it, with its batching, checks, schedule and history."""

    STEPS = 100  # in each timed call, since `fit` reads its results that often

    def __init__(self, work: Workload) -> None:
        x, labels = (torch.cat(parts * 200) for parts in zip(*work.batches))
        options: dict[str, Any] = {"steps": work.steps, "batch_size": len(work.batches[0][0])}
        net = copy.deepcopy(work.net)
        self.trainer = sk.Trainer(net, (x, labels), epochs=10**4, lr=LR, **options)

    def step(self, batch: int) -> None:
        last = self.trainer.steps_done + self.STEPS
        while self.trainer.steps_done < last:
            self.trainer.advance(last - self.trainer.steps_done)


def snnkit(work: Workload, kind: type[Contestant] = Contestant, sparse: bool = False) -> Contestant:
    net = copy.deepcopy(work.net)
    if work.scaling and work.raw:  # we standardise in the timed step; the peers get that for free
        net = sk.Sequential(work.scaling, *net)
        work = replace(work, batches=[(x, y) for x, (_, y) in zip(work.raw, work.batches)])
    if sparse and work.capacity:
        net = sk.sparse.convert(net, capacity=work.capacity)

    def loss(spikes: Tensor, labels: Tensor) -> Tensor:
        return sk.losses.count_cross_entropy(spikes, labels, classes=work.classes)

    return kind(work, net, loss, steps=work.steps)


def relu(work: Workload) -> Contestant:
    """The same network with ReLUs and no time axis."""
    layers = [nn.ReLU() if isinstance(x, sk.Neuron) else x for x in copy.deepcopy(work.net)]
    return Contestant(work, nn.Sequential(*layers[:-1]), F.cross_entropy)
