"""One look for every picture: Okabe and Ito's colour-blind-safe hues, on any background."""

from __future__ import annotations

import functools
from contextlib import contextmanager
from typing import Any, Iterator

import matplotlib
from cycler import cycler
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

# Blue is lighter and the yellows darker than the originals, to show on both white and black.
BLUE, ORANGE, GREEN, PURPLE = "#1f83c9", "#d98a00", "#009e73", "#cc79a7"
RED, SKY, YELLOW, GREY = "#d55e00", "#56b4e9", "#b0a300", "#8a8a8a"
INK = "currentColor"  # the colour of the text around the picture
COLORS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, YELLOW)
NAMED = dict(zip(("blue", "orange", "green", "purple", "red", "sky", "yellow"), COLORS))
NAMED.update(grey=GREY, gray=GREY, ink=INK)

DARK_INK = "#222222"  # INK in a picture that brings its own white background
LINE_LENGTH = 125  # the characters that fit in a line of text under a row of panels

_DEFAULTS = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titleweight": "bold",
}


def color(index: int) -> str:
    return COLORS[index % len(COLORS)]


@functools.lru_cache(maxsize=256)
def as_color(name: str) -> str:
    return name if name == INK else NAMED.get(name) or to_hex(name)


@contextmanager
def defaults(more: dict[str, Any] | None = None) -> Iterator[None]:
    """Use snnkit's rcParams, and `more`, for those that the user has not changed."""
    ours: dict[Any, Any] = {**_DEFAULTS, **(more or {})}
    unchanged = [key for key in ours if matplotlib.rcParams[key] == matplotlib.rcParamsDefault[key]]
    # Not rc_context: a notebook's first figure turns on `interactive`, which must stay on.
    matplotlib.rcParams.update({key: ours[key] for key in unchanged})
    try:
        yield
    finally:
        matplotlib.rcParams.update({key: matplotlib.rcParamsDefault[key] for key in unchanged})


def subplots(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """`matplotlib.pyplot.subplots` in snnkit's style, except where you have changed `rcParams`.

    >>> figure, (left, right) = subplots(1, 2)
    >>> _ = sk.plot.raster(torch.rand(25, 100) < 0.1, ax=left)
    """
    import matplotlib.pyplot as plt

    with defaults({"figure.figsize": (6 if columns == 1 else 4.2 * columns, 0.8 + 2.4 * rows)}):
        return plt.subplots(rows, columns, **{"layout": "constrained", **options})
