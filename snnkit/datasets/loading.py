"""Load a data set, or inputs without labels: pick the reader for a name or a path."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from snnkit import _checks
from snnkit.datasets import arrays, event_files, events, folders, images, public, sounds, tabular
from snnkit.datasets.array_files import NPY, read_arrays, stacked
from snnkit.datasets.common import notify, option, quoted
from snnkit.datasets.containers import Data, Inputs
from snnkit.datasets.origins import Reader, Source, front_end, kind_of, parameters

_TEST_SHARE = 0.2
_MANY_IN_A_FILE: dict[tuple[str, ...], Reader] = {
    arrays.SUFFIXES: arrays.read,
    tabular.SUFFIXES: tabular.read,
    event_files.H5: event_files.read_h5,
}
_ONE_IN_A_FILE: dict[tuple[str, ...], Callable] = {
    images.SUFFIXES: images.read,
    event_files.BIN: event_files.read_bin,
    sounds.SUFFIXES: sounds.read,
    NPY: arrays.read_samples,
}
_HOLDS = {  # in the words of `kind_of`
    tabular.SUFFIXES: "a table",
    images.SUFFIXES: "images",
    sounds.SUFFIXES: "sound",
    **dict.fromkeys((event_files.H5, event_files.BIN), "event recordings"),
}
_KINDS = (
    "snnkit reads .npz and .mat files, tables (.csv, .tsv, .txt), folders of .npy files, folders "
    "of images or sounds by class, recordings in N-MNIST's layout or SHD's (.h5), and the files of "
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
    group: folders.Group = None,
    test_share: float = _TEST_SHARE,
    seed: int | None = None,
) -> Data:
    """Load a public data set by its name, or your own from a file or folder (`docs/data.md`).

    "digits" (a sample of MNIST) and "vowels" ship with snnkit, and "yin-yang" and "cues" are
    generated. "mnist", "fashion-mnist", "cifar10", "nmnist", "shd", "fsdd" and "qtdb" are looked
    for in `root`, which defaults to `$DATASETS_DIR` or else the user's cache folder, and
    downloaded if absent.

    Args:
        label: the column or array to predict; for a table and `regression`, one or several.
        ignore: columns of a table, or arrays, to leave out.
        decimal: "." or ",", for a table whose numbers could be read either way.
        regression: labels are real values, not classes.
        temporal: arrays are sequences `[N, T, ...]`, or each row of a table is a series.
        image_size: a side, or (height, width), to resize images to.
        bins, start, duration: count events in `bins` time steps (100) from `start` (0; or
            "first" event) for `duration` seconds. By default that is 0.34 for N-MNIST's layout
            and 1.4 for SHD's, or as long as the longest recording if that is more.
        sensor_size: (width, height, polarities), for recordings from another sensor.
        bands, hop, highest: hear sound in `bands` bands (32) up to `highest` hertz (4,000), with
            a step every `hop` seconds (0.01). See `encode.spectrogram`.
        test_speaker: test on this speaker of "fsdd", and train on the others.
        group: what tells a sample's subject, whose samples then stay on one side of the split.
            It names a column or an array. For files it is "folder", a regular expression to find
            in each name, or a function of the path. Copies of a sample always stay together.
        test_share, seed: how to make a stratified test split, if the data has none. The seed is
            0 by default. A trained network is scored on its own split, whatever these are.

    >>> images, labels = load("digits").train[:128]
    >>> images.shape
    torch.Size([128, 1, 28, 28])
    """
    if not isinstance(name_or_path, (str, os.PathLike)):
        raise TypeError(f"Expected a data set's name or path, got {name_or_path!r}.")
    if _checks.positive("test_share", test_share) >= 1:
        raise ValueError(f"test_share must lie between 0 and 1, such as 0.2, got {test_share}.")
    seed = None if seed is None else _checks.whole_number("seed", seed, least=0)
    options = {
        "label": label, "ignore": ignore or None, "decimal": decimal,
        "regression": regression or None, "temporal": temporal, "image_size": image_size,
        "bins": bins, "start": start, "duration": duration, "sensor_size": sensor_size,
        "bands": bands, "hop": hop, "highest": highest, "test_speaker": test_speaker,
        "group": group,
    }  # fmt: skip
    options = {key: value for key, value in options.items() if value is not None}

    folder = None if root is None else Path(root).expanduser()
    name = public.recognise(name_or_path) if isinstance(name_or_path, str) else None
    path = (folder or Path()) / Path(name_or_path).expanduser()
    source = name or str(path)
    if name and root is None and path.exists():
        notify(f"{name!r} is the data set of that name. For your own, write './{name_or_path}'.")
    read = public.reader(name, folder) if name else _reader_at(path)
    known = [p.name for p in parameters(read).values() if p.kind == p.KEYWORD_ONLY]
    for key in options:
        if key not in known:
            takes = f"Its options are {', '.join(known)}." if known else "It has no options."
            raise ValueError(f"{option(key)} does not apply to {source}. {takes}")
    find = partial(public.reader, name, folder) if name else partial(_reader_at, path.absolute())
    published = name is not None and group is None
    call = Source(source, find, list(parameters(read)), options, test_share, seed, published)
    data, origin = call.read(read)

    if data.classes < 2 and not data.regression:
        raise ValueError(
            f"{source} has the one class {quoted(data.class_names)}, but telling classes apart "
            "takes at least two."
        )
    if origin.own_split and test_share != _TEST_SHARE:
        notify(f"{source} has its own test split, so test_share is not used.")
    data = origin.divide(data, origin.sides if origin.own_split else origin.first_split(data))
    _note_flaws(data, source)
    return data


def _note_flaws(data: Data, source: str) -> None:
    """Say which samples and classes cannot be scored, and which classes cannot be learned."""
    groups = data.test.origin.groups
    if groups is not None and (shared := np.isin(groups, data.train.origin.groups).sum()):
        notify(
            f"{source}: {shared:,} of {len(groups):,} test samples have a copy or one of their "
            "group in the training set, so evaluate will not score them."
        )
    if not data.regression:
        for kind, samples in (("training", data.train), ("test", data.test)):
            counts = samples.labels.flatten().bincount(minlength=data.classes).tolist()
            if absent := [name for name, count in zip(data.class_names, counts) if not count]:
                notify(f"{source} has no {kind} sample of {quoted(absent)}.")


def _reader_at(path: Path) -> Reader:
    if not path.exists():
        raise FileNotFoundError(
            f"{str(path)!r} is neither a data set's name nor an existing path. The names are "
            f"{', '.join(public.NAMES)}."
        )
    if path.is_dir():
        return _reader_in(path)
    if path.name == public.CIFAR_ARCHIVE:
        return partial(public.SOURCES["cifar10"].read, [path])
    for suffixes, read in _MANY_IN_A_FILE.items():
        if path.name.lower().endswith(suffixes):
            return partial(read, [path])
    raise ValueError(f"{path} is not a data set of a kind that can be read. {_KINDS}")


def _reader_in(folder: Path) -> Reader:
    entries = folders.entries(folder)
    kind = folders.commonest(filter(Path.is_dir, entries), _ONE_IN_A_FILE)
    for name, source in public.SOURCES.items():
        for paths in (source.paths(folder), source.paths(folder / "raw")):
            # Anyone's data may be in train.zip and test.zip, or in folders of those names.
            is_own = kind not in ((), event_files.BIN) or all(map(Path.is_dir, paths))
            if all(map(Path.exists, paths)) and not (name == "nmnist" and is_own):
                return partial(source.read, paths)

    if kind and kind != NPY:
        return partial(folders.read, folder, kind, _ONE_IN_A_FILE[kind])
    for suffixes, read in _MANY_IN_A_FILE.items():
        files = [path for path in entries if path.name.lower().endswith(suffixes)]
        if splits := folders.named_splits(files):
            if others := [path.name for path in files if path not in splits]:
                notify(f"{folder}: passed over {quoted(others, 3)}, named after no split.")
            return partial(read, splits)
    if arrays.holds_named_arrays(folder):
        return partial(arrays.read, [folder])
    if kind:
        return partial(folders.read, folder, NPY, arrays.read_samples)

    lacking = public.SOURCES["mnist"].missing(folder)
    if len(lacking) < 4:
        raise FileNotFoundError(f"{folder} is in MNIST's layout, but lacks {', '.join(lacking)}.")
    holds = f"holds {quoted(path.name for path in entries)}" if entries else "is empty"
    raise FileNotFoundError(
        f"{folder} {holds}: no folders of samples by class, and no files called train and test. "
        f"Give the path of one file, or make a folder for each class. {_KINDS}"
    )


def load_inputs(
    path: str | os.PathLike[str],
    layout: dict[str, Any] | None = None,
    *,
    decimal: str | None = None,
) -> Inputs:
    """Read inputs that need no labels, to match the data set whose `.layout` is given.

    `path` is a table, an .npz, .npy, .mat or .h5 file, or one image, sound or recording or a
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
    name, options = "" if path.is_dir() else path.name.lower(), front_end(layout)
    kind = next((suffixes for suffixes in _MANY_IN_A_FILE if name.endswith(suffixes)), None)
    kind = kind or folders.commonest([path], _ONE_IN_A_FILE)
    if not kind:
        raise ValueError(f"{path} holds no inputs of a kind that can be read. {_KINDS}")
    has_images = "channels" in options and layout.get("pixels", True)
    trained = kind_of(layout) or ("images" if has_images else "arrays")
    if _HOLDS.get(kind, trained) != trained:
        raise ValueError(
            f"{path} holds {_HOLDS[kind]}, but the training data was {trained}. Give "
            "inputs of the same kind as in training, or arrays in an .npz file."
        )
    if kind == tabular.SUFFIXES:
        return tabular.read_inputs(path, layout, decimal)
    if decimal is not None:
        raise ValueError(f"{option('decimal')} applies to tables only, and {path} is not one.")
    if name.endswith((*arrays.SUFFIXES, *NPY)) or arrays.holds_named_arrays(path):
        return Inputs(arrays.read_inputs(read_arrays(path), path, layout))
    if kind == event_files.H5:
        options = {**layout["window"], "time_unit": None}  # the reader gives microseconds
        return Inputs(events.read(partial(event_files.h5_recordings, [path]), path, **options))

    files, read = folders.files_in([path], kind, path), _ONE_IN_A_FILE[kind]
    names = [file.relative_to(path if path.is_dir() else path.parent).as_posix() for file in files]
    if kind == NPY:
        return Inputs(arrays.read_inputs(stacked(files, path), path, layout), names)
    options = {key: value for key, value in options.items() if key in parameters(read)}
    return Inputs(read(files, path, **options)[0], names)
