"""Run the comparison, and rewrite its tables and figure in docs/performance.md."""

from __future__ import annotations

import argparse
import json
import os
import tempfile

from benchmarks.peers import comparison, report
from benchmarks.peers.report import OWN_ROWS
from benchmarks.peers.workloads import WORKLOADS
from benchmarks.timing import keep_freed_memory


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    rows = [*WORKLOADS, *OWN_ROWS]
    parser.add_argument("--rows", nargs="*", choices=rows, default=rows)
    parser.add_argument(
        "--peers", nargs="*", choices=comparison.PEERS, default=list(comparison.PEERS)
    )
    parser.add_argument("--steps", type=int, default=30, help="the least timed steps of each")
    parser.add_argument("--root", help="where MNIST and N-MNIST are, if not in DATASETS_DIR")
    parser.add_argument("--dry", action="store_true", help="print, but rewrite no file")
    options = parser.parse_args()

    keep_freed_memory()
    complete = set(options.peers) == set(comparison.PEERS) and not options.dry
    results = json.loads(report.RESULTS.read_text()) if report.RESULTS.exists() else {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", cache)  # so that compiling is timed
        for row in options.rows:
            if row in OWN_ROWS:
                title, measure = OWN_ROWS[row]
                found = measure(options.steps)
            else:
                title, build = WORKLOADS[row]
                found = comparison.compare(build(options.root), options.peers, options.steps)
            results[row] = {**found, "machine": report.machine()}
            print(report.summary(title, results[row]), flush=True)
            if complete:
                report.RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    if complete:
        report.rewrite(results)


if __name__ == "__main__":
    main()
