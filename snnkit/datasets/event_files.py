"""Read event recordings in the layouts of N-MNIST and of the Spiking Heidelberg Digits (SHD)."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from snnkit.datasets import events, hdf5
from snnkit.datasets.common import check_size
from snnkit.datasets.containers import Data, Samples
from snnkit.datasets.events import BINS, Events, Named, microseconds
from snnkit.datasets.labels import label_text, labelled, number_classes

BIN, H5 = (".bin",), (".h5", ".hdf5", ".h5.zip")
NMNIST_SENSOR = (34, 34, 2)
NMNIST_SECONDS, _SHD_SECONDS = 0.34, 1.4  # which hold any of the published recordings
_OVERFLOW_ROW, _OVERFLOW_TIME = 240, 8192  # a record in this row marks a wrap of the clock
_CHUNK = 256  # recordings to take from an HDF5 file at once
_opened = partial(hdf5.opened, kind="an HDF5 file of spikes")


def decode_bin(content: bytes, source: object) -> Events:
    """Five bytes an event: x, y, then a polarity bit and 23 bits of microseconds."""
    if not content or len(content) % 5:
        raise ValueError(
            f"{source} holds {len(content):,} bytes, but a recording is one or more events of "
            "five bytes each. It is cut short, or in another format: replace or remove it."
        )
    check_size(10 * len(content), source)  # which is what decoding takes
    records = np.frombuffer(content, [("x", "u1"), ("y", "u1"), ("high", "u1"), ("low", ">u2")])
    times = (records["high"] & 127).astype(np.int64) << 16 | records["low"]
    overflow = records["y"] == _OVERFLOW_ROW
    if overflow.any():
        times, records = (times + _OVERFLOW_TIME * overflow.cumsum())[~overflow], records[~overflow]
    return {"t": times, "x": records["x"], "y": records["y"], "p": records["high"] >> 7}


def read_bin(
    files: Sequence[Path],
    source: Path,
    *,
    bins: int = BINS,
    start: float | str = 0.0,
    duration: float | None = None,
    sensor_size: Sequence[int] = NMNIST_SENSOR,
) -> tuple[Samples, dict[str, Any]]:
    """A recording from each file, and their layout."""
    check_size(max(file.stat().st_size for file in files), f"The longest recording in {source}")

    def every() -> Iterator[Named]:
        return ((file, decode_bin(file.read_bytes(), file)) for file in files)

    samples = events.read(every, source, sensor_size, bins, duration, start, NMNIST_SECONDS)
    return samples, {"window": samples.window}


def _array(file: Any, name: str, path: Path) -> Any:
    """An array of the file that has a row for each recording."""
    if name not in file:
        raise ValueError(
            f"{path} has no {name!r}. SHD's layout is 'spikes/times' in seconds and "
            "'spikes/units', each with a row for every recording, and 'labels'."
        )
    count = len(file["spikes/times"])
    if not count or file[name].shape[: 1 if name.startswith("spikes/") else None] != (count,):
        raise ValueError(
            f"{path} has {count:,} recordings, but {name} of the shape {file[name].shape}. It "
            "needs at least one recording, and an entry for each."
        )
    return file[name]


def h5_recordings(paths: Sequence[Path]) -> Iterator[Named]:
    """Those of each file in turn."""
    for path in paths:
        with _opened(path) as file:
            times, units = _array(file, "spikes/times", path), _array(file, "spikes/units", path)
            for first in range(0, len(times), _CHUNK):
                rows = zip(times[first : first + _CHUNK], units[first : first + _CHUNK])
                for index, (seconds, x) in enumerate(rows, first):
                    source = f"{path}: recording {index}"
                    if np.ndim(x) != 1 or np.shape(seconds) != np.shape(x):
                        raise ValueError(
                            f"{source} has {np.size(seconds):,} times and {np.size(x):,} units, "
                            "but needs a row of each, with one entry for every event."
                        )
                    yield source, {"t": microseconds(seconds, "s", source), "x": x}


def read_h5(
    paths: Sequence[Path],
    *,
    bins: int = BINS,
    start: float | str = 0.0,
    duration: float | None = None,
    sensor_size: Sequence[int] = (700, 1, 1),
    group: str | None = None,
) -> Data:
    """One file, or one for each split."""
    every, source = partial(h5_recordings, paths), paths[0]
    samples = events.read(every, source, sensor_size, bins, duration, start, _SHD_SECONDS)
    labels, keys, subjects = [], set(), []
    for path in paths:
        with _opened(path) as file:
            labels.append(_array(file, "labels", path)[()])
            if group is not None:
                subjects += list(_array(file, group if group in file else f"extra/{group}", path))
            if "extra/keys" in file:
                keys.add(tuple(map(label_text, file["extra/keys"][()])))
    if len(keys) > 1:
        raise ValueError(f"{source} and {paths[-1].name} name different classes in 'extra/keys'.")
    numbers, names = number_classes(*labels, source=source, names=keys.pop() if keys else ())
    return labelled(samples, numbers, names, window=samples.window, subjects=subjects or None)
