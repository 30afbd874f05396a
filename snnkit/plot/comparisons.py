"""Which rows of a benchmark table go in which chart, and how each is marked."""

from __future__ import annotations

import math
from typing import Any, Callable, Dict, Iterable, Sequence, cast

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex, to_rgb

from snnkit import _checks, bench
from snnkit.bench.points import NETWORKS
from snnkit.bench.summary import format_value
from snnkit.bench.table import FilePath, as_table, finished, merge
from snnkit.plot.bars import horizontal_bars
from snnkit.plot.marks import HorizontalBars, Line, Panel
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREEN, GREY, ORANGE, PURPLE

Row = Dict[str, Any]

WORK = ("both protocols", "equal work")
METRICS = {
    "images per second": ("images_per_second", ("baseline",)),
    "images per joule": ("images_per_joule", ("baseline", "power")),
    "TFLOPS": ("tflops", ("flops",)),
}
VIEWS = (
    "devices", "batch size", "width", "neurons", "precision", "neuron and synapse time",
    "population",
)  # fmt: skip
_SWEEPS = {  # experiment, column and axis label
    "batch size": ("batch", "batch_size", "batch size"),
    "width": ("width", "width", "width of the last hidden layer"),
    "population": ("population", "population", "output neurons for each class"),
}
_WORK: dict[str, Callable[[Any], str]] = {  # settings that change the work, and their labels
    "data": str,
    "steps": lambda steps: counted(steps, "step"),
    "batch_size": "batch {:,.0f}".format,
    "precision": str,
}
_MARKERS, _SHADES = "os^Dv", (0, -0.25, 0.35)  # tell apart the lines that share a colour
_COLORS = {"published": BLUE, "measured": ORANGE, "modelled": PURPLE}
_HOVER = ("architecture", "steps", "batch_size", "precision", "data", "backend", "source", "note")


def with_published(table: pd.DataFrame | FilePath | None, work: str = WORK[0]) -> list[Row]:
    """The published rows, our recount of their TFLOPS, and those of `table` or the recorded."""
    table = bench.recorded() if table is None else as_table(table)
    paper = bench.published()
    counts = bench.recorded("flops").groupby("network")["nominal_ops"].first()
    speeds = paper[paper["experiment"] == "baseline"]
    recount = speeds.assign(
        experiment="flops",
        origin="modelled",
        tflops=speeds["images_per_second"] * speeds["network"].map(counts) / 1e12,
        note="The published images per second, times snnkit's count of operations",
    )
    results = finished(merge([paper, recount, table]))
    rows = cast("list[Row]", results.assign(machine=results["device"]).to_dict("records"))
    # Runs on one device that differ in these must be told apart.
    for group in _grouped(rows, lambda r: (r["device"], r["experiment"], r["origin"])).values():
        if len({format_value("threads", row["threads"]) for row in group}) > 1:
            for row in group:
                row["machine"] += ", " + counted(row["threads"], "thread")
        if len({row["data"] for row in group}) > 1:
            for row in group:
                row["machine"] += ", " + row["data"]
    equal = _checks.one_of("work", work, WORK) == "equal work"
    return [row for row in rows if not (equal and _fast(row))]


def chart(rows: Sequence[Row], view: str, network: str, metric: str = "images per second") -> Panel:
    """One of the `VIEWS` of one network. Only "devices" has a choice of `metric`."""
    _checks.one_of("network", network, NETWORKS)
    rows = [row for row in rows if row["network"] == network]
    if _checks.one_of("view", view, VIEWS) == "devices":
        column, experiments = METRICS[_checks.one_of("metric", metric, METRICS)]
        rows = _of(rows, column, *experiments)
        if metric == "TFLOPS":  # crediting the fast protocol with work that it skips would mislead
            rows = [{**r, column: r["executed_tflops"]} if _fast(r) else r for r in rows]
        return _bars(f"{network}: training, in {metric}", metric, rows, column)
    if view == "neuron and synapse time":
        return _time_split(_of(rows, "neuron_seconds", "dynamics"), network)
    title = f"{network}: training throughput against {view}"
    if view in ("neurons", "precision"):
        chosen = _of(rows, "images_per_second", view)
        return _bars(title, "images per second", chosen, "images_per_second", view.rstrip("s"))
    experiment, x, xlabel = _SWEEPS[view]
    chosen = _of(rows, "images_per_second", experiment)
    if view == "population":
        chosen = [row for row in chosen if row["steps"] == 1]
        return _lines(title + ", with one step", xlabel, chosen, x, kind="precision")
    if chosen:  # the baseline is the one point of these sweeps whose published value we have
        chosen += [r for r in _of(rows, x, "baseline") if r["origin"] == "published"]
    return _lines(title, xlabel, chosen, x)


def notes(rows: Sequence[Row], network: str, metric: str) -> list[str]:
    """What a reader of the view "devices" should know."""
    if metric == "TFLOPS":
        return [
            "One fused multiply-add is one. The fast protocol is credited only with what it "
            "executes. Modelled: the published images per second times our count of operations."
        ]
    power = [r for r in rows if (r["network"], r["experiment"]) == (network, "power")]
    unread = [f"{r['machine']}: {r['note']}." for r in power if math.isnan(r["images_per_joule"])]
    return list(dict.fromkeys(unread)) if metric == "images per joule" else []


def sparsity(rows: Sequence[Row]) -> Panel:
    """Throughput against the density of spikes, for each kind of synapse."""
    chosen = [{**r, "density": 100 * r["density"]} for r in _of(rows, "seconds", "sparsity")]
    title = "784-1000-1000-10: training throughput against spike density"
    return _lines(title, "neurons that fire at each step (%)", chosen, "density", kind="synapses")


def accuracy(rows: Sequence[Row]) -> Panel:
    """Accuracy against population for each number of steps, as the mean over seeds."""
    scored = [{**row, "training": _training(row)} for row in _of(rows, "accuracy", "accuracy")]
    runs = _grouped(scored, lambda row: (row["machine"], row["training"], row["population"]))
    means = [
        {**seeds[0], "accuracy": 100 * sum(row["accuracy"] for row in seeds) / len(seeds)}
        for seeds in runs.values()
    ]
    title, xlabel = "DSNN: accuracy against population", _SWEEPS["population"][2]
    panel = _lines(title, xlabel, means, "population", "accuracy", "training")
    panel.ylabel, panel.ylog = "accuracy (%)", False
    return panel


def _training(row: Row) -> str:
    words = f"{row['data']}, T={row['steps']:g}, {counted(row['epochs'], 'epoch')}"
    held_out = f", validation at lr {row['lr']:g}, decay {row['weight_decay']:g}"
    return words if math.isnan(row["validation"]) else words + held_out


def _of(rows: Iterable[Row], column: str, *experiments: str) -> list[Row]:
    return [r for r in rows if r["experiment"] in experiments and not math.isnan(r[column])]


def _fast(row: Row) -> bool:
    return row["protocol"] == "fast"


def _work(row: Row) -> str:
    if row["origin"] != "measured":
        return row["origin"] + (", fast protocol" if _fast(row) else "")
    return "measured, " + ("fast protocol (less work)" if _fast(row) else "paper's protocol")


def _hover(row: Row, value: float) -> str:
    texts = {name.replace("_", " "): format_value(name, row[name]) for name in _HOVER}
    details = [f"{name}: {text}" for name, text in texts.items() if text]
    return "\n".join([f"{row['machine']}: {format_value('watts', value)}", _work(row), *details])


def _grouped(rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _color(row: Row) -> str:
    return GREEN if _fast(row) and row["origin"] == "measured" else _COLORS[row["origin"]]


def _named(rows: Sequence[Row], kind: str, axis: str = "") -> list[Row]:
    """The rows with a `name`: machine, settings that make the work unequal, and `kind`."""

    def differs(column: str) -> bool:
        values = {format_value(column, row[column]) for row in rows} - {""}
        return len({"mnist" if it == "digits" else it for it in values}) > 1  # both are 28 by 28

    columns = [c for c in _WORK if c not in (kind, axis) and kind != "training" and differs(c)]
    named = []
    for row in rows:
        settings = [_WORK[c](row[c]) for c in columns if format_value(c, row[c])]
        settings = [it for it in settings if it not in row["machine"].split(", ")]
        parts = filter(None, (row["machine"], *settings, row.get(kind)))
        named.append({**row, "name": ", ".join(parts)})
    return named


def _with_batch(unit: str, rows: Sequence[Row]) -> str:
    """An axis label, with the batch size if all the rows share one."""
    sizes = {format_value("batch_size", row["batch_size"]) for row in rows}
    return f"{unit}, at batch {sizes.pop()}" if len(sizes) == 1 and "" not in sizes else unit


def _placed(rows: Sequence[Row], kind: str = "") -> list[Row]:
    """The last row of each `name`, with its `index`. The fast protocol goes below the rest."""
    last = {}
    for row in sorted(_named(rows, kind), key=_fast):
        row["name"] += ", modelled" if row["origin"] == "modelled" else ""
        row["name"] += ", fast (less work)" if _fast(row) else ""
        last[row["name"], row["origin"]] = row
    return [{**row, "index": index} for index, row in enumerate(last.values())]


def _series(rows: list[Row], values: list[float], label: str) -> HorizontalBars:
    """Bars for rows of one origin and protocol, which show in their fill as well."""
    bars = HorizontalBars([row["index"] for row in rows], values, label, _color(rows[0]))
    bars.hover = list(map(_hover, rows, values))
    if rows[0]["origin"] == "modelled":
        bars.pattern, bars.opacity = ".", 0.5
    elif _fast(rows[0]):
        bars.pattern, bars.opacity = "/", 0.6
    return bars


def _bars(title: str, unit: str, rows: Sequence[Row], column: str, kind: str = "") -> Panel:
    rows, series = _placed(rows, kind), []
    for label, group in _grouped(rows, _work).items():
        values = [row[column] for row in group]
        bars = _series(group, values, label)
        bars.texts, bars.error = [format_value(column, v) for v in values], _errors(group, column)
        series.append(bars)
    return horizontal_bars(series, [row["name"] for row in rows], title, _with_batch(unit, rows))


def _errors(rows: Sequence[Row], column: str) -> list[float]:
    return [row[column + "_std"] for row in rows] if column == "images_per_second" else []


def _time_split(rows: Sequence[Row], network: str) -> Panel:
    rows, series = _placed(rows), []
    for (origin, fast), group in _grouped(rows, lambda r: (r["origin"], _fast(r))).items():
        shares = [100 * row["neuron_seconds"] / row["seconds"] for row in group]
        tail = f"{origin}, fast protocol" if fast else origin
        rest = _series(group, [100 - share for share in shares], f"synapses: {tail}")
        rest.left, rest.right, rest.color = np.array(shares), rest.right + shares, GREY
        rest.texts = [f"{1000 * row['seconds']:,.0f} ms" for row in group]
        series += [_series(group, shares, f"neurons: {tail}"), rest]
    names = [f"{r['name']}: {r['neuron_seconds'] / r['seconds']:.0%} in neurons" for r in rows]
    title = f"{network}: time in neurons, and in synapses with pooling, loss and update"
    return horizontal_bars(series, names, title, _with_batch("share of a training step (%)", rows))


def _lines(
    title: str, xlabel: str, rows: list[Row], x: str, y: str = "images_per_second", kind: str = ""
) -> Panel:
    """A line for each machine, protocol and value of the column `kind`, on logarithmic axes."""
    rows = _named([row for row in rows if not math.isnan(row[x])], kind, x)
    if kind in ("synapses", "training"):  # these experiments have no choice of protocol
        groups = _grouped(({**r, "protocol": ""} for r in rows), "{name}: {origin}".format_map)
    else:
        groups = _grouped(rows, lambda row: f"{row['name']}: {_work(row)}")
    lines = []
    for label, group in groups.items():
        points = [row for _, row in sorted({row[x]: row for row in group}.items())]
        first, xs, ys = points[0], [r[x] for r in points], [r[y] for r in points]
        peers = [row["name"] for row in rows if row["origin"] == first["origin"]]
        n = list(dict.fromkeys(peers)).index(first["name"])
        hue = _shaded(_color(first), _SHADES[n % len(_SHADES)])
        line = Line(xs, ys, label, hue, dashed=_fast(first), dots=True, size=9)
        line.width, line.marker = 2 if points[1:] else 0, _MARKERS[n % len(_MARKERS)]
        line.hover, line.error = list(map(_hover, points, ys)), _errors(points, y)
        lines.append(line)
    ticks = {at: f"{at:g}" for at in sorted({row[x] for row in rows})}
    ylabel = _with_batch("images per second", rows)
    return Panel(lines, title, xlabel, ylabel, xlog=True, ylog=True, xticks=ticks, height=300)


def _shaded(color: str, amount: float) -> str:
    """The same hue, mixed with this share of white, or of black if `amount` is negative."""
    red, green, blue = np.array(to_rgb(color)) * (1 - abs(amount)) + max(amount, 0)
    return to_hex((red, green, blue))
