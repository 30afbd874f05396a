"""`torch.compile(fullgraph=True)` and `torch.export`."""

import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from snnkit.backends import registered
from snnkit.backends.cpu import library
from snnkit.neurons import Setting
from tests.backends.cpu.parity import exactly_summing
from tests.network.test_networks import convolutional
from tests.neurons.common import SURROGATES, every_neuron
from tests.tools import require_module, require_program

if not registered.AVAILABLE:
    pytest.skip("This torch cannot register operators.", allow_module_level=True)


@pytest.fixture(autouse=True)
def _compiled_afresh():
    yield
    torch.compiler.reset()


def compiled(function, **options):
    return torch.compile(function, fullgraph=True, **{"backend": "aot_eager", **options})


def assert_same(found, right, sources):
    assert_close(found, right)
    arriving = torch.randn_like(right)
    assert_close(
        torch.autograd.grad(found, sources, arriving), torch.autograd.grad(right, sources, arriving)
    )


def randoms(*shape):
    return torch.rand(shape, dtype=torch.float64)


def operators_in(program):
    return [str(node.target) for node in program.graph.nodes].count("snnkit.neuron.default")


@every_neuron
def test_every_neuron_compiles_and_exports_with_its_gradients(make):
    net, x = sk.Sequential(nn.Linear(4, 4), make()).double(), 4 * randoms(3, 2, 4)
    assert_same(compiled(net)(x), net(x), list(net.parameters()))
    assert_same(torch.export.export(net, (x,)).module()(x), net(x), list(net.parameters()))


@pytest.mark.parametrize("surrogate", [*SURROGATES, sk.surrogate.Custom(torch.cos)])
def test_every_surrogate_compiles(surrogate):
    neuron = sk.LIF(0.9, surrogate=surrogate, reset="zero", detach_reset=False)
    x = randoms(3, 2, 4).requires_grad_()
    assert_same(compiled(neuron)(x), neuron(x), [x])


@pytest.mark.slow
def test_inductor_compiles_a_network_with_its_loss():
    require_program("g++", "clang++")
    net, x, labels = convolutional(), randoms(2, 1, 8, 8), torch.tensor([0, 1])

    def loss(x, labels):
        return sk.losses.count_cross_entropy(net(x, steps=25), labels, classes=2)

    found = compiled(loss, backend="inductor")(x, labels)
    assert_same(found, loss(x, labels), list(net.parameters()))


def test_other_lengths_and_batches_need_no_new_graph():
    net = sk.models.dsnn(8, input_shape=(6,)).double()
    fast = compiled(net, dynamic=True)
    fast(randoms(5, 3, 6))
    with torch._dynamo.config.patch(error_on_recompile=True):
        x = randoms(9, 4, 6)
        assert_same(fast(x), net(x), list(net.parameters()))


def test_run_and_step_compile_with_their_state():
    net = sk.Sequential(nn.Linear(4, 4), sk.CubaLIF(0.5, 0.9, learn="alpha")).double()

    def membranes(x):
        _, state = net.step(x[0])
        return net.run(x[1:], state).membrane

    x = 4 * randoms(5, 2, 4)
    assert_same(compiled(membranes)(x), membranes(x), list(net.parameters()))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("build", [sk.models.dsnn, sk.models.csnn])
def test_an_exported_model_is_saved_and_takes_any_batch(build, strict):
    net = build(4, input_shape=(1, 10, 10), scaling=sk.Standardize(0.1, 0.3)).double()
    shapes = {"x": {0: torch.export.Dim.DYNAMIC}, "steps": None}
    program = torch.export.export(
        net, (randoms(3, 1, 10, 10),), {"steps": 25}, dynamic_shapes=shapes, strict=strict
    )
    assert operators_in(program) == 2
    file = io.BytesIO()
    torch.export.save(program, file)
    x = randoms(7, 1, 10, 10)
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    assert torch.equal(loaded(x, steps=25), net(x, steps=25))


def test_on_the_reference_loop_an_export_has_only_torchs_operators():
    neuron, x = sk.LIF(0.9), randoms(4, 2, 3)
    with sk.backend("reference"):
        program = torch.export.export(neuron, (x,))
    assert operators_in(program) == 0 and torch.equal(program.module()(x), neuron(x))


@pytest.mark.parametrize("kernel", [True, False])
@pytest.mark.parametrize("record", [True, False])
def test_the_operator_keeps_torchs_rules_with_or_without_a_kernel(kernel, record, monkeypatch):
    if not kernel:
        monkeypatch.setattr(library, "_load", lambda: "it was not built")
    shapes = [(1, 2, 3), *[(2, 3)] * 3, (), (3,), (), (3,)]
    tensors = [randoms(*shape).requires_grad_() for shape in shapes]
    arguments = (*tensors, 4, "subtract", False, 1, 2.0, record)
    torch.library.opcheck(torch.ops.snnkit.neuron.default, arguments)

    x, *state, alpha, beta, threshold, self_weight = tensors
    given = {"alpha": alpha, "beta": beta, "threshold": threshold, "recurrent": self_weight}
    monkeypatch.setattr(Setting, "along_channels", lambda setting, x: given[setting.name])
    options = {"recurrent": 0.0, "detach_reset": False, "surrogate": sk.surrogate.ATan(2)}
    with sk.backend("reference"):
        right = sk.CubaLIF(0.5, 0.5, **options).run(x[0], sk.State(*state), steps=4)
    found = torch.stack(torch.ops.snnkit.neuron(*arguments))
    fields = right.spikes, right.membrane, right.current
    assert_same(found, torch.stack(fields[: len(found)]), tensors)


@pytest.mark.slow
@pytest.mark.parametrize("build", [sk.models.dsnn, sk.models.csnn])
def test_onnx_runtime_gives_our_spikes(build, tmp_path):
    onnxruntime = require_module("onnxruntime")
    require_module("onnxscript")
    net = exactly_summing(build(seed=0), spread=2).eval()
    x = sk.encode.rate(sk.datasets.load("digits").train[:4][0], steps=6)
    torch.onnx.export(net, (x,), tmp_path / "net.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    (found,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
    assert 0 < found.mean() < 1 and torch.equal(torch.from_numpy(found), net(x))
