"""The tables in `data/`: what the papers published, and what we measured."""

from __future__ import annotations

import functools

import pandas as pd

from snnkit import _checks, _files
from snnkit.bench.table import read


@functools.lru_cache(maxsize=None)
def _load(*names: str) -> pd.DataFrame:
    return read(*(_files.shipped("data") / name for name in names))


def published() -> pd.DataFrame:
    """Tables II to IV of the paper and the results in its text, as printed, each with its `source`.

    >>> published().query("experiment == 'baseline' and device == 'IPU'").images_per_second.tolist()
    [46297.17, 15566.16]
    """
    return _load("published/results.csv").copy()


def claims() -> pd.DataFrame:
    """The other numbers that the two papers state: `value`, `unit`, `claim` and `source`, by key.

    >>> float(claims().loc["peak_speedup", "value"])
    21.3
    """
    return pd.read_csv(_files.shipped("data") / "published" / "claims.csv", index_col="key")


def recorded(experiment: str | None = None) -> pd.DataFrame:
    """The full sweeps and the CIFAR-10 grid as measured on one CPU, or one experiment's rows.

    >>> set(recorded("accuracy").data)
    {'cifar10'}
    """
    table = _load("measured/sweeps.csv", "measured/accuracy.csv")
    if experiment is None:
        return table.copy()
    _checks.one_of("experiment", experiment, list(table["experiment"].unique()))
    return table[table["experiment"] == experiment].reset_index(drop=True)
