"""Write the editions of the course into an instructor's folder."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Sequence

from snnkit import _checks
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
            files.update({home / pages.file_name(n): partial(_page, n, names, run) for n in names})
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
    for path, make in files.items():
        content = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        yield path


def _notebook(lesson: str, edition: str, install_from: str) -> bytes:
    return notebooks.to_bytes(notebooks.build(lesson, edition, install_from))


def _page(lesson: str, linked: Sequence[str], run: bool) -> bytes:
    notebook = notebooks.build(lesson)
    return pages.render(notebooks.run(notebook, lesson) if run else notebook, linked).encode()
