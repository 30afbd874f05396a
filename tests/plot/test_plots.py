import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import PIL.Image
import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit import plot
from tests.plot.helpers import AdaptiveNeuron, bars, lines


def a_history(losses):
    rows = [
        {"step": n, "epoch": 1, "loss": loss, "accuracy": 0.5, "firing_rate.2": n / 10}
        for n, loss in enumerate(losses, 1)
    ]
    return sk.History(rows, [{**rows[-1], "validation_accuracy": 0.7}])


def a_trace():
    net = sk.Sequential(nn.Linear(5, 30), sk.LIF(0.9), nn.Linear(30, 4), sk.LIF(0.9))
    return net.run(3 * torch.rand(12, 3, 5))


PLOTS = {
    "membrane": lambda **o: plot.membrane(a_trace(), threshold=1, **o),
    "heat map": lambda **o: plot.membrane(a_trace(), layer=1, **o),
    "raster": lambda **o: plot.raster(a_trace(), layer="1", **o),
    "rates": lambda **o: plot.firing_rates(a_trace(), **o),
    "rates over training": lambda **o: plot.firing_rates(a_history([2, 1]), **o),
    "surrogates": lambda **o: plot.surrogates(membrane=a_trace(), **o),
    "history": lambda **o: plot.history({"a": [a_history([2, 1]), a_history([3, 2])]}, **o),
    "votes": lambda **o: plot.votes(a_trace(), classes=2, label=1, **o),
    "confusion": lambda **o: plot.confusion(a_trace(), [0, 1, 1], classes=2, **o),
}


@pytest.mark.parametrize("name", PLOTS)
def test_draws_on_the_given_axes_and_labels_them(name):
    settings = dict(matplotlib.rcParams)
    figure, ax = plt.subplots()
    assert PLOTS[name](ax=ax) is ax
    assert ax.get_xlabel() and ax.get_ylabel() and ax.has_data()
    assert plt.get_fignums() == [figure.number]
    figure.canvas.draw()
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize("name", PLOTS)
def test_has_a_plotly_form(name):
    figure = PLOTS[name](interactive=True)
    assert figure.layout.xaxis.title.text and figure.layout.yaxis.title.text and figure.data
    assert not plt.get_fignums()


def test_plotly_shows_the_same_numbers():
    figure = plot.history({"<b>run</b>": [3.0, 2.0]}, interactive=True)
    assert list(figure.data[0].y) == [3, 2]
    assert figure.data[0].name == "&lt;b&gt;run&lt;/b&gt;"


def test_follows_a_dark_style_and_is_opaque_without_one():
    with plt.style.context("dark_background"):
        ax = plot.raster(torch.eye(3))
        theirs = plot.votes(torch.ones(2, 1, 2), classes=2, ax=plt.subplots()[1])
    assert ax.figure.get_facecolor() == (0, 0, 0, 1)
    assert matplotlib.colors.to_rgb(ax.xaxis.label.get_color()) == (1, 1, 1)
    assert matplotlib.colors.to_rgb(theirs.texts[0].get_color()) == (1, 1, 1)
    ax = plot.raster(torch.eye(3))
    assert ax.figure.get_facecolor() == (1, 1, 1, 1)
    assert sum(matplotlib.colors.to_rgb(ax.xaxis.label.get_color())) < 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.requires_grad_() * 1,
        lambda x: x.bfloat16(),
        lambda x: x.bool(),
        lambda x: x.long(),
        lambda x: x.to_sparse(),
        lambda x: x.numpy(),
        lambda x: x.tolist(),
        lambda x: x[:, None],
    ],
)
def test_takes_any_kind_of_tensor(convert):
    spikes = torch.tensor([[0.0, 1], [0, 0], [1, 1]])
    ticks = plot.raster(convert(spikes.clone())).lines[0]
    assert ticks.get_xydata().tolist() == [[0, 1], [2, 0], [2, 1]]
    assert lines(plot.membrane(convert(spikes.clone())))["neuron 1"].tolist() == [1, 0, 1]


def test_membrane_picks_sample_layer_and_neuron():
    trace = a_trace()
    ax = plot.membrane(trace, sample=2, layer="1", neurons=[7, -1], threshold=torch.arange(30.0))
    layer = trace.layers["1"]
    assert np.array_equal(lines(ax)["neuron 7"], layer.membrane[:, 2, 7].detach())
    assert np.array_equal(lines(ax)["neuron 29"], layer.membrane[:, 2, 29].detach())
    assert [line.get_ydata()[0] for line in ax.lines[-2:]] == [7, 29]


def test_membrane_marks_spikes_only_if_there_are_any():
    firing, silent = (sk.LIF(0.9).run(torch.full((4, 1, 1), x)) for x in (0.6, 0.1))
    assert plot.membrane(firing).lines[1].get_xdata().tolist() == [1, 3]
    assert plot.membrane(silent).get_legend() is None


@pytest.mark.parametrize("name", ["membrane", "history", "votes"])
def test_the_legend_is_inside_the_picture(name):
    ax = PLOTS[name]()
    ax.figure.canvas.draw()
    legend = ax.get_legend().get_window_extent()
    assert ax.bbox.y1 - 1 <= legend.y0 and legend.y1 <= ax.figure.bbox.y1


def test_membrane_draws_a_custom_neurons_fields():
    trace = AdaptiveNeuron().run(torch.full((9, 1, 1), 0.7))
    drawn = lines(plot.membrane(trace))
    assert np.array_equal(drawn["fatigue"], trace.fatigue.flatten())
    assert np.array_equal(drawn["voltage"], trace.voltage.flatten())


def test_a_heat_map_loses_no_field():
    trace = AdaptiveNeuron().run(torch.rand(9, 1, 20))
    assert set(lines(plot.membrane(trace))) >= {"neuron 0, voltage", "neuron 0, fatigue"}
    image = plot.membrane(trace, fields="fatigue").images[0]
    assert np.allclose(image.get_array(), trace.fatigue[:, 0].T)


def test_two_plots_on_one_axes_both_stay_in_view():
    ax = plot.history({"long": [9.0, 8, 7, 6]})
    plot.history({"short": [1.0, 2]}, ax=ax)
    assert ax.get_xlim()[1] >= 4 and ax.get_ylim()[0] <= 1 and ax.get_ylim()[1] >= 9
    assert [text.get_text() for text in ax.get_legend().texts] == ["long", "short"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


@pytest.mark.parametrize("shape", [(10_000, 1, 3), (20, 1, 10_000), (1, 1, 1)])
def test_copes_with_any_size(shape):
    trace = sk.LIF(0.9).run(torch.rand(shape))
    for draw in (plot.membrane, plot.raster, plot.firing_rates):
        draw(trace).figure.canvas.draw()
    assert len(plot.animate(trace).frames) == min(shape[0], 100)


def test_one_spike_among_10000_neurons_shows_in_its_place():
    spikes = torch.zeros(1000, 1, 10_000, dtype=torch.bool)
    spikes[600, 0, 7777] = True
    ax = plot.raster(spikes)
    ax.figure.canvas.draw()
    pixels = np.array(ax.figure.canvas.buffer_rgba())[::-1]
    x, y = ax.transData.transform((600, 7777)).round().astype(int)
    assert pixels[y - 2 : y + 3, x - 2 : x + 3, 0].min() < 100
    assert ax.get_ylim() == (-0.5, 9999.5)


def test_raster_separates_negative_spikes():
    up, down = plot.raster(torch.tensor([1.0, 0, -1])).lines
    assert (up.get_xdata().tolist(), down.get_xdata().tolist()) == ([0], [2])


def test_a_heat_map_shows_every_negative_value_in_orange():
    image = plot.membrane(torch.linspace(-1, 1, 20)[None]).images[0]
    red, _, blue, _ = image.to_rgba(image.get_array())[:, 0].T
    assert (red > blue).tolist() == [True] * 10 + [False] * 10


def test_firing_rates_are_shares_of_neurons():
    spikes = torch.zeros(10, 2, 4)
    spikes[:, :, 0], spikes[:1, :, 1] = 1, 1
    (shares,) = bars(plot.firing_rates(spikes))
    assert {n: share for n, share in enumerate(shares) if share} == {0: 0.5, 3: 0.25, 20: 0.25}
    assert lines(plot.firing_rates(a_history([2, 1])))["layer 2"].tolist() == [0.1, 0.2]


def test_surrogates_are_their_derivatives():
    ax = plot.surrogates({"fast": sk.surrogate.FastSigmoid(2)}, membrane=torch.tensor([2.05]))
    v, slope = ax.lines[0].get_xydata().T
    assert np.allclose(slope, 1 / (1 + 2 * abs(v)) ** 2)
    assert bars(ax)[0].argmax() == 40  # the bin from v = 1.0 to 1.1


def test_history_shows_mean_and_range_of_seeds_that_stop_early():
    ax = plot.history({"$a$": [a_history([4, 2, 1]), a_history([2, 1])]})
    assert lines(ax)[r"\$a\$ (mean and range of 2)"].tolist() == [3, 1.5, 1]
    corners = {tuple(point) for point in ax.collections[0].get_paths()[0].vertices}
    assert corners == {(1, 2), (1, 4), (2, 1), (2, 2), (3, 1)}


def test_history_smooths_and_finds_epoch_metrics():
    assert plot.history([4.0, 2, 0], smooth=2).lines[0].get_ydata().tolist() == [4, 3, 1]
    ax = plot.history(a_history([1, 2]), metric="validation_accuracy")
    assert (ax.get_xlabel(), ax.lines[0].get_ydata().tolist()) == ("epoch", [0.7])
    losses = [torch.tensor(2.0, requires_grad=True), torch.tensor(1.0)]
    assert plot.history(losses).lines[0].get_ydata().tolist() == [2, 1]


def test_votes_pool_populations_and_name_ties():
    spikes = torch.tensor([[[1.0, 1, 0, 1]], [[1, 0, 0, 0]]])
    ax = plot.votes(spikes, classes=2, class_names=["cat", "dog"])
    assert (bars(ax)[0].tolist(), ax.get_title("left")) == ([3, 1], "Winner: cat")
    assert plot.votes(0 * spikes, classes=2).get_title("left") == "2-way tie"


def test_confusion_has_truth_in_rows():
    spikes = torch.tensor([[[1.0, 0], [1, 0], [0, 0], [0, 1]]])
    ax = plot.confusion(spikes, torch.tensor([0, 1, 1, 1]), classes=2)
    assert ax.images[0].get_array().tolist() == [[1, 0, 0], [1, 1, 1]]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "1", "tie"]
    assert ax.get_title("left") == "2 of 4 right"


def test_votes_and_confusion_count_only_each_samples_own_steps():
    spikes = torch.tensor([[[1.0, 0], [1, 0]], [[0, 1], [0, 1]], [[0, 1], [0, 1]]])
    ax = plot.confusion(spikes, [0, 1], classes=2, lengths=[1, 3])
    assert ax.images[0].get_array().tolist() == [[1, 0], [0, 1]]
    for sample, counts in enumerate([[1, 0], [1, 2]]):
        ax = plot.votes(spikes, classes=2, sample=sample, lengths=torch.tensor([1, 3]))
        assert bars(ax)[0].tolist() == counts


def test_animation_is_a_gif_whose_frames_follow_the_spikes(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no ffmpeg
    spikes = torch.eye(4).reshape(4, 1, 1, 2, 2)
    film = plot.animate(spikes, fps=5)
    film.save(tmp_path / "spikes.gif")
    gif = PIL.Image.open(io.BytesIO((tmp_path / "spikes.gif").read_bytes()))
    assert (gif.n_frames, gif.info["duration"]) == (4, 200)
    for step in range(4):
        gif.seek(step)
        pixels = np.array(gif.convert("RGB"))[::-1]
        cells = film.ax.transData.transform([(0, 0), (1, 0), (0, 1), (1, 1)]).astype(int)
        assert [pixels[y, x, 0] < 100 for x, y in cells] == [n == step for n in range(4)]
    assert "data:image/gif" in film._repr_html_() and not plt.get_fignums()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.raster(sk.LIF(0.9)), "Expected a Trace"),
        (lambda: plot.raster(torch.zeros(0, 3)), "nothing to plot"),
        (lambda: plot.raster(a_trace(), layer="2"), "layer must be one of '1', '3'"),
        (lambda: plot.raster(torch.eye(2), layer="2"), "has no layers"),
        (lambda: plot.raster(a_trace(), sample=3), "sample must be from 0 to 2"),
        (lambda: plot.raster(sk.LI(0.9).run(torch.ones(2, 1, 1))), "never fires"),
        (lambda: plot.raster(torch.eye(2), ax=plt.subplots(1, 2)[1]), "one matplotlib Axes"),
        (lambda: plot.raster(torch.eye(2), ax=plt.gca(), interactive=True), "Leave out one"),
        (lambda: plot.membrane(a_trace(), fields="voltage"), "fields must be among"),
        (lambda: plot.membrane(a_trace(), neurons=[4]), "from 0 to 3"),
        (lambda: plot.history(a_history([1]), metric="acc"), "metric must be one of"),
        (lambda: plot.panels.throughput(view="size"), "view must be one of"),
        (lambda: plot.panels.throughput(network="dsnn"), "network must be one of"),
        (lambda: plot.panels.Dots(0, 0, marker="x"), "marker must be one of"),
        (lambda: plot.history({}), "empty dict"),
        (lambda: plot.votes(a_trace(), classes=3), "cannot be shared equally"),
        (lambda: plot.votes(a_trace(), classes=2, class_names="abc"), "Expected 2 class names"),
        (lambda: plot.confusion([0, 5], [0, 1], classes=2), "integers from 0 to 1"),
        (lambda: plot.confusion([0, 1], [0, 1], classes=2, lengths=[1, 1]), "Leave lengths out"),
        (lambda: plot.votes(a_trace(), classes=2, lengths=[1, 1]), "lengths"),
        (lambda: plot.animate(torch.eye(4), shape=(3, 3)), "4 neurons"),
        (lambda: plot.animate(torch.eye(4)).save("film.mp4"), "saved as a GIF"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_history_from_a_frame_or_a_checkpoint(tmp_path):
    net, data = sk.Sequential(nn.Linear(3, 1), sk.LI(0.5)), (torch.rand(20, 3), torch.rand(20, 1))
    options = {"steps": 2, "epochs": 2, "batch_size": 8, "validation": 0.2, "progress": False}
    run = sk.fit(net, data, checkpoint=tmp_path / "run.safetensors", **options)
    ax = sk.plot.history({"frame": run.to_frame(), "file": tmp_path / "run.safetensors"})
    assert lines(ax)["frame"].tolist() == lines(ax)["file"].tolist() == pytest.approx(run.loss)
    ax = sk.plot.history({"r2": run.to_frame("epoch")}, metric="validation_r2")
    assert lines(ax)["r2"].tolist() == [row["validation_r2"] for row in run.epochs]
    with pytest.raises(ValueError, match=r"validation_mae.*got 'validation_accuracy'\.$"):
        sk.plot.history(run, metric="validation_accuracy")
    sk.save(net, tmp_path / "net.safetensors")
    with pytest.raises(ValueError, match="no history"):
        sk.plot.history(tmp_path / "net.safetensors")


def test_predictions_against_targets_for_each_sample_and_for_each_step():
    outputs, targets = torch.rand(5, 4, 2), torch.rand(4, 2)
    points = sk.plot.panels.prediction(outputs, targets, names=["a", "b"]).legend()["b"]
    assert (points.x.tolist(), points.y.tolist()) == (
        targets[:, 1].tolist(),
        outputs[-1, :, 1].tolist(),
    )
    drawn = lines(sk.plot.prediction(outputs[..., :1], torch.ones(4, 5, 1), sample=2))
    assert drawn["prediction"].tolist() == outputs[:, 2, 0].tolist() and drawn["target"].all()
    with pytest.raises(ValueError, match=r"\[4, 2\] do not fit targets \[3, 2\]"):
        sk.plot.prediction(outputs, targets[:3])


def test_plots_take_a_data_set_or_a_slice_and_leave_its_padding_out():
    data = sk.datasets.Samples([torch.ones(2, 2), torch.zeros(6, 2)], [0, 1])
    net, panels = sk.Sequential(nn.Linear(2, 2), sk.LIF(0.0)), sk.plot.panels
    net[0].weight.data, net[0].bias.data = torch.tensor([[2.0, 0], [-9, 0]]), torch.tensor([0.0, 3])
    trace = net.run(data[:])
    for source in (data, data[:], trace):
        assert panels.raster(source).xlim == panels.membrane(source).xlim == (-0.5, 1.5)
    assert panels.confusion(trace, data, classes=2).title == "2 of 2 right"
    assert panels.votes(trace, classes=2).title == "Winner: 0"
    bars = panels.firing_rates(trace).marks[0]
    assert bars.left[bars.top > 0] == pytest.approx([1 / 8, 6 / 8], abs=0.05)
    assert sk.analysis.record(net, data, steps=None).output.lengths.tolist() == [2, 6]
