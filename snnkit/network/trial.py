"""Refuse a layer that would make a network answer wrongly, by trying a copy of it once.

An ordinary layer gets `[time * batch, ...]` in one call. If it keeps a state between calls, or
takes axis 0 for time as `nn.LSTM` does, it computes something else than its author meant.
"""

from __future__ import annotations

import copy
import re
import weakref
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from snnkit import _checks, backends
from snnkit._random import seeded
from snnkit.backends.snapshot import Snapshot, undone
from snnkit.neurons import padding
from snnkit.neurons.recording import Request
from snnkit.neurons.temporal import simulate

_KEEPS_STATE = "keeps a state between calls: its output depends on the inputs that it had before"
_MIXES = "mixes samples or steps: its output for one depends on the others, or on their order"
_FORGETS = "remembers earlier steps outside its state, so run and step cannot carry that on"
_ANY = "any input"
_passed: weakref.WeakKeyDictionary[nn.Module, set[Any]] = weakref.WeakKeyDictionary()


def check(
    net: nn.Module, layer: nn.Module, x: Tensor, sequential: bool = False, resumes: bool = False
) -> None:
    """Raise an error if `layer` keeps a state or mixes the samples of `x`, `[T, B, ...]`.

    A `sequential` layer gets `x` as it is. If the call `resumes` from a state, such a layer must
    also give in pieces what it gives at once.
    """
    if _checks.is_traced(x):
        return
    key = x.shape[2:], sequential and resumes, *map(id, layer._modules.values())
    if not _passed.get(layer, set()).isdisjoint((key, _ANY)):
        return
    with seeded(0, x.device), torch.no_grad(), backends.backend("reference"):  # noqa: SIM117
        with padding.left_out(layer, None), undone(layer, x) as snapshot:
            fault = _Trial(layer, sequential, snapshot).fault(x.detach(), resumes)
    if fault is None:
        _passed.setdefault(layer, set()).add(key)
        return
    path = next((path for path, part in net.named_modules() if part is layer), "")
    advice = (
        "For a layer that sees time, subclass sk.Temporal and write scan(x, state), which returns "
        "(output, state); for a neuron, subclass sk.Neuron."
    )
    if not sequential:
        advice = f"An ordinary layer gets all steps at once, as [time * batch, ...]. {advice}"
    if any(type(part).__module__.startswith("snntorch") for part in layer.modules()):
        advice = "Convert a model from snnTorch with sk.from_snntorch(model, x), or use sk.LIF."
    if any(map(always_pools, layer.modules())):
        advice = "Give BatchNorm track_running_stats=True, so that it pools only in training."
    raise ValueError(f"Layer {path!r} ({type(layer).__name__}) {fault}. {advice}")


def always_pools(layer: nn.Module) -> bool:
    """Whether `layer` is a BatchNorm that uses the batch's statistics even in evaluation."""
    return isinstance(layer, _BatchNorm) and layer.running_mean is None


class _Trial:
    """Calls fresh copies of a layer, in evaluation mode, without hooks and with fixed noise."""

    def __init__(self, layer: nn.Module, sequential: bool, snapshot: Snapshot) -> None:
        self.layer, self.sequential, self.snapshot = layer, sequential, snapshot

    def fault(self, x: Tensor, resumes: bool) -> str | None:
        """What goes wrong on a few samples, or on as many as `x` has if the layer insists."""
        if re.search("open|IOWrapper", self.snapshot.obstacle or ""):
            return None  # what it writes to a file could not be taken back
        samples = 4 * (1 + 256 // max(x.shape[2:].numel(), 1))  # a state may show in few values
        for leading in ((6, samples), x.shape[:2]):
            shape = (*leading, *x.shape[2:]) if self.sequential else (-1, *x.shape[2:])
            faults = []
            for large in (False, True):
                with suppress(Exception):  # it may refuse such values; its real call says the rest
                    one, other = (_draw(x, leading, large).reshape(shape) for _ in range(2))
                    faults.append(self._fault_on(one, other, resumes))
            self.snapshot.restore()
            if faults:
                return faults[0] or faults[-1]
        return None

    def _fault_on(self, x: Tensor, other: Tensor, resumes: bool) -> str | None:
        right, draws = self._output(x)
        if _differing(right, self._output(x)[0]):
            return None  # noise that no seed repeats hides the answer
        if _differing(right, self._output(other, x, x)[0]):
            return _KEEPS_STATE

        axis = int(self.sequential)
        if right.shape[axis] != x.shape[axis]:
            return None  # the check of its output has a better message
        kept = torch.randperm(x.shape[axis], device=x.device)[: x.shape[axis] // 2]
        larger = 2 * other if other.is_floating_point() else other  # so that a maximum shows
        mixed = larger.index_copy(axis, kept, x.index_select(axis, kept))
        found, same = self._output(mixed)
        # Poisson noise draws a count of random numbers that depends on its input.
        is_steady = same == draws == self._output(other)[1] == self._output(x // 2)[1]
        if is_steady and _differing(*(y.index_select(axis, kept) for y in (right, found))):
            return _MIXES

        # The rest holds only without noise, and up to the odd spike that rounding flips.
        with seeded(0, x.device):
            self.snapshot.rewind()
            if draws != self._draws(x):
                return None
        if _differing(right, self._output(x.flip(axis))[0].flip(axis)) > 0.01:
            return _MIXES
        if self.sequential and resumes and _differing(right, self._in_pieces(x)) > 0.01:
            return _FORGETS
        return None

    def _copy(self) -> nn.Module:
        self.snapshot.restore()  # an earlier copy may have changed a closure or a global
        memo: dict[int, Any] = {id(it): it for it, _ in self.snapshot.generators}
        for key, tensor in self.snapshot.tensors.items():
            if tensor.grad_fn:  # which deepcopy refuses
                memo[key] = tensor.detach().clone()
        for part in self.layer.modules():
            for hooks in (part._forward_hooks, part._forward_pre_hooks):
                memo[id(hooks)] = type(hooks)()
        layer = copy.deepcopy(self.layer, memo)
        for part in layer.modules():
            if isinstance(part, _BatchNorm) and not always_pools(part):
                vars(part)["forward"] = torch.clone  # a user's subclass may pool in any mode
            _passed[part] = {_ANY}  # a network inside the copy need not try its own layers
        return layer.eval()

    def _output(self, *inputs: Tensor) -> tuple[Tensor, object]:
        """A fresh copy's output for the last of `inputs`, and how far it drew random numbers."""
        layer = self._copy()
        for x in inputs:
            self.snapshot.rewind()
            with seeded(0, x.device):
                output: Any = simulate(layer, x.clone(), None, Request())[0]
                draws = self._draws(x)
        return (output if isinstance(output, Tensor) else output[0]).clone(), draws

    def _draws(self, x: Tensor) -> object:
        return torch.rand((), device=x.device).item(), self.snapshot.generator_states()

    def _in_pieces(self, x: Tensor) -> Tensor:
        layer, outputs = self._copy(), []
        states: dict[int, list[Any]] = {}
        for piece in x.split(2):
            output, recorded = simulate(layer, piece.clone(), None, Request("traces", states))
            outputs.append(output)
            for neuron, trace in recorded:
                states.setdefault(id(neuron), []).append(trace.state)  # type: ignore[union-attr]
        return torch.cat(outputs)


def _draw(x: Tensor, leading: tuple[int, ...], large: bool) -> Tensor:
    """Values in the range of `x`; or some `large` enough to make any neuron fire."""
    draws = torch.rand((*leading, *x.shape[2:]), device=x.device)
    if large:
        return (10 ** (3 * draws - 1)).to(x.dtype)
    low, high = x.min().item(), x.max().item()
    return (low + draws * (high - low or 1)).to(x.dtype)


def _differing(a: Tensor, b: Tensor) -> float:
    """The share of the values that differ by more than rounding explains."""
    a, b = a.float(), b.float()
    floor = 1e-4 * a.abs().nan_to_num(0, 0).mean().item()
    return (~torch.isclose(a, b, rtol=1e-3, atol=floor, equal_nan=True)).float().mean().item()
