"""What training and evaluation share: how a batch becomes spikes and a loss."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator, Union

import torch
from torch import Tensor, nn

from snnkit import _checks, encode, losses
from snnkit.network import Sequential
from snnkit.population import counts
from snnkit.temporal import Temporal
from snnkit.training.batches import Split, count_classes
from snnkit.training.precision import Precision, choose_device

Encoding = Union[str, Callable[[Tensor, int], Tensor], None]
Loss = Union[str, Callable[..., Tensor], None]

ENCODERS: dict[str, Any] = {"direct": None, "rate": encode.rate, "latency": encode.latency}
LOSSES = ("count_cross_entropy", "rate_cross_entropy", "count_mse")


class Task:
    """A network with everything needed to score it on a batch."""

    def __init__(
        self,
        net: nn.Module,
        split: Split,
        *,
        steps: int | None,
        classes: int | None,
        loss: Loss,
        encode: Encoding,
        precision: Any,
        device: str | torch.device | None,
    ) -> None:
        self.net = net
        self.steps = None if steps is None else _checks.whole_number("steps", steps)
        self.classes = _checks.whole_number(
            "classes", count_classes(split) if classes is None else classes
        )
        if not callable(loss):
            loss = getattr(losses, _checks.one_of("loss", loss or LOSSES[0], LOSSES))
        self.loss: Any = loss
        if not callable(encode):
            encode = ENCODERS[_checks.one_of("encode", encode or "direct", ENCODERS)]
        self.encoder: Any = encode
        self.check_time_axis(split)
        self.device = choose_device(net, device)
        self.precision = Precision(net, precision, self.device)
        self.runner = net if isinstance(net, Temporal) else Sequential(net)

    @property
    def encoding(self) -> str:
        """The encoder's name, or "custom"."""
        return next((name for name, e in ENCODERS.items() if e is self.encoder), "custom")

    def check_time_axis(self, split: Split) -> None:
        """Static samples need `steps`, and sequences refuse it."""
        shape = list(split.take(torch.arange(1))[0].shape[1:])
        temporal = split.temporal or (None if len(shape) > 1 else False)
        if split.temporal is False or shape == list(getattr(self.net, "input_shape", None) or ()):
            temporal = False
        if self.steps is None and (temporal is False or self.encoder is not None):
            raise ValueError(
                f"These samples, of shape {shape}, are taken as static, so they need a number of "
                "time steps: pass steps=25, say. For sequences [time, ...], leave out encode= and "
                "mark the data temporal=True."
            )
        if self.steps is not None and temporal:
            raise ValueError(
                f"These samples are sequences, of shape {shape} with time first, so they set "
                f"their own length: leave out steps={self.steps}."
            )

    def forward(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The network's output, its counts and the loss for a batch, whose values are checked."""
        _checks.finite("The data", inputs)
        labels = _checks.labels_for(labels, len(inputs), self.classes).to(self.device)
        if self.encoder in (encode.rate, encode.latency) and self.device.type != "cpu":
            encode.latency(inputs.new_tensor(inputs.aminmax()), 1)  # checks the range on the host
        x = inputs.to(self.precision.stored) if inputs.is_floating_point() else inputs
        x = x.to(self.device)
        with self.precision.autocast():
            if self.steps is None:
                output = self.runner(x.transpose(0, 1))
            elif self.encoder is None:
                output = self.runner(x, steps=self.steps)
            else:
                output = self.runner(self.encoder(x, self.steps))
        votes = counts(output.detach(), classes=self.classes)
        loss = self.loss(output, labels, classes=self.classes)
        if not isinstance(loss, Tensor) or loss.dim() != 0:
            got = list(loss.shape) if isinstance(loss, Tensor) else type(loss).__name__
            raise TypeError(f"loss must return one number as a tensor, got {got}. Take its mean.")
        return output, votes, loss


def check_network(net: Any) -> None:
    if not isinstance(net, nn.Module):
        raise TypeError(
            f"Expected a network first, such as models.dsnn(), got {type(net).__name__}."
        )


@contextmanager
def in_mode(net: nn.Module, training: bool) -> Iterator[None]:
    """Switch to training or evaluation mode, and afterwards put each layer back as it was."""
    before = [(module, module.training) for module in net.modules()]
    if any(mode != training for _, mode in before):
        net.train(training)
    try:
        with torch.set_grad_enabled(training):
            yield
    finally:
        for module, mode in before:
            if module.training != mode:
                module.training = mode
