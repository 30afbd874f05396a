"""An `nn.Conv2d` that visits only the events in its input, fused with the pooling after it."""

from __future__ import annotations

import math
from typing import Any, Sequence, Tuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit._checks import is_exactly
from snnkit.backends.cpu import abi, events, library
from snnkit.backends.cpu.events import Events
from snnkit.backends.cpu.half import FORMATS
from snnkit.backends.operation import Operation, Tensors, addresses, dense, empty, empty_gradients

Pair = Tuple[int, ...]
NO_POOLING = (1, 1)


def _pair(size: int | Sequence[int]) -> Pair:
    return (size, size) if isinstance(size, int) else (size[0], size[-1])


def pooling_window(layer: nn.Module | None) -> Pair:
    """The window of a max pooling that can be fused, or NO_POOLING."""
    if not isinstance(layer, nn.MaxPool2d) or not is_exactly(layer, nn.MaxPool2d):
        return NO_POOLING
    if layer.ceil_mode or layer.return_indices:
        return NO_POOLING
    window = _pair(layer.kernel_size)
    usual = _pair(layer.padding) == (0, 0) and _pair(layer.dilation) == (1, 1)
    fits = min(window) > 0 and math.prod(window) <= 256  # a winner is one byte
    return window if usual and fits and _pair(layer.stride or window) == window else NO_POOLING


def _padding(layer: nn.Conv2d, kernel: Pair) -> Pair | None:
    """The zeros on each side, or None for a convolution that the kernels do not cover."""
    if layer.groups != 1 or _pair(layer.dilation) != (1, 1) or layer.padding_mode != "zeros":
        return None
    if layer.padding == "same":
        return (kernel[0] // 2, kernel[1] // 2) if kernel[0] % 2 and kernel[1] % 2 else None
    padding = (0, 0) if isinstance(layer.padding, str) else _pair(layer.padding)
    return padding if min(padding) >= 0 and min(_pair(layer.stride)) > 0 else None


def density_limit(images: int, cells: int, weight: Tensor, window: Pair, stride: Pair) -> float:
    """The share of events up to which visiting them beats the dense convolution.

    Costs are in multiply-adds of a dense product, and were fitted to measurements once.
    """
    outputs, field = weight.shape[0], weight.shape[1:].numel()
    positions = images * cells * math.prod(window)
    dense_cost = positions * outputs * (1.1 * field + (10 if window == NO_POOLING else 250))
    dense_cost += 45 * positions * weight.shape[1] * math.prod(stride)  # torch rearranges the input
    overhead = 4.5e6 + 100 * weight.numel() + positions * (500 + 40 * outputs)
    if window != NO_POOLING:
        dense_cost += 0.5 * positions * outputs * field  # what the backward pass saves
    all_events = positions * (field * (2.6 * outputs + 40) + 300 * weight.shape[1])
    return (dense_cost - overhead) / all_events


def _pooled_size(layer: nn.Conv2d, kernel: Pair, x: Tensor, padding: Pair, window: Pair) -> Pair:
    sizes = zip(x.shape[3:], padding, kernel, _pair(layer.stride), window)
    return tuple(
        ((n + 2 * zeros - size) // step + 1) // pool for n, zeros, size, step, pool in sizes
    )


def unsupported(layer: nn.Conv2d, weight: Tensor, x: Tensor, window: Pair) -> str | None:
    """Why the kernels cannot convolve and pool `[T, B, C, H, W]`, or None if they can."""
    kernel = weight.shape[2:]
    padding = _padding(layer, kernel)
    if padding is None:
        return "the kernels have no groups, dilation or padding other than even zeros"
    if (x.dim(), weight.dim()) != (5, 4) or x.shape[2] != weight.shape[1]:
        return "the input does not fit the weights"
    padded = math.prod(side + 2 * zeros for side, zeros in zip(x.shape[3:], padding))
    largest = padded * max(weight.shape[0], weight.shape[1] * weight.shape[3])
    if min(_pooled_size(layer, kernel, x, padding, window)) < 1 or largest >= events.INDEX_LIMIT:
        return "the images are too small or too large"
    return None


def choose(
    layer: nn.Conv2d, weight: Tensor, x: Tensor, window: Pair, offset: Tensor | None
) -> Convolution | None:
    """The operation for a supported `layer` and its pooling, if it beats the dense ones.

    With an `offset` for each channel, the events are where `x` differs from that. Padding
    would differ from it too, so a padded layer has none.
    """
    stride, padding = _pair(layer.stride), _padding(layer, weight.shape[2:])
    assert padding is not None
    offset = None if offset is None or any(padding) else offset.reshape(-1, 1, 1)
    pooled = _pooled_size(layer, weight.shape[2:], x, padding, window)
    images = x.shape[0] * x.shape[1]
    limit = density_limit(images, math.prod(pooled), weight, window, stride) * x.numel()
    found = events.scan(x, x.numel() // images, limit, offset)
    if found is None:
        return None
    sizes = stride, padding, window, pooled
    return Convolution(found[0], found[1] / x.numel(), sizes, offset)


class Convolution(Operation):
    """`F.max_pool2d(F.conv2d(x, weight, bias))` on `[T, B, C, H, W]`, given the events of `x`."""

    forgets_input = has_weights = True
    description = events.VISITED

    def __init__(
        self, found: Events, density: float, sizes: Sequence[Pair], offset: Tensor | None
    ) -> None:
        self._found = [found]  # handed over to autograd, which frees it after the backward pass
        self.stride, self.padding, self.window, self.pooled = sizes
        self.density, self.offset = density, offset

    def _run(self, name: str, x: Tensor, kept: Any, *tensors: Any) -> None:
        """Run a kernel on `tensors`, which are in the order of `abi.Synapses`."""
        (bits, values, winners), weight = kept, tensors[0]
        call = abi.ConvCall(
            Events(bits, values).struct(math.prod(x.shape[2:])),
            abi.Synapses(weight.shape[0], *addresses(tensors)),
            x.shape[2],
            tuple(x.shape[3:]),
            tuple(weight.shape[2:]),
            *(self.stride, self.padding, self.window, self.pooled),
            *addresses([winners]),
            winners is None or self._events_beat_winners(weight),
            FORMATS[self.half],
        )
        library.get().run(name, x.dtype, call)

    def _events_beat_winners(self, weight: Tensor) -> bool:
        """Which of the two the weight's gradient visits, by the vectors that each would add."""
        outputs, channels, _, width = weight.shape
        by_events = self.density * channels * width * (2 * math.ceil(outputs / 8) + 3)
        by_winners = (
            outputs * max(0.7 * math.ceil(channels * width / 8), 3) / math.prod(self.window)
        )
        return by_events < by_winners

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        (x, weight, bias), self.shape = inputs, inputs[0].shape
        if self.offset is not None:
            with torch.no_grad():
                bias = (weight * self.offset).sum((1, 2, 3)) + (0 if bias is None else bias)
        output = empty(x, (*x.shape[:2], weight.shape[0], *self.pooled))
        pools = self.window != NO_POOLING
        kept = *self._found.pop(), x.new_empty(output.numel(), dtype=torch.uint8) if pools else None
        self._run("conv_forward", x, kept, weight, bias, output)
        return [output], kept

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        weight, gradient = inputs[1], dense(grads[0])
        x = gradient.new_empty(()).expand(self.shape)
        of_x, of_weight = empty_gradients((x, weight), wanted)
        if of_weight is not None:
            self._run("conv_weight_gradient", x, kept, weight, None, gradient, None, of_weight)
        if of_x is not None:
            self._run("conv_input_gradient", x, kept, weight, None, gradient, of_x)
        summed = wanted[2] or self.offset is not None
        of_bias: Any = gradient.flatten(0, 1).sum(0).sum((1, 2)) if summed else None
        if of_weight is not None and self.offset is not None:
            of_weight += of_bias.reshape(-1, 1, 1, 1) * self.offset
        return of_x, of_weight, of_bias if wanted[2] else None

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        zeros, weight, bias = inputs
        x = Events(*kept[:2]).matrix(math.prod(zeros.shape[2:]), zeros.dtype).reshape(zeros.shape)
        x = x + zeros if self.offset is None else x + zeros + self.offset
        output = F.conv2d(x.flatten(0, 1), weight, bias, self.stride, self.padding)
        output = output.to(self.half or x.dtype).to(x.dtype)
        return [F.max_pool2d(output, self.window).unflatten(0, zeros.shape[:2])]
