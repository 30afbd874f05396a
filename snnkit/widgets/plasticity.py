"""Widgets about learning rules: STDP on one neuron, and a race of three rules on the cue task."""

from __future__ import annotations

import functools
import itertools
import statistics
from typing import Any, Callable, Iterator

import torch

from snnkit import analysis
from snnkit.plot import panels
from snnkit.plot.panels import Bars, Dots, Line, Panel, Rule, counted
from snnkit.training import rules
from snnkit.widgets.controls import Entry, Menu, Slider
from snnkit.widgets.widget import Widget

GROUPS = {"correlated": (0, 10, "orange"), "independent": (10, 40, "blue")}
RULES = {"BPTT": "blue", "truncated": "purple", "e-prop": "orange"}
INPUTS = {"left": "green", "right": "green", "question": "ink", "noise": "grey"}  # ten of each


def synapses(a_plus: float, a_minus: float, tau_plus: int, tau_minus: int, shared: float) -> Any:
    rule = rules.STDP(a_plus, a_minus, tau_plus=tau_plus, tau_minus=tau_minus, bounds=(0, 1))
    path = []
    for weights in analysis.find_correlated(rule, shared, rounds=100):
        path.append(weights)
        yield functools.partial(draw, rule, shared, torch.stack(path))


def draw(rule: rules.STDP, shared: float, path: torch.Tensor, lag: int) -> tuple:
    lags = range(-60, 61)
    changes = analysis.stdp_window(rule, lags)
    curves = [
        Rule(x=0),
        Line(lags[60:], changes[60:], "input first", "green"),
        Line(lags[:60], changes[:60], "neuron first", "purple"),
        Dots(lag, changes[lag + 60], color="ink"),
    ]
    spikes, dots, bars, means = analysis.correlated_spikes(shared)[:, 0], [], [], []
    for name, (first, last, color) in GROUPS.items():
        group = range(first, last)
        steps, inputs = spikes[:, group].nonzero().T
        dots.append(Dots(steps, first + inputs, color=color, size=3))
        bars.append(Bars(group, path[-1, group], name, color))
        means.append(Line(range(len(path)), path[:, group].mean(1), name, color))
    when = f"{counted(abs(lag), 'step')} {'before' if lag > 0 else 'after'}" if lag else "with"
    window = Panel(curves, "One pair of spikes", "lag (steps)", "change", ylim=(-0.055, 0.055))
    inputs_panel = Panel(dots, "The first round's inputs", "step", "input", ylim=(-1, 40))
    weights = Panel(bars, "Weights", "input", "weight", ylim=(0, 1.05))
    learning = Panel(means, "Learning", "round of 200 steps", "mean weight", (-1, 100), (0, 1.05))
    correlated, others = path[-1, :10].mean(), path[-1, 10:].mean()
    return (
        *(
            [it.set(height=160) for it in row]
            for row in ([window, inputs_panel], [weights, learning])
        ),
        f"An input {when} the neuron's spike changes the weight by {changes[lag + 60]:+.4f}.",
        f"After {counted(len(path) - 1, 'round')}, the correlated inputs weigh {correlated:.2f} "
        f"on average, and the others {others:.2f}. All fire equally often.",
    )


def PlasticSynapses(**values: Any) -> Widget:
    """The window of STDP, and with Play, a neuron that uses it to find its correlated inputs.

    Args:
        values: where the controls start: `a_plus`, `a_minus`, `tau_plus` and `tau_minus`, as in
            `rules.STDP`; the `lag` of one pair of spikes; and the part of their spikes that is
            `shared` by ten of the forty inputs.

    >>> print(PlasticSynapses(lag=-20).text)
    An input 20 steps after the neuron's spike changes the weight by -0.0096...
    """
    controls = {
        "a_plus": Slider("strengthen A₊", 0.02, 0.0, 0.05, 0.001),
        "a_minus": Slider("weaken A₋", 0.026, 0.0, 0.05, 0.001),
        "tau_plus": Slider("τ₊ (steps)", 20, 2, 40),
        "tau_minus": Slider("τ₋ (steps)", 20, 2, 40),
        "lag": Slider("lag (steps)", 10, -60, 60),
        "shared": Slider("shared spikes", 0.5, 0.0, 1.0),
    }
    return Widget(synapses, controls, values, title="Plastic synapses", interval=0.1)


def race(steps: int, window: int, adapts: bool) -> Iterator[Callable[[], tuple]]:
    racers: Any = dict(zip(RULES, ["bptt", rules.Truncated(window), rules.EProp(15)]))
    wrong: dict[str, list[float]] = {name: [] for name in racers}  # per cent, in each update
    sizes = {name: megabytes(rule, steps) for name, rule in racers.items()}
    memory = panels.bars(sizes, "Peak memory (measured)", "MB", ".1f", list(RULES.values()))
    memory = memory.set(ylim=(0, 1.2 * max(8, *sizes.values())), height=170)

    data = analysis.cue_task(steps)
    (x, label), neurons = data.test[0], "tire for seconds" if adapts else "forget within 100 ms"
    words = f"This trial has more cues on the {data.class_names[label]}. The neurons {neurons}."
    trial = Panel([], "One trial", "step", xlim=(-1, steps), ylim=(-1, 40), height=150)
    trial.yticks = {10 * n + 4.5: name for n, name in enumerate(INPUTS)}
    for n, color in enumerate(INPUTS.values()):
        at, inputs = x[:, 10 * n : 10 * n + 10].nonzero().T
        trial = trial.add(Dots(at, 10 * n + inputs, color=color, size=3))

    def frame() -> tuple:
        updates = range(1, len(wrong["BPTT"]) + 1)  # no trial is seen twice
        errors = {k: [statistics.fmean(y[:n][-30:]) for n in updates] for k, y in wrong.items()}
        curves = [Line(updates, errors[name], name, color) for name, color in RULES.items()]
        curves.insert(0, Rule(y=50, label="guessing"))
        learning = Panel(curves, "Learning", "update", "error (%)", (0, 200), (0, 100), height=170)
        scores = ", ".join(f"{name} {y[-1]:.0f}%" for name, y in errors.items() if y)
        lately = f"Errors on new trials, in the last {counted(len(updates[-30:]), 'update')}"
        return trial, [learning, memory], words, f"{lately}: {scores}." if scores else ""

    yield frame
    trainers = {k: analysis.cue_trainer(rule, steps, adapts=adapts) for k, rule in racers.items()}
    for _ in range(200):
        for name, trainer in trainers.items():
            wrong[name].append(100 - 100 * trainer.step()["accuracy"])
        yield frame


@functools.lru_cache(maxsize=None)
def megabytes(rule: Any, steps: int) -> float:
    return analysis.rule_memory(rule, steps) / 1e6


def RuleRace(**values: Any) -> Widget:
    """Train one network by BPTT, truncated BPTT and e-prop, and see the memory that each needs.

    Args:
        values: where the controls start: the `steps` that a trial is cut into, the `window` of
            truncation, and whether the neuron `adapts`.

    >>> print(RuleRace().text)
    This trial has more cues on the ...
    """
    lengths, windows = (45, 90, 180, 360), (5, 15, 45, 90)
    for steps, window in itertools.product(lengths, windows):
        next(race(steps, window, True))  # measured now, so that no control has to wait
    controls = {
        "steps": Menu("steps in a trial", lengths, 90),
        "window": Menu("window (steps)", windows, 15),
        "adapts": Entry("adaptation", True),
    }
    title = "Race of the learning rules"
    return Widget(race, controls, values, title=title, interval=0.1, work=0.04)
