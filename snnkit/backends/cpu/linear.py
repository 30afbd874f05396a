"""An `nn.Linear` whose forward product and weight gradient visit only the events in its input."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit.backends.cpu import abi, events, library
from snnkit.backends.cpu.events import Events
from snnkit.backends.cpu.half import FORMATS, Half, is_native
from snnkit.backends.operation import (
    Operation,
    Tensors,
    addresses,
    dense,
    empty,
    empty_gradients,
    without_autocast,
)


def event_limit(rows: int, weight: Tensor) -> float:
    """The number of events up to which visiting them beats the dense product.

    Costs are in multiply-adds of a dense product, and were fitted to measurements once.
    """
    outputs, inputs = weight.shape
    overhead = 4.5e6 + 12 * inputs * outputs + rows * (4 * inputs + 16 * outputs)
    return (rows * inputs * outputs - overhead) / (2.2 * outputs + 150)


def has_few_rows(rows: int, weight: Tensor) -> bool:
    """Whether a dense product would spend its time moving the weights."""
    return rows <= 16 and weight.numel() >= 100_000


def choose(weight: Tensor, x: Tensor, offset: Tensor | None = None) -> Operation:
    """The quickest operation for this weight and input."""
    width = x.shape[-1]
    rows = x.numel() // width
    found = events.scan(x, width, event_limit(rows, weight), offset)
    if found is not None:
        return Linear(found[0], offset)
    return FewRows() if has_few_rows(rows, weight) else Dense()


def dense_product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. On AMD processors, its MKL leaves AVX-512 unused, and oneDNN is twice as fast."""
    large = x.numel() * len(weight) >= 2**24 and x.dtype == torch.float32
    if large and library.get().is_amd and torch.backends.mkldnn.enabled and _onednn_is_quicker():
        return _by_onednn(x, weight, bias)
    return F.linear(x, weight, bias)


def _by_onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    weight = weight if weight.t().is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(x, weight, dense(bias), "none", [], "")


@functools.lru_cache(maxsize=None)
def _onednn_is_quicker() -> bool:
    """Whether there is AVX-512, and this torch has that private operator in a form that works."""
    x = torch.arange(6, dtype=torch.float32, device="cpu").reshape(2, 3).t()
    try:
        return "avx512" in library.get().supported and _by_onednn(x, x, None).equal(x @ x.t())
    except (AttributeError, RuntimeError):
        return False


def _run(name: str, found: Any, *tensors: Any, offset: Any = None, half: Half = None) -> None:
    """Run a kernel on an input or its events, and `tensors` in the order of `abi.Synapses`.

    `offset` is a row that is added to each row of events, and `half` the weight's format.
    """
    outputs, inputs = tensors[0].shape
    if isinstance(found, Events):
        described = found.struct(inputs)
    else:
        described = abi.Events(found.numel() // inputs, inputs, None, found.data_ptr())
    *arrays, offset = addresses((*tensors, offset))
    synapses = abi.Synapses(outputs, *arrays)
    call = abi.LinearCall(described, synapses, offset, FORMATS[half])
    library.get().run(name, tensors[0].dtype, call)


def product(found: Events, weight: Tensor, bias: Any, leading: Any, **options: Any) -> Tensor:
    """`F.linear`, as `[*leading, outputs]`."""
    output = empty(weight, (*leading, weight.shape[0]))
    _run("linear_forward", found, dense(weight), dense(bias), output, **options)
    return output


def weight_gradients(
    found: Events, weight: Tensor, bias: Any, grad: Tensor, wanted: Sequence[bool], **options: Any
) -> Tensors:
    """The wanted gradients of the weight and the bias, from the output's."""
    if not wanted[0]:
        return None, grad.reshape(-1, weight.shape[0]).sum(0) if wanted[1] else None
    gradients = empty_gradients((weight, bias), wanted)
    _run("linear_weight_gradient", found, weight, None, dense(grad), None, *gradients, **options)
    return gradients


def listed_gradient(listed: Events, weight: Tensor, grad: Tensor) -> Tensor:
    """The gradient of the listed inputs, and zero elsewhere, from that of the output."""
    gradient = empty(weight, (*grad.shape[:-1], weight.shape[1]))
    _run("linear_listed_gradient", listed, dense(weight), None, dense(grad), gradient)
    return gradient


class Linear(Operation):
    """`F.linear(x, weight, bias)`, given the events of `x`, less the offset if it has one."""

    forgets_input = has_weights = rounds_weight = True
    description = events.VISITED

    def __init__(self, found: Events, offset: Tensor | None = None) -> None:
        self._found = [found]  # handed over to autograd, which frees it after the backward pass
        self.offset = offset

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        (x, weight, bias), found = inputs, self._found.pop()
        self.options = {"offset": self.offset, "half": self.half}
        return [product(found, weight, bias, x.shape[:-1], **self.options)], found

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        (_, weight, bias), gradient, found = inputs, dense(grads[0]), Events(*kept)
        of_weights = weight_gradients(found, weight, bias, gradient, wanted[1:], **self.options)
        return dense_product(gradient, weight.t()) if wanted[0] else None, *of_weights

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        zeros, weight, bias = inputs
        x = Events(*kept).matrix(zeros.shape[-1], zeros.dtype).reshape(zeros.shape) + zeros
        return [F.linear(x if self.offset is None else x + self.offset, weight, bias)]


class Dense(Operation):
    """`F.linear(x, weight, bias)` by torch's products: in `half` itself, where that is quicker."""

    has_weights = True

    def _operands(self, *tensors: Any) -> list[Any]:
        return [x.to(self.half) if x is not None and is_native(self.half) else x for x in tensors]

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        with torch.no_grad(), without_autocast():
            x, weight, bias = self._operands(*inputs)
            output = dense_product(x, weight, bias).to(inputs[0].dtype)
        return [output.detach()], ()  # it is a view, which could not be changed in place

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        x, weight, rows = self._operands(*inputs[:2], grads[0].flatten(0, -2))
        # oneDNN first transposes the rows, which pays only for a wide layer.
        dtype, summed = inputs[0].dtype, dense_product if min(weight.shape) >= 128 else F.linear
        return (
            dense_product(rows, weight.t()).reshape(x.shape).to(dtype) if wanted[0] else None,
            summed(rows.t(), x.flatten(0, -2).t()).to(dtype) if wanted[1] else None,
            rows.sum(0).to(dtype) if wanted[2] else None,
        )

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        return [F.linear(*inputs)]


class FewRows(Dense):
    """`F.linear(x, weight, bias)` for a few dense rows."""

    rounds_weight = True
    description = "a dense product for a few rows"

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        x, weight, bias = inputs
        output = empty(x, (*x.shape[:-1], weight.shape[0]))
        _run("few_rows_forward", x, weight, bias, output, half=self.half)
        return [output], ()

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        (x, weight, bias), gradient = inputs, dense(grads[0])
        of_weights = empty_gradients((weight, bias), (True, wanted[2]))
        tensors = weight, None, gradient, None, *of_weights
        _run("few_rows_weight_gradient", x, *tensors, half=self.half)
        return dense_product(gradient, weight.t()) if wanted[0] else None, *of_weights
