"""What training and evaluation share: how a batch becomes spikes and a loss."""

from __future__ import annotations

import functools
from contextlib import contextmanager
from typing import Iterator

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.checkpoint import TrainedWith, trained_with
from snnkit.functional import encode
from snnkit.functional.inputs import encoded, name_of, steps_and_encoder
from snnkit.functional.population import PADDING
from snnkit.functional.sequences import Steps
from snnkit.network import Sequential, Sharded
from snnkit.neurons import Neuron, Temporal, padding, stateful_in
from snnkit.neurons.recording import Recorded, Request, activity, joined, traces_by_path
from snnkit.neurons.temporal import simulate
from snnkit.training import diagnosis
from snnkit.training.batches import Batch, DataInfo, Split
from snnkit.training.distributed import World, current_world
from snnkit.training.lists import ListTraining
from snnkit.training.objectives import OWN_READOUTS, choose_objective, one_number, washed_out
from snnkit.training.options import Encoding as Encoding
from snnkit.training.options import Options
from snnkit.training.precision import Precision
from snnkit.training.rules import as_rule


class Task:
    """A network with everything needed to score it on a batch like those of `split`.

    What `options` leaves open is as the network was trained.
    """

    def __init__(
        self,
        net: nn.Module,
        split: Split,
        device: torch.device,
        options: Options,
        learning: bool = False,
    ) -> None:
        self.net, self.device, self.options, self.learning = net, device, options, learning
        # `world` shares out the samples. The processes of a sharded network share out its layers.
        self.processes = current_world()
        self.world = World() if isinstance(net, Sharded) else self.processes
        self.rule = as_rule(options.rule)  # None is backpropagation through time
        self.lists = ListTraining(net, options.overflow, options.list_warmup)
        self.runner: nn.Module = net if isinstance(net, Temporal) else Sequential(net)
        self.on_accelerator = device.type != "cpu"  # so reading a result makes the host wait
        first, trained = split.first(), trained_with(net)
        self.steps, self.encoder = steps_and_encoder(
            net, first.inputs, split.info.temporal, options.steps, options.encode, trained
        )
        self.washout = trained.get("washout", 0) if options.washout is None else options.washout
        self.precision = Precision(net, options.precision, device)
        self.objective = choose_objective(
            net, split, first.targets, options.classes, options.loss, learning, options.readout
        )
        layout = {"shape": list(first.inputs.shape[1:]), "temporal": self.steps is None}
        self.trained_with = TrainedWith(
            steps=self.steps,
            encode=name_of(self.encoder),
            classes=self.objective.classes,
            class_names=self.objective.names,
            readout=self.objective.readout_name,
            each_step=self.objective.each_step,
            layout={**layout, **split.info.layout},
        )
        if self.washout:
            self.trained_with["washout"] = self.washout
        if not learning and (cause := diagnosis.broken_weights(net)):
            raise _checks.NonFiniteError(f"This network cannot be scored. {cause}")

    def mark_trained(self) -> None:
        """Note on the network how it is to be run and read."""
        vars(self.net)["trained_with"] = self.trained_with
        if callable(self.objective.readout):
            OWN_READOUTS[self.net] = self.objective.readout

    def prepare(self, split: Split) -> Split:
        """`split`, giving batches that are checked and on the device."""
        if split.known_labels is not None:
            self.objective.targets(split.known_labels, split.info)  # to fail now, not mid-epoch
        return split.prepared(functools.partial(self._prepare_batch, split.info), self.device)

    def _prepare_batch(self, info: DataInfo, batch: Batch) -> Batch:
        targets = self.objective.targets(batch.targets, info)
        if self.steps is not None and info.own_padding:  # such as images that were padded
            batch = batch._replace(steps=None)
        x, _, steps, weight = self.prepare_inputs(batch)
        if self.washout or steps is not None:
            steps = washed_out(steps, self.washout, self.steps or x.shape[1], len(x))
        if steps is not None and self.objective.each_step and self.objective.classes:
            if targets.shape[1] != len(steps.scored):
                raise ValueError(
                    f"A sequence of {len(steps.scored)} steps has {targets.shape[1]} labels. With "
                    "readout='each_step', give each sequence one label for each of its own steps."
                )
            targets = targets.masked_fill(~steps.scored.t(), PADDING)
        if targets.is_floating_point():
            targets = targets.to(_checks.compute_dtype(self.precision.stored))
        return Batch(x, self._moved(targets), steps, weight)

    def prepare_inputs(self, batch: Batch) -> Batch:
        """`batch`, with its inputs checked and on the device."""
        x = batch.inputs
        if self.steps is not None and batch.real is not None:
            shortest, longest = map(int, batch.real.sum(0).aminmax())
            raise ValueError(
                f"steps={self.steps} needs samples of one shape, but their first axes run from "
                f"{shortest} to {longest}. Pad or crop them to the same size."
            )
        if x.is_floating_point() or x.dtype == torch.uint8 or x.is_complex():
            _checks.finite("The data", _checks.floats("The data", x))
            x = x.to(self.precision.stored)
        if self.on_accelerator:
            self.check_range(x)
        return batch._replace(inputs=self._moved(x))

    def _moved(self, x: Tensor) -> Tensor:
        if self.device.type == "cuda":  # only a copy from pinned memory leaves the host free
            return x.pin_memory().to(self.device, non_blocking=True)
        return x.to(self.device)

    def check_range(self, x: Tensor) -> None:
        """Check an encoder's input on the host, since on a device the encoder cannot read it."""
        if self.encoder in (encode.rate, encode.latency):
            encode.latency(torch.stack(x.float().aminmax()), 1)

    def record(
        self, x: Tensor, runner: nn.Module, request: Request, real: Tensor | None = None
    ) -> tuple[Tensor, Recorded]:
        """The output `[T, B, N]` for samples or sequences, and what `request` asks to record.

        `real` is as in `Batch`.
        """
        if real is None:
            return simulate(runner, *encoded(x, self.steps, self.encoder), request)
        with padding.left_out(runner, real):
            return simulate(runner, *encoded(x, self.steps, self.encoder), request)

    def penalty(self, output: Tensor, recorded: Recorded, batch: Batch) -> tuple[Tensor, Recorded]:
        """The regularizer's value on the `recorded` traces, and the neurons' activity in them."""
        assert self.options.regularizer is not None
        modules = dict(stateful_in(self.net))
        traces = traces_by_path(recorded, [*modules.items()])
        whole = joined(output, traces, modules)
        layers = {path: own for path, own in traces.items() if isinstance(modules[path], Neuron)}
        if batch.steps is not None:
            whole = padding.with_lengths(whole, batch.steps)
        with padding.left_out(self.net, batch.real):
            rates: Recorded = [(modules[path], activity(trace)) for path, trace in layers.items()]
        return one_number(self.options.regularizer(whole), "regularizer"), rates

    def scored_rows(self, values: Tensor, steps: Steps | None) -> Tensor:
        """Answers or targets, with a row for each sample, or for each of its steps that counts."""
        if not self.objective.each_step:
            return values
        return values.flatten(0, 1) if steps is None else values[steps.scored.t()]

    def loss_and_answers(self, output: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The mean loss of a batch, and its answers. Only the steps that are scored count."""
        if batch.steps is not None and len(output) != len(batch.steps.real):
            raise ValueError(
                f"This network turns {len(batch.steps.real)} steps into {len(output)}, so those "
                "that count cannot be told from the others. Give all sequences one length, and "
                "leave no step out."
            )
        return self.objective.loss_and_answers(output, batch.targets, batch.steps)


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
