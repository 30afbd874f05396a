"""One look for every picture: Okabe and Ito's colour-blind-safe hues, on any background."""

from __future__ import annotations

from typing import Any

from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Blue is lighter and the yellows darker than the originals, to show on both white and black.
BLUE, ORANGE, GREEN, PURPLE = "#1f83c9", "#d98a00", "#009e73", "#cc79a7"
RED, SKY, YELLOW, GREY = "#d55e00", "#56b4e9", "#b0a300", "#8a8a8a"
INK = "currentColor"  # the colour of the text around the picture
COLORS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, YELLOW)

DARK_INK = "#222222"  # INK in a picture that brings its own white background
FONT_SIZE = 11
LINE_LENGTH = 135  # the characters that fit in a line of text under a row of panels


def color(index: int) -> str:
    """The colour of the series with this number."""
    return COLORS[index % len(COLORS)]


def dress(ax: Axes) -> None:
    """Give fresh matplotlib axes the look, whatever the global settings are."""
    ax.figure.set_facecolor("white")  # opaque, so that a dark notebook cannot hide the labels
    ax.set_facecolor("white")
    ax.set_prop_cycle(cycler(color=COLORS))
    ax.set_axisbelow(True)
    ax.grid(False)
    ax.tick_params(color=GREY, labelcolor=DARK_INK, labelsize=FONT_SIZE - 1)
    for side, spine in ax.spines.items():
        spine.set(visible=side in ("left", "bottom"), color=GREY)
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
        text.set(color=DARK_INK, fontsize=FONT_SIZE)


def subplots(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """`matplotlib.pyplot.subplots` in snnkit's style. It changes no global setting.

    >>> figure, (left, right) = subplots(1, 2)
    >>> _ = sk.plot.raster(torch.rand(25, 100) < 0.1, ax=left)
    """
    import matplotlib.pyplot as plt

    size = (7 if columns == 1 else 4.6 * columns, 1 + 2.4 * rows)
    options = {"figsize": size, "layout": "constrained", **options}
    figure, axes = plt.subplots(rows, columns, **options)
    for ax in figure.axes:
        dress(ax)
    return figure, axes
