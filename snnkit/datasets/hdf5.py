"""Open HDF5 files, and check what they state before anything is read.

The HDF5 library trusts the records of ragged rows and text. Damage there makes it allocate
gigabytes, crash Python or loop for ever, so those records are checked here first.
"""

from __future__ import annotations

import io
import mmap
import zipfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from snnkit.datasets import folders
from snnkit.datasets.common import BEST_COMPRESSION, check_size, read_up_to

_HEADER = 16  # bytes before a heap's entries, and before each entry's content
_RAGGED = 9  # HDF5's class of types for ragged rows (kind 0) and text (kind 1)


def package() -> Any:
    """The h5py package, or an error that says how to get it."""
    try:
        import h5py
    except ImportError:
        raise ImportError("HDF5 files need the h5py package: python -m pip install h5py") from None
    return h5py


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file, or the one in this zip archive, once its arrays are known to fit in memory."""
    content: Any = _unzipped(path) if path.suffix.lower() == ".zip" else None
    with ExitStack() as stack:
        file = package().File(path if content is None else io.BytesIO(content), "r")
        stack.enter_context(file)
        if content is None:
            raw = stack.enter_context(path.open("rb"))
            content = stack.enter_context(mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ))
        _check_heaps(content, file)
        names: list[str] = []
        file.visit(names.append)
        check_size(sum(_size(file[name], content, f"{path}: {name!r}") for name in names), path)
        yield file


def _unzipped(path: Path) -> bytearray:
    with zipfile.ZipFile(path) as archive:
        members = (m for m in archive.infolist() if not folders.is_stray(m.filename))
        member = max(members, key=lambda member: member.file_size)
        check_size(member.file_size, path)
        with archive.open(member) as stream:
            return read_up_to(stream, member.file_size + 1)


def _check_heaps(content: Any, file: Any) -> None:
    """Step through the heaps that hold ragged rows and text, as the library will."""
    width = file.id.get_create_plist().get_sizes()[1]

    def number(at: int, size: int) -> int:
        return int.from_bytes(content[at : at + size], "little")

    at = 0
    while (start := content.find(b"GCOL\x01", at)) >= 0:
        at, end = start + _HEADER, min(start + number(start + 8, width), len(content))
        while at + _HEADER <= end:
            size, free = number(at + 8, width), number(at, 2) == 0
            length = size if free else (_HEADER + (size + 7) // 8 * 8) % 2**64
            if length == 0:
                raise OSError(f"an entry of no length at byte {at:,}")
            at += length
        at = min(at, max(end, start + 1))


def _size(item: Any, content: Any, source: str) -> int:
    """The bytes that an array takes in memory, if the file can hold that many."""
    if not isinstance(item, package().Dataset):
        return 0
    size = (item.size or 0) * item.dtype.itemsize
    held = min(item.id.get_storage_size(), len(content))
    if size > BEST_COMPRESSION * held:
        raise ValueError(f"{source} promises the shape {item.shape}, but holds {held:,} bytes.")
    kind = item.id.get_type().encode()[2:4]
    if kind[0] & 15 != _RAGGED:
        return size
    if kind[1] & 15 > 1:
        raise OSError(f"{item.name} is of an unknown type")
    base = package().check_vlen_dtype(item.dtype)
    ragged = _lengths(item, content) * (base.itemsize if isinstance(base, np.dtype) else 1)
    if ragged > len(content):
        raise ValueError(f"{source} promises {ragged:,} bytes, but the file has {len(content):,}.")
    return size + ragged


def _lengths(item: Any, content: Any) -> int:
    """The total length of ragged rows. Compressed records are left to their own checksum."""
    if item.chunks is None:
        spans = [(item.id.get_offset(), item.id.get_storage_size())]
    elif item.id.get_create_plist().get_nfilters():
        spans = []
    else:
        chunks = map(item.id.get_chunk_info, range(item.id.get_num_chunks()))
        spans = [(chunk.byte_offset, chunk.size) for chunk in chunks]
    address = item.file.id.get_create_plist().get_sizes()[0]
    record = np.dtype([("length", "<u4"), ("place", f"V{address + 4}")])
    stored = b"".join(content[at : at + size] for at, size in spans if at is not None)
    return int(np.frombuffer(stored, record)["length"].sum(dtype=np.int64))
