"""Call a student's answer, for the lessons' checks and for the widgets."""

from __future__ import annotations

import functools
from typing import Callable, TypeVar

T = TypeVar("T")


def is_blank(value: object) -> bool:
    """Whether a value is, or holds, None or a `...` that is still to be replaced."""
    if isinstance(value, (tuple, list)):
        return any(map(is_blank, value))
    return value is None or value is Ellipsis


def refusing_blanks(function: Callable[..., T]) -> Callable[..., T]:
    """`function`, but raising NotImplementedError if its result is blank."""

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> T:
        result = function(*arguments, **keywords)
        if is_blank(result):
            forgot = "Your function returns nothing: it needs a return statement."
            raise NotImplementedError(forgot if result is None else "")
        return result

    return call
