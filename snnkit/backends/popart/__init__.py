"""The neuron under PopTorch: one custom op for the whole sequence (`ops/ipu/sequence.cpp`)."""

from __future__ import annotations

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends import dynamics
from snnkit.backends.kernel import Layer
from snnkit.backends.popart import code, ops
from snnkit.backends.reference import Steppable
from snnkit.backends.tracer import Step
from snnkit.functional import spike, surrogate


def unsupported(neuron: Steppable, step: Step, x: Tensor, may_compile: bool) -> str | None:
    """Why the op cannot run this step, or None. The loop is then unrolled."""
    return "the IPU's op has no recurrent synapse" if step.feedback else None


def run(step: Step, layer: Layer, record: bool) -> list[Tensor | None]:
    """Put the op into PopTorch's graph. Gives each field over time, or only the output."""
    graph, x = layer.graph, layer.x
    shown = list(range(graph.fields)) if record else [graph.output]
    hidden = sorted(graph.history(True).difference(shown))
    attributes, constants = code.assemble(graph, layer.numbers)

    first = torch.zeros_like(x[0])
    given = [first if v is None else v.expand(first.shape) for v in (*layer.state, *layer.settings)]
    inputs = [x.flatten(1), torch.stack(given).flatten(1)]
    inputs.append(torch.tensor(constants, dtype=torch.float32).to(x.device))
    # The fields share one output, since PopART would drop the gradient if one of several had none.
    sequences = ops.call(
        "Sequence",
        inputs,
        shapes=[(len(group), layer.steps, first.numel()) for group in (shown, hidden) if group],
        dtype=torch.float32,
        steps=[int(layer.steps)],
        fields=[graph.fields],
        stored=shown + hidden,
        shown=[len(shown)],
        reads_x=[int(graph.backward_reads_input)],
        **attributes,
    )[0]
    found = dict(zip(shown, sequences.reshape(len(shown), layer.steps, *first.shape).unbind()))
    return [found.get(field) for field in range(graph.fields)]


def _spike(chosen: surrogate.Surrogate, v: Tensor) -> Tensor | None:
    """The paper's spike op (`ops/ipu/spike.cpp`), while PopTorch traces."""
    if not _checks.on_ipu():
        return None
    if type(chosen) not in dynamics.SURROGATES:
        ops.warn_once("A custom surrogate has no C++ form; the built-in ones but Exponential do.")
    elif ops.usable():
        kind, k = dynamics.surrogate_code(chosen)
        return ops.call("Spike", [v], [v.shape], v.dtype, surrogate=kind, parameter=float(k))[0]
    return None


spike.overrides.append(_spike)
