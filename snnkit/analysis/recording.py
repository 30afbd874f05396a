"""Look inside a network."""

from __future__ import annotations

import copy
import zlib
from dataclasses import replace

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.functional.population import Lengths, real_steps
from snnkit.network import DelayedLinear, Sequential
from snnkit.neurons import Temporal, Trace
from snnkit.training.engine import choose_device
from snnkit.training.precision import weights_dtype
from snnkit.training.task import ENCODERS, Encoding, in_mode, unwrapped


def record(net: nn.Module, inputs: Tensor, *, steps: int | None, encode: Encoding = None) -> Trace:
    """The trace of any network on a batch as `fit` takes it, in evaluation mode and repeatably.

    `inputs` is `[B, ...]`, shown for `steps` under `encode`; or `[B, T, ...]` if `steps` is None.

    >>> list(record(sk.models.dsnn(10), torch.rand(2, 1, 28, 28), steps=5).layers)
    ['2', '4']
    """
    net, inputs = unwrapped(net), _checks.tensor("inputs", inputs)
    if not callable(encode):
        encode = ENCODERS[_checks.one_of("encode", encode or "direct", ENCODERS)]
    runner, device = net if isinstance(net, Temporal) else Sequential(net), choose_device(net, None)
    x = inputs.to(device, weights_dtype(net) if inputs.is_floating_point() else None)
    with in_mode(runner, training=False), seeded(0, device):
        if steps is None:
            trace = runner.run(x.transpose(0, 1))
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
        return values.transpose(0, 1)[real].unsqueeze(1)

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
        path: float((layer.spikes.detach().abs().amax((0, 1)) == 0).float().mean())
        for path, layer in (trace.layers or {"": trace}).items()
        if layer.spikes is not None
    }


def neuron_by_activity(output: Tensor, level: float) -> int:
    """The neuron, in the flattened layer, whose total output is nearest `level` x the busiest's."""
    totals = output.abs().sum((0, 1)).flatten()
    return int((totals - level * totals.max()).abs().argmin())


def fingerprint(net: nn.Module) -> list[object]:
    """Something that differs once a network's layers, weights or settings have been changed."""
    found: list[object] = [repr(net)]
    for module in net.modules():
        for it in (*vars(module).values(), *module.parameters(False), *module.buffers(False)):
            if isinstance(it, (int, float, str)):
                found.append(repr(it))
            elif isinstance(it, Tensor) and not nn.parameter.is_lazy(it):
                values = it.detach().cpu().to_dense().flatten().contiguous()
                found.append(zlib.crc32(values.view(torch.uint8).numpy().data))
    return found


def scaled(net: nn.Module, factor: float) -> nn.Module:
    """A copy of `net` with the weights and biases of its synapses multiplied by `factor`.

    >>> net = nn.Linear(3, 3)
    >>> torch.equal(scaled(net, 2).weight, 2 * net.weight)
    True
    """
    net = copy.deepcopy(net)
    kinds = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, DelayedLinear)
    synapses = nn.ModuleList(module for module in net.modules() if isinstance(module, kinds))
    for name, weights in synapses.named_parameters():
        if not name.endswith(".delay"):
            weights.detach().mul_(factor)
    return net
