"""The published tables against their own ratios, and the recorded ones against today's code."""

import pytest
import torch

from snnkit import bench, models
from snnkit.bench import journal
from snnkit.bench.experiments import EXPERIMENTS
from snnkit.bench.table import SETTINGS, frame, merge
from snnkit.datasets import Data, Samples

SHAPES = {"mnist": (1, 28, 28), "cifar10": (3, 32, 32)}
PAPER = bench.published()
CLAIM = bench.claims()["value"]
BASELINE = PAPER[PAPER.experiment == "baseline"].set_index(["network", "device"])
TFLOPS = PAPER[PAPER.experiment == "flops"].pivot(index="network", columns="device")["tflops"]


def ipu_over(device, network, column):
    return BASELINE.loc[(network, "IPU"), column] / BASELINE.loc[(network, device), column]


def test_every_figure_names_its_table_or_section():
    for table in (PAPER, bench.claims()):
        assert set(table.origin) == {"published"}
        assert table.source.str.contains("Table [IV]+$|section [IV]+|abstract").all()
    assert (len(BASELINE), TFLOPS.shape, len(PAPER)) == (8, (4, 4), 26)


def test_images_per_joule_is_throughput_over_power_but_for_one_misprint():
    computed = BASELINE.images_per_second / BASELINE.watts
    wrong = (computed - BASELINE.images_per_joule).abs() > 0.05
    assert list(BASELINE.index[wrong]) == [("DSNN", "GTX 1080")]
    assert (BASELINE.images_per_joule[wrong].item(), round(computed[wrong].item(), 1)) == (
        94.4,
        94.1,
    )


@pytest.mark.parametrize("network", ["DSNN", "CSNN"])
@pytest.mark.parametrize("device", ["V100", "GTX 1080"])
def test_the_texts_ratios_over_the_older_gpus_are_in_throughput(network, device):
    stated = CLAIM[f"{network}_vs_{device}".lower().replace(" ", "_")]
    assert 0 <= ipu_over(device, network, "images_per_second") - stated < 0.1


@pytest.mark.parametrize(("network", "in_throughput"), [("DSNN", 4.7), ("CSNN", 2.8)])
def test_the_texts_ratios_over_the_a100_are_per_watt(network, in_throughput):
    stated = CLAIM[f"{network.lower()}_vs_a100"]
    assert round(ipu_over("A100", network, "images_per_joule"), 1) == stated
    assert round(ipu_over("A100", network, "images_per_second"), 1) == in_throughput


@pytest.mark.parametrize("device", ["A100", "V100", "GTX 1080"])
def test_table_2_gives_the_stated_means(device):
    stated = CLAIM[f"tflops_vs_{device}".lower().replace(" ", "_")]
    assert (TFLOPS["IPU"] / TFLOPS[device]).mean() == pytest.approx(stated, abs=0.06)


def test_57_percent_is_what_remains():
    left = round(100 * TFLOPS.loc["CSNN", "IPU"] / TFLOPS.loc["CNN", "IPU"])
    assert (left, 100 - left) == (CLAIM["csnn_tflops_drop"], 43)


def test_37_times_is_3_point_1_against_table_3():
    best = PAPER[PAPER.experiment == "population"].images_per_second.item()
    assert round(best / BASELINE.images_per_second["DSNN", "IPU"], 1) == 3.1
    assert CLAIM["population_speedup"] == 37


def test_our_count_does_not_reproduce_table_2():
    millions = {
        network: (TFLOPS.loc[network] * 1e6 / BASELINE.images_per_second[network]).round().to_dict()
        for network in ("DSNN", "CSNN")
    }
    assert set(millions["DSNN"].values()) == {22}
    assert millions["CSNN"] == {"IPU": 119, "A100": 71, "V100": 75, "GTX 1080": 72}
    recorded = bench.recorded("flops").groupby("network").nominal_ops.first()
    for name, build, count in (
        ("DSNN", models.dsnn, 19_850_000),
        ("CSNN", models.csnn, 35_296_000),
    ):
        counted = bench.operations(build(), torch.rand(1, 1, 28, 28), steps=25).nominal
        assert counted == recorded[name] == count


def test_the_ipus_totals():
    assert CLAIM["tiles"] * CLAIM["tile_threads"] == CLAIM["threads"]
    assert (CLAIM["tiles"], CLAIM["tile_memory"] * 1024) == (bench.toy.TILES, bench.toy.TILE_BYTES)


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_the_recorded_points_are_those_that_a_full_run_measures(experiment, monkeypatch):
    def blank(name, root):
        samples = Samples(torch.zeros(1, *SHAPES[name]), [0])
        return Data(samples, samples, classes=10)

    monkeypatch.setattr("snnkit.datasets.load", blank)
    monkeypatch.setattr("snnkit.backends.default_name", lambda device: "cpu")
    monkeypatch.setattr(journal, "get_or_measure", lambda path, settings, measure: settings)
    of_the_machine = ("device", "threads", "versions", "budget")
    columns = [name for name in SETTINGS if name not in of_the_machine]
    planned, recorded = (
        sorted(frame(table)[columns].to_csv(index=False).splitlines())
        for table in (bench.run(experiment, progress=False), bench.recorded(experiment))
    )
    assert planned == recorded


def test_a_grid_averages_seeds_and_prefers_the_speed_that_was_timed_alone():
    runs = bench.recorded("accuracy").query("steps == 1 and population == 50")
    runs = runs.assign(accuracy=[0.2, 0.3, 0.7], images_per_second=5.0)
    cell = bench.grid(runs).iloc[0]
    assert (cell.seeds, cell.accuracy_min, cell.accuracy_max) == (3, 0.2, 0.7)
    assert cell.accuracy == pytest.approx(0.4) and cell.images_per_second == 5
    alone = runs[:1].assign(experiment="population", images_per_second=9.0)
    assert bench.grid(merge([runs, alone])).images_per_second.tolist() == [9]


def test_changing_a_table_does_not_change_the_next():
    table = bench.published()
    table["device"] = "mine"
    assert "IPU" in set(bench.published().device)
