"""A neuron's numbers (decays, threshold, self-weight): validated, and learnable within range."""

from __future__ import annotations

import math
import numbers
from typing import Any, Callable, Sequence, TypeVar, Union

import torch
from torch import Tensor, nn

from snnkit import _checks

Values = Union[float, Sequence[float], Tensor]
T = TypeVar("T", float, Tensor)
DECAYS = ("alpha", "beta", "rho")


def decay(tau: T, dt: float = 1.0) -> T:
    """exp(-dt / tau): the share that is left after a step of `dt`, for a time constant of `tau`.

    >>> round(decay(20.0), 4)
    0.9512
    """
    dt = _checks.positive("dt", dt)
    if isinstance(tau, Tensor):
        return torch.exp(-dt / tau)
    return math.exp(-dt / _checks.positive("tau", tau))


def _as_values(name: str, values: Values) -> Tensor:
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
    if value.numel() == 0 or value.numel() not in (1, *value.shape):
        raise ValueError(
            f"{name} must be one number, or one per feature or channel, got shape "
            f"{list(value.shape)}. Pass a tensor with one axis."
        )
    return value


def _validated(name: str, values: Values, learn: bool) -> Tensor:
    value = _as_values(name, values)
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
        self.dtype = _checks.compute_dtype(torch.get_default_dtype())
        self.register_buffer("initial", self._validated(values, learn))
        offset = nn.Parameter(torch.zeros_like(self.initial, dtype=self.dtype))
        self.register_parameter("offset", offset if learn else None)

    def value(self, dtype: torch.dtype | None = None) -> Tensor:
        """The effective value: a number's tensor, or `[C]`."""
        dtype, offset = dtype or self.dtype, self.offset
        if offset is None:
            return self.initial.to(dtype, copy=True)
        return self._moved(
            self.initial.to(dtype), offset if offset.dtype == dtype else offset.to(dtype)
        )

    def _validated(self, values: Values, learn: bool) -> Tensor:
        return _validated(self.name, values, learn)

    def _moved(self, initial: Tensor, offset: Tensor) -> Tensor:
        if self.name not in (*DECAYS, "threshold"):
            return initial + offset
        # A gain that is 1 at offset 0, always positive, and too gentle to overflow or vanish.
        gained = initial * torch.exp(torch.asinh(offset))
        return gained / (gained + (1 - initial)) if self.name in DECAYS else gained

    def along_channels(self, x: Tensor) -> Tensor:
        """The value in the dtype of `x`, shaped to broadcast over one step.

        Its values go to the axis after the batch, unless its shape says otherwise, as `[1, D]` does
        for the features of tokens, `[B, N, D]`.
        """
        value = self.value(x.dtype)
        if value.dim() == 0:
            return value
        sample, count = x.shape[1:], value.numel()
        if value.dim() > 1:
            fits = [size in (1, full) for size, full in zip(value.shape, sample)]
            if value.dim() == len(sample) and all(fits):
                return value
        elif len(sample) == 2 and 1 < count == sample[1]:
            raise ValueError(
                f"{self.name} has {count} values, and one step of the input is {list(x.shape)}. "
                f"Say which axis they belong to: for the features of tokens give {self.name} the "
                f"shape [1, {count}], and for the channels of a Conv1d [{sample[0]}, 1]."
            )
        elif len(sample) > 0 and count in (1, sample[0]):
            return value if len(sample) == 1 else value.reshape(-1, *[1] * (len(sample) - 1))
        raise ValueError(
            f"{self.name} has {count} values, but one step of the input is "
            f"{list(x.shape)}. Give one value, or one for each entry of the axis after "
            "the batch (features or channels)."
        )

    def assign(self, values: Values) -> None:
        """Make `values` the effective value. A learned setting keeps its parameter."""
        value = self._validated(values, self.offset is not None)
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
        self.dtype = _checks.compute_dtype(probe.dtype)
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
        return f"<{value.numel()} values from {value.min():.3g} to {value.max():.3g}>"


class Bounded(Setting):
    """A setting for your own neuron: one number, or one per channel, from `low` to `high`.

    Assign it to an attribute, which then reads and assigns the value as a tensor. Training moves it
    in proportion to its range, and it bounces back from a bound, so it never loses its gradient.

    >>> class Leaky(sk.Neuron):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.tau = Bounded(20.0, 5, 100)
    >>> Leaky().tau.item()
    20.0
    """

    def __init__(
        self, value: Values, low: float, high: float, *, learn: bool = True, name: str = "The value"
    ) -> None:
        if not all(isinstance(end, numbers.Real) for end in (low, high)) or not low < high:
            raise ValueError(
                f"Bounded needs two numbers with low below high, got {low!r} and {high!r}. "
                "For no bound, pass math.inf or -math.inf."
            )
        self.low, self.high = float(low), float(high)
        super().__init__(name, value, learn)

    def _validated(self, values: Values, learn: bool) -> Tensor:
        value = _as_values(self.name, values)
        good = value.isfinite() & (value.float() >= self.low) & (value.float() <= self.high)
        if not good.all():
            raise ValueError(
                f"{self.name} must be from {self.low:g} to {self.high:g}, got "
                f"{value[~good][0].item():g}. For another range, pass Bounded(value, low, high)."
            )
        return value.clamp(self.low, self.high)

    def _moved(self, initial: Tensor, offset: Tensor) -> Tensor:
        low, high, span = self.low, self.high, self.high - self.low
        value = initial + offset * (span if math.isfinite(span) else 1)
        if math.isfinite(span):  # bouncing repeats after twice the range
            value = value - 2 * span * torch.round((value.detach() - (low + high) / 2) / (2 * span))
        nearest = value.detach().clamp(low, high)
        bounced = torch.where(value == nearest, value, 2 * nearest - value)
        return bounced + (bounced.clamp(low, high) - bounced).detach()  # against rounding
