"""A widget as a web page, which replays recorded frames and so needs no Python."""

from __future__ import annotations

import base64
import gzip
import html
import itertools
import json
import math
import numbers
import re
import sysconfig
import traceback
import warnings
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

import plotly.offline
from tqdm.auto import tqdm

from snnkit import _checks
from snnkit.plot import svg
from snnkit.plot.view import View, paragraphs
from snnkit.widgets.controls import Slider, SpikeStrip, Values, settled
from snnkit.widgets.run import Run, taken_by

_MOST_FRAMES, _MOST_BYTES = 5000, 100e6
_STEPS = (*range(50), *range(50, 301, 5))  # of a run, unless others are asked for
_PIECES = re.compile(r"(?=<g |<svg|<path|<div|<img)")  # where frames are cut, to share the pieces


class Frame(NamedTuple):
    step: int
    values: Values
    html: str


def asset(name: str) -> str:
    """The text of a script or a style sheet."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def alert(error: BaseException | None) -> str:
    """An error as HTML, with the last line of the user's own code that it came through."""
    if error is None:
        return ""
    lines = [f"{type(error).__name__}: {error}"]
    calls = traceback.extract_tb(error.__traceback__)
    libraries = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))
    own = [it for it in calls if not it.filename.startswith(libraries)]
    lines += [f"In {it.name}: {it.line}" for it in own[-1:] if it.line]
    return f'<div class="snnkit-error" role="alert">{paragraphs(lines)}</div>'


def element(widget: Any, grids: Sequence[Values], frames: Any, progress: bool) -> str:
    """Record `widget`, and return one element that holds the frames and plays them."""
    chosen = states(widget, grids, frames)
    total, words = sum(len(steps) for _, steps in chosen), f"Recording {widget.title}"
    with tqdm(desc=words, total=total, leave=False, disable=not progress) as bar:
        runs = list(_record(widget, chosen, bar.update))
    if failed := sum('role="alert"' in run[-1].html for run in runs):
        warnings.warn(f"The view fails at {failed} of the settings in this page.", stacklevel=4)

    controls, recorded = widget.controls, [frame for run in runs for frame in run]
    options = {k: _options(it, [f.values[k] for f in recorded]) for k, it in controls.items()}
    # Similar pieces end up side by side, where gzip can see what they share.
    pieces = sorted({piece for frame in recorded for piece in _PIECES.split(frame.html)})
    index = {piece: n for n, piece in enumerate(pieces)}

    def choices(values: Values) -> dict[int, int | None]:
        """For the number of each control that has a value here, the number of its option."""
        numbered = [(n, name) for n, name in enumerate(controls) if name in values]
        return {n: options[name].get(controls[name].text(values[name])) for n, name in numbered}

    def packed(frame: Frame) -> dict[str, object]:
        hidden = [not control.when(frame.values) for control in controls.values()]
        at, parts = choices(frame.values).values(), map(index.get, _PIECES.split(frame.html))
        return {"step": frame.step, "at": list(at), "hidden": hidden, "pieces": list(parts)}

    starts, now = [choices(run[0].values).items() for run in runs], choices(widget.values).items()
    first = min(range(len(runs)), key=lambda n: len(starts[n] - now))
    buttons: dict[str, object] = dict.fromkeys(["Step", "Play", "Reset"] if widget.has_run else [])
    if len(options.get(widget.play, ())) > 1:
        buttons = dict.fromkeys(["Back", "Step", "Play"])
    for label, action in widget.actions.items():
        if isinstance(action, Mapping):
            target = settled(controls, widget.values, action)
            wanted = choices({name: target[name] for name in action})
            if any(wanted.items() <= start for start in starts):
                buttons[label] = wanted
    data = {
        "pieces": pieces,
        "runs": [list(map(packed, run)) for run in runs],
        "first": first,
        "options": list(map(list, options.values())),
        "restarts": [name in taken_by(widget.function, controls) for name in controls],
        "play": list(controls).index(widget.play) if widget.play else None,
        "interval": 1000 * widget.interval,
        "buttons": buttons,
        "plotly": any("data-figure" in it for it in pieces) and plotly.offline.get_plotlyjs(),
    }
    zipped = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), mtime=0)

    note = "This page is recorded: it replays chosen values, and computes nothing."
    if missing := [label for label in widget.actions if label not in (*buttons, "Back", "Step")]:
        note += f" In a notebook there is also: {', '.join(missing)}."
    rows = (_control(it, list(options[name])) for name, it in controls.items())
    pressed = "".join(f"<button disabled>{html.escape(label)}</button>" for label in buttons)
    return (
        f'<div class="snnkit snnkit-page" data-frames="{base64.b64encode(zipped).decode()}">'
        f"<style>{svg.CSS}{asset('widget.css')}{asset('page.css')}</style>"
        f'<div class="snnkit-bar"><span>{html.escape(widget.title)}</span>{pressed}</div>'
        f'<div class="snnkit-controls">{"".join(rows)}</div>'
        f'<div class="snnkit-view">{runs[first][0].html}</div>'
        f'<div class="snnkit-note"><b></b>{html.escape(note)}</div>'
        f"<script>{asset('page.js')}</script></div>"
    )


def states(widget: Any, grids: Sequence[Values], frames: Any = None) -> list[tuple[Values, list]]:
    """Each combination of values to record, with the steps of its run to keep."""
    size, products = len(gzip.compress(_html(widget.view).encode())), []  # of about each frame
    for grid in grids or _modest(widget, min(max(4_000_000 // size, 60), 1200)):
        if not isinstance(grid, Mapping):
            raise TypeError(f"A grid is a dict such as {{'beta': [0.5, 0.9]}}, got {grid!r}.")
        varied = dict(grid)
        steps = frames if "frames" in widget.controls else varied.pop("frames", frames)
        if isinstance(steps, numbers.Integral):  # all up to that one
            steps = range(_checks.whole_number("frames", steps, 0) + 1)
        steps = () if steps is None else _listed(steps, "frames")
        lists = {name: _listed(values, name) for name, values in varied.items()}
        if steps and not widget.has_run:
            raise ValueError("frames= lists the steps of a run, but this view is no generator.")
        products.append((lists, steps, math.prod(map(len, lists.values()))))

    total = sum(count * (len(steps) or 1) for _, steps, count in products)
    if total > (most := min(_MOST_FRAMES, int(_MOST_BYTES / size))):
        raise ValueError(
            f"This would record {total:,} frames of up to {size / 1000:,.0f} kB each, and a page "
            f"takes at most {most:,} of those. List fewer values, or pass several small grids, as "
            "dicts, in place of one product."
        )
    usual = _STEPS[: most // sum(count for *_, count in products)] if widget.has_run else ()
    found: dict[tuple[str, ...], tuple[Values, set[int]]] = {}
    for lists, steps, _ in products:
        kept = [_checks.whole_number("Each of frames", n, 0) for n in steps or usual]
        for combination in itertools.product(*lists.values()):
            values = settled(widget.controls, widget.values, dict(zip(lists, combination)))
            key = tuple(control.text(values[name]) for name, control in widget.controls.items())
            found.setdefault(key, (values, {0}))[1].update(kept)
    return [(values, sorted(steps)) for values, steps in found.values()]


def _listed(values: Any, name: str) -> Sequence[Any]:
    """A list of values, or one value as a list. A range stays a range, however long."""
    if str(getattr(values, "dtype", "")).endswith("float32") and values.ndim == 1:
        return [float(f"{value:.7g}") for value in values.tolist()]  # 0.1, and not 0.10000000149
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    listed = values if isinstance(values, range) else list(itertools.islice(values, 10**6))
    if not listed:
        raise ValueError(f"List at least one value to record for {name}.")
    return listed


def _modest(widget: Any, frames: int) -> list[Values]:
    """The finest product of at most so many `frames`, or else a grid for each control by itself."""
    values = widget.values
    used = {name: it for name, it in widget.controls.items() if it.when(values)}
    always = {widget.play: used.pop(widget.play).choices(values, 100)} if widget.play else {}
    each = len(_STEPS) if widget.has_run else math.prod(map(len, always.values()))
    # A slider whose range depends on another control cannot be varied along with it.
    free = not any(callable(getattr(it, "high", 0)) for it in used.values())
    for together, most in itertools.product([True, False] if free else [False], (21, 11, 7, 5, 3)):
        listed = {name: [*it.choices(values, most), values[name]] for name, it in used.items()}
        lists = {k: list({used[k].text(v): v for v in it}.values()) for k, it in listed.items()}
        grids = [lists] if together or not lists else [{name: lists[name]} for name in lists]
        count = sum(math.prod(map(len, grid.values())) for grid in grids)
        if count * each <= frames and (most > 3 or not together):
            break
    return [{**grid, **always} for grid in grids]


def _record(widget: Any, chosen: list, count: Callable[[], object]) -> Iterator[list[Frame]]:
    """For each state, the frames at the steps to keep, and the last. A failure is a frame too."""
    run, before, controls = None, None, widget.controls
    for values, steps in chosen:
        arguments, frames, step = {**widget.fixed, **values}, [], 0
        key = [controls[name].text(values[name]) for name in taken_by(widget.function, values)]
        try:
            if run is None or run.has_steps or key != before:  # else only its frame's values differ
                run, before = Run(widget.function, arguments), key
            for step in steps:
                while run.steps < step and run.advance():
                    pass
                view = run.draw(arguments)
                frames.append(Frame(step, settled(controls, values, view.values), _html(view)))
                count()
                if run.over:
                    break
        except Exception as error:
            frames.append(Frame(step, values, alert(error)))
        yield frames


def _html(view: View) -> str:
    figures = (html.escape(chart.to_json()) for chart in view.charts())
    return "".join(f'<div data-figure="{figure}"></div>' for figure in figures) + view.html()


def _options(control: Any, values: list) -> dict[str, int]:
    """The texts of a control's recorded values, numbered in the control's order."""
    if not isinstance(control, SpikeStrip):
        values = sorted(values, key=getattr(control, "index", None))
    return {text: n for n, text in enumerate(dict.fromkeys(map(control.text, values)))}


def _control(control: Any, options: Sequence[str]) -> str:
    label = html.escape(control.label)
    if len(options) == 1:
        part = f"<span>{html.escape(options[0])} <i>(fixed)</i></span>"
    elif isinstance(control, Slider):
        slider = f'<input type="range" max="{len(options) - 1}" aria-label="{label}" disabled>'
        part = f'{slider}<output aria-hidden="true"></output>'
    elif options == ["False", "True"]:
        part = '<input type="checkbox" disabled>'
    else:
        listed = "".join(f"<option>{html.escape(text)}</option>" for text in options)
        part = f'<select aria-label="{label}" disabled>{listed}</select>'
    return f"<label><span>{label}</span>{part}</label>"
