"""A layer of neurons as one C++ kernel for each pass."""

from __future__ import annotations

import functools
from array import array
from typing import Any, Sequence

from torch import Tensor

from snnkit.backends import kernel
from snnkit.backends.cpu import abi, compiler, library
from snnkit.backends.graph import Graph
from snnkit.backends.kernel import Layer
from snnkit.backends.operation import Operation, Tensors, addresses, dense, empty


def describe(layer: Layer) -> abi.Neurons:
    """All that a kernel must know of the layer, but where its tensors are."""
    graph, x = layer.graph, layer.x
    loops = compiler.address(graph, x.dtype, build=True)
    spreads = [size for setting in layer.settings for size in kernel.spread(setting, x)]
    numbers = array("d", layer.numbers).tobytes()
    return _described(graph, loops, layer.steps, x.shape, numbers, *spreads)


@functools.lru_cache(maxsize=1024)
def _described(
    graph: Graph, loops: int, steps: int, shape: Any, numbers: bytes, *spreads: int
) -> abi.Neurons:
    kinds = graph.carried, graph.history(learns=False), graph.history(learns=True)
    fields = [field in kind for field in range(graph.fields) for kind in kinds]
    return abi.Neurons(
        *(steps, shape[1], shape[2:].numel(), shape[0] != steps, loops),
        *(graph.fields, graph.output, graph.settings, graph.sequences, graph.backward_reads_input),
        *(array("q", fields).tobytes(), array("q", spreads).tobytes(), numbers),
    )


def _packed(tensors: Tensors) -> bytes:
    return array("q", addresses(tensors)).tobytes()


def with_addresses(
    described: abi.Neurons, inputs: Tensors, sequences: Tensors = (), results: Tensors = ()
) -> abi.Neurons:
    """The description for one call. `ops/cpu/abi.h` says what these tensors are."""
    call = abi.Neurons.from_buffer_copy(described)
    call.inputs = _packed(inputs)
    if sequences:
        call.sequences = _packed(sequences)
    if results:
        call.results = _packed(results)
    return call


class Neurons(Operation):
    """Maps `layer.tensors` to each field over time, or without `record` only to the output."""

    description = "one kernel runs all the steps"
    scaling: Tensor | None = None  # [2, C]: the step gets x * scale + shift, for images x
    finite = False  # whether the kernel has seen that its input has no NaN or infinity
    last: Tensors = ()  # for each field that is carried, memory to receive its last step

    def __init__(self, layer: Layer, record: bool = False) -> None:
        self.layer, self.described, self.record = layer.without_tensors(), describe(layer), record

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        outputs, call = self.forward_call(inputs)
        library.get().run("neuron_forward", inputs[0].dtype, call)
        self.finite = call.finite
        return outputs, ()

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        gradients = kernel.empty_gradients(inputs, wanted)
        call = self.backward_call(inputs, grads, gradients)
        library.get().run("neuron_backward", inputs[0].dtype, call)
        return kernel.summed(self.layer.graph, inputs, gradients)

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        layer = self.layer.with_tensors([self.scaled(inputs[0]), *inputs[1:]])
        return self.outputs_among(layer.interpret())

    def forward_call(self, inputs: Any) -> tuple[Tensors, abi.Neurons]:
        """Memory for the outputs, and the description for a kernel that fills it."""
        x, graph = inputs[0], self.layer.graph
        shape = (self.layer.steps, *x.shape[1:])
        outputs = [empty(x, shape) for _ in range(graph.fields if self.record else 1)]
        last = self.last and [None, *self.last, *[None] * graph.settings]
        return outputs, self._call(inputs, kernel.by_field(graph, outputs), last)

    def backward_call(self, inputs: Any, grads: Any, gradients: Tensors) -> abi.Neurons:
        """The description for a kernel that fills `gradients`, from those of the outputs."""
        graph = self.layer.graph
        pairs = enumerate(kernel.by_field(graph, grads))
        given = [kernel.compact(g) if field == graph.output else dense(g) for field, g in pairs]
        call = self._call(inputs, given, gradients)
        call.given = given  # which must last as long as the call
        of_output = given[graph.output]
        call.held_gradient = of_output is not None and of_output.shape[0] == 1
        return call

    def _call(self, inputs: Tensors, sequences: Tensors, results: Tensors) -> abi.Neurons:
        call = with_addresses(self.described, inputs, sequences, results)
        if self.scaling is not None:
            call.scaling, call.channels = self.scaling.data_ptr(), self.scaling.shape[1]
        return call

    def scaled(self, x: Tensor) -> Tensor:
        """What the step gets for `x`. Its gradient is that of `x`: BatchNorm sees to the rest."""
        if self.scaling is None:
            return x
        scale, shift = self.scaling[..., None, None]
        return x.detach() * scale + shift + (x - x.detach())

    def outputs_among(self, fields: Tensors) -> Tensors:
        return fields if self.record else [fields[self.layer.graph.output]]
