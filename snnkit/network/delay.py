"""Layers that learn how long a spike takes to arrive.

A delay is always a whole number of steps, so the network that trains is the one that is evaluated.
Rounding has no gradient. As with a spike, the backward pass uses a surrogate: see `lags.py`.
"""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit.backends import Choice
from snnkit.backends.cpu import delayed, events
from snnkit.backends.reference import AnyState
from snnkit.network.lags import taps_of, whole_steps
from snnkit.neurons import Temporal, padding
from snnkit.neurons.recording import Recorded, Request
from snnkit.neurons.state import never_narrow
from snnkit.neurons.temporal import takes_request


class Delaying(Temporal):
    """What both layers share. The state is the last `longest` inputs, `[B, longest, ...]`."""

    _cache: tuple[Tensor, Any] | None = None  # a copy of `delay`, and what was made from it

    def __init__(self, shape: tuple[int, ...], longest: int) -> None:
        super().__init__()
        self.longest = _checks.whole_number("longest", longest)
        self.delay = nn.Parameter(self.longest * torch.rand(shape))

    @property
    def lags(self) -> Tensor:
        """The delays in use: `delay`, rounded to whole steps from 0 to `longest`."""
        _checks.finite(f"{type(self).__name__}.delay", self.delay)
        return whole_steps(self.delay.detach(), self.longest)

    def _apply(self, fn: Callable[[Tensor], Tensor], *args: Any, **kwargs: Any) -> Delaying:
        """Follow `.to()`, `.half()` and the like, but never round: bfloat16 has no 257."""
        own, self._cache = [self.delay, self.delay.grad], None

        def convert(value: Tensor) -> Tensor:
            return never_narrow(value, fn(value)) if any(value is x for x in own) else fn(value)

        return super()._apply(convert, *args, **kwargs)

    def scan(self, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]:
        name, delay = type(self).__name__, self.delay
        if type(x) is not Tensor or not x.is_floating_point():
            x = _checks.floats(f"The input of {name}", x, getattr(self, "weight", delay).dtype)
        if x.shape[2:3] != delay.shape[-1:]:
            raise ValueError(
                f"{name} expects [time, batch, {delay.shape[-1]}], got {list(x.shape)}. Build it "
                "with the width of the layer before it."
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
        history = torch.cat([state.transpose(0, 1).to(x.dtype), x])
        learns = torch.is_grad_enabled() and delay.requires_grad
        taps = taps_of(delay, self.longest) if learns else None
        if self.training and not _checks.is_traced(x):
            delay.data.clamp_(0, self.longest)  # from far out of range, it would be slow to return
        output = self._read(history, taps)
        if taps is not None and not _checks.is_traced(x):  # the graph keeps them for later calls
            output.grad_fn.metadata["taps"] = taps  # type: ignore[union-attr, index]
        return output, self._last_inputs(history)

    def at_rest(self, state: Tensor) -> Tensor:
        """The state with no input on its way."""
        return torch.zeros_like(state)

    def _last_inputs(self, history: Tensor) -> Tensor:
        """The state after `history`; in a padded batch, at each sample's own end."""
        steps = len(history) - self.longest
        lengths = None if _checks.on_ipu() else padding.lengths()  # it cannot read them
        if lengths is not None and lengths.max() <= steps and len(lengths) == history.shape[1]:
            rows = lengths[:, None] + torch.arange(self.longest, device=lengths.device)
            return history[rows, torch.arange(len(rows))[:, None]]
        last = history[steps:].transpose(0, 1)
        return last if steps == 1 else last.clone()  # or it would keep a whole sequence alive

    def step(self, x: Tensor, state: AnyState = None) -> tuple[Tensor, AnyState]:
        if not (type(x) is Tensor and x.dim() > 1 and takes_request(self)):
            return super().step(x, state)
        output, state = self.scan(x[None], state)
        return output[0], state

    def _cached(self, make: Callable[[], Any]) -> Any:
        """What `make` gives, which is kept for as long as no delay changes."""
        cache, delay = self._cache, self.delay.detach()
        if cache is None or not torch.equal(cache[0], delay):
            cache = self._cache = delay.clone(), make()
        return cache[1]

    def _read(self, history: Tensor, taps: Tensor | None) -> Tensor:
        """The `T` outputs for `longest + T` inputs. `taps` takes the delays' gradient."""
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

    def _read(self, history: Tensor, taps: Tensor | None) -> Tensor:
        steps, each = len(history) - self.longest, (self.features, *[1] * (history.dim() - 3))
        lags = self._cached(lambda: self.lags) if _checks.is_readable(history) else self.lags
        now = torch.arange(self.longest, len(history), device=history.device)
        then = (now[:, None] - lags).reshape(steps, 1, *each)
        output = history.gather(0, then.expand(steps, *history.shape[1:]))
        return output if taps is None else output + _EveryLag.apply(taps, history.detach())


class _EveryLag(torch.autograd.Function):
    """Zeros to add to a `Delay`'s output. They give each tap the gradient of its own lag."""

    generate_vmap_rule = True

    @staticmethod
    def forward(taps: Tensor, history: Tensor) -> Tensor:
        return torch.zeros_like(history[taps.shape[1] - 1 :])

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        (history,), steps = ctx.saved_tensors, len(grad_output)
        others, wide = (0, 1, *range(3, history.dim())), _checks.compute_dtype(history.dtype)
        starts = range(len(history) - steps, -1, -1)
        sums = [(grad_output * history[n : n + steps]).sum(others, dtype=wide) for n in starts]
        return torch.stack(sums, 1), None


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

    def _unsupported(self, weight: Tensor, x: Tensor) -> str | None:
        return backends.synapses_unsupported() or events.unsupported_weights([weight, None], x)

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        output, recorded = super()._simulate(x, steps, request)
        if request.record != "plan":
            return output, recorded
        reason, how = self._unsupported(self.weight, output), "each synapse at its own lag only"
        return output, [(self, Choice("torch", reason) if reason else Choice("cpu", how))]

    def _read(self, history: Tensor, taps: Tensor | None) -> Tensor:
        if history.dim() != 3:
            raise ValueError(
                f"DelayedLinear expects [time, batch, {self.inputs}], but each sample has the "
                f"shape {list(history.shape[2:])}. Put nn.Flatten() before it."
            )
        weight, bias = _checks.weights_of(self)
        if self._unsupported(weight, history):
            output = delayed.convolve(history, weight, taps, self.lags, self.longest)
        else:
            product = self._cached(lambda: delayed.Product(self.lags, self.longest))
            inputs = history, weight, taps
            (output,) = product(*inputs) if torch.is_grad_enabled() else product.forward(*inputs)[0]
        return output if bias is None else output + bias.to(output.dtype)
