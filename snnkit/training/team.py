"""Several processes that train one network, as `torchrun` starts them."""

from __future__ import annotations

import atexit
import os
import time
from typing import Any, Iterable, NamedTuple

import torch
from torch import Tensor, nn
from torch import distributed as dist


class Team(NamedTuple):
    """This process's place. Every member must call the same methods in the same order."""

    rank: int = 0
    size: int = 1

    def sum(self, values: Tensor) -> Tensor:
        """Add up a tensor over the processes, in place."""
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def gather(self, value: Any) -> list[Any]:
        """Every process's value. It also waits for them all."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def wrap(self, net: nn.Module) -> nn.Module:
        """`net`, with its gradients averaged over the processes."""
        if self.size == 1:
            return net
        # A user's module may leave a weight unused, which the others would then wait for.
        own = any(not type(m).__module__.startswith(("torch.", "snnkit.")) for m in net.modules())
        return nn.parallel.DistributedDataParallel(net, find_unused_parameters=own)

    def share(self, tensors: Iterable[Tensor]) -> None:
        """Give every process the first one's values."""
        if self.size > 1:
            for tensor in tensors:
                dist.broadcast(tensor.detach(), 0)


def launched() -> Team:
    """The team that this process belongs to, or will once it has joined."""
    if dist.is_available() and dist.is_initialized():
        return Team(dist.get_rank(), dist.get_world_size())
    if all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR")):
        return Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    return Team()


def join(device: torch.device) -> Team:
    """Connect to the other processes, if there are any and the program has not done so itself."""
    team = launched()
    if team.size > 1:
        if device.type == "mps":
            raise ValueError("Several processes cannot share device 'mps'. Use 'cpu', or one.")
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if not dist.is_initialized():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(_leave)
    return team


def _leave() -> None:
    if dist.is_initialized():
        # Gloo's threads need Python's lock to free the last exchange. torch 2.0 holds that lock
        # while it waits for them, for ever, unless they have had their turn first.
        time.sleep(0.5)
        dist.destroy_process_group()
