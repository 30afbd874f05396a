"""Check a student's answer, and name the mistake if it is a common one."""

from __future__ import annotations

import copy
import functools
import html
import inspect
import traceback
from dataclasses import dataclass
from typing import Any

from snnkit import _checks
from snnkit._random import seeded
from snnkit.analysis.answers import as_numbers, describe, is_blank, is_unfinished
from snnkit.course.exercise import Exercise, same, show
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
    got, wanted = _results(exercise, answer), _results(exercise, exercise.right)
    agrees = [same(a, b, exercise.tolerance) for a, b in zip(got, wanted)]
    if all(agrees):
        return "right", exercise.praise
    error = next((result for result in got if isinstance(result, Exception)), None)
    first, suspects = agrees.index(False), []
    if any(agrees) and isinstance(got[first], NotImplementedError):  # a branch that returns nothing
        return "wrong", _example(name, exercise, first, None, wanted[first])
    if error is not None and is_unfinished(error):
        reason = error if isinstance(error, NotImplementedError) else ""
        return "unfinished", f"{reason} {to_do}".strip()

    for wrong, message in exercise.mistakes:
        alike = [same(a, b, exercise.tolerance) for a, b in zip(got, _results(exercise, wrong))]
        if all(alike):
            return "wrong" if error is None else "error", message
        if alike[first]:
            suspects.append(message)
    if error is not None:
        return "error", _describe_error(error, answer)
    example = _example(name, exercise, first, got[first], wanted[first])
    if len(suspects) == 1:
        example += f" There may be several mistakes, and this is likely one: {suspects[0]}"
    return "wrong", example


def _results(exercise: Exercise, answer: Any) -> list[object]:
    """An answer's result or error in each case, with copies of the arguments and a fixed seed."""
    answer = functools.partial(exercise.call, answer) if exercise.cases else answer
    results = []
    for case in map(copy.deepcopy, exercise.cases or [()]):
        try:
            with seeded(0):
                if exercise.observe is not None:
                    results.append(exercise.observe(answer, *case))
                else:
                    results.append(answer(*case) if exercise.cases else answer)
        except Exception as error:
            results.append(error)
    return results


def _describe_error(error: Exception, answer: object) -> str:
    """The error, with the student's own line if it has one."""
    function = getattr(answer, "update", answer)  # a neuron's class, or a function
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    lines = [f.line for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    where = f" It came from the line: {lines[-1]}" if lines and lines[-1] else ""
    return describe(error) + where


def _example(name: str, exercise: Exercise, index: int, got: object, wanted: object) -> str:
    """One case that went wrong. The right value is given away only for a function."""
    parameters = inspect.signature(exercise.right).parameters if exercise.cases else {}
    case = exercise.cases[index] if exercise.cases else ()
    arguments = ", ".join(f"{p}={show(v)}" for p, v in zip(parameters, case))
    if exercise.observe is not None:
        where = f"With {arguments}, the" if arguments else "The"
        return f"{where} check found {show(got)}, where it expects {show(wanted)}."
    if not exercise.cases:
        if as_numbers(wanted) is not None and as_numbers(got) is None:
            return f"{name} should be a number, but it is {show(got)}."
        return f"{show(got)} is not the answer. Work through the hints."
    return f"{name}({arguments}) should give {show(wanted)}, but yours gives {show(got)}."
