"""Bytes, step time and memory of a `sparse.Sharded` network in 1, 2 and 4 processes.

    python -m benchmarks.shards

Rewrites two tables in docs/performance.md. The second extends the first to 16 devices on paper.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import time
import warnings
from typing import Any

import torch

import snnkit as sk
from benchmarks.page import replace_section, table
from snnkit.training.distributed import current_world

WIDTH, LAYERS, CAPACITY, STEPS, BATCH, MICRO_BATCHES = 1000, 4, 0.05, 25, 32, 4
WARM, TIMED = 3, 12  # updates
DENSE = STEPS * BATCH * WIDTH * (4 + 4)  # bytes at one cut: float32 spikes, and their gradients


def measure() -> dict[str, float]:
    """Train in this process, on lists that are always full."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", sk.TrainingWarning)
    generator, samples = torch.Generator().manual_seed(0), BATCH * (WARM + TIMED + 1)
    inputs = (torch.rand(samples, WIDTH, generator=generator) < 0.1).float()
    dense = sk.models.dsnn((WIDTH,) * LAYERS, input_shape=(WIDTH,), seed=0)
    lists = sk.sparse.convert(dense, capacity=CAPACITY, gradient_threshold=None)
    net = sk.sparse.Sharded(lists, micro_batches=MICRO_BATCHES)
    data, seconds = (inputs, torch.arange(samples) % 10), []
    with sk.Trainer(net, data, steps=STEPS, batch_size=BATCH) as trainer:
        for _ in range(WARM + TIMED):
            started = time.perf_counter()
            trainer.step()
            seconds.append(time.perf_counter() - started)
        held = [*net.parameters(), *(p.grad for p in net.parameters() if p.grad is not None)]
        held += [value for state in trainer.optimizer.state.values() for value in state.values()]
        tensors = sum(tensor.numel() * tensor.element_size() for tensor in held)
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        "bytes": net.bytes_sent / len(seconds),
        "seconds": statistics.median(seconds[WARM:]),
        "tensors": tensors,
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit,
    }


def launch(shards: int) -> list[dict[str, float]]:
    """What each of so many processes measures."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={shards}"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "benchmarks.shards"]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([*command, "--worker"], env=environment))


def measured_row(shards: int, timed: bool) -> dict[str, Any]:
    found = launch(shards)
    sent = sum(process["bytes"] for process in found)
    step = {"Step, ms": f"{1000 * found[0]['seconds']:.0f}"} if timed else {}
    return {
        "Shards (measured)": str(shards),
        "Bytes sent each step": f"{sent:,.0f}",
        "Of dense": f"1/{(shards - 1) * DENSE / sent:.1f}" if sent else "",
        **step,
        "Weights, gradients and optimiser, MB": _each(found, "tensors"),
        "Peak of the process, MB": _each(found, "peak"),
    }


def _each(found: list[dict[str, float]], name: str) -> str:
    return ", ".join(f"{process[name] / 1e6:.0f}" for process in found)


def modelled_row(devices: int) -> dict[str, Any]:
    """With one hidden layer on each device, full lists, and messages that take no time."""
    cut = MICRO_BATCHES * 32 + STEPS * BATCH * (2 * 2 + round(CAPACITY * WIDTH) * (2 + 4))
    return {
        "Devices (modelled)": str(devices),
        "Lists, MB each step": f"{(devices - 1) * cut / 1e6:.2f}",
        "Dense, MB each step": f"{(devices - 1) * DENSE / 1e6:.1f}",
        **{
            f"Speed-up, {parts} micro-batches": f"{devices * parts / (parts + devices - 1):.1f}x"
            for parts in (MICRO_BATCHES, BATCH)
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shards", description=__doc__)
    parser.add_argument("--untimed", action="store_true", help="on a busy machine: no step times")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        found = current_world().gather(measure())
        if current_world().rank == 0:
            print(json.dumps(found))
        return
    for name, rows in {
        "shards": [measured_row(shards, not options.untimed) for shards in (1, 2, 4)],
        "devices": [modelled_row(devices) for devices in (2, 4, 8, 16)],
    }.items():
        text = table([*rows[0]], [[*row.values()] for row in rows])
        print(text)
        replace_section(name, text)


if __name__ == "__main__":
    main()
