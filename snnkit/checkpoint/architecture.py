"""A network's layers and options as plain values, and the network that such values describe."""

from __future__ import annotations

import dataclasses
import inspect
from collections import ChainMap, OrderedDict
from typing import Any, Dict, Iterator, Mapping

import torch
from torch import Tensor, nn
from torch.nn.utils import prune

from snnkit._checks import kind_of
from snnkit.checkpoint import torch_layers
from snnkit.functional import surrogate
from snnkit.network import PerStep, Residual, Sequential, Sharded, SpikeList, Standardize
from snnkit.neurons import Bounded, Recurrent, Setting
from snnkit.neurons.built_in import KINDS, BuiltIn, other_options

Node = Dict[str, Any]

OWN = "own"  # the type of a module that only its author's code can build
_FEEDBACK = "settings.recurrent"
_CONTAINERS = {"Sequential": Sequential, "Residual": Residual, "nn.Sequential": nn.Sequential}
_WRAPPERS = {"PerStep": PerStep, "Recurrent": Recurrent, "SpikeList": SpikeList}
# Each type of layer that `build` can make, by its name in a file.
TYPES: Mapping[str, Any] = ChainMap(
    KINDS, {**_CONTAINERS, **_WRAPPERS, "Standardize": Standardize, **torch_layers.LAYERS}
)
_SURROGATES = {
    name: getattr(surrogate, name)
    for name in surrogate.__all__
    if name not in ("Custom", "Surrogate")
}
_unsaved_derivative = surrogate.unsaved_derivative  # as release 0.2.0 named it in pickles


def child_path(path: str, name: str) -> str:
    """The path of a module's part."""
    return f"{path}.{name}" if path else name


def describe(module: nn.Module, path: str = "", seen: dict[int, str] | None = None) -> Node:
    """`module` as its type, options and layers. One that was met before is only pointed to."""
    seen = {} if seen is None else seen
    if id(module) in seen:
        return {"same_as": seen[id(module)]}
    seen[id(module)] = path
    if isinstance(module, Sharded):  # how it was spread over devices is no part of a network
        module.require_whole()
        module = module[:]
    kind = next((name for name, cls in TYPES.items() if cls is kind_of(module)), OWN)
    node: Node = {"type": kind, "options": _options(module, kind)}
    layers = {name: layer for name, layer in module._modules.items() if layer is not None}
    if isinstance(module, BuiltIn):
        node["neuron"] = _neuron_options(module)
        del layers["settings"]
        if isinstance(getattr(module, "recurrent", None), nn.Module):
            layers[_FEEDBACK] = module.settings["recurrent"]
    if pruned := [hook._tensor_name for hook in pruning_of(module)]:
        node["pruned"] = pruned
    if kind == OWN or not _is_as_built(module, node, layers):
        node.update({"type": OWN, "options": {}, "class": type(module).__name__})
    node["layers"] = {name: describe(m, child_path(path, name), seen) for name, m in layers.items()}
    return node


def pruning_of(module: nn.Module) -> list[prune.BasePruningMethod]:
    """The hooks by which `torch.nn.utils.prune` masks the weights of `module`."""
    hooks = module._forward_pre_hooks.values()
    return [hook for hook in hooks if isinstance(hook, prune.BasePruningMethod)]


def hooked_in(net: nn.Module) -> list[str]:
    """The paths of the layers with a hook that may change their output, other than pruning."""
    return [
        path
        for path, layer in net.named_modules()
        if layer._forward_hooks or len(layer._forward_pre_hooks) > len(pruning_of(layer))
    ]


def _settings(neuron: BuiltIn) -> dict[str, Setting]:
    return {name: s for name, s in neuron.settings.items() if isinstance(s, Setting)}


def _options(module: nn.Module, kind: str) -> dict[str, object]:
    if kind in torch_layers.LAYERS:
        return torch_layers.arguments(module)
    if kind in KINDS and isinstance(module, BuiltIn):
        settings = _settings(module).items()
        learn = sorted(name for name, s in settings if s.offset is not None)
        bounds = {name: [s.low, s.high] for name, s in settings if isinstance(s, Bounded)}
        return {"learn": learn, **other_options(module), **({"bounds": bounds} if bounds else {})}
    if kind == "SpikeList":
        return {"capacity": module.capacity, "gradient_threshold": module.gradient_threshold}
    if kind == "Sequential":
        return {"input_shape": module.input_shape}
    return {}


def _neuron_options(neuron: BuiltIn) -> Node:
    """A built-in neuron's options that can be assigned."""
    name = type(neuron.surrogate).__name__
    built_in = _SURROGATES.get(name) is type(neuron.surrogate)
    gradient = {"type": name, **dataclasses.asdict(neuron.surrogate)} if built_in else None
    return {
        "reset": neuron.reset,
        "detach_reset": neuron.detach_reset,
        "surrogate": gradient,
        "float64": next(iter(_settings(neuron).values())).dtype == torch.float64,
    }


def _shapes(module: nn.Module) -> dict[str, torch.Size]:
    own = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
    return {name: tensor.shape for name, tensor in own}


def _is_as_built(module: nn.Module, node: Node, layers: dict[str, nn.Module]) -> bool:
    """Whether the constructor would give this module, which its user may have altered."""
    kind, expected = node["type"], {}
    if kind in torch_layers.LAYERS:
        expected = _shapes(torch_layers.build(kind, node["options"]))
    elif kind == "Standardize":
        expected = {name: getattr(module, name).shape for name in ("mean", "std")}
    for name in set(node.get("pruned", ())) & set(expected):
        expected[f"{name}_orig"] = expected[f"{name}_mask"] = expected.pop(name)
    replaced = any(inspect.isfunction(getattr(type(module), name, None)) for name in vars(module))
    usual = kind in _CONTAINERS or set(layers) <= {_FEEDBACK, "layer", "neuron", "synapse"}
    return usual and _shapes(module) == expected and not replaced


def walk(node: Node, path: str = "") -> Iterator[tuple[str, Node]]:
    """Each node with its path, parents first."""
    yield path, node
    for name, layer in node.get("layers", {}).items():
        yield from walk(layer, child_path(path, name))


def build(
    node: Node,
    weights: dict[str, Tensor],
    path: str = "",
    built: dict[str, nn.Module] | None = None,
) -> nn.Module:
    """The layers of `node`, shaped to hold `weights` but not yet holding them."""
    built = {} if built is None else built
    if "same_as" in node:
        return built[node["same_as"]]
    kind, options = node["type"], node["options"]
    layers = OrderedDict(
        (name, build(layer, weights, child_path(path, name), built))
        for name, layer in node["layers"].items()
    )
    if kind in _CONTAINERS:
        module = TYPES[kind](layers, **options)
    elif kind in KINDS:
        options = dict(options)
        bounds = options.pop("bounds", {})
        values: dict[str, nn.Module | Tensor] = {"recurrent": layers[_FEEDBACK]} if layers else {}
        for name in inspect.signature(TYPES[kind]).parameters:
            initial = weights.get(child_path(path, f"settings.{name}.initial"))
            if initial is not None and name in bounds:
                values[name] = Bounded(initial, *bounds[name], learn=name in options["learn"])
            elif initial is not None:
                values.setdefault(name, initial)
        module = TYPES[kind](**values, **options)
        if node["neuron"]["surrogate"] is None:
            module.surrogate = surrogate.Custom(surrogate.unsaved_derivative)
    elif kind in _WRAPPERS:
        module = TYPES[kind](**layers, **options)
    elif kind == "Standardize":
        module = Standardize(0.0, 1.0)
    else:
        module = torch_layers.build(kind, options)
        for name, shape in _shapes(module).items():
            stored = child_path(path, f"{name}_orig" if name in node.get("pruned", ()) else name)
            if weights[stored].shape != shape:  # before any memory is taken
                raise ValueError(f"{stored} does not have the shape {list(shape)}")
        module.to_empty(device="cpu")
        for name in node.get("pruned", ()):
            prune.identity(module, name)
        if "pruned" in node:
            _put_in_order(module, path, list(weights))
    built[path] = module
    return module


def _put_in_order(module: Any, path: str, names: list[str]) -> None:
    """Pruning moves a weight to the end, but an optimiser's saved state goes by their order."""
    for own in (module._parameters, module._buffers):
        for name in sorted(_shapes(module), key=lambda name: names.index(child_path(path, name))):
            if name in own:
                own[name] = own.pop(name)


def assign(neuron: Any, saved: Node) -> None:
    """Give a built-in neuron the saved behaviour. A surrogate that was not saved stays."""
    for name in ("reset", "detach_reset"):
        if getattr(neuron, name) != saved[name]:
            setattr(neuron, name, saved[name])
    if saved["surrogate"] is not None:
        options = dict(saved["surrogate"])
        neuron.surrogate = _SURROGATES[options.pop("type")](**options)
    for setting in _settings(neuron).values():
        setting.dtype = torch.float64 if saved["float64"] else torch.float32
