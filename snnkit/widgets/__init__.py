"""Interactive widgets for notebooks, and the means to make your own. See `docs/workbench.md`."""

# ruff: noqa: F401
from snnkit.widgets.budget import EnergyBudget
from snnkit.widgets.controls import Entry, Menu, Slider, SpikeStrip
from snnkit.widgets.encoder import EncoderExplorer
from snnkit.widgets.hardware import InsideAnIPU, SparsityExplorer, ThroughputExplorer
from snnkit.widgets.inspector import NetworkInspector
from snnkit.widgets.locator import SoundLocator
from snnkit.widgets.neuron_lab import NeuronLab
from snnkit.widgets.plasticity import PlasticSynapses, RuleRace
from snnkit.widgets.playground import Playground
from snnkit.widgets.populations import PopulationExplorer
from snnkit.widgets.show_code import objects_of
from snnkit.widgets.stepper import MembraneStepper
from snnkit.widgets.studio import TrainingStudio
from snnkit.widgets.surrogates import SurrogateComparison
from snnkit.widgets.through_time import GradientThroughTime
from snnkit.widgets.widget import Widget, explore

__all__ = [name for name, it in list(globals().items()) if callable(it)]
_TOOLS = ("Entry", "Menu", "Playground", "Slider", "SpikeStrip", "Widget", "explore", "objects_of")
READY_MADE = sorted(name for name in __all__ if name not in _TOOLS)
