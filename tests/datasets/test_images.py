"""Folders of images."""

import numpy as np
import pytest
import torch
from PIL import Image

from snnkit.datasets import load, load_inputs
from tests.datasets.files import assert_same, image_bytes, noise, write, write_all

GREY = noise(6, 4)
CLEAN = {
    f"{split}/{name}/{n}.png": image_bytes(GREY if n == 1 else noise(6, 4, seed=n + len(name)))
    for split in ("train", "test")
    for name in ("cat", "mouse")
    for n in (1, 2, 10)
}


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # as a phone held upright saves it
    return image_bytes(np.rot90(GREY).copy(), exif=exif)


def on_nothing():
    """Black ink whose opacity is its darkness, as drawing programs save it."""
    return image_bytes(np.stack([0 * GREY] * 3 + [255 - GREY], -1))


@pytest.fixture
def clean(tmp_path):
    return load(write_all(tmp_path / "clean", CLEAN))


def test_values(clean):
    x, y = clean.train[:]
    assert x.shape == (6, 1, 6, 4) and y.tolist() == [0, 0, 0, 1, 1, 1]
    assert torch.equal(x[2, 0], torch.from_numpy(noise(6, 4, seed=13)) / 255)
    assert clean.class_names == ["cat", "mouse"] and not clean.temporal


@pytest.mark.parametrize(
    "name, content",
    [
        *(
            ("1.png", image_bytes(Image.fromarray(GREY).convert(m)))
            for m in ("RGB", "RGBA", "LA", "P")
        ),
        ("1.png", image_bytes(GREY.astype(np.uint16) * 257)),
        ("1.TIF", image_bytes(GREY / np.float32(255), "TIFF")),
        ("1.tiff", image_bytes(Image.fromarray(GREY).convert("CMYK"), "TIFF")),
        ("1.jpg", image_bytes(GREY, "BMP")),
        ("1.gif", image_bytes(GREY, "GIF")),
        ("1.png", turned()),
        ("1.png", on_nothing()),
        ("1/deeper.png", image_bytes(GREY)),
    ],
    ids=range(12),
)
def test_modes_and_formats(name, content, clean, tmp_path):
    others = {key: value for key, value in CLEAN.items() if key != "train/cat/1.png"}
    assert_same(load(write_all(tmp_path / "b", {**others, f"train/cat/{name}": content})), clean)


def test_strays_letter_case_and_a_wrapping_folder(clean, tmp_path, capsys):
    strays = [
        ".DS_Store", "__MACOSX/set/train/cat/._1.png", "set/train/cat/._1.png",
        "set/train/cat/Thumbs.db", "set/train/desktop.ini", "set/train/cat/notes.txt",
        "set/train/cat/.ipynb_checkpoints/1-checkpoint.png", "set/README.txt",
    ]  # fmt: skip
    renamed = {"set/" + key.replace("test/cat", "test/Cat"): value for key, value in CLEAN.items()}
    write_all(tmp_path / "b", {**renamed, **dict.fromkeys(strays, "junk")})
    (tmp_path / "b/set/test").rename(tmp_path / "b/set/Val")
    assert_same(load(tmp_path / "b"), clean)
    said = capsys.readouterr().err
    assert "Val serves as the test split" in said and "passed over" in said and "Thumbs" not in said


def test_mixed_sizes_and_one_colour_image(tmp_path, capsys):
    red = Image.new("RGB", (300, 200), (255, 0, 51))
    folder = write_all(tmp_path, {**CLEAN, "train/cat/1.png": image_bytes(red)})
    x, _ = load(folder).train[0]
    assert torch.equal(x, torch.tensor([1, 0, 0.2]).reshape(3, 1, 1).expand(3, 6, 4))
    assert "resized to 6 high and 4 wide" in capsys.readouterr().err
    assert load(folder, image_size=(2, 9)).test[0][0].shape == (3, 2, 9)
    assert load(folder, image_size=5).test[0][0].shape == (3, 5, 5)


def test_photographs_are_made_small_and_a_class_may_be_called_train(tmp_path):
    photo = image_bytes(Image.new("RGB", (1200, 900), "blue"), "JPEG")
    names = [f"{name}/{n}.JPG" for name in ("bus", "train") for n in range(2)]
    data = load(write_all(tmp_path, dict.fromkeys(names, photo)))
    assert data.class_names == ["bus", "train"] and data.test[:][0].shape == (2, 3, 96, 128)


def test_new_inputs_match_the_training_images(clean, tmp_path):
    inputs = load_inputs(tmp_path / "clean/test", clean.layout)
    assert inputs.names[2] == "cat/10.png" and torch.equal(inputs[:], clean.test[:][0])
    green = write(tmp_path / "new.png", image_bytes(Image.new("RGB", (50, 9), (0, 255, 0))))
    assert torch.equal(load_inputs(green, clean.layout)[:], torch.full((1, 1, 6, 4), 150) / 255)


@pytest.mark.parametrize(
    "content, message",
    [
        (b"<html>", "is damaged, or is not an image"),
        (image_bytes(noise(60, 40))[:-99], "is damaged"),
        (b"P5 60000 60000 255 x", "is too large, or its header is damaged"),
        (image_bytes(GREY.astype(np.float32), "TIFF"), "has values from"),
    ],
    ids=range(4),
)
def test_a_bad_image_is_named(content, message, tmp_path):
    with pytest.raises(ValueError, match=rf"2\.png {message}"):
        load(write_all(tmp_path, {**CLEAN, "test/mouse/2.png": content}))
