"""Interactive widgets for notebooks. See `docs/workbench.md`."""

from snnkit.widgets.encoder import EncoderExplorer
from snnkit.widgets.inspector import NetworkInspector
from snnkit.widgets.race import SurrogateComparison
from snnkit.widgets.stepper import MembraneStepper
from snnkit.widgets.studio import TrainingStudio
from snnkit.widgets.through_time import GradientThroughTime

__all__ = [
    "EncoderExplorer",
    "GradientThroughTime",
    "MembraneStepper",
    "NetworkInspector",
    "SurrogateComparison",
    "TrainingStudio",
]
