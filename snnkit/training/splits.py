"""Moved to `batches`."""

from snnkit.training.batches import IndexedSplit, Split

__all__ = ["IndexedSplit", "Split"]
