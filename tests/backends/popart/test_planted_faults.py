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
from tests.backends.popart import test_ops
from tests.ipu import test_sparse
from tests.ipu.runtime import PopartError

pytestmark = pytest.mark.slow


def spike(poptorch):
    test_ops.test_spike_op(poptorch, sk.surrogate.FastSigmoid(), torch.float32)


def fused(poptorch):
    test_ops.test_fused_op_with_everything_learned(
        poptorch, True, True, "subtract", True, torch.float32
    )


def sparse(poptorch):
    test_sparse.test_the_codelets_at_awkward_sizes(poptorch, 5, 3, 13, 7, 5, torch.float32)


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
    "attribute left out": (
        "operation.cpp",
        "for (const auto& attribute : attributes) os.",
        'for (const auto& attribute : attributes) if (attribute.first == "steps") os.',
        test_ops.test_only_ops_with_equal_settings_share_their_code,
        "not equal|not close",
    ),
    "unmapped vertex": (
        "tiles.cpp",
        "graph.setTileMapping(vertex, tile);",
        "if (tile) graph.setTileMapping(vertex, tile);",
        sparse,
        "a vertex is not mapped",
    ),
    "unmapped tensor": (
        "tiles.cpp",
        "graph.setTileMapping(own.of(t, axis), own.tile);",
        "if (own.tile) graph.setTileMapping(own.of(t, axis), own.tile);",
        sparse,
        "a tensor is not mapped",
    ),
    "shares overlap": (
        "tiles.cpp",
        "std::min(count, (k + 1) * each)",
        "std::min(count, (k + 1) * each + 1)",
        sparse,
        "two vertices write one place",
    ),
    "workers race": (
        "codelets.cpp",
        "if (id % numWorkers() != worker) continue;",
        "if (k % numWorkers() != worker) continue;",
        sparse,
        "two workers write one place",
    ),
    "silent neurons get no gradient": (
        "codelets.cpp",
        "inUse = lists[list + slots + 1]",
        "inUse = lists[list + slots]",
        sparse,
        "assert False",
    ),
    "the last wins a tie": (
        "codelets.cpp",
        "k && margin > margins",
        "k && margin >= margins",
        test_sparse.test_a_list_by_hand,
        "tolist|==",
    ),
    "the state's gradient is not carried back": (
        "codelets.cpp",
        "r.arriving[k] = ofGiven[k * cells + n];",
        "r.arriving[k] = 0;",
        fused,
        "not close",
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
