"""What all readers share: the size limit, notes to the user, and errors that name the file."""

from __future__ import annotations

import importlib
import re
import sys
import unicodedata
from contextlib import contextmanager
from typing import Any, Iterable, Iterator

import numpy as np

LIMIT = 8 * 2**30  # bytes that one data set may take in memory


def notify(note: str) -> None:
    """Tell the user of a choice made for them. Standard output is left to results."""
    print(note, file=sys.stderr)


def require(package: str) -> Any:
    """An optional package, or an error that says how to get it."""
    try:
        return importlib.import_module(package)
    except ImportError:
        remedy = f"python -m pip install {package}"
        raise ImportError(f"This format needs the {package} package: {remedy}") from None


def option(name: str) -> str:
    """An option as it is spelled in Python and on the command line."""
    return f"{name}= (--{name.replace('_', '-')})"


def quoted(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted and cut short."""
    shown = [repr(str(name)[:40]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if shown[most:] else "")


def as_list(names: object) -> list[str]:
    """The one name or the several that an option gives."""
    return [str(name) for name in (names if isinstance(names, (list, tuple)) else [names])]


def name_key(name: str) -> str:
    """A name without case, spaces, hyphens and underscores, to compare it with another."""
    return re.sub(r"[-_\s]", "", unicodedata.normalize("NFKC", name)).casefold()


def sort_key(name: str) -> tuple[list[int | str], str]:
    """A sort key that ignores case and puts "2" before "10"."""
    pieces = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], name


def check_size(size: float, source: object, remedy: str = "Use a part of it.") -> None:
    """Refuse `size` bytes, before they are allocated, if that is past the limit."""
    if size > LIMIT:
        raise ValueError(
            f"{source} would take {size / 2**30:,.1f} GiB of memory, and the limit is "
            f"{LIMIT / 2**30:g} GiB. {remedy} For larger data, give fit a torch Dataset that "
            "reads one sample at a time."
        )


def check_resolution(values: np.ndarray, source: object, axis: int = 0) -> None:
    """Refuse values so far from zero that float32 blurs how they differ along `axis`."""
    exact = values.dtype.itemsize < 4 or values.dtype == np.float32
    if exact or -1024 < values.min(initial=0) <= values.max(initial=0) < 1024:
        return
    spread = np.ptp(values, axis)
    error = np.abs(values - values.astype(np.float32).astype(values.dtype)).max(axis)
    blurred = (spread > 1e-3) & (error > spread / 1000)
    if (blurred.all(0) if axis else blurred).any():  # along time, it must hold for every sample
        example = values.take(0, axis)[blurred].flat[0]
        raise ValueError(
            f"{source} has values near {example:.10g} that differ too little for float32, in which "
            "networks compute. Subtract a fixed start from them, such as the first time."
        )


@contextmanager
def parsing(source: object, kind: str) -> Iterator[None]:
    """Name the file when a library fails on it. On damaged input they raise nearly anything."""
    try:
        yield
    except (PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        if isinstance(error, ValueError) and str(error).startswith(str(source)):
            raise  # it already names the file
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise ValueError(
            f"{source} is damaged, or is not {kind} ({cause}). Replace it with a good copy."
        ) from None
