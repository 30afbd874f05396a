"""What release 0.1.0 (ac0c622) wrote opens whole, and gives the results that it gave then.

Never write these files again with a later release: add new ones beside them.
"""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

import snnkit as sk
from snnkit.cli import app
from tests.release import cases
from tests.tools import require

FILES = Path(__file__).with_name("files")
ROUNDING = {"rtol": 0, "atol": 1e-11}  # of float64, where sums may be taken in another order
TRAINED_WITH = {
    "steps": 6,
    "encode": "direct",
    "classes": 3,
    "class_names": None,
    "each_step": False,
    "layout": {"shape": [6], "temporal": False},
}


def tensors(name):
    return load_file(str(FILES / f"{name}.safetensors"))


@pytest.mark.parametrize("backend", ["default", "reference"])
@pytest.mark.parametrize("name", cases.NETWORKS)
def test_a_checkpoint_gives_the_same_traces_states_and_gradients(name, backend):
    build, shape = cases.NETWORKS[name]
    net = sk.load(FILES / f"{name}.safetensors", into=build() if name == "own" else None)
    if backend == "reference":
        with sk.backend(backend):
            found = cases.results(net, shape)
    else:
        found = cases.results(net, shape)
    assert_close(found, tensors(f"{name}-results"), **ROUNDING)


@pytest.mark.parametrize("name", cases.NETWORKS)
def test_a_state_dict_has_the_same_keys_and_meaning(name):
    build, shape = cases.NETWORKS[name]
    net, saved = build().double(), tensors(f"{name}-state-dict")
    assert set(net.state_dict()) == set(saved)
    net.load_state_dict(saved)
    assert_close(cases.results(net, shape), tensors(f"{name}-results"), **ROUNDING)


def test_a_run_saved_halfway_resumes_to_the_same_weights():
    net, finished = cases.learner(), sk.load(FILES / "finished.safetensors")
    halfway = FILES / "halfway.safetensors"
    assert sk.Trainer(net, cases.samples(), resume=halfway, **cases.RUN).steps_done == 5
    history = sk.fit(net, cases.samples(), resume=halfway, progress=False, **cases.RUN)
    assert len(history.steps) == 12
    assert_close(net.state_dict(), finished.state_dict(), **ROUNDING)
    assert finished.trained_with == TRAINED_WITH and isinstance(finished.trained_with, dict)
    assert {key: net.trained_with[key] for key in TRAINED_WITH} == TRAINED_WITH


@pytest.mark.parametrize(
    ("change", "message"),
    [({"batch_size": 6}, "batch_size"), ({"seed": 1}, "seed"), ({"lr": 0.5}, "lr")],
)
def test_a_run_saved_halfway_still_refuses_other_settings(change, message):
    options = {**cases.RUN, **change, "resume": FILES / "halfway.safetensors"}
    with pytest.raises(ValueError, match=f"cannot be resumed.*{message}"):
        sk.Trainer(cases.learner(), cases.samples(), **options)


@pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
def test_the_command_resumes_its_run_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("trees.csv").write_text(cases.table())
    shutil.copy(FILES / "command-halfway.safetensors", "run.safetensors")
    app(["train", "--resume", "run.safetensors"], standalone_mode=False)
    net = sk.load("run.safetensors")
    assert_close(dict(net[-2].state_dict()), tensors("command-finished"), **ROUNDING)
    assert list(net.trained_with["class_names"]) == ["ash", "elm", "oak"]


def test_pickled_networks_and_results_open():
    saved = torch.load(FILES / "pickled.pt", weights_only=False)
    for key, name in (("net", "every-layer"), ("sparse", "sparse")):
        assert_close(cases.results(saved[key], (6,)), tensors(f"{name}-results"), **ROUNDING)
    later = saved["net"].run(2 * cases.waves(9, 4, 6)[4:], saved["trace"].state)
    assert_close(later.output, tensors("every-layer-results")["output"], **ROUNDING)
    assert saved["own_state"]["2"].detach()._fields == ("membrane", "adaptation")
    assert sk.evaluate(saved["trained"], cases.samples()).accuracy == saved["evaluation"].accuracy
    assert len(saved["history"].to_frame()) == 12
    assert list(saved["data"].class_names) == ["ash", "elm", "oak"]
    assert saved["data"].train[:2][0].shape == (2, 6)


def test_an_exported_program_runs():
    require(torch.__version__ >= "2.13", "The torch that wrote the program")
    x, net = 2 * cases.waves(9, 4, 6), sk.load(FILES / "finished.safetensors")
    found = torch.export.load(FILES / "exported.pt2").module()(x)
    assert found.any() and torch.equal(found, net(x))


def test_a_benchmark_table_opens(tmp_path):
    table = sk.bench.read(FILES / "bench.csv")
    assert table.batch_size.tolist() == [1, 8, 32, 128]
    assert table.images_per_second.tolist() == [21.7021, 72.0226, 91.6202, 342.186]
    assert set(table.architecture) == {"784-1000-10"} and set(table.device) == {"Two cores"}
    sk.bench.write(table, tmp_path / "again.csv")
    assert sk.bench.read(tmp_path / "again.csv").equals(table)
