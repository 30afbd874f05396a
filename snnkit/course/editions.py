"""Write the editions of the course into an instructor's folder."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Callable, Collection, Iterator, Sequence

from snnkit import _checks, _files
from snnkit.course import installing, notebooks, pages, source

EDITIONS = ("student", "solution", "nbgrader", "html")

_NBGRADER_CONFIG = b"""\
c = get_config()
c.CourseDirectory.course_id = "snnkit"
# Each exercise keeps its own starter code, so nothing needs to stand in for the solution.
c.ClearSolutions.code_stub = {"python": ""}
# A cell that trains can outlast nbgrader's 30 seconds on a busy server.
c.Execute.timeout = 300
"""


def write(
    folder: Path,
    lessons: Sequence[str],
    editions: Sequence[str],
    install_from: str,
    run: bool,
    force: bool,
) -> Iterator[Path]:
    """Write each edition to a subfolder of its name, and yield each file when it is written."""
    names = source.lessons(lessons)
    install_from, wheel = installing.resolve(install_from)
    files: dict[Path, Callable[[], bytes]] = {}
    for edition in editions:
        home = folder / _checks.one_of("--edition", edition, EDITIONS)
        if edition == "html":
            linked = {source.INDEX, *names, *_pages_in(home)}
            files.update({home / pages.file_name(n): partial(_page, n, linked, run) for n in names})
            continue
        places = dict.fromkeys(names, home)
        if edition == "nbgrader":
            graded = [n for n in names if any(cell.role == "exercise" for cell in source.read(n))]
            places = {name: home / "source" / name for name in graded}
            files[home / "nbgrader_config.py"] = lambda: _NBGRADER_CONFIG
        for name, place in places.items():
            files[place / f"{name}.ipynb"] = partial(_notebook, name, edition, install_from)
            if wheel is not None:
                files[place / wheel.name] = wheel.read_bytes

    existing = [path for path in files if path.exists()]
    if existing and not force:
        raise FileExistsError(
            f"{existing[0]} exists, and may hold your changes ({len(existing)} such files in all). "
            "Nothing was written. Choose another folder, or pass --force to replace them."
        )
    index = folder / "html" / pages.file_name(source.INDEX)
    if "html" in editions and index not in files and (force or _is_replaceable(index)):
        files[index] = partial(_page, source.INDEX, linked, run=False)
    for path, make in files.items():
        content = make()
        with _files.replacing(path) as draft:
            draft.write_bytes(content)
        yield path


def _pages_in(folder: Path) -> list[str]:
    return [lesson for lesson in source.lessons() if (folder / pages.file_name(lesson)).exists()]


def _is_replaceable(index: Path) -> bool:
    """Whether the index is missing, or is just as an earlier choice of lessons left it."""
    as_written = _page(source.INDEX, _pages_in(index.parent), run=False)
    return not index.exists() or index.read_bytes() == as_written


def _notebook(lesson: str, edition: str, install_from: str) -> bytes:
    return notebooks.to_bytes(notebooks.build(lesson, edition, install_from))


def _page(lesson: str, linked: Collection[str], run: bool) -> bytes:
    notebook = notebooks.build(lesson)
    return pages.render(notebooks.run(notebook, lesson) if run else notebook, linked).encode()
