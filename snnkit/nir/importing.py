"""Turn a NIR graph into a network, exactly or not at all."""

from __future__ import annotations

import inspect
import os
from pathlib import Path
from typing import TYPE_CHECKING, ContextManager, NamedTuple

import numpy as np
import torch
from torch import nn

from snnkit import _checks
from snnkit.datasets import hdf5
from snnkit.datasets.common import quoted
from snnkit.network import Residual, Sequential, as_shape
from snnkit.nir import delays, neurons, synapses
from snnkit.nir.common import Shape, Unsupported, package, prefix_errors
from snnkit.nir.neurons import FIRING, INTEGRATORS

if TYPE_CHECKING:
    from nir import NIRGraph

# The runs of nodes that make one neuron, longest first.
_NEURONS = (
    (INTEGRATORS, INTEGRATORS, ("Threshold",)),
    (INTEGRATORS, ("LIF", "IF", "Threshold")),
    (("CubaLI",), ("Threshold",)),
    ((*INTEGRATORS, "CubaLI", "LIF", "IF", "CubaLIF"),),
)
_CHAINS_ONLY = "snnkit imports chains of layers, in which a neuron may feed only itself back."


class _NeuronNodes(NamedTuple):
    chain: list[str]
    loops: dict[str, str]  # each node that takes the spikes back, and the node that it feeds
    reset: str | None  # the one among them that subtracts the threshold


class _GraphReader:
    """Follows one graph from its input to its output."""

    def __init__(
        self, graph: NIRGraph, dt: float | None, dtype: torch.dtype, path: str = ""
    ) -> None:
        self.nodes, self.dt, self.dtype, self.path = graph.nodes, dt, dtype, path
        self.edges = list(dict.fromkeys(map(tuple, graph.edges)))
        self.unvisited = set(self.nodes)
        ends = [[n for n in self.nodes if self.kind(n) == kind] for kind in ("Input", "Output")]
        if len(ends[0]) != 1 or len(ends[1]) != 1:
            raise Unsupported(
                f"it has {len(ends[0])} inputs and {len(ends[1])} outputs, not one each."
            )
        unknown = {name for edge in self.edges for name in edge} - self.unvisited
        if unknown:
            raise Unsupported(f"it has edges to {quoted(sorted(unknown))}, but no such nodes.")
        self.input, self.output = ends[0][0], ends[1][0]
        self.residual = (self.input, self.output) in self.edges and len(self.nodes) > 2
        if self.residual:
            self.edges.remove((self.input, self.output))

    def kind(self, name: str) -> str:
        return type(self.nodes[name]).__name__

    def after(self, name: str) -> list[str]:
        return [target for source, target in self.edges if source == name]

    def before(self, name: str) -> list[str]:
        return [source for source, target in self.edges if target == name]

    def errors_at(self, name: str) -> ContextManager[None]:
        return prefix_errors(f"Cannot import the node {self.path + name!r} ({self.kind(name)})")

    def layers(self, shape: Shape) -> tuple[list[nn.Module], Shape]:
        """The graph's layers, and the shape of their output."""
        layers: list[nn.Module] = []
        loops: dict[str, str] = {}
        start, last = shape, self.input
        self.unvisited.remove(last)
        while last != self.output:
            with self.errors_at(last):
                onward = [name for name in self.after(last) if name not in loops]
                if len(onward) != 1 or onward[0] not in self.unvisited:
                    raise Unsupported(f"it feeds {quoted(onward) or 'nothing'}. {_CHAINS_ONLY}")
            name = onward[0]
            neuron = self._neuron_from(name, shape)
            chain, loops, _ = neuron or _NeuronNodes([name], {}, None)
            for source, target in zip([last, *chain], chain):
                with self.errors_at(target):
                    others = [n for n in self.before(target) if n != source and n not in loops]
                    if others:
                        raise Unsupported(f"it is also fed by {quoted(others)}. {_CHAINS_ONLY}")
            if neuron:
                layers += self._neuron(neuron, shape)
            elif name != self.output:
                with self.errors_at(name):
                    made, shape = self._synapse(name, shape)
                layers += made
            self.unvisited -= {*chain, *loops}
            last = chain[-1]
        if self.unvisited:
            raise Unsupported(
                f"{quoted(sorted(self.unvisited))} lie off the way from input to output."
            )
        if self.residual and shape != start:
            raise Unsupported(f"it adds its input, {list(start)}, to its output, {list(shape)}.")
        return [Residual(*layers)] if self.residual else delays.joined(layers), shape

    def _synapse(self, name: str, shape: Shape) -> tuple[list[nn.Module], Shape]:
        node = self.nodes[name]
        if self.kind(name) == "NIRGraph":
            return _GraphReader(node, self.dt, self.dtype, f"{self.path}{name}.").layers(shape)
        if self.kind(name) == "Scale":
            factor = neurons.per_channel(node.scale, shape, "scale")
            return neurons.scaling(factor, self.dtype), shape
        if self.kind(name) == "Delay":
            return delays.to_layers(node, shape, self._time_step(), self.dtype), shape
        if self.kind(name) == "Identity":
            return [], shape
        layer, shape = synapses.to_layer(node, shape, self.dtype)
        return [layer], shape

    def _neuron_from(self, first: str, shape: Shape) -> _NeuronNodes | None:
        """The longest run of nodes from `first` on that one neuron can stand for."""
        run = [first]
        while len(run) < 3 and len(self.after(run[-1])) == 1:
            run += self.after(run[-1])
        for pattern in _NEURONS:
            chain = run[: len(pattern)]
            fits = all(self.kind(name) in kinds for name, kinds in zip(chain, pattern))
            if len(chain) < len(pattern) or not fits:
                continue
            loops = {
                name: self.after(name)[0]
                for name in self.after(chain[-1])
                if self.kind(chain[-1]) in FIRING
                and self.before(name) == chain[-1:]
                and len(self.after(name)) == 1
                and self.after(name)[0] in chain
            }
            reset = next((n for n in loops if self._is_reset(n, chain, shape)), None)
            if all(target == first or name == reset for name, target in loops.items()):
                return _NeuronNodes(chain, loops, reset)
        return None

    def _is_reset(self, name: str, chain: list[str], shape: Shape) -> bool:
        """Whether the node `name` takes the threshold off the membrane after each spike."""
        [target] = self.after(name)
        into_membrane = [target] == chain[-2:-1] and self.kind(target) in INTEGRATORS
        if not into_membrane or (self.kind(chain[-1]), self.kind(name)) != ("Threshold", "Scale"):
            return False
        [membrane] = self._stages(target, shape)
        with self.errors_at(chain[-1]):
            return neurons.subtracts(self.nodes[name], self.nodes[chain[-1]], membrane, shape)

    def _time_step(self) -> float:
        if self.dt is None:
            raise Unsupported(
                "NIR runs in continuous time, and this graph states no time step. "
                "Pass the one that it was made with: dt=1e-4 for snnTorch."
            )
        return self.dt

    def _stages(self, name: str, shape: Shape) -> list[neurons.Stage]:
        with self.errors_at(name):
            return neurons.stages_of(self.nodes[name], shape, self._time_step())

    def _neuron(self, neuron: _NeuronNodes, shape: Shape) -> list[nn.Module]:
        last = neuron.chain[-1]
        stages = [stage for name in neuron.chain for stage in self._stages(name, shape)]
        reset = "subtract" if neuron.reset else "none" if self.kind(last) == "Threshold" else "zero"
        feedback = [name for name in neuron.loops if name != neuron.reset]
        with self.errors_at(last):
            if len(feedback) > 1:
                raise Unsupported(
                    f"it feeds back through {quoted(feedback)}, not through one node."
                )
            recurrent = self._feedback(feedback[0], shape) if feedback else None
            return neurons.to_layers(stages, self.nodes[last], shape, self.dtype, reset, recurrent)

    def _feedback(self, name: str, shape: Shape) -> torch.Tensor | nn.Module:
        """A self-weight or a module."""
        node = self.nodes[name]
        with self.errors_at(name):
            if self.kind(name) == "Scale":
                return torch.tensor(neurons.per_channel(node.scale, shape, "scale"))
            if self.kind(name) == "Delay":
                raise Unsupported("snnkit's feedback takes one step, and cannot be delayed more.")
            layer, after = synapses.to_layer(node, shape, self.dtype)
            if after != shape:
                raise Unsupported(
                    f"it feeds {list(after)} back into neurons of shape {list(shape)}."
                )
            if self.kind(name) == "Linear" and len(shape) == 1:
                diagonal = np.diag(node.weight)
                if np.count_nonzero(diagonal) == np.count_nonzero(node.weight):
                    return torch.tensor(neurons.per_channel(diagonal, shape, "weight"))
            return layer


def _network(graph: NIRGraph, dt: float | None) -> Sequential:
    dt = graph.metadata.get("dt") if dt is None else dt
    stated = {"float32": torch.float32, "float64": torch.float64}
    dtype = stated.get(graph.metadata.get("dtype"), torch.get_default_dtype())
    with prefix_errors("Cannot import the graph"):
        reader = _GraphReader(graph, None if dt is None else _checks.positive("dt", dt), dtype)
        [sizes] = graph.nodes[reader.input].input_type.values()
        shape = as_shape("the input's shape", np.ravel(sizes).tolist())
        return Sequential(*reader.layers(shape)[0], input_shape=shape).eval()


def load(source: NIRGraph | str | os.PathLike[str], *, dt: float | None = None) -> Sequential:
    """The network for a NIR file or a `nir.NIRGraph`, in evaluation mode.

    A node that snnkit cannot run exactly is refused by name. `dt`, the seconds that one step
    stands for, defaults to the one that `export` recorded; other libraries' graphs need it.

    >>> net = sk.Sequential(nn.Linear(4, 2), sk.LIF(beta=0.9))
    >>> x = torch.rand(25, 8, 4)
    >>> torch.equal(load(sk.nir.export(net))(x), net(x))
    True
    """
    nir = package()
    if isinstance(source, nir.NIRGraph):
        return _network(source, dt)
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"Expected a path or a nir.NIRGraph, got {type(source).__name__}.")
    if "type_check" not in inspect.signature(nir.read).parameters:
        raise ImportError("Reading a file needs nir 1.0.7 or later: python -m pip install -U nir")
    path, dt = Path(source).expanduser(), None if dt is None else _checks.positive("dt", dt)
    with hdf5.opened(path, "a NIR file"):
        graph = nir.read(path, type_check=False)  # shapes are checked as the layers are made
        try:
            return _network(graph, dt)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
