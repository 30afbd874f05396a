"""What a network is trained to do: name a class, or give real values."""

from __future__ import annotations

import functools
import math
import weakref
from typing import Any, Callable, Iterable, Sequence, Union

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks
from snnkit.checkpoint import TrainedWith, trained_with
from snnkit.datasets.common import quoted
from snnkit.datasets.labels import find_classes, loose_key, number_classes
from snnkit.functional import losses
from snnkit.functional.population import (
    PADDING,
    Lengths,
    Readout,
    credit,
    only_scored,
    scores_of,
    step_count,
    step_labels,
    with_steps,
)
from snnkit.functional.sequences import Steps
from snnkit.network import SpikeList
from snnkit.neurons import LI, Neuron
from snnkit.neurons.built_in import Spiking
from snnkit.training.batches import DataInfo, Labels, Split
from snnkit.training.options import Loss

MAX_CLASSES = 1_000_000
CLASS_LOSSES = ("count_cross_entropy", "rate_cross_entropy", "count_mse")
VALUE_LOSSES: dict[str, Callable[..., Tensor]] = {"mse": F.mse_loss, "mae": F.l1_loss}

# A checkpoint holds no code, so a read-out function lasts only as long as its network.
OWN_READOUTS: weakref.WeakKeyDictionary[nn.Module, Readout] = weakref.WeakKeyDictionary()


def readout_of(net: nn.Module) -> Readout:
    """The read-out that `net` was trained with, or "count"."""
    name = trained_with(net).get("readout", "count")
    if name == "custom" and net not in OWN_READOUTS:
        raise ValueError(
            "This network was trained with a read-out function of your own, which a file or a "
            "copy does not hold. Pass it again as readout=, or name another read-out."
        )
    return OWN_READOUTS[net] if name == "custom" else name


def scores(
    net: nn.Module,
    outputs: Tensor,
    *,
    classes: int | None = None,
    readout: Readout | None = None,
    lengths: Lengths = None,
) -> Tensor:
    """Turn `net`'s outputs `[T, B, N]` into scores `[B, classes]`, of which the highest wins.

    `classes` and `readout` default to what it was trained with; if it was not, each output is a
    class and spikes are counted. "each_step" gives `[B, T, classes]`. `lengths` is as in `counts`.
    In regression, the scores are the predictions.

    >>> net = sk.models.dsnn(100)
    >>> scores(net, net(torch.rand(8, 1, 28, 28), steps=5)).shape
    torch.Size([8, 10])
    """
    if not isinstance(net, nn.Module):
        raise TypeError(f"scores takes a network and then its outputs, got {type(net).__name__}.")
    if classes is None:
        classes = trained_with(net).get("classes") or _checks.tensor("outputs", outputs).shape[-1]
    readout = readout_of(net) if readout is None else readout
    outputs, steps = with_steps(outputs, lengths)
    if readout != "each_step":  # which has an answer at every step, whether or not it is scored
        steps = washed_out(steps, trained_with(net).get("washout", 0), *outputs.shape[:2])
    return scores_of(outputs, classes, readout, steps)


def washed_out(steps: Steps | None, washout: int, length: int, samples: int) -> Steps | None:
    """The `steps` of a batch, with the first `washout` no longer scored."""
    if washout:
        real, scored = steps or [torch.ones(length, samples, dtype=torch.bool)] * 2
        steps = Steps(real, scored & (torch.arange(length) >= washout)[:, None])
    if steps is not None and not steps.scored.any(0).all():
        raise ValueError(
            f"With washout={washout}, a sample of {int(steps.lengths[~steps.scored.any(0)][0])} "
            "steps has no step left to score. Leave out fewer steps, or that sample."
        )
    return steps


class Classification:
    """The class with the highest score wins, for each sample or at each step."""

    def __init__(
        self, classes: int, names: Sequence[str] | None, loss: Loss, readout: Readout
    ) -> None:
        self.readout, self.each_step = readout, readout == "each_step"
        self.readout_name = "custom" if callable(readout) else readout
        self.classes = _checks.whole_number("classes", classes, 1, MAX_CLASSES)
        self.names = list(names) if names and len(names) == classes else None
        self._labels = self.names or [str(index) for index in range(classes)]
        matching = CLASS_LOSSES[0] if readout == "count" else "readout_cross_entropy"
        self.loss_name = "custom" if callable(loss) else loss or matching
        self.takes_padding = self.loss_name == matching  # that loss is found from the scores
        self._loss = loss if callable(loss) else getattr(losses, self.loss_name)

    def targets(self, labels: Labels, info: DataInfo) -> Tensor:
        """Labels as class numbers, `[B]` or with "each_step" `[B, T]`, checked."""
        if not self.each_step:
            return self._one_each(labels, info)
        if not isinstance(labels, Tensor) or labels.dim() != 2:
            got = f"shape {list(labels.shape)}" if isinstance(labels, Tensor) else "text"
            raise ValueError(
                f"readout='each_step' needs class numbers [samples, time], got {got}. For one "
                "label a sample, use another read-out; for one-hot steps, labels.argmax(2)."
            )
        return self._one_each(labels.flatten(), info).reshape(labels.shape)

    def _one_each(self, labels: Labels, info: DataInfo) -> Tensor:
        if not isinstance(labels, Tensor):
            return self._class_numbers(labels)
        if labels.shape[1:] == (1,):
            labels = labels[:, 0]
        if labels.dim() == 2 and info.temporal is not False:
            raise ValueError(
                f"labels must have shape [{len(labels)}], one class number per sample, got "
                f"{list(labels.shape)}. Use labels.argmax(1) for one-hot rows, or "
                "readout='each_step' for a label at each step."
            )
        if labels.is_floating_point() and _is_whole(labels):
            labels = labels.long()
        own = info.class_names
        if own and own != self.names and _keys(own) & _keys(self.names):
            # This data numbers its classes in its own way, so go by their names.
            labels = self._class_numbers(own)[_checks.labels_for(labels, len(labels), len(own))]
        return _checks.labels_for(labels, len(labels), self.classes)

    def _class_numbers(self, labels: Sequence[str]) -> Tensor:
        numbers = find_classes(labels, self._labels)
        unknown = [label for label in labels if numbers[label] is None]
        if unknown:
            raise ValueError(
                f"The label {unknown[0]!r} is not one of this network's classes, which are "
                f"{quoted(self._labels, 20)}. Check its spelling, or train on that class too."
            )
        return torch.tensor([numbers[label] for label in labels])

    def loss_and_answers(
        self, output: Tensor, targets: Tensor, steps: Steps | None = None
    ) -> tuple[Tensor, Tensor]:
        """The mean loss, and scores `[B, classes]` or `[B, T, classes]`. Counts become rates."""
        found = scores_of(output, self.classes, self.readout, steps)
        count, population = step_count(output, steps), output.shape[2] // self.classes
        if not self.takes_padding:
            own = functools.partial(self._loss, classes=self.classes)
            loss = _without_padding(own, output, targets, steps, self.each_step)
        else:
            if self.each_step:
                targets = step_labels(targets, found, steps)
            loss = losses.scores_cross_entropy(found, targets, self.readout, count, population)
        found = found.detach()
        return loss, found / (count * population) if self.readout == "count" else found

    def step_losses(self, output: Tensor, targets: Tensor) -> Tensor:
        """`[B, T]`: the loss of each step's output against its own label, or the sample's."""
        found = scores_of(output, self.classes, "each_step", None).transpose(1, 2)
        targets = targets if self.each_step else targets[:, None].expand(-1, len(output))
        return F.cross_entropy(found, targets, ignore_index=PADDING, reduction="none")

    def measures(self, answers: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """The history's columns, with a value for each row of `answers`."""
        return {"accuracy": credit(answers, targets)}


class Regression:
    """The answer is read from the output; at every step, if the targets are sequences."""

    classes = None
    variance: Tensor  # of each training target; R squared is measured against it

    def __init__(self, names: Sequence[str] | None, loss: Loss, readout: str) -> None:
        self.readout = self.readout_name = readout
        self.each_step = readout == "each_step"
        self.names = list(names) if names else None
        self.loss_name = "custom" if callable(loss) else loss or "mse"
        self.takes_padding = not (callable(loss) and self.each_step)
        self._loss = loss if callable(loss) else VALUE_LOSSES[self.loss_name]

    def targets(self, labels: Labels, info: DataInfo) -> Tensor:
        """Targets as floats `[B, K]` or `[B, T, K]`, checked."""
        if not isinstance(labels, Tensor):
            raise ValueError(f"Regression needs numbers as targets, got the text {labels[0]!r}.")
        _checks.finite("The targets", labels)
        values = labels if labels.is_floating_point() else labels.double()
        return values.unsqueeze(1) if values.dim() == 1 else values

    def loss_and_answers(
        self, output: Tensor, targets: Tensor, steps: Steps | None = None
    ) -> tuple[Tensor, Tensor]:
        """The mean loss, and the predictions `[B, K]` or `[B, T, K]`."""
        output = output.to(_checks.compute_dtype(output.dtype))
        answers = output.transpose(0, 1) if self.each_step else output[-1]
        if answers.shape != targets.shape:
            raise ValueError(
                f"The network gives {list(output.shape)} (time, batch, outputs), which does not "
                f"fit targets {list(targets.shape)}. Targets are [samples, outputs] for the last "
                "step, or [samples, time, outputs] for every step."
            )
        targets = targets.to(output.dtype)
        if not self.each_step:
            answers = scores_of(output, output.shape[2], self.readout, steps)
        if steps is None or not self.each_step:
            loss = one_number(self._loss(answers, targets))
        elif self.takes_padding:
            each = only_scored(self.step_losses(output, targets).t(), steps).sum(0)
            loss = (each[:, None] / step_count(output, steps)).mean()
        else:
            loss = _without_padding(
                lambda part, y: self._loss(part.transpose(0, 1), y), output, targets, steps, True
            )
        return loss, answers.detach()

    def step_losses(self, output: Tensor, targets: Tensor) -> Tensor:
        """`[B, T]`: the loss of each step's output against its own target, or the sample's."""
        answers = output.transpose(0, 1).to(_checks.compute_dtype(output.dtype))
        targets = targets if self.each_step else targets[:, None].expand_as(answers)
        return self._loss(answers, targets.to(answers.dtype), reduction="none").flatten(2).mean(2)

    def measures(self, answers: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """The history's columns, with a value for each row of `answers`."""
        errors = (answers - targets.to(answers.dtype)).flatten(1)
        found = {"mae": errors.abs().mean(1)}
        if not self.variance.isnan().all():
            found["r2"] = 1 - (errors**2 / self.variance.to(errors)).nanmean(1)
        return found


Objective = Union[Classification, Regression]


def variance(targets: Tensor) -> Tensor:
    """That of each column of `targets`, or NaN for one that never varies."""
    targets = targets.flatten(1).double()
    return targets.var(0, unbiased=False).masked_fill((targets == targets[0]).all(0), math.nan)


def _without_padding(
    loss: Callable[[Tensor, Tensor], Any],
    output: Tensor,
    targets: Tensor,
    steps: Steps | None,
    each_step: bool,
) -> Tensor:
    """The mean of a loss that knows no padding. It gets the samples of each length in turn."""
    if steps is None:
        return one_number(loss(output, targets))
    masks, groups = steps.scored.t().unique(dim=0, return_inverse=True)
    total = output.new_zeros(())
    for group, scored in enumerate(masks):
        members = groups == group
        own = targets[members][:, scored] if each_step else targets[members]
        total = total + one_number(loss(output[:, members][scored], own)) * len(own)
    return total / len(targets)


def one_number(value: object, name: str = "loss") -> Tensor:
    """Check what a user's loss or regularizer has returned."""
    if not isinstance(value, Tensor) or value.dim() != 0:
        got = list(value.shape) if isinstance(value, Tensor) else type(value).__name__
        raise TypeError(f"{name} must return one number as a tensor, got {got}. Take its mean.")
    return value


def _is_whole(values: Tensor) -> bool:
    return bool((values == values.round()).all()) and math.isfinite(values.abs().max())


def _keys(labels: Iterable[str] | None) -> set[str]:
    return set(map(loose_key, set(labels or ())))


def _last_layer(net: nn.Module) -> nn.Module:
    return _last_layer(net[-1]) if isinstance(net, nn.Sequential) and len(net) else net


def choose_objective(
    net: nn.Module,
    split: Split,
    first: Labels,
    classes: int | None,
    loss: Loss,
    learning: bool,
    readout: Readout | None = None,
) -> Objective:
    """Tell classification from regression, given the `first` labels, and find the classes."""
    if not callable(loss) and loss is not None:
        _checks.one_of("loss", loss, (*CLASS_LOSSES, *VALUE_LOSSES))
    info, last, trained = split.info, _last_layer(net), trained_with(net)
    regress = info.regression or loss in tuple(VALUE_LOSSES)
    classify = classes is not None or loss in CLASS_LOSSES
    if regress and classify:
        raise ValueError(
            f"Regression has no classes, but got classes={classes} and loss={loss!r}. Leave out "
            "classes= and use loss='mse' or 'mae'; or give class labels."
        )
    if classify or not (regress or _is_regression(split, first, last, trained)):
        if readout is None:
            readout = _default_readout(net, info, first, loss, learning)
        if readout == "each_step" and loss in CLASS_LOSSES:
            raise ValueError(
                f"loss={loss!r} takes one label a sample, and readout='each_step' has one at each "
                "step. Leave out loss=."
            )
        found = _find_classes(split, first, classes, trained, learning)
        return Classification(*found, loss, readout)
    if isinstance(last, (Spiking, SpikeList)):
        raise ValueError(
            f"Real-valued targets call for regression, but the network ends in "
            f"{type(last).__name__}, which gives only 0 or 1. End it in LI(beta=0.9); or, to "
            "classify, pass class numbers or names (labels.argmax(1) for one-hot rows)."
        )
    names = info.class_names if info.regression else None
    readouts = ["each_step"] if getattr(first, "ndim", 0) > 2 else ["last", "mean", "max"]
    if readout is None:
        as_before = not trained.get("classes") and trained.get("readout") in readouts
        readout = trained["readout"] if as_before else readouts[0]
    if not isinstance(readout, str) or readout not in readouts:
        raise ValueError(
            f"These targets are real values, which are read with {' or '.join(map(repr, readouts))}"
            f", but readout is {readout!r}. Leave it out; or, to classify, pass integer labels."
        )
    return Regression(names, loss, readout)


def _default_readout(
    net: nn.Module, info: DataInfo, first: Labels, loss: Loss, learning: bool
) -> Readout:
    """As the network was trained, unless the labels or a counting loss call for another."""
    each_step = isinstance(first, Tensor) and first.dim() == 2 and first.shape[1] > 1
    if each_step and info.temporal and info.class_names:
        return "each_step"
    if trained_with(net).get("classes", 0) is None:  # it was trained for regression
        return "count"
    is_new_task = loss in CLASS_LOSSES or each_step != trained_with(net).get("each_step", False)
    return "count" if learning and is_new_task else readout_of(net)


def _is_regression(split: Split, first: Labels, last: nn.Module, trained: TrainedWith) -> bool:
    if not isinstance(first, Tensor) or split.info.class_names:
        return False
    fires = isinstance(last, Neuron) and not isinstance(last, LI)
    if trained.get("classes", 0) is None and not fires:
        return True
    if not first.is_floating_point():
        return False
    if first.shape[1:] not in ((), (1,)):
        return True
    labels = torch.as_tensor(split.labels())
    _checks.finite("The labels", labels)
    if not _is_whole(labels):
        return True
    if fires or trained.get("classes"):
        return False
    raise ValueError(
        "The labels are whole numbers stored as floats, so they could be classes or values. Pass "
        "integers or classes= to classify, or loss='mse' for regression."
    )


def _find_classes(
    split: Split, first: Labels, classes: int | None, trained: TrainedWith, learning: bool
) -> tuple[int, Sequence[str] | None]:
    """A trained network keeps its classes, unless it is to learn from data that has others."""
    names = split.info.class_names
    before, known = trained.get("classes"), trained.get("class_names")
    if before and classes in (None, before):
        labels = split.labels() if learning and names is None else names
        if isinstance(labels, Tensor):
            keep = bool(labels.max() < before)
        elif learning:
            keep = _keys(labels) <= _keys(known)
        else:
            keep = names is None or bool(_keys(names) & _keys(known))
        if keep:
            return before, known
    if names is None and not isinstance(first, Tensor):
        names = number_classes(list(split.labels()), source="The data")[1]
        if classes not in (None, len(names)):
            raise ValueError(
                f"classes is {classes}, but the labels name {len(names)} classes. Leave it out."
            )
    if classes is None:
        classes = len(names) if names else max(int(torch.as_tensor(split.labels()).max()), 0) + 1
    return classes, names
