"""`snnkit ipu build`, `snnkit ipu check` and `snnkit train --device ipu`."""

import doctest
import re
import sys
import types
import warnings

import pytest

import snnkit as sk
from snnkit import cli
from snnkit.backends.popart import ops
from snnkit.ipu import checking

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
    @pytest.fixture(autouse=True)
    def _time_a_small_layer(self, monkeypatch):
        for name, size in {"STEPS": 3, "BATCH": 2, "WIDTH": 40}.items():
            monkeypatch.setattr(checking, name, size)

    def test_build(self, poptorch, run):
        assert run("ipu build") == (0, f"{ops.library_path()}\n")

    def test_the_example_of_build_compiles_the_library(self, poptorch, monkeypatch, tmp_path):
        """Without an SDK, as in test_examples.py, the example does nothing."""
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        (example,) = doctest.DocTestFinder().find(ops.build, globs={"sk": sk})
        assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
        library = example.globs["library"]
        assert tmp_path in library.parents and b"ListProduct" in library.read_bytes()

    @pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
    def test_train(self, poptorch, run):
        code, _ = run(TRAIN)
        assert code == 0 and poptorch.taken == 0
        assert [executor.training for executor in poptorch.executors] == [True, False]

    def test_check_passes_and_names_the_device(self, poptorch, run):
        poptorch.ipus = 0
        code, text = run("ipu check")
        assert code == 0, text
        assert "the simulator" in text and poptorch.__version__ in text and "All 49 passed" in text
        assert "Nothing is timed" in text and "cycles" not in text
        assert len(poptorch.executors) == 4

    def test_check_times_each_form_on_hardware(self, poptorch, run):
        code, text = run("ipu check")
        assert code == 0 and poptorch.taken == 0, text
        timed = poptorch.executors[4:]
        lists = ["SpikeList", "ListProduct"]
        assert [e.custom_ops for e in timed] == [["Sequence"] * 3, ["Sequence"], [], lists, lists]
        assert all(e.options["timed"] and not e.options["model"] for e in timed)
        counts = [int(n.replace(",", "")) for n in re.findall(r": ([\d,]+) cycles", text)]
        assert len(counts) == 5 and f"{counts[4] / counts[2]:.2f} times dense" in text

    def test_check_finds_wrong_gradients_and_wrong_spikes(self, poptorch, run, monkeypatch):
        def wrong_call(name, codelets, inputs, *rest, real=ops.call, **numbers):
            if numbers.get("steps", 1) > 1:
                codelets = codelets.replace("+= gradient[now]", "+= gradient[now] * (1 + t)")
            if name == "ListProduct":
                inputs[1] = -inputs[1]
            return real(name, codelets, inputs, *rest, **numbers)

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
