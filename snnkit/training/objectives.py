"""What a network is trained to do: name a class, or give real values."""

from __future__ import annotations

import math
from typing import Callable, Iterable, Sequence, Union

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks
from snnkit.checkpoint import TrainedWith, trained_with
from snnkit.datasets.labels import find_classes, loose_key, number_classes
from snnkit.functional import losses
from snnkit.functional.population import counts, credit
from snnkit.network import SpikeList
from snnkit.neurons import LI, Neuron
from snnkit.neurons.built_in import Spiking
from snnkit.training.batches import Labels
from snnkit.training.splits import DataInfo, Split

Loss = Union[str, Callable[..., Tensor], None]

MAX_CLASSES = 1_000_000
CLASS_LOSSES = ("count_cross_entropy", "rate_cross_entropy", "count_mse")
VALUE_LOSSES: dict[str, Callable[..., Tensor]] = {"mse": F.mse_loss, "mae": F.l1_loss}


class Classification:
    """The class whose outputs sum highest wins."""

    metric = "accuracy"
    each_step = False

    def __init__(self, classes: int, names: Sequence[str] | None, loss: Loss) -> None:
        self.classes = _checks.whole_number("classes", classes, 1, MAX_CLASSES)
        self.names = list(names) if names and len(names) == classes else None
        self._labels = self.names or [str(index) for index in range(classes)]
        self.loss_name = "custom" if callable(loss) else loss or CLASS_LOSSES[0]
        self._loss = loss if callable(loss) else getattr(losses, self.loss_name)

    def targets(self, labels: Labels, info: DataInfo) -> Tensor:
        """Labels as `[B]` class numbers, checked."""
        if not isinstance(labels, Tensor):
            return self._class_numbers(labels)
        if labels.shape[1:] == (1,):
            labels = labels[:, 0]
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

    def loss(self, output: Tensor, targets: Tensor) -> Tensor:
        return self._loss(output, targets, classes=self.classes)

    def answers(self, output: Tensor) -> Tensor:
        """Each class's mean output, `[B, classes]`."""
        votes = counts(output, classes=self.classes)
        return votes / (output.shape[0] * output.shape[2] // self.classes)

    def score(self, answers: Tensor, targets: Tensor) -> Tensor:
        return credit(answers, targets).mean()


class Regression:
    """The output at the last step is the answer; or at every step, if the targets are sequences."""

    metric = "mae"
    classes = None

    def __init__(self, shape: Sequence[int], names: Sequence[str] | None, loss: Loss) -> None:
        self.each_step = len(shape) > 1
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

    def loss(self, output: Tensor, targets: Tensor) -> Tensor:
        answers = self.answers(output)
        if answers.shape != targets.shape:
            raise ValueError(
                f"The network gives {list(output.shape)} (time, batch, outputs), which does not "
                f"fit targets {list(targets.shape)}. Targets are [samples, outputs] for the last "
                "step, or [samples, time, outputs] for every step."
            )
        return self._loss(answers, targets.to(answers.dtype))

    def answers(self, output: Tensor) -> Tensor:
        """The predictions, `[B, K]` or `[B, T, K]`."""
        values = output.transpose(0, 1) if self.each_step else output[-1]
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
    net: nn.Module, split: Split, first: Labels, classes: int | None, loss: Loss, learning: bool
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
        return Classification(*_find_classes(split, first, classes, trained, learning), loss)
    if isinstance(last, (Spiking, SpikeList)):
        raise ValueError(
            f"Real-valued targets call for regression, but the network ends in "
            f"{type(last).__name__}, which gives only 0 or 1. End it in LI(beta=0.9); or, to "
            "classify, pass class numbers or names (labels.argmax(1) for one-hot rows)."
        )
    names = info.class_names if info.regression else None
    return Regression(getattr(first, "shape", ())[1:], names, loss)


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
