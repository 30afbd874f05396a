"""The controls that widgets are made of. All are core ipywidgets, so they work in Colab too."""

from __future__ import annotations

import math
import numbers
from typing import Any, Callable, Iterable, Sequence, Union

import ipywidgets
import traitlets

from snnkit import _checks

Value = Union[float, str, bool, Sequence[int]]  # of a slider, a menu, a checkbox or a spike strip


def slider(label: str, value: float, low: float, high: float, step: float = 0) -> ipywidgets.Widget:
    """A slider, over whole numbers if it is given nothing else."""
    if all(isinstance(number, int) for number in (value, low, high, step or 1)):
        return ipywidgets.IntSlider(value, low, high, step or 1, description=label)
    step = step or max(0.01, 10 ** math.ceil(math.log10((high - low) / 1000)))
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return NumberSlider(label, value, low, high, (round(n * step, 9) for n in multiples))


def log_slider(
    label: str, value: float, low: float, high: float, also: Iterable[float] = ()
) -> NumberSlider:
    """A slider on which equal distances are about equal factors: round numbers, and `also`."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    stops = [float(f"{digits}e{power}") for power in powers for digits in (1, 1.5, 2, 3, 5, 7)]
    return NumberSlider(label, value, low, high, [*stops, *also])


class NumberSlider(ipywidgets.HBox):
    """A handle that moves between `stops`, and a box in which to type any number in their range.

    The sliders of ipywidgets round a typed number, ignore it, or use other digits than they show.
    """

    value = traitlets.Float(math.nan)
    disabled = traitlets.Bool()

    def __init__(
        self, label: str, value: float, low: float, high: float, stops: Iterable[float]
    ) -> None:
        self.min, self.max = float(low), float(high)
        self.stops = sorted({low, value, high, *(stop for stop in stops if low < stop < high)})
        self.on_error: Callable[[Exception], None] = lambda error: None  # for what is mistyped
        self.handle = ipywidgets.IntSlider(
            max=len(self.stops) - 1, description=label, readout=False
        )
        self.box = ipywidgets.Text(placeholder=label, continuous_update=False)
        super().__init__([self.handle, self.box])
        self.add_class("snnkit-number")
        self.value = value
        self.handle.observe(self._dragged, "value")
        self.box.observe(self._typed, "value")

    def _nearest_stop(self) -> int:
        return min(range(len(self.stops)), key=lambda n: abs(self.stops[n] - self.value))

    @traitlets.observe("value", "disabled")
    def _show(self, change: traitlets.Bunch | None = None) -> None:
        self.handle.value, self.box.value = self._nearest_stop(), f"{self.value:.12g}"
        self.handle.disabled = self.box.disabled = self.disabled

    def _dragged(self, change: traitlets.Bunch) -> None:
        if change.new != self._nearest_stop():
            self.value = self.stops[change.new]

    def _typed(self, change: traitlets.Bunch) -> None:
        if change.new == f"{self.value:.12g}":
            return
        words = change.new.replace("−", "-").strip()
        try:
            typed = float(words[:-1] + "e-2" if words.endswith("%") else words)
        except ValueError:
            typed = words
        try:
            number = checked(self.handle.description, self, typed)
        except ValueError as error:
            self.on_error(error)
        else:
            self.value = number
        self._show()


def choice(label: str, options: Iterable[Value], value: Value | None = None) -> ipywidgets.Dropdown:
    """A menu, which starts on its first option unless given a `value`."""
    chosen = {} if value is None else {"value": value}
    return ipywidgets.Dropdown(options=list(options), description=label, **chosen)


def checkbox(label: str, value: bool) -> ipywidgets.Checkbox:
    return ipywidgets.Checkbox(value=value, description=label)


class SpikeStrip(ipywidgets.HBox):
    """A row of cells to click. Its value is the steps that are on.

    Each cell is one step, or several if there would otherwise be more than 100 cells.
    """

    value = traitlets.Tuple()

    def __init__(self, steps: int, value: Iterable[int]) -> None:
        self.steps, each, layout = steps, math.ceil(steps / 100), ipywidgets.Layout()
        self._spans = [range(t, min(t + each, steps)) for t in range(0, steps, each)]
        names = (f"steps {s[0]} to {s[-1]}" if s[1:] else f"step {s[0]}" for s in self._spans)
        cells = [ipywidgets.ToggleButton(layout=layout, tooltip=name) for name in names]
        super().__init__(cells)
        self.add_class("snnkit-strip")
        for cell in cells:
            cell.observe(self._clicked, "value")
        self.value = tuple(value)

    @traitlets.observe("value")
    def _update_cells(self, change: traitlets.Bunch) -> None:
        on = set(change.new)
        for span, cell in zip(self._spans, self.children):
            cell.value = not on.isdisjoint(span)

    def _clicked(self, change: traitlets.Bunch) -> None:
        on, span = set(self.value), set(self._spans[self.children.index(change.owner)])
        if change.new == on.isdisjoint(span):  # otherwise the cell is only following `value`
            self.value = tuple(sorted(on | span if change.new else on - span))


def checked(name: str, control: ipywidgets.Widget, value: Any) -> Any:
    """`value`, if `control` can take it. A slider would otherwise clip it without a word."""
    if isinstance(control, SpikeStrip):
        last = control.steps - 1
        given = value.tolist() if hasattr(value, "tolist") else value
        if not isinstance(given, Iterable) or not all(step in range(last + 1) for step in given):
            raise ValueError(f"{name} must be a list of steps from 0 to {last}, got {value!r}.")
        return tuple(sorted({int(step) for step in given}))
    if isinstance(control, ipywidgets.Dropdown):
        matches = [option for option in control.options if option == value or option == str(value)]
        if not matches:
            listed = ", ".join(map(repr, control.options))
            raise ValueError(f"{name} must be one of {listed}; got {value!r}.")
        return matches[0]
    if hasattr(control, "max"):
        value = value.item() if getattr(value, "ndim", None) == 0 else value
        low, high = control.min, control.max
        if isinstance(control, ipywidgets.IntSlider):
            _checks.whole_number(name, value, int(low))
        slack = 1e-9 * abs(high)
        if not (isinstance(value, numbers.Real) and low - slack <= float(value) <= high + slack):
            raise ValueError(f"{name} must be a number from {low:g} to {high:g}, got {value!r}.")
        return type(low)(min(max(value, low), high))
    if isinstance(control, ipywidgets.Checkbox) and not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return value


def close(widget: ipywidgets.Widget) -> None:
    """Close `widget` and its children, layout and style, which ipywidgets would keep open."""
    inside = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in (*inside, *getattr(widget, "children", ())):
        if isinstance(part, ipywidgets.Widget):
            close(part)
    widget.close()
