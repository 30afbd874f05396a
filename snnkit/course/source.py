"""Read a course's sources. A lesson is NAME.md, with its checks in NAME.py and its pictures beside.

Each ```python block is a code cell, and a word after ```python gives it a role.
"""

from __future__ import annotations

import base64
import mimetypes
import re
import traceback
from pathlib import Path
from typing import NamedTuple, Sequence
from urllib.parse import quote, unquote

from snnkit.course.checking import INSTALLED, check_files, exercises_in
from snnkit.course.exercise import Exercise

INDEX = "00-start"
_BLOCK = re.compile(r"^```python\b *([^\n]*?) *\n(.*?)\s*\n``` *$", re.MULTILINE | re.DOTALL)
_ROLE = re.compile(r"|parameters|record|widget=[\w-]+|exercise=\w+")
_LINK = re.compile(r"(!?)\[([^\]\n]*)\]\(([^):#]+\.(?:ipynb|png|jpe?g|gif|svg))\)")
_ANSWER_BLOCK = re.compile(
    r"^ *### BEGIN SOLUTION\n(.*?)(?:^ *### STARTER\n(.*?))?^( *)### END SOLUTION\n",
    re.MULTILINE | re.DOTALL,
)
_ANSWER_LINE = re.compile(r"^( *(?:return|[\w., ]+ =) ).*?( +# SOLUTION) *$", re.MULTILINE)


class Cell(NamedTuple):
    """`role` is "markdown", "code", "parameters", "widget", "record" or "exercise"."""

    role: str
    text: str
    name: str = ""


class Course:
    """A folder of sources, by default the installed one. Lessons go in the order of their names."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = (folder or INSTALLED).expanduser().resolve()
        names = {path.stem for path in self.folder.glob("[!.]*.md")} - {"README", INDEX}
        if not names:
            raise FileNotFoundError(f"{folder} holds no lessons. Start with: snnkit course new DIR")
        self.lessons = [INDEX, *sorted(names)]

    def chosen(self, words: Sequence[str] | None) -> list[str]:
        """The lessons that a command line names, by number, name or path; by default all."""
        chosen = []
        for word in words or ():
            path = Path(word).expanduser()
            name = path.stem if path.suffix in (".md", ".ipynb") else path.name
            found = [n for n in self.lessons if n == name or n.startswith(f"{word.zfill(2)}-")]
            is_a_path = word != path.name or (path.suffix == ".md" and path.is_file())
            if not found or (is_a_path and path.resolve().parent != self.folder):
                raise ValueError(
                    f"There is no lesson {word!r} in {self.folder}. Give a number, or one of: "
                    f"{', '.join(self.lessons)}. For lessons of your own, pass --source FOLDER."
                )
            chosen += found
        return sorted(set(chosen)) or self.lessons

    def text(self, lesson: str) -> str:
        path = self.folder / f"{lesson}.md"
        return "# Lessons\n\n{lessons}" if lesson == INDEX and not path.exists() else read(path)

    def title(self, lesson: str) -> str:
        return next(iter(re.findall(r"(?m)^# (.+)", self.text(lesson))), lesson)

    def fault(self, lesson: str, message: str, *words: str) -> ValueError:
        """An error that names the line where each of `words` is found after the one before."""
        text, at = self.text(lesson), 0
        for word in words:
            at = max(at, text.find(word, at))
        line = text.count("\n", 0, at) + 1
        return ValueError(f"{self.folder / lesson}.md:{line}: {message}")

    def cells(self, lesson: str) -> list[Cell]:
        """The cells of a lesson. Prose is split into a cell for each heading."""
        pieces = _BLOCK.split(self.text(lesson))
        cells = self._prose(lesson, pieces[0])
        for label, code, prose in zip(pieces[1::3], pieces[2::3], pieces[3::3]):
            role, _, name = label.partition("=")
            if problem := _problem(label, code, cells):
                raise self.fault(lesson, problem, code)
            cells += [Cell(role or "code", code, name), *self._prose(lesson, prose)]
        numbered = [name for name in self.lessons[1:] if name[0].isdigit()]
        if lesson in numbered[:-1]:
            after = numbered[numbered.index(lesson) + 1]
            cells.append(Cell("markdown", f"Next: [{self.title(after)}]({quote(after)}.ipynb)"))
        return cells

    def checks(self, lesson: str) -> dict[str, tuple[Path, Exercise]]:
        """Each exercise's check and its file: the lesson's own, or failing that another's."""
        own, found = self.folder / f"{lesson}.py", {}
        files = {**check_files(INSTALLED), **check_files(self.folder)}
        files.update(dict.fromkeys(_load(own) if own.exists() else (), own))
        for name in (cell.name for cell in self.cells(lesson) if cell.role == "exercise"):
            if name not in files:
                advice = f"{name} has no check. In {own.name}, write {name} = Exercise(...)."
                raise self.fault(lesson, advice, f"exercise={name}\n")
            found[name] = files[name], _load(files[name])[name]
        return found

    def picture(self, lesson: str, widget: str) -> Path:
        """The picture that stands in for a widget until its cell is run."""
        return self.folder / f"{lesson}.{widget}.png"

    def _prose(self, lesson: str, text: str) -> list[Cell]:
        def link(found: re.Match[str]) -> str:
            path = self.folder / unquote(found[3])
            if found[1] and path.is_file():
                kind, data = mimetypes.guess_type(path)[0], base64.b64encode(path.read_bytes())
                return f"![{found[2]}](data:{kind};base64,{data.decode()})"
            if path.stem in self.lessons:
                return found[0]
            if (INSTALLED / f"{path.stem}.md").exists():  # a lesson that has been dropped
                return found[2]
            raise self.fault(lesson, f"There is no lesson or picture {found[3]}.", found[0])

        if re.search("(?m)^```python", text):
            raise self.fault(lesson, "This block is never closed. Add its ```.", text, "```python")
        if marked := re.search("#( BEGIN)? SOLUTION", text):  # students would be shown it
            advice = "A solution must be in a block that starts ```python exercise=NAME."
            raise self.fault(lesson, advice, text, marked[0])
        text = re.sub(r"(?m)^\{lessons\}$", lambda _: self._table(), _LINK.sub(link, text))
        sections = re.split(r"\n\n(?=#{2,3} )", text)
        return [Cell("markdown", section.strip()) for section in sections if section.strip()]

    def _table(self) -> str:
        rows = ["| Lesson | The question |", "|---|---|"]
        for lesson in self.lessons[1:]:
            question = "".join(re.findall(r"<!-- question: (.*?) -->", self.text(lesson)))
            rows.append(f"| [{self.title(lesson)}]({quote(lesson)}.ipynb) | {question} |")
        return "\n".join(rows)


def read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not in UTF-8 ({error}). Save it as UTF-8.") from None


def _load(file: Path) -> dict[str, Exercise]:
    code = read(file)
    try:
        return exercises_in(code, str(file))
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
        line = frames[-1].lineno if frames else getattr(error, "lineno", 1)
        raise ValueError(f"{file}:{line}: {type(error).__name__}: {error}") from None


def _problem(label: str, code: str, before: list[Cell]) -> str:
    """What is wrong with a block, if anything."""
    if not _ROLE.fullmatch(label):
        return f"A block is parameters, widget=NAME, record or exercise=NAME, not {label!r}."
    if label in (f"{cell.role}={cell.name}" for cell in before):
        return f"An earlier block is marked {label} too. Give each a name of its own."
    if "```python" in code:
        return "This block is never closed. Add its ```."
    if label.startswith("widget") and not code.split("\n")[-1].isidentifier():
        return "A widget's block must end with the widget's variable, alone on its line."
    if label == "record" and [cell.role for cell in before[-1:]] != ["widget"]:
        return "A record block must come straight after a widget's block."
    if (starter(code) != code) != label.startswith("exercise") or "SOLUTION" in starter(code):
        return (
            "Every exercise, and no other block, must mark its solution, with '# SOLUTION' after "
            "an assignment or a return, or between ### BEGIN SOLUTION and ### END SOLUTION."
        )
    return ""


def starter(code: str) -> str:
    """An exercise as the student gets it."""
    code = _ANSWER_BLOCK.sub(_gap, code + "\n")
    return _ANSWER_LINE.sub(r"\1...  # your code here", code).rstrip("\n")


def _gap(block: re.Match[str]) -> str:
    return block[2] or f"{block[3]}{'return ' if block[3] else ''}...  # your code here\n"


def solution(code: str) -> str:
    """An exercise with its answer filled in."""
    return re.sub(" +# SOLUTION", "", _ANSWER_BLOCK.sub(r"\1", code + "\n")).rstrip("\n")
