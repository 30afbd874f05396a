"""Stages that the CPU kernels can take over. They change only the order of summation.

Each asks its kernel whether it can run this input, and otherwise calls its layers one by one.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit.backends import Choice, kernel
from snnkit.backends.cpu import convolution, linear, readout
from snnkit.backends.tracer import Step
from snnkit.network.spike_list import SpikeList, ranked_field
from snnkit.network.stage import Layer, Outcome, Stage, run_stages
from snnkit.neurons import Neuron, base
from snnkit.neurons.recording import Activity, Recorded, Request

_DENSE = "the layer is too small or its input too dense for visiting events to pay"


class Linear(NamedTuple):
    """An `nn.Linear`."""

    layer: nn.Linear

    def run(self, x: Tensor, steps: int, request: Request) -> Outcome:
        layer = self.layer
        reason = backends.synapses_unsupported() or linear.unsupported(layer, x)
        operation = None if reason else linear.choose(layer, x)
        if operation is None:
            return Layer(layer, reason or _DENSE).run(x, steps, request)
        (output,) = operation(x, layer.weight, layer.bias)
        return Outcome(output, steps, _planned([layer], operation.description, request))


class Convolution(NamedTuple):
    """An `nn.Conv2d`, and the max pooling after it if there is one."""

    layer: nn.Conv2d
    pooling: nn.Module | None

    def run(self, x: Tensor, steps: int, request: Request) -> Outcome:
        layer, window = self.layer, convolution.pooling_window(self.pooling)
        layers = [layer] if self.pooling is None else [layer, self.pooling]
        reason = backends.synapses_unsupported() or convolution.unsupported(layer, x, window)
        operation = None if reason else convolution.choose(layer, x, window)
        if operation is None:
            return run_stages([Layer(one, reason or _DENSE) for one in layers], x, steps, request)
        (output,) = operation(x, layer.weight, layer.bias)
        return Outcome(output, steps, _planned(layers, operation.description, request))


class Readout(NamedTuple):
    """A neuron and a narrow `nn.Linear`, or a `SpikeList` and any, perhaps with a Flatten."""

    neuron: Neuron
    between: list[nn.Module]
    synapse: nn.Linear

    def run(self, x: Tensor, steps: int, request: Request) -> Outcome:
        neuron, synapse = self.neuron, self.synapse
        lists = neuron if isinstance(neuron, SpikeList) else None
        fits = x.dim() == 3 or (x.dim() > 3 and bool(self.between))
        if not fits or synapse.weight.shape[1:] != (x.shape[2:].numel(),):
            return self._apart(x, steps, request)
        if lists and not _checks.is_readable(x) and request.record in ("nothing", "rates"):
            output, activity = lists.through(synapse, x, steps)
            return Outcome(output, steps, [(lists, activity)] if request.record == "rates" else [])
        if backends.synapses_unsupported() or linear.unsupported(synapse, x.flatten(2)):
            return self._apart(x, steps, request)
        inner = lists.neuron if lists else neuron
        step = base.choose(inner, x, steps).step
        if not isinstance(step, Step) or readout.unsupported(step):
            return self._apart(x, steps, request)

        if request.record == "traces":
            # A trace needs the spikes themselves. Summing them as the fused kernel does keeps
            # `run(x).output` equal to `net(x)` to the last bit.
            spikes, steps, recorded = Layer(neuron).run(x, steps, request)
            product = linear.by_events if lists else readout.by_tables
            return Outcome(product(spikes.flatten(2), synapse), steps, recorded)

        layer = kernel.Layer.of(inner, step, x, steps, None)
        operation: readout.Narrow | readout.Listed = readout.Narrow(layer)
        if lists:
            field = ranked_field([name for name, dtype in step.dtypes._asdict().items() if dtype])
            threshold = kernel.without_gaps(lists.threshold_for(x[0]), x)
            operation = readout.Listed(layer, lists.slots(x), lists.share, field, threshold)
        output, *excess = operation(synapse.weight, synapse.bias, *layer.tensors)
        tally, size = operation.tally, steps * x.shape[1:].numel()
        if tally.non_finite:
            _checks.finite(f"The input of {type(neuron).__name__}", x)
        if request.record == "rates":
            dropped = x.new_tensor(tally.dropped / size) if lists else None
            rate = x.new_tensor((tally.fired - tally.dropped) / size)
            overflow = lists.overflow(excess[0], x, steps) if lists else None
            return Outcome(output, steps, [(neuron, Activity(rate, dropped, overflow))])
        layers = [neuron, *self.between, synapse]
        return Outcome(output, steps, _planned(layers, operation.description, request))

    def _apart(self, x: Tensor, steps: int, request: Request) -> Outcome:
        stages: list[Stage] = [Layer(layer) for layer in (self.neuron, *self.between)]
        return run_stages([*stages, Linear(self.synapse)], x, steps, request)


def _planned(layers: Sequence[nn.Module], reason: str, request: Request) -> Recorded:
    """What `explain` is told of layers that share a CPU kernel."""
    choice = Choice("cpu", reason)
    return [(layer, choice) for layer in layers] if request.record == "plan" else []


def visits_events(layer: nn.Module, x: Tensor, pooled: bool = False) -> bool:
    """Whether a synapse visits only the events of `x`, `[T * B, ...]`, which a neuron fired."""
    if backends.synapses_unsupported():
        return False
    if isinstance(layer, nn.Linear):
        wide = layer.out_features > readout.NARROW and not linear.unsupported(layer, x)
        return wide and type(linear.choose(layer, x)) is linear.Linear
    assert isinstance(layer, nn.Conv2d)
    x, window = x.unsqueeze(0), (2, 2) if pooled else convolution.NO_POOLING
    supported = not convolution.unsupported(layer, x, window)
    return supported and convolution.choose(layer, x, window) is not None
