"""One step of a network on one sample, as a list of six kinds of operation on arrays of floats.

Each kind is a macro of `step.jinja`, for C and JavaScript, and a method in `onnx_model.py`. An
`elementwise` operation is a program of `backends/graph.py` whose inputs are ("x", array).
"""

from __future__ import annotations

import copy
import functools
import math
import re
from collections import namedtuple
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from snnkit.backends import reference, tracer
from snnkit.backends.graph import Builder, Value, pruned
from snnkit.network import Delay, DelayedLinear, Residual, Standardize
from snnkit.network.quantized import Quantized
from snnkit.network.spike_list import SpikeList, ranked_field
from snnkit.neurons import Neuron, Recurrent
from snnkit.neurons.temporal import takes_request
from snnkit.nir import common
from snnkit.nir.common import Shape, Unsupported, array, shape_after

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_POOLING = re.compile(r"(Adaptive)?(Max|Avg)Pool([123])d")


class Array(NamedTuple):
    """A name and a shape, without the batch axis. Its values lie in torch's order."""

    name: str
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)


# Along an axis, output o reads input o * stride + k * dilation - padding, for each k in the kernel.
Axis = namedtuple("Axis", "inputs outputs kernel stride padding dilation")


def identifier(text: str) -> str:
    """`text` as a name in C and JavaScript."""
    name = re.sub(r"[^A-Za-z0-9]", "_", text)
    return name if name[0].isalpha() else f"net_{name}"


class Lowered:
    """The `operations` that take `input` to `output`. At rest, all `states` are zero."""

    def __init__(self, net: nn.Module, shape: Shape) -> None:
        self.operations: list[tuple[str, dict[str, Any]]] = []
        self.states: list[Array] = []
        self.scratch: list[Array] = []
        self.constants: dict[str, np.ndarray] = {}
        self.path = ""  # of the layer in hand
        self.device = next(iter(net.state_dict().values()), torch.empty(0)).device
        self.input = Array("input", shape)
        self.output = self.layer(net, self.input, "")

    def add(self, kind: str, **arguments: Any) -> None:
        self.operations.append((kind, arguments))

    def new(self, role: str, shape: Sequence[int], kept: bool = False) -> Array:
        """An array, named after the present layer. Unless `kept` between steps, it is scratch."""
        name = identifier(f"layer{self.path}_{role}")
        while any(name == a.name for a in self.states + self.scratch):
            name += "_"
        (self.states if kept else self.scratch).append(Array(name, tuple(shape)))
        return Array(name, tuple(shape))

    def constant(self, values: Any, like: Array) -> Array:
        """Values that broadcast over `like`, kept as one, as one for each channel, or in full."""
        full = array(torch.as_tensor(values).float().expand(1, *like.shape)[0])
        channels = full.reshape(len(full), -1)[:, 0].reshape(-1, *[1] * (full.ndim - 1))
        kept = next((v for v in (channels.flat[:1], channels) if (v == full).all()), full)
        name = f"constant{len(self.constants)}"
        self.constants[name] = kept
        return Array(name, kept.shape)

    def map(self, formula: Callable[..., Value], x: Array, *more: Any, into: Any = None) -> Array:
        """`formula` of each element of `x`, and of `more` arrays or constants."""
        builder, into = Builder(), into or self.new("output", x.shape)
        arrays = [a if isinstance(a, Array) else self.constant(a, x) for a in (x, *more)]
        result = formula(*(builder.node("x", a) for a in arrays))
        self.add("elementwise", program=pruned(list(builder.indices), [result.index]), into=[into])
        return into

    def layer(self, layer: Any, x: Array, path: str) -> Array:
        """Add the operations of any layer, and return its output."""
        with common.errors_in(layer, path):
            kind, self.path = common.checked_kind(layer), path
            if any(values.dtype == torch.float64 for values in layer.parameters(False)):
                raise Unsupported("it is in float64, and the file is in float32. Call net.float().")
            if kind in (*common.CONTAINERS, Residual):
                return self.children(layer, x, path)
            if isinstance(layer, Neuron):
                return self.neuron(layer, x)[0]
            if kind in (nn.Flatten, nn.Unflatten, *common.IDENTITY_IN_EVAL):
                return Array(x.name, shape_after(layer, x.shape))
            if kind in common.SCALINGS:
                return self.scaling(layer, x)
            if kind in (nn.Linear, *_CONVOLUTIONS):
                return self.synapse(layer, x)
            if kind in (Delay, DelayedLinear):
                return self.delay(layer, x)
            if kind.__module__ == nn.MaxPool2d.__module__ and _POOLING.fullmatch(kind.__name__):
                return self.pooling(layer, x)
            raise Unsupported(
                "only these are exported, inside a Sequential or Residual: neurons, Linear, "
                "convolutions, pooling, delays, Standardize, BatchNorm, Flatten and Dropout."
            )

    def children(self, layer: Any, x: Array, path: str) -> Array:
        y, residual = x, isinstance(layer, Residual)
        for inner, child in common.children(layer, path):
            if residual and inner.rpartition(".")[2] == "shortcut":
                x = self.layer(child, x, inner)
            else:
                y = self.layer(child, y, inner)
        return self.sum(y, x) if residual else y

    def sum(self, a: Array, b: Array) -> Array:
        if a.shape != b.shape:
            raise Unsupported(f"it adds the shapes {list(a.shape)} and {list(b.shape)}.")
        return self.map(Value.__add__, a, b)

    def scaling(self, layer: Any, x: Array) -> Array:
        each = (-1, *[1] * (len(x.shape) - 1))
        scale, shift = (v.reshape(each) for v in common.scale_and_shift(layer, x.shape[0]))
        if not isinstance(layer, Standardize):
            return self.map(lambda x, scale, shift: x * scale + shift, x, scale, shift)
        mean, std = layer.mean.reshape(each), layer.std.reshape(each)
        return self.map(lambda x, mean, std: (x - mean) / std, x, mean, std)

    def synapse(self, layer: Any, x: Array) -> Array:
        y = self.new("output", shape_after(layer, x.shape))
        if isinstance(layer, nn.Linear):
            self.add("linear", x=x, y=y, **_stored(layer))
            return y
        if layer.padding_mode != "zeros":
            raise Unsupported(f"its padding_mode is {layer.padding_mode!r}, and not 'zeros'.")
        padding = layer._reversed_padding_repeated_twice[-2::-2]  # numbers, even for "same"
        axes = _axes(x, y, len(padding), (layer.kernel_size, layer.stride, padding, layer.dilation))
        self.add("convolution", x=x, y=y, axes=axes, groups=layer.groups, **_stored(layer))
        return y

    def pooling(self, layer: Any, x: Array) -> Array:
        name, y = type(layer).__name__, self.new("pooled", shape_after(layer, x.shape))
        if "Adaptive" in name:
            window, left_over = np.divmod(x.shape[1:], y.shape[1:])
            if left_over.any():
                raise Unsupported(f"{list(y.shape)} does not divide its input, {list(x.shape)}.")
            sizes = window, window, 0, 1
        else:
            sizes = layer.kernel_size, layer.stride, layer.padding, getattr(layer, "dilation", 1)
        axes = _axes(x, y, int(name[-2]), sizes)
        self.add("pooling", x=x, y=y, axes=axes, largest="Max" in name)
        if "Max" in name:
            return y
        # An average of ones shows what torch divides by, whatever its options for the edges.
        starts = [np.arange(a.outputs) * a.stride - a.padding for a in axes]
        inside = [np.minimum(s + a.kernel, a.inputs) - s.clip(0) for s, a in zip(starts, axes)]
        counts = functools.reduce(np.multiply.outer, inside)
        return self.map(Value.__truediv__, y, (counts / array(layer(self.ones(x)))).round())

    def delay(self, layer: Any, x: Array) -> Array:
        """Each input is added to the output of the step at which it will arrive."""
        y, lags = self.new("output", shape_after(layer, x.shape)), array(layer.lags)
        pending = self.new("pending", (int(lags.max()) + 1, y.size), kept=True)
        weights = _stored(layer) if isinstance(layer, DelayedLinear) else {}
        self.add("delay", x=x, y=y, pending=pending, lags=lags, **weights)
        return y

    def ones(self, like: Array) -> Tensor:
        return torch.ones(1, *like.shape, dtype=torch.float32, device=self.device)

    def neuron(self, neuron: Any, x: Array) -> tuple[Array, Array]:
        """A neuron's output, and the field by which a spike list would rank it."""
        if not takes_request(neuron):
            raise Unsupported("it has a hook or its own forward, which a file cannot hold.")
        (neuron, synapse), path = _without_recurrence(neuron), self.path
        if synapse is None:
            return (self.spike_list if type(neuron) is SpikeList else self.traced)(neuron, x)
        last = self.new("last_output", x.shape, kept=True)
        fed_back, self.path = self.layer(synapse, last, f"{path}.recurrent"), path
        output, membrane = self.neuron(neuron, self.sum(x, fed_back))
        return self.map(lambda output: output, output, into=last), membrane

    def traced(self, neuron: Any, x: Array) -> tuple[Array, Array]:
        step = tracer.trace(neuron, self.ones(x)[None])
        if isinstance(step, str):
            shape_after(neuron, x.shape)  # a setting of the wrong size has a better message
            raise Unsupported(f"its update does not compile: {step}.")
        if step.graph.sequences:
            raise Unsupported("it draws random numbers, and a file cannot repeat torch's.")
        names = [name for name, dtype in step.dtypes._asdict().items() if dtype is not None]
        fields = [self.new(name, x.shape, kept=True) for name in names]
        if not step.rests_at_zero:
            self.start_at_rest(neuron, fields)
        if step.graph.output == len(fields):
            fields.append(self.new("output", x.shape))
        if step.feedback:
            (field, *synapse), fed_back = step.feedback, self.new("fed_back", x.shape)
            self.add("linear", x=fields[field], y=fed_back, **_stored(neuron, synapse))
            x = self.sum(x, fed_back)
        settings = [self.constant(setting, x) for setting in step.settings]
        numbers = [self.constant(number, x) for number in step.numbers]
        inputs = {"x": [x], "before": fields, "setting": settings, "number": numbers}
        nodes, results = step.graph.forward
        bound = [("x", inputs[n[0]][n[1]]) if n[0] in inputs else n for n in nodes]
        self.add("elementwise", program=pruned(bound, results), into=fields)
        return fields[step.graph.output], fields[ranked_field(names)]

    def start_at_rest(self, neuron: Neuron, fields: list[Array]) -> None:
        """Replace the zeros that the fields hold before the first step."""
        started = self.new("started", (1,), kept=True)
        rests = [reference.resting_state(neuron, x * self.ones(fields[0])) for x in (0, -0.7)]
        for field, (rest, again) in zip(fields, (r for r in zip(*rests) if r[0] is not None)):
            if not torch.equal(rest, again):
                raise Unsupported("its initial_state is random, or depends on the input's values.")
            self.map(
                lambda now, on, rest: (on > 0).where(now, rest), field, started, rest, into=field
            )
        self.add("elementwise", program=pruned([("literal", 1.0)], [0]), into=[started])

    def spike_list(self, layer: SpikeList, x: Array) -> tuple[Array, Array]:
        """Rank the neurons as `SpikeList` does. Those that cannot be listed are silenced first."""
        spikes, membrane = self.neuron(layer.neuron, x)
        threshold, tiny = layer.threshold_for(self.ones(x)), torch.finfo(torch.float32).tiny

        def margin(z: Value, u: Value, threshold: Value, second: Value) -> Value:
            above = u - threshold
            silent = (u > second).where((above < 0).where(above, 0), -math.inf)
            return (z > 0).where((above > tiny).where(above, tiny), silent)

        margins = self.map(margin, spikes, membrane, threshold, layer.share * threshold)
        spikes = self.map(lambda z, margin: (margin > -math.inf).where(z, 0), spikes, margins)
        y = self.new("listed", x.shape)
        self.add("select", x=spikes, y=y, margins=margins, slots=layer.slots(self.ones(x)[None]))
        return y, membrane


def _stored(owner: Any, numbers: Any = None) -> dict[str, Any]:
    """A synapse's numbers. If `owner` has them quantised, they are whole multiples of `scale`."""
    weight, bias = numbers or (owner.weight, owner.bias)
    found = {"weight": array(weight), "scale": None, "bias": None if bias is None else array(bias)}
    for layer in owner.modules():
        if isinstance(layer, Quantized) and torch.equal(layer.integers * layer.scale, weight):
            found.update(weight=array(layer.integers), scale=array(layer.scale))
    return found


def _axes(x: Array, y: Array, count: int, sizes: Sequence[Any]) -> list[Axis]:
    if len(x.shape) != count + 1:
        raise Unsupported(f"it needs channels and {count} more axes, and gets {list(x.shape)}.")
    each = [np.broadcast_to(size, count).tolist() for size in sizes]
    return list(map(Axis, x.shape[1:], y.shape[1:], *each))


def _without_recurrence(neuron: Any) -> tuple[Any, nn.Module | None]:
    """A neuron apart from the module that feeds its output back, so that it may be any synapse."""
    if type(neuron) is Recurrent:
        return neuron.neuron, neuron.synapse
    synapse = getattr(neuron, "recurrent", None)
    if not (isinstance(synapse, nn.Module) and reference.is_built_in(neuron)):
        return neuron, None
    neuron = copy.deepcopy(neuron, {id(synapse): synapse})
    neuron.recurrent = None
    return neuron, synapse
