"""Clipping, regularisers, early stopping, callbacks and the delays' rate."""

import pytest
import torch

import snnkit as sk
from tests.training.tools import blobs, network, unwarned


def flat(net):
    return torch.cat([weight.detach().flatten() for weight in net.parameters()])


def hidden_rate(trace):
    return next(iter(trace.layers.values())).spikes.mean()


def misleading():
    """Validation data whose loss rises as the network learns."""
    x, y = blobs(20, seed=1)
    return x, (y + 1) % (int(y.max()) + 1)


def test_clip_bounds_the_norm_of_the_update():
    net = network().double()
    before = flat(net)
    options = {"optimizer": torch.optim.SGD, "lr": 1.0, "schedule": "constant"}
    sk.Trainer(net, blobs(), steps=6, clip=1e-3, **options).step()
    assert (flat(net) - before).norm().item() == pytest.approx(1e-3, rel=1e-4)


def test_a_regularizer_adds_its_gradient_and_a_column():
    (x, y), net, by_hand = blobs(16), network().double(), network().double()
    row = sk.Trainer(net, (x, y), steps=6, regularizer=hidden_rate).step()
    trace = by_hand.run(x.double(), steps=6)
    loss = sk.losses.count_cross_entropy(trace.output, y, classes=int(y.max()) + 1)
    (loss + hidden_rate(trace)).backward()
    assert (row["loss"], row["penalty"]) == pytest.approx((loss.item(), hidden_rate(trace).item()))
    assert row[f"firing_rate.{next(iter(trace.layers))}"] == pytest.approx(row["penalty"])
    for got, expected in zip(net.parameters(), by_hand.parameters()):
        torch.testing.assert_close(got.grad, expected.grad)


def test_patience_keeps_the_best_epoch_and_a_resumed_run_does_the_same(tmp_path):
    options = {"steps": 6, "batch_size": 16, "lr": 0.02, "schedule": "constant", "patience": 3}
    options.update(validation=misleading(), clip=0.5, regularizer=hidden_rate, progress=False)
    whole, resumed, rows, path = network(), network(), [], tmp_path / "run"
    with unwarned():
        history = sk.fit(whole, blobs(), epochs=50, **options)
        # The short run ends by taking its best weights, and the longer goes on from its last.
        short = history.best_epoch + 1
        sk.fit(
            network(), blobs(), epochs=short, checkpoint=path, callbacks=[rows.append], **options
        )
        assert torch.equal(flat(sk.load(path)), flat(whole))
        options.update(epochs=50, resume=path, checkpoint=path, callbacks=[rows.append])
        again = sk.fit(resumed, blobs(), **options)
        assert sk.fit(network(), blobs(), **options).loss == history.loss
    losses = [row["validation_loss"] for row in history.epochs]
    assert len(losses) == losses.index(min(losses)) + 4 < 50
    assert not history.interrupted
    assert sk.evaluate(whole, misleading(), batch_size=16).loss == min(losses)
    assert again.loss == history.loss == [row["loss"] for row in rows]
    assert [row["validation_loss"] for row in rows if "validation_loss" in row] == losses
    assert torch.equal(flat(resumed), flat(whole))
    with pytest.raises(ValueError, match=r"clip was 0\.5"):
        sk.fit(network(), blobs(), **{**options, "clip": None})


@pytest.mark.parametrize(("delay_lr", "expected"), [(None, 0.1), (0.3, 0.3)])
def test_delays_have_their_own_rate_and_no_decay(delay_lr, expected):
    net = sk.Sequential(sk.DelayedLinear(2, 2, 4), sk.LI(0.5))
    net[0].delay.data.fill_(2)
    before, data = net[0].weight.detach().clone(), (torch.randn(8, 9, 2), torch.arange(8) % 2)
    sk.Trainer(net, data, lr=0.01, delay_lr=delay_lr, schedule="constant").step()
    # Adam's first step is as large as its rate.
    assert (net[0].delay - 2).abs().max().item() == pytest.approx(expected, rel=1e-4)
    assert (net[0].weight - before).abs().max().item() == pytest.approx(0.01, rel=0.02)


def test_a_loss_of_ones_own_gets_a_note_unless_a_read_out_is_named(capsys):
    options = {"steps": 6, "loss": lambda spikes, labels, *, classes: spikes.mean()}
    sk.Trainer(network(), blobs(), **options)
    assert "accuracy still counts spikes" in capsys.readouterr().err
    sk.Trainer(network(), blobs(), readout="count", **options)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clip": 0}, "clip"),
        ({"patience": 2}, "Pass validation=0.1"),
        ({"delay_lr": 0.1}, "no parameter called 'delay'"),
        ({"callbacks": ["print"]}, "functions of a row"),
        ({"regularizer": 0.1}, "function from a Trace"),
        ({"regularizer": lambda trace: trace.output}, "regularizer must return one number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sk.Trainer(network(), blobs(), steps=6, **options).step()


def test_what_training_keeps_is_in_proportion_to_the_steps():
    def kept(steps):
        net, storages = sk.models.rsnn((8, 8), input_shape=(2,), classes=2, seed=0), {}
        data = torch.randn(2, steps, 2), torch.randint(2, (2, steps))

        def note(tensor):
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with unwarned(), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            sk.Trainer(net, data, readout="each_step", clip=1.0).step()
        return sum(storages.values())

    assert 9 < kept(10_000) / kept(1000) < 10.1
