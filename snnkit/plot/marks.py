"""A picture as data: a `Panel` of marks, which `svg`, `static` and `interactive` each can draw."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

import numpy as np
import torch

from snnkit.plot.style import BLUE, GREY, INK, ORANGE


def array(values: Any) -> np.ndarray:
    """Numbers, an array or a tensor (on any device, with or without gradients) as floats."""
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        values = values if values.layout == torch.strided else values.to_dense()
        return (values if values.dtype == torch.float64 else values.float()).numpy()
    return np.asarray(values, dtype=float)


def wrapped(lines: Sequence[str]) -> list[str]:
    """Lines of text, broken to fit under a row of panels."""
    return [part for line in lines for part in textwrap.wrap(line, 135)]


class Mark:
    """Something drawn in a panel. One with a label appears in the legend."""

    label: str = ""
    color: Any = INK
    _x: tuple[str, ...] = ()  # the fields that hold positions on each axis
    _y: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        names = [name for name in (*self._x, *self._y) if getattr(self, name) is not None]
        columns = np.broadcast_arrays(*(np.atleast_1d(array(getattr(self, n))) for n in names))
        for name, column in zip(names, columns):
            setattr(self, name, column.astype(float))

    def positions(self, axis: str) -> list[np.ndarray]:
        """The values that the "x" or the "y" axis must cover."""
        columns = (getattr(self, name) for name in (self._x if axis == "x" else self._y))
        return [column for column in columns if column is not None]


@dataclass(eq=False)
class Line(Mark):
    """Points joined by a line. NaN leaves a gap."""

    x: Any
    y: Any
    label: str = ""
    color: str = BLUE
    dashed: bool = False
    width: float = 2
    dots: bool = False
    opacity: float = 1
    _x, _y = ("x",), ("y",)


@dataclass(eq=False)
class Band(Mark):
    """A shaded range."""

    x: Any
    low: Any
    high: Any
    label: str = ""
    color: str = BLUE
    opacity: float = 0.2
    _x, _y = ("x",), ("low", "high")


@dataclass(eq=False)
class Dots(Mark):
    """Points, as "o", "s", "^" or "|". `size` is in pixels."""

    x: Any
    y: Any
    label: str = ""
    color: str = BLUE
    marker: str = "o"
    hollow: bool = False
    size: float = 7
    _x, _y = ("x",), ("y",)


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
    texts: Sequence[str] | None = None
    _x, _y = ("left", "right"), ("bottom", "top")

    @property
    def colors(self) -> list[str]:
        """The colour of each box."""
        return [self.color] * len(self.left) if isinstance(self.color, str) else list(self.color)

    def captions(self) -> list[Text]:
        """The `texts`, each in its place."""
        places = zip((self.left + self.right) / 2, np.maximum(self.bottom, self.top))
        return [Text(x, y, text, above=True) for (x, y), text in zip(places, self.texts or ())]


class Bars(Boxes):
    """Boxes that stand on zero, centred on `x`."""

    def __init__(
        self,
        x: Any,
        heights: Any,
        label: str = "",
        color: str | Sequence[str] = BLUE,
        width: float = 0.8,
        texts: Sequence[str] | None = None,
        opacity: float = 1,
    ) -> None:
        x = array(x)
        super().__init__(x - width / 2, x + width / 2, 0, heights, label, color, opacity, texts)


@dataclass(eq=False)
class Rule(Mark):
    """A dashed line right across the panel, at `x` or at `y`."""

    x: Any = None
    y: Any = None
    label: str = ""
    color: str = GREY
    _x, _y = ("x",), ("y",)


@dataclass(eq=False)
class Text(Mark):
    """Words at a point, or just `above` it, aligned "left", "center" or "right"."""

    x: Any
    y: Any
    text: str
    color: str = INK
    align: str = "center"
    above: bool = False
    _x, _y = ("x",), ("y",)


@dataclass(eq=False)
class Image(Mark):
    """A grid `[rows, columns]` in one hue, from clear at `low` to solid at `high`.

    Cell (r, c) is centred on x = c, y = r, unless `cell` gives it another height and width.
    If `low` is negative, zero is clear and negative values are orange. `scale` names the values
    in a colour key, and `texts` has words for each cell.
    """

    values: Any
    color: str = BLUE
    low: float = 0
    high: Any = None
    texts: Sequence[Sequence[str]] | None = None
    scale: str = ""
    cell: tuple[float, float] = (1, 1)

    def __post_init__(self) -> None:
        self.values = array(self.values)
        if self.high is None:
            self.high = float(np.abs(self.values[np.isfinite(self.values)]).max(initial=0))
        if self.high <= self.low:
            self.high = self.low + 1

    def positions(self, axis: str) -> list[np.ndarray]:
        index = 1 if axis == "x" else 0
        return [np.array([0, self.values.shape[index] * self.cell[index]]) - 0.5]

    @property
    def range(self) -> tuple[float, float]:
        """The values at the two ends of the colour key."""
        reach = max(-self.low, self.high)
        return (-reach, reach) if self.low < 0 else (self.low, self.high)

    def ramp(self) -> list[tuple[float, str, float]]:
        """The colour key, as (position from 0 to 1, colour, opacity)."""
        solid = 1 if self.texts is None else 0.7  # words must show on the fullest cell
        below = [(0.0, ORANGE, solid), (0.5, ORANGE, 0.0)] if self.low < 0 else []
        return [*below, (0.5 if below else 0.0, self.color, 0.0), (1.0, self.color, solid)]

    def captions(self) -> list[Text]:
        """The `texts`, each in its place."""
        rows = enumerate([] if self.texts is None else self.texts)
        return [Text(c, r, text) for r, row in rows for c, text in enumerate(row) if text]


@dataclass(eq=False)
class Panel:
    """One pair of axes. Limits in falling order flip an axis; ticks are {position: text}.

    `width` is the panel's share of its row and `height` is in pixels. `square` keeps the cells
    of a picture square.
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

    def drawn(self) -> list[Mark]:
        """The marks, followed by their captions."""
        captioned = [mark for mark in self.marks if isinstance(mark, (Boxes, Image))]
        return [*self.marks, *(text for mark in captioned for text in mark.captions())]

    def legend(self) -> dict[str, Mark]:
        """The first mark with each label."""
        found: dict[str, Mark] = {}
        for mark in self.marks:
            if mark.label:
                found.setdefault(mark.label, mark)
        return found
