"""What neurons do over time: membranes, spike rasters and firing rates."""

from __future__ import annotations

import math
from typing import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from snnkit.neurons import Trace
from snnkit.plot import sources
from snnkit.plot.marks import Bars, Dots, Image, Line, Mark, Panel, Rule, array, averaged
from snnkit.plot.sources import Source
from snnkit.plot.style import BLUE, INK, ORANGE, color
from snnkit.training import History

_MOST_LINES = 7  # neurons; more become a heat map
_MOST_ROWS, _MOST_COLUMNS = 200, 500  # of a picture; more are averaged, so that none is skipped
_MOST_SPIKES = 20_000  # that each get a tick; more become a heat map


def membrane(
    source: Source | Mapping[str, Source],
    *,
    sample: int = 0,
    neurons: int | Sequence[int] | Tensor | None = None,
    layer: str | int | None = None,
    threshold: float | Tensor | None = None,
    fields: str | Sequence[str] | None = None,
) -> Panel:
    """Membranes over time, with their spikes. More than seven neurons become a heat map.

    Args:
        source: a `Trace`, a tensor `[T]`, `[T, N]` or `[T, B, ...]`, or {label: either}.
        neurons: which to draw, counted through the flattened layer. By default, all; or the first
            two of a wide layer with several fields.
        layer: a path in a network's `trace.layers`. By default, the last.
        threshold: where to draw the threshold.
        fields: which state fields to draw. By default the membrane, and whatever else a neuron
            of your own keeps.

    >>> trace = sk.CubaLIF(0.7, 0.9).run(torch.rand(40, 1, 1) / 4)
    >>> sk.plot.membrane(trace, threshold=1, fields=["membrane", "current"]).get_xlabel()
    'time step'
    """
    marks: list[Mark] = []
    shown, drawn, longest = [], 0, 0
    for label, each in sources.labelled(source).items():
        trace = sources.layer_of(each, layer)
        series, fired = _per_neuron(trace, fields, sample)
        steps, width = next(iter(series.values())).shape
        chosen, longest = _chosen(neurons, width), max(longest, steps)
        if neurons is None and width > _MOST_LINES and len(series) > 1:
            chosen = [0, 1]  # a heat map has room for only one field
        if len(chosen) > _MOST_LINES and not label and len(series) == 1:
            name = next(iter(series))
            return heat_map(series[name][:, chosen], name)
        if len(chosen) > _MOST_LINES:
            raise ValueError(
                f"{len(chosen)} neurons are too many to compare as lines. "
                f"Pick up to {_MOST_LINES}, as in neurons=[0, 1]."
            )
        shown += [name for name in series if name not in shown]
        for neuron in chosen:
            for n, (name, values) in enumerate(series.items()):
                parts = [label, f"neuron {neuron}" if chosen[1:] else ""]
                parts += [name] if len(series) > 1 else []
                y, hue, drawn = values[:, neuron], color(drawn), drawn + 1
                words = ", ".join(filter(None, parts))
                marks.append(Line(np.arange(steps), y, words, hue, dots=steps <= 50))
                if n == 0 and fired is not None and fired[:, neuron].any():
                    (times,) = fired[:, neuron].nonzero()
                    size = 9 if steps <= 500 else 3
                    marks.append(Dots(times, y[times], "spike", INK, hollow=True, size=size))
    if threshold is not None:
        levels = array(threshold).flatten()
        levels = levels[chosen] if len(levels) == width else levels
        marks.append(Rule(y=np.unique(levels), label="threshold"))
    ylabel = shown[0] if len(shown) == 1 else "state"
    return Panel(marks, xlabel="time step", ylabel=ylabel, xlim=(-0.5, longest - 0.5))


def state_fields(trace: Source, fields: str | Sequence[str] | None = None) -> dict[str, Tensor]:
    """The sequences that `membrane` draws, by name."""
    if not isinstance(trace, Trace):
        return {"membrane": sources.tensor(trace)}
    kept = trace.fields
    if fields is None:
        built_in = set(kept) <= {"membrane", "current", "spikes"} and "membrane" in kept
        fields = ["membrane"] if built_in else [name for name in kept if name != "spikes"]
    wanted = [fields] if isinstance(fields, str) else list(fields)
    if not set(wanted) <= set(kept):
        raise ValueError(f"fields must be among this trace's, {list(kept)}; got {wanted}.")
    return {name: kept[name] for name in wanted} or {"output": trace.output}


def _per_neuron(
    trace: Source, fields: str | Sequence[str] | None, sample: int
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The state fields and the spikes (or None) of one sample, each as `[T, N]`."""
    named = state_fields(trace, fields)
    if not isinstance(trace, Trace):
        return {"membrane": sources.one_sample(named["membrane"], sample)}, None

    def column(values: Tensor) -> np.ndarray:
        shared = values.dim() == 1  # a custom field may be one number for the whole batch
        values = values[..., None] if values.dim() == 2 else values
        return sources.one_sample(values, 0 if shared else sample)

    series = {name: column(values) for name, values in named.items()}
    fired = None if trace.spikes is None else column(trace.spikes)
    width = max(values.shape[1] for values in series.values())
    series = {
        name: np.broadcast_to(values, (len(values), width))
        for name, values in series.items()
        if values.shape[1] in (1, width)
    }
    return series, fired if fired is not None and fired.shape[1] == width else None


def _chosen(neurons: int | Sequence[int] | Tensor | None, width: int) -> list[int]:
    if neurons is None:
        return list(range(width))
    listed = np.atleast_1d(neurons.tolist() if isinstance(neurons, Tensor) else neurons).tolist()
    if not listed:
        raise ValueError("neurons is empty. Name at least one, as in neurons=[0].")
    return [sources.index("Each of neurons", neuron, width) for neuron in listed]


def heat_map(values: ArrayLike, scale: str = "") -> Panel:
    """`[T, N]` as a picture, whose colour key is named `scale`.

    >>> heat_map(torch.rand(25, 100), "membrane").ylim
    (-0.5, 99.5)
    """
    grid = sources.one_sample(sources.tensor(values), 0)
    return _over_time([_image(grid, scale, _MOST_ROWS, _MOST_COLUMNS)], *grid.shape)


def image(x: Tensor, title: str = "", color: str = INK, high: float | None = None) -> Panel:
    """One sample as an image, with its channels side by side. A flat one fills a square.

    >>> image(torch.rand(1, 28, 28), "Input").square
    True
    """
    grid = tiled(array(x), x.shape)
    pixels = Image(grid, color, low=min(float(x.min()), 0), high=high)
    return Panel([pixels], title, ylim=(len(grid) - 0.5, -0.5), xticks={}, yticks={}, square=True)


def tiled(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """One step of a layer as a flat picture: its channels in a grid, with NaN in the gaps."""
    tiles = values.reshape(-1, *shape[-2:]) if len(shape) > 1 else values.reshape(-1, 1, 1)
    count, height, width = tiles.shape
    gap, columns = int(len(shape) > 1), math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    padding = ((0, rows * columns - count), (0, gap), (0, gap))
    grid = np.pad(tiles, padding, constant_values=np.nan)
    grid = grid.reshape(rows, columns, height + gap, width + gap).swapaxes(1, 2)
    grid = grid.reshape(rows * (height + gap), columns * (width + gap))
    return grid[: len(grid) - gap, : grid.shape[1] - gap]


def _image(values: np.ndarray, scale: str, rows: int, columns: int) -> Image:
    """`[T, N]` in at most this many cells, with neighbours averaged if there are more."""
    cell = math.ceil(values.shape[1] / rows), math.ceil(len(values) / columns)
    grid = averaged(values.T, cell)
    return Image(grid, low=min(float(np.nan_to_num(grid).min()), 0), scale=scale, cell=cell)


def _over_time(marks: Sequence[Mark], steps: int, width: int) -> Panel:
    return Panel(marks, "", "time step", "neuron", (-0.5, steps - 0.5), (-0.5, width - 0.5))


def raster(
    source: Source, *, sample: int = 0, layer: str | int | None = None, key: bool = True
) -> Panel:
    """One sample's spikes, from a `Trace` or a tensor `[T]`, `[T, N]` or `[T, B, ...]`.

    Each spike is a tick, and negative ones are orange. More than 20,000 spikes, or values other
    than 0, 1 and -1, become shades, and `key` is whether these get a colour key.

    >>> sk.plot.raster(torch.rand(25, 100) < 0.1).get_ylabel()
    'neuron'
    """
    spikes = sources.one_sample(sources.spikes(source, layer), sample)
    steps, width = spikes.shape
    count = np.count_nonzero(spikes)
    if count > _MOST_SPIKES or count != np.count_nonzero(np.abs(spikes) == 1):
        fits = width <= _MOST_ROWS and steps <= _MOST_COLUMNS
        rows, columns = (width, steps) if fits else (100, 100)
        shades = _image(spikes, "spikes per step" if key else "", rows, columns)
        sizes = np.abs(np.nan_to_num(shades.values))
        if not fits and sizes.any():  # a few busy neurons must not fade all the others
            shades.high = float(np.quantile(sizes[sizes > 0], 0.95))
        return _over_time([shades], steps, width)

    if width <= 30:
        marker, size, thickness = "|", min(100 / width, 20), np.clip(300 / steps, 0.8, 2)
    else:  # rows are too close for upright ticks; level ones get thinner as they get crowded
        marker, size = "_", float(np.clip(200 / steps, 2.5, 10))
        thickness = np.clip(15_000 / (size * count + 1), 0.6, 2.5)
    ticks = []
    for sign, hue in ((1, BLUE), (-1, ORANGE)):
        t, n = (spikes == sign).nonzero()
        ticks.append(Dots(t, n, color=hue, marker=marker, size=size, thickness=round(thickness, 2)))
    return _over_time(ticks, steps, width)


def firing_rates(source: Source | History, *, layer: str | int | None = None) -> Panel:
    """How often neurons fire, for each spiking layer or for one.

    A `Trace` or a tensor `[T, B, ...]` gives a histogram over neurons, with the silent ones
    apart. A `History` gives each layer's mean rate over training.

    >>> trace = sk.models.dsnn(100).run(torch.rand(8, 1, 28, 28), steps=20)
    >>> sk.plot.firing_rates(trace).get_ylabel()
    'share of neurons'
    """
    marks: list[Mark] = []
    if isinstance(source, History):
        rates = source.firing_rates
        if layer is not None and str(layer) not in rates:
            raise ValueError(f"layer must be one of {list(rates)}; got {layer!r}.")
        updates = [row["step"] for row in source.steps]
        for number, (path, rate) in enumerate(rates.items()):
            if layer is None or path == str(layer):
                marks.append(Line(updates, rate, f"layer {path}", color(number)))
        return Panel(marks, xlabel="training step", ylabel="spikes per step")

    layers = source.layers if isinstance(source, Trace) and layer is None else {}
    firing = {f"layer {p}": t.spikes for p, t in layers.items() if t.spikes is not None}
    means = {}
    for label, spikes in (firing or {"": sources.spikes(source, layer)}).items():
        steps = sources.real_steps(spikes if spikes.dim() > 2 else spikes[:, None])
        means[label] = array(steps.float().abs().mean(0)).flatten()
    top = max(1.0, *(np.nanmax(mean) for mean in means.values()))
    bins = 20 if len(means) == 1 else 10
    edges, width = np.linspace(-top / bins, top, bins + 2), 0.9 * top / bins / len(means)
    for number, (label, mean) in enumerate(means.items()):
        # A rate of exactly 0.1 must not fall a bin short through rounding.
        rates = np.where(mean == 0, edges[0] / 2, np.minimum(mean + 1e-6, top))
        x = edges[:-1] + 0.05 * top / bins + (number + 0.5) * width
        shares = np.histogram(rates, edges)[0] / len(mean)
        marks.append(Bars(x, shares, label, color(number), width))
    ticks = {edges[0] / 2: "silent", **{top * n / 4: f"{top * n / 4:.3g}" for n in range(1, 5)}}
    xlabel = "firing rate (spikes per step)"
    return Panel(marks, "", xlabel, "share of neurons", (edges[0], top), xticks=ticks)
