"""What training and evaluation share: how a batch becomes spikes and a loss."""

from __future__ import annotations

import functools
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Union

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.functional import encode
from snnkit.network import Sequential
from snnkit.neurons import Temporal
from snnkit.training import team
from snnkit.training.batches import Batch
from snnkit.training.goals import Loss, choose_goal
from snnkit.training.precision import IPUS, Precision, choose_device
from snnkit.training.splits import About, Split

Encoding = Union[str, Callable[[Tensor, int], Tensor], None]

ENCODERS: dict[str, Any] = {"direct": None, "rate": encode.rate, "latency": encode.latency}


class Task:
    """A network with everything needed to score it on a batch like those of `split`."""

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
        learning: bool,
    ) -> None:
        self.net = net
        self.runner: nn.Module = net if isinstance(net, Temporal) else Sequential(net)
        self.steps = None if steps is None else _checks.whole_number("steps", steps)
        if not callable(encode):
            encode = ENCODERS[_checks.one_of("encode", encode or "direct", ENCODERS)]
        self.encoder: Any = encode
        self.ipu = str(device) if str(device) in IPUS else None
        self.device = choose_device(net, device)
        self.precision = Precision(net, precision, self.device, bool(self.ipu))
        if self.ipu and team.launched().size > 1:
            raise ValueError(
                f"device={self.ipu!r} runs in one process, not under torchrun. For several IPUs, "
                "ask for replicas with ipu.options."
            )
        first = split.first()
        self.check_time_axis(split.about, first)
        self.goal = choose_goal(net, split, first.targets, classes, loss, learning)
        self.classes, self.answers = self.goal.classes, self.goal.answers
        self.team = team.join(self.device)
        layout = {"shape": list(first.inputs.shape[1:]), "temporal": self.steps is None}
        self.summary = {
            "steps": self.steps,
            "encode": self.encoding,
            "classes": self.classes,
            "class_names": self.goal.names,
            "each_step": self.goal.each_step,
            "layout": {**layout, **split.about.layout},
        }

    @property
    def encoding(self) -> str:
        """The encoder's name, or "custom"."""
        return next((name for name, e in ENCODERS.items() if e is self.encoder), "custom")

    def check_time_axis(self, about: About, batch: Batch) -> None:
        """Static samples need `steps`, and sequences refuse it."""
        shape, temporal = list(batch.inputs.shape[1:]), about.temporal
        expected = list(getattr(self.net, "input_shape", None) or ())
        if temporal is None and expected and expected in (shape, shape[1:]):
            temporal = expected != shape
        if temporal is None and (len(shape) == 1 or shape[0] == 1):
            temporal = False  # such as an image with one channel
        if self.steps is None and (temporal is False or (self.encoder and not temporal)):
            raise ValueError(
                f"These samples, of shape {shape}, are taken as static, so they need a number of "
                "time steps: pass steps=25, say. For sequences [time, ...], leave out encode= and "
                "wrap the data as datasets.Samples(inputs, labels, temporal=True)."
            )
        if temporal and (self.steps is not None or self.encoder):
            extra = f"encode={self.encoding!r}" if self.steps is None else f"steps={self.steps}"
            raise ValueError(
                f"These samples are sequences, of shape {shape} with time first, so they set "
                f"their own length and go in as they are: leave out {extra}."
            )
        if temporal and len(shape) == 1 and batch.inputs.is_floating_point():
            raise ValueError(
                f"A sequence is [time, features, ...], got shape {shape}. For one feature, add "
                "an axis: sample[:, None]."
            )

    def ready(self, split: Split) -> Split:
        """`split`, giving batches that are checked and on the device."""
        if split.known_labels is not None:
            self.goal.targets(split.known_labels, split.about)  # to fail now, not mid-epoch
        return split.prepared(functools.partial(self._prepare, split.about), self.device)

    def _prepare(self, about: About, batch: Batch) -> Batch:
        x, targets = batch.inputs, self.goal.targets(batch.targets, about)
        if batch.lengths and (self.steps is not None or self.ipu or targets.dim() > 2):
            what = "An IPU" if self.ipu else "A target at every step"
            raise ValueError(
                f"{what if self.steps is None else f'steps={self.steps}'} needs samples of one "
                f"shape, but their first axes run from {batch.lengths[0][0]} to "
                f"{batch.lengths[-1][0]}. Pad or crop them to the same size."
            )
        if x.is_floating_point() or x.dtype == torch.uint8 or x.is_complex():
            _checks.finite("The data", _checks.floats("The data", x))
            x = x.to(self.precision.stored)
        if self.encoder in (encode.rate, encode.latency) and (self.ipu or self.on_accelerator):
            encode.latency(torch.stack(x.float().aminmax()), 1)  # checks the range, on the host
        if targets.is_floating_point():
            targets = targets.to(_checks.wide(self.precision.stored))
        return batch._replace(inputs=self._moved(x), targets=self._moved(targets))

    @property
    def on_accelerator(self) -> bool:
        """Whether reading a result makes the host wait."""
        return self.device.type != "cpu"

    def _moved(self, x: Tensor) -> Tensor:
        if self.device.type == "cuda":  # only a copy from pinned memory leaves the host free
            return x.pin_memory().to(self.device, non_blocking=True)
        return x.to(self.device)

    def run(self, x: Tensor, runner: nn.Module | None = None) -> Tensor:
        """The network's output `[T, B, N]` for samples `[B, ...]` or sequences `[B, T, ...]`."""
        runner = self.runner if runner is None else runner
        if self.steps is None:
            return runner(x.transpose(0, 1))
        if self.encoder is None:
            return runner(x, steps=self.steps)
        return runner(self.encoder(x, self.steps))

    def loss(self, output: Tensor, targets: Tensor) -> Tensor:
        """The mean loss of a batch."""
        loss = self.goal.loss(output, targets)
        if not isinstance(loss, Tensor) or loss.dim() != 0:
            got = list(loss.shape) if isinstance(loss, Tensor) else type(loss).__name__
            raise TypeError(f"loss must return one number as a tensor, got {got}. Take its mean.")
        return loss

    def judge(self, output: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss and the answers. Each sequence is judged on its own steps, not on padding."""
        if batch.lengths is None:
            return self.loss(output, batch.targets), self.answers(output.detach())
        pieces = batch.pieces(output)
        losses = torch.stack([self.loss(part, targets) * len(targets) for part, targets in pieces])
        answers = torch.cat([self.answers(part.detach()) for part, _ in pieces])
        return losses.sum() / len(answers), answers


def unwrapped(net: Any) -> nn.Module:
    """Check that `net` is a network. Under torchrun it gets a wrapper of ours, not the user's."""
    if not isinstance(net, nn.Module):
        raise TypeError(
            f"Expected a network first, such as models.dsnn(), got {type(net).__name__}."
        )
    return net.module if isinstance(net, nn.parallel.DistributedDataParallel) else net


@contextmanager
def in_mode(net: nn.Module, training: bool) -> Iterator[None]:
    """Switch to training or evaluation mode, and afterwards put each layer back as it was."""
    modules = [net]
    for module in modules:  # this runs at every step, and net.modules() takes far longer
        modules += [child for child in module._modules.values() if child is not None]
    before = [(module, module.training) for module in modules]
    if any(mode != training for _, mode in before):
        net.train(training)
    try:
        with torch.set_grad_enabled(training):
            yield
    finally:
        for module, mode in before:
            if module.training != mode:
                module.training = mode
