"""A user's layer that sees time, and the calling convention's other edges."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from tests.neurons.common import every_neuron, listed, series
from tests.training.tools import blobs, network


class Previous(sk.Temporal):
    def scan(self, x, state):
        last = torch.zeros_like(x[0]) if state is None else state
        return torch.cat([last[None], x[:-1]]), x[-1]


def test_it_shifts_along_time_and_not_the_batch():
    x = torch.rand(6, 3, 4)
    assert torch.equal(sk.Sequential(Previous())(x)[1:], x[:-1])
    assert listed(sk.Sequential(Previous())(torch.ones(1, 1), steps=3)) == [0, 1, 1]
    assert listed(Previous().run(series(1, 2), torch.full((1, 1), 7.0)).output) == [7, 1]


def test_steps_and_chunks_equal_one_run():
    net, x = sk.Sequential(Previous(), sk.LIF(0.9), sk.Residual(Previous())), torch.rand(9, 3, 4)
    state, outputs = None, []
    for now in x:
        output, state = net.step(now, state)
        state = state.detach().to("cpu")
        outputs.append(output)
    assert torch.equal(torch.stack(outputs), net(x))
    trace = net.run(x)
    assert list(trace.state) == ["0", "1", "2.0"] and list(trace.layers) == ["1"]
    assert trace.membrane is trace.layers["1"].membrane


def test_it_trains():
    *first, last = network()
    net = sk.Sequential(*first, Previous(), last)
    history = sk.fit(net, blobs(), steps=8, epochs=8, batch_size=32, lr=0.02, progress=False)
    assert sk.evaluate(net, blobs()).accuracy > 0.95 and list(history.firing_rates) == ["2", "5"]


def test_a_broken_one_is_told_what_to_write():
    with pytest.raises(NotImplementedError, match=r"must define scan\(self, x, state\)"):
        sk.Temporal()(series(1))
    with pytest.raises(TypeError, match=r"must return \(output, state\)"):
        type("Broken", (sk.Temporal,), {"scan": lambda self, x, state: x})()(series(1))
    with pytest.raises(ValueError, match="needs the time axis"):
        sk.PerStep(Previous())


@pytest.mark.parametrize("layer", [sk.LIF(0.9), sk.Sequential(sk.LIF(0.9), input_shape=[4])])
def test_a_state_in_place_of_steps_points_to_step(layer):
    x = torch.rand(3, 4)
    for state in (torch.zeros(3, 4), layer.step(x)[1]):
        with pytest.raises(TypeError, match=r"layer\.step\(x, state\)"):
            layer(x, state)


@every_neuron
def test_forward_mode_gradients_equal_reverse_mode(make):
    net = sk.Sequential(nn.Linear(4, 4), make(), nn.Linear(4, 2)).double()
    x, direction = 3 * torch.rand(2, 5, 2, 4, dtype=torch.float64)
    right = torch.func.jacrev(net)(x)
    assert right.any()
    assert_close(torch.func.jacfwd(net)(x), right)
    with torch.autograd.forward_ad.dual_level():
        output = net(torch.autograd.forward_ad.make_dual(x, direction))
        tangent = torch.autograd.forward_ad.unpack_dual(output).tangent
    assert_close(tangent, (right * direction).sum((3, 4, 5)))
