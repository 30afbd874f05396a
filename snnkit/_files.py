"""Find the shipped files, and write others safely. `setup.py` uses this, so it needs no torch."""

from __future__ import annotations

import os
import shutil
import uuid
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

_PACKAGE = Path(__file__).resolve().parent


def shipped(folder: str) -> Path:
    """`data`, `notebooks` or `ops`: inside an installed package, or beside it in a checkout."""
    installed = _PACKAGE / f"_{folder}"
    return installed if installed.is_dir() else _PACKAGE.parent / folder


def cache() -> Path:
    """The user's folder for what snnkit compiles."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "snnkit"


def kernel_sources() -> list[Path]:
    """The C++ files that the CPU kernels are built from."""
    ops = shipped("ops")
    found = [*ops.glob("cpu/**/*.h"), *ops.glob("cpu/*.cpp")]
    return sorted(found, key=Path.as_posix)


def kernel_digest() -> int:
    """A checksum of those files, which the library carries so that a stale build is noticed."""
    return zlib.crc32(b"".join(path.read_bytes() for path in kernel_sources()))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write, which then becomes `path`: whole, or after any failure not at all."""
    target = Path(path).expanduser().resolve()  # a link stays, and its file is replaced
    if target.exists() and not target.is_file():
        kind = IsADirectoryError if target.is_dir() else OSError
        raise kind(f"{path} is a folder or a device, not an ordinary file. Name another.")
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise type(error)(f"{path} could not be written, and is as it was: {error}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
