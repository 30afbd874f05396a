"""Neurons and inputs that several test files use."""

from typing import NamedTuple

import pytest
import torch

import snnkit as sk

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
RESETS = ["subtract", "zero", "none"]
SURROGATES = [
    sk.surrogate.FastSigmoid(2.3),
    sk.surrogate.ATan(1.7),
    sk.surrogate.Sigmoid(3.1),
    sk.surrogate.Triangle(0.7),
    sk.surrogate.Boxcar(1.3),
    sk.surrogate.StraightThrough(),
]


class Adapting(NamedTuple):
    membrane: torch.Tensor
    adaptation: torch.Tensor
    spikes: torch.Tensor


class AdaptiveLIF(sk.Neuron):
    """A user's own neuron: each spike raises the threshold, which then relaxes."""

    def __init__(self, strength=0.5):
        super().__init__()
        self.strength = torch.nn.Parameter(torch.tensor(strength))

    def initial_state(self, x):
        return Adapting(torch.zeros_like(x), torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x, state):
        adaptation = 0.95 * state.adaptation + state.spikes
        membrane = 0.9 * state.membrane + x - state.spikes.detach()
        spikes = sk.surrogate.FastSigmoid()(membrane - (1 + self.strength * adaptation))
        return spikes, Adapting(membrane, adaptation, spikes)


# Each makes a neuron for four features.
NEURONS = {
    "LIF": lambda: sk.LIF(0.9),
    "CubaLIF": lambda: sk.CubaLIF(0.6, 0.8, recurrent=-0.3, learn=("alpha", "beta", "threshold")),
    "recurrent": lambda: sk.LIF(0.9, reset="zero", recurrent=torch.nn.Linear(4, 4)),
    "LI": lambda: sk.LI(0.7, learn="beta"),
    "adaptive": AdaptiveLIF,
}
every_neuron = pytest.mark.parametrize("make", NEURONS.values(), ids=list(NEURONS))
every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def series(*values):
    """One neuron's input over time."""
    return torch.tensor(values, dtype=torch.float32).reshape(-1, 1, 1)


def listed(tensor):
    return tensor.flatten().tolist()


def skip_without_layers_in(dtype):
    try:
        torch.nn.Linear(1, 1).to(dtype)(torch.ones(1, 1, dtype=dtype))
    except RuntimeError:
        pytest.skip(f"This torch has no {dtype} layers on a CPU.")
