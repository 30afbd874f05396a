"""A widget's code, pasted into the notebook where the widget stands."""

import builtins
import gc
import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell

import snnkit as sk
from tests.plot.helpers import series
from tests.widgets.driving import check_code, mark, words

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


@pytest.mark.parametrize("name", sk.widgets.__all__)
def test_pasted_code_draws_the_view_and_harms_no_variable(name):
    variables = notebook(f"widget = sk.widgets.{name}({CALLS.get(name, '')})")
    widget = variables["widget"]
    if "Step" in widget.buttons:
        widget.step(2)
    for word in set(re.findall(r"[a-z_]\w*", widget.code())) - set(variables):
        if word not in ("show_view", "snnkit", *dir(builtins)):
            variables[word] = "something else of the lesson's"
    check_code(widget, variables)
    check_code(widget)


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


def test_a_network_that_no_variable_holds_is_reached_while_its_widget_lives():
    variables = notebook(
        "studio = sk.widgets.TrainingStudio(data=mine)",
        "inspector = sk.widgets.NetworkInspector(studio.net, mine, steps=5)",
        "studio.set(scale=10)",
    )
    check_code(variables["inspector"], variables)
    ticks = [plt.figure(n).axes[0].get_xticklabels() for n in plt.get_fignums()]
    assert ["<cat>", "it's"] in [[label.get_text() for label in row] for row in ticks]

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


def plotted(widget, values):
    check_code(widget)
    drawn = [s for n in plt.get_fignums() for s in series(plt.figure(n))]
    return any(s.shape == np.shape(values) and np.allclose(s, values) for s in drawn)


def test_the_studios_code_trains_the_pinned_runs():
    studio = sk.widgets.TrainingStudio(lr=0.01, steps=3)
    studio.step(3)
    studio.press("Pin")
    studio.set(neuron="current-based", lr=0.001, scale=2, steps=2)
    studio.step(2)
    assert plotted(studio, mark(studio, "Loss", "pin 1").y)


def test_the_population_explorers_code_draws_the_chosen_votes():
    runs = sk.bench.recorded("accuracy").query("steps == 5 and population == 10")
    label, votes = json.loads(runs.votes.iloc[0])[7]
    widget = sk.widgets.PopulationExplorer(steps=5, population=10, sample=7)
    assert plotted(widget, [votes[label]]) and plotted(widget, np.delete(votes, label))
