"""Make a test split for data that has none, and check the one that it has."""

from __future__ import annotations

import dataclasses

import numpy as np

from snnkit._random import derive
from snnkit.datasets.common import notify, quoted
from snnkit.datasets.containers import Data


def _strata(data: Data) -> np.ndarray:
    """Each sample's class or, for regression, up to ten bands of its first target."""
    labels = data.train.labels.numpy()
    if not data.regression:
        return labels
    ranks = labels[:, 0].argsort(kind="stable").argsort()
    return ranks * max(1, min(10, len(ranks) // 10)) // len(ranks)


def split(data: Data, share: float, seed: int, source: object) -> Data:
    """Move `share` of each class, at least one sample and never all, to the test set."""
    strata = _strata(data)
    # RandomState's numbers are the same in every version of NumPy.
    order = np.random.RandomState(derive(seed, "test split") % 2**32).permutation(len(strata))
    order = order[strata[order].argsort(kind="stable")]
    held = np.zeros(len(strata), bool)
    for members in np.split(order, np.bincount(strata).cumsum()[:-1]):
        held[members[: min(max(round(share * len(members)), 1), len(members) - 1)]] = True
    if not held.any():
        raise ValueError(
            f"{source} has too few samples to hold any out for testing: {len(strata)}, with no "
            "two of one class. Add more."
        )
    train, test = (data.train.subset(np.flatnonzero(side)) for side in (~held, held))
    notify(
        f"{source} has no test split, so {len(test):,} of its {len(strata):,} samples are held "
        f"out for testing (stratified, seed {seed})."
    )
    return dataclasses.replace(data, train=train, test=test)


def report_absent_classes(data: Data, source: object) -> None:
    """Say which classes cannot be learned, or cannot be scored."""
    if data.regression:
        return
    for kind, samples in (("training", data.train), ("test", data.test)):
        counts = samples.labels.bincount(minlength=data.classes).tolist()
        absent = [name for name, count in zip(data.class_names, counts) if not count]
        if absent:
            notify(f"{source} has no {kind} sample of {quoted(absent)}.")
