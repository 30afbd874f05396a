"""An `Image` as rectangles, so that it stays sharp and editable in SVG and PDF."""

from __future__ import annotations

import math
from typing import Callable, Iterator, Tuple

import numpy as np
import torch
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgba
from matplotlib.image import AxesImage
from matplotlib.path import Path
from torch.nn import functional as F

from snnkit.plot.marks import Image

Rgba = Tuple[float, float, float, float]
_MOST_CELLS = 25_000  # more would make a file of many megabytes
_SHADES = 64


def averaged(values: np.ndarray, cell: tuple[int, int]) -> np.ndarray:
    """The mean of each block of `cell` rows and columns."""
    return F.avg_pool2d(torch.from_numpy(values.copy())[None], cell, ceil_mode=True)[0].numpy()


def colormap(image: Image, resolve: Callable[[str], str]) -> Colormap:
    """The image's colour key, with each colour passed through `resolve`."""
    stops = [(at, to_rgba(resolve(hue), alpha)) for at, hue, alpha in image.ramp()]
    return LinearSegmentedColormap.from_list("", stops)


def shades(values: np.ndarray) -> np.ndarray:
    """Values from 0 to 1, rounded to a few shades, in not many more than `_MOST_CELLS` cells."""
    block = math.ceil(math.sqrt(values.size / _MOST_CELLS))
    return np.round(averaged(np.clip(values, 0, 1), (block, block)) * _SHADES) / _SHADES


def runs(grid: np.ndarray, colors: Colormap) -> Iterator[tuple[Rgba, np.ndarray]]:
    """Each colour that shows, with (row, first column, length) for every run of cells in it."""
    row, first = np.nonzero(np.diff(grid, prepend=np.nan))
    found = np.stack([row, first, np.diff(row * grid.shape[1] + first, append=grid.size)], 1)
    starts = grid[row, first]
    for shade in np.unique(starts[~np.isnan(starts)]):
        if colors(float(shade))[3] > 0.005:
            yield colors(float(shade)), found[starts == shade]


class VectorImage(AxesImage):
    """A matplotlib image that is drawn as rectangles in a vector file, and as usual elsewhere."""

    def draw(self, renderer: RendererBase) -> None:
        if not isinstance(renderer, MixedModeRenderer) or not self.get_visible():
            return super().draw(renderer)
        grid = shades(np.ma.filled(self.norm(np.ma.asarray(self.get_array())), np.nan))
        left, right, bottom, top = self.get_extent()
        cell = np.array([right - left, top - bottom]) / grid.shape[::-1]
        context = renderer.new_gc()
        context.set_linewidth(0)
        context.set_clip_rectangle(self.axes.bbox)
        for color, found in runs(grid, self.cmap):
            y, x, length = found.T
            corners = np.array([[x, x, x + length, x + length], [y, y + 1, y + 1, y]]).T
            path = Path.make_compound_path_from_polys(corners * cell + (left, bottom))
            renderer.draw_path(context, path, self.axes.transData, color)
        context.restore()
