"""The operator `snnkit::neuron`: LIF or CubaLIF over a sequence, for `torch.compile` and `export`.

It picks its kernel when it runs, so an exported program also works where there is none.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor

from snnkit import backends
from snnkit.backends import dynamics, registered
from snnkit.backends.kernel import Layer
from snnkit.backends.operation import Tensors
from snnkit.neurons.built_in import traced_example
from snnkit.neurons.lif import LIF, CubaLIF

_SETTINGS = ("alpha", "beta", "threshold", "recurrent")
_TENSORS = 8  # the input, three fields of the state, and the settings


def _layer(arguments: Sequence[Any]) -> tuple[Layer, Any, list[int]]:
    """The layer, the back end with its passes or None, and where its tensors are in `arguments`."""
    x, (steps, reset, detach_reset, code, parameter) = arguments[0], arguments[_TENSORS:]
    names = tuple(name for name, value in zip(_SETTINGS, arguments[4:]) if value is not None)
    shape = dynamics.SURROGATES[code]
    surrogate = shape(*[parameter for _ in shape.__dataclass_fields__])
    kind = CubaLIF if "alpha" in names else LIF
    neuron, step, order = traced_example(kind, names, reset, detach_reset, surrogate, x.dtype)
    places = [0, 1, 2, 3, *(4 + _SETTINGS.index(name) for name in order)]
    layer = Layer(step.graph, step.numbers, steps, x, (), ())
    passes = backends.PASSES.get(backends.choose(neuron, x, steps, lambda _: step).backend)
    return layer.with_tensors([arguments[place] for place in places]), passes, places


def _forward(*arguments: Any) -> list[Tensor]:
    layer, passes, _ = _layer(arguments[:-1])
    record = arguments[-1]
    membrane, current, spikes = passes.forward(layer, record) if passes else layer.plain()
    return [spikes, membrane, current] if record else [spikes]


def _forward_shapes(x: Tensor, *arguments: Any) -> list[Tensor]:
    steps, *_, record = arguments[_TENSORS - 1 :]
    return [x.new_empty((steps, *x.shape[1:])) for _ in range(3 if record else 1)]


def _plain_backward(layer: Layer, arriving: Tensors, wanted: Sequence[bool]) -> Tensors:
    """Plain autograd is switched off inside an operator, but `torch.func` works."""

    def compute(varied: dict[int, Tensor]) -> list[Tensor]:
        fields = layer.with_tensors([varied.get(n, x) for n, x in enumerate(layer.tensors)]).plain()
        return [field for field, gradient in zip(fields, arriving) if gradient is not None]

    varied = {n: x for n, x in enumerate(layer.tensors) if wanted[n]}
    (found,) = torch.func.vjp(compute, varied)[1]([g for g in arriving if g is not None])
    return [found[n].clone() if n in found else None for n in range(len(wanted))]


def _backward(*arguments: Any) -> list[Tensor]:
    *given, of_spikes, of_membrane, of_current, wanted = arguments
    layer, passes, places = _layer(given)
    backward = passes.backward if passes else _plain_backward
    found = backward(layer, (of_membrane, of_current, of_spikes), [wanted[n] for n in places])
    return [g.contiguous() for _, g in sorted(zip(places, found)) if g is not None]


def _backward_shapes(*arguments: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x, want in zip(arguments, arguments[-1]) if want]


def _remember(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    ctx.save_for_backward(*inputs[:_TENSORS])
    ctx.model = inputs[_TENSORS:-1]


def _differentiate(ctx: Any, arriving: list[Tensor | None]) -> Any:
    gz, gu, gi = [*arriving, None, None][:3]
    wanted = ctx.needs_input_grad[:_TENSORS]
    found = iter(
        torch.ops.snnkit.neuron_backward(*ctx.saved_tensors, *ctx.model, gz, gu, gi, wanted)
    )
    return tuple(next(found) if want else None for want in ctx.needs_input_grad)


def _register(name: str, compute: Any, shapes: Any, last_arguments: str) -> Any:
    schema = (
        "(Tensor x, Tensor? membrane, Tensor? current, Tensor? spikes, Tensor? alpha, Tensor beta, "
        "Tensor threshold, Tensor? self_weight, SymInt steps, str reset, bool detach_reset, "
        f"int surrogate, float parameter, {last_arguments}) -> Tensor[]"
    )
    operator = torch.library.custom_op(f"snnkit::{name}", compute, mutates_args=(), schema=schema)
    operator.register_fake(shapes)
    return operator


if registered.AVAILABLE:
    _operator = _register("neuron", _forward, _forward_shapes, "bool record")
    _operator.register_autograd(_differentiate, setup_context=_remember)
    _register(
        "neuron_backward",
        _backward,
        _backward_shapes,
        "Tensor? of_spikes, Tensor? of_membrane, Tensor? of_current, bool[] wanted",
    )
