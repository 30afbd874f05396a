"""Leave the padding of a batch out of what a network measures: BatchNorm and firing rates."""

from __future__ import annotations

import copy
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn.modules.instancenorm import _InstanceNorm

from snnkit import _checks
from snnkit.functional.sequences import Steps
from snnkit.neurons.state import Trace


class _Active(threading.local):
    def __init__(self) -> None:
        self.real: Tensor | None = None
        self.steps_done: Counter[nn.Module] = Counter()


_active = _Active()


@contextmanager
def left_out(net: nn.Module, real: Tensor | None) -> Iterator[None]:
    """In this thread, count only the steps that `real`, `[T, B]`, marks. None marks them all."""
    outer = _active.real, _active.steps_done
    real = None if real is None or (not _checks.on_ipu() and real.all()) else real
    _active.real, _active.steps_done = real, Counter()
    try:
        with ExitStack() as hooks:
            for layer in net.modules() if real is not None and outer[0] is None else ():
                if measures_batches(layer):
                    hooks.enter_context(_only_real_steps(layer))
            yield
    finally:
        _active.real, _active.steps_done = outer


def present() -> bool:
    """Whether the batch in hand is padded."""
    return _active.real is not None


def lengths() -> Tensor | None:
    """Each sample's number of steps, `[B]`, if the batch in hand is padded."""
    return None if _active.real is None else _active.real.sum(0)


def mean(x: Tensor) -> Tensor:
    """The mean of `[T, B, ...]` over the real steps."""
    return mean_for(x)(x)


def mean_for(x: Tensor, stepped: nn.Module | None = None) -> Callable[[Tensor], Tensor]:
    """That mean as a function, for sequences with the steps and samples of `x`.

    A neuron that is `stepped` gets its sequence in pieces, whose means are averaged afterwards.
    """
    real = _active.real
    if real is None:
        return torch.mean
    counted = real
    if stepped is not None or x.shape[:2] != real.shape:
        steps, samples = (torch.arange(size, device=real.device) for size in x.shape[:2])
        if stepped is None:  # a layer has pooled the steps
            steps = steps * len(real) // len(x)
        else:
            steps = (steps + _active.steps_done[stepped]) % len(real)
            _active.steps_done[stepped] += len(x)
        counted = real[steps][:, samples * real.shape[1] // x.shape[1]]
    counted = counted.to(x.device)
    whole = counted if stepped is None else real
    share = whole.to(x.device, _checks.compute_dtype(x.dtype)).mean()
    return lambda y: (y.reshape(*counted.shape, -1).mean(2) * counted).mean() / share


def with_lengths(trace: Trace, steps: Steps) -> Trace:
    """`trace` with sequences that know their lengths, and the states at each sample's own end."""
    marked: dict[int, Tensor] = {}  # what was one tensor stays one
    last = steps.lengths - 1, torch.arange(steps.real.shape[1])

    def fits(x: Tensor | None) -> bool:
        return x is not None and x.shape[:2] == steps.real.shape

    def mark(x: Any) -> Any:
        return marked.setdefault(id(x), steps.attach(x)) if fits(x) else x

    def cut(own: Trace) -> Trace:
        state, fields = own.state, own.fields
        if hasattr(state, "_fields"):
            known = [name for name in state._fields if fits(fields.get(name))]
            state = state._replace(**{n: fields[n][last].to(getattr(state, n)) for n in known})
        layers = {path: cut(layer) for path, layer in own.layers.items()}
        if layers:
            state = copy.copy(state)
            state.update({path: layer.state for path, layer in layers.items()})
        fields = {name: mark(values) for name, values in fields.items()}
        return Trace(mark(own.output), state, mark(own.spikes), fields, layers, own.overflow)

    return cut(trace)


def measures_batches(layer: nn.Module) -> bool:
    """Whether `layer` is a BatchNorm, torch's or a user's, that uses the batch's statistics."""
    if "running_mean" not in layer._buffers or isinstance(layer, _InstanceNorm):
        return False
    return layer.training or layer.running_mean is None


@contextmanager
def _only_real_steps(layer: nn.Module) -> Iterator[None]:
    """Give `layer` the real steps alone. Its output is zero at the others."""
    found: list[Any] = []  # the input's shape, and where its real steps are

    def gather(_: nn.Module, arguments: tuple[Any, ...]) -> Any:
        x, real = arguments[0], _active.real
        if real is None:
            return None
        step, sample = real.to(x.device).nonzero(as_tuple=True)
        index: tuple[Any, ...]
        if len(x) == real.numel():
            index, time_axis = (step * real.shape[1] + sample,), None
        elif x.dim() > 2 and x.shape[0:3:2] == real.T.shape:
            index, time_axis = (sample, slice(None), step), 2
        elif x.shape[:2] == real.shape:
            index, time_axis = (step, sample), 0
        else:
            raise ValueError(
                f"This batch of {real.shape[1]} sequences is padded to {len(real)} steps, but "
                f"{type(layer).__name__} got {list(x.shape)}, so it cannot leave the padding out "
                "of its statistics. Apply it to the whole sequence, through sk.PerStep."
            )
        found[:] = x.shape, index, time_axis
        return x[index] if time_axis is None else x[index].unsqueeze(time_axis), *arguments[1:]

    def scatter(_: nn.Module, arguments: Any, output: Tensor) -> Tensor | None:
        if _active.real is None:
            return None
        shape, index, time_axis = found
        whole = output.new_zeros(shape)
        whole[index] = output if time_axis is None else output.squeeze(time_axis)
        return whole

    with layer.register_forward_pre_hook(gather), layer.register_forward_hook(scatter):
        yield
