"""The experiments by name. Each lists its points, and leaves the rest to `Sweep`."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any, Callable, Sequence

import pandas as pd

from snnkit import _checks, backends
from snnkit.bench import measure, table
from snnkit.bench.points import NETWORKS, NEURONS, Sweep

WIDTH = 1000  # of the hidden layers in `sparsity`


def flops(**options: Any) -> pd.DataFrame:
    """TFLOPS of the spiking networks and their non-spiking versions (section IV-A, Table II).

    `tflops` is `nominal_ops`, the paper's count, times images per second. `executed_tflops` counts
    only what was computed. Those with ReLUs see each image once. See `run` for the options.

    >>> flops(quick=True, networks="DSNN", protocols="fast", progress=False).nominal_ops.tolist()
    [794000, 19850000]
    """
    sweep = Sweep("flops", **options)
    ordinary = [{"DSNN": "DNN", "CSNN": "CNN"}[name] for name in sweep.networks or NETWORKS]
    points = sweep.points(network=ordinary, protocol=["paper"], neuron=["ReLU"], steps=[1])
    return sweep.run(measure.flops, points + sweep.points())


def baseline(**options: Any) -> pd.DataFrame:
    """Images per second, with a standard deviation (section IV-B). See `run` for the options.

    >>> baseline(quick=True, networks="DSNN", protocols="fast", progress=False).architecture[0]
    '784-1000-10'
    """
    sweep = Sweep("baseline", **options)
    return sweep.run(measure.throughput, sweep.points())


def batch(sizes: Sequence[int] | None = None, **options: Any) -> pd.DataFrame:
    """Throughput against batch size, by default 1 to 128 (section IV-C). See `run` for the options.

    >>> table = batch([1, 8], quick=True, networks="DSNN", protocols="fast", progress=False)
    >>> table.batch_size.tolist()
    [1, 8]
    """
    sweep = Sweep("batch", **options)
    sizes = sweep.values("sizes", sizes, (1, 2, 4, 8, 16, 32, 64, 128), (1, 8, 32, 128))
    return sweep.run(measure.throughput, sweep.points(batch_size=sizes))


def width(
    widths: Sequence[int] | None = None,
    channels: Sequence[tuple[int, int]] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Throughput against the DSNN's `widths` and the CSNN's `channels` (section IV-D).

    The column `width` has the last hidden layer's size. See `run` for the options.

    >>> table = width(channels=[(2, 4)], quick=True, networks="CSNN", progress=False)
    >>> table.architecture[0]
    '5C2-MP2-5C4-MP2-10'
    """
    sweep = Sweep("width", **options)
    depths = ((3, 16), (6, 32), (12, 64), (24, 128))
    sizes: dict[str, list] = {
        "DSNN": sweep.values("widths", widths, (125, 250, 500, 1000, 2000, 4000), (250, 1000)),
        "CSNN": sweep.values("channels", channels, depths, depths[:2]),
    }
    points = [replace(p, widths=size) for p in sweep.points() for size in sizes[p.network]]
    return sweep.run(measure.throughput, points)


def neurons(**options: Any) -> pd.DataFrame:
    """Throughput of LIF, current-based and recurrent (equation 7) neurons (section IV-E).

    See `run` for the options.

    >>> neurons(quick=True, networks="DSNN", protocols="fast", progress=False).neuron.tolist()
    ['LIF', 'current-based', 'recurrent']
    """
    sweep = Sweep("neurons", **options)
    return sweep.run(measure.throughput, sweep.points(neuron=NEURONS))


def dynamics(**options: Any) -> pd.DataFrame:
    """A step's `neuron_seconds` against its `synapse_seconds` (section IV-F).

    The second is all the rest: products, pooling, loss and update. See `run` for the options.

    >>> table = dynamics(quick=True, networks="DSNN", protocols="fast", progress=False)
    >>> bool(table.neuron_seconds[0] > 0)
    True
    """
    sweep = Sweep("dynamics", **options)
    return sweep.run(measure.dynamics, sweep.points())


def _precisions(sweep: Sweep) -> tuple[str, str]:
    return "float32", "bfloat16" if sweep.device == "cpu" else "float16"


def precision(batch_size: int | None = None, **options: Any) -> pd.DataFrame:
    """Throughput in full and half precision (section IV-G). See `run` for the options.

    Half is float16, or bfloat16 on a CPU. Many CPUs only emulate it, so `quick` uses batches of 8.

    >>> precision(1, quick=True, networks="DSNN", protocols="fast", progress=False).precision[1]
    'bfloat16'
    """
    sweep = Sweep("precision", **options)
    size = (8 if sweep.quick else 128) if batch_size is None else batch_size
    points = sweep.points(batch_size=[size], precision=_precisions(sweep))
    return sweep.run(measure.throughput, points)


def _cells(sweep: Sweep, cells: Sequence[tuple[int, int]] | None) -> list[dict[str, Any]]:
    """The settings for the given pairs (steps, neurons per class), or for the default ones."""
    full = [(steps, size) for steps in (1, 5, 25) for size in (1, 10, 50)]
    pairs = sweep.values("cells", cells, full, [(1, 1), (1, 50), (25, 1)])
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError(
            f"cells must be pairs (steps, neurons per class), such as [(1, 50)]; got {cells}."
        )
    return [{"steps": steps, "population": size} for steps, size in pairs]


def population(
    populations: Sequence[int] | None = None,
    cells: Sequence[tuple[int, int]] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Throughput on CIFAR-10 with one step and `populations` neurons per class (section V-C2).

    Both networks run in both precisions. The fast DSNN is also timed at each of `cells`, pairs
    (steps, neurons per class), which by default are those of `accuracy`. See `run` for the options.

    >>> table = population([5], [(2, 1)], quick=True, networks="DSNN", progress=False)
    >>> sorted(set(table.architecture))
    ['784-1000-10', '784-1000-50']
    """
    sweep = Sweep("population", "cifar10", **options)
    sizes = sweep.values("populations", populations, (1, 10, 50, 200), (1, 50))
    points = sweep.points(steps=[1], precision=_precisions(sweep), population=sizes)
    fast = [point for point in sweep.points() if point.dense and point.protocol == "fast"]
    grid = [replace(point, **cell) for cell in _cells(sweep, cells) for point in fast]
    points += [point for point in grid if point not in points]
    return sweep.run(measure.throughput, points)


def accuracy(
    cells: Sequence[tuple[int, int]] | None = None,
    *,
    seeds: int | Sequence[int] | None = None,
    epochs: int | None = None,
    width: int = 1000,
    lr: float | None = None,
    weight_decay: float | None = None,
    validation: float | None = None,
    timed: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Train the dense network on CIFAR-10 and score it, for each cell and seed (section V-C3).

    Args:
        cells: pairs (steps, neurons per class). By default 1, 5 and 25 steps by 1, 10 and 50.
        seeds: by default three, counting from `seed`, or one if `quick`.
        epochs: by default the paper's five, or two if `quick`.
        width: the size of the hidden layer.
        lr, weight_decay: AdamW's settings, under a cosine schedule. The table shows the defaults.
        validation: a share of the training set to hold out and score, leaving the test set unseen.
        timed: whether to record the speed of training. Say False on a busy machine.
        options: those of `run`. The protocol is "fast" unless you choose one; both learn alike.

    >>> table = accuracy([(1, 10)], width=32, epochs=1, quick=True, progress=False)
    >>> bool(table.accuracy[0] > 0.5)
    True
    """
    sweep = Sweep("accuracy", "cifar10", **options)
    seeds = sweep.values("seeds", seeds, range(sweep.seed, sweep.seed + 3), [sweep.seed])
    epochs = (2 if sweep.quick else 5) if epochs is None else epochs
    stated = {"lr": lr, "weight_decay": weight_decay, "validation": validation}
    stated = {name: value for name, value in stated.items() if value is not None}
    for name in stated:
        if name != "weight_decay" or weight_decay != 0:
            _checks.positive(name, stated[name])
    runs = sweep.points(seed=seeds, network=["DSNN"], protocol=sweep.protocols or ["fast"])
    points = [
        replace(run, widths=(width,), epochs=epochs, **cell, **{**_adamw(sweep, cell), **stated})
        for run in runs
        for cell in _cells(sweep, cells)
    ]
    return sweep.run(partial(measure.accuracy, timed=timed), points)


def _adamw(sweep: Sweep, cell: dict[str, Any]) -> dict[str, Any]:
    """AdamW's settings. Those for CIFAR-10 were chosen on a validation split (docs/paper.md)."""
    short = cell["steps"] < 10
    if sweep.data_name != "cifar10":
        return {"lr": 2e-3 if short else 5e-4, "weight_decay": 0.01}
    # Long runs overfit, which a strong decay holds back. Short ones only lose by it.
    return {"lr": 4e-4, "weight_decay": 0.01} if short else {"lr": 2e-4, "weight_decay": 5.0}


def power(**options: Any) -> pd.DataFrame:
    """`watts` and `images_per_joule` (Tables III and IV). See `run` for the options.

    Where no sensor can be read, they are empty and `note` says why.

    >>> table = power(quick=True, networks="DSNN", protocols="fast", progress=False)
    >>> bool(table.watts[0] > 0) or "Power was not measured" in table.note[0]
    True
    """
    sweep = Sweep("power", **options)
    return sweep.run(measure.power, sweep.points())


def sparsity(
    densities: Sequence[float] | None = None, capacity: int | None = None, **options: Any
) -> pd.DataFrame:
    """Throughput against the share of neurons that fire at each step (Finkbeiner and Neftci).

    A 784-1000-1000-10 network runs with `synapses` "dense", "events" (exact; on a CPU with the
    compiled kernels) and "lists" of `capacity` slots: by default, twice the mean number of spikes.
    It has its own network and protocol. See `run` for the other options.

    >>> table = sparsity([0.01], quick=True, progress=False)
    >>> table.capacity.dropna().tolist()
    [20.0]
    """
    sweep = Sweep("sparsity", **options)
    full = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
    exact = ["dense", "events"] if backends.default_name(sweep.device) == "cpu" else ["dense"]
    (network,) = sweep.points(network=["DSNN"], protocol=["fast"], widths=[(WIDTH, WIDTH)])
    points = []
    for share in sweep.values("densities", densities, full, (0.01, 0.05, 0.2)):
        if _checks.positive("Each density", share) > 1:
            raise ValueError(f"Each density is a share, such as 0.05 for 5%; got {share}.")
        slots = min(math.ceil(2 * share * WIDTH), WIDTH) if capacity is None else capacity
        point = replace(network, density=float(share))
        points += [replace(point, synapses=kind) for kind in exact]
        points.append(replace(point, synapses="lists", capacity=slots))
    return sweep.run(measure.sparsity, points)


EXPERIMENTS: dict[str, Callable[..., pd.DataFrame]] = {
    name: globals()[name] for name in table.EXPERIMENTS
}


def run(experiment: str = "all", **options: Any) -> pd.DataFrame:
    """Run one experiment by its name, or "all", and return the table: one row for each point.

    Every experiment takes these options:
        device: "cpu", "cuda", "mps" or "ipu".
        quick: fewer points and repeats, on the shipped digits, with no download.
        protocols: "paper" (a loop over steps with dense products, which is equal work with the
            published figures), "fast" (snnkit's own way, which does less work), or both.
        networks: "DSNN", "CSNN" or both.
        data, root: as for `datasets.load`, or what it returned, in place of the paper's data.
        seconds: how long to time each point: by default 2, or 0.2 if `quick`.
        seed: fixes the weights and the order of samples.
        name: a label for this machine; by default, its processor's name.
        out: a CSV file that gets each row as it is measured. Rows already there are not repeated.
        progress: whether to show a progress bar, and say which data set stands in for the paper's.

    >>> run("baseline", quick=True, networks="DSNN", progress=False).protocol.tolist()
    ['paper', 'fast']
    """
    _checks.one_of("experiment", experiment, [*EXPERIMENTS, "all"])
    if experiment != "all":
        return EXPERIMENTS[experiment](**options)
    return table.merge(function(**options) for function in EXPERIMENTS.values())
