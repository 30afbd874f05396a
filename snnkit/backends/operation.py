"""Make a pair of compiled passes differentiable, any number of times."""

from __future__ import annotations

import ctypes
import mmap
from contextlib import nullcontext
from typing import Any, ContextManager, Optional, Sequence

import torch
from torch import Tensor

from snnkit import _checks

Tensors = Sequence[Optional[Tensor]]

_LARGE_PAGE = 1 << 21
_madvise = ctypes.CDLL(None).madvise if hasattr(mmap, "MADV_HUGEPAGE") else None

if hasattr(torch, "get_autocast_dtype"):

    def autocast() -> torch.dtype | None:
        """The format in which autocast has the CPU's synapses compute, or None if it is off."""
        return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None

else:  # before torch 2.4

    def autocast() -> torch.dtype | None:
        return torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else None


def without_autocast() -> ContextManager[object]:
    """The context in which torch's products on a CPU keep the dtype of their operands."""
    return torch.autocast("cpu", enabled=False) if autocast() else nullcontext()


def dense(x: Tensor | None) -> Any:
    """`x` with its values laid out in order in memory, as the kernels expect."""
    return None if x is None else x.resolve_neg().contiguous()


def all_dense(tensors: Tensors) -> list[Any]:
    """`dense` for each."""
    return list(map(dense, tensors))


def with_values(x: Tensor, seen: Tensor | None) -> Tensor:
    """The values that a kernel saw, or else zeros, with the gradient of `x`."""
    return x - x.detach() if seen is None else seen.detach() + (x - x.detach())


def addresses(tensors: Tensors) -> list[int]:
    """Where each tensor's values are, or 0 for none."""
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]


def empty(like: Tensor, shape: Sequence[int] | None = None) -> Tensor:
    """`like.new_empty(shape)`, for a kernel to fill. By default it has the same shape."""
    x = like.new_empty(size=like.shape if shape is None else shape)  # the keyword is quicker
    if _madvise and type(x) is Tensor and x.numel() >= 1 << 20 and _checks.is_readable(x):
        # Ask for 2 MB pages, as NumPy does: writing to fresh 4 kB ones takes longer than computing.
        first = -(-x.data_ptr() // _LARGE_PAGE) * _LARGE_PAGE
        size = (x.data_ptr() + x.numel() * x.element_size() - first) // _LARGE_PAGE * _LARGE_PAGE
        _madvise(ctypes.c_void_p(first), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
    return x


def empty_gradients(tensors: Tensors, wanted: Sequence[bool]) -> list[Any]:
    """An empty tensor for each wanted gradient."""
    return [empty(x) if want and x is not None else None for x, want in zip(tensors, wanted)]


class Operation:
    """One call of a kernel, whose two passes get their inputs `dense`, and work outside autograd.

    `reference` does the same in PyTorch, and serves for second derivatives.
    """

    # Whether `kept` holds the values of the first input, so that the input itself need not be
    # kept. The other methods then get zeros in its place.
    forgets_input = False
    # Inputs whose values the backward pass does not read. As in torch, they may change before it.
    unread: Sequence[int] = ()
    has_weights = False  # whether its last inputs are a synapse's weight and bias
    half: torch.dtype | None = None  # the format of its results, which `InHalf` sets
    rounds_weight = False  # whether its kernels round the weight to that format themselves
    description = ""  # for `explain`

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        """The outputs, and the tensors to keep beside the inputs."""
        raise NotImplementedError

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        """The wanted gradients of the inputs, from those of the outputs."""
        raise NotImplementedError

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        """The outputs."""
        raise NotImplementedError

    def __call__(self, *inputs: Tensor | None) -> Any:
        skipped = int(self.forgets_input)
        return self.apply([*inputs[:skipped], *all_dense(inputs[skipped:])])

    def apply(self, inputs: Tensors) -> Any:
        """The outputs for inputs that are dense, as one node of autograd."""
        outputs = _apply(self, *inputs)
        return outputs[:-1] if self.forgets_input else outputs


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: Operation, *inputs: Any) -> Tensors:
        outputs, kept = operation.forward(*inputs)
        if operation.forgets_input:
            # Zeros that take no memory, and pass their gradient on to the input.
            zeros = inputs[0].new_zeros(()).expand(inputs[0].shape)
            inputs, outputs = (zeros, *inputs[1:]), (*outputs, zeros)
        saved, ctx.unread = [*inputs, *kept], {}
        for index in operation.unread:  # autograd would refuse a change to any that is saved
            ctx.unread[index], saved[index] = inputs[index], None
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        ctx.operation = operation
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Tensors:
        operation, wanted, saved = ctx.operation, ctx.needs_input_grad[1:], list(ctx.saved_tensors)
        for index, x in ctx.unread.items():
            saved[index] = x
        skipped = int(operation.forgets_input)
        saved[skipped:] = all_dense(saved[skipped:])  # a hook may have stored them otherwise
        inputs, kept = saved[: len(wanted)], saved[len(wanted) :]
        of_zeros = None
        if operation.forgets_input:
            grads, of_zeros = grads[:-1], grads[-1]
        with without_autocast():  # a kernel may read the result of one of torch's products
            if _needs_autograd(grads):
                found = _differentiate(operation, inputs, kept, grads, wanted)
            else:
                found = list(operation.backward(inputs, kept, grads, wanted))
        if of_zeros is not None and wanted[0]:
            found[0] = of_zeros if found[0] is None else found[0] + of_zeros
        return None, *found


# `_Function.apply`, less its slow search for the tensors of `vmap`, which never get this far.
_apply = super(torch.autograd.Function, _Function).apply


def _needs_autograd(grads: Tensors) -> bool:
    """Whether this backward pass is itself being differentiated or batched, or has no work."""
    given = [g for g in grads if g is not None]
    hidden = any(map(_checks.is_traced, given)) or not all(map(torch._C._has_storage, given))
    return torch.is_grad_enabled() or hidden or not given


def _differentiate(
    operation: Operation, inputs: Tensors, kept: Tensors, grads: Tensors, wanted: Sequence[bool]
) -> list[Tensor | None]:
    """Backward through `operation.reference` by autograd, which can differentiate again."""
    if all(gradient is None for gradient in grads):
        return [None] * len(inputs)
    again = torch.is_grad_enabled()
    with torch.enable_grad():
        # Views keep the inputs apart, in case one was computed from another.
        views = [None if x is None else x.view_as(x) for x in inputs]
        pairs = [
            (output, gradient)
            for output, gradient in zip(operation.reference(views, kept), grads)
            if output is not None and output.requires_grad and gradient is not None
        ]
    if not pairs:
        return [None] * len(inputs)
    outputs, gradients = zip(*pairs)
    sources: Any = [view for view, want in zip(views, wanted) if want]
    found = iter(
        torch.autograd.grad(outputs, sources, gradients, create_graph=again, allow_unused=True)
    )
    return [next(found) if want else None for want in wanted]
