"""A network as a chain of layers, for the rules that are local to a synapse."""

from __future__ import annotations

from torch import nn

from snnkit import _checks
from snnkit.network import Sequential
from snnkit.neurons import Neuron, stateful_in


def chain(net: nn.Module, rule: str) -> list[nn.Module]:
    """The layers in the order that they run: neurons, and layers with no state."""
    if _checks.is_plain(net, Sequential):
        assert isinstance(net, Sequential)
        return [layer for part in net for layer in chain(part, rule)]
    if stateful_in(net) and not isinstance(net, Neuron):
        kind = "torch.nn.Sequential" if type(net) is nn.Sequential else type(net).__name__
        raise ValueError(
            f"{rule} needs an sk.Sequential of neurons and ordinary layers, with no hook on it, "
            f"but this network has a {kind}, which keeps a state of its own or "
            "holds a neuron. Rebuild it so, or train it with rules.Truncated or 'bptt'."
        )
    return [net]


def is_dense(layer: nn.Module) -> bool:
    """Whether `layer` computes as an `nn.Linear` does. Its weight may be pruned or quantised."""
    hooks = [*layer._forward_pre_hooks.values(), *layer._forward_hooks.values()]
    torchs_own = all(type(hook).__module__.startswith("torch.nn.utils.") for hook in hooks)
    return getattr(layer.forward, "__func__", None) is nn.Linear.forward and torchs_own
