"""The throughput explorer."""

from __future__ import annotations

from typing import Any

import pandas as pd

from snnkit import bench
from snnkit.bench import machine
from snnkit.bench.points import NETWORKS
from snnkit.bench.summary import LEGEND
from snnkit.bench.table import FilePath, merge
from snnkit.plot import benchmarks, comparisons
from snnkit.plot.axis import Axis
from snnkit.widgets.base import View, Widget, keywords
from snnkit.widgets.controls import checkbox, choice
from snnkit.widgets.pointer import LIVE, Pointer

THIS_MACHINE = "This machine"
_MEASURE = "Measure this machine"
_EXPERIMENTS = (
    "baseline", "flops", "power", "batch", "width", "neurons", "dynamics", "precision", "population"
)  # fmt: skip


class ThroughputExplorer(Widget):
    """Compare the paper's IPU and GPUs with your machine, on equal work.

    "Measure this machine" runs the quick experiments for the chosen network, and adds them to
    `.table`. Hover over a bar or a point for its settings, and drag a box to zoom.

    Args:
        table: measurements from `snnkit.bench`, or their file; by default, `bench.recorded()`.
        device: what the button measures: "cpu", "cuda", "mps" or "ipu".
        values: where the controls start: `view`, `network`, `metric` and `work`, as in
            `plot.throughput`, and `interactive`: False switches hover and zoom off.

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
        self._pointer = Pointer(redraw=self.set)
        controls = {
            "view": choice("compare", comparisons.VIEWS),
            "network": choice("network", NETWORKS),
            "metric": choice("by", comparisons.METRICS),
            "work": choice("show", benchmarks.WORK),
            "interactive": checkbox("hover and zoom", True),
        }
        super().__init__(
            controls,
            values,
            buttons={_MEASURE: self._measure},
            objects={"table": None if table is None else self.table},
            extras=[self._pointer],
        )

    def _changed(self, names: set[str]) -> None:
        self.controls["metric"].disabled = self.values["view"] != "devices"
        self._pointer.window = None
        if self.values["interactive"]:
            self._picture.add_class(LIVE)
        else:
            self._picture.remove_class(LIVE)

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
                self._pointer.window = None  # the new rows may lie outside it
                self._redraw()
        finally:
            button.description, button.disabled = _MEASURE, False

    def _view(self) -> View:
        values = self.values
        rows = benchmarks.of_work(self._rows, values["work"])
        chart = comparisons.chart(rows, values["view"], values["network"], values["metric"])
        lines = comparisons.notes(rows, values["network"], values["metric"])
        if values["view"] != "devices":
            lines = ["The paper plots this sweep without giving its values."]
        if not chart.marks:
            lines.append(f'Nothing is measured for this view yet. Press "{_MEASURE}".')
        if any("fast protocol" in mark.label for mark in chart.marks):
            lines += LEGEND.splitlines()
        if values["interactive"] and chart.marks:
            lines.append("Hover for details. Drag a box to zoom in, and double-click to zoom out.")
        return View([[self._pointer.zoomed(chart)]], lines)

    def _code(self) -> str:
        arguments = keywords({**self._objects, **self._chosen()}, self._objects)
        figure = f"sk.plot.throughput({arguments})"
        if self._pointer.window is None:
            return f"return {figure}"
        axes = (Axis(self._shown.rows[0][0], name) for name in "xy")
        x, y = ([float(f"{end:.6g}") for end in axis.scaled(axis.limits())] for axis in axes)
        return f"figure = {figure}\nreturn figure.update_layout(xaxis_range={x}, yaxis_range={y})"
