"""The published tables against their own ratios, and the recorded ones against what docs claim."""

import pytest

from snnkit import bench
from snnkit.bench.catalogue import EXPERIMENTS
from snnkit.bench.learning import CELLS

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
    ours = bench.recorded("flops").groupby("network").nominal_ops.first()
    assert (ours["DSNN"], ours["CSNN"]) == (19_850_000, 35_296_000)


def test_the_ipus_totals():
    assert CLAIM["tiles"] * CLAIM["tile_threads"] == CLAIM["threads"]
    assert (CLAIM["tiles"], CLAIM["tile_memory"] * 1024) == (bench.toy.TILES, bench.toy.TILE_BYTES)


def test_every_experiment_is_recorded_on_the_papers_data():
    table = bench.recorded()
    assert set(table.experiment) == set(EXPERIMENTS)
    assert set(table.origin) == {"measured"} and set(table.status) == {"ok"}
    assert set(table.data) == {"mnist", "cifar10"}


def test_the_recorded_grid_reaches_the_papers_accuracy_both_ways():
    runs, cells = bench.recorded("accuracy"), bench.grid().set_index(["steps", "population"])
    assert set(runs.epochs) == {5} and set(runs.width) == {1000} and runs.validation.isna().all()
    assert set(cells.index) == set(CELLS) and (cells.images_per_second > 0).all()
    for cell in [(25, 1), (1, 50)]:
        assert cells.seeds[cell] == 3
        assert cells.accuracy[cell] >= PAPER.accuracy.max() == 0.522


def test_changing_a_table_does_not_change_the_next():
    table = bench.published()
    table["device"] = "mine"
    assert "IPU" in set(bench.published().device)
