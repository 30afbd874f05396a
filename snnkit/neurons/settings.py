"""A neuron's numbers (decays, threshold, self-weight): validated, and learnable within range."""

from __future__ import annotations

from typing import Any, Callable, Sequence, Union

import torch
from torch import Tensor, nn

from snnkit import _checks

Values = Union[float, Sequence[float], Tensor]
DECAYS = ("alpha", "beta")


def _validated(name: str, values: Values, learn: bool) -> Tensor:
    if isinstance(values, nn.Parameter):
        raise TypeError(
            f"{name} must be a number or a plain tensor, got an nn.Parameter. "
            f"To learn it, pass its starting value and learn={name!r}."
        )
    try:
        if isinstance(values, bool):
            raise TypeError
        value = torch.as_tensor(values, dtype=torch.float64, device="cpu").detach().clone()
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a number or a tensor, got {values!r}.") from None
    if value.dim() > 1 or value.numel() == 0:
        raise ValueError(
            f"{name} must be one number, or one per feature or channel, got shape "
            f"{list(value.shape)}. Pass a tensor with one axis."
        )

    used = value.float()  # rounding must not take a value out of range either
    if name in DECAYS and learn:
        good = (used > 0) & (used < 1)
        expected = "strictly between 0 and 1 to be learned (start from 0.01 or 0.99)"
    elif name in DECAYS:
        good = (value >= 0) & (value <= 1)
        expected = "from 0 to 1 (for a time constant of tau steps, pass exp(-1 / tau))"
    elif name == "threshold":
        good, expected = (used > 0) & used.isfinite(), "finite and above 0"
    else:
        good, expected = used.isfinite(), "finite"
    if not good.all():
        raise ValueError(f"{name} must be {expected}, got {value[~good][0].item():g}.")
    return value


class Setting(nn.Module):
    """One number, or one per channel: a fixed `initial` value and, if learned, an `offset`.

    The offset starts at zero, where the value is exactly `initial`, so weight decay leaves it
    alone. Any offset gives a value in range, and none gives a zero gradient.
    """

    initial: Tensor
    offset: nn.Parameter | None

    def __init__(self, name: str, values: Values, learn: bool) -> None:
        super().__init__()
        self.name = name
        self.dtype = _checks.wide(torch.get_default_dtype())
        self.register_buffer("initial", _validated(name, values, learn))
        offset = nn.Parameter(torch.zeros_like(self.initial, dtype=self.dtype))
        self.register_parameter("offset", offset if learn else None)

    def value(self, dtype: torch.dtype | None = None) -> Tensor:
        """The effective value: a number's tensor, or `[C]`."""
        initial = self.initial.to(dtype or self.dtype, copy=True)
        if self.offset is None:
            return initial
        offset = self.offset.to(initial.dtype)
        if self.name == "recurrent":
            return initial + offset
        # A gain that is 1 at offset 0, always positive, and too gentle to overflow or vanish.
        gained = initial * torch.exp(torch.asinh(offset))
        return gained / (gained + (1 - initial)) if self.name in DECAYS else gained

    def along_channels(self, x: Tensor) -> Tensor:
        """The value in the dtype of `x`, shaped to broadcast over one step, `[B, C, ...]`."""
        value = self.value(x.dtype)
        if value.dim() == 0:
            return value
        if x.dim() < 2 or value.shape[0] not in (1, x.shape[1]):
            raise ValueError(
                f"{self.name} has {value.shape[0]} values, but one step of the input is "
                f"{list(x.shape)}. Give one value, or one for each entry of the axis after "
                "the batch (features or channels)."
            )
        return value.reshape(-1, *[1] * (x.dim() - 2))

    def assign(self, values: Values) -> None:
        """Make `values` the effective value. A learned setting keeps its parameter."""
        value = _validated(self.name, values, self.offset is not None)
        if self.offset is not None:
            if value.numel() != 1 and value.shape != self.offset.shape:
                raise ValueError(
                    f"{self.name} is learned with shape {list(self.offset.shape)}, got "
                    f"{list(value.shape)}. To change its shape, make a new neuron."
                )
            value = value.squeeze().expand(self.offset.shape).clone()
            nn.init.zeros_(self.offset)
        self.initial = value.to(self.initial)

    def _apply(self, fn: Callable[[Tensor], Tensor], *args: Any, **kwargs: Any) -> Setting:
        """Follow `.to()`, `.half()` and the like, but never round: float16 turns 0.9999 into 1."""
        probe = fn(torch.zeros((), dtype=self.dtype, device=self.initial.device))
        self.dtype = _checks.wide(probe.dtype)
        widest = torch.float32 if probe.device.type in ("mps", "ipu") else torch.float64
        if probe.device.type == "ipu":  # PopTorch later copies this host tensor's bytes as float32
            self.initial.data = self.initial.data.float()

        def convert(value: Tensor) -> Tensor:
            dtype = widest if value is self.initial else self.dtype
            moved = fn(value.to(dtype))
            return moved if moved.dtype == dtype else value.to(moved.device, dtype)

        return super()._apply(convert, *args, **kwargs)

    def extra_repr(self) -> str:
        if self.initial.is_meta:
            return "?"
        value = self.value().detach()
        if value.dim() == 0:
            return f"{value.item():.6g}"
        return f"<{len(value)} values from {value.min():.3g} to {value.max():.3g}>"
