"""Everything in Python that a neuron's `update` can reach, as it is at one moment.

A kernel calls `update` once, where the reference loop calls it at every step. A snapshot shows
whether that matters. If tracing changed it, `update` has a side effect, which is then undone. For
as long as it stays the same, the trace is still true.
"""

from __future__ import annotations

import array
import collections
import contextvars
import copyreg
import dis
import functools
import gc
import io
import operator
import pickle
import random
import re
import sys
import threading
import types
import weakref
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any, Callable, ContextManager, Iterator

import numpy as np
import numpy.random
import torch
from torch import Tensor, nn

from snnkit import _checks

_LIBRARIES = ("torch.", "numpy.", "builtins.", "typing.", "snnkit.neurons.", "snnkit.functional.")
# What snnkit and torch may call on a user's class, beside special methods such as `__call__`.
_CALLED = {"update", "initial_state", "forward", "setting", "with_feedback", "derivative", "_curve"}
# The special methods that a step has no reason to call.
_UPKEEP = re.compile("init|new|repr|str|format|eq|hash|dir|state|reduce|copy|del__")
_DATA = (dict, list, tuple, set, collections.deque, np.ndarray, types.SimpleNamespace)
_CONSTANTS = {type(None), bool, int, float, str, bytes, torch.dtype, torch.device, torch.Size}
_WRAPPERS = (types.MethodType, types.BuiltinMethodType, types.MappingProxyType, functools.partial)
_DESCRIPTORS = (property, staticmethod, classmethod)
_GENERATORS: dict[type, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {
    random.Random: (random.Random.getstate, random.Random.setstate),
    np.random.RandomState: (np.random.RandomState.get_state, np.random.RandomState.set_state),
    np.random.Generator: (
        lambda it: it.bit_generator.state,
        lambda it, state: setattr(it.bit_generator, "state", state),
    ),
    torch.Generator: (
        lambda it: it.get_state().numpy(),
        lambda it, state: it.set_state(torch.from_numpy(state)),
    ),
}
_GLOBAL_HOOKS = [
    v for k, v in vars(nn.modules.module).items() if k.startswith("_global_") and v == {}
]
# What reads or changes more than a snapshot can hold.
_UNSEEN_TYPES = (bytearray, array.array, memoryview, threading.local, contextvars.ContextVar)
_UNSEEN_MODULES = {"time", "datetime", "io", "_io", "posix", "nt"}
_UNSEEN_GLOBALS = {"open", "eval", "exec", "globals"}
_MOST_OBJECTS = 20_000
_ABSENT = object()


class Snapshot:
    """What `neuron` reaches through its attributes, its classes, and their closures and globals."""

    def __init__(self, neuron: object) -> None:
        self.obstacle: str | None = None  # why it cannot be complete
        self.has_user_code = False
        self.tensors: dict[int, Tensor] = {}  # by `id`
        self.reweighted: list[tuple[nn.Module, Any]] = []  # weights that a hook computes anew
        self._neuron = weakref.ref(neuron)  # which keeps its snapshot, and is not kept by it
        self._printed = io.StringIO()
        self._holders: list[object] = [*_GLOBAL_HOOKS]  # all that these refer to is compared
        self._tables: list[dict[str, Any]] = []  # of these, only the entry in `_keys` is
        self._keys: list[str] = []
        self._arrays: list[tuple[np.ndarray, np.ndarray]] = []
        self._values: list[tuple[Tensor, Tensor]] = []
        self.generators: list[tuple[Any, Any]] = []
        self._undoing: list[Callable[[], object]] = []
        self._names = set(_CALLED)  # the attributes that are worth following
        self._scopes: list[dict[str, Any]] = []  # where to look for them
        self._walk()
        self._references = self._present()

    def holds(self) -> bool:
        """Whether nothing has changed. This takes a few microseconds."""
        now, then = self._present(), self._references
        if len(now) != len(then) or not all(map(operator.is_, now, then)):
            return False
        return not self._arrays or all(a.tobytes() == b.tobytes() for a, b in self._arrays)

    def effect(self) -> str | None:
        """What has been done since the snapshot was taken, or None for nothing."""
        if self._printed.tell():
            return "it prints"
        if self.generator_states() != [pickle.dumps(state) for _, state in self.generators]:
            return "it draws random numbers, and not as torch.randn_like does"
        return None if self.holds() else "it changes something outside its state"

    def generator_states(self) -> list[bytes]:
        """How far each random generator that it reaches has drawn."""
        with torch._C.DisableTorchFunction():  # this may be asked in the middle of a trace
            return [pickle.dumps(_GENERATORS[type(it)][0](it)) for it, _ in self.generators]

    def rewind(self) -> None:
        """Put those generators back as they were."""
        for generator, state in self.generators:
            _GENERATORS[type(generator)][1](generator, state)

    def silenced(self) -> ContextManager[object]:
        """The context in which `print` is noticed, and shows nothing."""
        return redirect_stdout(self._printed) if "print" in self._keys else nullcontext()

    def keep_values(self) -> None:
        """Make `restore` put back the values of the tensors too."""
        real = (x for x in self.tensors.values() if not (_checks.is_traced(x) or x.is_meta))
        self._values = [(x.data, x.detach().clone()) for x in real if x.layout == torch.strided]

    def restore(self) -> None:
        """Put everything back as it was."""
        for tensor, copy in self._values:
            if not torch.allclose(tensor, copy, rtol=0, atol=0, equal_nan=True):
                tensor.copy_(copy)
        if not self.effect():
            return
        self._printed.truncate(self._printed.seek(0))
        self.rewind()
        for undo in self._undoing:
            undo()
        for values, saved in self._arrays:
            if values.flags.writeable:
                values[...] = saved

    def _present(self) -> list[object]:
        found = gc.get_referents(*self._holders)
        found += map(dict.get, self._tables, self._keys)
        found.append(type(self._neuron()))
        return found

    def _walk(self) -> None:
        seen: dict[int, object] = {}
        waiting = [self._neuron()]
        while waiting and not self.obstacle:
            for it in waiting:  # which grows meanwhile
                if type(it) not in _CONSTANTS and id(it) not in seen and not self.obstacle:
                    seen[id(it)] = it
                    waiting += self._visit(it)
                    if len(seen) > _MOST_OBJECTS:
                        self.obstacle = "it can reach too many objects to watch them for changes"
            any_name = not self._names.isdisjoint(("getattr", "vars", "__dict__"))
            waiting = []
            for scope in self._scopes:
                is_module = "__spec__" in scope
                names = self._names & scope.keys()
                if any_name and not is_module:
                    names |= {k for k, v in scope.items() if isinstance(v, _DATA) and k[:2] != "__"}
                for name in names:
                    if is_module:
                        self._watch_entry(scope, name)
                    if type(scope[name]) not in _CONSTANTS and id(scope[name]) not in seen:
                        waiting.append(scope[name])

    def _visit(self, it: Any) -> list[object]:
        """Watch one object, and return those that it leads to."""
        kind = type(it)
        if isinstance(it, Tensor):
            self.tensors[id(it)] = it
        elif isinstance(it, np.ndarray):
            self._arrays.append((it, it.copy()))
        elif kind in _GENERATORS:
            self.generators.append((it, _GENERATORS[kind][0](it)))
        elif isinstance(it, (*_WRAPPERS, *_DESCRIPTORS)):
            return gc.get_referents(it)
        elif kind is type(_names_in):  # an lru_cache, whose filling is no side effect
            return [it.__wrapped__]
        elif isinstance(it, weakref.ref):
            return [it()]
        elif isinstance(it, (types.ModuleType, type)):
            return self._visit_namespace(it)
        elif hasattr(kind, "__next__") or isinstance(it, _UNSEEN_TYPES):
            self.obstacle = f"it can reach a {kind.__name__}, which may change unseen"
        elif kind is types.FunctionType:
            return self._visit_function(it)
        else:
            return [kind, *self._visit_items(it), *self._visit_attributes(it)]
        return []

    def _visit_namespace(self, it: Any) -> list[object]:
        """A module or a class."""
        home = it.__module__ if isinstance(it, type) else it.__name__
        if home in _UNSEEN_MODULES:
            self.obstacle = f"it can reach the clock or files, through the module {home}"
        if not isinstance(it, type):
            if home.partition(".")[0] not in ("torch", "snnkit"):
                self._scopes.append(vars(it))
            return []
        if _is_library(home) and not (home.startswith("snnkit") and "update" in vars(it)):
            return list(it.__bases__)
        (members,) = gc.get_referents(vars(it))  # the dict behind that read-only view
        self._holders.append(members)
        self._scopes.append(members)
        saved, owner = dict(members), (functools.partial(f, it) for f in (setattr, delattr))
        self._undoing.append(functools.partial(_put_back, members, saved, *owner))
        special = [v for k, v in saved.items() if k.startswith("__") and not _UPKEEP.search(k)]
        return [*it.__bases__, *(() if _is_library(home) else filter(callable, special))]

    def _visit_function(self, it: types.FunctionType) -> list[object]:
        found: list[object] = [*(it.__closure__ or ()), it.__defaults__, it.__kwdefaults__]
        if _is_library(it.__globals__.get("__name__", "")):
            return found[:-2]  # a decorator keeps the user's function in its closure
        self.has_user_code = True
        global_names, imports, names = _names_in(it.__code__)
        self._names |= names
        for name in global_names & _UNSEEN_GLOBALS | names & {"is_grad_enabled"}:
            self.obstacle = f"it calls {name}, which a trace cannot follow"
        for name in imports:
            self._tables.append(sys.modules)
            self._keys.append(name)
            found += sys.modules.get(name), sys.modules.get(name.partition(".")[0])
        for name in global_names:
            self._watch_entry(it.__globals__, name)
        return [*found, *map(it.__globals__.get, global_names), *self._visit_attributes(it)]

    def _visit_items(self, it: Any) -> list[object]:
        if isinstance(it, (tuple, frozenset)):
            return list(it)
        if isinstance(it, dict):
            self._watch_table(it)
            found = [*it, *it.values()]
        elif isinstance(it, (list, set, collections.deque)):
            found, add = list(it), it.update if isinstance(it, set) else it.extend
            self._holders.append(it)
            self._undoing += [it.clear, lambda: add(found)]
        elif isinstance(it, types.CellType):
            found = gc.get_referents(it)
            self._holders.append(it)
            self._undoing += [functools.partial(setattr, it, "cell_contents", v) for v in found]
        else:
            return []
        self._holders.append((it,))  # marks its end, in case an item moves to the next one
        return found

    def _visit_attributes(self, it: Any) -> list[object]:
        """What may be called is always followed; other attributes, once some code names them."""
        found, is_module = [], isinstance(it, nn.Module)
        for name in copyreg._slotnames(type(it)):  # type: ignore[attr-defined]
            if hasattr(it, name) and name != "_kept":  # where a neuron keeps its snapshots
                found.append(getattr(it, name))
                self._undoing.append(functools.partial(object.__setattr__, it, name, found[-1]))
        if not type(it).__dictoffset__:
            self._holders.append(it if found else None)
            return found
        attributes, is_inner = vars(it), it is not self._neuron()
        if is_inner:
            self._holders.append(it)
        self._scopes.append(attributes)
        hooks = it._forward_pre_hooks.values() if is_module and is_inner else ()
        computed = {getattr(hook, "_tensor_name", getattr(hook, "name", None)) for hook in hooks}
        computed &= attributes.keys()
        if computed:  # as by pruning
            self.reweighted += [(it, name) for name in computed]
            for name in {*attributes, "forward"} - computed:
                self._watch_entry(attributes, name)
        else:
            self._watch_table(attributes)
        for name, value in attributes.items():
            if is_module and name in _MODULE_TABLES:
                if isinstance(value, dict):  # TorchScript keeps its tables in C++
                    self._watch_table(value)
                found += (member for _, member in value.items())
            elif name not in computed and (callable(value) or isinstance(value, Tensor)):
                found.append(value)
        return found

    def _watch_table(self, table: dict[Any, Any]) -> None:
        self._holders.append(table)
        changes = table.__setitem__, table.__delitem__
        self._undoing.append(functools.partial(_put_back, table, dict(table), *changes))

    def _watch_entry(self, table: dict[str, Any], name: str) -> None:
        if not any(t is table and key == name for t, key in zip(self._tables, self._keys)):
            self._tables.append(table)
            self._keys.append(name)
            saved = table.get(name, _ABSENT)
            self._undoing.append(
                lambda: table.pop(name, None) if saved is _ABSENT else table.update({name: saved})
            )


@contextmanager
def undone(neuron: object, x: Tensor) -> Iterator[Snapshot]:
    """Whatever `neuron` draws or changes meanwhile, on inputs like `x`, is put back."""
    snapshot = Snapshot(neuron)
    snapshot.keep_values()
    with torch.random.fork_rng([x.device] if x.is_cuda else []), snapshot.silenced():
        try:
            yield snapshot
        finally:
            snapshot.restore()


_MODULE_TABLES = {"_parameters", "_buffers", "_modules"}
_MODULE_TABLES |= {f"_{way}{pre}_hooks" for way in ("forward", "backward") for pre in ("", "_pre")}


def _is_library(module: str) -> bool:
    return f"{module}.".startswith(_LIBRARIES)


def _put_back(table: dict[Any, Any], saved: dict[Any, Any], assign: Any, delete: Any) -> None:
    for key in table.keys() - saved.keys():
        delete(key)
    for key, value in saved.items():
        if table.get(key, _ABSENT) is not value:
            assign(key, value)


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> tuple[frozenset[str], ...]:
    """The globals that `code` mentions, the modules that it imports, and all its names."""
    instructions = list(dis.get_instructions(code))
    global_names = {it.argval for it in instructions if it.opname.endswith("_GLOBAL")}
    imports = {it.argval for it in instructions if it.opname == "IMPORT_NAME"}
    constants = [c for it in code.co_consts for c in (it if isinstance(it, tuple) else [it])]
    names = [*code.co_names, *(it for it in constants if isinstance(it, str))]  # for getattr
    own = filter(str.isidentifier, global_names), imports, names
    inner = [_names_in(it) for it in code.co_consts if isinstance(it, types.CodeType)]
    return tuple(frozenset().union(*names) for names in zip(own, *inner))
