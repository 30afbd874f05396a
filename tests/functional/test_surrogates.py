import dataclasses
import math
import pickle

import pytest
import torch
from torch.testing import assert_close

import snnkit as sk
from snnkit import surrogate
from tests.neurons.common import SURROGATES, every_dtype, listed

FORMULAS = {
    surrogate.FastSigmoid(): lambda v: 1 / (1 + abs(v)) ** 2,
    surrogate.FastSigmoid(25): lambda v: 1 / (1 + 25 * abs(v)) ** 2,
    surrogate.ATan(): lambda v: 1 / (1 + (math.pi * v) ** 2),
    surrogate.ATan(5): lambda v: 2.5 / (1 + (math.pi * 2.5 * v) ** 2),
    surrogate.Sigmoid(): lambda v: 1 / math.cosh(2 * v) ** 2,
    surrogate.Sigmoid(25): lambda v: 6.25 / math.cosh(12.5 * v) ** 2,
    surrogate.Triangle(): lambda v: max(0, 1 - abs(v)),
    surrogate.Triangle(2): lambda v: max(0, 1 - abs(v) / 2),
    surrogate.Boxcar(): lambda v: abs(v) < 0.5,
    surrogate.Boxcar(3): lambda v: abs(v) < 1.5,
    surrogate.StraightThrough(): lambda v: 1,
}
every_surrogate = pytest.mark.parametrize("chosen", FORMULAS, ids=repr)


@every_surrogate
def test_the_step_and_the_formula_of_its_gradient(chosen):
    v = (torch.arange(-24, 25, dtype=torch.float64) / 8).requires_grad_()
    spikes = chosen(v)
    assert listed(spikes) == [0] * 25 + [1] * 24
    spikes.backward(torch.full_like(v, 2))
    assert listed(v.grad / 2) == pytest.approx([float(FORMULAS[chosen](x)) for x in listed(v)])
    assert torch.equal(v.grad / 2, chosen.derivative(v))


@every_surrogate
@every_dtype
def test_the_gradient_is_finite_never_negative_and_peaks_at_the_threshold(chosen, dtype):
    sizes = [0, 0.01, 0.45, 1, 3.4, 100, 6e4, torch.finfo(dtype).max]
    v = torch.tensor([sizes, [-size for size in sizes]], dtype=dtype, requires_grad=True)
    spikes = chosen(v)
    spikes.backward(torch.ones_like(v))
    assert spikes.dtype == v.grad.dtype == dtype
    slope = v.grad.double()
    assert slope.isfinite().all() and (slope >= 0).all() and (slope.diff() <= 0).all()
    assert listed(slope[:, 0]) == [FORMULAS[chosen](0)] * 2


@pytest.mark.usefixtures("both_back_ends")
@pytest.mark.parametrize("chosen", [*SURROGATES, surrogate.Custom(torch.cos)])
def test_a_neuron_uses_its_surrogate_however_far_from_threshold(chosen):
    x = torch.tensor([[[-1e30, -100, -3.4, 0.5, 1, 1.25, 100, 1e30]]], requires_grad=True)
    sk.LIF(0.9, surrogate=chosen)(x).sum().backward()
    assert_close(x.grad, chosen.derivative(x - 1))


def test_the_default_is_equation_9():
    assert sk.LIF(0.9).surrogate == sk.CubaLIF(0.5, 0.9).surrogate == surrogate.FastSigmoid(1)


def test_surrogates_are_immutable_values():
    chosen = surrogate.ATan(3)
    assert pickle.loads(pickle.dumps(chosen)) == chosen != surrogate.Sigmoid(3)
    with pytest.raises(dataclasses.FrozenInstanceError):
        chosen.alpha = 1


@pytest.mark.parametrize("kind", [type(chosen) for chosen in SURROGATES[:-1]])
@pytest.mark.parametrize("bad", [0, -1, math.inf, math.nan])
def test_a_bad_parameter_is_refused(kind, bad):
    with pytest.raises(ValueError, match="finite and above 0"):
        kind(bad)


def test_a_bad_custom_derivative_is_refused():
    with pytest.raises(TypeError, match="must be a function"):
        surrogate.Custom(1.0)
    with pytest.raises(ValueError, match="shaped like v"):
        surrogate.Custom(lambda v: 1.0).derivative(torch.ones(3))
