"""Read a device's energy use: RAPL for a CPU, NVML for an NVIDIA GPU, gcipuinfo for an IPU."""

from __future__ import annotations

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable

import pynvml
import torch

POWERCAP = Path("/sys/class/powercap")
_POLL = 0.05  # seconds

Joules = Callable[[], float]  # gives the energy used since some moment in the past


class SensorError(Exception):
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
    raise SensorError(f"snnkit knows no power sensor for the device {device!r}")


def consumption(work: Callable[[], object], joules: Joules) -> tuple[float, float]:
    """The joules and seconds of `work`. Polling catches a counter's wraps and changes of power."""
    done = threading.Event()

    def poll() -> None:
        while not done.wait(_POLL):
            joules()

    before, started = joules(), time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(poll)
        try:
            work()
        finally:
            done.set()
        polling.result()  # raises what `poll` raised
    used, seconds = joules() - before, time.perf_counter() - started
    if used <= 0:
        raise SensorError("the sensor counted no energy, as is usual in a virtual machine")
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
        raise SensorError(f"no permission to read {path}, which Linux keeps for root") from None
    except OSError as error:
        raise SensorError(f"cannot read {path} ({error.strerror})") from None


def _rapl() -> Joules:
    """Each package counts microjoules up to a limit, then starts again from zero."""
    # Other zones (core, psys, intel-rapl-mmio) overlap the packages, and would count twice.
    zones = [z for z in POWERCAP.glob("intel-rapl:*") if _sysfs(z / "name").startswith("package")]
    if not zones:
        raise SensorError("no RAPL counters, which need Linux on a physical Intel or AMD processor")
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

    def call(function: str, *arguments: object) -> Any:
        try:
            return getattr(pynvml, function)(*arguments)
        except pynvml.NVMLError as error:
            raise SensorError(f"NVML, which comes with NVIDIA's driver, says: {error}") from None

    call("nvmlInit")
    # NVML numbers all cards, and torch only those in CUDA_VISIBLE_DEVICES.
    index = int(device.partition(":")[2] or torch.cuda.current_device())
    uuid = getattr(torch.cuda.get_device_properties(index), "uuid", None)  # not in old torch
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    card = f"GPU-{uuid}" if uuid else visible.split(",")[index].strip() if visible else str(index)
    if card.isdigit():
        handle = call("nvmlDeviceGetHandleByIndex", int(card))
    else:
        handle = call("nvmlDeviceGetHandleByUUID", card)
    try:
        call("nvmlDeviceGetTotalEnergyConsumption", handle)
    except SensorError:
        return _integrated(lambda: call("nvmlDeviceGetPowerUsage", handle) / 1000)
    return lambda: call("nvmlDeviceGetTotalEnergyConsumption", handle) / 1000


def _ipu_watts() -> Callable[[], float]:
    """Each IPU has a dict of texts, with a power such as "92.1W", or "N/A"."""
    try:
        import gcipuinfo
    except ImportError:
        raise SensorError("gcipuinfo, which comes with the Poplar SDK, is not installed") from None
    inventory = gcipuinfo.gcipuinfo()
    inventory.setUpdateMode(True)

    def watts() -> float:
        chips = [dict(chip) for chip in inventory.getDevices()]
        ours = [chip for chip in chips if chip.get("user process id") == str(os.getpid())]
        readings = [chip.get("ipu power", "") for chip in ours]
        if not readings or not all(reading.endswith("W") for reading in readings):
            raise SensorError("gcipuinfo has no reading; start again with GCDA_MONITOR=1 set")
        return sum(float(reading[:-1]) for reading in readings)

    return watts
