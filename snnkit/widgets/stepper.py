"""The membrane stepper."""

from __future__ import annotations

import itertools
from typing import Any, Callable

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.analysis import answers, responses, stepping
from snnkit.backends import without_compiling
from snnkit.neurons import LIF, CubaLIF, Neuron, Trace
from snnkit.plot import svg
from snnkit.plot.activity import state_fields
from snnkit.plot.axis import Axis
from snnkit.plot.marks import Bars, Boxes, Dots, Line, Mark, Panel, Rule, Text
from snnkit.plot.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, YELLOW
from snnkit.widgets.base import View, keywords
from snnkit.widgets.common import fields_to_draw
from snnkit.widgets.controls import SpikeStrip, Value, choice, slider
from snnkit.widgets.equations import equations, first_neuron, format_number
from snnkit.widgets.player import Player
from snnkit.widgets.student import Student

_KINDS = {  # the controls that each neuron reads
    "LIF": ("beta", "threshold", "reset"),
    "current-based": ("alpha", "beta", "threshold", "reset"),
    "recurrent": ("beta", "threshold", "reset", "v"),
}
_SETTINGS = ("alpha", "beta", "threshold", "reset", "v")
_ATTRIBUTES = {"v": "recurrent"}  # where a neuron's name for a setting is not the control's
_COLORS = (BLUE, GREEN, ORANGE, SKY, YELLOW)  # of state fields; purple is the student's


class MembraneStepper(Player):
    """Place input spikes, and follow a neuron's equation one step at a time.

    Args:
        neuron: your own, built-in or custom. The sliders change a copy.
        update: your function for one step, to draw over the reference. It takes the arguments of
            lesson 1 or 2 in order, or names what it needs among u, i, z, x, beta, alpha, threshold
            and v. It returns u, (u, z) or (u, i, z).
        steps: the length of the run, up to 1,000.
        values: where the controls start: `kind` ("LIF", "current-based", "recurrent" or "side by
            side"), `inputs`, `step`, `weight`, `beta`, `threshold`, `reset`, `alpha` and `v`.

    >>> stepper = MembraneStepper(inputs=[0, 1], step=1)
    >>> print(stepper.text)
    u[1] = β·u[0] + x[1] − θ·z[0] = 0.80 × 0.60 + 0.60 − 1.00 × 0 = 1.08  > θ, so it fires
    """

    title = "Membrane stepper"
    _tick_interval, _seconds_per_tick = 350, 0

    def __init__(
        self,
        neuron: Neuron | None = None,
        *,
        update: Callable[..., object] | None = None,
        steps: int = 30,
        **values: Value,
    ) -> None:
        if neuron is not None:
            stepping.check_neuron(neuron)
        if _checks.whole_number("steps", steps, least=2) > 1000:
            raise ValueError(f"steps must be at most 1000, got {steps}. Try plot.membrane.")
        self._neuron, self._steps, self._student = neuron, steps, Student("update", update)
        own = {} if neuron is None else stepping.settings(neuron)
        yours = [name for name in _SETTINGS if _ATTRIBUTES.get(name, name) in own]
        self._reads = {"yours": tuple(yours), **_KINDS}
        threshold, v = own.get("threshold", 1.0), own.get("recurrent", 0.8)
        inputs = [t for t in (2, 10, 18, 20) if t < steps]
        weight = 0.6 if neuron is None else _firing_weight(neuron, inputs, steps)
        reach = max(2.0, 2 * threshold, abs(v))
        strongest = max(reach, 2 * weight)
        controls = {
            "kind": choice("neuron", ["yours"] * (neuron is not None) + [*_KINDS, "side by side"]),
            "step": slider("step t", min(20, steps - 1), 0, steps - 1),
            "weight": slider("input weight", weight, min(-1.0, -weight), strongest),
            "beta": slider("decay β", own.get("beta", 0.8), 0.0, 1.0),
            "threshold": slider("threshold θ", threshold, min(0.1, threshold), reach),
            "reset": choice("reset", ["subtract", "zero", "none"], own.get("reset")),
            "alpha": slider("current decay α", own.get("alpha", 0.6), 0.0, 1.0),
            "v": slider("self-weight v", v, -reach, reach),
            "inputs": SpikeStrip(steps, inputs),
        }
        buttons = {
            "Back": lambda: self.set(step=max(self.values["step"] - 1, 0)),
            "Clear": lambda: self.set(inputs=()),
            "Fill": lambda: self.set(inputs=range(steps)),
        }
        objects = {"neuron": neuron, "update": update}
        super().__init__(controls, values, buttons=buttons, objects=objects)

    def _changed(self, names: set[str]) -> None:
        chosen = self.values["kind"]
        self._kinds = list(_KINDS) if chosen == "side by side" else [chosen]
        used = {name for kind in self._kinds for name in self._reads[kind]}
        for name in _SETTINGS:
            self.controls[name].disabled = name not in used
            self.controls[name].layout.display = None if name in used else "none"

    def _advance(self) -> bool:
        control = self.controls["step"]
        again = self.playing and control.value == control.max  # Play at the end starts over
        control.value = 0 if again else min(control.value + 1, control.max)
        return bool(control.value < control.max)

    def _settings(self, kind: str) -> dict[str, Any]:
        return {_ATTRIBUTES.get(name, name): self.values[name] for name in self._reads[kind]}

    def _build(self, kind: str) -> Neuron:
        if self._neuron is not None and kind == "yours":
            return stepping.adjusted(self._neuron, **self._settings(kind))
        return (CubaLIF if kind == "current-based" else LIF)(**self._settings(kind))

    def _overlaid_kind(self) -> str:
        """The neuron that the student's function is meant for."""
        kinds, update = self._kinds, self._student.function
        if len(kinds) == 1 or update is None:
            return kinds[0]
        in_order, by_name = answers.match_arguments(update, answers.step_names(update))
        takes = {*in_order, *by_name.values()}
        return "current-based" if "alpha" in takes else "recurrent" if "v" in takes else "LIF"

    def _constants(self) -> dict[str, float]:
        reads = self._reads[self._overlaid_kind()]
        optional = {name: self.values[name] if name in reads else 0.0 for name in ("alpha", "v")}
        return {"beta": self.values["beta"], "threshold": self.values["threshold"], **optional}

    @torch.no_grad()
    def _view(self) -> View:
        values, kinds = self.values, self._kinds
        rows, lines = [], []
        for kind in kinds:
            neuron, t = self._build(kind), values["step"]
            x = torch.zeros(self._steps, 1, stepping.channels(neuron))
            x[list(values["inputs"])] = values["weight"]
            with without_compiling():
                trace = neuron.run(x)
            over_time = _over_time(neuron, x, trace, t)
            over_time.title = type(neuron).__name__ if kind == "yours" else kind
            prefix = f"{kind}:  " if len(kinds) > 1 else ""
            lines += [prefix + line for line in equations(neuron, x, trace, t)]
            if kind == self._overlaid_kind():
                lines += self._overlay(over_time, first_neuron(x), trace)
            rows.append([over_time, _this_step(neuron, trace, t)])

        bottoms, tops = zip(*(Axis(panel, "y").limits() for row in rows for panel in row))
        low, high = min(*bottoms, 0), max(*tops, 1.25 * values["threshold"])
        high += (0.1 if len(rows) == 1 else 0.3) * (high - low)  # room for the bars' numbers
        for row in rows:
            for words in (mark for mark in row[1].marks if isinstance(mark, Text)):
                words.y = high - (0.05 if len(rows) == 1 else 0.1) * (high - low)
            for panel in row:
                panel.ylim, panel.height = (low, high), 250 if len(rows) == 1 else 118
                panel.xlabel = panel.xlabel if row is rows[-1] else ""
        rows[-1][0].height += 18 * (len(rows) > 1)
        left, right = svg.margins(rows[0], 0)
        self.controls["inputs"].layout.margin = f"4px {right:.2%} 2px {left:.2%}"
        return View(rows, lines)

    def _overlay(self, panel: Panel, x: Tensor, trace: Trace) -> list[str]:
        """Draw the student's membrane on `panel`, and say where it leaves the reference."""
        constants = self._constants()
        theirs = self._student.attempt(lambda f: stepping.follow(f, x.double(), **constants))
        if theirs is None:
            return self._student.notes
        line = Line(range(len(x)), theirs.membrane, "yours", PURPLE, dashed=True, width=3)
        panel.marks = [*panel.marks, line]
        pairs = {"u": (first_neuron(next(iter(state_fields(trace).values()))), theirs.membrane)}
        if trace.spikes is not None:
            pairs["z"] = (first_neuron(trace.spikes), theirs.spikes)
        apart = {name: stepping.first_difference(*pair) for name, pair in pairs.items()}
        found = [(t, name) for name, t in apart.items() if t is not None]
        if not found:
            return ["Your update matches the reference at every step."]
        t, name = min(found)
        if name == "z" and theirs.spikes[t] == (theirs.membrane[t] > constants["threshold"]):
            return [
                f"Your update matches the reference up to step {t}. There u is so near θ that "
                "rounding decides the spike, and yours rounds differently."
            ]
        decimals = 2 if abs(pairs[name][0][t] - pairs[name][1][t]) > 0.01 else 6
        ours, yours = (format_number(sequence[t], decimals=decimals) for sequence in pairs[name])
        return [f"Your update first differs at step {t}: {name} is {yours}, but should be {ours}."]

    def _code(self) -> str:
        values, kinds = self.values, self._kinds
        width = stepping.channels(self._build(kinds[0]))
        lines = [
            f"x = torch.zeros({self._steps}, 1, {width})  # time, batch, neurons",
            f"x[{list(values['inputs'])}] = {values['weight']}",
        ]
        for kind in kinds:
            neuron = self._build(kind)
            maker = "analysis.adjusted" if kind == "yours" else f"sk.{type(neuron).__name__}"
            arguments = "neuron, " * (kind == "yours") + keywords(self._settings(kind))
            options = f", fields={fields_to_draw(neuron)}" * bool(fields_to_draw(neuron))
            if (threshold := stepping.threshold_of(neuron)) is not None:
                options += f", threshold={threshold.flatten()[0]:g}"
            lines += [f"\ncell = {maker}({arguments.strip(', ')})", "trace = cell.run(x)"]
            lines.append(f"ax = sk.plot.membrane(trace, neurons=0{options})")
            if stepping.is_built_in(neuron):
                lines.append("for name, term in analysis.terms(cell, trace)._asdict().items():")
                lines.append(f"    print(name, term[{values['step']}, 0, 0].item())")
            if kind == self._overlaid_kind() and self._student.function and not self._student.note:
                constants = keywords(self._constants())
                lines.append(f"yours = analysis.follow(update, x[:, 0, 0], {constants})")
                lines.append("ax.plot(yours.membrane, '--')")
        return "\n".join(lines)


def _firing_weight(neuron: Neuron, inputs: list[int], steps: int) -> float:
    """A weight at which these input spikes fire `neuron`. The LIF family keeps the lessons' own."""
    if stepping.is_built_in(neuron):
        return 0.6
    x = torch.zeros(steps)
    x[inputs] = weight = 0.6 * neuron.typical_input
    return round(weight * responses.firing_scale(stepping.adjusted(neuron), x), 9)


def _over_time(neuron: Neuron, x: Tensor, trace: Trace, t: int) -> Panel:
    """The whole run, with the steps after `t` faint."""
    steps = torch.arange(len(x))
    fields = state_fields(trace, fields_to_draw(neuron))
    inputs = Bars(steps, first_neuron(x), "input x", GREEN, 0.5, opacity=0.4)
    marks: list[Mark] = [inputs, Rule(x=t)]
    for (name, sequence), hue in zip(fields.items(), itertools.cycle(_COLORS)):
        y = first_neuron(sequence)
        label = {"membrane": "membrane u", "current": "current i"}.get(name, name)
        marks.append(Line(steps, y, color=hue, opacity=0.5))
        marks.append(Line(steps[: t + 1], y[: t + 1], label, hue, dots=len(x) <= 100))
    if trace.spikes is not None:
        fired, y = first_neuron(trace.spikes) != 0, first_neuron(next(iter(fields.values())))
        marks.append(Dots(steps[fired], y[fired], "spike", INK, hollow=True, size=11))
    marks += _threshold(neuron, "threshold θ")
    return Panel(marks, "", "time step", "potential", (-0.5, len(x) - 0.5), width=1.8)


def _threshold(neuron: Neuron, label: str = "") -> list[Rule]:
    threshold = stepping.threshold_of(neuron)
    return [] if threshold is None else [Rule(y=threshold.flatten()[0], label=label, color=RED)]


def _this_step(neuron: Neuron, trace: Trace, t: int) -> Panel:
    """How the membrane gets from one step to the next, or a custom neuron's state."""
    if not stepping.is_built_in(neuron):
        fields = state_fields(trace)
        state = [float(first_neuron(values)[t]) for values in fields.values()]
        hues = [hue for _, hue in zip(state, itertools.cycle(_COLORS))]
        bars = Bars(range(len(state)), state, color=hues, texts=list(map(format_number, state)))
        return Panel([bars], f"State at step {t}", xticks=dict(enumerate(fields)))
    parts = torch.stack([first_neuron(term)[t] for term in stepping.terms(neuron, trace)])
    levels = [0, *parts.cumsum(0).tolist()]
    texts = [format_number(y, signed=0 < n < 4) for n, y in enumerate([*parts, levels[-1]])]
    names = [f"u[{t - 1}]".replace("-", "−"), "leak", "input", "reset", f"u[{t}]"]
    places, hues = torch.arange(5), [BLUE, ORANGE, GREEN, RED, BLUE]
    bottoms, tops = [*levels[:-1], 0], [*levels[1:], levels[-1]]
    joints = [Line([n + 0.35, n + 0.65], tops[n], color=GREY, width=1) for n in range(4)]
    boxes = Boxes(places - 0.35, places + 0.35, bottoms, tops, color=hues)
    marks = [*_threshold(neuron), *joints, boxes, *(Text(n, 0, s) for n, s in enumerate(texts))]
    return Panel(marks, f"Step {t}, term by term", xticks=dict(enumerate(names)))
