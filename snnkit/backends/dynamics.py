"""LIF, CubaLIF and LI as a fixed set of options, for the op that cannot take a graph.

That is `snnkit::neuron`, which programs from `torch.export` contain.
"""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import torch
from torch import Tensor

from snnkit.backends.reference import AnyState, Result, Steppable
from snnkit.functional import surrogate

RESETS = ("subtract", "zero", "none")
SURROGATES = surrogate.BUILT_IN[:6]  # in the order of ops/kinds.h


class Dynamics(NamedTuple):
    """A neuron's settings. Each tensor is one value, or one per channel: `[C, 1, ...]`."""

    alpha: Tensor | None  # decay of the current; None for LIF
    beta: Tensor  # decay of the membrane
    threshold: Tensor
    self_weight: Tensor | None  # recurrence from each neuron to itself
    reset: str
    detach_reset: bool
    surrogate: int
    parameter: float  # the surrogate's slope, alpha or width
    fires: bool


def surrogate_code(shape: surrogate.Surrogate) -> tuple[int, float]:
    """The number of one of SURROGATES, and its parameter."""
    return SURROGATES.index(type(shape)), next(iter(vars(shape).values()), 1.0)


# Maps (x, steps, state, dynamics, record) to the spikes, and if recording the membrane and current.
Op = Callable[[Tensor, int, AnyState, Dynamics, bool], Sequence[Tensor]]


def integrate(
    op: Op, neuron: Steppable, known: Dynamics, x: Tensor, steps: int, state: AnyState, record: bool
) -> Result:
    """`reference.integrate` through an op. For an integrator, its spikes are left unused."""
    if state is not None and not known.fires:
        state = state._replace(spikes=torch.zeros_like(state.membrane))
    sequences = op(x, steps, state, known, record or not known.fires)
    output = sequences[0 if known.fires else 1]
    if not record:
        return Result(output, known.fires, None, {})
    fields = {"membrane": sequences[1], "current": sequences[2]}
    fields.update({"spikes": output} if known.fires else {})
    last = {name: values[-1] for name, values in fields.items()}
    return Result(
        output, known.fires, neuron.initial_state(last["membrane"])._replace(**last), fields
    )
