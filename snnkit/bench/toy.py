"""Toy models of hardware, traffic and votes. Everything here is modelled; nothing is measured."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch.distributions import Binomial

from snnkit import _checks

__all__ = ["dropped_share", "pooled_variance", "tile_memory", "timelines", "traffic"]

TILES, TILE_BYTES = 1472, 624 * 1024  # one Mk2 IPU (section II-C of the paper)
_INPUTS, _OUTPUTS = 784, 10

# Round numbers of a plausible size, chosen to teach. They are fitted to no device.
_RATE = 1e7  # operations a microsecond with every lane busy: the same for both machines
_SIMD_LANES = 100_000  # values that one instruction can work on
_MIMD_LANES = 6 * TILES  # independent threads
_NEURON_KERNELS = 5  # leak, add, reset, compare, cast: one operation on each neuron
_SYNCHRONISE = 0.2  # microseconds
_EXCHANGE = 8e6  # bytes a microsecond: the 8 TB/s of section II-C
_INDEX_BITS = 16


class Memory(NamedTuple):
    """Bytes needed to train, by purpose."""

    weights: int
    optimiser: int
    activations: int

    @property
    def total(self) -> int:
        """All the bytes."""
        return sum(self)

    @property
    def tiles(self) -> int:
        """The tiles that they fill, if packed perfectly."""
        return math.ceil(self.total / TILE_BYTES)

    @property
    def fits(self) -> bool:
        """Whether one IPU has that many."""
        return self.tiles <= TILES


def _sizes(**sizes: int) -> None:
    for name, size in sizes.items():
        _checks.whole_number(name, size)


def _share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, such as 0.05 for 5%; got {value}.")


def tile_memory(
    *, width: int = 1000, batch_size: int = 128, steps: int = 25, bytes_per_value: int = 4
) -> Memory:
    """A lower bound on the memory that training a 784-`width`-10 network takes on an IPU.

    Each weight has a gradient and AdamW's two float32 moments, which are the `optimiser`'s bytes.
    `activations` are each neuron's membrane and spike at every step. The images, code and
    buffers, which a real IPU also keeps in its tiles, are left out.

    >>> tile_memory(steps=25).fits, tile_memory(steps=1000).fits
    (True, False)
    """
    _sizes(width=width, batch_size=batch_size, steps=steps, bytes_per_value=bytes_per_value)
    weights = (_INPUTS + 1) * width + (width + 1) * _OUTPUTS
    values = batch_size * 2 * steps * (width + _OUTPUTS)
    return Memory(
        weights * bytes_per_value, weights * (bytes_per_value + 8), values * bytes_per_value
    )


class Phase(NamedTuple):
    """A stretch of time, in microseconds, during which a share of the lanes is `busy`."""

    kind: str  # "launch", "compute", "synchronise" or "exchange"
    start: float
    end: float
    busy: float


class Timeline(NamedTuple):
    """The `phases` of one time step, which repeat `steps` times."""

    phases: tuple[Phase, ...]
    steps: int

    @property
    def microseconds(self) -> float:
        """The length of the whole forward pass."""
        return self.phases[-1].end * self.steps

    @property
    def busy(self) -> float:
        """The share of lanes that compute, averaged over time."""
        return sum((p.end - p.start) * p.busy for p in self.phases) / self.phases[-1].end


def timelines(
    *, width: int = 1000, batch_size: int = 128, steps: int = 25, launch: float = 5.0
) -> dict[str, Timeline]:
    """A forward pass of 784-`width`-10 on two toy machines with the same peak speed.

    "SIMD" runs one instruction at a time on many lanes, and waits `launch` microseconds for each.
    "MIMD" has fewer, independent threads and one compiled program: for each layer they compute,
    synchronise, and exchange the results.

    >>> toys = timelines(batch_size=1)
    >>> toys["SIMD"].microseconds > 10 * toys["MIMD"].microseconds
    True
    """
    _sizes(width=width, batch_size=batch_size, steps=steps)
    if not 0 <= launch < math.inf:
        raise ValueError(f"launch is in microseconds and must be 0 or more, got {launch}.")

    def compute(values: int, operations: int, lanes: int) -> tuple[str, float, float]:
        busy = min(values / lanes, 1.0)
        return "compute", values * operations / (_RATE * busy), busy

    simd, mimd = [], []
    for inputs, neurons in ((_INPUTS, width), (width, _OUTPUTS)):
        values = batch_size * neurons
        for operations in (inputs, *[1] * _NEURON_KERNELS):
            simd += [("launch", launch, 0.0), compute(values, operations, _SIMD_LANES)]
        mimd.append(compute(values, inputs + _NEURON_KERNELS, _MIMD_LANES))
        mimd += [("synchronise", _SYNCHRONISE, 0.0), ("exchange", 4 * values / _EXCHANGE, 0.0)]
    return {"SIMD": _in_turn(simd, steps), "MIMD": _in_turn(mimd, steps)}


def _in_turn(work: list[tuple[str, float, float]], steps: int) -> Timeline:
    phases, now = [], 0.0
    for kind, length, busy in work:
        phases.append(Phase(kind, now, now + length, busy))
        now += length
    return Timeline(tuple(phases), steps)


def dropped_share(density: float, capacity: int, width: int = 1000) -> float:
    """The share of spikes that find no slot in a list, if `width` neurons fire independently.

    Real neurons fire together, so real lists drop more.

    >>> round(dropped_share(0.1, capacity=50), 3)
    0.5
    """
    _share("density", density)
    _sizes(capacity=capacity, width=width)
    if density in (0, 1):
        return density * max(width - capacity, 0) / width
    spikes = torch.arange(width + 1, dtype=torch.float64)
    chances = Binomial(width, spikes.new_tensor(density)).log_prob(spikes).exp()
    return float(chances @ (spikes - capacity).clamp(min=0) / (density * width))


def traffic(
    density: float, *, capacity: int, connectivity: float = 1.0, devices: int = 2, width: int = 1000
) -> dict[str, float]:
    """Bits that cross between devices for one sample and step, in four ways of sending spikes.

    Two layers of `width` neurons are spread evenly over `devices`. A "float16" or "bit-packed"
    vector goes whole to every other device, and so does a "fixed list" of `capacity` 16-bit slots.
    "spikes only" sends each kept spike's index just to the devices where it has a target, when a
    share `connectivity` of the possible synapses exists.

    >>> traffic(0.01, capacity=20)["bit-packed"], traffic(0.01, capacity=20)["fixed list"]
    (1000.0, 320.0)
    """
    _share("connectivity", connectivity)
    _sizes(devices=devices)
    kept = density * width * (1 - dropped_share(density, capacity, width))
    reach = 1 - (1 - connectivity) ** (width / devices)
    bits = {
        "float16": 16 * width,
        "bit-packed": width,
        "fixed list": _INDEX_BITS * min(capacity, width),
        "spikes only": _INDEX_BITS * kept * reach,
    }
    return {name: float(size * (devices - 1)) for name, size in bits.items()}


def pooled_variance(
    rate: float, population: int, steps: int = 1, correlation: float = 0.0
) -> float:
    """The variance of a firing rate that is read from `population` neurons over `steps` steps.

    Within a step, any two neurons' spikes have this `correlation`. Steps are independent.

    >>> pooled_variance(0.5, 50), pooled_variance(0.5, 50, correlation=1)
    (0.005, 0.25)
    """
    _share("rate", rate)
    _share("correlation", correlation)
    _sizes(population=population, steps=steps)
    return rate * (1 - rate) * (1 + (population - 1) * correlation) / (population * steps)
