"""Each kind of mark as SVG. `x` and `y` are functions from values to pixels."""

from __future__ import annotations

import base64
import html
import io
import math

import numpy as np
import PIL.Image
from matplotlib.colors import to_rgb

from snnkit.plot.axis import Scale
from snnkit.plot.marks import Band, Boxes, Image, Line, Mark, Text
from snnkit.plot.style import GREY, INK, ORANGE

_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_DASHES = ' stroke-dasharray="6 4"'


def text(x: float, y: float, words: str, align: str = "center", more: str = "") -> str:
    """Words, centred on the height `y`. They stay text, whatever characters they hold."""
    place = f'x="{x:.1f}" y="{y + 4.5:.1f}" text-anchor="{_ANCHORS[align]}"'
    return f"<text {place}{more}>{html.escape(str(words))}</text>"


def _path(xs: np.ndarray, ys: np.ndarray) -> str:
    """The points joined up, with a gap wherever one is missing."""
    known = np.isfinite(xs + ys)
    joined = np.concatenate([[False], known[:-1]])
    points = zip(joined[known].tolist(), xs[known].tolist(), ys[known].tolist())
    return "".join(f"{'L' if join else 'M'}{x:.1f} {y:.1f}" for join, x, y in points)


def shape(mark: Mark, x: Scale, y: Scale) -> str:
    """The SVG elements of one mark."""
    if isinstance(mark, Line):
        line = _line(mark, x, y) if mark.width else ""
        return f'<g opacity="{mark.opacity}">{line}{_dots(mark, x, y) if mark.dots else ""}</g>'
    if isinstance(mark, Band):
        xs, ys = mark.outline()
        return f'<path d="{_path(x(xs), y(ys))}" fill="{mark.color}" opacity="{mark.opacity}"/>'
    if isinstance(mark, Boxes):
        return _boxes(mark, x, y)
    if isinstance(mark, Text):
        at, height = float(x(mark.x)), float(y(mark.y)) - 9 * mark.above
        return text(at, height, mark.text, mark.align) if math.isfinite(at + height) else ""
    assert isinstance(mark, Image)
    return _image(mark, x, y)


def _line(mark: Line, x: Scale, y: Scale) -> str:
    return (
        f'<path d="{_path(x(mark.x), y(mark.y))}" fill="none" stroke="{mark.color}" '
        f'stroke-width="{mark.width}" stroke-linejoin="round"{_DASHES * mark.dashed}/>'
    )


def _dots(mark: Line, x: Scale, y: Scale) -> str:
    r, d = round(mark.size / 2, 2), round(mark.size, 2)
    outline = {
        "o": f"m{-r} 0a{r} {r} 0 1 0 {d} 0a{r} {r} 0 1 0 {-d} 0",
        "s": f"m{-r} {-r}h{d}v{d}h{-d}z",
        "^": f"m0 {-r}l{r} {d}h{-d}z",
        "|": f"m0 {-r}v{d}",
    }[mark.marker]
    xs, ys = x(mark.x), y(mark.y)
    known = np.isfinite(xs + ys)
    points = zip(xs[known].tolist(), ys[known].tolist())
    path = "".join(f"M{at:.1f} {height:.1f}{outline}" for at, height in points)
    fill = "none" if mark.hollow else mark.color
    return f'<path d="{path}" fill="{fill}" stroke="{mark.color}" stroke-width="{mark.edge}"/>'


def _boxes(mark: Boxes, x: Scale, y: Scale) -> str:
    corners = np.stack([x(mark.left), x(mark.right), y(mark.bottom), y(mark.top)], 1)
    paths: dict[str, list[str]] = {}
    for color, (left, right, bottom, top) in zip(mark.colors, corners.tolist()):
        if not math.isnan(left + right + bottom + top):
            box = f"M{left:.1f} {bottom:.1f}H{right:.1f}V{top:.1f}H{left:.1f}z"
            paths.setdefault(color, []).append(box)
    return "".join(
        f'<path d="{"".join(boxes)}" fill="{color}" opacity="{mark.opacity}"/>'
        for color, boxes in paths.items()
    )


def _bytes(color: str) -> np.ndarray:
    return np.array(to_rgb(GREY if color == INK else color)) * 255


def _image(mark: Image, x: Scale, y: Scale) -> str:
    (left, right), (first, last) = x(mark.positions("x")[0]), y(mark.positions("y")[0])
    values = np.nan_to_num(mark.values, nan=max(mark.low, 0))
    clear, solid = max(mark.low, 0), mark.range[1]
    strength = np.clip((values - clear) / (solid - clear), -1 if mark.low < 0 else 0, 1)
    pixels = np.empty((*values.shape, 4), np.uint8)
    pixels[..., :3] = np.where(strength[..., None] < 0, _bytes(ORANGE), _bytes(mark.color))
    pixels[..., 3] = np.abs(strength) * 255 * mark.ramp()[-1][2]
    picture = PIL.Image.fromarray(
        pixels[:: 1 if first < last else -1, :: 1 if left < right else -1]
    )
    width, height = abs(right - left), abs(last - first)
    # Browsers skip the cells that get no pixel, so average those first.
    size = min(picture.width, int(width) + 1), min(picture.height, int(height) + 1)
    file = io.BytesIO()
    picture.resize(size, getattr(PIL.Image, "Resampling", PIL.Image).BOX).save(file, "png")
    return (
        f'<image x="{min(left, right):.1f}" y="{min(first, last):.1f}" width="{width:.1f}" '
        f'height="{height:.1f}" preserveAspectRatio="none" style="image-rendering:pixelated" '
        f'href="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"/>'
    )
