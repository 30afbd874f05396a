"""Read new inputs for a trained network, in the way that its training data was read."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from snnkit.datasets import arrays, folders, images, nmnist, shd, sounds, tabular
from snnkit.datasets.common import option
from snnkit.datasets.containers import Inputs, Samples
from snnkit.datasets.events import Window
from snnkit.datasets.recordings import Recordings


def load_inputs(
    path: str | os.PathLike[str],
    layout: dict[str, Any] | None = None,
    *,
    decimal: str | None = None,
) -> Inputs:
    """Read inputs that need no labels, to match the data set whose `.layout` is given.

    `path` is a table, an .npz or .npy file, an .h5 file, or one image, sound or recording or a
    folder of them. Columns are matched by name, images get the training size and channels, sounds
    its bands and hop, and events its window. `inputs[:]` is float32 `[N, ...]`.

    >>> from PIL import Image
    >>> Image.new("RGB", (300, 200)).save("photo.png")
    >>> inputs = load_inputs("photo.png", sk.datasets.load("digits").layout)
    >>> inputs.names, inputs[:].shape
    (['photo.png'], torch.Size([1, 1, 28, 28]))
    """
    path, layout = Path(path).expanduser(), layout or {}
    if not path.exists():
        raise FileNotFoundError(f"{str(path)!r} does not exist. Give the path of a file or folder.")
    name = "" if path.is_dir() else path.name.lower()
    if name.endswith(tabular.SUFFIXES):
        _require("columns" in layout, path, "a table", layout)
        return tabular.read_inputs(path, dict(layout["columns"]), decimal)
    if decimal is not None:
        raise ValueError(f"{option('decimal')} applies to tables only, and {path} is not one.")
    if name.endswith((*arrays.SUFFIXES, ".npy")):
        return arrays.read_inputs(path, layout)
    if name.endswith(shd.SUFFIXES):
        window = _window(path, layout)
        binned = shd.bin_file(path, window)
        names = [str(n) for n in range(len(binned))]
        return Inputs(Recordings(binned, torch.zeros(len(binned)), window), names)
    return _from_files(path, layout)


def _from_files(path: Path, layout: dict[str, Any]) -> Inputs:
    kind = folders.commonest([path], (images.SUFFIXES, nmnist.SUFFIXES, sounds.SUFFIXES))
    if not kind:
        raise ValueError(
            f"{path} is not a table (.csv, .tsv, .txt), an .npz, .npy or .h5 file, an image, a "
            f"sound ({', '.join(sounds.SUFFIXES)}), a .bin recording, or a folder of such files."
        )
    files = folders.files_in([path], kind, path)
    names = [file.relative_to(path if path.is_dir() else path.parent).as_posix() for file in files]
    if kind is sounds.SUFFIXES:
        _require("sound" in layout, path, "sound", layout)
        heard = sounds.hear_files(files, sounds.checked(**layout["sound"]), path)
        return Inputs(Samples(heard, torch.zeros(len(files)), temporal=True), names)
    if kind is nmnist.SUFFIXES:
        window = _window(path, layout)
        binned = nmnist.bin_files(files, window, path)
        return Inputs(Recordings(binned, torch.zeros(len(files)), window), names)
    shape = layout.get("shape", ())
    fits = len(shape) == 3 and shape[0] in (1, 3) and layout.get("pixels", True)
    _require(fits and not layout.get("temporal"), path, "images", layout)
    pixels = images.decode_all(files, shape[1:], path)
    pixels = images.grey(pixels) if shape[0] == 1 else pixels
    return Inputs(Samples(pixels, torch.zeros(len(files))), names)


def _window(path: Path, layout: dict[str, Any]) -> Window:
    _require("window" in layout, path, "event recordings", layout)
    return replace(Window(**layout["window"]), time_unit=None)  # each file format has its own unit


def _require(fits: bool, path: Path, kind: str, layout: dict[str, Any]) -> None:
    if not fits:
        kinds = {
            "columns": "a table",
            "window": "event recordings",
            "sound": "sound",
            "shape": f"arrays of shape {layout.get('shape')}",
        }
        trained = next((kinds[key] for key in kinds if key in layout), "of an unknown layout")
        raise ValueError(
            f"{path} holds {kind}, but the training data was {trained}. Give inputs of the same "
            "kind as in training, or arrays in an .npz file."
        )
