"""From outputs to answers. Each class owns a contiguous block of outputs: its population."""

from __future__ import annotations

from typing import Callable, Sequence, Union

import numpy as np
import torch
from torch import Tensor

from snnkit import _checks
from snnkit.functional.sequences import Steps, broadcast, time_first

Lengths = Union[Tensor, np.ndarray, Sequence[int], Steps, None]
Readout = Union[str, Callable[[Tensor], Tensor]]

READOUTS = ("count", "first_spike", "max", "mean", "last", "softmax_sum", "each_step")
PADDING = -1  # the label, and the prediction, at a step after a sample's end


def by_class(spikes: Tensor, classes: int) -> Tensor:
    """Check `[T, B, N]`, and view it as `[T, B, classes, N / classes]` in at least float32."""
    return _checked(spikes, classes).unflatten(2, (classes, -1))


def _checked(spikes: Tensor, classes: int) -> Tensor:
    classes, shape = _checks.whole_number("classes", classes), spikes.shape
    if len(shape) != 3 or 0 in shape:
        raise ValueError(
            "spikes must be [time, batch, outputs], with at least one of each, got shape "
            f"{list(shape)}. Pass the network's whole output; for one step, spikes[None]."
        )
    if shape[2] % classes:
        raise ValueError(
            f"{shape[2]} outputs cannot be shared equally among {classes} classes. Make the last "
            f"layer a multiple of {classes} wide."
        )
    return spikes if spikes.dtype in (torch.float32, torch.float64) else spikes.float()


def with_steps(spikes: Tensor, lengths: Lengths = None) -> tuple[Tensor, Steps | None]:
    """`spikes` as an ordinary tensor, and the `Steps` that `lengths` gives or that they carry."""
    spikes, carried = time_first(spikes)
    spikes = _checks.tensor("spikes", spikes)
    if lengths is None or isinstance(lengths, Steps):
        return spikes, lengths or carried
    lengths = torch.as_tensor(lengths)
    whole = not (lengths.is_floating_point() or lengths.is_complex() or lengths.dtype == torch.bool)
    steps, batch = (*spikes.shape, 0, 0)[:2]
    fits = whole and lengths.shape == (batch,)
    if fits and _checks.is_readable(lengths):
        fits = int(lengths.min()) >= 1 and int(lengths.max()) <= steps
    if not fits:
        raise ValueError(
            f"lengths must be {batch} whole numbers from 1 to {steps}, one for each sample, got "
            f"{lengths}. Check that the spikes are [time, batch, outputs]."
        )
    return spikes, Steps.from_lengths(lengths, steps)


def real_steps(spikes: Tensor, lengths: Lengths = None) -> Tensor:
    """`[T, B]`: whether each step of `spikes` counts, so that it is not padding or left out."""
    spikes, steps = with_steps(spikes, lengths)
    if steps is None:
        return spikes.new_ones(spikes.shape[:2], dtype=torch.bool)
    return steps.scored.to(spikes.device)


def only_scored(x: Tensor, steps: Steps | None, fill: float = 0) -> Tensor:
    """`x` `[T, B, ...]`, with `fill` at the steps that do not count."""
    return x if steps is None else x.masked_fill(~broadcast(steps.scored, x), fill)


def step_count(x: Tensor, steps: Steps | None) -> Tensor | int:
    """How many steps of `x` `[T, B, ...]` count: one number, or `[B, 1]`."""
    return x.shape[0] if steps is None else steps.scored.sum(0)[:, None].to(x.device)


def last_scored(steps: Steps) -> Tensor:
    """Each sample's last step that counts, `[B]`."""
    clock = torch.arange(len(steps.scored), device=steps.scored.device)
    return (steps.scored * clock[:, None]).amax(0)


def counts(spikes: Tensor, *, classes: int, lengths: Lengths = None) -> Tensor:
    """Each class's spikes, summed over time and its neurons: `[T, B, N]` to `[B, classes]`.

    Padding does not count. The output for a slice of a data set knows its lengths; for sequences
    that you have padded yourself, `lengths` gives each sample's number of steps.

    >>> counts(torch.ones(25, 1, 4), classes=2)
    tensor([[50., 50.]])
    >>> counts(torch.ones(25, 1, 4), classes=2, lengths=[10])
    tensor([[20., 20.]])
    """
    return read_out(spikes, classes=classes, lengths=lengths)


def read_out(
    outputs: Tensor, *, classes: int, readout: Readout = "count", lengths: Lengths = None
) -> Tensor:
    """Each class's score, of which the highest wins: `[T, B, N]` to `[B, classes]`.

    "each_step" gives `[B, T, classes]`, with zeros at the steps that do not count.
    """
    outputs, steps = with_steps(outputs, lengths)
    return scores_of(outputs, classes, readout, steps)


def scores_of(outputs: Tensor, classes: int, readout: Readout, steps: Steps | None) -> Tensor:
    """`read_out`, for what `with_steps` returns."""
    if readout == "count":
        votes = only_scored(_checked(outputs, classes), steps).sum(0)
        return votes if votes.shape[1] == classes else votes.unflatten(1, (classes, -1)).sum(2)
    votes = by_class(outputs, classes)
    if steps is not None and _checks.is_readable(steps.scored) and not steps.scored.any(0).all():
        raise ValueError(
            "A sample has no step that counts, so it has no answer. Leave it out, or leave out "
            "fewer of its steps."
        )
    if callable(readout):
        return _own_scores(votes.flatten(2), classes, readout, steps)
    _checks.one_of("readout", readout, READOUTS)
    if readout == "first_spike":  # the number of steps from the class's first spike to the end
        votes = only_scored(votes, steps)
        if _checks.is_readable(votes) and ((votes != 0) & (votes != 1) & votes.isfinite()).any():
            raise ValueError(
                "readout='first_spike' needs outputs of 0 and 1, but these have other values. End "
                "the network in a spiking neuron, or read a membrane with 'max' or 'softmax_sum'."
            )
        has_fired = 1 - (1 - votes).prod(3).cumprod(0)
        return only_scored(has_fired, steps).sum(0)
    votes = votes.squeeze(3) if votes.shape[3] == 1 else votes.mean(3)
    if readout == "max":
        return only_scored(votes, steps, -torch.inf).amax(0)
    if readout == "mean":
        return only_scored(votes, steps).sum(0) / step_count(votes, steps)
    if readout == "last":
        if steps is None:
            return votes[-1]
        last = last_scored(steps).to(votes.device)
        return votes.gather(0, last[None, :, None].expand(1, -1, classes))[0]
    if readout == "softmax_sum":
        return only_scored(votes.softmax(2), steps).sum(0)
    return only_scored(votes, steps).transpose(0, 1)


def _own_scores(
    outputs: Tensor, classes: int, readout: Callable[[Tensor], Tensor], steps: Steps | None
) -> Tensor:
    """Call a user's read-out, which sees only the steps that count."""
    if steps is not None:
        samples = zip(outputs.split(1, dim=1), steps.scored.t())
        return torch.cat([_own_scores(x[own], classes, readout, None) for x, own in samples])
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
    return winners(read_out(spikes, classes=classes, readout=readout, lengths=lengths))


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
        labels = step_labels(labels, scores, with_steps(spikes, lengths)[1])
        scores, labels = scores[labels != PADDING], labels[labels != PADDING]
    return credit(scores, labels).cpu().double().mean().item()
