"""`snnkit course`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
import re
import shlex
import shutil
from pathlib import Path
from typing import List, Optional, Tuple

import typer

app = typer.Typer(help="Copy the course's sources, and build editions.", no_args_is_help=True)

_ADDRESS = re.compile(r"(git\+(https?|ssh|file)|https?|file)://\S+")
_WHEEL = re.compile(r"snnkit(-[\w.+!]+){4,5}\.whl")
_LESSONS = typer.Argument(None, metavar="[LESSON]...", help="Numbers or names. By default all.")
_SOURCE = typer.Option(None, metavar="FOLDER", help="Your own sources, from `course new`.")


@app.command()
def new(
    folder: Path = typer.Argument(..., metavar="DIR", help="A new or empty folder."),
    lessons: Optional[List[str]] = _LESSONS,
) -> None:
    """Copy the lessons' sources, to make a course of your own."""
    from snnkit.course.source import INDEX, Course

    course, folder = Course(), folder.expanduser()
    names = {INDEX, *course.chosen(lessons)}
    files = [path for name in names for path in course.folder.glob(f"{name}.*")]
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise FileExistsError(f"{folder} is not empty. Nothing was written: name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path in files:
        shutil.copyfile(path, folder / path.name)
    print(f"The sources are in {folder}. Edit them, and then run one of:")
    print(f"  snnkit lab --source {shlex.quote(str(folder))}")
    print(f"  snnkit course build handouts --source {shlex.quote(str(folder))}")


@app.command()
def build(
    folder: Path = typer.Argument(..., metavar="DIR", help="Gets a subfolder for each edition."),
    lessons: Optional[List[str]] = _LESSONS,
    source: Optional[Path] = _SOURCE,
    edition: Optional[List[str]] = typer.Option(
        None, help="student, solution, nbgrader or html. Repeat it for several. By default all."
    ),
    install_from: str = typer.Option(
        "",
        metavar="SOURCE",
        help="Where a notebook gets snnkit if it is missing, as on Colab: an address that pip "
        "can install, or a wheel for students to upload.",
    ),
    run: bool = typer.Option(
        True, help="Run the lessons, so that the HTML pages have plots and live widgets."
    ),
    force: bool = typer.Option(
        False, "--force", help="Replace files that you have edited, and run every page again."
    ),
) -> None:
    """Test the solutions, and write the student, solution, nbgrader and HTML editions."""
    from snnkit.course import copies, editions
    from snnkit.course.source import Course

    course, folder, chosen = Course(source), folder.expanduser(), edition or editions.EDITIONS
    names, (install_from, wheel) = course.chosen(lessons), _wheel_or_address(install_from)
    for path in editions.write(course, folder, names, chosen, install_from, wheel, run, force):
        print(f"Wrote {path}", flush=True)
    for path in sorted(folder.glob("*/*.ipynb")) + sorted(folder.glob("nbgrader/source/*/*.ipynb")):
        if path.stem not in course.lessons and not copies.is_edited(path):
            print(f"{path} is left from a lesson that the course no longer has. You may delete it.")
    print(f"The editions in {folder} are up to date.")


@app.command()
def sync(
    check: bool = typer.Option(False, "--check", help="Write nothing, and fail if any differs."),
) -> None:
    """For snnkit's authors: write notebooks/*.ipynb again from notebooks/source."""
    from snnkit.course import notebooks
    from snnkit.course.source import Course

    course = Course()
    folder = course.folder.parent
    stale = [path.name for path in folder.glob("*.ipynb") if path.stem not in course.lessons]
    for lesson in course.lessons:
        path = folder / f"{lesson}.ipynb"
        content = notebooks.to_bytes(notebooks.build(course, lesson))
        # Git may have checked the files out with Windows line ends.
        if path.exists() and path.read_bytes().replace(b"\r\n", b"\n") == content:
            continue
        if check:
            stale.append(path.name)
        else:
            path.write_bytes(content)
            print(f"Wrote {path}")
    if stale:
        raise ValueError(
            f"These notebooks do not match notebooks/source: {', '.join(stale)}. Make your "
            "changes in the source and run `snnkit course sync`. Move away any that has no source."
        )
    print("The notebooks match their source.")


@app.command()
def pictures(lessons: Optional[List[str]] = _LESSONS, source: Optional[Path] = _SOURCE) -> None:
    """Draw the pictures that a notebook shows in place of its widgets until it is run."""
    from snnkit.course.running import draw_pictures
    from snnkit.course.source import Course

    course = Course(source)
    for lesson in course.chosen(lessons):
        for path in draw_pictures(course, lesson):
            print(f"Wrote {path}", flush=True)
    if source is None:
        sync(check=False)


def _wheel_or_address(install_from: str) -> Tuple[str, Optional[Path]]:
    """What the set-up cell should name, and the wheel to hand out with it, if there is one."""
    if not install_from or _ADDRESS.fullmatch(install_from):
        return install_from, None
    wheel = Path(install_from).expanduser()
    if not _WHEEL.fullmatch(wheel.name):
        raise ValueError(
            "--install-from must be an address (https://... or git+https://...) or a wheel with "
            f"the name that pip gave it (snnkit-VERSION-....whl), got {install_from!r}. snnkit is "
            "not on PyPI, so a bare name would install someone else's code."
        )
    if not wheel.is_file():
        raise FileNotFoundError(
            f"There is no wheel at {wheel}. Make one with: python -m pip wheel --no-deps ."
        )
    return wheel.name, wheel
