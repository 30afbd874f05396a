"""Input scaling as a layer, so that it travels with the network."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import Subset

from snnkit import _checks
from snnkit.functional.inputs import inputs_of, is_pair, without_loader
from snnkit.functional.sequences import Sequences, like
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
            value = value.to(_checks.compute_dtype(value.dtype), copy=True)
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

        With `temporal=True`, samples are sequences `[T, C, ...]`. That goes without saying for data
        from `datasets.load`, for its slices and for samples of unequal length. Padding does not
        count. A constant channel is shifted but not scaled.

        >>> Standardize.from_data(torch.tensor([[1.0, 5.0], [5.0, 5.0]])).std
        tensor([2., 1.])
        """
        temporal = getattr(train, "temporal", None) if temporal is None else temporal
        data = without_loader(getattr(train, "train", train))
        data = data[0] if isinstance(data, tuple) and is_pair(data) else data
        if isinstance(data, Sequences):
            data, temporal = data.unpadded(), temporal is not False
        if len(data) == 0:
            raise ValueError("Standardize.from_data needs at least one sample, got none.")
        temporal = getattr(data, "temporal", None) if temporal is None else temporal
        # As a pair or a `Subset`, two rows cannot be taken for inputs and labels.
        source = Subset(data, range(len(data))) if type(data) in (list, tuple) else data
        source = (data, data) if hasattr(data, "__array__") else source
        first = inputs_of(source, slice(1))
        axis, at_once = 2 if temporal else 1, max(1, _CHUNK // max(1, first.numel()))
        count, mean, spread = 0, torch.zeros(()), torch.zeros(())
        for start in range(0, len(data), at_once):
            x: Any = inputs_of(source, slice(start, start + at_once))
            if temporal is None and (isinstance(x, Sequences) or x.shape[1:] != first.shape[1:]):
                return cls.from_data(data, temporal=True)
            is_padded = isinstance(x, Sequences) and not x.steps.real.all()
            if x.shape[axis:] != first.shape[axis:] or (is_padded and not temporal):
                raise ValueError(
                    "Samples may differ only in their length in time, but got shapes "
                    f"{list(first.shape[1:])} and {list(x.shape[1:])}. Give them one size; or, "
                    "for sequences with time first, pass temporal=True."
                )
            x = torch.cat(x.unpadded()) if is_padded else x.flatten(0, axis - 1)
            x = _checks.floats("The data", x).detach().cpu().double()
            values = x[None] if x.dim() < 2 else x.transpose(0, 1).flatten(1)
            # Merge this chunk's mean and sum of squared deviations into the running ones.
            size, shift = values.shape[1], values.mean(1) - mean
            spread = spread + values.var(1, unbiased=False) * size
            spread = spread + shift**2 * count * size / (count + size)
            mean, count = mean + shift * size / (count + size), count + size
        # With other sizes, a layer that was measured along the wrong axis refuses its input.
        if temporal is None and first.dim() > 2 and first.shape[1] == first.shape[2] > 1:
            raise ValueError(
                f"Samples of shape {list(first.shape[1:])} could be sequences [time, features, ...]"
                " or static [channels, ...]. Say which: from_data(..., temporal=True) or False."
            )
        std = (spread / count).sqrt()
        constant = std <= 1e-12 * mean.abs()
        blurred = ~constant & (std > 1e-3) & (std < 1e-6 * mean.abs())
        if blurred.any():
            raise ValueError(
                f"The data has values near {mean[blurred][0]:.10g} that differ too little for "
                "float32. Subtract a fixed start from them, such as the first time."
            )
        return cls(mean.float(), std.masked_fill(constant, 1).float())

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(x, Sequences):  # which have two axes before their channels
            return like(x, self.forward(x.plain().flatten(0, 1)).reshape(x.shape))
        x = _checks.floats("The input of Standardize", x, self.mean.dtype)
        channels = max(self.mean.numel(), self.std.numel())
        if channels > 1 and (x.dim() < 2 or x.shape[1] != channels):
            raise ValueError(
                f"Standardize has {channels} channels and expects [batch, {channels}, ...], got "
                f"{list(x.shape)}. Put it first in the network, before any Flatten. If the "
                "samples are sequences, measure them with from_data(..., temporal=True)."
            )
        shape = (-1, *[1] * (x.dim() - 2))
        return ((x - self.mean.reshape(shape)) / self.std.reshape(shape)).to(x.dtype)

    def extra_repr(self) -> str:
        return f"channels={self.mean.numel()}"
