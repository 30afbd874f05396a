"""Hand a panel to the library that the caller asked for."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

from snnkit.plot import static
from snnkit.plot.marks import Panel
from snnkit.plot.style import subplots


def draw(panel: Panel, ax: Any = None, interactive: bool = False) -> Any:
    """Draw on `ax`, or on new axes, and return them; or return a plotly figure if `interactive`."""
    if interactive:
        if ax is not None:
            raise ValueError(
                "interactive=True makes a plotly figure, which cannot go on matplotlib's ax=. "
                "Leave out one of the two."
            )
        from snnkit.plot.interactive import figure

        return figure(panel)
    if ax is None:
        ax = (subplots(figsize=(5.6, 4.8)) if panel.square else subplots())[1]
    if not isinstance(ax, Axes):
        raise TypeError(
            f"ax must be one matplotlib Axes, got {type(ax).__name__}. "
            "From subplots(1, 2), pass axes[0] or axes[1]."
        )
    return static.on_axes(panel, ax)
