"""Read a lesson's source: Markdown, in which each ```python block is a code cell.

A word after ```python gives the cell a role: `parameters` (the set-up cell follows it),
`widget=PICTURE`, or `exercise=NAME` (its check follows it).
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Sequence

from snnkit import _files
from snnkit.course.exercises import EXERCISES

INDEX = "00-start"
_BLOCK = re.compile(r"^```python\b *([^\n]*)\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_ROLE = re.compile(r"|parameters|(widget|exercise)=[\w-]+")
_ANSWER_BLOCK = re.compile(
    r"^ *### BEGIN SOLUTION\n(.*?)(?:^ *### STARTER\n(.*?))?^( *)### END SOLUTION\n",
    re.MULTILINE | re.DOTALL,
)
_ANSWER_LINE = re.compile(r"^( *(?:return|[\w, ]+ =) ).*  # SOLUTION$", re.MULTILINE)


class Cell(NamedTuple):
    """`role` is "markdown", "code", "parameters", "widget" or "exercise"."""

    role: str
    text: str
    name: str = ""


def folder() -> Path:
    return _files.shipped("notebooks") / "source"


def picture(name: str) -> Path:
    """The picture that stands in for a widget until its cell is run."""
    return folder() / "pictures" / f"{name}.png"


def lessons(wanted: Sequence[str] = ()) -> list[str]:
    """The lessons that are `wanted`, by name or number; by default all, with the index."""
    names = sorted(path.stem for path in folder().glob("*.md"))
    chosen = []
    for word in wanted:
        found = [n for n in names if n == Path(word).stem or n.startswith(f"{word.zfill(2)}-")]
        if not found:
            raise ValueError(
                f"There is no lesson {word!r}. Give a number, or one of: {', '.join(names)}."
            )
        chosen += found
    return sorted(set(chosen)) or names


def read(lesson: str) -> list[Cell]:
    """The cells of a lesson. Prose is split into a cell for each heading."""
    path = folder() / f"{lesson}.md"
    pieces = _BLOCK.split(path.read_text(encoding="utf-8"))
    if any("```python" in text for text in pieces):
        raise ValueError(f"{path.name} has a ```python block that is never closed. Add its ```.")
    cells = _prose(pieces[0])
    for label, code, prose in zip(pieces[1::3], pieces[2::3], pieces[3::3]):
        role, _, name = label.partition("=")
        if not _ROLE.fullmatch(label):
            raise ValueError(
                f"{path.name} has a block marked {label!r}. After ```python put nothing, "
                "parameters, widget=PICTURE or exercise=NAME."
            )
        if role == "exercise" and name not in EXERCISES:
            raise ValueError(
                f"{path.name} has an exercise {name!r} without a check. Add one to "
                "snnkit/course/exercises."
            )
        hidden = starter(code) != code
        if hidden != (role == "exercise") or "SOLUTION" in starter(code):
            raise ValueError(
                f"{path.name}: every exercise, and no other block, must mark its solution, with "
                "'  # SOLUTION' after an assignment or a return, or between ### BEGIN SOLUTION "
                f"and ### END SOLUTION. Look at the block that starts {code.splitlines()[0]!r}."
            )
        cells += [Cell(role or "code", code, name), *_prose(prose)]
    return cells


def _prose(text: str) -> list[Cell]:
    sections = re.split(r"\n\n(?=#{2,3} )", text)
    return [Cell("markdown", section.strip()) for section in sections if section.strip()]


def starter(code: str) -> str:
    """An exercise as the student gets it."""
    code = _ANSWER_BLOCK.sub(lambda m: m[2] or f"{m[3]}return ...  # your code here\n", code + "\n")
    return _ANSWER_LINE.sub(r"\1...  # your code here", code).rstrip("\n")


def solution(code: str) -> str:
    """An exercise with its answer filled in."""
    return _ANSWER_BLOCK.sub(r"\1", code + "\n").replace("  # SOLUTION", "").rstrip("\n")
