"""Export to and import from the Neuromorphic Intermediate Representation. See `docs/nir.md`."""

from snnkit.nir.exporting import export
from snnkit.nir.importing import load

__all__ = ["export", "load"]
