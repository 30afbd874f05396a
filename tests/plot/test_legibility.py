"""Plots follow the user's rcParams, are vectors in files, and show every spike."""

import io
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_rgb

import snnkit as sk
from snnkit import plot
from snnkit.plot import svg
from tests.plot.test_plots import PLOTS

SPIKES = {
    "wide": lambda: torch.rand(25, 1000) < 0.1,
    "long": lambda: torch.rand(2000, 100) < 0.02,
    "huge": lambda: torch.rand(1000, 5000) < 0.05,
    "counts": lambda: torch.randint(4, (500, 200)),
}


def saved(ax, kind):
    file = io.BytesIO()
    ax.figure.savefig(file, format=kind)
    return file.getvalue()


def pixels_at(ax, points):
    """The strongest blue within a pixel of each point, from 0 for white to 1."""
    ax.figure.canvas.draw()
    red = np.array(ax.figure.canvas.buffer_rgba())[::-1, :, 0]
    places = ax.transData.transform(points).astype(int)
    return np.array([(255 - red[y - 1 : y + 2, x - 1 : x + 2].min()) / 224 for x, y in places])


@pytest.mark.parametrize("name", PLOTS)
def test_font_and_figure_sizes_follow_rcparams(name):
    with matplotlib.rc_context({"font.size": 20, "figure.figsize": (11, 7)}):
        figure = PLOTS[name]().figure
        figure.canvas.draw()
    assert figure.get_size_inches().tolist() == [11, 7]
    assert min(text.get_size() for text in figure.findobj(plt.Text) if text.get_text()) >= 20


def test_colors_and_line_widths_follow_rcparams():
    usual = plot.history([2.0, 1]).lines[0].get_linewidth()
    settings = {"axes.prop_cycle": plt.cycler(color=["red", "black"]), "lines.linewidth": 3}
    with matplotlib.rc_context(settings):
        ax = plot.history({"b": [1.0, 2]}, ax=plot.history({"a": [2.0, 1]}))
        assert plot.subplots(figsize=(2, 1))[0].get_size_inches().tolist() == [2, 1]
    assert [to_rgb(line.get_color()) for line in ax.lines] == [(1, 0, 0), (0, 0, 0)]
    assert ax.lines[0].get_linewidth() == pytest.approx(2 * usual)


@pytest.mark.parametrize("name", [*PLOTS, *SPIKES])
def test_plots_are_vectors_in_svg_and_pdf(name):
    ax = PLOTS[name]() if name in PLOTS else plot.raster(SPIKES[name]())
    drawing = saved(ax, "svg")
    assert b"<image" not in drawing and len(drawing) < 3e6
    assert b"/Subtype /Image" not in saved(ax, "pdf")


@pytest.mark.parametrize("name", SPIKES)
def test_a_widgets_raster_is_a_small_vector_picture(name):
    drawing = svg.render([[plot.panels.raster(SPIKES[name]())]])
    assert "<image" not in drawing and len(drawing) < 5e5


def test_vector_cells_have_the_place_and_color_of_the_bitmaps(monkeypatch):
    ax = plot.confusion([0, 0, 0, 0, 0, 0, 1], [0, 0, 0, 0, 1, 1, 2], classes=3)
    image, drawn = ax.images[0], []
    monkeypatch.setattr(RendererSVG, "draw_path", lambda _, gc, *rest: drawn.append(rest))
    saved(ax, "svg")
    for (row, column), count in {(0, 0): 4, (1, 0): 2, (2, 1): 1}.items():
        color = pytest.approx(image.to_rgba(count), abs=0.01)
        (path,) = (shape[0] for shape in drawn if tuple(shape[-1] or ()) == color)
        assert path.get_extents().bounds == pytest.approx((column - 0.5, row - 0.5, 1, 1))


def test_every_spike_of_a_latency_code_is_plain_to_see():
    spikes = sk.encode.latency(sk.datasets.load("digits").train[:1][0], steps=25).flatten(1)
    assert pixels_at(plot.raster(spikes), spikes.nonzero()).min() > 0.9
    paths = ElementTree.fromstring(svg.render([[plot.panels.raster(spikes)]])).iterfind(
        ".//{*}path"
    )
    ticks = max(paths, key=lambda path: len(path.get("d")))
    assert ticks.get("d").count("M") == spikes.sum() and float(ticks.get("stroke-width")) >= 2


@pytest.mark.parametrize(("steps", "neurons"), [(25, 1000), (500, 8000)])
def test_a_busy_group_does_not_wash_out_the_other_neurons(steps, neurons):
    spikes = torch.rand(steps, neurons) < 0.01
    spikes[:, : neurons // 100] = True
    others = spikes.nonzero()[spikes.nonzero()[:, 1] > neurons // 10]
    assert np.median(pixels_at(plot.raster(spikes), others[:2000])) > 0.5


def test_a_narrow_window_gets_the_panels_one_by_one():
    panels = [plot.panels.raster(torch.eye(3)) for _ in range(3)]
    page = ElementTree.fromstring(svg.responsive([panels]))
    boxes = [it.get("viewBox").split() for it in page.iterfind(".//*[@viewBox]")]
    wide, *narrow = ([*map(float, box)] for box in boxes)
    assert len(narrow) == 3
    for panel in narrow:
        assert panel[2] < 400 < wide[2] and panel[3] == wide[3]
    assert [it.get("class") for it in page.iterfind(".//*[@role='img']")] == [
        "snnkit-wide",
        "snnkit-narrow",
    ]
