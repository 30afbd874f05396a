"""Networks: neurons and ordinary `torch.nn` layers, run layer by layer over the whole sequence."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._checks import is_untouched
from snnkit.network import plan as shortcuts
from snnkit.network.standardize import Standardize
from snnkit.neurons import Neuron, Temporal, as_sequence, held_for, neurons_in

# Layers that give the same output for the same sample. On a held input they need to run only once.
_DETERMINISTIC = {
    Standardize, nn.Identity, nn.Flatten, nn.Unflatten, nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d,
    nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d, nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d,
    nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d, nn.LayerNorm, nn.GroupNorm,
    nn.ReLU, nn.LeakyReLU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh,
}  # fmt: skip
_DETERMINISTIC_IN_EVAL = {nn.Dropout, nn.Dropout2d, nn.BatchNorm1d, nn.BatchNorm2d}


def _runs_once(layer: nn.Module) -> bool:
    kind = type(layer)
    known = kind in _DETERMINISTIC or (kind in _DETERMINISTIC_IN_EVAL and not layer.training)
    return known and is_untouched(layer)


def _takes_steps(layer: nn.Module) -> bool:
    ours = type(layer).forward in (Neuron.forward, Sequential.forward, Residual.forward)
    return ours and is_untouched(layer)


def _wants_sequence(layer: nn.Module) -> bool:
    if isinstance(layer, (Temporal, PerStep)):
        return True
    return any(child is not None and _wants_sequence(child) for child in layer._modules.values())


def _checked_output(layer: nn.Module, output: Any, axis: int, size: int) -> Tensor:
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
    steps, batch = x.shape[:2]
    folded = x.flatten(0, 1)
    if getattr(layer, "inplace", False):
        folded = folded.clone()  # the steps of a held input share their memory
    output = _checked_output(layer, layer(folded), 0, steps * batch)
    return output.reshape(steps, batch, *output.shape[1:])


def _call(layer: nn.Module, x: Tensor, steps: int) -> tuple[Tensor, int]:
    """Apply one layer to a sequence, which may be held (`[1, B, ...]`) and may stay so."""
    held = x.shape[0] != steps
    if not _wants_sequence(layer):
        return _per_step(layer, x if held and _runs_once(layer) else held_for(steps, x)), steps
    if held and _takes_steps(layer):
        return layer(x.squeeze(0), steps=steps), steps
    output = _checked_output(layer, layer(held_for(steps, x)), 1, x.shape[1])
    return output, output.shape[0]


class Sequential(Temporal, nn.Sequential):
    """Layers in order. It maps `[T, B, ...]`, or `[B, ...]` held for `steps`, to `[T, B, ...]`.

    Ordinary layers see time folded into the batch. A layer that contains a neuron gets the
    sequence as it is. With `input_shape`, the shape of one sample at one step, a forgotten
    `steps=` is caught too.

    >>> net = Sequential(nn.Flatten(), nn.Linear(784, 10), sk.LIF(beta=0.9))
    >>> net(torch.rand(8, 1, 28, 28), steps=25).shape
    torch.Size([25, 8, 10])
    """

    def __init__(self, *layers: Any, input_shape: Sequence[int] | None = None) -> None:
        super().__init__(*layers)
        for name, layer in self._modules.items():
            if layer is None:
                raise TypeError(f"Layer {name} is None. Leave it out, or use nn.Identity().")
        self.input_shape = None if input_shape is None else as_shape("input_shape", input_shape)

    def forward(self, x: Tensor, steps: int | None = None) -> Tensor:
        x, steps = self._checked_input(x, steps)
        layers = list(self._modules.values())
        while layers:
            x, done = shortcuts.take(layers, x, steps)
            if not done:
                x, steps = _call(layers[0], x, steps)
            layers = layers[done or 1 :]
        return held_for(steps, x)

    def _checked_input(self, x: Tensor, steps: int | None) -> tuple[Tensor, int]:
        x = _checks.tensor("The input", x)
        shape = self.input_shape
        if shape is not None and x.shape[2 if steps is None else 1 :] != shape:
            sample = ", ".join(map(str, shape))
            hint = "Reshape the input, or build the network with another input_shape."
            if steps is None and x.shape[1:] == shape:
                hint = "This looks like a batch of static samples: pass steps=, such as steps=25."
            elif steps is not None and x.shape[2:] == shape:
                hint = "This is already a sequence: leave out steps=."
            raise ValueError(
                f"This network expects [time, batch, {sample}], or [batch, {sample}] with steps=; "
                f"got {list(x.shape)} with steps={steps}. {hint}"
            )
        if x.is_floating_point() or any(isinstance(m, nn.Embedding) for m in self.modules()):
            return as_sequence(self, x, steps)
        weights = (p.dtype for name, p in self.named_parameters() if not name.endswith(".offset"))
        return as_sequence(self, x, steps, next(weights, torch.get_default_dtype()))


class Residual(Sequential):
    """Layers in order, with the input added to their output.

    >>> block = Residual(nn.Linear(64, 64), sk.LIF(beta=0.9))
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__(*layers)

    def forward(self, x: Tensor, steps: int | None = None) -> Tensor:
        output = super().forward(x, steps)
        x, steps = self._checked_input(x, steps)
        if output.shape != (steps, *x.shape[1:]):
            raise ValueError(
                f"Residual adds its input, {[steps, *x.shape[1:]]}, to its output, "
                f"{list(output.shape)}, so they must match. Use layers that keep the shape."
            )
        return output + x


class PerStep(nn.Module):
    """Apply an ordinary layer to every step of `[T, B, ...]`, inside your own module.

    >>> PerStep(nn.Conv2d(1, 4, 3))(torch.rand(25, 8, 1, 10, 10)).shape
    torch.Size([25, 8, 4, 8, 8])
    """

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        if not isinstance(layer, nn.Module):
            raise TypeError(f"PerStep takes a torch.nn layer, got {layer!r}.")
        if neurons_in(layer):
            raise ValueError(
                f"PerStep folds time into the batch, but {type(layer).__name__} is or contains a "
                "neuron, which needs the time axis. Use it without PerStep."
            )
        self.layer = layer

    def forward(self, x: Tensor, steps: int | None = None) -> Tensor:
        x, steps = as_sequence(self, x, steps)
        x = held_for(steps, x)
        output, done = shortcuts.take([self.layer], x, steps)
        return output if done else _per_step(self.layer, x)


def as_shape(name: str, sizes: int | Sequence[int]) -> tuple[int, ...]:
    """One size or several, as a tuple of positive ints."""
    listed = sizes if isinstance(sizes, Sequence) else [sizes]
    return tuple(_checks.whole_number(f"Each size in {name}", size) for size in listed)
