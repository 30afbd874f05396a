"""The toy models against arithmetic and simulation."""

import pytest
import torch

from snnkit.bench import toy


def test_memory_by_hand():
    memory = toy.tile_memory(width=1000, batch_size=128, steps=25)
    assert memory == (795_010 * 4, 795_010 * 12, 128 * 2 * 25 * 1010 * 4)
    assert memory.tiles == 61
    assert toy.tile_memory(steps=897).fits and not toy.tile_memory(steps=898).fits


@pytest.mark.parametrize("batch_size", [1, 128])
def test_both_toy_machines_do_the_same_work(batch_size):
    operations = 25 * batch_size * (1000 * (784 + 5) + 10 * (1000 + 5))
    for line in toy.timelines(batch_size=batch_size).values():
        assert line.busy * line.microseconds == pytest.approx(operations / 1e7)


def test_launches_are_what_small_work_waits_for():
    slow, fast = (toy.timelines(launch=launch) for launch in (5, 0))
    assert slow["SIMD"].microseconds - fast["SIMD"].microseconds == pytest.approx(25 * 12 * 5)
    assert slow["MIMD"] == fast["MIMD"]
    assert [phase.kind for phase in slow["MIMD"].phases[:3]] == [
        "compute",
        "synchronise",
        "exchange",
    ]


def test_dropped_spikes_against_simulation():
    spikes = (torch.rand(20_000, 100) < 0.1).sum(1)
    simulated = (spikes - 10).clamp(min=0).sum() / spikes.sum()
    assert toy.dropped_share(0.1, 10, width=100) == pytest.approx(simulated.item(), abs=0.004)
    assert [toy.dropped_share(d, k) for d, k in [(0, 1), (1, 250), (0.9, 1000)]] == [0, 0.75, 0]


def test_traffic_by_hand():
    even = toy.traffic(1 / 16, capacity=1000, devices=3)
    assert even == pytest.approx(
        {"float16": 32_000, "bit-packed": 2000, "fixed list": 32_000, "spikes only": 2000}
    )
    sparse = toy.traffic(1, capacity=2, connectivity=0.5, devices=2, width=4)
    assert sparse["spikes only"] == 16 * 2 * 0.75
    assert set(toy.traffic(0.1, capacity=10, devices=1).values()) == {0}


def test_pooled_variance_against_simulation():
    # A neuron copies a shared spike with chance 0.5, so any two have a correlation of 0.25.
    own, shared = torch.rand(20_000, 4, 20) < 0.3, torch.rand(20_000, 4, 1) < 0.3
    spikes = torch.where(torch.rand(own.shape) < 0.5, shared, own).float()
    assert spikes.mean((1, 2)).var().item() == pytest.approx(
        toy.pooled_variance(0.3, 20, steps=4, correlation=0.25), rel=0.03
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: toy.dropped_share(5, 10),
        lambda: toy.traffic(0.1, capacity=0),
        lambda: toy.timelines(launch=-1),
        lambda: toy.tile_memory(steps=0),
        lambda: toy.pooled_variance(0.5, 10, correlation=2),
    ],
)
def test_bad_values(call):
    with pytest.raises(ValueError, match="must be"):
        call()
