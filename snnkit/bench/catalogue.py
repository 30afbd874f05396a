"""The experiments by name."""

from __future__ import annotations

from typing import Any, Callable

import pandas as pd

from snnkit import _checks
from snnkit.bench import experiments, learning
from snnkit.bench.table import merge

EXPERIMENTS: dict[str, Callable[..., pd.DataFrame]] = {
    function.__name__: function
    for function in (
        experiments.flops,
        experiments.baseline,
        experiments.batch,
        experiments.width,
        experiments.neurons,
        experiments.dynamics,
        experiments.precision,
        experiments.population,
        experiments.power,
        experiments.sparsity,
        learning.accuracy,  # last, since it takes the longest
    )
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
    return merge(function(**options) for function in EXPERIMENTS.values())
