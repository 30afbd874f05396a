"""Neurons as NIR nodes and back. One forward Euler step of dt is one step of ours:

    tau dv/dt = -v + r x    becomes    v[t] = (1 - dt / tau) v[t-1] + (r dt / tau) x[t]

so a decay beta is tau = dt / (1 - beta), with r = 1 / (1 - beta) to leave the input unscaled.
A v_leak other than 0 is the same as a constant v_leak / r added to x.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from snnkit.network import Standardize
from snnkit.neurons import LI, LIF, CubaLIF
from snnkit.nir.common import Shape, Unsupported, array, package

if TYPE_CHECKING:
    from nir import NIRNode

INTEGRATORS = ("LI", "I")
FIRING = ("LIF", "IF", "CubaLIF", "Threshold")
_ROUNDING = 1e-6  # what float32 parameters may be off by, as a share of their value


def per_neuron(values: Tensor, shape: Shape) -> np.ndarray:
    """One value, or one per channel, as NIR wants it: float64, for every neuron."""
    if values.numel() not in (1, shape[0]):
        raise Unsupported(f"it has {values.numel()} values of a setting, but {shape[0]} channels.")
    along = array(values).astype(np.float64).reshape(-1, *[1] * (len(shape) - 1))
    return np.broadcast_to(along, shape).copy()


def _integrator(decay: np.ndarray, dt: float, threshold: np.ndarray | None = None) -> NIRNode:
    """LI or I; with a threshold, LIF or IF. The decay is kept too, since tau has rounded it."""
    nir, firing = package(), [] if threshold is None else [threshold]
    if (decay == 1).all():
        return (nir.IF if firing else nir.I)(decay / dt, *firing)
    if (decay == 1).any():
        raise Unsupported(
            "only some of its decays are 1, and one NIR node either leaks or does not."
        )
    node = (nir.LIF if firing else nir.LI)(dt / (1 - decay), 1 / (1 - decay), 0 * decay, *firing)
    node.metadata = {"decay": decay}
    return node


def to_nodes(neuron: LIF | CubaLIF | LI, shape: Shape, dt: float) -> dict[str, NIRNode]:
    """The chain of nodes from a neuron's input to its output, by the suffix of their names."""
    beta = per_neuron(neuron.beta, shape)
    if isinstance(neuron, LI):
        return {"": _integrator(beta, dt)}
    nir, threshold = package(), per_neuron(neuron.threshold, shape)
    nodes = {}
    if isinstance(neuron, CubaLIF):
        nodes["_current"] = _integrator(per_neuron(neuron.alpha, shape), dt)
    if neuron.reset != "zero":
        return {**nodes, "_membrane": _integrator(beta, dt), "": nir.Threshold(threshold)}
    current, lif = nodes.get("_current"), _integrator(beta, dt, threshold)
    if isinstance(current, nir.LI) and isinstance(lif, nir.LIF):
        node = nir.CubaLIF(current.tau, lif.tau, lif.r, lif.v_leak, threshold, w_in=current.r)
        node.metadata = {"decay": beta, "current_decay": current.metadata["decay"]}
        return {"": node}
    return {**nodes, "": lif}


def per_channel(values: ArrayLike, shape: Shape, name: str) -> np.ndarray:
    """A node's parameter as one number, or as one per channel."""
    values = np.asarray(values, np.float64)
    if values.size != 1 and values.shape != shape:
        raise Unsupported(
            f"{name} has the shape {list(values.shape)}, but its input {list(shape)}."
        )
    if not np.isfinite(values).all():
        raise Unsupported(f"{name} has values that are NaN or infinite.")
    rows = values.reshape(shape[0] if values.size > 1 else 1, -1)
    if (rows != rows[:, :1]).any():
        raise Unsupported(f"{name} differs within a channel, and snnkit has one value per channel.")
    return rows[:, 0] if (rows != rows[0, 0]).any() else np.asarray(rows[0, 0])


class Stage(NamedTuple):
    """v[t] = decay * v[t-1] + gain * (x[t] + bias)"""

    decay: np.ndarray
    gain: np.ndarray
    bias: np.ndarray


def _stage(node: NIRNode, tau: str, r: str, saved: str, shape: Shape, dt: float) -> Stage:
    resistance = per_channel(getattr(node, r), shape, r)
    if hasattr(node, tau):
        constant = per_channel(getattr(node, tau), shape, tau)
        if (constant < dt * (1 - _ROUNDING)).any():
            raise Unsupported(
                f"{tau} = {constant.min():g} is below dt = {dt:g}. Pass a smaller dt."
            )
        decay, gain = np.maximum(1 - dt / constant, 0), resistance * dt / constant
        if saved in node.metadata:
            exact = per_channel(node.metadata[saved], shape, saved)
            decay = exact if np.allclose(exact, decay, rtol=0, atol=1e-15) else decay
    else:
        decay, gain = np.ones(()), resistance * dt
    if (gain <= 0).any():
        raise Unsupported(f"{r} must be above 0, got {resistance.min():g}.")
    gain = np.ones(()) if np.allclose(gain, 1, rtol=0, atol=_ROUNDING) else gain
    leak = 0 if tau == "tau_syn" else getattr(node, "v_leak", 0)
    return Stage(decay, gain, np.asarray(per_channel(leak, shape, "v_leak") / resistance))


def stages_of(node: NIRNode, shape: Shape, dt: float) -> list[Stage]:
    """What a node integrates: nothing for Threshold, current and membrane for CubaLIF."""
    if np.any(np.asarray(getattr(node, "v_reset", 0)) != 0):
        raise Unsupported("its v_reset is not 0, and snnkit's neurons reset to 0.")
    if hasattr(node, "tau_syn"):
        return [
            _stage(node, "tau_syn", "w_in", "current_decay", shape, dt),
            _stage(node, "tau_mem", "r", "decay", shape, dt),
        ]
    return [_stage(node, "tau", "r", "decay", shape, dt)] if hasattr(node, "r") else []


def subtracts(scale: NIRNode, threshold: NIRNode, membrane: Stage, shape: Shape) -> bool:
    """Whether a Scale node, fed back into `membrane`, takes away just the threshold."""
    taken = -per_channel(scale.scale, shape, "scale") * membrane.gain
    return np.allclose(taken, _threshold(threshold, shape), rtol=_ROUNDING, atol=0)


def _threshold(node: NIRNode, shape: Shape) -> np.ndarray:
    name = "threshold" if hasattr(node, "threshold") else "v_threshold"
    threshold = per_channel(getattr(node, name), shape, name)
    if (threshold <= 0).any():
        raise Unsupported(f"{name} must be above 0, got {threshold.min():g}.")
    return threshold


def scaling(factor: np.ndarray, dtype: torch.dtype) -> list[nn.Module]:
    """The layer, if any, that multiplies each channel by `factor`."""
    if (factor <= 0).any():
        raise Unsupported(f"snnkit scales only by factors above 0, got {factor.min():g}.")
    return [] if (factor == 1).all() else [Standardize(0, torch.tensor(1 / factor, dtype=dtype))]


def _shifting(bias: np.ndarray, dtype: torch.dtype) -> list[nn.Module]:
    """The layer, if any, that adds `bias` to each channel."""
    return [Standardize(torch.tensor(-bias, dtype=dtype), 1)] if bias.any() else []


def _integrating(stage: Stage, dtype: torch.dtype) -> list[nn.Module]:
    leaky = LI(torch.tensor(stage.decay)).to(dtype)
    return [*_shifting(stage.bias, dtype), *scaling(stage.gain, dtype), leaky]


def to_layers(
    stages: list[Stage],
    last: NIRNode,
    shape: Shape,
    dtype: torch.dtype,
    reset: str,
    recurrent: Tensor | nn.Module | None,
) -> list[nn.Module]:
    """The layers for one or two stages that end in the node `last`."""
    if type(last).__name__ not in FIRING:
        return [layer for stage in stages for layer in _integrating(stage, dtype)]
    if stages[1:] and stages[1].bias.any():  # it enters after the current, so that is a layer apart
        if recurrent is not None:
            raise Unsupported(
                "its membrane's v_leak is not 0 and its spikes feed back into its current, which "
                "no neuron of snnkit's does."
            )
        membrane = to_layers(stages[1:], last, shape, dtype, reset, None)
        return [*_integrating(stages[0], dtype), *membrane]
    # A gain on all of the input fires the same spikes as a threshold that is lower by as much.
    threshold = _threshold(last, shape) / stages[0].gain / (stages[1].gain if stages[1:] else 1)
    kind: Callable[..., nn.Module] = CubaLIF if stages[1:] else LIF
    decays = [torch.tensor(stage.decay) for stage in stages]
    neuron = kind(*decays, threshold=torch.tensor(threshold), reset=reset, recurrent=recurrent)
    return [*_shifting(stages[0].bias, dtype), neuron.to(dtype)]
