"""Which rows of a benchmark table go in which chart, and how each is marked."""

from __future__ import annotations

import math
from typing import Any, Callable, Dict, Iterable, Sequence

import pandas as pd

from snnkit import bench
from snnkit.bench.summary import shown
from snnkit.bench.table import finished, merge
from snnkit.plot.charts import Chart, Series
from snnkit.plot.style import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, color

Row = Dict[str, Any]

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
    "width": ("width", "width", "neurons or channels in the last hidden layer"),
    "population": ("population", "population", "output neurons for each class"),
}
_HUES = {"published": BLUE, "measured": ORANGE, "modelled": PURPLE}
_HOVER = ("architecture", "steps", "batch_size", "precision", "data", "backend", "source", "note")


def with_published(table: pd.DataFrame) -> list[Row]:
    """The published rows, our recount of their TFLOPS, and the results in `table`."""
    paper = bench.published()
    counts = bench.recorded("flops").groupby("network")["nominal_ops"].first()
    speeds = paper[paper["experiment"] == "baseline"]
    recount = speeds.assign(
        experiment="flops",
        origin="modelled",
        tflops=speeds["images_per_second"] * speeds["network"].map(counts) / 1e12,
        note="The published images per second, times snnkit's count of operations",
    )
    rows: Any = finished(merge([paper, recount, table])).to_dict("records")
    for row in rows:
        row["machine"] = row["device"]
    for group in _grouped(rows, lambda r: (r["device"], r["experiment"], r["origin"])).values():
        for name, form in (("threads", ", {} threads"), ("data", ", {}")):
            if len({shown(name, row[name]) for row in group}) > 1:  # runs that must be told apart
                for row in group:
                    row["machine"] += form.format(shown(name, row[name]))
    return rows


def chart(rows: Sequence[Row], view: str, network: str, metric: str = "images per second") -> Chart:
    """One of the `VIEWS` of one network. Only "devices" has a choice of `metric`."""
    if view == "devices":
        return _devices(rows, network, metric)
    rows = [row for row in rows if row["network"] == network]
    if view == "neuron and synapse time":
        return _time_split(_of(rows, "neuron_seconds", "dynamics"), network)
    title = f"{network}: training throughput against {view}"
    if view in ("neurons", "precision"):
        column = view.rstrip("s")
        chosen = _of(rows, "images_per_second", view)
        return _bars(title, "images per second", chosen, "images_per_second", lambda r: r[column])
    experiment, x, xlabel = _SWEEPS[view]
    chosen = _of(rows, "images_per_second", experiment)
    if view == "population":
        chosen, title = [row for row in chosen if row["steps"] == 1], title + ", with one step"
    elif chosen:  # the baseline is the one point of these sweeps whose published value we have
        chosen += [r for r in _of(rows, x, "baseline") if r["origin"] == "published"]
    kind = (lambda row: row["precision"]) if view == "population" else None
    return Chart(title, xlabel, _lines(chosen, x, "images_per_second", kind), "images per second")


def sparsity(rows: Sequence[Row]) -> Chart:
    """Throughput against the density of spikes, for each kind of synapse."""
    chosen = [{**r, "density": 100 * r["density"]} for r in _of(rows, "seconds", "sparsity")]
    series = _lines(chosen, "density", "images_per_second", lambda r: r["synapses"], plain=True)
    title = "784-1000-1000-10: training throughput against spike density"
    return Chart(title, "neurons that fire at each step (%)", series, "images per second")


def accuracy(rows: Sequence[Row]) -> Chart:
    """Accuracy against population for each number of steps, as the mean over seeds."""
    scored = _of(rows, "accuracy", "accuracy")
    runs = _grouped(scored, lambda row: (row["machine"], _training(row), row["population"]))
    means = [
        {**seeds[0], "accuracy": 100 * sum(row["accuracy"] for row in seeds) / len(seeds)}
        for seeds in runs.values()
    ]
    series = _lines(means, "population", "accuracy", _training, plain=True)
    xlabel = _SWEEPS["population"][2]
    return Chart("DSNN: accuracy against population", xlabel, series, "accuracy (%)", ylog=False)


def _training(row: Row) -> str:
    held_out = (
        "" if math.isnan(row["validation"]) else ", validation at lr {lr:g}, decay {weight_decay:g}"
    )
    return ("{data}, T={steps:g}, {epochs:g} epochs" + held_out).format(**row)


def _of(rows: Iterable[Row], column: str, *experiments: str) -> list[Row]:
    return [r for r in rows if r["experiment"] in experiments and not math.isnan(r[column])]


def _fast(row: Row) -> bool:
    return row["protocol"] == "fast"


def _work(row: Row) -> str:
    if row["origin"] != "measured":
        return row["origin"] + (", fast protocol" if _fast(row) else "")
    return "measured, " + ("fast protocol (less work)" if _fast(row) else "paper's protocol")


def _hover(row: Row, value: float) -> str:
    details = [f"{n.replace('_', ' ')}: {shown(n, row[n])}" for n in _HOVER if shown(n, row[n])]
    return "\n".join([f"{row['machine']}: {shown('watts', value)}", _work(row), *details])


def _grouped(rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _placed(rows: Iterable[Row], kind: Callable[[Row], str]) -> list[Row]:
    """The last row of each `name`, with its `place`. The fast protocol goes below the rest."""
    last = {}
    for row in sorted(rows, key=_fast):
        modelled = "modelled" * (row["origin"] == "modelled")
        fast = "fast (less work)" * _fast(row)
        name = ", ".join(filter(None, (row["machine"], kind(row), modelled, fast)))
        last[name, row["origin"]] = {**row, "name": name}
    return [{**row, "place": place} for place, row in enumerate(last.values())]


def _bars(
    title: str, unit: str, rows: Iterable[Row], column: str, kind: Callable[[Row], str]
) -> Chart:
    placed = _placed(rows, kind)
    series = []
    for label, group in _grouped(placed, _work).items():
        origin, fast, values = group[0]["origin"], _fast(group[0]), [row[column] for row in group]
        hue = GREEN if fast and origin == "measured" else _HUES[origin]
        hover = [_hover(row, row[column]) for row in group]
        bars = Series(label, origin, fast, hue, values, [row["place"] for row in group], hover)
        bars.texts, bars.error = [shown(column, v) for v in values], _errors(group, column)
        series.append(bars)
    return Chart(title, unit, series, rows=[row["name"] for row in placed])


def _errors(rows: Sequence[Row], column: str) -> list[float] | None:
    return [row[column + "_std"] for row in rows] if column == "images_per_second" else None


def _devices(rows: Sequence[Row], network: str, metric: str) -> Chart:
    column, experiments = METRICS[metric]
    ours = [row for row in rows if row["network"] == network]
    chosen, notes = _of(ours, column, *experiments), []
    if metric == "TFLOPS":  # crediting the fast protocol with work that it skips would mislead
        chosen = [{**r, column: r["executed_tflops"]} if _fast(r) else r for r in chosen]
        notes = [
            "One fused multiply-add is one. The fast protocol is credited only with what it "
            "executes. Modelled: the published images per second times our count of operations."
        ]
    if metric == "images per joule":
        unread = [r for r in ours if r["experiment"] == "power" and math.isnan(r[column])]
        notes = list(dict.fromkeys(f"{r['machine']}: {r['note']}." for r in unread))
    bars = _bars(f"{network}: training, in {metric}", metric, chosen, column, lambda row: "")
    bars.notes = notes
    return bars


def _time_split(rows: Iterable[Row], network: str) -> Chart:
    placed = _placed(rows, lambda row: "")
    series = []
    for (origin, fast), group in _grouped(placed, lambda r: (r["origin"], _fast(r))).items():
        shares = [100 * row["neuron_seconds"] / row["seconds"] for row in group]
        places, tail = [row["place"] for row in group], f"{origin}{', fast protocol' * fast}"
        for part, hue, x in (("neuron", SKY, shares), ("synapse", GREY, [100 - s for s in shares])):
            hover = [_hover(row, value) for row, value in zip(group, x)]
            series.append(Series(f"{part}s: {tail}", origin, fast, hue, x, places, hover))
        series[-1].start = shares
        series[-1].texts = [f"{1000 * row['seconds']:,.0f} ms" for row in group]
    title = f"{network}: time in neurons, and in synapses with pooling, loss and update"
    return Chart(
        title, "share of a training step (%)", series, rows=[row["name"] for row in placed]
    )


def _lines(
    rows: Iterable[Row], x: str, y: str, kind: Callable[[Row], str] | None, plain: bool = False
) -> list[Series]:
    """A line for each machine, `kind` and protocol. `plain` lines leave the protocol out."""

    def name(row: Row) -> str:
        return ", ".join(filter(None, (row["machine"], kind(row) if kind else "")))

    rows = [row for row in rows if not math.isnan(row[x])]
    hues = {label: color(number) for number, label in enumerate(_grouped(rows, name))}
    series = []
    for label, group in _grouped(
        rows, lambda row: f"{name(row)}: {row['origin'] if plain else _work(row)}"
    ).items():
        points = [row for _, row in sorted({row[x]: row for row in group}.items())]
        first, xs, ys = points[0], [r[x] for r in points], [r[y] for r in points]
        hover, fast = [_hover(row, row[y]) for row in points], _fast(first) and not plain
        line = Series(label, first["origin"], fast, hues[name(first)], xs, ys, hover)
        line.error = _errors(points, y)
        series.append(line)
    return series
