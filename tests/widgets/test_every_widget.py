"""What holds for each widget in `snnkit.widgets.READY_MADE`."""

import gc
import inspect
import itertools
import random
import re
import sys
import textwrap
import weakref
from xml.etree import ElementTree

import ipywidgets
import pytest
import torch

import snnkit as sk
from tests.widgets.driving import check_code, check_page, drive, extremes, page, words

KINDS = [getattr(sk.widgets, name) for name in sk.widgets.READY_MADE]
every_widget = pytest.mark.parametrize("kind", KINDS, ids=sk.widgets.READY_MADE)


@every_widget
def test_every_control_and_button_works(kind):
    assert drive(kind()) == []


def random_value(widget, name, chance):
    control = widget.controls[name]
    if isinstance(control, sk.widgets.Slider):
        return chance.choice(control.stops(widget.values))
    return chance.choice(extremes(widget, name))


@every_widget
def test_the_shown_code_draws_the_same_panels_at_extreme_and_random_values(kind):
    widget, chance = kind(), random.Random(kind.__name__)
    for end in (0, -1, None):
        for name, control in widget.controls.items():
            drawn = random_value(widget, name, chance)
            control.value = drawn if end is None else extremes(widget, name)[end]
        if "Step" in widget.buttons:
            widget.step(2 if end is None else 1)
        check_page(widget)
        if end != 0:
            check_code(widget)


@every_widget
def test_the_code_is_the_views_source_and_static_pictures_match_the_view(kind):
    widget = kind()
    widget.buttons["Show code"].click()
    assert widget.code() in words(widget)
    assert textwrap.indent(inspect.getsource(widget.function), "    ") in widget.code()
    assert not re.search(r"snnkit[.\w]*\._|objects_of", widget.code())

    titles = [panel.title for panel in widget.view.panels]
    figure = widget.figure()
    drawn = [" ".join(ax.get_title("left").split()) for ax in figure.axes]
    assert set(titles) <= set(drawn) and figure._repr_png_().startswith(b"\x89PNG")
    assert ElementTree.fromstring(widget.svg()).get("aria-label") == "; ".join(filter(None, titles))


@every_widget
def test_leaves_the_random_numbers_alone(kind):
    state = torch.get_rng_state()
    widget = kind()
    if "Step" in widget.buttons:
        widget.step()
    assert torch.equal(state, torch.get_rng_state())


@every_widget
def test_an_unknown_control_is_refused_and_leaves_nothing_open(kind, failures):
    before = open_models()
    with pytest.raises(TypeError, match=r"has no control 'colour'|argument 'colour'"):
        kind(colour="red")
    assert open_models() == before
    failures.clear()


def open_models():
    module = ipywidgets.widgets.widget
    return len(module._instances if hasattr(module, "_instances") else ipywidgets.Widget.widgets)


# ipywidgets 7 warns for every control that it makes, and pytest would keep each warning.
@pytest.mark.filterwarnings("ignore:The `ipykernel.comm.Comm` class has been deprecated")
@pytest.mark.slow
def test_memory_is_flat_over_60_widgets():
    def open_and_close(count):
        for kind in itertools.islice(itertools.cycle(KINDS), count):
            widget = kind()
            if "Step" in widget.buttons:
                widget.step()
            assert page(widget)
            widget.close()
            opened.append(weakref.ref(widget))
        del widget
        gc.collect(), gc.collect()  # Python 3.8 frees a half-finished run only the second time
        tensors = [item for item in gc.get_objects() if type(item) is torch.Tensor]
        return open_models(), len(tensors), sys.getallocatedblocks()

    opened = []
    models, tensors, blocks = open_and_close(2 * len(KINDS))  # caches fill here
    after = open_and_close(60)
    assert not any(reference() for reference in opened)
    assert after[:2] == (models, tensors)
    assert after[2] - blocks < 60 * 25  # a widget that stays open holds thousands
