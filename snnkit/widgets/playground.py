"""The playground: a page that trains in the browser, with neurons printed from Python's own."""

from __future__ import annotations

import contextlib
import html
import os
import re
from pathlib import Path
from typing import Any

import torch

from snnkit import exporting
from snnkit.backends import reference, tracer
from snnkit.backends.graph import Graph, Program, pruned
from snnkit.backends.symbols import Recorder
from snnkit.functional import surrogate
from snnkit.network.copying import copy_of
from snnkit.neurons import LIF, CubaLIF, Neuron, adlif, alif, izhikevich, resonator


class Playground:
    """A page on which a small spiking network trains in the browser, with no Python behind it.

    It offers your `neurons` first, and then the built-in ones. It shows in a notebook.

    >>> Playground(sk.LIF(0.5, reset="zero")).save("playground.html")
    """

    def __init__(self, *neurons: Neuron) -> None:
        built_in = [LIF(0.9), CubaLIF(0.5, 0.8), alif.ALIF(0.9, 0.9, 0.3)]
        built_in += [adlif.AdLIF(1, tau_membrane=5.0, tau_adaptation=100.0, a=0.1, b=0.2)]
        built_in += [resonator.Resonator(1, frequency=0.05), izhikevich.Izhikevich(dt=1, gain=3)]
        page = exporting.source.render(
            "playground.html",
            neurons=[_described(neuron) for neuron in (*neurons, *built_in)],
            own=len(neurons),
            surrogates=[[kind.__name__, vars(kind())] for kind in surrogate.BUILT_IN],
            curves=tracer.surrogate_curves(),
        )
        self.html = re.sub(r"(?ms)^import .*?;\n", "", page)  # its modules are now one script

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as one HTML file, which needs no network."""
        exporting.write({Path(path).expanduser(): self.html.encode()})

    def to_html(self) -> str:
        """The page in a frame, for a notebook or another page to show."""
        frame = '<iframe title="Playground" width="100%" height="780" frameborder="0" srcdoc="{}">'
        return frame.format(html.escape(self.html)) + "</iframe>"

    _repr_html_ = to_html


def _described(neuron: Any) -> tuple[dict[str, Any], dict[str, Program]]:
    """What the page needs of a neuron. Each number that can stay a variable gets a slider."""
    if not isinstance(neuron, Neuron):
        raise TypeError(f"Playground takes neurons, such as LIF(0.9); got {neuron!r}.")
    neuron = copy_of(neuron).cpu().double().eval().requires_grad_(False)
    width = max((values.numel() for values in neuron.state_dict().values()), default=1)
    x = torch.ones(1, width, dtype=torch.float64)
    step = tracer.trace(neuron, x[None])
    if isinstance(step, str) or step.feedback or step.graph.sequences:
        reason = step if isinstance(step, str) else "it has a recurrent layer or random numbers"
        raise ValueError(f"The playground cannot run {type(neuron).__name__}: {reason}.")
    names: list[str] = []
    for name in (*getattr(neuron, "settings", ()), *neuron._parameters, *vars(neuron)):
        if isinstance(getattr(neuron, name), (float, torch.Tensor)):
            with contextlib.suppress(Exception):  # it has many values, or `update` needs the value
                _traced(copy_of(neuron), x, [*names, name])
                names.append(name)
    return _traced(neuron, x, names)


def _traced(neuron: Any, x: torch.Tensor, names: list[str]) -> Any:
    """Trace the neuron with symbols for these attributes, which become its first numbers."""
    recorder, sliders = Recorder(x.shape, x.dtype, x.device), []
    facts = {"name": type(neuron).__name__, "gain": float(neuron.typical_input)}
    for k, name in enumerate(names):
        symbol = recorder.symbol(recorder.number(getattr(neuron, name)), x.dtype, shared=True)
        setting, vars(neuron)[name] = neuron._setting(name), symbol
        if setting is not None:
            setting.value = setting.along_channels = lambda *_, symbol=symbol: symbol
        sliders.append([k, name, getattr(setting, "low", None), getattr(setting, "high", None)])
    with torch.enable_grad():
        rest = reference.resting_state(neuron, now := recorder.input("x", 0, x.dtype))
        fields = {name: value for name, value in rest._asdict().items() if value is not None}
        before = {n: recorder.input("before", k, fields[n].dtype) for k, n in enumerate(fields)}
        output, after = reference.checked_update(neuron, now, rest._replace(**before))
        results = [recorder.operand(v).index for v in (*after, output) if v is not None]
        resting = [recorder.operand(v).index for v in fields.values()]
    nodes, sizes = list(recorder.builder.indices), (len(recorder.settings), len(recorder.numbers))
    graph, start = Graph(pruned(nodes, results), len(fields), *sizes), pruned(nodes, resting, False)
    if start.reads("x"):
        raise ValueError(f"The playground cannot run {facts['name']}: initial_state reads x.")
    read = graph.program.reads("number") | start.reads("number")
    facts.update(
        fields=graph.fields,
        sliders=[slider for slider in sliders if slider[0] in read],
        numbers=recorder.numbers,
        settings=[setting.double().flatten().tolist() for setting in recorder.settings],
        surrogates=[nodes[node[2]][1] for node in nodes if node[0] == "slope"],
    )
    backward = pruned(graph.backward.nodes, graph.backward.results[: 1 + graph.fields])
    probe = pruned(nodes, _first_spike(nodes) or [results[-1], None, None], gradients=False)
    return facts, {"rest": start, "forward": graph.forward, "backward": backward, "probe": probe}


def _first_spike(nodes: list[Any]) -> list[Any] | None:
    """The places of a spike's membrane, threshold and surrogate derivative."""
    for kind, *rest in nodes:
        if kind == "given" and len(rest) == 3 and nodes[nodes[rest[0]][-1]] == ("literal", 0):
            v = nodes[rest[1]]
            return [*(v[1:] if v[0] == "sub" else (rest[1], None)), rest[2]]
    return None
