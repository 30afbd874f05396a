"""Where a network's modelled energy goes."""

from __future__ import annotations

from typing import Mapping

import numpy as np

from snnkit.deploy.report import Cost, in_units, unit_for
from snnkit.plot.drawing import as_plot
from snnkit.plot.marks import HorizontalBars, Panel
from snnkit.plot.style import color

_CAUSES = ("additions", "MACs", "neuron updates", "fetching weights")


def cost_panel(source: Cost | Mapping[str, Cost]) -> Panel:
    """Modelled energy by its cause: of each layer, the whole, and the same network with ReLUs.

    For a dict of names and results of `cost`, each has one bar.

    >>> _ = sk.plot.cost(sk.cost(sk.models.dsnn(100), torch.rand(8, 1, 28, 28), steps=25))
    """
    rows = source.rows() if isinstance(source, Cost) else source
    if not (isinstance(rows, Mapping) and rows and all(type(it) is Cost for it in rows.values())):
        raise TypeError(
            "plot.cost draws the result of sk.cost(net, x), or a dict of such results by name; got "
            f"{type(source).__name__}."
        )
    totals = [row.joules for row in rows.values()]
    size, unit = unit_for(max(totals))
    ends = np.array([_boundaries(row) for row in rows.values()]).T / size
    y = np.arange(len(rows))
    bars = [
        HorizontalBars(ends[n], ends[n + 1], y - 0.2, y + 0.2, cause, color(n))
        for n, cause in enumerate(_CAUSES)
    ]
    bars[-1].texts = [in_units(joules) for joules in totals]
    panel = Panel(bars, "Energy for one sample", f"{unit} (modelled)", height=80 + 40 * len(rows))
    panel.xlim, panel.ylim = (0, 1.25 * max(totals) / size or 1), (len(rows) - 0.6, -0.8)
    panel.yticks = {place - 0.2: str(name) for place, name in enumerate(rows)}
    return panel


def _boundaries(row: Cost) -> np.ndarray:
    """Where each cause begins and ends. What is left of the total is for fetching weights."""
    counts = np.array([0, row.accumulates, row.multiply_accumulates, row.updates])
    prices = [0, row.energy.accumulate, row.energy.multiply_accumulate, row.energy.update]
    return np.append(np.cumsum(counts * prices), row.joules)


cost = as_plot(cost_panel, "cost")
