"""Where the shipped files are. `setup.py` uses this too, so it needs no torch."""

from __future__ import annotations

import zlib
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def shipped(folder: str) -> Path:
    """`data`, `notebooks` or `ops`: inside an installed package, or beside it in a checkout."""
    installed = _PACKAGE / f"_{folder}"
    return installed if installed.is_dir() else _PACKAGE.parent / folder


def kernel_sources() -> list[Path]:
    """The C++ files that the CPU kernels are built from."""
    ops = shipped("ops")
    found = [*ops.glob("*.h"), *ops.glob("cpu/*.h"), *ops.glob("cpu/*.cpp")]
    return sorted(found, key=Path.as_posix)


def kernel_digest() -> int:
    """A checksum of those files, which the library carries so that a stale build is noticed."""
    return zlib.crc32(b"".join(path.read_bytes() for path in kernel_sources()))
