"""Faster ways through a few layers of a network, which change only the order of summation.

`Sequential` asks here before it calls a layer. Every choice follows from types, shapes and the
number of events, never from a timing.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit._checks import is_plain, is_untouched
from snnkit.backends.cpu import convolution, events, linear, readout
from snnkit.backends.cpu import neuron as cpu
from snnkit.network.spike_list import SpikeList
from snnkit.neurons import LIF, CubaLIF, tape


def take(layers: Sequence[Any], x: Tensor, steps: int) -> tuple[Tensor, int]:
    """Apply the first few `layers` to a sequence, which may be held, if there is a quick way.

    Returns the result and the number of layers applied, which may be 0.
    """
    kind = type(layers[0])
    if kind is nn.Flatten and x.dim() > 2 and _flattens(layers[0]):
        return x.flatten(2), 1
    if kind not in (nn.Linear, nn.Conv2d, LIF, CubaLIF, SpikeList) or x.dim() < 3:
        return x, 0
    if events.is_usable(x) and backends.events_allowed():
        if kind is nn.Linear:
            return _linear(layers[0], x)
        return _convolution(layers, x) if kind is nn.Conv2d else _read_out(layers, x, steps)
    if kind is SpikeList and not _checks.is_readable(x):
        return _gather(layers, x, steps)
    return x, 0


def visits_events(layer: nn.Module, x: Tensor, pooled: bool = False) -> bool:
    """Whether a synapse visits only the events of `x`, `[T * B, ...]`, which a neuron fired."""
    if not (events.is_usable(x) and backends.events_allowed()):
        return False
    if isinstance(layer, nn.Linear):
        return layer.out_features > readout.NARROW and type(linear.plan(layer, x)) is linear.Linear
    window = (2, 2) if pooled else convolution.NO_POOLING
    return convolution.plan(layer, x.unsqueeze(0), window) is not None


def _linear(layer: Any, x: Tensor) -> tuple[Tensor, int]:
    operation = linear.plan(layer, x)
    return (x, 0) if operation is None else (operation(x, layer.weight, layer.bias)[0], 1)


def _convolution(layers: Sequence[Any], x: Tensor) -> tuple[Tensor, int]:
    window = convolution.pooling_window(layers[1] if len(layers) > 1 else None)
    operation = convolution.plan(layers[0], x, window)
    if operation is None:
        return x, 0
    (output,) = operation(x, layers[0].weight, layers[0].bias)
    return output, 1 if window == convolution.NO_POOLING else 2


def _flattens(layer: Any) -> bool:
    return is_plain(layer, nn.Flatten) and (layer.start_dim, layer.end_dim) == (1, -1)


def _synapse_after(layers: Sequence[Any], x: Tensor) -> tuple[Any, int]:
    """The `nn.Linear` that gets all the spikes of `layers[0]`, and the layers up to and with it."""
    flattens = len(layers) > 2 and _flattens(layers[1])
    count = 3 if flattens else 2
    if len(layers) < count or not (flattens or x.dim() == 3) or not is_untouched(layers[0]):
        return None, 0
    synapse = layers[count - 1]
    fits = is_plain(synapse, nn.Linear) and synapse.weight.shape[1:] == (x.shape[2:].numel(),)
    return (synapse, count) if fits else (None, 0)


def _read_out(layers: Sequence[Any], x: Tensor, steps: int) -> tuple[Tensor, int]:
    neuron, (synapse, count) = layers[0], _synapse_after(layers, x)
    inner = neuron.neuron if neuron._drops else neuron
    if synapse is None or not (neuron._drops or synapse.weight.shape[0] <= readout.NARROW):
        return x, 0
    if type(inner) not in (LIF, CubaLIF) or not events.has_plain_weights(synapse, nn.Linear, x):
        return x, 0
    dynamics = inner._dynamics(x)
    if cpu.uncovered(x, dynamics):
        return x, 0

    operation: Any = readout.Narrow(steps, dynamics)
    if neuron._drops:
        operation = readout.Listed(steps, dynamics, neuron._slots(x), neuron._share)
    observer = tape.active.tape
    if isinstance(observer, tape.Recorder):
        # A trace needs real spikes, with the output downstream of them. Taking the values from the
        # fused kernel all the same keeps `run(x).output` equal to `net(x)` to the last bit.
        output = synapse(_fire(neuron, x, steps).flatten(2))
        state = neuron._checked_state(observer.states.get(list(observer.traces)[-1]), x)
        with torch.no_grad():
            inputs = cpu.Inputs.of(x, state, dynamics)
            output.data.copy_(*operation(synapse.weight, synapse.bias, *inputs))
        return output, count

    (output,) = operation(synapse.weight, synapse.bias, *cpu.Inputs.of(x, None, dynamics))
    tally, size = operation.tally, steps * x.shape[1:].numel()
    if tally.non_finite:
        _checks.finite(f"The input of {type(neuron).__name__}", x)
    if isinstance(observer, tape.RateMeter):
        lost = x.new_tensor(tally.dropped / size) if neuron._drops else None
        observer.note_rate(neuron, x.new_tensor((tally.fired - tally.dropped) / size), lost)
    return output, count


def _fire(neuron: nn.Module, x: Tensor, steps: int) -> Tensor:
    return neuron(x) if x.shape[0] == steps else neuron(x.squeeze(0), steps=steps)


def _gather(layers: Sequence[Any], x: Tensor, steps: int) -> tuple[Tensor, int]:
    """A `SpikeList` and its synapse on an accelerator, in operations that every device has."""
    synapse, count = _synapse_after(layers, x)
    if synapse is None or isinstance(tape.active.tape, tape.Recorder):
        return x, 0
    return layers[0]._through(synapse, x, steps), count
