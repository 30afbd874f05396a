"""Neurons, their settings and their states. Start with `lif.py`."""

from snnkit.neurons import operator
from snnkit.neurons.base import Neuron
from snnkit.neurons.lif import LI, LIF, CubaLIF
from snnkit.neurons.recurrent import Recurrent
from snnkit.neurons.settings import Bounded, Setting, Values, decay
from snnkit.neurons.state import NetworkState, State, Trace, as_state
from snnkit.neurons.temporal import Temporal, as_sequence, held_for, neurons_in, stateful_in

__all__ = [
    "LI", "LIF", "Bounded", "CubaLIF", "NetworkState", "Neuron", "Recurrent", "Setting", "State",
    "Temporal", "Trace", "Values", "as_sequence", "as_state", "decay", "held_for", "neurons_in",
    "operator", "stateful_in",
]  # fmt: skip
