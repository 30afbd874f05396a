"""Read a device's energy use: RAPL for a CPU, NVML for an NVIDIA GPU, gcipuinfo for an IPU."""

from __future__ import annotations

import ctypes
import os
import threading
import time
from pathlib import Path
from typing import Any, Callable

import torch

POWERCAP = Path("/sys/class/powercap")
_POLL = 0.05  # seconds

Joules = Callable[[], float]  # gives the energy used since some moment in the past


class Unreadable(Exception):
    """The power cannot be read. The message says why."""


def sensor(device: str) -> tuple[str, Joules]:
    """What is measured on `device`, and the function that reads it."""
    kind = device.partition(":")[0]
    if kind == "cpu":
        return "RAPL, all CPU packages", _rapl()
    if kind == "cuda":
        return "NVML, the whole card", _nvml(device)
    if kind == "ipu":
        return "gcipuinfo, the IPUs of this process", _integrated(_ipu_watts())
    raise Unreadable(f"snnkit knows no power sensor for the device {device!r}")


def during(work: Callable[[], object], joules: Joules) -> tuple[float, float]:
    """The joules and seconds of `work`. Polling catches a counter's wraps and changes of power."""
    done = threading.Event()
    failures: list[Unreadable] = []

    def poll() -> None:
        try:
            while not done.wait(_POLL):
                joules()
        except Unreadable as error:
            failures.append(error)

    thread = threading.Thread(target=poll, daemon=True)
    before, started = joules(), time.perf_counter()
    thread.start()
    try:
        work()
    finally:
        done.set()
        thread.join()
    used, seconds = joules() - before, time.perf_counter() - started
    if failures:
        raise failures[0]
    if used <= 0:
        raise Unreadable("the sensor counted no energy, as is usual in a virtual machine")
    return used, seconds


def _integrated(watts: Callable[[], float]) -> Joules:
    """Turn readings of power into a count of energy, by the trapezoid rule."""
    total, then, before = 0.0, time.perf_counter(), watts()

    def joules() -> float:
        nonlocal total, then, before
        power, now = watts(), time.perf_counter()
        total, then, before = total + (now - then) * (before + power) / 2, now, power
        return total

    return joules


def _sysfs(path: Path) -> str:
    try:
        return path.read_text().strip()
    except PermissionError:
        raise Unreadable(f"no permission to read {path}, which Linux keeps for root") from None
    except OSError as error:
        raise Unreadable(f"cannot read {path} ({error.strerror})") from None


def _rapl() -> Joules:
    """Each package counts microjoules up to a limit, then starts again from zero."""
    # Other zones (core, psys, intel-rapl-mmio) overlap the packages, and would count twice.
    zones = [z for z in POWERCAP.glob("intel-rapl:*") if _sysfs(z / "name").startswith("package")]
    if not zones:
        raise Unreadable("no RAPL counters, which need Linux on a physical Intel or AMD processor")
    limits = [int(_sysfs(zone / "max_energy_range_uj")) for zone in zones]
    total, before = 0, [int(_sysfs(zone / "energy_uj")) for zone in zones]

    def joules() -> float:
        nonlocal total, before
        now = [int(_sysfs(zone / "energy_uj")) for zone in zones]
        total += sum(b - a if b >= a else b - a + top for a, b, top in zip(before, now, limits))
        before = now
        return total / 1e6

    return joules


def _nvml(device: str) -> Joules:
    """Volta and later count millijoules. Older cards, like the GTX 1080, give only milliwatts."""
    try:
        library = ctypes.CDLL("nvml.dll" if os.name == "nt" else "libnvidia-ml.so.1")
    except OSError:
        raise Unreadable("NVML, which comes with NVIDIA's driver, is not installed") from None
    library.nvmlErrorString.restype = ctypes.c_char_p

    def call(name: str, *arguments: Any) -> None:
        code = getattr(library, name)(*arguments)
        if code != 0:
            raise Unreadable(f"NVML's {name} says: {library.nvmlErrorString(code).decode()}")

    def thousandths(name: str, value: Any) -> float:
        call(name, handle, ctypes.byref(value))
        return value.value / 1000

    def joules() -> float:
        return thousandths("nvmlDeviceGetTotalEnergyConsumption", ctypes.c_ulonglong())

    handle = ctypes.c_void_p()
    call("nvmlInit_v2")
    card = _card(device)
    if card.isdigit():
        call("nvmlDeviceGetHandleByIndex_v2", int(card), ctypes.byref(handle))
    else:
        call("nvmlDeviceGetHandleByUUID", card.encode(), ctypes.byref(handle))
    try:
        joules()
    except Unreadable:
        return _integrated(lambda: thousandths("nvmlDeviceGetPowerUsage", ctypes.c_uint()))
    return joules


def _card(device: str) -> str:
    """A card's UUID or number. NVML numbers all cards, and torch those in CUDA_VISIBLE_DEVICES."""
    index = int(device.partition(":")[2] or torch.cuda.current_device())
    uuid = getattr(torch.cuda.get_device_properties(index), "uuid", None)  # not in old torch
    if uuid is not None:
        return f"GPU-{uuid}"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[index].strip() if visible else str(index)


def _ipu_watts() -> Callable[[], float]:
    """Each IPU has a dict of texts, with a power such as "92.1W", or "N/A"."""
    try:
        import gcipuinfo
    except ImportError:
        raise Unreadable("gcipuinfo, which comes with the Poplar SDK, is not installed") from None
    inventory = gcipuinfo.gcipuinfo()
    inventory.setUpdateMode(True)

    def watts() -> float:
        chips = [dict(chip) for chip in inventory.getDevices()]
        ours = [chip for chip in chips if chip.get("user process id") == str(os.getpid())]
        readings = [chip.get("ipu power", "") for chip in ours]
        if not readings or not all(reading.endswith("W") for reading in readings):
            raise Unreadable("gcipuinfo has no reading; start again with GCDA_MONITOR=1 set")
        return sum(float(reading[:-1]) for reading in readings)

    return watts
