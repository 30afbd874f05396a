"""The fused C++ neuron as an autograd function, with the signature of the reference loop."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple, Sequence

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends import kinds, reference
from snnkit.backends.cpu import abi, library
from snnkit.backends.operation import Operation, Tensors, addresses, dense
from snnkit.backends.reference import Dynamics, Result, State


def obstacle(x: Tensor, neuron: Dynamics) -> str | None:
    """Why the kernel cannot run this neuron on this tensor, or None if it can."""
    if _checks.is_traced(x):
        return "the input is traced, transformed or of a tensor subclass"
    if x.device.type != "cpu":
        return f"the input is on {x.device}"
    return uncovered(x, neuron) or library.problem()


def uncovered(x: Tensor, neuron: Dynamics) -> str | None:
    """Why no fused kernel, on any device, can run this neuron, or None."""
    if x.device != neuron.beta.device:
        return f"the input is on {x.device} and the neuron on {neuron.beta.device}"
    if torch.autograd.forward_ad._current_level >= 0:
        return "the kernel has no forward-mode gradient"
    if type(neuron.surrogate) not in kinds.SURROGATES:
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
        return reference.integrate(self.x, steps, state, neuron, record)

    def layer(self, steps: int, neuron: Dynamics) -> abi.Layer:
        """The kernel's description of this layer."""
        length, batch, channels, *inner = self.x.shape
        x, *pointers = addresses(self)
        return abi.Layer(
            steps,
            batch,
            channels,
            math.prod(inner),
            length != steps,
            kinds.RESETS.index(neuron.reset),
            neuron.detach_reset,
            *kinds.surrogate_code(neuron.surrogate),
            *pointers[3:],
            *[0 if setting is None else setting.numel() for setting in self[4:]],
            x,
            *pointers[:3],
        )


class Gradients:
    """Room for the wanted gradients of `Inputs`, for a kernel to fill."""

    def __init__(self, inputs: Inputs, wanted: Sequence[bool]) -> None:
        x = inputs.x
        self.inputs = inputs
        self.tensors = [
            library.empty(x, x.shape[1:] if place else x.shape) if wanted[place] else None
            for place in range(len(inputs))
        ]
        self.struct = abi.LayerGradients(*addresses(self.tensors))

    def result(self) -> list[Tensor | None]:
        """The gradients, with each setting's summed over the neurons that share it."""
        return self.tensors[:4] + [
            None if gradient is None or like is None else gradient.sum_to_size(like.shape)
            for gradient, like in zip(self.tensors[4:], self.inputs[4:])
        ]


def empty_result(x: Tensor, steps: int, record: bool) -> Result:
    """Room for a kernel's results."""
    shape = (steps, *x.shape[1:])
    return Result(*[library.empty(x, shape) for _ in range(3 if record else 1)])


def forward(inputs: Inputs, steps: int, neuron: Dynamics, record: bool) -> Result:
    """The kernel's forward pass, outside autograd."""
    z, u, i = empty_result(inputs.x, steps, record)
    call = abi.NeuronCall(inputs.layer(steps, neuron), addresses((u, i, z)))
    library.get().run("neuron_forward", inputs.x.dtype, call)
    return Result(z, u, i)


def packed(arriving: Tensors) -> tuple[Tensors, bool]:
    """The gradients of a `Result` in a kernel's order, and whether that of the spikes is held."""
    gz, gu, gi = arriving
    held = gz is not None and gz.stride(0) == 0  # as after a sum over time
    return (dense(gu), dense(gi), dense(gz[:1] if gz is not None and held else gz)), held


def backward(
    inputs: Inputs, steps: int, neuron: Dynamics, arriving: Tensors, wanted: Sequence[bool]
) -> Tensors:
    """The wanted gradients of `inputs`, from those of a `Result`."""
    given, held = packed(arriving)
    gradients = Gradients(inputs, wanted)
    call = abi.NeuronCall(inputs.layer(steps, neuron), addresses(given), held, gradients.struct)
    library.get().run("neuron_backward", inputs.x.dtype, call)
    return gradients.result()


class Kernel(NamedTuple):
    """A device's two passes, with the signatures of `forward` and `backward` above."""

    forward: Callable[..., Result]
    backward: Callable[..., Tensors]

    def integrate(
        self, x: Tensor, steps: int, state: State | None, neuron: Dynamics, record: bool
    ) -> Result:
        """`reference.integrate`, for a neuron and tensor with no `obstacle`."""
        return Result(*_Neurons(self, steps, neuron, record)(*Inputs.of(x, state, neuron)))


KERNEL = Kernel(forward, backward)
integrate = KERNEL.integrate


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
