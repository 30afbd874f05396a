"""The population explorer."""

from __future__ import annotations

import json
import math
from typing import Any, Callable

import numpy as np
import pandas as pd

from snnkit import bench
from snnkit.bench.learning import accuracy_runs
from snnkit.bench.table import FilePath
from snnkit.datasets.cifar import CLASSES
from snnkit.plot.benchmarks import given_or_recorded
from snnkit.plot.marks import Bars, Dots, Image, Line, Mark, Panel, Rule, Text
from snnkit.plot.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED
from snnkit.widgets.base import View, Widget, literal
from snnkit.widgets.controls import choice, slider

_AXES = ["steps", "population"]
_RATE = 0.25  # spikes a step, for the model of noise
_POPULATIONS = (1, 2, 5, 10, 20, 50, 100, 200, 500)
_IMAGES = 10_000  # the time shown is for this many


class PopulationExplorer(Widget):
    """Trade time steps for output neurons: accuracy, time, ties and votes over a measured grid.

    Args:
        table: what `bench.accuracy` returned, or its file; by default, the recorded CIFAR-10 grid.
        values: where the controls start: the cell's `steps` and `population`, the test `sample`
            whose votes are shown, and the `correlation` of the noise in a model of the read-out.

    >>> print(PopulationExplorer(steps=1, population=50).text)
    1 step and 50 neurons a class, on cifar10: accuracy 5...% (mean of 3 seeds, measured)...
    """

    title = "Population explorer"

    def __init__(self, table: pd.DataFrame | FilePath | None = None, **values: Any) -> None:
        rows = given_or_recorded(table)
        runs = accuracy_runs(rows)
        self._cells = {(c.steps, c.population): c for c in bench.grid(rows).itertuples()}
        self._runs: Any = {cell: g.to_dict("records") for cell, g in runs.groupby(_AXES)}
        self._steps, self._populations = (sorted(map(int, set(runs[axis]))) for axis in _AXES)
        self._data, self._device = runs["data"].iloc[0], runs["device"].iloc[0]
        self._paper = bench.published()["accuracy"].max() if self._data == "cifar10" else None
        examples = min(len(json.loads(votes or "[]")) for votes in runs["votes"])
        controls = {
            "steps": choice("time steps", self._steps),
            "population": choice("neurons a class", self._populations, self._populations[-1]),
            "sample": slider("test image", 0, 0, max(examples - 1, 0)),
            "correlation": slider("correlation ρ", 0.0, 0.0, 1.0),
        }
        super().__init__(controls, values, objects={"table": None if table is None else rows})

    def _view(self) -> View:
        values = self.values
        key = values["steps"], values["population"]
        grids = [
            self._grid("Accuracy (measured)", BLUE, lambda c: c.accuracy, "{:.1%}"),
            self._grid(
                "Training time (measured)",
                ORANGE,
                lambda c: _IMAGES / c.images_per_second,
                "{:.1f} s",
            ),
            self._grid("Ties (measured)", RED, lambda c: c.tied, "{:.1%}"),
        ]
        runs = self._runs.get(key, [])
        votes, verdict = self._votes(runs)
        noise, spread = _noise(*key, values["correlation"])
        lines = [self._summary(key), verdict, spread]
        return View([grids, [self._seeds(runs), votes, noise]], [line for line in lines if line])

    def _grid(self, title: str, hue: str, value: Callable[[Any], float], form: str) -> Panel:
        cells = [[self._cells.get((t, n)) for n in self._populations] for t in self._steps]
        grid = np.array([[value(c) if c else math.nan for c in row] for row in cells])
        low = 0.8 * min(grid[~np.isnan(grid)], default=0)
        texts = [["–" if math.isnan(v) else form.format(v) for v in row] for row in grid]
        x = self._populations.index(self.values["population"]) + np.array([-1, 1, 1, -1, -1]) * 0.47
        y = self._steps.index(self.values["steps"]) + np.array([-1, -1, 1, 1, -1]) * 0.46
        return Panel(
            [Image(np.nan_to_num(grid), hue, low, texts=texts), Line(x, y, color=INK)],
            title,
            "neurons a class",
            "time steps",
            xlim=(-0.5, len(self._populations) - 0.5),
            ylim=(-0.5, len(self._steps) - 0.5),
            xticks=dict(enumerate(map(str, self._populations))),
            yticks=dict(enumerate(map(str, self._steps))),
            height=150,
        )

    def _seeds(self, runs: list[Any]) -> Panel:
        scores = [100 * run["accuracy"] for run in runs]
        marks: list[Mark] = [Dots(range(len(runs)), scores, "measured", BLUE, size=10)]
        if self._paper is not None:
            scores.append(100 * self._paper)
            marks.append(Rule(y=scores[-1], label="published baseline"))
        return Panel(
            marks,
            "Each seed",
            "seed",
            "accuracy (%)",
            xlim=(-0.5, max(len(runs), 1) - 0.5),
            ylim=(min(scores, default=2) - 2, max(scores, default=98) + 2),
            xticks={place: f"{run['seed']:.0f}" for place, run in enumerate(runs)},
            width=0.8,
            height=170,
        )

    def _votes(self, runs: list[Any]) -> tuple[Panel, str]:
        sample = self.values["sample"]
        title = f"Votes on test image {sample} (measured)"
        if not runs or not runs[0]["votes"]:
            return Panel([Text(0, 0, "not recorded")], title, xticks={}, yticks={}, width=1.2), ""
        label, votes = json.loads(runs[0]["votes"])[sample]
        names = CLASSES if self._data == "cifar10" else [f"class {c}" for c in range(len(votes))]
        others = [c for c in range(len(votes)) if c != label]
        marks = [
            Bars([label], [votes[label]], "true class", GREEN, texts=[str(votes[label])]),
            Bars(others, [votes[c] for c in others], "others", GREY),
        ]
        leaders = [names[c] for c, count in enumerate(votes) if count == max(votes)]
        outcome = f"{leaders[0]} wins" if len(leaders) == 1 else f"{len(leaders)} classes tie"
        ticks = {c: str(c) for c in range(0, len(votes), math.ceil(len(votes) / 10))}
        top, most = (0, 1.2 * max(*votes, 1)), _count(max(votes), "spike")
        panel = Panel(
            marks, title, "class", "spikes", ylim=top, xticks=ticks, width=1.2, height=170
        )
        return panel, f"Test image {sample} ({names[label]}): {outcome}, with {most}."

    def _summary(self, key: tuple[int, int]) -> str:
        name = f"{_count(key[0], 'step')} and {_count(key[1], 'neuron')} a class"
        cell: Any = self._cells.get(key)
        if cell is None:
            return f"{name} was not measured. bench.accuracy([{key}]) measures it."
        parts = [f"accuracy {cell.accuracy:.1%} (mean of {_count(cell.seeds, 'seed')}, measured)"]
        if not math.isnan(cell.tied):
            parts.append(f"{cell.tied:.1%} of images tied")
        if not math.isnan(cell.images_per_second):
            seconds = _IMAGES / cell.images_per_second
            parts.append(f"{seconds:.1f} s to train on {_IMAGES:,} images on {self._device}")
        return f"{name}, on {self._data}: {', '.join(parts)}."

    def _code(self) -> str:
        steps, population, _, correlation = map(literal, self.values.values())
        table = "table" if "table" in self.objects else "sk.bench.recorded()"
        return f"""
grid = sk.bench.grid({table})
for column in ("accuracy", "images_per_second", "tied"):
    print(grid.pivot(index="steps", columns="population", values=column))
runs = {table}.query("experiment == 'accuracy' and steps == {steps} and population == {population}")
print(runs[["seed", "accuracy", "votes"]])  # votes: [label, each class's spikes] for each image

crowds = {list(_POPULATIONS)}
variance = [sk.bench.toy.pooled_variance({_RATE}, n, {steps}, {correlation}) for n in crowds]
plt.loglog(crowds, [v**0.5 for v in variance])
"""


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _noise(steps: int, population: int, correlation: float) -> tuple[Panel, str]:
    def spread(crowd: int, rho: float) -> float:
        return math.sqrt(bench.toy.pooled_variance(_RATE, crowd, steps, rho))

    here, alone = spread(population, correlation), spread(population, 0)
    marks = [
        Line(_POPULATIONS, [spread(n, 0) for n in _POPULATIONS], "ρ = 0", GREY, dashed=True),
        Line(
            _POPULATIONS,
            [spread(n, correlation) for n in _POPULATIONS],
            f"ρ = {correlation:.2f}",
            PURPLE,
        ),
        Dots(population, here, color=PURPLE, marker="^", hollow=True, size=10),
    ]
    panel = Panel(marks, "Noise in a rate (modelled)", "neurons a class", "standard deviation")
    panel.xlog, panel.ylog, panel.ylim, panel.height = True, True, (0.003, 0.6), 170
    return panel, (
        f"Modelled: this crowd reads a rate of {_RATE} to within ±{here:.3f}. "
        f"With independent neurons it would be ±{alone:.3f}."
    )
