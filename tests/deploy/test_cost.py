"""`cost` gives the counts of a plain loop over spikes, for every kind of layer."""

import copy
from typing import NamedTuple

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, prune

import snnkit as sk
from snnkit.backends import reference
from tests.deploy import loops
from tests.tools import require

T, B = 7, 3


def spikes(*shape):
    return (torch.rand(T, B, *shape) < 0.3).float()


def thinned(layer):
    """With a third of its weights zero, and the others large enough to make a neuron fire."""
    layer.weight.data *= 4 * (torch.rand_like(layer.weight) > 1 / 3)
    return layer


def check(found, adds=0, macs=0, updates=0):
    """Against totals over the batch."""
    assert adds or macs or updates
    counts = found.accumulates, found.multiply_accumulates, found.updates
    assert [B * count for count in counts] == pytest.approx([adds, macs, updates], rel=1e-12)


def test_dense_layers_add_for_spikes_and_multiply_for_real_values():
    net = sk.Sequential(thinned(nn.Linear(5, 8)), sk.LIF(0.9), thinned(nn.Linear(8, 2)), sk.LI(0.5))
    x = torch.randn(T, B, 5) * spikes(5)
    found, hidden = sk.cost(net, x), net.run(x).layers["1"].spikes
    macs, adds = loops.dense(x, net[0].weight), loops.dense(hidden, net[2].weight)
    assert list(found.layers) == ["0", "1", "2", "3"]
    check(found.layers["0"], macs=macs)
    check(found.layers["1"], updates=T * B * 8)
    check(found.layers["2"], adds=adds)
    check(found, adds, macs, T * B * 10)


def test_negative_spikes_are_additions_and_counts_are_not():
    layer, x = nn.Linear(5, 4), spikes(5) - spikes(5)
    check(sk.cost(layer, x), adds=loops.dense(x, layer.weight))
    check(sk.cost(layer, 2 * x), macs=loops.dense(x, layer.weight))


def test_one_count_among_spikes_changes_only_its_own_work():
    layer, x = nn.Linear(5, 4), spikes(5)
    x[0, 0, 0] = 2
    check(sk.cost(layer, x), adds=loops.dense(x, layer.weight) - 4, macs=4)


@pytest.mark.parametrize("static", [False, True])
def test_a_data_set_costs_the_mean_of_its_samples_at_their_own_lengths(static):
    data = sk.datasets.load("vowels").test.subset(slice(6))
    net = sk.models.rsnn(8, input_shape=(12,), classes=9, seed=0)
    each = [sk.cost(net, data[n][0][:, None], static=static) for n in range(6)]
    for given in (data, data[:], data[:][0], data[:][0].transpose(0, 1)):
        found = sk.cost(net, given, static=static)
        assert found.steps == pytest.approx(data.lengths.double().mean().item())
        assert found.joules == pytest.approx(sum(one.joules for one in each) / 6)
        assert found.ordinary.joules == pytest.approx(sum(c.ordinary.joules for c in each) / 6)


@pytest.mark.parametrize(
    "kind, size, options",
    [
        (nn.Conv2d, (6, 7), {}),
        (nn.Conv2d, (6, 7), {"padding": 2}),
        (nn.Conv2d, (6, 7), {"stride": (2, 3), "padding": (1, 0)}),
        (nn.Conv2d, (6, 7), {"groups": 2, "dilation": 2, "padding": 1}),
        (nn.Conv1d, (9,), {"stride": 2, "groups": 2}),
        (nn.Conv3d, (3, 4, 3), {"padding": 1}),
    ],
)
def test_convolutions(kind, size, options):
    layer, x = kind(4, 6, 3, **options), spikes(4, *size)
    ordinary = sk.cost(layer, x).ordinary
    check(ordinary, macs=loops.convolution(torch.ones_like(x), layer))
    check(sk.cost(thinned(layer), x), adds=loops.convolution(x, layer))


def test_a_spike_in_a_corner_meets_fewer_weights_than_one_in_the_middle():
    layer, x = nn.Conv2d(1, 2, 3, padding=1), torch.zeros(2, 1, 1, 5, 5)
    x[0, 0, 0, 0, 0] = x[1, 0, 0, 2, 2] = 1
    assert [sk.cost(layer, step[None]).accumulates for step in x] == [2 * 4, 2 * 9]


@pytest.mark.parametrize(
    "between, kind",
    [
        (nn.MaxPool2d(2), "adds"),
        (nn.AvgPool2d(2), "macs"),
        (nn.Dropout(0.5), "adds"),
        (sk.Standardize(0.3, 0.5), "macs"),
        (sk.Standardize(0.0, 1.0), "adds"),
        (nn.BatchNorm2d(2), "macs"),
    ],
    ids=str,
)
def test_pooling_and_scaling_are_free_but_change_what_the_next_layer_gets(between, kind):
    x, layer = spikes(2, 8, 8), thinned(nn.Conv2d(2, 3, 2))
    between(x[0])  # so that BatchNorm has statistics
    given = sk.PerStep(copy.deepcopy(between).eval())(x)
    adds, macs = (loops.convolution(part, layer) for part in (given == 1, given * (given != 1)))
    assert adds > macs if kind == "adds" else macs > adds
    check(sk.cost(sk.Sequential(between, layer), x), adds, macs)


class Level(NamedTuple):
    membrane: torch.Tensor


class Own(sk.Neuron):
    def initial_state(self, x):
        return Level(torch.zeros_like(x))

    def update(self, x, state):
        fired = sk.surrogate.ATan()(state.membrane + x - 1)
        return fired, Level(state.membrane + x - fired)


@pytest.mark.parametrize(
    "make",
    [
        lambda synapse: sk.LIF(0.9, recurrent=synapse),
        lambda synapse: sk.CubaLIF(0.5, 0.9, recurrent=synapse),
        lambda synapse: sk.ALIF(0.9, 0.9, 0.1, recurrent=synapse),
        lambda synapse: sk.AdLIF(6, recurrent=synapse, gain=20.0),
        lambda synapse: sk.Recurrent(sk.Izhikevich(gain=40.0), synapse),
        lambda synapse: sk.Recurrent(Own(), synapse),
    ],
)
def test_recurrence_delivers_all_but_the_last_steps_spikes(make):
    synapse, x = thinned(nn.Linear(6, 6)), 2 * torch.rand(T, B, 6)
    neuron = make(synapse)
    adds = loops.dense(neuron(x)[:-1], synapse.weight)
    assert adds
    check(sk.cost(neuron, x), adds=adds, updates=x.numel())


def test_recurrence_through_a_convolution_and_through_self_weights():
    synapse, x = thinned(nn.Conv2d(2, 2, 3, padding=1)), torch.rand(T, B, 2, 4, 4)
    neuron = sk.LIF(0.9, recurrent=synapse)
    check(sk.cost(neuron, x), adds=loops.convolution(neuron(x)[:-1], synapse), updates=x.numel())
    neuron = sk.LIF(0.9, recurrent=torch.tensor([0.5, 0.0]))
    found = sk.cost(neuron, x)
    check(found, adds=len(loops.events(neuron(x)[:-1, :, 0])), updates=x.numel())
    assert found.weight_bytes == 2 * 4


def test_delays_lose_the_spikes_that_arrive_too_late():
    x, layer = spikes(5), thinned(sk.DelayedLinear(5, 4, longest=6))
    found = sk.cost(layer, x)
    assert loops.delayed(x, layer) < loops.dense(x, layer.weight)
    check(found, adds=loops.delayed(x, layer))
    check(found.ordinary, macs=T * B * 5 * 4)
    assert found.weight_bytes == 4 * (20 + 4) + 8 and not found.notes  # 20 delays of 3 bits

    net = sk.Sequential(sk.Delay(5, longest=6), nn.Linear(5, 4))
    arriving = sum(t + net[0].lags[i] < T for t, _, i in loops.events(x))
    check(sk.cost(net, x), adds=4 * int(arriving))


def test_a_spike_list_passes_on_only_listed_spikes_but_feeds_back_all():
    feedback, after, x = nn.Linear(8, 8), nn.Linear(8, 40), 2 * torch.rand(T, B, 8)
    neuron = sk.LIF(0.9, recurrent=feedback)
    listed = sk.sparse.SpikeList(neuron, capacity=2)
    assert listed(x).sum() < neuron(x).sum()
    adds = loops.dense(listed(x), after.weight) + loops.dense(neuron(x)[:-1], feedback.weight)
    check(sk.cost(sk.Sequential(listed, after), x), adds=adds, updates=x.numel())


class Block(nn.Module):
    def __init__(self, synapse):
        super().__init__()
        self.synapse, self.neuron = synapse, sk.LIF(0.9)

    def forward(self, x):
        return self.neuron(self.synapse(x))


@pytest.mark.parametrize(
    "build",
    [
        lambda first: sk.Sequential(nn.Dropout(), first, sk.LIF(0.9)),
        lambda first: sk.Sequential(sk.Sequential(sk.PerStep(first)), sk.LIF(0.9)),
        Block,
    ],
)
def test_a_held_input_is_weighed_once(build):
    first, x = thinned(nn.Linear(5, 4)), torch.rand(B, 5) * spikes(5)[0]
    once = loops.dense(x, first.weight)
    held, spelled_out = sk.cost(build(first), x, T), sk.cost(build(first), x.expand(T, B, 5))
    check(held, macs=once, updates=T * B * 4)
    check(spelled_out, macs=T * once, updates=T * B * 4)
    check(held.ordinary, macs=B * 20)
    check(spelled_out.ordinary, macs=T * B * 20)
    check(sk.cost(build(first), x.expand(T, B, 5), static=True).ordinary, macs=B * 20)


class Coin(nn.Module):
    def forward(self, x):
        return torch.bernoulli(x)


def test_what_follows_a_neuron_or_noise_works_at_every_step_of_a_held_input():
    layer = nn.Linear(4, 4)
    layer.weight.data.fill_(1)
    twice = sk.Sequential(layer, sk.LIF(0.9), layer)  # every neuron fires at every step
    found = sk.cost(twice, torch.full((B, 4), 0.9), T)
    check(found.layers["0"], adds=T * B * 16, macs=B * 16)
    assert found.weight_bytes == 4 * 20
    noisy = sk.cost(sk.Sequential(Coin(), layer), torch.full((50, 4), 0.5), 20)
    assert noisy.accumulates == pytest.approx(20 * 16 / 2, rel=0.1)


class Product(sk.Temporal):
    def __init__(self, how):
        super().__init__()
        self.how, self.weight = how, thinned(nn.Linear(5, 4)).weight

    def scan(self, x, state):
        return self.how(x, self.weight), None


@pytest.mark.parametrize(
    "how",
    [
        lambda x, w: x @ w.T,
        lambda x, w: (w @ x.mT).mT,
        lambda x, w: F.linear(x, weight=w, bias=torch.ones(4)),
        lambda x, w: torch.einsum("oi,tbi->tbo", w, x),
        lambda x, w: torch.stack([torch.addmm(torch.ones(4), now, w.t()) for now in x]),
    ],
)
def test_a_users_own_products(how):
    layer, x = Product(how), spikes(5)
    found = sk.cost(sk.Sequential(layer), x)
    check(found, adds=loops.dense(x, layer.weight))
    assert found.weight_bytes == 4 * 20 and not found.notes


class Stepping(sk.Temporal):
    def __init__(self):
        super().__init__()
        self.synapse, self.neuron = nn.Linear(5, 4), Own()

    def scan(self, x, state):
        outputs = []
        for now in x:
            output, state = self.neuron.step(self.synapse(now), state)
            outputs.append(output)
        return torch.stack(outputs), state


def test_a_users_own_loop_over_steps():
    layer, x = Stepping(), spikes(5)
    check(sk.cost(layer, x), adds=loops.dense(x, layer.synapse.weight), updates=T * B * 4)


def test_pruned_and_parametrised_layers():
    x, pruned = spikes(5), prune.l1_unstructured(nn.Linear(5, 4), "weight", 0.5)
    check(sk.cost(pruned, x), adds=loops.dense(x, pruned.weight))
    normed = sk.cost(sk.Sequential(parametrizations.spectral_norm(nn.Linear(5, 4))), x)
    assert list(normed.layers) == ["0"] and not normed.notes


def test_work_that_cannot_be_seen_is_named():
    found = sk.cost(sk.Sequential(nn.GRUCell(5, 4), sk.LIF(0.9)), spikes(5))
    assert "Not counted: the work of GRUCell '0'." in str(found)


def test_energy_follows_the_prices_and_the_bits():
    net, x = sk.models.dsnn(8, input_shape=(5,), classes=2), torch.rand(B, 5)
    prices = sk.Energy(accumulate=1e-12, multiply_accumulate=3e-12, weight_bit=5e-13, update=7e-12)
    for bits, layers, size in [(32, net, 4 * 66), (3, sk.quantize(net, 3), 15 + 6 + 4 * 12)]:
        found = sk.cost(layers, x, T, energy=prices)
        adds, macs = found.accumulates, found.multiply_accumulates
        picojoules = adds + 3 * macs + (adds + macs) * bits / 2 + 7 * T * 10
        assert adds and macs and found.joules * 1e12 == pytest.approx(picojoules)
        assert found.ordinary.joules * 1e12 == pytest.approx(56 * (3 + bits / 2))
        assert (found.layers["1"].bits, found.weight_bytes) == (bits, size)


def test_the_table():
    net = sk.Sequential(nn.Linear(1000, 3), sk.LIF(0.9))
    assert str(sk.cost(net, torch.ones(2, 1, 1000))).splitlines() == [
        "For one sample     Additions   MACs  Updates  Bits   Bytes   Energy",
        "0 Linear               6,000      -        -    32  12,012  35.4 nJ",
        "1 LIF                      -      -        6     -       -    93 pJ",
        "Total                  6,000      -        6     -  12,012  35.5 nJ",
        "With ReLUs, dense          -  6,000        -     -  12,012  57.6 nJ",
        "Samples in the mean: 1. Steps in each: 2.",
        "Energy is modelled: 0.9 pJ an addition, 4.6 pJ a MAC, 0.156 pJ a bit fetched, "
        "15.5 pJ an update.",
    ]


def test_the_table_says_which_axis_was_taken_for_the_steps():
    net, x = sk.Sequential(nn.Linear(5, 3), sk.LIF(0.9)), torch.rand(7, 2, 5)
    assert "mean: 2. Steps in each: 7." in str(sk.cost(net, x))
    assert "mean: 2. Steps in each: 9." in str(sk.cost(net, x[0], steps=9))


def test_how_a_network_was_trained_is_remembered():
    net, x = sk.models.dsnn(8, input_shape=(5,), classes=2), torch.rand(B, 5)
    net.trained_with = {"steps": T, "encode": "rate"}
    assert "trained on a rate code" in str(sk.cost(net, x, T))
    check(sk.cost(net, sk.encode.rate(x, T)).ordinary, macs=B * 56)


def test_the_network_is_left_as_it_was_even_after_an_error():
    net = sk.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4), nn.Dropout(), sk.LIF(0.9))
    net[2].forward = torch.relu
    x, weights = spikes(5), copy.deepcopy(net.state_dict())
    attributes, random = [dict(vars(m)) for m in net.modules()], torch.get_rng_state()
    sk.cost(net, x)
    with pytest.raises(RuntimeError):
        sk.cost(net, x[:, :, :3])
    assert [vars(m) for m in net.modules()] == attributes
    assert torch.equal(random, torch.get_rng_state())
    torch.testing.assert_close(net.state_dict(), weights)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda net, x: sk.cost(x, net), "network first"),
        (lambda net, x: sk.cost(net, x), "pass steps="),
        (lambda net, x: sk.cost(net, x, 0), "at least 1"),
        (lambda net, x: sk.cost(net, x[:0], 5), "at least one sample"),
        (lambda net, x: sk.cost(net, x / 0, 5), "finite"),
        (lambda net, x: sk.cost(net, "digits", 5), "must be a tensor"),
        (lambda net, x: sk.cost(net, x, 5, energy={"update": 0}), "must be an Energy"),
        (lambda net, x: sk.Energy(accumulate=0.9), "write 0.9e-12"),
        (lambda net, x: sk.Energy(update=-1e-12), "in joules"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(sk.models.dsnn(4, input_shape=(5,)), torch.rand(B, 5))


def test_counting_leaves_a_neuron_able_to_compile():
    net, x = sk.Sequential(nn.Linear(5, 4), sk.ALIF(0.9, 0.9, 0.1), sk.LI(0.5)), spikes(5)
    fresh = copy.deepcopy(net)
    sk.cost(net, x)
    assert sk.explain(net, x) == sk.explain(fresh, x)


def test_your_own_neuron_is_counted_on_its_kernel(monkeypatch):
    net, x = sk.Sequential(nn.Linear(5, 64), Own()), spikes(5).repeat(8, 1, 1)
    require(sk.explain(net, x)[-1].backend == "cpu", "A compiler for your own neurons")
    monkeypatch.setattr(reference, "integrate", None)
    assert sk.cost(net, x).updates == 8 * T * 64


@pytest.mark.parametrize("how", [F.linear, lambda x, w: x @ w.T])
def test_a_product_inside_your_own_neuron(how):
    class Looped(sk.LIF):
        def update(self, x, state):
            return super().update(x + how(state.spikes, self.weight), state)

    neuron, x = Looped(0.9), torch.rand(T, B, 6)
    neuron.weight = thinned(nn.Linear(6, 6)).weight
    found = sk.cost(neuron, x)
    check(found, adds=loops.dense(neuron(x)[:-1], neuron.weight), updates=x.numel())
