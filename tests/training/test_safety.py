"""A trained network answers rightly, and is not lost."""

import copy
import inspect
import math
import signal

import pandas as pd
import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit.checkpoint import file
from snnkit.training import optimizers, resuming
from tests.training.tools import QUICK, blobs, network, regressor, same_weights, with_dropout

pytestmark = pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
LOOP = {name: value for name, value in QUICK.items() if name != "progress"}


def test_fresh_from_fit_or_load_a_plain_call_answers_as_evaluate_does(tmp_path):
    net, (x, y), seen = with_dropout(), blobs(), []
    sk.fit(net, (x, y), callbacks=lambda row: seen.append(net.training), **QUICK)
    sk.save(copy.deepcopy(net).train(), tmp_path / "net")
    stepped = sk.Trainer(with_dropout(), (x, y), **LOOP)
    stepped.step()
    assert not any(seen) and net[2].num_batches_tracked == 12
    for fresh in (net, sk.load(tmp_path / "net"), stepped.net):
        before = copy.deepcopy(fresh)
        assert sk.accuracy(fresh((x, y)), y, classes=3) == sk.evaluate(fresh, (x, y)).accuracy
        assert same_weights(fresh, before)


def test_further_training_keeps_the_steps_and_the_code():
    net = network()
    sk.fit(net, blobs(), encode="latency", **QUICK)
    sk.fit(net, blobs(), epochs=1, progress=False)
    assert (net.trained_with["steps"], net.trained_with["encode"]) == (6, "latency")


def test_the_columns_of_a_pandas_table_are_found_by_name():
    net, (x, y) = network(), blobs()
    table = pd.DataFrame(x.numpy(), columns=list("abcdef"))
    sk.fit(net, (table, y), **QUICK)
    turned = table[list("fedcba")].assign(note=1.0), y
    assert sk.evaluate(net, turned) == sk.evaluate(net, (table, y))
    assert torch.equal(net(turned), net(x, steps=6))
    with pytest.raises(ValueError, match="trained with a column 'c'"):
        sk.evaluate(net, (table.rename(columns={"c": "C2"}), y))


def test_a_checkpoint_is_replaced_only_by_its_own_run_or_on_request(tmp_path):
    path, other = tmp_path / "run", tmp_path / "other"
    for each in (path, other):
        sk.fit(network(), blobs(), checkpoint=each, **QUICK)
    saved = path.read_bytes()
    for options in ({}, {"resume": other}):
        with pytest.raises(FileExistsError, match=r"already holds a network.*overwrite=True"):
            sk.fit(network(), blobs(), checkpoint=path, **options, **QUICK)
    assert path.read_bytes() == saved
    sk.fit(network(), blobs(), checkpoint=path, resume=path, **{**QUICK, "epochs": 3})
    assert file.read(path)["run"]["steps_done"] == 18
    sk.fit(network(), blobs(), checkpoint=path, overwrite=True, **QUICK)
    assert file.read(path)["run"]["steps_done"] == 12


def test_saving_never_replaces_another_kind_of_file(tmp_path):
    path, trainer = tmp_path / "notes.txt", sk.Trainer(network(), blobs(), **LOOP)
    path.write_text("a week's work")
    for save in (lambda: sk.save(network(), path), lambda: trainer.save(path)):
        with pytest.raises(FileExistsError, match="is not a checkpoint"):
            save()
    assert path.read_text() == "a week's work"


def test_sigterm_saves_the_step_in_hand_and_ends_the_program(tmp_path):
    def stop(row):
        if row["step"] == 8:
            assert callable(signal.getsignal(signal.SIGTERM))  # or the tests would end here
            signal.raise_signal(signal.SIGTERM)

    path, whole, resumed = tmp_path / "run", network(), network()
    previous = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        with pytest.raises(SystemExit, match="143"):
            sk.fit(network(), blobs(), checkpoint=path, callbacks=stop, **QUICK)
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert file.read(path)["run"]["steps_done"] == 8
    sk.fit(whole, blobs(), **QUICK)
    sk.fit(resumed, blobs(), resume=path, **QUICK)
    assert same_weights(whole, resumed)


@pytest.mark.parametrize("name", ["recurrent.weight", "beta.offset", "threshold.initial"])
def test_nan_that_spares_the_loss_is_refused_by_name_and_never_saved(name, tmp_path):
    net = network(neuron=lambda n: sk.LIF(0.9, learn="beta", recurrent=nn.Linear(n, n)))
    trainer = sk.Trainer(net, blobs(), **LOOP)
    net.state_dict()[f"2.settings.{name}"].view(-1)[0] = math.nan
    for use in (
        lambda: sk.evaluate(net, blobs(), steps=6),
        lambda: sk.fit(net, blobs(), **QUICK),
        lambda: trainer.save(tmp_path / "run"),
    ):
        with pytest.raises(sk.NonFiniteError, match=name):
            use()
    assert not (tmp_path / "run").exists()


def test_ten_times_the_epochs_write_at_most_ten_times_the_history(monkeypatch):
    def rows_written(epochs):
        rows = []
        with monkeypatch.context() as patch:
            patch.setattr(sk.Trainer, "advance", count_a_step)
            patch.setattr(sk.Trainer, "save", lambda trainer, _: rows.append(trainer.steps_done))
            patch.setattr(sk.training.fitting.time, "monotonic", lambda: 0)
            trainer = sk.Trainer(network(), blobs(16), steps=1, epochs=epochs)
            sk.training.fitting.run_to_end(trainer, "unused", progress=False)
        assert rows[-1] == epochs and rows[:100] == list(range(1, 101))
        return sum(rows)

    def count_a_step(trainer, most):
        trainer.steps_done += 1

    assert rows_written(10_000) < 12 * rows_written(1_000)


def test_a_history_that_is_saved_in_parts_is_the_whole():
    rows, table = [{"step": 1, "a": 0.5}, {"step": 2, "b": 1.5}, {"step": 3}], resuming.Table()
    assert [resuming.as_rows(table.of(rows[:n])) for n in (1, 1, 3)] == [rows[:1], rows[:1], rows]


def test_a_trainer_goes_on_after_its_last_epoch_as_a_resumed_run_does(tmp_path):
    trainer, resumed = sk.Trainer(with_dropout(), blobs(), **LOOP), with_dropout()
    while not trainer.done:
        trainer.step()
    trainer.save(tmp_path / "run")
    trainer.extend(1)
    while not trainer.done:
        trainer.step()
    sk.fit(resumed, blobs(), resume=tmp_path / "run", **{**QUICK, "epochs": 3})
    assert len(trainer.history.epochs) == 3 and same_weights(trainer.net, resumed)


def test_r2_is_found_for_each_output_and_is_in_the_history():
    net, x = regressor(3), blobs()[0]
    y = net(x, steps=6)[-1].detach()
    net[-2].weight.data[0] *= 1000
    net[-2].bias.data[0] *= 1000
    y[:, 0], y[:, 1], y[:, 2] = 1000 * y[:, 0], y[:, 1].mean() + 0.01 * torch.randn(96), 1
    result = sk.evaluate(net, (x, y), steps=6)
    right, wrong, constant = result.r2_by_output
    assert right > 0.9999 and wrong < 0.1 and math.isnan(constant)
    assert result.r2 == pytest.approx((right + wrong) / 2)
    frozen = {**QUICK, "schedule": lambda progress: 0.0, "batch_size": 7}
    epoch = sk.fit(net, (x, y), validation=(x, y), **frozen).epochs[-1]
    assert epoch["r2"] == pytest.approx(result.r2, rel=1e-4) == epoch["validation_r2"]


def test_the_quick_step_of_adamw_is_torchs():
    nets = [network(), network()]
    ours, torchs = (optimizers.make_optimizer("adamw", [*net.parameters()], 0.1) for net in nets)
    for _ in range(3):
        for a, b in list(zip(*(net.parameters() for net in nets)))[1:]:
            a.grad = b.grad = torch.randn_like(a)
        optimizers.step(ours)
        torchs.step()
    assert same_weights(*nets) and not same_weights(nets[0], network())


def test_fit_shows_its_keywords_and_names_one_that_it_lacks():
    assert inspect.signature(sk.fit).parameters["epochs"].default == 5
    with pytest.raises(TypeError, match="unexpected keyword argument 'epoch'"):
        sk.fit(network(), blobs(), epoch=3)
