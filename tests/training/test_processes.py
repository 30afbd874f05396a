"""Two real CPU processes under torchrun, which meet on a free port of this machine."""

import os
import re
import subprocess
import sys
import threading

import pytest
import torch

import snnkit as sk
from snnkit.training import distributed
from tests.tools import ROOT, free_port
from tests.training import worker
from tests.training.tools import unwarned, without_speed

pytestmark = pytest.mark.slow


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += [
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
        "-m",
        *map(str, arguments),
    ]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_processes_are_one_at_twice_the_batch(tmp_path):
    torchrun("tests.training.worker", tmp_path)
    ranks = [torch.load(tmp_path / f"{rank}.pt") for rank in range(2)]
    with unwarned():
        alone = worker.compared(16)
    gradients = alone.pop("gradients")
    for results in ranks:
        torch.testing.assert_close(results["gradients"], gradients, rtol=1e-5, atol=1e-7)
        for name, expected in alone.items():
            got = results[name]
            torch.testing.assert_close(got["weights"], expected["weights"], rtol=0, atol=1e-10)
            assert got["scores"] == [pytest.approx(s, abs=1e-10) for s in expected["scores"]]
            for part in ("steps", "epochs"):
                rows = without_speed(expected[part])
                assert without_speed(got[part]) == [pytest.approx(row) for row in rows]

        assert results["stopped at"] == 8  # though only one process was interrupted
        torch.testing.assert_close(results["resumed"], ranks[0]["whole"], rtol=0, atol=0)
        assert results["accuracies"][0] == pytest.approx(results["accuracies"][1], abs=1e-12)


def test_the_command_prints_once_and_its_test_accuracy_is_exact(tmp_path):
    path = tmp_path / "net.safetensors"
    out = torchrun("snnkit", "train", "--epochs=1", "--steps=5", "--out", path)
    assert out.count("Training dsnn") == out.count("epoch 1/1") == 1 and "in 2 processes" in out
    alone = sk.evaluate(sk.load(path), sk.datasets.load("digits"))
    assert re.findall("Test accuracy: (.*)", out) == [f"{alone.accuracy:.1%}"]


def test_a_thread_that_waits_for_pythons_lock_runs_before_the_group_is_destroyed(monkeypatch):
    """The thread stands in for gloo's, which deadlocks torch 2.0 if it comes second."""
    order, exchanged, interval = [], threading.Event(), sys.getswitchinterval()
    monkeypatch.setattr(distributed.dist, "is_initialized", lambda: True)
    monkeypatch.setattr(
        distributed.dist, "destroy_process_group", lambda: order.append("destroyed")
    )
    thread = threading.Thread(target=lambda: exchanged.wait() and order.append("freed"))
    thread.start()
    sys.setswitchinterval(100)
    try:
        exchanged.set()
        distributed._leave()
    finally:
        sys.setswitchinterval(interval)
        thread.join()
    assert order == ["freed", "destroyed"]
