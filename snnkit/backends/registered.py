"""Call the operator `snnkit::neuron` while `torch.compile` or `torch.export` traces.

Neither can see through ctypes, and both would unroll the reference loop. `neurons/operator.py`
defines the operator.
"""

from __future__ import annotations

import sys

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends.dynamics import Dynamics
from snnkit.backends.reference import AnyState

AVAILABLE = hasattr(torch.library, "custom_op")  # from torch 2.4


def unsupported() -> str | None:
    """Why the operator cannot stand for this call, or None if it can."""
    if not AVAILABLE or torch._C._are_functorch_transforms_active():
        return "the operator needs torch 2.4, and no vmap or other transform"
    if "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export():
        return "ONNX has only torch's own operators"
    return None


def run(x: Tensor, steps: int, state: AnyState, neuron: Dynamics, record: bool) -> list[Tensor]:
    """The whole sequence as one node of a graph."""
    tensors = (x.to(_checks.wide(x.dtype)), *(state or (None, None, None)), *neuron[:4])
    return torch.ops.snnkit.neuron(*tensors, steps, *neuron[4:8], record)
