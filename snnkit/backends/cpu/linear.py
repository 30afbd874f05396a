"""An `nn.Linear` whose forward product and weight gradient visit only the events in its input."""

from __future__ import annotations

from typing import Any, Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from snnkit.backends.cpu import abi, events, library
from snnkit.backends.cpu.events import Events
from snnkit.backends.operation import Operation, Tensors, addresses, dense, empty, empty_gradients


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


def unsupported(layer: nn.Linear, x: Tensor) -> str | None:
    """Why the kernels cannot compute `layer(x)`, or None if they can."""
    reason = events.unsupported(layer, x)
    if reason is None and layer.weight.shape[1:] != x.shape[-1:]:
        return "the input does not fit the weights"
    return reason


def by_events(x: Tensor, layer: nn.Linear) -> Tensor:
    """`layer(x)` by visiting events, however many there are."""
    return Linear(events.of(x, x.shape[-1])[0])(x, layer.weight, layer.bias)[0]


def choose(layer: nn.Linear, x: Tensor) -> Operation | None:
    """The operation for a supported `layer`, if there is one that beats torch's."""
    weight, width = layer.weight, x.shape[-1]
    rows = x.numel() // width
    found = events.scan(x, width, event_limit(rows, weight))
    if found is not None:
        return Linear(found[0])
    return FewRows() if has_few_rows(rows, weight) else None


def _run(name: str, found: Events | Tensor, *tensors: Any) -> None:
    """Run a kernel on an input or its events, and `tensors` in the order of `abi.Synapses`."""
    outputs, inputs = tensors[0].shape
    if isinstance(found, Events):
        described = found.struct(inputs)
    else:
        described = abi.Events(found.numel() // inputs, inputs, None, found.data_ptr())
    call = abi.LinearCall(described, abi.Synapses(outputs, *addresses(tensors)))
    library.get().run(name, tensors[0].dtype, call)


def product(found: Events, weight: Tensor, bias: Tensor | None, leading: Sequence[int]) -> Tensor:
    """`F.linear`, as `[*leading, outputs]`."""
    output = empty(weight, (*leading, weight.shape[0]))
    _run("linear_forward", found, dense(weight), dense(bias), output)
    return output


def weight_gradients(
    found: Events, weight: Tensor, bias: Tensor | None, arriving: Tensor, wanted: Sequence[bool]
) -> Tensors:
    """The wanted gradients of the weight and the bias, from the output's."""
    if not wanted[0]:
        return None, arriving.reshape(-1, weight.shape[0]).sum(0) if wanted[1] else None
    gradients = empty_gradients((weight, bias), wanted)
    _run("linear_weight_gradient", found, weight, None, dense(arriving), None, *gradients)
    return gradients


def listed_gradient(listed: Events, weight: Tensor, arriving: Tensor) -> Tensor:
    """The input's gradient at the listed places, and zero elsewhere."""
    gradient = empty(weight, (*arriving.shape[:-1], weight.shape[1]))
    _run("linear_listed_gradient", listed, dense(weight), None, dense(arriving), gradient)
    return gradient


class Linear(Operation):
    """`F.linear(x, weight, bias)`, given the events of `x`."""

    forgets_input = True
    description = "only the events in its input are visited"

    def __init__(self, found: Events) -> None:
        self._found = [found]  # handed over to autograd, which frees it after the backward pass

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        (x, weight, bias), found = inputs, self._found.pop()
        return [product(found, weight, bias, x.shape[:-1])], found

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        (_, weight, bias), gradient = inputs, dense(arriving[0])
        of_weights = weight_gradients(Events(*map(dense, kept)), weight, bias, gradient, wanted[1:])
        return gradient @ weight if wanted[0] else None, *of_weights

    def plain(self, inputs: Any, kept: Any) -> Tensors:
        zeros, weight, bias = inputs
        x = Events(*kept).matrix(zeros.shape[-1], zeros.dtype).reshape(zeros.shape)
        return [F.linear(x + zeros, weight, bias)]


class FewRows(Operation):
    """`F.linear(x, weight, bias)` for a few dense rows."""

    description = "a dense product for a few rows"

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        x, weight, bias = map(dense, inputs)
        output = empty(x, (*x.shape[:-1], weight.shape[0]))
        _run("few_rows_forward", x, weight, bias, output)
        return [output], ()

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        (x, weight, bias), gradient = inputs, dense(arriving[0])
        of_weights = empty_gradients((weight, bias), (True, wanted[2]))
        _run("few_rows_weight_gradient", dense(x), weight, None, gradient, None, *of_weights)
        return gradient @ weight if wanted[0] else None, *of_weights

    def plain(self, inputs: Any, kept: Any) -> Tensors:
        return [F.linear(*inputs)]
