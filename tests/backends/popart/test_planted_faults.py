"""The parity tests must notice the faults that custom ops are prone to."""

import ctypes
import os
import shutil
import subprocess

import pytest
import torch

import snnkit as sk
from snnkit import _files
from snnkit.backends.popart import ops
from tests.ipu import test_ops
from tests.ipu.runtime import PopartError

pytestmark = pytest.mark.slow


def spike(poptorch):
    test_ops.test_spike_op(poptorch, sk.surrogate.FastSigmoid(), torch.float32)


def fused(poptorch):
    test_ops.test_fused_op_with_everything_learned(
        poptorch, True, True, "subtract", True, torch.float32
    )


# name: (file, its text, the faulty text, a test that passes without the fault, how it then fails)
FAULTS = {
    "overwritten input": (
        "spike.cpp",
        "setOutTensor(0, *Program{*this, sequence}.compute(above(v, 0.f),",
        "popops::mapInPlace(graph(), pe::Cast(pe::Gt(pe::PlaceHolder(1), pe::Const(0)),"
        " v.elementType()), {v}, sequence);"
        "setOutTensor(0, *Program{*this, sequence}.compute(v,",
        spike,
        "overwrote an input",
    ),
    "gradient op reads the spikes for v": (
        "spike.cpp",
        "{1, 0, popart::GradOpInType::In}",
        "{1, 0, popart::GradOpInType::Out}",
        spike,
        "not close",
    ),
    "gradients sent to the wrong inputs": (
        "sequence.cpp",
        "targets[setting] = setting;",
        "targets[setting] = ALPHA + SELF_WEIGHT - setting;",
        fused,
        "not close",
    ),
    "attribute left out": (
        "sequence.cpp",
        'os.appendAttribute("reset", reset);',
        "",
        test_ops.test_only_ops_with_equal_settings_share_their_code,
        "not equal",
    ),
    "unused output's gradient required": (
        "sequence.cpp",
        "return {GRAD_SPIKES, GRAD_MEMBRANE, ",
        "return {GRAD_SPIKES, ",
        fused,
        "not optional",
    ),
}


@pytest.fixture(scope="module")
def built(stand_in, tmp_path_factory):
    """A copy of the sources, built once, so that each fault recompiles one file."""
    folder = tmp_path_factory.mktemp("faults") / "ops"
    shutil.copytree(_files.shipped("ops"), folder, ignore=shutil.ignore_patterns("build", "cpu"))
    make(folder, stand_in)
    return folder


def make(folder, sdk):
    subprocess.run(
        ["make", "-sC", folder / "ipu"], env={**os.environ, **sdk.environment}, check=True
    )
    return folder / "ipu" / "build" / ops.LIBRARY


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(poptorch, stand_in, built, tmp_path, name):
    file, right, wrong, test, failure = FAULTS[name]
    folder = shutil.copytree(built, tmp_path / "ops")
    source = (folder / "ipu" / file).read_text()
    assert source.count(right) == 1
    (folder / "ipu" / file).write_text(source.replace(right, wrong))
    test(poptorch)
    poptorch.executors.clear()

    stand_in.c.sdk_use_registry(1)
    try:
        ctypes.cdll.LoadLibrary(str(make(folder, stand_in)))
        with pytest.raises((AssertionError, PopartError), match=failure):
            test(poptorch)
    finally:
        stand_in.c.sdk_use_registry(0)
