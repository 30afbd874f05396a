"""A layer of neurons as one C++ kernel for each pass."""

from __future__ import annotations

import math
from typing import Any, Sequence

from torch import Tensor

from snnkit.backends import kernel
from snnkit.backends.cpu import abi, compiler, library
from snnkit.backends.kernel import Layer
from snnkit.backends.operation import Tensors, addresses


def describe(layer: Layer, sequences: Tensors = (), gradients: Tensors = ()) -> abi.Layer:
    """The layer for a kernel.

    Going forwards, `sequences` are the fields to fill in. Going backwards they are the gradients
    that arrive at them, and `gradients` has memory for those of `layer.tensors`.
    """
    graph, x, count = layer.graph, layer.x, layer.graph.fields
    of_x, *of_rest = addresses(gradients) or [None] * (1 + count + len(layer.settings))
    given = sequences or [None] * count
    traced = any(s is not None for field, s in enumerate(given) if field != graph.output)
    learns = traced or any(of_rest[count:])
    history = graph.history(learns) if gradients else ()
    fields: list[Any] = [
        (
            *addresses((first, s)),
            of,
            s is not None and len(s) != layer.steps,
            k in graph.carried,
            k in history,
        )
        for k, (first, s, of) in enumerate(zip(layer.state, given, of_rest))
    ]
    settings: list[Any] = [
        (setting.data_ptr(), *kernel.spread(setting, x), of)
        for setting, of in zip(layer.settings, of_rest[count:])
    ]
    return abi.Layer(
        *(layer.steps, x.shape[1], math.prod(x.shape[2:]), len(x) != layer.steps),
        compiler.address(graph, x.dtype, build=True),
        *(
            count,
            graph.output,
            len(settings),
            learns,
            traced,
            bool(gradients) and graph.backward_reads_input,
        ),
        (abi.Field * count)(*fields),
        (abi.Setting * len(settings))(*settings),
        (abi.c_double * len(layer.numbers))(*layer.numbers),
        x.data_ptr(),
        of_x,
    )


def forward(layer: Layer, record: bool) -> Tensors:
    """Each field over time, or without `record` only the output. This is outside autograd."""
    fields = kernel.empty_fields(layer, record)
    library.get().run("neuron_forward", layer.x.dtype, describe(layer, fields))
    return fields


def backward(layer: Layer, arriving: Tensors, wanted: Sequence[bool]) -> list[Tensor | None]:
    """The wanted gradients of `layer.tensors`, from those of the fields."""
    given, gradients = list(map(kernel.compact, arriving)), kernel.empty_gradients(layer, wanted)
    library.get().run("neuron_backward", layer.x.dtype, describe(layer, given, gradients))
    return kernel.summed(layer, gradients)
