"""The CUDA back end: generated Triton kernels, used once they have matched the reference loop."""

from __future__ import annotations

import functools
import linecache
import math
import os
import struct
from typing import Any, Sequence

import torch
from torch import Tensor

from snnkit.backends import kernel, verification
from snnkit.backends.graph import Graph
from snnkit.backends.kernel import Layer
from snnkit.backends.operation import Operation, Tensors
from snnkit.backends.reference import Steppable
from snnkit.backends.tracer import Step
from snnkit.backends.triton import source

BLOCK = 256  # neurons for each program


def problem(device: torch.device) -> str | None:
    """Why Triton cannot be used on this device at all, or None."""
    interpreted = device.type == "cpu" and os.getenv("TRITON_INTERPRET") == "1"
    return None if device.type == "cuda" or interpreted else f"it needs a CUDA device, not {device}"


def unsupported(neuron: Steppable, step: Step, x: Tensor, may_compile: bool) -> str | None:
    """Why no kernel can run this neuron on `[T, B, ...]`, or None if one can."""
    if step.feedback:
        return "the neuron is recurrent through a module, for which Triton has no kernel"
    return verification.disagreement(neuron, step, x, run, "Triton")


def run(step: Step, layer: Layer, record: bool) -> Tensors:
    """Each field over time, or without `record` only the output."""
    return _Neurons(layer, record)(*layer.tensors)


@functools.lru_cache(maxsize=None)
def kernel_of(graph: Graph) -> Any:
    """The graph's kernel. Triton compiles it at the first launch with each kind of arguments."""
    name, text = f"<snnkit {graph.digest}>", source.module(graph)
    linecache.cache[name] = len(text), None, text.splitlines(True), name  # Triton reads the source
    found: dict[str, Any] = {"__name__": __name__}
    exec(compile(text, name, "exec"), found)
    return found["kernel"]


def _launch(layer: Layer, fields: Tensors, *for_backward: object) -> None:
    x, count, neurons = layer.x, len(layer.numbers), layer.x[0].numel()
    if neurons == 0:
        return
    with torch.cuda.device_of(x):
        kernel_of(layer.graph)[(math.ceil(neurons / BLOCK),)](
            neurons,
            layer.steps,
            *layer.tensors,
            *(size for setting in layer.settings for size in kernel.spread(setting, x)),
            # Triton would round a float to float32, so it gets the bits.
            *struct.unpack(f"{count}q", struct.pack(f"{count}d", *layer.numbers)),
            *fields,
            *for_backward,
            HELD=len(x) != layer.steps,
            BACKWARD=bool(for_backward),
            BLOCK=BLOCK,
            enable_fp_fusion=False,  # a fused multiply-add rounds once, which would move spikes
        )


def forward(layer: Layer, record: bool) -> Tensors:
    """The forward pass, outside autograd."""
    graph, shape = layer.graph, (layer.steps, *layer.x.shape[1:])
    outputs = [layer.x.new_empty(shape) for _ in range(graph.fields if record else 1)]
    fields = kernel.by_field(graph, outputs)
    _launch(layer, fields)
    return fields


def backward(layer: Layer, grad_outputs: Tensors, wanted: Sequence[bool]) -> Tensors:
    """The wanted gradients of `layer.tensors`, from those of the fields."""
    x, gradients = layer.x, kernel.empty_gradients(layer.tensors, wanted)
    past = [x.new_empty((layer.steps, *x.shape[1:])) for _ in layer.graph.history(learns=True)]
    given: list[object] = []
    for gradient in map(kernel.compact, grad_outputs):
        given += [gradient, 0 if gradient is None or len(gradient) == 1 else x[0].numel()]
    _launch(layer, [None] * layer.graph.fields, *past, *given, *gradients)
    return kernel.summed(layer.graph, layer.tensors, gradients)


class _Neurons(Operation):
    """Maps `layer.tensors` to each field over time, by those two passes."""

    def __init__(self, layer: Layer, record: bool) -> None:
        self.layer, self.record = layer.without_tensors(), record

    def forward(self, *inputs: Tensor | None) -> tuple[Tensors, Tensors]:
        return forward(self.layer.with_tensors(inputs), self.record), ()

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        return backward(self.layer.with_tensors(inputs), grads, wanted)

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        return self.layer.with_tensors(inputs).interpret()
