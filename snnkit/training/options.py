"""The keywords of `fit`, checked, in one record that the task and the engine both read."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any, Callable, Iterable, TypeVar, Union

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.checkpoint.file import PathLike
from snnkit.functional.population import READOUTS, Readout
from snnkit.neurons import Trace
from snnkit.training.optimizers import Optimizer, Schedule
from snnkit.training.rules import Rule

Encoding = Union[str, Callable[[Tensor, int], Tensor], None]
Loss = Union[str, Callable[..., Tensor], None]
Regularizer = Callable[[Trace], Tensor]
Function = TypeVar("Function", bound=Callable)

MAX_STEPS = 100_000  # for a static sample; a sequence may be longer


@dataclass
class Options:
    """`fit` describes each field. Where it can, None means as the network was trained."""

    steps: int | None = None
    classes: int | None = None
    epochs: int = 5
    batch_size: int = 128
    lr: float | None = None
    schedule: Schedule = "warmup-cosine"
    readout: Readout | None = None
    loss: Loss = None
    washout: int | None = None
    optimizer: Optimizer = "adamw"
    rule: str | Rule = "bptt"
    encode: Encoding = None
    validation: Any = None
    delay_lr: float | None = None
    clip: float | None = None
    regularizer: Regularizer | None = None
    patience: int | None = None
    callbacks: Any = ()  # one function, or several
    precision: str | torch.dtype | None = None
    overflow: float | None = None
    list_warmup: float | None = None
    device: str | torch.device | None = None
    seed: int = 0
    resume: PathLike | None = None

    def __post_init__(self) -> None:
        self.epochs = _checks.whole_number("epochs", self.epochs)
        self.batch_size = _checks.whole_number("batch_size", self.batch_size)
        self.seed = _checks.whole_number("seed", self.seed, least=0)
        for name, *limits in (("steps", 1, MAX_STEPS), ("washout", 0), ("patience", 1)):
            if getattr(self, name) is not None:
                setattr(self, name, _checks.whole_number(name, getattr(self, name), *limits))
        for name in ("lr", "clip", "delay_lr"):
            if getattr(self, name) is not None:
                setattr(self, name, _checks.positive(name, getattr(self, name)))
        if self.readout is not None and not callable(self.readout):
            _checks.one_of("readout", self.readout, READOUTS)
        given = self.callbacks
        self.callbacks = list(given) if isinstance(given, Iterable) else [given]
        if not all(map(callable, self.callbacks)):
            raise TypeError(
                f"callbacks must be functions of a row, such as [print]; got {given!r}."
            )
        if self.regularizer is not None and not callable(self.regularizer):
            raise TypeError(
                "regularizer must be a function from a Trace to one number, such as lambda trace: "
                f"trace.layers['1'].spikes.mean(); got {self.regularizer!r}."
            )


def takes_options(function: Function) -> Function:
    """Spell out the `**options` of `function`, so that `help` and completion show each one."""
    signature = inspect.signature(function)
    *named, _ = signature.parameters.values()
    fields = inspect.signature(Options).parameters.values()
    keywords = [field.replace(kind=field.KEYWORD_ONLY) for field in fields]
    vars(function)["__signature__"] = signature.replace(parameters=[*named, *keywords])
    return function
