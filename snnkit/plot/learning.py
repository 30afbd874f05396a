"""Plots about learning: surrogate gradients and training histories."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence, Union

import numpy as np
import torch
from numpy.typing import ArrayLike

from snnkit import _checks
from snnkit.functional import surrogate
from snnkit.plot import sources
from snnkit.plot.activity import state_fields
from snnkit.plot.drawing import as_plot
from snnkit.plot.marks import Band, Bars, Line, Mark, Panel, array
from snnkit.plot.style import GREY, color
from snnkit.training import History

Shape = Union[surrogate.Surrogate, Callable[[torch.Tensor], torch.Tensor]]
Run = Union[History, ArrayLike, Sequence[Union[History, ArrayLike]]]  # one seed or several
_BUILT_IN = (surrogate.FastSigmoid(), surrogate.ATan(), surrogate.Triangle(), surrogate.Boxcar())


def surrogates_panel(
    shapes: Shape | Sequence[Shape] | Mapping[str, Shape] | None = None,
    *,
    membrane: sources.Source | None = None,
    threshold: float = 1.0,
    layer: str | int | None = None,
    span: float = 3.0,
) -> Panel:
    """Surrogate derivatives dz/dv, for v = membrane - threshold from `-span` to `span`.

    Args:
        shapes: a surrogate or a function of v, a list of them, or {label: either}.
        membrane: a `Trace` or a tensor of any shape, whose histogram is drawn behind the curves,
            with its tallest bar at 1.

    >>> len(surrogates([sk.surrogate.FastSigmoid(25), lambda v: torch.exp(-v**2)]).lines)
    2
    """
    span = _checks.positive("span", span)
    marks: list[Mark] = []
    if membrane is not None:
        u = array(next(iter(state_fields(sources.layer_of(membrane, layer)).values())))
        heights, edges = np.histogram(u - float(threshold), 60, (-span, span))
        centres, heights = (edges[1:] + edges[:-1]) / 2, heights / max(heights.max(), 1)
        marks.append(Bars(centres, heights, "membranes", GREY, span / 33, opacity=0.45))

    shapes = _BUILT_IN if shapes is None else shapes
    if isinstance(shapes, Mapping):
        named = list(sources.labelled(shapes).items())
    else:
        named = [(_name(s), s) for s in (shapes if isinstance(shapes, Sequence) else [shapes])]
    even = torch.linspace(-1, 1, 201)
    v = span * even * even.abs()  # closer together near the threshold, where curves are steep
    for number, (label, shape) in enumerate(named):
        shape = shape if isinstance(shape, surrogate.Surrogate) else surrogate.Custom(shape)
        marks.append(Line(v, shape.derivative(v.clone()), label, color(number)))
    return Panel(marks, "", "v = membrane − threshold", "dz/dv", (-span, span))


def _name(shape: Shape) -> str:
    function = getattr(shape, "function", shape)
    return getattr(function, "__name__", str(function)).replace("<lambda>", "yours")


def history_panel(
    runs: Run | Mapping[str, Run], *, metric: str = "loss", per: str = "step", smooth: int = 1
) -> Panel:
    """One metric over training. Runs with several seeds show their mean and their range.

    Args:
        runs: a `History` or a sequence of numbers; a list of those, or a tensor `[seeds, steps]`,
            for several seeds; or {label: any of these}.
        metric: a column of the history, such as "accuracy" or "firing_rate.2".
        per: "step" or "epoch". Validation metrics are always per epoch.
        smooth: how many points to average, ending at each one.

    >>> ax = history({"fast": [[2.0, 1.0, 0.4], [2.2, 0.8, 0.6]], "slow": [2.0, 1.8, 1.5]})
    >>> ax.lines[0].get_ydata().round(1).tolist()
    [2.1, 0.9, 0.5]
    """
    per = _checks.one_of("per", per, ("step", "epoch"))
    per = "epoch" if str(metric).startswith("validation_") else per
    smooth = _checks.whole_number("smooth", smooth)
    marks: list[Mark] = []
    for number, (label, run) in enumerate(sources.labelled(runs).items()):
        seeds = [_smoothed(_series(seed, metric, per), smooth) for seed in _seeds(run)]
        table = np.ma.masked_all((len(seeds), max(map(len, seeds))))  # runs may stop early
        for row, seed in enumerate(seeds):
            table[row, : len(seed)] = seed
        x = np.arange(1, table.shape[1] + 1)
        if len(seeds) > 1:
            marks.append(Band(x, table.min(0).data, table.max(0).data, color=color(number)))
            label = f"{label} (mean and range of {len(seeds)})".strip()
        mean = table.mean(0).filled(np.nan)
        marks.append(Line(x, mean, label, color(number), dots=per == "epoch" and len(x) <= 50))
    ylabel = metric.replace("firing_rate.", "firing rate of layer ").replace("_", " ")
    return Panel(marks, xlabel="training step" if per == "step" else "epoch", ylabel=ylabel)


def _seeds(run: Any) -> list[History | ArrayLike]:
    if isinstance(run, (list, tuple)) and run:
        several = isinstance(run[0], (History, list, tuple)) or getattr(run[0], "ndim", 0) > 0
        return list(run) if several else [[float(array(value)) for value in run]]
    return list(run) if getattr(run, "ndim", 0) == 2 else [run]


def _series(run: History | ArrayLike, metric: str, per: str) -> np.ndarray:
    if not isinstance(run, History):
        values = array(sources.tensor(run))
        if values.ndim != 1:
            raise ValueError(f"A run is a History or one number a step, got {list(values.shape)}.")
        return values
    rows = run.steps if per == "step" else run.epochs
    if rows and not any(metric in row for row in rows):
        hint = " For validation metrics, pass validation= to fit." * ("validation" in metric)
        raise ValueError(f"metric must be one of {', '.join(rows[0])}; got {metric!r}.{hint}")
    return array([row.get(metric, np.nan) for row in rows])


def _smoothed(values: np.ndarray, window: int) -> np.ndarray:
    if not len(values):
        return values
    sums = np.convolve(values, np.ones(window))[: len(values)]
    return sums / np.minimum(np.arange(1, len(values) + 1), window)


surrogates = as_plot(surrogates_panel, "surrogates")
history = as_plot(history_panel, "history")
