"""Population coding: each class owns a contiguous block of outputs, whose spikes are its votes."""

from __future__ import annotations

from typing import Sequence, Union

import numpy as np
import torch
from torch import Tensor

from snnkit import _checks

Lengths = Union[Tensor, np.ndarray, Sequence[int], None]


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


def _without_padding(spikes: Tensor, lengths: Tensor) -> Tensor:
    """`[T, B, classes, N / classes]`, with zeros after each sample's length."""
    steps, batch = spikes.shape[:2]
    whole = not (lengths.is_floating_point() or lengths.is_complex() or lengths.dtype == torch.bool)
    fits = whole and lengths.shape == (batch,)
    if fits and _checks.is_readable(lengths):
        fits = int(lengths.min()) >= 1 and int(lengths.max()) <= steps
    if not fits:
        raise ValueError(
            f"lengths must be {batch} whole numbers from 1 to {steps}, one for each sample, got "
            f"{lengths}. Check that the spikes are [time, batch, outputs]."
        )
    real = torch.arange(steps, device=spikes.device)[:, None] < lengths.to(spikes.device)
    return spikes.masked_fill(~real[:, :, None, None], 0)


def counts(spikes: Tensor, *, classes: int, lengths: Lengths = None) -> Tensor:
    """Each class's spikes, summed over time and its neurons: `[T, B, N]` to `[B, classes]`.

    For padded sequences, `lengths` gives each sample's number of steps; later ones do not count.

    >>> counts(torch.ones(25, 1, 4), classes=2)
    tensor([[50., 50.]])
    >>> counts(torch.ones(25, 1, 4), classes=2, lengths=[10])
    tensor([[20., 20.]])
    """
    votes = by_class(spikes, classes)
    if lengths is not None:
        votes = _without_padding(votes, torch.as_tensor(lengths))
    return votes.sum(0).sum(-1)


def _leaders(votes: Tensor) -> Tensor:
    _checks.finite("spikes", votes)
    return votes == votes.amax(1, keepdim=True)


def predict(spikes: Tensor, *, classes: int, lengths: Lengths = None) -> Tensor:
    """The class with the most spikes, or -1 for a tie: `[T, B, N]` to `[B]`.

    `lengths` is as in `counts`.

    >>> predict(torch.tensor([[[0.0, 1.0], [0.0, 0.0]]]), classes=2)
    tensor([ 1, -1])
    """
    votes = counts(spikes, classes=classes, lengths=lengths)
    return torch.where(_leaders(votes).sum(1) == 1, votes.argmax(1), -1)


def credit(votes: Tensor, labels: Tensor) -> Tensor:
    """Each sample's score, from its counts: 1/k if its label is among the k leaders, else 0."""
    leaders = _leaders(votes)
    labels = _checks.labels_for(labels, *votes.shape).to(votes.device)
    return leaders.gather(1, labels.unsqueeze(1)).squeeze(1) / leaders.sum(1)


def accuracy(spikes: Tensor, labels: Tensor, *, classes: int, lengths: Lengths = None) -> float:
    """The share of right answers. A k-way tie that includes the label scores 1/k.

    So a silent network scores chance, whatever the labels are. `lengths` is as in `counts`.

    >>> accuracy(torch.zeros(25, 2, 4), torch.tensor([0, 0]), classes=4)
    0.25
    """
    votes = counts(spikes, classes=classes, lengths=lengths)
    return credit(votes, labels).cpu().double().mean().item()
