"""From labels as people write them to class numbers."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from itertools import accumulate
from typing import Any, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from snnkit.datasets.common import notify, option, quoted, sort_key
from snnkit.datasets.containers import Data, Samples, make_data

_WHOLE = re.compile(r"-?[0-9]{1,18}")
_NUMBER = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]+([eE][-+]?[0-9]+)?|,00?)?")
_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]+(?:[eE][-+]?[0-9]+)?")


def label_text(label: object) -> str:
    """A label's text, with its spaces and accents normalised. 3.0 is "3", but "03" stays."""
    if isinstance(label, bytes):
        label = label.decode("utf-8", "backslashreplace")
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    text = " ".join(unicodedata.normalize("NFC", str(label)).split())
    return text if text.isdigit() else _as_number(text)


def _as_number(text: str) -> str:
    """The shortest spelling of a whole number. Other text is unchanged."""
    if _NUMBER.fullmatch(text) and (value := float(text.replace(",", "."))).is_integer():
        return str(int(value))
    return text


def class_key(name: str) -> str:
    """What two spellings of one class share. In short codes (a, A, Aa) case carries meaning."""
    if len(name) <= 2 and name.lower() not in ("no", "ok"):
        return name
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def loose_key(label: object) -> str:
    """Like `class_key`, but "007" and "7" share it too."""
    return class_key(_as_number(label_text(label)))


def find_classes(labels: Iterable[str], names: Sequence[str]) -> dict[str, int | None]:
    """Each label's position in `names`, or None. Leading zeros count only where `names` need them.

    Spreadsheets drop those zeros, and so did release 0.1.0 in the class names that it saved.
    """
    loose = Counter(map(loose_key, names))
    indices = {loose_key(name): n for n, name in enumerate(names) if loose[loose_key(name)] == 1}
    exact = {class_key(label_text(name)): n for n, name in enumerate(names)}
    return {
        label: indices.get(loose_key(label), exact.get(class_key(label_text(label))))
        for label in set(labels)
    }


def number_classes(
    *parts: Sequence[object] | np.ndarray, source: object, names: Sequence[str] = ()
) -> tuple[list[Tensor], list[str]]:
    """Each part's labels as int64 class numbers, and the classes' names in natural order.

    If the `names` are given, the labels must be positions among them.
    """
    if names:
        return [_positions(np.asarray(part), len(names), source) for part in parts], list(names)
    raw = [part.tolist() if hasattr(part, "tolist") else part for part in parts]
    counts = Counter(label for part in raw for label in part)
    texts = {label: label_text(label) for label in counts}
    padded = [text for text in texts.values() if text != _as_number(text)]
    decimals = [label for label in texts if _FRACTION.fullmatch(str(label))]
    if padded and any(_WHOLE.fullmatch(texts[label]) for label in decimals):  # such as 2.0
        notify(f"{source}: some labels have decimals, so {quoted(padded)} are read as numbers.")
        texts = {label: _as_number(text) for label, text in texts.items()}
    spellings: dict[str, Counter[str]] = {}
    for label, count in counts.items():
        spellings.setdefault(class_key(texts[label]), Counter())[texts[label]] += count
    for seen in spellings.values():
        if len(seen) > 1:
            notify(f"{source}: the labels {quoted(seen)} are taken as one class.")
    names = sorted((seen.most_common(1)[0][0] for seen in spellings.values()), key=sort_key)
    _check_classes(names, sum(counts.values()), source)
    if all(_WHOLE.fullmatch(name) for name in names):
        names.sort(key=int)
    if len({_as_number(name).casefold() for name in names}) < len(names):
        notify(f"{source}: labels that differ in case or zeros are kept apart: {quoted(names)}.")
    index = {class_key(name): n for n, name in enumerate(names)}
    numbers = {label: index[class_key(texts[label])] for label in counts}
    return [torch.tensor([numbers[x] for x in part], dtype=torch.int64) for part in raw], names


def _check_classes(names: list[str], samples: int, source: object) -> None:
    remedy = f"To predict a real value, pass {option('regression')}."
    fractions = [name for name in names if not _WHOLE.fullmatch(name)]
    if fractions and all(map(_FRACTION.fullmatch, fractions)):
        raise ValueError(
            f"{source} has labels such as {quoted(fractions[:3])}, but classes are text or whole "
            f"numbers. {remedy}"
        )
    if len(names) > max(50, samples / 2):
        raise ValueError(
            f"{source} has {len(names):,} different labels for {samples:,} samples "
            f"({quoted(names, 3)}), too many to be classes. {remedy}"
        )


def _positions(labels: np.ndarray, classes: int, source: object) -> Tensor:
    valid = np.isin(labels, np.arange(classes)) & (labels.dtype.kind in "biuf")
    if not valid.all():
        raise ValueError(
            f"{source}: sample {valid.argmin()} has the label {labels[valid.argmin()]}, but there "
            f"are {classes} class names, so labels must be whole numbers from 0 to {classes - 1}."
        )
    return torch.from_numpy(labels.astype(np.int64))


def labelled(samples: Samples, labels: list[Tensor], names: Sequence[str], **layout: Any) -> Data:
    """A data set, from the samples of all its splits in turn and the labels of each split."""
    samples.labels = torch.cat(labels)
    ends = [0, *accumulate(map(len, labels))]
    return make_data([samples.subset(at) for at in map(slice, ends, ends[1:])], names, **layout)
