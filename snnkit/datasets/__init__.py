"""Data sets: the shipped digits, public ones by name, and your own files. See `docs/data.md`."""

from snnkit.datasets.containers import Data, Inputs, Samples
from snnkit.datasets.events import Recordings, bin_events
from snnkit.datasets.loading import load, load_inputs

__all__ = ["Data", "Inputs", "Recordings", "Samples", "bin_events", "load", "load_inputs"]
