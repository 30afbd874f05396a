"""A user's subclass of `Neuron` works wherever the built-in neurons do."""

import pytest
import torch
from torch.testing import assert_close

import snnkit as sk
from tests.neurons.common import AdaptiveLIF, listed, series


def test_an_adaptive_threshold_slows_firing_and_is_recorded():
    trace = AdaptiveLIF().run(torch.tensor([[0.5]]), steps=60)
    intervals = trace.spikes.flatten().nonzero().flatten().diff()
    assert intervals[-1] > intervals[0]
    assert list(trace.fields) == ["membrane", "adaptation", "spikes"]
    assert_close(trace.adaptation[1:], 0.95 * trace.adaptation[:-1] + trace.spikes[:-1])
    assert trace.current is None


def test_without_adaptation_it_is_lif():
    x = torch.rand(20, 3, 4, requires_grad=True)
    ours, right = AdaptiveLIF(strength=0.0)(x), sk.LIF(0.9)(x)
    assert torch.equal(ours, right)
    assert_close(torch.autograd.grad(ours.sum(), x), torch.autograd.grad(right.sum(), x))


def test_it_trains_in_a_model():
    labels = torch.arange(96) % 3
    x = torch.eye(3)[labels].repeat(1, 4) + 0.1 * torch.rand(96, 12)
    data = torch.utils.data.TensorDataset(x, labels)
    net = sk.models.dsnn(32, input_shape=(12,), classes=3, neuron=AdaptiveLIF(), seed=0)
    sk.fit(net, data, steps=10, classes=3, epochs=10, batch_size=32, lr=0.02)
    assert sk.evaluate(net, data, steps=10, classes=3).accuracy > 0.95
    assert net[2].strength != 0.5


def test_a_subclass_of_lif_gets_its_own_equations_and_not_the_kernel():
    class Doubled(sk.LIF):
        def update(self, x, state):
            return super().update(2 * x, state)

    assert listed(Doubled(0)(series(0.6, 0.4))) == [1, 0]


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ({"update": sk.Neuron.update}, NotImplementedError, "Broken must define update"),
        ({"initial_state": sk.Neuron.initial_state}, NotImplementedError, "define initial_state"),
        ({"initial_state": lambda self, x: x}, TypeError, "must return a named tuple"),
        ({"update": lambda self, x, state: x}, TypeError, r"must return \(output, state\)"),
    ],
)
def test_a_broken_subclass_is_told_what_to_write(members, error, message):
    with pytest.raises(error, match=message):
        type("Broken", (AdaptiveLIF,), members)()(series(1, 1))
