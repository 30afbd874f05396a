"""One stage of a network's plan, in its plainest form: call one layer."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from torch import Tensor, nn

from snnkit import _checks
from snnkit._checks import is_untouched
from snnkit.backends import Choice
from snnkit.network.standardize import Standardize
from snnkit.neurons import Temporal, held_for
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
ORDINARY = _DETERMINISTIC | _DETERMINISTIC_IN_EVAL  # these are known to keep the batch axis


def runs_once(layer: nn.Module) -> bool:
    kind = _checks.kind_of(layer)
    known = kind in _DETERMINISTIC or (kind in _DETERMINISTIC_IN_EVAL and not layer.training)
    return known and is_untouched(layer)


class Outcome(NamedTuple):
    """A stage's output, which has one step if it is still held for `steps`."""

    x: Tensor
    steps: int
    recorded: Recorded


class Stage(Protocol):
    """One layer, or a few that share a kernel."""

    def run(self, x: Tensor, steps: int, request: Request) -> Outcome:
        """Apply the layers to `[steps, B, ...]`, or to `[1, B, ...]` held for `steps`."""


class Layer(NamedTuple):
    """A layer that is called as it is. `reason` is what `explain` says if torch computes it."""

    layer: nn.Module
    reason: str = "an ordinary layer"

    def run(self, x: Tensor, steps: int, request: Request) -> Outcome:
        layer, held = self.layer, x.shape[0] != steps
        recorded: Recorded = []
        if not _wants_sequence(layer):
            output = _per_step(layer, x if held and runs_once(layer) else held_for(steps, x))
        elif held and takes_request(layer):
            output, recorded = simulate(layer, x.squeeze(0), steps, request)
        else:
            output, recorded = simulate(layer, held_for(steps, x), None, request)
            steps = checked_output(layer, output, 1, x.shape[1]).shape[0]
        return Outcome(output, steps, recorded or self.planned(request))

    def planned(self, request: Request) -> Recorded:
        """What `explain` is told if torch computes the layer."""
        return [(self.layer, Choice("torch", self.reason))] if request.record == "plan" else []


def run_stages(stages: list[Stage], x: Tensor, steps: int, request: Request) -> Outcome:
    """Run one stage after another."""
    recorded: Recorded = []
    for stage in stages:
        x, steps, found = stage.run(x, steps, request)
        recorded += found
    return Outcome(x, steps, recorded)


def flattens(layer: nn.Module) -> bool:
    """Whether `layer` only turns each sample into a vector."""
    return _checks.is_plain(layer, nn.Flatten) and (layer.start_dim, layer.end_dim) == (1, -1)


def _wants_sequence(layer: nn.Module) -> bool:
    if isinstance(layer, Temporal):
        return True
    return any(child is not None and _wants_sequence(child) for child in layer._modules.values())


def checked_output(layer: nn.Module, output: object, axis: int, size: int) -> Tensor:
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


def _per_step(layer: nn.Module, x: Tensor) -> Tensor:
    if x.dim() > 2 and flattens(layer):
        return x.flatten(2)
    steps, batch = x.shape[:2]
    folded = x.flatten(0, 1)
    if getattr(layer, "inplace", False):
        folded = folded.clone()  # the steps of a held input share their memory
    output = checked_output(layer, layer(folded), 0, steps * batch)
    return output.reshape(steps, batch, *output.shape[1:])
