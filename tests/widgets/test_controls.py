"""What a control shows is what its widget uses."""

import functools

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell

import snnkit as sk
from snnkit.widgets import Slider
from tests.widgets.driving import check_code, mark, page, play, tick, words


def type_into(control, text):
    control.box.set_state({"value": text})


@pytest.mark.parametrize(
    ("kind", "name", "text", "value"),
    [
        ("TrainingStudio", "lr", "0.0042", 0.0042),
        ("TrainingStudio", "scale", " 4e1 ", 40),
        ("SurrogateComparison", "slope", "25", 25),
        ("EncoderExplorer", "add_energy", "4.65", 4.65),
        ("SparsityExplorer", "density", "2.5%", 0.025),
        ("MembraneStepper", "weight", "−0.123", -0.123),
        ("InsideAnIPU", "steps", "1,000", 1000),
        ("InsideAnIPU", "width", "2e3", 2000),
        ("InsideAnIPU", "width", "1005", 1005),
    ],
)
def test_a_typed_number_is_used_and_shown(kind, name, text, value):
    widget = getattr(sk.widgets, kind)()
    control = widget.controls[name]
    type_into(control, text)
    assert widget.values[name] == float(control.box.value) == value
    assert repr(value) in widget.code()
    distances = [abs(stop - value) for stop in control.stops({})]
    assert distances[control.handle.value] == min(distances)


@pytest.mark.parametrize("text", ["", "fast", "0,5", "nan", "1.5", "<b>"])
def test_a_mistyped_number_is_explained_and_taken_back(text, failures):
    widget = sk.widgets.MembraneStepper()
    type_into(widget.controls["beta"], text)
    assert widget.values["beta"] == float(widget.controls["beta"].box.value) == 0.8
    assert "beta must be a number from 0 to 1, got" in words(widget) and "<b>" not in page(widget)
    type_into(widget.controls["beta"], "0.8")
    assert widget.error is None and "must be" not in words(widget)
    failures.clear()


def test_sliding_reaches_the_price_that_lesson_3_asks_for():
    widget = sk.widgets.EncoderExplorer()
    control = widget.controls["add_energy"]
    control.handle.set_state({"value": control.stops({}).index(4.6)})
    assert widget.values["add_energy"] == widget.values["mac_energy"] == 4.6
    assert control.box.value == "4.6"


def test_a_slider_has_round_stops_that_reach_its_ends():
    stops = Slider("θ", 0.905, 0.1, 2.0).stops({})
    assert stops == sorted([0.905, *(n / 100 for n in range(10, 201))])
    assert len(Slider("v", 0.8, -2e6, 2e6).stops({})) < 1000


@pytest.mark.parametrize("code", ["rate", "latency", "direct"])
def test_the_code_menu_leaves_a_students_encoder_alone(code):
    widget = sk.widgets.EncoderExplorer(encoder=lambda x, n: sk.analysis.encoded(x, n, code))
    results = set()
    for chosen in ("rate", "latency", "direct"):
        widget.set(encoding=chosen)
        ours, yours = (line.partition(", ")[2] for line in widget.text.splitlines()[:2])
        dots = (mark(widget, title, "yours").y.item() for title in ("What is", "What it"))
        results.add((yours, *dots))
        assert yours.startswith(ours) == (chosen == code)
    assert len(results) == 1


def silence(net):
    with torch.no_grad():
        net[1].weight.zero_(), net[1].bias.zero_()


def raise_threshold(net):
    net[2].threshold = 1000.0


def replace_layer(net):
    net[2] = sk.CubaLIF(0.5, 0.9, threshold=1000.0)


@pytest.mark.parametrize("change", [silence, raise_threshold, replace_layer])
def test_the_inspector_follows_a_network_that_another_cell_changes(change):
    shell = InteractiveShell.instance()
    try:
        net = sk.models.dsnn(16, seed=0)
        widget = sk.widgets.NetworkInspector(net, layer="2", steps=10)
        assert "fires on 0.0% of steps" not in words(widget)
        shell.user_ns.update(net=net, change=change)
        shell.run_cell("change(net)")
        assert "fires on 0.0% of steps" in words(widget)
        widget.close()
        shell.run_cell("net[2].threshold = 0.01")
        assert "fires on 0.0% of steps" in words(widget)  # a closed one no longer does
    finally:
        InteractiveShell.clear_instance()


def test_a_script_gets_the_view_of_the_network_or_neuron_as_it_is_now():
    net, neuron = sk.models.dsnn(16, seed=0), sk.LIF([0.5, 0.5])
    inspector = sk.widgets.NetworkInspector(net, layer="2", steps=10)
    gradients = sk.widgets.GradientThroughTime(neuron, steps=3)
    silence(net)
    neuron.beta = [0.1, 0.1]
    assert "fires on 0.0% of steps" in inspector.text and "0.01 at step 0" in gradients.text
    check_code(inspector)


@pytest.mark.parametrize("name", ["MembraneStepper", "GradientThroughTime", "NeuronLab"])
def test_the_controls_follow_a_setting_that_a_cell_changes(name):
    kind, neuron = getattr(sk.widgets, name), sk.LIF(0.9, recurrent=0.2)
    widget = kind(neuron)
    neuron.beta, neuron.threshold, neuron.recurrent = 0.5, 0.05, -3.0
    assert widget.text == kind(neuron, **widget.values).text and widget.values["beta"] == 0.5
    if name == "MembraneStepper":
        assert (widget.values["threshold"], widget.values["v"]) == (0.05, -3)
    widget.set(beta=0.7)  # the slider still has the last word
    widget.refresh()
    assert widget.values["beta"] == 0.7


def test_a_students_function_gets_the_neurons_own_beta_even_if_it_is_learned():
    neuron = sk.LIF(0.9, threshold=1.2, learn=["beta", "threshold"])

    def update(u, x, z, beta, threshold):
        return beta * u + x - threshold * z

    def gradient(beta, lag):
        return beta**lag

    assert "matches the reference" in sk.widgets.MembraneStepper(neuron, update=update).text
    through_time = functools.partial(sk.widgets.GradientThroughTime, gradient=gradient, drive=0)
    assert "matches autograd" in through_time(neuron).text
    assert "This neuron has no beta" in through_time(sk.Izhikevich()).text


def test_a_reloaded_page_finds_play_off():
    widget = sk.widgets.MembraneStepper()
    play(widget)
    tick(widget)
    assert widget.playing
    state = widget.buttons["Play"].get_state()  # what a new page asks for
    assert not (state.get("playing") or state.get("_playing") or widget.playing)


def test_a_double_click_measures_once_and_a_later_click_again(monkeypatch):
    now, points = [100.0], []

    def measure(sweep, point):
        points.append(point)
        now[0] += 5
        return {"seconds": 0.25, "dropped": 0.5}

    monkeypatch.setattr("snnkit.bench.measure.sparsity", measure)
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    button = sk.widgets.SparsityExplorer().buttons["Measure here"]
    button.click()
    once = len(points)
    button.click()
    assert len(points) == once > 0
    now[0] += 2
    button.click()
    assert len(points) == 2 * once


def test_a_double_click_pins_once():
    studio = sk.widgets.TrainingStudio()
    studio.step()
    studio.buttons["Pin"].click()
    studio.buttons["Pin"].click()
    assert "Pin 1" in studio.text and "Pin 2" not in studio.text


def test_the_controls_stand_still_during_a_measurement_and_its_button_keeps_the_focus(monkeypatch):
    widget, seen = sk.widgets.SparsityExplorer(), []
    parts = widget.controls["density"].handle, widget.buttons["Measure here"]

    def measure(sweep, point):
        seen.append([part.disabled for part in parts])
        return {"seconds": 0.25, "dropped": 0.5}

    monkeypatch.setattr("snnkit.bench.measure.sparsity", measure)
    widget.press("Measure here")
    assert seen[0] == [True, False] and not parts[0].disabled
