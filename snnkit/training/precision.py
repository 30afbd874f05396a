"""Devices and number formats: what can run here, and how to train in half precision."""

from __future__ import annotations

import os
import warnings
from contextlib import nullcontext
from typing import Any, ContextManager

import torch
from torch import Tensor, nn

from snnkit import _checks

PRECISIONS = ("float32", "float64", "float16", "bfloat16")
HALVES = (torch.float16, torch.bfloat16)
IPUS = ("ipu", "ipu-model")


def choose_device(net: nn.Module, device: str | torch.device | None) -> torch.device:
    """The device asked for, if this machine has it; by default, the one that `net` is on."""
    if device is None:
        return next((t.device for t in (*net.parameters(), *net.buffers())), torch.device("cpu"))
    if str(device) in IPUS:
        return torch.device("cpu")  # PopTorch takes its weights and batches from the host
    kind, _, index = str(device).partition(":")
    if _checks.one_of("device", kind, ("cpu", "cuda", "mps", *IPUS)) in IPUS:
        raise ValueError(f"device is {str(device)!r}, but IPUs are not numbered. Pass {kind!r}.")
    found = {
        "cpu": 1,
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
    }[kind]
    if kind == "cuda" and found and not index:  # torchrun numbers the processes of each machine
        index = os.environ.get("LOCAL_RANK") or str(torch.cuda.current_device())
        device = f"cuda:{index}"
    if not (index or "0").isdigit() or int(index or 0) >= found:
        raise ValueError(
            f"device is {str(device)!r}, but torch {torch.__version__} finds {found} "
            f"{kind} devices here. Use device='cpu', or see what `snnkit doctor` says."
        )
    return torch.device("cpu") if kind == "cpu" else torch.device(kind, int(index or 0))


def weights_dtype(net: nn.Module) -> torch.dtype:
    """The dtype of the network's synapses."""
    dtypes = [p.dtype for p in net.parameters() if p.is_floating_point()]
    return min(dtypes, key=lambda dtype: torch.finfo(dtype).bits, default=torch.float32)


def _can_run(dtype: torch.dtype, device: torch.device) -> bool:
    """Where autocast lacks a format it only warns, and runs float32. So try it."""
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
        self, net: nn.Module, precision: Any, device: torch.device, ipu: bool = False
    ) -> None:
        self.device, self.stored = device, weights_dtype(net)
        name = str(self.stored if precision is None else precision).replace("torch.", "")
        self.name = _checks.one_of("precision", name, PRECISIONS)
        self.dtype: torch.dtype = getattr(torch, self.name)
        self.mixed = self.dtype in HALVES and self.dtype != self.stored
        if not ipu and not _can_run(self.dtype, device):
            others = [repr(n) for n in PRECISIONS if _can_run(getattr(torch, n), device)]
            raise ValueError(
                f"precision {self.name!r} cannot run on {device.type} with torch "
                f"{torch.__version__}, which lacks layers or loss scaling for it there. Use "
                f"{' or '.join(others)}."
            )
        if self.dtype != self.stored and not ipu:
            self.stored = _checks.wide(self.dtype)

    def autocast(self) -> ContextManager[Any]:
        """The context for the forward pass."""
        return torch.autocast(self.device.type, self.dtype) if self.mixed else nullcontext()


def trainable(net: nn.Module) -> list[nn.Parameter]:
    """The weights that are not frozen."""
    return [p for p in net.parameters() if p.requires_grad]


class Updater:
    """The backward pass and the optimiser's step, in any `Precision`."""

    def __init__(self, net: nn.Module, precision: Precision) -> None:
        self.weights = trainable(net)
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

    def state_dict(self) -> dict[str, Any]:
        """What the network and the optimiser do not hold."""
        scaler = self.scaler.state_dict() if self.scaler else None
        return {"twins": [master.detach() for _, master in self.twins], "scaler": scaler}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for (_, master), saved in zip(self.twins, state["twins"]):
            master.detach().copy_(saved)
        if self.scaler:
            self.scaler.load_state_dict(state["scaler"])
