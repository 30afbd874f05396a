"""Build, load and call the PopART custom ops in `ops/ipu` (the paper's Algorithm 1)."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, Sequence

import torch
from torch import Tensor

from snnkit import _checks, _files

DOMAIN = "org.snnkit"
LIBRARY = "libsnnkit_ipu.so"

_ENABLE = (
    "Run `source /path/to/poplar_sdk/enable` and pip install the SDK's poptorch wheel (never "
    "PyPI's), or use a Graphcore image; to train without an IPU, choose the device cpu."
)


def sdk() -> Any:
    """The `poptorch` module, or an error in two lines."""
    try:
        poptorch = importlib.import_module("poptorch")
    except (ImportError, OSError, AssertionError) as error:  # it asserts torch's version
        if isinstance(error, ModuleNotFoundError) and error.name == "poptorch":
            reason = "poptorch is not installed"
        else:
            reason = f"importing poptorch failed ({' '.join(str(error).split())})"
    else:
        if hasattr(poptorch, "custom_op"):
            return poptorch
        reason = "the module called poptorch here is not Graphcore's"
    raise ImportError(f"The Poplar SDK is missing: {reason}.\n{_ENABLE}") from None


def _sources() -> list[Path]:
    folder = _files.shipped("ops") / "ipu"
    return [folder / "Makefile", *sorted(folder.glob("*.[ch]*"))]


def read(name: str) -> str:
    """A file of `ops/ipu`."""
    return (_files.shipped("ops") / "ipu" / name).read_text(encoding="ascii")


def library_path() -> Path:
    """Where the library belongs for these sources and this SDK."""
    texts = repr([sdk().__version__, *(path.read_bytes() for path in _sources())])
    key = hashlib.sha256(texts.encode()).hexdigest()[:16]
    return _files.cache().absolute() / "ipu" / f"ops-{key}" / LIBRARY


def build(force: bool = False) -> Path:
    """Compile the custom ops, unless the cache has them, and return the library's path.

    The cache is keyed by the sources and the SDK's version. The first use on an IPU calls this.

    >>> if sk.ipu.available("ipu-model"):
    ...     library = sk.ipu.build()
    """
    library = library_path()
    if library.exists() and not force:
        return library
    if shutil.which("make") is None:
        raise OSError("Building the IPU ops needs make and g++: apt-get install build-essential.")
    print(f"Building snnkit's IPU ops, once, into {library.parent}", file=sys.stderr, flush=True)
    library.parent.mkdir(parents=True, exist_ok=True)
    # Build a copy: the package may be read-only, and another process may be building too.
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        for path in _sources():
            shutil.copyfile(path, Path(scratch, path.name))
        made = subprocess.run(["make", "-s"], cwd=scratch, capture_output=True)
        if made.returncode:
            log = library.with_name("build.log")
            log.write_bytes(made.stdout + made.stderr)
            first = re.findall(".*error.*", made.stderr.decode(errors="replace")) or ["make failed"]
            raise OSError(
                f"The IPU ops did not build: {first[0]}\nCheck that g++ is installed and that "
                f"the SDK's enable script was sourced. The compiler's whole output is in {log}."
            )
        os.replace(Path(scratch, "build", LIBRARY), library)
    return library


@functools.lru_cache(maxsize=None)
def usable() -> bool:
    """Register the ops with PopART, once in a process. If that fails, a warning says why."""
    try:
        ctypes.cdll.LoadLibrary(str(build()))
    except OSError as error:
        warn_once(str(error))
        return False
    return True


@functools.lru_cache(maxsize=None)
def warn_once(reason: str) -> None:
    """Say why the IPU is not using the custom ops."""
    warnings.warn(
        "snnkit is using ordinary torch operations on the IPU in place of its custom ops. Spikes "
        f"and gradients are the same, but the program is larger. {reason}",
        RuntimeWarning,
        stacklevel=2,
    )


def call(
    name: str, codelets: str, inputs: list[Tensor], shapes: Sequence[Sequence[int]], **numbers: int
) -> list[Tensor]:
    """Put an op into the graph that PopTorch is tracing. Its outputs are float32 `shapes`."""
    if not _checks.on_ipu():
        raise RuntimeError(f"The {name} op runs only under PopTorch; elsewhere it gives zeros.")
    examples = [torch.zeros(s, dtype=torch.float32, device=inputs[0].device) for s in shapes]
    # Attributes key the cache of compiled programs, which must not outlive a change to the library.
    source = f"// {library_path().parent.name}\n{codelets}"
    return sdk().custom_op(inputs, name, DOMAIN, 1, examples, {"source": source, **numbers})


def continue_on(ipu: int | None) -> None:
    """Put all that PopTorch traces from here onto this IPU. None changes nothing."""
    if ipu is not None and _checks.on_ipu():
        sdk().Block.start(str(ipu), ipu)
