"""Match loaded data to what a network was trained on: its columns, front end and split.

A network notes digests of the samples that it was trained on, and of those that were held out.
So it knows them again under another seed, in another order, or in a file that has grown.
"""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import Any, Iterable, Mapping

import numpy as np

from snnkit.datasets import splitting
from snnkit.datasets.common import name_key, notify, option, quoted
from snnkit.datasets.containers import Data, Samples
from snnkit.datasets.labels import loose_key
from snnkit.datasets.origins import PARTS, Origin
from snnkit.datasets.splitting import TEST, TRAIN

Trained = Mapping[str, Any]  # a network's `trained_with`
_OLD_SOUNDS = (".wav", ".wave", ".flac", ".ogg", ".mp3")  # all that release 0.2.0 read


def match(data: Any, trained: Trained, purpose: str = "score") -> Any:
    """`data` read and split as the network's training data was, or a `ValueError`.

    `purpose` is "score", "train" or "resume". A test set to score loses any samples that were
    trained on. Data that is not from `load` comes back as it is.
    """
    matched: dict[int, Data | None] = {}  # the parts of one data set are read again only once

    def match_part(samples: Any) -> Any:
        origin = getattr(samples, "origin", None)
        if not isinstance(origin, Origin) or not trained:
            return samples
        if id(origin.sides) not in matched:
            matched[id(origin.sides)] = _as_in_training(origin, trained, purpose)
        if again := matched[id(origin.sides)]:
            samples = _same_part(origin, again)
        scored = purpose == "score" and origin.side != TRAIN
        return _without_trained(samples, trained) if scored else samples

    if not isinstance(data, Data):
        return match_part(data)
    names = ("test",) if purpose == "score" else PARTS
    parts = {name: match_part(getattr(data, name)) for name in names}
    again = next(filter(None, matched.values()), None)
    if again is None:
        return data if parts["test"] is data.test else replace(data, **parts)
    changed = ["layout", "temporal"]
    if again.regression:  # the targets may have been put in another order
        changed += ["regression", "classes", "class_names"]
    return replace(data, **parts, **{name: getattr(again, name) for name in changed})


def record_split(data: Any, trained: Trained) -> dict[str, Any]:
    """`trained_with["split"]` for a network that goes on from `trained` to learn from `data`."""
    split = dict(trained.get("split", {"labels_crc32": None} if trained else {}))
    origin = getattr(data.train if isinstance(data, Data) else data, "origin", None)
    if not isinstance(origin, Origin) or origin.keys is None:
        return split
    if origin.old_split:
        return {**split, **origin.old_split}
    used = np.union1d(_keys(trained, "trained"), origin.keys[origin.rows])
    held = _keys(trained, "held_out")
    if not origin.own_split:
        held = np.union1d(held, origin.keys[origin.sides == TEST])
    splitting.note_digests(split, trained=used, held_out=held)
    return split


def refuse_other_split(inputs: Iterable[Any], trained: Trained) -> None:
    """Refuse bare inputs that mix rows which the network trained on with rows that it held out."""
    used, held = _keys(trained, "trained"), _keys(trained, "held_out")
    keys = splitting.digests(x.numpy().tobytes() for x in inputs) if len(held) else held
    was_used, was_held = np.isin(keys, used), np.isin(keys, held)
    if (was_used & ~was_held).any() and (was_held & ~was_used).any():
        raise ValueError(
            f"{was_used.sum():,} of these {len(keys):,} samples were trained on, and others were "
            "held out, so they are of another split than the network's. Pass what datasets.load "
            "returns, which is then split as in training; or data.train, for the training score."
        )


def _keys(trained: Trained, name: str) -> np.ndarray:
    return splitting.noted_digests(trained.get("split", {}), name)


def _linked_to(origin: Origin, keys: np.ndarray) -> np.ndarray:
    """Which samples in the files have one of these keys, or share a group with one that has."""
    assert origin.keys is not None and origin.all_groups is not None
    return np.isin(origin.all_groups, origin.all_groups[np.isin(origin.keys, keys)])


def _same_part(origin: Origin, again: Data) -> Samples:
    """A whole part follows the network's split, but a subset of one cannot."""
    if origin.positions is None or np.array_equal(origin.sides, again.train.origin.sides):
        return origin.counterpart(again)
    raise ValueError(
        f"These samples are a part of {origin.source.name} under another split than the network "
        "was trained with. Use all of data.train or data.test, or load it as it was for training."
    )


def _as_in_training(origin: Origin, trained: Trained, purpose: str) -> Data | None:
    """The data read again, or None if it already is as it should be."""
    name, layout = origin.source.name, trained.get("layout") or {}
    names = trained.get("class_names") or origin.class_names
    same_task = set(map(loose_key, names)) == set(map(loose_key, origin.class_names))
    same_task = same_task and trained.get("classes") in (None, len(names))
    again, changes = None, _test_speaker(origin, layout)
    try:
        if same_task or purpose != "train":
            changes = {**changes, **_targets(origin, trained), **origin.differences(layout)}
        if changes:
            notify(f"{name} is read again, with the network's own {', '.join(changes)}.")
            again = origin.read_again(changes)
    except ValueError:
        if purpose != "train":  # further training may well be on data of another layout
            raise
        return None
    origin = again.train.origin if again else origin
    if origin.keys is None or origin.all_groups is None or origin.old_split:
        return again
    if np.isin(origin.keys, _keys(trained, "trained")).any():
        return again if origin.own_split else _known_split(origin, trained) or again
    is_old = "split" not in trained or "labels_crc32" in trained["split"]
    if not (is_old and same_task):
        return again
    old = _old_split(origin, trained, purpose)
    no_groups = len(np.unique(origin.all_groups)) == len(origin.sides)
    return again if no_groups and np.array_equal(old.train.origin.sides, origin.sides) else old


def _test_speaker(origin: Origin, layout: Mapping[str, Any]) -> dict[str, Any]:
    """The option that gives "fsdd" the split that it had in training."""
    ours, wanted = origin.layout.get("test_speaker"), layout.get("test_speaker")
    if "test_speaker" not in origin.layout.keys() & layout.keys():
        return {}
    if name_key(str(ours)) == name_key(str(wanted)):
        return {}
    if ours is not None:
        raise ValueError(
            f"The network was trained on recordings of {ours}, so they cannot be its test set. "
            f"Leave {option('test_speaker')} out, or train a new network."
        )
    return {"test_speaker": wanted}


def _targets(origin: Origin, trained: Trained) -> dict[str, Any]:
    """The options that give the targets that the network predicts, in its order."""
    regression = "classes" in trained and trained["classes"] is None
    changes: dict[str, Any] = {}
    if regression and not origin.regression and "regression" in origin.source.takes:
        changes["regression"] = True
    layout = trained.get("layout") or {}
    if "columns" not in layout or "columns" not in origin.layout:
        return changes
    wanted = (trained.get("class_names") if regression else layout.get("label")) or []
    ours, theirs = (list(map(name_key, names)) for names in (origin.layout["label"], wanted))
    if ours != theirs and sorted(ours) == sorted(theirs):
        return {**changes, "label": wanted}
    header = [*origin.layout["label"], *origin.layout["ignored"], *dict(origin.layout["columns"])]
    if ours != theirs and set(theirs) & set(map(name_key, header)):
        raise ValueError(
            f"The network predicts {quoted(wanted)}, but {origin.source.name} was loaded with "
            f"the label {quoted(origin.layout['label'])}. Change {option('label')}."
        )
    return changes


def _known_split(origin: Origin, trained: Trained) -> Data | None:
    """Put the samples that the network knows back on their sides. New ones stay where they are."""

    def sides_of(origin: Origin, drawn: np.ndarray) -> np.ndarray:
        sides = np.where(_linked_to(origin, _keys(trained, "held_out")), TEST, drawn)
        return np.where(_linked_to(origin, _keys(trained, "trained")), TRAIN, sides)

    source, layout = origin.source, trained.get("layout") or {}
    lacks_group = "group" in layout.keys() & source.takes and "group" not in source.options
    if np.array_equal(sides_of(origin, origin.sides), origin.sides) and not lacks_group:
        return None
    group = {"group": layout["group"]} if lacks_group else {}
    data, origin = source.read(**{**origin.changes, **group})
    assert origin.all_groups is not None
    labels = data.train.labels.numpy()
    drawn = splitting.draw(labels, origin.all_groups, source.test_share, source.seed or 0)
    sides = sides_of(origin, drawn)
    if TEST not in sides:
        return None  # there is nothing to score, which `_without_trained` will say
    notify(f"{source.name} is split again, so that the network's test samples stay its test set.")
    return origin.divide(data, sides)


def _old_split(origin: Origin, trained: Trained, purpose: str) -> Data:
    """The split of a network from 0.1.0 or 0.2.0, which noted no digests and kept no groups.

    If its file held a run, a checksum of the training labels is known, and perhaps the seed.
    """
    source = origin.source
    split: dict[str, Any] = {
        "seed": source.seed,
        "test_share": source.test_share,
        "labels_crc32": None,
    }
    noted = trained.get("split", {})
    split.update({key: noted[key] for key in split if noted.get(key) is not None})
    old_files = {"only": _OLD_SOUNDS} if {"only", "bands"} <= {*source.takes} else {}
    data, origin = source.read(**{**origin.changes, **old_files})

    def is_same(train: Samples) -> bool:
        checksum = zlib.crc32(train.labels.double().contiguous().numpy().data)
        return split["labels_crc32"] in (None, checksum)

    if origin.own_split and is_same(data.train):
        return replace(origin, old_split=split).divide(data, origin.sides)
    remedy = 'If it has seen none of this data, set net.trained_with["split"] = {}.'
    if split["seed"] is None and purpose != "resume":  # a resumed run compares all its data
        raise ValueError(
            f"This network was stored by snnkit 0.2.0 or earlier, which did not note how "
            f"{source.name} was split. Give datasets.load the seed= that it had for training "
            f"(seed=0 if it had none), and the same test_share=. {remedy}"
        )
    split["seed"], labels = split["seed"] or 0, data.train.labels.numpy()
    sides = splitting.draw(labels, np.arange(len(labels)), split["test_share"], split["seed"])
    data = replace(origin, own_split=False, old_split=split).divide(data, sides)
    if purpose != "resume" and not is_same(data.train):
        raise ValueError(
            f"{source.name}, split with seed {split['seed']}, does not have the labels that this "
            "network was trained on. It was stored by snnkit 0.2.0 or earlier, so it knows its "
            f"training samples only in the unchanged data, with the same seed=. {remedy}"
        )
    return data


def _without_trained(samples: Samples, trained: Trained) -> Samples:
    """A test set without the training samples, their copies, and others of their groups."""
    origin = samples.origin
    if origin.keys is None:
        return samples
    keys = _keys(trained, "trained")
    if origin.old_split:
        keys = np.union1d(keys, origin.keys[np.flatnonzero(origin.sides == TRAIN)])
    seen = _linked_to(origin, keys)[origin.rows]
    if not seen.any():
        return samples
    what = "were trained on, or are copies of training samples or of one group with them"
    if seen.all():
        raise ValueError(
            f"All {len(seen):,} test samples of {origin.source.name} {what}, so their score would "
            "say nothing of new data. Use other samples; or, for the training score, data.train."
        )
    notify(f"{origin.source.name}: {seen.sum():,} of {len(seen):,} test samples {what}: left out.")
    return samples.subset(np.flatnonzero(~seen))
