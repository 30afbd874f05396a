"""The membrane stepper."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

import torch
from torch import Tensor

from snnkit import _checks, analysis
from snnkit.analysis.responses import firing_scale, is_built_in
from snnkit.analysis.tuning import check_neuron
from snnkit.neurons import LIF, CubaLIF, Neuron, Trace
from snnkit.plot import panels
from snnkit.plot.panels import Bars, Boxes, Dots, Line, Panel, Rule
from snnkit.widgets.controls import Menu, Slider, SpikeStrip
from snnkit.widgets.widget import Widget

KINDS = ("LIF", "current-based", "recurrent")
COLORS = ("blue", "green", "orange", "sky")  # of state fields; purple is the student's


def stepper(neuron: Neuron | None, update: Any, steps: int) -> Callable[..., tuple]:
    def draw(kind: str, step: int, weight: float, inputs: list[int], **settings: Any) -> tuple:
        x = torch.zeros(steps)
        x[list(inputs)] = weight
        kinds, rows, lines = KINDS if kind == "side by side" else [kind], [], []
        for name in kinds:
            cell = build(name, neuron, **settings)
            trace = analysis.drive(cell, x)
            whole = over_time(cell, x, trace, step)
            whole.title = type(cell).__name__ if name == "yours" else name
            prefix = f"{name}:  " if len(kinds) > 1 else ""
            lines += [prefix + line for line in analysis.equations(cell, x, step)]
            if update and (len(kinds) == 1 or name == written_for(update)):
                whole, verdict = compared(whole, update, cell, x, settings)
                lines.append(verdict)
            rows.append([whole, this_step(cell, trace, step)])
        low, high = panels.limits(*(panel for row in rows for panel in row))
        size = {"ylim": (min(low, 0), high), "height": 250 if len(rows) == 1 else 136}
        return *([panel.set(**size) for panel in row] for row in rows), lines

    return draw


def build(kind: str, yours: Neuron | None, alpha: float, v: float, **lif: Any) -> Neuron:
    if yours is not None and kind == "yours":
        given = {"alpha": alpha, "recurrent": v, **lif}
        own = analysis.settings(yours)
        return analysis.adjusted(yours, **{name: given[name] for name in own if name in given})
    if kind == "current-based":
        return CubaLIF(alpha, **lif)
    return LIF(**lif, recurrent=v if kind == "recurrent" else None)


def first(sequence: Tensor) -> Tensor:
    return sequence.detach().reshape(len(sequence), -1)[:, 0]


def threshold_rule(neuron: Neuron, label: str = "") -> list[Rule]:
    threshold = analysis.threshold_of(neuron)
    return [] if threshold is None else [Rule(y=threshold.flatten()[0], label=label, color="red")]


def over_time(neuron: Neuron, x: Tensor, trace: Trace, t: int) -> Panel:
    """The whole run, with the steps after `t` faint."""
    steps, fields = torch.arange(len(x)), analysis.state_of(neuron, trace)
    marks = [Bars(steps, x, "input x", "green", 0.5, opacity=0.4), Rule(x=t)]
    for n, (name, values) in enumerate(fields.items()):
        label = {"membrane": "membrane u", "current": "current i"}.get(name, name)
        y, color = first(values), COLORS[n % len(COLORS)]
        marks.append(Line(steps, y, color=color, opacity=0.5))
        marks.append(Line(steps[: t + 1], y[: t + 1], label, color, dots=len(x) <= 100))
    if trace.spikes is not None:
        fired, y = first(trace.spikes) != 0, first(next(iter(fields.values())))
        marks.append(Dots(steps[fired], y[fired], "spike", "ink", hollow=True, size=11))
    marks += threshold_rule(neuron, "threshold θ")
    return Panel(marks, "", "time step", "potential", (-0.5, len(x) - 0.5), width=1.8)


def this_step(neuron: Neuron, trace: Trace, t: int) -> Panel:
    """How the membrane gets from one step to the next, or else the state."""
    try:
        parts = [float(first(term)[t]) for term in analysis.terms(neuron, trace)]
    except TypeError:  # it has other terms than leak, input and reset
        state = {k: float(first(it)[t]) for k, it in analysis.state_of(neuron, trace).items()}
        colors = [COLORS[n % len(COLORS)] for n in range(len(state))]
        return panels.bars(state, f"State at step {t}", "", ".2f", colors)
    tops = [*torch.tensor(parts).cumsum(0).tolist(), sum(parts)]
    # Enough decimals for the printed terms to add up to the printed sum.
    errors = {n: abs(sum(round(y, n) for y in parts) - round(tops[-1], n)) for n in (2, 3, 4)}
    decimals = next((n for n, error in errors.items() if error < 1e-6), 5)
    texts = [f"{round(y, decimals) + 0:.{decimals}f}".replace("-", "−") for y in (*parts, tops[-1])]
    x, colors = torch.arange(5), ["blue", "orange", "green", "red", "blue"]
    boxes = Boxes(x - 0.35, x + 0.35, [0, *tops[:3], 0], tops, color=colors, texts=texts)
    joints = [Line([n + 0.35, n + 0.65], tops[n], color="grey", width=1) for n in range(4)]
    names = [f"u[{t - 1}]".replace("-", "−"), "leak", "input", "reset", f"u[{t}]"]
    marks = [*threshold_rule(neuron), *joints, boxes]
    return Panel(marks, f"Step {t}, term by term", xticks=dict(enumerate(names)))


def written_for(update: Any) -> str:
    """The kind of neuron that a student's function is meant to be."""
    names = inspect.signature(update).parameters if callable(update) else {}
    if {"alpha", "beta"} <= set(names) or len(names) >= 7:
        return "current-based"
    return "recurrent" if {"u", "v"} <= set(names) else "LIF"


def compared(panel: Panel, update: Any, shown: Neuron, x: Tensor, settings: dict) -> tuple:
    """The panel with the student's membrane on it, and where that leaves the reference."""
    tunables = analysis.tunables(shown) if is_built_in(shown) else {}  # learned settings too
    own = {**{name: it.value for name, it in tunables.items()}, **analysis.settings(shown)}
    numbers = {name: own.get(name, settings[name]) for name in ("beta", "threshold")}
    numbers.update(alpha=own.get("alpha", 0.0), v=own.get("recurrent", 0.0))
    run = functools.partial(analysis.follow, x=x.double(), **numbers)
    theirs, note = analysis.attempt("update", update, run)
    if theirs is None:
        return panel, note
    panel = panel.add(Line(range(len(x)), theirs.membrane, "yours", "purple", dashed=True, width=3))

    def differences(neuron: Neuron) -> list[tuple[int, str, Tensor, Tensor]]:
        trace = analysis.response(neuron, x)
        pairs = {"u": (next(iter(analysis.state_of(neuron, trace).values())), theirs.membrane)}
        if trace.spikes is not None:
            pairs["z"] = trace.spikes, theirs.spikes
        steps = {name: analysis.first_difference(*pair) for name, pair in pairs.items()}
        return [(t, k, pairs[k][0][t], pairs[k][1][t]) for k, t in steps.items() if t is not None]

    if not (found := differences(shown)):
        return panel, "Your update matches the reference at every step."
    t, name, ours, yours = min(found)
    kind = written_for(update)
    if not differences(build(kind, None, **{**numbers, "reset": "subtract"})):
        return panel, (
            f'Your update is right for the {kind} neuron with the reset "subtract". The controls '
            f"choose another, so the two lines part at step {t}."
        )
    if name == "z" and yours == (theirs.membrane[t] > numbers["threshold"]):
        return panel, (
            f"Your update matches the reference up to step {t}. There u is so near θ that rounding "
            "decides the spike, and yours rounds differently."
        )
    form = ".2f" if abs(ours - yours) > 0.01 else ".6f"
    values = f"{name} is {yours:{form}}, but should be {ours:{form}}".replace("-", "−")
    return panel, f"Your update first differs at step {t}: {values}."


def MembraneStepper(
    neuron: Neuron | None = None, *, update: Callable | None = None, steps: int = 30, **values: Any
) -> Widget:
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
    if _checks.whole_number("steps", steps, least=2) > 1000:
        raise ValueError(f"steps must be at most 1000, got {steps}. Try plot.membrane.")
    inputs, weight = [t for t in (2, 10, 18, 20) if t < steps], 0.6

    def settings() -> dict[str, Any]:  # by the names of their controls
        own = {} if neuron is None else analysis.settings(check_neuron(neuron))
        return {"v" if name == "recurrent" else name: it for name, it in own.items()}

    own = settings()
    if neuron is not None and not is_built_in(neuron):  # open on a weight that fires it
        x = torch.zeros(steps)
        x[inputs] = weight = 0.6 * neuron.typical_input
        weight = round(weight * firing_scale(analysis.adjusted(neuron), x), 9)

    def used(setting: str, *kinds: str) -> Callable[..., bool]:
        shown = [*(kinds or KINDS), "side by side", *(["yours"] if setting in own else [])]
        return lambda values: values["kind"] in shown

    threshold, v = own.get("threshold", 1.0), own.get("v", 0.8)
    reach, resets = max(2.0, 2 * threshold, abs(v)), ["subtract", "zero", "none"]
    kinds, lowest = [*KINDS, "side by side"], min(0.1, threshold)
    alpha = own.get("alpha", 0.6)
    controls = {
        "kind": Menu("neuron", kinds if neuron is None else ["yours", *kinds]),
        "step": Slider("step t", min(20, steps - 1), 0, steps - 1),
        "weight": Slider("input weight", weight, min(-1.0, -weight), max(reach, 2 * weight)),
        "beta": Slider("decay β", own.get("beta", 0.8), 0.0, 1.0, when=used("beta")),
        "threshold": Slider("threshold θ", threshold, lowest, reach, when=used("threshold")),
        "reset": Menu("reset", resets, own.get("reset", "subtract"), when=used("reset")),
        "alpha": Slider("current decay α", alpha, 0.0, 1.0, when=used("alpha", KINDS[1])),
        "v": Slider("self-weight v", v, -reach, reach, when=used("v", KINDS[2])),
        "inputs": SpikeStrip("input spikes", steps, inputs),
    }
    fixed = {"neuron": neuron, "update": update, "steps": steps}
    buttons: Any = {"Clear": {"inputs": ()}, "Fill": {"inputs": range(steps)}}
    options: Any = {"title": "Membrane stepper", "play": "step", "interval": 0.35}
    return Widget(
        stepper, controls, values, fixed=fixed, buttons=buttons, follows=settings, **options
    )
