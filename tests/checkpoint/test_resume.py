"""A resumed run is the run that never stopped."""

import subprocess
import sys

import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import snnkit as sk
from snnkit.checkpoint import file
from tests.release import cases
from tests.tools import ROOT
from tests.training.test_precision import needs_float16
from tests.training.tools import QUICK, blobs, network, same_weights, with_dropout, without_speed


class Noisy(TensorDataset):
    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x + 0.1 * torch.rand(6), y


CASES = [
    pytest.param({"encode": "rate", "validation": 0.25}, id="random encoding"),
    pytest.param({"optimizer": "sgd", "precision": "float64"}, id="momentum"),
    pytest.param({"optimizer": torch.optim.RMSprop}, id="another optimiser"),
    pytest.param({"precision": "float16"}, id="loss scaling", marks=needs_float16),
    pytest.param({"net": lambda: network().bfloat16()}, id="float32 twins"),
    pytest.param({"data": Noisy(*blobs())}, id="augmentation"),
    pytest.param({"data": DataLoader(Noisy(*blobs()), 16, shuffle=True)}, id="DataLoader"),
]


@pytest.mark.parametrize("stop", [0, 6, 8])
@pytest.mark.parametrize("case", CASES)
def test_weights_and_history_are_the_same(case, stop, tmp_path):
    options = {"steps": 6, "epochs": 2, "batch_size": 16, **case}
    build, data = options.pop("net", with_dropout), options.pop("data", blobs())
    trainer = sk.Trainer(build(), data, **options)
    for _ in range(stop):
        trainer.step()
    trainer.save(tmp_path / "run")
    while not trainer.done:
        trainer.step()

    net = build()
    history = sk.fit(net, data, resume=tmp_path / "run", progress=False, **options)
    assert same_weights(net, trainer.net)
    assert repr(without_speed(history.steps)) == repr(without_speed(trainer.history.steps))
    assert without_speed(history.epochs) == without_speed(trainer.history.epochs)


KILLED = """
import io, os, pathlib, signal, sys
import snnkit as sk
from tests.training.tools import QUICK, blobs, with_dropout

class Doomed(io.FileIO):
    def write(self, data):
        if os.path.exists(sys.argv[1]):  # the second save
            super().write(data[: len(data) // 2])
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return super().write(data)

def doomed_open(path, mode="r", *args, real=pathlib.Path.open, **options):
    return real(path, mode, *args, **options) if "r" in mode else Doomed(path, mode)

pathlib.Path.open = doomed_open
sk.fit(with_dropout(), blobs(), checkpoint=sys.argv[1], **QUICK)
"""


@pytest.mark.slow
def test_a_kill_in_the_middle_of_a_save_loses_only_the_last_epoch(tmp_path):
    path = tmp_path / "run.safetensors"
    assert subprocess.run([sys.executable, "-c", KILLED, path], cwd=ROOT).returncode != 0
    (half,) = tmp_path.glob(".*.partial")
    assert 0 < half.stat().st_size < path.stat().st_size

    whole, resumed = with_dropout(), sk.load(path)
    sk.fit(whole, blobs(), **QUICK)
    assert not same_weights(resumed, whole)
    sk.fit(resumed, blobs(), resume=path, **QUICK)
    assert same_weights(resumed, whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lr": 0.1}, r"lr was \[0.002\], and is now \[0.1\]"),
        ({"seed": 1}, "seed was 0"),
        ({"batch_size": 8}, "batch_size times processes was 16"),
        ({"optimizer": "sgd"}, "optimizer was 'AdamW'"),
        ({"loss": "count_mse"}, "loss was 'count_cross_entropy'"),
        ({"data": blobs(90)}, "training samples was 96"),
        ({"data": (blobs()[0], blobs()[1].flip(0))}, "labels' checksum"),
        ({"net": with_dropout()}, "weights that learn was 323"),
    ],
)
def test_another_run_is_refused_by_name(change, message, tmp_path):
    sk.fit(network(), blobs(), checkpoint=tmp_path / "run", **QUICK)
    options = {"net": network(), "data": blobs(), **QUICK, **change}
    with pytest.raises(ValueError, match=f"run cannot be resumed: .*{message}"):
        sk.fit(resume=tmp_path / "run", **options)


def test_a_finished_run_stays_finished_unless_it_gets_more_epochs(tmp_path):
    net, again = network(), network(seed=1)
    sk.fit(net, blobs(), checkpoint=tmp_path / "run", **QUICK)
    history = sk.fit(again, blobs(), resume=tmp_path / "run", loss="count_cross_entropy", **QUICK)
    assert len(history.steps) == 12 and same_weights(net, again)
    longer = sk.fit(again, blobs(), resume=tmp_path / "run", **{**QUICK, "epochs": 3})
    assert [row["epoch"] for row in longer.epochs] == [1, 2, 3]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("batch_size times processes", "batch_size times processes"),
        ("the number of training samples", "training samples"),
        ("the labels' checksum", "labels' checksum"),
        ("the number of batches", "number of batches"),
        ("the number of weights that learn", "weights that learn"),
    ],
)
def test_each_phrase_that_the_first_release_saved_is_still_compared(key, message, tmp_path):
    contents = file.read(ROOT / "tests/release/files/halfway.safetensors")
    contents["run"]["settings"][key] += 1
    file.write(tmp_path / "run", contents)
    with pytest.raises(ValueError, match=f"cannot be resumed: .*{message} was"):
        sk.Trainer(cases.learner(), cases.samples(), resume=tmp_path / "run", **cases.RUN)


def ragged(x, y):
    return [row.expand(2 + n % 3, 6) for n, row in enumerate(x)], y


@pytest.mark.parametrize(
    ("wrap", "steps"),
    [
        (lambda x, y: (x, y), 6),
        (lambda x, y: (x.numpy(), ["abc"[label] for label in y]), 6),
        (sk.datasets.Samples, 6),
        (lambda x, y: DataLoader(TensorDataset(x, y), 16, shuffle=True), 6),
        (ragged, None),
        (lambda x, y: sk.datasets.Samples(*ragged(x, y)), None),
    ],
)
def test_other_inputs_are_refused_and_the_checkpoint_is_kept(wrap, steps, tmp_path):
    (x, y), path, options = blobs(), tmp_path / "run", {**QUICK, "steps": steps}
    sk.Trainer(network(), wrap(x, y), steps=steps, batch_size=16).save(path)
    saved, edited = path.read_bytes(), x.clone()
    edited[-1, -1] += 0.01
    for other in (x[:, [2, 1, 0, 3, 4, 5]], edited):
        with pytest.raises(ValueError, match="cannot be resumed: the training data's checksum"):
            sk.fit(network(), wrap(other, y), resume=path, checkpoint=path, **options)
    assert path.read_bytes() == saved
    assert sk.Trainer(network(), wrap(x.clone(), y), steps=steps, batch_size=16, resume=path)


def test_other_text_labels_are_refused(tmp_path):
    x, y = blobs()
    sk.fit(network(), (x, ["abc"[label] for label in y]), checkpoint=tmp_path / "run", **QUICK)
    for names, message in [("abd", "class 3 was 'c', and is now 'd'"), ("bac", "data's checksum")]:
        with pytest.raises(ValueError, match=message):
            sk.fit(network(), (x, [names[label] for label in y]), resume=tmp_path / "run", **QUICK)
