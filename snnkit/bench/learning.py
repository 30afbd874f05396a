"""The runs of an accuracy table."""

from snnkit.bench.summary import accuracy_runs

__all__ = ["accuracy_runs"]
