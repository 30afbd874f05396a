"""`snnkit bench`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
import inspect
import sys
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

import torch
import typer
from typer import Argument, Option

from snnkit import _checks

_TABLE, _PAGE = "snnkit-bench.csv", "snnkit-bench.html"
_NAMES = (
    "flops, baseline, batch, width, neurons, dynamics, precision, population, accuracy, power, "
    "sparsity, all, or report."
)
# Checked before the first experiment starts, since `all` takes long to reach the last.
_LIMITS = {
    "seconds": (1e-6, 3600),
    "threads": (1, 1024),
    "seed": (0, 10**15),
    "seeds": (1, 1000),
    "epochs": (1, 10_000),
    "lr": (1e-30, 1000),
    "weight_decay": (0, 1000),
    "validation": (0.001, 0.999),
}
_KEYWORDS = {"cell": "cells", "untimed": "timed", "protocol": "protocols", "network": "networks"}


def bench(
    context: typer.Context,
    experiment: str = Argument(..., metavar="NAME", help=_NAMES),
    files: Optional[List[Path]] = Argument(None, help="For report: the tables to merge."),
    quick: bool = Option(False, "--quick", help="Fewer points and repeats, on the shipped digits."),
    out: Optional[Path] = Option(
        None, help=f"The table to add to, or the page. [default: {_TABLE}, or {_PAGE}]"
    ),
    device: Optional[str] = Option(None, help="cpu, cuda, mps or ipu. [default: cpu]"),
    name: Optional[str] = Option(None, help="A label for this machine. [default: its processor]"),
    protocol: Optional[str] = Option(None, help="paper (equal work) or fast. [default: both]"),
    network: Optional[str] = Option(None, help="dsnn or csnn. [default: both]"),
    data: Optional[str] = Option(None, help="A data set in place of MNIST and CIFAR-10."),
    root: Optional[str] = Option(None, help="Where data sets are kept, if not in DATASETS_DIR."),
    seconds: Optional[float] = Option(None, help="Time for each point. [default: 2; quick: 0.2]"),
    threads: Optional[int] = Option(None, help="CPU threads. [default: torch's choice]"),
    seed: Optional[int] = Option(None, help="Fixes weights and sample order. [default: 0]"),
    cell: Optional[List[str]] = Option(
        None, help="accuracy, population: STEPSxNEURONS a class, such as 1x50. Repeatable."
    ),
    seeds: Optional[int] = Option(None, help="accuracy: how many seeds. [default: 3; quick: 1]"),
    epochs: Optional[int] = Option(None, help="accuracy: epochs. [default: 5; quick: 2]"),
    lr: Optional[float] = Option(None, help="accuracy: the first learning rate."),
    weight_decay: Optional[float] = Option(None, help="accuracy: AdamW's weight decay."),
    validation: Optional[float] = Option(None, help="accuracy: score this held-out share instead."),
    untimed: bool = Option(False, "--untimed", help="accuracy: record no speed (a busy machine)."),
    decimal: Optional[str] = Option(None, help="report: . or , where a table is ambiguous."),
) -> None:
    """Rerun the papers' experiments, or merge tables into one page: report FILES..."""
    from snnkit.bench.experiments import EXPERIMENTS
    from snnkit.bench.points import Sweep

    experiment = _checks.one_of("NAME", experiment.lower(), [*EXPERIMENTS, "all", "report"])
    if files and experiment != "report":
        raise ValueError(f"{experiment} takes no files, got {files[0]}. Name the table with --out.")
    takes = {  # the keywords of each experiment to run
        key: {*inspect.signature(function).parameters, *inspect.signature(Sweep).parameters}
        for key, function in EXPERIMENTS.items()
        if experiment in (key, "all")
    }
    known = {"threads"}.union(*takes.values()) if takes else {"decimal"}
    options = {}
    for key, value in context.params.items():
        if key in ("experiment", "files", "out") or value in (None, ()) or value is False:
            continue
        flag, keyword = "--" + key.replace("_", "-"), _KEYWORDS.get(key, key)
        if keyword not in known:
            raise ValueError(f"{flag} does not apply to {experiment}. Leave it out.")
        options[keyword] = _within(flag, value, *_LIMITS[key]) if key in _LIMITS else value
    if experiment == "report":
        return _report(files or [Path(_TABLE)], out or Path(_PAGE), decimal)

    first = seed or 0
    options["seeds"] = None if seeds is None else range(first, first + seeds)
    options.update(cells=[_cell(text) for text in cell] if cell else None, timed=not untimed)
    if threads:
        torch.set_num_threads(threads)
    own = {key: {k: v for k, v in options.items() if k in takes[key]} for key in takes}
    _measure(own, out or Path(_TABLE))


def _within(flag: str, value: Any, least: float, most: float) -> Any:
    if not least <= value <= most:
        raise ValueError(f"{flag} must be from {least:,} to {most:,}, got {value}.")
    return value


def _cell(text: str) -> Tuple[int, ...]:
    numbers = text.lower().split("x")
    if len(numbers) != 2 or not all(map(str.isdecimal, numbers)):
        raise ValueError(f"--cell is steps x neurons per class, such as 1x50; got {text!r}.")
    return tuple(_within("Each number in --cell", int(n), 1, 10_000) for n in numbers)


def _measure(experiments: Dict[str, Dict[str, Any]], out: Path) -> None:
    from snnkit.bench import run
    from snnkit.bench.summary import LEGEND, as_text

    try:
        for experiment, options in experiments.items():
            print(as_text(run(experiment, out=out, **options)), end="\n\n", flush=True)
    except KeyboardInterrupt:
        print(f"\nInterrupted. The same command goes on from what is in {out}.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(LEGEND)
    print(f"The table is {out}. Points already in it were not measured again.")
    print("`snnkit bench report` draws it beside the published figures.")


def _report(files: List[Path], out: Path, decimal: Optional[str]) -> None:
    from snnkit.bench.table import merge_files, read
    from snnkit.plot import report

    # Windows shells leave *.csv for the program to expand.
    paths = [
        match
        for path in files
        for match in ([] if path.exists() else sorted(path.parent.glob(path.name))) or [path]
    ]
    table = merge_files({path: read(path, decimal=decimal) for path in paths})
    report(table, out)
    devices = table["device"].nunique()
    print(f"Wrote {out}: {len(table)} rows from {devices} device{'' if devices == 1 else 's'}.")
