"""Layers that learn how long a spike takes to arrive.

A delay is always a whole number of steps, so the network that trains is the one that is evaluated.
Rounding has no gradient. As with a spike, the backward pass uses a surrogate: see `slopes`.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks, backends
from snnkit.backends.cpu import delayed, events
from snnkit.backends.operation import Operation, Tensors
from snnkit.backends.reference import AnyState
from snnkit.neurons import Temporal


def slopes(lags: Tensor, longest: int, dtype: torch.dtype) -> Tensor:
    """`[*lags.shape, longest + 1]`: the surrogate derivative of picking one lag out of all.

    It is a mean over the later lags less a mean over the earlier ones. Near lags count most, which
    holds a delay at its best, but none counts for nothing, so a better one is felt from afar. A
    loss that is a straight line in the lag gets its exact slope.
    """
    distance = torch.arange(longest + 1, device=lags.device) - lags.unsqueeze(-1)
    apart = distance.abs().to(_checks.wide(dtype))
    share = 0.5 + apart.sign() / apart.clamp(min=1)
    later, earlier = (
        F.normalize(share * side, p=1, dim=-1) for side in (distance >= 0, distance <= 0)
    )
    pull = later - earlier
    return (pull / (pull * distance).sum(-1, keepdim=True)).to(dtype)


class Delaying(Temporal):
    """What both layers share. The state is the last `longest` inputs, `[B, longest, ...]`."""

    def __init__(self, shape: tuple[int, ...], longest: int) -> None:
        super().__init__()
        self.longest = _checks.whole_number("longest", longest)
        self.delay = nn.Parameter(self.longest * torch.rand(shape))

    @property
    def lags(self) -> Tensor:
        """The delays in use: `delay`, rounded to whole steps from 0 to `longest`."""
        _checks.finite(f"{type(self).__name__}.delay", self.delay)
        return self.delay.detach().round().long().clamp(0, self.longest)

    def scan(self, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]:
        name, features = type(self).__name__, self.delay.shape[-1]
        x = _checks.floats(f"The input of {name}", x, self.delay.dtype)
        if x.shape[2:3] != (features,):
            raise ValueError(
                f"{name} expects [time, batch, {features}], got {list(x.shape)}. Build it with "
                "the width of the layer before it."
            )
        shape = (x.shape[1], self.longest, *x.shape[2:])
        if state is None:
            state = x.new_zeros(shape)
        elif not isinstance(state, Tensor) or state.shape != shape:
            got = list(state.shape) if isinstance(state, Tensor) else type(state).__name__
            raise ValueError(
                f"The state of this {name} is its last inputs, {list(shape)}; got {got}. Pass the "
                "state from its own run or step on this batch, or None to start at rest."
            )
        if self.training and not _checks.is_traced(x):
            # A delay that the optimiser pushed out of range would be slow to come back.
            self.delay.data.clamp_(0, self.longest)
        history = torch.cat([state.transpose(0, 1).to(x.dtype), x])
        return self._read(history), history[-self.longest :].transpose(0, 1).clone()

    def _read(self, history: Tensor) -> Tensor:
        """The `T` outputs for `longest + T` inputs."""
        raise NotImplementedError


class Delay(Delaying):
    """Hold back each feature, or channel, by its own learned number of steps, 0 to `longest`.

        y[t, i] = x[t - delay[i], i]

    It maps `[T, B, features, ...]` to the same shape. `delay` starts at random.

    >>> layer = Delay(1, longest=3)
    >>> layer.delay.data.fill_(2)
    tensor([2.])
    >>> layer(torch.tensor([1.0, 0.0, 0.0, 0.0]).reshape(4, 1, 1)).detach().flatten()
    tensor([0., 0., 1., 0.])
    """

    def __init__(self, features: int, longest: int) -> None:
        self.features = _checks.whole_number("features", features)
        super().__init__((self.features,), longest)

    def extra_repr(self) -> str:
        return f"{self.features}, longest={self.longest}"

    def _read(self, history: Tensor) -> Tensor:
        steps, lags = len(history) - self.longest, self.lags
        each = (self.features, *[1] * (history.dim() - 3))
        now = torch.arange(self.longest, len(history), device=history.device)
        then = (now[:, None] - lags).reshape(steps, 1, *each)
        output = history.gather(0, then.expand(steps, *history.shape[1:]))
        if not (torch.is_grad_enabled() and self.delay.requires_grad):
            return output
        slope = torch.zeros_like(output)
        for lag, share in enumerate(slopes(lags, self.longest, output.dtype).T):
            slope.addcmul_(history.detach()[self.longest - lag :][:steps], share.reshape(each))
        zero = (self.delay - self.delay.detach()).to(output.dtype)  # it carries the gradient
        return output + zero.reshape(each) * slope


class DelayedLinear(Delaying):
    """An `nn.Linear` in which each synapse also has a learned delay, 0 to `longest` steps.

        y[t, o] = bias[o] + sum over i of weight[o, i] * x[t - delay[o, i], i]

    It maps `[T, B, inputs]` to `[T, B, outputs]`. `delay` starts at random.

    >>> DelayedLinear(32, 64, longest=24)(torch.rand(100, 8, 32)).shape
    torch.Size([100, 8, 64])
    """

    bias: Tensor | None

    def __init__(self, inputs: int, outputs: int, longest: int, *, bias: bool = True) -> None:
        self.inputs = _checks.whole_number("inputs", inputs)
        self.outputs = _checks.whole_number("outputs", outputs)
        super().__init__((self.outputs, self.inputs), longest)
        linear = nn.Linear(self.inputs, self.outputs, bias)
        self.weight = linear.weight
        self.register_parameter("bias", linear.bias)

    def extra_repr(self) -> str:
        return f"{self.inputs}, {self.outputs}, longest={self.longest}"

    def _read(self, history: Tensor) -> Tensor:
        if history.dim() != 3:
            raise ValueError(
                f"DelayedLinear expects [time, batch, {self.inputs}], but each sample has the "
                f"shape {list(history.shape[2:])}. Put nn.Flatten() before it."
            )
        product, inputs = _Product(self.lags, self.longest), (history, self.weight, self.delay)
        slow = backends.synapses_unsupported() or events.unsupported_weights(
            [self.weight, None], history
        )
        (output,) = product.plain(inputs, ()) if slow else product(*inputs)
        return output if self.bias is None else output + self.bias.to(output.dtype)


class _Product(Operation):
    """The sum in `DelayedLinear`, of `(history, weight, delay)`. `plain` defines it."""

    def __init__(self, lags: Tensor, longest: int) -> None:
        self.lags, self.longest = lags, longest

    def _slopes(self, like: Tensor) -> Tensor:
        every = torch.arange(self.longest + 1, device=like.device)
        return F.embedding(self.lags, slopes(every, self.longest, like.dtype))

    def plain(self, inputs: Any, kept: Any) -> Any:
        """A convolution in time, whose kernel has one tap for each synapse."""
        history, weight, delay = inputs
        taps = self.lags.unsqueeze(2) == torch.arange(self.longest + 1, device=weight.device)
        zero = (delay - delay.detach()).unsqueeze(2)  # it carries the gradient
        kernel = weight.unsqueeze(2) * (taps.to(weight.dtype) + zero * self._slopes(weight))
        return [F.conv1d(history.permute(1, 2, 0), kernel.flip(2)).permute(2, 0, 1).contiguous()]

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        history, weight, _ = inputs
        return [delayed.product(history, weight, self.lags, self.longest)], ()

    def backward(self, inputs: Any, kept: Any, arriving: Any, wanted: Sequence[bool]) -> Tensors:
        (history, weight, _), lags, longest = inputs, self.lags, self.longest
        of_history = of_weight = of_delay = None
        if wanted[0]:  # the same sum, from outputs to inputs and against time
            padded = F.pad(arriving[0], (0, 0, 0, 0, longest, longest))
            of_history = delayed.by_synapses(padded, weight.T, longest - lags.T, longest)
        if wanted[1] or wanted[2]:
            of_taps = delayed.tap_gradients(history, weight, arriving[0])
            of_weight = of_taps.gather(2, lags.unsqueeze(2)).squeeze(2)
            of_delay = weight * (of_taps * self._slopes(weight)).sum(2)
        return of_history, of_weight, of_delay
