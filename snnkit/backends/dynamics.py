"""The family of LIF, CubaLIF and LI, as the kernels know it."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from snnkit.functional.surrogate import BUILT_IN, Surrogate

RESETS = ("subtract", "zero", "none")  # in the order of ops/kinds.h


class State(NamedTuple):
    membrane: Tensor
    current: Tensor
    spikes: Tensor


class Dynamics(NamedTuple):
    """A neuron's settings. Each tensor is one value, or one per channel: `[C, 1, ...]`."""

    alpha: Tensor | None  # decay of the current; None for LIF
    beta: Tensor  # decay of the membrane
    threshold: Tensor
    self_weight: Tensor | None  # recurrence from each neuron to itself
    feedback: nn.Module | None  # recurrence through a module
    reset: str
    detach_reset: bool
    surrogate: Surrogate
    learned: tuple[str, ...] = ()  # for the IPU, where tensors cannot say if they need gradients
    fires: bool = True


class Result(NamedTuple):
    """`[T, B, ...]` sequences. Membrane and current are None unless they were recorded."""

    spikes: Tensor
    membrane: Tensor | None = None
    current: Tensor | None = None


def step(x: Tensor, state: State, neuron: Dynamics) -> State:
    """Advance by one step: the paper's equations 3 to 7."""
    u, i, z = state

    if neuron.self_weight is not None:
        x = x + neuron.self_weight * z

    i = x if neuron.alpha is None else neuron.alpha * i + x

    fired = z.detach() if neuron.detach_reset else z
    if neuron.reset == "subtract":
        u = neuron.beta * u + i - neuron.threshold * fired
    elif neuron.reset == "zero":
        u = neuron.beta * u * (1 - fired) + i
    else:
        u = neuron.beta * u + i

    return State(u, i, neuron.surrogate(u - neuron.threshold))


def integrate(x: Tensor, steps: int, state: State | None, neuron: Dynamics, record: bool) -> Result:
    """Run over `x`, which is `[steps, B, ...]`, or `[1, B, ...]` to hold it for every step."""
    if state is None:
        rest = torch.zeros_like(x[0])
        state = State(rest, rest, rest)

    states = []
    for now in x.unbind() if x.shape[0] == steps else [x[0]] * steps:
        state = step(now, state, neuron)
        states.append(state)

    u, i, z = zip(*states)
    if record:
        return Result(torch.stack(z), torch.stack(u), torch.stack(i))
    return Result(torch.stack(z))


def surrogate_code(chosen: Surrogate) -> tuple[int, float]:
    """A built-in surrogate's number in the kernels, and its slope, alpha or width."""
    return BUILT_IN.index(type(chosen)), next(iter(vars(chosen).values()), 1.0)
