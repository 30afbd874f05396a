"""The lessons and widgets in a real JupyterLab."""

import nbformat
import pytest

from tests.tools import PATIENCE, ROOT, require_module, wait_until

pytestmark = pytest.mark.slow
expect = require_module("playwright.sync_api").expect
expect.set_options(timeout=PATIENCE * 1000)

HANDLE = ".noUi-handle, .ui-slider-handle"  # in ipywidgets 8 and 7
PLAYING = ".widget-play > :first-child .fa-pause, .widget-play > .mod-active .fa-play"
STUDIO = "studio = sk.widgets.TrainingStudio(epochs=1000)\nstudios.append(studio)\nstudio"


def slider(widget, label):
    return widget.locator(".widget-slider", has_text=label).locator(HANDLE)


def button(widget, label):
    if label in ("Play", "Pause"):
        return widget.locator(f".widget-play button:has(.fa-{label.lower()})")
    return widget.get_by_role("button", name=label, exact=True)


def changes_the_picture(widget, action):
    picture = widget.locator("svg[role=img]")
    before = picture.inner_html()
    action()
    wait_until(lambda: picture.inner_html() != before, "the picture to change")


def drag(page, handle, pixels):
    handle.hover()
    box = handle.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + pixels, box["y"], steps=30)
    page.mouse.up()


def test_a_lesson_responds_and_comes_back_after_a_restart(lab):
    lesson = ROOT / "notebooks" / "01-membrane.ipynb"
    cells = nbformat.read(str(lesson), 4).cells
    count = sum("widget" in cell.metadata.get("tags", ()) for cell in cells)
    page = lab.open(lesson)
    lab.run_all()
    expect(page.locator(".snnkit")).to_have_count(count)
    stepper = page.locator(".snnkit").first
    equation = stepper.locator(".snnkit-line").first

    changes_the_picture(stepper, lambda: drag(page, slider(stepper, "decay β"), -300))
    expect(equation).to_contain_text("= 0.00 × ")  # the drag's last frame, not a stale one
    drag(page, slider(stepper, "step t"), -300)
    expect(equation).to_contain_text("u[0] =")
    changes_the_picture(stepper, stepper.locator(".snnkit-spikestrip button").nth(1).click)
    changes_the_picture(stepper, button(stepper, "Step").click)
    expect(equation).to_contain_text("u[1] = β·u[0] + x[1] − θ·z[0] = 0.00 × 0.00 + 0.60")
    changes_the_picture(stepper, button(stepper, "Play").click)

    lab.restart()  # during Play
    advice = "it => getComputedStyle(it, '::before').content"
    wait_until(lambda: "Run All Cells" in stepper.evaluate(advice), "advice on the dead widget")
    lab.run_all()
    expect(page.locator(".snnkit")).to_have_count(count)
    expect(page.locator(PLAYING)).to_have_count(0)
    for widget in page.locator(".snnkit").all():
        changes_the_picture(widget, button(widget, "Step").click)
    assert not page.locator(".snnkit-error").count()


def test_training_plays_pauses_and_stops_when_its_cell_runs_again(lab):
    page = lab.open(["import snnkit as sk\nstudios = []", STUDIO])
    lab.run_all()
    studio = page.locator(".snnkit")

    def stands_still():
        wait_until(lambda: not lab.ask("studios[0].playing"), "the run to stop")
        steps = lab.ask("len(studios[0].history.steps)")
        page.wait_for_timeout(700)
        assert lab.ask("len(studios[0].history.steps)") == steps
        return steps

    changes_the_picture(studio, button(studio, "Step").click)
    expect(studio).to_contain_text("Step 1 of")
    button(studio, "Play").click()
    wait_until(lambda: lab.ask("len(studios[0].history.steps)") > 10, "Play to train")
    button(studio, "Pause").click()
    paused_at = stands_still()
    expect(studio).to_contain_text(f"Step {paused_at} of")

    changes_the_picture(studio, button(studio, "Play").click)
    expect(page.locator(PLAYING)).to_have_count(1)
    lab.run_cell(1)
    assert stands_still() > paused_at
    expect(studio).to_contain_text("Step 0 of")

    changes_the_picture(studio, button(studio, "Play").click)
    lab.restart()
    lab.run_all()
    expect(studio).to_contain_text("Step 0 of")
    assert stands_still() == 0
    changes_the_picture(studio, button(studio, "Step").click)


def test_showing_a_widget_moves_no_control(lab):
    make = """
import snnkit as sk
widgets = [getattr(sk.widgets, name)() for name in sk.widgets.READY_MADE]
widgets += [sk.widgets.MembraneStepper(beta=0.905), sk.widgets.TrainingStudio(lr=0.0042)]
before = [widget.values for widget in widgets]
display(*widgets)
"""
    page = lab.open([make])
    lab.run_all()
    expect(page.locator(".snnkit")).to_have_count(lab.ask("len(widgets)"))
    last = page.locator(".snnkit").last
    changes_the_picture(last, button(last, "Step").click)  # by now, earlier messages are handled
    assert lab.ask("[str(w) for w, old in zip(widgets, before) if w.values != old]") == []


def test_every_plot_appears_once(lab):
    spikes = "torch.rand(9, 1, 4) < 0.5"
    plots = [f"sk.plot.{name}({spikes})" for name in ("raster", "membrane", "animate")]
    page = lab.open(["import torch, snnkit as sk", *plots, "sk.widgets.MembraneStepper().figure()"])
    lab.run_all()
    for cell in range(1, 5):
        expect(page.locator(".jp-Cell").nth(cell).locator(".jp-OutputArea img")).to_have_count(1)


def test_a_slow_redraw_skips_frames_and_a_broken_one_shows_its_error(lab):
    make = """
import time
import snnkit as sk
frames = []
@sk.widgets.explore(beta=(0.0, 1.0))
def slow(beta=0.0):
    frames.append(beta)
    time.sleep(0.7)
    yield f"At {beta:.2f}"
    raise ValueError("<b>broken</b>")
slow
"""
    page = lab.open([make])
    lab.run_all()
    widget = page.locator(".snnkit")
    sweep = """handle => {
        const right = {key: "ArrowRight", keyCode: 39, bubbles: true};
        for (let n = 0; n < 100; n++)
            for (const type of ["keydown", "keyup"])
                handle.dispatchEvent(new KeyboardEvent(type, right));
    }"""
    slider(widget, "beta").evaluate(sweep)
    page.wait_for_selector(".snnkit-busy", state="attached")
    expect(widget).to_contain_text("At 1.00")
    assert len(lab.ask("frames")) <= 4  # of 100 positions
    button(widget, "Step").click()
    expect(widget.get_by_role("alert")).to_contain_text("ValueError: <b>broken</b>")
