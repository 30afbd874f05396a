"""Panels as SVG, which takes milliseconds and follows the page's theme. Widgets show this."""

from __future__ import annotations

import base64
import html
import io
import math
import textwrap
from dataclasses import replace
from typing import Iterable, Iterator, Sequence

import numpy as np
import PIL.Image
from matplotlib.colors import Normalize, to_hex

from snnkit.plot.axis import Axis, Scale, number
from snnkit.plot.marks import Boxes, HorizontalBars, Image, Line, Mark, Panel, Rule, Text, runs
from snnkit.plot.style import DARK_INK, GREY, INK, LINE_LENGTH

Rows = Sequence[Sequence[Panel]]
_WIDE, _NARROW = 900, 380  # the widths of the two layouts, before they are scaled to the page
_LETTERS = 16  # of a name that slants
_LINE = 18  # the height of a line of text
_LEFT, _RIGHT, _BLEED = 64, 16, 4  # marks may overlap the edge of their axes by the bleed
_SVG = (
    'xmlns="http://www.w3.org/2000/svg" fill="currentColor" font-size="14" '
    'font-family="Helvetica, Arial, sans-serif"'
)
CSS = """
.snnkit-picture { container-type: inline-size; }
.snnkit-picture svg[viewBox] { display: block; width: 100%; height: auto; }
.snnkit-narrow { display: none; }
.snnkit-narrow { grid-template-columns: repeat(auto-fit, minmax(min(280px, 100%), 1fr)); }
@container (max-width: 640px) {
  .snnkit-picture svg.snnkit-wide { display: none; }
  .snnkit-narrow { display: grid; }
  .snnkit-narrow > svg { max-width: 460px; }
}
.snnkit-figure { display: block; max-width: 100%; }
.snnkit-line { font: 14px/1.5 Helvetica, Arial, sans-serif; font-variant-numeric: tabular-nums; }
.snnkit-line { white-space: pre-wrap; overflow-wrap: anywhere; }"""


def render(rows: Rows, lines: Sequence[str] = (), pngs: Iterable[bytes] = ()) -> str:
    """Rows of panels, then PNG images and lines of text, as an SVG file on a white background."""
    body, top = _layout(rows, _WIDE)
    for png in pngs:
        across, down = PIL.Image.open(io.BytesIO(png)).size
        height = round(down * min(1, _WIDE / across))
        body += f'<image y="{top}" width="{_WIDE}" height="{height}" href="{data_url(png)}"/>'
        top += height
    for words in (part for line in lines for part in textwrap.wrap(line, LINE_LENGTH)):
        top += _LINE + 2
        body += _text(8, top - 10, words, "left")
    return (
        f'<svg {_SVG} {_label(rows)} viewBox="0 0 {_WIDE} {top}" width="{_WIDE}" height="{top}" '
        f'style="color:{DARK_INK};background:white">{body}</svg>'
    )


def responsive(rows: Rows) -> str:
    """Rows of panels as HTML that takes the page's width and text colour.

    Shrinking would make text too small, so a narrow page shows the panels in one or two columns.
    The page must hold `CSS`: a style sheet in each new picture would restyle the whole notebook.
    """
    (wide, height), label = _layout(rows, _WIDE), _label(rows)
    panels = [_layout([[panel]], _NARROW) for row in rows for panel in row]
    narrow = "".join(f'<svg {_SVG} viewBox="0 0 {_NARROW} {h}">{p}</svg>' for p, h in panels)
    return (
        f'<div class="snnkit-picture">'
        f'<svg {_SVG} {label} class="snnkit-wide" viewBox="0 0 {_WIDE} {height}">{wide}</svg>'
        f'<div {label} class="snnkit-narrow">{narrow}</div></div>'
    )


def data_url(image: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def margins(row: Sequence[Panel]) -> tuple[float, float]:
    """The shares of the picture's width that lie left and right of the first panel's axes."""
    left, right = _spans(row, _WIDE)[0]
    return left / _WIDE, 1 - right / _WIDE


def _label(rows: Rows) -> str:
    titles = "; ".join(panel.title for row in rows for panel in row if panel.title)
    return f'role="img" aria-label="{html.escape(titles)}"'


def _layout(rows: Rows, width: int) -> tuple[str, int]:
    """The elements of the panels, and their height."""
    parts, top = [], 0
    for row in rows:
        spans = _spans(row, width)
        titles, heights = zip(*(_header(panel, *span) for panel, span in zip(row, spans)))
        header, height = int(max(heights)), max(panel.height for panel in row)
        footer = 42 if any(panel.xlabel for panel in row) else 24
        slants = [_slant(panel, right - left) for panel, (left, right) in zip(row, spans)]
        for panel, title, (left, right), slant in zip(row, titles, spans, slants):
            body = _axes(panel, right - left, max(height - footer, 40), slant)
            parts.append(_moved(0, top, title + _moved(left - _BLEED, header - _BLEED, body)))
        top += header + height + max(slants)
    return "".join(parts), top


def _spans(row: Sequence[Panel], width: int) -> list[tuple[float, float]]:
    """Where each panel's axes begin and end."""
    edges = np.cumsum([0, *(panel.width for panel in row)])
    edges = edges * width / edges[-1]
    return [(a + _margin(panel), b - _RIGHT) for panel, a, b in zip(row, edges, edges[1:])]


def _length(words: str) -> float:
    """About how wide these words are in the widest font that a browser may choose."""
    return sum(13 if c in "mwMW%" else 5 if c in " ijltfr.,:|[]()" else 8.8 for c in words)


def _slant(panel: Panel, width: float) -> int:
    """The further height that names on the x axis need, if they must slant to stay apart."""
    if not panel.xticks:
        return 0
    axis = Axis(panel, "x")
    ticks = sorted(axis.ticks().items())
    gaps = np.abs(np.diff(axis.to_pixels(0, width)([at for at, _ in ticks])))
    lengths = np.array([0.9 * _length(words) for _, words in ticks])
    crowded = (gaps < (lengths[1:] + lengths[:-1]) / 2).any()
    return int(0.72 * min(lengths.max(), 8 * _LETTERS)) if crowded else 0


def _margin(panel: Panel) -> float:
    """The room that the y axis needs on the left."""
    if panel.yticks is None:
        return _LEFT
    if panel.has(HorizontalBars):  # whose names stand above them
        return 12
    longest = max((_length(str(words)) for words in panel.yticks.values()), default=0)
    return max(32 + longest, _LEFT) if panel.ylabel else 12 + longest


def _header(panel: Panel, left: float, right: float) -> tuple[str, float]:
    """The title and the legend, which flow like words, and their height."""
    start = left - min(_margin(panel) - 8, 40)
    parts, x, y, room = [], start, 12, right + _RIGHT - start
    for n, words in enumerate(textwrap.wrap(panel.title, max(int(room / 8.2), 8))):
        x, y = start + 1.14 * _length(words) + 16, 12 + n * _LINE
        parts.append(_text(start, y, words, "left", ' font-weight="bold"'))
    entries = list(_legend(panel, max(int((right - start) / 8), 42)))
    if x > start and x + sum(width for _, width in entries) > right + _RIGHT and entries:
        x, y = start, y + _LINE
    for entry, width in entries:
        if x > start and x + width > right + _RIGHT + 10:
            x, y = start, y + _LINE
        parts.append(_moved(x, y, entry))
        x += width
    return "".join(parts), y + 14


def _legend(panel: Panel, letters: int) -> Iterator[tuple[str, float]]:
    """Each entry of the legend, drawn from the origin, and its width. Long labels are broken."""
    for label, mark in panel.legend().items():
        if isinstance(mark, Line):
            sample = _shape(replace(mark, x=[0, 16], y=0, dots=False))
            dot = replace(mark, x=8, y=0, width=0, size=min(mark.size, 11))
            sample += _shape(dot) if mark.dots else ""
        else:
            sample = _shape(Boxes(3, 15, -6, 6, "", [*mark.colors, GREY][0], mark.opacity))
        for n, words in enumerate(textwrap.wrap(label, letters)):
            yield ("" if n else sample) + _text(20, 0, words, "left"), 28 + _length(words)
    for mark in panel.marks:
        if isinstance(mark, Image) and mark.scale:
            low, high = (number(float(f"{end:.3g}")) for end in mark.range)
            at = _length(f"{mark.scale}: {low}")
            words = _text(at, 0, f"{mark.scale}: {low}", "right") + _text(at + 48, 0, high, "left")
            ramp = replace(mark, values=np.linspace(*mark.range, 40)[None], cell=(10, 1))
            yield _moved(at + 4, -5, _shape(ramp)) + words, at + 60 + _length(high)


def _axes(panel: Panel, width: float, height: float, slant: int) -> str:
    """The frame, the ticks, the labels and the marks, with the frame's corner at the bleed."""
    across, up = Axis(panel, "x"), Axis(panel, "y")
    if panel.square:
        ratio = np.ptp(across.limits) / np.ptp(up.limits)
        width, height = min(width, height * ratio), min(height, width / ratio)
    x, y = across.to_pixels(_BLEED, _BLEED + width), up.to_pixels(_BLEED + height, _BLEED)
    bottom, parts = _BLEED + height, []
    grid, frame = "", f"M{_BLEED} {_BLEED}v{height:.1f}h{width:.1f}"
    frame += f"v{-height:.1f}z" if panel.square else ""
    for at, words in across.ticks(int(width / 52)).items():
        frame += f"M{x(at):.1f} {bottom:.1f}v4"
        if slant:
            words = words if len(words) <= _LETTERS else words[: _LETTERS - 1] + "…"
            turned = f' transform="translate({x(at):.1f} {bottom + 9:.1f}) rotate(-45)"'
            parts.append(_text(0, 0, words, "right", f'{turned} font-size="12"'))
        else:
            parts.append(_text(float(x(at)), bottom + 13, words))
    for at, words in up.ticks(int(height / 24)).items():
        if panel.has(HorizontalBars):
            fitted = f' font-size="{14 * min(1, (width + _RIGHT) / _length(words + " ")):.1f}"'
            parts.append(_text(_BLEED + 4, float(y(at)) - 9, words, "left", fitted))
        else:
            frame += f"M{_BLEED} {y(at):.1f}h-4"
            grid += "" if panel.has(Image) else f"M{_BLEED} {y(at):.1f}h{width:.1f}"
            parts.append(_text(_BLEED - 7, float(y(at)), words, "right"))
    parts.append(f'<path d="{grid}" stroke="{GREY}" opacity="0.22"/>')
    parts.append(f'<path d="{frame}" stroke="{GREY}" fill="none"/>')
    parts.append(_text(_BLEED + width / 2, bottom + 30 + slant, across.label))
    turned = f' transform="translate({_BLEED + 11 - _margin(panel)} {bottom / 2:.1f}) rotate(-90)"'
    parts.append(_text(0, 0, up.label, more=turned))

    marks = ""
    for mark in panel.drawn():
        pieces = mark.within(across.limits, up.limits) if isinstance(mark, Rule) else [mark]
        marks += "".join(_shape(piece, x, y) for piece in pieces)
    size = f'width="{width + 2 * _BLEED:.1f}" height="{height + _BLEED + 1:.1f}"'
    return "".join(parts) + f'<svg {size} style="overflow:hidden">{marks}</svg>'  # which clips


def _moved(x: float, y: float, elements: str) -> str:
    return f'<g transform="translate({x:.1f} {y:.1f})">{elements}</g>'


def _text(x: float, y: float, words: str, align: str = "center", more: str = "") -> str:
    """Words, centred on the height `y`. They stay text, whatever characters they hold."""
    anchor = {"left": "start", "center": "middle", "right": "end"}[align]
    position = f'x="{x:.1f}" y="{y + 4.5:.1f}" text-anchor="{anchor}"'
    return f"<text {position}{more}>{html.escape(str(words))}</text>"


def _shape(mark: Mark, x: Scale = np.asarray, y: Scale = np.asarray) -> str:
    """The elements of one mark. `x` and `y` are functions from values to pixels."""
    if isinstance(mark, Line):
        dashes = ' stroke-dasharray="6 4"' if mark.dashed else ""
        pen = f'fill="none" stroke="{mark.color}" stroke-width="{mark.width}"{dashes}'
        path = _path(x(mark.x), y(mark.y)) if mark.width else ""
        line = f'<path d="{path}" {pen} stroke-linejoin="round"/>' if path else ""
        return f'<g opacity="{mark.opacity}">{line}{_dots(mark, x, y) if mark.dots else ""}</g>'
    if isinstance(mark, Boxes):
        xs, ys = mark.polygons().T
        fills: dict[str, str] = {}
        for color, points in zip(mark.colors, np.array([x(xs), y(ys)]).T.round(1).tolist()):
            corners = " ".join(f"{a} {b}" for a, b in points if not math.isnan(a + b))
            fills[color] = fills.get(color, "") + (f"M{corners}z" if corners else "")
        shapes = "".join(f'<path d="{path}" fill="{color}"/>' for color, path in fills.items())
        return f'<g opacity="{mark.opacity}">{shapes}</g>'
    if isinstance(mark, Text):
        at, height = float(x(mark.x)), float(y(mark.y)) - (9 if mark.above else 0)
        words = _text(at, height, mark.text, mark.align, ' font-size="13"')
        return words if math.isfinite(at + height) else ""
    assert isinstance(mark, Image)
    return _image(mark, x, y)


def _path(xs: np.ndarray, ys: np.ndarray) -> str:
    """The points joined up, with a gap wherever one is missing."""
    known = np.isfinite(xs + ys)
    joined = np.concatenate([[False], known[:-1]])
    points = zip(joined[known].tolist(), xs[known].tolist(), ys[known].tolist())
    return "".join(f"{'L' if join else 'M'}{x:.1f} {y:.1f}" for join, x, y in points)


def _dots(mark: Line, x: Scale, y: Scale) -> str:
    r, d = round(mark.size / 2, 2), round(mark.size, 2)
    outline = {
        "o": f"m{-r} 0a{r} {r} 0 1 0 {d} 0a{r} {r} 0 1 0 {-d} 0",
        "s": f"m{-r} {-r}h{d}v{d}h{-d}z",
        "^": f"m0 {-r}l{r} {d}h{-d}z",
        "v": f"m0 {r}l{r} {-d}h{-d}z",
        "D": f"m0 {-r}l{r} {r}l{-r} {r}l{-r} {-r}z",
        "|": f"v{d}",
        "_": f"h{d}",
    }[mark.marker]
    xs, ys = x(mark.x) - r * (mark.marker == "_"), y(mark.y) - r * (mark.marker == "|")
    known = np.isfinite(xs + ys)
    points = zip(xs[known].tolist(), ys[known].tolist())
    path = "".join(f"M{at:.1f} {height:.1f}{outline}" for at, height in points)
    fill = "none" if mark.hollow else mark.color
    return f'<path d="{path}" fill="{fill}" stroke="{mark.color}" stroke-width="{mark.edge}"/>'


def _image(mark: Image, x: Scale, y: Scale) -> str:
    """Each run of equal cells is a stroke one cell thick, and the whole grid is then stretched."""
    (left, right), (first, last) = x(mark.positions("x")[0]), y(mark.positions("y")[0])
    colors, paths = mark.colormap(lambda hue: GREY if hue == INK else hue), ""
    (rows, columns), shades = runs(np.asarray(Normalize(*mark.range)(mark.values)), colors)
    width, height = (right - left) / columns, (last - first) / rows
    for color, found in shades.items():
        path = "".join(f"M{column} {row}h{length}" for row, column, length in found.tolist())
        paths += f'<path d="{path}" stroke="{to_hex(color[:3])}" stroke-opacity="{color[3]:.2f}"/>'
    # Crisp edges leave no seams between cells, but would skip those that get no pixel.
    edges = "crispEdges" if min(abs(width), abs(height)) > 2 else "auto"
    stretch = f"matrix({width:.5g} 0 0 {height:.5g} {left:.1f} {first + height / 2:.1f})"
    return f'<g transform="{stretch}" shape-rendering="{edges}">{paths}</g>'
