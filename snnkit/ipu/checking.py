"""Compare the IPU with the reference loop on the CPU, and count the cycles of the custom ops."""

from __future__ import annotations

import copy
import ctypes
import functools
import platform
import warnings
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import metadata
from typing import Any, Callable, Iterator, NamedTuple

import torch
from torch import Tensor, nn

from snnkit._random import seeded
from snnkit.backends import backend
from snnkit.backends.popart import ops, sparse
from snnkit.ipu import cases, machine
from snnkit.ipu.session import Session
from snnkit.ipu.tiles import modelled_cycles
from snnkit.network import Sequential
from snnkit.neurons import LIF
from snnkit.training import TrainingWarning, fit

STEPS, BATCH, WIDTH = 100, 32, 512  # of the layer that is timed
# Errors, as a share of the largest gradient, that rounding can explain.
_TOLERANCE = {"float32": 1e-4, "float16": 4e-3}


class Row(NamedTuple):
    """One comparison with the reference."""

    name: str
    passed: bool
    detail: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    """What `check` found. It prints as text that is fit to paste into a bug report.

    `setup` has the versions and the device. Each of `rows` has `.name`, `.passed` and `.detail`.
    `timings` has lines of text about speed.

    >>> Report(setup={}, rows=()).passed
    False
    """

    setup: dict[str, str]
    rows: tuple[Row, ...]
    timings: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether comparisons were made, and all of them agreed."""
        return bool(self.rows) and all(row.passed for row in self.rows)

    def __repr__(self) -> str:
        width = max((len(row.name) for row in self.rows), default=0)
        lines = [f"{name:<10}{value}" for name, value in self.setup.items()] + [""]
        for name, passed, detail in self.rows:
            lines.append(f"{'ok' if passed else 'FAIL':<6}{name:<{width}}  {detail}".rstrip())
        if self.timings:
            lines += ["", *self.timings]
        failed = sum(not row.passed for row in self.rows)
        verdict = f"{failed} of {len(self.rows)} FAILED. Please report this with the text above."
        return "\n".join([*lines, "", f"All {len(self.rows)} passed." if self.passed else verdict])


class _AllCases(nn.ModuleList):
    """Cases in one program: that saves compiling, and shows if PopART confuses similar ops."""

    def forward(self, one: Tensor) -> tuple[Tensor, Tensor]:
        outputs, losses = zip(*(case(one) for case in self))
        return torch.stack(outputs), ops.sdk().identity_loss(torch.stack(losses), reduction="sum")


def _error(got: Tensor, expected: Tensor) -> Tensor:
    """The largest difference, as a share of the largest expected value."""
    return (got - expected).detach().abs().max() / expected.abs().max().clamp(min=1e-30)


def _compare(device: str, named: dict[str, cases.Case], precision: str) -> Iterator[Row]:
    """One step of SGD at rate 1 moves each parameter by its gradient, which reveals it."""
    dtype, tolerance = getattr(torch, precision), _TOLERANCE[precision]
    model = _AllCases(copy.deepcopy(case) for case in named.values())
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.to(dtype)
    optimizer = ops.sdk().optim.SGD(model.parameters(), lr=1.0)
    with closing(Session(model, device, optimizer=optimizer)) as session:
        outputs, _ = session(torch.ones(1, dtype=dtype))
        session.download()

    for (name, case), moved, output in zip(named.items(), model, outputs):
        with backend("reference"):
            expected, loss = case(torch.ones(1))
        found = map(torch.sub, case.parameters(), moved.parameters())
        wanted = torch.autograd.grad(loss, list(case.parameters()))
        error = torch.stack(list(map(_error, found, wanted))).max().item()
        wrong = int((~torch.isclose(output, expected, rtol=tolerance, atol=tolerance)).sum())
        detail = f"{wrong} of {output.numel()} outputs differ; gradient error {error:.0e}"
        yield Row(f"{name}, {precision}", wrong == 0 and error <= tolerance, detail)


def _train(device: str) -> Row:
    """Two epochs, each with a partial batch. A flipped spike moves the result a little."""
    start = Sequential(nn.Linear(16, 32), LIF(0.9), nn.Linear(32, 4), LIF(0.9, threshold=0.3))
    data = (2 * torch.randn(40, 16), torch.arange(40) % 4)
    how: dict[str, Any] = {"steps": 5, "epochs": 2, "batch_size": 16, "schedule": "constant"}
    losses, changes, vector = [], [], nn.utils.parameters_to_vector
    for where in (device, "cpu"):
        net = copy.deepcopy(start)
        with backend("reference") if where == "cpu" else machine.options(iterations=3, replicas=1):
            losses.append(torch.tensor(fit(net, data, device=where, progress=False, **how).loss))
        changes.append((vector(net.parameters()) - vector(start.parameters())).detach())
    loss_error = float(_error(*losses))
    weight_error = float((changes[0] - changes[1]).norm() / changes[1].norm())
    detail = f"loss error {loss_error:.0e}; error of the weights' change {weight_error:.0e}"
    passed = loss_error <= 0.01 and weight_error <= 0.05
    return Row(f"{len(losses[0])} steps of AdamW", passed, detail)


class _Timed(nn.Module):
    """`function(*tensors)` with a gradient for each, all on the IPU so that the host is no part."""

    signs: Tensor

    def __init__(self, function: Callable[..., Tensor], *tensors: Tensor) -> None:
        super().__init__()
        self.function, self.tensors = function, nn.ParameterList(x.clone() for x in tensors)
        self.register_buffer("signs", torch.randn(WIDTH).sign())

    def forward(self, one: Tensor) -> Tensor:
        loss = (self.function(*self.tensors) * (self.signs * one)).sum()
        return ops.sdk().identity_loss(loss, reduction="sum")

    def cycles(self) -> int:
        optimizer = ops.sdk().optim.SGD(self.parameters(), lr=1e-9)
        with closing(Session(self, "ipu", optimizer=optimizer, timed=True)) as session:
            session(torch.ones(1))
            return session.executor.cycleCount()


def _by_lists(slots: int, spikes: Tensor, weight: Tensor) -> Tensor:
    margins = torch.where(spikes > 0, spikes.detach(), torch.finfo(torch.float32).min)
    return sparse.product(sparse.make_lists(spikes, margins, slots), weight)


def _timings() -> Iterator[str]:
    """Lines for a report: each custom op beside the form that it is meant to beat."""
    yield f"One update of {WIDTH} neurons for {STEPS} steps at batch {BATCH}, measured:"
    current, weight = torch.rand(STEPS, BATCH, WIDTH), torch.randn(WIDTH, WIDTH)
    with backend("reference"):
        unfused = _Timed(LIF(0.9), current).cycles()
    yield f"LIF, the paper's op at each step: {unfused:,} cycles"
    fused = _Timed(LIF(0.9), current).cycles()
    yield f"LIF, the fused op: {fused:,} cycles, {fused / unfused:.2f} times the paper's"
    dense = _Timed(nn.functional.linear, current, weight).cycles()
    yield f"Dense product: {dense:,} cycles"
    for density in (0.01, 0.05):
        slots = max(1, round(density * WIDTH))
        spikes = (current >= current.topk(slots).values[:, :, -1:]).float()
        found = _Timed(functools.partial(_by_lists, slots), spikes, weight).cycles()
        model = modelled_cycles(density, WIDTH, WIDTH, STEPS * BATCH)
        yield (
            f"Sparse product at {density:.0%}: {found:,} cycles, {found / dense:.2f} times dense "
            f"(modelled: {model.sparse:,} and {model.sparse / model.dense:.2f})"
        )


@contextmanager
def _reported(name: str, rows: list[Row]) -> Iterator[None]:
    """Run one part of the check. An error becomes a row."""
    try:
        with seeded(0), torch.enable_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore", TrainingWarning)
            warnings.filterwarnings("ignore", "snnkit is using ordinary torch operations")
            yield
    except Exception as error:  # whatever it is, it belongs in the report
        rows.append(Row(name, False, f"{type(error).__name__}: {error}"))


def check(device: str | None = None) -> Report:
    """Compare spikes, gradients and training on an IPU with the reference loop's, and time them.

    `device` is "ipu" or "ipu-model"; by default, hardware if there is any. This compiles four
    small programs, and on hardware five more to time the ops. A part that fails does not stop the
    others.

    >>> if sk.ipu.available("ipu-model"):
    ...     report = check()
    """
    chosen = device or ("ipu" if machine.available() else "ipu-model")
    machine.require(chosen)
    setup = {
        "snnkit": f"{metadata.version('snnkit')} ({ops.library_path().parent.name})",
        "poptorch": str(machine.sdk_version()),
        "torch": torch.__version__,
        "python": f"{platform.python_version()} on {platform.platform()}",
        "device": "the simulator, on the CPU" if machine.simulated(chosen) else "IPU hardware",
    }
    rows: list[Row] = []
    ops.usable.cache_clear()  # the cause of an earlier failure may have been mended
    with _reported("build and load the ops", rows):
        ctypes.cdll.LoadLibrary(str(ops.build()))
        rows.append(Row("build and load the ops", True))
    for precision in _TOLERANCE:
        with _reported(f"ops in {precision}", rows):
            rows += _compare(chosen, cases.of_ops(), precision)
    with _reported("other layers", rows):
        rows += _compare(chosen, cases.of_other_layers(), "float32")
    with _reported("training", rows):
        rows.append(_train(chosen))

    timings: list[str] = []
    if not rows[0].passed:
        timings.append("Without the ops, the other rows test the torch operations in their place.")
    elif machine.simulated(chosen):
        timings.append("Nothing is timed, since the simulator's speed says nothing about an IPU's.")
    else:
        with _reported("timing", rows):
            timings += _timings()
    for cache in (ops.usable, ops.warn_once):  # the user has not seen the warnings given here
        cache.cache_clear()
    return Report(setup, tuple(rows), tuple(timings))
