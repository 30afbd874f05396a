"""A batch of sequences that knows its lengths, and which of its steps count."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

# Operations that pick or reorder values. The same operation on the masks says where the steps went.
_SELECTIONS = {"__getitem__", "split", "chunk", "narrow", "index_select", "flip", "roll"}
_SWAPS = {"transpose", "swapaxes", "swapdims", "permute", "movedim", "moveaxis"}
_JOINS = {"cat", "concat", "concatenate"}
# Reductions, each with the value that padding must have to be passed over.
_REDUCTIONS: dict[str, Any] = {
    **dict.fromkeys(("sum", "mean", "any", "count_nonzero"), 0),
    **dict.fromkeys(("std", "var", "all", "prod"), None),
    **dict.fromkeys(("max", "amax", "argmax", "logsumexp"), -torch.inf),
    **dict.fromkeys(("min", "amin", "argmin"), torch.inf),
}
# These take only a dtype or a device from the batch, or the values that the caller picks.
_UNRELATED = ("__get__", "new_", "gather", "take", "masked_select", "nonzero")
# These may keep the sizes of the first two axes and still mix the steps: along `dim`, or anyhow.
_ALONG_AN_AXIS = {"softmax", "log_softmax", "normalize", "sort", "argsort", "median"}
_MIXING = {"einsum", "t", "batch_norm", "instance_norm", "group_norm", "conv1d"}


class Steps(NamedTuple):
    """Two masks `[T, B]`: the steps that are not padding, and those of them that are scored."""

    real: Tensor
    scored: Tensor

    @classmethod
    def from_lengths(cls, lengths: Tensor, steps: int) -> Steps:
        """The steps of sequences that are padded at the end, up to `steps`."""
        real = torch.arange(steps, device=lengths.device)[:, None] < lengths
        return cls(real, real)

    @property
    def lengths(self) -> Tensor:
        """Each sample's number of steps, `[B]`."""
        return self.real.sum(0)

    def attach(self, x: Tensor, batch_first: bool = False) -> Tensor:
        """`x`, which is `[T, B, ...]` or else `[B, T, ...]`, as `Sequences` with these steps."""
        if x.shape[:2] != (self.real.t() if batch_first else self.real).shape:
            raise ValueError(
                f"Sequences of up to {len(self.real)} steps became a tensor {list(x.shape)}, so "
                "their steps can no longer be told from their padding. Give them all one length."
            )
        marked = x.as_subclass(Sequences)
        marked.steps, marked.batch_first = self, batch_first
        return marked


class Sequences(Tensor):
    """A tensor of sequences that remembers which axis is time, and how long each sample is.

    A slice of a data set is one, with samples first. So is a network's output for sequences of
    unequal length, with time first. Arithmetic, indexing and transposing keep the lengths. Over
    time, `sum`, `mean`, `max`, `std` and the like pass over the padding, as `mse_loss` does.
    `output[-1]` is each sample's own last step, and `output[:, 0]` the first sample's own steps.
    What would mix the padding with the data, such as `flatten()`, is refused. `.plain()` is the
    ordinary tensor.

    >>> x = pad([torch.ones(2, 1), torch.ones(4, 1)])
    >>> x.shape, (2 * x).lengths, x.mean()
    (torch.Size([2, 4, 1]), tensor([2, 4]), tensor(1.))
    """

    steps: Steps
    batch_first: bool

    @property
    def lengths(self) -> Tensor:
        """Each sample's number of steps, `[B]`."""
        return self.steps.lengths

    def plain(self) -> Tensor:
        """The same values, padding included, as an ordinary tensor."""
        return self.as_subclass(Tensor)

    def unpadded(self) -> list[Tensor]:
        """Each sample's own steps, `[length, ...]`."""
        samples = self.plain().unbind(0 if self.batch_first else 1)
        return [sample[own] for sample, own in zip(samples, self.steps.real.t())]

    def __deepcopy__(self, memo: dict) -> Tensor:
        return self.detach().clone()

    @classmethod
    def __torch_function__(
        cls, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        inputs = args[0] if args and isinstance(args[0], (list, tuple)) else args
        x = next((arg for arg in inputs if isinstance(arg, Sequences)), None)
        dim = args[1] if len(args) > 1 else kwargs.get("dim", kwargs.get("axis"))
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **kwargs)
            if x is None or result is x or name.startswith(_UNRELATED):
                return result
            if name in ("to", "type_as", "__getitem__") and x is not args[0]:
                return result

            def repeat(other: Tensor) -> Any:
                return func(other, *args[1:], **kwargs)

            if name in _JOINS:
                return _joined(result, inputs, dim or 0)
            if name == "unbind" and dim == 1 and not x.batch_first:
                return tuple(x.unpadded())
            if name == "unbind":
                are_samples = x.batch_first and not dim
                return tuple(map(x._sample, result, range(len(x)))) if are_samples else result
            if name in _SELECTIONS and x is args[0]:
                return x._selected(result, repeat, args[1] if name == "__getitem__" else ())
            if name in _SWAPS:
                return x._swapped(name, result, repeat)
            if name == "pad" and kwargs.get("mode", "constant") == "constant":
                return x._lengthened(result, kwargs.get("pad", dim))
            if name in _REDUCTIONS and not isinstance(dim, Tensor) and min(x._axes(dim)) < 2:
                is_padded = int(x.batch_first) in x._axes(dim) and not x.steps.real.all()
                return x._reduced(name, repeat, x._axes(dim)) if is_padded else result
            if kwargs.get("reduction") in ("mean", "sum") and not x.steps.real.all():  # a loss
                each = func(*args, **{**kwargs, "reduction": "none"})
                if each.shape == x.shape:
                    return getattr(each[x._spread(x.steps.real)], kwargs["reduction"])()
            if name == "einsum" and _keeps_steps(*args):
                return x._marked(name, result)
            mixes = name in _MIXING or (name == "stack" and (dim or 0) % result.dim() < 2)
            if mixes or (name in _ALONG_AN_AXIS and int(x.batch_first) in x._axes(dim)):
                return x._unmarked(name, result)
            if hasattr(result, "indices") and isinstance(result, tuple):  # as from max
                return type(result)([x._marked(name, part) for part in result])
            return x._marked(name, result)

    def _marked(self, name: str, result: Any) -> Any:
        """`result`, with these lengths. It must have the same steps and samples."""
        if not isinstance(result, Tensor) or result.layout != torch.strided:
            return result
        if result.shape[:2] != self.shape[:2]:
            return self._unmarked(name, result)
        return self.steps.attach(result, self.batch_first)

    def _unmarked(self, name: str, result: Any) -> Any:
        """A result that cannot carry the lengths, which is right only if there is no padding."""
        if self.steps.real.all():
            return result
        raise ValueError(
            f"After {name}, the padding of these sequences could not be told from their steps. "
            "Take each sample's own steps from .unpadded(), and join them again with sk.pad or "
            "torch.cat; or use .plain() for the ordinary tensor, padding included."
        )

    def _lengthened(self, result: Tensor, sizes: Any) -> Tensor:
        """The result of `F.pad`. What it puts before the steps counts, and the rest is padding."""
        axis = self.dim() - 1 - int(self.batch_first)  # of time, counted from the last
        before, after = [*sizes, *[0] * 2 * self.dim()][2 * axis : 2 * axis + 2]
        masks = (F.pad(mask, (0, 0, before, 0), value=True) for mask in self.steps)
        steps = Steps(*(F.pad(mask, (0, 0, 0, after)) for mask in masks))
        if result.shape[int(not self.batch_first)] != len(self.lengths):
            return self._unmarked("pad", result)
        return steps.attach(result, self.batch_first)

    def _sample(self, values: Tensor, number: Any) -> Tensor:
        if self.steps.scored.all():
            return values
        sample = values.as_subclass(PaddedSample)
        sample.masks = [mask[:, number] for mask in self.steps]
        return sample

    def _spread(self, mask: Tensor) -> Tensor:
        """A mask `[T, B]` in the shape of this tensor."""
        return broadcast(mask.t() if self.batch_first else mask, self).expand(self.shape)

    def _selected(self, result: Any, repeat: Callable, index: Any) -> Any:
        index = index if isinstance(index, tuple) else (index,)
        axis = int(self.batch_first)  # of time
        is_plain = len(index) > axis and index[0] is not None and index[0] is not Ellipsis
        at = index[axis] if is_plain else None
        if isinstance(at, (int, np.integer)) and at < 0:
            own = (self.lengths + int(at)).clamp(min=0)
            by_time = self.transpose(0, axis)
            return by_time[own, torch.arange(len(own))][index[:axis] + index[axis + 1 :]]
        if self.batch_first and len(index) == 1 and isinstance(index[0], (int, np.integer)):
            return self._sample(result, index[0])
        is_one_sample = len(index) > 1 and isinstance(index[1], (int, np.integer))
        if not self.batch_first and is_one_sample and isinstance(at, slice):
            real = self.steps.real[index[:2]]
            return result if real.all() else result[real]
        if not _keeps_two_axes(index, self.dim()):
            moves_axes = any(part is None for part in index[:2])
            return self._unmarked("indexing with None", result) if moves_axes else result

        def mark(part: Tensor, *masks: Tensor) -> Tensor:
            if not part.numel():
                return part
            corner: list[Any] = [..., *[0] * (part.dim() - 2)]
            corners = [mask[tuple(corner)].cpu() for mask in masks]
            steps = Steps(*(mask.t() if self.batch_first else mask for mask in corners))
            return steps.attach(part, self.batch_first)

        masks = [repeat(self._spread(mask)) for mask in self.steps]
        if isinstance(result, Tensor):
            return mark(result, *masks)
        return tuple(map(mark, result, *masks))

    def _swapped(self, name: str, result: Tensor, repeat: Callable) -> Tensor:
        axes = repeat(torch.empty(2, 3, *[1] * (self.dim() - 2))).shape[:2]
        if axes not in ((2, 3), (3, 2)):
            return self._unmarked(name, result)
        batch_first = self.batch_first == (axes == (2, 3))
        if not batch_first and self.steps.scored.all():
            return result  # an ordinary tensor says as much
        return self.steps.attach(result, batch_first)

    def _axes(self, dim: Any) -> list[int]:
        """The axes that a reduction's `dim` means. That of `std` may be its `unbiased`."""
        dims = [dim] if isinstance(dim, (int, np.integer)) else dim
        every = not dims or isinstance(dim, bool)
        return [int(axis) % self.dim() for axis in (range(self.dim()) if every else dims)]

    def _reduced(self, name: str, repeat: Callable, axes: list[int]) -> Any:
        real, neutral = self._spread(self.steps.real), _REDUCTIONS[name]
        is_of_each = int(not self.batch_first) not in axes
        if is_of_each and name not in ("sum", "any") and not self.lengths.all():
            raise ValueError(
                f"Sample {int(self.lengths.argmin())} ends before these steps begin, so it has no "
                f"{name} over them. Use each sample's own steps, from .unpadded()."
            )
        if neutral is None:  # no value will do, so take the real steps out
            if not is_of_each:
                return repeat(self[self.steps.real.transpose(0, int(self.batch_first))][None])
            axis = int(not self.batch_first)  # of the samples
            each = [repeat(sample.unsqueeze(axis)) for sample in self.unpadded()]
            return torch.cat(each, axis if each[0].dim() == self.dim() else 0)
        if abs(neutral) > 1 and not self.is_floating_point():
            neutral = (self.min() if neutral < 0 else self.max()).item()
        filled = self.masked_fill(~real, neutral)
        return repeat(filled) / repeat(real.to(self.dtype)) if name == "mean" else repeat(filled)


class PaddedSample(Tensor):
    """One sample of a padded batch. Stacking such samples, as a `DataLoader` does, gives
    `Sequences` again. Any other operation gives an ordinary tensor."""

    masks: list[Tensor]  # its column of each mask in `Steps`

    def __deepcopy__(self, memo: dict) -> Tensor:
        return self.detach().clone()

    @classmethod
    def __torch_function__(
        cls, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **(kwargs or {}))
        if func is not torch.stack or not args or not all(isinstance(x, cls) for x in args[0]):
            return result
        dim = (args[1] if len(args) > 1 else (kwargs or {}).get("dim", 0)) % result.dim()
        steps = Steps(*(torch.stack(each, 1) for each in zip(*(x.masks for x in args[0]))))
        return steps.attach(result, batch_first=dim == 0) if dim < 2 else result


def _joined(whole: Tensor, parts: Sequence[Tensor], dim: int) -> Tensor:
    """The result of `torch.cat`, with the lengths of its parts."""
    first = next(part for part in parts if isinstance(part, Sequences))
    if whole.shape[:2] == first.shape[:2]:
        return first.steps.attach(whole, first.batch_first)
    axis = 1 - dim % whole.dim() if first.batch_first else dim % whole.dim()  # of the masks
    masks = []
    for part in parts:  # in an ordinary tensor, every step counts
        size = (part.shape[1], part.shape[0]) if first.batch_first else part.shape[:2]
        masks.append(getattr(part, "steps", [torch.ones(size, dtype=torch.bool)] * 2))
    return Steps(*(torch.cat(each, axis) for each in zip(*masks))).attach(whole, first.batch_first)


def _keeps_steps(equation: str, *operands: Any) -> bool:
    """Whether an `einsum` leaves the first two axes of each `Sequences` where they are."""
    terms, _, result = str(equation).replace(" ", "").partition("->")
    own = [term for term, x in zip(terms.split(","), operands) if isinstance(x, Sequences)]
    return all(term[:2] == result[:2] for term in own)


def _keeps_two_axes(index: tuple, dims: int) -> bool:
    """Whether the first two axes of `x[index]` are still those of `x`."""
    if index and index[0] is Ellipsis:
        index = (*[slice(None)] * (dims - sum(part is not None for part in index[1:])), *index[1:])
    listed = [part for part in index if not isinstance(part, (slice, int, type(None), type(...)))]
    first = [part for part in index[:2] if not isinstance(part, slice) and part is not Ellipsis]
    if not first:
        return True
    one_list = len(first) == len(listed) == 1 and first[0] is listed[0]
    return one_list and torch.as_tensor(first[0]).dim() == 1


def broadcast(mask: Tensor, x: Tensor) -> Tensor:
    """`mask`, which covers the first axes of `x`, with an axis of size 1 for each of the others."""
    return mask.to(x.device).reshape(*mask.shape, *[1] * (x.dim() - mask.dim()))


def like(original: Tensor, x: Tensor) -> Tensor:
    """`x`, which has the samples and steps of `original`, with any lengths that it carries."""
    if isinstance(original, Sequences):
        return original.steps.attach(x, original.batch_first)
    return x


def pad(sequences: Sequence[Tensor]) -> Tensor:
    """Sequences `[T, ...]` of any lengths as `Sequences` `[B, T, ...]`, with zeros at the end.

    >>> pad([torch.ones(2, 3), torch.ones(4, 3)]).lengths
    tensor([2, 4])
    """
    if isinstance(sequences[0], PaddedSample) and len({x.shape for x in sequences}) == 1:
        return torch.stack(list(sequences))
    check_shapes(sequences)
    x = pad_sequence(list(sequences), batch_first=True)
    lengths = torch.tensor([len(sequence) for sequence in sequences])
    return Steps.from_lengths(lengths, x.shape[1]).attach(x, batch_first=True)


def check_shapes(sequences: Sequence[Tensor]) -> None:
    """Refuse samples that are empty, or that differ in more than their length."""
    shapes = sorted({tuple(x.shape) for x in sequences})
    odd = [shape for shape in shapes[1:] if not shapes[0] or shape[1:] != shapes[0][1:]]
    if odd:
        raise ValueError(
            "Samples may differ only in their length in time, the first axis, but got shapes "
            f"{shapes[0]} and {odd[0]}. Pad or crop them to the same size."
        )
    if shapes[0][0] == 0:
        raise ValueError(f"A sample is empty, with shape {shapes[0]}. Leave such samples out.")


def time_first(x: Tensor) -> tuple[Tensor, Steps | None]:
    """`x` as an ordinary tensor `[T, B, ...]`, with its `Steps`, or None if every step counts."""
    if not isinstance(x, Sequences):
        return x, None
    plain = x.plain().transpose(0, 1) if x.batch_first else x.plain()
    if x.steps.scored.all():
        return plain, None
    if (x.steps.real[1:] > x.steps.real[:-1]).any():
        raise ValueError(
            "These sequences have padding before some of their steps, as after a flip or a cat "
            "along time. Change each sample alone: sk.pad([s.flip(0) for s in x.unpadded()])."
        )
    return plain, x.steps


if hasattr(torch.serialization, "add_safe_globals"):  # so that `torch.load` opens a saved batch
    torch.serialization.add_safe_globals([Sequences, PaddedSample, Steps])
