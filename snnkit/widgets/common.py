"""Pieces that several widgets use."""

from __future__ import annotations

import functools
import statistics
import warnings

from torch import Tensor, nn

from snnkit import datasets
from snnkit.analysis.stepping import is_built_in
from snnkit.plot.animation import tiled
from snnkit.plot.marks import Image, Panel, array
from snnkit.plot.style import BLUE
from snnkit.training import Trainer, TrainingWarning


@functools.lru_cache(maxsize=None)
def digits() -> datasets.Data:
    """The shipped digits, loaded once however many widgets are open."""
    return datasets.load("digits")


def fields_to_draw(neuron: nn.Module) -> list[str] | None:
    """The state fields to draw: a CubaLIF's membrane and current, or None for the default."""
    return ["membrane", "current"] if is_built_in(neuron) and hasattr(neuron, "alpha") else None


def image_panel(x: Tensor, title: str, color: str = BLUE, high: float | None = None) -> Panel:
    """One sample as an image, with its channels side by side."""
    grid = tiled(array(x), x.shape)
    image = Image(grid, color, low=min(float(x.min()), 0), high=high)
    return Panel([image], title, ylim=(len(grid) - 0.5, -0.5), xticks={}, yticks={}, square=True)


def image_code(name: str) -> str:
    """The code that draws the sample `name` as `image_panel` does."""
    return f"plt.matshow(tiled({name}.float().numpy(), {name}.shape))"


def step_without_warnings(trainer: Trainer) -> None:
    """Train on one batch. A widget shows the history's warnings itself."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrainingWarning)
        trainer.step()


def recent_mean(rows: list[dict[str, float]], column: str) -> str:
    """The mean of a history's last ten rows, which is steadier to read than the very last."""
    mean = statistics.fmean(row[column] for row in rows[-10:])
    return format(mean, {"accuracy": ".0%", "images_per_second": ",.0f"}.get(column, "#.3g"))
