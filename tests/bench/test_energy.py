"""The power readers against doubles of sysfs, NVML and gcipuinfo."""

import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest
import torch

from snnkit import bench
from snnkit.bench import energy

LIMIT = 262_143_328_850  # a usual max_energy_range_uj


@pytest.fixture
def clock(monkeypatch):
    state = SimpleNamespace(now=0.0)
    monkeypatch.setattr(energy, "time", SimpleNamespace(perf_counter=lambda: state.now))
    return state


@pytest.fixture
def zone(tmp_path, monkeypatch):
    """Sets a RAPL zone's counter."""
    if os.name == "nt":
        pytest.skip("sysfs names have colons")
    monkeypatch.setattr(energy, "POWERCAP", tmp_path)

    def put(folder, microjoules, name="package-0"):
        (tmp_path / folder).mkdir(exist_ok=True)
        files = {"name": name, "energy_uj": microjoules, "max_energy_range_uj": LIMIT}
        for file, value in files.items():
            (tmp_path / "draft").write_text(f"{value}\n")
            (tmp_path / "draft").replace(tmp_path / folder / file)

    return put


def test_rapl_adds_the_packages_and_nothing_that_overlaps_them(zone):
    zones = {
        "intel-rapl:0": "package-0",
        "intel-rapl:1": "package-1",
        "intel-rapl:0:0": "core",
        "intel-rapl:2": "psys",
        "intel-rapl-mmio:0": "package-0",
    }
    for folder, name in zones.items():
        zone(folder, 1_000_000, name)
    _, joules = energy.sensor("cpu")
    for folder, name in zones.items():
        zone(folder, 4_500_000, name)
    assert joules() == 7.0


def test_rapl_wraps_around(zone):
    zone("intel-rapl:0", LIMIT - 2_000_000)
    _, joules = energy.sensor("cpu")
    zone("intel-rapl:0", 3_000_000)
    assert joules() == 5.0
    zone("intel-rapl:0", 4_000_000)
    assert joules() == 6.0


def test_polling_catches_a_whole_turn_of_the_counter(zone):
    zone("intel-rapl:0", 0)
    _, joules = energy.sensor("cpu")
    seen = []

    def watched():
        seen.append(joules())
        return seen[-1]

    def work():
        zone("intel-rapl:0", LIMIT // 2)
        deadline = time.monotonic() + 60
        while seen[-1] == 0 and time.monotonic() < deadline:
            time.sleep(0.01)
        zone("intel-rapl:0", 0)

    assert energy.consumption(work, watched)[0] == LIMIT / 1e6


def test_rapl_without_permission(zone, monkeypatch):
    zone("intel-rapl:0", 5)
    read_text = Path.read_text

    def only_for_root(path, *args, **kwargs):
        if path.name == "energy_uj":
            raise PermissionError(13, "Permission denied")
        return read_text(path, *args, **kwargs)

    monkeypatch.setattr(Path, "read_text", only_for_root)
    with pytest.raises(energy.SensorError, match=r"no permission to read .*energy_uj"):
        energy.sensor("cpu")


def test_a_counter_that_stands_still_is_not_zero_watts(zone):
    zone("intel-rapl:0", 5)
    with pytest.raises(energy.SensorError, match="counted no energy"):
        energy.consumption(lambda: None, energy.sensor("cpu")[1])


def test_the_table_says_why_power_is_empty(zone, tiny):
    row = bench.power(networks="DSNN", protocols="fast", **tiny).iloc[0]
    assert row[["watts", "images_per_joule"]].isna().all() and row.images_per_second > 0
    assert "Power was not measured: no RAPL counters" in row.note


def test_the_table_has_watts_and_images_per_joule(monkeypatch, tiny):
    batches = []
    step = bench.measure.Trainer.step
    monkeypatch.setattr(bench.measure.Trainer, "step", lambda self: batches.append(step(self)))
    monkeypatch.setattr(bench.measure, "_POWER_SECONDS", 0.01)
    monkeypatch.setattr(
        energy, "sensor", lambda device: ("4 J a batch", lambda: 4.0 * len(batches))
    )
    row = bench.power(networks="DSNN", protocols="fast", **tiny).iloc[0]
    assert (row.images_per_joule, row.source) == (128 / 4, "4 J a batch")
    monkeypatch.setattr(energy, "time", SimpleNamespace(perf_counter=iter([0.0, 2.0]).__next__))
    monkeypatch.setattr(energy, "sensor", lambda device: ("", lambda: 4.0 * len(batches)))
    before = len(batches)
    row = bench.power(networks="DSNN", protocols="fast", **tiny).iloc[0]
    assert row.watts == 4.0 * (len(batches) - before - 1 - row.repeats) / 2


class Nvml:
    """The functions of nvidia-ml-py that are used, with its own errors. Only card 1 exists."""

    def __init__(self):
        self.millijoules, self.milliwatts = 2**40, 60_500
        self.has_counter, self.permitted, self.ready = True, True, False

    def require(self, condition, error):
        if not condition:
            raise pynvml.NVMLError(getattr(pynvml, f"NVML_ERROR_{error}"))

    def nvmlInit(self):
        self.ready = True

    def handle(self, exists):
        self.require(self.ready, "UNINITIALIZED")
        self.require(exists, "INVALID_ARGUMENT")
        return self

    def nvmlDeviceGetHandleByIndex(self, index):
        return self.handle(index == 1)

    def nvmlDeviceGetHandleByUUID(self, uuid):
        return self.handle(uuid == "GPU-1234")

    def nvmlDeviceGetTotalEnergyConsumption(self, handle):
        self.require(self.has_counter, "NOT_SUPPORTED")
        self.require(self.permitted, "NO_PERMISSION")
        return handle.millijoules

    def nvmlDeviceGetPowerUsage(self, handle):
        self.require(self.permitted, "NO_PERMISSION")
        return handle.milliwatts


@pytest.fixture
def nvml(monkeypatch):
    library = Nvml()
    for name in vars(Nvml):
        if name.startswith("nvml"):
            monkeypatch.setattr(pynvml, name, getattr(library, name))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace())
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 1")
    return library


def test_nvml_counts_millijoules_on_the_card_that_torch_means(nvml):
    _, joules = energy.sensor("cuda:1")
    before = joules()
    nvml.millijoules += 121_000
    assert joules() - before == pytest.approx(121)
    with pytest.raises(energy.SensorError, match="Invalid Argument"):
        energy.sensor("cuda:0")


def test_nvml_finds_a_card_by_its_uuid(nvml, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda i: SimpleNamespace(uuid="1234"))
    assert energy.sensor("cuda:0")[1]() == 2**40 / 1000


def test_nvml_integrates_milliwatts_on_an_old_card(nvml, clock):
    nvml.has_counter = False
    _, joules = energy.sensor("cuda:1")
    clock.now, nvml.milliwatts = 2.0, 80_500
    assert joules() == 141.0


def test_nvml_without_permission(nvml):
    nvml.permitted = False
    with pytest.raises(energy.SensorError, match="Insufficient Permissions"):
        energy.sensor("cuda:1")


def test_nvml_without_a_driver(monkeypatch):
    def missing(name):
        raise OSError(f"{name}: cannot open shared object file")

    monkeypatch.setattr(pynvml, "CDLL", missing)
    monkeypatch.setattr(pynvml, "nvmlLib", None)
    with pytest.raises(energy.SensorError, match=r"NVIDIA's driver.*Library Not Found"):
        energy.sensor("cuda")


@pytest.fixture
def chips(monkeypatch):
    """gcipuinfo's inventory, which is frozen until it is told to update."""
    live = [
        {"id": "0", "user process id": str(os.getpid()), "ipu power": "092.5W"},
        {"id": "1", "user process id": str(os.getpid() + 1), "ipu power": "150.0W"},
        {"id": "2", "ipu power": "N/A"},
    ]

    class Inventory:
        def __init__(self):
            self.devices = [dict(chip) for chip in live]

        def setUpdateMode(self, update):
            self.devices = live if update else self.devices

        def getDevices(self):
            return self.devices

    monkeypatch.setitem(sys.modules, "gcipuinfo", SimpleNamespace(gcipuinfo=Inventory))
    return live


def test_an_ipu_is_read_only_if_it_is_ours(chips, clock):
    _, joules = energy.sensor("ipu")
    clock.now, chips[0]["ipu power"] = 2.0, "097.5W"
    assert joules() == 190.0


def test_an_ipu_with_its_sensors_off(chips):
    chips[0]["ipu power"] = "N/A"
    with pytest.raises(energy.SensorError, match="GCDA_MONITOR=1"):
        energy.sensor("ipu")


def test_devices_without_a_sensor(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcipuinfo", None)
    with pytest.raises(energy.SensorError, match="Poplar SDK"):
        energy.sensor("ipu")
    with pytest.raises(energy.SensorError, match="'mps'"):
        energy.sensor("mps")
