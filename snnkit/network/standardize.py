"""Input scaling as a layer, so that it travels with the network."""

from __future__ import annotations

from typing import Any, Iterator

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.neurons import Values

_CHUNK = 2**20  # values


class Standardize(nn.Module):
    """Map `[B, C, ...]` to (x - mean) / std, with one value, or one per feature or channel.

    >>> Standardize(0.5, 0.25)(torch.ones(1, 2))
    tensor([[2., 2.]])
    """

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Values, std: Values) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("std", std)):
            value = torch.as_tensor(values).detach()
            value = value.to(_checks.wide(value.dtype), copy=True)
            if value.dim() > 1:
                raise ValueError(
                    f"{name} must be one number, or one per feature or channel, got shape "
                    f"{list(value.shape)}. Pass a tensor with one axis."
                )
            _checks.finite(name, value)
            self.register_buffer(name, value)
        sizes = {self.mean.numel(), self.std.numel()}
        if len(sizes - {1}) > 1 or 0 in sizes:
            raise ValueError(
                f"mean has {self.mean.numel()} values and std has {self.std.numel()}. "
                "Give each one value, or one per feature or channel."
            )
        if (self.std <= 0).any():
            raise ValueError(
                f"std must be above 0, got {self.std.min():g}. Use 1 for a constant feature."
            )

    @classmethod
    def from_data(cls, train: Any, *, temporal: bool | None = None) -> Standardize:
        """Measure each channel or feature of a training set, or of a tensor `[N, C, ...]`.

        With `temporal=True`, samples are sequences `[T, C, ...]`. Data sets from `datasets.load`
        know this themselves. A constant channel is shifted but not scaled.

        >>> Standardize.from_data(torch.tensor([[1.0, 5.0], [5.0, 5.0]])).std
        tensor([2., 1.])
        """
        if temporal is None:
            temporal = getattr(train, "temporal", False)
        count, mean, spread = 0, torch.zeros(()), torch.zeros(())
        for chunk in _chunks(getattr(train, "train", train), temporal):
            chunk = _checks.floats("The data", chunk).double()
            values = chunk.reshape(len(chunk), -1) if chunk.dim() < 2 else chunk
            values = values.transpose(0, 1).flatten(1)
            # Merge this chunk's mean and sum of squared deviations into the running ones.
            size, shift = values.shape[1], values.mean(1) - mean
            spread = spread + values.var(1, unbiased=False) * size
            spread = spread + shift**2 * count * size / (count + size)
            mean, count = mean + shift * size / (count + size), count + size
        if count == 0:
            raise ValueError("Standardize.from_data needs at least one sample, got none.")
        std = (spread / count).sqrt()
        constant = std <= 1e-12 * mean.abs()
        return cls(mean.float(), std.masked_fill(constant, 1).float())

    def forward(self, x: Tensor) -> Tensor:
        x = _checks.floats("The input of Standardize", x, self.mean.dtype)
        channels = max(self.mean.numel(), self.std.numel())
        if channels > 1 and (x.dim() < 2 or x.shape[1] != channels):
            raise ValueError(
                f"Standardize has {channels} channels and expects [batch, {channels}, ...], got "
                f"{list(x.shape)}. Put it first in the network, before any Flatten."
            )
        shape = (-1, *[1] * (x.dim() - 2))
        return ((x - self.mean.reshape(shape)) / self.std.reshape(shape)).to(x.dtype)

    def extra_repr(self) -> str:
        return f"channels={self.mean.numel()}"


def _chunks(data: Any, temporal: bool) -> Iterator[Tensor]:
    """The inputs as `[N, C, ...]`, a few megabytes at a time, with time folded into N."""
    if isinstance(data, tuple) and len(data) == 2 and all(hasattr(part, "shape") for part in data):
        data = data[0]  # inputs and labels
    pending: list[Tensor] = []
    for index in range(len(data)):
        sample = data[index]
        x = torch.as_tensor(sample[0] if isinstance(sample, (tuple, list)) else sample).detach()
        pending.append(x if temporal else x.unsqueeze(0))
        if len(pending) * x.numel() >= _CHUNK or index == len(data) - 1:
            yield torch.cat(pending).cpu()
            pending = []
