"""The `snnkit` command. Each subcommand has a file of its own."""

from __future__ import annotations

import io
import re
import sys
import warnings

import typer

import snnkit
from snnkit.cli import bench, course, doctor, export, ipu, lab, predict, train

app = typer.Typer(
    help="A workbench and teaching kit for spiking neural networks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(lab.lab)
app.command()(train.train)
app.command()(predict.predict)
app.command()(export.export)
app.command()(bench.bench)
app.command()(doctor.doctor)
app.add_typer(course.app, name="course")
app.add_typer(ipu.app, name="ipu")


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        print(f"snnkit {snnkit.__version__}")
        raise typer.Exit


def main() -> None:
    """Run a command. An error that the user can mend is printed without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
            stream.reconfigure(errors="backslashreplace")  # a path may not fit the locale
    warnings.formatwarning = lambda message, *where, **more: f"Warning: {message}\n"
    try:
        app(prog_name="snnkit")
    except (ValueError, OSError, MemoryError, ImportError) as error:
        sys.exit(f"Error: {error}")
    except RuntimeError as error:  # torch has no class of its own for a CPU's lack of memory
        if not re.search("DefaultCPUAllocator|out of memory", str(error)):
            raise
        sys.exit(
            "Error: There is not enough memory. Try a smaller batch, fewer steps or a smaller "
            f"network. torch says: {error}"
        )
