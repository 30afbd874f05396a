"""Compare a kernel with the reference loop, before it is trusted."""

from __future__ import annotations

import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Hashable

import torch
from torch import Tensor

from snnkit.backends import kernel, reference, tracer
from snnkit.backends.operation import Tensors
from snnkit.backends.reference import Result
from snnkit.backends.snapshot import undone
from snnkit.backends.tracer import Step
from snnkit.functional.surrogate import BUILT_IN

Run = Callable[[Step, kernel.Layer, bool], Tensors]

_STEPS = 6
_LAUNCHES = [(False, True), (False, False), (True, True), (True, False)]  # (held, record)
_TOLERANCE = {torch.float32: 1e-3, torch.float64: 1e-6}

verdicts: dict[Hashable, str | None] = {}
warned: set[str] = set()
failures: dict[Hashable, str] = {}  # by back end and device, if a built-in neuron has failed


def disagreement(neuron: Any, step: Step, x: Tensor, run: Run, kernel_key: Hashable) -> str | None:
    """Why `run` must not stand for this neuron, or None. It is tried once, and a failure warns.

    Without a neuron, as in an exported program, torch runs the graph for comparison.
    """
    method = getattr(getattr(neuron, "update", None), "__code__", None)
    key = step.graph, method, kernel_key, x.dtype, x.device, step.feedback is None
    if key not in verdicts:
        # Triton compiles anew for a held input, and for keeping only the output.
        launches = _LAUNCHES if kernel_key == "Triton" else _LAUNCHES[:1]
        try:
            # A new thread is free of the caller's no_grad, autocast, checkpointing and the like.
            with ThreadPoolExecutor(1) as thread:
                agrees = thread.submit(_agrees, neuron, step, x, run, launches).result()
            verdicts[key] = None if agrees else "its kernels disagree with the reference loop"
        except Exception as error:  # whatever a compiler or a driver may raise
            last_line = str(error).strip().rpartition("\n")[2]
            verdicts[key] = f"its kernels failed ({type(error).__name__}: {last_line})"
    reason = verdicts[key]
    if reason is None:
        return None
    if type(getattr(neuron, "surrogate", None)) in BUILT_IN and reference.is_built_in(neuron):
        failures[kernel_key, x.device] = reason
    name = "A neuron" if neuron is None else type(neuron).__name__
    message = (
        f"{name} runs on the reference loop on {x.device}, which is right but "
        f"slower: {reason}. `snnkit doctor` says what is installed."
    )
    if message not in warned:
        warned.add(message)
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return reason


def _agrees(neuron: Any, given: Step, like: Tensor, run: Run, launches: Any) -> bool:
    """Whether a short run on inputs of many sizes gives every field and gradient."""
    generator = torch.Generator().manual_seed(0)

    def draw(*shape: int) -> Tensor:
        return torch.randn(shape, dtype=like.dtype, device="cpu", generator=generator).to(like)

    per_sample = any(s.dim() == like.dim() - 1 and len(s) > 1 for s in given.settings)
    batch = like.shape[1] if per_sample else max(2, 64 // max(like.shape[2:].numel(), 1))
    shape = (_STEPS, batch, *like.shape[2:])
    x = ((0.5 + draw(*shape)) * draw(*shape[1:]).exp()).requires_grad_()
    step = given if neuron is None else tracer.trace(neuron, x)
    if isinstance(step, str) or step.graph is not given.graph:  # it depends on the batch's size
        x = x[:, torch.arange(like.shape[1]) % batch].detach().requires_grad_()
        step = tracer.trace(neuron, x)
    if isinstance(step, str):
        return False
    parameters = [] if neuron is None else neuron.parameters()
    sources = [x, *(p for p in parameters if p.requires_grad and not p.is_inference())]
    exact = not any(node[0] in _INEXACT for node in step.graph.forward.nodes) and not step.feedback

    for held, record in launches:
        right, found = _both_ways(neuron, step, x[:1] if held else x, run, record)
        grad_outputs = [draw(*x.shape) for _ in right]
        for sequences in (right, found):
            loss = sum((s * g).sum() for s, g in zip(sequences, grad_outputs))
            gradients: Tensors = [None] * len(sources)
            if isinstance(loss, Tensor) and loss.requires_grad:
                gradients = torch.autograd.grad(loss, sources, allow_unused=True, retain_graph=True)
            sequences += [
                torch.zeros_like(s) if g is None else g for s, g in zip(sources, gradients)
            ]
        for n, (ours, theirs) in enumerate(zip(found, right)):
            if not _close(
                ours, theirs, 0 if exact and n < len(grad_outputs) else _TOLERANCE[x.dtype]
            ):
                return False
    return True


def _both_ways(
    neuron: Any, step: Step, x: Tensor, run: Run, record: bool
) -> tuple[list[Any], list[Any]]:
    """The sequences by torch and by the kernel. They get the same draws, and use none up."""
    graph = step.graph
    if neuron is None:
        noise = [torch.ones_like(x[0]).expand(_STEPS, *x.shape[1:]) / 3] * graph.sequences
        settings = [kernel.without_gaps(s.detach(), x) for s in step.settings] + noise
        layer = kernel.Layer(graph, step.numbers, _STEPS, x, [None] * graph.fields, settings)
        found = run(step._replace(feedback=None), layer, record)
        pairs = [pair for pair in zip(layer.interpret(), found) if pair[1] is not None]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    with undone(neuron, x), torch.no_grad():
        state = None if step.rests_at_zero else reference.resting_state(neuron, x[0].detach())
    with undone(neuron, x):
        right = reference.integrate(neuron, x, _STEPS, state, record)
    with undone(neuron, x):
        layer = kernel.Layer.of(neuron, step, x, _STEPS, state)
    return _sequences(right), _sequences(kernel.as_result(step, run(step, layer, record), record))


# These may differ from torch's in the last place. So may a quotient on a GPU.
_INEXACT = {"exp", "log", "tanh", "sigmoid", "sin", "cos", "sqrt", "div", "float32"}


def _sequences(result: Result) -> list[Tensor]:
    return [result.output, *result.fields.values()]


def _close(ours: Tensor, theirs: Tensor, tolerance: float) -> bool:
    """Where the last place may differ, it may flip one spike in a thousand."""
    ours, theirs = ours.detach().cpu().double(), theirs.detach().cpu().double()
    finite = theirs.isfinite()
    ours, theirs = ours[finite], theirs[finite]
    if not len(theirs):
        return True
    wrong = ~((ours - theirs).abs() <= tolerance * (theirs.abs() + theirs.abs().mean() + 1e-3))
    return int(wrong.sum()) <= (len(theirs) // 1000 if tolerance else 0)
