"""The fused C++ neuron."""

from __future__ import annotations

import math
from typing import Sequence

from torch import Tensor

from snnkit import _checks
from snnkit.backends import kernel
from snnkit.backends.cpu import abi, library
from snnkit.backends.dynamics import RESETS, Dynamics, Result, surrogate_code
from snnkit.backends.kernel import Gradients, Inputs, Kernel, empty_result, packed
from snnkit.backends.operation import Tensors, addresses


def unsupported(neuron: Dynamics, x: Tensor) -> str | None:
    """Why the kernel cannot run this neuron on this tensor, or None if it can."""
    if _checks.is_traced(x):
        return "the input is traced, transformed or of a tensor subclass"
    if x.device.type != "cpu":
        return f"the input is on {x.device}"
    return kernel.unsupported(neuron, x) or library.problem()


def describe(inputs: Inputs, steps: int, neuron: Dynamics) -> abi.Layer:
    """The kernel's description of this layer."""
    length, batch, channels, *inner = inputs.x.shape
    x, *pointers = addresses(inputs)
    return abi.Layer(
        steps,
        batch,
        channels,
        math.prod(inner),
        length != steps,
        RESETS.index(neuron.reset),
        neuron.detach_reset,
        *surrogate_code(neuron.surrogate),
        *pointers[3:],
        *[0 if setting is None else setting.numel() for setting in inputs[4:]],
        x,
        *pointers[:3],
    )


def forward(inputs: Inputs, steps: int, neuron: Dynamics, record: bool) -> Result:
    """The kernel's forward pass, outside autograd."""
    z, u, i = empty_result(inputs.x, steps, record)
    call = abi.NeuronCall(describe(inputs, steps, neuron), addresses((u, i, z)))
    library.get().run("neuron_forward", inputs.x.dtype, call)
    return Result(z, u, i)


def backward(
    inputs: Inputs, steps: int, neuron: Dynamics, arriving: Tensors, wanted: Sequence[bool]
) -> Tensors:
    """The wanted gradients of `inputs`, from those of a `Result`."""
    given, held = packed(arriving)
    gradients = Gradients(inputs, wanted)
    call = abi.NeuronCall(
        describe(inputs, steps, neuron), addresses(given), held, addresses(gradients.tensors)
    )
    library.get().run("neuron_backward", inputs.x.dtype, call)
    return gradients.result()


KERNEL = Kernel(forward, backward)
integrate = KERNEL.integrate
