"""`snnkit ipu build`, `snnkit ipu check` and `snnkit train --device ipu`."""

import doctest
import sys
import types
import warnings

import pytest
import torch

import snnkit as sk
from snnkit import cli
from snnkit.backends.popart import ops

TRAIN = "train --device ipu --epochs 1 --steps 1"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a command. Gives its exit code, or the message with which it exits, and its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["snnkit", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, capsys.readouterr().out

    return command


@pytest.mark.parametrize("line", ["ipu build", "ipu check", TRAIN, f"{TRAIN} --device ipu-model"])
@pytest.mark.parametrize("module", [None, types.ModuleType("poptorch")], ids=["none", "another"])
def test_without_the_sdk_two_lines_say_what_to_do(run, monkeypatch, line, module):
    monkeypatch.setitem(sys.modules, "poptorch", module)
    message, _ = run(line)
    first, second = message.splitlines()
    assert "The Poplar SDK is missing" in first and "enable" in second
    assert sk.ipu.sdk_version() is None and not sk.ipu.available("ipu-model")


def test_a_poptorch_that_cannot_be_imported_gives_its_reason(monkeypatch, tmp_path):
    (tmp_path / "poptorch.py").write_text("raise AssertionError('only works with\\ntorch==2.0.1')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "poptorch", raising=False)
    first, _ = sk.ipu.problem().splitlines()
    assert "only works with torch==2.0.1" in first


@pytest.mark.slow
class TestWithTheDouble:
    def test_build(self, poptorch, run):
        assert run("ipu build") == (0, f"{ops.library_path()}\n")

    def test_the_example_of_build_compiles_the_library(self, poptorch, monkeypatch, tmp_path):
        """Without an SDK, as in test_examples.py, the example does nothing."""
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        (example,) = doctest.DocTestFinder().find(ops.build, globs={"sk": sk})
        assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
        library = example.globs["library"]
        assert tmp_path in library.parents and b"SpikeGrad" in library.read_bytes()

    @pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
    def test_train(self, poptorch, run):
        code, _ = run(TRAIN)
        assert code == 0 and poptorch.taken == 0
        assert [executor.training for executor in poptorch.executors] == [True, False]

    def test_check_passes_and_names_the_device(self, poptorch, run):
        poptorch.ipus = 0
        code, text = run("ipu check")
        assert code == 0, text
        assert "the simulator" in text and poptorch.__version__ in text and "All 43 passed" in text
        assert len(poptorch.executors) == 4

    def test_check_finds_wrong_gradients_and_wrong_spikes(self, poptorch, run, monkeypatch):
        def wrong_call(name, inputs, *rest, real=ops.call, **attributes):
            if name == "Sequence":  # change the slope, which is the second constant
                inputs[2] = torch.cat([inputs[2][:1], 3 * inputs[2][1:2], inputs[2][2:]])
            if name == "ListProduct":
                inputs[1] = -inputs[1]
            return real(name, inputs, *rest, **attributes)

        monkeypatch.setattr(ops, "call", wrong_call)
        code, text = run("ipu check")
        failed = [line for line in text.splitlines() if line.startswith("FAIL")]
        assert code == 1 and poptorch.taken == 0 and not any("spike, " in line for line in failed)
        assert any("reset subtract" in line and " 0 of 60 outputs" in line for line in failed)
        assert any("sparse codelets" in line and " 0 of 60 outputs" not in line for line in failed)
        assert any("AdamW" in line for line in failed)

    def test_check_reports_a_failed_build_and_an_error(self, poptorch, monkeypatch, tmp_path):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.delenv("CPATH")
        poptorch.taken = poptorch.ipus
        report = sk.ipu.check()
        assert not any(row.passed for row in report.rows) and len(report.rows) == 5
        assert "did not build" in str(report) and "busy" in str(report)
