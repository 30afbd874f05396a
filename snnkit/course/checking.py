"""Check a student's answer, and name the mistake if it is a common one."""

from __future__ import annotations

import copy
import html
import inspect
import traceback
from dataclasses import dataclass
from typing import Any

from snnkit import _checks
from snnkit._random import seeded
from snnkit.analysis.answers import is_blank, refusing_blanks
from snnkit.course.exercise import Exercise, as_numbers, same, show
from snnkit.course.exercises import EXERCISES

# Each status has words and a sign as well as a colour. The colours suit light and dark pages.
_HEADINGS = {
    "right": ("✓ Right.", "#009e73"),
    "wrong": ("✗ Not yet.", "#d55e00"),
    "error": ("✗ Your answer raised an error.", "#d55e00"),
    "unfinished": ("○ Not finished.", "#888888"),
}


@dataclass(frozen=True, repr=False)
class Result:
    """The outcome of `check`. It is true if the answer is right, and shows itself in a notebook.

    `status` is "right", "wrong", "error" or "unfinished". `hints` go from gentle to plain.

    >>> result = sk.course.check("cancelling_weight", ...)
    >>> result.status, result.passed
    ('unfinished', False)
    """

    status: str
    message: str
    hints: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether the answer is right."""
        return self.status == "right"

    @property
    def runs(self) -> bool:
        """Whether the answer is finished and raised no error, be it right or wrong."""
        return self.status in ("right", "wrong")

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"{_HEADINGS[self.status][0]} {self.message}"

    def _repr_html_(self) -> str:
        title, colour = _HEADINGS[self.status]
        hints = "".join(
            f'<details><summary style="cursor:pointer;display:list-item">Hint {number}</summary>'
            f"{html.escape(hint)}</details>"
            for number, hint in enumerate(self.hints, 1)
        )
        return (
            f'<div style="border-left:4px solid {colour};background:{colour}1a;padding:8px 12px;'
            f'line-height:1.5"><b>{title}</b> {html.escape(self.message)}{hints}</div>'
        )


def check(name: str, answer: object) -> Result:
    """Check `answer`, a function or a value, against the exercise called `name`.

    A wrong, broken or unfinished answer never raises, so Run All goes on.

    >>> check("cancelling_weight", 1.5).passed
    True
    >>> check("cancelling_weight", -1.5).message.startswith("The sign is wrong")
    True
    """
    exercise = EXERCISES[_checks.one_of("The exercise's name", name, EXERCISES)]
    status, message = _judge(name, exercise, answer)
    return Result(status, message, () if status == "right" else tuple(exercise.hints))


def _judge(name: str, exercise: Exercise, answer: Any) -> tuple[str, str]:
    to_do = f"Complete {name} in the cell above, run that cell, and then run this one again."
    if is_blank(answer):
        return "unfinished", to_do
    if exercise.cases and not callable(answer):
        return "wrong", f"{name} should be a function, but it is {show(answer)}."
    try:
        got = _results(exercise, refusing_blanks(answer) if exercise.cases else answer)
    except NotImplementedError as error:
        return "unfinished", f"{error} {to_do}".strip()
    except Exception as error:
        if "ellipsis" in str(error).lower():  # arithmetic on a `...` that is still to be replaced
            return "unfinished", to_do
        return "error", _describe_error(error, answer)

    wanted = _results(exercise, exercise.right)
    agrees = [same(a, b, exercise.tolerance) for a, b in zip(got, wanted)]
    if all(agrees):
        return "right", exercise.praise

    first = agrees.index(False)
    example = _example(name, exercise, first, got[first], wanted[first])
    suspects = []
    for wrong, message in exercise.mistakes:
        alike = [same(a, b, exercise.tolerance) for a, b in zip(got, _results(exercise, wrong))]
        if all(alike):
            return "wrong", message
        if alike[first]:
            suspects.append(message)
    if len(suspects) == 1:
        return (
            "wrong",
            f"{example} There may be several mistakes, and this is likely one: {suspects[0]}",
        )
    return "wrong", example


def _results(exercise: Exercise, answer: Any) -> list[object]:
    """An answer's result in each case. It gets copies of the arguments, and a fixed seed."""
    observed = []
    for case in exercise.cases or [()]:
        with seeded(0):
            if exercise.observe is not None:
                observed.append(exercise.observe(answer, *copy.deepcopy(case)))
            else:
                observed.append(answer(*copy.deepcopy(case)) if exercise.cases else answer)
    return observed


def _describe_error(error: Exception, answer: object) -> str:
    """The error, with the student's own line if it has one."""
    file = getattr(getattr(answer, "__code__", None), "co_filename", None)
    lines = [f.line for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    where = f" It came from the line: {lines[-1]}" if lines and lines[-1] else ""
    return f"{type(error).__name__}: {str(error).rstrip('.')}.{where}"


def _example(name: str, exercise: Exercise, index: int, got: object, wanted: object) -> str:
    """One case that went wrong. The right value is given away only for a function."""
    if exercise.observe is not None:
        return f"The check found {show(got)}, where it expects {show(wanted)}."
    if not exercise.cases:
        if as_numbers(wanted) is not None and as_numbers(got) is None:
            return f"{name} should be a number, but it is {show(got)}."
        return f"{show(got)} is not the answer. Work through the hints."
    parameters = inspect.signature(exercise.right).parameters
    arguments = ", ".join(f"{p}={show(v)}" for p, v in zip(parameters, exercise.cases[index]))
    return f"{name}({arguments}) should give {show(wanted)}, but yours gives {show(got)}."
