"""Compare the IPU with the reference loop on the CPU."""

from __future__ import annotations

import copy
import ctypes
import functools
import platform
import warnings
from contextlib import closing, contextmanager
from importlib import metadata
from typing import Callable, Iterator, NamedTuple, cast

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.backends import backend
from snnkit.backends.popart import ops
from snnkit.functional import surrogate
from snnkit.ipu import machine, timing
from snnkit.ipu.report import Report, Row
from snnkit.ipu.session import Session
from snnkit.ipu.settings import options
from snnkit.network import Sequential, SpikeList
from snnkit.neurons import LI, LIF, CubaLIF, Neuron, Temporal
from snnkit.neurons.adlif import AdLIF
from snnkit.training import TrainingWarning, fit

_SHAPE = (5, 3, 4)  # steps, batch, features
# Errors, as a share of the largest gradient, that rounding can explain.
_TOLERANCE = {torch.float32: 1e-4, torch.float16: 4e-3}
_GAUSSIAN = surrogate.Custom(lambda v: torch.exp(-v * v))


class _Level(NamedTuple):
    value: Tensor


class _EveryFunction(Neuron):
    """A printed step calls the IPU's own versions of these, which no built-in neuron needs."""

    def initial_state(self, x: Tensor) -> _Level:
        return _Level(torch.zeros_like(x))

    def update(self, x: Tensor, state: _Level) -> tuple[Tensor, _Level]:
        value = state.value.tanh() + x.sin() * x.cos() - (-x.abs()).exp() + x.floor() / 8
        value = value + (2 + x * x).log().sqrt() + x.sigmoid()
        return value, _Level(value)


class _Case(nn.Module):
    """A layer or a surrogate with its own input, a parameter so that it gets a gradient."""

    weights: Tensor

    def __init__(
        self, layer: Callable[..., Tensor], dtype: torch.dtype = torch.float32, mode: str = "call"
    ) -> None:
        super().__init__()
        self.layer, self.dtype, self.mode = layer, dtype, mode
        # Eighths add up exactly, so some membranes land on the threshold, and must not fire.
        self.x = nn.Parameter(torch.randint(-4, 14, _SHAPE) / 8)
        self.register_buffer("weights", torch.randint(-8, 9, _SHAPE) / 8)

    def forward(self, one: Tensor) -> tuple[Tensor, Tensor]:
        x, layer = (self.x * one).to(self.dtype), self.layer
        if self.mode == "chunks":
            assert isinstance(layer, Temporal)
            head = layer.run(x[:2])
            tail = layer.run(x[2:], head.state)
            output = torch.cat([head.output, tail.output])
            extra = (tail.fields["membrane"] - tail.fields["current"] / 2).sum()
        else:
            output = layer(x[0], steps=len(x)) if self.mode == "held" else layer(x)
            extra = one.sum()
        return output.float(), (output.float() * self.weights).sum() + extra


class _ListedSynapse(nn.Module):
    """A spike list and a linear layer, whose weights are eighths too."""

    def __init__(self, listed: SpikeList, dtype: torch.dtype) -> None:
        super().__init__()
        synapse = nn.Linear(_SHAPE[-1], _SHAPE[-1], bias=False)
        synapse.weight.data = torch.randint(-8, 9, synapse.weight.shape) / 8
        self.net = Sequential(listed, synapse.to(dtype))

    def forward(self, x: Tensor) -> Tensor:
        if not _checks.on_ipu():  # old versions of torch have no float16 products on a CPU
            listed, synapse = self.net
            return listed(x).float() @ cast(Tensor, synapse.weight).float().t()
        return self.net(x)


class _AllCases(nn.ModuleList):
    """Cases in one program: that saves compiling, and shows if PopART confuses similar ops."""

    def forward(self, one: Tensor) -> tuple[Tensor, Tensor]:
        outputs, losses = zip(*(case(one) for case in self))
        loss = ops.sdk().identity_loss(torch.stack(losses), reduction="sum")
        return torch.stack(outputs), loss


def _op_cases(dtype: torch.dtype) -> dict[str, _Case]:
    case = functools.partial(_Case, dtype=dtype)
    curves = [*(kind() for kind in surrogate.BUILT_IN), surrogate.FastSigmoid(25)]
    cases = {f"spike, {curve}": case(curve) for curve in curves}
    cases["spike, Custom"] = case(_GAUSSIAN)
    for reset in ("subtract", "zero", "none"):
        cases[f"LIF, reset {reset}"] = case(LIF(0.5, reset=reset))
        neuron = CubaLIF(
            0.6,
            [0.5, 0.7, 0.8, 0.9],
            threshold=0.93,
            recurrent=-0.2,
            reset=reset,
            detach_reset=False,
            surrogate=surrogate.ATan(),
            learn=("alpha", "beta", "threshold", "recurrent"),
        )
        cases[f"CubaLIF, learned, in chunks, reset {reset}"] = case(neuron, mode="chunks")
    cases["LIF, held input"] = case(LIF(0.75), mode="held")
    cases["LI"] = case(LI(0.5))
    cases["AdLIF"] = case(AdLIF(_SHAPE[-1]))
    cases["every function that a step may call"] = case(_EveryFunction())
    for capacity, share, name in [
        (1, 0.9, "overflowing"),
        (3, 0.5, "partly full"),
        (4, None, "full"),
    ]:
        listed = SpikeList(LIF(0.5), capacity=capacity, gradient_threshold=share)
        cases[f"sparse codelets, {name}"] = case(_ListedSynapse(listed, dtype))
    return {f"{name}, {str(dtype).replace('torch.', '')}": case for name, case in cases.items()}


def _other_cases() -> dict[str, _Case]:
    width = _SHAPE[-1]
    listed = SpikeList(LIF(0.9), capacity=2)
    return {
        "recurrent nn.Linear": _Case(LIF(0.9, recurrent=nn.Linear(width, width))),
        "custom surrogate": _Case(LIF(0.5, surrogate=_GAUSSIAN)),
        "spike lists": _Case(Sequential(nn.Linear(width, width), listed, nn.Linear(width, width))),
    }


def _error(got: Tensor, expected: Tensor) -> float:
    """The largest difference, as a share of the largest expected value."""
    got, expected = got.float(), expected.float()
    return float((got - expected).detach().abs().max() / expected.abs().max().clamp(min=1e-30))


def _compare(device: str, cases: dict[str, _Case]) -> Iterator[Row]:
    """One step of SGD at rate 1 moves each parameter by its gradient, which reveals it."""
    reference, one = _AllCases(cases.values()), torch.ones(1)
    model = copy.deepcopy(reference)
    optimizer = ops.sdk().optim.SGD(model.parameters(), lr=1.0)
    with closing(Session(model, device, seed=0, optimizer=optimizer)) as session:
        outputs, _ = session(one)
        session.download()

    for (name, case), moved, output in zip(cases.items(), model, outputs):
        with backend("reference"):
            expected, loss = case(one)
        before = list(case.parameters())
        found = [old - new for old, new in zip(before, moved.parameters())]
        wanted = torch.autograd.grad(loss, before)
        error = float(torch.tensor([_error(a, b) for a, b in zip(found, wanted)]).max())
        tolerance = _TOLERANCE[case.dtype]
        wrong = int((~torch.isclose(output, expected, rtol=tolerance, atol=tolerance)).sum())
        detail = f"{wrong} of {output.numel()} outputs differ; gradient error {error:.0e}"
        yield Row(name, wrong == 0 and error <= tolerance, detail)


def _train(device: str) -> Iterator[Row]:
    """Two epochs, each with a partial batch. A flipped spike moves the result a little."""
    start = Sequential(nn.Linear(16, 32), LIF(0.9), nn.Linear(32, 4), LIF(0.9, threshold=0.3))
    data = (2 * torch.randn(40, 16), torch.arange(40) % 4)
    losses, changes = [], []
    for where in (device, "cpu"):
        net = copy.deepcopy(start)
        with backend("reference") if where == "cpu" else options(iterations=3, replicas=1):
            history = fit(
                net,
                data,
                steps=5,
                epochs=2,
                batch_size=16,
                schedule="constant",
                device=where,
                progress=False,
            )
        losses.append(torch.tensor(history.loss))
        vector = nn.utils.parameters_to_vector
        changes.append((vector(net.parameters()) - vector(start.parameters())).detach())
    loss_error = _error(*losses)
    weight_error = float((changes[0] - changes[1]).norm() / changes[1].norm())
    detail = f"loss error {loss_error:.0e}; error of the weights' change {weight_error:.0e}"
    passed = loss_error <= 0.01 and weight_error <= 0.05
    yield Row(f"{len(losses[0])} steps of AdamW", passed, detail)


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
        rows.append(Row("build and load the ops", True, ""))
    problem = not rows[0].passed

    for name, part in {
        "ops in float32": lambda: _compare(chosen, _op_cases(torch.float32)),
        "ops in float16": lambda: _compare(chosen, _op_cases(torch.float16)),
        "other layers": lambda: _compare(chosen, _other_cases()),
        "training": lambda: _train(chosen),
    }.items():
        with _reported(name, rows):
            rows += part()

    timings: list[str] = []
    if machine.simulated(chosen):
        timings.append("Nothing is timed, since the simulator's speed says nothing about an IPU's.")
    elif not problem:
        with _reported("timing", rows):
            timings += timing.timings()
    ops.warn_once.cache_clear()  # the user has not seen the warnings that were given here
    return Report(setup, tuple(rows), tuple(timings))
