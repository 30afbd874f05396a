"""Find a public data set on the disk by its name, or download it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from snnkit.datasets import cifar, download, hdf5, idx, nmnist, shd
from snnkit.datasets.common import name_key

NAMES = ("digits", *download.SOURCES)
_READERS: dict[str, Any] = {"cifar10": cifar, "nmnist": nmnist, "shd": shd}


def recognise(text: str) -> str | None:
    """The data set that `text` names, however it is spelled: "N-MNIST" is "nmnist"."""
    return next((name for name in NAMES if name_key(name) == name_key(text)), None)


def obtain(name: str, root: Path) -> Path:
    """The folder that holds all of this data set's files."""
    if name == "shd":
        hdf5.package()  # before the download, not after it
    # Subfolders may be spelled as torchvision and Tonic spell them: FashionMNIST/raw, NMNIST.
    named = [path for path in sorted(root.glob("*")) if name_key(path.name) == name_key(name)]
    places = [*named, *(folder / "raw" for folder in named), root]
    reader = _READERS.get(name, idx)
    found = [place for place in places if not reader.missing(place)]
    if reader is idx:
        others = [place for place in found if idx.identify(place) not in (name, None)]
        if root / name in others:
            raise ValueError(
                f"{root / name} should hold {name}, but holds {idx.identify(root / name)}, whose "
                "files have the same names. Move them to a folder of their own."
            )
        found = [place for place in found if place not in others]
    if found:
        return found[0]
    download.fetch(name, reader.missing(root / name), root / name)
    return root / name
