"""The names of CIFAR-10's classes."""

from snnkit.datasets.published import CIFAR_CLASSES as CLASSES

__all__ = ["CLASSES"]
