"""Keep compiled neurons between processes, in a folder that only their user can write to.

An entry's name ends in the checksum of its contents, and it appears by one rename. So two processes
may build at once, a killed one leaves no entry, and a damaged one is never loaded.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable, Iterator

from snnkit import _files

MOST_ENTRIES = 256  # of about 30 kB each; the least recently used go first
_ABANDONED_AFTER = 3600  # seconds


def folder() -> Path:
    """Where libraries are looked for."""
    return next(_folders())


def _folders() -> Iterator[Path]:
    """The lasting folder if it is usable and private, and then one for this process alone."""
    with suppress(OSError, RuntimeError):  # the latter if there is no home folder
        folder = _files.cache() / "kernels"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if os.name == "nt" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022):
            yield folder
    yield _temporary(os.getpid())


@functools.lru_cache(maxsize=None)
def _temporary(process: int) -> Path:
    folder = tempfile.mkdtemp(prefix="snnkit-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:  # and not a child that was forked from it
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def find(key: str) -> ctypes.CDLL | None:
    """The library that was stored under `key`, if there is a sound one in the lasting folder."""
    for path in folder().glob(f"{key}-*.so"):
        with suppress(OSError):
            if path.name != f"{key}-{_checksum(path)}.so":
                path.unlink()
                continue
            library = ctypes.CDLL(str(path))
            with suppress(OSError):
                path.touch()
            return library
    return None


def add(key: str, build: Callable[[Path], None]) -> ctypes.CDLL:
    """Store and load the library that `build` writes to the path that it is given."""
    for folder in _folders():
        try:
            with tempfile.TemporaryDirectory(prefix="draft-", dir=folder) as scratch:
                draft = Path(scratch, "step.so")
                build(draft)
                entry = draft.replace(folder / f"{key}-{_checksum(draft)}.so")
            library = ctypes.CDLL(str(entry))
        except OSError as error:  # the folder is read-only or full, or forbids running code
            failure = error
        else:
            _trim(folder)
            return library
    raise failure


def _trim(folder: Path) -> None:
    with suppress(OSError):  # another process is trimming too
        for draft in folder.glob("draft-*"):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER:
                shutil.rmtree(draft)
        entries = sorted(folder.glob("*.so"), key=lambda path: path.stat().st_mtime)
        for entry in entries[:-MOST_ENTRIES]:
            entry.unlink()
