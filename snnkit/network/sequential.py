"""Networks: neurons and ordinary `torch.nn` layers, run layer by layer over the whole sequence."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.backends.reference import AnyState
from snnkit.network import streaming
from snnkit.network.plan import run_layers
from snnkit.neurons import Temporal, as_sequence, held_for, stateful_in
from snnkit.neurons.recording import Recorded, Request


class Sequential(Temporal, nn.Sequential):
    """Layers in order. It maps `[T, B, ...]`, or `[B, ...]` held for `steps`, to `[T, B, ...]`.

    Ordinary layers see time folded into the batch. A layer that contains a neuron gets the
    sequence as it is. With `input_shape`, the shape of one sample at one step, a forgotten
    `steps=` is caught too.

    >>> net = Sequential(nn.Flatten(), nn.Linear(784, 10), sk.LIF(beta=0.9))
    >>> net(torch.rand(8, 1, 28, 28), steps=25).shape
    torch.Size([25, 8, 10])
    """

    def __init__(self, *layers: nn.Module, input_shape: Sequence[int] | None = None) -> None:
        super().__init__(*layers)
        for name, layer in self._modules.items():
            if layer is None:
                raise TypeError(f"Layer {name} is None. Leave it out, or use nn.Identity().")
        self.input_shape = None if input_shape is None else as_shape("input_shape", input_shape)

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        x, steps = self._checked_input(x, steps)
        x, steps, recorded = run_layers(self, self, x, steps, request)
        return held_for(steps, x), recorded

    def step(self, x: Tensor, state: AnyState = None) -> tuple[Tensor, AnyState]:
        if type(self) is Sequential and streaming.has_fast_path(self, x, state):
            return streaming.step(self, x, state)
        return super().step(x, state)

    def _checked_input(self, x: Tensor, steps: int | None) -> tuple[Tensor, int]:
        x = _checks.tensor("The input", x)
        shape, trained = self.input_shape, self.__dict__.get("trained_with") or {}
        layout = trained.get("layout") or {}
        static = layout.get("temporal") is False and layout.get("shape") == list(x.shape[1:])
        if shape is None and steps is None and static:
            shape = x.shape[1:]  # that of the samples that it was trained on, so steps= is missing
        if isinstance(steps, (Tensor, tuple, dict)):
            shape = None  # `as_sequence` has a better message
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

    Where the layers change the shape, give a `shortcut` that changes the input's alike. It is a
    layer or a `Sequential`, and is not among the layers that indexing and iterating reach.

    >>> block = Residual(nn.Linear(64, 32), sk.LIF(beta=0.9), shortcut=nn.Linear(64, 32))
    >>> block(torch.rand(25, 8, 64)).shape
    torch.Size([25, 8, 32])
    """

    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__(*layers)
        if shortcut is not None:
            self.add_module("shortcut", shortcut)

    @property
    def shortcut(self) -> nn.Module | None:
        """The layer that the input goes through before it is added, or None."""
        return self._modules.get("shortcut")

    def add_module(self, name: str, module: nn.Module | None) -> None:
        if name != "shortcut":
            super().add_module(name, module)
        elif isinstance(module, nn.Module):
            self._modules[name] = module
        else:
            raise TypeError(f"shortcut must be a layer, such as nn.Linear(64, 32); got {module!r}.")
        if "shortcut" in self._modules:  # it stays last, where no index reaches it
            self._modules["shortcut"] = self._modules.pop("shortcut")

    def __iter__(self) -> Iterator[Any]:
        return (layer for name, layer in self._modules.items() if name != "shortcut")

    def __len__(self) -> int:
        return len(self._modules) - ("shortcut" in self._modules)

    def __delitem__(self, index: slice | int) -> None:
        shortcut = self._modules.pop("shortcut", None)  # or it would be numbered as a layer
        try:
            super().__delitem__(index)
        finally:
            if shortcut is not None:
                self.add_module("shortcut", shortcut)

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        added, length = self._checked_input(x, steps)
        before: Recorded = []
        if self.shortcut is not None:
            added, length, before = run_layers(self, [self.shortcut], added, length, request)
        output, recorded = super()._simulate(x, steps, request)
        if output.shape != (length, *added.shape[1:]):
            raise ValueError(
                f"Residual adds its input, {[length, *added.shape[1:]]}, to its output, "
                f"{list(output.shape)}, so they must match. Use layers that keep the shape, or a "
                "shortcut= that changes it alike, such as an nn.Linear or a 1 x 1 nn.Conv2d."
            )
        return output + added, before + recorded


class PerStep(Temporal):
    """Apply an ordinary layer to every step of `[T, B, ...]`, inside your own module.

    >>> PerStep(nn.Conv2d(1, 4, 3))(torch.rand(25, 8, 1, 10, 10)).shape
    torch.Size([25, 8, 4, 8, 8])
    """

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        if not isinstance(layer, nn.Module):
            raise TypeError(f"PerStep takes a torch.nn layer, got {layer!r}.")
        if stateful_in(layer):
            raise ValueError(
                f"PerStep folds time into the batch, but {type(layer).__name__} is or contains a "
                "neuron, which needs the time axis. Use it without PerStep."
            )
        self.layer = layer

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        x, steps = as_sequence(self, x, steps)
        x, _, recorded = run_layers(self, [self.layer], held_for(steps, x), steps, request)
        return x, recorded


def as_shape(name: str, sizes: int | Sequence[int]) -> tuple[int, ...]:
    """One size or several, as a tuple of positive ints."""
    listed = sizes if isinstance(sizes, Sequence) else [sizes]
    return tuple(_checks.whole_number(f"Each size in {name}", size) for size in listed)
