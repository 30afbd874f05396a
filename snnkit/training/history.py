"""The record of a training run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from snnkit import _checks

if TYPE_CHECKING:
    import pandas as pd

RATE = "firing_rate."


@dataclass(repr=False)
class History:
    """What training measured: a row for each step in `steps`, and each finished epoch in `epochs`.

    A row has `step`, `epoch`, `samples`, `loss`, `accuracy`, `lr`, `images_per_second` and one
    `firing_rate.<path>` for each spiking layer. With validation data, an epoch's row also has
    `validation_loss` and `validation_accuracy`.
    """

    steps: list[dict[str, float]] = field(default_factory=list)
    epochs: list[dict[str, float]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    interrupted: bool = False

    @property
    def loss(self) -> list[float]:
        """Each step's training loss."""
        return [row["loss"] for row in self.steps]

    @property
    def accuracy(self) -> list[float]:
        """Each step's accuracy on its training batch."""
        return [row["accuracy"] for row in self.steps]

    @property
    def images_per_second(self) -> list[float]:
        """Each step's throughput, from fetching the batch to updating the weights."""
        return [row["images_per_second"] for row in self.steps]

    @property
    def firing_rates(self) -> dict[str, list[float]]:
        """Each spiking layer's spikes per neuron and time step, at each training step."""
        return {
            column[len(RATE) :]: [row.get(column, float("nan")) for row in self.steps]
            for column in (self.steps[0] if self.steps else ())
            if column.startswith(RATE)
        }

    def to_frame(self, per: str = "step") -> pd.DataFrame:
        """A pandas table with one row per "step" or per "epoch"."""
        import pandas as pd

        _checks.one_of("per", per, ("step", "epoch"))
        rows = self.steps if per == "step" else self.epochs
        columns = ["step", "epoch", "samples", "loss", "accuracy", "lr", "images_per_second"]
        return pd.DataFrame(rows, columns=None if rows else columns)

    def __repr__(self) -> str:
        parts = [f"{len(self.steps)} steps", f"{len(self.epochs)} epochs"]
        parts += [describe(row) for row in (self.epochs or self.steps)[-1:]]
        return f"History({', '.join(parts + ['interrupted'] * self.interrupted)})"


def summarise(rows: list[dict[str, float]]) -> dict[str, float]:
    """One row for several: means over their samples, and the last step, epoch and lr."""
    samples = sum(row["samples"] for row in rows)
    summary = dict(rows[-1], samples=samples)
    for column in summary:
        if column in ("loss", "accuracy") or column.startswith(RATE):
            summary[column] = sum(row.get(column, 0) * row["samples"] for row in rows) / samples
    seconds = sum(row["samples"] / row["images_per_second"] for row in rows)
    return dict(summary, images_per_second=samples / seconds)


def describe(row: dict[str, float]) -> str:
    """A row in a few words."""
    parts = [f"loss {row['loss']:.3f}", f"accuracy {row['accuracy']:.1%}"]
    if "validation_accuracy" in row:
        parts.append(f"validation {row['validation_accuracy']:.1%}")
    rates = [f"{value:.0%}" for column, value in row.items() if column.startswith(RATE)]
    if rates:
        parts.append(f"firing {'/'.join(rates)}")
    return ", ".join([*parts, f"{row['images_per_second']:,.0f} images/s"])
