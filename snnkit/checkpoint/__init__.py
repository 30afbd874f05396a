"""Save and load networks. `docs/training.md` describes the file format."""

from snnkit.checkpoint.networks import TrainedWith, load, save, trained_with

__all__ = ["TrainedWith", "load", "save", "trained_with"]
