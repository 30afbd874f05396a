"""The controls that widgets are made of. All are core ipywidgets, so they work in Colab too."""

from __future__ import annotations

import bisect
import contextlib
import math
import numbers
import re
from typing import Any, Callable, Iterable, Mapping, Sequence

import ipywidgets
import numpy as np
import traitlets

Values = Mapping[str, Any]  # of all a widget's controls, by name
Condition = Callable[[Values], bool]


class Control(ipywidgets.HBox):
    """One argument of a view. It is hidden unless `when(values)`, where that is given."""

    value = traitlets.Any()

    def __init__(
        self, label: str, value: Any, parts: Sequence[Any], when: Condition | None
    ) -> None:
        super().__init__(parts, value=value)
        self.label, self.when, self._showing = label, when or (lambda values: True), False
        self.on_request: Callable[[Any], None] = lambda value: None  # the widget answers by `show`
        self.observe(lambda change: self._request(change.new), "value")
        self.add_class(f"snnkit-{type(self).__name__.lower()}")

    def _request(self, value: Any) -> None:
        if not self._showing:
            self.on_request(value)

    def checked(self, name: str, value: Any, values: Values) -> Any:
        """`value`, if this control can take it beside the others' `values`."""
        raise NotImplementedError

    def kept(self, value: Any, before: Values, values: Values) -> Any:
        """What becomes of `value` when other controls move."""
        return value

    def choices(self, values: Values, most: int) -> Sequence[Any]:
        """About `most` values that are worth recording, beside the present one."""
        return []

    def text(self, value: Any) -> str:
        """`value` in words, which differ from those of any other."""
        return str(value)

    def show(self, value: Any, values: Values) -> None:
        """Bring the page into line with `value`."""
        self._showing = True
        try:
            self.value, self.layout.display = value, None if self.when(values) else "none"
            self._show(values)
        finally:
            self._showing = False

    def _show(self, values: Values) -> None:
        self.children[0].value = self.value


class Slider(Control):
    """A handle, and a box in which to type any number in its range.

    It takes whole numbers if its arguments are whole. `high` may be a function of the values of the
    controls before it. With `log`, the handle stops at round numbers, about equal factors apart,
    and at those in `also`.

    >>> Slider("rate", 0.01, 0.001, 0.1, log=True).stops({})[:4]
    [0.001, 0.0015, 0.002, 0.003]
    """

    def __init__(
        self,
        label: str,
        value: float,
        low: float,
        high: float | Callable[[Values], int],
        step: float = 0,
        *,
        log: bool = False,
        also: Iterable[float] = (),
        when: Condition | None = None,
    ) -> None:
        given = (value, low, step, 0 if callable(high) else high)
        self.whole = not log and all(isinstance(it, numbers.Integral) for it in given)
        self.low, self.high, self.step, self._log, self.also = low, high, step, log, [value, *also]
        if not callable(high) and not (-math.inf < low <= high < math.inf and step >= 0):
            raise ValueError(f"{label} needs low ≤ high and a step above 0; got {low, high, step}.")
        value = value if callable(high) else self.checked(label, value, {})
        # The sliders of ipywidgets round a typed number, ignore it, or show other digits than they
        # use. So the handle only counts the stops.
        self.handle = ipywidgets.IntSlider(description=label, readout=False)
        self.box = ipywidgets.Text(placeholder=label, continuous_update=False)
        super().__init__(label, value, [self.handle, self.box], when)
        self.handle.observe(lambda change: self._request(self._stops[change.new]), "value")
        self.box.observe(self._entered, "value")
        self._typed: float | str | None = None

    def top(self, values: Values) -> Any:
        """The highest value."""
        return self.high(values) if callable(self.high) else self.high

    def stops(self, values: Values) -> Sequence[float]:
        """The values that the handle can reach."""
        low, high = self.low, self.top(values)
        if self.whole:
            return range(int(low), high + 1, int(self.step) or 1)
        if self._log:
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
            stops = [float(f"{digits}e{n}") for n in powers for digits in (1, 1.5, 2, 3, 5, 7)]
        else:
            step = self.step or 10 ** math.floor(math.log10((high - low) / 50 or 1))
            step = max(step, (high - low) / 10_000)
            first = low if self.step else step * math.ceil(low / step)
            stops = np.arange(first, high, step).round(9 - math.floor(math.log10(step))).tolist()
        return sorted({low, high, *(stop for stop in (*stops, *self.also) if low < stop < high)})

    def checked(self, name: str, value: Any, values: Values) -> Any:
        number: Any = value.item() if getattr(value, "ndim", None) == 0 else value
        low, high = self.low, self.top(values)
        slack = 0 if self.whole else 1e-7 * max(abs(low), abs(high))  # a float32's rounding
        inside = is_number(number) and low - slack <= number <= high + slack
        if not inside or (self.whole and number % 1):
            kind = "whole number" if self.whole else "number"
            raise ValueError(f"{name} must be a {kind} from {low:g} to {high:g}, got {value!r}.")
        return int(number) if self.whole else float(min(max(number, low), high))

    def kept(self, value: float, before: Values, values: Values) -> float:
        at_the_end = callable(self.high) and value == self.top(before)
        return self.top(values) if at_the_end else min(value, self.top(values))

    def choices(self, values: Values, most: int) -> Sequence[float]:
        stops = self.stops(values)
        return [stops[round(n)] for n in np.linspace(0, len(stops) - 1, most).tolist()]

    def text(self, value: float) -> str:
        return f"{value + 0:.12g}"

    def _show(self, values: Values) -> None:
        stops = self._stops = self.stops(values)
        above = min(bisect.bisect(stops, self.value), len(stops) - 1)
        self.handle.max = len(stops) - 1
        self.handle.value = min(max(above - 1, 0), above, key=lambda n: abs(stops[n] - self.value))
        # After a mistake, a space makes it a change to type the present value again.
        mistaken = self._typed not in (None, self.value)
        self.box.value = self.text(self.value) + (" " if mistaken else "")

    def _entered(self, change: traitlets.Bunch) -> None:
        if not self._showing:
            self._typed = _number_in(change.new)
            self._request(self._typed)
            self._typed = None


def _number_in(text: str) -> float | str:
    """What a person means by "1,000", "2e3", "−0.5" or "2.5%". Other text is returned as it is."""
    words = text.replace("−", "-").strip()
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", words):
        words = words.replace(",", "")
    with contextlib.suppress(ValueError):
        number = float(words[:-1].strip() + "e-2" if words.endswith("%") else words)
        return int(number) if number.is_integer() and abs(number) < 1e15 else number
    return text


class Menu(Control):
    """A choice among `options`: a list, or {text: value}. It starts on `value`, or on the first.

    >>> Menu("reset", ["subtract", "zero"]).value
    'subtract'
    """

    def __init__(
        self, label: str, options: Iterable[Any], value: Any = ..., *, when: Condition | None = None
    ) -> None:
        self.offer(options)
        start = self.options[0] if value is ... else self.checked(label, value, {})
        self.menu = ipywidgets.Dropdown(options=self._texts, description=label)
        super().__init__(label, start, [self.menu], when)
        self.menu.observe(lambda change: self._request(self.options[change.new or 0]), "index")

    def offer(self, options: Iterable[Any]) -> None:
        """Replace the options."""
        self.options = list(options.values() if isinstance(options, Mapping) else options)
        if not self.options:
            raise ValueError("A menu needs at least one option.")
        names = options if isinstance(options, Mapping) else self.options
        texts = [str(getattr(it, "__name__", it)) for it in names]
        self._texts = [f"{t} ({n})" if texts.count(t) > 1 else t for n, t in enumerate(texts, 1)]

    def index(self, value: Any) -> int | None:
        """Which option `value` is, or is the text of."""
        found = [n for n, option in enumerate(self.options) if option is value]
        for n, (option, text) in enumerate(zip(self.options, self._texts)):
            with contextlib.suppress(ValueError, RuntimeError):  # tensors are not simply equal
                found += [n] if option == value or text == str(value) else []
        return found[0] if found else None

    def checked(self, name: str, value: Any, values: Values) -> Any:
        if (index := self.index(value)) is None:
            listed = ", ".join(map(repr, self.options))
            raise ValueError(f"{name} must be one of {listed}; got {value!r}.")
        return self.options[index]

    def kept(self, value: Any, before: Values, values: Values) -> Any:
        return self.options[self.index(value) or 0]

    def choices(self, values: Values, most: int) -> Sequence[Any]:
        return self.options[:20]

    def text(self, value: Any) -> str:
        return self._texts[self.index(value) or 0]

    def _show(self, values: Values) -> None:
        if list(self.menu.options) != self._texts:
            self.menu.options = self._texts
        self.menu.index = self.index(self.value)


class Entry(Control):
    """A checkbox if `value` is True or False, or a box for text if it is a string.

    >>> Entry("detach the reset", True).value
    True
    """

    def __init__(self, label: str, value: bool | str, *, when: Condition | None = None) -> None:
        self.kind = str if isinstance(value, str) else bool
        if self.kind is bool:
            part = ipywidgets.Checkbox(value, description=label)
        else:
            part = ipywidgets.Text(value, description=label, continuous_update=False)
        super().__init__(label, value, [part], when)
        part.observe(lambda change: self._request(change.new), "value")

    def checked(self, name: str, value: Any, values: Values) -> Any:
        if not isinstance(value, (bool, np.bool_) if self.kind is bool else str):
            expected = "True or False" if self.kind is bool else "text"
            raise TypeError(f"{name} must be {expected}, got {value!r}.")
        return self.kind(value)

    def choices(self, values: Values, most: int) -> Sequence[Any]:
        return [False, True] if self.kind is bool else []


class SpikeStrip(Control):
    """A cell to click for each of `steps`, or for several past 100. Its value is those that are on.

    >>> SpikeStrip("input spikes", 30, [2, 10]).value
    (2, 10)
    """

    def __init__(self, label: str, steps: int, value: Iterable[int] = ()) -> None:
        self.steps, each, layout = steps, math.ceil(steps / 100), ipywidgets.Layout()
        self._spans = [range(t, min(t + each, steps)) for t in range(0, steps, each)]
        names = (f"steps {s[0]} to {s[-1]}" if s[1:] else f"step {s[0]}" for s in self._spans)
        cells = [ipywidgets.ToggleButton(layout=layout, tooltip=name) for name in names]
        super().__init__(label, tuple(value), cells, None)
        for cell in cells:
            cell.observe(self._clicked, "value")

    def checked(self, name: str, value: Any, values: Values) -> tuple[int, ...]:
        last, given = self.steps - 1, value.tolist() if hasattr(value, "tolist") else value
        steps: list[Any] = list(given) if isinstance(given, Iterable) else [None]
        if not all(step in range(self.steps) for step in steps):
            raise ValueError(f"{name} must be a list of steps from 0 to {last}, got {value!r}.")
        return tuple(sorted(set(map(int, steps))))

    def text(self, value: Sequence[int]) -> str:
        return "every step" if len(value) == self.steps else ", ".join(map(str, value)) or "none"

    def _show(self, values: Values) -> None:
        on = set(self.value)
        for span, cell in zip(self._spans, self.children):
            cell.value = not on.isdisjoint(span)

    def _clicked(self, change: traitlets.Bunch) -> None:
        on, span = set(self.value), set(self._spans[self.children.index(change.owner)])
        self._request(on | span if change.new else on - span)


def declared(name: str, form: Any, default: Any = None) -> Control:
    """The control that `ipywidgets.interact` makes of `form`, at `default` if there is one."""
    if isinstance(form, Control):
        return form
    if isinstance(form, ipywidgets.FloatLogSlider):
        low, high = form.base**form.min, form.base**form.max
        return Slider(form.description or name, form.value, low, high, log=True)
    if isinstance(form, ipywidgets.ValueWidget) and not isinstance(form.value, tuple):
        short = form.value  # the short form that says the same
        if hasattr(form, "options"):
            short = form.options if isinstance(form.options, Mapping) else list(form.options)
        elif hasattr(form, "max"):
            short = form.min, form.max, getattr(form, "step", 0) or 0
        return declared(getattr(form, "description", "") or name, short, form.value)
    if isinstance(form, (bool, str)):
        return Entry(name, default if isinstance(default, type(form)) else form)
    if is_number(form):  # as in `interact`, the number is where it starts
        return Slider(name, form, *(sorted((-form, 3 * form)) if form else (form, form + 1)))
    if isinstance(form, tuple) and len(form) in (2, 3) and all(map(is_number, form)):
        whole = all(isinstance(it, numbers.Integral) for it in form)
        middle = (form[0] + form[1]) // 2 if whole else (form[0] + form[1]) / 2
        return Slider(name, default if is_number(default) else middle, *form)
    if isinstance(form, Iterable):
        options = form.tolist() if hasattr(form, "tolist") else form  # of an array or a tensor
        options = options if isinstance(options, Mapping) else list(options)
        pairs = all(isinstance(it, tuple) and len(it) == 2 and type(it[0]) is str for it in options)
        return Menu(name, dict(options) if pairs else options, ... if default is None else default)
    raise TypeError(
        f"{name}={form!r} is no control. Give (low, high) or (low, high, step) for a slider, a "
        "list for a menu, True or False for a checkbox, or ipywidgets.fixed(value) for none. For a "
        "range, use two sliders."
    )


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def settled(controls: Mapping[str, Control], before: Values, wanted: Values) -> dict[str, Any]:
    """The values after a move. They are checked in order, as one may set the next one's range."""
    if unknown := [name for name in wanted if name not in controls]:
        listed = ", ".join(controls) or "none"
        raise TypeError(f"This widget has no control {unknown[0]!r}. Its controls are {listed}.")
    values = dict(before)
    for name, control in controls.items():
        if name in wanted:
            values[name] = control.checked(name, wanted[name], values)
        else:
            values[name] = control.kept(before[name], before, values)
    return values


def close(*widgets: object) -> None:
    """Close widgets with their children, layout and style, which ipywidgets would keep open."""
    for it in widgets:
        if isinstance(it, ipywidgets.Widget):
            close(getattr(it, "layout", None), getattr(it, "style", None))
            close(*getattr(it, "children", ()))
            it.close()
