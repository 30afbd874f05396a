"""`explain` shows the stages that really run, and changes nothing."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from snnkit.backends.cpu import library
from tests.backends.cpu.parity import kernel_calls
from tests.network.test_networks import Block
from tests.tools import require


@pytest.fixture(autouse=True)
def _kernels():
    require(not library.problem(), "The compiled kernel")


def digits(batch):
    return sk.datasets.load("digits").train[:batch][0]


def stages(*arguments, **options):
    return [(row.layers, row.backend) for row in sk.explain(*arguments, **options)]


def test_the_papers_networks_are_fused_as_the_plan_says():
    net, x = sk.models.dsnn(), digits(128)
    with kernel_calls() as called:
        found = stages(net, x, steps=25)
    assert found == [(("0",), "torch"), (("1",), "cpu"), (("2", "3"), "cpu"), (("4",), "cpu")]
    assert called == ["scan", "linear_forward", "readout_forward", "neuron_forward"]
    groups = [layers for layers, _ in stages(sk.models.csnn(), x, steps=25)]
    assert groups[-4:] == [("2",), ("3", "4"), ("5", "6", "7"), ("8",)]


def test_it_prints_a_table():
    lines = str(sk.explain(sk.models.dsnn(), digits(128), steps=25)).splitlines()
    assert lines[0].split() == ["Layers", "Back", "end", "Why"]
    assert lines[3].startswith("2 LIF + 3 Linear  cpu") and len(lines) == 5


def test_a_dense_input_and_a_hook_are_given_as_reasons():
    net = sk.Sequential(nn.Linear(512, 512))
    (row,) = sk.explain(net, torch.rand(25, 20, 512))
    assert row.backend == "torch" and "too dense" in row.reason
    net[0].register_forward_hook(lambda *_: None)
    assert "hook" in sk.explain(net, torch.zeros(25, 20, 512))[0].reason


def test_a_forced_back_end_is_followed():
    with sk.backend("reference"):
        found = stages(sk.models.dsnn(), digits(128), steps=25)
    assert [backend for _, backend in found] == ["torch", *["torch", "reference"] * 2]


def test_layers_are_found_wherever_they_are():
    neuron, x = sk.LIF(0.9), torch.rand(5, 2, 4)
    net = sk.Sequential(Block(), sk.Residual(neuron, neuron), sk.PerStep(nn.Tanh()))
    paths = [path for row in sk.explain(net, x) for path in row.layers]
    assert paths == ["0.synapse.layer", "0.neuron", "1.0", "1.1", "2.layer"]
    assert stages(neuron, x) == [(("",), "cpu")]
    assert stages(Block(), x)[-1] == (("neuron",), "cpu")


def test_buffers_and_random_numbers_are_left_alone():
    net, x = sk.Sequential(nn.BatchNorm1d(4), nn.Dropout(), sk.LIF(0.9)), torch.rand(5, 2, 4)
    before, random_state = copy.deepcopy(net.state_dict()), torch.get_rng_state()
    sk.explain(net, x)
    assert_close(net.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_the_arguments_in_the_wrong_order_are_refused():
    with pytest.raises(TypeError, match="a network and its input, got Tensor"):
        sk.explain(torch.rand(5, 2, 4), sk.LIF(0.9))
