"""Run a student's function without letting it break the widget around it."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

from snnkit.analysis.answers import refusing_blanks

T = TypeVar("T")


class Student:
    """A function that may be missing, unfinished or wrong. `note` says what happened to it."""

    def __init__(self, name: str, function: Callable[..., Any] | None) -> None:
        if function is not None and not callable(function):
            raise TypeError(
                f"{name} must be a function, got {type(function).__name__}. "
                "Pass its name, without calling it."
            )
        self.name, self.function, self.note = name, function, ""

    def attempt(self, use: Callable[[Callable[..., Any]], T]) -> T | None:
        """`use(function)`, or None if there is no function or it fails."""
        self.note = ""
        if self.function is None:
            return None
        try:
            return use(refusing_blanks(self.function))
        except NotImplementedError:
            self.note = f"Your {self.name} is not finished yet, so only the reference is drawn."
        except Exception as error:
            self.note = f"Your {self.name} failed with {type(error).__name__}: {error}"
        return None

    @property
    def notes(self) -> list[str]:
        """The note, if there is one, as lines for a view."""
        return [self.note] if self.note else []
