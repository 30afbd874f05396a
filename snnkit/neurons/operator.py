"""The operator `snnkit::sequence`: a traced step over time, for `torch.compile` and `export`.

It picks its kernel when it runs, so an exported program also works where there is none.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit import backends
from snnkit.backends import registered
from snnkit.backends.kernel import Layer, by_field, without_gaps
from snnkit.backends.operation import Tensors, all_dense
from snnkit.backends.tracer import Feedback, Step
from snnkit.functional.surrogate import BUILT_IN
from snnkit.neurons import base
from snnkit.neurons.lif import LIF, CubaLIF
from snnkit.neurons.state import State


def _layer(*arguments: Any) -> tuple[Step, Layer, Any]:
    """The step, the layer, and the back end that can run them or None."""
    x, state, settings, weight, bias, text, steps = arguments
    graph, numbers, field = registered.from_text(text)
    shape, fixed = x.shape[1:], graph.settings - graph.sequences
    sizes = [
        s.shape for s in (*state, *(s.expand(shape) for s in settings[:fixed]), *settings[fixed:])
    ]
    right = [shape] * (len(state) + fixed) + [(steps, *shape)] * graph.sequences
    if sizes != right or len(x) not in (1, steps) or len(state) > graph.fields:
        raise ValueError(f"This program's neuron was not exported for an input of {list(x.shape)}.")
    feedback = None if field is None else Feedback(field, weight, bias)
    step = Step(graph, settings[:fixed], numbers, feedback=feedback)
    fields = [value.to(x) for value in state] + [None] * (graph.fields - len(state))
    layer = Layer(graph, numbers, steps, x, fields, [without_gaps(s, x) for s in settings])
    return step, layer, backends.for_step(step, x, steps)


def _fields(step: Step, layer: Layer, backend: Any, record: bool) -> Tensors:
    if backend is not None:
        return backend.run(step, layer, record)
    if step.feedback is None:
        return layer.interpret()
    field, weight, bias = step.feedback
    first: Any = torch.zeros_like(layer.x[0]) if layer.state[field] is None else layer.state[field]
    return layer.interpret(lambda last: F.linear(first if last is None else last, weight, bias))


def _forward(*arguments: Any) -> list[Any]:
    (step, layer, backend), record = _layer(*arguments[:-1]), arguments[-1]
    fields = _fields(step, layer, backend, record)
    return list(fields) if record else [fields[step.graph.output]]


def _forward_shapes(x: Tensor, *arguments: Any) -> list[Tensor]:
    *_, text, steps, record = arguments
    count = registered.from_text(text)[0].fields if record else 1
    return [x.new_empty((steps, *x.shape[1:])) for _ in range(count)]


def _flat(x: Any, state: Any, settings: Any, weight: Any, bias: Any) -> list[Any]:
    return [x, *state, *settings, weight, bias]


def _nested(flat: Sequence[Any], fields: int) -> tuple[Any, ...]:
    return flat[0], list(flat[1 : 1 + fields]), list(flat[1 + fields : -2]), flat[-2], flat[-1]


def _backward(*arguments: Any) -> list[Tensor]:
    """The wanted gradients of the flattened tensors."""
    *tensors, text, steps, record, given, wanted = arguments
    flat, (step, layer, backend) = _flat(*tensors), _layer(*tensors, text, steps)
    fields, count = range(step.graph.fields), len(tensors[1])
    grad_outputs = by_field(step.graph, given)
    same = all(a is b for a, b in zip(layer.settings, tensors[2]))
    if backend is not None and step.feedback is None and same and not count:
        asked = [wanted[0], *(False for _ in fields), *wanted[1:-2]]
        found = backend.backward(layer.with_tensors(all_dense(layer.tensors)), grad_outputs, asked)
        return [g for g, want in zip(found, asked) if want]

    with torch.inference_mode(False):  # which also gives an operator autograd back
        flat = [x if x is None else x.detach().requires_grad_(w) for x, w in zip(flat, wanted)]
        outputs = _fields(*_layer(*_nested(flat, count), text, steps), record)
        pairs = zip(outputs, grad_outputs)
        loss = sum((y * g).sum() for y, g in pairs if y is not None and g is not None)
        sources = [x for x, want in zip(flat, wanted) if want]
        if not (isinstance(loss, Tensor) and loss.requires_grad):
            return [x.new_zeros(x.shape) for x in sources]
        found = torch.autograd.grad(loss, sources, allow_unused=True, materialize_grads=True)
    return [g.clone(memory_format=torch.contiguous_format) for g in found]


def _backward_shapes(*arguments: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x, want in zip(_flat(*arguments[:5]), arguments[-1]) if want]


def _remember(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    flat = _flat(*inputs[:5])
    ctx.save_for_backward(*flat)
    ctx.fields, ctx.options = len(inputs[1]), inputs[5:]
    ctx.wanted = [x is not None and x.requires_grad for x in flat]


def _differentiate(ctx: Any, grad_outputs: list[Tensor]) -> Any:
    tensors = _nested(ctx.saved_tensors, ctx.fields)
    found = iter(
        torch.ops.snnkit.sequence_backward(*tensors, *ctx.options, grad_outputs, ctx.wanted)
    )
    gradients = [next(found) if want else None for want in ctx.wanted]
    return *_nested(gradients, ctx.fields), None, None, None


def _register(name: str, compute: Any, shapes: Any, more_arguments: str = "") -> Any:
    schema = (
        "(Tensor x, Tensor[] state, Tensor[] settings, Tensor? weight, Tensor? bias, str step, "
        f"SymInt steps, bool record{more_arguments}) -> Tensor[]"
    )
    operator = torch.library.custom_op(f"snnkit::{name}", compute, mutates_args=(), schema=schema)
    operator.register_fake(shapes)
    return operator


class _Stored(base.Neuron):
    """A LIF or CubaLIF as programs that were exported by 0.1.0 and 0.2.0 hold it."""

    initial_state = LIF.initial_state

    def setting(self, name: str, x: Tensor) -> Tensor:
        return getattr(self, name)

    def with_feedback(self, x: Tensor, spikes: Tensor) -> Tensor:
        return x if self.self_weight is None else x + self.self_weight * spikes

    def update(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        return (LIF if self.alpha is None else CubaLIF).update(self, x, state)  # type: ignore[arg-type]


def _stored(x: Tensor, *arguments: Any) -> list[Any]:
    """Their operator, `snnkit::neuron`."""
    *state, alpha, beta, threshold, weight, steps, reset, detach, code, parameter, record = (
        arguments
    )
    neuron, kind = _Stored(), BUILT_IN[code]
    vars(neuron).update(alpha=alpha, beta=beta, threshold=threshold, self_weight=weight)
    neuron.surrogate = kind(*[parameter for _ in kind.__dataclass_fields__])
    neuron.reset, neuron.detach_reset = reset, detach
    trace, _ = base.integrate(neuron, x, steps, None if state[0] is None else State(*state), record)
    return [trace.output, trace.membrane, trace.current] if record else [trace.output]


if registered.AVAILABLE:
    _operator = _register("sequence", _forward, _forward_shapes)
    _operator.register_autograd(_differentiate, setup_context=_remember)
    _register(
        "sequence_backward", _backward, _backward_shapes, ", Tensor[] grad_outputs, bool[] wanted"
    )
    torch.library.define(
        "snnkit::neuron",
        "(Tensor x, Tensor? membrane, Tensor? current, Tensor? spikes, Tensor? alpha, Tensor beta, "
        "Tensor threshold, Tensor? self_weight, SymInt steps, str reset, bool detach_reset, "
        "int surrogate, float parameter, bool record) -> Tensor[]",
    )
    torch.library.impl("snnkit::neuron", "CompositeImplicitAutograd", _stored)
