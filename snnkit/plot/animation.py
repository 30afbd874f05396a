"""Spikes as a film. Pillow writes it as a GIF, so it needs no ffmpeg."""

from __future__ import annotations

import io
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from snnkit import _checks, _files
from snnkit.network import as_shape
from snnkit.plot import sources, svg
from snnkit.plot.activity import tiled
from snnkit.plot.marks import Image, Panel
from snnkit.plot.style import defaults
from snnkit.plot.view import draw

_MOST_FRAMES = 100  # longer runs show the mean of several steps in each frame
_FAST_OCTREE = 2  # the quickest of Pillow's ways to choose a palette


@dataclass(eq=False, repr=False)
class Animation:
    """What `animate` returns. A notebook shows it; `ax` is what it draws on."""

    ax: Axes
    frames: np.ndarray
    titles: list[str]
    fps: float

    def gif(self) -> bytes:
        """The film, as the bytes of a GIF file."""
        figure, canvas, image = self.ax.figure.figure, self.ax.figure.canvas, self.ax.images[-1]
        # The user may have written a title of their own over ours, which then stays.
        ours = (text for text in self.ax.findobj(Text) if text.get_text() == self.titles[0])
        title, pictures = next(ours, Text(visible=False)), []
        try:
            film = FigureCanvasAgg(figure)
            title.set_alpha(0)
            image.set_visible(False)
            film.draw()  # the axes are drawn once, and each frame is put on top
            background = film.copy_from_bbox(figure.bbox)
            for frame, words in zip(self.frames, self.titles):
                film.restore_region(background)
                image.set(data=frame, visible=True)
                title.set(text=words, alpha=1)
                self.ax.draw_artist(image)
                self.ax.draw_artist(title)
                picture = PIL.Image.fromarray(np.array(film.buffer_rgba())).convert("RGB")
                pictures.append(picture.quantize(64, _FAST_OCTREE))
        finally:
            figure.set_canvas(canvas)
            image.set(data=self.frames[0], visible=True)
            title.set(text=self.titles[0], alpha=1)
        file, timing = io.BytesIO(), {"duration": max(round(1000 / self.fps), 20), "loop": 0}
        pictures[0].save(file, "gif", save_all=True, append_images=pictures[1:], **timing)
        return file.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the film to a file that ends in .gif."""
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(f"An animation is saved as a GIF, so end {str(path)!r} in .gif.")
        with _files.replacing(path) as draft:
            draft.write_bytes(self.gif())

    def _repr_html_(self) -> str:
        return f'<img alt="Spikes, step by step" src="{svg.data_url(self.gif(), "gif")}">'


def animate(
    source: sources.Source,
    *,
    sample: int = 0,
    layer: str | int | None = None,
    shape: Sequence[int] | None = None,
    fps: float = 10,
    ax: Axes | None = None,
) -> Animation:
    """One sample's spikes, step by step, from a `Trace` or a tensor `[T, N]` or `[T, B, ...]`.

    Images keep their shape, with channels side by side. Flat layers fill a square, or `shape`.

    >>> digit = sk.datasets.load("digits").train[:1][0]
    >>> animate(sk.encode.rate(digit, steps=5)).save("digit.gif")
    """
    fps, spikes = _checks.positive("fps", fps), sources.spikes(source, layer)
    flat = sources.one_sample(spikes, sample)
    sizes = tuple(spikes.shape[2:]) if shape is None else as_shape("shape", shape)
    if shape is not None and math.prod(sizes) != flat.shape[1]:
        neurons = sources.counted(flat.shape[1], "neuron")
        raise ValueError(f"shape must hold this layer's {neurons}, got {sizes}.")

    stride = math.ceil(len(flat) / _MOST_FRAMES)
    spans = [(first, min(first + stride, len(flat))) for first in range(0, len(flat), stride)]
    frames = np.stack([tiled(flat[a:b].mean(0), sizes) for a, b in spans])
    titles = [f"step {a}" if b == a + 1 else f"steps {a} to {b - 1}" for a, b in spans]
    image = Image(frames[0], low=min(np.nanmin(frames), 0), high=np.nanmax(frames))
    flipped = (frames.shape[1] - 0.5, -0.5)
    panel = Panel([image], titles[0], "column", "row", ylim=flipped, square=True)
    if ax is None:
        with defaults({"figure.figsize": (4, 4), "figure.dpi": 90}):
            ax = Figure(layout="constrained").subplots()  # pyplot would show the first frame too
    return Animation(draw(panel, ax=ax), frames, titles, fps)
