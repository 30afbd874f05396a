"""The timer against known delays."""

import time
from types import SimpleNamespace

import pytest
import torch

from snnkit import bench
from snnkit.bench import timing


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when told to."""
    state = SimpleNamespace(now=0.0)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: state.now))
    return state


def test_a_real_delay():
    started = time.perf_counter()
    result = bench.timer(lambda: time.sleep(0.02), seconds=0.001, warmup=0, repeats=3)
    elapsed = time.perf_counter() - started
    assert len(result.samples) == 3 and min(result.samples) >= 0.0199
    assert sum(result.samples) <= elapsed


def test_warm_up_is_left_out_and_an_outlier_does_not_move_the_result(clock):
    delays = iter([60, 5, 0.25, 0.25, 9, 0.25])

    def work():
        clock.now += next(delays)

    result = bench.timer(work, seconds=0.1, warmup=2, repeats=4)
    assert result.samples == (0.25, 0.25, 9, 0.25) and result.seconds == 0.25


def test_repeats_fill_the_budget(clock):
    def work():
        clock.now += 0.125

    assert len(bench.timer(work, seconds=2, repeats=3).samples) == 16


@pytest.mark.parametrize("device", ["cuda:1", "mps"])
def test_queued_work_is_waited_for(clock, monkeypatch, device):
    queue = []

    def synchronize(*which):
        assert which in ((), ("cuda:1",))
        clock.now += sum(queue)
        queue.clear()

    module = SimpleNamespace(synchronize=synchronize)
    monkeypatch.setattr(torch, device.partition(":")[0], module, raising=False)
    result = bench.timer(lambda: queue.append(0.5), device=device, seconds=0.1)
    assert result.samples == (0.5, 0.5, 0.5)


def test_bad_arguments():
    with pytest.raises(TypeError, match="lambda"):
        bench.timer(torch.ones(1))
    with pytest.raises(ValueError, match="seconds must be"):
        bench.timer(print, seconds=0)
