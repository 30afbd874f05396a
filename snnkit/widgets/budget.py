"""The energy budget."""

from __future__ import annotations

import functools
from dataclasses import replace

from snnkit.analysis import digit_accuracies, digit_cost, digit_networks
from snnkit.deploy import Energy, quantize
from snnkit.deploy.report import in_units
from snnkit.network import Sequential
from snnkit.plot.costs import cost_panel
from snnkit.plot.marks import Dots, Line, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, INK, RED
from snnkit.widgets.base import View, Widget
from snnkit.widgets.controls import Value, checkbox, choice, log_slider, slider

_STEPS = {1, 2, 4, 8, 16}  # the points of the curve


@functools.lru_cache(maxsize=None)
def _networks(bits: int) -> list[Sequential]:
    return [net if bits == 32 else quantize(net, bits) for net in digit_networks()]


_accuracies = functools.lru_cache(maxsize=64)(digit_accuracies)
_bill = functools.lru_cache(maxsize=1024)(digit_cost)


class EnergyBudget(Widget):
    """Trade a trained network's accuracy against its modelled energy, beside one with ReLUs.

    Args:
        values: where the controls start: `steps`, the weights' `bits`, the `encoding`, the `rate`
            at which a white pixel fires, the `budget` in nanojoules, and whether `memory` (fetching
            weights and updating neurons) is paid for.

    >>> print(EnergyBudget(steps=1, bits=4).text)
    With 1 step: ... within the budget of 25 nJ...
    """

    title = "Energy budget"

    def __init__(self, **values: Value) -> None:
        controls = {
            "steps": slider("steps", 16, 1, 16),
            "bits": choice("bits a weight", (32, 8, 4, 3, 2)),
            "rate": choice("input rate", (1.0, 0.5, 0.25, 0.1)),
            "encoding": choice("code", ("rate", "direct")),
            "budget": log_slider("budget (nJ)", 25, 2, 1000),
            "memory": checkbox("fetches, updates", True),
        }
        super().__init__(controls, values)

    def _changed(self, names: set[str]) -> None:
        self.controls["rate"].disabled = self.values["encoding"] == "direct"

    def _view(self) -> View:
        steps, bits, rate, code, budget, memory = self.values.values()
        energy = Energy() if memory else Energy(weight_bit=0, update=0)
        spiking, ordinary = _networks(bits)
        accuracies = _accuracies(spiking, max(_STEPS), code, rate=rate)
        curve = {
            n: (accuracies[n - 1], _bill(spiking, n, code, rate=rate, energy=energy))
            for n in sorted({steps, *_STEPS})
        }
        accuracy, bill = curve[steps]
        (relu_accuracy,) = _accuracies(ordinary, 1, "direct")
        relu = _bill(ordinary, 1, "direct", energy=energy)
        assert relu.ordinary is not None
        bills = {"spiking": bill, "ReLU, skipping zeros": relu, "ReLU, dense": relu.ordinary}

        scores, joules = zip(*((100 * score, it.joules * 1e9) for score, it in curve.values()))
        rivals = [relu.joules * 1e9, relu.ordinary.joules * 1e9]
        marks = [
            Line(joules, scores, "spiking, 1 to 16 steps", BLUE, dots=True),
            Dots(bill.joules * 1e9, 100 * accuracy, "yours", INK, hollow=True, size=13),
            Dots(rivals, 100 * relu_accuracy, "ReLU", RED, marker="s"),
            Rule(x=budget, label="budget"),
        ]
        panel = Panel(marks, "Accuracy for energy", "nJ (modelled)", "accuracy (%, measured)")
        panel.xlog, panel.xlim, panel.height = True, (0.3, 1200), 250
        panel.ylim = (min(70, min(scores) - 3), 95)

        within = "within" if bill.joules * 1e9 <= budget else "over"
        verdict = (
            f"With {counted(steps, 'step')}: {accuracy:.1%} right for {in_units(bill.joules)}, "
            f"which is {within} the budget of {budget:g} nJ."
        )
        rival = (
            f"ReLUs get {relu_accuracy:.1%} right. Spikes cost {bill.joules / relu.joules:.2f} "
            f"times as much as ReLUs that skip zeros, and {bill.joules / relu.ordinary.joules:.2f} "
            "times as much as dense ones."
        )
        return View([[panel, replace(cost_panel(bills), height=panel.height)]], [verdict, rival])

    def _code(self) -> str:
        steps, bits, rate, code, budget, memory = self.values.values()
        rounding = f"spiking, relu = sk.quantize(spiking, {bits}), sk.quantize(relu, {bits})"
        return f"""
spiking, relu = analysis.digit_networks()
{rounding if bits < 32 else ""}
energy = sk.Energy({"" if memory else "weight_bit=0, update=0"})
accuracies = analysis.digit_accuracies(spiking, {max(_STEPS)}, {code!r}, rate={rate})
bills = {{
    steps: analysis.digit_cost(spiking, steps, {code!r}, rate={rate}, energy=energy)
    for steps in {sorted({steps, *_STEPS})}
}}
yours, rival = bills[{steps}], analysis.digit_cost(relu, 1, "direct", energy=energy)

_, (left, right) = sk.plot.subplots(1, 2)
scores = [100 * accuracies[steps - 1] for steps in bills]
left.semilogx([bill.joules * 1e9 for bill in bills.values()], scores, "o-")
rows = {{"spiking": yours, "ReLU, skipping zeros": rival, "ReLU, dense": rival.ordinary}}
sk.plot.cost(rows, ax=right)
print(yours)
print("Within the budget:", yours.joules <= {budget:g}e-9)
"""
