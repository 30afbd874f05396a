"""Neurons under the PopTorch double: which form they take, and how the ops get built."""

import shutil
import warnings

import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit import _files
from snnkit.backends.popart import ops
from tests.backends.popart.test_ops import CURVES, IntegrateAndFire, make
from tests.ipu.harness import assert_parity, drive, each

pytestmark = pytest.mark.slow


def test_the_ops_are_never_called_off_the_device(poptorch, monkeypatch):
    monkeypatch.setattr(poptorch, "custom_op", None)
    assert sk.LIF(0.9)(torch.ones(1, 1) * 0.6, steps=2).flatten().tolist() == [0, 1]
    assert sk.surrogate.ATan()(torch.ones(1, requires_grad=True)).item() == 1
    with pytest.raises(RuntimeError, match="only under PopTorch"):
        ops.call("Sequence", "", [torch.ones(1)], [[1]])


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize(
    "make_neuron",
    [
        lambda synapse: sk.LIF(0.9, recurrent=synapse, learn="beta"),
        lambda synapse: sk.Recurrent(sk.AdLIF(3), synapse),
        lambda synapse: sk.Recurrent(IntegrateAndFire(), synapse),
    ],
    ids=["LIF", "AdLIF", "own"],
)
def test_with_a_recurrent_synapse_each_whole_step_is_one_op(poptorch, make_neuron, held):
    def function(layers, x):
        first = layers[0].run(x[0], steps=4) if held else layers[0].run(x)
        return [*first.fields.values(), layers[0].run(x, first.state).output, layers[0](x)]

    neuron = make_neuron(nn.Linear(3, 3))
    x = 2 * neuron.typical_input * drive(4, 2, 3)
    assert assert_parity(poptorch, function, [neuron], [x], 1e-5, name_scopes=False)[-1].any()
    (executor,) = poptorch.executors
    assert executor.custom_ops == ["Sequence"] * 12 and len(executor.programs) == 2
    assert all(node.outputs[0][1][0] > 1 for node, _ in executor.nodes)  # not the spikes alone


def test_any_other_recurrence_calls_the_spike_op_once_a_step(poptorch):
    synapse = nn.Conv2d(1, 1, 3, padding=1)
    assert_parity(poptorch, each, [sk.LIF(0.9, recurrent=synapse)], [drive(4, 2, 1, 3, 3)])
    assert [node.outputs[0][1] for node, _ in poptorch.executors[0].nodes] == [(1, 1, 18)] * 4


def test_forcing_the_reference_gives_the_papers_unfused_form(poptorch):
    with sk.backend("reference"):
        assert_parity(poptorch, each, [make(True, True, True)], [drive(4, 2, 3)])
    assert poptorch.executors[0].custom_ops == ["Sequence"] * 4


def test_a_users_own_wrapping_of_a_convolutional_network(poptorch):
    net = sk.Sequential(
        sk.Standardize(0.5, 0.5),
        *(nn.Conv2d(1, 3, 3), nn.MaxPool2d(2), make(False, False, True)),
        *(nn.Flatten(), sk.Residual(nn.Linear(12, 12), sk.LIF(0.9, threshold=0.2))),
    )
    images = drive(2, 1, 6, 6)
    assert_parity(poptorch, lambda nets, x: [nets[0](x, steps=4)], [net], [images], tolerance=1e-5)
    assert poptorch.executors[0].custom_ops == ["Sequence"] * 2


def test_a_surrogate_that_cannot_be_printed_warns_once_and_keeps_its_gradient(poptorch):
    curve = sk.surrogate.Custom(lambda v: torch.atan(v * v))
    with pytest.warns(RuntimeWarning, match="cannot be printed.*atan") as caught:
        assert_parity(poptorch, each, [sk.LIF(0.9, surrogate=curve)] * 2, [drive(4, 2, 3)])
    assert len(caught) == 1 and not poptorch.executors[0].custom_ops


@pytest.fixture
def empty_cache(poptorch, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache; $HOME"))
    ops.usable.cache_clear()


def test_a_failed_build_warns_once_and_keeps_every_gradient(poptorch, empty_cache, monkeypatch):
    monkeypatch.delenv("CPATH")  # as if the SDK's enable script had not been sourced
    layers = [make(True, True, True, surrogate=curve) for curve in CURVES]
    with pytest.warns(RuntimeWarning, match="did not build.*popart/") as caught:
        assert_parity(poptorch, each, layers, [drive(4, 2, 3)], tolerance=1e-5)
    assert len(caught) == 1 and not poptorch.executors[0].custom_ops
    assert [path.name for path in ops.library_path().parent.iterdir()] == ["build.log"]


def test_no_make(empty_cache, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OSError, match="needs make"):
        sk.ipu.build()


@pytest.fixture
def quick_compiler(stand_in, monkeypatch, tmp_path):
    """Writes an empty library for any request, and counts the requests."""
    script, calls = tmp_path / "compiler", tmp_path / "calls"
    script.write_text(
        f'#!/bin/sh\necho >> "{calls}"\nwhile [ "$1" != -o ]; do shift; done\n'
        f'cp "{stand_in.environment["LIBRARY_PATH"]}/libpopart.so" "$2"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("CXX", str(script))
    return lambda: len(calls.read_text())


def test_the_first_use_builds_and_says_so(poptorch, empty_cache, quick_compiler, capsys):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        assert_parity(poptorch, each, [sk.LIF(0.9), sk.LIF(0.5)], [drive(4, 2, 3)])
    assert capsys.readouterr().err.count("Building snnkit's IPU ops") == 1

    calls, library = quick_compiler(), sk.ipu.build()
    assert library.exists() and quick_compiler() == calls and not capsys.readouterr().err
    assert sk.ipu.build(force=True) == library and quick_compiler() == 2 * calls


def test_a_compiled_program_does_not_outlive_the_library(poptorch):
    """PopART keys its cache of executables by what `outline` holds."""
    assert ops.usable()
    for version in ("3.4.0", "3.4.0", "3.3.0"):
        poptorch.__version__ = version
        assert_parity(poptorch, each, [sk.LIF(0.9)], [drive(4, 2, 3)])
    assert len({executor.nodes[0][0].outline for executor in poptorch.executors}) == 2


def test_the_cache_is_keyed_by_the_sdk_and_every_source(poptorch, monkeypatch, tmp_path):
    paths = [ops.library_path()]
    copied = shutil.copytree(_files.shipped("ops"), tmp_path / "ops")
    monkeypatch.setattr(_files, "shipped", lambda folder: copied)
    assert ops.library_path() == paths[0]
    files = [path for path in (copied / "ipu").iterdir() if path.is_file()]
    for path in files:
        path.write_text(path.read_text() + "\n")
        paths.append(ops.library_path())
    poptorch.__version__ = "3.3.0"
    assert len({*paths, ops.library_path()}) == len(files) + 2
