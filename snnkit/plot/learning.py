"""Plots about learning: surrogate gradients and training histories."""

from __future__ import annotations

import os
from typing import Any, Callable, Mapping, Sequence, Union

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from snnkit import _checks
from snnkit.checkpoint import file
from snnkit.functional import surrogate
from snnkit.plot import sources
from snnkit.plot.activity import state_fields
from snnkit.plot.marks import Band, Bars, Line, Mark, Panel, array
from snnkit.plot.style import GREY, color
from snnkit.training import History
from snnkit.training.resuming import as_rows

Shape = Union[surrogate.Surrogate, Callable[[torch.Tensor], torch.Tensor]]
Seed = Union[History, pd.DataFrame, str, os.PathLike, ArrayLike]
Run = Union[Seed, Sequence[Seed]]
_BUILT_IN = (surrogate.FastSigmoid(), surrogate.ATan(), surrogate.Triangle(), surrogate.Boxcar())


def surrogates(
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
            with its tallest bar at 1. The legend says how many lie beyond the axis.

    >>> len(sk.plot.surrogates([sk.surrogate.FastSigmoid(25), lambda v: torch.exp(-v**2)]).lines)
    2
    """
    span = _checks.positive("span", span)
    marks: list[Mark] = []
    if membrane is not None:
        u = next(iter(state_fields(sources.layer_of(membrane, layer)).values()))
        voltages = array(sources.real_steps(u) if u.dim() > 1 else u) - float(threshold)
        heights, edges = np.histogram(voltages, 60, (-span, span))
        beyond = 1 - heights.sum() / voltages.size
        label = f"membranes ({beyond:.0%} lie beyond the axis)" if beyond >= 0.005 else "membranes"
        centres, heights = (edges[1:] + edges[:-1]) / 2, heights / max(heights.max(), 1)
        marks.append(Bars(centres, heights, label, GREY, span / 33, opacity=0.45))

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


def history(
    runs: Run | Mapping[str, Run], *, metric: str = "loss", per: str = "step", smooth: int = 1
) -> Panel:
    """One metric over training. Runs with several seeds show their mean and their range.

    Args:
        runs: a `History`, its `to_frame`, the path of a checkpoint that holds a run, or a sequence
            of numbers; a list of those, or a tensor `[seeds, steps]`, for several seeds; or
            {label: any of these}.
        metric: a column of the history, such as "accuracy" or "firing_rate.2".
        per: "step" or "epoch". Validation metrics are always per epoch.
        smooth: how many points to average, ending at each one.

    >>> ax = sk.plot.history({"fast": [[2.0, 1.0, 0.4], [2.2, 0.8, 0.6]], "slow": [2.0, 1.8, 1.5]})
    >>> ax.lines[0].get_ydata().round(1).tolist()
    [2.1, 0.9, 0.5]
    """
    per = _checks.one_of("per", per, ("step", "epoch"))
    per = "epoch" if str(metric).startswith("validation_") else per
    smooth = _checks.whole_number("smooth", smooth)
    marks: list[Mark] = []
    for number, (label, run) in enumerate(sources.labelled(runs).items()):
        series = [_series(seed, metric, per) for seed in _seeds(run)]
        x, seeds = max((x for x, _ in series), key=len), [_smoothed(y, smooth) for _, y in series]
        table = np.ma.masked_all((len(seeds), len(x)))  # runs may stop early
        for row, seed in enumerate(seeds):
            table[row, : len(seed)] = seed
        if len(seeds) > 1:
            marks.append(Band(x, x, table.min(0).data, table.max(0).data, "", color(number), 0.2))
            label = f"{label} (mean and range of {len(seeds)})".strip()
        mean = table.mean(0).filled(np.nan)
        marks.append(Line(x, mean, label, color(number), dots=per == "epoch" and len(x) <= 50))
    ylabel = metric.replace("firing_rate.", "firing rate of layer ").replace("_", " ")
    return Panel(marks, xlabel="training step" if per == "step" else "epoch", ylabel=ylabel)


def _seeds(run: Any) -> list[Any]:
    if isinstance(run, (list, tuple)) and run:
        whole = (History, list, tuple, str, os.PathLike)
        several = isinstance(run[0], whole) or getattr(run[0], "ndim", 0) > 0
        return list(run) if several else [[float(array(value)) for value in run]]
    return list(run) if getattr(run, "ndim", 0) == 2 and not hasattr(run, "columns") else [run]


def _series(run: Any, metric: str, per: str) -> tuple[np.ndarray, np.ndarray]:
    """The steps or epochs of one run, and the metric at each."""
    if isinstance(run, (str, os.PathLike)):
        saved = file.read(run).get("run")
        if saved is None:
            raise ValueError(
                f"{run} holds a network but no history. Only fit(checkpoint=...), Trainer.save and "
                "`snnkit train --out` save one."
            )
        run = History(as_rows(saved["history"]["steps"]), as_rows(saved["history"]["epochs"]))
    if isinstance(run, History):
        rows: list[Any] = run.steps if per == "step" else run.epochs
    elif isinstance(run, pd.DataFrame):
        rows = run.to_dict("records")
        if per == "epoch" and "epoch" in run and run["epoch"].duplicated().any():
            raise ValueError("This table has a row for each step. Pass history.to_frame('epoch').")
    else:
        values = array(sources.tensor(run))
        if values.ndim != 1:
            raise ValueError(f"A run is a History or one number a step, got {list(values.shape)}.")
        rows = [{metric: value} for value in values]
    if rows and not any(metric in row for row in rows):
        unscored = "validation" in metric and not any("validation_loss" in row for row in rows)
        hint = " For validation metrics, pass validation= to fit." if unscored else ""
        listed = ", ".join(map(str, rows[0]))
        raise ValueError(f"metric must be one of {listed}; got {metric!r}.{hint}")
    x = [row.get(per, number) for number, row in enumerate(rows, 1)]
    return array(x), array([row.get(metric, np.nan) for row in rows])


def _smoothed(values: np.ndarray, window: int) -> np.ndarray:
    if not len(values):
        return values
    sums = np.convolve(values, np.ones(window))[: len(values)]
    return sums / np.minimum(np.arange(1, len(values) + 1), window)
