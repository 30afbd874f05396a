"""The two sides of a cut after a `SpikeList`: the halves of its fused kernel, where that runs."""

from __future__ import annotations

from contextlib import suppress

from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit.backends.cpu import events
from snnkit.backends.cpu.lists import FromLists
from snnkit.network.sequential import Sequential
from snnkit.network.spike_list import SpikeList
from snnkit.network.stage import flattens
from snnkit.neurons import padding
from snnkit.neurons.recording import Activity, Recorded, Request, activity
from snnkit.neurons.temporal import simulate


def before(lists: SpikeList, x: Tensor) -> tuple[Tensor, Tensor, Activity]:
    """The spikes that `lists` passes on, a mark for each listed neuron, and its activity."""
    _checks.finite("The input of SpikeList", x)
    with suppress(events.Unsupported):
        events.require(not padding.present())
        zeros, found, listing = lists.fused(x, len(x))
        spikes = listing.passed.matrix(zeros.shape[2], x.dtype)
        listed = listing.listed.matrix(zeros.shape[2], x.dtype)
        return (zeros + spikes.reshape(zeros.shape)).reshape(x.shape), listed, found
    trace, _, listed = lists._listing(x, len(x), None)
    return trace.output, listed, activity(trace)


def after(
    stage: Sequential, spikes: Tensor, listed: Tensor, request: Request
) -> tuple[Tensor, Recorded]:
    """Run `stage` on spikes whose gradient is wanted only where `listed` is 1."""
    layers = list(stage)
    if layers and flattens(layers[0]):
        spikes, layers = spikes.flatten(2), layers[1:]
    with suppress(events.Unsupported):
        reason = backends.synapses_unsupported() or events.unsupported_input(spikes)
        events.require(layers and not reason)
        weights = events.weights(layers[0], nn.Linear, spikes)
        found = (events.of(x, spikes.shape[-1])[0] for x in (spikes, listed))
        (spikes,), layers = FromLists(*found)(spikes, *weights), layers[1:]
    return simulate(Sequential(*layers), spikes, None, request)
