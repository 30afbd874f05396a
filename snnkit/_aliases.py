"""Second names for modules: the short public paths, and those that released pickles contain."""

from __future__ import annotations

import importlib
import sys

ALIASES = {
    "encode": "functional.encode",
    "losses": "functional.losses",
    "rules": "training.rules",
    "sparse": "network.sparse",
    "surrogate": "functional.surrogate",
    # `torch.save(net)` stores the module of each class. These are the modules of release 0.1.0.
    "leaky": "neurons",
    "neuron": "neurons",
    "population": "functional.population",
    "settings": "neurons",
    "spike_list": "network",
    "standardize": "network",
    "state": "neurons",
}


def install() -> None:
    """Make `import snnkit.<alias>` work."""
    for alias, path in ALIASES.items():
        sys.modules[f"snnkit.{alias}"] = importlib.import_module(f"snnkit.{path}")
