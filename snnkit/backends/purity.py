"""A kernel calls `update` once, not at every step. Find what would make that differ."""

from __future__ import annotations

import dis
import functools
import re
from types import CodeType, FunctionType
from typing import Any, Iterator

from torch.overrides import TorchFunctionMode

from snnkit.backends.symbols import Symbol, Untraceable

_RANDOM = re.compile(
    "^rand|normal|bernoulli|poisson|multinomial|dropout|gumbel|rrelu|_standard|_sample"
)
_IN_PLACE = re.compile(r"^[a-z].*[^_]_$|^__(setitem|set|i(add|sub|mul|div|truediv|pow|and|or))__$")
_IMPURE_NAMES = {
    **dict.fromkeys(("append", "extend", "insert", "pop", "next"), "it has a side effect"),
    **{"print": "it prints", "random": "it draws random numbers"},
}


class RefuseEffects(TorchFunctionMode):
    """Stops the trace before torch draws a random number or changes a real tensor."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        effect = _effect_of(getattr(func, "__name__", ""))
        if effect == "draws" and (kwargs or {}).get("training", True):
            raise Untraceable("it draws random numbers")
        if effect == "draws":  # dropout, in evaluation
            return args[0]
        if (effect == "changes" and type(args[0]) is not Symbol) or (
            kwargs and kwargs.get("out") is not None
        ):
            raise Untraceable("it changes a tensor in place")
        return func(*args, **(kwargs or {}))


@functools.lru_cache(maxsize=None)
def _effect_of(name: str) -> str | None:
    return "draws" if _RANDOM.search(name) else "changes" if _IN_PLACE.search(name) else None


@functools.lru_cache(maxsize=256)
def side_effect(function: FunctionType, owners: frozenset[type]) -> tuple[str, str, int] | None:
    """The first statement in a user's `function`, or in those that it names, that has an effect.

    Names are looked up in `owners`, the classes of the module and of its attributes, and in those
    of the globals that it names. Returns what it does, its file and its line, without running it.
    """
    functions = [function]
    for found in functions:
        library = found.__globals__.get("__name__", "").partition(".")[0] in ("snnkit", "torch")
        for code in () if library else _with_inner(found.__code__):
            line, starts = code.co_firstlineno, dict(dis.findlinestarts(code))
            for instruction in dis.get_instructions(code):
                line = starts.get(instruction.offset) or line
                effect = _effect_in(instruction, found.__code__)
                if effect:
                    return effect, code.co_filename, line
            kinds = {*owners, *(type(found.__globals__.get(name)) for name in code.co_names)}
            scopes = [found.__globals__, *(vars(base) for it in kinds for base in it.__mro__)]
            named = [scope.get(name) for name in code.co_names for scope in scopes]
            functions += [f for f in named if isinstance(f, FunctionType) and f not in functions]
    return None


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _effect_in(instruction: dis.Instruction, outermost: CodeType) -> str | None:
    name, argument = instruction.opname, instruction.argval
    closure = name == "STORE_DEREF" and argument in outermost.co_freevars
    if closure or name in ("STORE_ATTR", "STORE_GLOBAL"):
        return "it remembers something outside its state"
    return (
        _IMPURE_NAMES.get(argument) if name in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL") else None
    )
