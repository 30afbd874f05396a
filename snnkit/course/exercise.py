"""What an exercise is: a right answer, the common wrong ones, and a way to tell them apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Sequence

import numpy as np
import torch

from snnkit.analysis import answers
from snnkit.analysis.answers import as_numbers


@dataclass(frozen=True)
class Exercise:
    """An answer is right if it behaves like `right`, and makes a mistake if it behaves like one.

    Args:
        right: a right answer.
        praise: what to take away, shown when the answer is right.
        mistakes: pairs of a wrong answer and the message that names its mistake.
        hints: from the gentlest to the plainest.
        cases: the arguments to try, if the answer is a function. Put the most general first.
        call: `call(answer, *case)` calls a function, in the way that its widget does.
        observe: `observe(answer, *case)` gives what is compared. By default that is the function's
            result or the value itself. It may describe the behaviour in words instead.
        tolerance: the relative difference that still counts as equal.
    """

    right: Any  # a function or a value
    praise: str
    mistakes: Sequence[tuple[object, str]]
    hints: Sequence[str]
    cases: Sequence[tuple[object, ...]] = ()
    call: Callable[..., object] = answers.call
    observe: Callable[..., object] | None = None
    tolerance: float = 1e-4


def step_caller(names: Sequence[str]) -> Callable[..., object]:
    """The `call` of an exercise that is one step of a neuron. The stepper calls it the same way."""
    return lambda update, *case: answers.call_step(update, dict(zip(names, case)), names)


def same(got: object, wanted: object, tolerance: float) -> bool:
    """Whether two results agree. True counts as 1, and a tensor of one value as a number."""
    if isinstance(wanted, Exception):  # a common mistake may be one that raises
        return type(got) is type(wanted)
    if isinstance(wanted, (tuple, list)):
        if isinstance(got, (torch.Tensor, np.ndarray)):
            got = got.tolist()
        return (
            isinstance(got, (tuple, list))
            and len(got) == len(wanted)
            and all(same(a, b, tolerance) for a, b in zip(got, wanted))
        )
    if isinstance(wanted, str):
        return isinstance(got, str) and got.strip(" ().").lower() == wanted.strip(" ().").lower()
    a, b = as_numbers(got), as_numbers(wanted)
    if a is None or b is None:
        return False
    is_one_number = b.dim() == 0 and a.numel() == 1 and not isinstance(got, (tuple, list))
    if a.shape != b.shape and not is_one_number:
        return False
    return torch.allclose(a, b, rtol=tolerance, atol=tolerance / 100, equal_nan=True)


def show(value: object) -> str:
    """A value in a few characters."""
    if isinstance(value, (tuple, list)):
        inside = ", ".join(map(show, value))
        return f"({inside})" if isinstance(value, tuple) else f"[{inside}]"
    values = as_numbers(value)
    if values is None:
        text = repr(value)
        return text if len(text) <= 80 and "\n" not in text else f"a {type(value).__name__}"
    if values.dim() == 0:
        return f"{values.item() + 0:.7g}"  # adding 0 turns -0 into 0
    if values.numel() <= 12:
        return show(values.tolist())
    return f"a tensor of shape {list(values.shape)} that sums to {values.sum():.6g}"


def uniform(*shape: int, seed: int = 0) -> torch.Tensor:
    """Random values from 0 to 1 that are the same in every run, for an exercise's cases."""
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))
