"""AdLIF, ALIF, Izhikevich, Resonator and Recurrent, against steps worked by hand."""

import copy
import math
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from tests.neurons.common import AdaptiveLIF, listed, series
from tests.tools import require_module
from tests.training.tools import blobs, network, same_weights

pytestmark = pytest.mark.usefixtures("both_back_ends")
near = pytest.approx


def test_adlif_by_hand():
    halving = sk.Bounded(1 / math.log(2), 1, 2)  # so that alpha and beta are 0.5
    neuron = sk.AdLIF(
        1, tau_membrane=halving, tau_adaptation=copy.deepcopy(halving), a=0.01, b=0.05
    )
    trace = neuron.run(series(1, 3, 0))
    # u = 0.5, w = 60 * 0.005; u = 0.25 + 0.5 * 2.7, w = 0.15 + 60 * 0.05; u = 0.5 * -3.15.
    assert listed(trace.membrane) == near([0.5, 1.6, -1.575], rel=1e-5)
    assert listed(trace.adaptation) == near([0.3, 3.15, 1.575 - 0.945], rel=1e-5)
    assert listed(trace.spikes) == [0, 1, 0]


def test_adlif_draws_and_learns_its_settings_within_their_ranges():
    neuron = sk.AdLIF(500)
    assert neuron.learn == ("tau_membrane", "tau_adaptation", "a", "b")
    for name, (low, high) in zip(neuron.learn, [(5, 25), (60, 300), (0, 1), (0, 2)]):
        values = getattr(neuron, name)
        assert low <= values.min() < low + (high - low) / 20 and values.max() <= high
    with pytest.raises(ValueError, match="tau_membrane must be from 5 to 25, got 2"):
        sk.AdLIF(3, tau_membrane=2)


def test_alif_by_hand():
    trace = sk.ALIF(0.5, 0.5, 1.0).run(series(1.5, 2, 1.5))
    assert listed(trace.membrane) == [1.5, 1.75, 2.375]  # against 1, 2 and 1.5
    assert listed(trace.adaptation) == [0, 1, 0.5]
    assert listed(trace.spikes) == [1, 0, 1]


def test_a_refractory_alif_neither_fires_nor_passes_a_gradient():
    x = series(*[9] * 7).requires_grad_()
    spikes = sk.ALIF(0, 0, 0, refractory=2)(x)
    assert listed(spikes) == [1, 0, 0, 1, 0, 0, 1]
    assert listed(torch.autograd.grad(spikes.sum(), x)[0] != 0) == listed(spikes.bool())


def test_izhikevich_by_hand():
    trace = sk.Izhikevich(dt=1).run(series(10, 100, 0))
    # v = -65 + (169 - 325 + 140 + 13 + 10), then past the peak, then from c with u + d.
    assert listed(trace.membrane) == near([-58, 30, -65 + 169 - 325 + 140 + 4.972], rel=1e-5)
    assert listed(trace.recovery) == near([-13, -12.972, -4.972 + 0.02 * -8.028], rel=1e-5)
    assert listed(trace.spikes) == [0, 1, 0]


def test_the_named_firing_patterns():
    def intervals(kind):
        spikes = sk.Izhikevich(kind)(torch.tensor([[10.0]]), steps=800)
        return 0.5 * spikes.flatten().nonzero().flatten().diff()  # in milliseconds

    regular, bursting, chattering, fast = map(
        intervals, ("regular", "bursting", "chattering", "fast")
    )
    assert regular[0] < regular[-1] and regular.min() > 15
    assert bursting[0] < 6 and bursting[4:].min() > 25
    assert chattering[-6:].min() < 6 and chattering[-6:].max() > 35
    assert fast.max() < 12
    with pytest.raises(ValueError, match="kind must be one of 'regular'"):
        sk.Izhikevich("RS")


def test_resonator_by_hand():
    trace = sk.Resonator(1, frequency=0.25, beta=0.5).run(series(2, 0, 0))  # a quarter turn a step
    assert listed(trace.membrane) == near([2, 0, -0.25], abs=1e-6)
    assert listed(trace.quadrature) == near([0, 0.5, 0], abs=1e-6)
    assert listed(trace.spikes) == [1, 0, 0]


def test_recurrent_is_the_keyword():
    synapse, x = nn.Linear(4, 4), torch.rand(20, 3, 4)
    found, right = sk.Recurrent(sk.LIF(0.9), synapse).run(x), sk.LIF(0.9, recurrent=synapse).run(x)
    assert_close((found.fields, found.state), (right.fields, right.state), rtol=0, atol=0)


def test_recurrent_feeds_back_any_neurons_output_and_carries_it():
    synapse = nn.Linear(1, 1, bias=False)
    nn.init.constant_(synapse.weight, 2)
    neuron = sk.Recurrent(sk.LI(0.5), synapse)
    first = neuron.run(series(1, 0))
    assert listed(first.output) == [1, 2.5] and first.spikes is None
    assert listed(
        neuron.run(series(0), pickle.loads(pickle.dumps(first.state.detach()))).output
    ) == [6.25]
    with pytest.raises(TypeError, match="a neuron and then a module"):
        sk.Recurrent(synapse, sk.LI(0.5))
    with pytest.raises(ValueError, match="contains a neuron"):
        sk.Recurrent(AdaptiveLIF(), sk.LIF(0.9))


NEURONS = {
    "AdLIF": lambda n: sk.AdLIF(n, recurrent=nn.Linear(n, n), a=sk.Bounded(0.2, -1, math.inf)),
    "ALIF": lambda n: sk.ALIF(0.9, 0.8, 0.1, refractory=1, learn="rho"),
    "Izhikevich": lambda n: sk.Izhikevich("fast", dt=1),
    "Resonator": lambda n: sk.Resonator(n),
    "Recurrent": lambda n: sk.Recurrent(sk.CubaLIF(0.3, 0.9), nn.Linear(n, n)),
}


@pytest.mark.parametrize("name", NEURONS)
def test_they_train_save_load_and_plot_like_lif(name, tmp_path):
    net, data = network(neuron=NEURONS[name]), blobs()
    sk.fit(net, data, steps=12, epochs=8, batch_size=32, lr=0.02, progress=False)
    assert sk.evaluate(net, data).accuracy > 0.95
    sk.save(net, tmp_path / "net")
    for loaded in (
        sk.load(tmp_path / "net"),
        sk.load(tmp_path / "net", network(neuron=NEURONS[name])),
    ):
        assert same_weights(loaded, net) and repr(loaded) == repr(net)
        assert torch.equal(loaded(data[0], steps=12), net(data[0], steps=12))
    assert sk.plot.membrane(net.run(data[0], steps=12), layer="2", neurons=[0]).lines


@pytest.mark.parametrize("name", NEURONS)
def test_nir_refuses_them_by_name(name):
    require_module("nir")
    with pytest.raises(ValueError, match=rf"layer '2' \({name}\)"):
        sk.nir.export(network(neuron=NEURONS[name]))


class Forgetful(AdaptiveLIF):
    def __init__(self, *arguments, **options):
        super().__init__()
        self.tau = sk.Bounded(*arguments, **options)


@pytest.mark.parametrize(("low", "high"), [(5, 25), (5, math.inf), (-math.inf, 25)])
@pytest.mark.parametrize("start", [5.0, 7.3, 25.0])
def test_a_bounded_setting_stays_in_range_and_keeps_a_gradient(start, low, high):
    neuron = Forgetful([start] * 101, low, high)
    offset = dict(neuron.named_parameters())["settings.tau.offset"]
    assert torch.equal(neuron.tau, torch.full((101,), start))
    offset.detach().copy_(torch.linspace(-40, 40, 101))
    assert neuron.tau.min() >= low and neuron.tau.max() <= high
    assert torch.autograd.grad(neuron.tau.sum(), offset)[0].abs().min() >= 1


def test_a_bounded_setting_is_assigned_and_saved(tmp_path):
    neuron = Forgetful(10.0, 5, 25, learn=False)
    neuron.tau = 12.5
    assert neuron.half().tau == 12.5 and [name for name, _ in neuron.named_parameters()] == [
        "strength"
    ]
    sk.save(neuron, tmp_path / "neuron")
    assert sk.load(tmp_path / "neuron", into=Forgetful(10.0, 5, 25, learn=False)).tau == 12.5
    with pytest.raises(ValueError, match="tau must be from 5 to 25, got 30"):
        neuron.tau = 30
    with pytest.raises(ValueError, match="low below high"):
        sk.Bounded(1.0, 2, 0)


def test_decay():
    assert sk.decay(20, dt=0.5) == near(math.exp(-1 / 40))
    assert listed(sk.decay(torch.tensor([1.0, 2.0]))) == near([math.exp(-1), math.exp(-0.5)])
    with pytest.raises(ValueError, match="tau must be finite and above 0"):
        sk.decay(0)
