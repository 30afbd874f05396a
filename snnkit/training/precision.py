"""Number formats: which of them can run on a device, and how."""

from __future__ import annotations

import warnings
from contextlib import nullcontext
from typing import Any, ContextManager

import torch
from torch import nn

from snnkit import _checks

PRECISIONS = ("float32", "float64", "float16", "bfloat16")
HALVES = (torch.float16, torch.bfloat16)


def weights_dtype(net: nn.Module) -> torch.dtype:
    """The dtype of the network's synapses."""
    dtypes = [p.dtype for p in net.parameters() if p.is_floating_point()]
    return min(dtypes, key=lambda dtype: torch.finfo(dtype).bits, default=torch.float32)


def _can_run(dtype: torch.dtype, device: torch.device) -> bool:
    """Found by trying, since autocast only warns and runs float32 if it lacks a format."""
    if dtype not in HALVES:
        return dtype == torch.float32 or device.type != "mps"
    if dtype == torch.float16 and device.type != "cuda" and not hasattr(torch.amp, "GradScaler"):
        return False
    one = torch.ones(1, 1, device=device, dtype=torch.float32)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with torch.autocast(device.type, dtype):
                return nn.functional.linear(one, one).dtype == dtype
    except RuntimeError:
        return False


class Precision:
    """Run a network in one number format.

    In float16 and bfloat16 the synapses compute in that format, while the optimiser works on
    float32 weights. float16 also scales the loss, so that small gradients do not round to zero.
    """

    def __init__(
        self, net: nn.Module, precision: str | torch.dtype | None, device: torch.device
    ) -> None:
        self.device, own = device, weights_dtype(net)
        name = str(own if precision is None else precision).replace("torch.", "")
        self.name = _checks.one_of("precision", name, PRECISIONS)
        self.dtype: torch.dtype = getattr(torch, self.name)
        # The weights' dtype.
        self.stored = own if self.dtype == own else _checks.compute_dtype(self.dtype)

    def require(self) -> Precision:
        """Return this precision if torch can run it on the device, and refuse it if not."""
        if not _can_run(self.dtype, self.device):
            others = [repr(n) for n in PRECISIONS if _can_run(getattr(torch, n), self.device)]
            raise ValueError(
                f"precision {self.name!r} cannot run on {self.device.type} with torch "
                f"{torch.__version__}, which lacks layers or loss scaling for it there. Use "
                f"{' or '.join(others)}."
            )
        return self

    def loss_scaler(self) -> Any:
        """The `GradScaler` that float16 needs, or None."""
        if self.dtype != torch.float16:
            return None
        is_modern = hasattr(torch.amp, "GradScaler")
        return torch.amp.GradScaler(self.device.type) if is_modern else torch.cuda.amp.GradScaler()

    def autocast(self) -> ContextManager[object]:
        """The context for the forward pass."""
        mixed = self.dtype != self.stored
        return torch.autocast(self.device.type, self.dtype) if mixed else nullcontext()
