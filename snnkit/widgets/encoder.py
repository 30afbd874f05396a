"""The encoder explorer."""

from __future__ import annotations

from typing import Callable

from torch import Tensor

from snnkit import _checks
from snnkit._random import seeded
from snnkit.analysis import answers, coding
from snnkit.analysis.samples import Examples, Source
from snnkit.plot.activity import raster_panel
from snnkit.plot.marks import Dots, Line, Mark, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, INK, ORANGE, PURPLE
from snnkit.widgets.base import View, Widget, keywords
from snnkit.widgets.common import digits, image_code, image_panel
from snnkit.widgets.controls import Value, choice, log_slider, slider
from snnkit.widgets.student import Student

_LENGTHS = (1, 2, 3, 5, 10, 20, 50, 100, 200)
_ADD, _MAC = 0.9, 4.6  # picojoules
_COLORS = dict(zip(coding.CODES, (BLUE, ORANGE, GREEN)))


class EncoderExplorer(Widget):
    """One sample under the rate, latency and direct codes: what each keeps, and what it costs.

    Args:
        data: a data set, or inputs `[samples, ...]` in [0, 1]. By default, the digits.
        encoder: your function `(x, steps) -> [steps, *x.shape]`, to show beside the reference.
        fan_out: the width of the dense layer that receives the spikes.
        values: where the controls start: `sample`, `encoding`, `steps`, and the assumed
            picojoules for one operation, `add_energy` and `mac_energy`.

    >>> explorer = EncoderExplorer(torch.full((1, 4, 4), 0.5), encoding="latency", fan_out=10)
    >>> print(explorer.text)
    Latency code, 25 steps: 16 spikes × 10 synapses = 160 additions...
    """

    title = "Encoder explorer"

    def __init__(
        self,
        data: Source | None = None,
        *,
        encoder: Callable[[Tensor, int], Tensor] | None = None,
        fan_out: int = 1000,
        **values: Value,
    ) -> None:
        self._examples = Examples(digits() if data is None else data)
        if self._examples.are_sequences():
            raise ValueError(
                "These samples are sequences already, so there is nothing to encode. "
                "Pass static samples, or look at these with plot.raster."
            )
        self._fan_out = _checks.whole_number("fan_out", fan_out)
        self._student = Student("encoder", encoder)
        controls = {
            "sample": slider("sample", 0, 0, len(self._examples) - 1),
            "encoding": choice("code", coding.CODES),
            "steps": slider("steps T", 25, 1, _LENGTHS[-1]),
            "add_energy": log_slider("pJ per addition", _ADD, 0.01, 100, also=[_MAC]),
            "mac_energy": log_slider("pJ per MAC", _MAC, 0.01, 100, also=[_ADD]),
        }
        super().__init__(controls, values, objects={"data": data, "encoder": encoder})

    def _changed(self, names: set[str]) -> None:
        if "sample" in names:
            (sample,) = self._examples.inputs([self.values["sample"]])
            x = self._x = _checks.floats("Each sample", sample)
            self._sweep = {c: [coding.encoded(x, n, c) for n in _LENGTHS] for c in coding.CODES}
            self._errors = {
                code: [coding.coding_error(x, spikes, code) for spikes in sweep]
                for code, sweep in self._sweep.items()
            }

    def _prices(self) -> dict[str, float]:
        return {name: self.values[name] for name in ("add_energy", "mac_energy")}

    def _cost(self, spikes: Tensor, code: str) -> coding.Cost:
        return coding.synaptic_cost(spikes, code, fan_out=self._fan_out, **self._prices())

    def _student_spikes(self, encoder: answers.Answer) -> Tensor:
        steps, x = self.values["steps"], self._x
        with seeded(0):
            spikes = answers.numbers_from(answers.call(encoder, x, steps)).float()
        if spikes.shape != (steps, *x.shape):
            raise ValueError(f"expected shape {[steps, *x.shape]}, got {list(spikes.shape)}.")
        return spikes

    def _view(self) -> View:
        x, chosen, steps = self._x, self.values["encoding"], self.values["steps"]
        ours = coding.encoded(x, steps, chosen)
        runs = {f"{chosen.capitalize()} code": (ours, chosen, _COLORS[chosen])}
        theirs = self._student.attempt(self._student_spikes)
        if theirs is not None:
            self._their_code = coding.code_of(x, theirs)  # the menu chooses only the reference
            runs["Your encoder"] = (theirs, self._their_code, PURPLE)

        ordinary = self._cost(x[None], "direct")
        errors: list[Mark] = [Line(_LENGTHS, self._errors[c], c, _COLORS[c]) for c in coding.CODES]
        energies: list[Mark] = [
            Line(_LENGTHS, [self._cost(spikes, c).energy for spikes in sweep], c, _COLORS[c])
            for c, sweep in self._sweep.items()
        ]
        energies.append(Rule(y=ordinary.energy, label="ANN", color=INK))
        top, lines = [image_panel(x, "Input", INK, high=1)], []
        for name, (spikes, code, hue) in runs.items():
            raster = raster_panel(spikes.flatten(1), key=False)
            raster.title, raster.ylabel, raster.width = name, "input", 2.9 if theirs is None else 2
            for mark in raster.marks:
                mark.color = hue
            yours = spikes is theirs
            title = "Yours decoded" if yours else "Decoded"
            top += [raster, image_panel(coding.decoded(spikes, code), title, hue, high=1)]
            error, cost = coding.coding_error(x, spikes, code), self._cost(spikes, code)
            for marks, value in ((errors, error), (energies, cost.energy)):
                marks.append(Dots(steps, value, "yours" * yours, hue, hollow=yours, size=10))
            direct = code == "direct"
            sent = counted(cost.operations // self._fan_out, "value" if direct else "spike")
            work = counted(cost.operations, "multiply-accumulate" if direct else "addition")
            lines.append(
                f"{name}, {counted(steps, 'step')}: {sent} × {counted(self._fan_out, 'synapse')} = "
                f"{work}{' (MACs)' * direct}, {cost.energy:,.0f} nJ. Error {error:.3f}."
                + f" It is read as a {code} code."
                * yours
            )
        for panel in top:
            panel.height = 180
        lines.append(
            f"An ordinary layer (ANN) takes {counted(ordinary.operations, 'MAC')}, "
            f"{ordinary.energy:,.0f} nJ. {self._comparison()} Energies are modelled."
        )
        lost = _by_steps(errors, "What is lost", "RMS error", ylog=False)
        spent = _by_steps(energies, "What it costs", "energy (nJ)", ylog=True)
        return View([top, [lost, spent]], [*lines, *self._student.notes])

    def _comparison(self) -> str:
        if self.values["encoding"] == "direct":
            return "So does the direct code, if its first product is reused."
        steps = coding.break_even(self._x, **self._prices())
        if steps == float("inf"):
            return "A blank sample never fires."
        return f"The rate code breaks even at {steps:,.{int(steps < 10)}f} steps."

    def _code(self) -> str:
        values = self.values
        prices = keywords(self._prices())
        theirs = ""
        if self._student.function is not None and not self._student.note:
            theirs = f"""with torch.random.fork_rng(devices=[]):
    torch.manual_seed(0)
    frames = [torch.as_tensor(frame) for frame in encoder(x.clone(), {values["steps"]})]
yours = torch.stack(frames).detach().float()
sk.plot.raster(yours.flatten(1))
decoded = analysis.decoded(yours, {self._their_code!r})
{image_code("decoded")}
"""
        return f"""
x = analysis.examples(data, [{values["sample"]}])[0]
{image_code("x")}
spikes = analysis.encoded(x, {values["steps"]}, {values["encoding"]!r})
sk.plot.raster(spikes.flatten(1))
decoded = analysis.decoded(spikes, {values["encoding"]!r})
{image_code("decoded")}
{theirs}
_, (lost, cost) = sk.plot.subplots(1, 2)
lengths, prices = {list(_LENGTHS)}, dict(fan_out={self._fan_out}, {prices})
for code in {list(coding.CODES)}:
    runs = [analysis.encoded(x, steps, code) for steps in lengths]
    lost.semilogx(lengths, [analysis.coding_error(x, run, code) for run in runs])
    cost.loglog(lengths, [analysis.synaptic_cost(run, code, **prices).energy for run in runs])
"""


def _by_steps(marks: list[Mark], title: str, ylabel: str, ylog: bool) -> Panel:
    ticks = {n: str(n) for n in _LENGTHS if n != 3}
    return Panel(marks, title, "steps T", ylabel, xlog=True, ylog=ylog, xticks=ticks, height=170)
