"""A table that is saved after every row, so that a sweep can stop and go on."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable

from filelock import FileLock

from snnkit.bench.table import SETTINGS, FilePath, Row, Value, format_cell, frame, read, write

# Linux ends a process that takes too much memory without any error to catch. So a point is noted
# before it starts, and a note that is still there next time shows where the process died.
_PENDING = ("started", "started again")
_OUT_OF_MEMORY = re.compile(
    "out of memory|not enough memory|can't allocate|bad_alloc|memory_allocation"
    "|invalid buffer size",
    re.IGNORECASE,
)


class Journal:
    """The rows in the file at `path`. With no path, nothing is kept."""

    def __init__(self, path: FilePath | None) -> None:
        self.path = None if path is None else Path(path).expanduser()

    def get_or_measure(self, settings: Row, measure: Callable[[], Row]) -> Row:
        """The row with these settings: from the file if it is there, or else measured and added."""
        key = _key(settings)
        earlier = next((row for row in self._rows() if _key(row) == key), None)
        status = None if earlier is None else earlier["status"]
        if earlier is not None and status not in _PENDING:
            return earlier
        if status == "started again":
            result = _no_memory("the process was killed twice here, most likely for its memory")
        else:
            self._put(key, {**settings, "status": "started again" if earlier else "started"})
            try:
                result = _attempt(measure)
            except BaseException:
                self._put(key, None)
                raise
        notes = [part["note"] for part in (settings, result) if part.get("note")]
        row = {**settings, "status": "ok", **result, "note": ". ".join(notes)}
        row = {name: _rounded(value) for name, value in row.items()}
        self._put(key, row)
        return row

    def _rows(self) -> list[Row]:
        if self.path is None or not self.path.exists():
            return []
        lines = self.path.read_bytes().strip().splitlines()
        if not lines or (len(lines) == 1 and b"table_version" in lines[0]):  # every row deleted
            return []
        return read(self.path).to_dict("records")  # type: ignore[return-value]

    def _put(self, key: tuple[str, ...], row: Row | None) -> None:
        """Replace the note of a started point by `row`, or remove it."""
        if self.path is None:
            return
        table = self.path.resolve()
        table.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(table.with_name(f".{table.name}.lock")):  # other runs may share the file
            rows = self._rows()
            if any(_key(other) == key and other["status"] not in _PENDING for other in rows):
                return  # one of them has finished this point
            rows = [other for other in rows if _key(other) != key] + ([row] if row else [])
            if rows:
                write(frame(rows), self.path)
            else:
                self.path.unlink(missing_ok=True)


def _key(row: Row) -> tuple[str, ...]:
    return tuple(format_cell(_rounded(row.get(name))) for name in SETTINGS)


def _rounded(value: Value) -> Value:
    """Six digits are more than any timing holds, and keep a file readable."""
    return float(f"{value:.6g}") if isinstance(value, float) and value % 1 else value


def _attempt(measure: Callable[[], Row]) -> Row:
    try:
        return measure()
    except Exception as error:  # torch and PopTorch have no one type for this
        if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        return _no_memory(str(error).strip().partition("\n")[0][:200])


def _no_memory(note: str) -> Row:
    return {"status": "out of memory", "note": note}
