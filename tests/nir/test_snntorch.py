"""snnTorch runs our export, and we run snnTorch's, where the neurons have the same equation."""

import pytest
import torch
from torch import nn

import snnkit as sk
from tests.tools import require_module

nir = require_module("nir")
require_module("nirtorch")
snn = require_module("snntorch")


def in_snntorch(path, x):
    """One sample, `[T, ...]`: snnTorch's importer reads Flatten's axes as if there is no batch."""
    net = require_module("snntorch.import_nir").import_from_nir(nir.read(path))
    outputs, state = [], None
    for now in x:
        output, state = net(now, state)
        outputs.append(output)
    return torch.stack(outputs)


@pytest.mark.parametrize(
    "neuron",
    [sk.LIF(0.9, threshold=0.8, reset="zero"), sk.CubaLIF(0.6, 0.85, reset="zero")],
    ids=["LIF", "CubaLIF"],
)
@pytest.mark.parametrize("convolutional", [False, True])
def test_snntorch_agrees_with_our_export(neuron, convolutional, tmp_path):
    scaling = sk.Standardize(0.13, 0.31)
    if convolutional:
        layers = [nn.Conv2d(1, 4, 5), nn.AvgPool2d(2), neuron, nn.Flatten(), nn.Linear(576, 10)]
        net = sk.Sequential(scaling, *layers, neuron, input_shape=(1, 28, 28))
        nn.init.normal_(net[-2].weight, 0.002, 0.1)
    else:
        net = sk.models.dsnn(64, neuron=neuron, scaling=scaling, seed=0)
    sk.nir.export(net, tmp_path / "net.nir")
    for x in sk.encode.rate(sk.datasets.load().test[:3][0], 25).unbind(1):
        ours = net(x.unsqueeze(1)).squeeze(1)
        assert 0.05 < ours.mean() < 0.95
        assert torch.equal(in_snntorch(tmp_path / "net.nir", x).float(), ours)


@pytest.mark.parametrize("decays", [(0.9,), (0.6, 0.85)])
@pytest.mark.parametrize("all_to_all", [False, True])
def test_snntorch_agrees_on_recurrent_neurons(decays, all_to_all, tmp_path):
    # Without a bias, which snnTorch's import leaves out of the first step.
    recurrent = nn.Linear(8, 8, bias=False) if all_to_all else torch.randn(8)
    kind = sk.LIF if len(decays) == 1 else sk.CubaLIF
    neuron = kind(*decays, threshold=0.4, reset="zero", recurrent=recurrent)
    net = sk.Sequential(nn.Linear(5, 8), neuron, nn.Linear(8, 8), neuron)
    sk.nir.export(net, tmp_path / "net.nir")
    x = 3 * torch.rand(50, 1, 5)
    assert torch.equal(in_snntorch(tmp_path / "net.nir", x).float(), net(x))
    net[1].recurrent = None
    assert not torch.equal(in_snntorch(tmp_path / "net.nir", x).float(), net(x))


def test_we_agree_with_snntorchs_export(tmp_path):
    same = {"reset_mechanism": "zero", "reset_delay": False, "init_hidden": True}
    theirs = nn.Sequential(
        nn.Linear(8, 16),
        snn.Leaky(torch.linspace(0.5, 0.95, 16), torch.full((16,), 0.6), **same),
        nn.Linear(16, 5),
        snn.Synaptic(*torch.tensor([[0.7], [0.9], [0.5]]).repeat(1, 5), output=True, **same),
    )
    x = 2 * torch.rand(40, 1, 8)
    graph = require_module("snntorch.export_nir").export_to_nir(theirs, x[0], ignore_dims=[0])
    nir.write(tmp_path / "theirs.nir", graph)
    for neuron in theirs[1::2]:
        neuron.reset_mem()
    expected = torch.stack([theirs(now)[0] for now in x])
    assert 0.05 < expected.mean() < 0.95
    assert torch.equal(sk.nir.load(tmp_path / "theirs.nir", dt=1e-4)(x), expected)
