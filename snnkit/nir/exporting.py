"""Turn a network into a NIR graph, exactly or not at all.

NIR's neurons run in continuous time, and one forward Euler step of dt is one step of ours:

    tau dv/dt = -v + r x    becomes    v[t] = (1 - dt / tau) v[t-1] + (r dt / tau) x[t]

so a decay beta is tau = dt / (1 - beta), with r = 1 / (1 - beta) to leave the input unscaled.
"""

from __future__ import annotations

import io
import os
from typing import Any, Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from snnkit import _checks, _files
from snnkit.datasets.common import check_size
from snnkit.network import Delay, DelayedLinear, Residual, Standardize
from snnkit.network.quantized import Quantized
from snnkit.neurons import LI, LIF, CubaLIF, Recurrent
from snnkit.nir import common
from snnkit.nir.common import Node, Shape, Unsupported, array, package, shape_after

_NEURONS = (LIF, CubaLIF, LI)
_SYNAPSES = (nn.Linear, nn.Conv1d, nn.Conv2d)


class _Builder:
    """A graph that grows at its end, one layer at a time."""

    def __init__(self, shape: Shape, dt: float) -> None:
        self.nir, self.shape, self.dt, self.end = package(), shape, dt, "input"
        self.nodes: dict[str, Node] = {"input": self.nir.Input(np.array(shape))}
        self.edges: list[tuple[str, str]] = []

    def add(self, name: str, node: Node, feeds: str | None = None) -> str:
        """Attach a node at the end, and return its name. It may instead feed an earlier one."""
        # A file lists nodes by name, and some importers need them in the order that they run.
        name = f"layer{len(self.nodes):03}_{name}"
        self.nodes[name] = node
        self.edges.append((self.end, name))
        if feeds is None:
            self.end = name
        else:
            self.edges.append((name, feeds))
        return name

    def finish(self, *also_into_output: str) -> Node:
        nodes = {**self.nodes, "output": self.nir.Output(np.array(self.shape))}
        last_edges = [(end, "output") for end in (self.end, *also_into_output)]
        return self.nir.NIRGraph(nodes, self.edges + last_edges)

    def add_layer(self, layer: Any, path: str) -> None:
        with common.errors_in(layer, path, " to NIR"):
            kind = common.checked_kind(layer)
            name = kind.__name__.lower()
            if kind in common.CONTAINERS:
                for inner_path, child in common.children(layer, path):
                    self.add_layer(child, inner_path)
            elif kind in _NEURONS and getattr(layer, "recurrent", None) is None:
                self.add_neuron(layer, name)
            elif kind in _NEURONS:  # a graph of its own, as snnTorch's importer miswires bare loops
                inner = _Builder(self.shape, self.dt)
                inner.add_neuron(layer, name)
                self.add(name, inner.finish())
            elif kind is Residual:
                self.add(name, self._residual(layer, path))
            elif kind in _NODES:
                after = shape_after(layer, self.shape)
                self.add(name, _with_bits(_NODES[kind](self, layer), layer))
                self.shape = after
            elif kind not in common.IDENTITY_IN_EVAL:
                raise Unsupported(_why_not(layer))

    def add_neuron(self, neuron: Any, name: str) -> None:
        chain = [self.add(name + end, node) for end, node in self._neuron_nodes(neuron).items()]
        if not isinstance(neuron, LI) and neuron.reset == "subtract":
            reset = self.nir.Scale(-self._per_neuron(neuron.threshold))
            self.add(f"{name}_reset", reset, feeds=chain[-2])
        if getattr(neuron, "recurrent", None) is not None:
            self.add(f"{name}_recurrent", self._feedback(neuron.recurrent), feeds=chain[0])

    def _neuron_nodes(self, neuron: Any) -> dict[str, Node]:
        """The chain of nodes from a neuron's input to its output, by the ends of their names."""
        nir, beta = self.nir, self._per_neuron(neuron.beta)
        if isinstance(neuron, LI):
            return {"": self._integrator(beta)}
        nodes, threshold = {}, self._per_neuron(neuron.threshold)
        if isinstance(neuron, CubaLIF):
            nodes["_current"] = self._integrator(self._per_neuron(neuron.alpha))
        if neuron.reset != "zero":
            return {**nodes, "_membrane": self._integrator(beta), "": nir.Threshold(threshold)}
        current, lif = nodes.get("_current"), self._integrator(beta, threshold)
        if isinstance(current, nir.LI) and isinstance(lif, nir.LIF):
            node = nir.CubaLIF(current.tau, lif.tau, lif.r, lif.v_leak, threshold, w_in=current.r)
            node.metadata = {"decay": beta, "current_decay": current.metadata["decay"]}
            return {"": node}
        return {**nodes, "": lif}

    def _integrator(self, decay: np.ndarray, *threshold: np.ndarray) -> Node:
        """LI or I; with a threshold, LIF or IF. The decay is kept too, since tau has rounded it."""
        if (decay == 1).all():
            return (self.nir.IF if threshold else self.nir.I)(decay / self.dt, *threshold)
        if (decay == 1).any():
            raise Unsupported("only some of its decays are 1, but a NIR node leaks or does not.")
        kind = self.nir.LIF if threshold else self.nir.LI
        node = kind(self.dt / (1 - decay), 1 / (1 - decay), 0 * decay, *threshold)
        node.metadata = {"decay": decay}
        return node

    def _per_neuron(self, values: Tensor) -> np.ndarray:
        """One value, or one per channel, as NIR wants it: float64, for every neuron."""
        count, channels = values.numel(), self.shape[0]
        if count not in (1, channels):
            raise Unsupported(f"it has {count} values of a setting, but {channels} channels.")
        along = array(values).astype(np.float64).reshape(-1, *[1] * (len(self.shape) - 1))
        return np.broadcast_to(along, self.shape).copy()

    def _feedback(self, recurrent: Tensor | nn.Module) -> Node:
        if isinstance(recurrent, Tensor):
            # Importers know a diagonal matrix as a self-weight; few of them know Scale.
            weights, flat = self._per_neuron(recurrent), len(self.shape) == 1
            return self.nir.Linear(np.diag(weights)) if flat else self.nir.Scale(weights)
        if common.checked_kind(recurrent) not in _SYNAPSES:
            raise Unsupported(f"its recurrent {type(recurrent).__name__} is no Linear or Conv.")
        after = shape_after(recurrent, self.shape)
        if after != self.shape:
            raise Unsupported(f"its recurrent layer turns {list(self.shape)} into {list(after)}.")
        return _with_bits(self.synapse(recurrent), recurrent)

    def _residual(self, layer: Residual, path: str) -> Node:
        if layer.shortcut is not None:
            raise Unsupported("its shortcut has layers, which only .c, .js and .onnx files take.")
        inner = _Builder(self.shape, self.dt)
        for inner_path, child in common.children(layer, path):
            inner.add_layer(child, inner_path)
        if inner.shape != self.shape or inner.end == "input":
            raise Unsupported("it needs at least one layer, and an output of its input's shape.")
        return inner.finish("input")

    def synapse(self, layer: Any) -> Node:
        weight, bias = array(layer.weight), None if layer.bias is None else array(layer.bias)
        if len(self.shape) != weight.ndim - 1:
            raise Unsupported(f"NIR cannot apply it to {list(self.shape)}. Flatten that first.")
        if isinstance(layer, nn.Linear):
            return self._product(weight, bias)
        if layer.padding_mode != "zeros" or layer.groups != 1 or len(set(layer.kernel_size)) > 1:
            raise Unsupported("NIR's shapes need square kernels, one group and zero padding.")
        return self._product(weight, bias, (layer.stride, layer.padding, layer.dilation))

    def _product(self, weight: np.ndarray, bias: Any, geometry: Sequence[Any] = (1, 0, 1)) -> Node:
        """The linear layer or convolution that has weights of this shape."""
        if weight.ndim == 2:
            return self.nir.Linear(weight) if bias is None else self.nir.Affine(weight, bias)
        kind, settings = self.nir.Conv2d, [self.shape[1:], weight, *geometry]
        if weight.ndim == 3:
            kind, settings = self.nir.Conv1d, [s[0] if type(s) is tuple else s for s in settings]
        return kind(*settings, 1, np.zeros(len(weight), weight.dtype) if bias is None else bias)

    def scaling(self, layer: Any) -> Node:
        """A diagonal product. Its metadata lets `load` restore the layer, and so its rounding."""
        channels, *others = self.shape
        if len(others) > 2:
            raise Unsupported(f"NIR cannot shift the channels of the shape {list(self.shape)}.")
        check_size(8 * channels**2, f"{type(layer).__name__}, as a diagonal matrix,")
        scale, shift = common.scale_and_shift(layer, channels)
        node = self._product(np.diag(scale).reshape(channels, -1, *[1] * len(others)), shift)
        state = {name: array(value.reshape(-1)) for name, value in layer.state_dict().items()}
        node.metadata = {"layer": type(layer).__name__, "eps": getattr(layer, "eps", 0.0), **state}
        return node

    def flatten(self, layer: nn.Flatten) -> Node:
        """NIR does not count the batch axis."""
        axes = (axis % (len(self.shape) + 1) - 1 for axis in (layer.start_dim, layer.end_dim))
        return self.nir.Flatten(np.array(self.shape), *axes)

    def pooling(self, layer: nn.AvgPool2d) -> Node:
        sizes = [np.full(2, size) for size in (layer.kernel_size, layer.stride, layer.padding)]
        if len(self.shape) != 3 or layer.ceil_mode or layer.divisor_override not in (None, 1):
            raise Unsupported("NIR pools [channels, height, width], with no ceil_mode or divisor.")
        if layer.divisor_override == 1:
            return self.nir.SumPool2d(*sizes)
        if sizes[2].any() and not layer.count_include_pad:
            raise Unsupported("NIR cannot leave the padding out of an average.")
        return self.nir.AvgPool2d(*sizes)

    def delay(self, layer: Delay) -> Node:
        return self.nir.Delay(self.dt * self._per_neuron(layer.lags))

    def delay_lines(self, layer: DelayedLinear) -> Node:
        """NIR delays no synapses. So copy each input for every lag, and weigh one of the copies."""
        lines, lags, inputs = _Builder(self.shape, self.dt), layer.longest + 1, layer.inputs
        check_size(8 * inputs * lags * (inputs + layer.outputs), "DelayedLinear, as delay lines,")
        taps = array((layer.weight[..., None] * F.one_hot(layer.lags, lags)).flatten(1))
        lines.add("copies", self.nir.Linear(np.eye(inputs, dtype=taps.dtype).repeat(lags, 0)))
        lines.add("delay", self.nir.Delay(self.dt * np.tile(np.arange(lags), inputs)))
        lines.add("taps", self._product(taps, None if layer.bias is None else array(layer.bias)))
        lines.shape = (layer.outputs,)
        return lines.finish()


# How each kind of layer that is one node becomes it.
_NODES: dict[type, Callable[[_Builder, Any], Node]] = {
    **dict.fromkeys(_SYNAPSES, _Builder.synapse),
    **dict.fromkeys((Standardize, nn.BatchNorm1d, nn.BatchNorm2d), _Builder.scaling),
    nn.Flatten: _Builder.flatten,
    nn.AvgPool2d: _Builder.pooling,
    Delay: _Builder.delay,
    DelayedLinear: _Builder.delay_lines,
}


def _with_bits(node: Node, layer: nn.Module) -> Node:
    """NIR's weights are floats. Those of a quantised layer say how to make integers of them."""
    if isinstance(layer, Quantized):
        node.metadata = {"bits": layer.bits, "scale": layer.scale.item()}
    return node


def _why_not(layer: nn.Module) -> str:
    if "MaxPool" in type(layer).__name__:
        return (
            "NIR has no max pooling. Train with nn.AvgPool2d or a strided convolution instead, as "
            'in models.csnn(pooling="average").'
        )
    known = ", ".join(kind.__name__ for kind in (*_NEURONS, Residual, *_NODES))
    what = f"Recurrent({type(layer.neuron).__name__})" if isinstance(layer, Recurrent) else "it"
    return (
        f"NIR has no node for {what}. In a Sequential, these are exported: {known}. "
        "For other neurons, snnkit.export writes C, JavaScript and ONNX."
    )


def export(
    net: nn.Module,
    path: str | os.PathLike[str] | None = None,
    *,
    input_shape: Sequence[int] | None = None,
    dt: float = 1e-4,
) -> Node:
    """Return `net`, as it runs in evaluation mode, as a `nir.NIRGraph`, and write it to `path`.

    A layer that NIR cannot express exactly is refused by name, and nothing is written.

    Args:
        input_shape: the shape of one sample at one step, if the network does not state it.
        dt: the seconds that one step stands for. snnTorch's importer assumes the default.

    >>> net = sk.Sequential(nn.Linear(4, 2), sk.LIF(beta=0.9, reset="zero"))
    >>> list(export(net, "net.nir").nodes)
    ['input', 'layer001_linear', 'layer002_lif', 'output']
    """
    if not isinstance(net, nn.Module):
        raise TypeError(f"Expected a network first, got {type(net).__name__}.")
    builder = _Builder(common.input_shape_of(net, input_shape), _checks.positive("dt", dt))
    builder.add_layer(net, "")
    graph = builder.finish()
    decays = [m.beta for m in net.modules() if isinstance(m, _NEURONS)]
    double = any(values.dtype == torch.float64 for values in (*net.parameters(), *decays))
    graph.metadata = {"dt": builder.dt, "dtype": "float64" if double else "float32"}
    if path is not None:
        content = io.BytesIO()  # HDF5 crashes the process if a write to a real file fails
        package().write(content, graph)
        with _files.replacing(path) as draft:
            draft.write_bytes(content.getbuffer())
    return graph
