"""Plots of traces, histories and plain tensors. See `docs/workbench.md`."""

# ruff: noqa: F401
from snnkit.plot import panels
from snnkit.plot.animation import animate
from snnkit.plot.benchmarks import report, throughput
from snnkit.plot.style import subplots
from snnkit.plot.view import as_plot as _as_plot

confusion = _as_plot(panels.confusion)
cost = _as_plot(panels.cost)
firing_rates = _as_plot(panels.firing_rates)
history = _as_plot(panels.history)
membrane = _as_plot(panels.membrane)
prediction = _as_plot(panels.prediction)
raster = _as_plot(panels.raster)
surrogates = _as_plot(panels.surrogates)
votes = _as_plot(panels.votes)

__all__ = ["panels", *(k for k, it in list(globals().items()) if callable(it) and k[0] != "_")]
