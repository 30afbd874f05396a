"""NumPy files."""

import pickle
import re

import numpy as np
import pytest
import torch
from scipy.io import savemat

from snnkit.datasets import load, load_inputs
from tests.datasets.files import assert_same, noise, npy_bytes, npz_bytes, write, write_all, zipped

X, Y = np.arange(30, dtype=np.float32).reshape(10, 3), np.arange(10) % 2


def loaded(tmp_path, options=None, **arrays):
    return load(write(tmp_path / "d.npz", npz_bytes(**arrays)), **options or {})


def test_values_with_a_test_split(tmp_path, capsys):
    text = np.array(["dog", "cat"])[Y]
    data = loaded(tmp_path, X_train=X[:8], y_train=text[:8], test_x=X[8:], TestLabels=text[8:])
    assert data.train[:][0].tolist() == X[:8].tolist() and data.test.labels.tolist() == [1, 0]
    assert data.class_names == ["cat", "dog"] and capsys.readouterr().err == ""
    parts = {
        "train.npz": npz_bytes(x=X[:8], y=text[:8]),
        "test.npz": npz_bytes(x=X[8:], y=text[8:]),
    }
    assert_same(load(write_all(tmp_path / "two", parts)), data)


@pytest.mark.parametrize(
    "arrays",
    [
        {"arr_0": X, "arr_1": Y},
        {"data": X.astype(">f8"), "target": Y.astype(float), "notes": np.array("by hand")},
        {"inputs": np.asfortranarray(X).astype(int), "labels": Y[:, None]},
        {"x": X, "y": np.eye(2)[Y]},
        {"x": X, "y": Y.astype("S1")},
    ],
)
def test_variants(arrays, tmp_path):
    assert_same(loaded(tmp_path, **arrays), loaded(tmp_path, x=X, y=Y))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpys_own_files(save, tmp_path):
    save(tmp_path / "own.npz", x=X, kind=Y, class_names=["up", "down", "unseen"])
    data = load(tmp_path / "own.npz", label="kind")
    assert data.class_names == ["up", "down", "unseen"] and data.test.labels.sum() == 1


@pytest.mark.parametrize(
    "x, expected",
    [
        (noise(10, 6, 5), noise(10, 1, 6, 5) / np.float32(255)),
        (noise(10, 6, 5, 3), noise(10, 6, 5, 3).transpose(0, 3, 1, 2) / np.float32(255)),
        (noise(10, 4) % 2, noise(10, 4) % 2),  # spikes, which must not be divided by 255
        (noise(10, 4) > 99, noise(10, 4) > 99),
        (X[:, 0], X[:, :1]),
    ],
)
def test_pixels_and_spikes(x, expected, tmp_path):
    data = loaded(tmp_path, x_train=x, y_train=Y, x_test=x, y_test=Y)
    expected = torch.from_numpy(expected).float()
    assert data.train[:][0].dtype == torch.float32 and torch.equal(data.train[:][0], expected)
    assert torch.equal(
        load_inputs(write(tmp_path / "n.npy", npy_bytes(x)), data.layout)[:], expected
    )


def test_sequences(tmp_path, capsys):
    counts = noise(10, 7, 3) % 4
    assert not loaded(tmp_path, x=counts * 1.0, y=Y).temporal
    assert "pass temporal=" in capsys.readouterr().err
    data = loaded(tmp_path, x=counts, y=Y, temporal=True)
    assert data.temporal and data.train[0][0].shape == (7, 3) and data.train[:][0].max() == 3
    assert_same(loaded(tmp_path, {"temporal": True}, x=counts, y=Y), data)
    longer = load_inputs(write(tmp_path / "n.npz", npz_bytes(any=noise(2, 9, 3))), data.layout)
    assert longer.temporal and longer[:].tolist() == noise(2, 9, 3).tolist()
    with pytest.raises(ValueError, match=r"shape \[7, 4\], but the training data's are \[7, 3\]"):
        load_inputs(write(tmp_path / "n.npz", npz_bytes(x=noise(2, 7, 4))), data.layout)


def test_a_regression_split_covers_the_range(tmp_path):
    y = np.random.RandomState(0).permutation(100) + 0.5
    data = loaded(tmp_path, {"regression": True}, x=2 * y, y=y)
    x, targets = data.test[:]
    assert (
        torch.equal(x, 2 * targets)
        and (targets.flatten() // 10).long().bincount().tolist() == [2] * 10
    )


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"a": X, "b": Y}, "holds 'a', 'b', but needs inputs and labels"),
        ({"x": X, "data": X, "y": Y}, "'x', 'data', which could mean the same"),
        ({"x": X, "y": Y, "x_test": X}, "needs inputs and labels"),
        ({"x": X, "y": Y[:9]}, "has 10 samples, but"),
        ({"x": X[:0], "y": Y[:0]}, "'x' has the shape (0, 3)"),
        ({"x": np.where(X == 7, np.nan, X), "y": Y}, "'x' has nan at [2, 1]"),
        ({"x": X * 1j, "y": Y}, "'x' must hold real numbers"),
        ({"x": X, "y": np.where(Y, np.nan, 0)}, "'y' has nan at [1]"),
        ({"x": X, "y": Y + 0.5}, "regression="),
        ({"x": X, "y": X}, "one-hot"),
        ({"x": X, "y": Y, "x_test": X[:, :2], "y_test": Y}, "'x_test' has samples of shape [2]"),
    ],
)
def test_refusals(arrays, message, tmp_path):
    with pytest.raises(ValueError, match=rf"d\.npz.*{re.escape(message)}"):
        loaded(tmp_path, **arrays)


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("The file was unpickled.",)


def test_nothing_is_unpickled(tmp_path):
    with pytest.raises(ValueError, match=r"'x' holds Python objects.*unequal length"):
        loaded(tmp_path, x=np.array([Tripwire()] * 10), y=Y)
    with pytest.raises(ValueError, match="is not a NumPy file"):
        load(write(tmp_path / "d.npz", pickle.dumps(Tripwire())))


@pytest.mark.parametrize(
    "rows, message",
    [(10**13, " is damaged"), (11, " is damaged"), (9, r": 'x' holds more than its shape")],
)
def test_a_header_that_misstates_what_the_file_holds(rows, message, tmp_path):
    liar = npy_bytes(X).replace(b"(10, 3), }" + b" " * 12, f"({rows}, 3), }}".encode().ljust(22))
    with pytest.raises(ValueError, match=rf"d\.npz{message}"):
        load(write(tmp_path / "d.npz", zipped({"x.npy": liar, "y.npy": npy_bytes(Y)})))


STEP_X, STEP_Y = np.arange(60.0).reshape(5, 6, 2), np.arange(30).reshape(5, 6) // 2 % 3


@pytest.mark.parametrize(
    "y, names",
    [
        (STEP_Y, "012"),
        (STEP_Y[..., None] + 1.0, "123"),
        (np.eye(3)[STEP_Y], "012"),
        (np.array(list("PQR"))[STEP_Y], "PQR"),
    ],
    ids=["numbers", "a column of floats", "one-hot", "text"],
)
def test_a_label_for_each_step(y, names, tmp_path):
    np.savez(tmp_path / "d.npz", x=STEP_X, y=y)
    data = load(tmp_path / "d.npz")
    assert data.temporal and data.class_names == list(names)
    assert (len(data.train), len(data.test)) == (4, 1)
    assert data.train.labels.tolist() == [[0, 0, 1, 1, 2, 2]] * 4


def test_padding_is_neither_input_nor_label(tmp_path):
    lengths = np.array([5, 2, 3, 4, 3])
    y = np.where(np.arange(6) < lengths[:, None], STEP_Y, -100)
    arrays = {"x": STEP_X, "y": y, "lengths": lengths}
    both = {f"{name}_{split}": it for name, it in arrays.items() for split in ("train", "test")}
    np.savez(tmp_path / "d.npz", temporal=True, **both)
    data = load(tmp_path / "d.npz")
    assert data.class_names == list("012") and data.test.lengths.tolist() == lengths.tolist()
    assert data.test[2][0].tolist() == STEP_X[2, :3].tolist()
    assert data.test[2][1].tolist() == [0, 0, 1]
    assert data.test[1:3][1].tolist() == [[0, 0, 0], [0, 0, 1]]
    assert data.test.subset([2, 4]).labels.tolist() == [[0, 0, 1]] * 2
    assert load_inputs(tmp_path / "d.npz", data.layout).lengths.tolist() == lengths.tolist()


@pytest.mark.parametrize(
    "y, message",
    [(STEP_Y[:, 1:], "or for each step"), (np.eye(3, 2)[STEP_Y], "not one-hot at every step")],
    ids=range(2),
)
def test_step_labels_that_do_not_fit(y, message, tmp_path):
    np.savez(tmp_path / "d.npz", x=STEP_X, y=y, temporal=True)
    with pytest.raises(ValueError, match=f"d.npz: 'y' has the shape .*{message}"):
        load(tmp_path / "d.npz")


def test_lengths_that_are_not_steps_are_refused(tmp_path):
    np.savez(tmp_path / "d.npz", x=STEP_X, y=[0, 1, 0, 1, 0], lengths=[0.5] * 5, temporal=True)
    with pytest.raises(ValueError, match="'lengths' must be 5 lengths of 1 to 6 steps"):
        load(tmp_path / "d.npz")


def split_arrays(*words):
    """The first rows of X under the first word, and two more under each other word."""
    bounds = [0, *range(12 - 2 * len(words), 11, 2)]
    parts = zip(words, map(slice, bounds, bounds[1:]))
    return {f"{word}_{k}": v[at] for word, at in parts for k, v in (("samples", X), ("labels", Y))}


@pytest.mark.parametrize("word", ["val", "validation", "dev"])
def test_validation_arrays_are_kept(word, tmp_path):
    data = loaded(tmp_path, **split_arrays("train", "test", word))
    assert data.validation[:][0].tolist() == X[8:].tolist() and len(data.train) == 6
    assert loaded(tmp_path, **split_arrays("train", word)).test[:][0].tolist() == X[8:].tolist()


@pytest.mark.parametrize("joint", "_/")
def test_a_folder_of_named_arrays(joint, tmp_path):
    arrays = split_arrays("train", "test")
    files = {f"{name.replace('_', joint)}.npy": npy_bytes(it) for name, it in arrays.items()}
    data = load(write_all(tmp_path / "set", files))
    assert_same(data, loaded(tmp_path, **arrays))
    assert load_inputs(tmp_path / "set", data.layout)[:].tolist() == X[8:].tolist()


def test_a_file_for_each_sample(tmp_path):
    files = {f"{'ab'[n % 2]}/{n}.npy": npy_bytes(X[: n + 1]) for n in range(10)}
    data = load(write_all(tmp_path, files))
    x, label = data.train[0]
    assert data.temporal and x.tolist() == X[: len(x)].tolist() and label == 0 and len(x) % 2
    assert load_inputs(tmp_path / "b", data.layout).lengths.tolist() == [2, 4, 6, 8, 10]


@pytest.mark.parametrize("y", [Y, Y[:, None], np.array(["0", "1"], object)[Y]], ids=range(3))
def test_matlab_files(y, tmp_path):
    savemat(tmp_path / "d.mat", {"X": X.astype(float), "Y": y, "about": {"year": 2024}})
    assert_same(load(tmp_path / "d.mat"), loaded(tmp_path, x=X, y=Y))


TIMES = 1.7e9 + np.arange(40)


@pytest.mark.parametrize(
    "x, y, options",
    [
        (TIMES, np.arange(40) % 2, {}),
        (np.c_[TIMES % 7, TIMES].astype(np.int64), np.arange(40) % 2, {}),
        (TIMES + 1e6 * np.arange(10)[:, None], Y, {"temporal": True}),
        (TIMES % 7, TIMES, {"regression": True}),
    ],
    ids=range(4),
)
def test_values_that_float32_cannot_tell_apart(x, y, options, tmp_path):
    with pytest.raises(ValueError, match=r"near 17\d{8} that differ too little for float32"):
        loaded(tmp_path, options, x=x, y=y)


def test_large_values_that_differ_enough(tmp_path):
    data = loaded(tmp_path, x=1.7e9 + 86400 * np.arange(10), y=Y)
    assert len(data.train[:][0].unique()) == 8


@pytest.mark.parametrize(
    "extra", [{"x_extra": X, "y_extra": Y}, {"more": X[:4]}, {"x": X}, {"test2_images": X[:, :2]}]
)
def test_an_array_that_may_hold_more_inputs_is_not_left_out(extra, tmp_path):
    arrays = {**split_arrays("train", "test"), **extra}
    with pytest.raises(ValueError, match=f"'{next(iter(extra))}' looks like more inputs.*ignore="):
        loaded(tmp_path, **arrays)
    assert len(loaded(tmp_path, {"ignore": list(extra)}, **arrays).train) == 8


def test_every_other_array_that_is_not_read_is_named(tmp_path, capsys):
    others = {"who": Y, "x_mean": X[:1], "test_length": 2, "lengths": Y + 1}
    data = loaded(tmp_path, x=X, y=Y, **others)
    said = capsys.readouterr().err
    assert all(repr(name) in said for name in others)
    load_inputs(write(tmp_path / "new.npz", npz_bytes(x=X, x_extra=X)), data.layout)
    assert "'x' is read, and not 'x_extra'" in capsys.readouterr().err
