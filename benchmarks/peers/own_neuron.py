"""A user's own copy of LIF against the built-in one, and the wait for a new neuron's kernel."""

from __future__ import annotations

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import torch
from torch import Tensor, nn

import snnkit as sk
from benchmarks.timing import interleaved


class OwnLIF(sk.Neuron):
    def initial_state(self, x: Tensor) -> sk.State:
        return sk.State(torch.zeros_like(x), torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x: Tensor, state: sk.State) -> tuple[Tensor, sk.State]:
        membrane = 0.9 * state.membrane + x - state.spikes.detach()
        spikes = sk.surrogate.FastSigmoid()(membrane - 1)
        return spikes, sk.State(membrane, x, spikes)


def compare(steps: int, batch: int, width: int, least: int) -> dict[str, Any]:
    """The median time of a forward and backward pass of the neurons alone."""
    torch.manual_seed(0)
    x, grad_output = (
        (0.4 * torch.rand(steps, batch, width)).requires_grad_(),
        torch.rand(steps, batch, width),
    )

    def passes(neuron: nn.Module, backend: str, _: int = 0) -> tuple[Tensor, Tensor]:
        with sk.backend(backend):
            spikes = neuron(x)
        return spikes, torch.autograd.grad(spikes, x, grad_output)[0]

    field = {
        "snnkit": functools.partial(passes, sk.LIF(0.9), "cpu"),
        "own": functools.partial(passes, OwnLIF(), "cpu"),
        "own, reference loop": functools.partial(passes, OwnLIF(), "reference"),
    }
    for run in field.values():
        torch.testing.assert_close(run(), field["snnkit"]())
    times = interleaved(dict(field), least)
    results = {name: {"seconds": statistics.median(seen)} for name, seen in times.items()}
    return {"firing_rates": [field["own"]()[0].mean().item()], "contestants": results}


def first_call() -> float:
    """The seconds that a process's first forward and backward pass of `OwnLIF` takes."""
    x = torch.rand(25, 32, 128, requires_grad=True)
    started = time.perf_counter()
    with sk.backend("cpu"):
        OwnLIF()(x).sum().backward()
    return time.perf_counter() - started


def first_uses(least: int) -> dict[str, Any]:
    """`first_call` with an empty cache, and then in a process that has no compiler."""
    script = "from benchmarks.peers.own_neuron import first_call; print(first_call())"
    results = {}
    with tempfile.TemporaryDirectory() as cache:
        for name, variables in (("snnkit", {}), ("cached", {"CXX": "no-compiler"})):
            environment = {**os.environ, "XDG_CACHE_HOME": cache, **variables}
            printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
            results[name] = {"seconds": float(printed)}
    return {"firing_rates": [], "contestants": results}
