"""The shipped, generated and downloaded data sets for tasks in time."""

import numpy as np
import PIL.Image
import pytest
import torch

from snnkit.datasets import generated, load, load_inputs
from tests.datasets import files
from tests.datasets.files import assert_same, write, write_all
from tests.tools import ROOT


def test_vowels(capsys):
    data = load("vowels")
    assert data.temporal and data.class_names == list("123456789")
    assert data.train.labels.bincount().tolist() == [30] * 9
    assert data.test.labels.bincount().tolist() == [31, 35, 88, 44, 29, 24, 40, 50, 29]
    assert (data.test.lengths.min(), data.test.lengths.max()) == (7, 29)
    first = data.train[0][0]
    assert first.shape == (20, 12) and first[0, :2].tolist() == pytest.approx([1.860936, -0.207383])
    assert capsys.readouterr() == ("", "")
    notice = (ROOT / "data/vowels/README.md").read_text(encoding="utf-8")
    assert "Kudo" in notice and "licenses/by/4.0" in notice


def test_a_folder_of_ones_own_called_vowels_does_not_hide_the_data_set(tmp_path, monkeypatch):
    for name in "ae":
        (tmp_path / "vowels" / name).mkdir(parents=True)
        for n in range(5):
            PIL.Image.new("L", (4, 4), 9 * n).save(tmp_path / "vowels" / name / f"{n}.png")
    monkeypatch.chdir(tmp_path)
    assert load("vowels").classes == 9 and load("./vowels").class_names == ["a", "e"]


def test_yin_yang():
    data = load("yin-yang")
    (x, y), test = data.train[:], data.test[:][0]
    assert x.shape == (5000, 4) and test.shape == (1000, 4) and not data.temporal
    assert y.bincount().tolist() == [1667, 1667, 1666]
    assert torch.allclose(x[:, :2], 1 - x[:, 2:], atol=1e-6)
    assert (x[:, :2] - 0.5).norm(dim=1).max() <= 0.5
    assert len(torch.cat([x, test]).unique(dim=0)) == 6000
    assert generated.yin_yang_class(*x.numpy().T[:2]).tolist() == y.tolist()
    points = [(0.5, 0.1), (0.75, 0.7), (0.5, 0.9), (0.25, 0.3), (0.25, 0.55), (0.8, 0.5)]
    assert generated.yin_yang_class(*np.array(points).T).tolist() == [0, 0, 1, 1, 2, 2]
    assert_same(load("Yin Yang", seed=3), data)


def test_cues():
    data = load("cues")
    assert (len(data.train), len(data.test), data.test.sample_shape) == (4096, 512, (2250, 40))
    x, y = data.test[:64]
    slots = x.reshape(64, 15, 150, 4, 10).sum((2, 4))  # [trial, 150 ms, group of inputs]
    left, right, question, noise = slots.unbind(2)
    assert ((left[:, :7] > 0) != (right[:, :7] > 0)).all() and not slots[:, 7:, :2].any()
    assert torch.equal(((right > 0).sum(1) > 3).long(), y) and 20 < y.sum() < 44
    assert not question[:, :14].any() and question[:, 14].mean() == pytest.approx(60, rel=0.1)
    assert noise.mean() == pytest.approx(15, rel=0.05)
    assert torch.equal(load("cues", bins=225).test[0][0], x[0].reshape(225, 10, 40).sum(1))


def test_fsdd_has_its_official_split_unpacked_or_not(tmp_path):
    data = load("fsdd", write_all(tmp_path / "a", files.fsdd_archive()))
    assert data.train.labels.tolist() == data.test.labels.tolist() == [0, 0, 1, 1, 2, 2]
    assert data.test.lengths.tolist() == [10, 20] * 3
    write_all(tmp_path / "b" / "fsdd", files.fsdd_files())
    assert_same(load("fsdd", tmp_path / "b"), data)
    next((tmp_path / "b").rglob("0_ann_4.wav")).unlink()
    assert load("fsdd", tmp_path / "b").test.labels.tolist() == [0, 1, 1, 2, 2]


def test_an_archive_of_fsdd_that_was_packed_on_a_mac_reads_alike(tmp_path):
    clean = load("fsdd", write_all(tmp_path / "a", files.fsdd_archive()))
    (name,) = files.fsdd_archive()
    packed = files.tarred({"fsdd/recordings/._0_ann_4.wav": b"\0\5\26\7", **files.fsdd_files()})
    assert_same(load("fsdd", write_all(tmp_path / "b", {name: packed})), clean)


def test_fsdd_holds_out_a_speaker(tmp_path):
    data = load("fsdd", write_all(tmp_path, files.fsdd_archive()), test_speaker="Bo")
    assert (data.train[:][0].shape, data.test[:][0].shape) == ((6, 10, 32), (6, 20, 32))
    with pytest.raises(ValueError, match=r"--test-speaker\) must be one of 'ann', 'bo', got 'cy'"):
        load("fsdd", tmp_path, test_speaker="cy")


def test_a_misnamed_recording_of_fsdd_is_named(tmp_path):
    (folder,) = write_all(tmp_path, files.fsdd_files()).glob("*/recordings")
    write(folder / "seven.wav", files.sound_bytes(files.chirp()))
    with pytest.raises(ValueError, match=r"seven\.wav is not named DIGIT_SPEAKER_TAKE"):
        load("fsdd", tmp_path)


def test_qtdb_has_a_label_for_each_step(tmp_path):
    data = load("qtdb", write_all(tmp_path, files.qtdb_files()))
    x, y = data.test[:]
    assert data.temporal and y.tolist() == [[0, 1, 2, 3, 4, 5, 0]] * 2
    assert x.dtype == torch.float32 and (x.numpy() + 1 == files.noise(2, 7, 4) % 3).all()


def test_fsdd_is_heard_as_any_other_sound_and_needs_no_ffmpeg(tmp_path, monkeypatch):
    (folder,) = write_all(tmp_path, files.fsdd_files()).glob("*/recordings")
    with monkeypatch.context() as patch:
        patch.delattr("av.open")  # which takes longer than all the rest
        data = load("fsdd", tmp_path)
    assert torch.equal(load_inputs(folder / "0_ann_4.wav", data.layout)[0], data.test[0][0])
