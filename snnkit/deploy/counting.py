"""Count what an event-driven chip would do, by watching one run on the reference loop.

Every matrix product and convolution is done once more, with 1 in place of each value that is not
zero. The sum of that result is the number of times that an input met a weight. So borders, strides,
groups, delays, recurrence and a user's own layers need no rules of their own.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from contextlib import ExitStack
from typing import Any, Callable, Collection, Sequence

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from snnkit import _checks
from snnkit._random import seeded
from snnkit.backends import backend
from snnkit.checkpoint.networks import trained_with, without_wrappers
from snnkit.deploy.report import Cost, Energy
from snnkit.network import DelayedLinear, Sequential, SpikeList
from snnkit.network.delay import Delaying
from snnkit.network.quantized import Quantized
from snnkit.neurons import Neuron, Recurrent, Setting, Temporal, stateful_in
from snnkit.training.task import in_mode, unwrapped

# By the name of torch's function: which of its tensor arguments are multiplied.
_PRODUCTS = {
    **{f"conv{kind}{n}d": (0, 1) for kind in ("", "_transpose") for n in (1, 2, 3)},
    **dict.fromkeys(("linear", "matmul", "__matmul__", "mm", "bmm", "mv", "einsum"), (0, 1)),
    **dict.fromkeys(("addmm", "baddbmm"), (1, 2)),
}


def cost(
    net: nn.Module,
    x: Tensor,
    steps: int | None = None,
    *,
    energy: Energy | None = None,
    static: bool | None = None,
) -> Cost:
    """The operations, memory and modelled energy of `net(x, steps)`, as a mean over the samples.

    An input of -1 or 1 costs an addition for each weight that it meets, and a real value a
    multiply-accumulate. A zero, as input or weight, costs nothing. On an input that is held for
    `steps`, the layers before the first neuron or delay work once. The network runs in evaluation
    mode, and is left as it was.

    Args:
        energy: the price of each operation; by default, `Energy()`.
        static: whether a sample is one picture, which the `ordinary` network would read once, and
            not a sequence. By default it is if `steps` is given, or was in training.

    >>> net = sk.Sequential(nn.Linear(4, 3), sk.LIF(0.9))
    >>> found = cost(net, torch.eye(4).reshape(4, 1, 4))  # four steps, each with one spike
    >>> found.accumulates, found.multiply_accumulates, found.updates
    (12.0, 0.0, 12.0)
    """
    trained, net = trained_with(net), without_wrappers(unwrapped(net))
    if not hasattr(x, "__array__"):
        raise TypeError(
            f"x must be a tensor of inputs without their labels, got {type(x).__name__}. Take "
            "some from a data set with data.test[:100][0]."
        )
    x, energy = _checks.tensor("x", x), Energy() if energy is None else energy
    if not isinstance(energy, Energy):
        raise TypeError(f"energy must be an Energy, such as Energy(update=0); got {energy!r}.")
    if x.dim() < 2 or not x.numel():
        raise ValueError(
            "cost needs at least one sample, as [time, batch, ...] or as [batch, ...] with steps=; "
            f"got the shape {list(x.shape)}."
        )
    _checks.finite("x", x)
    length, samples = x.shape[:2] if steps is None else (steps, len(x))
    runner = net if isinstance(net, Temporal) else Sequential(net)
    meter = _Meter(net, None if steps is None else (steps, samples))
    with in_mode(net, training=False), seeded(0, x.device), backend("reference"):
        meter.measure(runner, x, steps)

    static = bool(steps or trained.get("steps")) if static is None else static
    layers, ordinary, notes = {}, {}, []
    for path, stored in _stored(net, meter.counts).items():
        layer, counts = net.get_submodule(path), meter.counts[path]
        work = [counts[name] / samples for name in ("accumulates", "multiplies", "updates")]
        size, bits = math.ceil(sum(stored.values()) / 8), meter.bits.get(path)
        if size or any(work) or bits:
            layers[path] = _priced(layer, work, size, bits, energy)
        if bits:
            dense = counts["dense"] / samples / (length if static else 1)
            ordinary[path] = _priced(layer, (0.0, dense, 0.0), size, bits, energy)
        elif not isinstance(layer, Delaying) and any(weights.dim() > 1 for weights in stored):
            notes.append(f"Not counted: the work of {type(layer).__name__} {path!r}.")
    if steps and trained.get("encode", "direct") != "direct":
        notes.append(
            f"This is for a held input, but the network was trained on a {trained['encode']} code. "
            "For that, pass the encoded sequence and no steps."
        )
    run = {"samples": samples, "steps": length, "notes": tuple(notes)}
    return _total(layers, energy, ordinary=_total(ordinary, energy), **run)


def _priced(
    layer: nn.Module, work: Sequence[float], size: int, bits: int | None, energy: Energy
) -> Cost:
    adds, macs, updates = work
    joules = adds * energy.accumulate + macs * energy.multiply_accumulate + updates * energy.update
    joules += (adds + macs) * (bits or 0) * energy.weight_bit
    return Cost(adds, macs, updates, size, joules, energy, _checks.kind_of(layer).__name__, bits)


def _total(layers: dict[str, Cost], energy: Energy, **more: Any) -> Cost:
    names = ("accumulates", "multiply_accumulates", "updates", "weight_bytes", "joules")
    sums: Any = {name: sum(getattr(row, name) for row in layers.values()) for name in names}
    return Cost(**sums, energy=energy, layers=layers, **more)


def _stored(net: nn.Module, called: Collection[str]) -> dict[str, dict[Tensor, int]]:
    """For each layer that was called, its weights, biases and delays, with the bits of each.

    A tensor belongs to the innermost such layer, and one that is shared, to the first.
    """
    stored: dict[str, dict[Tensor, int]] = {path: {} for path in called}
    for name, tensor in (*net.named_parameters(), *net.named_buffers()):
        path, _, attribute = name.rpartition(".")
        layer, bits = net.get_submodule(path), 8 * tensor.element_size()
        if isinstance(layer, Setting):
            if (layer.name, attribute) != ("recurrent", "initial"):
                continue
            bits = 8 * layer.value().element_size()
        elif not isinstance(tensor, nn.Parameter):
            continue
        if isinstance(layer, Quantized) and attribute == "unrounded":
            bits = layer.bits
        if isinstance(layer, Delaying) and attribute == "delay":
            bits = layer.longest.bit_length()
        while path and path not in called:
            path = path.rpartition(".")[0]
        stored[path][tensor] = bits * tensor.numel()
    return stored


class _Meter(TorchFunctionMode):
    """Adds each product and each neuron's step to the `counts` of the layer that is running."""

    def __init__(self, net: nn.Module, held: tuple[int, int] | None) -> None:
        super().__init__()
        self.counts: dict[str, dict[str, float]] = {"": defaultdict(float)}
        self.bits: dict[str, int] = {}  # of the weights, for each layer that has used any
        self._net, self._running = net, [("", net)]
        self._held = held  # (steps, batch), until the input has reached a layer with a state
        self._stateful = {id(layer) for _, layer in stateful_in(net)}
        self._own = {id(tensor) for tensor in (*net.parameters(), *net.buffers())}

    def measure(self, runner: nn.Module, x: Tensor, steps: int | None) -> None:
        """Run once, with each layer's methods wrapped so that the meter knows which is running."""
        with ExitStack() as undo:
            for path, layer in self._net.named_modules():
                names = ("forward", "update") if isinstance(layer, Neuron) else ("forward",)
                for name in () if "parametrizations" in path.split(".") else names:
                    if name in vars(layer):
                        undo.callback(vars(layer).update, {name: vars(layer)[name]})
                    vars(layer)[name] = self._watched(path, layer, name)
                    undo.callback(vars(layer).pop, name)
            with self:
                runner(x) if steps is None else runner(x, steps=steps)

    def _watched(self, path: str, layer: nn.Module, name: str) -> Callable[..., Any]:
        method = getattr(layer, name)

        @functools.wraps(method)
        def watched(*args: Any, **kwargs: Any) -> Any:
            self.counts.setdefault(path, defaultdict(float))
            self._held = None if id(layer) in self._stateful else self._held
            self._running.append((path, layer))
            result = method(*args, **kwargs)
            if name == "update" and not isinstance(layer, (Recurrent, SpikeList)):
                self._count_update(layer, *args, **kwargs)
            self._running.pop()
            return result

        return watched

    def _count_update(self, neuron: Any, x: Tensor, state: Any) -> None:
        self.counts[self._running[-1][0]]["updates"] += x.numel()
        self_weight = neuron._setting("recurrent")
        if self_weight is not None and hasattr(state, "spikes"):
            self._count(torch.mul, state.spikes, self_weight.along_channels(x))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        factors = _PRODUCTS.get(getattr(func, "__name__", ""))
        if factors is None:
            return result
        given = {**dict(enumerate(args)), **kwargs}
        places = [place for place, value in given.items() if isinstance(value, Tensor)]
        if func.__name__ == "einsum" and len(places) != 2:
            return result
        pair = [places[n] for n in factors]
        constant = [id(given[n]) in self._own or id(given[n]._base) in self._own for n in pair]
        pair = pair[::-1] if constant[0] else pair  # the input, and then the weight

        def product(*values: Tensor) -> Tensor:
            no_bias = {n: torch.zeros_like(given[n]).float() for n in places if n not in pair}
            new = {**given, **no_bias, **dict(zip(pair, values))}
            return func(*(new[n] for n in range(len(args))), **{n: new[n] for n in kwargs})

        if not all(constant):
            self._count(product, *(given[n].to_dense() for n in pair))
        return result

    def _count(self, product: Callable[..., Tensor], x: Tensor, weight: Tensor) -> None:
        def meetings(*masks: Tensor) -> int:
            return int(product(*(mask.float() for mask in masks)).round().cpu().double().sum())

        path, layer = self._running[-1]
        active, counts = x != 0, self.counts[path]
        kind = "accumulates" if torch.equal(x.abs(), active.to(x.dtype)) else "multiplies"
        counts[kind] += meetings(active, weight != 0) / self._repeats(x)
        taps = layer.longest + 1 if isinstance(layer, DelayedLinear) else 1  # one is a synapse
        counts["dense"] += meetings(torch.ones_like(x), torch.ones_like(weight)) / taps
        self.bits[path] = layer.bits if isinstance(layer, Quantized) else 8 * weight.element_size()

    def _repeats(self, x: Tensor) -> int:
        """The number of steps, if `x` is the same at each because the input is held; or else 1."""
        if self._held is None:
            return 1
        steps, batch = self._held
        if x.shape[:2] != (steps, batch) and len(x) != steps * batch:
            return 1
        each = x.reshape(steps, -1)
        return steps if bool((each == each[0]).all()) else 1
