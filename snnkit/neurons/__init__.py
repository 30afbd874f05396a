"""Neurons, their settings and their states. Start with `lif.py`."""

from snnkit.neurons.base import Neuron
from snnkit.neurons.lif import LI, LIF, CubaLIF
from snnkit.neurons.settings import Setting, Values
from snnkit.neurons.state import NetworkState, State, Trace, as_state
from snnkit.neurons.temporal import Temporal, as_sequence, held_for, neurons_in

__all__ = [
    "LI", "LIF", "CubaLIF", "NetworkState", "Neuron", "Setting", "State", "Temporal", "Trace",
    "Values", "as_sequence", "as_state", "held_for", "neurons_in",
]  # fmt: skip
