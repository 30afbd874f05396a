"""Open HDF5 files, once they are known to fit in memory."""

from __future__ import annotations

import tempfile
import zipfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterator

from snnkit.datasets.common import check_size, parsing, require

_BEST_COMPRESSION = 1100  # no gzip stream unpacks to more than this many times its size
_KIND_BYTE = 3  # in an encoded type, after two bytes of header and one for its class


@contextmanager
def opened(path: Path, kind: str) -> Iterator[Any]:
    """The file at `path`, or the largest one in this zip archive. Errors call it `kind`."""
    source, h5py = path, require("h5py")
    with parsing(source, kind), ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            member = max(archive.infolist(), key=lambda member: member.file_size)
            check_size(member.file_size, source)
            path = Path(archive.extract(member, stack.enter_context(tempfile.TemporaryDirectory())))
        file, size = stack.enter_context(h5py.File(path, "r")), path.stat().st_size
        names: list[str] = []
        file.visit(names.append)
        arrays = [file[name] for name in names if getattr(file[name], "size", None)]  # no groups
        for array in arrays:
            if array.nbytes > _BEST_COMPRESSION * min(array.id.get_storage_size(), size):
                raise OSError(f"{array.name} promises the shape {array.shape}, but holds less")
            # HDF5 crashes on ragged rows of a kind that it does not know. Sound ones have kind 0.
            stored = array.id.get_type()
            if stored.get_class() == h5py.h5t.VLEN and stored.encode()[_KIND_BYTE] & 0xF:
                raise OSError(f"{array.name} has ragged rows of an unknown kind")
        check_size(max(sum(array.nbytes for array in arrays), size), source)
        yield file
