"""The sound locator."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from snnkit.analysis import hearing
from snnkit.analysis.hearing import LEADS, LONGEST, RIGHT_DELAY
from snnkit.plot.marks import Dots, Line, Mark, Panel, Rule, array
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, GREY, INK, ORANGE
from snnkit.widgets.base import View
from snnkit.widgets.controls import Value, slider
from snnkit.widgets.player import Player

_COLORS = dict(zip(LEADS, (BLUE, ORANGE, GREEN)))
_UNTUNED = dict(zip(LEADS, (3, 9, 7)))
_UPDATES = 60
_SOUND = 2  # the seed of the clicks that are shown


class SoundLocator(Player):
    """Tune three coincidence detectors to a sound's direction: by hand, or with Play, by gradient.

    Args:
        values: where the controls start: the `lead`, in steps, with which the left ear hears the
            sound; the detectors' `beta`; and the delay from the left ear to each of the detectors
            `left`, `ahead` and `right`.

    >>> print(SoundLocator(left=10).text)
    The left ear hears ... The answer is "left"...
    """

    title = "Sound locator"
    _tick_interval, _seconds_per_tick = 120, 0.0  # one update a tick, slow enough to follow

    def __init__(self, **values: Value) -> None:
        controls = {
            **{name: slider(f'"{name}" delay', _UNTUNED[name], 0, LONGEST) for name in LEADS},
            "lead": slider("left ear's lead", LEADS["left"], -RIGHT_DELAY, RIGHT_DELAY),
            "beta": slider("decay β", 0.3, 0.0, 1.0),
        }
        super().__init__(controls, values, buttons={"Reset": self._reset}, objects={})

    def _delays(self) -> list[int]:
        return [self.values[name] for name in LEADS]

    def _changed(self, names: set[str]) -> None:
        if names - {"lead"}:  # learning starts again from here
            self._path: list[list[float]] = [list(self._delays())]
            self._learning = hearing.learn_delays(self._delays(), self.values["beta"], _UPDATES)

    def _reset(self) -> None:
        self.pause()
        self.set(**_UNTUNED)
        self._changed(set(LEADS))

    def _advance(self) -> bool:
        if self._is_learning():
            self._path.append(next(self._learning))
            for name, delay in zip(LEADS, self._path[-1]):
                self.controls[name].value = round(delay)
        return self._is_learning()

    def _tuned(self) -> int:
        return sum(self.values[name] == RIGHT_DELAY + lead for name, lead in LEADS.items())

    def _is_learning(self) -> bool:
        return len(self._path) <= _UPDATES and self._tuned() < len(LEADS)

    def _view(self) -> View:
        net = hearing.detectors(self._delays(), self.values["beta"])
        ears = hearing.ear_spikes([self.values["lead"]], _SOUND)
        with torch.no_grad():
            trace = net.run(ears)
        fired = dict(zip(LEADS, trace.output.sum((0, 1)).int().tolist()))
        membranes = trace.fields["membrane"][:, 0].T
        rows = [
            [_ears(ears[:, 0]), self._tuning(hearing.lead_tuning(net)), self._learned()],
            [_detector(name, membrane, fired[name]) for name, membrane in zip(LEADS, membranes)],
        ]
        return View(rows, [self._verdict(fired, int(ears[:, 0, 0].sum())), self._progress()])

    def _tuning(self, curves: Tensor) -> Panel:
        leads = range(-RIGHT_DELAY, RIGHT_DELAY + 1)
        marks: list[Mark] = [Rule(x=self.values["lead"])]
        marks += [
            Line(leads, y, name, _COLORS[name], dots=True) for name, y in zip(LEADS, curves.T)
        ]
        ticks = {lead: f"{lead} {name}" for name, lead in LEADS.items()}
        panel = Panel(marks, "Tuning curves", "left ear's lead (steps)", "spikes a click")
        panel.xlim, panel.ylim = (6.5, -6.5), (0, 1.1)  # the left is on the left
        panel.xticks, panel.height = ticks, 170
        return panel

    def _learned(self) -> Panel:
        paths = zip(LEADS, np.transpose(self._path))
        marks = [Line(range(len(path)), path, name, _COLORS[name]) for name, path in paths]
        panel = Panel(marks, "Learning", "update", "delay (steps)", height=170)
        panel.xlim, panel.ylim = (-1, _UPDATES), (-0.5, LONGEST + 0.5)
        return panel

    def _verdict(self, fired: dict[str, int], clicks: int) -> str:
        lead = self.values["lead"]
        when = f"{counted(abs(lead), 'step')} {'before' if lead > 0 else 'after'}"
        heard = f"The left ear hears {clicks} clicks, each {when if lead else 'with'} the right."
        leaders = [name for name in LEADS if fired[name] == max(fired.values())]
        if len(leaders) > 1:
            return f"{heard} {'Detectors tie' if any(fired.values()) else 'No detector fires'}."
        return f'{heard} The answer is "{leaders[0]}", with {counted(fired[leaders[0]], "spike")}.'

    def _progress(self) -> str:
        tuned, updates = self._tuned(), len(self._path) - 1
        state = f"after {counted(updates, 'update')}" if updates else "by hand"
        return (
            f"Tuned to their own direction: {tuned} of 3, {state}. The sliders delay the left "
            f"ear's spikes. The right ear's always take {RIGHT_DELAY} steps."
        )

    def _code(self) -> str:
        beta, start = self.values["beta"], self._path[0]
        return f"""
path = [{start}, *analysis.learn_delays({start}, beta={beta}, updates={len(self._path) - 1})]
net = analysis.detectors(path[-1], beta={beta})
ears = analysis.ear_spikes([{self.values["lead"]}], seed={_SOUND})
membranes = net.run(ears).membrane.detach()[:, 0]

_, ((heard, tuning, learning), below) = sk.plot.subplots(2, 3)
for row, ear in zip((1, 0), ears[:, 0].T):
    clicks = ear.nonzero().flatten()
    heard.plot(clicks, torch.full_like(clicks, row), "|")
tuning.plot(range(-6, 7), analysis.lead_tuning(net))
learning.plot(path)
for membrane, ax in zip(membranes.T, below):
    ax.plot(membrane)
"""


def _ears(ears: Tensor) -> Panel:
    marks = [
        Dots(ear.nonzero().flatten(), row, color=INK, marker="|", size=30)
        for row, ear in zip((1, 0), ears.T)
    ]
    panel = Panel(marks, "Spikes at the ears", "step", xlim=(0, len(ears)), ylim=(-0.7, 1.7))
    panel.yticks, panel.height = {1: "left", 0: "right"}, 170
    return panel


def _detector(name: str, membrane: Tensor, fired: int) -> Panel:
    u = array(membrane)
    marks = [
        Rule(y=1.0, color=GREY),
        Line(range(len(u)), u, color=_COLORS[name]),
        Dots(np.flatnonzero(u > 1), u[u > 1], color=INK),
    ]
    title = f'"{name}": {counted(fired, "spike")}'
    return Panel(marks, title, "step", "membrane", xlim=(0, len(u)), ylim=(0, 1.9), height=150)
