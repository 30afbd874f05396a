"""From a table to a data set: which column is the label, and how the others become inputs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Dict, Optional, Sequence

import numpy as np
import torch
from torch import Tensor

from snnkit.datasets import labels
from snnkit.datasets.common import check_size, name_key, notify, option, quoted, sort_key
from snnkit.datasets.containers import Data, Inputs, Samples, make_data
from snnkit.datasets.csv_dialect import MISSING, decimal_marks
from snnkit.datasets.csv_reader import Table, read_table

SUFFIXES = (".csv", ".tsv", ".txt")
_LABELS = ("label", "labels", "class", "target")
_ROW_NUMBERS = ("id", "index", "unnamed:0", "#")
_TOTALS = ("total", "totals", "grandtotal", "sum", "subtotal")
_MOST_CATEGORIES = 64

Features = Dict[str, Optional[Sequence[str]]]  # each input column, with its categories if text


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [str(name) for name in (names if isinstance(names, (list, tuple)) else [names])]


def _column(table: Table, name: str, wanted_by: str = "the training data has") -> str:
    column = table.find(name)
    if column is None:
        raise ValueError(
            f"{table.path} has no column {name!r}, which {wanted_by}. Its header, on line "
            f"{table.header_line}, has {quoted(table.columns, 12)}."
        )
    return column


def _is_text(distinct: set[str]) -> bool:
    """Whether a column holds words, and nothing like a number, a date, a price or "5 cm"."""
    seen = distinct - MISSING
    return bool(seen) and not any(re.match(r"\W*\d", cell) for cell in seen)


def _default_label(table: Table) -> str:
    found = [column for name in _LABELS if (column := table.find(name))]
    last = table.columns[-1]
    if len(found) == 1:
        return found[0]
    # Without a header, the first row's label would be taken for the column's name.
    has_header = not any(map(decimal_marks, table.columns))
    if not found and has_header:
        words = [column for column in table.columns if _is_text(table.distinct(column))]
        if name_key(last) == "y" or words == [last]:
            notify(f"{table.path}: the last column, {last!r}, is taken as the label.")
            return last
    add = "" if has_header else " If these are values, add a row of column names above them."
    raise ValueError(
        f"{table.path}: which column holds the labels? Name it with {option('label')}. The "
        f"header, on line {table.header_line}, has {quoted(table.columns, 12)}.{add}"
    )


def _features(tables: Sequence[Table], taken: Sequence[str]) -> Features:
    first = tables[0]
    features: Features = {}
    for name in (name for name in first.columns if name not in taken):
        seen = first.distinct(name)
        if name_key(name) in _ROW_NUMBERS and len(seen) == len(first):
            notify(f"{first.path}: the column {name!r} names the rows, so it is not an input.")
        elif len(seen) == 1 and not decimal_marks(*seen):
            notify(
                f"{first.path}: the column {name!r} is empty or constant, so it is not an input."
            )
        else:
            features[name] = _categories(tables, name) if _is_text(seen) else None
    if not features:
        raise ValueError(
            f"{first.path} has no column to use as an input. Its header, on line "
            f"{first.header_line}, has {quoted(first.columns)}."
        )
    return features


def _categories(tables: Sequence[Table], name: str) -> list[str]:
    text = [cell for table in tables for cell in _text_values(table, _column(table, name))]
    spellings = {labels.class_key(cell): cell for cell in sorted(map(labels.label_text, set(text)))}
    if len(spellings) > min(_MOST_CATEGORIES, max(2, len(text) / 2)):
        raise ValueError(
            f"{tables[0].path}: the column {name!r} holds {len(spellings):,} different texts "
            f"({quoted(spellings.values(), 3)}), too many to be categories. Leave it out with "
            f"{option('ignore')}."
        )
    categories = [spellings[key] for key in sorted(spellings, key=sort_key)]
    notify(
        f"{tables[0].path}: {name!r} becomes an input of 0 or 1 for each of {quoted(categories)}."
    )
    return categories


def _text_values(table: Table, column: str) -> list[str]:
    """A column of labels or categories, none of them missing."""
    text = table.text(column)
    for cell in dict.fromkeys(text):
        if cell in MISSING:
            raise table.error(column, cell, "is a missing value. Fill it in, or remove the row.")
    if name_key(text[-1]).rstrip(":") in _TOTALS and text.count(text[-1]) == 1:
        raise table.error(column, text[-1], "looks like a row of totals. Remove it.")
    return text


def _matrix(table: Table, features: Features, remedy: str = "") -> Tensor:
    """float32 `[rows, inputs]`. A category is a 1 in its own column."""
    width = sum(1 if categories is None else len(categories) for categories in features.values())
    check_size(4 * width * len(table), table.path)
    matrix, at = np.zeros((width, len(table)), np.float32), 0
    for name, categories in features.items():
        column = _column(table, name)
        if categories is None:
            matrix[at] = _float32(table, column, remedy)
            at += 1
            continue
        words = _text_values(table, column)
        places = labels.find_classes(words, categories)
        for row, word in enumerate(words):
            if (place := places[word]) is None:
                unknown = f"is none of the training data's categories, {quoted(categories)}."
                raise table.error(column, table.text(column)[row], unknown)
            matrix[at + place, row] = 1
        at += len(categories)
    return torch.from_numpy(matrix.T.copy())


def _float32(table: Table, column: str, remedy: str) -> np.ndarray:
    try:
        values = table.numbers(column)
    except ValueError as error:
        raise ValueError(f"{error}{remedy}") from None
    largest = int(np.abs(values).argmax())
    if abs(values[largest]) > float(np.finfo(np.float32).max):
        raise table.error(column, table.text(column)[largest], "is too large for float32.")
    return values


def read(
    paths: Sequence[Path],
    *,
    label: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    decimal: str | None = None,
    regression: bool = False,
) -> Data:
    """One table, or a training and a test table, with a row for each sample."""
    tables = [read_table(path, decimal, _as_list(label) or _LABELS) for path in paths]
    first = tables[0]
    targets = [_column(first, name, f"{option('label')} names") for name in _as_list(label)]
    targets = targets or [_default_label(first)]
    if len(targets) > 1 and not regression:
        raise ValueError(f"Classes come from one column, but label= names {quoted(targets)}.")
    ignored = [_column(first, name, f"{option('ignore')} names") for name in _as_list(ignore)]
    features = _features(tables, [*targets, *ignored])

    if regression:
        y, names = [_matrix(table, dict.fromkeys(targets)) for table in tables], targets
    else:
        words = [
            _text_values(t, _column(t, targets[0], "holds the training labels")) for t in tables
        ]
        y, names = labels.number_classes(*words, source=f"{first.path} (column {targets[0]!r})")
    remedy = f" To leave the column out, pass {option('ignore')}."
    parts = [Samples(_matrix(t, features, remedy), part) for t, part in zip(tables, y)]
    columns = [[name, categories] for name, categories in features.items()]
    return make_data(parts, names, regression=regression, columns=columns)


def read_inputs(path: Path, features: Features, decimal: str | None) -> Inputs:
    """The columns that training used, found by name."""
    table = read_table(path, decimal, features)
    samples = Samples(_matrix(table, features), torch.zeros(len(table)))
    return Inputs(samples, [f"line {line}" for line in table.lines])
