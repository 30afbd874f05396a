"""Controls above the picture that a function returns."""

from __future__ import annotations

import inspect
import os
import threading
import time
import weakref
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, Mapping

import ipywidgets
from IPython import get_ipython
from matplotlib.figure import Figure

from snnkit import _checks
from snnkit.plot.view import View, write_page
from snnkit.widgets import page
from snnkit.widgets.controls import Control, Slider, Values, close, declared, settled
from snnkit.widgets.run import Run
from snnkit.widgets.screen import Screen
from snnkit.widgets.show_code import Script, fingerprint, reached

OPEN: weakref.WeakSet[Widget] = weakref.WeakSet()
_LOCK = threading.RLock()  # a kernel may run callbacks beside a cell, in a thread


def explore(view: Callable[..., Any] | None = None, /, **controls: Any) -> Any:
    """A widget that shows what `view` returns. Without `view`, this is a decorator.

    Controls are declared as for `ipywidgets.interact`: (low, high) or (low, high, step) is a
    slider, a list or a dict is a menu, True or False a checkbox, and `ipywidgets.fixed(value)` is
    passed on. They start at the function's defaults, and any other argument whose default is a
    number, a truth value or a string gets a control too. The function returns panels, matplotlib
    axes or figures, plotly figures and text. A generator gets Step, Play and Reset.

    >>> @explore(drive=(0.0, 2.0))
    ... def firing(drive=0.6):
    ...     trace = sk.LIF(0.9).run(torch.tensor([[drive]]), steps=20)
    ...     return sk.plot.panels.membrane(trace), f"{int(trace.spikes.sum())} spikes"
    >>> firing.set(drive=0.0)
    >>> firing.text
    '0 spikes'
    """
    if view is None and inspect.isfunction(controls.get("view")):
        view = controls.pop("view")
    if view is None:
        return lambda view: explore(view, **controls)
    if not callable(view):
        raise TypeError(f"view must be a function, got {type(view).__name__}. Do not call it.")
    forms, defaults, bound = {}, {}, getattr(view, "keywords", {})  # of a functools.partial
    for name, it in inspect.signature(view).parameters.items():
        defaults[name] = None if it.default is it.empty else it.default
        if name in controls or (type(it.default) in (bool, int, float, str) and name not in bound):
            forms[name] = it.default
        elif it.default is it.empty and it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
            raise TypeError(f"Give {name!r} a default, or a control such as {name}=(0, 9).")
    forms.update(controls)
    fixed = {k: it.value for k, it in forms.items() if isinstance(it, ipywidgets.fixed)}
    made = {k: declared(k, it, defaults.get(k)) for k, it in forms.items() if k not in fixed}
    return Widget(view, made, fixed=fixed)


class Widget:
    """What `explore` returns. Make one yourself, or subclass it, for labels, a title or buttons.

    Args:
        view: the function. It may return or yield a second function, which is called only for
            frames that are shown, with the arguments that the first does not take. Their controls
            then redraw the frame without starting anything again.
        controls: a `Slider`, `Menu`, `Entry` or `SpikeStrip` for each argument that can move.
        values: where they start, if not at their own values.
        fixed: the view's other arguments.
        buttons: for each label, values to set or a function to call. A generator function is
            slow work: each string that it yields goes on the button, and redraws the view.
        follows: a function that gives values by name. When one changes, its control moves too.
        play: a whole-number slider for Back, Step and Play to move.
        interval, work: the seconds between Play's ticks, and for which each goes on taking steps.

    Attributes:
        error: the exception of the last action, or None if it went well.

    >>> count = Widget(lambda n: f"{n} spikes", {"n": sk.widgets.Slider("n", 2, 0, 9)}, play="n")
    >>> count.step(3)
    >>> count.text
    '5 spikes'
    """

    def __init__(
        self,
        view: Callable[..., Any],
        controls: Mapping[str, Control],
        values: Values | None = None,
        *,
        fixed: Values | None = None,
        title: str = "",
        buttons: Mapping[str, Values | Callable[[], Any]] | None = None,
        follows: Callable[[], Values] = dict,
        play: str | None = None,
        interval: float = 0.08,
        work: float = 0,
    ) -> None:
        self.function, self.controls, self.fixed = view, dict(controls), dict(fixed or {})
        self.title = title or getattr(view, "__name__", "view").strip("<>").replace("_", " ")
        self.play, self.interval, self.work = play, interval, work
        self._follows, self._followed = follows, follows()
        self.error: BaseException | None = None
        self._run: Run | None = None  # None until the view has been called with the present values
        self._script, self._acting = Script(self.fixed), False
        try:
            start = {name: control.value for name, control in self.controls.items()}
            self._values = settled(self.controls, start, values or {})
            self.has_run = self._started().has_steps
            self._draw()
        except BaseException:
            close(*self.controls.values())
            raise

        self.actions: dict[str, Any] = {}
        if play:
            self.actions = {"Back": lambda: self._shift(-1), "Step": self.step}
        elif self.has_run:
            self.actions = {"Step": self.step, "Reset": self.reset}
        self.actions.update(buttons or {})
        self._screen = Screen(self)
        self.buttons = self._screen.buttons
        self._screen.show(self._view)
        OPEN.add(self)
        if shell := get_ipython():
            shell.events.register("pre_run_cell", _before_cell)
            shell.events.register("post_run_cell", _after_cell)

    @property
    def values(self) -> dict[str, Any]:
        """The value of each control."""
        return dict(self._values)

    @property
    def view(self) -> View:
        """What is shown: its `.panels`, their `.rows`, and the `.lines` of text."""
        self.refresh()
        return self._view

    @property
    def frame(self) -> Any:
        """What the function returned, or last yielded."""
        return self._started().frame

    @property
    def text(self) -> str:
        """The lines under the picture."""
        return "\n".join(self.view.lines)

    @property
    def playing(self) -> bool:
        """Whether Play is on."""
        return self._screen.playing

    @property
    def objects(self) -> dict[str, object]:
        """The user's own objects, under the names that `code` uses for them."""
        self.code()
        objects = self._script.objects
        return {**objects, **{self._script.variable(it, k) or k: it for k, it in objects.items()}}

    def set(self, **values: Any) -> None:
        """Move controls by name, and redraw once. If a value is refused, none moves."""
        with self._action():
            self._move(values)

    def press(self, label: str) -> None:
        """Press the button with this label."""
        with self._action():
            action = self.actions.get(_checks.one_of("label", label, [*self.actions, "Show code"]))
            if action is None:
                self._screen.shows_code = not self._screen.shows_code
            elif isinstance(action, Mapping):
                self._move(action, restart=True)
            elif inspect.isgeneratorfunction(action):
                with self._screen.slow_work(label) as button:
                    for button.description in action():
                        self._move({}, restart=not self.has_run)
                        self._screen.show(self._draw())
            else:
                action()
                self._move({}, restart=not self.has_run)

    def step(self, n: int = 1) -> None:
        """Take `n` steps, or as many as are left, and redraw."""
        with self._action():
            for _ in range(_checks.whole_number("n", n)):
                if not self._advance():
                    break

    def tick(self) -> None:
        """What Play does at each interval."""
        with self._action():
            deadline = time.perf_counter() + self.work
            while self.playing:  # which it is not, if this tick was already on its way
                if not self._advance():
                    self.pause()
                if time.perf_counter() >= deadline:
                    break

    def pause(self) -> None:
        """Turn Play off. When this returns, no step is under way."""
        self._screen.pause()
        with _LOCK:
            pass

    def reset(self) -> None:
        """Start the run again."""
        with self._action():
            self.pause()
            start = self._run.arguments if self._run else {}
            self._move({name: start[name] for name in self.controls if name in start}, restart=True)

    def figure(self) -> Figure:
        """The present view as a matplotlib figure."""
        return self.view.figure()

    def svg(self) -> str:
        """The present view as the text of an SVG file."""
        return self.view.svg()

    def code(self) -> str:
        """The view's source, and a call with the present values. It sets only `show_view`."""
        self.refresh()
        return self._script.write(self.function, self._run, {**self.fixed, **self._values})

    def to_html(
        self, *grids: Values, frames: Any = None, progress: bool = True, **values: Any
    ) -> str:
        """What `save` records, as one element to put into a page of your own."""
        self.refresh()
        with _LOCK:
            return page.element(self, [*grids, values] if values else grids, frames, progress)

    def save(self, path: str | os.PathLike[str], *grids: Values, **values: Any) -> None:
        """Write an HTML file that replays this widget, with no Python and no network.

        Each keyword lists the values to record for one control, and all their combinations are
        recorded. Other controls stay as they are. Each of `grids` is a dict of such keywords, for
        several small products in place of one. With neither, a modest grid is chosen. `frames=`
        lists the steps of a run to keep, and `progress=False` hides the progress bar.
        """
        write_page(path, self.title, lambda: self.to_html(*grids, **values))

    def close(self) -> None:
        """Remove the widget from the page, and let go of its memory."""
        self.pause()
        OPEN.discard(self)
        close(self._screen.box)

    def refresh(self) -> None:
        """Redraw if a network, a function or a variable that the view reads has changed."""
        with _LOCK, suppress(Exception):  # the widget shows its own errors
            if self in OPEN and not self._acting:
                moved = self.follow()
                if moved or self._inputs() != self._seen:
                    with self._action(tell_others=False):
                        self._move(moved)

    def follow(self) -> Values:
        """Bring `fixed` up to date with the notebook, and return values that must change too."""
        self.fixed.update(self._script.functions())
        before, now = self._followed, self._follows()
        self._followed = now
        changed = {k: now[k] for k in self.controls if k in now and now[k] != before.get(k)}
        for name, value in changed.items():
            if isinstance(slider := self.controls[name], Slider) and not callable(slider.high):
                slider.low, slider.high = min(slider.low, value), max(slider.high, value)
        return changed

    def rests(self) -> bool:
        """Whether Play and `step` should stop at this frame, though the run can go on."""
        return False

    def _inputs(self) -> list[object]:
        """Something that differs once what the view reads does. A run has its own networks."""
        found = [*self.fixed.values(), *self._script.outdated()]
        found += [it for given in self.fixed.values() for it in reached(given).values()]
        if self.has_run:
            return [it for it in found if inspect.isfunction(it)]
        return [*map(fingerprint, [*found, *reached(self.function).values()])]

    def _move(self, wanted: Values, restart: bool = False) -> None:
        before, self._values = self._values, settled(self.controls, self._values, wanted)
        controls = self.controls.items()
        moved = {k for k, it in controls if it.text(before[k]) != it.text(self._values[k])}
        if restart or (self._run and moved.intersection(self._run.arguments)):
            self._run = None

    def _started(self) -> Run:
        self._run = self._run or Run(self.function, {**self.fixed, **self._values})
        return self._run

    def _draw(self) -> View:
        self._view = View()  # which stays, if the function fails
        try:
            self._view = self._started().draw({**self.fixed, **self._values})
            self._view.lines += self._script.outdated().values()
            self._values = settled(self.controls, self._values, self._view.values)
        finally:
            self._seen = self._inputs()
        return self._view

    def _shift(self, by: int) -> bool:
        """Move the slider that Play moves, and say whether it can go on."""
        name = str(self.play)
        slider: Any = self.controls[name]
        value, top = self._values[name] + by * (slider.step or 1), slider.top(self._values)
        again = self.playing and value > top  # Play at the end starts over
        self._move({name: slider.low if again else min(max(value, slider.low), top)})
        return again or value < top

    def _advance(self) -> bool:
        if not (self.play or self.has_run):
            raise TypeError("This widget has no steps. For those, make its function a generator.")
        return self._shift(1) if self.play else self._started().advance() and not self.rests()

    @contextmanager
    def _action(self, tell_others: bool = True) -> Iterator[None]:
        """Do something and then redraw, once. An error is shown, kept and raised again."""
        with _LOCK:
            if self not in OPEN:
                raise RuntimeError(f"The widget {self.title!r} is closed. Make a new one.")
            if self._acting:
                yield
                return
            self._acting, self.error = True, None
            try:
                with self._screen.dimmed_if_slow():
                    try:
                        self._move(self.follow(), restart=self._inputs() != self._seen)
                        yield
                    finally:
                        self._draw()
            except BaseException as error:
                self.error = error
                self.pause()
                raise
            finally:
                self._screen.show(self._view)
                self._acting = False
            for other in set(OPEN) - {self} if tell_others else ():  # they may show its network
                other.refresh()

    def _ipython_display_(self) -> None:
        self._screen.display()

    def __repr__(self) -> str:
        return f"{self.title}: {', '.join(f'{k}={it!r}' for k, it in self._values.items())}"


def _before_cell(*_: object) -> None:
    for widget in list(OPEN):
        widget.pause()  # the cell may replace the widget, and needs the processor


def _after_cell(*_: object) -> None:
    for widget in list(OPEN):
        widget.refresh()
        widget._screen.show_code()  # which names variables
