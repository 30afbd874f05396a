"""What this machine has: the Poplar SDK, and IPUs or only their simulator."""

from __future__ import annotations

import os

from snnkit import _checks
from snnkit.backends.popart import ops

DEVICES = ("ipu", "ipu-model")
SIMULATOR_VARIABLES = ("POPTORCH_IPU_MODEL", "POPTORCH_SMALL_IPU_MODEL")


def sdk_version() -> str | None:
    """PopTorch's version, or None without the Poplar SDK.

    >>> version = sdk_version()
    """
    try:
        return str(ops.sdk().__version__)
    except ImportError:
        return None


def simulated(device: str = "ipu") -> bool:
    """Whether `device` is the SDK's simulator, by its name or through POPTORCH_IPU_MODEL=1.

    >>> simulated("ipu-model")
    True
    """
    _checks.one_of("device", device, DEVICES)
    switches = (os.environ.get(name, "").strip() for name in SIMULATOR_VARIABLES)
    return device == "ipu-model" or any(switch not in ("", "0") for switch in switches)


def require(device: str, replicas: int = 1, shards: int = 1) -> None:
    """Raise an error in two lines unless `device` is there. It may still be busy."""
    on_simulator, poptorch = simulated(device), ops.sdk()
    if on_simulator and replicas > 1:
        raise ValueError(
            f"The simulator does not support replicas, and {replicas} were asked for.\n"
            "Ask for one, or choose IPU hardware."
        )
    ipus = replicas * shards
    if on_simulator or poptorch.ipuHardwareIsAvailable(ipus):
        return
    if poptorch.ipuHardwareIsAvailable():
        counts = {"replicas": replicas, "shards": shards}
        asked = " of ".join(f"{count} {name}" for name, count in counts.items() if count > 1)
        raise OSError(
            f"{asked} need {ipus} IPUs, and this machine has fewer.\n"
            "Ask for fewer with ipu.options; `gc-monitor` lists the IPUs."
        )
    raise OSError(
        "The Poplar SDK is installed, but it finds no IPU.\n"
        "See what `gc-monitor` lists, or choose the device ipu-model, the SDK's simulator."
    )


def problem(device: str = "ipu") -> str | None:
    """Why `device` ("ipu" or "ipu-model") cannot be used and what to do, or None if it can.

    >>> message = problem("ipu") or "Ready."
    """
    try:
        require(device)
    except (ImportError, OSError) as error:
        return str(error)
    return None


def available(device: str = "ipu") -> bool:
    """Whether `device` ("ipu" or "ipu-model") is there. An IPU that is in use counts too.

    >>> device = "ipu" if available() else "cpu"
    """
    return problem(device) is None
