"""What the stages of a network work on, and the plainest stage: call one layer."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit.backends import Choice
from snnkit.backends.cpu import events
from snnkit.backends.cpu.chain import Chain
from snnkit.backends.cpu.half import FORMATS
from snnkit.backends.operation import autocast
from snnkit.network import trial
from snnkit.network.standardize import Standardize
from snnkit.neurons import Neuron, Setting, Temporal, held_for
from snnkit.neurons.recording import Recorded, Request
from snnkit.neurons.temporal import simulate, takes_request

# Layers that give the same output for the same sample. On a held input they need to run only once.
_DETERMINISTIC = {
    Standardize, nn.Identity, nn.Flatten, nn.Unflatten, nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d,
    nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d, nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d,
    nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d, nn.LayerNorm, nn.GroupNorm,
    nn.ReLU, nn.LeakyReLU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh,
}  # fmt: skip
_DETERMINISTIC_IN_EVAL = {nn.Dropout, nn.Dropout2d, nn.BatchNorm1d, nn.BatchNorm2d}
_USUAL = _DETERMINISTIC | _DETERMINISTIC_IN_EVAL


def runs_once(layer: nn.Module) -> bool:
    """Whether `layer` gives the same output at every step of a held input."""
    kind = _checks.kind_of(layer)
    known = kind in _DETERMINISTIC or (kind in _DETERMINISTIC_IN_EVAL and not layer.training)
    return known and _checks.only_reweighted(layer)


class Flow:
    """A sequence on its way through the layers of `net`, and what they have recorded.

    It is `[steps, B, ...]`, or `[1, B, ...]` for as long as it is held.
    """

    def __init__(self, net: nn.Module, x: Tensor, steps: int, request: Request) -> None:
        self.net, self.steps, self.request = net, steps, request
        self.recorded: Recorded = []
        self.position = 0  # the number of layers behind it
        self.source = net  # the last of them that did more than flatten it
        self.tabulated: nn.Module | None = None  # neurons whose read-out would sum by tables
        self._x = x
        self._chain: Chain | None = None

    def take(self) -> Tensor:
        """The sequence as a tensor, for torch to work on."""
        if self._chain is not None:
            self._x, self._chain = self._chain.close(), None
        return self._x

    def put(self, x: Tensor) -> None:
        """Go on with `x`, in place of what was taken."""
        self._x = x

    def chain(self, for_synapse: bool = False) -> Chain:
        """The chain to which the next kernel is added, if the kernels can run."""
        if self._chain is not None and not (for_synapse and self.casts()):
            return self._chain
        x = self.take()
        reason = backends.synapses_unsupported() or events.unsupported_input(x)
        if reason:
            raise events.Unsupported(reason)
        half = x.dtype if x.dtype in FORMATS else None
        if for_synapse and x.dtype == torch.float32:
            half = autocast()
        self._chain = Chain(x, half)
        return self._chain

    def casts(self) -> bool:
        """Whether autocast would give a synapse another format than the chain has."""
        return self._chain is not None and autocast() not in (None, self._chain.half)

    def done(self, layers: Sequence[nn.Module], backend: str | None, reason: str) -> None:
        """Move past `layers`, and tell `explain` which back end, if any, computed them together."""
        self.position += len(layers)
        self.source = layers[-1]
        if backend and self.request.record == "plan":
            choice = Choice(backend, reason)
            self.recorded += [(layer, choice) for layer in layers]


def call(flow: Flow, layer: nn.Module, reason: str) -> None:
    """Call `layer` as it is. `reason` is what `explain` says if torch computes it."""
    x, steps, request = flow.take(), flow.steps, flow.request
    held = x.shape[0] != steps
    recorded: Recorded = []
    if not _wants_sequence(layer):
        x = x if held and runs_once(layer) else held_for(steps, x)
        output = on_each_sample(flow.net, layer, x.flatten(0, 1)).unflatten(0, x.shape[:2])
    else:
        if not is_known(type(layer)):
            trial.check(flow.net, layer, held_for(steps, x), True, bool(request.states))
        for synapse in _recurrent_synapses(layer) if isinstance(layer, Neuron) else ():
            trial.check(flow.net, synapse, x)
        if held and takes_request(layer):
            output, recorded = simulate(layer, x.squeeze(0), steps, request)
        else:
            output, recorded = simulate(layer, held_for(steps, x), None, request)
            flow.steps = _checked_output(layer, output, 1, x.shape[1]).shape[0]
    flow.put(output)
    flow.recorded += recorded
    reason = "its own scan" if isinstance(layer, Temporal) else reason
    flow.done([layer], None if recorded else "torch", reason)


def flattens(layer: nn.Module) -> bool:
    """Whether `layer` only turns each sample into a vector."""
    return _checks.is_exactly(layer, nn.Flatten) and (layer.start_dim, layer.end_dim) == (1, -1)


def on_each_sample(net: nn.Module, layer: nn.Module, x: Tensor) -> Tensor:
    """An ordinary layer of `net` on `[N, ...]`, whose samples may be from different steps."""
    if not is_known(type(layer)) or trial.always_pools(layer):
        trial.check(net, layer, x[None])
    if getattr(layer, "inplace", False):
        x = x.clone()  # it may be the caller's, and the steps of a held input share their memory
    return _checked_output(layer, layer(x), 0, x.shape[0])


def is_known(kind: Any) -> bool:
    """Whether such a layer needs no trial: a neuron, one of ours, or a usual one of torch's."""
    if issubclass(kind, Temporal) and not kind._is_neuron:
        return kind.forward is Temporal.forward and kind.scan.__module__.startswith("snnkit.")
    return issubclass(kind, Neuron) or getattr(kind, "base_type", kind) in _USUAL


def _recurrent_synapses(neuron: nn.Module) -> list[nn.Module]:
    """The unfamiliar modules through which a neuron is recurrent."""
    parts = neuron.named_modules()
    found = (part for path, part in parts if path.endswith(("synapse", "settings.recurrent")))
    return [part for part in found if not isinstance(part, Setting) and not is_known(type(part))]


def _wants_sequence(layer: nn.Module) -> bool:
    if isinstance(layer, Temporal):
        return True
    return any(child is not None and _wants_sequence(child) for child in layer._modules.values())


def _checked_output(layer: nn.Module, output: object, axis: int, size: int) -> Tensor:
    if not isinstance(output, Tensor):
        raise TypeError(
            f"{type(layer).__name__} must return one tensor, got {type(output).__name__}. "
            "Wrap it in a module that picks the tensor to pass on."
        )
    if output.dim() <= axis or output.shape[axis] != size:
        expected = f"[time, {size}, ...]" if axis else f"[{size}, ...] (time folded into batch)"
        raise ValueError(
            f"{type(layer).__name__} must keep the batch axis and give {expected}, but gave "
            f"{list(output.shape)}. Check the input's axes: [time, batch, ...], or [batch, ...] "
            "with steps=. Inside your own module, wrap ordinary layers in PerStep."
        )
    return output
