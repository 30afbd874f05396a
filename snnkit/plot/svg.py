"""Panels as SVG, which takes milliseconds and follows the page's theme. Widgets show this."""

from __future__ import annotations

import dataclasses
import html
import textwrap
from typing import Iterator, Sequence

import numpy as np

from snnkit.plot.axis import Axis, number
from snnkit.plot.marks import Boxes, Image, Line, Mark, Panel, Rule
from snnkit.plot.style import DARK_INK, GREY, LINE_LENGTH
from snnkit.plot.svg_marks import shape, text

WIDTH = 900
_LINE = 17  # the height of a line of text
_LEFT, _RIGHT, _BLEED = 58, 16, 4  # marks may overlap the edge of their axes by the bleed


def render(
    rows: Sequence[Sequence[Panel]], lines: Sequence[str] = (), *, standalone: bool = False
) -> str:
    """Rows of panels above lines of text. A `standalone` picture has its own white background."""
    parts, top = [], 0.0
    for row in rows:
        cells = _cells(row)
        header = max(_header(panel, *cell)[1] for panel, cell in zip(row, cells))
        height = max(panel.height for panel in row)
        footer = 42 if any(panel.xlabel for panel in row) else 24
        for panel, (left, right) in zip(row, cells):
            body = _axes(panel, left, right, header, max(height - footer, 40))
            parts.append(f'<g transform="translate(0 {top})">{_header(panel, left, right)[0]}')
            parts.append(f"{body}</g>")
        top += header + height
    for words in (part for line in lines for part in textwrap.wrap(line, LINE_LENGTH)):
        top += _LINE + 2
        parts.append(text(8, top - 10, words, "left"))

    look = f"color:{DARK_INK};background:white" if standalone else "width:100%;display:block"
    size = f' width="{WIDTH}" height="{top:.0f}"' if standalone else ""
    name = html.escape("; ".join(panel.title for row in rows for panel in row if panel.title))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top:.0f}"{size} role="img" '
        f'aria-label="{name}" style="{look}" fill="currentColor" font-size="13" '
        f'font-family="Helvetica, Arial, sans-serif">{"".join(parts)}</svg>'
    )


def margins(row: Sequence[Panel], index: int) -> tuple[float, float]:
    """The shares of the picture's width that lie left and right of one panel's axes."""
    left, right = _cells(row)[index]
    return left / WIDTH, 1 - right / WIDTH


def _cells(row: Sequence[Panel]) -> list[tuple[float, float]]:
    """Where each panel's axes begin and end."""
    edges = np.cumsum([0, *(panel.width for panel in row)])
    edges = edges * WIDTH / edges[-1]
    return [(a + _margin(panel), b - _RIGHT) for panel, a, b in zip(row, edges, edges[1:])]


def _length(words: str) -> float:
    """About how wide these words are."""
    return sum(11 if c in "mwMW%" else 4.2 if c in " ijltfr.,:|[]()" else 7.6 for c in str(words))


def _margin(panel: Panel) -> float:
    if panel.yticks is None:
        return _LEFT
    longest = max(map(_length, panel.yticks.values()), default=0)
    needed = 12 + longest + 20 * bool(panel.ylabel)
    return max(needed, _LEFT) if panel.ylabel else needed


def _header(panel: Panel, left: float, right: float) -> tuple[str, float]:
    """The title and the legend, which flow like words, and their height."""
    start = left - min(_margin(panel) - 8, 30)
    parts, x, y = [], start, 12.0
    for words in textwrap.wrap(panel.title, max(int((right + _RIGHT - start) / 6.8), 8)):
        y += _LINE * (x > start)
        parts.append(text(start, y, words, "left", ' font-weight="bold"'))
        x = start + 1.08 * _length(words) + 16
    entries = list(_legend(panel))
    if x > start and x + sum(width for _, width in entries) > right + _RIGHT and entries:
        x, y = start, y + _LINE
    for entry, width in entries:
        if x > start and x + width > right + _RIGHT + 10:
            x, y = start, y + _LINE
        parts.append(f'<g transform="translate({x:.1f} {y})">{entry}</g>')
        x += width
    return "".join(parts), y + 14


def _legend(panel: Panel) -> Iterator[tuple[str, float]]:
    """Each entry of the legend, drawn from the origin, and its width."""
    for label, mark in panel.legend().items():
        yield _sample(mark) + text(20, 0, label, "left"), 30 + _length(label)
    for mark in panel.marks:
        if isinstance(mark, Image) and mark.scale:
            low, high = (number(float(f"{end:.3g}")) for end in mark.range)
            before = f"{mark.scale}: {low}"
            at = _length(before)
            ramp = dataclasses.replace(
                mark, values=np.linspace(*mark.range, 40)[None], cell=(10, 1)
            )
            key = f'<g transform="translate({at + 4} -5)">{shape(ramp, np.asarray, np.asarray)}</g>'
            words = text(at, 0, before, "right") + text(at + 48, 0, high, "left")
            yield key + words, at + 60 + _length(high)


def _sample(mark: Mark) -> str:
    """A small piece of the mark, for the legend."""
    mark = mark.lines(0, 0)[0] if isinstance(mark, Rule) else mark
    if isinstance(mark, Line):
        x = [0, 16] if mark.width else [8]
        mark = dataclasses.replace(mark, x=x, y=0, dots=False, size=min(mark.size, 11))
    elif isinstance(mark, Boxes):
        mark = Boxes(3, 15, -6, 6, color=[*mark.colors, GREY][0], opacity=mark.opacity)
    return shape(mark, np.asarray, np.asarray)


def _axes(panel: Panel, left: float, right: float, top: float, height: float) -> str:
    across, up, width = Axis(panel, "x"), Axis(panel, "y"), right - left
    if panel.square:
        ratio = np.ptp(across.limits()) / np.ptp(up.limits())
        width, height = min(width, height * ratio), min(height, width / ratio)
    x, y = across.to_pixels(_BLEED, _BLEED + width), up.to_pixels(_BLEED + height, _BLEED)
    bottom, parts = _BLEED + height, []

    pictured = any(isinstance(mark, Image) for mark in panel.marks)
    grid, frame = "", f"M{_BLEED} {_BLEED}v{height:.1f}h{width:.1f}"
    for at, words in across.ticks(int(width / 48)).items():
        frame += f"M{x(at):.1f} {bottom:.1f}v4"
        parts.append(text(float(x(at)), bottom + 13, words))
    for at, words in up.ticks(int(height / 24)).items():
        frame += f"M{_BLEED} {y(at):.1f}h-4"
        grid += "" if pictured else f"M{_BLEED} {y(at):.1f}h{width:.1f}"
        parts.append(text(_BLEED - 7, float(y(at)), words, "right"))
    if panel.square:
        frame += f"M{_BLEED} {_BLEED}h{width:.1f}v{height:.1f}"
    parts.append(f'<path d="{grid}" stroke="{GREY}" opacity="0.22"/>')
    parts.append(f'<path d="{frame}" stroke="{GREY}" fill="none"/>')
    parts.append(text(_BLEED + width / 2, bottom + 30, across.label))
    turned = f' transform="translate({_BLEED + 11 - _margin(panel)} {bottom / 2:.1f}) rotate(-90)"'
    parts.append(text(0, 0, up.label, more=turned))

    marks = ""
    for mark in panel.drawn():
        pieces = mark.lines(across.limits(), up.limits()) if isinstance(mark, Rule) else [mark]
        marks += "".join(shape(part, x, y) for part in pieces)
    size = f'width="{width + 2 * _BLEED:.1f}" height="{height + _BLEED + 1:.1f}"'
    parts.append(f'<svg {size} style="overflow:hidden">{marks}</svg>')  # clips to the axes
    return f'<g transform="translate({left - _BLEED:.1f} {top - _BLEED})">{"".join(parts)}</g>'
