"""The equations, the calling convention and odd input."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import snnkit as sk
from tests.neurons.common import RESETS, every_dtype, every_neuron, listed, series

pytestmark = pytest.mark.usefixtures("both_back_ends")


@pytest.mark.parametrize(
    ("reset", "membrane", "spikes"),
    [
        ("subtract", [2.5, 1.5, 0.5], [1, 1, 0]),
        ("zero", [2.5, 0, 0], [1, 0, 0]),
        ("none", [2.5, 2.5, 2.5], [1, 1, 1]),
    ],
)
@pytest.mark.parametrize("make", [lambda: sk.LIF(1), lambda: sk.CubaLIF(0, 1)])
def test_each_reset_has_one_equation_and_can_be_changed(make, reset, membrane, spikes):
    neuron = make()
    neuron.reset = reset
    trace = neuron.run(series(2.5, 0, 0))
    assert (listed(trace.membrane), listed(trace.spikes)) == (membrane, spikes)


@pytest.mark.parametrize("reset", RESETS)
@pytest.mark.parametrize("alpha", [None, 0.6])
@pytest.mark.parametrize("through_a_module", [False, True])
def test_the_equations_in_plain_numbers(reset, alpha, through_a_module):
    recurrent = -0.25
    if through_a_module:
        recurrent = nn.Linear(1, 1, bias=False)
        nn.init.constant_(recurrent.weight, -0.25)
    keywords = {"threshold": 0.7, "reset": reset, "recurrent": recurrent}
    neuron = sk.LIF(0.8, **keywords) if alpha is None else sk.CubaLIF(alpha, 0.8, **keywords)
    x = 0.3 + 0.5 * torch.randn(40, 1, 1, dtype=torch.float64)
    u = i = z = 0.0
    right = []
    for now in listed(x):
        i = (alpha or 0) * i + now - 0.25 * z
        u = 0.8 * u * (1 - z * (reset == "zero")) + i - 0.7 * z * (reset == "subtract")
        z = float(u > 0.7)
        right += [u, i, z]
    trace = neuron.run(x)
    found = torch.cat([trace.membrane, trace.current, trace.spikes], 2)
    assert listed(found) == pytest.approx(right, abs=1e-12)
    assert 0 < trace.spikes.mean() < 1


def test_reaching_the_threshold_is_not_enough():
    assert listed(sk.LIF(0)(series(1, 1.0000001))) == [0, 1]


@pytest.mark.parametrize(("detach", "right"), [(True, 0.5), (False, 0.5 - 1 / 1.5**2)])
def test_the_gradient_through_the_reset(detach, right):
    x = series(1.5, 0).requires_grad_()
    sk.LIF(0.5, detach_reset=detach).run(x).membrane[1].sum().backward()
    assert x.grad[0].item() == pytest.approx(right, abs=1e-6)


def test_the_integrator_gives_its_membrane_and_a_true_gradient():
    neuron = sk.LI(0.5)
    trace = neuron.run(series(4, 0, 1))
    assert listed(trace.output) == listed(trace.membrane) == [4, 2, 2]
    assert trace.spikes is None and trace.state.spikes is None
    assert torch.autograd.gradcheck(neuron, torch.randn(4, 2, 3).double().requires_grad_())


def test_a_sequence_is_integrated_and_the_next_call_starts_at_rest():
    neuron = sk.LIF(0.9)
    assert listed(neuron(series(0.6, 0.6, 0.6, 0.6))) == [0, 1, 0, 1]
    assert [neuron(series(0.6)).item() for _ in range(2)] == [0, 0]
    assert [neuron.step(torch.tensor([[0.6]]))[0].item() for _ in range(2)] == [0, 0]


@every_neuron
def test_a_held_input_is_its_expansion(make):
    neuron, x = make(), torch.rand(3, 4, requires_grad=True)
    held, expanded = neuron(x, steps=6), neuron(x.expand(6, 3, 4))
    assert torch.equal(held, expanded)
    assert torch.equal(held, neuron.run(x, steps=6).output)
    arriving = torch.randn_like(held)
    assert_close(torch.autograd.grad(held, x, arriving), torch.autograd.grad(expanded, x, arriving))


@every_neuron
@every_dtype
def test_output_keeps_the_dtype_and_state_is_at_least_float32(make, dtype):
    neuron, x = make(), torch.rand(30, 3, 4).to(dtype).requires_grad_()
    wide = torch.float64 if dtype == torch.float64 else torch.float32
    trace, right = neuron.run(x), neuron.run(x.to(wide))
    assert trace.output.dtype == dtype and torch.equal(trace.output, right.output.to(dtype))
    assert trace.membrane.dtype == trace.state.membrane.dtype == wide
    assert torch.equal(trace.membrane, right.membrane)
    (gradient,) = torch.autograd.grad(trace.output.sum(), x)
    assert gradient.dtype == dtype
    assert_close(gradient, torch.autograd.grad(right.output.sum(), x)[0])


@every_neuron
def test_the_input_is_left_alone(make):
    x = 2 * torch.rand(5, 3, 4)
    before = x.clone()
    make()(x).zero_()
    assert torch.equal(x, before)


@every_neuron
@pytest.mark.parametrize(
    ("shape", "steps", "error", "message"),
    [
        ((3, 4), None, ValueError, r"\[3, 4\].*steps=25"),
        ((4,), 5, ValueError, "batch axis"),
        ((0, 3, 4), None, ValueError, "at least one time step"),
        ((3, 4), 0, ValueError, "steps must be at least 1"),
        ((3, 4), 2.5, TypeError, "steps must be a whole number"),
        ((3, 4), True, TypeError, "steps must be a whole number"),
    ],
)
def test_a_missing_or_empty_time_axis_is_refused(make, shape, steps, error, message):
    with pytest.raises(error, match=message):
        make()(torch.ones(shape), steps=steps)


@every_neuron
def test_an_empty_batch_gives_an_empty_output(make):
    x = torch.ones(5, 0, 4, requires_grad=True)
    make()(x).sum().backward()
    assert x.grad.shape == (5, 0, 4)


@every_neuron
@pytest.mark.parametrize("bad", [float("nan"), float("inf"), -float("inf")])
def test_values_that_are_not_finite_are_refused(make, bad):
    x = torch.rand(5, 3, 4)
    x[2, 1, 3] = bad
    with pytest.raises(sk.NonFiniteError, match="1 of its 60 values"):
        make()(x)


def test_finite_values_whose_sum_overflows_are_accepted():
    assert listed(sk.LIF(0)(series(3e38, 3e38))) == [1, 1]


@every_neuron
@pytest.mark.parametrize("convert", [torch.Tensor.bool, torch.Tensor.long, torch.Tensor.to_sparse])
def test_boolean_integer_and_sparse_spikes_are_converted(make, convert):
    neuron, x = make(), torch.rand(6, 3, 4).round()
    assert_close(neuron(convert(x)), neuron(x), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (torch.ones(2, 2, 2, dtype=torch.uint8), "x / 255"),
        (torch.ones(2, 2, 2, dtype=torch.complex64), "real floating-point"),
        (torch.ones(2, 2, 2).numpy(), "torch.as_tensor"),
    ],
)
def test_other_inputs_are_refused_with_a_remedy(x, message):
    with pytest.raises(TypeError, match=message):
        sk.LIF(0.9)(x)


@every_neuron
def test_off_the_cpu_only_shapes_are_looked_at(make):
    # Reading a value of a meta tensor is an error, as it is a stall on a GPU.
    spikes = make().to("meta")(torch.ones(5, 3, 4, device="meta"))
    assert spikes.shape == (5, 3, 4)


def test_a_recurrent_module_must_be_ordinary_and_keep_the_shape():
    with pytest.raises(ValueError, match="contains a neuron"):
        sk.LIF(0.9, recurrent=nn.Sequential(nn.Linear(4, 4), sk.LIF(0.9)))
    with pytest.raises(ValueError, match=r"\[3, 4\].*\[3, 1\]"):
        sk.LIF(0.9, recurrent=nn.Linear(4, 1))(torch.rand(5, 3, 4))
