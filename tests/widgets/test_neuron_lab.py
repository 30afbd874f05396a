"""The neuron lab and its mathematics, and the stepper on neurons other than LIF."""

import ast
import math
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit import analysis
from snnkit.analysis.tuning import tunables
from snnkit.backends.cpu import cache
from snnkit.widgets import GradientThroughTime, MembraneStepper, NeuronLab
from snnkit.widgets.show_code import fingerprint
from tests.plot.helpers import AdaptiveNeuron
from tests.widgets.driving import check_code, drive, mark, marks


class Pair(NamedTuple):
    v: torch.Tensor
    w: torch.Tensor
    z: torch.Tensor


class Mixed(sk.Neuron):
    """A neuron with a setting of every kind."""

    leak = 0.9

    def __init__(self, width=1):
        super().__init__()
        self.tau = sk.Bounded(20.0, 5, 100)
        self.gain = nn.Parameter(torch.ones(width))
        self.jump = nn.Parameter(torch.tensor(0.05))
        self.threshold, self.current, self._private, self.flag = 1, 0.01, 0.5, True

    def initial_state(self, x):
        return Pair(torch.zeros_like(x), torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x, state):
        w = sk.decay(self.tau) * state.w + self.jump * state.z
        v = self.leak * state.v * (1 - state.z) + self.gain * x + self.current - w
        z = sk.surrogate.ATan()(v - self.threshold)
        return z, Pair(v, w, z)


class Deaf(AdaptiveNeuron):
    def update(self, x, state):
        return super().update(x / 500, state)


@pytest.mark.parametrize(
    "neuron",
    [
        sk.LIF(0.9, learn="beta"),
        sk.LI(0.7),
        sk.CubaLIF(0.5, 0.9),
        sk.AdLIF(2, tau_membrane=[6, 9], tau_adaptation=80, a=0.1, b=0.2),
        sk.ALIF(0.9, 0.98, 0.2, refractory=2),
        sk.Resonator(3),
        sk.Recurrent(Mixed(), nn.Identity()),
    ],
    ids=lambda neuron: type(neuron).__name__,
)
def test_any_neuron_is_drawn_and_left_as_it_was(neuron):
    before = fingerprint(neuron)
    lab = NeuronLab(neuron, steps=40)
    assert "failed" not in lab.text and not lab.text.startswith("0 spikes")
    check_code(lab)
    assert drive(lab) == []
    assert fingerprint(neuron) == before


def test_each_kind_of_setting_gets_a_slider():
    assert tunables(Mixed()) == {
        "tau": (20, 5, 100),
        "gain": (1, 0.05, 5),
        "jump": (0.05, 0, 0.5),
        "threshold": (1, 0, 10),
        "current": (0.01, 0, 0.1),
        "leak": (0.9, 0, 1),
    }
    lab = NeuronLab(Mixed(), steps=20, current=0.25, gain=8, current_=0, leak=0.5, threshold=2.5)
    assert marks(lab, "V")[0].y[:5].tolist() == [0, 0, 2, 3, pytest.approx(1.95)]
    assert "against" not in lab.controls  # z is the spikes, so w is the only choice
    check_code(lab)


def test_a_bounded_setting_keeps_its_range():
    with pytest.raises(ValueError, match="tau must be from 5 to 100"):
        NeuronLab(Mixed(), tau=200)


def test_dt_gives_milliseconds_and_hertz():
    neuron = sk.LIF(1.0, reset="zero")
    lab = NeuronLab(neuron, dt=0.5, steps=80, current=0.3)
    assert lab.text.startswith("18 spikes in 40 ms. Intervals (ms): 2, 2,")
    assert mark(lab, "f–I", "settled").y[9] == pytest.approx(500)  # at a current of 0.3
    lab.set(beta=math.exp(-1 / 10), input="pulses", period=4.2)
    assert "Time constants (ms): beta 5." in lab.text and lab.values["period"] == 4
    assert mark(lab, "Membrane", "input on").x[:3].tolist() == [4, 8, 12]
    assert "in 80 steps" in NeuronLab(neuron, steps=80).text
    with pytest.raises(ValueError, match=r"takes steps of 0\.5 ms"):
        NeuronLab(sk.Izhikevich(), dt=1)


def test_the_sliders_follow_a_neuron_that_a_cell_changed():
    neuron = Mixed()
    lab = NeuronLab(neuron, steps=40, current=0.5, leak=0.8)
    neuron.threshold = 50
    assert lab.text.startswith("0 spikes") and not mark(lab, "f–I", "settled").y.any()
    assert (lab.values["threshold"], lab.values["leak"]) == (50, 0.8)


@pytest.mark.parametrize(
    ("update", "words"),
    [
        (lambda self, x, state: (..., state), "is not finished yet"),
        (lambda self, x, state: 1 / 0, "failed with ZeroDivisionError"),
        (lambda self, x, state: (0 * x, state._replace(voltage=1e9 * state.voltage + x)), "bound"),
    ],
)
def test_a_faulty_neuron_is_described(update, words):
    assert words in NeuronLab(type("Mine", (AdaptiveNeuron,), {"update": update})(), steps=20).text


def test_the_first_interval_and_the_settled_rate():
    rates = analysis.f_i_curve(sk.Izhikevich(), [0.0, 10.0], steps=400)
    at = sk.Izhikevich()(torch.tensor([[10.0]]), steps=400).flatten().nonzero().flatten()
    assert rates.first.tolist() == pytest.approx([0, 1 / int(at[1] - at[0])])
    assert rates.settled.tolist() == pytest.approx([0, 1 / int(at[-1] - at[-2])], rel=0.01)
    assert analysis.f_i_curve(sk.LI(0.5), [3.0], steps=60).settled.item() == pytest.approx(6)


def test_izhikevichs_nullclines_are_a_parabola_and_a_line():
    limits = {"membrane": (-80, 40), "recovery": (-20, 10)}
    curves = analysis.nullclines(sk.Izhikevich(), 3.0, limits)
    v, u = curves["membrane"].T
    assert len(v) > 20 and np.allclose(u, 0.04 * v**2 + 5 * v + 143, atol=0.1)
    v, u = curves["recovery"].T
    assert len(v) > 20 and np.allclose(u, 0.2 * v, atol=1e-3) and v.max() < 0  # beyond, it fires
    with pytest.raises(ValueError, match="two of the fields"):
        analysis.nullclines(sk.Izhikevich(), 3.0, {"membrane": (0, 1), "u": (0, 1)})


@pytest.mark.parametrize("kind", [NeuronLab, MembraneStepper, GradientThroughTime])
def test_a_wide_neuron_of_your_own_never_waits_for_a_compiler(kind, monkeypatch):
    compiled = []
    monkeypatch.setattr(cache, "add", lambda *arguments: compiled.append(arguments))
    assert "failed" not in kind(Mixed(width=128), steps=20).text
    assert not compiled


@pytest.mark.parametrize("neuron", [sk.Izhikevich(), sk.Izhikevich("fast", dt=0.1), Deaf()])
def test_the_stepper_opens_on_an_input_that_fires_the_neuron(neuron):
    stepper = MembraneStepper(neuron)
    assert mark(stepper, type(neuron).__name__, "spike").x.size
    check_code(stepper)


def test_a_long_stepper_has_several_steps_in_a_cell():
    stepper = MembraneStepper(sk.Izhikevich(), steps=400, weight=10, inputs=[5])
    cells = stepper.controls["inputs"].children
    assert len(cells) == 100 and cells[1].value and stepper.values["inputs"] == (5,)
    cells[1].value, cells[2].value = False, True
    assert stepper.values["inputs"] == (8, 9, 10, 11)
    stepper.press("Fill")
    assert len(mark(stepper, "Izhikevich", "spike").x) == 5


def test_kernel_source_is_the_neurons_own_step():
    assert "FIELDS = 3" in analysis.kernel_source(Mixed(4))
    assert "math::exp" not in analysis.kernel_source(sk.LIF(0.9), torch.ones(2, 3, 4).half())
    module = ast.parse(analysis.kernel_source(Mixed(), language="triton"))
    assert "kernel" in {getattr(node, "name", "") for node in module.body}


def test_kernel_source_says_why_there_is_none():
    class Branching(AdaptiveNeuron):
        def update(self, x, state):
            return super().update(x if x.sum() > 0 else -x, state)

    with pytest.raises(ValueError, match=r"Branching has no kernel: at line .*x if x\.sum"):
        analysis.kernel_source(Branching())
    with pytest.raises(ValueError, match="triton"):
        analysis.kernel_source(Mixed(), language="rust")
    with pytest.raises(TypeError, match="got the class Mixed"):
        analysis.kernel_source(Mixed)
