"""On an NVIDIA GPU: test the Triton kernels, then time training against SpikingJelly's.

    pip install -e ".[test]" spikingjelly==2.0.0
    python benchmarks/gpu.py

Both sides get the same weights, equations, surrogate, loss and optimiser, and both compute the
first layer once for the held image. The exit status is 1 unless snnkit is ahead on both networks.
"""

from __future__ import annotations

import argparse
import copy
import os
import statistics
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any, Callable

import torch
from torch import Tensor, nn

import snnkit as sk

BETA = 0.9


class Peer(nn.Module):
    """One of our networks in SpikingJelly's multi-step mode, with copies of its synapses."""

    def __init__(self, net: sk.Sequential) -> None:
        super().__init__()
        os.environ["SJ_LIF_CUDA_IMPLEMENTATION"] = "triton"  # read on import; it never falls back
        from spikingjelly.activation_based import layer, neuron, surrogate

        def convert(ours: nn.Module) -> nn.Module:
            if not isinstance(ours, sk.LIF):
                return layer.SeqToANNContainer(copy.deepcopy(ours))
            return neuron.LIFNode(
                tau=1 / (1 - BETA),
                decay_input=False,
                surrogate_function=surrogate.ATan(2.0),
                detach_reset=True,
                step_mode="m",
            )

        first = [isinstance(module, sk.LIF) for module in net].index(True)
        self.once = nn.Sequential(*copy.deepcopy(list(net)[:first]))
        self.over_time = nn.Sequential(*map(convert, list(net)[first:]))
        self.neurons: Any = [m for m in self.over_time if isinstance(m, neuron.LIFNode)]

    def forward(self, images: Tensor, steps: int) -> Tensor:
        for neuron in self.neurons:
            neuron.reset()
        current = self.once(images)
        return self.over_time(current.expand(steps, *current.shape))


def training_step(net: nn.Module, images: Tensor, labels: Tensor, steps: int) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(net.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        sk.losses.count_cross_entropy(net(images, steps), labels, classes=10).backward()
        optimizer.step()

    return step


def race(build: Callable[..., sk.Sequential], options: argparse.Namespace) -> list[float]:
    """The median seconds of a training step: ours, then the peer's."""
    digits = sk.datasets.load("digits").train
    samples = [digits[index % len(digits)] for index in range(options.batch)]
    images, labels = (part.to(options.device) for part in torch.utils.data.default_collate(samples))
    neuron = sk.LIF(BETA, reset="zero", surrogate=sk.surrogate.ATan(2))
    ours = build(neuron=neuron, seed=0).to(options.device)
    nets = ours, Peer(ours).to(options.device)

    found, right = (net(images, options.steps).detach() for net in nets)
    differing = float((found != right).sum() / right.sum())
    if not differing < 0.05:  # rounding flips a few spikes, but no more
        sys.exit(f"The two networks are not the same: {differing:.0%} of their spikes differ.")

    steps = [training_step(net, images, labels, options.steps) for net in nets]
    seconds: list[list[float]] = [[], []]
    for _ in range(options.rounds):  # in turns, so that a drifting clock favours neither
        for step, samples_so_far in zip(steps, seconds):
            samples_so_far += sk.bench.timer(step, device=options.device, seconds=0.2).samples
    return list(map(statistics.median, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", help="cpu only rehearses this script")
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--steps", type=int, default=25)
    parser.add_argument("--rounds", type=int, default=10, help="each times at least 3 steps")
    options = parser.parse_args()

    if options.device == "cpu":
        print("A rehearsal on the CPU: neither side runs its Triton kernels.")
    elif not torch.cuda.is_available():
        sys.exit("This needs an NVIDIA GPU and a CUDA build of torch, and finds none.")
    else:
        root = Path(__file__).resolve().parent.parent
        strict = {**os.environ, "SNNKIT_CI": "1"}  # a missing Triton fails rather than skips
        if subprocess.call(
            [sys.executable, "-m", "pytest", "tests/backends/triton"], cwd=root, env=strict
        ):
            sys.exit("The Triton kernels failed their tests, so nothing was timed.")
        versions = (f"{name} {metadata.version(name)}" for name in ("torch", "triton"))
        print("Measured on", torch.cuda.get_device_name(options.device), "with", *versions)
        torch.backends.cudnn.benchmark = True

    print(f"One training step, batch {options.batch}, {options.steps} steps, float32, medians")
    print(f"{'':6}{'snnkit':>12}{'SpikingJelly':>16}{'speed-up':>10}")
    ratios = []
    for build in (sk.models.dsnn, sk.models.csnn):
        with sk.backend("cpu" if options.device == "cpu" else "triton"):
            ours, theirs = race(build, options)
        ratios.append(theirs / ours)
        print(f"{build.__name__:6}{ours * 1e3:9.3f} ms{theirs * 1e3:13.3f} ms{ratios[-1]:9.2f}x")
    sys.exit(int(min(ratios) <= 1))


if __name__ == "__main__":
    main()
