"""Read a table of text, as people and spreadsheets really save one."""

from __future__ import annotations

import bz2
import csv
import functools
import gzip
import io
import itertools
import lzma
import math
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Collection, Iterator, List, Tuple

import numpy as np
from charset_normalizer import from_bytes

from snnkit.datasets.common import name_key, notify, option, parsing, quoted

PACKED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MISSING = {
    "", "-", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "\\N",
}  # fmt: skip
_HEAD = 200  # rows that are looked at to find the separator and the header
_CHUNK = 1024  # rows that are held as lists of cells at one time
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be", "utf_32"]  # best first
_PLAIN = re.compile(r"[-+0-9eE. \0]*")  # a column that Python's `float` can be trusted with
_BLANKS = " \t\r\n\xa0\ufeff\u200b\x1a"
_LOOKALIKES = str.maketrans("−–\xa0\u202f\u2009", "--   ")

Row = Tuple[int, List[str]]  # a line's number, and its cells


@functools.lru_cache(maxsize=None)
def _number_pattern(decimal: str) -> re.Pattern[str]:
    """Numbers as people and spreadsheets write them: 1234.5, 1.234,5, 1 234,5, 1.2E+03, 12%."""
    thousands = "," if decimal == "." else "."
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+"
    digits = rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"([-+]?{digits}(?:[eE][-+]?\d+)?) ?(%?)", re.ASCII)


def decimal_marks(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number. 1,234 is one under both."""
    return [mark for mark in ".," if _number_pattern(mark).fullmatch(cell.translate(_LOOKALIKES))]


def _clean(cell: str) -> str:
    return cell.strip(_BLANKS)


class Table:
    """Named `columns` of text. `lines` has each row's line number, for messages.

    `expect` lists names that the header may have, to tell it from a title. Without a header, the
    columns are called "column 1" and so on.
    """

    def __init__(
        self, path: Path, decimal: str | None = None, expect: Collection[str] = ()
    ) -> None:
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {decimal!r}.")
        self.path, self._decimal = path, decimal
        text, expected = _read_lines(path), set(map(name_key, expect))
        self._separator = _separator(text, expected)
        self.lines: list[int] = []
        try:
            self.header_line, header, self.has_header = _header(text, self._separator, expected)
            chunks, rows = [], self._value_rows(text, header)
            while chunk := list(itertools.islice(rows, _CHUNK)):
                self.lines += [line for line, _ in chunk]
                chunks.append(["\0".join(column) for column in zip(*(row for _, row in chunk))])
        except csv.Error as error:
            raise ValueError(f"{path}, {error}. Check the quotation marks from there on.") from None
        where = f"{path}, line {self.header_line}"
        if not self.lines:
            raise ValueError(f"{where}: there are no rows of values below {quoted(header)}.")
        # Each column is one string, which takes a tenth of the memory of a list of cells.
        self._cells = _named(header, ["\0".join(pieces) for pieces in zip(*chunks)], where)
        self.columns = list(self._cells)
        self._spellings = {name_key(name): name for name in self.columns}

    def _value_rows(self, text: list[str], header: list[str]) -> Iterator[Row]:
        """The rows of values, all as wide as the header."""
        rows, width = _rows(text, self._separator, self.header_line, strict=True), len(header)
        line, as_written = next(rows) if self.has_header else (0, header)
        notes: list[Row] = []  # lone cells of text: a footer, if no values follow
        first_short = None  # some programs leave out the empty cells at the end of a row
        for line, row in rows:
            first = _clean(row[0])
            if first == _clean(as_written[0]) and [*map(_clean, row)] == [*map(_clean, as_written)]:
                continue  # the header again, where two files were joined
            if first.startswith("#") and not any(map(decimal_marks, map(_clean, row[1:]))):
                continue  # a comment
            if any(map(_clean, row[width:])):
                raise ValueError(
                    f"{self.path}, line {line}: this row has {len(row)} cells, but the header on "
                    f"line {self.header_line} has {width} ({quoted(header, 4)}). Name every "
                    f"column, and put quotation marks around cells with {self._separator!r}."
                )
            notes.append((line, row if len(row) == width else (row + [""] * width)[:width]))
            if width <= min(2, len(row)) or any(map(_clean, row[1:])) or decimal_marks(first):
                first_short = first_short or (line if len(row) < width else None)
                yield from notes
                notes.clear()
        if first_short == line and not text[-1].endswith(("\n", "\r")):
            raise ValueError(
                f"{self.path}, line {line}: the file is cut short, after {len(row)} of this row's "
                f"{width} cells. Remove the row; or, if it is whole, add a line break after it."
            )
        if notes:
            notify(f"{self.path}: passed over the text below the table, from line {notes[0][0]}.")

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case, spaces, hyphens and underscores."""
        return name if name in self._cells else self._spellings.get(name_key(name))

    def text(self, column: str) -> list[str]:
        """A column's cells, without the spaces around them."""
        return [cell.strip(_BLANKS) for cell in self._cells[column].split("\0")]

    def error(self, column: str, cell: str, problem: str) -> ValueError:
        """An error that points at the first such cell."""
        line = self.lines[self.text(column).index(cell)]
        shown = repr(cell[:40]) if cell else "the empty cell"
        return ValueError(f"{self.path}, line {line}, column {column!r}: {shown} {problem}")

    def numbers(self, column: str, missing: bool = False) -> np.ndarray:
        """A column as float64. With `missing`, cells such as "" and "NA" are NaN, not errors."""
        is_plain = _PLAIN.fullmatch(self._cells[column])
        has_points = self._separator == "," and self._decimal is None
        if is_plain and (has_points or self._decimal_of(column) == "."):
            with suppress(ValueError):  # the slow way, below, finds the cell
                return np.asarray_chkfinite(self._cells[column].split("\0"), float)
        text, decimal = self.text(column), self._decimal_of(column)
        known = {cell: self._number(column, cell, decimal, missing) for cell in dict.fromkeys(text)}
        return np.array([known[cell] for cell in text])

    def _number(self, column: str, cell: str, decimal: str, missing: bool) -> float:
        if cell in MISSING:
            if missing:
                return np.nan
            raise self.error(column, cell, "is a missing value. Fill it in, or remove the row.")
        if match := _number_pattern(decimal).fullmatch(cell.translate(_LOOKALIKES)):
            value = float(re.sub(rf"[^-+eE0-9{decimal}]", "", match[1]).replace(",", "."))
            if math.isfinite(value):
                return value / 100 if match[2] else value
        elif decimal_marks(cell):
            raise self.error(column, cell, f"is not a number with the decimal mark {decimal!r}.")
        raise self.error(column, cell, "is not a plain, finite number. Correct it.")

    def _telling_cell(self, column: str) -> str | None:
        """The first number that shows its decimal mark, or else the first that is in doubt."""
        doubtful = None
        for cell in filter(re.compile("[.,]").search, self.text(column)):
            if len(marks := decimal_marks(cell)) == 1:
                return cell
            doubtful = doubtful or (cell if marks else None)
        return doubtful

    @functools.cached_property
    def _marks_shown(self) -> set[str]:
        cells = filter(None, map(self._telling_cell, self.columns))
        return {marks[0] for marks in map(decimal_marks, cells) if len(marks) == 1}

    def _decimal_of(self, column: str) -> str:
        """The mark that was stated, or that this column or else all the others show."""
        if not re.search("[.,]", self._cells[column]):
            return "."
        if self._decimal or not (cell := self._telling_cell(column)):
            return self._decimal or "."
        marks = decimal_marks(cell) if len(decimal_marks(cell)) == 1 else list(self._marks_shown)
        if len(marks) == 1:
            return marks[0]
        if self._separator in ", " and "," not in self._cells[column] and not marks:
            return "."
        doubt = "is ambiguous: its mark may set off decimals or thousands."
        remedy = f"Say which is the decimal mark with {option('decimal')}: '.' or ','."
        raise self.error(column, cell, f"{doubt} {remedy}")


def _read_lines(path: Path) -> list[str]:
    """The lines of a text file, with their endings."""
    with parsing(path, "a table"), PACKED.get(path.suffix.lower(), open)(path, "rb") as file:
        file.seek(2**30)  # which unpacks a packed file, but keeps none of it
        if file.read(1):
            raise ValueError(f"{path} is over the limit for a table, 1 GiB. Use numpy.savez.")
        file.seek(0)
        content = file.read()
    found = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, language_threshold=math.inf
    )
    # The library's own choice, by language, misreads short files. Nearly any bytes are valid
    # UTF-16, but read so by mistake, they have no line breaks.
    readings = [match for best in found for match in (best, *best.submatch)]
    readings = [m for m in readings if "16_" not in m.encoding or re.search("[\r\n]", str(m))]
    remedy = 'The file is damaged, or is no CSV file. From a spreadsheet, save it as "CSV UTF-8".'
    if not readings:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    match = min(readings, key=lambda m: ("\0" in str(m), _ENCODINGS.index(m.encoding)))
    if match.encoding == "cp1252":
        notify(f"{path} is not valid UTF-8, so it is read as Windows-1252.")
    encoding = match.encoding.replace("utf_8", "utf_8_sig")  # which drops a byte-order mark
    lines = list(io.TextIOWrapper(io.BytesIO(content), encoding, newline=""))
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise ValueError(f"{path}, line {number}: this is not text. {remedy}")
    if not any(re.search(r"\w", line) for line in lines):
        raise ValueError(f"{path} is empty. Expected a row of column names, then rows of values.")
    return lines


def _rows(text: list[str], separator: str, first: int = 1, strict: bool = False) -> Iterator[Row]:
    """The rows that are not empty, from line `first` on."""
    lines: Iterator[str] = itertools.islice(text, first - 1, None)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for row in reader:
            if _clean("".join(row)):
                yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def _commonest(widths: list[int]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width. The wider wins a tie."""
    return max(((count, width) for width, count in Counter(widths).items()), default=(0, 0))


def _separator(text: list[str], expected: set[str]) -> str:
    """The one that gives the most rows the same width. Commas come last: they mark decimals too."""
    if expected == {name_key(text[0])}:  # there is one column, and any commas mark decimals
        return ";"
    if stated := re.fullmatch(r'"?sep=([\t;|,:])"?\s*', text[0]):
        return stated[1]
    widths: dict[str, list[int]] = {separator: [] for separator in "\t;|, "}
    for separator in widths:
        with suppress(csv.Error):
            head = itertools.islice(_rows(text, separator), _HEAD)
            widths[separator] = [len(row) for _, row in head]
    agree = {key: _commonest([n for n in found if n > 1])[0] for key, found in widths.items()}
    best = max("\t;|,", key=agree.__getitem__)
    return " " if agree[" "] > len(widths[" "]) / 2 > agree[best] else best


def _count_numbers(row: list[str]) -> int:
    return sum(bool(decimal_marks(cell)) for cell in row[:50])


def _are_values(row: list[str]) -> bool:
    """Whether a row is mostly numbers, but not the names 0, 1, 2 that pandas gives."""
    cells = [cell for cell in row[:50] if cell not in MISSING]
    numbered = cells == [str(n) for n in range(len(cells))]
    return _count_numbers(cells) > max(1, len(cells) / 2) and not numbered


def _header(text: list[str], separator: str, expected: set[str]) -> tuple[int, list[str], bool]:
    """The table's first line, its columns' names, and whether that line holds them."""
    first_rows = itertools.islice(_rows(text, separator), _HEAD)
    head = {line: [*map(_clean, row)] for line, row in first_rows}
    filled = {line: sum(map(bool, row)) for line, row in head.items()}
    usual = _commonest([*filled.values()][1:])[1]
    # A header may lack the name of its first column, as pandas and R leave it out.
    full = [line for line, row in head.items() if filled[line] + (not row[0]) >= usual]
    # Once the numbers have begun, an expected name is only a value.
    end = next((line for line in full if _count_numbers(head[line]) > 1), math.inf)
    named = [
        line
        for line, row in head.items()
        if line <= end and filled[line] >= min(usual, 2)
        if expected & {name_key(cell.lstrip("#")) for cell in row}
    ]
    line = max(head, key=lambda line: (line in named, line in full))
    header = head[line]
    if not named and _are_values(header):
        widths = {line: len(row) for line, row in head.items() if _are_values(row)}
        return min(widths), [f"column {n + 1}" for n in range(max(widths.values()))], False
    if header[0].startswith("#") and header[0] != "#":
        header = [header[0][1:], *header[1:]]  # as numpy.savetxt writes it
    elif header[0] == "#" and separator == " ":
        header = header[1:]
    return line, [" ".join(name.split()) for name in header], True


def _named(header: list[str], columns: list[str], where: str) -> dict[str, str]:
    """The columns by name, without those that are empty or that number the rows."""
    used = [n for n, name in enumerate(header) if name or _clean(columns[n].replace("\0", ""))]
    for n in (n for n in used if not header[n]):
        values = columns[n].split("\0")
        if n != used[0] or len(set(values)) < len(values):
            raise ValueError(f"{where}: column {n + 1} has values but no name. Name it.")
    if twice := [name for name, count in Counter(filter(None, header)).items() if count > 1]:
        raise ValueError(
            f"{where}: several columns are called {quoted(twice)}. Give each a name of its own. "
            "If these are values, add a row of column names above them."
        )
    return {name: column for name, column in zip(header, columns) if name}
