"""How any neuron responds to a current: in time, as a rate, and in its phase plane.

Of a layer with a value for each channel, these functions report the first neuron.
"""

from __future__ import annotations

import math
from typing import Any, Mapping, NamedTuple, Sequence

import contourpy
import numpy as np
import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.analysis.tuning import channels, check_neuron
from snnkit.backends import reference, without_compiling
from snnkit.neurons import LI, LIF, CubaLIF, Neuron, Recurrent, Trace

_GRID = 48  # points along each axis of a phase plane


class Rates(NamedTuple):
    """Spikes per step for each current: in the first interval, and in the run's second half."""

    first: Tensor
    settled: Tensor


class Terms(NamedTuple):
    """Four tensors `[T, B, ...]` that add up to the membrane at each step."""

    before: Tensor
    leak: Tensor
    input: Tensor
    reset: Tensor


def stimulus(current: float, steps: int, period: int | None = None) -> Tensor:
    """An input `[steps]` that starts a tenth of the way in: held, or one pulse in each `period`.

    >>> stimulus(2.0, 10, period=4)
    tensor([0., 2., 0., 0., 0., 2., 0., 0., 0., 2.])
    """
    x = torch.zeros(_checks.whole_number("steps", steps))
    x[steps // 10 :: 1 if period is None else _checks.whole_number("period", period)] = current
    return x


@torch.no_grad()
def drive(neuron: Neuron, x: Tensor) -> Trace:
    """The trace `[T, B, N]` of a layer whose neurons all get the input `[T]`, or each of `[T, B]`.

    It never waits for a compiler, and a noisy neuron gets the same noise each time.

    >>> drive(sk.LIF([0.5, 0.9]), torch.ones(3)).membrane.shape
    torch.Size([3, 1, 2])
    """
    check_neuron(neuron)
    x = _checks.tensor("x", x)
    if x.dim() not in (1, 2) or not x.numel():
        raise ValueError(f"x must be [time] or [time, inputs], got shape {list(x.shape)}.")
    with without_compiling(), seeded(0):
        return neuron.run(x.reshape(len(x), -1, 1).expand(-1, -1, channels(neuron)))


def response(neuron: Neuron, x: Tensor) -> Trace:
    """The first neuron's part of `drive`, in the shape of `x`.

    >>> response(sk.LIF(0.5), torch.ones(3)).membrane
    tensor([1.0000, 1.5000, 0.7500])
    """
    trace = drive(neuron, x)

    def first(values: Tensor) -> Tensor:  # a field may be one number for the whole batch
        batch = values.shape[1] if values.dim() > 1 else 1
        own = values.reshape(len(x), batch, -1)[..., 0]
        return own.expand(trace.output.shape[:2]).reshape(x.shape)

    output = first(trace.output)
    fields = {k: output if v is trace.output else first(v) for k, v in trace.fields.items()}
    return Trace(output, None, None if trace.spikes is None else output, fields)


def f_i_curve(neuron: Neuron, currents: Tensor | Sequence[float], steps: int = 300) -> Rates:
    """The firing rate under each held current. A neuron that never fires gives its mean output.

    >>> f_i_curve(sk.LIF(1.0, reset="zero"), [0.0, 0.3], steps=80)
    Rates(first=tensor([0.0000, 0.2500]), settled=tensor([0.0000, 0.2500]))
    """
    steps = _checks.whole_number("steps", steps, least=2)
    return rates_in(response(neuron, torch.as_tensor(currents).flatten().expand(steps, -1)))


def rates_in(trace: Trace) -> Rates:
    """The rates for each input of a `response` to several.

    >>> rates_in(response(sk.LIF(0.0), torch.full((8, 1), 3.0))).settled
    tensor([1.])
    """
    steps = len(trace.output)
    if trace.spikes is None:
        return Rates(torch.zeros(trace.output.shape[1]), trace.output[steps // 2 :].mean(0))
    fired = trace.spikes != 0
    so_far = fired.cumsum(0)
    first = torch.where(so_far[-1] >= 2, 1 / (so_far == 1).sum(0), 0.0)
    # Timing whole intervals gives a smooth curve, where a count in a fixed window would jump.
    half, latest = steps // 2, (fired * torch.arange(steps)[:, None]).cummax(0).values
    span = torch.maximum(latest[-1] - latest[half - 1], steps - latest[-1])
    return Rates(first, fired[half:].sum(0) / span)


def firing_scale(neuron: Neuron, x: Tensor, after: int = 0) -> float:
    """The least of 1, 2, 4, ... 4096 times the input `[T]` that fires from step `after`, or 1."""
    scales = 2.0 ** torch.arange(13)
    fired = response(neuron, x[:, None] * scales).spikes
    enough = [] if fired is None else scales[(fired[after:] != 0).any(0)].tolist()
    return min(enough, default=1.0)


@torch.no_grad()
def nullclines(
    neuron: Neuron, current: float, limits: Mapping[str, tuple[float, float]]
) -> dict[str, np.ndarray]:
    """For each of two state fields, the points `[n, 2]` at which a step leaves it unchanged.

    `limits` gives each its (low, high). Other fields are at rest, and states that fire are left
    out. A row of NaN separates the branches of a curve.

    >>> lines = nullclines(sk.Izhikevich(), 0.0, {"membrane": (-80, -40), "recovery": (-20, 0)})
    >>> v, u = lines["recovery"][0]
    >>> round(float(u / v), 3)  # u = b v
    0.2
    """
    x = torch.full((_GRID**2, channels(neuron)), float(current))
    with seeded(0):
        rest = reference.resting_state(neuron, x)
        names = [name for name, it in zip(rest._fields, rest) if it is not None]
        if len(limits) != 2 or not set(limits) <= set(names):
            raise ValueError(f"Give (low, high) for two of the fields {names}; got {list(limits)}.")
        axes = [torch.linspace(low, high, _GRID) for low, high in limits.values()]
        points = dict(zip(limits, torch.cartesian_prod(*axes).T))
        state = rest._replace(**{k: v[:, None].expand_as(x).clone() for k, v in points.items()})
        output, after = reference.checked_update(neuron, x, state)
    fires = (output[:, 0] != 0) & (getattr(after, "spikes", output) is not None)

    found = {}
    for name, before in points.items():
        change = (getattr(after, name)[:, 0] - before).masked_fill(fires, math.nan)
        heights = np.ma.masked_invalid(change.reshape(_GRID, _GRID).T.numpy())
        branches = contourpy.contour_generator(axes[0].numpy(), axes[1].numpy(), heights).lines(0)
        gap = np.full((1, 2), math.nan)
        found[name] = np.vstack([gap, *(np.r_[line, gap] for line in branches)])[1:-1]
    return found


def is_built_in(neuron: nn.Module) -> bool:
    """Whether `neuron` follows the equations of LIF, CubaLIF or LI."""
    built_in = [(kind.update, kind.initial_state) for kind in (LIF, CubaLIF, LI)]
    kind = type(neuron)
    return issubclass(kind, Neuron) and (kind.update, kind.initial_state) in built_in


def state_of(neuron: nn.Module, trace: Trace) -> dict[str, Tensor]:
    """The fields of `neuron`'s trace that are worth drawing: not its spikes, or its mere input.

    >>> neuron = sk.CubaLIF(0.5, 0.9)
    >>> list(state_of(neuron, neuron.run(torch.ones(3, 1, 1))))
    ['membrane', 'current']
    """
    inner = neuron.neuron if isinstance(neuron, Recurrent) else neuron
    fields = {k: it for k, it in trace.fields.items() if k != "spikes" and it is not trace.spikes}
    if is_built_in(inner) and not hasattr(inner, "alpha"):
        fields.pop("current", None)
    return fields or {"output": trace.output}


def terms(neuron: Any, trace: Trace) -> Terms:
    """Split a built-in neuron's membrane, run from rest, into what was there and what changed it.

    >>> neuron = sk.LIF(0.5)
    >>> [term[1].item() for term in terms(neuron, neuron.run(torch.full((2, 1, 1), 2.0)))]
    [2.0, -1.0, 2.0, -1.0]
    """
    if not is_built_in(neuron):
        raise TypeError(f"terms knows LIF, CubaLIF and LI, but got {type(neuron).__name__}.")
    membrane = trace.fields["membrane"]
    fired = torch.zeros_like(membrane) if trace.spikes is None else trace.spikes
    before, fired = (torch.cat([torch.zeros_like(it[:1]), it[:-1]]) for it in (membrane, fired))
    beta = neuron.setting("beta", membrane[0])
    threshold = 0 if isinstance(neuron, LI) else neuron.setting("threshold", membrane[0])
    removed = {"subtract": threshold, "zero": beta * before, "none": 0}[neuron.reset] * fired
    return Terms(before, (beta - 1) * before + 0, trace.fields["current"], 0 - removed)
