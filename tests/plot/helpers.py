"""What the tests of plots and widgets share."""

from typing import NamedTuple

import numpy as np
import torch
from matplotlib.collections import PolyCollection

import snnkit as sk


class Adapting(NamedTuple):
    voltage: torch.Tensor
    fatigue: torch.Tensor


class AdaptiveNeuron(sk.Neuron):
    """A neuron with state fields of its own: each spike raises its threshold for a while."""

    def initial_state(self, x):
        return Adapting(torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x, state):
        voltage = 0.9 * state.voltage + x
        spikes = sk.surrogate.ATan()(voltage - 1 - state.fatigue)
        return spikes, Adapting(voltage - spikes.detach(), 0.8 * state.fatigue + 0.5 * spikes)


def lines(ax):
    """The values of each labelled line."""
    labelled = [line for line in ax.lines if not line.get_label().startswith("_")]
    return {line.get_label(): np.asarray(line.get_ydata(), float) for line in labelled}


def bars(ax):
    """The heights of each group of bars, whether snnkit or matplotlib's `bar` drew it."""
    ours = [c for c in ax.collections if type(c) is PolyCollection]
    heights = [[path.vertices[1, 1] for path in group.get_paths()] for group in ours]
    return [np.array(h) for h in heights + [[p.get_height() for p in c] for c in ax.containers]]


def series(figure):
    """Everything that a figure plots: lines, points, bars and images."""
    found = []
    for ax in figure.axes:
        if ax.get_label() != "<colorbar>":
            found += [np.asarray(line.get_ydata(), float) for line in ax.lines]
            found += [np.asarray(image.get_array(), float) for image in ax.images] + bars(ax)
    return found
