"""From a trained network with ReLUs to one whose firing rates stand for their activations."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fusion
from torch.utils.data import DataLoader, Subset

from snnkit import _checks
from snnkit.checkpoint import trained_with
from snnkit.conversion.reading import Call, Reader, layers_to
from snnkit.functional.inputs import inputs_of, is_pair
from snnkit.network import Residual, Sequential, Standardize
from snnkit.network.copying import copy_of
from snnkit.neurons import LI
from snnkit.neurons.integrator import IF
from snnkit.training.task import in_mode

# The layers that a firing rate passes through as an activation does, and the two that need help.
_KNOWN = (
    r"Linear|Conv\dd|BatchNorm\dd|.*Pool\dd|Flatten|Unflatten|Standardize|Identity|Dropout.*|ReLU"
)
_SAMPLES = 1000  # on which the thresholds are set


def from_relu(model: nn.Module, data: Any, *, quantile: float = 0.99) -> Sequential:
    """A spiking copy of a trained ReLU network, to be called or evaluated with `steps=`.

    Each ReLU becomes integrate-and-fire neurons. A channel's threshold is this `quantile` of its
    activations on `data`: a data set (its training part), a pair (inputs, labels) or `[N, ...]`.
    The output's mean over the steps comes closer to the model's output with more steps.

    >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
    >>> from_relu(model, torch.rand(100, 4))(torch.rand(8, 4), steps=32).shape
    torch.Size([32, 8, 3])
    """
    if _checks.positive("quantile", quantile) > 1:
        raise ValueError(f"quantile must be at most 1, such as 0.99; got {quantile}.")
    reader = Reader(nn.Sequential(*model) if type(model) is Sequential else model)
    x = _some_inputs(data).to(next(model.parameters(), torch.zeros(())))
    with in_mode(model, training=False):
        last = reader.run(x[:8].clone())
        while "softmax" in f"{last.name} {type(last.module).__name__}".lower():
            last = last.inputs[0]
        copied = Sequential(*layers_to(last, _copy)).eval()
        if not torch.allclose(copied(x[:8], steps=1)[0], last.value, rtol=1e-3, atol=1e-4):
            raise ValueError("The model does more than its layers in turn, so it cannot be read.")
        layers, _, scale = _convert(list(copied), x, None, quantile)
    net = Sequential(*layers, *_scaling(scale), input_shape=x.shape[1:])
    known = trained_with(model) or {"split": {}}  # what `fit` noted of the data still holds
    kept = {k: v for k, v in known.items() if k in ("classes", "class_names", "layout", "split")}
    vars(net)["trained_with"] = {**kept, "readout": "mean"}
    return net.eval()


def _some_inputs(data: Any) -> Tensor:
    data = data.dataset if isinstance(data, DataLoader) else getattr(data, "train", data)
    data = inputs_of(data) if is_pair(data) else data
    chosen = torch.randperm(len(data), generator=torch.Generator().manual_seed(0))[:_SAMPLES]
    x = data[chosen] if hasattr(data, "shape") else inputs_of(Subset(data, chosen.tolist()))
    _checks.finite("data", torch.as_tensor(x))
    return _checks.floats("data", torch.as_tensor(x))


def _copy(call: Call) -> Any:
    assert call.module is not None
    kind = type(call.module).__name__
    if not re.fullmatch(f"(Parametrized)?({_KNOWN})", kind) or kind.startswith("LP"):
        raise ValueError(
            f"Layer {call.name!r} is a {kind}, which firing rates cannot stand for. from_relu "
            "takes ReLUs, linear and convolutional layers, BatchNorm, pooling and dropout. If it "
            "is the last layer, such as a Sigmoid, pass the model without it; or else retrain."
        )
    return copy_of(call.module)


def _convert(layers: list[Any], x: Tensor, scale: Any, quantile: float) -> tuple[list, Tensor, Any]:
    """The spiking layers, the activations after them, and what each channel's spike is worth."""
    done: list[nn.Module] = []
    layers = [m for m in layers if not re.match("Dropout|Identity", type(m).__name__)]
    while layers:
        layer = layers.pop(0)
        if type(layer) is nn.ReLU and layers and _is_max_pool(layers[0]):
            layer, layers[0] = layers[0], layer  # the two give the same in either order
        if isinstance(layer, Residual):
            body, y, worth = _convert(list(layer), x, scale, quantile)
            shortcut: Any = layer.shortcut
            side, x, scale = _convert(list(shortcut or ()), x, scale, quantile)
            side += _scaling(scale)
            shortcut = Sequential(*side) if side else None
            done.append(Residual(*body, *_scaling(worth), shortcut=shortcut))
            x, scale = x + y, None
        elif type(layer) is nn.ReLU or _is_max_pool(layer):
            done += _scaling(scale)
            if _is_max_pool(layer):  # each step's largest input would add up to too much
                done += [LI(1.0), layer]  # so pool the running totals
                x = layer(x)
                if layers and type(layers[0]) is nn.ReLU:
                    layers.pop(0)
                elif x.min() < 0:
                    raise ValueError(f"{layer} gives negative values. Put a ReLU right beside it.")
            x, scale = x.relu(), _thresholds(x, quantile)
            done.append(IF(scale, totals=_is_max_pool(layer)))
        else:
            y = layer(x)
            scale = _append(done, layer, scale, x, y)
            x = y
    return done, x, scale


def _append(done: list[Any], layer: Any, scale: Any, x: Tensor, y: Tensor) -> Any:
    """Add a linear layer. A synapse absorbs the worth of its spikes, and the BatchNorm after it."""
    if "Pool" in type(layer).__name__:
        done.append(layer)
        return scale
    if type(layer) is nn.Flatten and y.dim() == 2:
        done.append(layer)
        return None if scale is None else scale.repeat_interleave(x[0, 0].numel())
    if _is_synapse(layer, x) and scale is not None:
        groups = getattr(layer, "groups", 1)
        each = scale.reshape(groups, -1).repeat_interleave(len(layer.weight) // groups, 0)
        layer.weight.mul_(each.reshape(*each.shape, *[1] * (x.dim() - 2)))
    else:
        done += _scaling(scale)
    is_batch_norm = getattr(layer, "running_var", None) is not None and layer.affine
    if is_batch_norm and done and _is_synapse(done[-1], x):
        fuse = fusion.fuse_linear_bn_eval if x.dim() == 2 else fusion.fuse_conv_bn_eval
        layer = fuse(done.pop(), layer)
    done.append(layer)
    return None


def _is_synapse(layer: nn.Module, x: Tensor) -> bool:
    """Whether `layer` weighs the channels of a tensor like `x`, by a weight that can be changed."""
    kinds = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
    return x.dim() < 6 and _checks.is_exactly(layer, kinds[x.dim() - 2])


def _is_max_pool(layer: nn.Module) -> bool:
    return "MaxPool" in type(layer).__name__


def _scaling(scale: Tensor | None) -> list[nn.Module]:
    return [] if scale is None else [Standardize(0.0, 1 / scale)]


def _thresholds(x: Tensor, quantile: float) -> Tensor:
    """Each channel's quantile of its activations. One that is never active gets the layer's top."""
    ranked = x.transpose(0, 1).flatten(1).sort(descending=True).values
    rank = ((ranked > 0).sum(1, keepdim=True) * (1 - quantile)).long()
    found = ranked.gather(1, rank).squeeze(1)
    return found.where(found > 0, found.max() if found.max() > 0 else 1.0)
