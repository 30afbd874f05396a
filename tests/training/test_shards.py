"""Real CPU processes that each hold some layers, and meet on a free port of this machine."""

import os
import re
import subprocess
import sys

import pytest
import torch

import snnkit as sk
from snnkit.cli import app
from snnkit.training.distributed import World
from snnkit.training.exchange import Lists
from tests.tools import ROOT, free_port
from tests.training import shard_worker as worker
from tests.training.test_processes import torchrun
from tests.training.tools import blobs, unwarned, without_speed

EXACT = {"rtol": 0, "atol": 1e-10}


@pytest.fixture(scope="module", params=[2, 4])
def run(request, tmp_path_factory):
    """Started without torchrun, which would itself stop the others when one process dies."""
    size, folder = request.param, tmp_path_factory.mktemp("shards")
    shared = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", worker.__name__, folder],
            cwd=ROOT,
            env={**os.environ, **shared, "RANK": str(rank), "OMP_NUM_THREADS": "1"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(size)
    ]
    try:
        errors = [process.communicate(timeout=600)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert len(list(folder.glob("*.pt"))) == size, "\n".join(errors)
    ranks = [torch.load(folder / f"{rank}.pt") for rank in range(size)]
    return ranks, folder, [(p.returncode, error) for p, error in zip(processes, errors)]


@pytest.fixture(scope="module")
def alone():
    with unwarned():
        return worker.compared()


@pytest.mark.slow
def test_the_weights_history_and_scores_are_those_of_one_process(run, alone):
    start = worker.network().double().state_dict()
    assert alone["clipped"]["rows"][-1]["epoch"] < worker.WORSENING["epochs"]
    for name, expected in alone.items():
        moved = [k for k, v in expected["weights"].items() if (v - start[k]).abs().max() > 1e-5]
        assert {"1.weight", "3.weight", "5.weight", "7.weight"} <= set(moved)
        for results in run[0]:
            got = results[name]
            torch.testing.assert_close(got["weights"], expected["weights"], **EXACT)
            assert got["score"] == pytest.approx(expected["score"], abs=1e-10)
            rows = without_speed(expected["rows"])
            assert without_speed(got["rows"]) == [pytest.approx(row) for row in rows]


@pytest.mark.slow
def test_a_stopped_run_resumes_in_as_many_processes_or_in_one(run, alone):
    ranks, folder, _ = run
    net = sk.load(folder / "run")
    assert type(net) is sk.Sequential
    options = {**worker.OPTIONS, "encode": lambda x, steps: x.expand(steps, *x.shape)}
    with unwarned():
        sk.fit(net, blobs(33), resume=folder / "run", progress=False, **options)
    torch.testing.assert_close(net.state_dict(), alone["held"]["weights"], **EXACT)
    for results in ranks:
        assert results["stopped at"] == 3
        torch.testing.assert_close(results["resumed"], alone["held"]["weights"], **EXACT)


@pytest.mark.slow
def test_each_process_holds_only_its_own_weights_until_the_end(run):
    net = worker.network((200, 200, 200))
    for results, stage in zip(run[0], net.stages(len(run[0]))):
        own = [name for name, _ in stage.named_parameters()]
        assert results["holds"] == own and results["with state"] == len(own)
        assert "holds only its own" in results["refusal"]
        assert results["after"] == sum(p.numel() for p in net.parameters())


@pytest.mark.slow
def test_full_lists_of_5_percent_take_under_an_eighth_of_the_dense_bytes(run):
    rows, slots, headers = 6 * 10, 10, 4 * 32
    forwards, backwards = headers + rows * (2 + slots) * 2, rows * slots * 4
    sent = [results["bytes"] for results in run[0]]
    assert sent == [forwards, *[forwards + backwards] * (len(sent) - 2), backwards]
    assert sum(sent) <= (len(sent) - 1) * rows * 200 * (4 + 4) / 8


@pytest.mark.slow
def test_when_one_process_dies_the_others_stop_with_a_message(run):
    for rank, (code, error) in enumerate(run[2]):
        assert code == (3 if rank == 1 else 1), error
        assert rank == 1 or re.search(f"Process {rank} of . stops, because another has died", error)


@pytest.mark.slow
def test_the_command_saves_a_network_that_scores_the_same_in_one_process(tmp_path):
    path = tmp_path / "net.safetensors"
    flags = ["--epochs=1", "--steps=5", "--capacity=0.2", "--shard", "--out", path]
    out = torchrun("snnkit", "train", *flags)
    assert out.count("epoch 1/1") == 1 and re.search("exchanged [1-9][0-9,]+ bytes", out)
    alone = sk.evaluate(sk.load(path), sk.datasets.load("digits"))
    assert re.findall("Test accuracy: (.*)", out) == [f"{alone.accuracy:.1%}"]
    assert alone.accuracy > 0.5


def test_the_command_needs_a_capacity_to_shard():
    with pytest.raises(ValueError, match=r"--shard.*--capacity"):
        app(["train", "--shard"], standalone_mode=False)


@pytest.mark.parametrize("density", [0.0, 0.3, 1.0])
def test_lists_give_back_the_spikes_and_the_listed_places(density):
    listed = (torch.rand(3, 2, 4, 5) < density).float()
    spikes = listed * (torch.rand(3, 2, 4, 5) < 0.5)
    lists = Lists.of(spikes, listed.flatten(2))
    torch.testing.assert_close(lists.as_sequences(torch.float32), (spikes, listed))
    assert len(lists.ids) == listed.sum()


def test_graded_spikes_are_refused():
    with pytest.raises(ValueError, match=r"must give 0 or 1, but it gave 0.5"):
        Lists.of(torch.full((1, 1, 2), 0.5), torch.ones(1, 1, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "bfloat16"}, "float32 or float64, not bfloat16"),
        ({"regularizer": lambda trace: trace.output.mean()}, "needs every layer's trace"),
        ({}, "at most 4 devices, not 5"),
    ],
)
def test_what_cannot_be_sharded_is_refused_before_connecting(monkeypatch, options, message):
    monkeypatch.setattr("snnkit.training.task.current_world", lambda: World(0, 5))
    with pytest.raises(ValueError, match=message):
        sk.Trainer(worker.network(), blobs(), steps=6, **options)
