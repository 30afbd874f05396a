"""Call the operator `snnkit::sequence` while `torch.compile` or `torch.export` traces.

Neither can see through ctypes, and both would unroll the reference loop. The operator takes the
step's graph as text, so an exported program needs no neuron. `neurons/operator.py` defines it.
"""

from __future__ import annotations

import functools
import json
import operator
import sys
import types
import weakref
from typing import Any

import torch
from torch import Tensor

from snnkit.backends import tracer
from snnkit.backends.graph import INPUTS, Graph, Program
from snnkit.backends.kernel import Layer, by_field
from snnkit.backends.operation import Tensors
from snnkit.backends.reference import Steppable
from snnkit.backends.source import CPP
from snnkit.backends.tracer import Step, Traced

AVAILABLE = hasattr(torch.library, "custom_op")  # from torch 2.4


def describe(neuron: Steppable, x: Tensor) -> Step | str:
    """The step of `neuron` on the stand-in `x`, with its text, or why there is none."""
    if not AVAILABLE or torch._C._are_functorch_transforms_active():
        return "the operator needs torch 2.4, and no vmap or other transform"
    if "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export():
        return "ONNX has only torch's own operators"
    if not torch.compiler.is_dynamo_compiling():
        step = tracer.trace(neuron, x)
        return step if isinstance(step, str) else step._replace(text=as_text(step))
    _introduce(neuron)
    features = " ".join([str(operator.index(size)) for size in x.shape[2:]])
    name = f"{id(neuron)} {'float64' if x.dtype == torch.float64 else 'float32'} {x.device}"
    found = getattr(_TRACES, f"{name} any {features}")
    if isinstance(found, str):
        found = getattr(_TRACES, f"{name} {operator.index(x.shape[1])} {features}")
    return found if isinstance(found, str) else found[0].replayed()._replace(text=found[1])


def run(step: Step, layer: Layer, record: bool) -> Tensors:
    """The whole sequence as one node of torch's graph: each field, or only the output."""
    state = [value for value in layer.state if value is not None]
    weight, bias = step.feedback[1:] if step.feedback is not None else (None, None)
    found = torch.ops.snnkit.sequence(
        layer.x, state, list(layer.settings), weight, bias, step.text, layer.steps, record
    )
    return by_field(step.graph, found)


def as_text(step: Step) -> str:
    """All of a step but its tensors."""
    (nodes, results), *sizes = step.graph.arguments
    field = None if step.feedback is None else step.feedback.field
    return json.dumps([nodes, results, sizes, step.numbers, field])


@functools.lru_cache(maxsize=256)
def from_text(text: str) -> tuple[Graph, tuple[float, ...], int | None]:
    """The graph, its numbers, and the field that is fed back.

    The text may come from a file and its graph is compiled, so only numbers and known names pass.
    """
    try:
        listed, results, sizes, numbers, field = json.loads(text)
        output, settings, count, sequences = map(operator.index, sizes)
        inputs = {"x": 1, "before": len(results), "setting": settings, "number": count}
        nodes: list[tuple[Any, ...]] = []
        for name, *rest in listed:
            if name == "literal":
                nodes.append((name, float(*rest)))
            elif name in INPUTS:
                nodes.append((name, range(inputs[name]).index(*rest)))
            else:
                known = [*CPP, "given"].index(name)
                nodes.append(([*CPP, "given"][known], *map(range(len(nodes)).index, rest)))
        if output not in range(len(results)) or not 0 <= sequences <= settings:
            raise ValueError
        program = Program(tuple(nodes), tuple(map(range(len(nodes)).index, results)))
        graph = tracer.interned(program, output, settings, count, sequences)
        return graph, tuple(float(numbers[k]) for k in range(count)), field
    except (ValueError, TypeError, LookupError):
        raise ValueError(
            "This program holds a neuron that snnkit cannot read. If a newer snnkit exported it, "
            "upgrade; otherwise export it again."
        ) from None


# `torch.compile` checks its assumptions before every call, and cannot know a trace's. But it does
# read again each attribute of a module that it has used. So a trace is an attribute of this module,
# whose name says which neuron and input are meant. Reading it makes sure that it is still true.
_TRACES = types.ModuleType("snnkit_traces")
_neurons: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


def _introduce(neuron: Steppable) -> None:
    _neurons[str(id(neuron))] = neuron
    if "__getattr__" not in vars(_TRACES):  # compiled code calls it, and must not compile it too
        vars(_TRACES)["__getattr__"] = torch.compiler.disable(_trace_named)


def _trace_named(name: str) -> tuple[Traced, str] | str:
    if name.partition(" ")[0] not in _neurons:
        raise AttributeError(name)
    key, dtype, device, batch, *features = name.split()
    neuron, entry = _neurons[key], (name, torch.is_inference_mode_enabled())
    traced, found = neuron._kept.get(entry, (None, None))
    if traced is None or not traced.holds():
        like = {"dtype": getattr(torch, dtype), "device": device}
        sizes = (2, 3) if batch == "any" else (int(batch),)
        each = [Traced(neuron, torch.zeros(1, n, *map(int, features), **like)) for n in sizes]
        traced, steps = each[0], [it.found for it in each]
        if isinstance(steps[0], str):
            found = steps[0]
        elif not traced.can_replay:
            found = "its settings are computed in a way that cannot be repeated"
        elif any(tracer.summary(step) != tracer.summary(steps[0]) for step in steps):
            found = "it depends on the size of the batch"
        else:
            found = traced, as_text(steps[0])
        neuron._kept[entry] = traced, found
    return found


# This is `torch.compiler.assume_constant_result`, without its slow import.
_introduce._dynamo_marked_constant = True  # type: ignore[attr-defined]
