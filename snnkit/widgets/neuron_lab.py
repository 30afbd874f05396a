"""The neuron lab."""

from __future__ import annotations

import math
import numbers
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.analysis import answers, responses, stepping
from snnkit.analysis.responses import Rates
from snnkit.analysis.tuning import Tunable, tunables
from snnkit.neurons import Neuron, Trace
from snnkit.neurons.izhikevich import Izhikevich
from snnkit.neurons.settings import DECAYS
from snnkit.plot.activity import state_fields
from snnkit.plot.axis import Axis
from snnkit.plot.marks import Dots, Line, Mark, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED
from snnkit.widgets.base import View, Widget, keywords
from snnkit.widgets.common import fields_to_draw
from snnkit.widgets.controls import NumberSlider, Value, choice

if TYPE_CHECKING:
    from typing import TypeGuard

# A setting with one of these names gains an underscore as a control.
_TAKEN = ("neuron", "dt", "steps", "input", "current", "period", "against")
_CURRENTS = 31  # points of the f-I curve


class NeuronLab(Widget):
    """Any neuron's trace, f-I curve and phase plane, with a slider for each of its settings.

    Args:
        neuron: built-in or your own; by default, Izhikevich's. The sliders change a copy.
        dt: the milliseconds in a step. Times are then in ms and rates in Hz. An `Izhikevich`
            brings its own.
        steps: the length of the run.
        values: where the controls start: `input` ("held" or "pulses"), `current`, `period`,
            `against` (the phase plane's second field), and each setting by its name.

    >>> print(NeuronLab(sk.Izhikevich(), current=10).text)
    5 spikes in 200 ms...
    """

    title = "Neuron lab"

    def __init__(
        self,
        neuron: Neuron | None = None,
        *,
        dt: float | None = None,
        steps: int = 400,
        **values: Value,
    ) -> None:
        self._neuron = Izhikevich() if neuron is None else neuron
        stepping.check_neuron(self._neuron)
        self._steps = _checks.whole_number("steps", steps, 20, 5000)
        self._dt = _step_length(self._neuron, dt)
        self._step: float = self._dt or 1
        self._unit = "ms" if self._dt else "steps"
        self._own = self._tunables(self._neuron)
        self._names = {name + "_" * (name in _TAKEN): name for name in self._own}
        given = {self._names[k]: v for k, v in values.items() if k in self._names and _is_number(v)}
        start = stepping.adjusted(self._neuron, **given)
        ranges = dict(self._own)
        for name, asked in self._tunables(start).items():  # a keyword widens a guessed range
            own = self._own.get(name, asked)
            if not own.low <= asked.value <= own.high:
                low, high = min(own.low, asked.low), max(own.high, asked.high)
                ranges[name] = own._replace(low=low, high=high)

        self._reach, current, fields = self._first_look(start)
        if _is_number(wanted := values.get("current")):
            current = float(wanted)
        widest = max(self._reach, abs(current))
        periods = [round(n * self._step, 9) for n in range(1, self._steps // 4 + 1)]
        controls = {
            "input": choice("input", ["held", "pulses"]),
            "current": _slider("current", Tunable(current, -widest, 2 * widest)),
            "period": NumberSlider(
                f"period ({self._unit})", periods[:20][-1], periods[0], periods[-1], periods
            ),
            **({"against": choice("plot against", fields[1:])} if len(fields) > 2 else {}),
            **{key: _slider(name, ranges[name]) for key, name in self._names.items()},
        }
        super().__init__(controls, values, objects={"neuron": neuron})

    def _tunables(self, neuron: Neuron) -> dict[str, Tunable]:
        """Its settings, without a `dt` that the time axis depends on."""
        found = tunables(neuron)
        return {k: v for k, v in found.items() if (k, v.value) != ("dt", self._dt)}

    def _first_look(self, neuron: Neuron) -> tuple[float, float, list[str]]:
        """A current that keeps it firing, a small one that just does, and its fields."""
        reach, half = float(neuron.typical_input), self._steps // 2
        held = responses.stimulus(1.0, self._steps)
        try:
            reach *= responses.firing_scale(neuron, reach * held, after=half)
            currents = torch.linspace(0, reach, 21)[1:]
            trace = responses.response(neuron, held[:, None] * currents)
        except Exception:  # the view says what is wrong with the neuron
            return reach, reach / 2, []
        enough = (trace.output[half:] != 0).sum(0) >= 3
        current = currents[enough][0] if trace.spikes is not None and enough.any() else reach
        return reach, float(f"{current:.3g}"), list(_fields(neuron, trace))

    def _modules_changed(self) -> None:
        now = self._tunables(self._neuron)
        for key, name in self._names.items():
            if name in now and now[name].value != self._own[name].value:
                control, value = self.controls[key], float(now[name].value)
                control.min, control.max = min(control.min, value), max(control.max, value)
                control.value, self._own[name] = value, now[name]

    def _changed(self, names: set[str]) -> None:
        period = self.controls["period"]
        period.disabled = self.values["input"] != "pulses"
        period.value = round(round(period.value / self._step) * self._step, 9)  # whole steps

    def _settings(self) -> dict[str, float]:
        """The settings that differ from the neuron's own."""
        moved = {}
        for key, name in self._names.items():
            value, own = self.values[key], self._own[name].value
            if value != own:
                moved[name] = int(value) if isinstance(own, int) and value % 1 == 0 else value
        return moved

    def _stimulus(self) -> dict[str, Any]:
        values = self.values
        period = {"period": round(values["period"] / self._step)}
        held = {"current": values["current"], "steps": self._steps}
        return held if values["input"] == "held" else {**held, **period}

    def _view(self) -> View:
        cell = stepping.adjusted(self._neuron, **self._settings())
        x, top = responses.stimulus(**self._stimulus()), max(self._reach, self.values["current"])
        self._currents = torch.linspace(0, top, _CURRENTS)
        times = torch.arange(self._steps) * self._step
        given = self._in_time("Input", [Line(times, x, color=GREEN)])
        try:
            # One run serves the trace and the f-I curve, since a loop's time goes to its steps.
            held = self._currents.expand(len(x), -1)
            trace = responses.response(cell, torch.column_stack([x, held]))
            rates = Rates(*(rate[1:] for rate in responses.rates_in(trace)))
            fields = {name: values[:, 0] for name, values in _fields(cell, trace).items()}
            first, *others = fields
            self._drawn = [first, *(self.values.get("against", name) for name in others[:1])]
            plane = self._phase_plane(cell, fields)
        except Exception as error:  # a student's neuron must not stop the rest of the notebook
            self._drawn, yours = [], f"Your {type(cell).__name__}"
            if answers.is_unfinished(error):
                return View([[given]], [f"{yours} is not finished yet."])
            return View([[given]], [f"{yours} failed with {answers.describe(error)}"])

        self._fires, y = trace.spikes is not None, fields[first]
        upper = self._in_time(first.capitalize(), [Line(times, y)])
        marks: list[Mark] = [*upper.marks]
        if self._fires:
            fired = trace.output[:, 0] != 0
            marks.append(Dots(times[fired], y[fired], "spike", INK, hollow=True, size=7))
        if (threshold := tunables(cell).get("threshold")) is not None:
            marks.append(Rule(y=threshold.value, label="threshold", color=RED))
        low, high = Axis(Panel(marks), "y").limits()
        floor = low - 0.04 * (high - low)
        upper.marks = [*marks, Dots(times[x != 0], floor, "input on", GREEN, marker="|", size=6)]
        lower = given
        for name in self._drawn[1:]:
            lower = self._in_time(name.capitalize(), [Line(times, fields[name], color=ORANGE)])
        lower.height = plane.height
        return View([[upper, self._f_i(rates)], [lower, plane]], self._lines(cell, trace, rates))

    def _in_time(self, title: str, marks: list[Mark]) -> Panel:
        end = self._steps * self._step
        return Panel(marks, title, f"time ({self._unit})", xlim=(0, end), width=1.35, height=190)

    @property
    def _rate_factor(self) -> float:
        return 1000 / self._dt if self._dt and self._fires else 1

    def _f_i(self, rates: Rates) -> Panel:
        first, settled = (self._rate_factor * rate for rate in rates)
        now = [Rule(x=self.values["current"], color=GREEN)] * (self.values["input"] == "held")
        if not self._fires:
            marks = [Line(self._currents, settled), *now]
            return Panel(marks, "Settled output", "held current", "mean output", height=190)
        marks = [
            Line(self._currents, first, "first interval", PURPLE, dashed=True),
            Line(self._currents, settled, "settled"),
            *now,
        ]
        unit = "Hz" if self._dt else "spikes per step"
        return Panel(marks, "f–I curve", "held current", unit, height=190)

    def _phase_plane(self, cell: Neuron, fields: dict[str, Tensor]) -> Panel:
        """The path through the two drawn fields. A single field is set against its next value."""
        self._limits: dict[str, tuple[float, float]] = {}
        if len(self._drawn) == 1:
            ((name, y),) = fields.items()
            path = Line(y[:-1], y[1:], color=GREY, width=1, dots=True, size=3)
            return Panel([path], "One step to the next", name, f"next {name}", height=230)
        across, up = (fields[name] for name in self._drawn)
        marks: list[Mark] = [Line(across, up, color=GREY, width=1.2)]
        self._limits = {name: _around(fields[name]) for name in self._drawn}
        curves = responses.nullclines(cell, self._plane_current(), self._limits)
        for (name, points), hue in zip(curves.items(), (BLUE, ORANGE)):
            marks += [Line(points[:, 0], points[:, 1], f"steady {name}", hue)] * bool(len(points))
        marks.append(Dots(across[0], up[0], "start", INK))
        xlim, ylim = self._limits.values()
        return Panel(marks, "Phase plane", self._drawn[0], self._drawn[1], xlim, ylim, height=230)

    def _plane_current(self) -> float:
        """Between pulses there is no current."""
        return self.values["current"] if self.values["input"] == "held" else 0.0

    def _lines(self, cell: Neuron, trace: Trace, rates: Rates) -> list[str]:
        lines, unit = [], self._unit
        if self._fires:
            at = trace.output[:, 0].nonzero().flatten()
            gaps = [f"{gap * self._step:g}" for gap in at.diff().tolist()]
            gaps = gaps if len(gaps) <= 12 else [*gaps[:9], "…", *gaps[-2:]]
            lines.append(f"{counted(len(at), 'spike')} in {self._steps * self._step:g} {unit}.")
            lines[0] += f" Intervals ({unit}): {', '.join(gaps)}." * bool(gaps)
            firing = self._currents[rates.settled > 0]
            lines.append(
                f"The least current on the f–I curve that keeps it firing is {firing[0]:.3g}."
                if len(firing)
                else f"No held current up to {self._currents[-1]:.3g} keeps it firing."
            )
        constants = [
            f"{name} {-self._step / math.log(it.value):.3g}"
            for name, it in tunables(cell).items()
            if name in DECAYS and 0 < it.value < 1
        ]
        if constants:
            lines.append(f"Time constants ({unit}): {', '.join(constants)}.")
        if not all(values[:, 0].isfinite().all() for values in trace.fields.values()):
            lines.append("The state grows without bound: these settings are unstable.")
        if (width := stepping.channels(cell)) > 1:
            lines.append(f"This is the first of {width} neurons. Moving a slider sets them all.")
        return lines

    def _code(self) -> str:
        base = "neuron" if "neuron" in self._objects else "sk.Izhikevich()"
        settings = keywords(self._settings())
        cell = f"analysis.adjusted({base}, {settings})" if settings else base
        lines = [
            f"cell = {cell}",
            f"x = analysis.stimulus({keywords(self._stimulus())})",
            f"times = torch.arange(len(x)) * {self._step}  # {self._unit}",
        ]
        if not self._drawn:
            return "\n".join([*lines, "plt.plot(times, x)", "analysis.response(cell, x)"])
        first, *second = ("trace.output" if n == "output" else f"trace.{n}" for n in self._drawn)
        lines += [
            "trace = analysis.response(cell, x)",
            f"currents = torch.linspace(0, {self._currents[-1]:g}, {_CURRENTS})",
            "rates = analysis.f_i_curve(cell, currents, steps=len(x))\n",
            "_, ((upper, f_i), (lower, plane)) = sk.plot.subplots(2, 2)",
            f"upper.plot(times, {first})",
            f"lower.plot(times, {second[0] if second else 'x'})",
            f"f_i.plot(currents, {self._rate_factor:g} * rates.settled)",
            f"f_i.plot(currents, {self._rate_factor:g} * rates.first, '--')" * self._fires,
        ]
        if not second:
            return "\n".join([*lines, f"plane.plot({first}[:-1], {first}[1:], '.-')"])
        return (
            "\n".join(lines)
            + f"""
plane.plot({first}, {second[0]})
curves = analysis.nullclines(cell, {self._plane_current()}, {self._limits})
for points in curves.values():
    plane.plot(*points.T)
"""
        )


def _step_length(neuron: Neuron, dt: float | None) -> float | None:
    """The milliseconds in a step, if they are known."""
    own = next((it.dt for it in neuron.modules() if isinstance(it, Izhikevich)), None)
    if dt is not None and own not in (None, _checks.positive("dt", dt)):
        raise ValueError(
            f"dt is {dt}, but this neuron takes steps of {own} ms. Leave dt out, or make it "
            f"with sk.Izhikevich(dt={dt})."
        )
    return own if dt is None else dt


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _slider(label: str, setting: Tunable) -> NumberSlider:
    """One that stops at whole numbers if its range is whole, and else at some hundred values."""
    value, low, high = setting
    step = 10.0 ** math.floor(math.log10((high - low) / 50))
    step = max(step, 1) if isinstance(low, int) else step
    stops = range(math.ceil(low / step), math.floor(high / step) + 1)
    return NumberSlider(label, value, low, high, (float(f"{n * step:.9g}") for n in stops))


def _fields(neuron: Neuron, trace: Trace) -> dict[str, Tensor]:
    """The state fields to draw: not the spikes, under whatever name."""
    fields = state_fields(trace, fields_to_draw(neuron)).items()
    return {k: v.float() for k, v in fields if v is not trace.spikes} or {"output": trace.output}


def _around(values: Tensor) -> tuple[float, float]:
    """Round limits with room on both sides of these values."""
    bounded = values.nan_to_num(0).clamp(-1e30, 1e30)
    low, high = float(bounded.min()), float(bounded.max())
    room = max(0.15 * (high - low), 0.05 * abs(high)) or 0.5
    return float(f"{low - room:.3g}"), float(f"{high + room:.3g}")
