"""The population explorer."""

from __future__ import annotations

import json
import math
import re

import numpy as np
import pandas as pd

from snnkit import bench
from snnkit.bench.learning import accuracy_runs
from snnkit.bench.table import FilePath
from snnkit.datasets.cifar import CLASSES
from snnkit.plot.benchmarks import given_or_recorded
from snnkit.plot.marks import Bars, Dots, Image, Line, Mark, Panel, Rule, Text
from snnkit.plot.sources import counted
from snnkit.plot.style import GREEN, GREY, INK, ORIGIN_COLORS, PURPLE
from snnkit.widgets.base import View, Widget
from snnkit.widgets.controls import Value, choice, slider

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

    def __init__(self, table: pd.DataFrame | FilePath | None = None, **values: Value) -> None:
        rows = given_or_recorded(table)
        self._runs = runs = accuracy_runs(rows)
        self._cells = bench.grid(rows).set_index(_AXES)
        self._cells["seconds"] = _IMAGES / self._cells["images_per_second"]
        self._steps, self._populations = (sorted(map(int, set(runs[axis]))) for axis in _AXES)
        self._protocol = runs["protocol"].iloc[0]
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
            self._grid("Accuracy (measured)", "accuracy", "{:.1%}"),
            self._grid(f"Time, {self._protocol} protocol (measured)", "seconds", "{:.1f} s"),
            self._grid("Ties (measured)", "tied", "{:.1%}"),
        ]
        runs = self._runs[(self._runs["steps"] == key[0]) & (self._runs["population"] == key[1])]
        votes, verdict = self._votes(runs)
        noise, spread = _noise(*key, values["correlation"])
        lines = [self._summary(key), *self._conditions(runs), verdict, spread]
        return View([grids, [self._seeds(runs), votes, noise]], [line for line in lines if line])

    def _grid(self, title: str, column: str, form: str) -> Panel:
        grid = self._cells[column].unstack().to_numpy(float)
        low = 0.8 * min(grid[~np.isnan(grid)], default=0)
        texts = [["–" if math.isnan(v) else form.format(v) for v in row] for row in grid]
        x = self._populations.index(self.values["population"]) + np.array([-1, 1, 1, -1, -1]) * 0.47
        y = self._steps.index(self.values["steps"]) + np.array([-1, -1, 1, 1, -1]) * 0.46
        image = Image(np.nan_to_num(grid), ORIGIN_COLORS["measured"], low, texts=texts)
        return Panel(
            [image, Line(x, y, color=INK)],
            title,
            "neurons a class",
            "time steps",
            xlim=(-0.5, len(self._populations) - 0.5),
            ylim=(-0.5, len(self._steps) - 0.5),
            xticks=dict(enumerate(map(str, self._populations))),
            yticks=dict(enumerate(map(str, self._steps))),
            height=150,
        )

    def _seeds(self, runs: pd.DataFrame) -> Panel:
        scores = list(100 * runs["accuracy"])
        measured, published = ORIGIN_COLORS["measured"], ORIGIN_COLORS["published"]
        marks: list[Mark] = [Dots(range(len(runs)), scores, "measured", measured, size=10)]
        if self._paper is not None:
            scores.append(100 * self._paper)
            marks.append(Rule(y=scores[-1], label="published baseline", color=published))
        return Panel(
            marks,
            "Each seed",
            "seed",
            "accuracy (%)",
            xlim=(-0.5, max(len(runs), 1) - 0.5),
            ylim=(min(scores, default=2) - 2, max(scores, default=98) + 2),
            xticks={place: f"{seed:.0f}" for place, seed in enumerate(runs["seed"])},
            width=0.8,
            height=170,
        )

    def _votes(self, runs: pd.DataFrame) -> tuple[Panel, str]:
        sample = self.values["sample"]
        title = f"Votes on test image {sample} (measured)"
        if runs.empty or not runs["votes"].iloc[0]:
            return Panel([Text(0, 0, "not recorded")], title, xticks={}, yticks={}, width=1.2), ""
        label, votes = json.loads(runs["votes"].iloc[0])[sample]
        names = CLASSES if self._data == "cifar10" else [f"class {c}" for c in range(len(votes))]
        others = [c for c in range(len(votes)) if c != label]
        marks = [
            Bars([label], [votes[label]], "true class", GREEN, texts=[str(votes[label])]),
            Bars(others, [votes[c] for c in others], "others", GREY),
        ]
        leaders = [names[c] for c, spikes in enumerate(votes) if spikes == max(votes)]
        outcome = f"{leaders[0]} wins" if len(leaders) == 1 else f"{len(leaders)} classes tie"
        ticks = {c: str(c) for c in range(0, len(votes), math.ceil(len(votes) / 10))}
        top, most = (0, 1.2 * max(*votes, 1)), counted(max(votes), "spike")
        panel = Panel(
            marks, title, "class", "spikes", ylim=top, xticks=ticks, width=1.2, height=170
        )
        return panel, f"Test image {sample} ({names[label]}): {outcome}, with {most}."

    def _summary(self, key: tuple[int, int]) -> str:
        name = f"{counted(key[0], 'step')} and {counted(key[1], 'neuron')} a class"
        if key not in self._cells.index:
            return f"{name} was not measured. bench.accuracy([{key}]) measures it."
        cell = self._cells.loc[[key]].iloc[0]
        seeds = counted(int(cell.seeds), "seed")
        parts = [f"accuracy {cell.accuracy:.1%} (mean of {seeds}, measured)"]
        if not math.isnan(cell.tied):
            parts.append(f"{cell.tied:.1%} of images tied")
        if not math.isnan(cell.seconds):
            parts.append(f"{cell.seconds:.1f} s to train on {_IMAGES:,} images on {self._device}")
        return f"{name}, on {self._data}: {', '.join(parts)}."

    def _conditions(self, runs: pd.DataFrame) -> list[str]:
        """What makes this cell's time and accuracy differ from another's, besides its size."""
        if runs.empty:
            return []
        run = runs.iloc[0]
        sizes = list(map(int, re.findall(r"\d+", run["architecture"])))
        work = run["steps"] * sum(a * b for a, b in zip(sizes, sizes[1:])) / 1e6
        cost = f"The paper's loop takes {work:,.1f} million multiply-adds an image (modelled)."
        if self._protocol == "fast":
            cost += " The fast protocol runs the first layer once for all steps, so they cost less."
        lr, decay = run["lr"], run["weight_decay"]
        trained = f"Trained with learning rate {lr:g} and weight decay {decay:g}."
        if len(self._runs[["lr", "weight_decay"]].drop_duplicates()) > 1:
            trained += " Some other cells were trained with other settings."
        return [cost, trained]

    def _code(self) -> str:
        steps, population, sample, correlation = self.values.values()
        return f"""
{"" if "table" in self._objects else "table = sk.bench.recorded()"}
grid = sk.bench.grid(table)
grid["seconds"] = {_IMAGES} / grid.images_per_second
_, (grids, (seeds, votes, noise)) = sk.plot.subplots(2, 3)
for column, ax in zip(("accuracy", "seconds", "tied"), grids):
    cells = grid.pivot(index="steps", columns="population", values=column)
    ax.imshow(cells.fillna(0), origin="lower")
    print(column, cells, sep="\\n")

runs = table.query("experiment == 'accuracy' and origin == 'measured' and status in ['ok', '']")
runs = runs.query("steps == {steps} and population == {population}")
seeds.plot(runs.seed.to_numpy(), 100 * runs.accuracy.to_numpy(), "o")
for recorded in filter(None, runs.votes[:1]):
    label, spikes = json.loads(recorded)[{sample}]
    others = [c for c in range(len(spikes)) if c != label]
    votes.bar([label], [spikes[label]])
    votes.bar(others, [spikes[c] for c in others], color="grey")

crowds = {list(_POPULATIONS)}
variance = [sk.bench.toy.pooled_variance({_RATE}, n, {steps}, {correlation}) for n in crowds]
noise.loglog(crowds, [v**0.5 for v in variance])
"""


def _noise(steps: int, population: int, correlation: float) -> tuple[Panel, str]:
    def spread(neurons: int, rho: float) -> float:
        return math.sqrt(bench.toy.pooled_variance(_RATE, neurons, steps, rho))

    here, alone = spread(population, correlation), spread(population, 0)
    independent, correlated = ([spread(n, rho) for n in _POPULATIONS] for rho in (0, correlation))
    marks = [
        Line(_POPULATIONS, independent, "independent", GREY, dashed=True),
        Line(_POPULATIONS, correlated, f"ρ = {correlation:g}", PURPLE),
        Dots(population, here, color=PURPLE, marker="^", hollow=True, size=10),
    ]
    panel = Panel(marks, "Noise in a rate (modelled)", "neurons a class", "standard deviation")
    panel.xlog, panel.ylog, panel.ylim, panel.height = True, True, (0.003, 0.6), 170
    return panel, (
        f"Modelled: this crowd reads a rate of {_RATE} to within ±{here:.3f}. "
        f"With independent neurons it would be ±{alone:.3f}."
    )
