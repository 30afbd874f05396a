"""The energy budget."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from typing import Any

from snnkit import analysis
from snnkit.deploy import Cost, Energy, quantize
from snnkit.plot import panels
from snnkit.plot.panels import Dots, Line, Panel, Rule, counted
from snnkit.widgets.controls import Entry, Menu, Slider
from snnkit.widgets.widget import Widget

GOAL = 84  # the per cent that must be right


def trade_off(
    steps: int, bits: int, encoding: str, rate: float, budget: float, memory: bool
) -> tuple:
    rate = rate if encoding == "rate" else 1.0
    spiking, ordinary = networks(bits)
    scores, relu_score = per_cent(spiking, encoding, rate), per_cent(ordinary, "direct", 1.0)[0]
    bills = {n: bill(spiking, n, encoding, rate) for n in sorted({steps, 1, 2, 4, 8, 16})}
    relu: Any = bill(ordinary, 1, "direct", 1.0)
    rows = {"spiking": bills[steps], "ReLU, skipping zeros": relu, "ReLU, dense": relu.ordinary}
    if not memory:
        bills = {n: arithmetic(it) for n, it in bills.items()}
        rows = {name: arithmetic(it) for name, it in rows.items()}
    (spent, skipping, dense), score = (it.joules * 1e9 for it in rows.values()), scores[steps - 1]
    x, y = [it.joules * 1e9 for it in bills.values()], [scores[n - 1] for n in bills]
    marks = [
        Line(x, y, "spiking, 1 to 16 steps", dots=True),
        Dots(spent, score, "yours", "ink", hollow=True, size=13),
        Dots([skipping, dense], relu_score, "ReLU", "red", marker="s"),
        Rule(x=budget, label="budget"),
        Rule(y=GOAL, label="goal", color="green"),
    ]
    curve = Panel(marks, "Accuracy for energy", "nJ (modelled)", "accuracy (%, measured)")
    curve = curve.set(xlog=True, xlim=(0.3, 1200), ylim=(min(70, min(scores) - 3), 95))
    verdict = f"which is {'over' if spent > budget else 'within'} the budget of {budget:g} nJ"
    if score < GOAL:
        verdict = f"{verdict}, and" if spent > budget else "which is cheap enough, but"
        verdict += f" short of the goal of {GOAL}%"
    return (
        [curve.set(height=250), panels.cost(rows).set(height=250)],
        f"With {counted(steps, 'step')}: {score:.1f}% right for "
        f"{spent:,.{int(spent < 100)}f} nJ, {verdict}.",
        f"ReLUs get {relu_score:.1f}% right. Spikes cost {spent / skipping:.2f} times as much as "
        f"ReLUs that skip zeros, and {spent / dense:.2f} times as much as dense ones.",
    )


@functools.lru_cache(maxsize=None)
def networks(bits: int) -> list:
    return [net if bits == 32 else quantize(net, bits) for net in analysis.digit_networks()]


@functools.lru_cache(maxsize=None)
def per_cent(net: Any, code: str, rate: float) -> list[float]:
    return [100 * it for it in analysis.digit_accuracies(net, 16, code, rate=rate)]


@functools.lru_cache(maxsize=None)
def bill(net: Any, steps: int, code: str, rate: float) -> Cost:
    return analysis.digit_cost(net, steps, code, rate=rate)


def arithmetic(cost: Cost) -> Cost:
    """The same counts, with only additions and MACs paid for."""
    prices = Energy(weight_bit=0, update=0)
    joules = cost.accumulates * prices.accumulate
    joules += cost.multiply_accumulates * prices.multiply_accumulate
    return dataclasses.replace(cost, joules=joules, energy=prices)


def EnergyBudget(**values: Any) -> Widget:
    """Trade a trained network's accuracy against its modelled energy, beside one with ReLUs.

    Args:
        values: where the controls start: `steps`, the weights' `bits`, the `encoding`, the `rate`
            at which a white pixel fires, the `budget` in nanojoules, and whether `memory` (fetching
            weights and updating neurons) is paid for.

    >>> print(EnergyBudget(steps=2, bits=4).text)
    With 2 steps: ... within the budget of 25 nJ...
    """
    widths, rates = (32, 8, 4, 3, 2), (1.0, 0.5, 0.25, 0.1)
    for bits, code, rate in itertools.product(widths, ["rate", "direct"], rates):
        trade_off(16, bits, code, rate, 25, True)  # measured now, so that no control has to wait
    controls = {
        "steps": Slider("steps", 16, 1, 16),
        "bits": Menu("bits a weight", widths),
        "encoding": Menu("code", ("rate", "direct")),
        "budget": Slider("budget (nJ)", 25, 2, 1000, log=True),
        "memory": Entry("fetches, updates", True),
        "rate": Menu("input rate", rates, when=lambda values: values["encoding"] == "rate"),
    }
    return Widget(trade_off, controls, values, title="Energy budget")
