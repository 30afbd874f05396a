"""Where the sparse product, `ops/ipu/sparse.cpp`, puts a layer's weights."""

from __future__ import annotations

import math

from snnkit import _checks

TILES = 1472


def neurons_by_tile(neurons: int) -> list[int]:
    """How many of a layer's neurons each of an IPU's tiles owns, with all their input weights.

    >>> owned = neurons_by_tile(2000)
    >>> max(owned), owned.count(0)
    (2, 472)
    """
    each = math.ceil(_checks.whole_number("neurons", neurons) / TILES)
    used = math.ceil(neurons / each)
    owned = [0] * TILES
    for k in range(used):
        owned[k * TILES // used] = min(each, neurons - k * each)
    return owned
