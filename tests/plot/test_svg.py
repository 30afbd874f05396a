import re
from xml.etree import ElementTree

import numpy as np
import pytest

from snnkit.plot import panels, svg
from snnkit.plot.axis import Axis
from snnkit.plot.marks import Band, Bars, Dots, Image, Line, Panel, Rule, Text


def elements(panel, tag):
    return ElementTree.fromstring(svg.render([[panel]])).findall(f".//{{*}}{tag}")


def points(panel):
    (path,) = (p.get("d") for p in elements(panel, "path") if p.get("stroke") == "#123456")
    return [(pen, float(x), float(y)) for pen, x, y in re.findall(r"([ML])(\S+) ([-\d.]+)", path)]


@pytest.mark.parametrize(("log", "values"), [(False, [0, 2, 4]), (True, [1, 10, 100])])
def test_points_lie_at_their_ticks(log, values):
    ticks = {value: f"tick {value}" for value in values}
    line = Line(values, values, color="#123456")
    panel = Panel([line], xlog=log, ylog=log, xticks=ticks, yticks=ticks)
    labels = [text for text in elements(panel, "text") if (text.text or "").startswith("tick")]
    _, xs, ys = zip(*points(panel))
    assert xs == pytest.approx([float(label.get("x")) for label in labels[:3]], abs=0.11)
    assert ys == pytest.approx([float(label.get("y")) - 4.5 for label in labels[3:]], abs=0.11)
    assert xs[0] < xs[1] == pytest.approx((xs[0] + xs[2]) / 2, abs=0.11) and ys[0] > ys[2]


def test_a_missing_value_leaves_a_gap():
    line = Line(range(5), [1, 2, np.nan, 2, 1], color="#123456")
    assert [pen for pen, _, _ in points(Panel([line]))] == ["M", "L", "M", "L"]


@pytest.mark.parametrize(("ylim", "row"), [(None, 1), ((1.5, -0.5), 0)])
def test_an_image_follows_its_axis(ylim, row):
    panel = Panel([Image([[1, 0], [0, 0]])], ylim=ylim)
    (cells,) = (g for g in elements(panel, "g") if "matrix" in g.get("transform", ""))
    width, _, _, height, left, y = map(float, re.findall(r"[-\d.]+", cells.get("transform")))
    assert [path.get("d") for path in cells] == ["M0 0h1"] and width > 0 and left == 4
    assert (y - left) / abs(height) == pytest.approx(row + 0.5, abs=0.01)


def test_text_stays_text():
    words = '<script>"a" & b</script>'
    marks = [Line([0], [0], words), Text(0, 0, words), Bars([0], [1], texts=[words])]
    panel = Panel(marks, words, words, words, xticks={0: words})
    assert [text.text for text in elements(panel, "text")].count(words) == 7
    assert not elements(panel, "script")


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("y", [[], [0], [5, 5], [np.nan], [np.inf, -1], [1e-30, 1e30]])
def test_awkward_values_give_a_valid_picture(y, log):
    x = range(len(y))
    marks = [Line(x, y), Dots(x, y), Bars(x, y), Band(x, x, y, y), Rule(y=1)]
    panel = Panel(marks, ylog=log)
    assert not re.search("nan|inf", "".join(path.get("d") for path in elements(panel, "path")))
    low, high = Axis(panel, "y").limits
    assert low < 1 < high


@pytest.mark.parametrize(("count", "slanted"), [(3, 0), (12, 12)])
def test_names_that_would_overprint_are_slanted(count, slanted):
    panel = Panel([Bars(range(count), 1)], xticks={n: f"a long name {n}" for n in range(count)})
    assert (
        sum("rotate(-45)" in it.get("transform", "") for it in elements(panel, "text")) == slanted
    )


def test_the_text_of_a_negative_bar_stands_clear_of_it():
    bars = panels.HorizontalBars([0, 1], [-2, 1])
    bars.texts = ["-2", "1"]
    assert [text.x for text in bars.details()] == [0, 1]
    assert panels.horizontal_bars([bars], ["a", "b"], "", "").xlim == (-2, 1.75)


@pytest.mark.parametrize(
    ("ylim", "ticks"), [((3, 60), [5, 10, 20, 50]), ((0.5, 2000), [1, 10, 100, 1000])]
)
def test_a_logarithmic_axis_has_round_ticks(ylim, ticks):
    assert list(Axis(Panel([], ylim=ylim, ylog=True), "y").ticks(6)) == pytest.approx(ticks)
