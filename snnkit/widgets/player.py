"""Widgets with Step and Play.

A timer in the browser sends ticks, and each does a short piece of work. So there is no thread to
outlive a cell or a tab, and Pause waits for one tick at most: the browser sends no new message
until the kernel has answered the last one.
"""

from __future__ import annotations

import time
from typing import Callable, ClassVar, Mapping

import ipywidgets
import traitlets

from snnkit import _checks
from snnkit.widgets.base import Widget
from snnkit.widgets.controls import Value

_PLAYING = "playing" if hasattr(ipywidgets.Play, "playing") else "_playing"  # ipywidgets 8 and 7


class _Clock(ipywidgets.Play):
    """The Play button, which is off in a page that has been reloaded."""

    def get_state(self, key: object = None, drop_defaults: bool = False) -> dict[str, object]:
        if key is None:  # a new page asks for the whole state, and its timer is not running
            setattr(self, _PLAYING, False)
        return super().get_state(key, drop_defaults)


class Player(Widget):
    """A widget that moves on in steps. A subclass writes `_advance` as well."""

    _tick_interval: ClassVar[int] = 60  # milliseconds between ticks
    _seconds_per_tick: ClassVar[float] = 0.04  # seconds for which a tick goes on taking steps

    def __init__(
        self,
        controls: Mapping[str, ipywidgets.Widget],
        values: Mapping[str, Value],
        *,
        buttons: Mapping[str, Callable[[], None]],
        objects: Mapping[str, object],
    ) -> None:
        self._clock = _Clock(max=10**9, interval=self._tick_interval, show_repeat=False)
        self._clock.observe(self._tick, "value")
        back = {"Back": buttons["Back"]} if "Back" in buttons else {}
        ordered = {**back, "Step": self.step, "Play": self._clock, **buttons}
        super().__init__(controls, values, buttons=ordered, objects=objects)

    def _advance(self) -> bool:
        """Take one step, if there is one, and return whether there are more."""
        raise NotImplementedError

    @property
    def playing(self) -> bool:
        """Whether Play is on."""
        return bool(getattr(self._clock, _PLAYING))

    def step(self, n: int = 1) -> None:
        """Take `n` steps, or as many as are left, and redraw."""
        with self._action():
            for _ in range(_checks.whole_number("n", n)):
                if not self._advance():
                    break

    def pause(self) -> None:
        """Turn Play off. When this returns, no step is under way."""
        setattr(self._clock, _PLAYING, False)
        with self._lock:
            pass

    def close(self) -> None:
        self.pause()
        super().close()

    def _before_cell(self, *_: object) -> None:
        self.pause()  # the cell may replace the widget, and needs the processor

    def _tick(self, change: traitlets.Bunch) -> None:
        with self._lock:
            if not self.playing:
                return  # this tick was already on its way
            with self._action():
                deadline, more = time.perf_counter() + self._seconds_per_tick, self._advance()
                while more and self.playing and time.perf_counter() < deadline:
                    more = self._advance()
                if not more:
                    self.pause()

    def _failed(self, error: Exception) -> None:
        self.pause()
        super()._failed(error)
