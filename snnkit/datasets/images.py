"""Read images, whatever their formats, sizes and modes."""

from __future__ import annotations

import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
import torch
from PIL import Image, ImageOps

from snnkit import _checks
from snnkit.datasets.common import check_size, notify, option, parsing
from snnkit.datasets.containers import Samples

SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm",
    ".pbm",
)  # fmt: skip
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_LONGEST_SIDE = 128  # unless asked otherwise: a dense layer on a whole photograph fits no laptop
_ORIENTATION = 0x0112  # the EXIF tag; values from 5 up turn the image on its side


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with parsing(path, "an image"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of flaws in metadata that is not used here
        try:
            with Image.open(path, formats=_FORMATS) as image:
                yield image
        except Image.DecompressionBombError as error:
            raise ValueError(f"{path} is too large, or its header is damaged. {error}") from None


def _size(path: Path) -> tuple[int, int]:
    """(height, width), the right way up."""
    with _opened(path) as image:
        width, height = image.size
        return (width, height) if image.getexif().get(_ORIENTATION, 1) > 4 else (height, width)


def _eight_bits(image: Image.Image, path: Path) -> Image.Image:
    values, top = np.asarray(image), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= top:
        raise ValueError(
            f"{path} has values from {values.min()} to {values.max()}, but those of its mode, "
            f"{image.mode}, are read as 0 to {top}. Scale it, or save the arrays as .npz."
        )
    return Image.fromarray(np.rint(values * (255 / top)).astype(np.uint8))


def _decode(path: Path, channels: int, height: int, width: int) -> np.ndarray:
    """uint8 `[height, width, channels]`, the right way up, on white where it is transparent."""
    with _opened(path) as image:
        image.draft(None, (2 * max(height, width),) * 2)  # a large JPEG decodes faster in part
        image = ImageOps.exif_transpose(image)
        if image.mode[0] in "IF":
            image = _eight_bits(image, path)
        if image.mode.endswith("A") or "transparency" in image.info:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("RGB").resize((width, height))
        return np.atleast_3d(np.asarray(image.convert("L") if channels == 1 else image))


def _common_size(files: Sequence[Path], source: Path) -> tuple[int, ...]:
    sizes = Counter(map(_size, files))
    common = max(sizes, key=lambda size: (sizes[size], size))
    scale = min(1, _LONGEST_SIDE / max(common))
    size = tuple(max(1, round(side * scale)) for side in common)
    if list(sizes) != [size]:
        notify(
            f"{source}: images are resized to {size[0]} high and {size[1]} wide. For another "
            f"size, pass {option('image_size')}."
        )
    return size


def read(
    files: Sequence[Path],
    source: Path,
    channels: int | None = None,
    *,
    image_size: int | Sequence[int] | None = None,
) -> tuple[Samples, dict[str, Any]]:
    """An image from each file, and their layout. By default, all-grey data has one channel."""
    given = _common_size(files, source) if image_size is None else image_size
    sides = given if isinstance(given, Sequence) else [given] * 2
    if len(sides) != 2:
        raise ValueError(f"image_size must be one side or (height, width), got {image_size}.")
    height, width = (_checks.whole_number("Each side in image_size", side) for side in sides)
    shape = (channels or 3, height, width)
    remedy = f"Pass a smaller {option('image_size')}."
    check_size(len(files) * shape[0] * height * width, source, remedy)
    pixels = np.empty((len(files), *shape), np.uint8)
    for index, file in enumerate(files):
        pixels[index] = _decode(file, *shape).transpose(2, 0, 1)
    if channels is None and np.array_equal(pixels[:, :2], pixels[:, 1:]):
        pixels = pixels[:, :1].copy()
    return Samples(pixels, torch.zeros(len(files))), {"pixels": True}
