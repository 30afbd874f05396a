"""The surrogate gradient of a delay, which is rounded to whole steps and so has none of its own.

Backpropagation gives the gradient that a synapse would have at each lag. Where that is lowest, its
spike would do the most good, and `steer` turns these gradients into one for the delay.
"""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit import _checks

_HOLD = 2.0  # enough to keep a delay at a clear best, and too little to keep it beside one


def whole_steps(delay: Tensor, longest: int) -> Tensor:
    """The lags that `delay` stands for."""
    return delay.round().long().clamp(0, longest)


def steer(delay: Tensor, by_lag: Tensor) -> Tensor:
    """The gradient of `delay`, from that of each lag, `[*delay.shape, longest + 1]`."""
    longest = by_lag.shape[-1] - 1
    lag = whole_steps(delay, longest).unsqueeze(-1)
    every = torch.arange(longest + 1, device=lag.device)
    if len(every) < lag.numel():  # many delays share each lag
        slopes = F.embedding(lag.squeeze(-1), _slopes(every - every[:, None], by_lag.dtype))
    else:
        slopes = _slopes(every - lag, by_lag.dtype)
    far = (slopes * by_lag).sum(-1)

    # Within a step of the best lag, far lags must not push a delay away, so its two neighbours
    # overrule them. If its own lag leads all others, it is also drawn to the middle of that step.
    def at(lags: Tensor) -> Tensor:
        return by_lag.gather(-1, lags.clamp(0, longest)).squeeze(-1)

    lead = (by_lag.scatter(-1, lag, torch.inf).amin(-1) - at(lag)).clamp(min=0)
    stand_in = 2 * (lead > 0).unsqueeze(-1)  # for the neighbour that a lag at either end lacks
    before = at(torch.where(lag > 0, lag - 1, lag + stand_in))
    after = at(torch.where(lag < longest, lag + 1, lag - stand_in))
    near = (after - before) / 2 + _HOLD * lead * (delay - lag.squeeze(-1))
    is_near = (by_lag.argmin(-1) - lag.squeeze(-1)).abs() <= 1
    # Only where they disagree: noise often puts the best lag at an end, and would empty the ends.
    return torch.where(is_near & (near.sign() * far <= 0), near / longest, far)


def _slopes(distance: Tensor, dtype: torch.dtype) -> Tensor:
    """Far from the best lag: the later lags against the earlier, with the near counting most."""
    share = 0.5 + distance.abs().to(dtype).clamp(min=1).reciprocal() * (distance != 0)
    later, earlier = (F.normalize(share * side, 1, -1) for side in (distance >= 0, distance <= 0))
    return (later - earlier) / ((later - earlier) * distance).sum(-1, keepdim=True)


class _Taps(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(delay: Tensor, longest: int) -> Tensor:
        return delay.new_zeros(()).expand(*delay.shape, longest + 1)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.delay = inputs[0]

    @staticmethod
    def backward(ctx: Any, by_lag: Tensor) -> tuple[Tensor, None]:
        return steer(ctx.delay.detach(), by_lag), None


_in_use: WeakValueDictionary[tuple, Tensor] = WeakValueDictionary()


def taps_of(delay: Tensor, longest: int) -> Tensor:
    """Zeros `[*delay.shape, longest + 1]`, whose gradient goes through `steer` to `delay`.

    `steer` must see a whole sequence's gradient. So calls share their taps while any of their
    graphs holds them, and a run in chunks or by steps learns just as a run at once does.
    """
    if _checks.on_ipu():
        raise ValueError(
            "Delays cannot learn on an IPU, which would pass over their surrogate gradient. Train "
            "them on a CPU or a GPU, or fix them with layer.delay.requires_grad_(False)."
        )
    if _checks.is_traced(delay):
        return _Taps.apply(delay, longest)
    return _in_use.setdefault(_key(delay), _Taps.apply(delay, longest))


@contextmanager
def steered_once(delay: Tensor, longest: int) -> Iterator[None]:
    """Add up the taps' gradients over several backward passes, and steer by their sum."""
    taps = _Taps.apply(delay, longest)
    total = _in_use[_key(delay)] = taps.detach().clone().requires_grad_()
    try:
        yield
    finally:
        _in_use.pop(_key(delay), None)
    if total.grad is not None:
        taps.backward(total.grad)


def _key(delay: Tensor) -> tuple:
    return id(delay), delay.dtype, delay.device
