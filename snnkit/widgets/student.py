"""Run a student's function without letting it break the widget around it."""

from __future__ import annotations

from typing import Callable, TypeVar

from snnkit.analysis.answers import Answer, describe, is_unfinished

T = TypeVar("T")


class Student:
    """A function that may be missing, unfinished or wrong. `note` says what happened to it."""

    def __init__(self, name: str, function: Answer | None) -> None:
        if function is not None and not callable(function):
            raise TypeError(
                f"{name} must be a function, got {type(function).__name__}. "
                "Pass its name, without calling it."
            )
        self.name, self.function, self.note = name, function, ""

    def attempt(self, use: Callable[[Answer], T]) -> T | None:
        """`use(function)`, which calls it through `answers`. None if it is missing or fails."""
        self.note = ""
        if self.function is None:
            return None
        try:
            return use(self.function)
        except Exception as error:
            if is_unfinished(error):
                self.note = f"Your {self.name} is not finished yet, so only the reference is drawn."
            else:
                self.note = f"Your {self.name} failed with {describe(error)}"
        return None

    @property
    def notes(self) -> list[str]:
        return [self.note] if self.note else []
