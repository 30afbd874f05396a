"""An experiment's table cut down to what a reader needs."""

from __future__ import annotations

import pandas as pd

from snnkit.bench.table import COLUMNS, FilePath, as_table, finished, merge, published, recorded

LEGEND = (
    'Protocol "paper" is a loop over steps with dense products: equal work with the published '
    "figures.\n"
    'Protocol "fast" skips repeated and silent inputs, so it does less work for each image.'
)
_SETTINGS = (  # those that get a column if they vary
    "neuron", "steps", "batch_size", "precision", "synapses", "density", "capacity", "data",
    "epochs", "lr", "weight_decay", "validation", "seed", "threads",
)  # fmt: skip
_SPEED = ("images_per_second", "images_per_second_std")
_RESULTS = {
    "flops": ("nominal_ops", "executed_ops", "tflops", "executed_tflops"),
    "dynamics": ("seconds", "neuron_seconds", "synapse_seconds"),
    "accuracy": ("accuracy", "silent", "tied", "images_per_second"),
    "power": ("images_per_second", "watts", "images_per_joule"),
    "sparsity": (*_SPEED, "firing_rate", "dropped"),
}
_HEADINGS = {"images_per_second": "images/s", "images_per_second_std": "sd"}
_SHARES = ("density", "firing_rate", "dropped", "accuracy", "silent", "tied")


def beside_published(rows: pd.DataFrame) -> pd.DataFrame:
    """One experiment's rows, after the paper's rows for the same experiment."""
    experiment, paper = rows["experiment"].iloc[0], published()
    same = paper["experiment"] == ("baseline" if experiment == "power" else experiment)
    return merge([paper[same].assign(experiment=experiment), rows])


def summarize(rows: pd.DataFrame) -> pd.DataFrame:
    """The settings that vary among one experiment's rows, and its results, as text."""
    experiment, ours = rows["experiment"].iloc[0], rows[rows["origin"] != "published"]
    kind = "architecture" if experiment in ("width", "population", "accuracy") else "network"
    varying = [name for name in _SETTINGS if ours[name].nunique(dropna=False) > 1]
    results = [name for name in _RESULTS.get(experiment, _SPEED) if rows[name].notna().any()]
    failed = ["status"] if (ours["status"] != "ok").any() else []
    names = dict.fromkeys(["origin", "device", "protocol", kind, *varying, *results, *failed])
    text = pd.DataFrame({name: [format_value(name, v) for v in rows[name]] for name in names})
    return text.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))


def format_value(name: str, value: str | float) -> str:
    """A value of the column `name`, in few characters."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    if name in _SHARES:
        return f"{value:.1%}"
    return f"{value:,.0f}" if COLUMNS[name] is int or abs(value) >= 1000 else f"{value:.3g}"


def notes(rows: pd.DataFrame) -> list[str]:
    """Each distinct note, after the devices that it is about."""
    noted = rows[rows["note"] != ""].groupby("note", sort=False)["device"]
    return [f"{', '.join(devices.unique())}: {note}" for note, devices in noted]


def as_text(rows: pd.DataFrame) -> str:
    """One experiment's results beside the published ones."""
    table = summarize(beside_published(rows)).to_string(index=False)
    return "\n".join([rows["experiment"].iloc[0], table, *notes(rows)])


def grid(table: pd.DataFrame | FilePath | None = None) -> pd.DataFrame:
    """One row for each steps and population of an `accuracy` table: by default, the recorded one.

    It has `accuracy`, `silent` and `tied` as means over `seeds`, `accuracy_min`, `accuracy_max`,
    and `images_per_second`, which comes from the table's `population` rows where they match.

    >>> int(grid().set_index(["steps", "population"]).loc[(1, 50), "seeds"])
    3
    """
    rows = finished(recorded() if table is None else as_table(table))
    runs = accuracy_runs(rows)
    cells = runs.groupby(["steps", "population"]).agg(
        seeds=("accuracy", "size"),
        accuracy=("accuracy", "mean"),
        accuracy_min=("accuracy", "min"),
        accuracy_max=("accuracy", "max"),
        silent=("silent", "mean"),
        tied=("tied", "mean"),
        images_per_second=("images_per_second", "mean"),
    )
    timings = rows[rows["experiment"] == "population"]
    for name in ("origin", "device", "protocol", "network", "width", "precision", "data"):
        timings = timings[timings[name].isin(runs[name])]
    speeds = timings.groupby(["steps", "population"])["images_per_second"].last()
    cells["images_per_second"] = speeds.reindex(cells.index).fillna(cells["images_per_second"])
    return cells.reset_index().astype({"steps": int, "population": int})


def accuracy_runs(table: pd.DataFrame) -> pd.DataFrame:
    """The table's accuracy runs, which must differ only in steps, population and seed."""
    runs = finished(table).query("experiment == 'accuracy' and origin == 'measured'")
    if runs.empty:
        raise ValueError(
            "This table has no measured accuracy. Make one with bench.accuracy(quick=True)."
        )
    shared = ["data", "device", "protocol", "width", "epochs", "validation"]
    unlike = runs[shared].nunique(dropna=False)
    within_cells = runs.groupby(["steps", "population"])[["lr", "weight_decay"]].nunique().max()
    for name, count in (*unlike.items(), *within_cells.items()):
        if count > 1:
            raise ValueError(
                f"These runs differ in {name} ({', '.join(map(str, runs[name].unique()))}), so "
                f"they make no one grid. Choose among them with table[table[{name!r}] == ...]."
            )
    return runs
