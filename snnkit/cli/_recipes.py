"""The network that `snnkit train` builds from its flags and the data."""

from __future__ import annotations

import math
from typing import Any, Callable, Collection, Dict

from torch import nn

import snnkit as sk
from snnkit import _checks
from snnkit.datasets import Data, Recordings
from snnkit.functional.population import READOUTS

Flags = Dict[str, Any]  # the options of `snnkit train`, by name

NETWORKS: dict[str, Callable[..., sk.Sequential]] = {
    "dsnn": sk.models.dsnn,
    "csnn": sk.models.csnn,
    "rsnn": sk.models.rsnn,
}
# Each takes a layer's width, --beta, and the surrogate if one was named.
NEURONS: dict[str, Callable[..., nn.Module]] = {
    "lif": lambda n, beta, **rest: sk.LIF(beta, **rest),
    "cuba": lambda n, beta, **rest: sk.CubaLIF(0.5, beta, **rest),
    "recurrent": lambda n, beta, **rest: sk.LIF(beta, recurrent=0.0, learn="recurrent", **rest),
    "adlif": lambda n, beta, **rest: sk.AdLIF(n, **rest),
    "alif": lambda n, beta, **rest: sk.ALIF(beta, 0.98, 0.1, **rest),
    "izhikevich": lambda n, beta, **rest: sk.Izhikevich(**rest),
    "resonator": lambda n, beta, **rest: sk.Resonator(n, beta=beta, **rest),
}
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

# The recipe of --network rsnn. docs/sequences.md has what it reaches.
_RSNN = {"neuron": "adlif", "lr": None, "clip": 1.5}
_ONE_LABEL = {"readout": "softmax_sum", "dropout": 0.15, "tau": 5.0, "lr": 0.01}
_EACH_STEP = {"readout": "each_step", "dropout": 0.0, "tau": 3.0, "lr": 0.025}
_LEAST_UPDATES = 700


def for_network(flags: Flags, given: Collection[str]) -> Flags:
    """`flags`, with the network's own defaults for those that were not `given`."""
    if _choice(flags, "network", NETWORKS) == "rsnn":
        flags = {**flags, **{name: value for name, value in _RSNN.items() if name not in given}}
    elif unused := [name for name in ("dropout", "tau") if name in given]:
        raise ValueError(f"--{unused[0]} is for --network rsnn. Add that, or leave it out.")
    neuron = _choice(flags, "neuron", NEURONS)
    if "beta" in given and neuron in ("adlif", "izhikevich"):
        raise ValueError(f"{neuron} has no --beta. Leave it out, or pass --neuron lif.")
    if flags["readout"] is not None:
        _checks.one_of("--readout", flags["readout"].lower().replace("-", "_"), READOUTS)
    _widths(flags)
    rule(flags)
    keeps_own = "surrogate" not in given and neuron in ("adlif", "izhikevich")
    return {**flags, "surrogate": None} if keeps_own else flags


def for_data(flags: Flags, data: Data) -> Flags:
    """`flags`, with the defaults of an rsnn that depend on the data."""
    flags = {**flags, "readout": flags["readout"] and flags["readout"].lower().replace("-", "_")}
    if _choice(flags, "network", NETWORKS) != "rsnn":
        return flags
    samples, each_step = len(data.train), data.train.labels.dim() > 1 + data.regression
    batch_size = flags["batch_size"] or (8 if each_step else min(32, max(8, samples // 16)))
    epochs = max(60 if each_step else 15, _LEAST_UPDATES // math.ceil(samples / batch_size))
    recipe: Flags = {"batch_size": batch_size, "epochs": epochs}
    recipe.update(_EACH_STEP if each_step else _ONE_LABEL)
    if data.regression:
        del recipe["readout"]
    return {**flags, **{name: value for name, value in recipe.items() if flags[name] is None}}


def build(flags: Flags, data: Data) -> sk.Sequential:
    """The network, with its scaling measured on the training split."""
    if data.regression and flags["population"] != 1:
        raise ValueError("--population is for classes. Leave it out with --regression.")
    shape = {"widths": _widths(flags), "dropout": flags["dropout"], "tau": flags["tau"]}
    net = NETWORKS[_choice(flags, "network", NETWORKS)](
        input_shape=data.train.sample_shape[1 if data.temporal else 0 :],
        classes=data.classes,
        population=flags["population"],
        neuron=_neuron(flags),
        scaling=_scaling(data) if flags["encode"] == "direct" else None,
        seed=flags["seed"],
        **{name: value for name, value in shape.items() if value is not None},
    )
    if flags["readout"] == "first_spike":  # outputs that fire at once could not be told apart
        synapse = [layer for layer in net if isinstance(layer, nn.Linear)][-1]
        for weight in synapse.parameters():
            weight.detach().mul_(0.2)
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


def rule(flags: Flags) -> str | sk.rules.Truncated:
    """The learning rule that --rule and --window name."""
    name, window = _choice(flags, "rule", ("bptt", "eprop", "truncated")), flags["window"]
    if (name == "truncated") != (window is not None):
        raise ValueError(
            "--rule truncated and --window go together, as in --rule truncated --window 50; got "
            f"--rule {name} with {'no' if window is None else 'a'} --window."
        )
    return name if window is None else sk.rules.Truncated(window)


def _choice(flags: Flags, name: str, choices: Collection[str]) -> str:
    return _checks.one_of(f"--{name}", flags[name].lower().replace("_", "-"), choices)


def _widths(flags: Flags) -> list[int] | None:
    if flags["widths"] is None:
        return None
    sizes = flags["widths"].split(",")
    if not all(size.strip().isdecimal() and int(size) for size in sizes):
        raise ValueError(
            "--widths must be whole numbers from 1, joined by commas, such as 128,128; got "
            f"{flags['widths']!r}."
        )
    return [int(size) for size in sizes]


def _neuron(flags: Flags) -> Callable[[int], nn.Module] | None:
    kinds = _choice(flags, "network", NETWORKS), _choice(flags, "neuron", NEURONS)
    if kinds == ("rsnn", "adlif") and flags["surrogate"] is None:
        return None  # the model's own
    make, options = NEURONS[_choice(flags, "neuron", NEURONS)], {}
    if flags["surrogate"] is not None:
        options["surrogate"] = SURROGATES[_choice(flags, "surrogate", SURROGATES)]()
    return lambda width: make(width, flags["beta"], **options)


def _scaling(data: Data) -> sk.Standardize:
    scaling = sk.Standardize.from_data(data.train)
    if isinstance(data.train, Recordings):  # not shifted: empty bins stay 0, and cost nothing
        return sk.Standardize(0.0, (scaling.std**2 + scaling.mean**2).mean().sqrt())
    return scaling


def _for_regression(net: sk.Sequential, data: Data) -> sk.Sequential:
    """End in a leaky integrator, and a layer that maps its membrane to the targets' range."""
    layers = list(net)
    while not isinstance(layers[-1], nn.Linear):
        del layers[-1]
    nn.init.zeros_(layers[-1].bias)
    targets = sk.Standardize.from_data(data.train.labels)
    gain = targets.std * (1 - _READ_OUT_BETA)
    unscale = sk.Standardize(-targets.mean / gain, 1 / gain)
    return sk.Sequential(*layers, sk.LI(_READ_OUT_BETA), unscale, input_shape=net.input_shape)
