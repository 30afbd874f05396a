"""Count what an event-driven chip would do."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, Collection, Iterator, Sequence

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import seeded
from snnkit.checkpoint.networks import trained_with, without_wrappers
from snnkit.deploy.report import Cost, Energy
from snnkit.deploy.watching import Product, Watcher, layers_in
from snnkit.functional.inputs import network_input
from snnkit.functional.sequences import Steps
from snnkit.network import DelayedLinear
from snnkit.network.delay import Delaying
from snnkit.network.quantized import Quantized
from snnkit.neurons import Neuron
from snnkit.training.task import in_mode, unwrapped

_BATCH = 256  # samples that are run at once
_CACHED = 2**18  # values that fit in the processor's cache


def cost(
    net: nn.Module,
    x: Any,
    steps: int | None = None,
    *,
    energy: Energy | None = None,
    static: bool | None = None,
) -> Cost:
    """The operations, memory and modelled energy of `net(x, steps)`, as a mean over the samples.

    `x` is a batch, a data set or a slice of one, and each sample counts for its own length. An
    input of -1 or 1 costs an addition for each weight that it meets, and any other value a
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
    energy = Energy() if energy is None else energy
    if not isinstance(energy, Energy):
        raise TypeError(f"energy must be an Energy, such as Energy(update=0); got {energy!r}.")
    with seeded(0):
        x, steps, counted = network_input(net, x, steps)
    x = _checks.tensor("x", x)
    if x.dim() < 2 or not x.numel():
        raise ValueError(
            "cost needs at least one sample, as [time, batch, ...] or as [batch, ...] with steps=; "
            f"got the shape {list(x.shape)}."
        )
    static = bool(steps or trained.get("steps")) if static is None else static
    totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    bits: dict[str, int] = {}  # of the weights, for each layer that has used any
    lengths: list[int] = []

    def count(product: Product) -> None:
        path, layer, x, weight = product[:4]
        samples, used, total = x.reshape(-1, *product.sample), weight != 0, totals[path]
        spikes, events = _histograms(samples)
        total["additions"] += product.meetings(spikes, used) / product.repeats
        total["products"] += product.meetings(events - spikes, used) / product.repeats
        taps = layer.longest + 1 if isinstance(layer, DelayedLinear) else 1  # one is a synapse
        dense = product.meetings(torch.full_like(events, len(samples))) / taps
        total["dense"] += dense / lengths[-1] if static else dense
        bits[path] = layer.bits if isinstance(layer, Quantized) else 8 * weight.element_size()

    watcher = Watcher(net, count)
    with in_mode(net, training=False), seeded(0, x.device):
        for batch in _unpadded_batches(x, steps, counted):
            _checks.finite("x", batch)
            lengths += [len(batch)] * batch.shape[1] if steps is None else [steps] * len(batch)
            watcher.run(batch, steps)

    layers, ordinary, notes, samples = {}, {}, [], len(lengths)
    for path, stored in _stored(net, watcher.updates).items():
        layer, total = net.get_submodule(path), totals[path]
        work = [n / samples for n in (total["additions"], total["products"], watcher.updates[path])]
        size = math.ceil(sum(stored.values()) / 8)
        if size or any(work) or path in bits:
            layers[path] = _priced(layer, work, size, bits.get(path), energy)
        if path in bits:
            work = [0.0, total["dense"] / samples, 0.0]
            ordinary[path] = _priced(layer, work, size, bits[path], energy)
        elif not isinstance(layer, Delaying) and any(weights.dim() > 1 for weights in stored):
            notes.append(f"Not counted: the work of {type(layer).__name__} {path!r}.")
    if steps and trained.get("encode", "direct") != "direct":
        notes.append(
            f"This is for a held input, but the network was trained on a {trained['encode']} code. "
            "For that, pass a data set or a slice of one, such as data.test[:100]."
        )
    length = lengths[0] if len(set(lengths)) == 1 else sum(lengths) / samples
    run = {"samples": samples, "steps": length, "notes": tuple(notes)}
    return _total(layers, energy, ordinary=_total(ordinary, energy), **run)


def _histograms(samples: Tensor) -> tuple[Tensor, Tensor]:
    """At each position, the number of samples that have 1 or -1, and the number that have not 0."""
    counts = samples.new_zeros(2, *samples.shape[1:], dtype=torch.long)
    for part in samples.detach().split(1 + _CACHED // counts.numel()):
        size = part.abs()
        masks = size.sign(), size.eq_(1)
        counts += torch.stack([mask.sum(0, dtype=torch.float32) for mask in masks]).long()
    return counts[1], counts[0]


def _unpadded_batches(x: Tensor, steps: int | None, counted: Steps | None) -> Iterator[Tensor]:
    """The samples of `x`, a few of one length at a time."""
    if counted is None:
        yield from x.split(_BATCH, 1 if steps is None else 0)
        return
    for length in counted.lengths.unique().tolist():
        yield from x[:length, counted.lengths == length].split(_BATCH, 1)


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
    seen: set[Tensor] = set()
    for path, layer in layers_in(net):
        # A chip holds the weight in use, however a parametrisation computes it.
        tensors = {name: getattr(layer, name) for name in getattr(layer, "parametrizations", ())}
        tensors.update(layer.named_parameters(recurse=False))
        if isinstance(layer, Neuron) and layer._setting("recurrent") is not None:
            tensors["recurrent"] = layer.recurrent
        while path not in called:
            path = path.rpartition(".")[0]
        for name, tensor in tensors.items():
            bits = 8 * tensor.element_size()
            if isinstance(layer, Quantized) and name.startswith("unrounded"):
                bits = layer.bits
            if isinstance(layer, Delaying) and name == "delay":
                bits = layer.longest.bit_length()
            if tensor not in seen:
                stored[path][tensor] = bits * tensor.numel()
        seen.update(tensors.values())
    return stored
