"""`snnkit lab`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
import os
import shutil
import subprocess
import sys
from pathlib import Path

import typer

from snnkit import _files


def lab(
    folder: Path = typer.Argument(Path("snnkit-lessons"), metavar="[DIR]", help="Your lessons."),
    launch: bool = typer.Option(True, help="Open JupyterLab after copying."),
) -> None:
    """Copy the lessons to a folder, keeping any that are there, and open JupyterLab."""
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in sorted(_files.shipped("notebooks").glob("*.ipynb")):
        if not os.path.lexists(folder / lesson.name):
            shutil.copyfile(lesson, folder / lesson.name)
    print(f"The lessons are in {folder}")
    if launch:
        raise typer.Exit(subprocess.call([sys.executable, "-m", "jupyterlab"], cwd=folder))
