"""How `run` and `fit` reach every neuron, however deep in a user's module it sits.

For the length of one call, a tape is active in the calling thread. Each neuron asks it for a
starting state and tells it what happened. Nothing is ever stored on a module.
"""

from __future__ import annotations

import threading
from typing import Any

from torch import Tensor, nn

from snnkit import _checks
from snnkit.neurons.state import Trace


class _Active(threading.local):
    def __init__(self) -> None:
        self.tape: Tape | None = None


active = _Active()


class Tape:
    """Names the neurons of one network by their paths, in the order that they are called."""

    def __init__(self, neurons: list[tuple[str, nn.Module]]) -> None:
        self.paths: dict[int, list[str]] = {}
        for path, neuron in neurons:
            self.paths.setdefault(id(neuron), []).append(path)
        self.calls: dict[int, int] = {}
        self.outer: Tape | None = None

    def __enter__(self) -> None:
        self.calls = {}
        self.outer, active.tape = active.tape, self

    def __exit__(self, *error: object) -> None:
        active.tape = self.outer

    def next_path(self, neuron: nn.Module) -> str | None:
        """The path of this call of `neuron`, or None if it is no part of the network."""
        paths = self.paths.get(id(neuron))
        if paths is None:
            return None
        calls = self.calls.get(id(neuron), 0)
        self.calls[id(neuron)] = calls + 1
        return paths[calls % len(paths)]


class Recorder(Tape):
    """The tape of `run`: hands out starting states and keeps each neuron's whole trace."""

    def __init__(self, neurons: list[tuple[str, nn.Module]], states: dict[str, Any]) -> None:
        super().__init__(neurons)
        self.states = states
        self.traces: dict[str, Trace] = {}

    def claim(self, neuron: nn.Module) -> str:
        """The path under which this call of `neuron` is recorded."""
        name, path = type(neuron).__name__, self.next_path(neuron)
        if path is None:
            raise ValueError(
                f"The network called a {name} that is not one of its submodules, so its state "
                "cannot be carried. Keep it in an attribute or an nn.ModuleList."
            )
        if path in self.traces:
            raise ValueError(
                f"Layer {path!r} ({name}) was called twice in one pass, so it has no single "
                "state. Give each use its own neuron, or its own position in a Sequential."
            )
        return path


class RateMeter(Tape):
    """The tape of `fit`: keeps only each layer's mean firing rate."""

    def __init__(self, neurons: list[tuple[str, nn.Module]]) -> None:
        super().__init__(neurons)
        self._rates: dict[str, list[Tensor]] = {}
        self._dropped: dict[str, list[Tensor]] = {}
        self.ends_in_spikes = False  # whether the last neuron called was a spiking one

    def note(self, neuron: nn.Module, trace: Trace) -> None:
        """Count the spikes of one call of `neuron`."""
        if trace.spikes is None:
            return self.note_rate(neuron, None)
        rate = trace.spikes.detach().to(_checks.wide(trace.spikes.dtype)).mean()
        lost = trace.fields["dropped"].sum() / trace.spikes.numel() if neuron._drops else None
        self.note_rate(neuron, rate, lost)

    def note_rate(self, neuron: nn.Module, rate: Tensor | None, lost: Tensor | None = None) -> None:
        """Note the spikes that were passed on and dropped, each per neuron and step."""
        path = self.next_path(neuron)
        self.ends_in_spikes = rate is not None
        if path is not None and rate is not None:
            self._rates.setdefault(path, []).append(rate)
            if lost is not None:
                self._dropped.setdefault(path, []).append(lost / (rate + lost).clamp(min=1e-30))

    def take(self) -> dict[str, Tensor]:
        """The rates since the last call, as tensors on their device."""
        rates, self._rates = self._rates, {}
        return _means(rates)

    def take_dropped(self) -> dict[str, Tensor]:
        """Likewise, the share of its spikes that each `sparse.SpikeList` dropped."""
        dropped, self._dropped = self._dropped, {}
        return _means(dropped)


def _means(noted: dict[str, list[Tensor]]) -> dict[str, Tensor]:
    return {path: sum(seen[1:], seen[0]) / len(seen) for path, seen in noted.items()}
