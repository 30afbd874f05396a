"""`explore`, and what every widget gets from it."""

import functools
import threading

import ipywidgets
import matplotlib.pyplot as plt
import plotly.graph_objects as go
import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import snnkit as sk
from snnkit.plot import panels
from snnkit.widgets import MembraneStepper, explore
from tests.widgets.driving import check_code, page, play, tick, words


def line(slope=1.0):
    return panels.Panel([panels.Line([0, 1], [0, 1 / slope])], f"Slope {slope}")


def counting(start=0):
    for n in range(start, 3):
        yield f"At {n}"


@pytest.fixture
def shell():
    yield InteractiveShell.instance()
    InteractiveShell.clear_instance()


def test_controls_are_declared_as_for_interact_and_start_at_the_defaults():
    neurons = {"slow": sk.LIF(0.9), "quick": sk.LIF(0.1)}

    def view(size, cell, data, wait=2, share=0.25, code="b", on=False, name="x", rate=0.01, n=4):
        return repr((size, float(cell.beta) < 0.5, data, wait, share, code, on, name, rate, n))

    rate = ipywidgets.FloatLogSlider(0.1, min=-3, max=0, description="learning rate")
    given = {"size": (0, 9), "cell": neurons, "data": ipywidgets.fixed([7]), "rate": rate}
    widget = explore(view, wait=(0, 9), share=(0, 1), code=["a", "b"], on=True, **given)
    assert widget.text == "(4, False, [7], 2, 0.25, 'b', False, 'x', 0.1, 4)"
    widget.set(cell="quick", share=0.333, name="y", n=12, rate=0.001)
    assert widget.text == "(4, True, [7], 2, 0.333, 'b', False, 'y', 0.001, 12)"
    assert widget.controls["rate"].label == "learning rate" and "data" not in widget.values


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: explore(line, slop=(0, 1)), "no argument 'slop'"),
        (lambda: explore(lambda x: "", x=None), "is no control"),
        (lambda: explore(lambda x: ""), "Give 'x' a default"),
        (lambda: explore(line, slope=(2.0, 3.0)), "from 2 to 3, got 1.0"),
        (lambda: explore(line, slope=(3.0, 0.0)), "low ≤ high"),
        (lambda: explore(line, slope=[]), "at least one option"),
        (lambda: explore(line, slope=ipywidgets.IntRangeSlider()), "use two sliders"),
        (lambda: explore(line()), "Do not call it"),
        (lambda: explore(lambda: None), "nothing to show"),
        (lambda: explore(lambda: torch.ones(3)), "got Tensor"),
        (lambda: explore(lambda: panels.Line([1, 2], [1, 2, 3])), r"x \[2\], y \[3\]"),
    ],
)
def test_a_mistaken_widget_is_explained(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    ("form", "kind", "value"),
    [
        (ipywidgets.IntSlider(3, max=5), "Slider", 3),
        (ipywidgets.BoundedFloatText(0.5, max=1), "Slider", 0.5),
        (ipywidgets.Dropdown(options=(1, 2), value=2), "Menu", 2),
        (ipywidgets.ToggleButtons(options=[("one", 1), ("two", 2)], value=2), "Menu", 2),
        (ipywidgets.Checkbox(True), "Entry", True),
        (torch.arange(3), "Menu", 0),
        (iter("ab"), "Menu", "a"),
    ],
)
def test_the_controls_of_ipywidgets_and_any_list_of_options_will_do(form, kind, value):
    widget = explore(lambda x: repr(x), x=form)
    assert (type(widget.controls["x"]).__name__, widget.text) == (kind, repr(value))


def test_a_star_import_brings_the_means_to_make_a_widget():
    assert {"explore", "Playground", "Widget", *sk.widgets.READY_MADE} <= set(sk.widgets.__all__)
    assert len(sk.widgets.READY_MADE) == 15


def test_a_view_may_return_any_figures_and_pyplot_keeps_none():
    def view(n=2):
        _, axes = sk.plot.subplots(1, 2)
        sk.plot.raster(torch.eye(n), ax=axes[0])
        return [line(), line(2)], axes, go.Figure(go.Bar(y=[n])), ["<b>one</b>", n]

    widget = explore(view, n=(2, 5))
    widget.set(n=3)
    assert page(widget).count("<img") == 1 and "&lt;b&gt;one" in page(widget)
    assert [len(row) for row in widget.view.rows] == [2] and widget.text == "<b>one</b>\n3"
    assert widget.view.charts()[0].data[0].y == (3,) and len(widget._screen.charts.outputs) == 1
    assert "<image" in widget.svg() and len(widget.figure().axes) == 3 and not plt.get_fignums()


def test_a_generator_steps_plays_and_starts_again():
    widget = explore(counting, start=(0, 2))
    assert list(widget.buttons) == ["Step", "Play", "Reset", "Show code"] and widget.text == "At 0"
    widget.step()
    play(widget)
    tick(widget)
    assert widget.text == "At 2" and widget.playing
    tick(widget)
    assert "The run is over" in widget.text and not widget.playing
    widget.press("Reset")
    assert widget.text == "At 0"
    widget.step(2)
    widget.set(start=1)
    assert widget.text == "At 1"


def test_a_yielded_function_is_called_only_for_frames_that_are_shown():
    drawn = []

    def view():
        for n in range(9):
            yield functools.partial(lambda n, unit: drawn.append(n) or f"{n} {unit}", n)

    widget = explore(view, unit=["m", "km"])
    widget.step(5)
    widget.set(unit="km")
    assert widget.text == "5 km" and drawn == [0, 5, 5]


def test_a_failing_view_shows_its_error_in_place_of_the_old_picture(failures):
    widget = explore(line, slope=(0.0, 2.0))
    widget.controls["slope"].handle.set_state({"value": 0})
    assert widget.values == {"slope": 0} and isinstance(widget.error, ZeroDivisionError)
    assert "In line: return panels.Panel" in words(widget) and "<svg" not in page(widget)
    assert not widget.view.panels
    widget.set(slope=2)
    assert widget.error is None and "Slope 2" in words(widget) and "alert" not in page(widget)
    failures.clear()


def test_a_failing_step_stops_play_beside_the_last_good_frame(failures):
    def view():
        yield "first"
        yield "second"
        raise ValueError("<b>broken</b>")

    widget = explore(view)
    play(widget)
    tick(widget)
    tick(widget)
    assert "ValueError: &lt;b&gt;broken" in page(widget) and widget.text == "second"
    assert not widget.playing
    failures.clear()


def test_a_slow_view_dims_the_old_picture_until_the_new_one_is_there():
    dimmed = threading.Event()
    widget = explore(lambda wait=False: f"Dimmed: {dimmed.wait(60 * wait)}")
    widget._screen.box.observe(lambda _: dimmed.set(), "_dom_classes")
    widget.set(wait=True)
    assert widget.text == "Dimmed: True" and "snnkit-busy" not in widget._screen.box._dom_classes


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"beta": 1.5}, "beta must be a number from 0 to 1, got 1.5"),
        ({"beta": float("nan")}, "from 0 to 1"),
        ({"step": 2.5}, "whole number"),
        ({"reset": "hard"}, "one of 'subtract', 'zero', 'none'"),
        ({"inputs": [30]}, "steps from 0 to 29"),
    ],
)
def test_a_refused_value_moves_nothing(values, message, failures):
    widget = MembraneStepper()
    before = widget.values
    with pytest.raises((TypeError, ValueError), match=message):
        widget.set(weight=1.0, **values)
    assert widget.values == before and message in words(widget) and "<svg" in page(widget)
    failures.clear()


def test_several_changes_are_one_redraw():
    widget, frames = MembraneStepper(), []
    widget._screen.picture.observe(frames.append, "value")
    widget.set(beta=0.5, weight=1.0, inputs=range(9))
    assert len(frames) == 1


def test_play_goes_to_the_end_and_a_late_tick_does_nothing():
    widget = MembraneStepper(step=26)
    play(widget)
    tick(widget)
    play(widget, on=False)
    tick(widget)
    assert widget.values["step"] == 27
    play(widget)
    for _ in range(4):
        tick(widget)
    assert (widget.values["step"], widget.playing) == (29, False)
    play(widget)
    tick(widget)
    assert widget.values["step"] == 0


def test_a_notebook_shows_it_and_any_cell_pauses_it(shell):
    widget = shell.user_ns["widget"] = MembraneStepper()
    play(widget)
    with capture_output() as captured:
        shell.run_cell("display(widget)")
    live, still = (output.data for output in captured.outputs)
    assert (
        live["application/vnd.jupyter.widget-view+json"]["model_id"] == widget._screen.box.model_id
    )
    assert "<img" in still["text/html"] and not widget.playing


def test_a_widget_follows_the_cells_of_its_notebook(shell):
    shell.run_cell("""import snnkit as sk, torch
gain = 2
def step(u, x, z, beta, threshold): return beta * u + x
class Mine(sk.LIF): pass
stepper, lab = sk.widgets.MembraneStepper(update=step), sk.widgets.NeuronLab(Mine(0.9), steps=20)
@sk.widgets.explore(x=(0, 9))
def mine(x=3):
    return sk.plot.panels.raster(torch.eye(x)), f"{gain * x} in all"  # its real source""")
    stepper, lab, mine = (shell.user_ns[name] for name in ("stepper", "lab", "mine"))
    assert "first differs" in words(stepper) and "6 in all" in words(mine)
    shell.run_cell("""gain = 5
def step(u, x, z, beta, threshold): return beta * u + x - threshold * z
class Mine(sk.LIF): pass""")
    assert "matches the reference" in words(stepper) and "15 in all" in words(mine)
    assert "an earlier definition of Mine" in words(lab)
    assert "# its real source" in mine.code() and "explore" not in mine.code()
    check_code(mine, shell.user_ns)


def test_widgets_that_change_one_network_do_not_keep_waking_each_other():
    cell, calls = sk.LIF(0.9), []

    def view(beta=0.5):
        cell.beta = beta
        return calls.append(beta) or f"{beta}"

    first, _ = explore(view), explore(view)
    first.set(beta=0.25)
    assert len(calls) <= 4


def test_a_closed_widget_says_so():
    widget = MembraneStepper()
    widget.close()
    widget.close()
    with pytest.raises(RuntimeError, match="is closed"):
        widget.step()
