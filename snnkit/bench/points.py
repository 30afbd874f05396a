"""One point of a sweep: its settings, and its part of a row."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Callable, Sequence

from torch import nn

from snnkit import _checks
from snnkit.bench.stepwise import StepByStep
from snnkit.bench.table import Row
from snnkit.network import Sequential, as_shape
from snnkit.neurons import LIF, CubaLIF

PROTOCOLS = ("paper", "fast")
NETWORKS = ("DSNN", "CSNN")
NON_SPIKING = {"DSNN": "DNN", "CSNN": "CNN"}
NEURONS: dict[str, Callable[[], nn.Module]] = {
    "LIF": lambda: LIF(0.9),
    "current-based": lambda: CubaLIF(0.5, 0.9),
    "recurrent": lambda: LIF(0.9, recurrent=0.0, learn="recurrent"),
}


@dataclass
class Point:
    """The settings of one measurement. The defaults are the paper's."""

    network: str
    protocol: str
    neuron: str = "LIF"
    widths: Sequence[int] = ()
    population: int = 1
    steps: int = 25
    batch_size: int = 128
    precision: str = "float32"
    synapses: str = ""
    density: float | None = None
    capacity: int | None = None

    def __post_init__(self) -> None:
        self.widths = as_shape("widths", self.widths) or ((1000,) if self.dense else (12, 64))
        for name in ("population", "steps", "batch_size"):
            setattr(self, name, _checks.whole_number(name, getattr(self, name)))

    @property
    def dense(self) -> bool:
        """Whether the network is fully connected."""
        return self.network in ("DSNN", "DNN")

    def columns(self, shape: Sequence[int], classes: int) -> Row:
        """The point's part of a row, with the architecture spelled as in Table I."""
        hidden = [f"{width}" if self.dense else f"5C{width}-MP2" for width in self.widths]
        inputs = [math.prod(shape)] if self.dense else []
        columns = asdict(self)
        columns["width"] = columns.pop("widths")[-1]
        columns["architecture"] = "-".join(map(str, [*inputs, *hidden, classes * self.population]))
        return columns

    def runner(self, net: Sequential) -> nn.Module:
        """What trains `net` under this point's protocol."""
        return StepByStep(net) if self.protocol == "paper" else net
