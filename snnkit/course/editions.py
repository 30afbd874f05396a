"""Write the editions of a course into an instructor's folder, redoing only what has changed."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, Sequence

from plotly.offline import get_plotlyjs

import snnkit
from snnkit import _checks
from snnkit.course import copies, notebooks, pages, running, source

EDITIONS = ("student", "solution", "nbgrader", "html")


def write(
    course: source.Course,
    folder: Path,
    lessons: Sequence[str],
    editions: Sequence[str],
    install_from: str,
    wheel: Path | None,
    run: bool,
    force: bool,
) -> Iterator[Path]:
    """Write each edition to a subfolder of its name, and yield each file when it is written."""
    files, page_paths = {}, []
    for edition in (_checks.one_of("--edition", edition, EDITIONS) for edition in editions):
        for lesson in lessons:
            if edition != "nbgrader" or course.checks(lesson):
                home = folder / edition / (f"source/{lesson}" if edition == "nbgrader" else "")
                notebook = notebooks.build(course, lesson, edition, install_from)
                files[home / f"{lesson}.ipynb"] = notebooks.to_bytes(notebook)
                files.update({home / wheel.name: wheel.read_bytes()} if wheel else {})
            if edition == "html":
                pages.render(course, lesson, notebook)  # a faulty formula stops the build early
                page_paths.append(home / pages.file_name(lesson))
    config = folder / "nbgrader" / "nbgrader_config.py"
    if "nbgrader" in editions and not config.exists():
        files[config] = Path(__file__).with_name("nbgrader_config.py.jinja").read_bytes()
    files = {path: content for path, content in files.items() if not copies.holds(path, content)}

    edited = [path for path in [*files, *page_paths] if copies.is_edited(path)]
    if edited and not force:
        raise FileExistsError(
            f"{edited[0]} exists, and may hold your changes ({len(edited)} such files in all). "
            "Nothing was written. Choose another folder, or pass --force to replace them."
        )
    for lesson in lessons:
        if any(path.stem == lesson for path in files) and not _is_as_installed(course, lesson):
            running.verify(course, lesson, whole=run)
    for path, content in files.items():
        copies.write(path, content)
        yield path
    if "html" in editions:
        yield from _write_pages(course, folder / "html", lessons, run, force)


def _is_as_installed(course: source.Course, lesson: str) -> bool:
    """Whether the lesson and its checks are snnkit's own, which its tests have run."""
    files = [course.folder / f"{lesson}.md", *(file for file, _ in course.checks(lesson).values())]
    return all(copies.holds(source.INSTALLED / f.name, f.read_bytes()) for f in files if f.exists())


def _write_pages(
    course: source.Course, home: Path, lessons: Sequence[str], run: bool, force: bool
) -> Iterator[Path]:
    """Write the index and the pages of `lessons`, and bring the other pages' links up to date."""
    paths = {lesson: home / pages.file_name(lesson) for lesson in course.lessons}
    wanted = {source.INDEX, *lessons}
    present = {path.name for lesson, path in paths.items() if lesson in wanted or path.exists()}
    for lesson, path in paths.items():
        is_forced = force and lesson in lessons
        if path.name not in present or (copies.is_edited(path) and not is_forced):
            continue
        page = path.read_bytes().decode() if path.exists() and not is_forced else ""
        if lesson in wanted:
            notebook = notebooks.build(course, lesson)
            made_from = copies.digest(notebooks.to_bytes(notebook))
            version = f"{snnkit.__version__} {made_from}{' run' if run else ''}"
            if version not in page:  # a page that was run also serves for one that need not be
                if run:
                    running.record(course, lesson, notebook)
                page = pages.render(course, lesson, notebook, version)
        if "plotly.min.js" in page and not (home / "plotly.min.js").exists():
            copies.write(home / "plotly.min.js", get_plotlyjs().encode())
        if not copies.holds(path, content := pages.link(page, present)):
            copies.write(path, content)
            yield path
