"""Read-outs: their scores, their losses, and everything that follows a network's own."""

import math

import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit.functional.population import READOUTS, read_out

# Class 0 fires first, class 1 most, and class 2 last.
SPIKES = torch.tensor([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1.0]]).unsqueeze(1)


def peak(outputs):
    return outputs.amax(0) - outputs.mean(0)


def unequal(each_step=False, samples=12):
    generator = torch.Generator().manual_seed(0)
    inputs = [3 * torch.rand(4 + n % 5, 2, generator=generator) for n in range(samples)]
    return inputs, [x.argmax(1) if each_step else int(x[0].argmax()) for x in inputs]


def small():
    return sk.models.dsnn(8, input_shape=(2,), classes=2, population=2, seed=0).double()


@pytest.mark.parametrize(
    ("readout", "expected"),
    [("count", [1, 2, 1]), ("first_spike", [4, 3, 1]), ("max", [1, 1, 1]), ("last", [0, 0, 1])],
)
def test_scores_by_hand(readout, expected):
    assert read_out(SPIKES, classes=3, readout=readout).tolist() == [expected]


def test_summed_softmax_by_hand():
    high, low = math.e / (math.e + 2), 1 / (math.e + 2)
    expected = [1 / 3 + n * high + (4 - n) * low for n in (1, 2, 1)]
    assert read_out(SPIKES, classes=3, readout="softmax_sum")[0].tolist() == pytest.approx(expected)


def test_a_populations_first_spike_is_its_earliest():
    spikes = torch.tensor([[1, 0, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1.0]]).unsqueeze(1)
    assert sk.predict(spikes, classes=2, readout="first_spike").tolist() == [0]
    assert sk.predict(spikes, classes=2).tolist() == [1]


@pytest.mark.parametrize("readout", [*READOUTS, peak])
def test_a_saved_network_is_scored_by_its_read_out_on_each_samples_own_steps(readout, tmp_path):
    net, data = small(), unequal(readout == "each_step")
    history = sk.fit(net, data, readout=readout, epochs=1, validation=data, progress=False)
    right = total = loss = 0
    for x, y in zip(*data):
        output, y = net(x.double()[:, None]), torch.as_tensor(y)[None]
        right += y.numel() * sk.accuracy(output, y, classes=2, readout=readout)
        total += y.numel()
        loss += sk.losses.readout_cross_entropy(output, y, classes=2, readout=readout).item()
        assert torch.equal(sk.scores(net, output), read_out(output, classes=2, readout=readout))
    result = sk.evaluate(net, data)
    assert (result.accuracy, result.loss) == pytest.approx((right / total, loss / 12))
    assert history.epochs[0]["validation_accuracy"] == result.accuracy

    sk.save(net, tmp_path / "net")
    loaded = sk.load(tmp_path / "net")
    if callable(readout):
        with pytest.raises(ValueError, match="Pass it again as readout="):
            sk.evaluate(loaded, data)
    assert sk.evaluate(loaded, data, readout=readout if callable(readout) else None) == result


def test_training_accuracy_at_each_step_leaves_out_the_padding():
    net, data = small(), unequal(each_step=True)
    before = sk.evaluate(net, data, readout="each_step")
    row = sk.Trainer(net, data, readout="each_step").step()
    assert (row["accuracy"], row["loss"]) == pytest.approx((before.accuracy, before.loss))


def test_plots_follow_the_read_out():
    title = sk.plot.panels.votes(SPIKES, classes=3, readout="first_spike").title
    assert title == "Winner: 0"
    labels = torch.tensor([[0, 0, 1, 2, 2]])
    panel = sk.plot.panels.confusion(SPIKES, labels, classes=3, readout="each_step", lengths=[4])
    assert panel.title == "2 of 4 right"


@pytest.mark.parametrize(
    ("options", "each_step", "message"),
    [
        ({"readout": "first"}, False, "first_spike"),
        ({"readout": "each_step"}, False, r"class numbers \[samples, time\]"),
        ({"readout": "max"}, True, "readout='each_step' for a label at each step"),
        ({"readout": "each_step", "loss": "count_mse"}, True, "Leave out loss="),
        ({"readout": lambda outputs: outputs}, False, "Reduce over axis 0"),
    ],
)
def test_a_read_out_that_does_not_fit_is_refused(options, each_step, message):
    with pytest.raises(ValueError, match=message):
        sk.fit(small(), unequal(each_step), progress=False, **options)


def test_a_membrane_has_no_first_spike():
    net = sk.Sequential(nn.Linear(2, 2), sk.LI(0.9))
    with pytest.raises(ValueError, match="End the network in a spiking neuron"):
        sk.fit(net, unequal(), readout="first_spike", progress=False)


def test_van_rossum_is_the_integral_of_the_squared_difference_of_traces():
    spikes, target = (torch.rand(2, 21, 1, 1) < 0.3).double()
    time = (torch.arange(100_000).double() + 0.5) / 1000
    lags = time[:, None] - torch.arange(21)
    traces = (torch.exp(-lags / 3) * (lags > 0)) @ (spikes - target).flatten()
    expected = (traces**2).sum().item() / 1000 / 3
    assert sk.losses.van_rossum(spikes, target, tau=3).item() == pytest.approx(expected, rel=1e-6)
    with pytest.raises(ValueError, match="one shape"):
        sk.losses.van_rossum(spikes, target[1:])
