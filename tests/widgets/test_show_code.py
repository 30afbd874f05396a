"""A widget's code, pasted into the notebook where the widget stands."""

import builtins
import functools
import gc
import re

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell

import snnkit as sk
from snnkit.plot import panels
from tests.widgets.driving import check_code, words

SETUP = """
import torch
import snnkit as sk
digits = sk.datasets.load("digits")
mine = (torch.rand(40, 6), ["<cat>", "it's"] * 20)
dense, small = sk.models.dsnn(16, seed=1), sk.models.dsnn(8, input_shape=(6,), classes=2, seed=1)
cell = sk.CubaLIF(0.5, 0.9)
rows = sk.bench.recorded().query("seed == 0")
def lif_step(u, x, z, beta, threshold):
    return beta * u + x - threshold * z
def rate_code(x, steps):
    return (torch.rand(steps, *x.shape) < x).float()
"""
CALLS = {
    "EncoderExplorer": "digits, encoder=rate_code",
    "GradientThroughTime": "cell, gradient=lambda beta, lag: beta**lag, truncation=4",
    "InsideAnIPU": "",
    "MembraneStepper": "cell, update=lif_step",
    "NetworkInspector": "dense, digits, sample=8",
    "PopulationExplorer": "rows, sample=3",
    "SparsityExplorer": "",
    "SurrogateComparison": "derivative=lambda v: torch.exp(-v**2), net=small, data=mine",
    "ThroughputExplorer": "rows",
    "TrainingStudio": "small, mine, encode=rate_code",
}


def notebook(*cells):
    variables = {}
    for cell in (SETUP, *cells):
        exec(cell, variables)
    return variables


@pytest.mark.parametrize("name", sk.widgets.READY_MADE)
def test_pasted_code_draws_the_view_and_harms_no_variable(name):
    variables = notebook(f"widget = sk.widgets.{name}({CALLS.get(name, '')})")
    widget = variables["widget"]
    if "Step" in widget.buttons:
        widget.step(2)
    for word in set(re.findall(r"[a-z_]\w*", widget.code())) - set(variables):
        if word not in ("show_view", "snnkit", *dir(builtins)):
            variables[word] = "something else of the lesson's"
    check_code(widget, variables)


def test_the_code_names_the_variables_that_hold_the_objects_now():
    shell = InteractiveShell.instance()
    try:
        shell.run_cell(SETUP + "net = small\nw = sk.widgets.NetworkInspector(dense, digits)")
        widget = shell.user_ns["w"]
        widget.press("Show code")
        assert "show_view(net=dense, data=digits)" in words(widget)
        shell.run_cell("older, dense = dense, small")
        assert "show_view(net=older, data=digits)" in words(widget)
    finally:
        InteractiveShell.clear_instance()


def test_a_widget_follows_the_helpers_of_the_function_that_it_was_given():
    shell = InteractiveShell.instance()
    given = """
import snnkit as sk
def update(u, x, z, beta, threshold):
    return decayed(u, beta) + x - threshold * z
def derivative(v):
    return decayed(v.abs().neg().exp(), 1)
stepper = sk.widgets.MembraneStepper(update=update)
race = sk.widgets.SurrogateComparison(derivative=derivative)"""
    try:
        shell.run_cell("def decayed(u, beta):\n    return ... * u", store_history=True)
        shell.run_cell(given, store_history=True)
        stepper, race = shell.user_ns["stepper"], shell.user_ns["race"]
        assert "not finished" in words(stepper) and "not finished" in words(race)
        shell.run_cell("def decayed(u, beta):\n    return beta * u", store_history=True)
        assert "matches the reference" in words(stepper) and "With yours" in words(race)
        shell.run_cell("race.step(2)\nunrelated = 1")
        assert "at step 2 of" in words(race)
    finally:
        InteractiveShell.clear_instance()


def test_a_network_that_no_variable_holds_is_reached_while_its_widget_lives():
    variables = notebook(
        "studio = sk.widgets.TrainingStudio(data=mine)",
        "inspector = sk.widgets.NetworkInspector(studio.net, mine, steps=5)",
        "studio.step(2)",
    )
    check_code(variables["inspector"], variables)

    code = variables["inspector"].code()
    variables.pop("inspector").close()
    gc.collect()
    with pytest.raises(LookupError, match="Pass your own objects"):
        exec(code, variables)


@pytest.mark.parametrize("name", ["SurrogateComparison", "TrainingStudio"])
def test_the_code_of_a_run_starts_from_the_network_as_it_was_given(name):
    variables = notebook(f"widget = sk.widgets.{name}(net=small, data=mine)", "widget.step(2)")
    assert "net=small" in variables["widget"].code()
    with torch.no_grad():
        variables["small"][1].weight.mul_(5)
    check_code(variables["widget"], variables)


def test_the_studios_code_draws_the_pinned_runs():
    studio = sk.widgets.TrainingStudio(lr=0.01, steps=3)
    studio.step(3)
    studio.press("Pin")
    studio.set(neuron="current-based", lr=0.001, scale=2, steps=2)
    studio.step(2)
    check_code(studio)


SCALE, CELL = 2, sk.LIF(0.5)


def helper(x):
    return panels.membrane(CELL.run(SCALE * x, steps=5))


def test_your_own_views_code_brings_its_imports_constants_helpers_and_objects():
    offset = torch.ones(1, 1)

    @sk.widgets.explore(drive=(0.0, 1.0), cell=[CELL, sk.LI(0.5)])
    @torch.no_grad()
    def view(cell, drive=0.5):
        caption = f"""Two
        lines of {cell}"""
        return helper(drive + offset), caption

    view.set(drive=0.25, cell=view.controls["cell"].options[1])
    code = view.code()
    assert "SCALE = 2" in code and "def helper(x)" in code and "@torch.no_grad()" in code
    assert "explore" not in code and "CELL=CELL" in code
    check_code(view)


@pytest.mark.parametrize(
    "view",
    [
        lambda n=2: panels.raster(torch.eye(n)),
        functools.partial(lambda a, n=2: panels.raster(a * torch.eye(n)), -1),
        eval("lambda n=2: panels.raster(torch.eye(n))"),
    ],
)
def test_a_view_with_little_or_no_source_still_has_working_code(view):
    widget = sk.widgets.explore(view)
    widget.set(n=4)
    check_code(widget)
