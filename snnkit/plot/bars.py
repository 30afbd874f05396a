"""Bar charts: of any named numbers, and of where a network's modelled energy goes."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np

from snnkit.deploy.report import Cost, in_units, unit_for
from snnkit.plot.marks import Bars, HorizontalBars, Panel, Text
from snnkit.plot.style import color


def bars(
    values: Mapping[str, float], title: str, ylabel: str, form: str, color: Any = "sky"
) -> Panel:
    """A bar for each name, under its value in the format `form`. Each may have its own colour.

    >>> bars({"dense": 32.0, "sparse": 1.6}, "Traffic", "kB", ".0f").marks[0].texts
    ['32', '2']
    """
    texts = [format(value, form).replace("-", "−") for value in values.values()]
    mark = Bars(range(len(values)), list(values.values()), color=color, texts=texts)
    return Panel([mark], title, ylabel=ylabel, xticks=dict(enumerate(values)))


def horizontal_bars(
    series: Sequence[HorizontalBars], names: Sequence, title: str, xlabel: str, room: float = 0.25
) -> Panel:
    """Bars in rows from the top down. Each row's name stands above it, so it may be long.

    `room` is the space for their texts, as a share of the longest.

    >>> horizontal_bars([HorizontalBars([0, 1], [2.0, 4.0])], ["age", "income"], "Input", "").yticks
    {-0.2: 'age', 0.8: 'income'}
    """
    ends = [text.x for it in series for text in it.details() if isinstance(text, Text)]
    low, high = min([0, *(end for it in series for end in it.right)]), max([0, *ends])
    xlim, ylim = (low, high + (room * (high - low) or 1)), (max(len(names), 1) - 0.6, -0.8)
    yticks = {row - HorizontalBars.HALF: name for row, name in enumerate(names)}
    height = 60 + 36 * max(len(names), 2)
    return Panel(series, title, xlabel, "", xlim, ylim, yticks=yticks, height=height)


def cost(source: Cost | Mapping[str, Cost]) -> Panel:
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
    size, unit = unit_for(max(row.joules for row in rows.values()))
    ends = np.array([_boundaries(row) for row in rows.values()]).T / size
    series = [
        HorizontalBars(range(len(rows)), ends[n + 1], cause, color(n), left=ends[n])
        for n, cause in enumerate(["additions", "MACs", "neuron updates", "fetching weights"])
    ]
    series[-1].texts = [in_units(row.joules) for row in rows.values()]
    return horizontal_bars(series, list(rows), "Energy for one sample", f"{unit} (modelled)")


def _boundaries(row: Cost) -> np.ndarray:
    """Where each cause begins and ends. What is left of the total is for fetching weights."""
    counts = np.array([0, row.accumulates, row.multiply_accumulates, row.updates])
    prices = [0, row.energy.accumulate, row.energy.multiply_accumulate, row.energy.update]
    return np.append(np.cumsum(counts * prices), row.joules)
