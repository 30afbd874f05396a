"""Open HDF5 files, once they are known to fit in memory and to be safe to read."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import zipfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Iterator

from snnkit.datasets.common import check_size, parsing

if TYPE_CHECKING:
    import h5py

_BEST_COMPRESSION = 1100  # no gzip stream unpacks to more than this many times its size
_TIMEOUT = 10.0  # seconds for the trial, which gets one more for each megabyte

# Damage to ragged rows or text makes the HDF5 library crash, loop for ever or allocate gigabytes.
# So another process, with limited time and memory, reads those arrays first.
_TRIAL = """
import contextlib, faulthandler, sys, h5py
faulthandler.dump_traceback_later(float(sys.argv[2]), exit=True)
with contextlib.suppress(ImportError, ValueError):  # not every system can limit memory
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, [int(sys.argv[3])] * 2)
def read(name, item):
    if isinstance(item, h5py.Dataset) and item.dtype.hasobject:
        item[()]
h5py.File(sys.argv[1], "r").visititems(read)
"""


def package() -> ModuleType:
    """The h5py package, or an error that says how to get it."""
    try:
        import h5py
    except ImportError:
        raise ImportError("HDF5 files need the h5py package: python -m pip install h5py") from None
    return h5py


@contextmanager
def opened(path: Path, kind: str) -> Iterator[h5py.File]:
    """The file at `path`, or the largest one in this zip archive. Errors call it `kind`."""
    source, library = path, package()
    with parsing(source, kind), ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            member = max(archive.infolist(), key=lambda member: member.file_size)
            check_size(member.file_size, source)
            path = Path(archive.extract(member, stack.enter_context(tempfile.TemporaryDirectory())))
        file, size = stack.enter_context(library.File(path, "r")), path.stat().st_size
        names: list[str] = []
        file.visit(names.append)
        arrays = [file[name] for name in names if getattr(file[name], "size", None)]  # no groups
        for array in arrays:
            if array.nbytes > _BEST_COMPRESSION * min(array.id.get_storage_size(), size):
                raise OSError(f"{array.name} promises the shape {array.shape}, but holds less")
        check_size(max(sum(array.nbytes for array in arrays), size), source)
        limits = _TIMEOUT + size / 1e6, 2**29 + 16 * size
        trial = [sys.executable, "-c", _TRIAL, str(path), *map(str, limits)]
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        if subprocess.run(trial, env=env, capture_output=True).returncode:
            raise OSError("h5py could not read its ragged rows or its text")
        yield file
