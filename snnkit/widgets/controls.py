"""The controls that widgets are made of. All are core ipywidgets, so they work in Colab too."""

from __future__ import annotations

import math
import numbers
from typing import Any, Iterable, Sequence, Union

import ipywidgets
import traitlets

from snnkit import _checks

Value = Union[float, str, bool, Sequence[int]]  # of a slider, a menu, a checkbox or a spike strip


def slider(label: str, value: float, low: float, high: float, step: float = 0) -> ipywidgets.Widget:
    """A slider, over whole numbers if it is given nothing else."""
    ends = {"min": low, "max": high, "description": label}
    if all(isinstance(number, int) for number in (value, low, high, step or 1)):
        return ipywidgets.IntSlider(value=value, step=step or 1, **ends)
    control = ipywidgets.FloatSlider(step=step or 0.01, **ends)
    assign(control, value)
    return control


def log_slider(label: str, value: float, low: float, high: float) -> ipywidgets.Widget:
    """A slider over round numbers, on which equal distances are about equal factors."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    ladder = [float(f"{digits}e{power}") for power in powers for digits in (1, 1.5, 2, 3, 5, 7)]
    options = _labelled([low, value, high, *(rung for rung in ladder if low < rung < high)])
    return _LogSlider(options=options, value=value, description=label)


class _LogSlider(ipywidgets.SelectionSlider):
    """Not a FloatLogSlider, which the browser moves to its own grid as soon as it is shown."""

    min = property(lambda self: self.options[0][1])
    max = property(lambda self: self.options[-1][1])


def _labelled(values: Iterable[float]) -> list[tuple[str, float]]:
    return [(f"{value:.4g}", value) for value in sorted(set(map(float, values)))]


def choice(label: str, options: Iterable[Value], value: Value | None = None) -> ipywidgets.Dropdown:
    """A menu, which starts on its first option unless given a `value`."""
    chosen = {} if value is None else {"value": value}
    return ipywidgets.Dropdown(options=list(options), description=label, **chosen)


def checkbox(label: str, value: bool) -> ipywidgets.Checkbox:
    """A box to tick."""
    return ipywidgets.Checkbox(value=value, description=label)


class SpikeStrip(ipywidgets.HBox):
    """A row of cells to click, one for each step. Its value is the steps that are on."""

    value = traitlets.Tuple()

    def __init__(self, steps: int, value: Iterable[int]) -> None:
        layout = ipywidgets.Layout()
        cells = [ipywidgets.ToggleButton(layout=layout, tooltip=f"step {t}") for t in range(steps)]
        super().__init__(cells)
        self.add_class("snnkit-strip")
        for cell in cells:
            cell.observe(self._clicked, "value")
        self.value = tuple(value)

    @traitlets.observe("value")
    def _update_cells(self, change: traitlets.Bunch) -> None:
        for step, cell in enumerate(self.children):
            cell.value = step in change.new

    def _clicked(self, change: traitlets.Bunch) -> None:
        on, step = set(self.value), self.children.index(change.owner)
        self.value = tuple(sorted(on | {step} if change.new else on - {step}))


def rounded(control: ipywidgets.Widget, value: float) -> float:
    """`value` without the rounding error that the browser adds when it shows a slider."""
    return round(value, 12) + 0 if isinstance(control, ipywidgets.FloatSlider) else value


def assign(control: ipywidgets.Widget, value: float) -> None:
    """Set a value, and give a slider a notch there: the browser would move it to the nearest."""
    with control.hold_sync():
        if isinstance(control, _LogSlider) and value not in dict(control.options).values():
            control.options = _labelled([value, *(rung for _, rung in control.options)])
        while isinstance(control, ipywidgets.FloatSlider) and control.step > 2e-4:
            if abs(math.remainder(value - control.min, control.step)) < 1e-9:
                break
            control.step /= 10
            control.readout_format = f".{math.ceil(-math.log10(control.step) - 1e-9)}f"
        control.value = value


def checked(name: str, control: ipywidgets.Widget, value: Any) -> Any:
    """`value`, if `control` can take it. A slider would otherwise clip it without a word."""
    if isinstance(control, SpikeStrip):
        last = len(control.children) - 1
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
    elif isinstance(control, ipywidgets.Checkbox) and not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return value


def close(widget: ipywidgets.Widget) -> None:
    """Close `widget` and its children, layout and style, which ipywidgets would keep open."""
    inside = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in (*inside, *getattr(widget, "children", ())):
        if isinstance(part, ipywidgets.Widget):
            close(part)
    widget.close()
