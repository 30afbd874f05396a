"""The kernels are checked once on each device. A failure gives one warning and the loop."""

import sys
import warnings

import pytest
import torch

import snnkit as sk
from snnkit import backends
from snnkit.backends import triton, verification


@pytest.fixture(autouse=True)
def _first_use_on_a_gpu(device, monkeypatch):
    """Forget earlier checks, and let the interpreter's tensors pick the back end as CUDA's do."""
    monkeypatch.setitem(backends._USUAL, device, "triton")
    for name, fresh in (("verdicts", {}), ("warned", set()), ("failures", {})):
        monkeypatch.setattr(verification, name, fresh)
    triton.kernel_of.cache_clear()


@pytest.mark.parametrize("context", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_sound_kernel_is_checked_once_and_silently(device, monkeypatch, context):
    launched, launch = [], triton._launch

    def note(layer, fields, *more):
        name = "backward" if more else "forward"
        launched.append((name, len(layer.x) != layer.steps, fields[0] is not None))
        launch(layer, fields, *more)

    monkeypatch.setattr(triton, "_launch", note)
    neuron, x = sk.LIF(0.9).to(device), torch.rand(5, 2, 3, device=device)
    random_state = torch.get_rng_state()
    with warnings.catch_warnings(), context():
        warnings.simplefilter("error", RuntimeWarning)
        neuron(x)
        neuron(x)
    assert [name for name, *_ in launched] == ["forward", "backward"] * 4 + ["forward"] * 2
    assert len({(held, records) for _, held, records in launched[:8:2]}) == 4
    assert backends.default_name(device) == "triton"
    assert torch.equal(torch.get_rng_state(), random_state)


def a_membrane_rounds_differently(monkeypatch, forward=triton.forward):
    def wrong(*arguments, **keywords):
        membrane, *others = forward(*arguments, **keywords)
        return membrane.nextafter(membrane + 1), *others

    monkeypatch.setattr(triton, "forward", wrong)


def a_gradient_is_wrong(monkeypatch, backward=triton.backward):
    def wrong(*arguments):
        first, *others = backward(*arguments)
        return first * 1.01, *others

    monkeypatch.setattr(triton, "backward", wrong)


def only_a_held_input_goes_wrong(monkeypatch, backward=triton.backward):
    def wrong(layer, *arguments):
        first, *others = backward(layer, *arguments)
        return first * (1.01 if len(layer.x) != layer.steps else 1), *others

    monkeypatch.setattr(triton, "backward", wrong)


def only_the_output_alone_goes_wrong(monkeypatch, forward=triton.forward):
    def wrong(layer, record):
        return [x if record or x is None else 1 - x for x in forward(layer, record)]

    monkeypatch.setattr(triton, "forward", wrong)


def triton_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (a_membrane_rounds_differently, "disagree with the reference loop"),
        (a_gradient_is_wrong, "disagree with the reference loop"),
        (only_a_held_input_goes_wrong, "disagree with the reference loop"),
        (only_the_output_alone_goes_wrong, "disagree with the reference loop"),
        (triton_is_missing, "ModuleNotFoundError"),
    ],
)
def test_a_failure_warns_once_and_falls_back(device, monkeypatch, fault, reason):
    neuron, x = sk.LIF(0.9).to(device), torch.rand(5, 2, 3, device=device)
    with sk.backend("reference"):
        right = neuron(x)
    fault(monkeypatch)
    with pytest.warns(RuntimeWarning, match=reason) as caught:
        assert torch.equal(neuron(x), right) and torch.equal(neuron(x), right)
        assert [sk.explain(neuron, y)[0].backend for y in (x, x.double())] == ["reference"] * 2
    assert [warning.category for warning in caught].count(RuntimeWarning) == 1
    assert backends.default_name(device) == "reference"
    with pytest.raises(RuntimeError, match=reason), sk.backend("triton"):
        pass


def test_what_the_kernels_lack_runs_on_the_loop_unless_they_are_forced(device):
    neuron = sk.LIF(0.9, recurrent=torch.nn.Linear(3, 3)).to(device)
    x = torch.rand(5, 2, 3, device=device)
    assert neuron(x).shape == x.shape
    with pytest.raises(RuntimeError, match="recurrent through a module"), sk.backend("triton"):
        neuron(x)
