"""Draw the pictures that stand in for a lesson's widgets in static viewers."""

from __future__ import annotations

import io
from pathlib import Path

from PIL import Image

from snnkit.course import notebooks, source
from snnkit.widgets.base import Widget

_WIDTH = 820  # pixels


def redraw(lesson: str) -> list[Path]:
    """Run the solution up to its last widget, and save each widget's view. Return the files."""
    notebook = notebooks.build(lesson, "solution")
    cells, files = notebook.cells, []
    while cells and "picture" not in cells[-1].metadata:
        cells.pop()
    for cell in cells:
        if "picture" in cell.metadata:
            files.append(source.picture(cell.metadata.picture))
            widget = cell.source.splitlines()[-1]  # a widget cell ends with the widget's name
            cell.source += f"\nfrom {__name__} import save\nsave({widget}, {str(files[-1])!r})"
    if files:
        notebooks.run(notebook, lesson)
    return files


def save(widget: Widget, path: str) -> None:
    """Save a widget's view with few colours, which keeps the notebooks small."""
    figure, png = widget.figure(), io.BytesIO()
    figure.savefig(png, format="png", dpi=_WIDTH / figure.get_figwidth(), facecolor="white")
    image = Image.open(png).convert("RGB")
    image.quantize(128, method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
