"""Find a data set by its name or path."""

from __future__ import annotations

import os
import re
from pathlib import Path

from snnkit import _files
from snnkit.datasets import cifar, download, idx
from snnkit.datasets.containers import Data

NAMES = ("digits", *download.SOURCES)


def load(
    name_or_path: str | os.PathLike[str] = "digits", root: str | os.PathLike[str] | None = None
) -> Data:
    """Load "digits", "mnist", "fashion-mnist" or "cifar10", or a folder that holds one of them.

    "digits" is a sample of MNIST that ships with snnkit. The others are looked for in `root`,
    which defaults to `$DATASETS_DIR` or else the user's cache folder, and downloaded if absent.

    >>> images, labels = load("digits").train[:128]
    >>> images.shape
    torch.Size([128, 1, 28, 28])
    """
    if not isinstance(name_or_path, (str, os.PathLike)):
        raise TypeError(f"Expected a data set's name or path, got {name_or_path!r}.")
    spelled = _letters(name_or_path) if isinstance(name_or_path, str) else None
    name = next((name for name in NAMES if _letters(name) == spelled), None)
    if name == "digits":
        return idx.read(_files.shipped("data") / "digits", "mnist")
    if name is not None:
        return _by_name(name, default_root() if root is None else Path(root).expanduser())
    return _by_path(Path(root or "").expanduser() / Path(name_or_path).expanduser())


def _letters(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()


def default_root() -> Path:
    """Where data sets are kept unless `root` says otherwise."""
    import pooch

    return Path(os.environ.get("DATASETS_DIR") or pooch.os_cache("snnkit")).expanduser()


def _by_name(name: str, root: Path) -> Data:
    # Subfolders may be spelled as torchvision spells them: FashionMNIST/raw.
    named = [p for p in sorted(root.glob("*")) if _letters(p.name) == _letters(name)]
    places = [*named, *(folder / "raw" for folder in named), root]
    reader = cifar if name == "cifar10" else idx
    found = [place for place in places if not reader.missing(place)]
    if reader is idx:
        others = [place for place in found if idx.identify(place) not in (name, None)]
        if root / name in others:
            raise ValueError(
                f"{root / name} should hold {name}, but holds {idx.identify(root / name)}, whose "
                "files have the same names. Move them to a folder of their own."
            )
        found = [place for place in found if place not in others]
    if not found:
        download.fetch(name, reader.missing(root / name), root / name)
    folder = found[0] if found else root / name
    return cifar.read(folder) if name == "cifar10" else idx.read(folder, name)


def _by_path(path: Path) -> Data:
    if not path.exists():
        raise FileNotFoundError(
            f"{str(path)!r} is neither a data set's name nor an existing path. The names are "
            f"{', '.join(NAMES)}."
        )
    folder = path.parent if path.name == cifar.ARCHIVE else path
    for place in (folder, folder / "raw"):
        if not idx.missing(place):
            return idx.read(place)
    if not cifar.missing(folder):
        return cifar.read(folder)
    raise FileNotFoundError(
        f"{path} holds no data set that snnkit reads. For MNIST's layout it lacks "
        f"{', '.join(idx.missing(folder))}; for CIFAR-10 it lacks {cifar.ARCHIVE} or the six .bin "
        "files in it (the Python version is a pickle, and is not read)."
    )
