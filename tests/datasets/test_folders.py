"""Which folders are classes, which are splits, and that nothing in them is silently left out."""

import numpy as np
import pytest

from snnkit.datasets import load
from tests.datasets.files import image_bytes, write, write_all


def folder(path, places, each=5):
    names = [f"{place}/{n}.png" for place in places.split() for n in range(each)]
    pixels = (np.array([[n % 256, n // 256]], np.uint8) for n in range(len(names)))
    return write_all(path, dict(zip(names, map(image_bytes, pixels))))


def sizes(data):
    return [len(part) for part in (data.train, data.test, data.validation) if part is not None]


@pytest.mark.parametrize(
    "places, classes, expected",
    [
        ("bus/mon bus/tue car/mon car/tue train/mon train/tue", "bus car train", [24, 6]),
        ("bus/mon freight_train/mon", "bus freight_train", [8, 2]),
        ("freight_train toy_train", "freight_train toy_train", [8, 2]),
        ("dev exam test train", "dev exam test train", [16, 4]),
        ("train/a train/b dev/a dev/b", "a b", [10, 10]),
        ("train/a train/b holdout/a", "a b", [10, 5]),
        ("set/train/a set/train/b set/test/a set/valid/a set/valid/b", "a b", [10, 5, 10]),
        ("train/a train/b test/a unlabelled", "a b", [10, 5]),
        ("train/a train/b test", "a b", [8, 2]),
    ],
)
def test_classes_and_splits(places, classes, expected, tmp_path):
    data = load(folder(tmp_path, places))
    assert data.class_names == classes.split() and sizes(data) == expected


@pytest.mark.parametrize(
    "places, message",
    [
        ("train/a train/b test/a extra/a", "'extra' beside 'train'"),
        ("bus car train/mon train/tue", "'bus', 'car' beside 'train'"),
        ("train/a train/b val/a dev/a", "'dev', 'val', and only one"),
        ("train test", "no samples in folders named after their classes"),
    ],
)
def test_an_unclear_folder_is_refused_by_name(places, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(folder(tmp_path, places))


def test_files_of_an_unknown_kind_are_not_dropped(tmp_path):
    notes = {f"a/{n}{suffix}": "x" for n in range(5) for suffix in (".xmp", ".png.bak", "b.txt")}
    assert sizes(load(write_all(folder(tmp_path, "a b"), notes))) == [8, 2]
    write_all(tmp_path, {f"b/phone{n}.heic": "x" for n in range(3)})
    with pytest.raises(ValueError, match=r"3 files that would be left out: 'phone0\.heic'"):
        load(tmp_path)


def test_the_layout_of_speech_commands(tmp_path):
    folder(tmp_path, "no yes _background_noise_")
    write(tmp_path / "testing_list.txt", "no/0.png\r\nyes/0.png\r\nyes\\1.png\r\nup/0.png\r\n")
    write(tmp_path / "validation_list.txt", "no/4.png\n")
    data = load(tmp_path)
    assert data.class_names == ["no", "yes"] and sizes(data) == [6, 3, 1]
    assert (data.test[:][0][:, 0, 0, 0] * 255).round().tolist() == [0, 5, 6]
    write(tmp_path / "testing_list.txt", "0.png\n")
    with pytest.raises(ValueError, match=r"testing_list\.txt must list some"):
        load(tmp_path)


def test_images_beside_their_archives_are_not_taken_for_n_mnist(tmp_path):
    folder(tmp_path, "train/a train/b test/a test/b")
    assert sizes(load(write_all(tmp_path, {"train.zip": "x", "test.zip": "x"}))) == [10, 10]
