"""Panels drawn by plotly, for hovering and zooming."""

from __future__ import annotations

import html
import textwrap
from typing import Any, Dict

import plotly.graph_objects as go
from IPython.display import display
from matplotlib.colors import to_rgb

from snnkit.plot.axis import Axis
from snnkit.plot.marks import Band, Boxes, HorizontalBars, Image, Line, Mark, Panel, Rule, Text
from snnkit.plot.style import DARK_INK, INK

Json = Dict[str, Any]
_SYMBOLS = {
    "o": "circle", "s": "square", "^": "triangle-up", "D": "diamond", "v": "triangle-down",
    "|": "line-ns", "_": "line-ew",
}  # fmt: skip
# Plotly cannot ask for the page's theme, so figures are clear, with text that shows on white and
# on black.
_INK, _CLEAR, _GRID = "#787878", "rgba(0,0,0,0)", "rgba(138,138,138,0.25)"
_THEMED = '.js-plotly-plot text[style*="120, 120, 120"] { fill: currentColor !important }'


class Chart(go.Figure):
    """A plotly figure whose grey text, in a notebook, takes the colour of the theme."""

    def _ipython_display_(self) -> None:
        super()._ipython_display_()
        display({"text/html": f"<style>{_THEMED}</style>"}, raw=True)


def figure(panel: Panel) -> Json:
    """`panel` in plotly's JSON form, which is far quicker to build than its classes."""
    x, y, legend = Axis(panel, "x"), Axis(panel, "y"), list(panel.legend().values())
    data = []
    for mark in panel.marks:
        name = _literal(_wrapped(mark.label, 46))
        entry = {"name": name, "legendgroup": name, "showlegend": mark in legend}
        parts = mark.within(x.limits, y.limits) if isinstance(mark, Rule) else [mark]
        data += [{**entry, **_trace(part)} for part in parts if not isinstance(part, Text)]
    texts = [_text(mark, x, y) for mark in panel.drawn() if isinstance(mark, Text)]
    nothing = {"text": "Nothing to show", "xref": "paper", "yref": "paper", "showarrow": False}
    title = _wrapped(panel.title, 36)
    entries = sum(len(_wrapped(mark.label, 46).splitlines()) for mark in legend)
    corner = {"x": 0.01, "xref": "container", "yref": "container"}
    top = {"y": 1, "yanchor": "top", "pad": {"t": 22}, **corner}
    # Below the axes, a legend neither narrows nor hides them. It scrolls past half the height.
    bottom = {"y": 0, "yanchor": "bottom", "orientation": "h", "tracegroupgap": 0, **corner}
    layout: Json = {
        "title": {"text": _literal(title), "font": {"size": 14}, **top},
        "legend": {"font": {"size": 11}, **bottom},
        "showlegend": bool(legend),
        "xaxis": _axis(x),
        "yaxis": {**_axis(y), "scaleanchor": "x" if panel.square else None},
        "annotations": texts if panel.marks else [nothing],
        "barmode": "overlay",
        "hovermode": "closest",
        "height": max(max(panel.height, 280) + 70 + 20 * entries, 42 * entries),
        "margin": {"l": 10, "r": 15, "t": 25 + 18 * len(title.splitlines()), "b": 50},
        "font": {"size": 13, "color": _INK, "family": "Helvetica, Arial, sans-serif"},
        "paper_bgcolor": _CLEAR,
        "plot_bgcolor": _CLEAR,
        "modebar": {"bgcolor": _CLEAR, "color": _INK, "activecolor": _INK},
    }
    if panel.has(HorizontalBars):  # each has its name above it, and its number beside it
        layout["yaxis"].update(ticklabelposition="inside top", automargin=False)
        layout["xaxis"].update(showticklabels=False)
    for text in texts if panel.has(Image) else ():  # grey would not show on a filled cell
        text.update(bgcolor="white", font={"color": DARK_INK})
    return {"data": data, "layout": layout}


def _wrapped(words: str, most: int) -> str:
    """Break words that would not fit across a phone, since plotly does not."""
    return textwrap.fill(words, min(most, 38)) if len(words) > most else words


def _axis(axis: Axis) -> Json:
    settings = {
        "title": {"text": _literal(axis.label), "standoff": 8, "font": {"size": 13}},
        "tickfont": {"size": 12, "color": _INK},
        "type": "log" if axis.log else "linear",
        "range": axis.scaled(axis.limits).tolist(),
        "constrain": "domain",
        "automargin": True,
        "zeroline": False,
        "gridcolor": _GRID,
        "showgrid": not (axis.panel.has(Image) or axis.panel.has(HorizontalBars)),
    }
    if axis.names is not None:
        ticks = axis.ticks()
        return {**settings, "tickvals": list(ticks), "ticktext": [*map(_literal, ticks.values())]}
    return {**settings, "dtick": "D2", "tickformat": "~s"} if axis.log else settings


def _literal(words: str) -> str:
    """Keep plotly from reading text as HTML, LaTeX or a template."""
    escaped = html.escape(words, quote=False).replace("$", "&#36;").replace("{", "&#123;")
    return escaped.replace("\n", "<br>")


def _color(color: Any, opacity: float = 1) -> str:
    red, green, blue = (round(255 * part) for part in to_rgb(_hue(color)))
    return f"rgba({red},{green},{blue},{opacity})"


def _hue(color: str) -> str:
    return _INK if color == INK else color


def _text(mark: Text, x: Axis, y: Axis) -> Json:
    at = {"x": float(x.scaled(mark.x)), "y": float(y.scaled(mark.y)), "yshift": 9 * mark.above}
    return {"text": _literal(mark.text), "xanchor": mark.align, "showarrow": False, **at}


def _trace(mark: Mark) -> Json:
    if isinstance(mark, Line):
        color, dash = _color(mark.color, mark.opacity), "dash" if mark.dashed else "solid"
        symbol = _SYMBOLS[mark.marker] + ("-open" if mark.hollow else "")
        edge = {"color": color, "width": mark.edge}
        return {
            "x": mark.x,
            "y": mark.y,
            "mode": ("lines+markers" if mark.dots else "lines") if mark.width else "markers",
            "line": {"color": color, "width": mark.width, "dash": dash},
            "marker": {"symbol": symbol, "size": mark.size, "color": color, "line": edge},
            **_hover_and_error(mark, "error_y", color),
        }
    if isinstance(mark, Band):
        (x, y), fill = mark.polygons()[0].T, _color(mark.color, mark.opacity)
        area = {"mode": "none", "hoverinfo": "skip", "fill": "toself", "fillcolor": fill}
        return {"x": x, "y": y, **area}
    if isinstance(mark, HorizontalBars):
        color = _hue(mark.colors[0])
        hatch = {"shape": mark.pattern, "solidity": 0.35, "bgcolor": _CLEAR, "fgcolor": color}
        look = {"marker": {"color": color, "line": {"color": color}, "pattern": hatch}}
        at = {"x": (mark.right - mark.left).tolist(), "y": mark.rows.tolist(), "base": mark.left}
        bars = {"type": "bar", "orientation": "h", "width": 2 * mark.HALF}
        return {**bars, **at, **look, **_hover_and_error(mark, "error_x", _INK)}
    if isinstance(mark, Boxes):
        (left, right), (bottom, top) = mark.positions("x"), mark.positions("y")
        colors = {"color": [_color(color, mark.opacity) for color in mark.colors]}
        at = {"x": (left + right) / 2, "width": right - left, "y": top - bottom, "base": bottom}
        return {"type": "bar", "marker": colors, **at}
    assert isinstance(mark, Image)
    (height, width), (low, high) = mark.cell, mark.range
    cells = {"x0": (width - 1) / 2, "dx": width, "y0": (height - 1) / 2, "dy": height}
    ramp = [(at, _color(rgba, rgba[3])) for at, rgba in mark.ramp(_hue)]
    title = {"text": _literal(mark.scale), "side": "right"}
    key = {"colorscale": ramp, "showscale": bool(mark.scale), "colorbar": {"title": title}}
    return {"type": "heatmap", "z": mark.values, "zmin": low, "zmax": high, **cells, **key}


def _hover_and_error(mark: Line | HorizontalBars, name: str, color: str) -> Json:
    hover = {"hovertext": [*map(_literal, mark.hover)], "hoverinfo": "text"} if mark.hover else {}
    error = {"array": mark.error, "visible": bool(mark.error), "thickness": 1.2, "width": 0}
    return {**hover, name: {**error, "color": color}}
