import functools

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk

both_models = pytest.mark.parametrize("build", [sk.models.dsnn, sk.models.csnn])


def weight_shapes(net):
    return [list(p.shape) for name, p in net.named_parameters() if name.endswith("weight")]


def test_the_defaults_are_the_papers_networks():
    assert weight_shapes(sk.models.dsnn()) == [[1000, 784], [10, 1000]]
    net = sk.models.csnn()
    assert weight_shapes(net) == [[12, 1, 5, 5], [64, 12, 5, 5], [10, 1024]]
    assert list(map(type, net))[:6] == [nn.Conv2d, nn.MaxPool2d, sk.LIF] * 2


@both_models
def test_widths_shape_and_population_are_arguments(build):
    net = build((6, 7), input_shape=(3, 32, 20), classes=4, population=5)
    assert [shape[0] for shape in weight_shapes(net)] == [6, 7, 20]
    assert net(torch.rand(2, 3, 32, 20), steps=3).shape == (3, 2, 20)


@both_models
def test_a_forgotten_steps_is_caught(build):
    with pytest.raises(ValueError, match="pass steps="):
        build()(torch.rand(8, 1, 28, 28))


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    ("build", "widths"),
    [
        (sk.models.dsnn, (64, 64, 64)),
        (sk.models.csnn, (12, 64)),
        (functools.partial(sk.models.csnn, pooling="average"), (12, 64)),
    ],
)
def test_every_layer_fires_in_a_single_step(build, widths, scaled):
    digits = sk.datasets.load("digits").train
    images = torch.stack([digits[index][0] for index in range(50)])
    net = build(widths, scaling=sk.Standardize.from_data(images) if scaled else None, seed=0)
    for layer in net.run(images, steps=1).layers.values():
        assert 0.005 < layer.spikes.mean() < 0.5


@both_models
def test_a_seed_fixes_the_weights_and_spares_the_global_generator(build):
    before = torch.get_rng_state()
    assert_close(build(8, seed=1).state_dict(), build(8, seed=1).state_dict(), rtol=0, atol=0)
    assert not torch.equal(build(8, seed=1)[-2].weight, build(8, seed=2)[-2].weight)
    assert torch.equal(torch.get_rng_state(), before)


def test_each_layer_gets_a_neuron_of_its_own():
    prototype = sk.CubaLIF(0.5, 0.75, learn="beta")
    net = sk.models.dsnn(8, neuron=prototype)
    assert len({prototype, net[2], net[4]}) == 3 and net[4].beta == 0.75
    net = sk.models.dsnn(8, neuron=lambda n: sk.LIF(0.9, recurrent=nn.Linear(n, n)))
    assert weight_shapes(net) == [[8, 784], [8, 8], [10, 8], [10, 10]]


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"widths": (8, 0)}, ValueError, "widths must be at least 1"),
        ({"population": 0}, ValueError, "population must be at least 1"),
        ({"neuron": sk.LIF}, TypeError, r"LIF\(beta=0.9\)"),
        ({"pooling": "mean"}, ValueError, "'max', 'average'"),
        ({"input_shape": (784,)}, ValueError, "use dsnn"),
        ({"input_shape": (1, 8, 8)}, ValueError, "shrinks to nothing"),
    ],
)
def test_bad_arguments_are_refused(keywords, error, message):
    with pytest.raises(error, match=message):
        sk.models.csnn(**keywords)


@pytest.mark.parametrize("neuron", [None, sk.LIF(0.9), sk.ALIF(0.9, 0.98, 0.1)])
def test_every_layer_of_an_rsnn_fires_and_a_file_rebuilds_it(neuron, tmp_path):
    net = sk.models.rsnn((32, 32), input_shape=(12,), classes=3, neuron=neuron, seed=0).eval()
    x = torch.randn(6, 8, 12).repeat_interleave(10, 0)
    trace = net.run(x)
    rates = [layer.spikes.mean() for layer in trace.layers.values() if layer.spikes is not None]
    assert len(rates) == 2
    assert all(0.001 < rate < 0.5 for rate in rates)
    sk.save(net, tmp_path / "net")
    assert torch.equal(sk.load(tmp_path / "net")(x), net(x))
