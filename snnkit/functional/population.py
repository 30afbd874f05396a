"""Population coding: each class owns a contiguous block of outputs, whose spikes are its votes."""

from __future__ import annotations

import torch
from torch import Tensor

from snnkit import _checks


def by_class(spikes: Tensor, classes: int) -> Tensor:
    """Check `[T, B, N]`, and view it as `[T, B, classes, N / classes]` in at least float32."""
    spikes = _checks.tensor("spikes", spikes)
    classes = _checks.whole_number("classes", classes)
    if spikes.dim() != 3 or 0 in spikes.shape:
        raise ValueError(
            "spikes must be [time, batch, outputs], with at least one of each, got shape "
            f"{list(spikes.shape)}. Pass the network's whole output; for one step, spikes[None]."
        )
    steps, batch, outputs = spikes.shape
    if outputs % classes:
        raise ValueError(
            f"{outputs} outputs cannot be shared equally among {classes} classes. Make the last "
            f"layer a multiple of {classes} wide."
        )
    return spikes.to(_checks.wide(spikes.dtype)).reshape(steps, batch, classes, -1)


def counts(spikes: Tensor, *, classes: int) -> Tensor:
    """Each class's spikes, summed over time and its neurons: `[T, B, N]` to `[B, classes]`.

    >>> counts(torch.ones(25, 1, 4), classes=2)
    tensor([[50., 50.]])
    """
    return by_class(spikes, classes).sum(0).sum(-1)


def _leaders(votes: Tensor) -> Tensor:
    _checks.finite("spikes", votes)
    return votes == votes.amax(1, keepdim=True)


def predict(spikes: Tensor, *, classes: int) -> Tensor:
    """The class with the most spikes, or -1 for a tie: `[T, B, N]` to `[B]`.

    >>> predict(torch.tensor([[[0.0, 1.0], [0.0, 0.0]]]), classes=2)
    tensor([ 1, -1])
    """
    votes = counts(spikes, classes=classes)
    return torch.where(_leaders(votes).sum(1) == 1, votes.argmax(1), -1)


def credit(votes: Tensor, labels: Tensor) -> Tensor:
    """Each sample's score, from its counts: 1/k if its label is among the k leaders, else 0."""
    leaders = _leaders(votes)
    labels = _checks.labels_for(labels, *votes.shape).to(votes.device)
    return leaders.gather(1, labels.unsqueeze(1)).squeeze(1) / leaders.sum(1)


def accuracy(spikes: Tensor, labels: Tensor, *, classes: int) -> float:
    """The share of right answers. A k-way tie that includes the label scores 1/k.

    So a silent network scores chance, whatever the labels are.

    >>> accuracy(torch.zeros(25, 2, 4), torch.tensor([0, 0]), classes=4)
    0.25
    """
    return credit(counts(spikes, classes=classes), labels).cpu().double().mean().item()
