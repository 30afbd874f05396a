"""The points of an experiment, and the sweep that gives each its network, its data and its row."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import os
import sys
from dataclasses import asdict, dataclass
from typing import Any, Callable, Iterable, Sequence

import pandas as pd
import torch
from torch import Tensor, nn
from torch.utils.data import default_collate
from tqdm.auto import tqdm

from snnkit import _checks, backends, datasets, models
from snnkit.bench import journal, machine
from snnkit.bench.stepwise import StepByStep
from snnkit.bench.table import PROTOCOLS, FilePath, Row, frame
from snnkit.network import Sequential, Standardize, as_shape
from snnkit.neurons import LIF, CubaLIF

NETWORKS = ("DSNN", "CSNN")
NEURONS: dict[str, Callable[[], nn.Module]] = {
    "LIF": lambda: LIF(0.9),
    "current-based": lambda: CubaLIF(0.5, 0.9),
    "recurrent": lambda: LIF(0.9, recurrent=0.0, learn="recurrent"),
}
_TITLES = {"mnist": "MNIST", "cifar10": "CIFAR-10"}
_KEPT = 4096  # images that set the input scaling, and that timed steps draw on


@dataclass
class Point:
    """The settings of one measurement. The defaults are the paper's."""

    network: str
    protocol: str
    seed: int
    neuron: str = "LIF"
    widths: Sequence[int] = ()
    population: int = 1
    steps: int = 25
    batch_size: int = 128
    precision: str = "float32"
    synapses: str = ""
    density: float | None = None
    capacity: int | None = None
    epochs: int | None = None  # this and the rest are for points that are trained to the end
    lr: float | None = None
    weight_decay: float | None = None
    validation: float | None = None

    def __post_init__(self) -> None:
        self.widths = as_shape("widths", self.widths) or ((1000,) if self.dense else (12, 64))
        self.seed = _checks.whole_number("seed", self.seed, 0, 2**53)  # a table holds floats
        optional = [name for name in ("capacity", "epochs") if getattr(self, name) is not None]
        for name in ("population", "steps", "batch_size", *optional):
            setattr(self, name, _checks.whole_number(name, getattr(self, name)))

    @property
    def dense(self) -> bool:
        return self.network in ("DSNN", "DNN")

    def runner(self, net: Sequential) -> nn.Module:
        """What trains `net` under this point's protocol."""
        return StepByStep(net) if self.protocol == "paper" else net


class Sweep:
    """One run of one experiment, which the paper ran on `images`. `bench.run` has the options."""

    def __init__(
        self,
        experiment: str,
        images: str = "mnist",
        /,
        *,
        device: str | torch.device = "cpu",
        quick: bool = False,
        protocols: str | Sequence[str] | None = None,
        networks: str | Sequence[str] | None = None,
        data: datasets.Data | FilePath | None = None,
        root: FilePath | None = None,
        seconds: float | None = None,
        seed: int = 0,
        name: str | None = None,
        out: FilePath | None = None,
        progress: bool = True,
    ) -> None:
        self.experiment, self.device, self.quick = experiment, str(device), quick
        self.seed, self._progress, self._out = seed, progress, out
        machine.check(self.device)
        self._machine = machine.describe(self.device, name)
        self.protocols = _chosen("protocols", protocols, PROTOCOLS)
        self.networks = _chosen("networks", networks, NETWORKS)
        budget = (0.2 if quick else 2.0) if seconds is None else seconds
        self.seconds = _checks.positive("seconds", budget)
        self.data, self.data_name = _static_data(data or ("digits" if quick else images), root)
        self._shape = tuple(self.data.train[0][0].shape)
        shown = "the shipped digits" if self.data_name == "digits" else self.data_name
        self._note = "" if self.data_name == images else f"{shown} in place of {_TITLES[images]}"

    def values(self, option: str, given: Any, full: Iterable, quick: Iterable) -> list:
        """The values to sweep: those given, or else the defaults of a full or a quick run."""
        return _as_list(option, given if given is not None else quick if self.quick else full)

    def points(self, **axes: Iterable) -> list[Point]:
        """Each mix of the `axes`' values. By default they include every network and protocol."""
        chosen = {"network": self.networks or NETWORKS, "protocol": self.protocols or PROTOCOLS}
        axes = {"seed": [self.seed], **chosen, **axes}
        return [Point(**dict(zip(axes, mix))) for mix in itertools.product(*axes.values())]

    def run(self, measure: Callable[[Sweep, Point], Row], points: list[Point]) -> pd.DataFrame:
        """A row for each point, from the table if it is there already."""
        if self._progress and self._note:
            tqdm.write(f"{self.experiment}: using {self._note}", file=sys.stderr)
        # A log file gets a line every so often, where a terminal gets a moving bar.
        pause = 0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
        bar = functools.partial(tqdm, unit="point", leave=False, mininterval=pause)
        rows = []
        for point in bar(points, self.experiment, disable=not self._progress):
            work = functools.partial(measure, self, point)
            rows.append(journal.get_or_measure(self._out, self._settings(point), work))
        return frame(rows)

    def _settings(self, point: Point) -> Row:
        """A row without its results. The architecture is spelled as in the paper's Table I."""
        row = {"experiment": self.experiment, "origin": "measured", **asdict(point)}
        widths, outputs = row.pop("widths"), self.data.classes * point.population
        convolutions = [f"5C{width}-MP2" for width in widths]
        layers = [math.prod(self._shape), *widths] if point.dense else convolutions
        fused = point.protocol == "fast" and point.network in NETWORKS
        kernels = "popart" if self.device == "ipu" else backends.default_name(self.device)
        return {
            **row,
            **self._machine,
            "width": widths[-1],
            "architecture": "-".join(map(str, [*layers, outputs])),
            "data": self.data_name,
            "budget": None if point.epochs else self.seconds,
            "backend": kernels if fused else "reference",
            "note": self._note,
        }

    @functools.cached_property
    def _sample(self) -> list[Tensor]:
        return first_samples(self.data.train, _KEPT)

    @functools.cached_property
    def _scaling(self) -> Standardize:
        return Standardize.from_data(self._sample[0])

    def batches(self, size: int) -> tuple[Tensor, Tensor]:
        """Images and labels, repeated if too few, for tens of batches, as an IPU takes them."""
        images, labels = self._sample
        chosen = torch.arange(max(len(labels) // (10 * size), 1) * 10 * size) % len(labels)
        return images[chosen], labels[chosen]

    def network(self, point: Point) -> Sequential:
        """The network that `point` describes, new, for these images."""
        spiking = point.network in NETWORKS
        net = (models.dsnn if point.dense else models.csnn)(
            point.widths,
            input_shape=self._shape,
            classes=self.data.classes,
            population=point.population,
            neuron=NEURONS[point.neuron]() if spiking else nn.ReLU(),
            scaling=copy.deepcopy(self._scaling),
            seed=point.seed,
        )
        return net if spiking else Sequential(*list(net)[:-1], input_shape=self._shape)


def _static_data(given: Any, root: FilePath | None) -> tuple[datasets.Data, str]:
    """A data set of images, and what the table calls it."""
    data = given if isinstance(given, datasets.Data) else datasets.load(given, root)
    if data.temporal or data.regression:
        raise ValueError(
            "The paper's experiments classify static images, but this data set holds "
            f"{'sequences' if data.temporal else 'real-valued targets'}. Use 'mnist', say."
        )
    if data is given:
        shape = " x ".join(map(str, data.train[0][0].shape))
        return data, f"own data ({len(data.train)} of {shape})"
    name = os.path.basename(os.path.normpath(given))
    return data, next((key for key in _TITLES if key == name.lower().replace("-", "")), name)


def first_samples(samples: Sequence[tuple[Tensor, int]], count: int) -> list[Tensor]:
    """The first `count` inputs and labels of a data set, as two tensors."""
    return default_collate([samples[n] for n in range(min(count, len(samples)))])


def _chosen(option: str, values: str | Sequence[str] | None, known: Sequence[str]) -> list[str]:
    spellings = {name.lower(): name for name in known}
    names = _as_list(option, values) if values is not None else []
    return [_checks.one_of(option, spellings.get(str(n).lower(), n), known) for n in names]


def _as_list(option: str, values: Any) -> list:
    """One value or several, as a list without repeats."""
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    items = [tuple(value) if isinstance(value, list) else value for value in several]
    if not items:
        raise ValueError(f"{option} is empty. Give at least one value, or leave it out.")
    return list(dict.fromkeys(items))
