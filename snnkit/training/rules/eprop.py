"""E-prop (Bellec et al., 2020), with eligibility traces derived from the neuron's traced step.

A trace is the derivative of one field of a neuron's state by one of that neuron's own weights.
The chain rule carries it forwards over a block of steps:

    trace after = d after / d before * trace before + sum over t of d after / d input[t] * pre[t]

With the recurrent spikes held fixed, no neuron of a layer depends on another. So one backward pass
from the sum of a field gives every neuron's own derivatives at once, on the neuron's own kernel.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, NamedTuple, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks
from snnkit.backends import PASSES, interpreter, kernel, tracer
from snnkit.backends.reference import AnyState
from snnkit.backends.tracer import Feedback, Step
from snnkit.network import PerStep, SpikeList
from snnkit.neurons import Neuron, Temporal
from snnkit.neurons.base import choose
from snnkit.training.rules.layers import chain, is_dense
from snnkit.training.rules.truncated import LossFunction, window_loss


@dataclass(frozen=True)
class EProp:
    """Learn from eligibility traces, which run forwards in time. `rule="eprop"` means `EProp()`.

    The gradient is BPTT's without two kinds of path: those through a recurrent synapse, and those
    through the memory of a later layer, unless that is a last one which does not fire. The traces
    advance `block` steps at a time, which changes the speed and the memory but not the result.

    >>> net = sk.models.rsnn(16, input_shape=(12,), classes=9)
    >>> sk.Trainer(net, sk.datasets.load("vowels"), readout="last", rule=EProp(8)).step()["step"]
    1
    """

    block: int = 100

    def __post_init__(self) -> None:
        object.__setattr__(self, "block", _checks.whole_number("block", self.block))

    def __call__(self, net: Temporal, x: Tensor, loss: LossFunction) -> Tensor:
        stages = _stages(net)
        layers = [stage for stage in stages if isinstance(stage, _Layer)]
        loss_of, outputs = window_loss(net, x, loss, self.block), []
        for start in range(0, len(x), self.block):
            output = x[start : start + self.block]
            for stage in stages:
                output = stage(output)
            part = loss_of(output, start)
            if part is not None:
                part.backward(retain_graph=True)  # for what happened within this block
                for layer in layers:
                    layer.credit_the_past()
            if start + self.block < len(x):
                _advance_traces(layers)
            outputs.append(output.detach())
        return torch.cat(outputs)


def _stages(net: nn.Module) -> list[Callable[[Tensor], Tensor]]:
    """Each neuron with the dense synapse before it, and the ordinary layers in between."""
    stages: list[Callable[[Tensor], Tensor]] = []
    waiting: list[nn.Module] = []
    layers = chain(net, "e-prop")
    if any(isinstance(part, nn.modules.batchnorm._BatchNorm) for part in net.modules()):
        raise ValueError(
            "e-prop follows each sample on its own, but BatchNorm mixes samples and steps. Use "
            "Standardize in its place, or train with rules.Truncated or 'bptt'."
        )
    last = max((n for n, layer in enumerate(layers) if isinstance(layer, Neuron)), default=None)
    for number, layer in enumerate(layers):
        if not isinstance(layer, Neuron):
            waiting.append(layer)
            continue
        synapse: Any = waiting.pop() if waiting and is_dense(waiting[-1]) else None
        for other in waiting:
            if any(weight.requires_grad for weight in other.parameters()):
                raise ValueError(
                    "e-prop keeps traces for a plain nn.Linear right before a neuron, but "
                    f"a {type(other).__name__} before this {type(layer).__name__} learns too. "
                    "Freeze it with requires_grad_(False), or use rules.Truncated or 'bptt'."
                )
        stages += [*map(PerStep, waiting), _Layer(synapse, layer, is_last=number == last)]
        waiting = []
    return [*stages, *map(PerStep, waiting)]


def _advance_traces(layers: list[_Layer]) -> None:
    """Move the traces to the end of the block. A read-out's fields remember every layer below."""
    learning = [layer for layer in layers if layer.learned]
    fields = [(field, [layer]) for layer in learning for field in layer.own]
    below = [layer for layer in learning if layer is not layers[-1]]
    if below and layers[-1].reads_out:
        outputs = range(layers[-1].input.shape[2:].numel())
        fields += [(own._replace(output=k), below) for own in layers[-1].own for k in outputs]
    traces: dict[_Layer, dict[_Field, Tensor]] = {layer: {} for layer in layers}
    for field, reached in fields:  # one backward pass serves all the layers that it reaches
        by = [tensor for layer in reached for tensor in layer.sources(field)]
        derivatives = dict(zip(by, _derivatives(field.after(), by)))
        for layer in reached:
            traces[layer][field] = layer.next_trace(field, derivatives)
    for layer in layers:
        layer.traces = traces[layer]


class _Field(NamedTuple):
    """What a trace is the derivative of: a field of its own neuron, or of one read-out neuron."""

    layer: _Layer
    number: int
    output: int | None = None

    def after(self) -> Tensor:
        """Its sum at the end of the block."""
        values = self.layer.fields[self.number][-1]
        return (values if self.output is None else values.flatten(1)[:, self.output]).sum()

    def before(self) -> Tensor:
        """The whole field at the start of the block."""
        return self.layer.before[self.number]

    def beside(self, gradient: Tensor, trace: Tensor) -> Tensor:
        """Its part of a gradient of the whole field, shaped to multiply `trace`."""
        if self.output is None:
            return gradient.unsqueeze(-1)
        return gradient.flatten(1)[:, self.output].reshape(-1, *[1] * (trace.dim() - 1))


class _Layer:
    """A layer of neurons, and their traces `[B, N, columns]`.

    The columns belong to the tensors in `learned`, each `[N, its columns]` or broadcast to that:
    the weights and biases, then the settings, then any learned part of the state at rest.
    """

    def __init__(self, synapse: nn.Linear | None, neuron: Neuron, is_last: bool) -> None:
        self.synapse, self.neuron, self.is_last = synapse, neuron, is_last
        self.state: AnyState = None
        self.rest: dict[int, Tensor] = {}
        self.traces: dict[_Field, Tensor] = {}

    def __call__(self, pre: Tensor) -> Tensor:
        """Run a block, and keep a graph of it that has only the paths which e-prop follows."""
        x = pre.detach() if self.synapse is None else self.synapse(pre.detach())
        with torch.no_grad():
            ran = self.neuron.run(x, self.state)
        backend, step = self._step(x)
        graph, layer = step.graph, self._unlooped(step, x, pre.detach(), ran.output)
        self.state, self.reads_out = ran.state, self.is_last and not graph.fires

        below = None  # zeros, through which the learning signal goes on to the layers below
        if pre.requires_grad:
            below = pre - pre.detach()
            below = below if self.synapse is None else F.linear(below, self.synapse.weight.detach())
        if below is not None and self.reads_out:
            layer = layer._replace(x=layer.x + below)
        self.input = layer.x.requires_grad_()
        if backend in PASSES:
            self.fields = PASSES[backend].run(step._replace(feedback=None), layer, True)
        else:
            self.fields = layer.interpret()
        output = self.fields[graph.output]
        if below is not None and not self.reads_out:  # within each step, and not through time
            past = [torch.cat([a[None], b[:-1]]).detach() for a, b in zip(self.before, self.fields)]
            fixed = [setting.detach() for setting in layer.settings]
            now = interpreter.step(graph, layer.x.detach() + below, past, fixed, step.numbers)
            output = output + now[graph.output]
        return ran.output + (output - output.detach())

    def _unlooped(self, step: Step, x: Tensor, pre: Tensor, output: Tensor) -> kernel.Layer:
        """The block again, with its known `output` as one more input. Note what learns in it."""
        layer, graph = kernel.Layer.of(self.neuron, step, x, len(x), self.state), step.graph
        state = [torch.zeros_like(x[0]) if value is None else value for value in layer.state]
        carried = [n for n in range(graph.fields) if graph.backward.results[1 + n] is not None]
        self.own = [_Field(self, n) for n in carried]
        self.before = [value.detach().requires_grad_(n in carried) for n, value in enumerate(state)]
        if self.state is None:
            self.rest = {n: state[n] for n in carried if state[n].requires_grad}

        inputs = [] if self.synapse is None else _weighted(self.synapse, pre)
        if step.feedback:
            fed_back = torch.cat([state[step.feedback.field][None].detach(), output[:-1]])
            x = x + F.linear(fed_back, step.feedback.weight, step.feedback.bias)
            inputs += _weighted(step.feedback, fed_back)
        self.pre = torch.cat([x[..., :0].detach(), *(values for _, values in inputs)], -1)
        # Each neuron and sample gets its own copy of a setting, and so its own derivative.
        settings = [s.expand_as(x[0]) if s.requires_grad else s for s in layer.settings]
        self.settings = [s for s in settings if s.requires_grad]
        self.learned = [weight for weight, _ in inputs]
        self.learned += [s[..., None] for s in (*self.settings, *self.rest.values())]

        columns = sum(tensor.shape[-1] for tensor in self.learned)
        for column, n in enumerate(self.rest if self.state is None else (), -len(self.rest)):
            trace = self.traces[_Field(self, n)] = x.new_zeros(*x.shape[1:], columns)
            trace[..., column] = 1  # at first, a field is its own resting value
        return layer._replace(x=x, state=self.before, settings=settings)

    def _step(self, x: Tensor) -> tuple[str, Step]:
        choice = choose(self.neuron, x, len(x))
        step = choice.step if isinstance(choice.step, Step) else tracer.trace(self.neuron, x)
        if isinstance(self.neuron, SpikeList):
            step = "its neurons compete for the slots of a list"
        elif isinstance(step, Step) and step.graph.sequences:
            step = "it draws random numbers, which a second pass over a block would not repeat"
        if isinstance(step, str):
            raise ValueError(
                f"e-prop derives its traces from a neuron's compiled step, but this "
                f"{type(self.neuron).__name__} has none to use: {step}. Use rules.Truncated or "
                "'bptt'."
            )
        return choice.backend, step

    def credit_the_past(self) -> None:
        """Add the learning signal at the start of the block, times the traces, to the gradients."""
        total = None
        for field, trace in self.traces.items():
            signal = field.before().grad
            if signal is not None:
                signal = field.beside(signal, trace)
                total = signal * trace if total is None else total.addcmul_(signal, trace)
        if total is not None:
            parts = total.split([tensor.shape[-1] for tensor in self.learned], -1)
            gradients = [part.sum_to_size(of.shape) for part, of in zip(parts, self.learned)]
            torch.autograd.backward(self.learned, gradients, retain_graph=True)

    def _past(self, field: _Field) -> list[_Field]:
        return [other for other in self.traces if other.output in (None, field.output)]

    def sources(self, field: _Field) -> list[Tensor]:
        """What `next_trace` needs the derivatives of `field` by."""
        return [self.input, *self.settings, *(other.before() for other in self._past(field))]

    def next_trace(self, field: _Field, by: dict[Tensor, Tensor]) -> Tensor:
        """The trace of `field` at the end of the block."""
        trace = torch.einsum("t...n,t...i->...ni", by[self.input], self.pre)
        columns = [*(by[s] for s in self.settings), *map(torch.zeros_like, self.rest.values())]
        trace = torch.cat([trace, torch.stack(columns, -1)], -1) if columns else trace
        for other in self._past(field):
            trace.addcmul_(other.beside(by[other.before()], trace), self.traces[other])
        return trace


def _weighted(synapse: nn.Linear | Feedback, pre: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The weight and the bias as `[N, I]`, if they learn, each with what it multiplies."""
    pairs = [(synapse.weight, pre)]
    if synapse.bias is not None:
        pairs.append((synapse.bias[:, None], torch.ones_like(pre[..., :1])))
    return [(weight, values) for weight, values in pairs if weight.requires_grad]


def _derivatives(value: Tensor, by: Sequence[Tensor]) -> list[Tensor]:
    """d value / d each tensor, which is zero where it does not depend on one."""
    found: Sequence[Tensor | None] = [None] * len(by)
    if value.requires_grad:
        found = torch.autograd.grad(value, by, retain_graph=True, allow_unused=True)
    return [torch.zeros_like(x) if g is None else g for g, x in zip(found, by)]
