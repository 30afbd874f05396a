"""Networks of neurons and ordinary layers. Start with `sequential.py`."""

from snnkit.network.delay import Delay, DelayedLinear
from snnkit.network.explain import explain
from snnkit.network.sequential import PerStep, Residual, Sequential, as_shape
from snnkit.network.sharded import Sharded
from snnkit.network.spike_list import SpikeList
from snnkit.network.standardize import Standardize

__all__ = [
    "Delay",
    "DelayedLinear",
    "PerStep",
    "Residual",
    "Sequential",
    "Sharded",
    "SpikeList",
    "Standardize",
    "as_shape",
    "explain",
]
