"""A picture as data: a `Panel` of marks, which `svg`, `static` and `interactive` each can draw.

They know four kinds: `Line`, `Boxes`, `Text` and `Image`. The others are special cases of these.
"""

from __future__ import annotations

import copy
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Callable, Mapping, Sequence

import numpy as np
import torch
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgba
from numpy.typing import ArrayLike
from torch.nn import functional as F

from snnkit import _checks
from snnkit.plot.style import BLUE, GREY, INK, ORANGE, as_color

_SHADES, _MOST_CELLS = 64, 25_000  # of an image as vectors; more would take many megabytes


def array(values: ArrayLike) -> np.ndarray:
    """Numbers, an array or a tensor (on any device, with or without gradients) as floats."""
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        return (values if values.dtype == torch.float64 else values.float()).numpy()
    return np.asarray(values, dtype=float)


class Mark:
    """Something drawn in a panel. One with a label appears in the legend.

    Its colour is "blue", "orange", "green", "purple", "red", "sky", "yellow" or "grey", which show
    in both themes; "ink", the colour of the text; or any other that matplotlib knows.
    """

    label: str = ""
    color: str | Sequence[str] = INK
    _fields: Mapping[str, Sequence[str]] = {"x": ["x"], "y": ["y"]}  # of positions on each axis

    def __post_init__(self) -> None:
        """Turn the positions into arrays of one length."""
        names = [k for axis in self._fields.values() for k in axis if getattr(self, k) is not None]
        columns = [np.atleast_1d(array(getattr(self, name)).squeeze()) for name in names]
        if any(it.ndim > 1 for it in columns) or len({len(it) for it in columns} - {1}) > 1:
            shapes = ", ".join(f"{k} {list(it.shape)}" for k, it in zip(names, columns))
            raise ValueError(f"A mark takes one number, or one for each point; got {shapes}.")
        for name, column in zip(names, np.broadcast_arrays(*columns)):
            setattr(self, name, column.astype(float))

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "color":
            value = as_color(value) if isinstance(value, str) else [*map(as_color, value)]
        super().__setattr__(name, str(value) if name == "label" else value)

    def positions(self, axis: str) -> list[np.ndarray]:
        """The values that the "x" or the "y" axis must cover."""
        return [getattr(self, k) for k in self._fields[axis] if getattr(self, k) is not None]

    def details(self) -> Sequence[Mark]:
        """The captions and error bars that go with this mark."""
        return []


@dataclass(eq=False)
class Line(Mark):
    """Points joined by a line. NaN leaves a gap. `width` and the dots' `size` are in pixels.

    `hover` has each point's text for the pointer, and `error` its standard deviation.
    """

    x: Any
    y: Any
    label: str = ""
    color: str = BLUE
    dashed: bool = False
    width: float = 2
    dots: bool = False
    opacity: float = 1
    marker: str = "o"  # or "s", "^", "D", "v", "|" or "_", as in matplotlib
    hollow: bool = False
    size: float = 5
    thickness: float = 2  # of dots that are hollow or a mere stroke
    hover: Sequence[str] = ()
    error: Sequence[float] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.one_of("marker", self.marker, tuple("os^Dv|_"))
        if type(self) is Line and len(self.x) == 1:  # a line through one point would not show
            self.dots = True

    @property
    def edge(self) -> float:
        """The width of the dots' outline."""
        return self.thickness if self.hollow or self.marker in "|_" else 0

    def details(self) -> Sequence[Mark]:
        points = [(self.x[n], self.y[n], by) for n, by in enumerate(self.error) if by > 0]
        return [Line(x, [y - by, y + by], color=self.color, width=1) for x, y, by in points]


@dataclass(eq=False)
class Dots(Line):
    """Points that are not joined."""

    width: float = 0
    dots: bool = True
    size: float = 7


@dataclass(eq=False)
class Rule(Line):
    """Dashed lines right across the panel, at `x` or at `y`."""

    x: Any = None
    y: Any = None
    color: str = GREY
    dashed: bool = True
    width: float = 1.3

    def within(self, xlim: ArrayLike, ylim: ArrayLike) -> list[Rule]:
        """The same with both their ends, in axes with these limits."""
        ends = [(xlim, at) for at in self.y] if self.x is None else [(at, ylim) for at in self.x]
        return [replace(self, x=x, y=y) for x, y in ends]


@dataclass(eq=False)
class Boxes(Mark):
    """Rectangles, in one colour or one each, with optional `texts` above them."""

    left: Any
    right: Any
    bottom: Any
    top: Any
    label: str = ""
    color: str | Sequence[str] = BLUE
    opacity: float = 1
    texts: Sequence[str] = ()
    _fields = {"x": ["left", "right"], "y": ["bottom", "top"]}  # noqa: RUF012

    @property
    def colors(self) -> Sequence[str]:
        return [self.color] * len(self.left) if isinstance(self.color, str) else self.color

    def polygons(self) -> np.ndarray:
        """The corners of each shape, `[shapes, corners, 2]`."""
        x, y = [self.left, self.left, self.right, self.right], [self.bottom, self.top]
        return np.array([x, y + y[::-1]]).T

    def details(self) -> Sequence[Mark]:
        positions = zip((self.left + self.right) / 2, np.maximum(self.bottom, self.top), self.texts)
        return [Text(x, y, text, above=True) for x, y, text in positions]


class Bars(Boxes):
    """Boxes from zero to `top`, centred on `x`. They take `opacity` and `texts` too."""

    def __init__(
        self, x: Any, top: Any, label: str = "", color: Any = BLUE, width: float = 0.8, **more: Any
    ) -> None:
        super().__init__(array(x) - width / 2, array(x) + width / 2, 0, top, label, color, **more)


class HorizontalBars(Boxes):
    """A box in each of `rows`, with its text to the right. See `Line` for `hover` and `error`."""

    HALF = 0.2  # of a bar's thickness
    hover: Sequence[str] = ()
    error: Sequence[float] = ()
    pattern = ""  # plotly hatches the bars with "/" or ".", in place of their opacity

    def __init__(
        self, rows: Any, right: Any, label: str = "", color: str = BLUE, left: Any = 0
    ) -> None:
        self.rows = array(rows)
        super().__init__(left, right, self.rows - self.HALF, self.rows + self.HALF, label, color)

    def details(self) -> Sequence[Mark]:
        errors = np.nan_to_num(self.error or 0 * self.right)
        spans = zip(self.right - errors, self.right + errors, self.rows)
        texts = zip(np.maximum(self.left, self.right + errors), self.rows, self.texts)
        return [
            *(Line([low, high], row, color=INK, width=1) for low, high, row in spans if low < high),
            *(Text(end, row, f"\N{EN SPACE}{text}", align="left") for end, row, text in texts),
        ]


class Band(Boxes):
    """One shaded range, between the line through the boxes' bottoms and that through their tops."""

    def polygons(self) -> np.ndarray:
        return np.r_[np.c_[self.left, self.bottom], np.c_[self.right, self.top][::-1]][None]


@dataclass(eq=False)
class Text(Mark):
    """Words at a point, or just `above` it, aligned "left", "center" or "right"."""

    x: float
    y: float
    text: str
    align: str = "center"
    above: bool = False

    def __post_init__(self) -> None:
        self.x, self.y = float(self.x), float(self.y)


@dataclass(eq=False)
class Image(Mark):
    """A grid `[rows, columns]` in one hue, from clear at `low` to solid at `high`.

    Cell (r, c) is centred on x = c, y = r, unless `cell` gives it another height and width.
    If `low` is negative, zero is clear and negative values are orange. `scale` names the values
    in a colour key, and `texts` has words for each cell.
    """

    values: np.ndarray
    color: str = BLUE
    low: float = 0
    high: float | None = None  # by default, the largest value
    texts: Sequence[Sequence[str]] = ()
    scale: str = ""
    cell: tuple[float, float] = (1, 1)

    def __post_init__(self) -> None:
        self.values = array(self.values)

    def positions(self, axis: str) -> list[np.ndarray]:
        index = 1 if axis == "x" else 0
        return [np.array([0, self.values.shape[index] * self.cell[index]]) - 0.5]

    @property
    def range(self) -> tuple[float, float]:
        """The values at the two ends of the colour key."""
        largest = np.abs(self.values[np.isfinite(self.values)]).max(initial=0)
        high = float(largest if self.high is None else self.high)
        high = max(-self.low, high if high > self.low else self.low + 1)
        return (-high, high) if self.low < 0 else (self.low, high)

    def ramp(self, resolve: Callable[[str], str]) -> list[tuple[float, Any]]:
        """The colour key, as (position from 0 to 1, RGBA), with each hue given by `resolve`."""
        solid = 0.7 if self.texts else 1  # words must show on the fullest cell
        stops = [(0.0, ORANGE, solid), (0.5, ORANGE, 0.0)] if self.low < 0 else []
        stops += [(0.5 if stops else 0.0, self.color, 0.0), (1.0, self.color, solid)]
        return [(at, to_rgba(resolve(hue), opacity)) for at, hue, opacity in stops]

    def colormap(self, resolve: Callable[[str], str]) -> Colormap:
        return LinearSegmentedColormap.from_list("", self.ramp(resolve))

    def details(self) -> Sequence[Mark]:
        rows = enumerate(self.texts)
        return [Text(c, r, text) for r, row in rows for c, text in enumerate(row) if text]


def averaged(values: np.ndarray, cell: tuple[int, int]) -> np.ndarray:
    """The mean of each block of `cell` rows and columns."""
    return F.avg_pool2d(torch.from_numpy(values.copy())[None], cell, ceil_mode=True)[0].numpy()


def runs(values: np.ndarray, colors: Colormap) -> tuple[tuple[int, ...], dict[Any, np.ndarray]]:
    """A grid of values from 0 to 1 as vectors: in a few shades, and coarser if it is large.

    Returns its new shape, and for each RGBA the (row, first column, length) of every run of cells.
    """
    block = math.ceil(math.sqrt(values.size / _MOST_CELLS))
    grid = np.round(averaged(np.clip(values, 0, 1), (block, block)) * _SHADES) / _SHADES
    row, first = np.nonzero(np.diff(grid, prepend=np.nan))
    found = np.stack([row, first, np.diff(row * grid.shape[1] + first, append=grid.size)], 1)
    starts = grid[row, first]
    shades = [float(it) for it in np.unique(starts) if colors(float(it))[3] > 0.005]  # NaN is clear
    return grid.shape, {colors(shade): found[starts == shade] for shade in shades}


@dataclass(eq=False)
class Panel:
    """One pair of axes. Limits in falling order flip an axis; ticks are {position: text}.

    `width` is the panel's share of its row and `height` is in pixels. `square` keeps the cells
    of a picture square. A widget has plotly draw a panel that is `interactive`.

    >>> Panel([Line([0, 1], [2, 3])]).add(Rule(y=2.5)).set(title="Rising").title
    'Rising'
    """

    marks: Sequence[Mark]
    title: str = ""
    xlabel: str = ""
    ylabel: str = ""
    xlim: tuple[float, float] | None = None
    ylim: tuple[float, float] | None = None
    xlog: bool = False
    ylog: bool = False
    xticks: Mapping[Any, str] | None = None
    yticks: Mapping[Any, str] | None = None
    square: bool = False
    width: float = 1
    height: int = 200
    interactive: bool = False

    def set(self, **fields: Any) -> Panel:
        """A copy with other values in these fields."""
        return replace(self, **fields)

    def add(self, *marks: Mark) -> Panel:
        """A copy with these marks on top."""
        return replace(self, marks=[*self.marks, *marks])

    def colored(self, *colors: str) -> Panel:
        """A copy whose marks take these colours in turn."""
        marks = [copy.copy(mark) for mark in self.marks]
        for mark, color in zip(marks, itertools.cycle(colors)):
            mark.color = color
        return replace(self, marks=marks)

    def has(self, kind: type) -> bool:
        return any(isinstance(mark, kind) for mark in self.marks)

    def drawn(self) -> list[Mark]:
        return [*self.marks, *(detail for mark in self.marks for detail in mark.details())]

    def legend(self) -> dict[str, Any]:
        """The first mark with each label."""
        labels = [mark.label for mark in self.marks]
        return {label: self.marks[labels.index(label)] for label in labels if label}
