"""To and from NIR, the Neuromorphic Intermediate Representation. See `docs/deploy.md`."""

from snnkit.nir.exporting import export
from snnkit.nir.importing import load

__all__ = ["export", "load"]
