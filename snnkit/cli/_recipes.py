"""The network that `snnkit train` builds from its flags and the data."""

from __future__ import annotations

from typing import Any, Callable, Collection, Dict

from torch import nn

import snnkit as sk
from snnkit import _checks
from snnkit.datasets import Data, Recordings

Flags = Dict[str, Any]  # the options of `snnkit train`, by name

NETWORKS: dict[str, Callable[..., sk.Sequential]] = {"dsnn": sk.models.dsnn, "csnn": sk.models.csnn}
NEURONS = ("lif", "cuba", "recurrent")
SURROGATES = {
    "fast-sigmoid": sk.surrogate.FastSigmoid,
    "atan": sk.surrogate.ATan,
    "sigmoid": sk.surrogate.Sigmoid,
    "triangle": sk.surrogate.Triangle,
    "boxcar": sk.surrogate.Boxcar,
    "exponential": sk.surrogate.Exponential,
    "straight-through": sk.surrogate.StraightThrough,
}
_READ_OUT_BETA = 0.9


def build(flags: Flags, data: Data) -> sk.Sequential:
    """One of the paper's networks, with its scaling measured on the training split."""
    if data.regression and flags["population"] != 1:
        raise ValueError("--population is for classes. Leave it out with --regression.")
    net = NETWORKS[_choice(flags, "network", NETWORKS)](
        input_shape=data.train.sample_shape[1 if data.temporal else 0 :],
        classes=data.classes,
        population=flags["population"],
        neuron=_neuron(flags),
        scaling=_scaling(data) if flags["encode"] == "direct" else None,
        seed=flags["seed"],
    )
    return _for_regression(net, data) if data.regression else net


def with_lists(net: Any, flags: Flags) -> nn.Module:
    """`net` as --capacity and --shard ask for it."""
    capacity = flags["capacity"]
    if capacity is None and flags["shard"]:
        raise ValueError("--shard sends spike lists, so it needs their length: try --capacity 0.2.")
    if capacity is not None:
        is_number = capacity > 1 and capacity.is_integer()
        net = sk.sparse.convert(net, capacity=int(capacity) if is_number else capacity)
    return sk.sparse.Sharded(net) if flags["shard"] else net


def _choice(flags: Flags, name: str, choices: Collection[str]) -> str:
    return _checks.one_of(f"--{name}", flags[name].lower().replace("_", "-"), choices)


def _neuron(flags: Flags) -> nn.Module:
    gradient = SURROGATES[_choice(flags, "surrogate", SURROGATES)]()
    kind, beta = _choice(flags, "neuron", NEURONS), flags["beta"]
    if kind == "cuba":
        return sk.CubaLIF(0.5, beta, surrogate=gradient)
    if kind == "recurrent":
        return sk.LIF(beta, surrogate=gradient, recurrent=0.0, learn="recurrent")
    return sk.LIF(beta, surrogate=gradient)


def _scaling(data: Data) -> sk.Standardize:
    scaling = sk.Standardize.from_data(data.train)
    if isinstance(data.train, Recordings):  # not shifted: empty bins stay 0, and cost nothing
        return sk.Standardize(0.0, (scaling.std**2 + scaling.mean**2).mean().sqrt())
    return scaling


def _for_regression(net: sk.Sequential, data: Data) -> sk.Sequential:
    """End in a leaky integrator, and a layer that maps its membrane to the targets' range."""
    *layers, _ = net
    nn.init.zeros_(layers[-1].bias)  # type: ignore[arg-type]
    targets = sk.Standardize.from_data(data.train.labels)
    gain = targets.std * (1 - _READ_OUT_BETA)
    unscale = sk.Standardize(-targets.mean / gain, 1 / gain)
    return sk.Sequential(*layers, sk.LI(_READ_OUT_BETA), unscale, input_shape=net.input_shape)
