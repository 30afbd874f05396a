"""From labels as people write them to class numbers."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from typing import Sequence

import numpy as np
import torch
from torch import Tensor

from snnkit.datasets.common import notify, option, quoted, sort_key

_WHOLE = re.compile(r"-?[0-9]{1,18}")
_NUMBER = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]+([eE][-+]?[0-9]+)?|,00?)?")
_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]+(?:[eE][-+]?[0-9]+)?")


def label_text(label: object) -> str:
    """A label's text, with its spaces and accents normalised. 3.0 and "03" are "3"."""
    if isinstance(label, bytes):
        label = label.decode("utf-8", "backslashreplace")
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    text = " ".join(unicodedata.normalize("NFC", str(label)).split())
    if _NUMBER.fullmatch(text) and (value := float(text.replace(",", "."))).is_integer():
        return str(int(value))
    return text


def class_key(name: str) -> str:
    """What two spellings of one class share. In short codes (a, A, Aa) case carries meaning."""
    if len(name) <= 2 and name.lower() not in ("no", "ok"):
        return name
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def number_classes(
    *parts: Sequence[object] | np.ndarray, source: object
) -> tuple[list[Tensor], list[str]]:
    """Each part's labels as int64 class numbers, and the classes' names in natural order."""
    raw = [part.tolist() if hasattr(part, "tolist") else part for part in parts]
    counts = Counter(label for part in raw for label in part)
    spellings: dict[str, Counter[str]] = {}
    for label, count in counts.items():
        spellings.setdefault(class_key(label_text(label)), Counter())[label_text(label)] += count
    for seen in spellings.values():
        if len(seen) > 1:
            notify(f"{source}: the labels {quoted(seen)} are taken as one class.")
    names = sorted((seen.most_common(1)[0][0] for seen in spellings.values()), key=sort_key)
    _check_classes(names, sum(counts.values()), source)
    if all(_WHOLE.fullmatch(name) for name in names):
        names.sort(key=int)
    if len({name.casefold() for name in names}) < len(names):
        notify(f"{source}: short labels that differ in case are kept apart: {quoted(names)}.")
    place = {class_key(name): n for n, name in enumerate(names)}
    numbers = {label: place[class_key(label_text(label))] for label in counts}
    return [torch.tensor([numbers[x] for x in part], dtype=torch.int64) for part in raw], names


def _check_classes(names: list[str], samples: int, source: object) -> None:
    remedy = f"To predict a real value, pass {option('regression')}."
    if all(_WHOLE.fullmatch(name) or _FRACTION.fullmatch(name) for name in names):
        fractions = [name for name in names if not _WHOLE.fullmatch(name)]
        if fractions:
            raise ValueError(
                f"{source} has labels such as {quoted(fractions[:3])}, but classes are text or "
                f"whole numbers. {remedy}"
            )
    if len(names) > max(50, samples / 2):
        raise ValueError(
            f"{source} has {len(names):,} different labels for {samples:,} samples "
            f"({quoted(names, 3)}), too many to be classes. {remedy}"
        )


def index_into(labels: np.ndarray, names: Sequence[str], source: object) -> Tensor:
    """Labels that are already positions in a list of class names."""
    valid = np.isin(labels, np.arange(len(names))) if labels.dtype.kind in "biuf" else None
    if valid is None or not valid.all():
        first = 0 if valid is None else int(valid.argmin())
        raise ValueError(
            f"{source}: sample {first} has the label {labels[first]}, but there are {len(names)} "
            f"class names, so labels must be whole numbers from 0 to {len(names) - 1}."
        )
    return torch.from_numpy(labels.astype(np.int64))
