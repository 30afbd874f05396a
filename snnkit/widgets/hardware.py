"""Widgets about hardware: a toy model of the IPU, and two that can measure this machine."""

from __future__ import annotations

from typing import Any, Callable, Iterator

import numpy as np
import pandas as pd

from snnkit import bench
from snnkit.bench import machine, toy
from snnkit.bench.points import NETWORKS
from snnkit.bench.table import FilePath, as_table, finished, merge
from snnkit.plot import comparisons, panels
from snnkit.plot.panels import Boxes, Dots, Image, Line, Panel, Rule, counted
from snnkit.widgets.controls import Entry, Menu, Slider
from snnkit.widgets.widget import Widget

PHASES = {"compute": "blue", "launch": "orange", "synchronise": "red", "exchange": "green"}
EXPERIMENTS = ["baseline", "flops", "power", "batch", "width"]
EXPERIMENTS += ["neurons", "dynamics", "precision", "population"]
SYNAPSES = {"dense": "orange", "events": "blue", "lists": "green"}


def inside_an_ipu(launch: float, precision: str, **size: int) -> tuple:
    toys = toy.timelines(**size, launch=launch)
    simd = timeline(toys["SIMD"], "SIMD (GPU): a launch for each operation")
    mimd = timeline(toys["MIMD"], "MIMD (IPU): one compiled program")
    times = {name: line.microseconds / 1000 for name, line in toys.items()}
    totals = panels.bars(times, "All steps", "ms", ",.4g").set(xlabel="modelled", width=0.5)

    memory = toy.tile_memory(**size, bytes_per_value=4 if precision == "float32" else 2)
    title = f"Tiles filled: {memory.tiles:,} of {toy.TILES:,} (modelled)"
    verdict = f"{memory.tiles:,} of {toy.TILES:,} tiles of 624 KB. It fits."
    if not memory.fits:
        missing = memory.tiles - toy.TILES
        title = f"All {toy.TILES:,} tiles full, and {missing:,} more needed (modelled)"
        verdict = f"{memory.tiles:,} tiles of 624 KB. It does not fit in {toy.TILES:,}."
    full = (np.arange(toy.TILES) < memory.tiles).reshape(23, 64)
    cells = np.kron(np.where(full, 1, 0.15), np.pad(np.ones((3, 3)), (0, 1)))  # with gaps between
    image = Image(cells, "purple" if memory.fits else "red", high=1)
    tiles = Panel([image], title, ylim=(len(cells) - 0.5, -0.5), xticks={}, yticks={}, width=1.4)
    sizes = {purpose: part / 2**20 for purpose, part in memory._asdict().items()}
    purposes = panels.bars(sizes, "Memory by purpose (modelled)", "MB", ",.1f")
    chip = Rule(y=toy.TILES * toy.TILE_BYTES / 2**20, label="one IPU", color="red")
    return (
        [panel.set(height=140) for panel in (simd, mimd, totals)],
        [tiles.set(height=170), purposes.add(chip).set(ylim=(0.01, 1e6), ylog=True, height=170)],
        "A toy model of 784-N-10 on two machines of equal peak speed. Nothing is measured.",
        [
            f"{name}: {line.microseconds:,.0f} µs for {counted(line.steps, 'step')} forward, "
            f"with the lanes idle {1 - line.busy:.0%} of the time."
            for name, line in toys.items()
        ],
        f"Training needs at least {memory.total / 2**20:,.0f} MB, or {verdict}",
    )


def timeline(line: toy.Timeline, title: str) -> Panel:
    """One time step. A compute phase is as tall as the share of lanes that it keeps busy."""
    marks = []
    for kind, color in PHASES.items():
        if phases := [phase for phase in line.phases if phase.kind == kind]:
            _, starts, ends, busy = map(np.array, zip(*phases))
            if kind == "compute":
                marks.append(Boxes(starts, ends, 100 * busy, 100, "idle", "grey", opacity=0.3))
                marks.append(Boxes(starts, ends, 0, 100 * busy, kind, color))
            else:
                shortened = ends - 0.06 * (ends - starts)  # a gap, to tell them apart
                marks.append(Boxes(starts, shortened, 0, 100, kind, color, opacity=0.55))
    xlabel, xlim = "µs into one time step (modelled)", (0, line.phases[-1].end)
    return Panel(marks, title, xlabel, "lanes (%)", xlim, (0, 100))


def InsideAnIPU(**values: Any) -> Widget:
    """A toy model of SIMD against MIMD, and of what fits in an IPU's tiles. Nothing is measured.

    Args:
        values: where the controls start: the hidden `width` of the dense network, `batch_size`,
            `steps`, the microseconds to `launch` an instruction, and `precision`.

    >>> print(InsideAnIPU(steps=1000).text)
    A toy model...It does not fit...
    """
    controls = {
        "width": Slider("hidden neurons", 1000, 10, 8000, 10),
        "batch_size": Slider("batch size", 128, 1, 512),
        "steps": Slider("time steps", 25, 1, 2000),
        "launch": Slider("launch, µs", 5.0, 0.0, 20.0, 0.1),
        "precision": Menu("precision", ["float32", "float16"]),
    }
    return Widget(inside_an_ipu, controls, values, title="Inside an IPU (a toy model)")


def throughput(table: pd.DataFrame | None, interactive: bool, **choices: str) -> tuple:
    chart, notes = panels.throughput(table, **choices)
    if not chart.marks:
        return chart, notes, 'Nothing is measured for this view yet. Press "Measure this machine".'
    # What hovering shows, for those who use a keyboard.
    points = [text.split("\n", 2) for mark in chart.marks for text in getattr(mark, "hover", ())]
    rows = pd.DataFrame(points, columns=["result", "origin", "settings"])
    return chart.set(interactive=interactive), notes, rows.replace("\n", "; ", regex=True)


def ThroughputExplorer(
    table: pd.DataFrame | FilePath | None = None, *, device: str = "cpu", **values: Any
) -> Widget:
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

    def measure() -> Iterator[str]:
        for number, name in enumerate(EXPERIMENTS, 1):
            yield f"Measuring {number} of {len(EXPERIMENTS)}: {name}"
            widget.add(bench.run(name, networks=widget.values["network"], **options))
        yield "Done"

    options = _quick_run(device)
    controls = {
        "view": Menu("compare", comparisons.VIEWS),
        "network": Menu("network", list(NETWORKS)),
        "work": Menu("show", comparisons.WORK),
        "interactive": Entry("hover and zoom", True),
        "metric": Menu("by", list(comparisons.METRICS), when=lambda it: it["view"] == "devices"),
    }
    title, buttons = "Throughput explorer", {"Measure this machine": measure}
    widget = _OfTable(throughput, table, controls, values, title=title, buttons=buttons)
    return widget


def sparsity(table: pd.DataFrame | None) -> Callable[..., tuple]:
    table = finished(bench.recorded("sparsity") if table is None else table)
    table = table.query("experiment == 'sparsity' and origin == 'measured'")
    latest = table.drop_duplicates(["device", "synapses", "density"], keep="last")
    axis = Panel([], xlabel="neurons that fire at each step", xlim=(0.0008, 1.2), xlog=True)
    axis.xticks, axis.height = {0.001: "0.1%", 0.01: "1%", 0.1: "10%", 1: "100%"}, 170

    def draw(density: float, capacity: int, connectivity: float, devices: int) -> tuple:
        densities, dropped = np.geomspace(0.001, 1, 61), toy.dropped_share(density, capacity)
        shares = [100 * toy.dropped_share(it, capacity) for it in densities]
        overflow = axis.set(title="Dropped spikes (modelled)", ylabel="dropped (%)", ylim=(-3, 103))
        curve = Line(densities, shares, counted(capacity, "slot"), "purple")
        here = Dots(density, 100 * dropped, color="purple", marker="^", hollow=True, size=10)
        bits = toy.traffic(density, capacity=capacity, connectivity=connectivity, devices=devices)
        title, colors = "Traffic between devices (modelled)", ["grey", "grey", "green", "blue"]
        traffic = panels.bars(bits, title, "bits a sample and step", ",.0f", colors)
        times, measured = measurements(latest, density, axis)
        ratio = "one device sends nothing."
        if devices > 1:
            ratio = f"a fixed list takes {bits['fixed list'] / bits['bit-packed']:.2f} times the "
            ratio += 'bits of a bit-packed vector. Connectivity matters only to "spikes only".'
        return (
            [overflow.add(curve, here), traffic.set(ylim=(1, 5e6), ylog=True, width=1.3)],
            times,
            f"Modelled: {density * 1000:,.4g} of 1,000 neurons fire at each step, and a list of "
            f"{capacity} drops {dropped:.1%} of the spikes, if they fire independently.",
            f"Modelled: {ratio}",
            measured or 'No times are in this table. Press "Measure here".',
        )

    return draw


def measurements(table: pd.DataFrame, density: float, axis: Panel) -> tuple[Panel, list[str]]:
    """Each device's times against density, and in words those that are nearest to `density`."""
    marks: list[Line] = [Rule(x=density)]
    lines, ylim = [], (0, 1.1 * max(1000 * table["seconds"], default=1))
    for device, rows in table.sort_values("density").groupby("device"):
        near, parts = min(rows["density"], key=lambda it: abs(np.log(it / density))), []
        for kind, own in rows.groupby("synapses"):
            label, color = f"{kind}, {device}", SYNAPSES.get(str(kind), "grey")
            marks.append(Line(own["density"], 1000 * own["seconds"], label, color, dots=True))
            if device == "This machine":  # each point was measured with its own capacity
                marks[-1].width, marks[-1].marker, marks[-1].size = 0, "s", 9
            for row in own[own["density"] == near].to_dict("records"):
                parts.append(f"{kind} {1000 * row['seconds']:,.0f} ms")
                if kind == "lists":
                    slots, drop = row["capacity"], "drops" if row["capacity"] == 1 else "drop"
                    parts[-1] += f", where {counted(slots, 'slot')} {drop} {row['dropped']:.1%}"
        lines.append(f"Measured on {device} at {near:.1%}: {', '.join(parts)}.")
    title = "Training time of a fully connected 784-1000-1000-10 on one device (measured)"
    return axis.set(marks=marks, title=title, ylabel="ms a batch", ylim=ylim), lines


def SparsityExplorer(
    table: pd.DataFrame | FilePath | None = None, *, device: str = "cpu", **values: Any
) -> Widget:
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

    def measure() -> Iterator[str]:
        yield "Measuring…"
        widget.add(bench.sparsity([widget.values["density"]], widget.values["capacity"], **options))
        yield "Done"

    options = _quick_run(device)
    controls = {
        "density": Slider("spike density", 0.02, 0.001, 1.0, log=True),
        "capacity": Slider("list capacity", 40, 1, 1000),
        "connectivity": Slider("connectivity", 1.0, 1e-4, 1.0, log=True),
        "devices": Slider("devices", 4, 1, 64),
    }
    title, buttons = "Sparsity explorer", {"Measure here": measure}
    widget = _OfTable(sparsity, table, controls, values, title=title, buttons=buttons)
    widget.table = widget.table.query("experiment == 'sparsity'")
    return widget


def _quick_run(device: str) -> dict[str, Any]:
    """The options with which a button measures `device`, which must exist."""
    machine.check(str(device))
    return {"device": device, "name": "This machine", "quick": True, "progress": False}


class _OfTable(Widget):
    """A widget that shows a benchmark `table`, by default the recorded one, which can grow."""

    def __init__(self, view: Any, table: Any, controls: Any, values: Any, **options: Any) -> None:
        self.table = bench.recorded() if table is None else as_table(table)
        given = table if isinstance(table, (pd.DataFrame, type(None))) else self.table
        super().__init__(view, controls, values, fixed={"table": given}, **options)

    def add(self, rows: pd.DataFrame) -> None:
        self.table = self.fixed["table"] = merge([self.table, rows])
