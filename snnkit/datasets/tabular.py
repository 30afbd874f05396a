"""From a table to a data set: which column is the label, and how the others become inputs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Dict, Iterable, Optional, Sequence

import numpy as np
import torch

from snnkit.datasets import common, labels
from snnkit.datasets.common import as_list, name_key, notify, option, quoted
from snnkit.datasets.containers import Data, Inputs, Samples, make_data
from snnkit.datasets.csv_reader import MISSING, PACKED, Table, decimal_marks

SUFFIXES = tuple(text + packed for text in (".csv", ".tsv", ".txt") for packed in ("", *PACKED))
_LABELS = ("label", "labels", "class", "target")
_ROW_NUMBERS = ("id", "index", "unnamed:0", "#")
_TOTALS = ("total", "totals", "grandtotal", "sum", "subtotal")
_MOST_CATEGORIES = 64

Features = Dict[str, Optional[Sequence[str]]]  # each input column, with its categories if text


def _column(table: Table, name: str, wanted_by: str = "the training data has") -> str:
    if column := table.find(name):
        return column
    raise ValueError(f"{table.path} has no column {name!r}, which {wanted_by}. {_header(table)}")


def _header(table: Table) -> str:
    if table.has_header:
        return f"Its header, on line {table.header_line}, has {quoted(table.columns, 12)}."
    return f"It has no header, so its columns are 'column 1' to {table.columns[-1]!r}."


def _is_text(cells: Iterable[str]) -> bool:
    """Whether a column holds words, and nothing like a number, a date, a price or "5 cm"."""
    seen = set(cells) - MISSING
    return bool(seen) and not any(re.match(r"\W*\d", cell) for cell in seen)


def _default_label(table: Table, regression: bool) -> str:
    found = [column for name in _LABELS if (column := table.find(name))]
    last = table.columns[-1]
    if len(found) == 1:
        return found[0]
    # Without a header, the first row's label would be taken for the column's name.
    has_header = table.has_header and not any(map(decimal_marks, table.columns))
    if not found and has_header:
        words = [column for column in table.columns if _is_text(table.text(column))]
        if name_key(last) == "y" or (words == [last] and not regression):
            notify(f"{table.path}: the last column, {last!r}, is taken as the label.")
            return last
    add = " If the first row holds values, add a row of column names above it."
    raise ValueError(
        f"{table.path}: which column holds the labels? Name it with {option('label')}. "
        f"{_header(table)}{'' if has_header else add} If each row is a label "
        f"and then a series, pass {option('temporal')}."
    )


def _holds_series(table: Table) -> bool:
    """Whether a table is as the UCR archive's are: no header, a class and then a series a row."""
    if table.has_header or any(_is_text(table.text(table.columns[n])) for n in (0, -1)):
        return False
    if "_TRAIN." in table.path.name or "_TEST." in table.path.name:
        return True
    first, last = (table.numbers(table.columns[n], missing=True) for n in (0, -1))
    has_classes = (first % 1 == 0).all() and len(set(first)) <= len(first) / 2
    return bool(has_classes and (last % 1 != 0).any())


def _features(tables: Sequence[Table], taken: Sequence[str]) -> Features:
    first = tables[0]
    features: Features = {}
    for name in (name for name in first.columns if name not in taken):
        seen, where = set(first.text(name)), f"{first.path}: the column {name!r}"
        if name_key(name) in _ROW_NUMBERS and len(seen) == len(first.lines):
            notify(f"{where} names the rows, so it is not an input.")
        elif len(seen) == 1 and not decimal_marks(*seen):
            notify(f"{where} is empty or constant, so it is not an input.")
        else:
            features[name] = _categories(tables, name, where) if _is_text(seen) else None
    if not features:
        raise ValueError(f"{first.path} has no column to use as an input. {_header(first)}")
    return features


def _categories(tables: Sequence[Table], name: str, where: str) -> list[str]:
    text = [cell for table in tables for cell in _words(table, name)]
    spellings = {labels.class_key(cell): cell for cell in sorted(map(labels.label_text, set(text)))}
    categories = [spellings[key] for key in sorted(spellings, key=common.sort_key)]
    if len(categories) > min(_MOST_CATEGORIES, max(2, len(text) / 2)):
        raise ValueError(
            f"{where} holds {len(categories):,} different texts ({quoted(categories, 3)}), too "
            f"many to be categories. Leave it out with {option('ignore')}."
        )
    notify(f"{where} becomes an input of 0 or 1 for each of {quoted(categories)}.")
    return categories


def _words(table: Table, name: str) -> list[str]:
    """A column of labels or categories, none of them missing."""
    column = _column(table, name)
    text = table.text(column)
    if gaps := [cell for cell in text if cell in MISSING]:
        raise table.error(column, gaps[0], "is a missing value. Fill it in, or remove the row.")
    if name_key(text[-1]).rstrip(":") in _TOTALS and text.count(text[-1]) == 1:
        raise table.error(column, text[-1], "looks like a row of totals. Remove it.")
    return text


def _one_hot(table: Table, name: str, categories: Sequence[str]) -> np.ndarray:
    words = _words(table, name)
    indices = labels.find_classes(words, categories)
    if unknown := [word for word in words if indices[word] is None]:
        problem = f"is none of the training data's categories, {quoted(categories)}."
        raise table.error(_column(table, name), unknown[0], problem)
    return np.eye(len(categories), dtype=np.float32)[np.array([indices[word] for word in words])]


def _numbers(table: Table, name: str, missing: bool, remedy: str) -> np.ndarray:
    column = _column(table, name)
    try:
        values = table.numbers(column, missing)
    except ValueError as error:
        raise ValueError(f"{error}{remedy}") from None
    if (huge := np.abs(values) > np.finfo(np.float32).max).any():
        raise table.error(column, table.text(column)[huge.argmax()], "is too large for float32.")
    return values


def _matrix(table: Table, features: Features, training: bool, remedy: str = "") -> np.ndarray:
    """float32 `[rows, inputs]`. A category is a 1 in its own column."""
    width = sum(len(categories or [name]) for name, categories in features.items())
    common.check_size(4 * width * len(table.lines), table.path)
    columns = []
    for name, categories in features.items():
        if categories:
            columns.append(_one_hot(table, name, categories))
            continue
        values = _numbers(table, name, False, remedy)
        if training:
            common.check_resolution(values, f"{table.path}: the column {name!r}")
        columns.append(values.astype(np.float32))
    return np.column_stack(columns)


def _series(table: Table, features: Features, training: bool, remedy: str = "") -> list[np.ndarray]:
    """Each row as a sequence `[steps, 1]`. Missing values at its end are padding."""
    common.check_size(8 * len(features) * len(table.lines), table.path)
    rows = np.column_stack([_numbers(table, name, True, remedy) for name in features])
    lengths = np.maximum(np.isfinite(rows).sum(1), 1)
    if (gaps := np.isnan(rows) & (np.arange(len(features)) < lengths[:, None])).any():
        row, step = np.argwhere(gaps)[0]
        raise ValueError(
            f"{table.path}, line {table.lines[row]}, column {[*features][step]!r}: a value is "
            "missing before the end of the series. Fill it in, or remove the row."
        )
    if training:
        common.check_resolution(rows[lengths == len(features)], table.path, axis=1)
    return [row[:length, None] for row, length in zip(rows.astype(np.float32), lengths)]


def read(
    paths: Sequence[Path],
    columns: Sequence[Any] = (),
    *,
    label: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    decimal: str | None = None,
    regression: bool = False,
    temporal: bool | None = None,
    group: str | None = None,
) -> Data:
    """One table, or one for each split, with a row for each sample. `columns` are a layout's."""
    tables = [Table(path, decimal, as_list(label) or _LABELS) for path in paths]
    first = tables[0]
    targets, ignored, grouping = (
        [_column(first, name, f"{option(key)} names") for name in as_list(names or ())]
        for key, names in (("label", label), ("ignore", ignore), ("group", group))
    )
    if temporal is None and not (targets or regression) and _holds_series(first):
        notify(f"{first.path}: each row is taken as a label and then a series.")
        temporal = True
    if not targets:
        unnamed = temporal is not None and not first.has_header
        targets = [first.columns[0] if unnamed else _default_label(first, regression)]
    if len(targets) > 1 and not regression:
        raise ValueError(f"Classes come from one column, but label= names {quoted(targets)}.")
    features = dict(columns) or _features(tables, [*targets, *ignored, *grouping])
    if both := [name for name in features if first.find(name) in (*targets, *ignored)]:
        raise ValueError(
            f"{first.path}: the network takes {quoted(both)} as an input, so it can be neither "
            "the label nor ignored. Load the table as it was for training."
        )

    y: Sequence[Any]
    if regression:
        y, names = [_matrix(t, dict.fromkeys(targets), t is first) for t in tables], targets
    else:
        source = f"{first.path} (column {targets[0]!r})"
        y, names = labels.number_classes(*(_words(t, targets[0]) for t in tables), source=source)
    remedy = f" To leave the column out, pass {option('ignore')}."
    as_inputs = _series if temporal else _matrix
    x = [as_inputs(t, features, t is first and not columns, remedy) for t in tables]
    subjects = (cell for name in grouping for t in tables for cell in _words(t, name))
    return make_data(
        [Samples(*part, temporal=bool(temporal)) for part in zip(x, y)],
        names,
        regression=regression,
        columns=[[name, categories] for name, categories in features.items()],
        label=targets,
        ignored=[name for name in first.columns if name not in features and name not in targets],
        subjects=list(map(labels.loose_key, subjects)) or None,
    )


def read_inputs(path: Path, layout: dict[str, Any], decimal: str | None) -> Inputs:
    """The columns that training used, found by name."""
    features: Features = dict(layout["columns"])
    table, temporal = Table(path, decimal, features), bool(layout.get("temporal"))
    is_numbered = not table.has_header and table.find(next(iter(features)))  # as in training
    if is_numbered and len(table.columns) == len(features):
        features = dict(zip(table.columns, features.values()))  # the labels are left out
    x = (_series if temporal else _matrix)(table, features, training=False)
    samples = Samples(x, torch.zeros(len(x)), temporal=temporal)
    return Inputs(samples, [f"line {line}" for line in table.lines])
