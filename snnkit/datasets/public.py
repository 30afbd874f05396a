"""Find a public data set on the disk by its name, or download it."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Callable

from snnkit import _files
from snnkit.datasets import cifar, download, hdf5, idx, nmnist, shd
from snnkit.datasets.common import name_key
from snnkit.datasets.containers import Data

NAMES = ("digits", *download.SOURCES)
LAYOUTS = {"cifar10": cifar, "shd": shd, "nmnist": nmnist}  # the others are IDX files


def recognise(text: str) -> str | None:
    """The data set that `text` names, however it is spelled: "N-MNIST" is "nmnist"."""
    return next((name for name in NAMES if name_key(name) == name_key(text)), None)


def default_root() -> Path:
    """Where data sets are kept unless `root` says otherwise."""
    import pooch

    return Path(os.environ.get("DATASETS_DIR") or pooch.os_cache("snnkit")).expanduser()


def reader(name: str, root: Path | None) -> Callable[..., Data]:
    """A function of the data set's options that reads it."""
    if name == "digits":
        return partial(idx.read, _files.shipped("data") / "digits", "mnist")
    folder = _locate(name, root or default_root())
    if name in LAYOUTS:
        return partial(LAYOUTS[name].read, shd.locate(folder) if name == "shd" else folder)
    return partial(idx.read, folder, name)


def _locate(name: str, root: Path) -> Path:
    """The folder that holds all of this data set's files."""
    if name == "shd":
        hdf5.package()  # before the download, not after it
    # Subfolders may be spelled as torchvision and Tonic spell them: FashionMNIST/raw, NMNIST.
    named = [path for path in sorted(root.glob("*")) if name_key(path.name) == name_key(name)]
    places = [*named, *(folder / "raw" for folder in named), root]
    layout = LAYOUTS.get(name, idx)
    found = [place for place in places if not layout.missing(place)]
    if layout is idx:
        others = [place for place in found if idx.identify(place) not in (name, None)]
        if root / name in others:
            raise ValueError(
                f"{root / name} should hold {name}, but holds {idx.identify(root / name)}, whose "
                "files have the same names. Move them to a folder of their own."
            )
        found = [place for place in found if place not in others]
    if found:
        return found[0]
    download.fetch(name, layout.missing(root / name), root / name)
    return root / name
