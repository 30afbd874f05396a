"""Find a public data set on the disk by its name, or download it."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple

from snnkit import _files
from snnkit.datasets import arrays, event_files, generated, published
from snnkit.datasets.common import name_key, require
from snnkit.datasets.containers import Data

CIFAR_ARCHIVE, _FSDD = "cifar-10-binary.tar.gz", "free-spoken-digit-dataset"


class Source(NamedTuple):
    """A data set's files: where to download them, how to find them, and how to read them."""

    read: Callable[..., Data]
    mirrors: tuple[str, ...]  # addresses in which {} stands for the file's name
    md5: dict[str, str]
    remote: dict[str, str] | None = None  # what the mirrors call each file, if not by its name
    folders: tuple[str, ...] = ()  # where its archive may be unpacked, if not under its own name
    holds: str = "*"  # a pattern of files that such a folder has

    def addresses(self, file: str) -> list[str]:
        return [mirror.format((self.remote or {}).get(file, file)) for mirror in self.mirrors]

    def paths(self, folder: Path) -> list[Path]:
        """Where each file is in `folder`, unpacked if it has been; or else where it belongs."""
        found = []
        for file in self.md5:
            stem = Path(file).stem
            # N-MNIST's authors write Train and Train.zip, and 7-Zip unpacks "-idx" as ".idx".
            names = (stem, stem.capitalize(), stem.replace("-idx", ".idx"), file.capitalize())
            places = [folder / name for name in self.folders or names]
            unpacked = (path for path in places if path.is_file() or any(path.glob(self.holds)))
            found.append(next(unpacked, folder / file))
        return found

    def missing(self, folder: Path) -> list[str]:
        return [path.name for path in self.paths(folder) if not path.exists()]


SOURCES = {
    "mnist": Source(
        published.idx,
        ("https://ossci-datasets.s3.amazonaws.com/mnist/{}", "http://yann.lecun.com/exdb/mnist/{}"),
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": Source(
        published.idx,
        ("http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/{}",),
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    "cifar10": Source(
        published.cifar10,
        ("https://www.cs.toronto.edu/~kriz/{}", "https://cave.cs.toronto.edu/kriz/{}"),
        {CIFAR_ARCHIVE: "c32a1d4ab5d03f1284b67883e8d87530"},
        folders=("cifar-10-batches-bin", "."),
        holds="test_batch.bin",
    ),
    "nmnist": Source(
        published.nmnist,
        ("https://data.mendeley.com/public-files/datasets/468j46mzdv/files/{}/file_downloaded",),
        {
            "train.zip": "20959b8e626244a1b502305a9e6e2031",
            "test.zip": "69ca8762b2fe404d9b9bad1103e97832",
        },
        {
            "train.zip": "39c25547-014b-4137-a934-9d29fa53c7a0",
            "test.zip": "05a4d654-7e03-4c15-bdfa-9bb2bcbea494",
        },
        holds="*/*.bin",
    ),
    "shd": Source(
        event_files.read_h5,
        ("https://zenkelab.org/datasets/{}",),
        {
            "shd_train.h5.zip": "f3252aeb598ac776c1b526422d90eecb",
            "shd_test.h5.zip": "1503a5064faa34311c398fb0a1ed0a6f",
        },
    ),
    "fsdd": Source(
        published.fsdd,
        ("https://github.com/Jakobovski/free-spoken-digit-dataset/archive/refs/tags/{}",),
        {f"{_FSDD}-1.0.10.tar.gz": "238e40e7c43b1337f11935286d9d8e34"},
        {f"{_FSDD}-1.0.10.tar.gz": "v1.0.10.tar.gz"},
        ("recordings", *(f"{_FSDD}{end}/recordings" for end in ("", "-1.0.10", "-master")), "."),
        holds="[0-9]_*_[0-9]*.wav",
    ),
    "qtdb": Source(
        published.qtdb,
        (
            "https://raw.githubusercontent.com/byin-cwi/Efficient-spiking-networks/"
            "bfd47cff62d26b0812bb2cc24c5f220245443a32/data/{}",
        ),
        {
            "QTDB_train.mat": "39790ebc28587c94a2245fae7475e6f2",
            "QTDB_test.mat": "4deb6d02f9dae171ad99f2b372926cc0",
        },
    ),
}
BUILT_IN: dict[str, Callable[..., Data]] = {
    "digits": lambda: published.idx(SOURCES["mnist"].paths(_files.shipped("data") / "digits")),
    "vowels": lambda: arrays.read([_files.shipped("data") / "vowels" / "vowels.npz"]),
    "yin-yang": generated.yin_yang,
    "cues": generated.cues,
}
NAMES = (*BUILT_IN, *SOURCES)


def recognise(text: str) -> str | None:
    """The data set that `text` names, however it is spelled: "N-MNIST" is "nmnist"."""
    return next((name for name in NAMES if name_key(name) == name_key(text)), None)


def default_root() -> Path:
    """Where data sets are kept unless `root` says otherwise."""
    import pooch

    return Path(os.environ.get("DATASETS_DIR") or pooch.os_cache("snnkit")).expanduser()


def reader(name: str, root: Path | None) -> Callable[..., Data]:
    """A function of the data set's options that reads it."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    source = SOURCES[name]
    return partial(source.read, source.paths(_locate(name, root or default_root())))


def _locate(name: str, root: Path) -> Path:
    """The folder that holds all of this data set's files."""
    if name == "shd":
        require("h5py")  # before the download, not after it
    # Subfolders may be spelled as torchvision and Tonic spell them: FashionMNIST/raw, NMNIST.
    named = [path for path in sorted(root.glob("*")) if name_key(path.name) == name_key(name)]
    source = SOURCES[name]
    for folder in (*named, *(folder / "raw" for folder in named), root):
        if not source.missing(folder):
            held = (
                published.idx_name(source.paths(folder)) if source.read is published.idx else name
            )
            if held in (name, None):
                return folder
            if folder == root / name:
                raise ValueError(
                    f"{folder} should hold {name}, but holds {held}, whose files have the same "
                    "names. Move them to a folder of their own."
                )
    _download(name, source.missing(root / name), root / name)
    return root / name


def _download(name: str, files: list[str], folder: Path) -> None:
    """Download `files` into `folder`. Each appears only once it is whole and its sum is right."""
    import pooch

    source = SOURCES[name]
    pooch.get_logger().setLevel("WARNING")
    for done, file in enumerate(files):
        faults = []
        for address in source.addresses(file):
            downloader = pooch.HTTPDownloader(progressbar=True, timeout=30)
            try:
                pooch.retrieve(address, f"md5:{source.md5[file]}", file, folder, None, downloader)
                break
            except ValueError:
                faults.append(f"{address} sent a file with the wrong checksum")
            except OSError as error:  # network errors are of this kind too
                cause = error.strerror if isinstance(error.strerror, str) else type(error).__name__
                if (response := getattr(error, "response", None)) is not None:
                    cause = f"HTTP status {response.status_code}"
                faults.append(f"{address} failed with {cause}")
        else:
            wanted = "".join(f"\n  {rest}: {source.addresses(rest)[0]}" for rest in files[done:])
            raise OSError(
                f"Could not download {name}: {'; '.join(faults)}.\n"
                f"Fetch these elsewhere and put them in {folder}:{wanted}\n"
                'To use another folder, pass root= or set DATASETS_DIR. The "digits" sample '
                "needs no download."
            )
