"""Run lessons side by side from a read-only install, and print each one's time and memory.

    python -m benchmarks.classroom      # all, eight at once; rewrites the table of docs/teaching.md
    python -m benchmarks.classroom 4 5  # only prints

Each runs in its solution edition, on one thread and the reference loop. It needs Linux.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import torch

import snnkit
from benchmarks import page
from snnkit import _files
from snnkit.bench import machine
from snnkit.course import notebooks, source

# The kernel measures itself. Its private memory is what one more student adds to a server.
LAST_CELL = """
import json, pathlib, time
lines = [pathlib.Path("/proc/self", name).read_text() for name in ("status", "smaps_rollup")]
rows = [line.split() for line in "".join(lines).splitlines()]
mb = {row[0]: int(row[1]) / 1024 for row in rows if row[-1] == "kB"}
shared = mb["Rss:"] - mb["Anonymous:"]
measured = [sk.__file__, time.process_time(), mb["VmHWM:"], mb["VmHWM:"] - shared]
pathlib.Path("measured.json").write_text(json.dumps(measured))
"""


def install(site: Path) -> None:
    """Lay the package out as its wheel does, and take away the right to write to it."""
    skipped = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(snnkit.__file__).parent, site / "snnkit", ignore=skipped)
    for folder in ("data", "notebooks", "ops"):
        shutil.copytree(_files.shipped(folder), package / f"_{folder}", dirs_exist_ok=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", str(site)], check=True)
    subprocess.run(["chmod", "-R", "a-w", str(site)], check=True)


def run(lesson: str, home: Path, site: Path) -> tuple[float, ...]:
    """Run one lesson in a folder of its own. Returns wall and CPU seconds, peak and private MB."""
    notebook = notebooks.build(source.Course(), lesson, "solution")
    notebook["cells"].append(nbformat.v4.new_code_cell(LAST_CELL))
    home.mkdir()
    (home / "in.ipynb").write_bytes(notebooks.to_bytes(notebook))
    settings = {"PYTHONPATH": str(site), "SNNKIT_KERNELS": "off"}
    command = [sys.executable, "-m", "papermill", "--no-request-save-on-cell-execute"]
    started = time.perf_counter()
    done = subprocess.run(
        [*command, "in.ipynb", "out.ipynb"],
        cwd=home,
        env={**os.environ, **settings},
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"{lesson} failed:\n{done.stderr[-2000:]}")
    imported, cpu, peak, private = json.loads((home / "measured.json").read_text())
    if site not in Path(imported).parents:
        raise SystemExit(f"{lesson} imported {imported}, not the read-only copy.")
    print(f"{lesson:20} {seconds:7.0f} {cpu:7.0f} {peak:9.0f} {private:11.0f}", flush=True)
    return seconds, cpu, peak, private


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("lessons", nargs="*", help="numbers or names; by default all")
    parser.add_argument("--at-once", type=int, default=8)
    options = parser.parse_args()
    lessons = [it for it in source.Course().chosen(options.lessons) if it != source.INDEX]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.at_once) as pool:
        site = Path(folder, "site")
        install(site)
        if os.access(site, os.W_OK):
            print("This user ignores file permissions, so the install is not really read-only.")
        print(f"{'lesson':20} {'wall s':>7} {'CPU s':>7} {'peak MB':>9} {'private MB':>11}")
        results = list(pool.map(lambda lesson: run(lesson, Path(folder, lesson), site), lessons))
    if not options.lessons:
        rows = [[f"`{name}`", *(f"{n:.0f}" for n in it[1:])] for name, it in zip(lessons, results)]
        table = page.table(["Notebook", "CPU seconds", "Peak MB", "Private MB"], rows)
        where = f"{machine.describe('cpu', None)['device']}, torch {torch.__version__}"
        note = (
            f"Measured on {where}. With {options.at_once} at once on {os.cpu_count()} cores, "
            f"the slowest took {max(results)[0]:.0f} seconds."
        )
        page.replace_section("classroom", f"{table}\n\n{note}", "teaching.md")


if __name__ == "__main__":
    main()
