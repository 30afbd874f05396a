"""The encoder explorer."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

from snnkit import _checks, analysis
from snnkit.analysis.samples import Source
from snnkit.plot import panels
from snnkit.plot.panels import Dots, Line, Panel, Rule, counted
from snnkit.widgets.controls import Menu, Slider
from snnkit.widgets.widget import Widget

LENGTHS = (1, 2, 3, 5, 10, 20, 50, 100, 200)
COLORS = {"rate": "blue", "latency": "orange", "direct": "green"}


def codes(sample: int, data: Any, encoder: Any, fan_out: int) -> Callable[..., tuple]:
    x = analysis.Examples(data).inputs([sample])[0].float()
    sweeps = {code: [analysis.encoded(x, steps, code) for steps in LENGTHS] for code in COLORS}
    errors = {code: [analysis.coding_error(x, it, code) for it in sweeps[code]] for code in COLORS}

    def draw(encoding: str, steps: int, **prices: float) -> tuple:
        def cost(spikes: Tensor, code: str) -> Any:
            return analysis.synaptic_cost(spikes, code, fan_out=fan_out, **prices)

        runs = {f"{encoding.capitalize()} code": (analysis.encoded(x, steps, encoding), encoding)}
        theirs, note = analysis.attempt("encoder", encoder, lambda f: their_spikes(f, x, steps))
        if theirs is not None:  # the menu chooses only the reference
            runs["Your encoder"] = theirs, analysis.code_of(x, theirs)
        ordinary = cost(x[None], "direct")
        lost = [Line(LENGTHS, errors[code], code, color) for code, color in COLORS.items()]
        energies = {code: [cost(it, code).energy for it in sweeps[code]] for code in COLORS}
        spent = [Line(LENGTHS, energies[code], code, color) for code, color in COLORS.items()]
        top, lines = [panels.image(x, "Input", high=1)], []
        for name, (spikes, code) in runs.items():
            yours = spikes is theirs
            color, label = ("purple", "yours") if yours else (COLORS[code], "")
            raster = panels.raster(spikes.flatten(1), key=False).colored(color)
            top.append(raster.set(title=name, ylabel="input", width=2.9 if theirs is None else 2))
            title = "Yours decoded" if yours else "Decoded"
            top.append(panels.image(analysis.decoded(spikes, code), title, color, high=1))
            error, (operations, energy) = analysis.coding_error(x, spikes, code), cost(spikes, code)
            lost.append(Dots(steps, error, label, color, hollow=yours, size=10))
            spent.append(Dots(steps, energy, label, color, hollow=yours, size=10))
            sent, work = counted(operations // fan_out, "spike"), counted(operations, "addition")
            if code == "direct":
                sent = counted(operations // fan_out, "value")
                work = f"{counted(operations, 'multiply-accumulate')} (MACs)"
            lines.append(
                f"{name}, {counted(steps, 'step')}: {sent} × {counted(fan_out, 'synapse')} = "
                f"{work}, {energy:,.0f} nJ. Error {error:.3f}."
                + (f" It is read as a {code} code." if yours else "")
            )
        even = analysis.break_even(x, **prices)
        comparison = f"The rate code breaks even at {even:,.{int(even < 10)}f} steps."
        if encoding == "direct":
            comparison = "So does the direct code, if its first product is reused."
        elif not x.any():
            comparison = "A blank sample never fires."
        lines.append(
            f"An ordinary layer (ANN) takes {counted(ordinary.operations, 'MAC')}, "
            f"{ordinary.energy:,.0f} nJ. {comparison} Energies are modelled."
        )
        axis: Any = {"xlog": True, "xticks": {n: str(n) for n in LENGTHS if n != 3}, "height": 170}
        costs = Panel(spent, "What it costs", "steps T", "energy (nJ)", ylog=True, **axis)
        costs = costs.add(Rule(y=ordinary.energy, label="ANN", color="ink"))
        losses = Panel(lost, "What is lost", "steps T", "RMS error", **axis)
        return [panel.set(height=180) for panel in top], [losses, costs], lines, note

    return draw


def their_spikes(encoder: Callable[..., object], x: Tensor, steps: int) -> Tensor:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(1)  # other draws than the reference's
        spikes = analysis.numbers_of(encoder, x, steps).float()
    if spikes.shape != (steps, *x.shape):
        raise ValueError(f"expected shape {[steps, *x.shape]}, got {list(spikes.shape)}.")
    return spikes


def EncoderExplorer(
    data: Source | None = None,
    *,
    encoder: Callable[[Tensor, int], Tensor] | None = None,
    fan_out: int = 1000,
    **values: Any,
) -> Widget:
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
    examples = analysis.Examples(data)
    if examples.temporal:
        raise ValueError(
            "These samples are sequences already, so there is nothing to encode. "
            "Pass static samples, or look at these with plot.raster."
        )
    controls = {
        "sample": Slider("sample", 0, 0, len(examples) - 1),
        "encoding": Menu("code", list(COLORS)),
        "steps": Slider("steps T", 25, 1, LENGTHS[-1]),
        "add_energy": Slider("pJ per addition", 0.9, 0.01, 100, log=True, also=[4.6]),
        "mac_energy": Slider("pJ per MAC", 4.6, 0.01, 100, log=True, also=[0.9]),
    }
    fan_out = _checks.whole_number("fan_out", fan_out)
    fixed = {"data": data, "encoder": encoder, "fan_out": fan_out}
    return Widget(codes, controls, values, fixed=fixed, title="Encoder explorer")
