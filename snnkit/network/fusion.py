"""The stages that the CPU kernels can take over. They change only the order of summation.

A stage raises `Unsupported` if its kernel cannot run the input in hand. The next one is then tried.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit.backends import cpu, kernel
from snnkit.backends.cpu import convolution, events, images, linear, lists, readout
from snnkit.backends.cpu.chain import Chain
from snnkit.backends.cpu.events import require
from snnkit.backends.cpu.half import is_native, round_to, rounded
from snnkit.backends.operation import Operation, without_autocast
from snnkit.backends.tracer import Step
from snnkit.network.spike_list import SpikeList
from snnkit.network.stage import Flow, flattens
from snnkit.network.standardize import Standardize
from snnkit.neurons import Neuron, Trace, padding
from snnkit.neurons.recording import Activity, Request
from snnkit.neurons.temporal import takes_request

_DENSE = "the layer is too small or its input too dense for visiting events to pay"


def flatten_layer(flow: Flow, layer: nn.Flatten) -> None:
    """An `nn.Flatten` that turns each sample into a vector. The layer after it sees past it."""
    x, source = flow.take(), flow.source
    require(flattens(layer) and x.dim() > 2)
    flow.put(x.flatten(2))
    flow.done([layer], "torch", "an ordinary layer")
    flow.source = source


def linear_layer(flow: Flow, layer: nn.Linear) -> None:
    """An `nn.Linear`.

    After neurons that it could have been fused with, it sums as the fused kernel would. So
    `run(x).output`, for which the spikes must be kept, equals `net(x)` to the last bit.
    """
    chain = flow.chain(for_synapse=True)
    x, state = chain.x, []
    weight, bias = events.weights(layer, nn.Linear, x, chain.half)
    operation: Operation
    if flow.source is flow.tabulated and len(weight) <= readout.NARROW and x.dim() == 3:
        operation, state = readout.tables(x), [None]
    elif isinstance(flow.source, SpikeList):
        operation = linear.Linear(events.of(x, x.shape[-1])[0])
    else:
        operation = linear.choose(weight, x, _offset(flow, chain, x.shape[-1]))
    chain.add(operation, *state, weight, bias)
    flow.done([layer], "cpu" if operation.description else "torch", operation.description or _DENSE)


def convolution_layer(flow: Flow, layer: nn.Conv2d, pooling: nn.Module | None = None) -> None:
    """An `nn.Conv2d`, and the max pooling after it if that can be fused."""
    chain, window = flow.chain(for_synapse=True), convolution.pooling_window(pooling)
    x, half = chain.x, chain.half
    weight, bias = events.weights(layer, nn.Conv2d, x, half)
    reason = convolution.unsupported(layer, weight, x, window)
    offset = None if reason else _offset(flow, chain, x.shape[2])
    operation = None if reason else convolution.choose(layer, weight, x, window, offset)
    if operation is not None:
        chain.add(operation, weight, bias)
        layers: Any = [layer] if window == convolution.NO_POOLING else [layer, pooling]
        return flow.done(layers, "cpu", operation.description)

    operands: Any = flow.take().flatten(0, 1), weight, bias
    if half is None or is_native(half):
        y = layer._conv_forward(*operands)
    else:  # torch would emulate the format, slowly
        with without_autocast():
            y = layer._conv_forward(*(rounded(half, operand) for operand in operands)).to(half)
    flow.put(y.unflatten(0, x.shape[:2]))
    flow.done([layer], "torch", reason or _DENSE)


def _offset(flow: Flow, chain: Chain, size: int) -> Tensor | None:
    """What a `Standardize` just before has turned zero into, for each of `size` inputs.

    Only inputs that differ from this count as events, so blank pixels still cost nothing.
    """
    if not isinstance(flow.source, Standardize):
        return None
    zero = (-flow.source.mean / flow.source.std).detach().to(chain.x.dtype).reshape(-1, 1)
    if size % len(zero):
        return None
    return round_to(chain.half, zero.expand(-1, size // len(zero)).flatten().contiguous())


def pooling_layer(flow: Flow, layer: nn.MaxPool2d) -> None:
    """An `nn.MaxPool2d(2)` on images with even sides."""
    require(convolution.pooling_window(layer) == (2, 2))
    chain = flow.chain()
    require(chain.x.dim() == 5 and chain.x.shape[3] % 2 == chain.x.shape[4] % 2 == 0)
    chain.add(images.MaxPool(), exact=True)
    flow.done([layer], "cpu", images.MaxPool.description)


def batch_norm_layer(flow: Flow, layer: Any, deferred: bool = False) -> Any:
    """An `nn.BatchNorm2d` in training. It returns each channel's scale and shift.

    A held input stays held, since its statistics are those of one step.
    """
    require(
        layer.training and layer.momentum is not None and _checks.is_exactly(layer, nn.BatchNorm2d)
    )
    chain, operation = flow.chain(), images.BatchNorm(layer.eps, deferred)
    x, tensors = chain.x, (layer.weight, layer.bias, layer.running_mean, layer.running_var)
    require(x.dim() == 5 and x.shape[3:].numel() >= 4)
    like = x.shape[2:3], x.dtype, x.device
    require(all(t is not None and (t.shape, t.dtype, t.device) == like for t in tensors))
    chain.add(operation, layer.weight, layer.bias)
    (mean, variance, _, _), count = operation.statistics, flow.steps * x[0, :, 0].numel()
    layer.running_mean.lerp_(mean, layer.momentum)
    layer.running_var.lerp_(variance * (count / (count - 1)), layer.momentum)
    layer.num_batches_tracked += 1
    flow.done([layer], "cpu", operation.description)
    return operation.statistics[2:]


def batch_norm_and_neurons(flow: Flow, norm: nn.BatchNorm2d, layer: Neuron) -> None:
    """The same, but the neurons apply the scale and the shift as they read their input."""
    require(norm.training and flow.request.record != "traces" and not flow.chain().half)
    step = _step_of(flow, layer)
    require(step.rests_at_zero and not step.feedback)
    _add_neurons(flow, layer, step, batch_norm_layer(flow, norm, deferred=True))


def neuron_layer(flow: Flow, layer: Neuron) -> None:
    """A layer of neurons, unless all its fields are to be recorded."""
    step, request = _step_of(flow, layer), flow.request
    if request.record == "traces":
        require(request.brief and {None, flow.chain().x.dtype}.issuperset(step.dtypes))
    _add_neurons(flow, layer, step)


def _step_of(flow: Flow, layer: Neuron) -> Step:
    """The traced step of neurons that can join the chain."""
    require(takes_request(layer) and not isinstance(layer, SpikeList))
    x = flow.chain().x
    require(x.dim() >= 3)
    step: Any = backends.choose(layer, x, flow.steps).step
    require(step is not None and step.graph.output in step.graph.differentiable)
    if not step.rests_at_zero:
        flow.take()  # its first state may depend on its input, which autograd must then see
    tabulated = step.graph.fires and not (step.feedback and x.shape[2] < readout.WORTH_TABLES)
    flow.tabulated = layer if tabulated else None
    return step


def _add_neurons(flow: Flow, layer: Neuron, step: Step, scaling: Tensor | None = None) -> None:
    chain, request = flow.chain(), flow.request
    x, traced = chain.x, request.record == "traces"
    neurons = kernel.Layer.of(layer, step, x, flow.steps, request.take_state(layer))
    operation, inputs = cpu.operation(step, neurons)
    last = [x.new_zeros(x.shape[1:]) for _ in neurons.state] if traced else []
    operation.scaling = scaling
    operation.last = [field if k in step.graph.carried else None for k, field in enumerate(last)]
    chain.add(operation, *inputs[1:], exact=step.graph.fires)
    if not operation.finite:
        _checks.finite(f"The input of {type(layer).__name__}", operation.scaled(x))
    flow.done([layer], "cpu", operation.description)

    spikes = None if getattr(step.dtypes, "spikes", True) is None else chain.x
    if request.record == "rates":
        rate = None if spikes is None else padding.mean(spikes)
        flow.recorded.append((layer, Activity(rate, steps=flow.steps)))
    elif traced:
        if step.feedback:
            last[step.feedback.field].copy_(chain.x[-1])
        fields = iter(last)
        state = step.dtypes._make([dtype and next(fields) for dtype in step.dtypes])
        flow.recorded.append((layer, Trace(chain.x, state, spikes)))


def neurons_and_readout(flow: Flow, layer: Neuron, *after: Any) -> None:
    """Neurons that fire, and a narrow `nn.Linear` after them or after an `nn.Flatten`."""
    require(after[-1].out_features <= readout.NARROW and not _needs_spikes(flow))
    step, chain = _step_of(flow, layer), flow.chain()
    require(step.graph.fires and not step.feedback and not flow.casts())
    x, weights = chain.x, events.weights(after[-1], nn.Linear, _flat(chain.x, after), chain.half)
    neurons = kernel.Layer.of(layer, step, x, flow.steps, None)
    operation = readout.Narrow(neurons)
    chain.add(operation, *neurons.tensors[1:], *weights)
    if operation.counts.non_finite:
        _checks.finite(f"The input of {type(layer).__name__}", x)
    flow.done([layer, *after], "cpu", operation.description)
    if flow.request.record == "rates":
        rate = operation.counts.fired / (flow.steps * x.shape[1:].numel())
        flow.recorded.append((layer, Activity(rate, steps=flow.steps)))


def lists_and_linear(flow: Flow, layer: SpikeList, *after: Any) -> None:
    """A `SpikeList`, and an `nn.Linear` of any width that follows its lists."""
    x, synapse = flow.take(), after[-1]
    require(takes_request(layer) and _flat(x, after).shape[2] == synapse.in_features)
    if _checks.is_readable(x):
        require(not _needs_spikes(flow) and not flow.chain().half)
        weights = events.weights(synapse, nn.Linear, _flat(x, after))
        zeros, activity, listing = layer.fused(flow.take(), flow.steps)
        (output,) = lists.FromLists(listing.passed, listing.listed)(zeros, *weights)
    else:  # on an accelerator
        require(flow.request.record in ("nothing", "rates"))
        require(events.computes_as(synapse, nn.Linear))
        output, activity = layer.through(*_checks.weights_of(synapse), x, flow.steps)
    flow.put(output)
    flow.done([layer, *after], "cpu", lists.FromLists.description)
    if flow.request.record == "rates":
        flow.recorded.append((layer, activity))


def _needs_spikes(flow: Flow) -> bool:
    """Whether more must be recorded of the spikes than their number."""
    return flow.request.record == "traces" or (flow.request.record == "rates" and padding.present())


def _flat(x: Tensor, after: tuple[nn.Module, ...]) -> Tensor:
    """`x` as the `[T, B, N]` that the last of the layers `after` gets."""
    if len(after) == 1:
        require(x.dim() == 3)
        return x
    require(flattens(after[0]) and x.dim() >= 3)
    return x.flatten(2)


def visits_events(layer: Any, x: Tensor, pooled: bool = False) -> bool:
    """Whether a synapse visits only the events of `x`, `[T * B, ...]`, which a neuron fired."""
    flow: Any = Flow(layer, x.unsqueeze(0), 1, Request("plan"))
    with torch.no_grad(), suppress(events.Unsupported):
        if isinstance(layer, nn.Conv2d):
            convolution_layer(flow, layer, nn.MaxPool2d(2) if pooled else None)
        elif layer.out_features > readout.NARROW:
            linear_layer(flow, layer)
    return any(choice.reason == events.VISITED for _, choice in flow.recorded)
