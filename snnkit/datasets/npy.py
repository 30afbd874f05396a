"""Read NumPy's files without unpickling, and without trusting the size that a header states."""

from __future__ import annotations

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from snnkit.datasets.common import BEST_COMPRESSION, check_size, parsing

_PIECE = 1 << 20


def _array(stream: Any, source: str, held: int) -> np.ndarray:
    formats = np.lib.format
    first = formats.read_magic(stream) == (1, 0)
    read_header = formats.read_array_header_1_0 if first else formats.read_array_header_2_0
    shape, fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise ValueError(
            f"{source} holds Python objects, which would have to be unpickled, and that can run "
            "code. Save text with array.astype(str), and pad sequences of unequal length."
        )
    size = math.prod(shape) * dtype.itemsize
    held -= stream.tell()
    if size == held:
        check_size(size, source)
        body = np.empty(size, np.uint8)
        held = sum(stream.readinto(body[at : at + _PIECE].data) for at in range(0, size, _PIECE))
    if size != held:
        raise ValueError(
            f"{source} promises {size:,} bytes for the shape {shape}, but holds {held:,}. It is "
            "cut short or damaged: save it again."
        )
    return np.frombuffer(body, dtype).reshape(shape, order="F" if fortran else "C")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an .npz file by name, or the one array of an .npy file as "x"."""
    with parsing(path, "a NumPy file"), path.open("rb") as file:
        if file.read(6) == b"\x93NUMPY":
            file.seek(0)
            return {"x": _array(file, str(path), path.stat().st_size)}
        with zipfile.ZipFile(file) as archive:
            members = [m for m in archive.infolist() if m.filename.endswith(".npy")]
            check_size(sum(member.file_size for member in members), path)
            arrays = {}
            for member in members:
                name = member.filename[:-4]
                held = min(member.file_size, BEST_COMPRESSION * path.stat().st_size)
                with archive.open(member) as stream:
                    arrays[name] = _array(stream, f"{path}: {name!r}", held)
            return arrays
