"""`fit` warns of an ordinary layer that mixes samples, and of no other."""

import random
import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import snnkit as sk
from tests.training.tools import QUICK, blobs, network, same_weights, with_dropout


class Apply(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.Sequential(*layers)

    def forward(self, x):
        return self.function(self.layers(x))


def shift():
    return Apply(lambda x: x.roll(1, 0))


def around(layer, at=3):
    layers = list(network())
    return sk.Sequential(*layers[:at], layer, *layers[at:])


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda: around(shift()), r"'3' \(Apply\)"),
        (lambda: around(shift(), at=0), "'0'"),
        (lambda: around(Apply(lambda x: x.roll(-2, 0), nn.Dropout(), nn.BatchNorm1d(32))), "'3'"),
        (lambda: around(Apply(lambda x: x.cumsum(0) + torch.randn_like(x))), "'3'"),
        (lambda: around(Apply(lambda x: x - x.mean(0))), "'3'"),
        (lambda: around(nn.Softmax(0)), r"'3' \(Softmax\)"),
        (lambda: around(nn.Sequential(nn.ReLU(), shift())), r"'3' \(Sequential\)"),
        (lambda: around(sk.Residual(nn.Identity(), shift())), r"'3\.1'"),
        (lambda: Apply(torch.clone, around(sk.PerStep(shift()))), r"'layers\.0\.3\.layer'"),
    ],
)
@pytest.mark.parametrize("batch_size", [1, 16])
def test_a_layer_that_mixes_samples_is_named(build, name, batch_size):
    with pytest.warns(
        sk.TrainingWarning, match=f"Layer {name}.*mixes samples.*sk.Temporal"
    ) as seen:
        trainer = sk.Trainer(build(), blobs(), steps=6, batch_size=batch_size)
    assert trainer.history.warnings == [str(warning.message) for warning in seen]
    assert len(seen) == 1 and seen[0].filename == __file__


def test_in_sequences_and_pruned_networks_too_and_once_in_a_resumed_run(tmp_path):
    net, data = around(shift()), (torch.rand(8, 5, 6), torch.arange(8) % 3)
    prune.l1_unstructured(net[1], "weight", 0.5)
    with pytest.warns(sk.TrainingWarning, match="mixes samples"):
        sk.Trainer(net, data).save(tmp_path / "run")
    assert len(sk.Trainer(net, data, resume=tmp_path / "run").history.warnings) == 1


@pytest.mark.parametrize(
    "layer",
    [
        nn.BatchNorm1d(32, track_running_stats=False),
        nn.Softmax(1),
        Apply(torch.clone, nn.BatchNorm1d(32), nn.Dropout()),
        Apply(torch.clone, nn.BatchNorm1d(32, track_running_stats=False)),
        Apply(lambda x: nn.functional.dropout(x, training=True)),
        Apply(lambda x: x + torch.randn_like(x)),
        Apply(lambda x: torch.poisson(x + 1)),
        Apply(lambda x: x + torch.tensor(np.random.rand(*x.shape)).float()),
        Apply(lambda x: x * random.random()),
        Apply(lambda x: x.mul_(2)),
        Apply(lambda x: x.unflatten(0, (6, -1)).roll(1, 0).flatten(0, 1)),  # along time, rightly
        Apply(lambda x: x.roll(1, 0), sk.LIF(0.9)),  # with a neuron, it gets the sequence
    ],
)
def test_no_false_alarm(layer):
    assert sk.Trainer(around(layer), blobs(), steps=6).history.warnings == []


def test_a_network_that_cannot_be_copied_trains_all_the_same():
    layer = Apply(torch.clone)
    layer.lock = threading.Lock()
    net, plain = around(layer), around(nn.Identity())
    assert sk.fit(net, blobs(), **QUICK).loss == pytest.approx(sk.fit(plain, blobs(), **QUICK).loss)


def test_the_check_changes_no_weight_buffer_attribute_or_random_stream():
    class Restless(nn.Module):
        def __init__(self):
            super().__init__()
            self.calls = 0
            self.register_buffer("total", torch.zeros(()))

        def forward(self, x):
            self.calls += 1
            self.total += random.random() + np.random.rand() + torch.rand(())
            return x

    def streams():
        return random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()

    net, twin = (sk.Sequential(with_dropout(), Restless()) for _ in range(2))
    before = streams()
    sk.Trainer(net, blobs(), steps=6, encode="rate")
    assert streams() == before and same_weights(net, twin) and net[1].calls == 0
    assert all(module.training for module in net.modules())
