"""Panels drawn by matplotlib."""

from __future__ import annotations

import io
import math
import textwrap
from typing import Any, Callable, Iterable, Sequence

import numpy as np
from matplotlib import rcParams, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.image import AxesImage, imread
from matplotlib.path import Path

from snnkit.plot.axis import Axis
from snnkit.plot.marks import Boxes, HorizontalBars, Image, Line, Mark, Panel, Rule, Text, runs
from snnkit.plot.style import COLORS, GREY, INK, LINE_LENGTH, defaults

_POINTS = 0.8  # per pixel
_DPI = 80  # the pixels of a panel that make an inch, with text of 10 points


class _Picture(Figure):
    """A figure that a notebook shows even if pyplot was never used."""

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


class _VectorImage(AxesImage):
    """An image that is drawn as rectangles in SVG and PDF, so that it stays sharp and editable."""

    def draw(self, renderer: RendererBase) -> None:
        if not isinstance(renderer, MixedModeRenderer) or not self.get_visible():
            return super().draw(renderer)
        values = np.ma.filled(self.norm(np.ma.asarray(self.get_array())), np.nan)
        shape, shades = runs(values, self.cmap)
        left, right, bottom, top = self.get_extent()
        cell = np.array([right - left, top - bottom]) / shape[::-1]
        context = renderer.new_gc()
        context.set_linewidth(0)
        context.set_clip_rectangle(self.axes.bbox)
        for color, found in shades.items():
            y, x, length = found.T
            corners = Boxes(x, x + length, y, y + 1).polygons() * cell + (left, bottom)
            path = Path.make_compound_path_from_polys(corners)
            renderer.draw_path(context, path, self.axes.transData, color)
        context.restore()


def figure(rows: Sequence[Sequence[Panel]], lines: Sequence[str], pngs: Iterable[bytes]) -> Figure:
    """Rows of panels, PNG images and lines of text, in a figure that pyplot does not keep alive."""
    lines = [part for line in lines for part in textwrap.wrap(line, LINE_LENGTH)]
    images = [imread(io.BytesIO(png)) for png in pngs]
    heights = [max(panel.height for panel in row) + 50 for row in rows]
    heights += [*map(len, images), 17 * len(lines) + 10]
    dpi = _DPI * 10 / rcParams["font.size"]  # larger text gets a larger figure
    picture = _Picture((920 / dpi, sum(heights) / dpi), constrained_layout=True)
    strips = picture.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    for strip, row in zip(strips, rows):
        widths = [panel.width for panel in row]
        with defaults():
            axes = strip.subplots(1, len(row), squeeze=False, gridspec_kw={"width_ratios": widths})
        for panel, ax in zip(row, axes[0]):
            on_axes(panel, ax)
    for strip, image in zip(strips[len(rows) :], images):
        strip.subplots().imshow(image).axes.set_axis_off()
    strips[-1].text(0.01, 0.9, _literal("\n".join(lines)), va="top")
    return picture


def on_axes(panel: Panel, ax: Axes) -> Axes:
    """Draw `panel` on matplotlib axes, beside whatever they hold, and return them."""
    had_data, palette = ax.has_data(), _palette(ax)
    axes = Axis(panel, "x"), Axis(panel, "y")
    ax.set(**{f"{axis.name}scale": "log" for axis in axes if axis.log})
    artists = {mark: _add(mark, ax, palette) for mark in panel.drawn()}
    for axis in axes:
        _set_axis(axis, ax, had_data)
    if panel.square:
        ax.set_aspect("equal")
        ax.spines[:].set_visible(True)
    if panel.has(HorizontalBars):  # whose names stand above them
        ax.tick_params("y", length=0, pad=-4)
        for tick in ax.get_yticklabels():
            tick.set(ha="left", va="bottom")
    elif panel.has(Image):
        ax.grid(False)
    elif not rcParams["axes.grid"]:
        ax.grid(True, axis="y", color=GREY, alpha=0.22)

    for label, mark in panel.legend().items():  # matplotlib hides a label that starts with "_"
        artists[mark].set_label(_literal(f" {label}" if label.startswith("_") else label))
    width = 72 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi  # in points
    pad = rcParams["axes.titlepad"] + _legend(ax, width, panel.title, palette(INK))
    title = textwrap.fill(panel.title, max(int(width / (0.55 * _font_size("axes.titlesize"))), 18))
    with defaults({"axes.titlecolor": palette(INK), "axes.titlesize": 1.1 * rcParams["font.size"]}):
        ax.set_title(_literal(title), loc="left", pad=pad)
    return ax


def _palette(ax: Axes) -> Callable[[str], str]:
    """From our colours to the axes' ink and the user's palette, past the lines that are there."""
    cycle = rcParams["axes.prop_cycle"]
    theirs = {} if cycle == rcParamsDefault["axes.prop_cycle"] else cycle.by_key()
    hues = [to_hex(hue) for hue in theirs.get("color", COLORS)]
    used = len({to_hex(line.get_color()) for line in ax.lines}.intersection(hues))
    table = {ours: hues[(n + used) % len(hues)] for n, ours in enumerate(COLORS)}
    table[INK] = to_hex(ax.xaxis.label.get_color())
    return lambda color: table.get(color, color)


def _font_size(setting: Any) -> float:
    return FontProperties(size=rcParams[setting]).get_size_in_points()


def _legend(ax: Axes, width: float, title: str, ink: str) -> float:
    """Put the legend above the axes, where it hides no data, and return its height in points."""
    labels, size = ax.get_legend_handles_labels()[1], _font_size("legend.fontsize")
    widths = sorted((size * (3 + 0.54 * len(label)) for label in labels), reverse=True)
    columns = max(int((np.cumsum(widths) <= width * 1.1).sum()), 1)
    if labels:
        legend = ax.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncol=columns, frameon=False, labelcolor=ink,
            borderaxespad=0, borderpad=0.2, handlelength=1.5, handletextpad=0.4, columnspacing=1,
            labelspacing=0.3,
        )  # fmt: skip
        legend.set_in_layout(not title)  # a title, above it, makes room for both
    return 1.45 * size * math.ceil(len(labels) / columns)


def _set_axis(axis: Axis, ax: Any, had_data: bool) -> None:
    side = getattr(ax, f"{axis.name}axis")
    side.set_label_text(_literal(axis.label))
    if had_data:
        ax.autoscale(axis=axis.name)  # an earlier plot must stay in view
    else:
        getattr(ax, f"set_{axis.name}lim")(*axis.limits, auto=axis.automatic)
    if axis.names is not None:
        ticks = axis.ticks()
        side.set_ticks(list(ticks), [_literal(words) for words in ticks.values()])
        side.set_ticks([], minor=True)
        if axis.name == "x" and len(ticks) * max(map(len, ticks.values()), default=0) > 40:
            for label in side.get_ticklabels():
                label.set(rotation=40, ha="right", rotation_mode="anchor")
    elif side.get_scale() == "linear":
        side.set_major_locator(axis.locator("auto"))


def _literal(words: str) -> str:
    """Keep matplotlib from reading dollar signs as mathematics."""
    return str(words).replace("$", r"\$")


def _add(mark: Mark, ax: Axes, palette: Callable[[str], str]) -> Artist:
    if isinstance(mark, Rule):  # which goes on across the axes when their limits change
        add, positions = (ax.axhline, mark.y) if mark.x is None else (ax.axvline, mark.x)
        rules = [add(at, color=palette(mark.color), ls="--", lw=1.1) for at in positions]
        return rules[0]
    if isinstance(mark, Line):
        color, width = palette(mark.color), 0.64 * mark.width * rcParams["lines.linewidth"]
        style = "--" if mark.dashed else "-" if mark.width else ""
        (line,) = ax.plot(mark.x, mark.y, color=color, alpha=mark.opacity, lw=width, ls=style)
        line.set(marker=mark.marker if mark.dots else "", ms=mark.size * _POINTS)
        line.set(mfc="none" if mark.hollow else color, mew=mark.edge * _POINTS)
        return line
    if isinstance(mark, Boxes):
        corners, log = mark.polygons(), ax.get_yscale() == "log"
        corners[..., 1] = corners[..., 1].clip(1e-300 if log else -np.inf)
        colors = [*map(palette, mark.colors)] or [GREY]
        boxes = PolyCollection(list(corners), fc=colors, lw=0, alpha=mark.opacity)
        return ax.add_collection(boxes, autolim=not log)
    if isinstance(mark, Text):
        look: Any = {"ha": mark.align, "va": "center", "color": palette(INK)}
        at, shift = (mark.x, mark.y), (0, 7 if mark.above else 0)
        return ax.annotate(_literal(mark.text), at, shift, textcoords="offset points", **look)
    assert isinstance(mark, Image)
    hues, scale = mark.colormap(palette), Normalize(*mark.range)
    image = _VectorImage(ax, cmap=hues, norm=scale, interpolation="nearest", origin="lower")
    image.set_data(mark.values)
    ax.add_image(image).set_extent((*mark.positions("x")[0], *mark.positions("y")[0]))
    if mark.scale:
        key = ax.figure.colorbar(image, ax=ax, pad=0.02, label=_literal(mark.scale))
        for ramp in key.ax.collections:
            ramp.set_rasterized(False)
    return image
