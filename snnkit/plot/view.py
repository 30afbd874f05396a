"""Hand panels to a library that draws them: one as a plot, or a widget's as a view."""

from __future__ import annotations

import functools
import html
import inspect
import io
import numbers
import os
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping

import pandas as pd
import plotly.graph_objects as go
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from snnkit import _files
from snnkit.plot import static, svg
from snnkit.plot.interactive import Chart, figure
from snnkit.plot.marks import Panel
from snnkit.plot.style import defaults, subplots


def draw(panel: Panel, *, ax: Axes | None = None, interactive: bool = False) -> Axes | go.Figure:
    """It draws on `ax`, or on new axes, and returns them; or a plotly figure if `interactive`."""
    if interactive and ax is not None:
        raise ValueError(
            "interactive=True makes a plotly figure, which cannot go on matplotlib's ax=. "
            "Leave out one of the two."
        )
    if interactive:
        return Chart(figure(panel)).update_layout(template="none")
    if ax is None:
        with defaults({"figure.figsize": (5.2, 4.6)} if panel.square else {}):
            ax = subplots()[1]
    if not isinstance(ax, Axes):
        raise TypeError(
            f"ax must be one matplotlib Axes, got {type(ax).__name__}. "
            "From subplots(1, 2), pass axes[0] or axes[1]."
        )
    return static.on_axes(panel, ax)


def as_plot(describe: Callable[..., Panel]) -> Callable[..., Axes | go.Figure]:
    """A function that returns a panel, as one that draws it and takes the options of `draw`."""

    @functools.wraps(describe)
    def plot(*args: Any, ax: Axes | None = None, interactive: bool = False, **options: Any) -> Axes:
        return draw(describe(*args, **options), ax=ax, interactive=interactive)

    own, drawing = inspect.signature(describe), inspect.signature(draw)
    parameters = [*own.parameters.values(), *list(drawing.parameters.values())[1:]]
    vars(plot)["__signature__"] = drawing.replace(parameters=parameters)  # for `help`
    plot.__module__, plot.__doc__ = "snnkit.plot", f"{inspect.getdoc(describe)}\n\n{draw.__doc__}"
    return plot


class View:
    """Panels, figures and text as one picture, which a notebook shows.

    A list of panels is a row, and any other panel has a row to itself. Matplotlib's and plotly's
    figures follow, then the lines of text, then any pandas tables, folded. A dict holds new values
    for a widget's controls. Tuples and lists may be nested, and None is skipped.

    >>> trace = sk.LIF(0.9).run(torch.ones(20, 1, 3))
    >>> view = View([sk.plot.panels.membrane(trace), sk.plot.panels.raster(trace)], "Three neurons")
    >>> len(view.rows), len(view.panels), view.lines
    (1, 2, ['Three neurons'])
    """

    def __init__(self, *results: object) -> None:
        self.rows: list[list[Panel]] = []
        self.lines: list[str] = []
        self.tables: list[pd.DataFrame] = []
        self.values: dict[str, Any] = {}
        self._plotly: list[go.Figure] = []
        self._images: dict[Figure, bytes] = {}
        self._add(results)

    def _add(self, it: Any) -> None:
        if isinstance(it, (str, numbers.Number)) or getattr(it, "ndim", None) == 0:
            self.lines += [f"{it}"] if f"{it}" else []
        elif isinstance(it, Panel):
            self.rows.append([it])
        elif isinstance(it, list) and it and all(isinstance(part, Panel) for part in it):
            self.rows.append(it)
        elif isinstance(it, (Axes, Figure)):
            if it.figure.figure not in self._images:
                png = io.BytesIO()
                it.figure.figure.savefig(png, format="png", dpi=110, bbox_inches="tight")
                self._images[it.figure.figure] = png.getvalue()
        elif isinstance(it, go.Figure):
            self._plotly.append(it)
        elif isinstance(it, pd.DataFrame):
            self.tables.append(it)
        elif isinstance(it, Mapping):
            self.values.update(it)
        elif isinstance(it, (tuple, list)) or getattr(it, "dtype", None) == "object":
            for part in it:
                self._add(part)
        elif it is not None:
            raise TypeError(
                "A view returns panels, matplotlib axes or figures, plotly figures, tables and "
                f"text; got {type(it).__name__}. Draw numbers with sk.plot.panels."
            )

    @property
    def panels(self) -> list[Panel]:
        """The panels, row by row."""
        return [panel for row in self.rows for panel in row]

    def charts(self) -> list[go.Figure]:
        """What plotly draws: its own figures, and the panels that are `interactive`."""
        return [draw(it, interactive=True) for it in self.panels if it.interactive] + self._plotly

    def html(self) -> str:
        """All but the `charts`, for a page that holds `svg.CSS`."""
        rows = [[panel for panel in row if not panel.interactive] for row in self.rows]
        parts = [svg.responsive([row for row in rows if row])] if any(rows) else []
        for picture, png in self._images.items():
            titles = (ax.get_title("left") or ax.get_title() for ax in picture.axes)
            name = html.escape("; ".join(filter(None, titles)) or "A figure")
            parts.append(f'<img class="snnkit-figure" alt="{name}" src="{svg.data_url(png)}">')
        parts.append(paragraphs(self.lines))
        for table in self.tables:
            cells = table.to_html(index=False, border=0)
            parts.append(f"<details><summary>As a table</summary>{cells}</details>")
        return "".join(parts)

    def svg(self) -> str:
        """The text of an SVG file. Only a browser can draw plotly's own figures."""
        return svg.render(self.rows, self._captions(), self._images.values())

    def figure(self) -> Figure:
        """The same as a matplotlib figure."""
        return static.figure(self.rows, self._captions(), self._images.values())

    def _captions(self) -> list[str]:
        return [*("(A plotly figure, which needs a browser.)" for _ in self._plotly), *self.lines]

    def _ipython_display_(self) -> None:
        display(*self.charts())
        display({"text/html": f"<style>{svg.CSS}</style>{self.html()}"}, raw=True)


def paragraphs(lines: Iterable[str]) -> str:
    """Lines of text as HTML. They stay text, whatever characters they hold."""
    return "".join(f'<div class="snnkit-line">{html.escape(line)}</div>' for line in lines)


def write_page(path: str | os.PathLike[str], title: str, body: Callable[[], str]) -> None:
    """Write a web page around `body()`. A bad path is refused before that is called."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"This is saved as a web page, so {str(path)!r} must end in .html.")
    with _files.replacing(path) as draft:
        head = (
            '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            '<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">'
            f"<title>{html.escape(title)}</title>"
        )
        draft.write_text(f"{head}\n<body>{body()}</body></html>\n", encoding="utf-8")
