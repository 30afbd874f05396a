"""The sound locator."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator

import numpy as np
import torch

from snnkit import analysis
from snnkit.analysis.hearing import LEADS
from snnkit.plot.panels import Dots, Line, Panel, Rule, counted
from snnkit.widgets.controls import Slider
from snnkit.widgets.widget import Widget

COLORS = {"left": "blue", "ahead": "orange", "right": "green"}


def locator(left: int, ahead: int, right: int, beta: float) -> Iterator[Callable[..., tuple]]:
    path: list[list] = [[left, ahead, right]]
    learning = analysis.learn_delays(path[0], beta, updates=60)
    yield functools.partial(draw, path, beta)
    while len(path) <= 60 and [round(delay) - 6 for delay in path[-1]] != list(LEADS.values()):
        path.append(next(learning))
        yield functools.partial(draw, path, beta)


def draw(path: list[list], beta: float, lead: int) -> tuple:
    delays = dict(zip(LEADS, map(round, path[-1])))
    net, ears = analysis.detectors(list(delays.values()), beta), analysis.ear_spikes([lead], seed=2)
    with torch.no_grad():
        membranes = dict(zip(LEADS, net.run(ears).fields["membrane"][:, 0].T))
    fired = {name: int((u > 1).sum()) for name, u in membranes.items()}
    curves = dict(zip(LEADS, analysis.lead_tuning(net).T))

    steps, ear = ears[:, 0].nonzero().T
    heard = Panel([Dots(steps, 1 - ear, color="ink", marker="|", size=30)], "Spikes at the ears")
    heard = heard.set(xlabel="step", xlim=(0, 80), ylim=(-0.7, 1.7), yticks={1: "left", 0: "right"})
    tuning = Panel([Rule(x=lead)], "Tuning curves", "left ear's lead (steps)", "spikes a click")
    tuning.xlim, tuning.ylim = (6.5, -6.5), (0, 1.1)  # the left is on the left
    tuning.xticks = {at: f"{at} {name}" for name, at in LEADS.items()}
    learned = Panel([], "Learning", "update", "delay (steps)", (-1, 60), (-0.5, 12.5))
    detectors = []
    for (name, u), learning in zip(membranes.items(), np.transpose(path)):
        tuning = tuning.add(Line(range(-6, 7), curves[name], name, COLORS[name], dots=True))
        learned = learned.add(Line(range(len(path)), learning, name, COLORS[name]))
        spikes = Dots((u > 1).nonzero(), u[u > 1], color="ink")
        marks = [Rule(y=1.0), Line(range(80), u, color=COLORS[name]), spikes]
        title = f'"{name}": {counted(fired[name], "spike")}'
        detectors.append(Panel(marks, title, "step", "membrane", (0, 80), (0, 1.9), height=150))

    when = f"{counted(abs(lead), 'step')} {'before' if lead > 0 else 'after'}" if lead else "with"
    leaders = [name for name in LEADS if fired[name] == max(fired.values())]
    verdict = f'The answer is "{leaders[0]}", with {counted(fired[leaders[0]], "spike")}.'
    if len(leaders) > 1:
        verdict = "Detectors tie." if any(fired.values()) else "No detector fires."
    # A detector is tuned if it has the right delay, and fires far less for the other directions.
    exact = [name for name, at in LEADS.items() if delays[name] == 6 + at]
    rivals = {k: max(curves[k][6 + at] for at in LEADS.values() if at != LEADS[k]) for k in exact}
    tuned = [k for k in exact if rivals[k] < curves[k][6 + LEADS[k]] / 2]
    broad = " With so slow a leak, detectors fire for other directions too."
    state = f"after {counted(len(path) - 1, 'update')}" if path[1:] else "by hand"
    return (
        [panel.set(height=170) for panel in (heard, tuning, learned)],
        detectors,
        f"The left ear hears {int(ears[:, 0, 0].sum())} clicks, each {when} the right. {verdict}",
        f"Tuned to their own direction: {len(tuned)} of 3, {state}."
        f"{broad if tuned != exact else ''} The sliders delay the left ear's spikes. "
        "The right ear's always take 6 steps.",
        delays,  # the sliders follow what is learned
    )


def SoundLocator(**values: Any) -> Widget:
    """Tune three coincidence detectors to a sound's direction: by hand, or with Play, by gradient.

    Args:
        values: where the controls start: the `lead`, in steps, with which the left ear hears the
            sound; the detectors' `beta`; and the delay from the left ear to each of the detectors
            `left`, `ahead` and `right`.

    >>> print(SoundLocator(left=10).text)
    The left ear hears ... The answer is "left"...
    """
    untuned = {"left": 3, "ahead": 9, "right": 7}
    controls = {
        **{name: Slider(f'"{name}" delay', delay, 0, 12) for name, delay in untuned.items()},
        "lead": Slider("left ear's lead", 4, -6, 6),
        "beta": Slider("decay β", 0.3, 0.0, 1.0),
    }
    reset = {"Reset": {**untuned, "lead": 4}}
    return Widget(locator, controls, values, title="Sound locator", buttons=reset, interval=0.12)
