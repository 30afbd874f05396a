"""Accuracy on MNIST with 8, 4 and 2 bits, before and after further training, for docs/deploy.md.

    python benchmarks/quantization.py [--root FOLDER] [--seeds 0 1 2]

A tenth of the training set is held out, and chooses the rate of the further training. The float32
network gets the same further training, so that it is a fair mark.
"""

from __future__ import annotations

import argparse
import copy
from typing import Any

import pandas as pd
import torch

import snnkit as sk

STEPS, EPOCHS, MORE_EPOCHS, RATES = 25, 5, 2, (2e-4, 1e-3)


def measure(data: Any, seed: int) -> list[dict[str, float]]:
    order = torch.randperm(len(data.train), generator=torch.Generator().manual_seed(0))
    held_out, train = (data.train.subset(part) for part in order.tensor_split([len(order) // 10]))
    how: dict[str, Any] = {"steps": STEPS, "progress": False}
    net = sk.models.dsnn(seed=seed)
    sk.fit(net, train, epochs=EPOCHS, seed=seed, **how)
    rows = []
    for bits in (32, 8, 4, 2):
        rounded = net if bits == 32 else sk.quantize(net, bits)
        trained = {lr: copy.deepcopy(rounded) for lr in RATES}
        for lr, candidate in trained.items():
            sk.fit(candidate, train, epochs=MORE_EPOCHS, lr=lr, seed=seed + 100, **how)
        lr = max(RATES, key=lambda lr: sk.evaluate(trained[lr], held_out).accuracy)
        cost = sk.cost(trained[lr], data.test[:200][0], STEPS)
        before, after = (100 * sk.evaluate(it, data.test).accuracy for it in (rounded, trained[lr]))
        row = {"bits": bits, "before": before, "after": after, "lr": lr}
        rows.append({**row, "bytes": cost.weight_bytes, "modelled nJ": cost.joules * 1e9})
        print(f"seed {seed}:", rows[-1], flush=True)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", help="where MNIST is kept")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    data = sk.datasets.load("mnist", options.root)
    table = pd.DataFrame([row for seed in options.seeds for row in measure(data, seed)])
    summary = table.drop(columns="lr").groupby("bits", sort=False).agg(["mean", "min", "max"])
    print(summary.round(2).to_string())


if __name__ == "__main__":
    main()
