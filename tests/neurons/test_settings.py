"""Decays, thresholds and self-weights: their range, their axis, learning and casting."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from tests.neurons.common import every_dtype, listed

NAMES = ("alpha", "beta", "threshold", "recurrent")


def learning_everything():
    return sk.CubaLIF(0.3, 0.9, threshold=2, recurrent=-0.5, learn=NAMES)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"beta": 1.5}, ValueError, "beta must be from 0 to 1.*1.5"),
        ({"beta": -0.1}, ValueError, "beta must be from 0 to 1"),
        ({"beta": float("nan")}, ValueError, "beta must be from 0 to 1"),
        ({"beta": torch.tensor([0.5, 1.01])}, ValueError, "1.01"),
        ({"beta": 1, "learn": "beta"}, ValueError, "strictly between 0 and 1"),
        ({"beta": 1 - 1e-9, "learn": "beta"}, ValueError, "strictly between 0 and 1"),
        ({"beta": torch.ones(2, 2)}, ValueError, "one per feature or channel"),
        ({"beta": []}, ValueError, "one per feature or channel"),
        ({"beta": "0.9"}, TypeError, "beta must be a number"),
        ({"beta": None}, TypeError, "beta must be a number"),
        ({"beta": nn.Parameter(torch.tensor(0.5))}, TypeError, "learn='beta'"),
        ({"alpha": 2}, ValueError, "alpha must be from 0 to 1"),
        ({"threshold": -1}, ValueError, "threshold must be finite and above 0"),
        ({"threshold": 0}, ValueError, "threshold must be finite and above 0"),
        ({"threshold": 1e39}, ValueError, "threshold must be finite and above 0"),
        ({"recurrent": float("inf")}, ValueError, "recurrent must be finite"),
        ({"recurrent": True}, TypeError, "recurrent must be a number"),
        ({"reset": "soft"}, ValueError, "'subtract', 'zero', 'none'"),
        ({"surrogate": "atan"}, TypeError, r"surrogate.ATan\(\)"),
        ({"learn": "tau"}, ValueError, "'alpha', 'beta', 'threshold'; got 'tau'"),
        ({"learn": "recurrent"}, ValueError, "got 'recurrent'"),
        ({"learn": True}, ValueError, "got True"),
    ],
)
def test_bad_settings_are_refused(keywords, error, message):
    with pytest.raises(error, match=message):
        sk.CubaLIF(**{"alpha": 0.5, "beta": 0.9, **keywords})


@pytest.mark.usefixtures("both_back_ends")
def test_a_setting_acts_along_channels_and_not_width():
    neuron = sk.LI(torch.tensor([0.0, 1.0]))
    assert listed(neuron(torch.ones(1, 2, 2, 2), steps=3)[-1]) == [1, 1, 1, 1, 3, 3, 3, 3]
    with pytest.raises(ValueError, match=r"beta has 2 values.*\[1, 3, 2\]"):
        neuron(torch.ones(1, 3, 2), steps=3)


@pytest.mark.usefixtures("both_back_ends")
def test_every_learned_setting_gets_a_gradient_and_integers_are_numbers():
    neuron = learning_everything()
    neuron(2 * torch.rand(10, 3, 4)).sum().backward()
    assert neuron.learn == NAMES
    assert [bool(p.grad != 0) for p in neuron.parameters()] == [True] * 4
    assert not list(sk.CubaLIF(0.3, 0.9, recurrent=0.1).parameters())


@given(st.floats(-1e4, 1e4))
def test_learned_settings_stay_in_range_with_a_live_gradient(offset):
    neuron = learning_everything()
    for parameter in neuron.parameters():
        nn.init.constant_(parameter, offset)
    assert 0 < neuron.alpha < 1 and 0 < neuron.beta < 1 and neuron.threshold > 0
    sum(getattr(neuron, name) for name in NAMES).backward()
    assert all(0 < parameter.grad < float("inf") for parameter in neuron.parameters())


def test_weight_decay_leaves_settings_at_their_initial_values():
    neuron = learning_everything()
    optimizer = torch.optim.AdamW(neuron.parameters(), lr=0.1, weight_decay=1)
    for parameter in neuron.parameters():
        parameter.grad = torch.zeros_like(parameter)
    for _ in range(10):
        optimizer.step()
    found = torch.stack([getattr(neuron, name) for name in NAMES])
    assert torch.equal(found, torch.tensor([0.3, 0.9, 2, -0.5]))


def test_a_decay_is_recovered_by_gradient_descent():
    x, student = torch.randn(20, 8, 2), sk.LI(torch.tensor([0.5, 0.5]), learn="beta")
    target = sk.LI(torch.tensor([0.2, 0.9]))(x)
    optimizer = torch.optim.Adam(student.parameters(), lr=0.1)
    for _ in range(150):
        optimizer.zero_grad()
        nn.functional.mse_loss(student(x), target).backward()
        optimizer.step()
    assert listed(student.beta) == pytest.approx([0.2, 0.9], abs=0.005)


@every_dtype
@pytest.mark.parametrize("learn", [(), "beta"])
def test_casting_never_narrows_a_decay(dtype, learn):
    net = sk.Sequential(sk.LIF(0.999, threshold=1e4, learn=learn)).to(dtype)
    assert net[0].beta.item() == pytest.approx(0.999, abs=1e-7)
    membrane = net.run(torch.ones(1, 1, dtype=dtype), steps=300).state["0"].membrane
    assert membrane.item() == pytest.approx((1 - 0.999**300) / 0.001, rel=1e-4)
    assert net.double()[0].beta.item() == 0.999


@pytest.mark.parametrize("learn", [(), "beta"])
def test_beta_reads_and_assigns_the_effective_value(learn):
    neuron = sk.LI(0.9, learn=learn)
    parameters = list(neuron.parameters())
    for parameter in parameters:
        nn.init.constant_(parameter, 3)
    neuron.beta = 0.5
    assert neuron.beta == 0.5
    assert listed(neuron(torch.ones(1, 1), steps=2)) == [1, 1.5]
    assert list(map(id, neuron.parameters())) == list(map(id, parameters))  # optimisers go on
    with pytest.raises(ValueError, match="beta must be"):
        neuron.beta = 1.5
    assert neuron.beta == 0.5


def test_a_setting_is_a_copy_of_the_tensor_given():
    beta = torch.tensor([0.5, 0.25], dtype=torch.float64)
    neuron = sk.LIF(beta)
    beta.zero_()
    assert listed(neuron.beta) == [0.5, 0.25]


def test_a_state_dict_carries_fixed_and_learned_values():
    trained = sk.LIF(0.7, threshold=0.4, learn="beta")
    nn.init.constant_(next(trained.parameters()), 0.3)
    other = sk.LIF(0.9, learn="beta")
    other.load_state_dict(trained.state_dict())
    assert_close((other.beta, other.threshold), (trained.beta, trained.threshold), rtol=0, atol=0)


def test_printing_shows_the_settings():
    assert repr(sk.LIF(0.9, learn="beta")) == (
        "LIF(beta=0.9, threshold=1, surrogate=FastSigmoid(slope=1.0), reset='subtract', "
        "learn=('beta',))"
    )
