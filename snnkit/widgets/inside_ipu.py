"""Inside an IPU: a toy model."""

from __future__ import annotations

import numpy as np

from snnkit.bench import toy
from snnkit.plot.marks import Bars, Boxes, Image, Mark, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from snnkit.widgets.base import View, Widget, keywords
from snnkit.widgets.controls import Value, choice, slider

_BYTES = {"float32": 4, "float16": 2}
_PHASES = {"compute": BLUE, "launch": ORANGE, "synchronise": RED, "exchange": GREEN}
_TITLES = {
    "SIMD": "SIMD (GPU): a launch for each operation",
    "MIMD": "MIMD (IPU): one compiled program",
}
_GRID = (23, 64)  # 1,472 tiles


class InsideAnIPU(Widget):
    """A toy model of SIMD against MIMD, and of what fits in an IPU's tiles. Nothing is measured.

    Args:
        values: where the controls start: the hidden `width` of the dense network, `batch_size`,
            `steps`, the microseconds to `launch` an instruction, and `precision`.

    >>> print(InsideAnIPU(steps=1000).text)
    A toy model...It does not fit...
    """

    title = "Inside an IPU (a toy model)"

    def __init__(self, **values: Value) -> None:
        controls = {
            "width": slider("hidden neurons", 1000, 10, 8000, 10),
            "batch_size": slider("batch size", 128, 1, 512),
            "steps": slider("time steps", 25, 1, 2000),
            "launch": slider("launch, µs", 5.0, 0.0, 20.0, 0.1),
            "precision": choice("precision", _BYTES),
        }
        super().__init__(controls, values)

    def _size(self) -> dict[str, int]:
        return {name: self.values[name] for name in ("width", "batch_size", "steps")}

    def _view(self) -> View:
        size, values = self._size(), self.values
        toys = toy.timelines(**size, launch=values["launch"])
        memory = toy.tile_memory(**size, bytes_per_value=_BYTES[values["precision"]])
        lines = [
            "A toy model of 784-N-10 on two machines of equal peak speed. Nothing is measured."
        ]
        lines += [
            f"{name}: {line.microseconds:,.0f} µs for {counted(line.steps, 'step')} forward, "
            f"with the lanes idle {1 - line.busy:.0%} of the time."
            for name, line in toys.items()
        ]
        tiles = f"{memory.tiles:,} of {toy.TILES:,} tiles of 624 KB. It fits."
        if not memory.fits:
            tiles = f"{memory.tiles:,} tiles of 624 KB. It does not fit in {toy.TILES:,}."
        lines.append(f"Training needs at least {memory.total / 2**20:,.0f} MB, or {tiles}")
        timelines = [*(_timeline(name, line) for name, line in toys.items()), _totals(toys)]
        return View([timelines, [_tiles(memory), _memory_by_purpose(memory)]], lines)

    def _code(self) -> str:
        return f"""
size = dict({keywords(self._size())})
toys = sk.bench.toy.timelines(**size, launch={self.values["launch"]})
_, (*timelines, totals) = sk.plot.subplots(1, 3)
for (name, line), ax in zip(toys.items(), timelines):
    print(name, line.microseconds, line.busy, *line.phases, sep="\\n")
    _, starts, ends, busy = zip(*(phase for phase in line.phases if phase.kind == "compute"))
    lengths = [end - start for start, end in zip(starts, ends)]
    ax.bar(starts, [100 * share for share in busy], lengths, align="edge")
totals.bar(list(toys), [line.microseconds / 1000 for line in toys.values()])

memory = sk.bench.toy.tile_memory(**size, bytes_per_value={_BYTES[self.values["precision"]]})
print(memory.tiles, memory.fits)
sk.plot.subplots()[1].bar(memory._fields, [part / 2**20 for part in memory], log=True)
"""


def _timeline(name: str, line: toy.Timeline) -> Panel:
    """One time step. A compute phase is as tall as the share of lanes that it keeps busy."""
    marks: list[Mark] = []
    for kind, hue in _PHASES.items():
        phases = [phase for phase in line.phases if phase.kind == kind]
        if phases:
            _, starts, ends, busy = map(np.array, zip(*phases))
            if kind == "compute":
                marks.append(Boxes(starts, ends, 100 * busy, 100, "idle", GREY, opacity=0.3))
                marks.append(Boxes(starts, ends, 0, 100 * busy, kind, hue))
            else:
                apart = ends - 0.06 * (ends - starts)  # a gap, to tell them apart
                marks.append(Boxes(starts, apart, 0, 100, kind, hue, opacity=0.55))
    xlabel, xlim = "µs into one time step (modelled)", (0, line.phases[-1].end)
    return Panel(marks, _TITLES[name], xlabel, "lanes (%)", xlim, (0, 100), height=140)


def _totals(toys: dict[str, toy.Timeline]) -> Panel:
    times = [line.microseconds / 1000 for line in toys.values()]
    bars = Bars(range(len(toys)), times, color=SKY, texts=[f"{time:,.4g}" for time in times])
    ticks = dict(enumerate(toys))
    return Panel([bars], "All steps", "modelled", "ms", xticks=ticks, width=0.5, height=140)


def _tiles(memory: toy.Memory) -> Panel:
    full = (np.arange(toy.TILES) < memory.tiles).reshape(_GRID)
    cells = np.kron(np.where(full, 1, 0.15), np.pad(np.ones((3, 3)), (0, 1)))  # with gaps between
    title = f"Tiles filled: {memory.tiles:,} of {toy.TILES:,} (modelled)"
    if not memory.fits:
        missing = memory.tiles - toy.TILES
        title = f"All {toy.TILES:,} tiles full, and {missing:,} more needed (modelled)"
    image = Image(cells, PURPLE if memory.fits else RED, high=1)
    ylim = len(cells) - 0.5, -0.5
    return Panel([image], title, ylim=ylim, xticks={}, yticks={}, width=1.4, height=170)


def _memory_by_purpose(memory: toy.Memory) -> Panel:
    sizes, limit = [part / 2**20 for part in memory], toy.TILES * toy.TILE_BYTES / 2**20
    bars = Bars(range(3), sizes, color=SKY, texts=[f"{size:,.1f}" for size in sizes])
    marks = [bars, Rule(y=limit, label="one IPU", color=RED)]
    title, ticks = "Memory by purpose (modelled)", dict(enumerate(memory._fields))
    return Panel(marks, title, "", "MB", ylim=(0.01, 1e6), ylog=True, xticks=ticks, height=170)
