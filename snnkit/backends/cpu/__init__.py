"""The CPU back end: the C++ kernels in `ops/cpu`."""

from __future__ import annotations

from typing import Sequence

from torch import Tensor

from snnkit.backends import verification
from snnkit.backends.cpu import compiler, library, recurrent
from snnkit.backends.cpu.neuron import Neurons
from snnkit.backends.kernel import Layer, by_field
from snnkit.backends.operation import Tensors
from snnkit.backends.reference import Steppable, is_built_in
from snnkit.backends.tracer import Step


def unsupported(neuron: Steppable | None, step: Step, x: Tensor, may_compile: bool) -> str | None:
    """Why no kernel can run this neuron on `[T, B, ...]`, or None if one can."""
    reason = step.feedback and recurrent.unsupported(step.feedback, step.graph.fires, x)
    if reason:
        return reason
    if compiler.address(step.graph, x.dtype) is None:
        if compiler.command() is None:
            return "a new neuron needs a C++ compiler, and none was found"
        if not may_compile:
            return "this call is too short to wait for a compiler; a longer one compiles it"
    elif step.graph.digest in compiler.built_in and (neuron is None or is_built_in(neuron)):
        return None  # the package's tests have compared these with the reference loop
    return verification.disagreement(neuron, step, x, run, library.get().instructions)


def operation(step: Step, layer: Layer, record: bool = False) -> tuple[Neurons, Tensors]:
    """The kernel for a layer of neurons, and its inputs."""
    if step.feedback is None:
        return Neurons(layer, record), layer.tensors
    found = recurrent.Recurrent(layer, record)
    return found, found.inputs(layer, step.feedback)


def run(step: Step, layer: Layer, record: bool) -> Tensors:
    """Each field over time, or without `record` only the output."""
    neurons, inputs = operation(step, layer, record)
    return by_field(step.graph, neurons(*inputs))


def backward(layer: Layer, grad_outputs: Tensors, wanted: Sequence[bool]) -> Tensors:
    """The wanted gradients of `layer.tensors`, from those of the fields, outside autograd."""
    return Neurons(layer).backward(layer.tensors, (), grad_outputs, wanted)
