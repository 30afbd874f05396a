"""The kernels as the operator `snnkit::neuron`, for `torch.compile` and `torch.export`.

Neither can see through ctypes, and both would unroll the reference loop. The operator picks its
kernel when it runs, so an exported program also works where there is none.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor

from snnkit.backends import dynamics, kernel, triton
from snnkit.backends.cpu import library
from snnkit.backends.cpu import neuron as cpu
from snnkit.backends.dynamics import Dynamics, Result, State
from snnkit.backends.kernel import Inputs, Kernel
from snnkit.backends.operation import Tensors, dense

AVAILABLE = hasattr(torch.library, "custom_op")  # from torch 2.4


def unsupported(neuron: Dynamics, x: Tensor) -> str | None:
    """Why the operator cannot stand for this call, or None if it can."""
    if not AVAILABLE or torch._C._are_functorch_transforms_active():
        return "the operator needs torch 2.4, and no vmap or other transform"
    return kernel.unsupported(neuron, x)


def integrate(x: Tensor, steps: int, state: State | None, neuron: Dynamics, record: bool) -> Result:
    """`reference.integrate`, as one node of a graph."""
    surrogate, parameter = dynamics.surrogate_code(neuron.surrogate)
    tensors = (x, *(state or (None, None, None)), *neuron[:4])
    model = (neuron.reset, neuron.detach_reset, surrogate, parameter)
    return Result(*torch.ops.snnkit.neuron(*tensors, steps, *model, record))


def _reference_backward(
    inputs: Inputs, steps: int, neuron: Dynamics, arriving: Tensors, wanted: Sequence[bool]
) -> Tensors:
    """Plain autograd is switched off inside an operator, but `torch.func` works."""

    def compute(varied: Any) -> Any:
        result = inputs._replace(**varied).on_reference(steps, neuron, record=True)
        return [output for output, gradient in zip(result, arriving) if gradient is not None]

    varied = {name: x for name, x, want in zip(Inputs._fields, inputs, wanted) if want}
    (found,) = torch.func.vjp(compute, varied)[1]([g for g in arriving if g is not None])
    return [found[name].clone() if name in found else None for name in Inputs._fields]


def _kernel(x: Tensor) -> Kernel:
    if x.is_cuda and not triton.problem(x.device, x.dtype):
        return triton.KERNEL
    if x.is_cpu and not library.problem():
        return cpu.KERNEL
    return Kernel(Inputs.on_reference, _reference_backward)


def _unpacked(arguments: Sequence[Any]) -> tuple[Inputs, int, Dynamics]:
    *tensors, steps, reset, detach_reset, code, parameter = arguments
    inputs, kind = Inputs._make(map(dense, tensors)), dynamics.BUILT_IN[code]
    surrogate = kind(*[parameter for _ in kind.__dataclass_fields__])
    return (
        inputs,
        steps,
        Dynamics._make((*inputs[4:], None, reset, detach_reset, surrogate, (), True)),
    )


def _present(tensors: Any) -> list[Tensor]:
    return [tensor.contiguous() for tensor in tensors if tensor is not None]


def _forward(*arguments: Any) -> list[Tensor]:
    *layer, record = arguments
    return _present(_kernel(layer[0]).forward(*_unpacked(layer), record))


def _forward_shapes(x: Tensor, *arguments: Any) -> list[Tensor]:
    steps, *_, record = arguments[len(Inputs._fields) - 1 :]
    return _present(kernel.empty_result(x, steps, record))


def _backward(*arguments: Any) -> list[Tensor]:
    *layer, gz, gu, gi, wanted = arguments
    return _present(_kernel(layer[0]).backward(*_unpacked(layer), (gz, gu, gi), wanted))


def _backward_shapes(*arguments: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x, want in zip(arguments, arguments[-1]) if want]


def _remember(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    ctx.save_for_backward(*inputs[: len(Inputs._fields)])
    ctx.model = inputs[len(Inputs._fields) : -1]


def _differentiate(ctx: Any, arriving: list[Tensor | None]) -> Any:
    gz, gu, gi = [*arriving, None, None][:3]
    wanted = ctx.needs_input_grad[: len(Inputs._fields)]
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


if AVAILABLE:
    _operator = _register("neuron", _forward, _forward_shapes, "bool record")
    _operator.register_autograd(_differentiate, setup_context=_remember)
    _register(
        "neuron_backward",
        _backward,
        _backward_shapes,
        "Tensor? of_spikes, Tensor? of_membrane, Tensor? of_current, bool[] wanted",
    )
