"""The plain functions behind the widgets, against arithmetic done by hand."""

import pandas as pd
import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit import analysis


@pytest.mark.parametrize("reset", ["subtract", "zero", "none"])
@pytest.mark.parametrize("kind", [sk.LIF, lambda *a, **k: sk.CubaLIF(0.5, *a, **k)])
def test_the_terms_add_up_to_the_membrane(kind, reset):
    neuron = kind([0.3, 0.9], threshold=[0.5, 2.0], reset=reset, recurrent=0.4)
    trace = neuron.run(torch.rand(30, 3, 2))
    parts = analysis.terms(neuron, trace)
    torch.testing.assert_close(sum(parts), trace.membrane)
    assert bool(parts.reset.any()) == (reset != "none")


def test_the_rate_codes_error_falls_as_one_over_root_steps():
    x = torch.full((4000,), 0.5)
    for steps in (4, 100):
        error = analysis.coding_error(x, analysis.encoded(x, steps, "rate"), "rate")
        assert error == pytest.approx(0.5 / steps**0.5, rel=0.05)


def test_an_attached_reset_adds_its_own_path():
    x = torch.tensor([2.0, 0.0]).reshape(2, 1, 1)  # u[0] - threshold = 1, where dz/dv = 1/4
    reach = analysis.gradient_reach(sk.LIF(0.9, detach_reset=False), x, loss_step=1)
    assert reach.tolist() == pytest.approx([0.9 - 1 / 4, 1])


@pytest.mark.parametrize(
    "neuron",
    [
        sk.LIF(0.9),
        sk.LIF(0.9, reset="zero", detach_reset=False),
        sk.CubaLIF(0.5, 0.9, learn="beta"),
    ],
)
def test_bytes_per_step_predicts_a_real_run(neuron):
    measured = analysis.saved_bytes(neuron, torch.rand(60, 16, 100))
    assert measured == pytest.approx(analysis.bytes_per_step(neuron) * 60 * 16 * 100, rel=0.03)


def test_a_steep_surrogate_crawls_where_a_gentle_one_descends():
    gentle, steep = (analysis.descend(sk.surrogate.FastSigmoid(k), 0.1)[-1] for k in (1, 100))
    assert analysis.staircase(gentle) == 0 and analysis.staircase(steep) == 1 and steep > 0.1


def test_record_is_in_evaluation_mode():
    net = sk.Sequential(nn.Dropout(0.9), sk.LI(0.0))
    assert analysis.record(net, torch.ones(1, 50), steps=2).output.eq(1).all() and net.training


def test_a_misspelled_setting_is_named():
    with pytest.warns(UserWarning, match="no setting 'bta'"):
        analysis.adjusted(sk.LIF(0.9), bta=0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analysis.response(sk.LIF, torch.ones(3)), "got the class LIF"),
        (lambda: analysis.f_i_curve(sk.LIF(0.9), []), r"got shape \[300, 0\]"),
        (lambda: analysis.record(nn.Identity(), [[1.0]], steps=2), "inputs must be a tensor"),
    ],
)
def test_mistaken_arguments_are_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_record_reads_a_table_with_the_columns_that_were_trained_on(tmp_path):
    table = pd.DataFrame({"a": torch.rand(20), "b": 9 * torch.rand(20), "label": ["x", "y"] * 10})
    table.to_csv(tmp_path / "first.csv", index=False)
    table[["b", "a", "label"]].to_csv(tmp_path / "second.csv", index=False)
    first, second = (sk.datasets.load(tmp_path / f"{name}.csv") for name in ("first", "second"))
    net = sk.Sequential(nn.Linear(2, 2), sk.LI(0.5))
    sk.fit(net, first, steps=2, epochs=1, progress=False)
    for data in (second, second.test, second.test[:]):
        assert torch.equal(analysis.record(net, data, steps=None).output, net(first.test))


def test_a_file_with_only_some_classes_is_drawn_as_it_is_scored(tmp_path):
    torch.manual_seed(0)
    kinds = torch.arange(90) % 3
    table = pd.DataFrame((torch.eye(3)[kinds] + torch.rand(90, 3) / 9).numpy(), columns=list("abc"))
    table["label"] = ["cat", "dog", "owl"] * 30
    table.to_csv(tmp_path / "all.csv", index=False)
    table.query("label != 'cat'").to_csv(tmp_path / "some.csv", index=False)
    whole, some = (sk.datasets.load(tmp_path / f"{name}.csv") for name in ("all", "some"))
    net = sk.Sequential(nn.Linear(3, 3), sk.LI(0.5))
    sk.fit(net, whole, steps=2, epochs=30, lr=0.1, progress=False)
    for data in (some, some.test, some.test[:]):
        trace = analysis.record(net, data, steps=None)
        assert torch.equal(trace.output, net(data))  # the same samples as the labels are of
        names = net.trained_with["class_names"]
        panel = sk.plot.panels.confusion(trace, data, classes=3, class_names=names)
        assert panel.title == "12 of 12 right"
        with pytest.raises(ValueError, match="2 of the 3 classes"):
            sk.plot.panels.confusion(trace, data, classes=3)
