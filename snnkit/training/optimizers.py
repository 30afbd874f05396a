"""The optimiser and the schedule of its learning rate."""

from __future__ import annotations

import functools
import math
from contextlib import contextmanager
from typing import Callable, Iterator, Union

import torch
from torch import nn

from snnkit import _checks

Optimizer = Union[str, torch.optim.Optimizer, Callable[..., torch.optim.Optimizer]]
Schedule = Union[str, Callable[[float], float], None]

DEFAULT_LR = 2e-3
DEFAULT_DELAY_LR = 0.1  # a delay is in steps, and has far to move

_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": functools.partial(torch.optim.SGD, momentum=0.9),
}


def _cosine(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2


_SCHEDULES: dict[str, Callable[[float], float]] = {
    # Adam's first steps move every weight at once, which at full size can silence a class.
    "warmup-cosine": lambda progress: min(1.0, 0.05 + progress / 0.15) * _cosine(progress),
    "cosine": _cosine,
    "constant": lambda progress: 1.0,
}


def make_schedule(schedule: Schedule) -> Callable[[float], float]:
    """A function from the share of training that is done to a factor on the learning rate."""
    if callable(schedule):
        return schedule
    return _SCHEDULES[_checks.one_of("schedule", schedule or "constant", _SCHEDULES)]


@contextmanager
def scheduled(optimizer: torch.optim.Optimizer) -> Iterator[Callable[[float], float]]:
    """Give a function that scales the learning rates, and returns the first. They are put back."""
    peaks = [(group, group["lr"]) for group in optimizer.param_groups]

    def scale(factor: float) -> float:
        if not 0 <= factor < math.inf:
            raise ValueError(f"schedule must give a finite factor of 0 or more, got {factor}.")
        for group, peak in peaks:
            group["lr"] = peak * factor
        return float(peaks[0][1] * factor)

    try:
        yield scale
    finally:
        for group, peak in peaks:
            group["lr"] = peak


def make_optimizer(
    optimizer: Optimizer, weights: list[nn.Parameter], lr: float | None
) -> torch.optim.Optimizer:
    """Build the optimiser from its name or class, or check the one that the user built."""
    if not weights:
        raise ValueError("The network has nothing to train. Add a layer such as nn.Linear.")
    rate = DEFAULT_LR if lr is None else lr
    if isinstance(optimizer, torch.optim.Optimizer):
        held = {id(weight) for group in optimizer.param_groups for weight in group["params"]}
        if not held & set(map(id, weights)):
            raise ValueError(
                "This optimizer holds none of the weights being trained: it belongs to another "
                "network, or the network is stored in half precision. Pass its class instead, "
                "such as optimizer=torch.optim.Adam."
            )
        if lr is not None:
            for group in optimizer.param_groups:
                group["lr"] = rate
        return optimizer
    if callable(optimizer):
        return optimizer(weights, lr=rate)
    kind = _OPTIMIZERS[_checks.one_of("optimizer", optimizer, _OPTIMIZERS)]
    try:
        return kind(weights, lr=rate, fused=True)
    except (RuntimeError, TypeError):  # older versions of torch fuse only on CUDA
        return kind(weights, lr=rate)


def step(optimizer: torch.optim.Optimizer) -> None:
    """`optimizer.step()`. For a fused AdamW on a CPU, call the kernel that it would call.

    With small batches, the Python around that kernel takes a tenth of a training step.
    """
    groups = [(g, [w for w in g["params"] if w.grad is not None]) for g in optimizer.param_groups]
    is_unchanged = type(optimizer) is torch.optim.AdamW and not (
        "step" in vars(optimizer)
        or optimizer._optimizer_step_pre_hooks
        or optimizer._optimizer_step_post_hooks
    )
    if not is_unchanged or not all(
        group["fused"] and not group["amsgrad"] and weight.is_cpu and weight in optimizer.state
        for group, weights in groups
        for weight in weights
    ):
        optimizer.step()
        return
    with torch.no_grad():
        for group, weights in filter(lambda pair: pair[1], groups):
            states = [optimizer.state[weight] for weight in weights]
            means, squares, counts = (
                [state[name] for state in states] for name in ("exp_avg", "exp_avg_sq", "step")
            )
            options = {name: group[name] for name in ("lr", "weight_decay", "eps", "maximize")}
            options["beta1"], options["beta2"] = group["betas"]
            gradients: list = [weight.grad for weight in weights]
            torch._foreach_add_(counts, 1)
            torch._fused_adamw_(
                weights, gradients, means, squares, [], counts, amsgrad=False, **options
            )


def delays_in(net: nn.Module, delay_lr: float | None) -> list[nn.Parameter]:
    """The parameters called `delay` that learn. A user's own count only if `delay_lr` is given."""
    found = [
        weight
        for module in net.modules()
        if delay_lr
        or any(kind.__module__ == "snnkit.network.delay" for kind in type(module).__mro__)
        for name, weight in module.named_parameters(recurse=False)
        if name == "delay" and weight.requires_grad
    ]
    if delay_lr and not found:
        raise ValueError(
            f"delay_lr is {delay_lr}, but the network has no parameter called 'delay' that learns. "
            "Add a Delay or a DelayedLinear, or leave delay_lr out."
        )
    return found


def separate(
    optimizer: torch.optim.Optimizer, delays: list[nn.Parameter], lr: float | None
) -> None:
    """Move `delays` into a group with its own rate, and no weight decay to pull them to 0."""
    ids = set(map(id, delays))
    for group in list(optimizer.param_groups):
        moved = [weight for weight in group["params"] if id(weight) in ids]
        if moved and len(moved) < len(group["params"]):
            group["params"] = [weight for weight in group["params"] if id(weight) not in ids]
            optimizer.add_param_group({"params": moved})
            group = optimizer.param_groups[-1]
        if moved:
            group.update(lr=lr or DEFAULT_DELAY_LR, weight_decay=0.0)
