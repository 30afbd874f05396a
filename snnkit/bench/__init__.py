"""The experiments of two papers, as functions that return tables. See `docs/bench.md`."""

from snnkit.bench import toy
from snnkit.bench.counting import Operations, operations
from snnkit.bench.experiments import (
    accuracy,
    baseline,
    batch,
    dynamics,
    flops,
    neurons,
    population,
    power,
    precision,
    run,
    sparsity,
    width,
)
from snnkit.bench.stepwise import StepByStep
from snnkit.bench.summary import grid
from snnkit.bench.table import claims, published, read, recorded, write
from snnkit.bench.timing import Timing, timer

__all__ = [
    "Operations",
    "StepByStep",
    "Timing",
    "accuracy",
    "baseline",
    "batch",
    "claims",
    "dynamics",
    "flops",
    "grid",
    "neurons",
    "operations",
    "population",
    "power",
    "precision",
    "published",
    "read",
    "recorded",
    "run",
    "sparsity",
    "timer",
    "toy",
    "width",
    "write",
]
