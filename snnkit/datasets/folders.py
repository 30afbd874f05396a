"""Find the files of a data set in folders and archives as people keep them."""

from __future__ import annotations

import gzip
import re
import tarfile
from collections import Counter
from pathlib import Path
from typing import Collection, Iterable, Iterator, Sequence

from snnkit.datasets.common import check_size, notify, parsing, quoted, sort_key

_SYSTEM = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "__pycache__", "icon\r", "@eadir"}
_SPLIT_NAMES = (("train", "training"), ("test", "testing"), ("val", "valid", "validation"))


def is_system_file(name: str) -> bool:
    """Whether an operating system or an editor left this file or folder behind."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM or ":Zone.Identifier" in name


def entries(folder: Path) -> list[Path]:
    """What a folder holds, without system files, in the same order on every system."""
    found = (path for path in folder.iterdir() if not is_system_file(path.name))
    return sorted(found, key=lambda path: sort_key(path.name))


def walk(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """A file itself, or every file under a folder. Links are followed, but not in circles."""
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        for entry in entries(path):
            yield from walk(entry, (*above, real))


def files_in(paths: Sequence[Path], suffixes: Collection[str], source: object) -> list[Path]:
    """The files under `paths` that have one of these suffixes. The others are reported."""
    found = [file for path in paths for file in walk(path)]
    others = [file.name for file in found if file.suffix.lower() not in suffixes]
    if others:
        notify(f"{source}: passed over {quoted(others, 3)}, of another kind than the rest.")
    return [file for file in found if file.suffix.lower() in suffixes]


def commonest(paths: Iterable[Path], kinds: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """Which of these groups of suffixes most files under `paths` have; or () if none has any."""
    found = Counter(file.suffix.lower() for path in paths for file in walk(path))
    return max([(), *kinds], key=lambda suffixes: sum(found[s] for s in suffixes))


def in_tar(path: Path, pattern: str) -> dict[str, bytes]:
    """The files of a .tar.gz archive that match `pattern`, by their names without folders."""
    found = {}
    with parsing(path, "a .tar.gz archive"), gzip.open(path) as stream:
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            for member in archive:
                check_size(member.offset + member.size, path)
                inner = Path(member.name)
                wanted = member.isfile() and inner.match(pattern) and not is_system_file(inner.name)
                if wanted and (file := archive.extractfile(member)):
                    found[inner.name] = file.read()
        stream.read(2**20)  # gzip checks its sum only at the very end
    return found


def train_and_test(paths: Sequence[Path]) -> list[Path]:
    """Those called train and test, as "Train" or "shd_test.h5" are: both, the first, or none."""
    roles = []
    for words in _SPLIT_NAMES:
        named = [p for p in paths if set(re.split("[^a-z]+", p.name.lower())) & set(words)]
        exact = [p for p in named if p.name.lower().partition(".")[0] in words]
        roles.append(exact or named)
    train, test, validation = roles
    for named in (train, test or validation):
        if train and len(named) > 1:
            raise ValueError(
                f"{named[0].parent} holds {quoted(p.name for p in named)}, and only one of them "
                "can be the split of that name. Move the others away."
            )
    if train and validation and validation != train:
        use = "is passed over" if test else "serves as the test split"
        notify(f"{validation[0]} {use}.")
    return [*train, *(test or validation)] if train else []


def by_class(folder: Path, suffixes: Collection[str]) -> list[tuple[list[Path], list[str]]]:
    """(files, their classes): once for `class/file`, or twice for `train/` and `test/` of those."""
    inner = [path for path in entries(folder) if path.is_dir()]
    splits = train_and_test(inner)
    # A folder called "train" that holds the files themselves is a class, like "car" and "bus".
    if splits and any(path.is_dir() for path in entries(splits[0])):
        if len(splits) == 2 and not any(path.is_dir() for path in entries(splits[1])):
            notify(f"{splits.pop()} has no folders for classes, so it is passed over.")
        return [_classes(split, suffixes) for split in splits]
    if len(inner) == 1 and any(path.is_dir() for path in entries(inner[0])):
        return by_class(inner[0], suffixes)  # unpacking an archive often adds a level
    return [_classes(folder, suffixes)]


def _classes(folder: Path, suffixes: Collection[str]) -> tuple[list[Path], list[str]]:
    classes = [path for path in entries(folder) if path.is_dir()]
    loose = [p.name for p in entries(folder) if p.suffix.lower() in suffixes and p.is_file()]
    files = files_in(classes, suffixes, folder)
    labels = [file.relative_to(folder).parts[0] for file in files]
    if not files:
        raise ValueError(
            f"{folder} has no samples in folders named after their classes. Make one folder for "
            "each class, such as cat/ and dog/, and put its files there."
        )
    if loose:
        notify(f"{folder}: passed over {quoted(loose, 3)}, in no class's folder.")
    filled = set(labels)
    empty = [path.name for path in classes if path.name not in filled]
    if empty:
        notify(f"{folder}: passed over the folders {quoted(empty)}, which hold no samples.")
    return files, labels
