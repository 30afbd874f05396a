"""What the CPU's and Triton's fused neurons share."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import torch
from torch import Tensor

from snnkit.backends import dynamics
from snnkit.backends.dynamics import Dynamics, Result, State
from snnkit.backends.operation import Operation, Tensors, dense, empty
from snnkit.functional.surrogate import BUILT_IN


def unsupported(neuron: Dynamics, x: Tensor) -> str | None:
    """Why no fused kernel, on any device, can run this neuron, or None."""
    if x.device != neuron.beta.device:
        return f"the input is on {x.device} and the neuron on {neuron.beta.device}"
    if torch.autograd.forward_ad._current_level >= 0:
        return "the kernel has no forward-mode gradient"
    if type(neuron.surrogate) not in BUILT_IN:
        return f"the surrogate {type(neuron.surrogate).__name__} is not a built-in one"
    if neuron.feedback is not None:
        return f"the neuron is recurrent through a module, {type(neuron.feedback).__name__}"
    return None


class Inputs(NamedTuple):
    """The tensors that a layer of neurons depends on, in the order of `abi.LayerGradients`."""

    x: Tensor
    membrane: Tensor | None
    current: Tensor | None
    spikes: Tensor | None
    alpha: Tensor | None
    beta: Tensor
    threshold: Tensor
    self_weight: Tensor | None

    @classmethod
    def of(cls, x: Tensor, state: State | None, neuron: Dynamics) -> Inputs:
        tensors: Any = (x, *(state or (None, None, None)), *neuron[:4])
        return cls._make(map(dense, tensors))

    def on_reference(self, steps: int, neuron: Dynamics, record: bool) -> Result:
        """The same work on the reference loop."""
        state = None if self.membrane is None else State._make(self[1:4])
        neuron = Dynamics._make((*self[4:], *neuron[4:]))
        return dynamics.integrate(self.x, steps, state, neuron, record)


class Gradients:
    """Memory for the wanted gradients of `Inputs`, for a kernel to fill."""

    def __init__(self, inputs: Inputs, wanted: Sequence[bool]) -> None:
        x = inputs.x
        self.inputs = inputs
        self.tensors = [
            empty(x, x.shape[1:] if place else x.shape) if wanted[place] else None
            for place in range(len(inputs))
        ]

    def result(self) -> list[Tensor | None]:
        """The gradients, with each setting's summed over the neurons that share it."""
        return self.tensors[:4] + [
            None if gradient is None or like is None else gradient.sum_to_size(like.shape)
            for gradient, like in zip(self.tensors[4:], self.inputs[4:])
        ]


def empty_result(x: Tensor, steps: int, record: bool) -> Result:
    """Memory for a kernel's results."""
    shape = (steps, *x.shape[1:])
    return Result(*[empty(x, shape) for _ in range(3 if record else 1)])


def packed(arriving: Tensors) -> tuple[Tensors, bool]:
    """The gradients of a `Result` in a kernel's order, and whether that of the spikes is held."""
    gz, gu, gi = arriving
    held = gz is not None and gz.stride(0) == 0  # as after a sum over time
    return (dense(gu), dense(gi), dense(gz[:1] if gz is not None and held else gz)), held


class Kernel(NamedTuple):
    """A device's two passes, with the signatures of `forward` and `backward` above."""

    forward: Callable[..., Result]
    backward: Callable[..., Tensors]

    def integrate(
        self, x: Tensor, steps: int, state: State | None, neuron: Dynamics, record: bool
    ) -> Result:
        """`reference.integrate`, for a neuron and tensor that it supports."""
        return Result(*_Neurons(self, steps, neuron, record)(*Inputs.of(x, state, neuron)))


class _Neurons(Operation):
    def __init__(self, kernel: Kernel, steps: int, neuron: Dynamics, record: bool) -> None:
        self.kernel, self.steps, self.neuron, self.record = kernel, steps, neuron, record

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        return self.kernel.forward(Inputs(*inputs), self.steps, self.neuron, self.record), ()

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        inputs = Inputs._make(map(dense, inputs))
        return self.kernel.backward(inputs, self.steps, self.neuron, arriving, wanted)

    def plain(self, inputs: Any, kept: Any) -> Tensors:
        return Inputs(*inputs).on_reference(self.steps, self.neuron, record=True)
