"""Give a student copies of the lessons, without ever replacing a file."""

from __future__ import annotations

import itertools
import os
from contextlib import suppress
from pathlib import Path

from snnkit import _files


def copy_lessons(folder: Path, fresh: bool = False) -> list[Path]:
    """Copy the lessons that `folder` lacks, and return the new files.

    With `fresh`, a lesson that has been changed gets a clean copy beside it.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder to hold the lessons.")
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for lesson in sorted(_files.shipped("notebooks").glob("*.ipynb")):
        clean = lesson.read_bytes()
        for number in itertools.count() if fresh else [0]:
            suffix = {0: "", 1: "-fresh"}.get(number, f"-fresh-{number}")
            path = folder / f"{lesson.stem}{suffix}.ipynb"
            if not os.path.lexists(path):
                with suppress(FileExistsError):  # another process has just made the same copy
                    _create(path, clean)
                    written.append(path)
                break
            if fresh and path.is_file() and path.read_bytes() == clean:
                break
    return written


def _create(path: Path, content: bytes) -> None:
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()  # half a lesson would pass for the student's own, and never be replaced
        raise
