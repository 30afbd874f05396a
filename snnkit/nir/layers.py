"""The layers that NIR's nodes stand for. `exporting.py` has the equations of the neurons."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from snnkit.datasets.common import check_size
from snnkit.network import Delay, DelayedLinear, Standardize
from snnkit.neurons import LI, LIF, CubaLIF
from snnkit.nir.common import SCALINGS, Node, Shape, Unsupported, scale_and_shift, shape_after

ROUNDING = 1e-6  # what float32 parameters may be off by, as a share of their value
_SYNAPSE_AXES = {"Affine": 2, "Linear": 2, "Conv1d": 3, "Conv2d": 4}  # of the weights


def _tensor(values: Any, name: str = "it") -> Tensor:
    tensor = torch.as_tensor(values).detach().clone()
    if not tensor.isfinite().all():
        raise Unsupported(f"{name} has values that are NaN or infinite.")
    return tensor


def per_channel(values: Any, shape: Shape, name: str, positive: bool = False) -> Tensor:
    """A node's parameter in float64, as one number or as one per channel."""
    values = _tensor(np.array(values, np.float64), name)
    if values.numel() != 1 and values.shape != shape:
        raise Unsupported(f"{name} has the shape {[*values.shape]}, but its input {[*shape]}.")
    if positive and (values <= 0).any():
        raise Unsupported(f"{name} must be above 0, got {values.min():g}.")
    rows = values.reshape(shape[0] if values.numel() > 1 else 1, -1)
    if (rows != rows[:, :1]).any():
        raise Unsupported(f"{name} differs within a channel, and snnkit has one value per channel.")
    return rows[:, 0] if (rows != rows[0, 0]).any() else rows[0, 0]


def stateless(node: Node, shape: Shape, dtype: torch.dtype) -> nn.Module:
    """The layer for a node that flattens, pools or has weights."""
    kind = type(node).__name__
    if kind == "Flatten":
        return nn.Flatten(*(int(axis) + int(axis >= 0) for axis in (node.start_dim, node.end_dim)))
    if kind in ("AvgPool2d", "SumPool2d"):
        size, stride, padding = _sizes(2, node.kernel_size, node.stride, node.padding)
        divisor = 1 if kind == "SumPool2d" else None
        return nn.AvgPool2d(size, stride, padding, divisor_override=divisor)
    if kind not in _SYNAPSE_AXES:
        raise Unsupported("snnkit has no layer that does the same.")
    weight = _tensor(node.weight).to(dtype)
    if weight.dim() != _SYNAPSE_AXES[kind]:
        raise Unsupported(f"no layer of this kind has weights of the shape {list(weight.shape)}.")
    outputs, inputs, *kernel = weight.shape
    if kernel:
        sizes, groups = _sizes(len(kernel), node.stride, node.padding, node.dilation), node.groups
        layer = getattr(nn, kind)(inputs * int(groups), outputs, kernel, *sizes, int(groups))
    else:
        layer = nn.Linear(inputs, outputs, bias=kind == "Affine")
    layer.weight = nn.Parameter(weight)
    if kind != "Linear":
        layer.bias = nn.Parameter(_tensor(node.bias).to(dtype).expand(outputs).clone())
    scaling = _exported_scaling(node, dtype)
    return scaling if scaling and shape_after(layer, shape) == shape else layer


def _sizes(axes: int, *values: Any) -> list[Any]:
    return [v if isinstance(v, str) else tuple(np.broadcast_to(v, axes).tolist()) for v in values]


def _exported_scaling(node: Node, dtype: torch.dtype) -> nn.Module | None:
    """The Standardize or BatchNorm that `export` made this of, unless it was changed since."""
    saved, channels = node.metadata, len(node.weight)
    kind: Any = {kind.__name__: kind for kind in SCALINGS}.get(saved.get("layer"))
    if kind is None:
        return None
    if kind is Standardize:
        layer = kind(_tensor(saved["mean"]), _tensor(saved["std"]))
    else:
        layer = kind(channels, float(saved["eps"]), affine="weight" in saved, dtype=dtype)
        state = layer.state_dict().items()
        layer.load_state_dict({name: _tensor(saved[name]).reshape(v.shape) for name, v in state})
    scale, shift = scale_and_shift(layer, channels)
    same = np.array_equal(np.reshape(node.weight, (channels, -1)), np.diag(scale))
    return layer if same and np.array_equal(node.bias, shift) else None


def scaling(factor: Tensor, dtype: torch.dtype) -> list[nn.Module]:
    """The layer, if any, that multiplies each channel by `factor`."""
    return [] if (factor == 1).all() else [Standardize(0, (1 / factor).to(dtype))]


def delay(node: Node, shape: Shape, dt: float, dtype: torch.dtype) -> list[nn.Module]:
    """The layer for NIR's `Delay`, or none if it delays nothing."""
    steps = per_channel(node.delay, shape, "delay") / dt
    lags = steps.round()
    if (lags < 0).any() or not torch.allclose(steps, lags, rtol=ROUNDING, atol=ROUNDING):
        raise Unsupported(
            f"its delays must be 0 or more whole steps of dt = {dt:g} s. Round them, or pass the "
            "dt that the graph was made with."
        )
    if not lags.any():
        return []
    check_size(8 * int(lags.max()) * int(np.prod(shape)), "The history of this delay")
    layer = Delay(shape[0], int(lags.max())).to(dtype)
    layer.delay.data.copy_(lags)
    return [layer]


def joined(layers: list[Any]) -> list[nn.Module]:
    """One `DelayedLinear` in place of the three layers of its delay lines. Others stay."""
    if [type(layer) for layer in layers] != [nn.Linear, Delay, nn.Linear]:
        return layers
    copies, lines, taps = layers
    inputs, lags = copies.in_features, lines.longest + 1
    if copies.bias is not None or copies.out_features != inputs * lags:
        return layers
    weights = taps.weight.detach().unflatten(1, (inputs, lags))
    only_copies = copies.weight.equal(torch.eye(inputs).repeat_interleave(lags, 0).to(weights))
    has_each_lag = lines.lags.equal(torch.arange(lags).repeat(inputs))
    if not (only_copies and has_each_lag) or (weights.count_nonzero(2) > 1).any():
        return layers
    layer = DelayedLinear(inputs, len(weights), lines.longest)
    layer.weight, layer.bias = nn.Parameter(weights.sum(2)), taps.bias
    layer.delay = nn.Parameter(weights.abs().argmax(2).to(weights.dtype))
    return [layer]


class Stage(NamedTuple):
    """v[t] = decay * v[t-1] + gain * (x[t] + bias)"""

    decay: Tensor
    gain: Tensor
    bias: Tensor  # v_leak / r, since such a constant input has the effect of a v_leak

    def shift(self, dtype: torch.dtype) -> list[nn.Module]:
        """The layer, if any, that adds the bias."""
        return [Standardize(-self.bias.to(dtype), 1)] if self.bias.any() else []

    def layers(self, dtype: torch.dtype) -> list[nn.Module]:
        """Layers whose output is v."""
        return [*self.shift(dtype), *scaling(self.gain, dtype), LI(self.decay).to(dtype)]


def stages_of(node: Node, shape: Shape, dt: float) -> list[Stage]:
    """What a node integrates: nothing for Threshold, current and membrane for CubaLIF."""
    if np.any(np.asarray(getattr(node, "v_reset", 0)) != 0):
        raise Unsupported("its v_reset is not 0, and snnkit's neurons reset to 0.")

    def stage(tau: str, r: str, saved_decay: str, leak: Any) -> Stage:
        resistance = per_channel(getattr(node, r), shape, r, positive=True)
        decay, gain = resistance.new_ones(()), resistance * dt
        if hasattr(node, tau):
            time = per_channel(getattr(node, tau), shape, tau)
            if (time < dt * (1 - ROUNDING)).any():
                raise Unsupported(
                    f"{tau} = {time.min():g} is below dt = {dt:g}. Pass a smaller dt."
                )
            decay, gain = (1 - dt / time).clamp(min=0), gain / time
        if saved_decay in node.metadata:
            exact = per_channel(node.metadata[saved_decay], shape, saved_decay)
            decay = exact if (exact - decay).abs().max() <= 1e-15 else decay
        gain = gain.new_ones(()) if (gain - 1).abs().max() <= ROUNDING else gain
        return Stage(decay, gain, per_channel(leak, shape, "v_leak") / resistance)

    if hasattr(node, "tau_syn"):
        current = stage("tau_syn", "w_in", "current_decay", 0)
        return [current, stage("tau_mem", "r", "decay", node.v_leak)]
    return [stage("tau", "r", "decay", getattr(node, "v_leak", 0))] if hasattr(node, "r") else []


def threshold_of(node: Node, shape: Shape) -> Tensor:
    """The threshold of a node that fires."""
    name = "threshold" if hasattr(node, "threshold") else "v_threshold"
    return per_channel(getattr(node, name), shape, name, positive=True)


def neuron(
    stages: list[Stage], threshold: Tensor, reset: str, recurrent: Any, dtype: torch.dtype
) -> list[nn.Module]:
    """The layers for one or two stages, the last of which fires."""
    first, *others = stages
    if others and others[0].bias.any():  # it enters after the current, so that is a layer apart
        if recurrent is not None:
            raise Unsupported(
                "its membrane's v_leak is not 0 and its spikes feed back into its current, which "
                "no neuron of snnkit's does."
            )
        return first.layers(dtype) + neuron(others, threshold, reset, None, dtype)
    for stage in stages:  # a gain fires the same spikes as a threshold that is lower by as much
        threshold = threshold / stage.gain
    kind: Any = CubaLIF if others else LIF
    made = kind(
        *(stage.decay for stage in stages), threshold=threshold, reset=reset, recurrent=recurrent
    )
    return [*first.shift(dtype), made.to(dtype)]
