"""Gradient through time."""

from __future__ import annotations

from typing import Any, Callable

import torch

from snnkit import _checks, analysis
from snnkit.analysis.tuning import check_neuron
from snnkit.neurons import LIF, Neuron
from snnkit.plot import panels
from snnkit.plot.panels import Bars, Dots, Line, Panel, Rule, counted
from snnkit.widgets.controls import Entry, Menu, Slider
from snnkit.widgets.widget import Widget


def through_time(
    neuron: Any,
    gradient: Any,
    width: int,
    batch_size: int,
    steps: int,
    loss_step: int,
    truncation: int,
    drive: float,
    axis: str,
    **settings: Any,
) -> tuple:
    cell = analysis.adjusted(neuron or LIF(0.9), **settings)
    x = torch.full((steps, 1, analysis.channels(cell)), drive)
    trace = analysis.drive(cell, x[:, 0, 0])
    forward = panels.membrane(trace, neurons=0, threshold=analysis.settings(cell).get("threshold"))
    forward = forward.add(Rule(x=loss_step, label="loss", color="orange"))

    reach = analysis.gradient_reach(cell, x, loss_step, truncation).abs()
    watched = f"{'output' if trace.membrane is None else 'u'}[{loss_step}]"
    marks = [Bars(range(steps), reach), Rule(x=loss_step, color="orange")]
    if 0 < truncation <= loss_step:
        marks.append(Rule(x=loss_step - truncation + 0.5, label="truncation", color="ink"))
    backward = Panel(marks, f"Backwards: |∂{watched} / ∂x[t]|", "time step t", "gradient")
    top, log = 1.1 * max(1.0, float(reach.nan_to_num(0, 0).max())), axis == "logarithmic"
    backward = backward.set(xlim=forward.xlim, ylim=(1e-6, 2 * top) if log else (0, top), ylog=log)
    by_lag = reach[: loss_step + 1].flip(0)
    beta = settings.get("beta", getattr(analysis.tunables(cell).get("beta"), "value", None))
    backward, verdict = compared(backward, gradient, beta, by_lag, truncation)

    kept, each = min(steps, truncation or steps), analysis.bytes_per_step(cell)
    lengths, millions = torch.arange(1, max(steps, 100) + 1), batch_size * width / 1e6
    sizes = {"this run": kept * millions * each, "spikes as bits": kept * millions / 8}
    growth = [Line(lengths, lengths * millions * each, "whole run", "green")]
    if truncation:
        cut = lengths.clamp(max=truncation) * millions * each
        growth.append(Line(lengths, cut, "truncated", "ink", dashed=True))
    growth.append(Dots(steps, sizes["this run"], color="green", size=11))
    stored = panels.bars(sizes, "Kept for the backward pass", "MB", ",.1f", ["green", "blue"])
    return (
        [forward.set(title="Forwards", xlabel="", height=125, width=2), stored.set(height=125)],
        [backward.set(width=2), Panel(growth, "Memory", "length T", "MB")],
        f"The gradient of {watched} is at least 1% for "
        f"{counted(int((reach >= 0.01).sum()), 'step')}, and {reach[0]:.2g} at step 0.",
        f"Memory: {counted(kept, 'step')} × {counted(batch_size, 'sample')} × "
        f"{counted(width, 'neuron')} × {each:g} bytes (measured on the reference loop) = "
        f"{sizes['this run']:,.1f} MB.",
        verdict,
    )


def compared(panel: Panel, gradient: Any, beta: Any, ours: torch.Tensor, window: int) -> tuple:
    """The panel with the student's gradient on it, and at which lag that leaves autograd's."""
    if gradient and beta is None:
        return panel, "This neuron has no beta to give your gradient, so that is not drawn."
    lags = range(len(ours))

    def at_each_lag(function: Any) -> torch.Tensor:
        return torch.tensor([abs(float(analysis.numbers_of(function, beta, lag))) for lag in lags])

    theirs, note = analysis.attempt("gradient", gradient, at_each_lag)
    if theirs is None:
        return panel, note
    panel = panel.add(Line(lags[::-1], theirs, "yours", "purple", dashed=True, width=3))
    lag = analysis.first_difference(ours[: window or None], theirs[: window or None])
    if lag is None:
        return panel, "Your gradient matches autograd at every step."
    if analysis.first_difference(beta ** torch.tensor(lags), theirs) is None:
        others = f"This neuron's has other paths too, so they part at lag {lag}."
        return panel, f"Your gradient is right for the leak alone. {others}"
    values = f"it is {theirs[lag]:.3g}, and autograd's {ours[lag]:.3g}"
    return panel, f"Your gradient first differs at lag {lag}: {values}."


def GradientThroughTime(
    neuron: Neuron | None = None,
    *,
    gradient: Callable[[float, int], float] | None = None,
    width: int = 1000,
    batch_size: int = 128,
    **values: Any,
) -> Widget:
    """How much gradient reaches each earlier step, and how much memory that takes.

    Args:
        neuron: your own, built-in or custom. The controls change a copy.
        gradient: your function `(beta, lag) -> d u[t] / d u[t - lag]`, to draw over the bars.
        width, batch_size: the size of the layer whose memory is shown.
        values: where the controls start: `beta`, `steps`, `loss_step`, `truncation` (0 for none),
            `drive`, `detach_reset` and `axis` ("linear" or "logarithmic").

    >>> print(GradientThroughTime(beta=0.5, steps=20).text)
    The gradient of u[19] is at least 1% for 7 steps, and 1.9e-06 at step 0...
    """
    cell = LIF(0.9) if neuron is None else check_neuron(neuron)
    own, typical = analysis.settings(cell), cell.typical_input
    longest = max(100, _checks.whole_number("steps", values.get("steps", 2)))
    controls: dict[str, Any] = {
        **({"beta": Slider("decay β", own["beta"], 0.0, 1.0)} if "beta" in own else {}),
        "steps": Slider("length T", 50, 2, longest),
        "loss_step": Slider("loss at step", 49, 0, lambda values: values["steps"] - 1),
        "truncation": Slider("truncate (0: no)", 0, 0, longest),
        "drive": Slider("input", round(0.2 * typical, 9), 0.0, 2.0 * typical),
        "axis": Menu("gradient axis", ["linear", "logarithmic"]),
    }
    if "detach_reset" in own:
        controls["detach_reset"] = Entry("detach the reset", own["detach_reset"])
    width = _checks.whole_number("width", width)
    batch_size = _checks.whole_number("batch_size", batch_size)
    fixed = {"neuron": neuron, "gradient": gradient, "width": width, "batch_size": batch_size}
    title, follows = "Gradient through time", lambda: analysis.settings(cell)
    return Widget(through_time, controls, values, fixed=fixed, title=title, follows=follows)
