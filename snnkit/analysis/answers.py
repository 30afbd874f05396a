"""The one way to call a student's function, so that a lesson's check and its widget agree."""

from __future__ import annotations

import inspect
import numbers
import traceback
from typing import Any, Callable, Mapping, Sequence, TypeVar

import numpy as np
import torch
from torch import Tensor

from snnkit.neurons import State

Answer = Callable[..., object]
T = TypeVar("T")

# The arguments of one step of a neuron, in the order of lessons 1 and 2.
LIF_STEP = ("u", "x", "z", "beta", "threshold")
CUBA_STEP = ("u", "i", "x", "z", "alpha", "beta", "threshold")


def call(function: Answer, /, *arguments: object, **keywords: object) -> object:
    """Call `function` on copies of any tensors. A blank result raises NotImplementedError."""
    copies = [it.clone() if isinstance(it, Tensor) else it for it in arguments]
    result = function(*copies, **keywords)
    if is_blank(result):
        forgot = "Your function returns nothing: it needs a return statement."
        raise NotImplementedError(forgot if result is None else "")
    return result


def call_step(update: Answer, values: Mapping[str, float], names: Sequence[str]) -> object:
    """Call one step of a neuron, written for the arguments `names`, with the `values` it needs.

    It gets plain numbers, or tensors without axes if it is written for tensors.
    """
    in_order, by_name = match_arguments(update, [name for name in names if name in values])

    def call_with(kind: Callable[[float], object]) -> object:
        keywords = {own: kind(values[name]) for own, name in by_name.items() if name in values}
        return call(update, *(kind(values[n]) for n in in_order), **keywords)

    try:
        return call_with(float)
    except (TypeError, AttributeError) as error:
        try:
            return call_with(lambda value: torch.tensor(float(value)))
        except Exception:
            raise error from None


def match_arguments(update: Answer, names: Sequence[str]) -> tuple[Sequence[str], dict[str, str]]:
    """What to pass `update` in order, and what to pass each of its other parameters.

    It gets all of `names` in order, whatever it calls them, unless it leaves some out or has one
    in another place. Then they go by name, and a renamed parameter gets the first that is left.
    """
    parameters = list(inspect.signature(update).parameters.values())
    if any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return names, {}
    meanings = {p.name: "z" if p.name == "spike" else p.name for p in parameters}
    # Beside a u, v is the self-weight. Without one, it is another name for the membrane.
    known = {*names, "v"} if "u" in meanings else set(names)
    placed = [meanings[p.name] for p in parameters if p.kind < p.KEYWORD_ONLY]
    in_place = all(own == name or own not in known for own, name in zip(placed, names))
    in_order = names if in_place and len(placed) >= len(names) else ()

    left = [name for name in names if name not in (*in_order, *meanings.values())]
    by_name = {}
    for p in parameters[len(in_order) :]:
        is_renamed = meanings[p.name] not in (*CUBA_STEP, "v") and p.default is p.empty
        by_name[p.name] = left.pop(0) if is_renamed and left else meanings[p.name]
    return in_order, by_name


def is_blank(value: object) -> bool:
    """Whether a value is, or holds, None or a `...` that is still to be replaced."""
    if isinstance(value, (tuple, list)):
        return any(map(is_blank, value))
    return value is None or value is Ellipsis


def is_unfinished(error: Exception) -> bool:
    """Whether an error comes from a gap in the answer, and not from a mistake in it."""
    if not isinstance(error, NotImplementedError):
        return "ellipsis" in str(error).lower()  # arithmetic on a `...`
    # torch raises it too, for an operation that a dtype lacks.
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    in_torch = frame.f_globals.get("__name__", "").partition(".")[0] == "torch"
    return "NotImplementedError" in frame.f_code.co_names and not in_torch


def describe(error: Exception) -> str:
    """An error as a sentence or two."""
    words = f"{type(error).__name__}: {str(error).rstrip('.')}."
    used_xor = "bitwise_xor" in words or "for ^" in words
    return f"{words} In Python a power is written **, not ^." if used_xor else words


def as_numbers(value: object) -> Tensor | None:
    """A number, or a tensor, array or list of numbers, as a float64 tensor. Otherwise None.

    >>> as_numbers([True, 2]), as_numbers("two")
    (tensor([1., 2.], dtype=torch.float64), None)
    """
    if isinstance(value, Tensor):
        return value.detach().cpu().double()
    if isinstance(value, (tuple, list)):
        value = [part.tolist() if isinstance(part, Tensor) else part for part in value]
    try:
        array = np.asarray(float(value) if isinstance(value, numbers.Real) else value)
    except (ValueError, TypeError, RuntimeError, OverflowError):
        return None
    return torch.from_numpy(array.astype(np.float64)) if array.dtype.kind in "biuf" else None


def attempt(name: str, function: Answer | None, use: Callable[[Any], T]) -> tuple[T | None, str]:
    """`use(function)`, or None and a note on why not: it may be missing, unfinished or wrong.

    >>> attempt("update", lambda u: ..., lambda update: numbers_of(update, 1.0))
    (None, 'Your update is not finished yet, so only the reference is drawn.')
    """
    if function is None:
        return None, ""
    if not callable(function):
        got = type(function).__name__
        raise TypeError(f"{name} must be a function, got {got}. Pass its name, without calling it.")
    try:
        return use(function), ""
    except Exception as error:
        if is_unfinished(error):
            return None, f"Your {name} is not finished yet, so only the reference is drawn."
        return None, f"Your {name} failed with {describe(error)}"


def numbers_of(function: Answer, /, *arguments: object, **keywords: object) -> Tensor:
    """What a student's function returns for copies of these arguments, as a float64 tensor.

    >>> numbers_of(lambda x: [x, 2 * x], 3)
    tensor([3., 6.], dtype=torch.float64)
    """
    return _numbers_from(call(function, *arguments, **keywords))


def _numbers_from(result: object) -> Tensor:
    values = as_numbers(result)
    if values is None:
        raise TypeError(f"expected numbers or a tensor, got {type(result).__name__}.")
    return values


def follow(update: Answer, x: Tensor, **constants: float) -> State:
    """Run a function for one step over the inputs `x`, from rest, and return each field as `[T]`.

    `update` takes the arguments of lesson 1 or 2 in order, or names what it needs among u, i, z, x
    and the `constants`. It gets plain numbers, and returns u, (u, z) or (u, i, z).

    >>> follow(lambda u, x, beta: beta * u + x, torch.ones(3), beta=0.5).membrane
    tensor([1.0000, 1.5000, 1.7500])
    """
    long = len(inspect.signature(update).parameters) >= len(CUBA_STEP)
    state, names, rows = dict.fromkeys("uiz", 0.0), CUBA_STEP if long else LIF_STEP, []
    for now in x.flatten().tolist():
        result = call_step(update, {**constants, **state, "x": now}, names)
        parts = result if isinstance(result, (tuple, list)) else [result]
        results = torch.cat([_numbers_from(part).flatten() for part in parts]).tolist()
        if len(results) not in (1, 2, 3):
            raise ValueError(f"expected u, (u, z) or (u, i, z), got {len(results)} values.")
        state.update(zip(("u", "uz", "uiz")[len(results) - 1], results))
        if len(results) == 1 and "threshold" in constants:
            state["z"] = float(state["u"] > constants["threshold"])
        rows.append(list(state.values()))
    return State(*torch.tensor(rows, dtype=torch.promote_types(x.dtype, torch.float32)).unbind(1))


def first_difference(ours: Tensor, theirs: Tensor) -> int | None:
    """The first position at which two sequences `[T]` differ by more than rounding, or None.

    >>> first_difference(torch.ones(3), torch.tensor([1, 2, 1]))
    1
    """
    differs = ~torch.isclose(ours.float(), theirs.float(), rtol=1e-4, atol=1e-5)
    return int(differs.nonzero()[0]) if differs.any() else None
