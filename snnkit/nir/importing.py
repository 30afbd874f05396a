"""Turn a NIR graph into a network, exactly or not at all."""

from __future__ import annotations

import inspect
import os
from pathlib import Path
from typing import ContextManager

import numpy as np
import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.datasets import hdf5
from snnkit.datasets.common import quoted
from snnkit.network import Residual, Sequential, as_shape
from snnkit.nir import layers
from snnkit.nir.common import Node, Shape, Unsupported, package, prefix_errors, shape_after

_INTEGRATORS = ("LI", "I")
_FIRING = ("LIF", "IF", "CubaLIF", "Threshold")
# The runs of nodes that make one neuron, longest first.
_NEURONS = (
    (_INTEGRATORS, _INTEGRATORS, ("Threshold",)),
    (_INTEGRATORS, ("LIF", "IF", "Threshold")),
    (("CubaLI",), ("Threshold",)),
    ((*_INTEGRATORS, "CubaLI", "LIF", "IF", "CubaLIF"),),
)
_CHAINS_ONLY = "snnkit imports chains of layers, in which a neuron may feed only itself back."


class _Reader:
    """Follows one graph from its input to its output. `shape` is that of the signal so far."""

    def __init__(
        self, graph: Node, shape: Shape | None, dt: float | None, dtype: torch.dtype, path: str = ""
    ) -> None:
        self.nodes, self._dt, self.dtype, self.path = graph.nodes, dt, dtype, path
        self.edges = list(dict.fromkeys(map(tuple, graph.edges)))
        inputs, outputs = (
            [n for n in self.nodes if self.kind(n) == k] for k in ("Input", "Output")
        )
        if len(inputs) != 1 or len(outputs) != 1:
            raise Unsupported(
                f"it has {len(inputs)} inputs and {len(outputs)} outputs, not one each."
            )
        if unknown := {name for edge in self.edges for name in edge} - set(self.nodes):
            raise Unsupported(f"it has edges to {quoted(sorted(unknown))}, but no such nodes.")
        self.input, self.output = inputs[0], outputs[0]
        [sizes] = self.nodes[self.input].input_type.values()
        self.shape = shape or as_shape("the input's shape", np.ravel(sizes).tolist())

    @property
    def dt(self) -> float:
        if self._dt is None:
            raise Unsupported(
                "NIR runs in continuous time, and this graph states no time step. "
                "Pass the one that it was made with: dt=1e-4 for snnTorch."
            )
        return self._dt

    def kind(self, name: str) -> str:
        return type(self.nodes[name]).__name__

    def after(self, name: str) -> list[str]:
        return [target for source, target in self.edges if source == name]

    def before(self, name: str) -> list[str]:
        return [source for source, target in self.edges if target == name]

    def errors_at(self, name: str) -> ContextManager[None]:
        return prefix_errors(f"Cannot import the node {self.path + name!r} ({self.kind(name)})")

    def read(self) -> list[nn.Module]:
        """The graph's layers."""
        residual = (self.input, self.output) in self.edges and len(self.nodes) > 2
        if residual:
            self.edges.remove((self.input, self.output))
        made: list[nn.Module] = []
        visited: set[str] = set()
        start, last = self.shape, self.input
        while last != self.output:
            with self.errors_at(last):
                onward = [name for name in self.after(last) if name not in visited]
                if len(onward) != 1:
                    raise Unsupported(f"it feeds {quoted(onward) or 'nothing'}. {_CHAINS_ONLY}")
            neuron = self._neuron_from(onward[0])
            chain, loops = neuron or (onward, [])
            for source, target in zip([last, *chain], chain):
                with self.errors_at(target):
                    if others := [n for n in self.before(target) if n not in (source, *loops)]:
                        raise Unsupported(f"it is also fed by {quoted(others)}. {_CHAINS_ONLY}")
            last, visited = chain[-1], {*visited, *chain, *loops}
            with self.errors_at(last):
                made += self._neuron(chain, loops) if neuron else self._other(last)
        if stray := sorted(set(self.nodes) - visited - {self.input}):
            raise Unsupported(f"{quoted(stray)} lie off the way from input to output.")
        if residual and self.shape != start:
            raise Unsupported(f"it adds its input, {[*start]}, to its output, {[*self.shape]}.")
        return [Residual(*made)] if residual else layers.joined(made)

    def _other(self, name: str) -> list[nn.Module]:
        """The layers for a node that is no part of a neuron."""
        node, kind = self.nodes[name], self.kind(name)
        if kind in ("Identity", "Output"):
            return []
        if kind == "NIRGraph":
            inner = _Reader(node, self.shape, self._dt, self.dtype, f"{self.path}{name}.")
            made, self.shape = inner.read(), inner.shape
            return made
        if kind == "Scale":
            factor = layers.per_channel(node.scale, self.shape, "scale", positive=True)
            return layers.scaling(factor, self.dtype)
        if kind == "Delay":
            return layers.delay(node, self.shape, self.dt, self.dtype)
        layer = layers.stateless(node, self.shape, self.dtype)
        self.shape = shape_after(layer, self.shape)
        return [layer]

    def _neuron_from(self, first: str) -> tuple[list[str], list[str]] | None:
        """The longest run of nodes from `first` that is one neuron, and those that feed it back."""
        run = [first]
        while len(run) < 3 and len(self.after(run[-1])) == 1:
            run += self.after(run[-1])
        for pattern in _NEURONS:
            chain = run[: len(pattern)]
            fits = all(self.kind(name) in kinds for name, kinds in zip(chain, pattern))
            if len(chain) < len(pattern) or not fits:
                continue
            loops = [
                name
                for name in self.after(chain[-1])
                if self.kind(chain[-1]) in _FIRING
                and self.before(name) == chain[-1:]
                and self.after(name) in [[target] for target in chain]
            ]
            reset = self._reset(chain, loops)
            if all(self.after(name) == [first] or name == reset for name in loops):
                return chain, loops
        return None

    def _reset(self, chain: list[str], loops: list[str]) -> str | None:
        """The one among `loops` that takes the threshold off the membrane after each spike."""
        if self.kind(chain[-1]) != "Threshold" or self.kind(chain[-2]) not in _INTEGRATORS:
            return None
        [membrane] = self._stages(chain[-2])
        for name in loops:
            if self.kind(name) == "Scale" and self.after(name) == [chain[-2]]:
                with self.errors_at(chain[-1]):
                    taken = -layers.per_channel(self.nodes[name].scale, self.shape, "scale")
                    threshold = layers.threshold_of(self.nodes[chain[-1]], self.shape)
                if torch.allclose(taken * membrane.gain, threshold, layers.ROUNDING, atol=0):
                    return name
        return None

    def _stages(self, name: str) -> list[layers.Stage]:
        with self.errors_at(name):
            return layers.stages_of(self.nodes[name], self.shape, self.dt)

    def _neuron(self, chain: list[str], loops: list[str]) -> list[nn.Module]:
        stages = [stage for name in chain for stage in self._stages(name)]
        kind, subtracting = self.kind(chain[-1]), self._reset(chain, loops)
        if kind not in _FIRING:
            return [layer for stage in stages for layer in stage.layers(self.dtype)]
        feedback = [name for name in loops if name != subtracting]
        if len(feedback) > 1:
            raise Unsupported(f"it feeds back through {quoted(feedback)}, not through one node.")
        recurrent = self._feedback(feedback[0]) if feedback else None
        reset = "subtract" if subtracting else "none" if kind == "Threshold" else "zero"
        threshold = layers.threshold_of(self.nodes[chain[-1]], self.shape)
        return layers.neuron(stages, threshold, reset, recurrent, self.dtype)

    def _feedback(self, name: str) -> Tensor | nn.Module:
        """A self-weight or a module."""
        node, kind, shape = self.nodes[name], self.kind(name), self.shape
        with self.errors_at(name):
            if kind == "Scale":
                return layers.per_channel(node.scale, shape, "scale")
            if kind == "Delay":
                raise Unsupported("snnkit's feedback takes one step, and cannot be delayed more.")
            layer = layers.stateless(node, shape, self.dtype)
            if (after := shape_after(layer, shape)) != shape:
                raise Unsupported(f"it feeds {[*after]} back into neurons of shape {[*shape]}.")
            if kind == "Linear" and len(shape) == 1:
                diagonal = np.diag(node.weight)
                if np.count_nonzero(diagonal) == np.count_nonzero(node.weight):
                    return layers.per_channel(diagonal, shape, "weight")
            return layer


def _network(graph: Node, dt: float | None) -> Sequential:
    dt = graph.metadata.get("dt") if dt is None else dt
    stated = {"float32": torch.float32, "float64": torch.float64}
    dtype = stated.get(graph.metadata.get("dtype"), torch.get_default_dtype())
    with prefix_errors("Cannot import the graph"), seeded(0):
        reader = _Reader(graph, None, None if dt is None else _checks.positive("dt", dt), dtype)
        shape = reader.shape
        return Sequential(*reader.read(), input_shape=shape).eval()


def load(source: Node | str | os.PathLike[str], *, dt: float | None = None) -> Sequential:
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
