"""What has no exact counterpart is refused by name, and others' graphs keep their meaning."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import snnkit as sk
from tests.nir.euler import Simulator
from tests.tools import ROOT, require, require_module

nir = require_module("nir")
ONES = np.ones(3)


class Subclass(sk.LIF):
    pass


def hooked(layer):
    layer.register_forward_hook(lambda layer, x, y: 2 * y)
    return layer


@pytest.mark.parametrize(
    "layer, shape, cause",
    [
        (nn.MaxPool2d(2), (1, 4, 4), "no max pooling"),
        (nn.ReLU(), (3,), "no node"),
        (Subclass(0.9), (3,), "no node"),
        (sk.LIF([0.5, 1.0, 0.5]), (3,), "only some of its decays"),
        (sk.LIF([0.5, 0.9]), (3,), "2 values"),
        (sk.LIF(0.9, recurrent=nn.Tanh()), (3,), "recurrent Tanh"),
        (sk.LIF(0.9, recurrent=nn.Linear(3, 2)), (3,), "turns"),
        (hooked(nn.Linear(3, 3)), (3,), "hooks"),
        (sk.Residual(nn.Linear(3, 2), shortcut=nn.Linear(3, 2)), (3,), "shortcut"),
        (nn.Linear(3, 3).half(), (3,), "float16"),
        (nn.Linear(4, 3), (3,), "does not fit"),
        (nn.Linear(3, 3), (2, 3), "Flatten"),
        (nn.Flatten(0), (2, 3), "mixes the samples"),
        (nn.Conv2d(2, 2, 3, groups=2), (2, 5, 5), "one group"),
        (nn.Conv2d(2, 2, (1, 3)), (2, 5, 5), "square"),
        (nn.Conv2d(2, 2, 3, padding=1, padding_mode="circular"), (2, 5, 5), "zero padding"),
        (nn.AvgPool2d(2, ceil_mode=True), (2, 5, 5), "ceil_mode"),
        (nn.AvgPool2d(2, padding=1, count_include_pad=False), (2, 5, 5), "padding"),
        (nn.BatchNorm1d(3, track_running_stats=False), (3,), "depends on the batch"),
        (sk.Residual(nn.Linear(3, 2)), (3,), "input's shape"),
    ],
)
def test_export_names_the_layer_and_keeps_the_old_file(layer, shape, cause, tmp_path):
    path = tmp_path / "net.nir"
    path.write_text("before")
    net = sk.Sequential(nn.Identity(), sk.Sequential(layer))
    with pytest.raises(ValueError, match=rf"layer '1\.0' \({type(layer).__name__}\).*{cause}"):
        sk.nir.export(net, path, input_shape=shape)
    assert path.read_text() == "before" and list(tmp_path.iterdir()) == [path]


def test_the_papers_convolutional_network_is_refused_for_its_pooling():
    with pytest.raises(ValueError, match=r"""layer '1' \(MaxPool2d\).*csnn\(pooling="average"\)"""):
        sk.nir.export(sk.models.csnn())


def test_export_asks_for_a_shape_that_it_cannot_know():
    with pytest.raises(ValueError, match="input_shape="):
        sk.nir.export(sk.Sequential(nn.Flatten(), nn.Linear(4, 2)))


def test_without_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "nir", None)
    with pytest.raises(ImportError, match="pip install nir"):
        sk.nir.load("net.nir")


def chain(*nodes, more=(), shape=(3,)):
    named = {f"n{index}": node for index, node in enumerate(nodes)}
    named = {"input": nir.Input(np.array(shape)), **named, "output": nir.Output(np.array(shape))}
    names = list(named)
    return nir.NIRGraph(named, [*zip(names, names[1:]), *more], type_check=False)


def lif(ones=ONES, **changes):
    values = {"tau": 0.01, "r": 10, "v_leak": 0, "v_threshold": 1, "v_reset": 0, **changes}
    return nir.LIF(**{name: value * ones for name, value in values.items()})


def cuba(v_leak):
    return nir.CubaLIF(0.004 * ONES, 0.02 * ONES, 3 * ONES, v_leak * ONES, ONES, w_in=2.0)


def looped(*nodes):
    """A chain whose last node feeds its first."""
    graph = chain(*nodes, more=[(f"n{len(nodes) - 1}", "back"), ("back", "n0")])
    graph.nodes["back"] = nir.Linear(np.arange(9.0).reshape(3, 3) / 9 - 0.5)
    return graph


@pytest.mark.parametrize(
    "graph",
    [
        chain(lif(v_leak=np.array([1.2, 0, -3]))),
        chain(cuba(v_leak=np.array([1.2, 0, -3]))),
        chain(nir.CubaLI(0.004 * ONES, 0.02 * ONES, 3 * ONES, -2 * ONES, w_in=2.0)),
        chain(nir.LI(0.005 * ONES, 2 * ONES, 0.7 * ONES), lif(r=2, v_leak=-0.4)),
        looped(lif(v_leak=1.2)),
        looped(nir.LI(0.005 * ONES, 2 * ONES, 0.7 * ONES), lif(r=2)),
    ],
)
def test_neurons_that_leak_towards_another_voltage_than_0(graph):
    graph.metadata["dtype"] = "float64"
    x = 2 * torch.rand(60, 4, 3, dtype=torch.float64)
    expected = Simulator(graph, 1e-3).run(x)
    assert expected.std() > 0.05
    torch.testing.assert_close(sk.nir.load(graph, dt=1e-3)(x), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "nodes",
    [
        [lif(r=np.array([2, 5, 30]))],
        [nir.Scale(np.array([0.5, 1, 3])), nir.IF(300 * ONES, ONES)],
        [nir.CubaLIF(0.004 * ONES, 0.02 * ONES, 3 * ONES, 0 * ONES, ONES, w_in=2.0)],
        [nir.CubaLI(0.004 * ONES, 0.02 * ONES, 3 * ONES, 0 * ONES, w_in=2.0)],
        [nir.I(7 * ONES), nir.LI(0.005 * ONES, 2 * ONES, 0 * ONES)],
    ],
)
def test_graphs_whose_input_is_scaled(nodes):
    graph = chain(*nodes)
    graph.metadata["dtype"] = "float64"
    x = 2 * torch.rand(60, 4, 3, dtype=torch.float64)
    expected = Simulator(graph, 1e-3).run(x)
    assert expected.std() > 0.05
    torch.testing.assert_close(sk.nir.load(graph, dt=1e-3)(x), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "graph, message",
    [
        (chain(nir.Delay(0.0015 * ONES)), "'n0' (Delay): its delays must be 0 or more whole steps"),
        (chain(nir.Delay(1e9 * ONES)), "The history of this delay"),
        (chain(nir.Threshold(ONES)), "'n0' (Threshold): snnkit has no layer"),
        (chain(lif(v_leak=np.nan)), "'n0' (LIF): v_leak has values that are NaN"),
        (looped(cuba(v_leak=0.5)), "'n0' (CubaLIF): its membrane's v_leak is not 0"),
        (chain(lif(v_reset=-1)), "'n0' (LIF): its v_reset is not 0"),
        (chain(lif(tau=1e-4)), "'n0' (LIF): tau = 0.0001 is below dt"),
        (chain(lif(tau=np.inf)), "'n0' (LIF): tau has values that are NaN or infinite"),
        (chain(lif(v_threshold=-1)), "'n0' (LIF): v_threshold must be above 0"),
        (chain(lif(np.ones(4))), "'n0' (LIF): r has the shape [4]"),
        (chain(lif(np.array([[1.0, 2.0]])), shape=(1, 2)), "differs within a channel"),
        (chain(nir.Linear(np.ones((3, 4)))), "'n0' (Linear): its input has the shape [3]"),
        (chain(lif(), lif(), more=[("n1", "n0")]), "'n0' (LIF): it is also fed by 'n1'"),
        (chain(lif(), lif(), lif(), more=[("n0", "n2")]), "'n0' (LIF): it feeds 'n1', 'n2'"),
        (chain(lif(), lif(), more=[("n1", "input")]), "'n1' (LIF): it feeds 'output', 'input'"),
        (chain(chain(nir.Delay(-ONES))), "'n0.n0' (Delay)"),
    ],
)
def test_import_names_the_node(graph, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        sk.nir.load(graph, dt=1e-3)


def test_the_time_step_is_never_guessed(tmp_path):
    nir.write(tmp_path / "other.nir", chain(lif()))
    with pytest.raises(ValueError, match=r"other\.nir: .*no time step.*dt=1e-4"):
        sk.nir.load(tmp_path / "other.nir")


def test_a_nir_package_that_is_too_old_is_named_and_never_installed(tmp_path, monkeypatch):
    """The stand-in has the signature of `nir.read` up to 1.0.6."""
    sk.nir.export(sk.Sequential(nn.Linear(3, 2), sk.LIF(0.9)), tmp_path / "net.nir")
    monkeypatch.setattr(nir, "read", lambda filename: None)
    with pytest.raises(ImportError, match=r"needs nir 1\.0\.7"):
        sk.nir.load(tmp_path / "net.nir")
    assert set(re.findall(r'"nir>=([\d.]+)', (ROOT / "pyproject.toml").read_text())) == {"1.0.7"}


FULL_DISK = """
import resource, sys, torch, snnkit as sk
net = sk.Sequential(torch.nn.Linear(300, 300), sk.LIF(0.9))
sk.nir.export(net)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    sk.nir.export(net, sys.argv[1])
except OSError as error:
    print(error)
"""


@pytest.mark.slow
def test_a_full_disk_leaves_the_old_file_and_no_litter(tmp_path):
    """A limit on the size of files stands in for the full disk."""
    require(sys.platform != "win32", "Limits on a process")
    path = tmp_path / "net.nir"
    path.write_text("older")
    command = [sys.executable, "-c", FULL_DISK, path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "net.nir could not be written" in done.stdout
    assert path.read_text() == "older" and list(tmp_path.iterdir()) == [path]


def test_a_file_that_is_cut_short_gives_a_clear_error(tmp_path):
    path = tmp_path / "net.nir"
    sk.nir.export(sk.Sequential(nn.Linear(3, 2), sk.CubaLIF(0.5, 0.9, recurrent=0.1)), path)
    content = path.read_bytes()
    for size in (0, 5, 100, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=f"^{re.escape(str(path))}"):
            sk.nir.load(path)
