"""From outputs to answers. Each class owns a contiguous block of outputs: its population."""

from __future__ import annotations

from typing import Callable, Sequence, Union

import numpy as np
import torch
from torch import Tensor

from snnkit import _checks

Lengths = Union[Tensor, np.ndarray, Sequence[int], None]
Readout = Union[str, Callable[[Tensor], Tensor]]

READOUTS = ("count", "first_spike", "max", "last", "softmax_sum", "each_step")
PADDING = -1  # the label, and the prediction, at a step after a sample's end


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


def real_steps(spikes: Tensor, lengths: Lengths) -> Tensor:
    """`[T, B]`: whether each step of `spikes` is the sample's own, and not padding."""
    steps, batch = spikes.shape[:2]
    if lengths is None:
        return spikes.new_ones(steps, batch, dtype=torch.bool)
    lengths = torch.as_tensor(lengths)
    whole = not (lengths.is_floating_point() or lengths.is_complex() or lengths.dtype == torch.bool)
    fits = whole and lengths.shape == (batch,)
    if fits and _checks.is_readable(lengths):
        fits = int(lengths.min()) >= 1 and int(lengths.max()) <= steps
    if not fits:
        raise ValueError(
            f"lengths must be {batch} whole numbers from 1 to {steps}, one for each sample, got "
            f"{lengths}. Check that the spikes are [time, batch, outputs]."
        )
    return torch.arange(steps, device=spikes.device)[:, None] < lengths.to(spikes.device)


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
        votes = votes.masked_fill(~real_steps(votes, lengths)[:, :, None, None], 0)
    return votes.sum(0).sum(-1)


def read_out(
    outputs: Tensor, *, classes: int, readout: Readout = "count", lengths: Lengths = None
) -> Tensor:
    """Each class's score, of which the highest wins: `[T, B, N]` to `[B, classes]`.

    "each_step" gives `[B, T, classes]`, with zeros after each sample's length.
    """
    if callable(readout):
        return _own_scores(outputs, classes, readout, lengths)
    if _checks.one_of("readout", readout, READOUTS) == "count":
        return counts(outputs, classes=classes, lengths=lengths)
    votes = by_class(outputs, classes)
    padding = ~real_steps(votes, lengths).unsqueeze(2)
    if readout == "first_spike":  # the number of steps from the class's first spike to the end
        if _checks.is_readable(votes) and ((votes != 0) & (votes != 1) & votes.isfinite()).any():
            raise ValueError(
                "readout='first_spike' needs outputs of 0 and 1, but these have other values. End "
                "the network in a spiking neuron, or read a membrane with 'max' or 'softmax_sum'."
            )
        has_fired = 1 - (1 - votes).prod(3).cumprod(0)
        return has_fired.masked_fill(padding, 0).sum(0)
    votes = votes.mean(3)
    if readout == "max":
        return votes.masked_fill(padding, -torch.inf).amax(0)
    if readout == "last":
        last = (~padding).sum(0, keepdim=True) - 1
        return votes.gather(0, last.expand(1, -1, classes))[0]
    if readout == "softmax_sum":
        return votes.softmax(2).masked_fill(padding, 0).sum(0)
    return (votes if lengths is None else votes.masked_fill(padding, 0)).transpose(0, 1)


def _own_scores(
    outputs: Tensor, classes: int, readout: Callable[[Tensor], Tensor], lengths: Lengths
) -> Tensor:
    """Call a user's read-out, which never sees padding."""
    outputs = by_class(outputs, classes).flatten(2)
    if lengths is not None:
        samples = zip(outputs.split(1, dim=1), real_steps(outputs, lengths).sum(0).tolist())
        return torch.cat([_own_scores(x[:n], classes, readout, None) for x, n in samples])
    scores, (_, batch, width) = readout(outputs), outputs.shape
    if not isinstance(scores, Tensor) or scores.shape not in ((batch, classes), (batch, width)):
        got = list(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
        raise ValueError(
            f"readout must turn outputs {list(outputs.shape)} into a score for each class or each "
            f"output, such as [{batch}, {classes}]; got {got}. Reduce over axis 0, which is time."
        )
    return by_class(scores[None], classes)[0].mean(2)


def step_labels(labels: Tensor, scores: Tensor, lengths: Lengths) -> Tensor:
    """Check labels `[B, T]` against `scores` `[B, T, classes]`, and mark their `PADDING`."""
    labels = _checks.tensor("labels", labels).to(scores.device)
    if labels.shape != scores.shape[:2]:
        raise ValueError(
            f"readout='each_step' needs a label for each sample and step, {list(scores.shape[:2])}"
            f", got {list(labels.shape)}. For one label a sample, use another read-out."
        )
    padding = ~real_steps(scores.transpose(0, 1), lengths).t()
    real = labels.masked_fill(padding, 0).flatten()
    real = _checks.labels_for(real, len(real), scores.shape[2])
    return real.reshape(labels.shape).masked_fill(padding, PADDING)


def _leaders(scores: Tensor) -> Tensor:
    _checks.finite("spikes", scores)
    return scores == scores.amax(-1, keepdim=True)


def winners(scores: Tensor) -> Tensor:
    """The class with the highest score, or -1 for a tie."""
    return torch.where(_leaders(scores).sum(-1) == 1, scores.argmax(-1), -1)


def predict(
    spikes: Tensor, *, classes: int, lengths: Lengths = None, readout: Readout = "count"
) -> Tensor:
    """The class with the most spikes, or -1 for a tie: `[T, B, N]` to `[B]`.

    `lengths` is as in `counts`. With another `readout`, as in `fit`, the highest score wins;
    "each_step" gives `[B, T]`.

    >>> predict(torch.tensor([[[0.0, 1.0], [0.0, 0.0]]]), classes=2)
    tensor([ 1, -1])
    """
    scores = read_out(spikes, classes=classes, readout=readout, lengths=lengths)
    return winners(scores)


def credit(scores: Tensor, labels: Tensor) -> Tensor:
    """For each row of `scores`, 1/k if its label is among the k leaders, and otherwise 0."""
    leaders = _leaders(scores)
    labels = _checks.labels_for(labels, *scores.shape).to(scores.device)
    return leaders.gather(1, labels.unsqueeze(1)).squeeze(1) / leaders.sum(1)


def accuracy(
    spikes: Tensor,
    labels: Tensor,
    *,
    classes: int,
    lengths: Lengths = None,
    readout: Readout = "count",
) -> float:
    """The share of right answers. A k-way tie that includes the label scores 1/k.

    So a silent network scores chance, whatever the labels are. The keywords are as in `predict`.

    >>> accuracy(torch.zeros(25, 2, 4), torch.tensor([0, 0]), classes=4)
    0.25
    """
    scores = read_out(spikes, classes=classes, readout=readout, lengths=lengths)
    if readout == "each_step":
        labels = step_labels(labels, scores, lengths)
        scores, labels = scores[labels != PADDING], labels[labels != PADDING]
    return credit(scores, labels).cpu().double().mean().item()
