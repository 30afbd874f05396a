"""Products through synapses that each have a delay, without a convolution's work at every lag.

`history` is `[longest + T, B, inputs]`, and `weight` and `lags` are `[outputs, inputs]`.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit.backends.cpu import events, linear
from snnkit.backends.operation import Operation, Tensors, dense

_COLUMNS = 256  # steps times samples that `_by_synapses` takes at once, to stay in the cache
_EVENTS = 1.5  # the spikes of an input within `longest` steps, up to which visiting them pays


def convolve(history: Tensor, weight: Tensor, taps: Any, lags: Tensor, longest: int) -> Tensor:
    """The delayed sum on any device: a convolution in time, with one tap for each synapse."""
    chosen = lags.unsqueeze(2) == torch.arange(longest + 1, device=weight.device)
    kernel = weight.unsqueeze(2) * (chosen if taps is None else chosen + taps).to(weight.dtype)
    return F.conv1d(history.permute(1, 2, 0), kernel.flip(2)).permute(2, 0, 1).contiguous()


class Product(Operation):
    """The same sum of `(history, weight, taps)`, for as long as no lag changes.

    Both ways of summing take a neuron's synapses in the order of their lags, so they agree exactly.
    """

    def __init__(self, lags: Tensor, longest: int) -> None:
        self.lags, self.longest = lags, longest
        ascending, self.order = dense(lags).sort(dim=1, stable=True)
        # What each synapse reads, in a history that is laid out as [inputs, longest + 1].
        self.rows = self.order * (longest + 1) + longest - ascending

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        history, weight, taps = inputs
        return [convolve(history, weight, taps, self.lags, self.longest)]

    def forward(self, history: Tensor, weight: Tensor, taps: Any) -> tuple[Tensors, Tensors]:
        if (len(history) - self.longest) * history.shape[1] >= _COLUMNS:
            limit = _EVENTS * history.numel() / (self.longest + 1)
            found = events.scan(history, weight.shape[1], limit)
            if found is not None and found[0].values is None:
                return [self._by_spikes(found[0].bits.unflatten(0, history.shape[:2]), weight)], ()
        return [self._by_synapses(history, weight)], ()

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        (history, weight, _), longest = inputs, self.longest
        of_history = of_weight = of_taps = None
        if wanted[0]:  # the same sum, from outputs to inputs and against time
            padded = F.pad(grads[0], (0, 0, 0, 0, longest, longest))
            of_history = Product(longest - self.lags.T, longest)._by_synapses(padded, weight.T)
        if wanted[1] or wanted[2]:
            at_each_lag = _weight_gradients(history, weight, grads[0])
            of_weight = at_each_lag.gather(2, self.lags.unsqueeze(2)).squeeze(2)
            of_taps = weight.unsqueeze(2) * at_each_lag if wanted[2] else None
        return of_history, of_weight, of_taps

    def _by_spikes(self, bits: Tensor, weight: Tensor) -> Tensor:
        """One event-driven product, whose inputs are the spikes at every lag, side by side."""
        (outputs, inputs), width = weight.shape, 64 * bits.shape[2]
        windows = bits.unfold(0, self.longest + 1, 1).flip(3).transpose(2, 3)  # [T, B, lag, words]
        spread = weight.new_zeros(outputs, (self.longest + 1) * width)
        spread.scatter_(1, self.lags * width + torch.arange(inputs), weight)
        found = events.Events(dense(windows).flatten(2).flatten(0, 1))
        return linear.product(found, spread, None, windows.shape[:2])

    def _by_synapses(self, history: Tensor, weight: Tensor) -> Tensor:
        """Each synapse adds a stretch of its input's history, once."""
        span, batch, weight = self.longest + 1, history.shape[1], weight.gather(1, self.order)
        if len(history) == span:  # one step, in which each stretch is a row as it stands
            table = history.permute(2, 0, 1).reshape(-1, batch).contiguous()
            return F.embedding_bag(self.rows, table, mode="sum", per_sample_weights=weight).T[None]
        series = history.flatten(0, 1).T.contiguous()  # [inputs, steps * B]
        used, rows = self.rows.unique(return_inverse=True)  # with long delays, most are not used
        starts = used // span * series.shape[1] + used % span * batch
        output = history.new_empty(len(history) - self.longest, batch, len(weight))
        for n, part in enumerate(output.flatten(0, 1).split(_COLUMNS)):
            table = series.flatten()[n * _COLUMNS :].unfold(0, len(part), 1).index_select(0, starts)
            part.copy_(F.embedding_bag(rows, table, mode="sum", per_sample_weights=weight).T)
        return output


def _weight_gradients(history: Tensor, weight: Tensor, grad_output: Tensor) -> Tensor:
    """`[outputs, inputs, longest + 1]`: the gradient that each weight would have at each lag."""
    x, grad_output = history.flatten(0, 1), dense(grad_output).flatten(0, 1)
    found = events.scan(x, weight.shape[1], linear.event_limit(len(x), weight))

    def gradient(rows: slice) -> Any:
        if found is None:
            return grad_output.T @ x[rows]
        seen = events.Events._make(part if part is None else part[rows] for part in found[0])
        return linear.weight_gradients(seen, weight, None, grad_output, (True, False))[0]

    starts = range(len(x) - len(grad_output), -1, -history.shape[1])
    return torch.stack([gradient(slice(n, n + len(grad_output))) for n in starts], 2)
