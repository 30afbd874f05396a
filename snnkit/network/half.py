"""Stages that compute in float16 or bfloat16 on a CPU, without leaving the float32 kernels.

From a synapse on, values stay in float32 and are rounded wherever the format would round them.
They become half-precision tensors again where other code is to see them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks, backends
from snnkit.backends.cpu import half as formats
from snnkit.backends.cpu import library
from snnkit.backends.cpu.half import Half, rounded
from snnkit.backends.operation import autocast, without_autocast
from snnkit.network.stage import Layer, Outcome, Stage, run_stages
from snnkit.neurons import Neuron
from snnkit.neurons.built_in import KINDS, Spiking
from snnkit.neurons.recording import Request
from snnkit.neurons.temporal import takes_request

SYNAPSES = (nn.Linear, nn.Conv2d)


def format_for(x: Tensor) -> Half:
    """The half format in which a network computes on `x`, if the CPU's kernels can take part."""
    if _checks.is_compiling():
        return None
    half = autocast() or (x.dtype if x.dtype in formats.FORMATS else None)
    if half is None or not _checks.is_readable(x) or _checks.has_tangents():
        return None
    return None if backends.synapses_unsupported() or library.problem() else half


def _is_computed_in(half: torch.dtype, x: Tensor) -> bool:
    """Whether torch would compute on `x` in that format, and the kernels can read it."""
    narrow = x.dtype == half or (x.dtype == torch.float32 and autocast() is not None)
    return narrow and x.layout == torch.strided and _checks.is_readable(x)


def can_widen(layer: nn.Module, half: torch.dtype) -> bool:
    """Whether `layer` can be given float32 values that stand for ones in `half`."""
    if isinstance(layer, Neuron):
        return takes_request(layer)
    known = _checks.kind_of(layer) in (*SYNAPSES, nn.Flatten, nn.MaxPool2d)
    if not known or not _checks.is_untouched(layer):
        return False
    return all(w is None or _is_computed_in(half, w) for w in layer._parameters.values())


class Widened(NamedTuple):
    """Neighbouring `layers` that can be widened, starting with a synapse, and their stages."""

    layers: list[nn.Module]
    stages: list[Stage]
    half: torch.dtype

    def run(self, x: Tensor, steps: int, request: Request) -> Outcome:
        if not _is_computed_in(self.half, x):
            return run_stages([Layer(layer) for layer in self.layers], x, steps, request)
        (x,) = (x.float(),) if x.dtype == self.half else rounded(self.half, x)
        x, steps, recorded = run_stages(self.stages, x, steps, request)
        return Outcome(x.to(self.half), steps, recorded)


def alone(layer: nn.Module, half: Half, reason: str = "an ordinary layer") -> Stage:
    """The stage for one layer, whose input is widened unless `half` is None."""
    stage = Layer(layer, reason)
    return _Rounding(stage, half) if half and isinstance(layer, (Neuron, *SYNAPSES)) else stage


class _Rounding(NamedTuple):
    """A neuron or a dense synapse, between widened values."""

    stage: Layer
    half: torch.dtype

    def run(self, x: Tensor, steps: int, request: Request) -> Outcome:
        layer, half = self.stage.layer, self.half
        if isinstance(layer, Neuron) and request.record != "traces":
            x, steps, recorded = self.stage.run(x, steps, request)
            fires = isinstance(layer, Spiking) and type(layer) in KINDS.values()
            return Outcome(
                rounded(half, x, how="gradient" if fires else "copy")[0], steps, recorded
            )
        if isinstance(layer, Neuron) or formats.is_native(half):
            x, steps, recorded = self.stage.run(x.to(half), steps, request)
            return Outcome(x.float(), steps, recorded)

        synapse: Any = layer
        product = F.linear if isinstance(layer, nn.Linear) else synapse._conv_forward
        with without_autocast():
            y = product(x.flatten(0, 1), *rounded(half, synapse.weight, synapse.bias))
        (y,) = rounded(half, y.contiguous(), how="in place")
        return Outcome(y.unflatten(0, x.shape[:2]), steps, self.stage.planned(request))
