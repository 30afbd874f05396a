"""How soon each widget redraws after a control moves, and how soon Pause answers.

    python benchmarks/widgets.py             # in Python: from the change to the finished picture
    python benchmarks/widgets.py --browser   # in JupyterLab: from the change to the painted frame
    python benchmarks/widgets.py --pause     # in JupyterLab: from Pause to the last frame

All use one thread. Set SNNKIT_KERNELS=off for the reference loop. Widgets may be named.
"""

from __future__ import annotations

import argparse
import importlib
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator

import ipywidgets
import numpy as np
import torch

import snnkit as sk
from snnkit import backends
from snnkit.widgets import controls

if TYPE_CHECKING:
    from playwright.sync_api import Locator

REDRAW_BAR, PAUSE_BAR = 100, 500  # milliseconds: the 95th percentile, and the longest
RUNS = {
    "race": "SurrogateComparison()",
    "studio": "TrainingStudio()",
    "studio, dearest settings": "TrainingStudio(architecture='convolutional', "
    "neuron='recurrent', precision='bfloat16', steps=25)",
}

# Moves a random slider or menu, and gives the milliseconds until the new view has been painted.
MOVE = """async (widget, [pick, place]) => {
    const all = [...widget.querySelectorAll(".noUi-target, select")].filter(c => c.offsetParent);
    const control = all[Math.floor(pick * all.length)];
    const redrawn = new Promise(done => {
        const observer = new MutationObserver(() => { observer.disconnect(); done(true) });
        for (const part of widget.querySelectorAll(".widget-html-content"))
            observer.observe(part, {childList: true});
        setTimeout(() => { observer.disconnect(); done(false) }, 1500);
    });
    const start = performance.now(), slider = control.noUiSlider;
    if (slider) {
        const before = slider.get(), {min, max} = slider.options.range;
        slider.set(Number(min) + place * (max - min));
        if (slider.get() == before) return 0;
    } else {
        if (control.length < 2) return 0;
        const by = 1 + Math.floor(place * (control.length - 1));
        control.selectedIndex = (control.selectedIndex + by) % control.length;
        control.dispatchEvent(new Event("change", {bubbles: true}));
    }
    if (!await redrawn) return -1;
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""

# Presses Pause, and gives the milliseconds until the last change to the picture.
PAUSE = """async widget => {
    const start = performance.now();
    let last = start;
    const observer = new MutationObserver(() => { last = performance.now() });
    observer.observe(widget, {childList: true, subtree: true});
    widget.querySelector(".widget-play .fa-pause").parentElement.click();
    while (performance.now() - last < 800) await new Promise(done => setTimeout(done, 20));
    observer.disconnect();
    return last - start;
}"""


def random_value(control: ipywidgets.Widget, chance: random.Random) -> controls.Value:
    """A random value that `control` can take."""
    if isinstance(control, controls.SpikeStrip):
        return chance.choice([(), tuple(range(control.steps))])
    if isinstance(control, controls.NumberSlider):
        return chance.choice(control.stops)
    if hasattr(control, "max"):
        return chance.randint(control.min, control.max)
    return chance.choice(getattr(control, "options", (False, True)))


def redraws(name: str, count: int) -> Iterator[float]:
    """Milliseconds for each change of a random walk through all of a widget's controls."""
    widget, chance = getattr(sk.widgets, name)(), random.Random(0)
    while count:
        control = chance.choice(list(widget.controls.values()))
        value = random_value(control, chance)
        if value != control.value:
            start = time.perf_counter()
            control.value = value
            yield 1000 * (time.perf_counter() - start)
            count -= 1
    widget.close()


def browser_redraws(widget: Locator, count: int) -> Iterator[float]:
    """The same, in a page."""
    chance, unchanged = random.Random(0), 0
    while count:
        took = widget.evaluate(MOVE, [chance.random(), chance.random()])
        unchanged += took < 0
        if took > 0:
            yield took
            count -= 1
    if unchanged:
        print(f"({unchanged} more changes to the next widget left its view as it was)")


def pauses(widget: Locator, count: int) -> Iterator[float]:
    """Milliseconds from Pause to the last frame, at different moments of a tick."""
    for number in range(count):
        widget.locator(".widget-play .fa-play").click()
        widget.page.wait_for_timeout(300 + 71 * number)
        yield widget.evaluate(PAUSE)


def report(name: str, times: Iterator[float], bar: int, percentile: int) -> bool:
    """Print a row, and return whether the given percentile is within the bar."""
    listed = list(times)
    median, high, longest = np.percentile(listed, [50, 95, 100])
    within = bool(np.percentile(listed, percentile) <= bar)
    over = "" if within else f"  over {bar} ms"
    print(f"{name:32}{len(listed):6}{median:8.0f}{high:8.0f}{longest:8.0f}{over}", flush=True)
    return within


def in_browser(calls: dict[str, str], measure: Callable[[str, Locator], bool]) -> Iterator[bool]:
    """Measure each widget in JupyterLab, with the server and the browser of the tests."""
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    tools = importlib.import_module("tests.browser.lab")
    start = "import torch, snnkit as sk\ntorch.set_num_threads(1)"
    with tools.launch() as browser, tempfile.TemporaryDirectory() as folder:
        server = tools.Server(folder)
        try:
            lab = tools.Lab(server, browser)
            page = lab.open([start, *(f"sk.widgets.{call}" for call in calls.values())])
            lab.run_all()
            for index, label in enumerate(calls):
                widget = page.locator(".snnkit").nth(index)
                widget.scroll_into_view_if_needed()
                page.wait_for_timeout(500)
                yield measure(label, widget)
            lab.close()
        finally:
            server.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=sk.widgets.__all__)
    parser.add_argument("--browser", action="store_true")
    parser.add_argument("--pause", action="store_true")
    parser.add_argument("--changes", type=int, default=60)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(f"Measured, in milliseconds; back end: {backends.default_name()}")
    print(f"{'':32}{'count':>6}{'median':>8}{'95%':>8}{'most':>8}")
    names, count = options.names, options.changes
    if options.pause:
        within = in_browser(RUNS, lambda label, it: report(label, pauses(it, 4), PAUSE_BAR, 100))
    elif options.browser:
        calls = {name: f"{name}()" for name in names}
        if "ThroughputExplorer" in names:
            calls["ThroughputExplorer, plain"] = "ThroughputExplorer(interactive=False)"
        within = in_browser(
            calls,
            lambda label, it: report(label, browser_redraws(it, count), REDRAW_BAR, 95),
        )
    else:
        within = (report(name, redraws(name, count), REDRAW_BAR, 95) for name in names)
    sys.exit(list(within).count(False))


if __name__ == "__main__":
    main()
