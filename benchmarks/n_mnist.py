"""The accuracy that `snnkit.sparse` gives up, over five folds of N-MNIST recordings.

    python -m benchmarks.n_mnist

Rewrites a table in docs/performance.md.
"""

from __future__ import annotations

import argparse
import statistics
import warnings
from collections import defaultdict
from typing import Any

import torch
from torch.utils.data import ConcatDataset, Subset

import snnkit as sk
from benchmarks.page import replace_section, table
from benchmarks.peers.workloads import N_MNIST_CAPACITY, n_mnist_network

FOLDS, EPOCHS = 5, 8
VARIANTS: dict[str, tuple[float | None, dict[str, Any]]] = {
    "Exact": (None, {}),
    "`snnkit.sparse`": (N_MNIST_CAPACITY, {}),
    "With `overflow=0, list_warmup=0`": (N_MNIST_CAPACITY, {"overflow": 0, "list_warmup": 0}),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.n_mnist", description=__doc__)
    parser.add_argument("--root", help="where N-MNIST is, if not in DATASETS_DIR")
    data = sk.datasets.load("n-mnist", parser.parse_args().root, bins=100)
    recordings: ConcatDataset[object] = ConcatDataset([data.train, data.test])
    order = torch.randperm(len(recordings), generator=torch.Generator().manual_seed(0))
    folds = [fold.tolist() for fold in order[:1100].chunk(FOLDS)]
    warnings.simplefilter("ignore", sk.TrainingWarning)  # the table reports what was dropped

    rows = []
    for name, (capacity, options) in VARIANTS.items():
        scores, dropped = [], defaultdict(list)
        for number, held_out in enumerate(folds):
            rest = [index for fold in folds if fold is not held_out for index in fold]
            split = sk.datasets.Data(
                Subset(recordings, rest), Subset(recordings, held_out), 10, temporal=True
            )
            net = n_mnist_network(seed=number)
            net = net if capacity is None else sk.sparse.convert(net, capacity=capacity)
            history = sk.fit(
                net, split, epochs=EPOCHS, batch_size=32, seed=number, progress=False, **options
            )
            scores.append(sk.evaluate(net, split, batch_size=32).accuracy)
            for column, share in history.epochs[-1].items():
                if column.startswith("dropped"):
                    dropped[column].append(share)
            print(name, f"fold {number + 1}: {scores[-1]:.1%}", flush=True)
        each = ", ".join(f"{score:.1%}" for score in scores)
        lost = ", ".join(f"{statistics.mean(shares):.1%}" for shares in dropped.values()) or "none"
        rows.append([name, f"{statistics.mean(scores):.1%}", each, lost])
    headings = ["Synapses", "Accuracy (measured)", "Each fold", "Dropped by each layer, last epoch"]
    replace_section("folds", table(headings, rows))


if __name__ == "__main__":
    main()
