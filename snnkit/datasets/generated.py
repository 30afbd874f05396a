"""Data sets that are drawn from a rule. Each has its own seed, so it is the same every time."""

from __future__ import annotations

import numpy as np
import torch

from snnkit.datasets import events
from snnkit.datasets.containers import Data, Samples, make_data
from snnkit.datasets.labels import labelled

_CUES, _GROUP = 7, 10  # the cues in a trial, and the inputs in each of the four groups
_CUE, _SLOT, _TRIAL = 100, 150, 2250  # in milliseconds: a cue, a cue with its gap, and a trial


def yin_yang_class(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """0 (yin), 1 (yang) or 2 (a dot), for points of the disc that fills the unit square."""
    left, right = np.hypot(x - 0.25, y - 0.5), np.hypot(x - 0.75, y - 0.5)
    yang = (left <= 0.25) | ((y > 0.5) & (right > 0.25))
    return np.where(np.minimum(left, right) < 0.1, 2, yang)


def yin_yang() -> Data:
    """The task of Kriener, Göltz and Petrovici: a point (x, y, 1 - x, 1 - y) and its region."""
    points = np.random.RandomState(0).rand(50_000, 2)  # enough for 2,000 in the small dots
    points = points[np.hypot(*(points - 0.5).T) <= 0.5]
    classes = yin_yang_class(*points.T)
    order = np.stack([np.flatnonzero(classes == c)[:2000] for c in range(3)], 1).ravel()
    inputs = np.hstack([points, 1 - points]).astype(np.float32)
    parts = [Samples(inputs[at], classes[at].astype(np.int64)) for at in np.split(order, [5000])]
    return make_data(parts, ("yin", "yang", "dot"))


def _trial(sides: np.ndarray, random: np.random.RandomState) -> events.Events:
    """Poisson spikes. The groups of inputs are left cues, right cues, the question, and noise."""
    bursts = [(side, n * _SLOT, _CUE, 40) for n, side in enumerate(sides)]
    bursts += [(2, _TRIAL - _SLOT, _SLOT, 40), (3, 0, _TRIAL, 10)]
    group, start, length, hertz = np.array(bursts).T
    burst = np.repeat(np.arange(len(bursts)), random.poisson(_GROUP * hertz * length / 1000))
    milliseconds = start[burst] + length[burst] * random.rand(len(burst))
    inputs = group[burst] * _GROUP + (_GROUP * random.rand(len(burst))).astype(np.int64)
    return {"t": (1000 * milliseconds).astype(np.int64), "x": inputs}


def cues(*, bins: int = _TRIAL, start: float | str = 0.0, duration: float = _TRIAL / 1000) -> Data:
    """The task of Bellec et al.: seven cues, a pause, and then "which side had more?"."""
    random, trials, labels = np.random.RandomState(0), [], []
    for count in (4096, 512):
        sides = (random.rand(count, _CUES) < 0.5).astype(np.int64)
        trials += [("A trial", _trial(row, random)) for row in sides]
        labels.append(torch.from_numpy(sides.sum(1) > _CUES / 2).long())
    samples = events.read(lambda: trials, "cues", (4 * _GROUP, 1, 1), bins, duration, start)
    return labelled(samples, labels, ("left", "right"), window=samples.window)
