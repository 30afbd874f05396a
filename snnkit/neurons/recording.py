"""What a call records: a `Request` is passed down to the layers, and they return their findings."""

from __future__ import annotations

from typing import Any, List, Literal, Mapping, NamedTuple, Tuple, Union

from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends import Choice
from snnkit.backends.reference import AnyState
from snnkit.neurons import padding
from snnkit.neurons.state import NetworkState, Trace, with_owner


class Request(NamedTuple):
    """What to record, and where each neuron starts.

    `run` records traces, `fit` firing rates, and `explain` the plan. `states` is keyed by the
    neuron's `id`, and has a state for each of its uses. `brief` traces serve only to go on from:
    they may lack the fields over time, and their spikes and states need have no gradient.
    """

    record: Literal["nothing", "rates", "traces", "plan"] = "nothing"
    states: Mapping[int, list[AnyState]] = {}
    brief: bool = False

    def take_state(self, layer: nn.Module) -> AnyState:
        """The starting state for this use of `layer`, or None for rest."""
        waiting = self.states.get(id(layer))
        return waiting.pop(0) if waiting else None


class Activity(NamedTuple):
    """The spikes that a layer passed on, and those that it dropped, per neuron and step."""

    rate: Tensor | float | None  # None if it does not fire
    dropped: Tensor | None = None  # None unless it is a `SpikeList`
    overflow: Tensor | None = None  # as in `Trace`; only this has a gradient
    steps: int = 1  # its weight, if a neuron got its sequence in pieces


def activity(trace: Trace, stepped: nn.Module | None = None) -> Activity:
    """The activity in this trace, without any padding. See `padding.mean_for` for `stepped`."""
    if trace.spikes is None:
        return Activity(None)
    spikes, mean = trace.spikes.detach(), padding.mean_for(trace.spikes, stepped)
    dropped = trace.fields.get("dropped")
    counts = dropped is not None and dropped.dim() == 2  # [T, B], unlike a state's field
    lost = mean(trace.dropped) / spikes.shape[2:].numel() if counts else None
    rate = mean(spikes.to(_checks.compute_dtype(spikes.dtype)))
    return Activity(rate, lost, trace.overflow, len(spikes))


# Each layer in the order called. None marks a neuron that a user's module ran by `run` or `step`.
Recorded = List[Tuple[nn.Module, Union[Trace, Activity, Choice, None]]]


def paths_of(recorded: Recorded, layers: list[tuple[str, nn.Module]]) -> list[str | None]:
    """The path of each recorded layer among `layers`. One with several paths takes them in turn."""
    paths: dict[int, list[str]] = {}
    for path, layer in layers:
        paths.setdefault(id(layer), []).append(path)
    found: list[str | None] = []
    for layer, _ in recorded:
        own = paths.get(id(layer))
        found.append(own[0] if own else None)
        if own:
            own.append(own.pop(0))
    return found


def traces_by_path(recorded: Recorded, neurons: list[tuple[str, nn.Module]]) -> dict[str, Trace]:
    """Each neuron's one trace, or an error that names the neuron which has none or several."""
    traces: dict[str, Trace] = {}
    for path, (neuron, trace) in zip(paths_of(recorded, neurons), recorded):
        name = type(neuron).__name__
        if path is None:
            raise ValueError(
                f"The network called a {name} that is not one of its submodules, so its state "
                "cannot be carried. Keep it in an attribute or an nn.ModuleList."
            )
        if not isinstance(trace, Trace):
            raise ValueError(
                f"Layer {path!r} ({name}) is driven through its own run or step, so the network "
                "around it cannot record or carry its state. Call it on the whole sequence "
                "instead: neuron(x)."
            )
        if path in traces:
            raise ValueError(
                f"Layer {path!r} ({name}) was called twice in one pass, so it has no single "
                "state. Give each use its own neuron, or its own position in a Sequential."
            )
        traces[path] = trace
    return traces


def joined(output: Tensor, traces: dict[str, Trace], modules: dict[str, nn.Module]) -> Trace:
    """The trace of a network, or of a lone neuron, from those of its `modules` with a state."""
    if "" in traces:
        own = traces[""]
        return Trace(output, own.state, own.spikes, own.fields, overflow=own.overflow)
    final = with_owner(NetworkState({path: it.state for path, it in traces.items()}), modules)
    layers = {path: trace for path, trace in traces.items() if modules[path]._is_neuron}
    last = list(layers.values())[-1] if layers else Trace(output, None)
    return Trace(output, final, last.spikes, last.fields, layers)


class Rates(NamedTuple):
    """By path, each layer's firing rate and the share of its spikes that it dropped."""

    firing: dict[str, Tensor]
    dropped: dict[str, Tensor]
    ends_in_spikes: bool  # whether the last neuron called was a spiking one


def rates_by_path(recorded: Recorded, neurons: list[tuple[str, nn.Module]]) -> Rates:
    """The recorded activity, averaged over the calls of each neuron."""
    calls: dict[str, list[Any]] = {}
    rate = None
    for path, (_, found) in zip(paths_of(recorded, neurons), recorded):
        assert isinstance(found, Activity)
        rate = found.rate
        if path is not None and rate is not None:
            calls.setdefault(path, []).append(found)
    firing = {path: _mean(found, "rate") for path, found in calls.items()}
    lost = {
        path: _mean(found, "dropped")
        for path, found in calls.items()
        if found[0].dropped is not None
    }
    dropped = {path: x / (firing[path] + x).clamp(min=1e-30) for path, x in lost.items()}
    return Rates(firing, dropped, rate is not None)


def _mean(calls: list[Activity], field: str) -> Any:
    if len(calls) == 1:
        return getattr(calls[0], field)
    return sum(getattr(call, field) * call.steps for call in calls) / sum(c.steps for c in calls)
