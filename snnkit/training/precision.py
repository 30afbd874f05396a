"""Devices and number formats: what can run here, and how to train in half precision."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, ContextManager

import torch
from torch import Tensor, nn

from snnkit import _checks

PRECISIONS = ("float32", "float64", "float16", "bfloat16")
HALVES = (torch.float16, torch.bfloat16)


def choose_device(net: nn.Module, device: str | torch.device | None) -> torch.device:
    """The device asked for, if this machine has it; by default, the one that `net` is on."""
    if device is None:
        return next((t.device for t in (*net.parameters(), *net.buffers())), torch.device("cpu"))
    available = {
        "cpu": 1,
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
    }
    kind, _, index = str(device).partition(":")
    _checks.one_of("device", kind, available)
    if not (index or "0").isdigit() or int(index or 0) >= available[kind]:
        raise ValueError(
            f"device is {str(device)!r}, but torch {torch.__version__} finds {available[kind]} "
            f"{kind} devices here. Use device='cpu', or see what `snnkit doctor` says."
        )
    return torch.device(device)


def weights_dtype(net: nn.Module) -> torch.dtype:
    """The dtype of the network's synapses."""
    dtypes = [p.dtype for p in net.parameters() if p.is_floating_point()]
    return min(dtypes, key=lambda dtype: torch.finfo(dtype).bits, default=torch.float32)


def _has_float16(device: torch.device) -> bool:
    """Older versions of torch only warn when asked for float16 on a CPU, and run float32."""
    return device.type == "cuda" or hasattr(torch.amp, "GradScaler")


class Precision:
    """Run a network in one number format.

    In float16 and bfloat16 the synapses compute in that format, while the optimiser works on
    float32 weights. float16 also scales the loss, so that small gradients do not round to zero.
    """

    def __init__(self, net: nn.Module, precision: Any, device: torch.device) -> None:
        self.device, self.stored = device, weights_dtype(net)
        name = str(self.stored if precision is None else precision).replace("torch.", "")
        self.name = _checks.one_of("precision", name, PRECISIONS)
        self.dtype: torch.dtype = getattr(torch, self.name)
        self.mixed = self.dtype in HALVES and self.dtype != self.stored
        if self.dtype == torch.float16 and not _has_float16(device):
            raise ValueError(
                f"precision 'float16' cannot run on {device.type} with torch {torch.__version__}, "
                "which lacks float16 layers or loss scaling there. Use 'bfloat16' or 'float32'."
            )
        if self.dtype != self.stored:
            self.stored = _checks.wide(self.dtype)

    def autocast(self) -> ContextManager[Any]:
        """The context for the forward pass."""
        return torch.autocast(self.device.type, self.dtype) if self.mixed else nullcontext()


class Updater:
    """The backward pass and the optimiser's step, in any `Precision`."""

    def __init__(self, net: nn.Module, precision: Precision) -> None:
        self.weights = [p for p in net.parameters() if p.requires_grad]
        # Weights stored in half precision would lose small updates, so they get float32 twins.
        self.masters = [
            nn.Parameter(p.detach().float()) if p.dtype in HALVES else p for p in self.weights
        ]
        self.twins = [pair for pair in zip(self.weights, self.masters) if pair[0] is not pair[1]]
        self.scaler: Any = None
        if precision.dtype == torch.float16:
            modern = hasattr(torch.amp, "GradScaler")
            kind = precision.device.type
            self.scaler = torch.amp.GradScaler(kind) if modern else torch.cuda.amp.GradScaler()

    def update(self, loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
        """Take one step down the gradient of `loss`."""
        for weight in self.weights:
            weight.grad = None
        optimizer.zero_grad()
        (self.scaler.scale(loss) if self.scaler else loss).backward()
        for weight, master in self.twins:
            master.grad = None if weight.grad is None else weight.grad.float()
        if self.scaler:
            self.scaler.step(optimizer)
            self.scaler.update()
        else:
            optimizer.step()
        for weight, master in self.twins:
            weight.detach().copy_(master.detach())
