"""Read the files of the public data sets, unpacked or straight from their archives.

Each reader gets the paths of the files that `public.SOURCES` lists, in that order.
"""

from __future__ import annotations

import gzip
import io
import math
import re
import tarfile
import zipfile
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from snnkit.datasets import event_files, events, folders, sounds
from snnkit.datasets.array_files import read_arrays
from snnkit.datasets.common import check_size, option, parsing, quoted, sort_key
from snnkit.datasets.containers import Data, Samples, make_data
from snnkit.datasets.events import BINS, Named
from snnkit.datasets.labels import labelled, number_classes

CIFAR_CLASSES = (
    "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
)  # fmt: skip
_FASHION_CLASSES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip
_HEARTBEAT_PARTS = ("P", "PQ", "QR", "RS", "ST", "TP")
# The two data sets share their file names, so their first training labels tell them apart.
_FIRST_LABELS = {(5, 0, 4, 1, 9, 2, 1, 3): "mnist", (9, 0, 0, 3, 0, 2, 7, 2): "fashion-mnist"}
_FSDD_NAME = re.compile(r"[0-9]_(?P<speaker>.+)_(?P<take>[0-9]+)\.wav")
_REMEDY = "Replace it, or delete it to download it again."


def _files(path: Path, pattern: str) -> Iterator[tuple[Path, bytes]]:
    """Each file that matches `pattern` in a folder, a .zip or a .tar.gz, with its content."""

    def is_wanted(name: str, size: int) -> bool:
        check_size(size, path)
        inner = Path(name.lower())
        return inner.match(pattern) and not any(map(folders.is_system_file, inner.parts))

    if path.is_dir():
        files = (file for file in folders.walk(path) if is_wanted(file.name, file.stat().st_size))
        yield from ((file, file.read_bytes()) for file in files)
    elif path.suffix == ".zip":
        with parsing(path, "a zip archive"), zipfile.ZipFile(path) as archive:
            for name in sorted(archive.namelist(), key=sort_key):
                if is_wanted(name, archive.getinfo(name).file_size):
                    yield path / name, archive.read(name)
    else:
        with parsing(path, "a .tar.gz archive"), gzip.open(path) as stream:
            tar = tarfile.TarFile(fileobj=stream)
            for it in tar:
                if is_wanted(it.name, it.offset + it.size) and (file := tar.extractfile(it)):
                    yield path / it.name, file.read()
            stream.read(2**20)  # gzip checks its sum only at the very end


def _idx_array(path: Path, axes: int) -> Tensor:
    with parsing(path, "an IDX file"), path.open("rb") as file:
        # Browsers unpack a download but keep its name, so the suffix does not tell.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        header = stream.read(4 + 4 * axes)
        if len(header) < 4 + 4 * axes or header[:4] != bytes([0, 0, 8, axes]):
            kind = "labels" if axes == 1 else "images"
            raise ValueError(f"{path} is not an IDX file of {kind}: it has {header!r}. {_REMEDY}")
        shape = np.frombuffer(header[4:], ">u4").tolist()
        size = math.prod(shape)
        check_size(size, path, "Its header may be damaged.")
        body = bytearray(stream.read(size + 1))
    if len(body) != size or size == 0:
        held = "more" if len(body) > size else f"{len(body):,} bytes"
        raise ValueError(f"{path} promises {size:,} bytes, as {shape}, but holds {held}. {_REMEDY}")
    return torch.from_numpy(np.frombuffer(body, np.uint8).reshape(shape))


def idx_name(paths: Sequence[Path]) -> str | None:
    """Whether these IDX files are "mnist" or "fashion-mnist"; None for anything else."""
    return _FIRST_LABELS.get(tuple(_idx_array(paths[1], axes=1)[:8].tolist()))


def idx(paths: Sequence[Path]) -> Data:
    """MNIST's format: the training images and their labels, and then those for testing."""
    name, parts = idx_name(paths), []
    for images_path, labels_path in (paths[:2], paths[2:]):
        images, labels = _idx_array(images_path, axes=3), _idx_array(labels_path, axes=1)
        if len(images) != len(labels):
            raise ValueError(
                f"{images_path} has {len(images):,} images, but {labels_path.name} has "
                f"{len(labels):,} labels. Take both files from the same data set."
            )
        if name and labels.max() > 9:
            raise ValueError(f"{labels_path} has the label {labels.max()}, not 0 to 9. {_REMEDY}")
        parts.append(Samples(images.unsqueeze(1), labels.long()))
    if parts[0].sample_shape != parts[1].sample_shape:
        raise ValueError(
            f"{paths[0]} has images of {parts[0].sample_shape[1:]}, but {paths[2].name} has "
            f"{parts[1].sample_shape[1:]}. Take both files from the same data set."
        )
    classes = 10 if name else 1 + max(int(part.labels.max()) for part in parts)
    names = _FASHION_CLASSES if name == "fashion-mnist" else [str(n) for n in range(classes)]
    return make_data(parts, names, pixels=True)


def cifar10(paths: Sequence[Path]) -> Data:
    """The binary version, in which a record is a label's byte and then the image."""
    found = {file.name: content for file, content in _files(paths[0], "*_batch*.bin")}
    batches, size = [], 1 + 3 * 32 * 32
    for name in (*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"):
        content = found.get(name, b"")
        if not content or len(content) % size or max(content[::size]) > 9:
            raise ValueError(
                f"{paths[0]}: {name} holds {len(content):,} bytes, but must be records of {size:,} "
                f"bytes that each start with a label from 0 to 9. {_REMEDY}"
            )
        batches.append(np.frombuffer(content, np.uint8).reshape(-1, size))
    splits = [torch.from_numpy(np.concatenate(part)) for part in (batches[:5], batches[5:])]
    parts = [Samples(split[:, 1:].reshape(-1, 3, 32, 32), split[:, 0].long()) for split in splits]
    return make_data(parts, CIFAR_CLASSES, pixels=True)


def nmnist(
    paths: Sequence[Path],
    *,
    bins: int = BINS,
    start: float | str = 0.0,
    duration: float | None = None,
    sensor_size: Sequence[int] = event_files.NMNIST_SENSOR,
) -> Data:
    """The recordings for training and for testing. Each one's folder is its class."""
    classes: list[dict[Path, str]] = [{} for _ in paths]

    def every() -> Iterator[Named]:
        for path, found in zip(paths, classes):
            for file, content in _files(path, "*.bin"):
                found[file] = file.parent.name
                yield file, event_files.decode_bin(content, file)
            if not found or any(file.parent == path for file in found):
                raise ValueError(f"{path} has no recordings in folders by class, like 0/1.bin.")

    source, least = paths[0].parent, event_files.NMNIST_SECONDS
    samples = events.read(every, source, sensor_size, bins, duration, start, least=least)
    numbers, names = number_classes(*([*found.values()] for found in classes), source=source)
    return labelled(samples, numbers, names, window=samples.window)


def _decode_pcm(content: bytes, source: object) -> tuple[np.ndarray, int]:
    """FSDD's files are all plain WAV, and so short that starting FFmpeg would double the time."""
    from scipy.io import wavfile

    with parsing(source, "a WAV file"):
        rate, sound = wavfile.read(io.BytesIO(content))
        return sound.reshape(len(sound), -1), rate


def fsdd(
    paths: Sequence[Path],
    *,
    test_speaker: str | None = None,
    bands: int = 32,
    hop: float = 0.01,
    highest: float = 4000,
) -> Data:
    """The test set is takes 0 to 4, as published, or all of one speaker's recordings."""
    path, settings = paths[0], sounds.checked(bands, hop, highest)
    contents = dict(_files(path, "*.wav" if path.is_dir() else "recordings/*.wav"))
    names = {file: _FSDD_NAME.fullmatch(file.name.lower()) for file in contents}
    train: list[Path] = []
    test: list[Path] = []
    for file in sorted(contents, key=lambda file: sort_key(file.name)):
        if (name := names[file]) is None:
            raise ValueError(
                f"{file} is not named DIGIT_SPEAKER_TAKE.wav, as 7_theo_32.wav is, so its label is "
                "unknown. Rename it, or remove it."
            )
        is_speaker = name["speaker"] == str(test_speaker).lower()
        is_test = int(name["take"]) < 5 if test_speaker is None else is_speaker
        (test if is_test else train).append(file)
    if test_speaker is not None and not test:
        speakers = quoted(sorted({name["speaker"] for name in names.values() if name}))
        raise ValueError(
            f"{option('test_speaker')} must be one of {speakers}, got {test_speaker!r}."
        )
    if not (train and test):
        raise ValueError(f"{path} lacks recordings for training or for testing. {_REMEDY}")
    files = [(file, contents[file]) for file in (*train, *test)]
    samples = sounds.spectrograms(files, settings, path, _decode_pcm)
    digits = [torch.tensor([int(file.name[0]) for file in part]) for part in (train, test)]
    return labelled(samples, digits, list("0123456789"), sound=settings, test_speaker=test_speaker)


def qtdb(paths: Sequence[Path]) -> Data:
    """Inputs `[N, T, 4]` of -1, 0 and 1, and for each step the part of the heartbeat, `[N, T]`."""
    parts = []
    for path in paths:
        arrays = read_arrays(path)
        with parsing(path, "a MATLAB file of heartbeats"):
            x, y = np.ascontiguousarray(arrays["x"], np.float32), arrays["y"]
            if x.ndim != 3 or y.shape != (*x.shape[:2], len(_HEARTBEAT_PARTS)):
                raise ValueError(f"x has the shape {x.shape}, and y {y.shape}")
        # A step without a label becomes class 0, as it does in the published scores.
        parts.append(Samples(x, np.ascontiguousarray(y.argmax(2), np.int64), temporal=True))
    return make_data(parts, _HEARTBEAT_PARTS)
