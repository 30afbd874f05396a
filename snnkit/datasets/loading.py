"""Load a data set: pick the reader for its name or path, and see that it has a test split."""

from __future__ import annotations

import dataclasses
import inspect
import os
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

import numpy as np

from snnkit import _checks
from snnkit._random import derive
from snnkit.datasets import (
    arrays,
    cifar,
    folders,
    idx,
    images,
    nmnist,
    public,
    shd,
    sounds,
    tabular,
)
from snnkit.datasets.common import notify, option, quoted
from snnkit.datasets.containers import Data

_TEST_SHARE = 0.2
_READ_FILES: dict[tuple[str, ...], Callable[..., Data]] = {
    arrays.SUFFIXES: arrays.read,
    tabular.SUFFIXES: tabular.read,
    shd.SUFFIXES: shd.read,
}
_READ_FOLDER: dict[tuple[str, ...], Callable[..., Data]] = {
    images.SUFFIXES: images.read,
    nmnist.SUFFIXES: nmnist.read,
    sounds.SUFFIXES: sounds.read,
}
_KINDS = (
    "snnkit reads .npz files, tables (.csv, .tsv, .txt), folders of images or sounds (.wav, "
    ".flac, .ogg, .mp3) by class, recordings in N-MNIST's layout or SHD's (.h5), and the files of "
    "MNIST and of CIFAR-10's binary version. It never reads pickles, such as .pkl, .pt and "
    "CIFAR-10's Python version. Save a spreadsheet as CSV, and unpack an archive."
)


def load(
    name_or_path: str | os.PathLike[str] = "digits",
    root: str | os.PathLike[str] | None = None,
    *,
    label: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = (),
    decimal: str | None = None,
    regression: bool = False,
    temporal: bool | None = None,
    image_size: int | Sequence[int] | None = None,
    bins: int | None = None,
    start: float | str | None = None,
    duration: float | None = None,
    sensor_size: Sequence[int] | None = None,
    bands: int | None = None,
    hop: float | None = None,
    highest: float | None = None,
    test_speaker: str | None = None,
    test_share: float = _TEST_SHARE,
    seed: int = 0,
) -> Data:
    """Load a public data set by its name, or your own from a file or folder (`docs/data.md`).

    "digits" (a sample of MNIST) and "vowels" ship with snnkit, and "yin-yang" and "cues" are
    generated. "mnist", "fashion-mnist", "cifar10", "nmnist", "shd", "fsdd" and "qtdb" are looked
    for in `root`, which defaults to `$DATASETS_DIR` or else the user's cache folder, and
    downloaded if absent.

    Args:
        label: the column or array to predict; for a table and `regression`, one or several.
        ignore: columns of a table that are not inputs.
        decimal: "." or ",", for a table whose numbers could be read either way.
        regression: labels are real values, not classes.
        temporal: the arrays of an .npz file are sequences `[N, T, ...]`.
        image_size: a side, or (height, width), to resize images to.
        bins, start, duration: count events in `bins` time steps (100) from `start` (0; or
            "first" event) for `duration` seconds (0.34 for N-MNIST's layout and 1.4 for SHD's).
        sensor_size: (width, height, polarities), for recordings from another sensor.
        bands, hop, highest: hear sound in `bands` bands (32) up to `highest` hertz (4,000), with
            a step every `hop` seconds (0.01). See `encode.spectrogram`.
        test_speaker: test on this speaker of "fsdd", and train on the others.
        test_share, seed: how to make a stratified test split, if the data has none.

    >>> images, labels = load("digits").train[:128]
    >>> images.shape
    torch.Size([128, 1, 28, 28])
    """
    if not isinstance(name_or_path, (str, os.PathLike)):
        raise TypeError(f"Expected a data set's name or path, got {name_or_path!r}.")
    if _checks.positive("test_share", test_share) >= 1:
        raise ValueError(f"test_share must lie between 0 and 1, such as 0.2, got {test_share}.")
    seed = _checks.whole_number("seed", seed, least=0)
    options = {
        "label": label, "ignore": ignore or None, "decimal": decimal,
        "regression": regression or None, "temporal": temporal, "image_size": image_size,
        "bins": bins, "start": start, "duration": duration, "sensor_size": sensor_size,
        "bands": bands, "hop": hop, "highest": highest, "test_speaker": test_speaker,
    }  # fmt: skip
    options = {key: value for key, value in options.items() if value is not None}

    folder = None if root is None else Path(root).expanduser()
    name = public.recognise(name_or_path) if isinstance(name_or_path, str) else None
    source = name or (folder or Path()) / Path(name_or_path).expanduser()
    read = _reader_at(source) if isinstance(source, Path) else public.reader(source, folder)
    parameters = inspect.signature(read).parameters.values()
    known = [p.name for p in parameters if p.kind == p.KEYWORD_ONLY]
    for key in options:
        if key not in known:
            takes = f"Its options are {', '.join(known)}." if known else "It has no options."
            raise ValueError(f"{option(key)} does not apply to {source}. {takes}")
    data = read(**options)

    if data.classes < 2 and not data.regression:
        raise ValueError(
            f"{source} has the one class {quoted(data.class_names)}, but telling classes apart "
            "takes at least two."
        )
    if data.test is None:
        data = _split(data, test_share, seed, source)
    elif test_share != _TEST_SHARE:
        notify(f"{source} has its own test split, so test_share is not used.")
    if not data.regression:  # say which classes cannot be learned, or cannot be scored
        for kind, samples in (("training", data.train), ("test", data.test)):
            counts = samples.labels.flatten().bincount(minlength=data.classes).tolist()
            if absent := [name for name, count in zip(data.class_names, counts) if not count]:
                notify(f"{source} has no {kind} sample of {quoted(absent)}.")
    return data


def _split(data: Data, share: float, seed: int, source: object) -> Data:
    """Move `share` of each class, at least one sample and never all, to the test set."""
    strata, manner = data.train.labels.numpy(), "stratified"
    if data.regression:  # in place of classes, up to ten bands of the first target
        ranks = strata[:, 0].argsort(kind="stable").argsort()
        strata = ranks * max(1, min(10, len(ranks) // 10)) // len(ranks)
    elif strata.ndim > 1:  # with a label for each step, a sample belongs to no one class
        strata, manner = np.zeros(len(strata), int), "at random"
    # RandomState's numbers are the same in every version of NumPy.
    order = np.random.RandomState(derive(seed, "test split") % 2**32).permutation(len(strata))
    order = order[strata[order].argsort(kind="stable")]
    held = np.zeros(len(strata), bool)
    for members in np.split(order, np.bincount(strata).cumsum()[:-1]):
        held[members[: min(max(round(share * len(members)), 1), len(members) - 1)]] = True
    if not held.any():
        raise ValueError(
            f"{source} has too few samples to hold any out for testing: {len(strata)}, with no "
            "two of one class. Add more."
        )
    train, test = (data.train.subset(np.flatnonzero(side)) for side in (~held, held))
    notify(
        f"{source} has no test split, so {len(test):,} of its {len(strata):,} samples are held "
        f"out for testing ({manner}, seed {seed})."
    )
    return dataclasses.replace(data, train=train, test=test)


def _reader_at(path: Path) -> Callable[..., Data]:
    if not path.exists():
        raise FileNotFoundError(
            f"{str(path)!r} is neither a data set's name nor an existing path. The names are "
            f"{', '.join(public.NAMES)}."
        )
    if path.is_dir():
        return _reader_in(path)
    if path.name == cifar.ARCHIVE:
        return partial(cifar.read, path.parent)
    for suffixes, read in _READ_FILES.items():
        if path.name.lower().endswith(suffixes):
            return partial(read, [path])
    raise ValueError(f"{path} is not a data set of a kind that can be read. {_KINDS}")


def _reader_in(folder: Path) -> Callable[..., Data]:
    for place in (folder, folder / "raw"):
        if not idx.missing(place):
            return partial(idx.read, place)
    for layout in public.LAYOUTS.values():
        if not layout.missing(folder):
            return partial(layout.read, folder)

    entries = folders.entries(folder)
    if kind := folders.commonest(filter(Path.is_dir, entries), _READ_FOLDER):
        return partial(_READ_FOLDER[kind], folder)
    for suffixes, read in _READ_FILES.items():
        files = [path for path in entries if path.name.lower().endswith(suffixes)]
        if splits := folders.train_and_test(files):
            return partial(read, splits)

    lacking = idx.missing(folder)
    if len(lacking) < len(idx.STEMS):
        raise FileNotFoundError(f"{folder} is in MNIST's layout, but lacks {', '.join(lacking)}.")
    holds = f"holds {quoted(path.name for path in entries)}" if entries else "is empty"
    raise FileNotFoundError(
        f"{folder} {holds}: no folders of samples by class, and no files called train and test. "
        f"Give the path of one file, or make a folder for each class. {_KINDS}"
    )
