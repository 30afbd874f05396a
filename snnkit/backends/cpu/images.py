"""BatchNorm and max pooling on `[T, B, C, H, W]`, which torch does slowly in that layout."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit.backends.cpu import abi, library
from snnkit.backends.operation import Operation, Tensors, addresses, dense, empty, empty_gradients


class BatchNorm(Operation):
    """Maps (x, weight, bias) by the batch's statistics, or if `deferred` leaves that to neurons.

    Then `statistics` has each channel's mean, variance, scale and shift.
    """

    description = "each channel is measured and scaled while it is in the cache"

    def __init__(self, epsilon: float, deferred: bool) -> None:
        self.epsilon, self.deferred = epsilon, deferred

    def _run(self, name: str, result: Tensor | None, x: Tensor, *rest: Tensor) -> None:
        sizes = x.shape[:2].numel(), x.shape[2], x.shape[3:].numel()
        tensors = result, self.statistics, x, *rest
        library.get().run(name, x.dtype, abi.NormCall(*sizes, self.epsilon, *addresses(tensors)))

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        x = inputs[0]
        self.statistics: Tensor = x.new_empty((4, x.shape[2]))
        result = None if self.deferred else empty(x)
        self._run("norm_forward", result, *inputs)
        return [x.detach() if self.deferred else result], ()

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        # The kernel overwrites the gradient. One that comes from the neurons is ours alone.
        gradient = grads[0] if self.deferred else empty(inputs[0]).copy_(grads[0])
        of_weights = empty_gradients(inputs[1:], (True, True))
        self._run("norm_backward", gradient, *inputs, *of_weights)
        return gradient, *of_weights

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        x, weight, bias = inputs
        y = F.batch_norm(x.flatten(0, 1), None, None, weight, bias, True, eps=self.epsilon)
        return [y.reshape(x.shape)]


class MaxPool(Operation):
    """`F.max_pool2d(x, 2)` on images with even sides. It keeps only each window's winner."""

    forgets_input = True
    description = "one pass finds each window's maximum"

    def _run(self, name: str, image: Tensor, pooled: Tensor, winners: Tensor) -> None:
        sizes = pooled.shape[:-1].numel(), pooled.shape[-1]
        call = abi.PoolCall(*sizes, *addresses((image, pooled, winners)))
        library.get().run(name, image.dtype, call)

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        x, self.shape = inputs[0], inputs[0].shape
        pooled = empty(x, (*x.shape[:3], x.shape[3] // 2, x.shape[4] // 2))
        winners = torch.empty_like(pooled, dtype=torch.uint8)
        self._run("pool_forward", x, pooled, winners)
        return [pooled], [winners]

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        gradient = empty(grads[0], self.shape)
        self._run("pool_backward", gradient, dense(grads[0]), kept[0])
        return [gradient]

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        """Only the gradient: a chain supplies the values."""
        corners = [inputs[0][..., y::2, x::2] for y in (0, 1) for x in (0, 1)]
        return [torch.stack(corners).gather(0, kept[0].long().unsqueeze(0))[0]]
