"""The small layers that `check` runs on an IPU, each with its own input."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import torch
from torch import Tensor, nn

from snnkit.functional import surrogate
from snnkit.network import Sequential, SpikeList
from snnkit.neurons import LI, LIF, CubaLIF, Neuron
from snnkit.neurons.adlif import AdLIF

_STEPS, _BATCH, _WIDTH = 5, 3, 4
_GAUSSIAN = surrogate.Custom(lambda v: torch.exp(-v * v))


def _eighths(*shape: int, low: int = -8, high: int = 8) -> Tensor:
    """These add up exactly, so some membranes land on the threshold, and must not fire."""
    return torch.randint(low, high + 1, shape) / 8


class Case(nn.Module):
    """`call(layer, x)` and a loss on it. `x` is a parameter, so that it gets a gradient."""

    weights: Tensor

    def __init__(self, layer: Any, call: Callable[..., Tensor] = lambda f, x: f(x)) -> None:
        super().__init__()
        self.layer, self.call = layer, call
        self.x = nn.Parameter(_eighths(_STEPS, _BATCH, _WIDTH, low=-4, high=13))
        self.register_buffer("weights", _eighths(_STEPS, _BATCH, _WIDTH))

    def forward(self, one: Tensor) -> tuple[Tensor, Tensor]:
        """`one` is the input that a program must have. The layer gets its dtype."""
        output = self.call(self.layer, self.x.to(one.dtype) * one).float()
        return output, (output * self.weights).sum()


def _in_chunks(neuron: Neuron, x: Tensor) -> Tensor:
    """The spikes of a run in two parts, with the second part's other fields added."""
    head = neuron.run(x[:2])
    tail = neuron.run(x[2:], head.state)
    others = tail.fields["membrane"] - tail.fields["current"] / 2
    return torch.cat([head.output.float(), tail.output.float() + others])


class _Level(NamedTuple):
    value: Tensor


class _EveryFunction(Neuron):
    """A printed step calls the IPU's own versions of these, which no built-in neuron needs."""

    def initial_state(self, x: Tensor) -> _Level:
        return _Level(torch.zeros_like(x))

    def update(self, x: Tensor, state: _Level) -> tuple[Tensor, _Level]:
        value = state.value.tanh() + x.sin() * x.cos() - (-x.abs()).exp() + x.floor() / 8
        value = value + (2 + x * x).log().sqrt() + x.sigmoid()
        return value, _Level(value)


def of_ops() -> dict[str, Case]:
    """A case for each use of the custom ops."""
    curves = [*(kind() for kind in surrogate.BUILT_IN), surrogate.FastSigmoid(25)]
    cases = {f"spike, {curve}": Case(curve) for curve in curves}
    cases["spike, Custom"] = Case(_GAUSSIAN)
    learned: dict[str, Any] = {"alpha": 0.6, "beta": [0.5, 0.7, 0.8, 0.9]}
    learned.update(threshold=0.93, recurrent=-0.2)
    for reset in ("subtract", "zero", "none"):
        cases[f"LIF, reset {reset}"] = Case(LIF(0.5, reset=reset))
        neuron = CubaLIF(
            **learned, learn=[*learned], reset=reset, detach_reset=False, surrogate=surrogate.ATan()
        )
        cases[f"CubaLIF, learned, in chunks, reset {reset}"] = Case(neuron, _in_chunks)
    cases["LIF, held input"] = Case(LIF(0.75), lambda neuron, x: neuron(x[0], steps=len(x)))
    cases["LI"] = Case(LI(0.5))
    cases["AdLIF"] = Case(AdLIF(_WIDTH))
    cases["every function that a step may call"] = Case(_EveryFunction())
    for name, slots, share in [("overflowing", 1, 0.9), ("partly full", 3, 0.5), ("full", 4, None)]:
        listed = SpikeList(LIF(0.5), capacity=slots, gradient_threshold=share)
        synapse = nn.Linear(_WIDTH, _WIDTH, bias=False)
        synapse.weight.data = _eighths(_WIDTH, _WIDTH)
        cases[f"sparse codelets, {name}"] = Case(Sequential(listed, synapse))
    return cases


def of_other_layers() -> dict[str, Case]:
    """Cases in which the ops work together with PopTorch's own."""
    first, second, third = (nn.Linear(_WIDTH, _WIDTH) for _ in range(3))
    return {
        "recurrent nn.Linear": Case(LIF(0.9, recurrent=first)),
        "custom surrogate": Case(LIF(0.5, surrogate=_GAUSSIAN)),
        "spike lists": Case(Sequential(second, SpikeList(LIF(0.9), capacity=2), third)),
    }
