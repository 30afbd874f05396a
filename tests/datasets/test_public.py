"""The shipped sample, and the readers of MNIST's and CIFAR-10's files."""

import gzip
import struct

import pytest
import torch

import snnkit as sk
from snnkit.datasets import load
from tests.datasets import files
from tests.datasets.files import assert_same, write, write_all
from tests.tools import ROOT


def test_the_shipped_sample(capsys):
    data = load()
    (x, y), (test_x, test_y) = data.train[:], data.test[:]
    assert x.shape == (4000, 1, 28, 28) and test_x.shape == (1000, 1, 28, 28)
    assert x.dtype == torch.float32 and (x.min(), x.max()) == (0, 1)
    assert y.bincount().tolist() == [400] * 10 and test_y.bincount().tolist() == [100] * 10
    assert (data.classes, data.class_names, data.temporal) == (10, list("0123456789"), False)
    assert len({image.numpy().tobytes() for image in torch.cat([x, test_x])}) == 5000
    # The labels belong to the images: the nearest class mean is mostly right.
    means = torch.stack([x[y == digit].mean(0).flatten() for digit in range(10)])
    assert (torch.cdist(test_x.flatten(1), means).argmin(1) == test_y).float().mean() > 0.75
    assert capsys.readouterr() == ("", "")
    notice = (ROOT / "data/digits/README.md").read_text(encoding="utf-8")
    assert "LeCun" in notice and "licenses/by-sa/3.0" in notice


def test_samples_work_in_a_data_loader():
    train = load().train
    x, y = next(iter(torch.utils.data.DataLoader(train, batch_size=12)))
    assert torch.equal(x, train[:12][0]) and torch.equal(y, train[:12][1])
    assert train[13][1] == 3 and train.subset([13, 2]).labels.tolist() == [3, 2]


def test_containers_check_their_arguments():
    with pytest.raises(ValueError, match="one label for each"):
        sk.datasets.Samples(torch.zeros(3, 2), torch.zeros(2))
    with pytest.raises(ValueError, match="3 class names"):
        sk.datasets.Data([], [], 3, ["a"])


def test_idx_values(tmp_path):
    x, y = load(write_all(tmp_path, files.mnist_files())).train[:]
    assert torch.equal(x, torch.from_numpy(files.noise(11, 1, 4, 5)) / 255)
    assert y.tolist() == files.MNIST_LABELS


@pytest.mark.parametrize("suffix, dot", [(".gz", "-"), ("", "-"), ("", ".")])
def test_idx_as_browsers_and_archivers_unpack_it(suffix, dot, tmp_path):
    for name, content in files.mnist_files().items():
        write(
            tmp_path / "b" / (name[:-3].replace("-idx", dot + "idx") + suffix),
            gzip.decompress(content),
        )
    assert_same(load(tmp_path / "b"), load(write_all(tmp_path / "a", files.mnist_files())))


@pytest.mark.parametrize("place", ["fashion-mnist", "FashionMNIST/raw", "."])
@pytest.mark.parametrize("name", ["fashion-mnist", "Fashion_MNIST"])
def test_a_name_finds_files_that_are_already_there(place, name, tmp_path):
    write_all(tmp_path / place, files.mnist_files(files.FASHION_LABELS))
    assert load(name, tmp_path).class_names[9] == "Ankle boot"


def test_fashion_is_never_taken_for_mnist(tmp_path):
    write_all(tmp_path / "mnist", files.mnist_files(files.FASHION_LABELS))
    with pytest.raises(ValueError, match="should hold mnist, but holds fashion-mnist"):
        load("mnist", tmp_path)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("train-images-idx3", b"<html>Not found</html>", "not an IDX file of images"),
        ("train-images-idx3", struct.pack(">4I", 2051, 10**6, 28, 28), "promises .* holds 0"),
        ("train-images-idx3", struct.pack(">4I", 2051, 2**31, 28, 28), "limit is 8 GiB"),
        ("train-images-idx3", files.idx_bytes(files.noise(11, 4, 5)) + b"x", "holds more"),
        ("train-images-idx3", files.idx_bytes(files.noise(11, 5, 5)), "from the same data set"),
        ("t10k-labels-idx1", files.idx_bytes([1, 2]), "has 2 labels"),
        ("t10k-labels-idx1", files.idx_bytes([10] * 11), "the label 10"),
    ],
    ids=range(7),
)
def test_bad_idx_files(name, content, message, tmp_path):
    write_all(tmp_path, {**files.mnist_files(), f"{name}-ubyte.gz": content})
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        load("mnist", tmp_path)


def test_cifar_unpacked_and_in_its_archive(tmp_path):
    data = load("cifar10", write_all(tmp_path / "a", files.cifar_files()))
    x, y = data.train[:]
    assert x.shape == (10, 3, 32, 32) and y.tolist() == list(range(10)) and len(data.test) == 2
    assert (x[7, :, 31, 5] * 255).tolist() == [255, 51, 3] and data.class_names[3] == "cat"
    archive = write_all(tmp_path / "b", files.cifar_archive()) / "cifar-10-binary.tar.gz"
    assert_same(load(archive), data)


@pytest.mark.parametrize(
    "held, target, message",
    [
        ({}, "mnsit", "neither a data set's name nor an existing path.*mnist"),
        ({"model.pkl": "x"}, "model.pkl", "never reads pickles"),
        ({"book.xlsx": "x"}, "book.xlsx", "Save a spreadsheet as CSV"),
        ({"d/a.png": "x"}, "d", "'a.png'.*a folder for each class"),
        ({"d/t10k-labels-idx1-ubyte": "x"}, "d", "lacks train-images-idx3-ubyte.gz"),
    ],
)
def test_what_is_no_data_set(held, target, message, tmp_path):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load(target, write_all(tmp_path, held))


def test_an_option_that_does_not_apply_is_refused():
    with pytest.raises(ValueError, match=r"bins= \(--bins\) does not apply to digits"):
        load("digits", bins=10)
