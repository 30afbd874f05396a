"""`python -m tests.ipu.footprint` prints the modelled figures of docs/hardware.md."""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from torch import nn

import snnkit as sk
from tests.ipu.double import PopTorch
from tests.ipu.runtime import StandIn


def model(poptorch, capacity, steps):
    """For one update of 2312-512-512-10 at batch 32: the fullest tile, and the bytes exchanged."""
    sizes = (2312, 512), (512, 512), (512, 10)
    net = sk.Sequential(*(layer for size in sizes for layer in (nn.Linear(*size), sk.LIF(0.9))))
    net = sk.sparse.convert(net, capacity=capacity)
    data = torch.zeros(32, steps, 2312), torch.arange(32) % 10  # the counts ignore the values
    sk.fit(net, data, epochs=1, batch_size=32, device="ipu", progress=False)
    memory, exchanged = poptorch.executors[-1].usage()
    return int(memory.max()), exchanged


if __name__ == "__main__":
    warnings.simplefilter("ignore", sk.TrainingWarning)
    with tempfile.TemporaryDirectory() as folder:
        sdk = StandIn(Path(folder))
        os.environ.update(sdk.environment, XDG_CACHE_HOME=folder)
        double = sys.modules["poptorch"] = PopTorch(sdk)
        for capacity in (0.05, 1.0):
            fullest, exchanged = model(double, capacity, steps=100)
            print(
                f"{capacity:.0%}: fullest tile {fullest / 1024:.0f} KiB, {exchanged / 1e6:,.0f} MB"
            )
