"""Save and load networks. `docs/training.md` describes the file format."""

from snnkit.checkpoint.networks import load, save

__all__ = ["load", "save"]
