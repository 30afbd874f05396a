"""The surrogate race, the training studio and the network inspector."""

import copy

import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import snnkit as sk
from snnkit.training import Recipe
from snnkit.widgets import NetworkInspector, SurrogateComparison, TrainingStudio
from tests.plot.helpers import AdaptiveNeuron
from tests.widgets.driving import (
    check_code,
    check_page,
    drive,
    extremes,
    mark,
    marks,
    play,
    tick,
    words,
)


class OwnModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.synapses = sk.PerStep(nn.Linear(6, 12))
        self.hidden = sk.LIF(torch.linspace(0.5, 0.9, 12), threshold=torch.linspace(0.1, 0.5, 12))
        self.head = sk.Sequential(nn.Linear(12, 8), AdaptiveNeuron(), nn.Linear(8, 2), sk.LI(0.9))

    def forward(self, x):
        return self.head(self.hidden(self.synapses(x)))


def own_data(kind):
    labels = torch.arange(40) % 2
    if kind == "sequences":
        return torch.rand(40, 7, 6), labels
    if kind == "text labels":
        return torch.rand(40, 6).numpy(), ["<cat>", "dog"] * 20
    if kind == "regression":
        return torch.rand(40, 6), torch.rand(40, 2)
    return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.rand(40, 6), labels), 8)


@pytest.mark.parametrize("data", ["sequences", "text labels", "regression", "loader"])
@pytest.mark.parametrize("kind", [SurrogateComparison, TrainingStudio, NetworkInspector])
def test_your_own_network_and_data(kind, data):
    net = OwnModule()
    before = copy.deepcopy(net.state_dict())
    widget = kind(net=net, data=own_data(data))
    if kind is not NetworkInspector:
        widget.step(5)
    check_page(widget)
    assert "ayer hidden" in words(widget) and ("steps" in widget.controls) <= (data != "sequences")
    check_code(widget)
    assert net.training and all(torch.equal(before[k], v) for k, v in net.state_dict().items())


@pytest.mark.parametrize("kind", [SurrogateComparison, TrainingStudio])
def test_the_default_network_fits_your_data(kind):
    widget = kind(data=own_data("text labels"))
    widget.step(2)
    check_code(widget)


def test_in_the_race_only_the_true_derivative_learns_nothing():
    race = SurrogateComparison()
    race.step(30)
    accuracy = {name: sum(run.accuracy[-10:]) / 10 for name, run in race.histories.items()}
    assert accuracy.pop("true") < 0.2 and min(accuracy.values()) > 0.5
    assert race.text.endswith("%.") and "at step 30 of 150" in race.text
    first = race.histories["arctangent"].loss[:2]
    race.buttons["Reset"].click()
    race.step(2)
    assert race.histories["arctangent"].loss == first
    race.set(highlight="true")
    assert " 0% of membranes" in race.text and "from 1.00 to 1.00" in race.text
    race.set(slope=10)
    assert not race.histories["arctangent"].steps


def test_a_students_derivative_joins_the_race():
    def derivative(v, slope):
        return 1 / (1 + slope * v.abs()) ** 2

    race = SurrogateComparison(sk.surrogate.Triangle(), derivative=derivative, slope=3)
    race.step(3)
    assert race.histories["yours"].loss == pytest.approx(race.histories["fast sigmoid"].loss, 1e-3)
    assert mark(race, "Derivatives", "your surrogate").y.max() == 1
    check_code(race)


@pytest.mark.parametrize(
    ("derivative", "message"),
    [(lambda v: None, "not finished"), (lambda v: 1.0, "shaped like v"), (torch.log, "finite")],
)
def test_the_race_runs_without_a_derivative_that_does_not_work(derivative, message):
    race = SurrogateComparison(derivative=derivative)
    race.step()
    assert message in race.text and len(race.histories) == 4
    check_code(race)


def test_a_racer_that_blows_up_does_not_stop_the_others():
    race = SurrogateComparison(derivative=lambda v: torch.full_like(v, 1e38))
    race.step(4)
    assert "yours: Training stopped" in race.text and len(race.histories["true"].steps) == 4
    check_page(race)
    check_code(race)


def test_the_studio_trains_as_a_trainer_does_however_it_is_driven():
    studio = TrainingStudio(lr=0.01, steps=3, batch_size=16)
    studio.buttons["Step"].click()
    play(studio)
    tick(studio)
    options = {"steps": 3, "lr": 0.01, "batch_size": 16, "schedule": "constant"}
    trainer = sk.Trainer(sk.models.dsnn(128, seed=0), sk.datasets.load("digits"), **options)
    assert len(studio.history.loss) >= 2
    assert studio.history.loss == [trainer.step()["loss"] for _ in studio.history.loss]


@pytest.mark.parametrize("name", ["lr", "precision"])
def test_controls_that_show_only_in_training(name):
    studio, weights = TrainingStudio(), set()
    values = extremes(studio, name)
    for value in values:
        studio.controls[name].value = value
        studio.step(2)
        check_page(studio)
        weights.add(studio.net[1].weight.double().sum().item())
    assert len(weights) == len(values) > 1


def test_a_pinned_run_stays_to_be_compared():
    studio = TrainingStudio()
    studio.step(3)
    studio.buttons["Pin"].click()
    pinned = mark(studio, "Loss", "now").y.tolist()
    studio.step()
    studio.set(scale=0.01)
    assert mark(studio, "Loss", "pin 1").y.tolist() == pinned and not studio.history.steps
    assert "Pin 1 (scale 1)" in studio.text and "100% of layer 2, 100% of layer 4" in studio.text
    studio.buttons["Unpin"].click()
    assert len(marks(studio, "Loss")) == 1


def test_the_studio_rests_after_the_last_epoch_and_can_go_on():
    net = sk.Sequential(nn.Linear(6, 2), sk.LIF(0.9, threshold=1000.0))
    studio = TrainingStudio(net, own_data("text labels"), epochs=1, encode=sk.encode.rate)
    studio.step(1000)
    assert (
        "Step 5 of 5" in studio.text and "trains on" in studio.text and "is silent" in studio.text
    )
    play(studio)
    while studio.playing:
        tick(studio)
    assert "Step 10 of 10" in studio.text
    check_code(studio)


def test_the_studio_drops_a_warning_that_is_no_longer_true():
    studio = TrainingStudio(scale=0.01, lr=0.01)
    studio.step(1)
    assert "is silent" in studio.text
    studio.step(60)
    assert "silent" not in studio.text and studio.history.accuracy[-1] > 0.3


def table(tmp_path, regression=False):
    x = torch.rand(80, 2) * torch.tensor([1e4, 1e-3])
    target = (x[:, 0] / 100).tolist() if regression else (x[:, 1] > 5e-4).tolist()
    columns = {"income": x[:, 0], "<share>": x[:, 1], "town": ["a", "b"] * 40, "label": target}
    pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
    return sk.datasets.load(tmp_path / "table.csv", regression=regression)


@pytest.mark.parametrize("kind", ["table", "regression", "vowels"])
def test_the_studio_trains_your_data_as_snnkit_train_does(kind, tmp_path):
    data = sk.datasets.load(kind) if kind == "vowels" else table(tmp_path, kind == "regression")
    recipe, studio = Recipe("rsnn" if data.temporal else "dsnn"), TrainingStudio(data=data)
    trainer = sk.Trainer(recipe.build(data), data, **recipe.options(data))
    studio.step(3)
    assert studio.history.loss == [trainer.step()["loss"] for _ in range(3)]
    assert f"Step 3 of {trainer.total_steps} " in studio.text


@pytest.mark.parametrize("kind", [TrainingStudio, SurrogateComparison])
def test_a_trained_network_keeps_its_code_and_its_steps(kind):
    net, data = sk.models.dsnn(8, input_shape=(6,), classes=2, seed=0), own_data("text labels")
    options = {"steps": 7, "encode": "latency"}
    sk.Trainer(net, data, **options).step()
    widget = kind(net=net, data=data)
    widget.step()
    trained = widget.net if kind is TrainingStudio else widget.frame.args[1]["true"]
    assert options.items() <= trained.trained_with.items()


def test_an_inspector_follows_the_studio_whose_network_it_was_given():
    studio = TrainingStudio()
    inspector = NetworkInspector(studio.net, layer="2", neuron=3, steps=8)
    for act in (lambda: studio.step(5), lambda: studio.set(architecture="convolutional")):
        before = words(inspector)
        act()
        fresh = NetworkInspector(copy.deepcopy(studio.net), **inspector.values)
        assert before != words(inspector) == words(fresh)


def test_the_inspector_names_a_tables_columns_and_sets_a_prediction_beside_its_target(tmp_path):
    data = table(tmp_path, regression=True)
    net, (x, y) = Recipe(widths=[8]).build(data), data.test[2]
    inspector = NetworkInspector(net, data, sample=2, steps=5)
    (given,) = (panel for panel in inspector.view.panels if panel.title == "Input")
    assert list(given.yticks.values()) == ["income", "<share>", "town: a", "town: b"]
    assert given.marks[0].right.tolist() == x.tolist()
    assert mark(inspector, "Prediction", "target").top.tolist() == y.tolist()
    prediction = net(x[None], steps=5)[-1, 0].tolist()
    assert mark(inspector, "Prediction", "prediction").top.tolist() == pytest.approx(prediction)


def test_the_inspector_draws_a_signal_and_its_forecast_as_lines():
    x = torch.rand(4, 30, 1)
    net = sk.Sequential(nn.Linear(1, 4), sk.LIF(0.9), nn.Linear(4, 1), sk.LI(0.5))
    inspector = NetworkInspector(net, (x, x.roll(-1, 1)), sample=1)
    assert marks(inspector, "Input")[0].y.tolist() == x[1, :, 0].tolist()
    assert mark(inspector, "Prediction", "target").y.tolist() == x[1, :, 0].roll(-1).tolist()


def test_a_negative_derivative_is_on_the_chart():
    (curves, *_) = SurrogateComparison(derivative=lambda v: -3 * torch.exp(-(v**2))).view.panels
    assert sk.plot.panels.limits(curves)[0] < -3


def test_the_inspector_shows_the_chosen_neuron():
    net, x = sk.models.csnn((3, 4), seed=0), sk.datasets.load("digits").test[:3][0]
    inspector = NetworkInspector(net, x, sample=2, layer=5, neuron=37, steps=9)
    layer = net.run(x[2:], steps=9).layers["5"]
    membrane, spikes = layer.membrane[:, 0, 2, 1, 1], layer.spikes[:, 0]
    assert marks(inspector, "Neuron 37")[0].y.tolist() == pytest.approx(membrane.tolist())
    assert f"at [2, 1, 1], fires on {int(spikes[:, 2, 1, 1].sum())} of 9" in inspector.text
    inspector.buttons["Busiest neuron"].click()
    assert f"fires on {int(spikes.sum(0).max())} of 9" in inspector.text
    inspector.set(layer="8")
    assert extremes(inspector, "neuron") == [0, 9]


def test_the_inspector_reaches_custom_fields_thresholds_and_read_outs():
    inspector = NetworkInspector(OwnModule(), own_data("text labels"), neuron=11)
    assert mark(inspector, "Neuron", "threshold").y.tolist() == [0.5]
    assert "<cat>" in words(inspector)
    inspector.set(layer="head.1")
    assert {"voltage", "fatigue"} <= {m.label for m in marks(inspector, "Neuron")}
    inspector.set(layer="head.3")
    assert "never fires" in inspector.text
    check_code(inspector)
    assert drive(inspector) == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: NetworkInspector(nn.Linear(2, 2)), "neurons inside it"),
        (lambda: NetworkInspector(data=torch.rand(2, 3)), "pass the network too"),
        (lambda: NetworkInspector("net"), "Expected a network"),
        (lambda: SurrogateComparison(torch.exp), "as derivative="),
        (lambda: SurrogateComparison(net=sk.Sequential(AdaptiveNeuron())), "no built-in neuron"),
        (lambda: SurrogateComparison(data=own_data("regression")), "one of your own"),
        (lambda: NetworkInspector(OwnModule(), own_data("sequences"), encode="rate"), "leave out"),
        (lambda: TrainingStudio(OwnModule(), neuron="LIF"), "no control 'neuron'"),
    ],
)
def test_bad_arguments_are_explained(make, message, failures):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
    failures.clear()


@pytest.mark.parametrize("kind", [TrainingStudio, SurrogateComparison])
def test_a_pruned_network_trains_and_stays_pruned(kind):
    net = sk.models.dsnn(8, input_shape=(6,), classes=2, seed=0)
    prune.l1_unstructured(net[1], "weight", 0.5)
    widget = kind(net=net, data=own_data("text labels"))
    widget.step(2)
    trained = widget.net if kind is TrainingStudio else widget.frame.args[1]["arctangent"]
    assert (trained[1].weight == 0).float().mean() == 0.5
