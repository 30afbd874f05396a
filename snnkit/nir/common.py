"""What NIR's export and import share with each other, and with `snnkit.export`."""

from __future__ import annotations

from contextlib import contextmanager
from functools import partial
from typing import Any, ContextManager, Iterator, Sequence, Tuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from snnkit import _checks
from snnkit.datasets.common import require
from snnkit.network import Delay, DelayedLinear, PerStep, Sequential, Standardize, as_shape
from snnkit.neurons import Temporal

Shape = Tuple[int, ...]  # of one sample at one step
Node = Any  # of the `nir` package, which is optional. A graph is one too.
CONTAINERS = (Sequential, nn.Sequential, PerStep)
SCALINGS = (Standardize, nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
IDENTITY_IN_EVAL = (nn.Identity, nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
package = partial(require, "nir")


class Unsupported(ValueError):
    """Why a layer or a node has no exact counterpart. `prefix_errors` adds which one it is."""


@contextmanager
def prefix_errors(what: str) -> Iterator[None]:
    """Turn an `Unsupported` into an error that starts with `what`."""
    try:
        yield
    except Unsupported as reason:
        raise ValueError(f"{what}: {reason}") from None


def errors_in(layer: nn.Module, path: str, target: str = "") -> ContextManager[None]:
    """Name the layer in any refusal to export it."""
    where = f"layer {path!r}" if path else "the network"
    return prefix_errors(f"Cannot export {where} ({_checks.kind_of(layer).__name__}){target}")


def children(layer: nn.Module, path: str) -> list[tuple[str, Any]]:
    """The layers in a container, with their paths. One that is used twice is listed twice."""
    return [(f"{path}.{name}".lstrip("."), child) for name, child in layer._modules.items()]


def checked_kind(layer: nn.Module) -> type:
    """The type that `layer` computes like, be it quantised, pruned or parametrised."""
    if not _checks.only_reweighted(layer):
        raise Unsupported("it has hooks or a replaced forward, which no file holds. Remove them.")
    if hasattr(layer, "weight") and hasattr(layer, "bias"):
        _checks.weights_of(layer)  # pruned weights are otherwise those of the last call
    learned = layer.parameters(recurse=not isinstance(layer, nn.Sequential))
    for values in (*learned, *layer.buffers(recurse=False)):
        if values.dtype in (torch.float16, torch.bfloat16):
            raise Unsupported(f"no file has the rounding of {values.dtype}. Call net.float().")
        if not _checks.all_finite(values):
            raise Unsupported("it has weights that are NaN or infinite.")
    kind = parametrize.type_before_parametrizations(layer)
    return getattr(kind, "base_type", kind)


def input_shape_of(net: nn.Module, stated: Sequence[int] | None) -> Shape:
    """The shape of one sample at one step, as stated or as the network shows it."""
    shape = getattr(net, "input_shape", None) if stated is None else stated
    if shape is not None:
        return as_shape("input_shape", shape)
    first = next((m for m in net.modules() if not isinstance(m, nn.Sequential)), None)
    if isinstance(first, nn.Linear):
        return (first.in_features,)
    if isinstance(first, (Delay, DelayedLinear)):
        return (first.delay.shape[-1],)
    raise ValueError(
        "Exporting needs the shape of one sample at one step, and this network does not state it. "
        "Pass input_shape=(1, 28, 28), say, or --input-shape 1,28,28 to the command."
    )


def scale_and_shift(layer: Any, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """What Standardize, or BatchNorm in evaluation mode, does to each channel."""
    if isinstance(layer, Standardize):
        mean, scale, shift = layer.mean, 1 / layer.std, torch.zeros_like(layer.mean)
    elif layer.running_mean is None:
        raise Unsupported("it keeps no running statistics, so its output depends on the batch.")
    else:
        mean, scale = layer.running_mean, (layer.running_var + layer.eps).rsqrt()
        scale, shift = (scale * layer.weight, layer.bias) if layer.affine else (scale, 0 * mean)
    if {mean.numel(), scale.numel()} - {1, channels}:
        raise Unsupported(f"its number of channels is not that of its input, {channels}.")
    return array(scale.expand(channels)), array((shift - mean * scale).expand(channels))


def array(values: Tensor) -> np.ndarray:
    """A copy on the host."""
    return values.detach().cpu().numpy().copy()


def shape_after(layer: nn.Module, shape: Shape) -> Shape:
    """The shape that a layer makes of `shape`. An ordinary one is asked with no samples."""
    if isinstance(layer, nn.Flatten) and layer.start_dim in (0, -1 - len(shape)):
        raise Unsupported("it mixes the samples of a batch.")
    if getattr(layer, "return_indices", False):
        raise Unsupported("it returns indices too.")
    if isinstance(layer, SCALINGS):
        return shape
    like = next(layer.parameters(), torch.empty(0))
    try:
        if isinstance(layer, Temporal):
            return tuple(layer.step(like.new_zeros(1, *shape))[0].shape[1:])
        return tuple(layer(like.new_empty(0, *shape)).shape[1:])
    except (RuntimeError, IndexError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise Unsupported(
            f"its input has the shape {list(shape)}, which does not fit ({cause})."
        ) from None
