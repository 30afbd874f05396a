"""The range and the ticks of a panel's axis."""

from __future__ import annotations

import math
from typing import Callable, Iterable, Literal

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike

from snnkit.plot.marks import Boxes, Image, Line, Mark, Panel, Rule, Text

Scale = Callable[[ArrayLike], np.ndarray]  # from values to pixels
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float) -> str:
    """A tick's value in few characters.

    >>> number(-0.25), number(20_000), number(1e-6)
    ('−0.25', '20k', '10⁻⁶')
    """
    size = abs(value)
    if 1e4 <= size < 1e12:
        thousands = int(math.log10(size) // 3)
        return number(value / 1000**thousands) + " kMG"[thousands]
    if size and not 1e-3 <= size < 1e4:
        digits, power = f"{value:.1e}".replace(".0e", "e").split("e")
        factor = "" if digits == "1" else f"{digits}×".replace("-", "−")
        return f"{factor}10{str(int(power)).translate(_SUPERSCRIPTS)}"
    return f"{value + 0:.5g}".replace("-", "−")


def limits(*panels: Panel) -> tuple[float, float]:
    """A range of y that suits all these panels.

    >>> limits(Panel([], ylim=(0, 1)), Panel([], ylim=(-2, 0)))
    (-2, 1)
    """
    ends = [end for panel in panels for end in Axis(panel, "y").limits]
    return min(ends), max(ends)


class Axis:
    """The "x" or the "y" axis of a panel. `limits` has the value at its left or bottom first."""

    def __init__(self, panel: Panel, name: str) -> None:
        self.panel, self.name, self.log = panel, name, getattr(panel, f"{name}log")
        self.label, self.names = getattr(panel, f"{name}label"), getattr(panel, f"{name}ticks")
        given = getattr(panel, f"{name}lim")
        self.automatic = given is None or given[0] == given[1]
        self.limits = self._around_the_marks() if self.automatic else given

    def _values(self, marks: Iterable[Mark]) -> np.ndarray:
        values = np.hstack([[], *(it for mark in marks for it in mark.positions(self.name))])
        values = values[np.isfinite(values)]
        return values[values > 0] if self.log else values

    def _around_the_marks(self) -> tuple[float, float]:
        marks, values = self.panel.marks, self._values(self.panel.marks)
        if not len(values):
            return (1, 10) if self.log else (0, 1)
        low, high = self.scaled([values.min(), values.max()])
        if not (low < high and all(isinstance(mark, (Image, Rule, Text)) for mark in marks)):
            gap = 0.05 * (high - low) if high - low > 1e-9 * abs(high) else max(0.5, abs(high) / 2)
            captions = self.name == "y" and any(isinstance(m, Boxes) and m.texts for m in marks)
            low, high = low - (gap if low or self.log else 0), high + gap * (4 if captions else 1)
        return (10**low, 10**high) if self.log else (low, high)

    def locator(self, most: int | Literal["auto"]) -> MaxNLocator:
        """Chooses round ticks, which are whole if the axis counts things, such as steps."""
        whole = self.panel.has(Image) or all(end % 1 == 0.5 for end in self.limits)
        if self.name == "x" and not whole:
            values = self._values(mark for mark in self.panel.marks if type(mark) is Line)
            whole = len(values) > 0 and not (values % 1).any()
        return MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 2)

    def ticks(self, most: int = 0) -> dict[float, str]:
        """About `most` ticks within the limits, or those that were given, as {position: text}."""
        low, high = sorted(self.limits)
        if self.names is not None:
            return {at: str(text) for at, text in self.names.items() if low <= at <= high}
        if self.log and high > 100 * low:
            ticks = np.array(LogLocator(numticks=max(most, 3)).tick_values(low, high))
        elif self.log and high > 3 * low:  # a shorter stretch may hold no 1, 2 or 5
            ticks = np.array(LogLocator(subs=[1, 2, 5], numticks=9).tick_values(low, high))
        else:
            ticks = np.array(self.locator(max(most, 2)).tick_values(low, high))
            ticks[np.abs(ticks) < 1e-9 * (high - low)] = 0
        slack = 1e-9 * (low if self.log else high - low)
        return {at: number(at) for at in ticks if low - slack <= at <= high + slack}

    def scaled(self, values: ArrayLike) -> np.ndarray:
        return np.log10(np.maximum(values, 1e-300)) if self.log else np.asarray(values, float)

    def to_pixels(self, start: float, end: float) -> Scale:
        """A function from values to positions between `start` and `end`."""
        low, high = self.scaled(self.limits)
        gain = (end - start) / (high - low)
        return lambda values: np.clip(start + (self.scaled(values) - low) * gain, -1e5, 1e5)
