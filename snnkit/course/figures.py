"""Draw formulas and plots for pages, which may be read on a phone, and widgets' pictures."""

from __future__ import annotations

import base64
import functools
import html
import io
import re
from typing import Any

from IPython import get_ipython
from matplotlib import mathtext, rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from PIL import Image

_POINTS = 12  # the size that formulas are drawn at; on the page they follow the text's


@functools.lru_cache(maxsize=None)
def formula(latex: str, displayed: bool) -> str:
    """A formula as outlines, drawn by matplotlib, so that it needs neither a script nor a font."""
    drawn = " ".join(latex.replace(r"\frac", r"\dfrac" if displayed else r"\frac").split())
    svg, font = io.BytesIO(), FontProperties(size=_POINTS, math_fontfamily="cm")
    try:
        with rc_context({"savefig.transparent": True, "svg.fonttype": "path"}):
            # A slanted letter leans out of its box, and would be cut off without the space.
            depth = mathtext.math_to_image(rf"${drawn}\;$", svg, font, format="svg")
    except ValueError as error:
        raise ValueError(f"matplotlib cannot draw this formula: {error}", latex) from None
    # Drop the SVG's header and metadata, which hold web addresses and today's date.
    drawing = re.sub(rb"^.*?(?=<svg)|<metadata>.*?</metadata>", b"", svg.getvalue(), flags=re.S)
    width, em = float(re.findall(rb'width="([\d.]+)pt"', drawing)[0]), 1.1 / _POINTS
    return (
        f'<img class="math" alt="{html.escape(latex)}" '
        f'style="width:{width * em:.2f}em;vertical-align:{-depth * em:.2f}em" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}">'
    )


def draw_for_pages() -> None:
    """Make the running kernel show each matplotlib figure in a wide form and a narrow one."""
    get_ipython().run_line_magic("matplotlib", "inline")
    formatters = get_ipython().display_formatter.formatters
    formatters["image/png"].pop(Figure, None)
    formatters["text/html"].for_type(Figure, _two_widths)


def _two_widths(figure: Any) -> str:
    wide, axes = _png(figure, dpi=100), [ax for ax in figure.axes if ax.get_subplotspec()]
    panels = list(dict.fromkeys(ax.get_subplotspec() for ax in axes))  # twin axes share one
    height = figure.get_figheight() / max((it.get_geometry()[0] for it in panels), default=1)
    column = figure.add_gridspec(len(panels) or 1, 1)
    for ax in axes:
        ax.set_subplotspec(column[panels.index(ax.get_subplotspec())])
        ax.tick_params(labelleft=True)
        legend = ax.get_legend()
        if legend is not None and legend.get_window_extent().width > 3 * figure.dpi:  # inches
            handles = vars(legend).get("legendHandles") or legend.legend_handles  # renamed in 3.7
            labels = [text.get_text() for text in legend.get_texts()]
            ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(0, -0.25), frameon=False)
            height += 0.2 * len(labels) / column.nrows
    figure.set_size_inches(3.9, height * column.nrows)
    return (
        f'<picture><source media="(max-width: 520px)" srcset="{_png(figure, dpi=180)}">'
        f'<img alt="The plot that this code draws" src="{wide}"></picture>'
    )


def _png(figure: Figure, dpi: int) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def save_small(figure: Figure, path: str) -> None:
    """Save a widget's picture, 820 pixels wide and in few colours, which keeps notebooks small."""
    figure.savefig(png := io.BytesIO(), dpi=820 / figure.get_figwidth(), facecolor="white")
    image = Image.open(png).convert("RGB")
    image.quantize(128, method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
