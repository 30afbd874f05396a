"""A table that is saved after every row, so that a sweep can stop and go on."""

from __future__ import annotations

import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Callable

from filelock import FileLock, Timeout

from snnkit.bench.table import SETTINGS, FilePath, Row, Value, format_cell, frame, read, write

# Linux ends a process that takes too much memory without any error to catch. So a point is noted
# before it starts, and locked while it runs. A note without a lock shows where a process died.
_PENDING = ("started", "started again")
_OUT_OF_MEMORY = re.compile(
    "out of memory|not enough memory|can't allocate|bad_alloc|memory_allocation"
    "|invalid buffer size",
    re.IGNORECASE,
)


def get_or_measure(path: FilePath | None, settings: Row, measure: Callable[[], Row]) -> Row:
    """The row with these settings: from the file if it is there, or else measured and added."""
    if path is None:
        return _attempt(settings, measure)
    path, key, row = Path(path).expanduser(), _key(settings), None
    running = _lock(path, f".{zlib.crc32(repr(key).encode()):x}")
    with suppress(Timeout):  # another run is measuring this point, and any note is its own
        running.acquire(timeout=0)
    try:
        earlier = next((other for other in _rows(path) if _key(other) == key), {})
        if earlier and earlier["status"] not in _PENDING:
            return earlier
        if running.is_locked and earlier.get("status") == "started again":
            measure = _killed_twice
        elif running.is_locked:
            _put(path, key, {**settings, "status": "started again" if earlier else "started"})
        try:
            row = _attempt(settings, measure)
            return row
        finally:
            if row or running.is_locked:
                _put(path, key, row)
    finally:
        if running.is_locked:
            running.release()
            with suppress(OSError):
                Path(running.lock_file).unlink()


def _killed_twice() -> Row:
    raise MemoryError("the process was killed twice here, most likely for its memory")


def _attempt(settings: Row, measure: Callable[[], Row]) -> Row:
    """A whole row. To run out of memory is a result."""
    try:
        result = measure()
    except Exception as error:  # torch and PopTorch have no one type for this
        if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        result = {"status": "out of memory", "note": str(error).strip().partition("\n")[0][:200]}
    notes = [part["note"] for part in (settings, result) if part.get("note")]
    row = {**settings, "status": "ok", **result, "note": ". ".join(notes)}
    return {name: _rounded(value) for name, value in row.items()}


def _lock(path: Path, point: str = "") -> FileLock:
    """A lock on the table, or on one point of it, for the runs that share the file."""
    table = path.resolve()
    table.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(table.with_name(f".{table.name}{point}.lock"))


def _rows(path: Path) -> list[Row]:
    lines = path.read_bytes().strip().splitlines() if path.exists() else []
    if not lines or (len(lines) == 1 and b"table_version" in lines[0]):  # every row deleted
        return []
    return read(path).to_dict("records")  # type: ignore[return-value]


def _put(path: Path, key: tuple[str, ...], row: Row | None) -> None:
    """Replace the note of a started point by `row`, or remove it."""
    with _lock(path):
        rows = _rows(path)
        if any(_key(other) == key and other["status"] not in _PENDING for other in rows):
            return  # another run has finished this point
        rows = [other for other in rows if _key(other) != key] + ([row] if row else [])
        if rows:
            write(frame(rows), path)
        else:
            path.unlink(missing_ok=True)


def _key(row: Row) -> tuple[str, ...]:
    return tuple(format_cell(_rounded(row.get(name))) for name in SETTINGS)


def _rounded(value: Value) -> Value:
    """Six digits are more than any timing holds, and keep a file readable."""
    return float(f"{value:.6g}") if isinstance(value, float) and value % 1 else value
