"""Read event recordings in N-MNIST's layout, from folders or straight from the two archives."""

from __future__ import annotations

import zipfile
from pathlib import Path, PurePosixPath
from typing import Iterator, Sequence

import numpy as np

from snnkit.datasets import folders, labels
from snnkit.datasets.common import check_size, parsing, sort_key
from snnkit.datasets.containers import Data, make_data
from snnkit.datasets.events import BINS, Binned, Events, Window
from snnkit.datasets.recordings import Recordings

SUFFIXES = (".bin",)
_OVERFLOW_ROW, _OVERFLOW_TIME = 240, 8192  # a record in this row marks a wrap of the clock


def _split(folder: Path, name: str) -> Path | None:
    """The unpacked folder of a split, or else its archive."""
    held = {path.name.lower(): path for path in folders.entries(folder)} if folder.is_dir() else {}
    unpacked = held.get(name)
    if unpacked is not None and any(f.suffix.lower() in SUFFIXES for f in folders.walk(unpacked)):
        return unpacked
    return held.get(f"{name}.zip")


def missing(folder: Path) -> list[str]:
    return [f"{name}.zip" for name in ("train", "test") if _split(folder, name) is None]


def decode(content: bytes, source: object) -> dict[str, np.ndarray]:
    """Five bytes an event: x, y, then a polarity bit and 23 bits of microseconds."""
    if not content or len(content) % 5:
        raise ValueError(
            f"{source} holds {len(content):,} bytes, but a recording is one or more events of "
            "five bytes each. It is cut short, or in another format: replace or remove it."
        )
    records = np.frombuffer(content, [("x", "u1"), ("y", "u1"), ("high", "u1"), ("low", ">u2")])
    times = (records["high"] & 127).astype(np.int64) << 16 | records["low"]
    overflow = records["y"] == _OVERFLOW_ROW
    if overflow.any():
        times, records = (times + _OVERFLOW_TIME * overflow.cumsum())[~overflow], records[~overflow]
    return {"t": times, "x": records["x"], "y": records["y"], "p": records["high"] >> 7}


def bin_files(files: Sequence[Path], window: Window, source: object) -> list[Binned]:
    sizes = [file.stat().st_size for file in files]
    # Two bytes an event are kept, and one file at a time takes ten times its size to decode.
    check_size(sum(sizes) * 2 / 5 + 10 * max(sizes) + 4 * window.bins * len(files), source)
    return window.bin_all(((file, decode(file.read_bytes(), file)) for file in files), source)


def _from_archive(path: Path, window: Window) -> tuple[list[Binned], list[str]]:
    names: list[str] = []

    def recordings() -> Iterator[tuple[str, Events]]:
        with parsing(path, "a zip archive"), zipfile.ZipFile(path) as archive:
            for member in sorted(archive.infolist(), key=lambda m: sort_key(m.filename)):
                inner = PurePosixPath(member.filename)
                if inner.suffix.lower() in SUFFIXES and not any(
                    map(folders.is_system_file, inner.parts)
                ):
                    source = f"{path}: {inner}"
                    check_size(10 * member.file_size, source)
                    names.append(inner.parent.name)
                    yield source, decode(archive.read(member), source)

    binned = window.bin_all(recordings(), path)
    if not names or not all(names):
        raise ValueError(f"{path} has no recordings in folders by class, such as Train/0/1.bin.")
    return binned, names


def read(
    folder: Path,
    *,
    bins: int = BINS,
    start: float | str = 0.0,
    duration: float = 0.34,
    sensor_size: Sequence[int] = (34, 34, 2),
) -> Data:
    """`Train/<class>/*.bin` and `Test/<class>/*.bin`, their archives, or `<class>/*.bin`."""
    window = Window(sensor_size, bins, duration, start)
    splits = [split for name in ("train", "test") if (split := _split(folder, name))]
    archived = len(splits) == 2 and any(split.is_file() for split in splits)
    parts = []
    for place in splits if archived else [folder]:
        if place.is_file():
            parts.append(_from_archive(place, window))
        else:
            for files, names in folders.by_class(place, SUFFIXES):
                parts.append((bin_files(files, window, place), names))
    numbers, names = labels.number_classes(*(names for _, names in parts), source=folder)
    samples = [Recordings(binned, y, window) for (binned, _), y in zip(parts, numbers)]
    return make_data(samples, names, window=samples[0].window)
