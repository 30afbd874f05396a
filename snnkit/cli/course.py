"""`snnkit course`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
from pathlib import Path
from typing import List, Optional

import typer

app = typer.Typer(help="Make the editions of the course from its source.", no_args_is_help=True)

_LESSONS = typer.Argument(None, metavar="[LESSON]...", help="Numbers or names. By default all.")


@app.command()
def build(
    folder: Path = typer.Argument(..., metavar="DIR", help="Gets a subfolder for each edition."),
    lessons: Optional[List[str]] = _LESSONS,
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
        True, help="Run the lessons, so that the HTML pages have their plots."
    ),
    force: bool = typer.Option(False, "--force", help="Replace files that exist."),
) -> None:
    """Write the student, solution, nbgrader and offline HTML editions."""
    from snnkit.course import editions

    chosen = edition or editions.EDITIONS
    for path in editions.write(
        folder.expanduser(), lessons or (), chosen, install_from, run, force
    ):
        print(f"Wrote {path}", flush=True)


@app.command()
def sync(
    check: bool = typer.Option(False, "--check", help="Write nothing, and fail if any differs."),
) -> None:
    """For authors: write notebooks/*.ipynb again from notebooks/source."""
    from snnkit.course import notebooks, source

    for name in [] if check else notebooks.out_of_date():
        path = source.folder().parent / name
        if path.stem in source.lessons():
            path.write_bytes(notebooks.to_bytes(notebooks.build(path.stem)))
            print(f"Wrote {path}")
    stale = notebooks.out_of_date()
    if stale:
        raise ValueError(
            f"These notebooks do not match notebooks/source: {', '.join(stale)}. Make your "
            "changes in the source and run `snnkit course sync`. Move away any that has no source."
        )
    print("The notebooks match their source.")


@app.command()
def pictures(lessons: Optional[List[str]] = _LESSONS) -> None:
    """For authors: draw the widgets' pictures again, and then sync."""
    from snnkit.course import source
    from snnkit.course.pictures import redraw

    for lesson in source.lessons(lessons or ()):
        for path in redraw(lesson):
            print(f"Wrote {path}", flush=True)
    sync(check=False)
