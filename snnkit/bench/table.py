"""The one table that every experiment fills, its CSV form, and those shipped in `data/`."""

from __future__ import annotations

import csv
import functools
import math
import os
import re
import unicodedata
from pathlib import Path
from typing import Any, Dict, Iterable, Mapping, Union

import numpy as np
import pandas as pd

from snnkit import _checks, _files
from snnkit.datasets.csv_reader import Table
from snnkit.datasets.labels import class_key

FilePath = Union[str, "os.PathLike[str]"]
Value = Union[str, float, None]  # one cell
Row = Dict[str, Any]  # `COLUMNS` has the type of each value

VERSION = 1
ORIGINS = ("published", "measured", "modelled")
PROTOCOLS = ("paper", "fast")
EXPERIMENTS = (  # in the order of a full run, which leaves the longest for last
    "flops", "baseline", "batch", "width", "neurons", "dynamics", "precision", "population",
    "power", "sparsity", "accuracy",
)  # fmt: skip
_KEYWORDS = {"experiment": EXPERIMENTS, "origin": ORIGINS, "protocol": PROTOCOLS}

# What was run, and on what. Two rows that agree in all of these describe the same point.
SETTINGS: dict[str, type] = {
    "experiment": str, "origin": str, "device": str, "protocol": str, "network": str,
    "architecture": str, "neuron": str, "width": int, "population": int, "steps": int,
    "batch_size": int, "precision": str, "synapses": str, "density": float, "capacity": int,
    "data": str, "epochs": int, "lr": float, "weight_decay": float, "validation": float,
    "budget": float, "seed": int, "threads": int, "backend": str, "versions": str,
}  # fmt: skip
RESULTS: dict[str, type] = {
    "status": str, "images_per_second": float, "images_per_second_std": float, "seconds": float,
    "repeats": int, "firing_rate": float, "dropped": float, "nominal_ops": int,
    "executed_ops": int, "tflops": float, "executed_tflops": float, "neuron_seconds": float,
    "synapse_seconds": float, "watts": float, "images_per_joule": float, "accuracy": float,
    "silent": float, "tied": float, "votes": str, "source": str, "note": str,
}  # fmt: skip
COLUMNS = {**SETTINGS, **RESULTS}

_VERSION_COLUMN = "table_version"
_REQUIRED = (_VERSION_COLUMN, "experiment", "origin", "device")
# A spreadsheet may take any other text for a formula, number, date or truth value.
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_SAFE_TEXT = re.compile(rf"$|(?!(true|false)$|({_MONTH})[a-z]*[\W\d]*\d$)[^\W\d_]", re.IGNORECASE)


def frame(rows: list[dict] | pd.DataFrame) -> pd.DataFrame:
    """Rows as a table with every column, and any others after them. Gaps are NaN or ""."""
    given = pd.DataFrame(rows)
    columns: dict[str, pd.Series] = {}
    for name in dict.fromkeys([*COLUMNS, *given.columns]):
        values = given[name].to_numpy() if name in given else np.full(len(given), math.nan)
        kind = COLUMNS.get(name, str)
        if kind is str:
            columns[name] = pd.Series(["" if pd.isna(v) else str(v) for v in values], dtype=object)
        else:
            numbers = pd.Series(values, dtype=float)
            whole = kind is int and bool((numbers % 1 == 0).all())
            columns[name] = numbers.astype("int64") if whole else numbers
    return pd.DataFrame(columns)


def as_table(table: pd.DataFrame | FilePath) -> pd.DataFrame:
    """Check a table that a user passes, or read it from its file."""
    if isinstance(table, (str, os.PathLike)):
        return read(table)
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            "Expected a table from snnkit.bench, such as bench.baseline(quick=True), or the path "
            f"of one; got {type(table).__name__}."
        )
    if lacking := [name for name in _REQUIRED[1:] if name not in table]:
        raise ValueError(
            f"This table lacks the columns {', '.join(lacking)}. Pass one from snnkit.bench whole."
        )
    for origin in table["origin"].unique():
        _checks.one_of("The table's origin", origin, ORIGINS)
    return frame(table)


def merge(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all the tables, without exact copies."""
    rows = [row for table in tables for row in table.to_dict("records")]
    return frame(rows).drop_duplicates(ignore_index=True)


def merge_files(tables: Mapping[Path, pd.DataFrame]) -> pd.DataFrame:
    """Merge files. Where two give other results under one name, each device gets its file's."""
    results: dict[tuple[str, str], set[str]] = {}
    for table in tables.values():
        for key, rows in table[table["origin"] != "published"].groupby(["device", "experiment"]):
            results.setdefault(key, set()).add(rows.to_csv(index=False))  # type: ignore[arg-type]
    shared = {device for (device, _), versions in results.items() if len(versions) > 1}
    stems = [path.stem for path in tables]
    renamed = []
    for path, table in tables.items():
        label = path.stem if stems.count(path.stem) == 1 else f"{path.parent.name}/{path.stem}"
        clash = table["device"].isin(shared) & (table["origin"] != "published")
        devices = table["device"].mask(clash, table["device"] + f" ({label})")
        renamed.append(table.assign(device=devices))
    return merge(renamed)


def finished(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that hold a result."""
    return table[table["status"].isin(["ok", ""])]


def read(*paths: FilePath, decimal: str | None = None) -> pd.DataFrame:
    """Read one or more CSV tables into one, even after a spreadsheet has saved them again.

    Columns that you added are kept, as text. `decimal` is "." or ",", for a file that is ambiguous.

    >>> write(sk.bench.published(), "paper.csv")
    >>> read("paper.csv").equals(sk.bench.published())
    True
    """
    if not paths:
        raise ValueError("read needs the path of at least one table, such as 'snnkit-bench.csv'.")
    tables = [_read_one(path, decimal) for path in paths]
    return tables[0] if len(tables) == 1 else merge(tables)


def _read_one(path: FilePath, decimal: str | None) -> pd.DataFrame:
    file = Table(Path(path).expanduser(), decimal, expect=_REQUIRED)
    known = {file.find(name): name for name in (_VERSION_COLUMN, *COLUMNS)}
    if lacking := [name for name in _REQUIRED if not file.find(name)]:
        raise ValueError(
            f"{path} is not a table from `snnkit bench`: it lacks the columns {', '.join(lacking)}."
        )
    for line, version in zip(file.lines, file.numbers(str(file.find(_VERSION_COLUMN)))):
        if version != VERSION:
            raise ValueError(
                f"{path}, line {line}, has table version {version:g}, but this snnkit reads "
                f"version {VERSION}. Install the snnkit that wrote it."
            )
    columns: dict[str, Any] = {}
    for spelled in file.columns:
        name = known.get(spelled, _text("", spelled))
        if COLUMNS.get(name, str) is not str:
            columns[name] = file.numbers(spelled, missing=True)
        elif name != _VERSION_COLUMN:
            columns[name] = [_text(name, cell) for cell in file.text(spelled)]
    for line, origin in zip(file.lines, columns["origin"]):
        if origin not in ORIGINS:
            remedy = f"Use one of {', '.join(ORIGINS)}."
            raise ValueError(f"{path}, line {line}, has the origin {origin!r}. {remedy}")
    return frame(pd.DataFrame(columns))


def write(table: pd.DataFrame, path: FilePath) -> None:
    """Write a table as CSV, replacing the file in one step so that it is never half written.

    Text that a spreadsheet would take for a formula, number or date gets a leading apostrophe,
    which `read` takes off again.

    >>> write(sk.bench.published(), "paper.csv")
    """
    table = as_table(table)
    lines = [[_VERSION_COLUMN, *map(format_cell, table.columns)]]
    lines += [[str(VERSION), *map(format_cell, row)] for row in table.to_numpy()]
    # Excel reads UTF-8 only after a byte order mark.
    is_ascii = all(text.isascii() for line in lines for text in line)
    encoding = "utf-8" if is_ascii else "utf-8-sig"
    with _files.replacing(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(lines)


def format_cell(value: Value) -> str:
    """One value as it is written. Numbers keep the ten digits that a spreadsheet keeps."""
    if isinstance(value, str):
        text = re.sub("\r\n?", "\n", unicodedata.normalize("NFC", value)).strip()
        return text if _SAFE_TEXT.match(text) else "'" + text
    if value is None or pd.isna(value):
        return ""
    return str(int(value)) if value % 1 == 0 else f"{value:.10g}"


def _text(column: str, cell: str) -> str:
    """A cell as it was written, even if a spreadsheet has changed a keyword's case."""
    text = unicodedata.normalize("NFC", cell[1:] if cell.startswith("'") else cell)
    return class_key(text) if class_key(text) in _KEYWORDS.get(column, ()) else text


@functools.lru_cache(maxsize=None)
def _shipped(*names: str) -> pd.DataFrame:
    return read(*(_files.shipped("data") / name for name in names))


def published() -> pd.DataFrame:
    """Tables II to IV of the paper and the results in its text, as printed, each with its `source`.

    >>> published().query("experiment == 'baseline' and device == 'IPU'").images_per_second.tolist()
    [46297.17, 15566.16]
    """
    return _shipped("published/results.csv").copy()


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
    table = _shipped("measured/sweeps.csv", "measured/accuracy.csv")
    if experiment is None:
        return table.copy()
    _checks.one_of("experiment", experiment, list(table["experiment"].unique()))
    return table[table["experiment"] == experiment].reset_index(drop=True)
