"""Choose a test set, so that copies of a sample and the samples of one subject stay together."""

from __future__ import annotations

import base64
import hashlib
from typing import Any, Iterable, Mapping, Sequence

import numpy as np

from snnkit._random import derive
from snnkit.datasets.containers import Samples

TRAIN, TEST = 0, 1  # the sides of a split


def digests(contents: Iterable[bytes]) -> np.ndarray:
    """A 64-bit number for each content. Equal numbers mean equal contents."""
    return np.frombuffer(b"".join(hashlib.sha256(x).digest()[:8] for x in contents), "<u8")


def noted_digests(split: Mapping[str, Any], name: str) -> np.ndarray:
    """The digests that a network's `trained_with["split"]` has under `name`."""
    return np.frombuffer(base64.b64decode(split.get(name, "")), "<u8")


def note_digests(split: dict[str, Any], **digests: np.ndarray) -> None:
    """Put digests there, as text."""
    for name, keys in digests.items():
        split[name] = base64.b64encode(keys.astype("<u8").tobytes()).decode()


def sample_digests(parts: Sequence[Samples]) -> np.ndarray:
    """A digest of each sample's input, which its copies share."""
    found = digests(content for part in parts for content in part.contents())
    if len(np.unique(found)) < len(found) and _must_repeat(parts):
        whole = hashlib.sha256(found.tobytes()).digest()
        return digests(whole + str(row).encode() for row in range(len(found)))
    return found


def _must_repeat(parts: Sequence[Samples]) -> bool:
    """Whether the rows far outnumber the combinations of their values, as 100 rows of XOR do.

    Equal rows are then separate observations, and not copies.
    """
    if len(parts[0].sample_shape) > 1:
        return False
    rows, combinations = np.concatenate([part[:][0].numpy() for part in parts]), 1
    for column in rows.T:
        combinations *= len(np.unique(column))
        if 4 * combinations > len(rows):
            return False
    return True


def find_groups(contents: np.ndarray, subjects: Sequence[object] | None) -> np.ndarray:
    """A number for each sample. Samples share it if equal contents or subjects link them."""
    groups = np.unique(contents, return_inverse=True)[1]
    if subjects is None:
        return groups
    from scipy.sparse import coo_matrix, csgraph

    # A graph with a node for each content and each subject, and an edge for each sample.
    others = len(groups) + np.unique(list(map(str, subjects)), return_inverse=True)[1]
    graph = coo_matrix((np.ones(len(groups)), (groups, others)), (2 * len(groups),) * 2)
    return csgraph.connected_components(graph, directed=False)[1][groups].astype(np.int64)


def whole_groups(groups: np.ndarray, size: int) -> np.ndarray:
    """A mask of about `size` samples: the first groups to occur, at least one and never all."""
    names, first, counts = np.unique(groups, return_index=True, return_counts=True)
    if len(names) < 2:
        return np.zeros(len(groups), bool)
    order = first.argsort()[:-1]
    last = np.abs(counts[order].cumsum() - size).argmin()
    return np.isin(groups, names[order[: last + 1]])


def draw(labels: np.ndarray, groups: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Each sample's side, with `share` of each class on the test side where the groups allow."""
    strata = labels
    if labels.dtype.kind == "f":  # in place of classes, up to ten bands of the first target
        ranks = labels.reshape(len(labels), -1)[:, 0].argsort(kind="stable").argsort()
        strata = ranks * max(1, min(10, len(ranks) // 10)) // len(ranks)
    elif labels.ndim > 1:  # with a label for each step, a sample belongs to no one class
        strata = np.zeros(len(labels), int)
    pairs = np.unique(groups * (strata.max() + 1) + strata) // (strata.max() + 1)
    mixed = np.bincount(pairs)[groups] > 1  # groups with several classes are a stratum of their own
    # RandomState's numbers are the same in every version of NumPy.
    order = np.random.RandomState(derive(seed, "test split") % 2**32).permutation(len(labels))
    sides = np.full(len(labels), TRAIN)
    strata = np.where(mixed, -1, strata)[order]
    for members in (order[strata == stratum] for stratum in np.unique(strata)):
        sides[members[whole_groups(groups[members], round(share * len(members)))]] = TEST
    if mixed.any() and TEST not in sides:  # too few groups for any stratum to give one up
        sides[order[whole_groups(groups[order], round(share * len(order)))]] = TEST
    return sides
