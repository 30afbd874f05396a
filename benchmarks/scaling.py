"""Whether event-driven synapses gain on other shapes, and how time and memory grow with size.

    python -m benchmarks.scaling

Rewrites two tables in docs/performance.md.
"""

from __future__ import annotations

import argparse
import functools
import statistics
from contextlib import nullcontext
from typing import Any, Callable

import torch
from torch import Tensor, nn

import snnkit as sk
from benchmarks.page import replace_section, table
from benchmarks.timing import interleaved, kept_bytes
from snnkit import backends

DENSITIES = (0.01, 0.05, 0.2, 0.4, 1.0)


def _conv(*sizes: Any, pool: int = 1, **options: Any) -> list[nn.Module]:
    return [nn.Conv2d(*sizes, **options), *[nn.MaxPool2d(pool)] * (pool > 1)]


# The layers, and the shape of their input.
SHAPES: dict[str, tuple[list[nn.Module], tuple[int, ...]]] = {
    "Linear 100 to 100": ([nn.Linear(100, 100)], (25, 32, 100)),
    "Linear 700 to 128, 200 steps": ([nn.Linear(700, 128)], (200, 16, 700)),
    "Linear 1000 to 1000": ([nn.Linear(1000, 1000)], (25, 32, 1000)),
    "Linear 2048 to 500, 1 step": ([nn.Linear(2048, 500)], (1, 128, 2048)),
    "Linear 4096 to 40": ([nn.Linear(4096, 40)], (25, 32, 4096)),
    "Conv 2 to 16, 5 x 5, pool 2": (_conv(2, 16, 5, pool=2), (25, 8, 2, 34, 34)),
    "Conv 12 to 64, 5 x 5, pool 2": (_conv(12, 64, 5, pool=2), (25, 16, 12, 12, 12)),
    "Conv 32 to 32, 3 x 3, padded": (_conv(32, 32, 3, padding=1), (10, 16, 32, 16, 16)),
    "Conv 64 to 128, 3 x 3, padded, pool 2": (
        _conv(64, 128, 3, padding=1, pool=2),
        (10, 8, 64, 8, 8),
    ),
    "Conv 16 to 48, 7 x 7, stride 2": (_conv(16, 48, 7, stride=2), (10, 8, 16, 24, 24)),
    "Conv 64 to 64, 1 x 1": (_conv(64, 64, 1), (10, 16, 64, 12, 12)),
}


def _passes(net: nn.Module, x: Tensor, dense: bool = False, **call: Any) -> Callable[[int], None]:
    def run(_: int) -> None:
        net.zero_grad()
        with backends.dense_synapses() if dense else nullcontext():
            output = net(x.detach().requires_grad_(not call), **call)
        output.backward(output.detach())

    return run


def _medians(steps: dict[str, Callable[[int], None]]) -> list[float]:
    return [statistics.median(times) for times in interleaved(steps, 10, turn=0.02).values()]


def gains() -> str:
    rows = []
    for name, (layers, shape) in SHAPES.items():
        net, row = sk.Sequential(*layers), [name]
        for density in DENSITIES:
            x = (torch.rand(shape) < density).float()
            ours, dense = _medians({"ours": _passes(net, x), "dense": _passes(net, x, dense=True)})
            row.append(f"{dense / ours:.2f}x")
        rows.append(row)
        print(*row, flush=True)
    return table(["Synapse", *(f"{density:.0%}" for density in DENSITIES)], rows)


def growth() -> str:
    images = sk.datasets.load("digits").train[:1280][0]
    dense = functools.partial(sk.models.dsnn, seed=0)
    networks: dict[str, Callable[[int], nn.Module]] = {
        "784-500-10": lambda wider: dense(500 * wider),
        "784-200-200-10": lambda wider: dense((200 * wider, 200)),
        "Convolutional": lambda wider: sk.models.csnn((12, 32 * wider), seed=0),
    }
    rows = []
    for name, build in networks.items():
        batch = 8 if name == "Convolutional" else 64
        cases = [(1, batch, 25), (1, batch, 250), (1, 10 * batch, 25), (10, batch, 25)]
        calls = [(build(wider), images[:size].clone(), steps) for wider, size, steps in cases]
        times = _medians({str(n): _passes(c[0], c[1], steps=c[2]) for n, c in enumerate(calls)})
        kept = [kept_bytes(net, functools.partial(net, x, steps)) for net, x, steps in calls]
        ratios = (f"{t / times[0]:.1f}x / {k / kept[0]:.1f}x" for t, k in zip(times[1:], kept[1:]))
        rows.append([name, *ratios])
        print(*rows[-1], flush=True)
    return table(["Network", "10x the steps", "10x the batch", "10x one layer's width"], rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    parser.parse_args()
    torch.manual_seed(0)
    replace_section("gains", gains())
    replace_section("growth", growth())


if __name__ == "__main__":
    main()
