"""Training that explains itself."""

import copy
import io
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.utils.data import ConcatDataset, DataLoader, Subset, TensorDataset

import snnkit as sk
from tests.training.tools import (
    QUICK,
    blobs,
    network,
    same_weights,
    unwarned,
    with_dropout,
    without_speed,
)


def test_fit_is_the_ordinary_loop():
    x, y = blobs(32)
    x, net = x.double(), network().double()
    twin = copy.deepcopy(net)
    history = sk.fit(net, (x, y), steps=6, epochs=4, lr=0.01, schedule="constant", progress=False)

    optimizer = torch.optim.AdamW(twin.parameters(), lr=0.01)
    for row in history.steps:
        trace = twin.run(x, steps=6)
        loss = sk.losses.count_cross_entropy(trace.output, y, classes=3)
        assert row["loss"] == pytest.approx(loss.item(), abs=1e-12)
        assert row["accuracy"] == pytest.approx(sk.accuracy(trace.output, y, classes=3))
        for path, layer in trace.layers.items():
            assert row[f"firing_rate.{path}"] == pytest.approx(layer.spikes.mean().item())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    torch.testing.assert_close(net.state_dict(), twin.state_dict(), rtol=0, atol=1e-12)


def test_history_has_a_row_for_each_step_and_epoch():
    history = sk.fit(network(), blobs(100), validation=0.1, **QUICK)
    assert [row["samples"] for row in history.steps] == [16, 16, 16, 16, 16, 10] * 2
    assert history.to_frame()["step"].tolist() == list(range(1, 13))
    assert history.to_frame("epoch")["samples"].tolist() == [90, 90]
    mean = sum(row["loss"] * row["samples"] for row in history.steps[6:]) / 90
    assert history.epochs[1]["loss"] == pytest.approx(mean)
    assert {"validation_loss", "validation_accuracy"} < set(history.epochs[1])
    assert list(history.firing_rates) == ["2", "4"]
    assert min(history.images_per_second) > 0
    assert repr(history).startswith("History(12 steps, 2 epochs, loss")


def test_each_epoch_sees_every_training_sample_once_and_no_held_out_one():
    seen = {True: [], False: []}
    net = network()
    net.register_forward_pre_hook(lambda m, args: seen[m.training].extend(args[0][:, 0].tolist()))
    x, y = blobs(50)
    sk.fit(net, (x, y), validation=0.2, **QUICK)
    first, second = seen[True][:40], seen[True][40:]
    assert first != second and sorted(first) == sorted(second)
    assert sorted(first + seen[False][:10]) == sorted(x[:, 0].tolist())


def rows_seen(net, data, **options):
    """The first feature of the samples that a fit trains on, and of those that it validates on."""
    seen = {True: set(), False: set()}
    with net.register_forward_pre_hook(lambda m, x: seen[m.training].update(x[0][:, 0].tolist())):
        sk.fit(net, data, **{**QUICK, "epochs": 1, **options})
    return seen[True], seen[False]


class Own(list):
    """A data set of the user's own class."""


class Augmented(sk.datasets.Samples):
    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x + 0.01 * torch.rand(6) * (torch.arange(6) > 0), y


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x, y: (x, y), lambda x, y: (x, y)),
        (lambda x, y: (x, y), lambda x, y: sk.datasets.Samples(x.flip(0)[:70], y.flip(0)[:70])),
        (lambda x, y: (x[:50].numpy(), y[:50]), lambda x, y: [*zip(x, y)]),
        (lambda x, y: Own(zip(x, y)), lambda x, y: Subset(Own(zip(x, y)), range(10, 96))),
        (lambda x, y: (x, y), Augmented),
        (
            lambda x, y: (x, y),
            lambda x, y: ConcatDataset([TensorDataset(x[9:], y[9:]), [(x[0], y[0])]]),
        ),
    ],
)
def test_further_training_never_validates_on_what_was_trained_on(first, second, tmp_path):
    net = network()
    trained, held = rows_seen(net, first(*blobs()), validation=0.2)
    assert rows_seen(net, first(*blobs()), validation=0.2)[1] == held
    for seed, share in ((1, 0.5), (2, 0.05), (3, 0.2)):
        sk.save(net, tmp_path / "net")
        net = sk.load(tmp_path / "net")
        more, validated = rows_seen(net, second(*blobs()), validation=share, seed=seed)
        trained |= more
        assert validated and not validated & trained


@pytest.mark.parametrize("wrap", [tuple, lambda pair: DataLoader(TensorDataset(*pair), 16)])
def test_a_share_of_data_that_was_all_trained_on_is_refused(wrap):
    net = network()
    for data, share in ((blobs(), 0.2), (wrap(blobs()), None)):
        sk.fit(net, data, validation=share, **QUICK)
    with pytest.raises(ValueError, match="samples that this network may have trained on"):
        sk.fit(net, blobs(), validation=0.2, **QUICK)
    assert len(rows_seen(net, blobs(50, seed=1), validation=0.2)[1]) == 10


@pytest.mark.parametrize("most_noted", [100_000, 500])
def test_a_small_part_of_a_large_training_set_is_known(most_noted, monkeypatch):
    monkeypatch.setattr("snnkit.training.validation._MOST_NOTED", most_noted)
    net, (x, y), size = network(), blobs(9000), 2 if most_noted > 9000 else 300
    sk.Trainer(net, (x, y), steps=2).step()
    for start in range(0, 20 * size, size):
        with pytest.raises(ValueError, match="may have trained on"):
            sk.Trainer(net, (x[start : start + size], y[start : start + size]), validation=0.5)
    assert len(rows_seen(net, blobs(50, seed=1), validation=0.2)[1]) == 10


def test_new_data_that_shares_some_rows_with_the_old_is_validated_on_the_others(capsys):
    net, (x, y) = network(), blobs(100)
    trained = rows_seen(net, (x[:50], y[:50]))[0]
    for seed in range(3):
        more, held = rows_seen(net, (x, y), validation=0.2, seed=seed)
        trained |= more
        assert len(held) == 20 and not held & trained
    assert len(rows_seen(net, (x, y), validation=0.5)[1]) == 20
    assert "holds out only 20" in capsys.readouterr().err


def test_a_network_that_noted_no_samples_validates_only_on_another_task():
    net, (x, y) = network(), blobs()
    names, others = ([words[n] for n in y] for words in ("abc", "xyz"))
    sk.fit(net, (x, names), **QUICK)
    del net.trained_with["split"]  # as release 0.2.0 stored it
    with pytest.raises(ValueError, match="may have trained on"):
        sk.fit(net, (x, names), validation=0.25, **QUICK)
    new = blobs(seed=1)[0], others
    held = rows_seen(net, new, validation=0.25)[1]
    assert len(held) == 24 and rows_seen(net, new, validation=0.25, seed=1)[1] == held


@pytest.mark.parametrize("stored", [lambda x: {"x": x}, lambda x: repr(x.tolist())])
def test_samples_that_only_a_collate_fn_can_read_are_trained_on(stored):
    x, y = blobs()

    def collate(samples):
        numbers = [number for _, number in samples]
        return x[numbers], y[numbers]

    loader = DataLoader([(stored(row), n) for n, row in enumerate(x)], 16, collate_fn=collate)
    assert len(rows_seen(network(), loader)[0]) == 96


def test_scoring_the_training_set_does_not_make_it_unseen():
    net, samples = network(), sk.datasets.Samples(*blobs())
    sk.fit(net, samples, validation=samples, **QUICK)
    with pytest.raises(ValueError, match="may have trained on"):
        sk.fit(net, samples, validation=0.2, **QUICK)


def test_a_second_run_resumes_with_the_samples_that_it_held_out(tmp_path):
    net, options = network(), {"validation": 0.1, "seed": 1, "checkpoint": tmp_path / "run"}
    sk.fit(net, blobs(), validation=0.3, **QUICK)
    held = rows_seen(net, blobs(), **options)[1]
    assert rows_seen(network(), blobs(), resume=tmp_path / "run", epochs=2, **options)[1] == held


def test_the_seed_alone_decides_and_the_global_generator_is_left_alone():
    nets = [with_dropout() for _ in range(3)]
    for net, seed in zip(nets, (1, 1, 2)):
        torch.rand(3)
        before = torch.get_rng_state()
        sk.fit(net, blobs(), encode="rate", seed=seed, **QUICK)
        assert torch.equal(torch.get_rng_state(), before)
    assert same_weights(nets[0], nets[1]) and not same_weights(nets[0], nets[2])


def test_fits_in_two_threads_give_what_each_gives_alone():
    def encode(x, steps):
        time.sleep(0.001)  # lets the other thread in between seeding and drawing
        return sk.encode.rate(x, steps)

    def train(net, seed):
        return sk.fit(net, blobs(), encode=encode, seed=seed, **QUICK).loss

    alone = [train(with_dropout(), seed) for seed in (1, 2)]
    nets = [with_dropout(), with_dropout()]
    before = torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(train, nets, (1, 2))) == alone
    assert torch.equal(torch.get_rng_state(), before)


def test_a_checkpoint_does_not_replace_another_kind_of_file(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FileExistsError, match="notes exists and is not a checkpoint"):
        sk.fit(network(), blobs(), checkpoint=tmp_path / "notes", **QUICK)
    assert (tmp_path / "notes").read_text() == "mine"


def test_absurd_sizes_are_refused_at_once():
    x, y = blobs()
    with pytest.raises(ValueError, match="steps must be at most 100,000"):
        sk.Trainer(network(), (x, y), steps=10**7)
    with pytest.raises(ValueError, match="classes must be at most 1,000,000"):
        sk.Trainer(network(), (x, y + 10**6), steps=1)
    with pytest.raises(ValueError, match="seed must be at most"):
        network(seed=2**64)
    for options in ({"population": 10**12}, {"widths": 10**12}):
        for model in (sk.models.dsnn, sk.models.csnn):
            with pytest.raises(ValueError, match=r"would have .* weights"):
                model(**options)
    assert sk.fit(network(seed=2**64 - 1), (x, y), seed=10**30, **QUICK).steps


def test_trainers_that_take_turns_give_what_fit_gives():
    alone = with_dropout()
    history = sk.fit(alone, blobs(), **QUICK)
    pair = [sk.Trainer(with_dropout(), blobs(), steps=6, epochs=2, batch_size=16) for _ in "ab"]
    while not pair[1].done:
        rows = [trainer.step() for trainer in pair]
    assert all(same_weights(trainer.net, alone) for trainer in pair)
    assert without_speed(rows) == without_speed(history.steps[-1:] * 2)
    assert pair[0].step()["epoch"] == 3


def test_a_given_optimiser_is_scheduled_and_keeps_its_rate():
    net = network()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    history = sk.fit(net, blobs(32), optimizer=optimizer, schedule=lambda done: 1 - done, **QUICK)
    assert [row["lr"] for row in history.steps] == pytest.approx([0.1, 0.075, 0.05, 0.025])
    assert optimizer.param_groups[0]["lr"] == 0.1


def test_evaluate_is_exact_for_any_batch_size_and_changes_nothing():
    net, (x, y) = with_dropout().double(), blobs(50)
    sk.fit(net, (x, y), **QUICK)
    before = copy.deepcopy(net.train())
    spikes = copy.deepcopy(net).eval()(x.double(), steps=6)
    for batch_size in (7, 50):
        result = sk.evaluate(net, (x, y), batch_size=batch_size)
        assert result.accuracy == sk.accuracy(spikes, y, classes=3)
        assert result.loss == pytest.approx(
            sk.losses.count_cross_entropy(spikes, y, classes=3).item(), abs=1e-12
        )
        assert result.tied == (sk.predict(spikes, classes=3) < 0).double().mean()
    sk.evaluate(net, (x, y), precision="float32")
    assert same_weights(net, before) and all(module.training for module in net.modules())


def test_a_silent_network_scores_chance_whatever_the_labels():
    x, y = blobs()
    net = network(neuron=sk.LIF(0.9, threshold=1e3))
    result = sk.evaluate(net, (x, y * 0), steps=3, classes=3)
    assert (result.accuracy, result.silent, result.tied) == pytest.approx((1 / 3, 1, 1))


def test_a_network_trained_on_static_samples_can_be_scored_on_sequences():
    net, (x, y) = network(), blobs()
    sk.fit(net, (x, y), **QUICK)
    assert sk.evaluate(net, (x[:, None].expand(96, 9, 6), y)) == sk.evaluate(net, (x, y), steps=9)


def test_an_own_encoder_must_be_passed_again():
    net = network()
    sk.fit(net, blobs(), encode=lambda x, steps: x.expand(steps, *x.shape), **QUICK)
    with pytest.raises(ValueError, match="encoder of your own"):
        sk.evaluate(net, blobs())


@pytest.mark.parametrize(
    ("layer", "outputs", "bias", "message"),
    [
        (1, slice(None), -50, "Layer '2' is silent by step 6.*Try a lower learning rate"),
        (1, slice(None), 50, "Layer '2' is saturated by step 6.*Standardize"),
        (3, 1, -50, "Class dog is silent by step 6.*population"),
        (3, slice(2), 50, "Classes cat, dog are saturated"),
    ],
)
def test_faults_are_named_once_at_the_users_line(layer, outputs, bias, message):
    net, (x, y) = network(), blobs()
    net[layer].bias.data[outputs] = bias
    with pytest.warns(sk.TrainingWarning, match=message) as caught:
        history = sk.fit(net, (x, [("cat", "dog", "eel")[i] for i in y]), **QUICK)
    assert history.warnings == [str(warning.message) for warning in caught]
    assert len({text.split(" by step")[0] for text in history.warnings}) == len(caught)
    assert {warning.filename for warning in caught} == {__file__}


def test_dropped_spikes_are_recorded_and_many_are_warned_of_once():
    x, y = blobs(16)
    net = sk.sparse.convert(network(), capacity=2)
    trace = net.run(x, steps=6).layers["2"]
    share = trace.dropped.sum() / (trace.dropped.sum() + trace.spikes.sum())
    with pytest.warns(sk.TrainingWarning, match=r"'2' dropped \d+% of its spikes.*capacity"):
        history = sk.fit(net, (x, y), **QUICK)
    assert history.steps[0]["dropped.2"] == pytest.approx(share.item())
    assert len(history.warnings) == 1 and "dropped" in repr(history)
    roomy = sk.fit(sk.sparse.convert(network(), capacity=1.0), (x, y), **QUICK)
    assert roomy.epochs[1]["dropped.2"] == 0 and "dropped.4" not in roomy.epochs[1]


def test_a_read_out_that_is_not_spikes_is_never_called_silent():
    for last in (nn.Identity(), sk.LI(0.5)):
        net = sk.Sequential(*list(network())[:-1], last)
        net[3].bias.data.fill_(-5)
        assert sk.fit(net, blobs(), **QUICK).warnings == []


def test_a_non_finite_loss_stops_before_it_reaches_the_weights():
    calls = []

    def loss(spikes, labels, *, classes):
        calls.append(None)
        return sk.losses.count_cross_entropy(spikes, labels, classes=classes) / (len(calls) < 4)

    net = network()
    with pytest.raises(sk.NonFiniteError, match=r"at step 4.*loss is inf.*division") as caught:
        sk.fit(net, blobs(), loss=loss, **QUICK)
    assert len(caught.value.history.steps) == 3
    assert all(weight.isfinite().all() for weight in net.parameters())


def test_non_finite_data_and_weights_are_told_apart():
    x, y = blobs()
    x[5, 2] = float("nan")
    with pytest.raises(sk.NonFiniteError, match="The data must be finite, but 1 of"):
        sk.fit(network(), (x, y), **QUICK)
    net = network()
    net[1].weight.register_hook(lambda gradient: gradient * float("nan"))
    with pytest.raises(sk.NonFiniteError, match=r"at step 2.*reached the weights 1\.weight"):
        sk.fit(net, blobs(), **QUICK)


def interrupting(step, times):
    calls = []

    def loss(spikes, labels, *, classes):
        calls.append(None)
        for _ in range(times * (len(calls) == step)):
            signal.raise_signal(signal.SIGINT)
        return sk.losses.count_cross_entropy(spikes, labels, classes=classes)

    return loss


@pytest.fixture
def ctrl_c():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Only the main thread gets signals.")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize(("times", "steps"), [(1, 4), (2, 3)])
def test_ctrl_c_finishes_the_step_and_a_second_does_not_wait(
    ctrl_c, capsys, tmp_path, times, steps
):
    options = {**QUICK, "progress": True, "checkpoint": tmp_path / "run"}
    history = sk.fit(network(), blobs(), loss=interrupting(4, times), **options)
    assert history.interrupted and len(history.steps) == steps
    assert f"Interrupted after {steps} of 12 steps." in capsys.readouterr().out
    assert (tmp_path / "run").exists() == (times == 1)


def test_a_run_stopped_by_ctrl_c_resumes_exactly(ctrl_c, tmp_path):
    whole, stopped, resumed = with_dropout(), with_dropout(), with_dropout()
    sk.fit(whole, blobs(), **QUICK)
    sk.fit(stopped, blobs(), loss=interrupting(8, 1), checkpoint=tmp_path / "run", **QUICK)
    history = sk.fit(resumed, blobs(), loss=interrupting(0, 0), resume=tmp_path / "run", **QUICK)
    assert same_weights(resumed, whole) and not same_weights(stopped, whole)
    assert not history.interrupted


def test_fit_runs_in_another_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(sk.fit(network(), blobs(), **QUICK)))
    thread.start()
    thread.join()
    assert len(results[0].steps) == 12


def test_a_terminal_gets_a_bar_and_a_log_only_lines(capsys, monkeypatch):
    sk.fit(network(), blobs(), **QUICK)
    assert capsys.readouterr() == ("", "")
    sk.fit(network(), blobs(), **{**QUICK, "progress": True})
    out, err = capsys.readouterr()
    assert [line[:15] for line in out.splitlines()] == ["epoch 1/2: loss", "epoch 2/2: loss"]
    assert "images/s" in out and err == ""

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    sk.fit(network(), blobs(), **{**QUICK, "progress": True})
    assert "training" in sys.stderr.getvalue() and "12/12" in sys.stderr.getvalue()


def test_a_notebook_gets_a_widget(monkeypatch):
    import tqdm.auto
    import tqdm.notebook

    shown = []
    monkeypatch.setattr(tqdm.auto, "tqdm", tqdm.notebook.tqdm)  # its choice inside a kernel
    display = "_display" if hasattr(tqdm.notebook, "_display") else "display"
    monkeypatch.setattr(tqdm.notebook, display, shown.append)
    sk.fit(network(), blobs(), **{**QUICK, "progress": True})
    (box,) = shown
    assert box.children[1].max == 12 and box.children[1].value >= 1


def test_a_warning_can_be_made_an_error():
    with warnings.catch_warnings(), pytest.raises(sk.TrainingWarning):
        warnings.simplefilter("error", sk.TrainingWarning)
        sk.fit(network(neuron=sk.LIF(0.9, threshold=1e3)), blobs(), **QUICK)


def test_a_module_of_ones_own_trains_and_reports_its_layers():
    class Own(nn.Module):
        def __init__(self):
            super().__init__()
            self.synapses, self.neuron = sk.PerStep(nn.Linear(6, 3)), sk.LIF(0.9)

        def forward(self, x):
            return self.neuron(self.synapses(x))

    net = Own()
    with unwarned():
        history = sk.fit(net, blobs(), **{**QUICK, "epochs": 8, "lr": 0.05})
    assert list(history.firing_rates) == ["neuron"] and sk.evaluate(net, blobs()).accuracy > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": None}, "pass steps=25"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"epochs": 1.5}, "epochs must be a whole number"),
        ({"lr": -1}, "lr must be finite and above 0"),
        ({"classes": 2}, "labels must lie from 0 to 1"),
        ({"classes": 4}, "3 outputs cannot be shared"),
        ({"loss": "hinge"}, "loss must be one of.*count_mse.*mse"),
        ({"loss": lambda spikes, labels, classes: spikes}, "loss must return one number"),
        ({"optimizer": "lion"}, "optimizer must be one of"),
        ({"optimizer": torch.optim.Adam(nn.Linear(1, 1).parameters())}, "another network"),
        ({"schedule": lambda done: -1}, "schedule must give a finite factor"),
        ({"encode": "morse"}, "encode must be one of"),
        ({"validation": 1.0}, "share between 0 and 1"),
        ({"validation": float("nan")}, "share between 0 and 1"),
        ({"precision": "int8"}, "precision must be one of"),
        ({"device": "gpu"}, "device must be one of 'cpu', 'cuda', 'mps', 'ipu'"),
        ({"device": "cuda:99"}, "cuda devices here"),
        ({"checkpoint": "."}, "is a folder"),
    ],
)
def test_bad_arguments_are_named_and_the_weights_stay(options, message):
    net = network()
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        sk.fit(net, blobs(), **{**QUICK, **options})
    assert same_weights(net, network())
