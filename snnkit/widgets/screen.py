"""A widget as ipywidgets: what is sent to the notebook, and what comes back.

For Play, a timer in the browser sends ticks. So no thread works on after a cell or a tab has gone,
and Pause waits for one tick at most: the browser sends none until the kernel has answered the last.
"""

from __future__ import annotations

import html
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

import ipywidgets
from IPython.display import display

from snnkit.plot import svg
from snnkit.plot.view import View
from snnkit.widgets.controls import SpikeStrip
from snnkit.widgets.page import alert, asset

_PLAYING = "playing" if hasattr(ipywidgets.Play, "playing") else "_playing"  # ipywidgets 8 and 7
_SLOW = 0.25  # seconds of work, after which the picture is dimmed
_QUEUED = 0.5  # seconds after slow work, within which a click is taken to have waited for it


class _Clock(ipywidgets.Play):
    """The Play button, which is off in a page that has been reloaded."""

    def get_state(self, key: object = None, drop_defaults: bool = False) -> dict[str, object]:
        if key is None:  # a new page asks for the whole state, and its timer is not running
            setattr(self, _PLAYING, False)
        return super().get_state(key, drop_defaults)


class Screen:
    """A widget's title, buttons and controls, above its view."""

    def __init__(self, widget: Any) -> None:
        self.widget, self.shows_code, self._timer = widget, False, threading.Timer(0, print)
        self._slow_until: dict[str, float] = {}
        self.buttons: dict[str, Any] = {}
        for label in (*widget.actions, "Show code"):
            self.buttons[label] = ipywidgets.Button(description=label)
            self.buttons[label].on_click(lambda _, label=label: self._clicked(label))
            if label == "Step":
                milliseconds = round(1000 * widget.interval)
                self.buttons["Play"] = _Clock(max=10**9, interval=milliseconds, show_repeat=False)
                self.buttons["Play"].observe(lambda _: _quietly(widget.tick), "value")
        for name, control in widget.controls.items():
            control.on_request = lambda value, name=name: _quietly(widget.set, **{name: value})

        self.charts = ipywidgets.Output().add_class("snnkit-charts")
        self.picture, self.code = ipywidgets.HTML().add_class("snnkit-view"), ipywidgets.HTML()
        self._still = f"snnkit-fallback-{self.picture.model_id}"  # the class of the saved picture
        css = f"{svg.CSS}{asset('widget.css')}{asset('live.css')}.{self._still} {{display: none}}"
        style = f'<style onload="{html.escape(asset("live.js"))}">{css}</style>'
        title = ipywidgets.HTML(style + html.escape(widget.title))
        self._strips = [it for it in widget.controls.values() if isinstance(it, SpikeStrip)]
        bar = ipywidgets.HBox([title, *self.buttons.values()]).add_class("snnkit-bar")
        grid = ipywidgets.Box([it for it in widget.controls.values() if it not in self._strips])
        parts = [bar, grid.add_class("snnkit-controls"), *self._strips, self.charts, self.picture]
        self.box = ipywidgets.VBox([*parts, self.code]).add_class("snnkit")

    def _clicked(self, label: str) -> None:
        if time.monotonic() > self._slow_until.get(label, 0):
            _quietly(self.widget.press, label)

    @property
    def playing(self) -> bool:
        return bool(getattr(self.buttons.get("Play"), _PLAYING, False))

    def pause(self) -> None:
        if self.playing:
            setattr(self.buttons["Play"], _PLAYING, False)

    def show(self, view: View) -> None:
        """Send whatever has changed. The picture and its text are one message."""
        self.picture.value, values = alert(self.widget.error) + view.html(), self.widget.values
        bundles = (chart._repr_mimebundle_() for chart in view.charts())
        outputs = ({"output_type": "display_data", "data": it, "metadata": {}} for it in bundles)
        self.charts.outputs = tuple(outputs)
        for name, control in self.widget.controls.items():
            control.show(values[name], values)
        for strip in self._strips if view.rows else ():  # in line with the first panel's steps
            strip.layout.margin = "4px {1:.2%} 2px {0:.2%}".format(*svg.margins(view.rows[0]))
        self.show_code()
        self.box.remove_class("snnkit-busy")

    def show_code(self) -> None:
        code = html.escape(self.widget.code()) if self.shows_code else ""
        copy = '<button class="snnkit-copy">Copy</button>'
        self.code.value = f'{copy}<pre class="snnkit-code">{code}</pre>' if code else ""
        self.buttons["Show code"].description = "Hide code" if code else "Show code"

    @contextmanager
    def dimmed_if_slow(self) -> Iterator[None]:
        """The picture is not that of the controls until the work is done. Soon, say so."""
        self._timer = threading.Timer(_SLOW, self.box.add_class, ["snnkit-busy"])
        if not self.playing:
            self._timer.start()
        try:
            yield
        finally:
            self._timer.cancel()
            if self._timer.is_alive():
                self._timer.join()

    @contextmanager
    def slow_work(self, label: str) -> Iterator[Any]:
        """Hold the controls still. The button stays enabled, so that it keeps the focus."""
        self._timer.cancel()
        parts = [part for control in self.widget.controls.values() for part in control.children]
        try:
            for part in parts:
                part.disabled = True
            yield self.buttons[label]
        finally:
            for part in parts:
                part.disabled = False
            self.buttons[label].description = label
            self._slow_until[label] = time.monotonic() + _QUEUED

    def display(self) -> None:
        """Show the widget, and a picture for when the kernel has gone, which the widget hides."""
        model = {"version_major": 2, "version_minor": 0, "model_id": self.box.model_id}
        live = {"text/plain": repr(self.widget), "application/vnd.jupyter.widget-view+json": model}
        picture = svg.data_url(self.widget.svg().encode(), "svg+xml")
        still = (
            f'<div class="{self._still}"><p><b>This is a picture of a widget that is not '
            "running.</b> To bring it back, choose Run All Cells in the Run menu.</p>"
            f'<img alt="{html.escape(self.widget.title)}" src="{picture}"></div>'
        )
        display(live, {"text/html": still}, raw=True)


def _quietly(action: Callable[..., None], /, *arguments: Any, **keywords: Any) -> None:
    """For the page's callbacks: the widget shows their errors, and nobody else could catch one."""
    with suppress(Exception):
        action(*arguments, **keywords)
