"""What `update` computes from real tensors alone, such as `exp(-1 / self.tau)`.

Those calls to torch are noted while the step is traced. Making them again gives the present values
of the step's settings, with their gradients, and takes much less time than tracing again.
"""

from __future__ import annotations

import ctypes
import re
from typing import Any, Container, NamedTuple, Sequence

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from snnkit.backends.operation import autocast, dense
from snnkit.backends.symbols import RANDOM, Recorder, Symbol, Untraceable, name_of

_IN_PLACE = re.compile(r"^[a-z].*[^_]_$|^__(set|setitem|i(add|sub|mul|.*div|mod|pow|and|x?or))__$")
# These say what kind of tensor it is, and nothing of its values.
_DESCRIBES = re.compile(
    r"^(n?dim|size|shape|dtype|device|layout|numel|__len__|__hash__|is_(?!non).*)$"
)


class _Slot(NamedTuple):
    """Stands for a tensor among the arguments of a call."""

    number: int


class Calls(TorchFunctionMode):
    """Notes the calls on real tensors, and stops the trace before one of them is changed.

    Each tensor has a slot. The `sources` are those that no call made, such as parameters.
    """

    def __init__(self) -> None:
        super().__init__()
        self.recorder: Recorder | None = None  # which gets the random draws
        self.tensors: list[Tensor] = []
        self.slots: dict[int, int] = {}  # by the tensor's `id`
        self.sources: list[int] = []
        self.used: set[int] = set()  # the slots whose values matter
        self.calls: list[tuple[Any, list[Any], dict[str, Any], int]] = []
        self.reads_values = False  # into Python, where they may have decided anything
        self._constants: list[Tensor] = []  # what was computed without gradients
        self._autocast, self._complete = autocast(), True

    def slot(self, x: Tensor) -> int:
        """The slot of a real tensor."""
        if id(x) not in self.slots:
            self.sources.append(len(self.tensors))
            self._add(x)
        return self.slots[id(x)]

    def _add(self, x: Tensor) -> None:
        self.slots[id(x)] = len(self.tensors)
        self.tensors.append(x)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = name_of(func), kwargs or {}
        if RANDOM.search(name):
            assert self.recorder is not None
            return self.recorder.random(name, args, kwargs)
        changes = _IN_PLACE.search(name) or kwargs.get("inplace") or name == "numpy"
        if (changes and type(args[0]) is not Symbol) or kwargs.get("out") is not None:
            raise Untraceable("it changes a tensor in place, or hands it to NumPy")
        if Symbol not in types and Symbol not in map(type, args):  # as_tensor lists no types
            return self.call(func, args, kwargs)
        if name in ("to", "type_as") and type(args[0]) is not Symbol:  # as in tau.to(x)
            return self.call(Tensor.to, (args[0], args[1].device, args[1].dtype), {})
        return func(*args, **kwargs)

    def call(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Make one call on real tensors, and note it."""
        result, name = func(*args, **kwargs), name_of(func)
        if _DESCRIBES.match(name):
            for x in args[:1]:
                if isinstance(x, Tensor):
                    self.slot(x)
            return result
        noted = self._noted(args), dict(zip(kwargs, self._noted(kwargs.values())))
        results = result if isinstance(result, (tuple, list)) else [result]
        if not (results and all(isinstance(x, Tensor) for x in results)):
            self.reads_values |= any(isinstance(x, (Tensor, tuple, list)) for x in args)
            self._complete &= name != "grad"
            return result
        self._complete &= autocast() == self._autocast
        self.calls.append(
            (func if torch.is_grad_enabled() else torch.no_grad()(func), *noted, len(self.tensors))
        )
        for x in results:
            self._add(x)
            if not torch.is_grad_enabled():
                self._constants.append(x)
        return result

    def _noted(self, args: Any) -> list[Any]:
        found: list[Any] = []
        for x in args:
            if isinstance(x, Tensor):
                found.append(_Slot(self.slot(x)))
                self.used.add(found[-1].number)
            else:
                found.append(type(x)(self._noted(x)) if type(x) in (tuple, list) else x)
        return found

    def can_replay(self, known: Container[int]) -> bool:
        """Whether the calls account for every tensor, given the `id` of each that was there before.

        They do not after an `autograd.Function`, which gives its result a gradient unseen.
        """
        found = all(id(self.tensors[slot]) in known for slot in self.sources)
        return found and self._complete and not any(x.grad_fn for x in self._constants)

    def replay(self) -> list[Any]:
        """The tensor in each slot, computed from the sources as they are now."""
        values: list[Any] = [None] * len(self.tensors)
        for slot in self.sources:
            values[slot] = self.tensors[slot]
        for func, args, kwargs, slot in self.calls:
            if kwargs:
                kwargs = dict(zip(kwargs, _filled(kwargs.values(), values)))
            result = func(*_filled(args, values), **kwargs)
            if isinstance(result, (tuple, list)):
                values[slot : slot + len(result)] = result
            else:
                values[slot] = result
        return values


def _filled(args: Any, values: list[Any]) -> list[Any]:
    found = []
    for x in args:
        if type(x) is _Slot:
            found.append(values[x.number])
        else:
            found.append(type(x)(_filled(x, values)) if type(x) in (tuple, list) else x)
    return found


def is_at_hand(x: Tensor) -> bool:
    """Whether the values of `x` can be read at once."""
    return type(x) in (Tensor, nn.Parameter) and x.is_cpu and x.layout is torch.strided


def contents(x: Tensor) -> bytes | None:
    """The values of `x`, if they are at hand."""
    if not is_at_hand(x):
        return None
    x = dense(x)
    return ctypes.string_at(x.data_ptr(), x.numel() * x.element_size())
