"""Open HDF5 files, and check the sizes that they state before anything is read."""

from __future__ import annotations

import io
import zipfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from snnkit.datasets import folders
from snnkit.datasets.reading import check_size, read_up_to

_BEST_COMPRESSION = 1100  # no gzip stream unpacks to more than this many times its size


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
    content: Any = path
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = (m for m in archive.infolist() if not folders.is_stray(m.filename))
            member = max(members, key=lambda member: member.file_size)
            check_size(member.file_size, path)
            with archive.open(member) as stream:
                content = io.BytesIO(read_up_to(stream, member.file_size + 1))
    with package().File(content, "r") as file:
        sizes: list[int] = []
        file.visititems(lambda name, item: sizes.append(_size(item, f"{path}: {name!r}")))
        check_size(sum(sizes), path)
        yield file


def _size(item: Any, source: str) -> int:
    if not isinstance(item, package().Dataset):
        return 0
    size = (item.size or 0) * item.dtype.itemsize
    held = min(item.id.get_storage_size(), item.file.id.get_filesize())
    if size > _BEST_COMPRESSION * held:
        raise ValueError(f"{source} promises the shape {item.shape}, but holds {held:,} bytes.")
    return size
