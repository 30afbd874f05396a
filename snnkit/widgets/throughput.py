"""The throughput explorer."""

from __future__ import annotations

import json
import sys
from typing import Any

import ipywidgets
import pandas as pd
from IPython import display
from plotly.io.json import to_json_plotly

from snnkit import bench
from snnkit.bench import machine
from snnkit.bench.points import NETWORKS
from snnkit.bench.summary import LEGEND
from snnkit.bench.table import FilePath, merge
from snnkit.plot import benchmarks, comparisons, interactive
from snnkit.widgets.base import View, Widget, keywords
from snnkit.widgets.controls import checkbox, choice

THIS_MACHINE = "This machine"
_MEASURE = "Measure this machine"
_EXPERIMENTS = (
    "baseline", "flops", "power", "batch", "width", "neurons", "dynamics", "precision", "population"
)  # fmt: skip


class ThroughputExplorer(Widget):
    """Compare the paper's IPU and GPUs with your machine, on equal work.

    "Measure this machine" runs the quick experiments for the chosen network, and adds them to
    `.table`. On Colab, where plotly cannot sit in a widget, `plot.throughput` is shown above it.

    Args:
        table: measurements from `snnkit.bench`, or their file; by default, `bench.recorded()`.
        device: what the button measures: "cpu", "cuda", "mps" or "ipu".
        values: where the controls start: `view`, `network`, `metric` and `work`, as in
            `plot.throughput`, and `interactive`: False swaps plotly for a quicker, plain picture.

    >>> "46,297" in ThroughputExplorer(network="DSNN").svg()
    True
    """

    title = "Throughput explorer"
    slow_buttons = (_MEASURE,)

    def __init__(
        self, table: pd.DataFrame | FilePath | None = None, *, device: str = "cpu", **values: Any
    ) -> None:
        machine.check(str(device))
        self.table, self._device = benchmarks.given_or_recorded(table), device
        self._rows = comparisons.with_published(self.table)
        self._on_colab = "google.colab" in sys.modules
        self._plotly = ipywidgets.Output()
        self._plotly.add_class("snnkit-plotly")
        controls = {
            "view": choice("compare", comparisons.VIEWS),
            "network": choice("network", NETWORKS),
            "metric": choice("by", comparisons.METRICS),
            "work": choice("show", benchmarks.WORK),
            "interactive": checkbox("hover and zoom", not self._on_colab),
        }
        super().__init__(
            controls,
            values,
            buttons={_MEASURE: self._measure},
            objects={"table": None if table is None else self.table},
            extras=[self._plotly, ipywidgets.HTML(f"<style>{interactive.CSS}</style>")],
        )

    def _changed(self, names: set[str]) -> None:
        self.controls["metric"].disabled = self.values["view"] != "devices"
        self.controls["interactive"].disabled = self._on_colab
        self._interactive = self.values["interactive"] and not self._on_colab
        self._plotly.layout.display = None if self._interactive else "none"
        self._picture.layout.display = "none" if self._interactive else None

    def _chosen(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if name != "interactive"}

    def _measure(self) -> None:
        button, network = self.buttons[_MEASURE], self.values["network"]
        options = {"device": self._device, "name": THIS_MACHINE, "networks": network}
        button.disabled = True
        try:
            for number, experiment in enumerate(_EXPERIMENTS, 1):
                button.description = f"Measuring {number} of {len(_EXPERIMENTS)}: {experiment}"
                rows = bench.run(experiment, quick=True, progress=False, **options)
                self.table = self._objects["table"] = merge([self.table, rows])
                self._rows = comparisons.with_published(self.table)
                self._redraw()
        finally:
            button.description, button.disabled = _MEASURE, False

    def _view(self) -> View:
        values = self.values
        rows = benchmarks.of_work(self._rows, values["work"])
        chart = comparisons.chart(rows, values["view"], values["network"], values["metric"])
        if self._interactive:
            figure = json.loads(to_json_plotly(interactive.figure(chart)))
            data = {"application/vnd.plotly.v1+json": figure, "text/plain": chart.title}
            height = figure["layout"]["height"] + 10
            self._plotly.layout.min_height = f"{height}px"  # no jump while it redraws
            self._plotly.outputs = ({"output_type": "display_data", "data": data, "metadata": {}},)
        lines = comparisons.notes(rows, values["network"], values["metric"])
        if values["view"] != "devices":
            lines = ["The paper plots this sweep without giving its values."]
        if not chart.marks:
            lines.append(f'Nothing is measured for this view yet. Press "{_MEASURE}".')
        if any("fast protocol" in mark.label for mark in chart.marks):
            lines += LEGEND.splitlines()
        if self._interactive:
            lines.append("In the live chart, each point shows its settings and source on hover.")
        return View([[chart]], lines)

    def _code(self) -> str:
        arguments = keywords({**self._objects, **self._chosen()}, self._objects)
        return f"return sk.plot.throughput({arguments})"

    def _ipython_display_(self) -> None:
        if self._on_colab:
            display.display(benchmarks.throughput(self.table, **self._chosen()))
        super()._ipython_display_()
