"""Interactive widgets for notebooks. See `docs/workbench.md`."""

from snnkit.widgets.budget import EnergyBudget
from snnkit.widgets.encoder import EncoderExplorer
from snnkit.widgets.inside_ipu import InsideAnIPU
from snnkit.widgets.inspector import NetworkInspector
from snnkit.widgets.locator import SoundLocator
from snnkit.widgets.neuron_lab import NeuronLab
from snnkit.widgets.plasticity import PlasticSynapses
from snnkit.widgets.populations import PopulationExplorer
from snnkit.widgets.rule_race import RuleRace
from snnkit.widgets.show_code import objects_of as objects_of  # __all__ lists only widgets
from snnkit.widgets.sparsity import SparsityExplorer
from snnkit.widgets.stepper import MembraneStepper
from snnkit.widgets.studio import TrainingStudio
from snnkit.widgets.surrogates import SurrogateComparison
from snnkit.widgets.through_time import GradientThroughTime
from snnkit.widgets.throughput import ThroughputExplorer

__all__ = [
    "EncoderExplorer",
    "EnergyBudget",
    "GradientThroughTime",
    "InsideAnIPU",
    "MembraneStepper",
    "NetworkInspector",
    "NeuronLab",
    "PlasticSynapses",
    "PopulationExplorer",
    "RuleRace",
    "SoundLocator",
    "SparsityExplorer",
    "SurrogateComparison",
    "ThroughputExplorer",
    "TrainingStudio",
]
