"""What training and evaluation share: how a batch becomes spikes and a loss."""

from __future__ import annotations

import functools
from contextlib import contextmanager
from typing import Callable, Iterator, Union

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.checkpoint import TrainedWith, trained_with
from snnkit.functional import encode
from snnkit.functional.population import PADDING, Readout, real_steps
from snnkit.network import Sequential, Sharded
from snnkit.neurons import NetworkState, Neuron, Temporal, Trace, stateful_in
from snnkit.neurons.recording import Recorded, Request, activity, traces_by_path
from snnkit.neurons.temporal import simulate
from snnkit.training.batches import Batch, are_step_labels
from snnkit.training.distributed import World, current_world
from snnkit.training.lists import ListTraining
from snnkit.training.objectives import OWN_READOUTS, Loss, choose_objective
from snnkit.training.optimizers import Update
from snnkit.training.precision import Precision
from snnkit.training.splits import DataInfo, Split

Encoder = Callable[[Tensor, int], Tensor]
Encoding = Union[str, Encoder, None]

MAX_STEPS = 100_000  # for a static sample; a sequence may be longer
ENCODERS: dict[str, Encoder | None] = {
    "direct": None,
    "rate": encode.rate,
    "latency": encode.latency,
}


class Task:
    """A network with everything needed to score it on a batch like those of `split`.

    Unless it is `learning`, what is not given is as the network was trained.
    """

    lists: ListTraining  # given by the `Trainer`

    def __init__(
        self,
        net: nn.Module,
        split: Split,
        device: torch.device,
        steps: int | None,
        classes: int | None,
        loss: Loss = None,
        encode: Encoding = None,
        precision: str | torch.dtype | None = None,
        learning: bool = False,
        readout: Readout | None = None,
        update: Update | None = None,
    ) -> None:
        self.net, self.device, self.learning = net, device, learning
        # `world` shares out the samples. The processes of a sharded network share out its layers.
        self.processes = current_world()
        self.world = World() if isinstance(net, Sharded) else self.processes
        self.update = (update or Update()).checked()
        self.runner: nn.Module = net if isinstance(net, Temporal) else Sequential(net)
        self.on_accelerator = device.type != "cpu"  # so reading a result makes the host wait
        first, trained = split.first(), trained_with(net)
        has_time = list(first.inputs.shape[2:]) == trained.get("layout", {}).get("shape")
        if not (learning or split.info.temporal or has_time):
            if encode is None and trained.get("encode") == "custom":
                raise ValueError(
                    "This network was trained with an encoder of your own. Pass it to evaluate as "
                    "encode= too, or pass encode='direct' for none."
                )
            steps = trained.get("steps") if steps is None else steps
            encode = trained.get("encode") if encode is None else encode
        self.steps = None if steps is None else _checks.whole_number("steps", steps, 1, MAX_STEPS)
        if not callable(encode):
            encode = ENCODERS[_checks.one_of("encode", encode or "direct", ENCODERS)]
        self.encoder = encode
        self.encoding = next((name for name, e in ENCODERS.items() if e is encode), "custom")
        self.precision = Precision(net, precision, device)
        self.check_time_axis(split.info, first)
        self.example = first.inputs[-1:].clone()  # of a padded batch, the last is the longest
        self.objective = choose_objective(
            net, split, first.targets, classes, loss, learning, readout
        )
        layout = {"shape": list(first.inputs.shape[1:]), "temporal": self.steps is None}
        self.trained_with = TrainedWith(
            steps=self.steps,
            encode=self.encoding,
            classes=self.objective.classes,
            class_names=self.objective.names,
            readout=self.objective.readout_name,
            each_step=self.objective.each_step,
            layout={**layout, **split.info.layout},
        )

    def mark_trained(self) -> None:
        """Note on the network how it is to be run and read."""
        vars(self.net)["trained_with"] = self.trained_with
        if callable(self.objective.readout):
            OWN_READOUTS[self.net] = self.objective.readout

    def check_time_axis(self, info: DataInfo, batch: Batch) -> None:
        """Static samples need `steps`, and sequences refuse it."""
        shape, temporal = list(batch.inputs.shape[1:]), info.temporal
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

    def prepare(self, split: Split) -> Split:
        """`split`, giving batches that are checked and on the device."""
        if split.known_labels is not None:
            self.objective.targets(split.known_labels, split.info)  # to fail now, not mid-epoch
        return split.prepared(functools.partial(self._prepare_batch, split.info), self.device)

    def _prepare_batch(self, info: DataInfo, batch: Batch) -> Batch:
        x, targets = batch.inputs, self.objective.targets(batch.targets, info)
        if self.steps is not None:
            batch.require_one_length(f"steps={self.steps}")
        if targets.dim() > 2:
            batch.require_one_length("A target at every step")
        if are_step_labels(targets) and batch.lengths:
            targets = _padding_marked(targets, batch)
        if x.is_floating_point() or x.dtype == torch.uint8 or x.is_complex():
            _checks.finite("The data", _checks.floats("The data", x))
            x = x.to(self.precision.stored)
        if self.on_accelerator:
            self.check_range(x)
        if targets.is_floating_point():
            targets = targets.to(_checks.wide(self.precision.stored))
        if self.device.type == "cuda":  # only a copy from pinned memory leaves the host free
            x, targets = (t.pin_memory().to(self.device, non_blocking=True) for t in (x, targets))
        return batch._replace(inputs=x.to(self.device), targets=targets.to(self.device))

    def check_range(self, x: Tensor) -> None:
        """Check an encoder's input on the host, since on a device the encoder cannot read it."""
        if self.encoder in (encode.rate, encode.latency):
            encode.latency(torch.stack(x.float().aminmax()), 1)

    def run(self, x: Tensor, runner: nn.Module) -> Tensor:
        """The network's output `[T, B, N]` for samples `[B, ...]` or sequences `[B, T, ...]`."""
        return self.record(x, runner, Request())[0]

    def record(self, x: Tensor, runner: nn.Module, request: Request) -> tuple[Tensor, Recorded]:
        """`run`, with what `request` asks to record of the layers."""
        return simulate(runner, *self.encoded(x), request)

    def encoded(self, x: Tensor) -> tuple[Tensor, int | None]:
        """The network's arguments: a sequence, or samples and the steps to hold them for."""
        if self.steps is None:
            return x.transpose(0, 1), None
        return (x, self.steps) if self.encoder is None else (self.encoder(x, self.steps), None)

    def penalty(self, output: Tensor, recorded: Recorded) -> tuple[Tensor, Recorded]:
        """The regularizer's value on the `recorded` traces, and the neurons' activity in them."""
        assert self.update.regularizer is not None
        modules = stateful_in(self.net)
        traces = traces_by_path(recorded, modules)
        state = NetworkState({path: trace.state for path, trace in traces.items()})
        neurons = {path: module for path, module in modules if isinstance(module, Neuron)}
        layers = {path: trace for path, trace in traces.items() if path in neurons}
        last = [Trace(output, None), *layers.values()][-1]
        penalty = self.update.regularizer(Trace(output, state, last.spikes, last.fields, layers))
        rates: Recorded = [(neurons[path], activity(trace)) for path, trace in layers.items()]
        return _one_number("regularizer", penalty), rates

    def loss(self, output: Tensor, targets: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The mean loss of a batch."""
        return _one_number("loss", self.objective.loss(output, targets, lengths))

    def loss_and_answers(self, output: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each sequence is scored on its own steps, not on its padding."""
        lengths = batch.lengths_in(output)
        if lengths is None or self.objective.takes_lengths:
            loss = self.loss(output, batch.targets, lengths)
        else:
            parts = [self.loss(part, y) * len(y) for part, y in batch.unpadded(output)]
            loss = torch.stack(parts).sum() / len(lengths)
        return loss, self.objective.answers(output.detach(), lengths)


def _one_number(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor) or value.dim() != 0:
        got = list(value.shape) if isinstance(value, Tensor) else type(value).__name__
        raise TypeError(f"{name} must return one number as a tensor, got {got}. Take its mean.")
    return value


def _padding_marked(labels: Tensor, batch: Batch) -> Tensor:
    """The labels `[B, T]` of a padded batch, with `PADDING` after each sample's end."""
    x = batch.inputs.transpose(0, 1)
    if labels.shape[1] != len(x):
        raise ValueError(
            f"A sequence of {len(x)} steps has {labels.shape[1]} labels. With "
            "readout='each_step', give each sequence one label for each of its own steps."
        )
    return labels.masked_fill(~real_steps(x, batch.lengths_in(x)).t(), PADDING)


def unwrapped(net: nn.Module) -> nn.Module:
    """Check that `net` is a network. Take it out of DistributedDataParallel, as `fit` adds that."""
    if not isinstance(net, nn.Module):
        raise TypeError(
            f"Expected a network first, such as models.dsnn(), got {type(net).__name__}."
        )
    return net.module if isinstance(net, nn.parallel.DistributedDataParallel) else net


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
