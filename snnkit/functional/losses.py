"""Losses on spikes `[T, B, N]` and labels `[B]`. All pool populations as `counts` does."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit import _checks
from snnkit.functional.population import by_class, counts

__all__ = ["count_cross_entropy", "count_mse", "firing_rate", "rate_cross_entropy"]


def _rate(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} is in spikes per step and must be from 0 to 1, got {value}.")
    return value


def count_cross_entropy(
    spikes: Tensor, labels: Tensor, *, classes: int, scale: float | None = None
) -> Tensor:
    """Cross-entropy of the spike counts times `scale`, averaged over the batch.

    The default scale, 1 / sqrt(steps x neurons per class), lets one learning rate serve short
    and long runs, and small and large populations. `scale=1` gives snnTorch's `ce_count_loss`.

    >>> count_cross_entropy(torch.zeros(25, 1, 2), torch.tensor([0]), classes=2)
    tensor(0.6931)
    """
    votes = counts(spikes, classes=classes)
    if scale is None:
        scale = (spikes.shape[0] * spikes.shape[2] / classes) ** -0.5
    else:
        scale = _checks.positive("scale", scale)
    return F.cross_entropy(votes * scale, _checks.labels_for(labels, *votes.shape))


def rate_cross_entropy(spikes: Tensor, labels: Tensor, *, classes: int) -> Tensor:
    """Cross-entropy of each step's counts, averaged over time and batch: it rewards early answers.

    >>> rate_cross_entropy(torch.zeros(25, 1, 2), torch.tensor([0]), classes=2)
    tensor(0.6931)
    """
    votes = by_class(spikes, classes).sum(-1)
    labels = _checks.labels_for(labels, *votes.shape[1:])
    return F.cross_entropy(votes.flatten(0, 1), labels.repeat(votes.shape[0]))


def count_mse(
    spikes: Tensor,
    labels: Tensor,
    *,
    classes: int,
    correct_rate: float = 1.0,
    incorrect_rate: float = 0.0,
) -> Tensor:
    """The mean of (count - target)^2 / steps, where target = rate x steps x neurons per class.

    Targets are not rounded, so they keep their meaning in a run of one step.

    >>> count_mse(torch.zeros(1, 1, 2), torch.tensor([0]), classes=2, correct_rate=0.8)
    tensor(0.3200)
    """
    votes = counts(spikes, classes=classes)
    steps, _, outputs = spikes.shape
    labels = _checks.labels_for(labels, *votes.shape)
    rates = torch.full_like(votes, _rate("incorrect_rate", incorrect_rate))
    rates = rates.scatter(1, labels.unsqueeze(1), _rate("correct_rate", correct_rate))
    return ((votes - rates * (steps * outputs / classes)) ** 2).mean() / steps


def firing_rate(spikes: Tensor, *, target: float) -> Tensor:
    """A regulariser for `[T, B, ...]`: the mean over neurons of (firing rate - target)^2.

    Each neuron's rate is its mean over time and batch, so silent and busy ones do not cancel.

    >>> firing_rate(torch.zeros(25, 8, 100), target=0.1)
    tensor(0.0100)
    """
    spikes = _checks.tensor("spikes", spikes)
    if spikes.dim() < 3 or 0 in spikes.shape:
        raise ValueError(
            "spikes must be [time, batch, neurons, ...], with at least one of each, got shape "
            f"{list(spikes.shape)}. Pass a layer's spikes: net.run(x).layers[path].spikes."
        )
    rates = spikes.to(_checks.wide(spikes.dtype)).mean((0, 1))
    return ((rates - _rate("target", target)) ** 2).mean()
