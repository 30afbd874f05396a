"""What a network is trained to do: name a class, or give real values."""

from __future__ import annotations

import math
import weakref
from typing import Callable, Iterable, Sequence, Union

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks
from snnkit.checkpoint import TrainedWith, trained_with
from snnkit.datasets.labels import find_classes, loose_key, number_classes
from snnkit.functional import losses
from snnkit.functional.population import (
    PADDING,
    READOUTS,
    Lengths,
    Readout,
    credit,
    read_out,
    real_steps,
)
from snnkit.network import SpikeList
from snnkit.neurons import LI, Neuron
from snnkit.neurons.built_in import Spiking
from snnkit.training.batches import Labels
from snnkit.training.splits import DataInfo, Split

Loss = Union[str, Callable[..., Tensor], None]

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

    >>> net = sk.models.dsnn(100)
    >>> scores(net, net(torch.rand(8, 1, 28, 28), steps=5)).shape
    torch.Size([8, 10])
    """
    if not isinstance(net, nn.Module):
        raise TypeError(f"scores takes a network and then its outputs, got {type(net).__name__}.")
    if classes is None:
        classes = trained_with(net).get("classes") or _checks.tensor("outputs", outputs).shape[-1]
    readout = readout_of(net) if readout is None else readout
    return read_out(outputs, classes=classes, readout=readout, lengths=lengths)


class Classification:
    """The class with the highest score wins, for each sample or at each step."""

    metric = "accuracy"

    def __init__(
        self, classes: int, names: Sequence[str] | None, loss: Loss, readout: Readout
    ) -> None:
        self.readout, self.each_step = readout, readout == "each_step"
        self.readout_name = "custom" if callable(readout) else readout
        self.classes = _checks.whole_number("classes", classes, 1, MAX_CLASSES)
        self.names = list(names) if names and len(names) == classes else None
        self._labels = self.names or [str(index) for index in range(classes)]
        self.takes_lengths = loss is None and readout != "count"
        default = "readout_cross_entropy" if self.takes_lengths else CLASS_LOSSES[0]
        self.loss_name = "custom" if callable(loss) else loss or default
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
            known = ", ".join(map(repr, self._labels[:20])) + ", ..." * (self.classes > 20)
            raise ValueError(
                f"The label {unknown[0]!r} is not one of this network's classes, which are "
                f"{known}. Check its spelling, or train with samples of that class."
            )
        return torch.tensor([numbers[label] for label in labels])

    def loss(self, output: Tensor, targets: Tensor, lengths: Lengths = None) -> Tensor:
        """The mean loss. Only one that `takes_lengths` may be given padding."""
        matching = {"readout": self.readout, "lengths": lengths} if self.takes_lengths else {}
        return self._loss(output, targets, classes=self.classes, **matching)

    def answers(self, output: Tensor, lengths: Lengths = None) -> Tensor:
        """The scores, `[B, classes]` or `[B, T, classes]`. Counts become firing rates."""
        found = read_out(output, classes=self.classes, readout=self.readout, lengths=lengths)
        if self.readout != "count":
            return found
        steps = len(output) if lengths is None else real_steps(output, lengths).sum(0)[:, None]
        return found / (steps * (output.shape[2] // self.classes))

    def score(self, answers: Tensor, targets: Tensor) -> Tensor:
        if not self.each_step:
            return credit(answers, targets).mean()
        targets = targets.flatten()
        real = targets != PADDING
        return (credit(answers.flatten(0, 1), targets * real) * real).sum() / real.sum()


class Regression:
    """The output at the last step is the answer; or at every step, if the targets are sequences."""

    metric = "mae"
    classes = None
    takes_lengths = False

    def __init__(self, shape: Sequence[int], names: Sequence[str] | None, loss: Loss) -> None:
        self.each_step = len(shape) > 1
        self.readout = self.readout_name = "each_step" if self.each_step else "last"
        self.names = list(names) if names else None
        self.loss_name = "custom" if callable(loss) else loss or "mse"
        self._loss = loss if callable(loss) else VALUE_LOSSES[self.loss_name]

    def targets(self, labels: Labels, info: DataInfo) -> Tensor:
        """Targets as floats `[B, K]` or `[B, T, K]`, checked."""
        if not isinstance(labels, Tensor):
            raise ValueError(f"Regression needs numbers as targets, got the text {labels[0]!r}.")
        _checks.finite("The targets", labels)
        values = labels if labels.is_floating_point() else labels.double()
        return values.unsqueeze(1) if values.dim() == 1 else values

    def loss(self, output: Tensor, targets: Tensor, lengths: Lengths = None) -> Tensor:
        answers = self.answers(output)
        if answers.shape != targets.shape:
            raise ValueError(
                f"The network gives {list(output.shape)} (time, batch, outputs), which does not "
                f"fit targets {list(targets.shape)}. Targets are [samples, outputs] for the last "
                "step, or [samples, time, outputs] for every step."
            )
        return self._loss(answers, targets.to(answers.dtype))

    def answers(self, output: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The predictions, `[B, K]` or `[B, T, K]`."""
        last = -1 if lengths is None else (lengths - 1, torch.arange(len(lengths)))
        values = output.transpose(0, 1) if self.each_step else output[last]
        return values.to(_checks.wide(values.dtype))

    def score(self, answers: Tensor, targets: Tensor) -> Tensor:
        return (answers - targets).abs().mean()


Objective = Union[Classification, Regression]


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
    if not callable(readout) and readout is not None:
        _checks.one_of("readout", readout, READOUTS)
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
    regression = Regression(getattr(first, "shape", ())[1:], names, loss)
    if readout not in (None, regression.readout):
        raise ValueError(
            f"These targets are real values, which are read with {regression.readout!r}, but "
            f"readout is {readout!r}. Leave it out; or, to classify, pass integer labels."
        )
    return regression


def _default_readout(
    net: nn.Module, info: DataInfo, first: Labels, loss: Loss, learning: bool
) -> Readout:
    """As the network was trained, unless the labels or a counting loss call for another."""
    each_step = isinstance(first, Tensor) and first.dim() == 2 and first.shape[1] > 1
    if each_step and info.temporal and info.class_names:
        return "each_step"
    if not trained_with(net).get("classes"):
        return "count"
    if learning and (
        loss in CLASS_LOSSES or each_step != trained_with(net).get("each_step", False)
    ):
        return "count"
    return readout_of(net)


def _is_regression(split: Split, first: Labels, last: nn.Module, trained: TrainedWith) -> bool:
    if not isinstance(first, Tensor) or split.info.class_names:
        return False
    fires = isinstance(last, Neuron) and not isinstance(last, LI)
    if trained and trained.get("classes") is None and not fires:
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
