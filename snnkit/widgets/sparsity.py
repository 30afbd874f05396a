"""The sparsity explorer."""

from __future__ import annotations

import numpy as np
import pandas as pd

from snnkit import bench
from snnkit.bench import machine, toy
from snnkit.bench.experiments import WIDTH
from snnkit.bench.table import FilePath, finished, merge
from snnkit.plot.benchmarks import given_or_recorded
from snnkit.plot.marks import Bars, Dots, Line, Mark, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, GREY, ORANGE, PURPLE
from snnkit.widgets.base import View, Widget, keywords
from snnkit.widgets.controls import Value, log_slider, slider
from snnkit.widgets.throughput import THIS_MACHINE

_MEASURE = "Measure here"
_MEASURED = "experiment == 'sparsity' and origin == 'measured'"
_COLORS = {"dense": ORANGE, "events": BLUE, "lists": GREEN}
_LOW, _HIGH, _POINTS = 0.001, 1.0, 61
_PERCENT = {0.001: "0.1%", 0.01: "1%", 0.1: "10%", 1: "100%"}


class SparsityExplorer(Widget):
    """When do lists of spikes pay? Dropped spikes and traffic are modelled, and time is measured.

    "Measure here" times the present density and capacity on your machine, and adds it to `.table`.

    Args:
        table: what `bench.sparsity` returned, or its file; by default, the recorded sweep.
        device: what the button measures: "cpu", "cuda", "mps" or "ipu".
        values: where the controls start: the `density` of spikes in a layer of 1,000 neurons, the
            list's `capacity`, the share of synapses that exist (`connectivity`) and `devices`.

    >>> print(SparsityExplorer(density=0.1, capacity=50).text)
    Modelled: 100 of 1,000 neurons fire at each step, and a list of 50 drops 50.0% of the spikes...
    """

    title = "Sparsity explorer"
    slow_buttons = (_MEASURE,)

    def __init__(
        self, table: pd.DataFrame | FilePath | None = None, *, device: str = "cpu", **values: Value
    ) -> None:
        machine.check(str(device))
        self._device = device
        self.table = finished(given_or_recorded(table)).query(_MEASURED)
        controls = {
            "density": log_slider("spike density", 0.02, _LOW, _HIGH),
            "capacity": slider("list capacity", 40, 1, WIDTH),
            "connectivity": log_slider("connectivity", 1.0, 1e-4, 1.0),
            "devices": slider("devices", 4, 1, 64),
        }
        objects = {"table": None if table is None else self.table}
        super().__init__(controls, values, buttons={_MEASURE: self._measure}, objects=objects)

    def _measure(self) -> None:
        button, values = self.buttons[_MEASURE], self.values
        button.description, button.disabled = "Measuring…", True
        try:
            point = [values["density"]], values["capacity"]
            rows = bench.sparsity(
                *point, device=self._device, quick=True, progress=False, name=THIS_MACHINE
            )
        finally:
            button.description, button.disabled = _MEASURE, False
        self.table = self._objects["table"] = finished(merge([self.table, rows])).query(_MEASURED)

    def _view(self) -> View:
        values = self.values
        density, capacity = values["density"], values["capacity"]
        dropped, bits = toy.dropped_share(density, capacity), toy.traffic(**values)
        densities = np.geomspace(_LOW, _HIGH, _POINTS)
        curve = [100 * toy.dropped_share(share, capacity) for share in densities]
        marks: list[Mark] = [
            Line(densities, curve, counted(capacity, "slot"), PURPLE),
            Dots(density, 100 * dropped, color=PURPLE, marker="^", hollow=True, size=10),
        ]
        overflow = _by_density(marks, "Dropped spikes (modelled)", "dropped (%)", (-3, 103))
        texts = [f"{size:,.0f}" for size in bits.values()]
        traffic = Panel(
            [Bars(range(4), list(bits.values()), color=[GREY, GREY, GREEN, BLUE], texts=texts)],
            "Traffic between devices (modelled)",
            ylabel="bits a sample and step",
            ylim=(1, 5e6),
            ylog=True,
            xticks=dict(enumerate(bits)),
            width=1.3,
        )
        lines = [
            f"Modelled: {density * WIDTH:,.4g} of {WIDTH:,} neurons fire at each step, and a list "
            f"of {capacity} drops {dropped:.1%} of the spikes, if they fire independently.",
            "Modelled: one device sends nothing."
            if values["devices"] == 1
            else f"Modelled: a fixed list takes {bits['fixed list'] / bits['bit-packed']:.2f} "
            'times the bits of a bit-packed vector. Connectivity matters only to "spikes only".',
            *self._nearest(density),
        ]
        return View([[overflow, traffic], [self._times(density)]], lines)

    def _times(self, density: float) -> Panel:
        marks: list[Mark] = [Rule(x=density)]
        for (device, synapses), rows in self.table.groupby(["device", "synapses"], sort=False):
            rows = rows.drop_duplicates("density", keep="last").sort_values("density")
            x, y = rows["density"], 1000 * rows["seconds"]
            label, hue = f"{synapses}, {device}", _COLORS.get(str(synapses), GREY)
            if device == THIS_MACHINE:  # each was measured with its own capacity
                marks.append(Dots(x, y, label, hue, marker="s", size=9))
            else:
                marks.append(Line(x, y, label, hue, dots=True))
        title = "Training time of a fully connected 784-1000-1000-10 on one device (measured)"
        slowest = max(1000 * self.table["seconds"], default=1)
        return _by_density(marks, title, "ms a batch", (0, 1.1 * slowest))

    def _nearest(self, density: float) -> list[str]:
        """For each machine, its measurements at the closest density."""
        lines = []
        for device, rows in self.table.groupby("device", sort=False):
            near = min(rows["density"], key=lambda d: abs(np.log(d / density)))
            last = {row["synapses"]: row for _, row in rows[rows["density"] == near].iterrows()}
            parts = [f"{kind} {1000 * row['seconds']:,.0f} ms" for kind, row in last.items()]
            if (lists := last.get("lists")) is not None:
                slots = int(lists["capacity"])
                drop = "drops" if slots == 1 else "drop"
                parts.append(f"where {counted(slots, 'slot')} {drop} {lists['dropped']:.1%}")
            lines.append(f"Measured on {device} at {near:.1%}: {', '.join(parts)}.")
        return lines or [f'No times are in this table. Press "{_MEASURE}".']

    def _code(self) -> str:
        table = "table" if "table" in self._objects else 'sk.bench.recorded("sparsity")'
        return f"""
densities = torch.logspace(-3, 0, {_POINTS}, dtype=torch.float64).tolist()
dropped = [100 * sk.bench.toy.dropped_share(d, {self.values["capacity"]}) for d in densities]
bits = sk.bench.toy.traffic({keywords(self.values)})
_, (left, middle, right) = sk.plot.subplots(1, 3)
left.semilogx(densities, dropped)
middle.bar(list(bits), list(bits.values()))
for label, rows in {table}.groupby(["device", "synapses"]):
    rows = rows.drop_duplicates("density", keep="last").sort_values("density")
    right.semilogx(rows.density.to_numpy(), 1000 * rows.seconds.to_numpy(), "o-", label=str(label))
"""


def _by_density(marks: list[Mark], title: str, ylabel: str, ylim: tuple[float, float]) -> Panel:
    xlabel, xlim = "neurons that fire at each step", (0.8 * _LOW, 1.2 * _HIGH)
    return Panel(marks, title, xlabel, ylabel, xlim, ylim, xlog=True, xticks=_PERCENT, height=170)
