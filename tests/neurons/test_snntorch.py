"""snnTorch as an independent oracle, wherever its equations are the same as ours."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from tests.tools import require_module

snn = require_module("snntorch")
their_surrogates = require_module("snntorch.surrogate")
their_losses = require_module("snntorch.functional")

pytestmark = pytest.mark.usefixtures("both_back_ends")
every_surrogate = pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (sk.surrogate.FastSigmoid(1), their_surrogates.fast_sigmoid(1)),
        (sk.surrogate.FastSigmoid(25), their_surrogates.fast_sigmoid(25)),
        (sk.surrogate.ATan(2), their_surrogates.atan(2)),
        (sk.surrogate.Sigmoid(4), their_surrogates.sigmoid(4)),
        (sk.surrogate.StraightThrough(), their_surrogates.straight_through_estimator()),
    ],
    ids=["equation-9", "fast-sigmoid", "atan", "sigmoid", "straight-through"],
)


def compare(ours, theirs, states, our_parameters=(), their_parameters=()):
    """Check spikes, membranes and the input's gradient. Return the parameters' gradients."""
    x = (0.25 + 0.5 * torch.randn(25, 3, 8)).requires_grad_()
    state, outputs = [torch.zeros(3, 8) for _ in range(states)], []
    for now in x:
        spikes, *_ = returned = theirs(now, *state)
        state = returned[-states:]
        outputs.append((spikes, state[-1]))
    spikes, membrane = map(torch.stack, zip(*outputs))
    trace = ours.run(x)
    assert 0.02 < spikes.mean() < 0.9
    assert torch.equal(trace.spikes, spikes)
    assert_close(trace.membrane, membrane)

    arriving = torch.randn(2, *x.shape).unbind()
    found = torch.autograd.grad((trace.spikes, trace.membrane), (x, *our_parameters), arriving)
    right = torch.autograd.grad((spikes, membrane), (x, *their_parameters), arriving)
    assert_close(found[0], right[0], rtol=1e-4, atol=1e-4)
    return found[1:], right[1:]


@every_surrogate
@pytest.mark.parametrize("reset", ["subtract", "zero", "none"])
def test_leaky(ours, theirs, reset):
    oracle = snn.Leaky(0.9, threshold=0.8, spike_grad=theirs, reset_mechanism=reset)
    compare(sk.LIF(0.9, threshold=0.8, surrogate=ours, reset=reset), oracle, states=1)


@every_surrogate
@pytest.mark.parametrize("reset", ["subtract", "none"])  # snnTorch's zero reset drops the drive
def test_synaptic(ours, theirs, reset):
    oracle = snn.Synaptic(0.5, 0.8, spike_grad=theirs, reset_mechanism=reset)
    compare(sk.CubaLIF(0.5, 0.8, surrogate=ours, reset=reset), oracle, states=2)


@every_surrogate
def test_rleaky_with_a_self_weight(ours, theirs):
    weight = torch.linspace(-0.4, 0.1, 8)
    oracle = snn.RLeaky(0.9, V=weight.clone(), all_to_all=False, spike_grad=theirs)
    neuron = sk.LIF(0.9, recurrent=weight, surrogate=ours, learn="recurrent")
    found, right = compare(neuron, oracle, 2, neuron.parameters(), oracle.parameters())
    assert_close(found, right, rtol=1e-4, atol=1e-4)


@every_surrogate
def test_rleaky_all_to_all(ours, theirs):
    oracle = snn.RLeaky(0.9, linear_features=8, spike_grad=theirs)
    neuron = sk.LIF(0.9, recurrent=oracle.recurrent, surrogate=ours)
    found, right = compare(neuron, oracle, 2, neuron.parameters(), oracle.parameters())
    assert len(found) == 2
    assert_close(found, right, rtol=1e-4, atol=1e-3)


def test_learned_decay_and_threshold():
    beta, threshold = torch.linspace(0.5, 0.95, 8), torch.linspace(0.6, 1.3, 8)
    oracle = snn.Leaky(beta.clone(), threshold.clone(), learn_beta=True, learn_threshold=True)
    neuron = sk.LIF(
        beta, threshold=threshold, surrogate=sk.surrogate.ATan(), learn=("beta", "threshold")
    )
    offsets = list(neuron.parameters())
    found, right = compare(neuron, oracle, 1, offsets, (oracle.beta, oracle.threshold))
    # Ours are learned through a map that keeps them in range: apply its chain rule to theirs.
    mapped = torch.autograd.grad((neuron.beta, neuron.threshold), offsets, right)
    assert_close(found, mapped, rtol=1e-4, atol=1e-4)


def test_a_trained_step_of_a_whole_network():
    first, second = nn.Linear(20, 30), nn.Linear(30, 10)
    x, labels = 4 * torch.randn(6, 20), torch.tensor([0, 1, 2, 3, 4, 0])
    for parameter in (*first.parameters(), *second.parameters(), x):
        parameter.data = (parameter.data * 64).round() / 64  # so that sums are exact in any order
    atan = sk.surrogate.ATan()
    net = sk.Sequential(first, sk.LIF(0.9, surrogate=atan), second, sk.LIF(0.9, surrogate=atan))
    ours = sk.losses.count_cross_entropy(net(x, steps=25), labels, classes=5, scale=1)

    hidden, output, spikes = snn.Leaky(0.9), snn.Leaky(0.9), []
    for _ in range(25):
        spikes.append(output(second(hidden(first(x))[0]))[0])
    loss = their_losses.ce_count_loss(population_code=True, num_classes=5)
    theirs = loss(torch.stack(spikes), labels)

    assert_close(ours, theirs)
    weights = list(net.parameters())
    found, right = torch.autograd.grad(ours, weights), torch.autograd.grad(theirs, weights)
    assert_close(found, right, rtol=1e-4, atol=1e-4)


def test_losses():
    spikes, labels = (torch.rand(10, 7, 3) < 0.4).float(), torch.randint(3, (7,))
    ours = sk.losses.rate_cross_entropy(spikes, labels, classes=3)
    assert_close(ours, their_losses.ce_rate_loss()(spikes, labels).squeeze())
    ours = sk.losses.count_mse(spikes, labels, classes=3, correct_rate=0.8, incorrect_rate=0.2)
    assert_close(ours, their_losses.mse_count_loss(0.8, 0.2)(spikes, labels).squeeze())
