"""Launch the Triton kernels, once they have matched the reference loop on the device in hand."""

from __future__ import annotations

import functools
import importlib
import math
import os
import struct
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Sequence

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends import dynamics, kernel
from snnkit.backends.dynamics import Dynamics, Result
from snnkit.backends.kernel import Gradients, Inputs, Kernel
from snnkit.backends.operation import Tensors
from snnkit.functional.surrogate import FastSigmoid

BLOCK = 256  # neurons for each program


def unsupported(neuron: Dynamics, x: Tensor) -> str | None:
    """Why the kernels cannot run this neuron on this tensor, or None if they can."""
    if _checks.is_traced(x):
        return "the input is traced, transformed or of a tensor subclass"
    return kernel.unsupported(neuron, x) or problem(x.device, x.dtype)


def problem(device: torch.device, dtype: torch.dtype = torch.float32) -> str | None:
    """Why the kernels cannot be used on this device, or None if they can."""
    if device.type == "cuda" or (device.type == "cpu" and os.getenv("TRITON_INTERPRET") == "1"):
        return _first_use(device, dtype)
    return f"it needs a CUDA device, not {device}"


def _launch(
    name: str, inputs: Inputs, steps: int, neuron: Dynamics, *more: Any, **flags: bool
) -> None:
    kernels = importlib.import_module("snnkit.backends.triton.kernels")  # Triton is slow to import
    x = inputs.x
    neurons = math.prod(x.shape[1:])
    if neurons == 0:
        return
    with torch.cuda.device_of(x):
        getattr(kernels, name)[(math.ceil(neurons / BLOCK),)](
            *inputs,
            *(1 if setting is None else setting.numel() for setting in inputs[4:]),
            neurons,
            math.prod(x.shape[3:]),
            steps,
            dynamics.RESETS.index(neuron.reset),
            *more,
            **flags,
            HELD=len(x) != steps,
            BLOCK=BLOCK,
            enable_fp_fusion=False,  # a fused multiply-add rounds once, which would move spikes
        )


def forward(inputs: Inputs, steps: int, neuron: Dynamics, record: bool) -> Result:
    """The forward pass, outside autograd."""
    result = kernel.empty_result(inputs.x, steps, record)
    _launch("forward", inputs, steps, neuron, *result)
    return result


def backward(
    inputs: Inputs, steps: int, neuron: Dynamics, arriving: Tensors, wanted: Sequence[bool]
) -> Tensors:
    """The wanted gradients of `inputs`, from those of a `Result`."""
    given, held = kernel.packed(arriving)
    sequence = (steps, *inputs.x.shape[1:])
    surrogate, parameter = dynamics.surrogate_code(neuron.surrogate)
    gradients = Gradients(inputs, wanted)
    _launch(
        "backward",
        inputs,
        steps,
        neuron,
        int(neuron.detach_reset),
        surrogate,
        *struct.unpack("q", struct.pack("d", parameter)),  # Triton would round a float to float32
        inputs.x.new_empty(sequence),
        inputs.x.new_empty(sequence) if wanted[Inputs._fields.index("alpha")] else None,
        *given,
        *gradients.tensors,
        SPIKES_HELD=held,
    )
    return gradients.result()


KERNEL = Kernel(forward, backward)
integrate = KERNEL.integrate
_warned: set[torch.device] = set()


@functools.lru_cache(maxsize=None)
def _first_use(device: torch.device, dtype: torch.dtype) -> str | None:
    try:
        # A new thread is free of the caller's no_grad, autocast, checkpointing and the like.
        with ThreadPoolExecutor(1) as thread:
            if thread.submit(_agrees, device, dtype).result():
                return None
        reason = "the Triton kernels disagree with the reference loop"
    except Exception as error:  # whatever a missing Triton, C compiler or driver may raise
        last_line = str(error).strip().rpartition("\n")[2]
        reason = f"the Triton kernels failed ({type(error).__name__}: {last_line})"
    if device not in _warned:
        _warned.add(device)
        warnings.warn(
            f"On {device}, {reason}. Neurons there run on the reference loop, which is right but "
            "slower. Triton comes with torch's CUDA builds for Linux, and needs a C compiler.",
            RuntimeWarning,
            stacklevel=2,
        )
    return reason


def _agrees(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether a tiny layer with every term gives the reference's results, and its gradients."""
    steps, generator = 5, torch.Generator().manual_seed(0)

    def draw(*shape: int) -> Tensor:
        return torch.rand(shape, dtype=dtype, device="cpu", generator=generator)

    settings: Any = [draw(9) for _ in range(4)]
    neuron = Dynamics._make((*settings, None, "subtract", False, FastSigmoid(2), (), True))
    inputs = Inputs(draw(steps, 3, 9), draw(3, 9), draw(3, 9), draw(3, 9).round(), *settings)
    arriving, wanted = [draw(steps, 3, 9) for _ in range(3)], [True] * len(inputs)

    def moved(tensors: Any) -> list[Tensor]:
        return [tensor.to(device) for tensor in tensors]

    there = Inputs._make(moved(inputs))
    found = forward(there, steps, neuron, record=True)
    found_gradients = backward(there, steps, neuron, moved(arriving), wanted)

    leaves: Any = [tensor.clone().requires_grad_() for tensor in moved(inputs)]
    right: Any = Inputs(*leaves).on_reference(steps, neuron, record=True)
    right_gradients = torch.autograd.grad(right, leaves, moved(arriving))
    return all(map(torch.equal, moved(found), right)) and all(
        torch.allclose(ours, theirs, rtol=1e-4, atol=1e-4)
        for ours, theirs in zip(moved(found_gradients), right_gradients)
    )
