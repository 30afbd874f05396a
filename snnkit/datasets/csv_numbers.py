"""Numbers as people and spreadsheets write them: 1234.5, 1.234,5, 1 234,5, 1.2E+03, 12%."""

from __future__ import annotations

import re

MISSING = {
    "", "-", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "\\N",
}  # fmt: skip


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+"
    digits = rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"([-+]?{digits}(?:[eE][-+]?\d+)?) ?(%?)", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_LOOKALIKES = str.maketrans("−–\xa0\u202f\u2009", "--   ")


def parse(cell: str, decimal: str) -> float | None:
    """The value of `cell` under this decimal mark, or None if it is no number."""
    match = _PATTERNS[decimal].fullmatch(cell.translate(_LOOKALIKES))
    if match is None:
        return None
    plain = re.sub(rf"[^-+eE0-9{decimal}]", "", match[1]).replace(",", ".")
    return float(plain) / 100 if match[2] else float(plain)


def marks(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number. 1,234 is one under both."""
    return [decimal for decimal in _PATTERNS if parse(cell, decimal) is not None]
