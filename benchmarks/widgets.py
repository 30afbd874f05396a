"""How soon each widget redraws after a control moves, and how soon Pause answers.

    python -m benchmarks.widgets            # all of them; rewrites the tables of docs/workbench.md
    python -m benchmarks.widgets NeuronLab  # only prints

All run on one thread and the reference loop. The exit status counts the figures over their bar.
"""

from __future__ import annotations

import argparse
import importlib
import os
import random
import sys
import tempfile
import time
from typing import TYPE_CHECKING, Iterable, Iterator

import ipywidgets
import numpy as np
import torch

import snnkit as sk
from benchmarks import page
from snnkit.bench import machine
from snnkit.widgets import controls

if TYPE_CHECKING:
    from playwright.sync_api import Locator

REDRAW_BAR, PAUSE_BAR = 100, 500  # milliseconds: the 95th percentile, and the longest
RUNS = {
    "The race": "SurrogateComparison()",
    "The studio": "TrainingStudio()",
    "The studio: convolutional, recurrent, bfloat16, 25 steps": "TrainingStudio("
    "architecture='convolutional', neuron='recurrent', precision='bfloat16', steps=25)",
}

# Moves a random slider or menu, and gives the milliseconds until the new view has been painted.
MOVE = """async (widget, [pick, place]) => {
    const all = [...widget.querySelectorAll(".noUi-target, select")]
        .filter(control => control.offsetParent && !control.hasAttribute("disabled"));
    const control = all[Math.floor(pick * all.length)];
    const redrawn = new Promise(done => {
        const observer = new MutationObserver(() => { observer.disconnect(); done(true) });
        for (const part of widget.querySelectorAll(".widget-html-content"))
            observer.observe(part, {childList: true});
        // The view has stayed as it was only if the kernel has finished, however long that takes.
        const kernel = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel;
        const check = () => {
            if (kernel.status != "idle") return setTimeout(check, 500);
            setTimeout(() => { observer.disconnect(); done(false) }, 200);
        };
        setTimeout(check, 500);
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


def in_browser(calls: Iterable[str]) -> Iterator[Locator]:
    """Each widget in turn, in JupyterLab, with the server and the browser of the tests."""
    tools = importlib.import_module("tests.browser.lab")
    cells = [f"sk.widgets.{call}" for call in calls]
    with tools.launch() as browser, tempfile.TemporaryDirectory() as folder:
        server = tools.Server(folder)
        try:
            lab = tools.Lab(server, browser)
            tab = lab.open(["import torch, snnkit as sk\ntorch.set_num_threads(1)", *cells])
            lab.run_all()
            for index in range(len(cells)):
                widget = tab.locator(".snnkit").nth(index)
                widget.scroll_into_view_if_needed()
                tab.wait_for_timeout(500)
                yield widget
            lab.close()
        finally:
            server.stop()


def figure(times: Iterable[float], percentile: int, bar: int) -> str:
    """A percentile of the times, in bold if it is over the bar."""
    value = round(np.percentile(list(times), percentile))
    return f"**{value}**" if value > bar else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="widgets; by default all, and Pause as well")
    parser.add_argument("--changes", type=int, default=40)
    options = parser.parse_args()
    os.environ["SNNKIT_KERNELS"] = "off"
    torch.set_num_threads(1)
    names, runs = options.names or sk.widgets.__all__, {} if options.names else RUNS
    moved, paused = [], []
    labels = [*names, *runs]
    for index, widget in enumerate(in_browser([*(f"{name}()" for name in names), *runs.values()])):
        label = labels[index]
        if label in runs:
            paused.append([label, figure(pauses(widget, 4), 100, PAUSE_BAR)])
        else:
            times = redraws(label, options.changes), browser_redraws(widget, options.changes)
            moved.append([f"`{label}`", *(figure(it, 95, REDRAW_BAR) for it in times)])
        print(*(paused or moved)[-1], flush=True)
    if runs:
        ends = ["To the finished picture, in Python", "To the painted frame, in JupyterLab"]
        parts = [
            page.table(["Widget", *ends], moved),
            page.table(["From Pause to the last frame, in JupyterLab", "Longest of four"], paused),
            f"Measured on {machine.describe('cpu', None)['device']}, {os.cpu_count()} cores.",
        ]
        page.replace_section("response", "\n\n".join(parts), "workbench.md")
    sys.exit(sum(cell.startswith("**") for row in (*moved, *paused) for cell in row))


if __name__ == "__main__":
    main()
