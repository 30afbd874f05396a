"""Gradient through time."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.analysis import answers, gradients, stepping
from snnkit.backends import without_compiling
from snnkit.neurons import LIF, Neuron
from snnkit.plot.activity import membrane_panel
from snnkit.plot.marks import Bars, Dots, Line, Mark, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, INK, ORANGE, PURPLE
from snnkit.widgets.base import View, Widget, keywords
from snnkit.widgets.controls import Value, checkbox, choice, close, slider
from snnkit.widgets.student import Student

_LONGEST = 100  # steps, unless the widget is started on more
_FAINT = 0.01  # of the gradient at the loss's own step
_FLOOR = 1e-6  # of the logarithmic axis


class GradientThroughTime(Widget):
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

    title = "Gradient through time"
    _dependent_ranges = ("loss_step",)

    def __init__(
        self,
        neuron: Neuron | None = None,
        *,
        gradient: Callable[[float, int], float] | None = None,
        width: int = 1000,
        batch_size: int = 128,
        **values: Value,
    ) -> None:
        self._neuron = LIF(0.9) if neuron is None else neuron
        stepping.check_neuron(self._neuron)
        self._student = Student("gradient", gradient)
        self._batch_size = _checks.whole_number("batch_size", batch_size)
        self._width = _checks.whole_number("width", width)
        own = stepping.settings(self._neuron)
        self._settings = [name for name in ("beta", "detach_reset") if name in own]
        self._longest = max(_LONGEST, _checks.whole_number("steps", values.get("steps", 2)))
        typical = self._neuron.typical_input
        controls = {
            "beta": slider("decay β", own.get("beta", 0.9), 0.0, 1.0),
            "steps": slider("length T", 50, 2, self._longest),
            "loss_step": slider("loss at step", 49, 0, 49),
            "truncation": slider("truncate (0: no)", 0, 0, self._longest),
            "drive": slider("input", round(0.2 * typical, 9), 0.0, 2.0 * typical),
            "axis": choice("gradient axis", ["linear", "logarithmic"]),
            "detach_reset": checkbox("detach the reset", own.get("detach_reset", True)),
        }
        for name in {"beta", "detach_reset"} - set(own):
            close(controls.pop(name))
        super().__init__(controls, values, objects={"neuron": neuron, "gradient": gradient})

    def _changed(self, names: set[str]) -> None:
        values, loss_step = self.values, self.controls["loss_step"]
        if "steps" in names:
            follows = loss_step.value == loss_step.max
            loss_step.max = values["steps"] - 1
            loss_step.value = loss_step.max if follows else loss_step.value
        self._cell = stepping.adjusted(self._neuron, **{n: values[n] for n in self._settings})
        if not names or names & {"detach_reset", "axis"}:
            self._bytes_each = gradients.bytes_per_step(self._cell)

    def _view(self) -> View:
        values = self.values
        steps, last, window = values["steps"], values["loss_step"], values["truncation"]
        x = torch.full((steps, 1, stepping.channels(self._cell)), values["drive"])
        with without_compiling():
            with torch.no_grad():
                trace = self._cell.run(x)
            reach = gradients.gradient_reach(self._cell, x, last, window).abs()
        threshold = stepping.settings(self._cell).get("threshold")
        forward = membrane_panel(trace, neurons=0, threshold=threshold)
        forward.marks = [*forward.marks, Rule(x=last, label="loss", color=ORANGE)]
        forward.title, forward.xlabel, forward.height = "Forwards", "", 125

        marks: list[Mark] = [Bars(range(steps), reach, color=BLUE), Rule(x=last, color=ORANGE)]
        if 0 < window <= last:
            marks.append(Rule(x=last - window + 0.5, label="truncation", color=INK))
        theirs = self._student.attempt(self._student_gradient)
        if theirs is not None:
            marks.append(Line(range(last + 1), theirs, "yours", PURPLE, dashed=True, width=3))
        watched = "u" if trace.membrane is not None else "output"
        title = f"Backwards: |∂{watched}[{last}] / ∂x[t]|"
        backward = Panel(marks, title, "time step t", "gradient", forward.xlim, height=200)
        top = 1.1 * max(1.0, float(reach.nan_to_num(0, 0).max()))
        backward.ylog = values["axis"] == "logarithmic"
        backward.ylim = (_FLOOR, 2 * top) if backward.ylog else (0, top)

        kept = min(steps, window or steps)
        lines = [
            f"The gradient of {watched}[{last}] is at least {_FAINT:.0%} for "
            f"{counted(int((reach >= _FAINT).sum()), 'step')}, and {reach[0]:.2g} at step 0.",
            f"Memory: {counted(kept, 'step')} × {counted(self._batch_size, 'sample')} × "
            f"{counted(self._width, 'neuron')} × "
            f"{self._bytes_each:g} bytes (measured on the reference loop) = "
            f"{kept * self._megabytes(self._bytes_each):,.1f} MB.",
        ]
        if theirs is not None:
            lines.append(_verdict(reach[: last + 1][-window:], theirs[-window:]))
        by_length, by_kind = self._memory(steps, window, kept)
        forward.width = backward.width = 2
        return View([[forward, by_kind], [backward, by_length]], [*lines, *self._student.notes])

    def _megabytes(self, bytes_each: float) -> float:
        """The memory for one step of the whole layer."""
        return bytes_each * self._batch_size * self._width / 1e6

    def _memory(self, steps: int, window: int, kept: int) -> tuple[Panel, Panel]:
        lengths, per_step = torch.arange(1, self._longest + 1), self._megabytes(self._bytes_each)
        marks: list[Mark] = [Line(lengths, lengths * per_step, "whole run", GREEN)]
        if window:
            cut = lengths.clamp(max=window) * per_step
            marks.append(Line(lengths, cut, "truncated", INK, dashed=True))
        marks.append(Dots(steps, kept * per_step, color=GREEN, size=11))
        sizes = [kept * per_step, kept * self._megabytes(1 / 8)]
        texts = [f"{size:,.1f}" for size in sizes]
        bars = Bars([0, 1], sizes, color=[GREEN, BLUE], width=0.6, texts=texts)
        ticks = {0: "this run", 1: "spikes as bits"}
        return (
            Panel(marks, "Memory", "length T", "MB", (0, self._longest + 5)),
            Panel([bars], "Kept for the backward pass", "", "MB", xticks=ticks, height=125),
        )

    def _student_gradient(self, gradient: answers.Answer) -> Tensor:
        beta, last = self.values.get("beta"), self.values["loss_step"]
        results = [answers.call(gradient, beta, last - t) for t in range(last + 1)]
        return torch.tensor([abs(float(answers.numbers_from(result))) for result in results])

    def _code(self) -> str:
        values = self.values
        settings = keywords({name: values[name] for name in self._settings})
        cell = f"analysis.adjusted(neuron, {settings})".replace(", )", ")")
        shape = (values["steps"], 1, stepping.channels(self._cell))
        last, batch, width = values["loss_step"], self._batch_size, self._width
        window = values["truncation"]
        kept = min(values["steps"], window or values["steps"])
        yours = self._student.function is not None and not self._student.note
        beta = values.get("beta")
        theirs = f"backward.plot([abs(gradient({beta}, {last} - t)) for t in range({last + 1})])"
        return f"""
cell = {cell if "neuron" in self._objects else f"sk.LIF({settings})"}
x = torch.full({shape}, {values["drive"]})
reach = analysis.gradient_reach(cell, x, loss_step={last}, truncation={window})

_, ((forward, kept), (backward, memory)) = sk.plot.subplots(2, 2)
sk.plot.membrane(cell.run(x), neurons=0, ax=forward)
backward.bar(range(len(x)), reach.abs().numpy(), log={values["axis"] == "logarithmic"})
{theirs if yours else ""}
lengths = torch.arange(1, {self._longest + 1})
millions, each = {batch} * {width} / 1e6, analysis.bytes_per_step(cell)  # of neurons; bytes
memory.plot(lengths, lengths * millions * each)
{f"memory.plot(lengths, lengths.clamp(max={window}) * millions * each, '--')" * bool(window)}
kept.bar(["this run", "spikes as bits"], [{kept} * millions * each, {kept} * millions / 8])
"""


def _verdict(reach: Tensor, theirs: Tensor) -> str:
    lag = stepping.first_difference(reach.flip(0), theirs.flip(0))
    if lag is None:
        return "Your gradient matches autograd at every step."
    yours = f"it is {theirs[-1 - lag]:.3g}, and autograd's {reach[-1 - lag]:.3g}"
    return f"Your gradient first differs at lag {lag}: {yours}."
