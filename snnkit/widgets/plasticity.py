"""One neuron whose synapses learn by STDP."""

from __future__ import annotations

import torch

from snnkit.analysis import plasticity
from snnkit.analysis.plasticity import CORRELATED, INPUTS
from snnkit.plot.marks import Bars, Dots, Line, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, INK, ORANGE, PURPLE
from snnkit.training.rules import STDP
from snnkit.widgets.base import View
from snnkit.widgets.controls import Value, slider
from snnkit.widgets.player import Player

_REACH, _ROUNDS = 60, 100
_RULE = ("a_plus", "a_minus", "tau_plus", "tau_minus")
_GROUPS = {
    "correlated": (slice(CORRELATED), ORANGE),
    "independent": (slice(CORRELATED, None), BLUE),
}


class PlasticSynapses(Player):
    """The window of STDP, and with Play, a neuron that uses it to find its correlated inputs.

    Args:
        values: where the controls start: `a_plus`, `a_minus`, `tau_plus` and `tau_minus`, as in
            `rules.STDP`; the `lag` of one pair of spikes; and the part of their spikes that is
            `shared` by ten of the forty inputs.

    >>> print(PlasticSynapses(lag=-20).text)
    An input 20 steps after the neuron's spike changes the weight by -0.0096...
    """

    title = "Plastic synapses"
    _tick_interval, _seconds_per_tick = 100, 0.0

    def __init__(self, **values: Value) -> None:
        controls = {
            "a_plus": slider("strengthen A₊", 0.02, 0.0, 0.05, 0.001),
            "a_minus": slider("weaken A₋", 0.026, 0.0, 0.05, 0.001),
            "tau_plus": slider("τ₊ (steps)", 20, 2, 40),
            "tau_minus": slider("τ₋ (steps)", 20, 2, 40),
            "lag": slider("lag (steps)", 10, -_REACH, _REACH),
            "shared": slider("shared spikes", 0.5, 0.0, 1.0),
        }
        super().__init__(controls, values, buttons={"Reset": self._reset}, objects={})

    def _changed(self, names: set[str]) -> None:
        if names - {"lag"}:  # learning starts again
            self._rule = STDP(**{name: self.values[name] for name in _RULE}, bounds=(0, 1))
            self._learning = plasticity.find_correlated(self._rule, self.values["shared"], _ROUNDS)
            self._path = [next(self._learning)]

    def _reset(self) -> None:
        self.pause()
        self._changed({"shared"})

    def _advance(self) -> bool:
        if len(self._path) <= _ROUNDS:
            self._path.append(next(self._learning))
        return len(self._path) <= _ROUNDS

    def _view(self) -> View:
        lags, lag, path = range(-_REACH, _REACH + 1), self.values["lag"], torch.stack(self._path)
        changes = plasticity.stdp_window(self._rule, lags)
        change = changes[lag + _REACH].item()
        curves = [
            Rule(x=0),
            Line(lags[_REACH:], changes[_REACH:], "input first", GREEN),
            Line(lags[:_REACH], changes[:_REACH], "neuron first", PURPLE),
            Dots([lag], [change], color=INK),
        ]
        window = Panel(curves, "One pair of spikes", "lag (steps)", "change", ylim=(-0.055, 0.055))
        steps, inputs = plasticity.correlated_spikes(self.values["shared"])[:, 0].nonzero().T
        dots = [
            Dots(steps[chosen], inputs[chosen], color=color, size=3)
            for chosen, color in ((inputs < CORRELATED, ORANGE), (inputs >= CORRELATED, BLUE))
        ]
        spikes = Panel(dots, "The first round's inputs", "step", "input", ylim=(-1, INPUTS))
        bars = [
            Bars(range(INPUTS)[part], path[-1, part], name, color)
            for name, (part, color) in _GROUPS.items()
        ]
        weights = Panel(bars, "Weights", "input", "weight", ylim=(0, 1.05))
        means = [
            Line(range(len(path)), path[:, part].mean(1), name, color)
            for name, (part, color) in _GROUPS.items()
        ]
        learning = Panel(means, "Learning", "round of 200 steps", "mean weight")
        learning.xlim, learning.ylim = (-1, _ROUNDS), (0, 1.05)
        window.height = spikes.height = weights.height = learning.height = 160

        when = f"{counted(abs(lag), 'step')} {'before' if lag > 0 else 'after'}" if lag else "with"
        together, apart = (path[-1, part].mean() for part, _ in _GROUPS.values())
        lines = [
            f"An input {when} the neuron's spike changes the weight by {change:+.4f}.",
            f"After {counted(len(path) - 1, 'round')}, the correlated inputs weigh {together:.2f} "
            f"on average, and the others {apart:.2f}. All fire equally often.",
        ]
        return View([[window, spikes], [weights, learning]], lines)

    def _code(self) -> str:
        options = ", ".join(f"{name}={self.values[name]}" for name in _RULE)
        shared, rounds = self.values["shared"], len(self._path) - 1
        return f"""
rule = sk.rules.STDP({options}, bounds=(0, 1))
path = torch.stack([*analysis.find_correlated(rule, shared={shared}, rounds={rounds})])

_, ((window, spikes), (weights, learning)) = sk.plot.subplots(2, 2)
for lags in (range(0, {_REACH + 1}), range(-{_REACH}, 0)):
    window.plot(lags, analysis.stdp_window(rule, lags))
for inputs in (range({CORRELATED}), range({CORRELATED}, {INPUTS})):
    steps, fired = analysis.correlated_spikes({shared})[:, 0, inputs].nonzero().T
    spikes.plot(steps, inputs[0] + fired, ".")
    weights.bar(inputs, path[-1, inputs].tolist())
    learning.plot(path[:, inputs].mean(1))
"""
