"""Panels drawn by plotly, for hovering and zooming."""

from __future__ import annotations

import functools
import html
from typing import Any

import numpy as np
import plotly.graph_objects as go
from matplotlib.colors import to_rgb

from snnkit.plot.axis import Axis
from snnkit.plot.marks import Band, Boxes, Dots, Image, Line, Mark, Panel, Rule, Text
from snnkit.plot.style import DARK_INK, INK

_SYMBOLS = {"o": "circle", "s": "square", "^": "triangle-up", "|": "line-ns"}


def figure(panel: Panel) -> go.Figure:
    """`panel` as a plain plotly figure."""
    picture = go.Figure()
    legend = list(panel.legend().values())
    for mark in panel.drawn():
        name = html.escape(mark.label, quote=False)
        for trace in _traces(mark, panel):
            picture.add_trace(trace.update(name=name, legendgroup=name, showlegend=mark in legend))
    picture.update_layout(
        template="simple_white",
        title={"text": html.escape(panel.title, quote=False), "x": 0.01},
        font={"size": 14, "color": DARK_INK},
        height=420,
        margin={"l": 70, "r": 20, "t": 50, "b": 55},
        xaxis=_axis(Axis(panel, "x")),
        yaxis={**_axis(Axis(panel, "y")), "scaleanchor": "x" if panel.square else None},
    )
    return picture


def _axis(axis: Axis) -> dict[str, Any]:
    settings = {
        "title": html.escape(axis.label, quote=False),
        "type": "log" if axis.log else "linear",
        "range": list(np.log10(axis.limits()) if axis.log else axis.limits()),
        "constrain": "domain",
    }
    if axis.given_ticks is not None:
        ticks = axis.ticks(0)
        words = [html.escape(words, quote=False) for words in ticks.values()]
        settings.update(tickvals=list(ticks), ticktext=words)
    return settings


def _color(color: str, opacity: float = 1) -> str:
    red, green, blue = (round(255 * part) for part in to_rgb(DARK_INK if color == INK else color))
    return f"rgba({red},{green},{blue},{opacity})"


@functools.singledispatch
def _traces(mark: Mark, panel: Panel) -> list[Any]:
    raise TypeError(f"A panel holds marks such as Line and Bars, got {type(mark).__name__}.")


@_traces.register(Line)
def _line(mark: Line, panel: Panel) -> list[Any]:
    dash = "dash" if mark.dashed else "solid"
    look = {"color": _color(mark.color, mark.opacity), "width": mark.width, "dash": dash}
    mode = "lines+markers" if mark.dots or len(mark.x) == 1 else "lines"
    return [go.Scatter(x=mark.x, y=mark.y, mode=mode, line=look)]


@_traces.register(Band)
def _band(mark: Band, panel: Panel) -> list[Any]:
    x, y = np.r_[mark.x, mark.x[::-1]], np.r_[mark.low, mark.high[::-1]]
    fill = _color(mark.color, mark.opacity)
    return [go.Scatter(x=x, y=y, mode="none", fill="toself", fillcolor=fill, hoverinfo="skip")]


@_traces.register(Dots)
def _dots(mark: Dots, panel: Panel) -> list[Any]:
    symbol, color = _SYMBOLS[mark.marker] + "-open" * mark.hollow, _color(mark.color)
    edge = {"color": color, "width": 2 if mark.hollow or mark.marker == "|" else 0}
    look = {"symbol": symbol, "size": mark.size, "color": color, "line": edge}
    return [go.Scatter(x=mark.x, y=mark.y, mode="markers", marker=look)]


@_traces.register(Boxes)
def _boxes(mark: Boxes, panel: Panel) -> list[Any]:
    colors = [_color(color, mark.opacity) for color in mark.colors]
    x, width = (mark.left + mark.right) / 2, mark.right - mark.left
    heights = mark.top - mark.bottom
    return [go.Bar(x=x, y=heights, base=mark.bottom, width=width, marker={"color": colors})]


@_traces.register(Rule)
def _rule(mark: Rule, panel: Panel) -> list[Any]:
    x, y = Axis(panel, "x").limits(), Axis(panel, "y").limits()
    ends = [(x, at) for at in ([] if mark.y is None else mark.y)]
    ends += [(at, y) for at in ([] if mark.x is None else mark.x)]
    return [_line(Line(x, y, "", mark.color, dashed=True, width=1.3), panel)[0] for x, y in ends]


@_traces.register(Text)
def _text(mark: Text, panel: Panel) -> list[Any]:
    side = {"left": "right", "center": "center", "right": "left"}[mark.align]
    words = go.Scatter(x=mark.x, y=mark.y, text=html.escape(mark.text, quote=False), mode="text")
    place = f"{'top' if mark.above else 'middle'} {side}"
    return [words.update(textposition=place, textfont_color=_color(mark.color), hoverinfo="skip")]


@_traces.register(Image)
def _image(mark: Image, panel: Panel) -> list[Any]:
    ramp = [(at, _color(hue, alpha)) for at, hue, alpha in mark.ramp()]
    height, width = mark.cell
    cells = go.Heatmap(z=mark.values, x0=(width - 1) / 2, dx=width, y0=(height - 1) / 2, dy=height)
    cells.update(zmin=mark.range[0], zmax=mark.range[1], colorscale=ramp)
    title = {"text": html.escape(mark.scale, quote=False), "side": "right"}
    return [cells.update(showscale=bool(mark.scale), colorbar={"title": title})]
