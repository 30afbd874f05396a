"""Benchmark tables as one plotly figure, or as one page that opens offline."""

from __future__ import annotations

import html
import itertools
from typing import Iterator, Sequence

import pandas as pd
import plotly.graph_objects as go
import plotly.io
import plotly.offline

from snnkit import _checks
from snnkit.bench import summary
from snnkit.bench.points import NETWORKS
from snnkit.bench.table import FilePath, as_table
from snnkit.plot import comparisons, interactive
from snnkit.plot.comparisons import METRICS, VIEWS, Row
from snnkit.plot.marks import Panel
from snnkit.plot.sources import counted
from snnkit.plot.style import DARK_INK
from snnkit.plot.view import write_page

_SECTIONS = {  # each experiment's heading, and the view and metric that draw it
    "baseline": ("Baseline throughput", "devices", "images per second"),
    "flops": ("Operations per second", "devices", "TFLOPS"),
    "power": ("Power", "devices", "images per joule"),
    "batch": ("Batch size", "batch size", ""),
    "width": ("Width and channel depth", "width", ""),
    "neurons": ("Neuron models", "neurons", ""),
    "dynamics": ("Neurons against synapses", "neuron and synapse time", ""),
    "precision": ("Full against half precision", "precision", ""),
    "population": ("Population codes: throughput", "population", ""),
    "accuracy": ("Population codes: accuracy", "", ""),
    "sparsity": ("Sparse spikes", "", ""),
}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 2px 10px; text-align: left; border-bottom: 1px solid #8a8a8a55; }
.plotly-graph-div { margin-bottom: 2em; }
:is(.cartesianlayer, .infolayer) text { fill: currentColor !important; }
table { display: block; overflow-x: auto; } summary { cursor: pointer; } li { font-size: 13px; }
"""


def throughput(
    table: pd.DataFrame | FilePath | None = None,
    *,
    network: str = "DSNN",
    metric: str = "images per second",
    view: str = "devices",
    work: str = "both protocols",
) -> go.Figure:
    """The paper's IPU and GPUs beside a table from `snnkit.bench`, as a plotly figure with a menu.

    In every view, blue is published, orange measured, green measured with the fast protocol, and
    pink modelled. Settings that make the work unequal, such as the batch size, are in the labels.

    Args:
        table: your measurements, or their file. By default, those of `bench.recorded`.
        network: "DSNN" or "CSNN". This and the next two say where the menu starts.
        metric: "images per second", "images per joule" or "TFLOPS", for the view "devices".
        view: "devices", "batch size", "width", "neurons", "precision", "neuron and synapse time"
            or "population".
        work: "equal work" leaves out the fast protocol, which does less than the paper's.

    >>> [bars.name for bars in throughput(work="equal work").data if bars.visible]
    ['published', "measured, paper's protocol"]
    """
    _checks.one_of("network", network, NETWORKS)
    _checks.one_of("metric", metric, METRICS)
    start = f"{network}: {metric if _checks.one_of('view', view, VIEWS) == 'devices' else view}"
    rows = comparisons.with_published(table, work)
    choices = [("devices", name) for name in METRICS] + [(name, "") for name in VIEWS[1:]]
    menu = {}
    for name, (shown, measure) in itertools.product(NETWORKS, choices):
        label, panel = f"{name}: {measure or shown}", comparisons.chart(rows, shown, name, measure)
        if panel.marks or label == start:
            menu[label] = interactive.figure(panel)
            menu[label]["layout"]["margin"]["t"] += 40  # for the menu
            menu[label]["layout"]["height"] += 40
    data = [(label, trace) for label, figure in menu.items() for trace in figure["data"]]
    buttons = []
    for label, figure in menu.items():
        visible = {"visible": [owner == label for owner, _ in data]}
        buttons.append({"label": label, "method": "update", "args": [visible, figure["layout"]]})
    corner = {"x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "pad": {"b": 6}}
    look = {"bgcolor": "white", "font": {"color": DARK_INK, "size": 12}, **corner}
    dropdown = {"buttons": buttons, "active": list(menu).index(start), **look}
    return interactive.Chart(
        [{**trace, "visible": owner == start} for owner, trace in data],
        {**menu[start]["layout"], "updatemenus": [dropdown], "template": "none"},
    )


def chart_and_notes(
    table: pd.DataFrame | FilePath | None = None,
    *,
    network: str = "DSNN",
    metric: str = "images per second",
    view: str = "devices",
    work: str = "both protocols",
) -> tuple[Panel, list[str]]:
    """The chart that `plot.throughput` opens on as a panel, and what its reader should know.

    >>> chart_and_notes()[0].title
    'DSNN: training, in images per second'
    """
    rows = comparisons.with_published(table, work)
    chart = comparisons.chart(rows, view, network, metric)
    sweep = ["The paper plots this sweep without giving its values."]
    lines = comparisons.notes(rows, network, metric) if view == "devices" else sweep
    if any("fast protocol" in mark.label for mark in chart.marks):
        lines += summary.LEGEND.splitlines()
    return chart, lines


def report(table: pd.DataFrame | FilePath, path: FilePath) -> None:
    """Write a table from `snnkit.bench`, with the published figures, as one offline HTML page.

    >>> report(sk.bench.recorded("baseline"), "report.html")
    """
    write_page(path, "snnkit benchmarks", lambda: "\n".join(_report(as_table(table))))


def _report(table: pd.DataFrame) -> Iterator[str]:
    yield f"<style>{_STYLE}</style><script>{plotly.offline.get_plotlyjs()}</script>"
    yield "<h1>snnkit benchmarks</h1><p>Published figures are from Sun et al., <i>Intelligence"
    yield "Processing Units Accelerate Neuromorphic Learning</i>. Error bars are standard"
    yield f"deviations.</p><p>{html.escape(summary.LEGEND)}</p>"
    machines = table[["device", "origin", "threads", "versions"]].drop_duplicates()
    threads = [summary.format_value("threads", n) for n in machines["threads"]]
    yield machines.assign(threads=threads).to_html(index=False, border=0)
    rows, present = comparisons.with_published(table), list(table["experiment"].unique())
    for experiment in dict.fromkeys([*(name for name in _SECTIONS if name in present), *present]):
        yield from _section(experiment, table[table["experiment"] == experiment], rows)


def _section(experiment: str, own: pd.DataFrame, rows: Sequence[Row]) -> Iterator[str]:
    heading, view, metric = _SECTIONS.get(experiment, (experiment, "", ""))
    drawn = [comparisons.chart(rows, view, network, metric) for network in NETWORKS if view]
    if experiment in ("accuracy", "sparsity"):
        drawn = [getattr(comparisons, experiment)(rows)]
    yield f"<h2>{html.escape(heading)}</h2>"
    for figure in (interactive.figure(panel) for panel in drawn if panel.marks):
        options = {"include_plotlyjs": False, "full_html": False, "validate": False}
        height = figure["layout"]["height"]
        yield plotly.io.to_html(figure, {"displaylogo": False}, default_height=height, **options)
    notes = summary.notes(own) + comparisons.notes(rows, "", metric)
    yield "<ul>" + "".join(f"<li>{html.escape(note)}</li>" for note in notes) + "</ul>"
    digest = summary.summarize(summary.beside_published(own))
    table = digest.to_html(index=False, border=0)
    yield f"<details><summary>Table of {counted(len(digest), 'row')}</summary>{table}</details>"
