"""Load the compiled CPU kernels, which were built when the package was, and call them."""

from __future__ import annotations

import ctypes
import functools
import os
from pathlib import Path

import numpy as np
import torch

from snnkit import _checks, _files
from snnkit.backends.cpu import abi

INSTRUCTIONS = ("portable", "avx2", "avx512")
_FILE = Path(__file__).with_name("_kernels.dll" if os.name == "nt" else "_kernels.so")


class Library:
    """The loaded kernels. `instructions` and `threading` say how they run."""

    def __init__(self, path: Path) -> None:
        self._dll = ctypes.CDLL(str(path))
        self._dll.snn_source_digest.restype = ctypes.c_uint32
        self.digest = self._dll.snn_source_digest()
        if self.digest != _files.kernel_digest():
            raise OSError("they were built from other sources than those in ops/")
        self._dll.snn_run.argtypes = [*[ctypes.c_int] * 3, ctypes.c_void_p, ctypes.c_int]
        self.is_amd = bool(self._dll.snn_is_amd())
        self.portable_bytes = self._dll.snn_portable_bytes()
        self.supported = INSTRUCTIONS[: self._dll.snn_widest_instructions() + 1]
        chosen = os.environ.get("SNNKIT_INSTRUCTIONS") or self.supported[-1]
        self.instructions = _checks.one_of("SNNKIT_INSTRUCTIONS", chosen, self.supported)
        self.share_threads(True)
        # glibc gives memory back to the system, and faults it in again at every training step,
        # until it has seen a block this large freed. The block itself is never touched.
        np.empty(31 << 20, np.uint8)

    def share_threads(self, share: bool) -> None:
        """Run on PyTorch's OpenMP threads where they can be found, and otherwise on plain ones."""
        openmp = _torch_openmp() if share else None
        self._dll.snn_use_openmp(*openmp or (None, None))
        self.threading = "PyTorch's OpenMP threads" if openmp else "threads of its own"

    def run(self, operation: str, dtype: torch.dtype, call: ctypes.Structure) -> None:
        """Run one kernel. The caller keeps the tensors that `call` points to alive."""
        failed = self._dll.snn_run(
            abi.OPERATIONS.index(operation),
            INSTRUCTIONS.index(self.instructions),
            dtype == torch.float64,
            ctypes.byref(call),
            torch.get_num_threads(),
        )
        if failed:
            raise MemoryError(f"{operation} ran out of memory. Use fewer steps or a smaller batch.")


def _torch_openmp() -> tuple[object, object] | None:
    """Two functions of the OpenMP runtime that torch has already loaded."""
    try:
        runtime = ctypes.CDLL(torch._C.__file__)
        return runtime.GOMP_parallel, runtime.omp_get_thread_num
    except (OSError, AttributeError):
        return None


@functools.lru_cache(maxsize=None)
def _load() -> Library | str:
    choice = os.environ.get("SNNKIT_KERNELS")
    if choice == "off":
        return "the compiled kernels are switched off by SNNKIT_KERNELS=off"
    path = Path(choice) if choice else _FILE
    if not choice and not path.exists():
        return "the compiled kernels were not built, as happens without a C++ compiler"
    try:
        return Library(path)
    except (OSError, AttributeError) as error:
        return f"the compiled kernels cannot be used ({error})"


def problem() -> str | None:
    """Why the kernels cannot be used, or None if they can."""
    loaded = _load()
    return loaded if isinstance(loaded, str) else None


def get() -> Library:
    """The kernels."""
    loaded = _load()
    if isinstance(loaded, str):
        raise RuntimeError(f"{loaded}. Run `snnkit doctor`.")
    return loaded
