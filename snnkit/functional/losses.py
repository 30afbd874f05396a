"""Losses on spikes `[T, B, N]` and labels `[B]`.

All pool populations as `counts` does, and leave out the padding of spikes that carry their lengths.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit import _checks
from snnkit.functional.population import (
    PADDING,
    Lengths,
    Readout,
    by_class,
    counts,
    only_scored,
    scores_of,
    step_count,
    step_labels,
    with_steps,
)
from snnkit.functional.sequences import time_first

__all__ = [
    "count_cross_entropy",
    "count_mse",
    "firing_rate",
    "rate_cross_entropy",
    "readout_cross_entropy",
    "van_rossum",
]

_FIRST_SPIKE_SCALE = 20.0  # the score of a spike at the first step; one at the last scores about 0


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
    if scale is None:
        return readout_cross_entropy(spikes, labels, classes=classes, readout="count")
    votes = counts(spikes, classes=classes) * _checks.positive("scale", scale)
    return F.cross_entropy(votes, _checks.labels_for(labels, *votes.shape))


def rate_cross_entropy(spikes: Tensor, labels: Tensor, *, classes: int) -> Tensor:
    """Cross-entropy of each step's counts, averaged over time and batch: it rewards early answers.

    >>> rate_cross_entropy(torch.zeros(25, 1, 2), torch.tensor([0]), classes=2)
    tensor(0.6931)
    """
    spikes, steps = with_steps(spikes)
    votes = by_class(spikes, classes).sum(-1)
    labels = _checks.labels_for(labels, *votes.shape[1:])
    each = F.cross_entropy(votes.flatten(0, 1), labels.repeat(len(votes)), reduction="none")
    each = only_scored(each.reshape(len(votes), -1, 1), steps)
    return (each.sum(0) / step_count(votes, steps)).mean()


def readout_cross_entropy(
    outputs: Tensor, labels: Tensor, *, classes: int, readout: Readout, lengths: Lengths = None
) -> Tensor:
    """The loss that matches a read-out: the cross-entropy of its scores, averaged over the batch.

    Counts are scaled as in `count_cross_entropy`, and first spikes by the sample's length. With
    "each_step", `labels` is `[B, T]`, and each sample's loss is the mean over its steps.

    >>> readout_cross_entropy(torch.zeros(25, 1, 2), torch.tensor([0]), classes=2, readout="max")
    tensor(0.6931)
    """
    outputs, steps = with_steps(outputs, lengths)
    scores = scores_of(outputs, classes, readout, steps)
    if readout == "each_step":
        labels = step_labels(labels, scores, steps)
    else:
        labels = _checks.labels_for(labels, *scores.shape)
    population = outputs.shape[2] // classes
    return scores_cross_entropy(scores, labels, readout, step_count(outputs, steps), population)


def scores_cross_entropy(
    scores: Tensor, labels: Tensor, readout: Readout, steps: Tensor | int, population: int
) -> Tensor:
    """`readout_cross_entropy`, given the scores, checked labels, and each sample's `steps`."""
    if isinstance(steps, Tensor):
        steps = steps.to(scores.dtype)
    if readout == "each_step":
        each = F.cross_entropy(
            scores.transpose(1, 2), labels, ignore_index=PADDING, reduction="none"
        )
        return (each / steps).sum(1).mean()
    if readout == "count":
        scores = scores * (steps * population) ** -0.5
    elif readout == "first_spike":
        scores = scores * (_FIRST_SPIKE_SCALE / steps)
    return F.cross_entropy(scores, labels)


def van_rossum(spikes: Tensor, target: Tensor, *, tau: float = 10.0) -> Tensor:
    """The squared van Rossum distance between spike trains `[T, B, ...]`, averaged over trains.

    Each spike leaves a trace that decays as exp(-t / tau), past the last step too. The squared
    difference of the two traces is integrated and divided by `tau`. So a missing spike costs 1/2,
    and one that is d steps late costs 1 - exp(-d / tau).

    >>> van_rossum(torch.tensor([[1.0], [0.0]]), torch.tensor([[0.0], [1.0]]), tau=1.0)
    tensor(0.6321)
    """
    (spikes, steps), target = with_steps(spikes), _checks.tensor("target", time_first(target)[0])
    if spikes.shape != target.shape or spikes.dim() < 2 or 0 in spikes.shape:
        raise ValueError(
            "spikes and target must have one shape, [time, batch, ...], with at least one of "
            f"each; got {list(spikes.shape)} and {list(target.shape)}. Put time first in both."
        )
    decay = math.exp(-1 / _checks.positive("tau", tau))
    dtype = _checks.compute_dtype(spikes.dtype)
    trace = difference = only_scored(spikes.to(dtype) - target.to(dtype), steps)
    # Each pass doubles how far back the trace reaches, so 10,000 steps take 14 passes.
    for power in range((len(trace) - 1).bit_length()):
        lag = 2**power
        trace = torch.cat([trace[:lag], trace[lag:] + decay**lag * trace[:-lag]])
    # The integral has a term exp(-|s - t| / tau) / 2 for each ordered pair of spikes s, t.
    return (difference * (trace - difference / 2)).sum(0).mean()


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
    spikes, scored = with_steps(spikes)
    votes = counts(spikes, classes=classes, lengths=scored)
    steps, outputs = step_count(spikes, scored), spikes.shape[2]
    labels = _checks.labels_for(labels, *votes.shape)
    rates = torch.full_like(votes, _rate("incorrect_rate", incorrect_rate))
    rates = rates.scatter(1, labels.unsqueeze(1), _rate("correct_rate", correct_rate))
    return ((votes - rates * steps * (outputs // classes)) ** 2 / steps).mean()


def firing_rate(spikes: Tensor, *, target: float) -> Tensor:
    """A regulariser for `[T, B, ...]`: the mean over neurons of (firing rate - target)^2.

    Each neuron's rate is its mean over time and batch, so silent and busy ones do not cancel.

    >>> firing_rate(torch.zeros(25, 8, 100), target=0.1)
    tensor(0.0100)
    """
    if _checks.tensor("spikes", spikes).dim() < 3 or 0 in spikes.shape:
        raise ValueError(
            "spikes must be [time, batch, neurons, ...], with at least one of each, got shape "
            f"{list(spikes.shape)}. Pass a layer's spikes: net.run(x).layers[path].spikes."
        )
    rates = spikes.to(_checks.compute_dtype(spikes.dtype)).mean((0, 1))
    return ((rates - _rate("target", target)) ** 2).mean()
