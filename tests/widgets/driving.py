"""Use widgets as the browser does, and read what they show."""

import html
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import plotly.graph_objects as go
import torch

from snnkit.plot import interactive
from snnkit.widgets import controls
from snnkit.widgets.player import _PLAYING
from tests.plot.helpers import series

NOUNS = ["step", "slot", "spike", "sample", "neuron", "synapse", "seed", "value", "addition"]
PRINTED = ("Step ", "State at", "Tiles filled", "All 1,472")  # panels whose code prints the numbers


def extremes(control):
    """The values that take a control to its limits, or through all its options."""
    if isinstance(control, controls.SpikeStrip):
        return [(), tuple(range(control.steps))]
    if hasattr(control, "max"):
        return [control.min, control.max]
    return list(getattr(control, "options", (False, True)))


def page(widget):
    """The HTML that the browser has been sent: the picture and the lines under it."""
    return widget._picture.value + widget._footer.value


def words(widget):
    return html.unescape(re.sub("<[^>]*>", " ", page(widget)))


def check_page(widget):
    assert widget.error is None, f"A callback failed: {widget.error!r}"
    picture = ElementTree.fromstring(widget._picture.value)
    assert not re.search("nan|inf", "".join(p.get("d") for p in picture.iterfind(".//{*}path")))
    assert not re.search(r"\b(nan|inf|None)\b", words(widget).split("def show_view")[0])
    assert not re.search(rf"(?<![\d.,])1 ({'|'.join(NOUNS)})s\b", words(widget))


def marks(widget, title):
    """The marks of the panel whose title starts with `title`."""
    (panel,) = (p for row in widget._shown.rows for p in row if p.title.startswith(title))
    return panel.marks


def mark(widget, title, label):
    return next(mark for mark in marks(widget, title) if mark.label == label)


def play(widget, on=True):
    widget.buttons["Play"].set_state({_PLAYING: on})


def tick(widget):
    clock = widget.buttons["Play"]
    clock.set_state({"value": clock.value + 1})


def _shows_something_else(widget, name):
    control, before, pages = widget.controls[name], widget.values[name], set()
    for value in extremes(control):
        control.value = value
        check_page(widget)
        pages.add(page(widget))
    control.value = before
    return len(pages) > 1 or len(set(extremes(control))) == 1


def drive(widget):
    """Take every control to its extremes and press every button. Each control must matter."""
    check_page(widget)
    idle = [name for name in widget.controls if not _shows_something_else(widget, name)]
    for menu in [c for c in widget.controls.values() if type(c).__name__ == "Dropdown"]:
        before = menu.value  # some controls matter only under another choice
        for option in extremes(menu) if idle else ():
            menu.value = option
            idle = [name for name in idle if not _shows_something_else(widget, name)]
        menu.value = before
    for label, button in widget.buttons.items():
        if label == "Play":
            play(widget)
            tick(widget)
            play(widget, on=False)
        elif label not in widget.slow_buttons:
            button.click()
        check_page(widget)
    return idle


def _among(values, others):
    same = (other for other in others if other.shape == values.shape)
    return any(np.allclose(other, values, 1e-4, 1e-6, equal_nan=True) for other in same)


def check_code(widget, variables=None):
    """Run the widget's code. It must plot each panel of the view and nothing else, harmlessly."""
    plt.close("all")
    code = widget.code()
    variables = dict(widget.objects) if variables is None else variables
    before, random = dict(variables), torch.get_rng_state()
    *definitions, call = code.strip().split("\n\n\n")
    exec("\n".join(definitions), variables)
    returned = eval(call, variables)
    assert [name for name in before if variables[name] is not before[name]] == []
    assert torch.equal(random, torch.get_rng_state())
    if isinstance(returned, go.Figure):
        ((chart,),) = widget._shown.rows
        live = go.Figure(interactive.figure(chart)).update_traces(visible=True)
        visible = go.Figure([it for it in returned.data if it.visible])
        assert visible.data and visible.to_json() == go.Figure(live.data).to_json()
        return

    drawn = [s for number in plt.get_fignums() for s in series(plt.figure(number)) if s.size]
    figure = widget.figure()
    assert drawn
    for values in drawn:
        assert _among(values, series(figure)), values
    for ax in figure.axes:
        shown, title = series(SimpleNamespace(axes=[ax])), ax.get_title("left")
        if any(s.size > 2 for s in shown) and not title.startswith(PRINTED):
            assert any(_among(values, drawn) for values in shown), f"The code omits {title!r}"
