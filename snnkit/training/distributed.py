"""Several processes that train one network, as `torchrun` starts them."""

from __future__ import annotations

import atexit
import os
import time
from contextlib import contextmanager
from typing import Iterable, Iterator, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch import distributed as dist

T = TypeVar("T")


class World(NamedTuple):
    """This process's rank, and the number of processes. All must make the same calls in order."""

    rank: int = 0
    size: int = 1

    def connect(self, device: torch.device) -> None:
        """Join the other processes, if there are any and the program has not done so itself."""
        if self.size == 1:
            return
        if device.type == "mps":
            raise ValueError("Several processes cannot share device 'mps'. Use 'cpu', or one.")
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if not dist.is_initialized():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(_leave)

    def gather(self, value: T) -> list[T]:
        """Every process's value. It also waits for them all."""
        values = [value] * self.size
        if self.size > 1:
            with talking():
                dist.all_gather_object(values, value)
        return values

    def collect(self, value: T) -> list[T]:
        """Every process's value in the first process, and nothing in the others."""
        values = [value] * self.size if self.rank == 0 else []
        with talking():
            dist.gather_object(value, values or None)
        return values

    def data_parallel(self, net: nn.Module) -> nn.Module:
        """`net`, with its gradients averaged over the processes."""
        if self.size == 1:
            return net
        # A user's module may leave a weight unused, which the others would then wait for.
        own = any(not type(m).__module__.startswith(("torch.", "snnkit.")) for m in net.modules())
        return nn.parallel.DistributedDataParallel(net, find_unused_parameters=own)

    def average(self, tensors: Iterable[Tensor], share: float) -> None:
        """Give every process the mean values, in which its own have this `share`."""
        if self.size > 1:
            for tensor in tensors:
                with talking():
                    dist.all_reduce(tensor.detach().mul_(share))

    def broadcast(self, tensors: Iterable[Tensor], source: int = 0) -> None:
        """Give every process the values of one."""
        if self.size > 1:
            for tensor in tensors:
                with talking():
                    dist.broadcast(tensor.detach(), source)


@contextmanager
def talking() -> Iterator[None]:
    """Say what it means when a message to or from another process fails."""
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(
            f"Process {dist.get_rank()} of {dist.get_world_size()} stops, because another has died "
            "or cannot be reached. Look for that one's error above; if the run saved a checkpoint, "
            f"resume from it. torch says: {error}"
        ) from None


def current_world() -> World:
    """The processes that torchrun started, whether or not they are connected yet."""
    if dist.is_available() and dist.is_initialized():
        return World(dist.get_rank(), dist.get_world_size())
    if all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR")):
        return World(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    return World()


def _leave() -> None:
    if dist.is_initialized():
        # torch 2.0 deadlocks if it destroys the group while Gloo's threads still wait for the GIL
        # to free the last message. Sleeping lets them finish.
        time.sleep(0.5)
        dist.destroy_process_group()
