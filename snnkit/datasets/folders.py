"""Find the files of a data set in folders as people keep them."""

from __future__ import annotations

import re
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any, Callable, Collection, Iterable, Iterator, Sequence, Union

from snnkit.datasets.common import notify, option, quoted, sort_key
from snnkit.datasets.containers import Data, Samples
from snnkit.datasets.labels import labelled, number_classes

Group = Union[str, Callable[[Path], object], None]  # how to tell a file's subject

_SYSTEM = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "__pycache__", "icon\r", "@eadir"}
_NOTES = (
    "", ".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml", ".log", ".pdf", ".html",
    ".py", ".ipynb",
)  # fmt: skip
SPLIT_NAMES = (
    ("train", "training"),
    ("test", "testing", "eval", "evaluation", "holdout"),
    ("val", "valid", "validation", "dev", "devel", "development"),
)
_LISTS = ("testing_list.txt", "validation_list.txt")  # as Speech Commands names its splits
_NOISE = "_background_noise_"  # and a folder of its own that is no class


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
    """The files under `paths` that have one of these suffixes, unless too many have not."""
    found = [file for path in paths for file in walk(path)]
    files = [file for file in found if file.suffix.lower() in suffixes]
    if others := [file for file in found if file.suffix.lower() not in suffixes]:
        # A file that is named after a sample, such as 1.xmp or 1.jpg.bak, only describes it.
        stems = {*files, *(file.with_suffix("") for file in files)}
        unread = [
            file.name
            for file in others
            if file.suffix.lower() not in _NOTES and file.with_suffix("") not in stems
        ]
        if len(unread) > max(1, len(files) / 20):
            raise ValueError(
                f"{source} holds {len(unread):,} files that would be left out: {quoted(unread, 3)}."
                f" Convert them to the kind of the rest ({', '.join(suffixes)}), or move them away."
            )
        notify(f"{source}: passed over {quoted([f.name for f in others], 3)}, of another kind.")
    return files


def commonest(paths: Iterable[Path], kinds: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """Which of these groups of suffixes most files under `paths` have; or () if none has any."""
    found = Counter(file.suffix.lower() for path in paths for file in walk(path))
    return max([(), *kinds], key=lambda suffixes: sum(found[s] for s in suffixes))


def named_splits(paths: Sequence[Path]) -> list[Path]:
    """Those called train, test and validation, as "Train" or "shd_test.h5" are, in that order.

    There are none without the first. If there is no test split, validation takes its place.
    """
    roles: list[list[Path]] = []
    for words in SPLIT_NAMES:
        named = [p for p in paths if set(re.split("[^a-z]+", p.name.lower())) & set(words)]
        exact = [p for p in named if p.name.lower().partition(".")[0] in words]
        roles.append([p for p in exact or named if not any(p in role for role in roles)])
    if not roles[0]:
        return []
    for named in roles:
        if len(named) > 1:
            raise ValueError(
                f"{named[0].parent} holds {quoted(p.name for p in named)}, and only one of them "
                "can be the split of that name. Move the others away."
            )
    if roles[2] and not roles[1]:
        notify(f"{roles[2][0]} serves as the test split.")
    return [path for role in roles for path in role]


def read(
    folder: Path,
    suffixes: Collection[str],
    read_files: Callable[..., tuple[Samples, dict[str, Any]]],
    only: Collection[str] = (),
    *,
    group: Group = None,
    **options: Any,
) -> Data:
    """`<class>/<file>`, or `train/` and `test/` of those. `only` narrows the `suffixes`."""
    parts = [
        [(file, name) for file, name in part if file.suffix.lower() in (only or suffixes)]
        for part in _parts(folder, suffixes)
    ]
    files = [file for file, _ in chain(*parts)]
    subjects = [_subject(file, name, group) for file, name in chain(*parts)]
    labels, names = number_classes(*([name for _, name in part] for part in parts), source=folder)
    samples, layout = read_files(files, folder, **options)
    return labelled(samples, labels, names, files=files, subjects=subjects, **layout)


def _subject(file: Path, label: str, group: Group) -> object:
    if group is None:  # 1.wav and 1.mp3 are one recording
        return file.with_suffix("")
    if callable(group):
        return group(file)
    if group == "folder" and file.parent.name != label:
        return file.parent.name
    try:
        found = re.search(group, file.name) if group != "folder" else None
    except (re.error, TypeError) as error:
        raise ValueError(f"group={group!r} is not a regular expression: {error}.") from None
    if not found or not found[0]:
        raise ValueError(
            f"group={group!r} finds no subject for {file}. For files, {option('group')} is "
            "'folder' for <class>/<subject>/<file>, a pattern such as '^[^_]+' for the start of "
            "ann_1.wav, or a function of the path."
        )
    return found[1 if found.re.groups else 0]


def _parts(folder: Path, suffixes: Collection[str]) -> list[list[tuple[Path, str]]]:
    """(file, class) pairs, for each split that the folder has."""

    def with_samples(parent: Path) -> list[Path]:
        inner = [path for path in entries(parent) if path.is_dir()]
        return [p for p in inner if any(f.suffix.lower() in suffixes for f in walk(p))]

    inner = with_samples(folder)
    nested = [path for path in inner if with_samples(path)]
    if len(inner) == 1 and nested:
        return _parts(inner[0], suffixes)  # unpacking an archive often adds a level
    # A folder called "train" may also be a class, like "bus" and "car".
    only_splits = all(path.name.lower() in chain(*SPLIT_NAMES) for path in inner)
    splits = named_splits(inner) if nested or only_splits else []
    others = [path for path in inner if path not in splits]
    if not splits or (others and splits[0] not in nested):
        return _listed(folder, _classes(folder, suffixes))
    if len(splits) == 1 and all(path in nested for path in others):
        notify(f"{splits[0]} is taken as a class, like {quoted(p.name for p in others)}.")
        return [_classes(folder, suffixes)]
    if len(splits) == 1 or any(path in nested for path in others):
        raise ValueError(
            f"{folder} holds {quoted(p.name for p in others)} beside {splits[0].name!r}, so it is "
            "unclear whether these are splits or classes. Splits are called train, test and val, "
            "and each has a folder for each class. Rename the others, or move them away."
        )
    for path in [*others, *splits[1:]]:
        if path not in nested and splits[0] in nested:
            notify(f"{path} has no folders for classes, so it is passed over.")
    return [_classes(path, suffixes) for path in splits if path in nested or path == splits[0]]


def _classes(folder: Path, suffixes: Collection[str]) -> list[tuple[Path, str]]:
    classes = [path for path in entries(folder) if path.is_dir()]
    loose = [p.name for p in entries(folder) if p.suffix.lower() in suffixes and p.is_file()]
    files = files_in([path for path in classes if path.name != _NOISE], suffixes, folder)
    labels = [file.parts[len(folder.parts)] for file in files]
    if not files:
        raise ValueError(
            f"{folder} has no samples in folders named after their classes. Make one folder for "
            "each class, such as cat/ and dog/, and put its files there."
        )
    if loose:
        notify(f"{folder}: passed over {quoted(loose, 3)}, in no class's folder.")
    if empty := sorted({path.name for path in classes} - set(labels)):
        notify(f"{folder}: passed over the folders {quoted(empty)}, which hold no class's samples.")
    return list(zip(files, labels))


def _listed(folder: Path, pairs: list[tuple[Path, str]]) -> list[list[tuple[Path, str]]]:
    """Divide the files as the lists beside them say, if there are any."""
    parts = []
    for path in (folder / name for name in _LISTS if (folder / name).is_file()):
        lines = path.read_text("utf-8-sig", "replace").replace("\\", "/").splitlines()
        listed = {folder / line.strip() for line in lines}
        parts.append([pair for pair in pairs if pair[0] in listed])
        pairs = [pair for pair in pairs if pair[0] not in listed]
        if not parts[-1] or not pairs:
            raise ValueError(
                f"{path} must list some but not all of the files in {folder}, one a line, as "
                "<class>/<file>. Correct it, or move it away."
            )
    return [pairs, *parts]
