"""What samples remember of where they came from, so that they can be read again in another way."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Collection, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from snnkit.datasets import splitting
from snnkit.datasets.common import notify, option
from snnkit.datasets.containers import Data, Index, Samples

PARTS = ("train", "test", "validation")  # by their numbers in `sides`
Reader = Callable[..., Data]


def parameters(reader: Callable) -> dict[str, inspect.Parameter]:
    """Those of a reader, and of any reader of files to which it passes its options on."""
    readers = [*filter(callable, getattr(reader, "args", ())), reader]
    return {name: p for it in readers for name, p in inspect.signature(it).parameters.items()}


@dataclass(frozen=True)
class Source:
    """The arguments of a call to `load`."""

    name: str
    find_reader: Callable[[], Reader]
    takes: Collection[str]  # the reader's parameters
    options: Mapping[str, Any]  # those that the user stated
    test_share: float
    seed: int | None
    public: bool  # a public data set keeps its published split, whatever copies it holds

    def read(self, reader: Reader | None = None, **changes: Any) -> tuple[Data, Origin]:
        """The data as the files divide it, and the origin of all its samples."""
        data = (reader or self.find_reader())(**{**self.options, **changes})
        parts = [part for name in PARTS if (part := getattr(data, name)) is not None]
        sides = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        files, subjects = data.layout.pop("files", None), data.layout.pop("subjects", None)
        keys = groups = None
        if not self.public:
            contents = splitting.sample_digests(parts)
            groups = splitting.find_groups(contents, subjects)
            # Another machine may decode a file with other rounding, so files go by their bytes.
            keys = splitting.digests(file.read_bytes() for file in files) if files else contents
            if files:
                _note_two_labels(files, contents, torch.cat([part.labels for part in parts]))
        if isinstance(self.options.get("group"), str):
            data.layout["group"] = self.options["group"]
        described = data.layout, data.class_names, data.regression
        return data, Origin(self, changes, *described, keys, groups, sides, data.test is not None)


@dataclass(frozen=True)
class Origin:
    """`samples.origin`. Its arrays have an entry for every sample in the files."""

    source: Source
    changes: Mapping[str, Any]  # the options that were added to match a network
    layout: dict[str, Any]
    class_names: Sequence[str]
    regression: bool
    keys: np.ndarray | None  # the digests by which a network knows its training samples
    all_groups: np.ndarray | None
    sides: np.ndarray
    own_split: bool  # whether the files chose `sides`
    old_split: dict[str, Any] | None = None  # set where `sides` are those of snnkit 0.2.0
    side: int = splitting.TRAIN  # that of these samples
    positions: Tensor | None = None  # of these samples within their side; None for all of it
    cache: dict[str, Data] = field(default_factory=dict)

    @property
    def rows(self) -> np.ndarray:
        """The entries of the arrays that are about these samples."""
        rows = np.flatnonzero(self.sides == self.side)
        return rows if self.positions is None else rows[self.positions.numpy()]

    @property
    def groups(self) -> np.ndarray | None:
        """A number for each of these samples. No split may part those that share one."""
        return None if self.all_groups is None or self.old_split else self.all_groups[self.rows]

    def subset(self, indices: Index) -> Origin:
        every = torch.arange(int((self.sides == self.side).sum()))
        positions = (every if self.positions is None else self.positions)[indices].reshape(-1)
        return replace(self, positions=None if torch.equal(positions, every) else positions)

    def first_split(self, data: Data) -> np.ndarray:
        """The side of each sample, in data that has no test split of its own."""
        source, labels, groups = self.source, data.train.labels.numpy(), self.all_groups
        assert groups is not None
        seed, count = source.seed or 0, len(np.unique(groups))
        sides = splitting.draw(labels, groups, source.test_share, seed)
        if splitting.TEST not in sides and "group" not in source.options:  # `evaluate` will refuse
            sides = splitting.draw(labels, np.arange(len(labels)), source.test_share, seed)
        if splitting.TEST not in sides:
            raise ValueError(
                f"{source.name} has too few samples to hold any out for testing: {len(sides)}, "
                "with no two of one class from different groups. Add more."
            )
        manner = "stratified" if data.regression or labels.ndim == 1 else "at random"
        grouped = f" As copies or groups, they form {count:,} sets." if count < len(sides) else ""
        notify(
            f"{source.name} has no test split, so {sides.sum():,} of its {len(sides):,} samples "
            f"are held out for testing ({manner}, seed {seed}).{grouped}"
        )
        return sides

    def divide(self, data: Data, sides: np.ndarray) -> Data:
        """What `Source.read` gave, in parts that each know their origin."""
        parts = {}
        for side in np.unique(sides).tolist():
            if self.own_split:
                part = getattr(data, PARTS[side])
            else:
                part = data.train.subset(np.flatnonzero(sides == side))
            part.origin = replace(self, sides=sides, side=side, cache={})
            parts[PARTS[side]] = part
        return replace(data, **parts)

    def counterpart(self, data: Data) -> Samples:
        """The samples of `data` that stand where these do."""
        part = getattr(data, PARTS[self.side])
        return part if self.positions is None else part.subset(self.positions)

    def differences(self, layout: Mapping[str, Any]) -> dict[str, Any]:
        """The options that read these files as `layout` says, where they were read otherwise."""
        name, kinds = self.source.name, (kind_of(self.layout), kind_of(layout))
        if None not in kinds and kinds[0] != kinds[1]:
            raise ValueError(
                f"{name} holds {kinds[0]}, but the network was trained on {kinds[1]}. Give it data "
                "of the same kind as in training."
            )
        ours, wanted = front_end(self.layout), front_end(layout)
        changes = {k: v for k, v in wanted.items() if k in self.source.takes and ours.get(k) != v}
        for key in changes.keys() & self.source.options.keys():
            raise ValueError(
                f"{name} was loaded with {key}={self.source.options[key]!r}, but the network was "
                f"trained with {wanted[key]!r}. Leave {option(key)} out, to read it as in training."
            )
        return changes

    def read_again(self, changes: Mapping[str, Any]) -> Data:
        """The same samples on the same sides, read with other options."""
        if repr(changes) not in self.cache:
            data, origin = self.source.read(**{**self.changes, **changes})
            if not origin.own_split and len(origin.sides) != len(self.sides):
                raise ValueError(
                    f"{self.source.name} has changed since it was loaded. Load it again."
                )
            sides = origin.sides if origin.own_split else self.sides
            self.cache[repr(changes)] = origin.divide(data, sides)
        return self.cache[repr(changes)]

    def read_as(self, samples: Samples, trained: Mapping[str, Any]) -> Samples:
        """`samples`, with the columns, bands, window or image size of a network's training."""
        changes = self.differences(trained.get("layout") or {})
        return self.counterpart(self.read_again(changes)) if changes else samples


def _note_two_labels(files: Sequence[object], contents: np.ndarray, labels: Tensor) -> None:
    """A file that is in two classes has the wrong label in one of them."""
    seen: dict[int, tuple[object, int]] = {}
    for file, content, label in zip(files, contents.tolist(), labels.tolist()):
        other, other_label = seen.setdefault(content, (file, label))
        if other_label != label:
            notify(f"{file} and {other} are the same sample in two classes, so one is mislabelled.")


def kind_of(layout: Mapping[str, Any]) -> str | None:
    """What data of this layout is made from. None stands for images and plain arrays."""
    kinds = {"columns": "a table", "window": "event recordings", "sound": "sound"}
    return next((kind for key, kind in kinds.items() if key in layout), None)


def front_end(layout: Mapping[str, Any]) -> dict[str, Any]:
    """The readers' options that give inputs of this layout."""
    options = {key: layout[key] for key in ("columns", "pixels", "temporal") if layout.get(key)}
    shape = list(layout.get("shape", ()))
    if len(shape) == 3 and shape[0] in (1, 3) and not layout.get("temporal"):
        options.update(channels=shape[0], image_size=shape[1:])
    return {**options, **layout.get("sound", {}), **layout.get("window", {})}
