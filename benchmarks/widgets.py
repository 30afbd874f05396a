"""How soon each widget redraws after a control moves, in a notebook and on a saved page.

    python -m benchmarks.widgets            # all of them; rewrites the table of docs/workbench.md
    python -m benchmarks.widgets NeuronLab  # only prints

All run on one thread; SNNKIT_KERNELS=off puts them on the reference loop. The exit status counts
the figures over their bar.
"""

from __future__ import annotations

import argparse
import importlib
import os
import random
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Iterator

import numpy as np

import snnkit as sk
from benchmarks import page
from snnkit.bench import machine

if TYPE_CHECKING:
    from playwright.sync_api import Locator

BARS = {"RuleRace": 200, "A saved page of the stepper": 30}  # in milliseconds; otherwise 100
NAMES = [it for it in sk.widgets.READY_MADE if it != "ThroughputExplorer"]  # plotly draws that
# What the messages alone take: a slider that changes one word.
BARE = """import ipywidgets
slider, word = ipywidgets.IntSlider(max=1000), ipywidgets.HTML()
slider.observe(lambda change: setattr(word, "value", f"<b>{change.new}</b>"), "value")
ipywidgets.VBox([slider, word]).add_class("snnkit")"""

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

# The same on a saved page.
SLIDE = """async (widget, [pick, place]) => {
    const all = [...widget.querySelectorAll("[type=range]")].filter(it => it.offsetParent);
    const slider = all[Math.floor(pick * all.length)], start = performance.now();
    slider.value = place * slider.max;
    slider.dispatchEvent(new Event("input"));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def redraws(widget: Locator, script: str, count: int) -> Iterator[float]:
    """Milliseconds for each change of a random walk through a widget's controls."""
    chance = random.Random(0)
    widget.scroll_into_view_if_needed()
    widget.page.wait_for_timeout(200)
    while count:
        took = widget.evaluate(script, [chance.random(), chance.random()])
        if took > 0:
            yield took
            count -= 1


def measured(names: list[str], count: int) -> Iterator[tuple[str, list[float]]]:
    """The times of each widget in JupyterLab, with the server and the browser of the tests."""
    tools = importlib.import_module("tests.browser.lab")
    cells = {f"`{name}`": f"sk.widgets.{name}()" for name in names}
    cells["A bare ipywidgets slider that changes one word"] = BARE
    with tools.launch() as browser, tempfile.TemporaryDirectory() as folder:
        server = tools.Server(folder)
        try:
            lab = tools.Lab(server, browser)
            tab = lab.open(
                ["import torch, snnkit as sk\ntorch.set_num_threads(1)", *cells.values()]
            )
            lab.run_all()
            for index, label in enumerate(cells):
                yield label, list(redraws(tab.locator(".snnkit").nth(index), MOVE, count))
            lab.close()
        finally:
            server.stop()
        saved, tab = Path(folder, "stepper.html"), browser.new_page()
        sk.widgets.MembraneStepper().save(saved, step=range(30), beta=[0, 0.5, 1], progress=False)
        tab.goto(saved.as_uri())
        tab.wait_for_selector("[type=range]:enabled")
        yield "A saved page of the stepper", list(redraws(tab.locator(".snnkit"), SLIDE, count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="widgets; by default, all")
    parser.add_argument("--changes", type=int, default=40)
    options, rows = parser.parse_args(), []
    for label, times in measured(options.names or NAMES, options.changes):
        median, high = (round(it) for it in np.percentile(times, [50, 95]))
        over = high > BARS.get(label.strip("`"), 100)
        rows.append([label, str(median), f"**{high}**" if over else str(high)])
        print(*rows[-1], flush=True)
    if not options.names:
        loop = (
            "on the reference loop" if os.getenv("SNNKIT_KERNELS") == "off" else "with the kernels"
        )
        device = f"{machine.describe('cpu', None)['device']}, {os.cpu_count()} cores"
        table = page.table(["Widget", "Median", "95th percentile"], rows)
        page.replace_section(
            "response", f"{table}\n\nMeasured on {device}, {loop}.", "workbench.md"
        )
    sys.exit(sum(row[2].startswith("**") for row in rows))


if __name__ == "__main__":
    main()
