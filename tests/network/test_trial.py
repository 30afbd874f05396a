"""A layer that keeps a state or mixes samples is refused by name, and no other is."""

import random

import numpy as np
import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit.network import trial


class Own(nn.Module):
    def __init__(self, call, **parts):
        super().__init__()
        self.call, self.memory = call, 0
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.call(self, x)


def leaky(self, x):
    self.memory = 0.9 * self.memory + x
    return (self.memory > 20).float()


def highest(self, x):
    self.memory = torch.maximum(x, self.memory + torch.zeros_like(x))
    return self.memory


def counting(self, x):
    self.memory += 1
    return x


def noisy_and_leaky(self, x):
    return leaky(self, x + torch.rand(x.shape, generator=self.generator))


def in_a_closure():
    memory = torch.zeros(4)
    return Own(lambda _, x: x + memory.add_(1))


class Centred(sk.Temporal):
    def scan(self, x, state):
        return x - x.mean(1, keepdim=True), None


REFUSED = {
    "always pooled": (lambda: nn.BatchNorm1d(4, track_running_stats=False), "mixes"),
    "in a closure": (in_a_closure, "keeps a state"),
    "leaky": (lambda: Own(leaky), "keeps a state"),
    "highest": (lambda: Own(highest), "keeps a state"),
    "noisy": (lambda: Own(noisy_and_leaky, generator=torch.Generator()), "keeps a state"),
    "beside a neuron": (lambda: Own(lambda m, x: m.lif(leaky(m, x)), lif=sk.LIF(0.9)), "keeps"),
    "lstm": (lambda: nn.LSTM(4, 4), "mixes"),
    "wrapped gru": (lambda: Own(lambda m, x: m.gru(x)[0], gru=nn.GRU(4, 4)), "mixes"),
    "attention": (lambda: nn.TransformerEncoderLayer(4, 2, 8), "mixes"),
    "softmax": (lambda: nn.Softmax(0), "mixes"),
    "rolled": (lambda: Own(lambda _, x: x.roll(1, 0)), "mixes"),
    "by position": (lambda: Own(lambda _, x: x + torch.arange(len(x))[:, None]), "mixes"),
    "over the batch": (lambda: nn.Sequential(sk.LI(0.9), nn.Softmax(1)), "mixes"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_every_kind_of_call_refuses_it(name):
    (make, fault), x = REFUSED[name], torch.zeros(5, 1, 4)
    net = sk.Sequential(nn.Identity(), make(), sk.LIF(0.9))
    data = x[0].repeat(4, 1), torch.arange(4)
    calls = [net, net.run, lambda x: net.step(x[0]), lambda _: sk.evaluate(net, data, steps=3)]
    for call in calls:
        with pytest.raises(ValueError, match=rf"'1' \({type(net[1]).__name__}\) {fault}"):
            call(x)
    assert getattr(net[1], "memory", 0) == 0


def test_a_neuron_of_snntorch_is_pointed_to_its_conversion():
    snntorch = pytest.importorskip("snntorch")
    net = sk.Sequential(nn.Linear(4, 4), snntorch.Leaky(0.9, init_hidden=True))
    with pytest.raises(ValueError, match=r"'1' \(Leaky\) keeps a state.*sk.from_snntorch"):
        net(torch.rand(2, 4), steps=25)


@pytest.mark.parametrize(
    "make", [lambda m: sk.LIF(0.9, recurrent=m), lambda m: sk.Recurrent(sk.LI(0.9), m)]
)
def test_a_recurrent_synapse_is_tried_too(make):
    with pytest.raises(ValueError, match=r"\(Own\) keeps a state"):
        sk.Sequential(make(Own(leaky)))(torch.rand(5, 2, 4))


def test_memory_outside_the_neurons_runs_at_once_but_not_in_pieces():
    layer = Own(lambda m, x: m.neuron(m.gru(x)[0]), gru=nn.GRU(4, 4), neuron=sk.LI(0.9))
    net, x = sk.Sequential(layer), torch.rand(5, 2, 4)
    first = net.run(x)
    assert torch.equal(first.output, layer(x))
    with pytest.raises(ValueError, match="remembers earlier steps outside its state"):
        net.step(x[0], first.state)


ACCEPTED = {
    "softmax": lambda: nn.Softmax(1),
    "block": lambda: nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout()),
    "poisson": lambda: Own(lambda _, x: torch.poisson(20 * x)),
    "bernoulli": lambda: Own(lambda _, x: torch.bernoulli(x)),
    "numpy noise": lambda: Own(lambda _, x: x + torch.tensor(np.random.rand(*x.shape)).float()),
    "python noise": lambda: Own(lambda _, x: x + random.random()),
    "own generator": lambda: Own(
        lambda m, x: x + torch.rand(x.shape, generator=m.generator), generator=torch.Generator()
    ),
    "counting": lambda: Own(counting),
    "spectral norm": lambda: nn.Sequential(nn.utils.spectral_norm(nn.Linear(4, 4))),
    "per sample": lambda: Own(
        lambda m, x: m.lstm(x[..., None])[0][:, -1], lstm=nn.LSTM(1, 4, batch_first=True)
    ),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_the_trial_of_a_harmless_layer_leaves_no_trace(name):
    def outcome(call):
        torch.manual_seed(0), np.random.seed(0), random.seed(0)
        layer, seen = ACCEPTED[name](), []
        layer.register_forward_hook(lambda *_: seen.append(1))
        output = call(layer, torch.rand(5, 3, 4))
        return output, len(seen), getattr(layer, "memory", 0), layer.state_dict()

    right = outcome(lambda layer, x: layer(x.flatten(0, 1)).unflatten(0, (5, 3)))
    torch.testing.assert_close(outcome(lambda layer, x: sk.Sequential(layer)(x)), right)


def test_a_users_temporal_layer_is_tried_too():
    with pytest.raises(ValueError, match=r"\(Centred\) mixes"):
        sk.Sequential(Centred())(torch.rand(5, 2, 4))


def test_what_a_layer_notes_prints_draws_or_writes_happens_once(capsys, tmp_path):
    seen, generator, path = [], np.random.default_rng(0), str(tmp_path / "log")

    def noting(_, x):
        print("called")
        seen.append(generator.poisson(x.numpy()))
        return x + torch.tensor(seen[-1])

    def writing(_, x):
        with open(path, "a") as file:
            file.write("called")
        return x

    x = torch.rand(5, 3, 4)
    sk.Sequential(Own(noting), Own(writing))(x)
    assert np.array_equal(seen, [np.random.default_rng(0).poisson(x.flatten(0, 1).numpy())])
    assert (capsys.readouterr().out, (tmp_path / "log").read_text()) == ("called\n", "called")


def test_a_layer_that_holds_part_of_a_graph_is_still_tried():
    def remembering(self, x):
        self.past.append(x.mean(0))
        return x + sum(self.past)

    layer, x = Own(remembering, past=[]), torch.rand(5, 3, 4, requires_grad=True)
    layer(x[0])
    with pytest.raises(ValueError, match="keeps a state"):
        sk.Sequential(layer)(x)


def test_a_layer_is_tried_only_once(monkeypatch):
    net = sk.Sequential(nn.Softmax(1))
    right = net(torch.ones(5, 3, 4))
    monkeypatch.delattr(trial, "_Trial")
    assert torch.equal(net(torch.ones(2, 3, 4)), right[:2])


@pytest.mark.parametrize("seed", range(8))
def test_noise_is_not_taken_for_mixing_nor_a_maximum_overlooked(seed):
    torch.manual_seed(seed)
    x = (1 + seed % 4) * torch.rand(5, 3, 2, 4)
    sk.Sequential(Own(lambda _, x: torch.poisson(x)))(x)
    with pytest.raises(ValueError, match="mixes samples"):
        sk.Sequential(Own(lambda _, x: x / x.max()))(x)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_layer_in_torchscript_runs():
    layer, x = nn.Linear(4, 4), torch.rand(5, 3, 4)
    torch.testing.assert_close(sk.Sequential(torch.jit.script(layer))(x), layer(x))


def test_a_buffer_that_is_not_a_number_is_not_taken_for_a_change():
    class Masking(nn.Module):
        def forward(self, x):
            return torch.where(self.fill.isnan(), x, self.fill)

    layer, x = Masking(), torch.rand(5, 2, 3)
    layer.register_buffer("fill", torch.tensor(torch.nan).expand(3))
    assert torch.equal(sk.Sequential(layer)(x), x)
