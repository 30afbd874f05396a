"""What every widget shares: controls above one picture, errors on show, and ways to export."""

from __future__ import annotations

import base64
import html
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, ClassVar, Container, Iterator, Mapping, NamedTuple, Sequence

import ipywidgets
from IPython import display, get_ipython
from matplotlib.figure import Figure
from torch import nn

from snnkit.analysis.recording import fingerprint
from snnkit.plot import static, svg
from snnkit.plot.marks import Panel
from snnkit.widgets import controls as _controls
from snnkit.widgets.controls import Value
from snnkit.widgets.show_code import Objects
from snnkit.widgets.stylesheet import STYLE

_QUEUED = 0.5  # seconds after slow work, within which a click is taken to have waited for it


class View(NamedTuple):
    """What a widget shows: rows of panels, above lines of plain text."""

    rows: Sequence[Sequence[Panel]]
    lines: Sequence[str] = ()


class Widget:
    """Controls above a picture. A subclass writes `_view` and `_code`.

    Attributes:
        controls, buttons: the ipywidgets, by name and by label.
        error: the exception of the last action, or None if it went well.
    """

    title: ClassVar[str] = ""
    slow_buttons: ClassVar[tuple[str, ...]] = ()  # the labels of those that take seconds
    _dependent_ranges: ClassVar[tuple[str, ...]] = ()  # controls whose limits `_changed` sets

    def __init__(
        self,
        controls: Mapping[str, ipywidgets.Widget],
        values: Mapping[str, Value],
        *,
        buttons: Mapping[str, Callable[[], None] | ipywidgets.Widget] | None = None,
        objects: Mapping[str, object] | None = None,
        extras: Sequence[ipywidgets.Widget] = (),
    ) -> None:
        self.controls = dict(controls)
        self._objects = Objects(objects or {})
        self._fingerprints = self._fingerprint_modules()
        self.error: Exception | None = None
        self._lock = threading.RLock()  # a kernel may run callbacks beside a cell, in a thread
        self._acting = self._closed = self._shows_code = False
        self._slow_until = 0.0
        self._shell = get_ipython()
        self._picture, self._footer = ipywidgets.HTML(), ipywidgets.HTML()
        self._actions = {**(buttons or {}), "Show code": self._toggle_code}
        self.buttons = {label: self._button(label) for label in self._actions}

        self._fallback_class = f"snnkit-fallback-{self._picture.model_id}"
        hide_fallback = f"<style>.{self._fallback_class} {{ display: none }}</style>"
        heading = ipywidgets.HTML(STYLE + hide_fallback + html.escape(self.title))
        bar = ipywidgets.HBox([heading, *self.buttons.values()])
        bar.add_class("snnkit-bar")
        wide = [c for c in self.controls.values() if isinstance(c, _controls.SpikeStrip)]
        grid = ipywidgets.Box([c for c in self.controls.values() if c not in wide])
        grid.add_class("snnkit-controls")
        self._box = ipywidgets.VBox([bar, grid, *wide, self._picture, *extras, self._footer])
        self._box.add_class("snnkit")

        for name, control in self.controls.items():
            control.observe(lambda _, name=name: self._moved(name), "value")
            if isinstance(control, _controls.NumberSlider):
                control.on_error = self._failed
        for event, callback in self._cell_callbacks().items():
            self._shell.events.register(event, callback)
        try:
            with self._action():
                self._assign(values, moved=set(self.controls))
        except BaseException:
            self.close()
            raise

    def _view(self) -> View:
        raise NotImplementedError

    def _code(self) -> str:
        raise NotImplementedError

    def _changed(self, names: set[str]) -> None:
        """Called before the redraw, with the controls that moved. It may adjust the others."""

    def _modules_changed(self) -> None:
        """Called before the redraw, if the user has changed a network or neuron given here."""
        self._changed(set())

    def _before_cell(self, *_: object) -> None:
        """Called before any cell of the notebook runs."""

    def _after_cell(self, *_: object) -> None:
        """The cell may have changed the network, or a variable that the shown code names."""
        with self._lock, suppress(Exception):  # the widget shows its own errors
            self._current()
            if self._shows_code and self.error is None:
                self._write_footer()

    def _cell_callbacks(self) -> dict[str, Callable[..., None]]:
        callbacks = {"pre_run_cell": self._before_cell, "post_run_cell": self._after_cell}
        return {} if self._shell is None else callbacks

    def _fingerprint_modules(self) -> list[object]:
        return [fingerprint(it) for it in self._objects.values() if isinstance(it, nn.Module)]

    def _current(self) -> View:
        """The view, redrawn first if a network or neuron has changed since."""
        if not self._closed and self._fingerprint_modules() != self._fingerprints:
            with self._action():
                pass
        return self._shown

    @property
    def objects(self) -> dict[str, object]:
        """The user's own objects, under the names that `code` uses for them."""
        variables = self._objects.variables().items()
        return {**self._objects, **{name: self._objects[argument] for argument, name in variables}}

    @property
    def values(self) -> dict[str, Any]:
        """The value of each control."""
        return {name: control.value for name, control in self.controls.items()}

    @property
    def text(self) -> str:
        """The lines under the picture."""
        return "\n".join(self._current().lines)

    def press(self, label: str) -> None:
        """Press the button with this label."""
        labels = [name for name, action in self._actions.items() if callable(action)]
        if label not in labels:
            raise ValueError(f"The buttons to press are {', '.join(labels)}; got {label!r}.")
        with self._action():
            self._actions[label]()

    def figure(self) -> Figure:
        """The present view as a matplotlib figure."""
        return static.figure(*self._current())

    def svg(self) -> str:
        """The present view as the text of an SVG file."""
        return svg.render(*self._current())

    def code(self) -> str:
        """Python that reproduces the present view, and sets no variable but `show_view`."""
        self._current()
        return self._objects.script(self._code())

    def close(self) -> None:
        """Remove the widget from the page, and let go of its memory."""
        with self._lock:
            for event, callback in () if self._closed else self._cell_callbacks().items():
                self._shell.events.unregister(event, callback)
            self._closed = True
            _controls.close(self._box)

    def _assign(self, values: Mapping[str, Value], moved: set[str]) -> None:
        """Move controls in the order of their layout, since one may set the next one's range."""
        unknown = [name for name in values if name not in self.controls]
        if unknown:
            raise TypeError(
                f"{type(self).__name__} has no control {unknown[0]!r}. "
                f"Its controls are {', '.join(self.controls)}."
            )
        for name in (name for name in self.controls if name in values):
            control = self.controls[name]
            if moved and name in self._dependent_ranges:
                self._changed(moved)
                moved = set()
            value = _controls.checked(name, control, values[name])
            if value != control.value:
                control.value = value
                moved.add(name)
        if moved:
            self._changed(moved)

    def _moved(self, name: str) -> None:
        with self._lock:
            if not (self._acting or self._closed):
                with self._action():
                    self._changed({name})

    def _button(self, label: str) -> ipywidgets.Widget:
        if not callable(self._actions[label]):
            return self._actions[label]  # a ready-made one, such as Play
        button = ipywidgets.Button(description=label)
        button.on_click(lambda _: self._clicked(label))
        return button

    def _clicked(self, label: str) -> None:
        # The second half of a double click is sent before the button can be disabled.
        if label not in self.slow_buttons:
            self.press(label)
        elif time.monotonic() > self._slow_until:
            try:
                self.press(label)
            finally:
                self._slow_until = time.monotonic() + _QUEUED

    def _toggle_code(self) -> None:
        self._shows_code = not self._shows_code
        self.buttons["Show code"].description = "Hide code" if self._shows_code else "Show code"

    @contextmanager
    def _action(self) -> Iterator[None]:
        """Do something and then redraw, once. An error is shown, kept and raised again."""
        with self._lock:
            if self._closed:
                raise RuntimeError(f"This {type(self).__name__} is closed. Make a new one.")
            if self._acting:
                yield
                return
            self._acting = True
            try:
                if self._fingerprint_modules() != self._fingerprints:
                    self._modules_changed()
                    self._fingerprints = self._fingerprint_modules()
                yield
                self.error = None
                self._redraw()
            except Exception as error:
                self._failed(error)
                raise
            finally:
                self._acting = False

    def _redraw(self) -> None:
        self._shown = self._view()
        self._picture.value = svg.responsive(self._shown.rows)
        self._write_footer()

    def _write_footer(self) -> None:
        parts = list(map(_line, self._shown.lines))
        if self._shows_code:
            code = self._objects.script(self._code())
            parts.append(f'<pre class="snnkit-code">{html.escape(code)}</pre>')
        self._footer.value = "".join(parts)

    def _failed(self, error: Exception) -> None:
        self.error = error
        message = _line(f"{type(error).__name__}: {error}")
        self._footer.value = f'<div class="snnkit-error" role="alert">{message}</div>'

    def _ipython_display_(self) -> None:
        model = {"version_major": 2, "version_minor": 0, "model_id": self._box.model_id}
        view = {"text/plain": repr(self), "application/vnd.jupyter.widget-view+json": model}
        display.display(view, raw=True)
        display.display({"text/html": self._fallback()}, raw=True)

    def _fallback(self) -> str:
        """What a saved notebook shows once the kernel has gone. The live widget hides it."""
        picture = base64.b64encode(self.svg().encode()).decode()
        return (
            f'<div class="{self._fallback_class}"><p><b>This is a picture of a widget that is not '
            "running.</b> To bring it back, choose Run All Cells in the Run menu.</p>"
            f'<img alt="{html.escape(self.title)}" src="data:image/svg+xml;base64,{picture}"></div>'
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({keywords(self.values)})"

    def set(self, **values: Value) -> None:
        """Move controls by name, and redraw once. If a value is refused, none moves."""
        with self._action():
            before = self.values
            try:
                self._assign(values, moved=set())
            except (TypeError, ValueError):
                self._assign(before, moved=set())
                raise


def keywords(values: Mapping[str, object], objects: Container[str] = ()) -> str:
    """Keyword arguments as Python. Those among `objects` are passed by their name."""
    return ", ".join(f"{k}={k if k in objects else repr(v)}" for k, v in values.items())


def _line(words: str) -> str:
    return f'<div class="snnkit-line">{html.escape(words)}</div>'
