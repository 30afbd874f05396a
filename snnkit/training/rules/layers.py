"""A network as a chain of layers, for the rules that are local to a synapse."""

from __future__ import annotations

from torch import nn

from snnkit import _checks
from snnkit.network import PerStep, Sequential
from snnkit.neurons import Neuron, stateful_in


def chain(net: nn.Module, rule: str, takes: type | tuple[type, ...] = Neuron) -> list[nn.Module]:
    """The layers in the order that they run: those with no state, and those that `rule` `takes`."""
    if _checks.is_exactly(net, PerStep):
        return [net.get_submodule("layer")]
    if _checks.is_exactly(net, Sequential):
        assert isinstance(net, Sequential)
        return [layer for part in net for layer in chain(part, rule, takes)]
    if stateful_in(net) and not isinstance(net, takes):
        kind = "torch.nn.Sequential" if type(net) is nn.Sequential else type(net).__name__
        raise ValueError(
            f"{rule} needs an sk.Sequential of neurons and ordinary layers, with no hook on it, "
            f"but this network has a {kind}, which keeps a state of its own or "
            "holds a neuron. Rebuild it so, or train it with rules.Truncated or 'bptt'."
        )
    return [net]


def is_dense(layer: nn.Module) -> bool:
    """Whether `layer` computes as an `nn.Linear` does. Its weight may be pruned or quantised."""
    computes_as_linear = getattr(layer.forward, "__func__", None) is nn.Linear.forward
    return computes_as_linear and _checks.only_reweighted(layer)
