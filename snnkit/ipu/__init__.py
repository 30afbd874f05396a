"""Graphcore IPUs. To train on one, pass `device="ipu"` to `fit`; see `docs/hardware.md`.

This has been tested against a stand-in for the Poplar SDK, and never on an IPU: run `check` first.
"""

from snnkit.backends.popart.ops import build
from snnkit.ipu.checking import Report, check
from snnkit.ipu.engine import IpuEngine as IpuEngine
from snnkit.ipu.machine import available, options, problem, sdk_version, simulated
from snnkit.ipu.tiles import Cycles, modelled_cycles, neurons_by_tile

__all__ = [
    "Cycles",
    "Report",
    "available",
    "build",
    "check",
    "modelled_cycles",
    "neurons_by_tile",
    "options",
    "problem",
    "sdk_version",
    "simulated",
]
