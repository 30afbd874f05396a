"""Interactive widgets for notebooks. See `docs/workbench.md`."""

from snnkit.widgets.stepper import MembraneStepper

__all__ = [
    "MembraneStepper",
]
