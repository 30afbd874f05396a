"""Data sets: the shipped digits, MNIST, Fashion-MNIST and CIFAR-10."""

from snnkit.datasets.containers import Data, Samples
from snnkit.datasets.loading import load

__all__ = ["Data", "Samples", "load"]
