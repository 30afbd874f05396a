"""The experiments through the PopTorch double. Its times mean nothing; the rows must be right."""

import pytest

import snnkit as sk
from snnkit import bench
from snnkit.bench import points
from tests.ipu.fixtures import poptorch, stand_in  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture
def small(poptorch, tiny, monkeypatch):  # noqa: F811
    """The double runs its ops one number at a time, so every point is cut down."""
    check = points.Point.__post_init__

    def cut_down(point):
        point.widths = (4,) * max(len(point.widths), 1)
        point.steps, point.batch_size = min(point.steps, 2), 2
        check(point)

    monkeypatch.setattr(points.Point, "__post_init__", cut_down)
    monkeypatch.setattr(bench.experiments, "WIDTH", 4)
    data = tiny["data"]
    few = sk.datasets.Data(
        *(sk.datasets.Samples(*part[:20]) for part in (data.train, data.test)), 10
    )
    return {**tiny, "data": few, "device": "ipu", "networks": "DSNN"}


@pytest.mark.parametrize("experiment", ["flops", "dynamics", "power", "sparsity"])
def test_timed_experiments(small, experiment):
    own = {"densities": [0.25]} if experiment == "sparsity" else {}
    table = bench.run(experiment, **own, **small)
    assert set(table.status) == {"ok"} and set(table.device) == {"Graphcore IPU"}
    assert table.versions.str.contains("Poplar SDK").all()
    assert set(table.backend[table.protocol == "fast"]) == {"popart"}
    assert (table.images_per_second * table.seconds).tolist() == pytest.approx(
        [2] * len(table), 1e-4
    )
    if experiment == "power":
        assert table.note.str.contains("gcipuinfo").all()


def test_a_call_of_ten_batches_counts_as_ten(small, monkeypatch):
    def timer(step, **options):
        step(), step()
        return bench.Timing((1.0, 1.0))

    monkeypatch.setattr(bench.measure, "timer", timer)
    assert bench.baseline(**small).images_per_second.tolist() == [20, 20]


def test_accuracy(small):
    row = bench.accuracy([(2, 2)], epochs=1, **small).iloc[0]
    assert row.status == "ok" and 0 <= row.accuracy <= 1 and row.votes


def test_the_simulator_is_not_timed(small):
    with pytest.raises(ValueError, match="say nothing about an IPU"):
        bench.baseline(**{**small, "device": "ipu-model"})
