"""`snnkit lab`."""

# typer reads the annotations at run time, so they are spelled for Python 3.8.
import itertools
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import List, Optional

import typer

from snnkit import _files
from snnkit.cli.doctor import front_end_problem

_DEFAULT = Path("snnkit-lessons")
_NO_START_UP_FILES = {"bash": ["--norc"], "zsh": ["--no-rcs"]}


def lab(
    folder: Path = typer.Argument(_DEFAULT, metavar="[DIR]", help="Your lessons."),
    source: Optional[Path] = typer.Option(
        None,
        metavar="FOLDER",
        envvar="SNNKIT_COURSE",
        help="Your own course's sources. Copies that nobody has edited are brought up to date.",
    ),
    fresh: bool = typer.Option(
        False, "--fresh", help="Put a clean copy beside each lesson that you have changed."
    ),
    launch: bool = typer.Option(True, help="Start JupyterLab after copying."),
    browser: bool = typer.Option(True, help="Open a browser, if this machine has a display."),
    port: Optional[int] = typer.Option(None, min=1, max=65535, help="By default 8888 or the next."),
) -> None:
    """Copy the lessons to a folder, keeping any that are there, and open JupyterLab."""
    from snnkit.course import copies, notebooks
    from snnkit.course.source import INDEX, Course

    if folder == _DEFAULT and _is_lessons_folder(Path.cwd(), f"{INDEX}.ipynb"):
        folder = Path.cwd()
    folder = folder.expanduser().absolute()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder to hold the lessons.")
    course = Course(source)
    files = {name: notebooks.to_bytes(notebooks.build(course, name)) for name in course.lessons}
    copied = [_copy(name, files[name], folder, fresh, update=source is not None) for name in files]
    written = "\n".join(f"Wrote {path.name}" for path in copied if path)
    kept = [name for name in files if not copies.holds(folder / f"{name}.ipynb", files[name])]
    if fresh:
        print(written or "Each has a clean copy already.")
    elif source is not None and kept:
        print(f"Kept your edited copy of {', '.join(kept)}. --fresh puts a clean one beside it.")
    print(f"The lessons are in {folder}")
    if any(name.startswith("JUPYTERHUB_") for name in os.environ):
        print(f"JupyterHub is running already: open {INDEX}.ipynb there, in its file browser.")
    elif _is_served(folder):
        print("JupyterLab is running already: the lessons are in its file browser.")
    elif launch:
        if problem := front_end_problem():
            print(problem)
        if source is not None:  # so that `lab --fresh` in JupyterLab's terminal takes this course
            os.environ["SNNKIT_COURSE"] = str(course.folder)
        _hand_over_to(_jupyter_command(f"{INDEX}.ipynb", browser and _has_display(), port), folder)


def _copy(lesson: str, clean: bytes, folder: Path, fresh: bool, update: bool) -> Optional[Path]:
    """Write a notebook if the folder lacks it, or with `update` if nobody has edited that copy.

    With `fresh`, one that differs gets a clean copy beside it. Return the file that was written.
    """
    import nbformat
    from nbformat.sign import NotebookNotary

    from snnkit.course import copies

    for number in itertools.count() if fresh else [0]:
        suffix = {0: "", 1: "-fresh"}.get(number, f"-fresh-{number}")
        path = folder / f"{lesson}{suffix}.ipynb"
        if copies.holds(path, clean):
            break
        if not os.path.lexists(path) or (update and not copies.is_edited(path)):
            copies.write(path, clean)
            # Unsigned, the widgets' pictures would make Jupyter distrust the live widgets too.
            with suppress(OSError):
                NotebookNotary().sign(nbformat.reads(clean.decode(), as_version=4))
            return path
    return None


def _is_lessons_folder(here: Path, index: str) -> bool:
    """Whether `here` holds a student's lessons, and not the originals or a stray download."""
    is_outside = (here / _DEFAULT).exists() and here.name != _DEFAULT.name
    return (here / index).exists() and not is_outside and here != _files.shipped("notebooks")


def _is_served(folder: Path) -> bool:
    """Whether this is a terminal of a JupyterLab that shows `folder`."""
    root, folder = os.environ.get("JUPYTER_SERVER_ROOT"), folder.resolve()
    return root is not None and Path(root).resolve() in (folder, *folder.parents)


def _has_display() -> bool:
    """Whether a window can open. Otherwise Python starts a text browser in the terminal."""
    named = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    return named or sys.platform in ("win32", "darwin")


def _jupyter_command(notebook: str, browser: bool, port: Optional[int]) -> List[str]:
    command = [
        *(sys.executable, "-m", "jupyterlab"),
        "--ServerApp.root_dir=.",
        f"--LabApp.default_url=/lab/tree/{notebook}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    if os.name == "posix":  # a shell's start-up files may put another Python first on the PATH
        shell = os.environ.get("SHELL") or "sh"
        plain = shlex.join([shell, *_NO_START_UP_FILES.get(Path(shell).name, [])])
        command.append(f"--ServerApp.terminado_settings=shell_command={plain}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")  # in a container, root is the only user
    if port is not None:
        command.append(f"--port={port}")
    if not browser:
        command.append("--no-browser")
        print("Open the address below, with its token, in a browser.")
    return command


def _prepend(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def _hand_over_to(command: List[str], folder: Path) -> None:
    """Replace this process, so that Ctrl-C reaches JupyterLab and torch's memory is freed."""
    print("Starting JupyterLab. Press Ctrl-C twice to stop it.", flush=True)
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")  # this Python's kernel, which has snnkit
    _prepend("PATH", Path(sys.executable).parent)  # so that `python` in a terminal is this one too
    _prepend("JUPYTER_CONFIG_PATH", _files.shipped("notebooks") / "jupyter")  # no prompt for news
    os.chdir(folder)
    if os.name == "posix":
        os.execv(command[0], command)
    jupyter = subprocess.Popen(command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise typer.Exit(jupyter.wait())
