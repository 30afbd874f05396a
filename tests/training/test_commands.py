"""`snnkit train` and `snnkit predict`."""

import csv
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import snnkit as sk
from benchmarks import sequences
from snnkit import cli
from snnkit.checkpoint.file import read
from tests.datasets import files
from tests.release import cases
from tests.tools import ROOT
from tests.training.tools import QUICK, blobs, network, regressor, same_weights

NAMES = ["=1+1", "Äpfel, rot", "plain"]


@pytest.fixture
def snnkit(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", None)  # restored after main() has replaced it

    def run(*arguments, status=0):
        monkeypatch.setattr("sys.argv", ["snnkit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out = capsys.readouterr().out
        if status == "error":
            assert str(stop.value.code).startswith("Error: ")
            return stop.value.code
        assert stop.value.code == status
        return out

    return run


def table(name, labels=None, samples=96):
    """Features far from zero, which train only if they are scaled."""
    x, y = blobs(samples)
    x = x * 50 + 1000
    labels = [NAMES[label] for label in y] if labels is None else labels
    with open(name, "w", newline="", encoding="utf-8") as file:
        rows = [[*row, label] for row, label in zip(x.tolist(), labels)]
        csv.writer(file).writerows([[*"abcdef", "kind"], *rows])
    return x, y


OWN = ("--data", "own.csv", "--label", "kind", "--steps", 8)


def accuracy(out):
    return float(re.fullmatch(r"Test accuracy: (\d+\.\d)%", out.splitlines()[-1])[1])


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--lr", 5e-4), ("--lr", 5e-3)])
def test_the_defaults_reach_92_percent_and_no_class_goes_silent(snnkit, flags):
    out = snnkit("train", *flags, "--out", "net")  # a TrainingWarning is an error in the tests
    assert flags or accuracy(out) >= 92
    images, labels = sk.datasets.load("digits").test[:]
    with torch.no_grad():
        votes = sk.counts(sk.load("net")(images, steps=25), classes=10)
    assert all(votes[labels == c, c].mean() > 5 for c in range(10))


@pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
def test_flags_reach_the_network(snnkit):
    flags = "--network csnn --neuron cuba --surrogate ATan --beta 0.8 --population 2 --steps 1"
    out = snnkit("train", *flags.split(), "--epochs=1", "--precision=float64", "--out=net")
    net = sk.load("net")
    assert accuracy(out) == round(100 * sk.evaluate(net, sk.datasets.load("digits")).accuracy, 1)
    assert net[-2].weight.shape == (20, 1024) and net[-2].weight.dtype == torch.float64
    assert (type(net[-1]), net[-1].beta, net[-1].surrogate) == (
        sk.CubaLIF,
        0.8,
        sk.surrogate.ATan(),
    )
    assert len(snnkit("predict", "net", "digits").splitlines()) == 1001


@pytest.mark.parametrize(
    ("flags", "saved"),
    [("--rule eprop", "EProp(block=100)"), ("--rule truncated --window 3", "Truncated(window=3)")],
)
def test_a_rule_trains_and_is_kept_on_resuming(snnkit, flags, saved):
    table("own.csv")
    assert accuracy(snnkit("train", *OWN, "--widths=64", *flags.split(), "--out=net")) == 100
    snnkit("train", "--resume=net", "--epochs=17")
    assert saved in read("net")["run"]["settings"]["optimizer"]
    assert "--rule is bptt" in snnkit("train", "--resume=net", "--rule=bptt", status="error")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rule truncated", "with no --window"),
        ("--window 5", "--rule bptt with a --window"),
        ("--rule truncated --window 0", "--window must be"),
        ("--rule hebb", "'eprop'"),
    ],
)
def test_a_rule_is_checked_before_the_data_is_read(snnkit, flags, message):
    assert message in snnkit("train", "--data=missing.csv", *flags.split(), status="error")


def test_from_a_table_to_predictions(snnkit):
    _, y = table("own.csv")
    assert accuracy(snnkit("train", *OWN, "--out", "models/net")) == 100
    train = sk.datasets.load("own.csv", label="kind").train[:][0]
    torch.testing.assert_close(sk.load("models/net")[0].mean, train.mean(0))

    printed = snnkit("predict", "models/net", "own.csv")
    cells = ["'=1+1", *NAMES[1:]]
    expected = [["sample", "class"], *([f"line {n + 2}", cells[c]] for n, c in enumerate(y))]
    assert list(csv.reader(io.StringIO(printed))) == expected
    snnkit("predict", "models/net", "own.csv", "--out", "answers.csv")
    with open("answers.csv", encoding="utf-8-sig") as file:
        assert file.read() == printed
    assert "would be lost" in snnkit(
        "predict", "models/net", "own.csv", "--out=own.csv", status="error"
    )


def test_regression_answers_in_the_targets_units(snnkit):
    x, _ = table("own.csv")
    prices = 1e4 * (x[:, 0] - x[:, 3]) + 3e6
    table("own.csv", prices.tolist())
    out = snnkit("train", *OWN, "--regression", "--out=net")
    assert float(re.search("R squared (.*)", out)[1]) > 0.9
    header, *rows = csv.reader(io.StringIO(snnkit("predict", "net", "own.csv")))
    assert header == ["sample", "kind"]
    assert (torch.tensor([float(row[1]) for row in rows]) - prices).std() < 0.3 * prices.std()


def test_resume_needs_no_flags_and_gives_the_unstopped_run(snnkit, monkeypatch, tmp_path):
    table("own.csv")
    flags = (*OWN, "--epochs=3", "--neuron=recurrent", "--seed=4", "--ignore=f")
    whole = snnkit("train", *flags, "--out=whole")

    def stop_early(trainer, most, advance=sk.Trainer.advance):
        advance(trainer)
        trainer.monitor.wants_stop = trainer.steps_done == 13

    with monkeypatch.context() as patch:
        patch.setattr(sk.Trainer, "advance", stop_early)
        assert "--resume 'my run'" in snnkit("train", *flags, "--out=my run", status=130)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "--seed is 5" in snnkit("train", "--resume=../my run", "--seed=5", status="error")
    resumed = snnkit("train", "--resume=../my run", "--seed=4")
    assert "Resuming after step 13 of 30" in resumed and accuracy(resumed) == accuracy(whole)
    assert same_weights(sk.load("../my run"), sk.load("../whole"))
    assert "epoch 4/4" in snnkit("train", "--resume=../whole", "--epochs=4")


def swap_columns(text):
    rows = [line.split(",") for line in text.splitlines()]
    return "".join(",".join([row[2], row[1], row[0], *row[3:]]) + "\n" for row in rows)


@pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
@pytest.mark.parametrize(
    ("released", "edit", "message"),
    [
        *[(old, lambda t: t.replace("oak", "yew"), "class 3 was 'oak'") for old in (False, True)],
        (False, lambda text: text.replace("0.", "1."), "the training data's checksum"),
    ],
)
def test_resume_refuses_another_table_and_keeps_the_run(snnkit, released, edit, message):
    Path("trees.csv").write_text(cases.table())
    if released:
        shutil.copy(ROOT / "tests/release/files/command-halfway.safetensors", "run")
    else:
        snnkit("train", "--data=trees.csv", "--label=tree", "--steps=2", "--epochs=1", "--out=run")
    saved = Path("run").read_bytes()
    Path("trees.csv").write_text(edit(cases.table()))
    assert message in snnkit("train", "--resume=run", "--epochs=9", status="error")
    assert Path("run").read_bytes() == saved


@pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
def test_resume_finds_the_columns_by_name(snnkit):
    for run, text in (("same", cases.table()), ("swapped", swap_columns(cases.table()))):
        shutil.copy(ROOT / "tests/release/files/command-halfway.safetensors", run)
        Path("trees.csv").write_text(text)
        snnkit("train", "--resume", run)
    assert same_weights(sk.load("same"), sk.load("swapped"))


def test_resume_refuses_fewer_epochs_than_are_done(snnkit):
    table("own.csv")
    snnkit("train", *OWN, "--epochs=3", "--out=run")
    saved = Path("run").read_bytes()
    error = snnkit("train", "--resume=run", "--epochs=1", status="error")
    assert "--epochs is 1, but run has reached epoch 3" in error
    assert Path("run").read_bytes() == saved
    assert "step 30 of 30" in snnkit("train", "--resume=run", "--epochs=3")


def test_out_replaces_only_the_commands_own_kind_of_file(snnkit):
    table("own.csv")
    train, predict = ("train", *OWN, "--epochs=1"), ("predict", "net", "own.csv")
    Path("net").touch()
    Path("answers.csv").touch()
    snnkit(*train, "--out=net")
    for _ in range(2):  # the same answers again lose nothing
        snnkit(*predict, "--out=answers.csv")
    Path("answers.csv").write_text("sample,class\n1,corrected by hand\n")
    for command, name in [(train, "net"), (predict, "answers.csv")]:
        before = Path(name).read_bytes()
        assert "--overwrite" in snnkit(*command, "--out", name, "--seed=1", status="error")
        assert Path(name).read_bytes() == before
        snnkit(*command, "--out", name, "--seed=1", "--overwrite")
        assert Path(name).read_bytes() != before
    shutil.copy("net", "other net")
    Path("other.csv").write_text("sample,weight\n1,2\n")
    for command, name in [
        *[(train, "other.csv"), (train, "answers.csv")],
        *[(predict, "other.csv"), (predict, "other net")],
    ]:
        before = Path(name).read_bytes()
        assert f"{name} exists and" in snnkit(
            *command, "--out", name, "--overwrite", status="error"
        )
        assert Path(name).read_bytes() == before


def test_a_lack_of_memory_gets_one_plain_error(snnkit, monkeypatch):
    table("own.csv")
    monkeypatch.setattr(sk.encode, "_intensities", lambda *_: torch.empty(2**58))
    assert "not enough memory" in snnkit("train", *OWN, "--encode=rate", status="error")


def test_predict_runs_networks_from_python(snnkit):
    x, _ = blobs(4)
    np.savez("new.npz", x=x.numpy())
    sk.save(network(neuron=sk.LIF(0.9, threshold=1e3)), "silent")
    assert "Pass --classes" in snnkit("predict", "silent", "new.npz", status="error")
    out = snnkit("predict", "silent", "new.npz", "--classes=3", "--steps=2")
    assert out.splitlines() == ["sample,class", "0,", "1,", "2,", "3,"]

    net, sequences = regressor(), torch.rand(4, 3, 6)
    sk.fit(net, (sequences, torch.rand(4, 3, 1)), epochs=1, progress=False, checkpoint="net")
    np.save("new.npy", sequences.numpy())
    header, *rows = csv.reader(io.StringIO(snnkit("predict", "net", "new.npy")))
    assert header == ["sample", "step", "output 0"] and rows[4][:2] == ["1", "1"]
    expected = net(sequences.transpose(0, 1)).transpose(0, 1).flatten().tolist()
    assert [float(row[2]) for row in rows] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --neuron hodgkin", "--neuron must be one of 'lif'"),
        ("train --epochs 0", "epochs must be at least 1"),
        ("train --batch-size 0", "--batch-size must be at least 1"),
        ("train --data absent.csv --steps 10000000", "--steps must be at most 100,000"),
        ("train --data absent.csv --population 10000000", "--population must be at most 10,000"),
        (f"train --data absent.csv --seed {10**30}", "--seed must be at most 18,446,"),
        (f"train --data absent.csv --epochs {10**30}", "--epochs must be at most"),
        (f"train --data absent.csv --batch-size {10**30}", "--batch-size must be at most"),
        ("predict python absent.csv --steps 10000000", "--steps must be at most 100,000"),
        ("predict python absent.csv --seed -1", "--seed must be at least 0"),
        ("predict python absent.csv --classes 10000000", "--classes must be at most"),
        ("train --data absent.csv", "absent.csv"),
        ("train --image-size big", "--image-size must be whole numbers"),
        ("train --data own.csv --out own.csv", "would be lost"),
        ("train --resume own.csv", "own.csv .*is not a checkpoint"),
        ("train --resume bare", "no run to resume"),
        ("train --resume python", "saved from Python"),
        ("predict absent own.csv", "no checkpoint file at absent"),
        ("predict python own.csv", "own.csv holds a table"),
        ("predict python digits", r"expects.*6"),
    ],
)
def test_mistakes_get_one_plain_error(snnkit, arguments, message):
    table("own.csv")
    sk.save(network(), "bare")
    sk.fit(network(), blobs(), checkpoint="python", **QUICK)
    assert re.search(message, snnkit(*arguments.split(), status="error"))


def rows_of(out):
    return list(csv.reader(io.StringIO(out)))


def test_from_a_folder_of_sounds_to_answers_for_new_ones(snnkit):
    for name, hertz in (("high", 1500), ("low", 400)):
        for n in range(10):
            sound = files.chirp(hertz + 10 * n, seconds=0.1 + 0.01 * n)
            files.write(Path(f"calls/{name}/{n}.wav"), files.sound_bytes(sound))
    out = snnkit(
        "train", "--data", "calls", "--bands", 16, "--epochs", 10, "--out", "n.safetensors"
    )
    assert accuracy(out) == 100
    for name, hertz, seconds in (("a", 420, 0.3), ("b", 1550, 0.1), ("c", 450, 0.15)):
        stereo = np.stack([files.chirp(hertz, 44100, seconds) / 9] * 2, 1)
        files.write(Path(f"new/{name}.wav"), files.sound_bytes(stereo, 44100, "PCM_24"))
    rows = rows_of(snnkit("predict", "n.safetensors", "new"))
    assert rows[1:] == [["a.wav", "low"], ["b.wav", "high"], ["c.wav", "low"]]
    files.write(Path("new/d.wav"), b"")
    assert "d.wav is empty" in snnkit("predict", "n.safetensors", "new", status="error")


@pytest.mark.parametrize("readout", ["last", "each_step"])
def test_predict_gives_each_sequence_its_own_length(readout, snnkit):
    x, lengths = torch.randn(24, 9, 3), 9 - torch.arange(24) % 7
    y = x.argmax(2) if readout == "each_step" else torch.arange(24) % 3
    np.savez("d.npz", x=x, y=y, lengths=lengths, temporal=True)
    net = sk.Sequential(torch.nn.Linear(3, 3), sk.LI(0.1))
    sk.fit(net, sk.datasets.load("d.npz"), readout=readout, epochs=1, progress=False)
    sk.save(net, "n.safetensors")
    steps = [net(one[:n, None])[:, 0].argmax(1).tolist() for one, n in zip(x, lengths)]
    expected = [[n, answers[-1]] for n, answers in enumerate(steps)]
    if readout == "each_step":
        expected = [[n, t, c] for n, answers in enumerate(steps) for t, c in enumerate(answers)]
    rows = rows_of(snnkit("predict", "n.safetensors", "d.npz"))[1:]
    assert [[*map(int, row)] for row in rows] == expected


def test_a_held_out_speaker_is_also_the_one_predicted(snnkit):
    recordings = files.fsdd_files()
    recordings["free-spoken-digit-dataset-1.0.10/recordings/9_bo_9.wav"] = next(
        iter(recordings.values())
    )
    root = files.write_all(Path("sets/fsdd"), recordings).parent
    flags = ("--test-speaker", "bo", "--bands", 8, "--epochs", 1, "--out", "n.safetensors")
    assert "(6 samples)" in snnkit("train", "--data", "fsdd", "--root", root, *flags)
    assert len(rows_of(snnkit("predict", "n.safetensors", "fsdd", "--root", root))) == 1 + 7


BRIEF = ("--data", "vowels", "--network", "rsnn", "--epochs", 1, "--batch-size", 90)


@pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
@pytest.mark.parametrize("neuron", [None, "ALIF", "Izhikevich", "Resonator"])
def test_an_rsnn_is_saved_with_its_neurons_widths_and_read_out(snnkit, neuron):
    flags = ("--neuron", neuron, "--readout", "max") if neuron else ()
    printed = snnkit("train", *BRIEF, "--widths", "12,8", *flags, "--out", "net")
    net = sk.load("net")
    layers = [layer for layer in net if isinstance(layer, sk.Recurrent)]
    assert [layer.synapse.in_features for layer in layers] == [12, 8]
    assert {type(layer.neuron).__name__ for layer in layers} == {neuron or "AdLIF"}
    assert net.trained_with["readout"] == ("max" if neuron else "softmax_sum")
    assert f"{sk.evaluate(net, sk.datasets.load('vowels')).accuracy:.1%}" in printed
    assert "epoch 2/2" in snnkit("train", "--resume", "net", "--epochs", 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--widths", "36;36"), "joined by commas"),
        (("--readout", "first"), "--readout"),
        (("--dropout", "0.1"), "is for --network rsnn"),
        (("--network", "rsnn", "--beta", "0.5"), "adlif has no --beta"),
    ],
)
def test_flags_that_do_not_fit_the_network_are_refused(snnkit, flags, message):
    assert message in snnkit("train", *flags, status="error")


@pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
def test_the_documented_shd_recipe_runs_on_generated_files(snnkit, tmp_path):
    assert f"snnkit train {sequences.SHD}\n" in (ROOT / "docs/sequences.md").read_text("utf-8")
    contents = files.shd_bytes(times=[[0.0, 0.25, 0.5, 0.75]] * 10, labels=(0, 1) * 5)
    (tmp_path / "shd").mkdir()
    for name in ("shd_train.h5", "shd_test.h5"):
        (tmp_path / "shd" / name).write_bytes(contents)
    flags = *sequences.SHD.split(), "--epochs", 1, "--root", tmp_path, "--out", "net"
    printed = snnkit("train", *flags)
    assert "Keeping epoch 1" in printed and "Test accuracy" in printed
    assert sk.load("net").trained_with["layout"]["shape"][0] == 250
