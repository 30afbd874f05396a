"""Run lessons side by side from a read-only install, and print each one's time and memory.

    python benchmarks/classroom.py              # eight at once, as on a shared server
    python benchmarks/classroom.py --at-once 1  # one after another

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

import snnkit
from snnkit import _files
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


def run(lesson: str, home: Path, site: Path) -> str:
    """Run one lesson in a folder of its own, and give its line of the table."""
    notebook = notebooks.build(lesson, "solution")
    setup = next(cell for cell in notebook["cells"] if cell["metadata"].get("tags") == ["setup"])
    notebook["cells"].append(dict(setup, id="measure", metadata={}, source=LAST_CELL))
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
    return f"{lesson:20} {seconds:7.0f} {cpu:7.0f} {peak:9.0f} {private:11.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("lessons", nargs="*", help="numbers or names; by default all")
    parser.add_argument("--at-once", type=int, default=8)
    options = parser.parse_args()
    lessons = [lesson for lesson in source.lessons(options.lessons) if lesson != source.INDEX]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.at_once) as pool:
        site = Path(folder, "site")
        install(site)
        if os.access(site, os.W_OK):
            print("This user ignores file permissions, so the install is not really read-only.")
        print(f"{'lesson':20} {'wall s':>7} {'CPU s':>7} {'peak MB':>9} {'private MB':>11}")
        for line in pool.map(lambda lesson: run(lesson, Path(folder, lesson), site), lessons):
            print(line, flush=True)


if __name__ == "__main__":
    main()
