"""snnTorch's neurons, where their equations differ from ours. `from_snntorch` makes them."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple, Sequence

import torch
from torch import Tensor, nn

from snnkit.functional import surrogate
from snnkit.neurons.base import Neuron


class PortedState(NamedTuple):
    membrane: Tensor
    current: Tensor
    inhibition: Any  # only Alpha has this second current
    spikes: Tensor


class Ported(Neuron):
    """The snnTorch neuron called `kind`. Its settings are snnTorch's own tensors, by their names.

    Without `memory`, it goes back to rest before each step. `output` is "spikes" or "membrane".
    `shapes` and `curve` describe the settings and the surrogate to a checkpoint.
    """

    def __init__(
        self,
        kind: str,
        reset: str,
        reset_delay: bool = True,
        memory: bool = True,
        output: str = "spikes",
        shapes: Sequence[Any] = (),
        curve: Sequence[Any] = (),
    ) -> None:
        super().__init__()
        self.kind, self.reset, self.reset_delay = kind, reset, reset_delay
        self.memory, self.output, self.shapes = memory, output, []  # type: ignore[var-annotated]
        curve = curve or ("Custom", surrogate.unsaved_derivative)
        self.surrogate = getattr(surrogate, curve[0])(*curve[1:])
        for name, shape, learns in shapes:
            self.share(name, nn.Parameter(torch.empty(shape)) if learns else torch.empty(shape))

    def share(self, name: str, value: Tensor) -> None:
        """Take `value` as the setting `name`."""
        self.shapes.append([name, list(value.shape), isinstance(value, nn.Parameter)])
        if isinstance(value, nn.Parameter):
            self.register_parameter(name, value)
        else:
            self.register_buffer(name, 1.0 * value)

    @property
    def curve(self) -> tuple[Any, ...]:
        if type(self.surrogate) not in surrogate.BUILT_IN:
            return ()
        return (type(self.surrogate).__name__, *dataclasses.astuple(self.surrogate))

    def extra_repr(self) -> str:
        return f"{self.kind}, reset={self.reset!r}, memory={self.memory}, output={self.output!r}"

    def initial_state(self, x: Tensor) -> PortedState:
        zeros = torch.zeros_like(x)
        return PortedState(zeros, zeros, zeros if self.kind == "Alpha" else None, zeros)

    def update(self: Any, x: Tensor, state: PortedState) -> tuple[Tensor, PortedState]:
        membrane, current, inhibition, spikes = state if self.memory else self.initial_state(x)
        fired = self.surrogate(membrane - self.threshold).detach()
        kept = 1 - fired
        x = x + self.V * spikes if hasattr(self, "V") else x

        if self.kind == "Lapicque":
            tau, dt = self.R * self.C, self.time_step
            current, membrane = x, x * self.R * (1 / tau) * dt + (1 - dt / tau) * membrane
        elif self.kind == "Alpha":
            alpha, beta = self.alpha.clamp(0, 1), self.beta.clamp(0, 1)
            current, inhibition = alpha * current + x, beta * inhibition - x
            membrane = (alpha.log() / (beta.log() - alpha.log()) + 1) * (current + inhibition)
            if self.reset == "zero":
                current, inhibition = current * kept, inhibition * kept
            elif self.reset == "subtract":
                membrane = membrane + state.inhibition * fired
                current, inhibition = current - self.threshold * fired, inhibition * kept
        else:
            current = self.alpha.clamp(0, 1) * current + x if "Synaptic" in self.kind else x
            before = membrane * kept if (self.kind, self.reset) == ("Leaky", "zero") else membrane
            membrane = self.beta.clamp(0, 1) * before + current

        if self.reset == "zero" and self.kind != "Leaky":  # this also drops the step's input
            membrane = membrane * kept
        elif self.reset == "subtract" and self.kind != "Alpha":
            membrane = membrane - fired * self.threshold
        spikes = self.surrogate(membrane - self.threshold)
        if not self.reset_delay and self.reset != "none":
            drop = membrane if self.reset == "zero" else self.threshold
            membrane = membrane - (spikes - fired) * drop
        after = PortedState(membrane, current, inhibition, spikes)
        return getattr(after, self.output), after
