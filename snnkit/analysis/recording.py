"""Look inside a network."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.checkpoint import trained_with
from snnkit.datasets import Data, Inputs, Samples
from snnkit.datasets.containers import Slice
from snnkit.functional.inputs import ENCODERS, inputs_of, read_as_trained
from snnkit.functional.population import Lengths, real_steps
from snnkit.functional.sequences import Sequences, time_first
from snnkit.network import DelayedLinear, Sequential
from snnkit.network.copying import copy_of
from snnkit.neurons import Temporal, Trace
from snnkit.training import Trainer, TrainingWarning
from snnkit.training.engine import choose_device
from snnkit.training.precision import weights_dtype
from snnkit.training.task import Encoding, in_mode, unwrapped


def record(net: nn.Module, inputs: Any, *, steps: int | None, encode: Encoding = None) -> Trace:
    """The trace of any network on a batch as `fit` takes it, in evaluation mode and repeatably.

    `inputs` is `[B, ...]`, shown for `steps` under `encode`; or `[B, T, ...]` if `steps` is None.
    A data set or a slice of one is run as the network was trained, unless these say otherwise.

    >>> list(record(sk.models.dsnn(10), torch.rand(2, 1, 28, 28), steps=5).layers)
    ['2', '4']
    """
    net = unwrapped(net)
    if isinstance(inputs, (Data, Samples, Inputs, Slice)):
        trained = trained_with(net)
        inputs = inputs_of(read_as_trained(inputs, dict(trained)))
        if not isinstance(inputs, Sequences):
            steps, encode = steps or trained.get("steps"), encode or trained.get("encode")
    _checks.tensor("inputs", inputs)
    if not callable(encode):
        encode = ENCODERS[_checks.one_of("encode", encode or "direct", ENCODERS)]
    runner, device = net if isinstance(net, Temporal) else Sequential(net), choose_device(net, None)
    x = inputs.to(device, weights_dtype(net) if inputs.is_floating_point() else None)
    with in_mode(runner, training=False), seeded(0, device):
        if steps is None:
            trace = runner.run(x if isinstance(x, Sequences) else x.transpose(0, 1))
        else:
            trace = runner.run(x, steps=steps) if encode is None else runner.run(encode(x, steps))
    if runner is not net:  # name the layers as the user's own module does
        trace.layers = {path.partition(".")[2]: layer for path, layer in trace.layers.items()}
    return trace


def unpadded(trace: Trace, lengths: Lengths) -> Trace:
    """The trace of a padded batch as one long sample: each sample's own steps, one after another.

    Firing rates and `silent_fraction` then leave the padding out. None leaves the trace as it is.

    >>> unpadded(sk.LIF(0.9).run(torch.ones(5, 2, 3)), lengths=[5, 2]).spikes.shape
    torch.Size([7, 1, 3])
    """
    if lengths is None:
        return trace
    real = real_steps(trace.output, lengths).t()

    def joined(values: Tensor) -> Tensor:
        return time_first(values)[0].transpose(0, 1)[real].unsqueeze(1)

    return replace(
        trace,
        output=joined(trace.output),
        spikes=None if trace.spikes is None else joined(trace.spikes),
        fields={name: joined(it) for name, it in trace.fields.items() if it.dim() > 1},
        layers={path: unpadded(layer, lengths) for path, layer in trace.layers.items()},
    )


def silent_fraction(trace: Trace) -> dict[str, float]:
    """For each spiking layer, the share of its neurons that never fire for any sample.

    >>> silent_fraction(sk.Sequential(sk.LIF(0.9)).run(torch.tensor([[0.0, 2.0]]), steps=3))
    {'0': 0.5}
    """
    return {
        path: float((layer.spikes.detach().abs().sum((0, 1)) == 0).float().mean())
        for path, layer in (trace.layers or {"": trace}).items()
        if layer.spikes is not None
    }


def quiet_step(trainer: Trainer) -> None:
    """`trainer.step()` without its warnings, which stay in its history for a view to show.

    >>> quiet_step(sk.Trainer(sk.models.dsnn(8), sk.datasets.load("digits"), steps=2))
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrainingWarning)
        trainer.step()


def scaled(net: nn.Module, factor: float) -> nn.Module:
    """A copy of `net` with the weights and biases of its synapses multiplied by `factor`.

    >>> net = nn.Linear(3, 3)
    >>> torch.equal(scaled(net, 2).weight, 2 * net.weight)
    True
    """
    net = copy_of(net)
    kinds = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, DelayedLinear)
    synapses = nn.ModuleList(module for module in net.modules() if isinstance(module, kinds))
    for name, weights in synapses.named_parameters():
        if not name.endswith(".delay"):
            weights.detach().mul_(factor)
    return net
