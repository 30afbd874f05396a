"""Train on the cue task by each learning rule, and rewrite the table in docs/learning.md.

    python -m benchmarks.rules [RULE ...] [--seeds 0 1 2] [--timed]

Each result is kept in rules.json, and one that is there is not run again: delete the file after
changing the recipe. `--timed` runs regardless and notes the seconds, so use an idle machine.
"""

from __future__ import annotations

import argparse
import json
import statistics
import time
from pathlib import Path

import snnkit as sk
from benchmarks import page
from snnkit.training.rules import Rule

RESULTS = Path(__file__).with_suffix(".json")
RULES: dict[str, str | Rule] = {
    "eprop": "eprop",
    "bptt": "bptt",
    "truncated": sk.rules.Truncated(100),
}
RATES = {"eprop": 0.01, "bptt": 0.001, "truncated": 0.01}
STEPS, MEMORY_STEPS = 2250, (200, 2000)


def run(name: str, seed: int) -> tuple[float, float, float]:
    """The validation and test errors in per cent, and the seconds from making the data to those."""
    started = time.perf_counter()
    data, net = sk.datasets.load("cues"), sk.analysis.cue_network(STEPS, seed=seed)
    history = sk.fit(
        net,
        data,
        rule=RULES[name],
        readout="last",
        epochs=2,
        batch_size=16,
        lr=RATES[name],
        optimizer="adam",
        clip=1.0,
        validation=0.125,
        seed=seed,
    )
    validation, test = history.epochs[-1]["validation_accuracy"], sk.evaluate(net, data).accuracy
    return 100 * (1 - validation), 100 * (1 - test), time.perf_counter() - started


def table(results: dict[str, dict]) -> str:
    rows = []
    for name, found in results.items():
        errors = [test for _, test in found["errors"].values()]
        rows.append(
            [
                f"`{RULES[name]!r}`".replace("'", '"'),
                str(RATES[name]),
                f"{statistics.mean(errors):.1f}% ({min(errors):.1f} to {max(errors):.1f})",
                str(len(errors)),
                f"{found['seconds']:.0f} s" if "seconds" in found else "not timed",
                *(f"{sk.analysis.rule_memory(RULES[name], n) / 1e6:.1f} MB" for n in MEMORY_STEPS),
            ]
        )
    memory = [f"Memory, {steps:,} steps" for steps in MEMORY_STEPS]
    return page.table(["Rule", "`lr`", "Test error: mean (range)", "Seeds", "Time", *memory], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", default=[*RULES], help=", ".join(RULES))
    parser.add_argument("--seeds", nargs="*", default=["0", "1", "2"])
    parser.add_argument("--timed", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.rules) - set(RULES):
        parser.error(f"there is no rule {min(unknown)!r}; choose from {', '.join(RULES)}")
    results = json.loads(RESULTS.read_text(encoding="utf-8")) if RESULTS.exists() else {}
    for name in options.rules:
        found = results.setdefault(name, {"errors": {}})
        for seed in options.seeds:
            if options.timed or seed not in found["errors"]:
                validation, test, seconds = run(name, int(seed))
                found["errors"][seed] = [round(validation, 2), round(test, 2)]
                found.update({"seconds": round(seconds, 1)} if options.timed else {})
                print(f"{name}, seed {seed}: test error {test:.1f}%", flush=True)
                RESULTS.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    page.replace_section("cues", table(results), "learning.md")


if __name__ == "__main__":
    main()
