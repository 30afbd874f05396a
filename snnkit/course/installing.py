"""The set-up cell of every notebook, which installs snnkit where it is missing."""

from __future__ import annotations

import re
from pathlib import Path

_ADDRESS = re.compile(r"(git\+(https?|ssh|file)|https?|file)://\S+")
_WHEEL = re.compile(r"snnkit(-[\w.+!]+){4,5}\.whl")

_CELL = """\
# Set-up: run this first. It imports math, torch, nn, and snnkit as sk.
# It installs snnkit only if that is missing, as on Colab.
import importlib.util
import subprocess
import sys
from pathlib import Path

if not getattr(importlib.util.find_spec("snnkit"), "origin", None):
    source = {source} or max(map(str, Path().glob("snnkit-*.whl")), default="")
    if "://" not in source and not Path(source).is_file():
        raise RuntimeError(f"Upload {{source or 'the snnkit wheel'}}, then run this cell again.")
    pip = subprocess.run([sys.executable, "-m", "pip", "install", source], capture_output=True)
    if pip.returncode:
        raise RuntimeError(f"Installing {{source}} failed: " + pip.stderr.decode(errors="replace"))
    importlib.invalidate_caches()

import math

import torch
from torch import nn

import snnkit as sk

torch.set_num_threads(globals().get("threads", 1))"""


def setup_cell(install_from: str = "") -> str:
    """The cell's code. With no source, it looks for an uploaded wheel beside the notebook."""
    return _CELL.format(source=repr(install_from))


def resolve(install_from: str) -> tuple[str, Path | None]:
    """What the set-up cell should name, and the wheel to hand out with it, if there is one."""
    if not install_from or _ADDRESS.fullmatch(install_from):
        return install_from, None
    wheel = Path(install_from).expanduser()
    if not _WHEEL.fullmatch(wheel.name):
        raise ValueError(
            "--install-from must be an address (https://... or git+https://...) or a wheel with "
            f"the name that pip gave it (snnkit-VERSION-....whl), got {install_from!r}. snnkit is "
            "not on PyPI, so a bare name would install someone else's code."
        )
    if not wheel.is_file():
        raise FileNotFoundError(
            f"There is no wheel at {wheel}. Make one with: python -m pip wheel --no-deps ."
        )
    return wheel.name, wheel
