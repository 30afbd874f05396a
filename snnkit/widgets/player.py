"""Widgets with Step and Play.

The browser keeps the beat, and each tick does a short piece of work. So there is no thread to
outlive a cell or a tab, and Pause waits for one tick at most: the browser sends no new message
until the kernel has answered the last one.
"""

from __future__ import annotations

import time
import weakref
from typing import Any, Callable, ClassVar, Mapping

import ipywidgets
from IPython import get_ipython

from snnkit import _checks
from snnkit.widgets.base import Widget

_PLAYING = "playing" if hasattr(ipywidgets.Play, "playing") else "_playing"  # ipywidgets 8 and 7
_players: weakref.WeakSet[Player] = weakref.WeakSet()


def _pause_all(*_: Any) -> None:
    """Before any cell runs. The cell may replace a widget, and it needs the processor."""
    for player in list(_players):
        player.pause()


class Player(Widget):
    """A widget that moves on in steps. A subclass writes `_advance` as well."""

    _tick_interval: ClassVar[int] = 60  # milliseconds between ticks
    _seconds_per_tick: ClassVar[float] = 0.04  # seconds for which a tick goes on taking steps

    def __init__(
        self,
        controls: Mapping[str, Any],
        values: Mapping[str, Any],
        *,
        buttons: Mapping[str, Callable[[], Any]] | None = None,
        **options: Any,
    ) -> None:
        self._clock = ipywidgets.Play(max=10**9, interval=self._tick_interval, show_repeat=False)
        self._clock.observe(self._tick, "value")
        others = dict(buttons or {})
        back = {"Back": others.pop("Back")} if "Back" in others else {}
        ordered = {**back, "Step": self.step, "Play": self._clock, **others}
        super().__init__(controls, values, buttons=ordered, **options)
        _players.add(self)
        shell = get_ipython()
        if shell is not None and _pause_all not in shell.events.callbacks["pre_run_cell"]:
            shell.events.register("pre_run_cell", _pause_all)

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
        _players.discard(self)
        super().close()

    def _tick(self, change: Any) -> None:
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
