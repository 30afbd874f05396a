import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import snnkit as sk
from snnkit.widgets import MembraneStepper
from tests.widgets.driving import drive, page, play, tick, words


class BrokenButton(MembraneStepper):
    def _advance(self):
        raise ZeroDivisionError("<b>broken</b>")


class BrokenSlider(MembraneStepper):
    def _view(self):
        1 / self.values["beta"]
        return super()._view()


@pytest.mark.parametrize("kind", [BrokenButton, BrokenSlider])
def test_a_broken_callback_fails_the_test_of_every_widget(kind, failures):
    with pytest.raises((AssertionError, ZeroDivisionError), match=r"broken|division"):
        drive(kind())
    assert [type(error) for error in failures] == [ZeroDivisionError]
    failures.clear()


def test_an_error_is_shown_as_text_stops_play_and_goes_away(failures):
    widget = BrokenButton()
    play(widget)
    with pytest.raises(ZeroDivisionError):
        tick(widget)
    assert "ZeroDivisionError: &lt;b&gt;broken" in page(widget) and not widget.playing
    widget.set(beta=0.5)
    assert widget.error is None and "broken" not in page(widget)
    failures.clear()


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
    assert widget.values == before and message in words(widget)
    failures.clear()


def test_several_changes_are_one_redraw():
    widget, frames = MembraneStepper(), []
    widget._picture.observe(frames.append, "value")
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


def test_a_notebook_shows_it_and_any_cell_pauses_it():
    shell = InteractiveShell.instance()
    try:
        widget = shell.user_ns["widget"] = sk.widgets.MembraneStepper()
        play(widget)
        with capture_output() as captured:
            shell.run_cell("display(widget)")
    finally:
        InteractiveShell.clear_instance()
    view = captured.outputs[0].data["application/vnd.jupyter.widget-view+json"]
    assert view["model_id"] == widget._box.model_id and not widget.playing


def test_a_closed_widget_says_so():
    widget = MembraneStepper()
    widget.close()
    widget.close()
    with pytest.raises(RuntimeError, match="is closed"):
        widget.step()
