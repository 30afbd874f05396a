"""The neuron lab."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch import Tensor

from snnkit import _checks, analysis
from snnkit.analysis.responses import firing_scale
from snnkit.analysis.tuning import check_neuron, tunables
from snnkit.neurons import Neuron
from snnkit.neurons.izhikevich import Izhikevich
from snnkit.plot import panels
from snnkit.plot.panels import Dots, Line, Panel, Rule, counted
from snnkit.widgets.controls import Menu, Slider, Values, is_number
from snnkit.widgets.widget import Widget

# A setting with one of these names gains an underscore as a control.
TAKEN = ("neuron", "dt", "steps", "input", "current", "period", "against", "reach")


def lab(neuron: Any, dt: float | None, steps: int, reach: float, **values: Any) -> tuple:
    current, period = values.pop("current"), values.pop("period")
    held, against = values.pop("input") == "held", values.pop("against", "")
    neuron = neuron or Izhikevich()
    own = analysis.tunables(neuron)
    named = {k[:-1] if k[:-1] in TAKEN else k: value for k, value in values.items()}
    moved = {name: it for name, it in named.items() if it != own[name].value}
    whole = {k: int(it) for k, it in moved.items() if isinstance(own[k].value, int) and it % 1 == 0}
    cell = analysis.adjusted(neuron, **{**moved, **whole})
    tick, unit = (dt, "ms") if dt else (1, "steps")
    every = max(round(period / tick), 1)
    x = analysis.stimulus(current, steps, None if held else every)
    times, currents = torch.arange(steps) * tick, torch.linspace(0, max(reach, current), 31)

    def in_time(name: str, y: Tensor, color: str) -> Panel:
        panel = Panel([Line(times, y, color=color)], name.capitalize(), f"time ({unit})")
        return panel.set(xlim=(0, steps * tick), width=1.35, height=190)

    # One run serves the trace and the f-I curve, since a loop's time goes to its steps.
    inputs = torch.column_stack([x, currents.expand(steps, -1)])
    respond = functools.partial(analysis.response, x=inputs)
    trace, note = analysis.attempt(type(cell).__name__, cell, respond)
    if trace is None:
        return in_time("input", x, "green"), note.replace(", so only the reference is drawn", "")
    fields = {name: it[:, 0].float() for name, it in analysis.state_of(cell, trace).items()}
    first, *others = fields
    second, lines = against or next(iter(others), first), []
    upper = in_time(first, fields[first], "blue")
    lower = in_time(second, fields[second], "orange") if others else in_time("input", x, "green")

    initial, settled = (rate[1:] for rate in analysis.rates_in(trace))
    curve = Panel([Line(currents, settled)], "Settled output", "held current", "mean output")
    if trace.spikes is not None:
        at, hertz = trace.spikes[:, 0].nonzero().flatten(), 1000 / dt if dt else 1
        upper = upper.add(Dots(times[at], fields[first][at], "spike", "ink", hollow=True, size=7))
        early = Line(currents, hertz * initial, "first interval", "purple", dashed=True)
        marks = [early, Line(currents, hertz * settled, "settled")]
        curve = Panel(marks, "f–I curve", "held current", "Hz" if dt else "spikes per step")
        gaps = [f"{gap * tick:g}" for gap in at.diff().tolist()]
        gaps = gaps if len(gaps) <= 12 else [*gaps[:9], "…", *gaps[-2:]]
        intervals = f" Intervals ({unit}): {', '.join(gaps)}." if gaps else ""
        lines.append(f"{counted(len(at), 'spike')} in {steps * tick:g} {unit}.{intervals}")
        lines.append(f"No held current up to {currents[-1]:.3g} keeps it firing.")
        for least in currents[settled > 0][:1]:
            lines[-1] = f"The least current on the f–I curve that keeps it firing is {least:.3g}."
    if "threshold" in named:
        upper = upper.add(Rule(y=named["threshold"], label="threshold", color="red"))
    low, high = panels.limits(upper)
    floor = low - 0.04 * (high - low)
    upper = upper.add(Dots(times[x != 0], floor, "input on", "green", marker="|", size=6))
    curve = curve.add(Rule(x=current, color="green")) if held else curve
    plane = phase_plane(cell, {k: fields[k] for k in (first, second)}, current if held else 0.0)

    decays = {k: it for k, it in named.items() if k in ("alpha", "beta", "rho") and 0 < it < 1}
    if constants := [f"{name} {-tick / math.log(it):.3g}" for name, it in decays.items()]:
        lines.append(f"Time constants ({unit}): {', '.join(constants)}.")
    if not all(values.isfinite().all() for values in fields.values()):
        lines.append("The state grows without bound: these settings are unstable.")
    if (width := analysis.channels(cell)) > 1:
        lines.append(f"This is the first of {width} neurons. Moving a slider sets them all.")
    rows = [upper, curve.set(height=190)], [lower, plane.set(height=230)]
    return *rows, lines, {"period": round(every * tick, 9)}  # which is whole steps


def phase_plane(cell: Neuron, fields: dict[str, Tensor], current: float) -> Panel:
    """The path through two fields. A single field is set against its next value."""
    if len(fields) == 1:
        ((name, y),) = fields.items()
        path = Line(y[:-1], y[1:], color="grey", width=1, dots=True, size=3)
        return Panel([path], "One step to the next", name, f"next {name}")
    limits = {}
    for name, values in fields.items():
        low, high = map(float, values.nan_to_num(0).clamp(-1e30, 1e30).aminmax())
        room = max(0.15 * (high - low), 0.05 * abs(high)) or 0.5
        limits[name] = float(f"{low - room:.3g}"), float(f"{high + room:.3g}")
    (across, up), (xlabel, ylabel), (xlim, ylim) = fields.values(), fields, limits.values()
    marks = [Line(across, up, color="grey", width=1.2)]
    curves = analysis.nullclines(cell, current, limits)
    for (name, points), color in zip(curves.items(), ("blue", "orange")):
        if len(points):
            marks.append(Line(points[:, 0], points[:, 1], f"steady {name}", color))
    marks.append(Dots(across[0], up[0], "start", "ink"))
    return Panel(marks, "Phase plane", xlabel, ylabel, xlim, ylim)


def NeuronLab(
    neuron: Neuron | None = None, *, dt: float | None = None, steps: int = 400, **values: Any
) -> Widget:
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
    cell = Izhikevich() if neuron is None else check_neuron(neuron)
    steps, dt = _checks.whole_number("steps", steps, 20, 5000), _step_length(cell, dt)
    # The time axis depends on an Izhikevich's dt, so that gets no slider.
    own = {k: it for k, it in tunables(cell).items() if (k, it.value) != ("dt", dt)}
    keys = {name: f"{name}_" if name in TAKEN else name for name in own}
    given = {k: values[key] for k, key in keys.items() if is_number(values.get(key))}
    start = analysis.adjusted(cell, **given)
    reach, current, fields = _first_look(start, steps)
    current = values["current"] if is_number(values.get("current")) else current
    widest, tick = max(reach, abs(current)), float(dt or 1)
    label, longest = f"period ({'ms' if dt else 'steps'})", steps // 4 * tick
    controls: dict[str, Any] = {
        "input": Menu("input", ["held", "pulses"]),
        "current": Slider("current", float(current), -widest, 2 * widest),
        "period": Slider(label, min(20 * tick, longest), tick, longest, tick),
    }
    controls["period"].when = lambda values: values["input"] == "pulses"
    if len(fields) > 2:
        controls["against"] = Menu("plot against", fields[1:])
    asked = tunables(start)
    for name, (value, low, high) in own.items():
        if name in asked and not low <= asked[name].value <= high:  # a keyword widens a guess
            low, high = min(low, asked[name].low), max(high, asked[name].high)
        step = 1.0 if isinstance(value, int) else 0
        controls[keys[name]] = Slider(name, float(value), low, high, step)
    fixed = {"neuron": neuron, "dt": dt, "steps": steps, "reach": reach}

    def settings() -> Values:
        return {keys[name]: it.value for name, it in tunables(cell).items() if name in keys}

    return Widget(lab, controls, values, fixed=fixed, title="Neuron lab", follows=settings)


def _first_look(neuron: Neuron, steps: int) -> tuple[float, float, list[str]]:
    """A current that keeps it firing, a small one that just does, and its fields."""
    reach, held = float(neuron.typical_input), analysis.stimulus(1.0, steps)
    try:
        reach *= firing_scale(neuron, reach * held, after=steps // 2)
        currents = torch.linspace(0, reach, 21)[1:]
        trace = analysis.response(neuron, held[:, None] * currents)
    except Exception:  # the view says what is wrong with the neuron
        return reach, reach / 2, []
    enough = (trace.output[steps // 2 :] != 0).sum(0) >= 3
    current = currents[enough][0] if trace.spikes is not None and enough.any() else reach
    return reach, float(f"{current:.3g}"), list(analysis.state_of(neuron, trace))


def _step_length(neuron: Neuron, dt: float | None) -> float | None:
    """The milliseconds in a step, if they are known."""
    own = next((it.dt for it in neuron.modules() if isinstance(it, Izhikevich)), None)
    if dt is not None and own not in (None, _checks.positive("dt", dt)):
        raise ValueError(
            f"dt is {dt}, but this neuron takes steps of {own} ms. Leave dt out, or make it "
            f"with sk.Izhikevich(dt={dt})."
        )
    return own if dt is None else dt
