"""The population explorer."""

from __future__ import annotations

import json
import math
import re
from typing import Any, Callable

import numpy as np
import pandas as pd

from snnkit import bench
from snnkit.bench.summary import accuracy_runs
from snnkit.bench.table import FilePath, as_table
from snnkit.datasets.published import CIFAR_CLASSES
from snnkit.plot.panels import Bars, Dots, Image, Line, Panel, Rule, Text, counted
from snnkit.widgets.controls import Menu, Slider
from snnkit.widgets.widget import Widget

CROWDS = (1, 2, 5, 10, 20, 50, 100, 200, 500)


def populations(table: pd.DataFrame | None) -> Callable[..., tuple]:
    table = bench.recorded() if table is None else table
    every, cells = accuracy_runs(table), bench.grid(table).set_index(["steps", "population"])
    cells["seconds"] = 10_000 / cells["images_per_second"]
    data, device, protocol = every[["data", "device", "protocol"]].iloc[0]
    paper = 100 * bench.published()["accuracy"].max()
    titles = {"accuracy": "Accuracy", "seconds": f"Time, {protocol} protocol", "tied": "Ties"}

    def draw(steps: int, population: int, sample: int, correlation: float) -> tuple:
        runs = every[(every["steps"] == steps) & (every["population"] == population)]
        grids = [grid(cells[name], title, steps, population) for name, title in titles.items()]
        scores = Dots(range(len(runs)), 100 * runs["accuracy"], "measured", "orange", size=10)
        seeds = Panel([scores], "Each seed", "seed", "accuracy (%)", width=0.8)
        seeds.xlim = (-0.5, max(len(runs), 1) - 0.5)
        seeds.xticks = {n: f"{seed:.0f}" for n, seed in enumerate(runs["seed"])}
        if data == "cifar10":
            seeds = seeds.add(Rule(y=paper, label="published baseline", color="blue"))
        voted, verdict = votes(runs, sample)
        spread, modelled = noise(steps, population, correlation)
        row = [panel.set(height=170) for panel in (seeds, voted, spread)]
        return grids, row, summary(runs, steps, population), verdict, modelled

    def summary(runs: pd.DataFrame, steps: int, population: int) -> list[str]:
        name = f"{counted(steps, 'step')} and {counted(population, 'neuron')} a class"
        if runs.empty:
            return [f"{name} was not measured. bench.accuracy([{steps, population}]) measures it."]
        cell, run = cells.loc[[(steps, population)]].iloc[0], runs.iloc[0]
        result = f"accuracy {cell.accuracy:.1%} (mean of {counted(cell.seeds, 'seed')}, measured)"
        if not math.isnan(cell.tied):
            result += f", {cell.tied:.1%} of images tied"
        if not math.isnan(cell.seconds):
            result += f", {cell.seconds:.1f} s to train on 10,000 images on {device}"
        sizes = list(map(int, re.findall(r"\d+", run["architecture"])))
        millions = steps * sum(a * b for a, b in zip(sizes, sizes[1:])) / 1e6
        work = f"The paper's loop takes {millions:,.1f} million multiply-adds an image (modelled)."
        if protocol == "fast":
            work += " The fast protocol runs the first layer once for all steps, so they cost less."
        recipe = f"learning rate {run['lr']:g} and weight decay {run['weight_decay']:g}."
        if len(every[["lr", "weight_decay"]].drop_duplicates()) > 1:
            recipe += " Some other cells were trained with other settings."
        return [f"{name}, on {data}: {result}.", work, f"Trained with {recipe}"]

    return draw


def grid(cells: pd.Series, title: str, steps: int, population: int) -> Panel:
    """A value for each cell, with a frame around the chosen one."""
    table, form = cells.unstack(), "{:.1f} s" if cells.name == "seconds" else "{:.1%}"
    values = table.to_numpy(float)
    texts = [["–" if math.isnan(value) else form.format(value) for value in row] for row in values]
    low = 0.8 * min(values[~np.isnan(values)], default=0)
    image = Image(np.nan_to_num(values), "orange", low, texts=texts)
    x = np.argmax(table.columns == population) + np.array([-1, 1, 1, -1, -1]) * 0.47
    y = np.argmax(table.index == steps) + np.array([-1, -1, 1, 1, -1]) * 0.46
    xlim, ylim = ((-0.5, size - 0.5) for size in values.shape[::-1])
    xticks, yticks = ({n: f"{it:.0f}" for n, it in enumerate(axis)} for axis in table.axes[::-1])
    panel = Panel([image, Line(x, y, color="ink")], "", "neurons a class", "time steps", xlim, ylim)
    return panel.set(title=f"{title} (measured)", xticks=xticks, yticks=yticks, height=150)


def votes(runs: pd.DataFrame, sample: int) -> tuple[Panel, str]:
    title = f"Votes on test image {sample} (measured)"
    if runs.empty or not runs["votes"].iloc[0]:
        return Panel([Text(0, 0, "not recorded")], title, xticks={}, yticks={}, width=1.2), ""
    label, spikes = json.loads(runs["votes"].iloc[0])[sample]
    numbered = [f"class {n}" for n in range(len(spikes))]
    names = CIFAR_CLASSES if runs["data"].iloc[0] == "cifar10" else numbered
    others = [n for n in range(len(spikes)) if n != label]
    marks = [
        Bars(label, spikes[label], "true class", "green", texts=[str(spikes[label])]),
        Bars(others, [spikes[n] for n in others], "others", "grey"),
    ]
    leaders = [name for name, count in zip(names, spikes) if count == max(spikes)]
    outcome = f"{leaders[0]} wins" if len(leaders) == 1 else f"{len(leaders)} classes tie"
    panel = Panel(marks, title, "class", "spikes", (-0.5, len(spikes) - 0.5), width=1.2)
    verdict = f"({names[label]}): {outcome}, with {counted(max(spikes), 'spike')}"
    return panel.set(ylim=(0, 1.2 * max(*spikes, 1))), f"Test image {sample} {verdict}."


def noise(steps: int, population: int, correlation: float) -> tuple[Panel, str]:
    def spread(neurons: int, rho: float) -> float:
        return math.sqrt(bench.toy.pooled_variance(0.25, neurons, steps, rho))

    here = spread(population, correlation)
    marks = [
        Line(CROWDS, [spread(n, 0) for n in CROWDS], "independent", "grey", dashed=True),
        Line(CROWDS, [spread(n, correlation) for n in CROWDS], f"ρ = {correlation:g}", "purple"),
        Dots(population, here, color="purple", marker="^", hollow=True, size=10),
    ]
    panel = Panel(marks, "Noise in a rate (modelled)", "neurons a class", "standard deviation")
    return panel.set(xlog=True, ylog=True, ylim=(0.003, 0.6)), (
        f"Modelled: this crowd reads a rate of 0.25 to within ±{here:.3f}. "
        f"With independent neurons it would be ±{spread(population, 0):.3f}."
    )


def PopulationExplorer(table: pd.DataFrame | FilePath | None = None, **values: Any) -> Widget:
    """Trade time steps for output neurons: accuracy, time, ties and votes over a measured grid.

    Args:
        table: what `bench.accuracy` returned, or its file; by default, the recorded CIFAR-10 grid.
        values: where the controls start: the cell's `steps` and `population`, the test `sample`
            whose votes are shown, and the `correlation` of the noise in a model of the read-out.

    >>> print(PopulationExplorer(steps=1, population=50).text)
    1 step and 50 neurons a class, on cifar10: accuracy 5...% (mean of 3 seeds, measured)...
    """
    rows = bench.recorded() if table is None else as_table(table)
    runs = accuracy_runs(rows)
    steps, sizes = (sorted(map(int, set(runs[axis]))) for axis in ("steps", "population"))
    examples = min(len(json.loads(votes or "[]")) for votes in runs["votes"])
    controls = {
        "steps": Menu("time steps", steps),
        "population": Menu("neurons a class", sizes, sizes[-1]),
        "sample": Slider("test image", 0, 0, max(examples - 1, 0)),
        "correlation": Slider("correlation ρ", 0.0, 0.0, 1.0),
    }
    fixed = {"table": None if table is None else rows}
    return Widget(populations, controls, values, fixed=fixed, title="Population explorer")
