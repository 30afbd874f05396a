"""A chart of benchmark results as data, which plotly or a `Panel` can draw."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from snnkit.plot.marks import Boxes, Dots, Line, Mark, Panel, Text
from snnkit.plot.style import DARK_INK, GREY

# Origin shows in shape as well as in colour, and so does the lighter work of the fast protocol.
_MARKERS = {"published": "s", "measured": "o", "modelled": "^"}
_SYMBOLS = {"published": "square", "measured": "circle", "modelled": "triangle-up-open"}


@dataclass
class Series:
    """Points of one origin. For bars, `x` are their lengths and `y` the numbers of their rows."""

    label: str
    origin: str
    fast: bool
    color: str
    x: Sequence[float]
    y: Sequence[float]
    hover: Sequence[str]
    error: Sequence[float] | None = None  # a standard deviation of each value
    start: Sequence[float] | None = None  # where stacked bars begin
    texts: Sequence[str] | None = None


@dataclass
class Chart:
    """Level bars if it has `rows` (their names), and otherwise lines on logarithmic axes."""

    title: str
    xlabel: str
    series: Sequence[Series]
    ylabel: str = ""
    rows: Sequence[str] | None = None
    ylog: bool = True
    notes: Sequence[str] = ()

    @property
    def height(self) -> int:
        """In pixels: the usual size, unless there are too many bars or lines for it."""
        return max(420, 150 + 26 * len(self.series if self.rows is None else self.rows))

    @property
    def reach(self) -> float:
        """The end of the bars' axis, with room for their texts."""
        return 1.2 * max((float(_ends(s).max()) for s in self.series), default=1.0)

    def xticks(self) -> dict[float, str]:
        """A tick at each setting of a sweep."""
        return {x: f"{x:g}" for x in sorted({x for series in self.series for x in series.x})}


def _ends(series: Series) -> np.ndarray:
    parts = [part for part in (series.start, series.x, series.error) if part]
    return np.nansum(parts, axis=0)


def as_panel(chart: Chart) -> Panel:
    """The chart for `svg` and `static` to draw."""
    marks: list[Mark] = []
    size = max(250, chart.height - 170)
    if chart.rows is None:
        for s in chart.series:
            if len(s.x) > 1:
                marks.append(Line(s.x, s.y, s.label, s.color, dashed=s.fast))
            label, hollow = "" if len(s.x) > 1 else s.label, s.origin == "modelled"
            marks.append(Dots(s.x, s.y, label, s.color, _MARKERS[s.origin], hollow, size=8))
        axes: Any = {"xlog": True, "ylog": chart.ylog, "xticks": chart.xticks()}
        return Panel(marks, chart.title, chart.xlabel, chart.ylabel, height=size, **axes)
    for s in chart.series:
        left, y = np.asarray(s.start or 0.0), np.asarray(s.y)
        opacity = 0.3 if s.origin == "modelled" else 0.6 if s.fast else 1
        marks.append(Boxes(left, left + s.x, y - 0.36, y + 0.36, s.label, s.color, opacity))
        if s.start is None:
            marks.append(Dots(s.x, y, "", s.color, _MARKERS[s.origin], s.origin == "modelled"))
        for x, row, error in zip(s.x, s.y, s.error or ()):
            marks.append(Line([x - error, x + error], row, color=GREY))
        for end, row, text in zip(_ends(s), s.y, s.texts or ()):
            marks.append(Text(end + chart.reach / 150, row, text, align="left"))
    axes = {"xlim": (0, chart.reach), "ylim": (max(len(chart.rows), 1) - 0.4, -0.6)}
    ticks = dict(enumerate(chart.rows))
    return Panel(marks, chart.title, chart.xlabel, yticks=ticks, height=size, **axes)


def _literal(words: str) -> str:
    """Keep plotly from reading text as HTML, LaTeX or a template."""
    return html.escape(words, quote=False).replace("$", "&#36;").replace("{", "&#123;")


def traces(chart: Chart) -> list[dict[str, Any]]:
    """The chart's series for plotly. Plain dicts are a hundred times quicker than its classes."""
    return [
        {
            "name": _literal(s.label),
            "x": list(s.x),
            "y": list(s.y),
            "hovertext": [_literal(text).replace("\n", "<br>") for text in s.hover],
            "hoverinfo": "text",
            **(_line(s) if chart.rows is None else _bars(s)),
        }
        for s in chart.series
    ]


def _error_bars(series: Series) -> dict[str, Any]:
    sizes = [None if np.isnan(size) else size for size in series.error or ()]
    return {"array": sizes, "visible": bool(sizes), "thickness": 1.2, "color": DARK_INK}


def _line(s: Series) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines+markers" if len(s.x) > 1 else "markers",
        "line": {"color": s.color, "dash": "dash" if s.fast else "solid"},
        "marker": {"color": s.color, "symbol": _SYMBOLS[s.origin], "size": 9},
        "error_y": {**_error_bars(s), "color": s.color},
    }


def _bars(s: Series) -> dict[str, Any]:
    pattern = "." if s.origin == "modelled" else "/" if s.fast else ""
    fill = {"shape": pattern, "solidity": 0.35, "bgcolor": "white", "fgcolor": s.color}
    return {
        "type": "bar",
        "orientation": "h",
        "base": s.start,
        "width": 0.72,
        "marker": {"color": s.color, "line": {"color": s.color, "width": 1.5}, "pattern": fill},
        "error_x": {**_error_bars(s), "width": 0},  # a cap would show where there is no deviation
    }


def layout(chart: Chart) -> dict[str, Any]:
    """The chart's title, axes and captions for plotly."""
    grid = {"gridcolor": "#e6e6e6", "automargin": True, "zeroline": False}
    x: dict[str, Any] = {**grid, "title": {"text": _literal(chart.xlabel), "standoff": 8}}
    y: dict[str, Any] = {**grid, "title": {"text": _literal(chart.ylabel)}}
    if chart.rows is None:
        ticks = chart.xticks()
        x.update(type="log", tickvals=list(ticks), ticktext=list(ticks.values()))
        y.update({"type": "log", "dtick": "D2", "tickformat": "~s"} if chart.ylog else {})
    else:
        names = [_literal(name) + " " for name in chart.rows]
        x.update(type="linear", range=[0, chart.reach])
        y.update(type="linear", tickvals=list(range(len(names))), ticktext=names, showgrid=False)
        y.update(range=[max(len(names), 1) - 0.4, -0.6])
    captions = [
        {
            "x": float(end),
            "y": row,
            "text": " " + _literal(text),
            "xanchor": "left",
            "showarrow": False,
        }
        for s in chart.series
        for end, row, text in zip(_ends(s), s.y, s.texts or ())
    ]
    if not chart.series:
        middle = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 0.5, "showarrow": False}
        captions.append({"text": "No such rows in this table", **middle})
    return {
        "title": {"text": _literal(chart.title), "x": 0.01, "y": 0.97, "font": {"size": 15}},
        "xaxis": x,
        "yaxis": y,
        "annotations": captions,
        "legend": {"font": {"size": 12}, "itemwidth": 50},
        "showlegend": True,
        "barmode": "overlay",
        "height": chart.height,
        "margin": {"l": 20, "r": 20, "t": 50, "b": 60},
        "font": {"size": 13, "color": DARK_INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
    }
