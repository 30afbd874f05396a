"""Gradients through a threshold and through time, and the memory that they take."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.analysis.tuning import channels
from snnkit.backends import backend, without_compiling
from snnkit.functional.surrogate import StraightThrough, Surrogate
from snnkit.network.copying import copy_of
from snnkit.neurons import Neuron
from snnkit.neurons.built_in import Spiking

_INPUTS = 1 / torch.linspace(0.4, 2.6, 12)  # each fires the neuron above a different weight
_TARGET = 6  # spikes


def with_surrogate(net: nn.Module, surrogate: Surrogate) -> nn.Module:
    """A copy of `net` whose built-in neurons all use `surrogate`.

    >>> with_surrogate(sk.models.dsnn(10), sk.surrogate.ATan())[2].surrogate
    ATan(alpha=2.0)
    """
    net = copy_of(net)
    neurons = [module for module in net.modules() if isinstance(module, Spiking)]
    if not neurons:
        raise ValueError(
            f"This {type(net).__name__} has no built-in neuron that fires, so there is no "
            "surrogate to swap. Derive your neuron from one, and call self.surrogate in its update."
        )
    for neuron in neurons:
        neuron.surrogate = surrogate
    return net


def staircase(weight: Tensor, surrogate: Surrogate | None = None) -> Tensor:
    """The loss of one neuron that should fire for 6 of 12 inputs, for each `weight`.

    It is flat wherever no spike changes. Only its gradient depends on the surrogate.

    >>> staircase(torch.tensor([0.0, 1.5, 3.0]))
    tensor([1., 0., 1.])
    """
    spikes = (surrogate or StraightThrough())(weight[..., None] * _INPUTS - 1)
    return (spikes.sum(-1) / _TARGET - 1) ** 2


def descend(surrogate: Surrogate, start: float, steps: int = 20, lr: float = 0.2) -> Tensor:
    """The weights `[steps + 1]` that gradient descent visits on the `staircase`.

    >>> staircase(descend(sk.surrogate.FastSigmoid(), start=0.1))[[0, -1]]
    tensor([1., 0.])
    """
    path = [torch.tensor(float(start))]
    with torch.enable_grad():
        for _ in range(steps):
            weight = path[-1].clone().requires_grad_()
            (slope,) = torch.autograd.grad(staircase(weight, surrogate), weight)
            path.append(path[-1] - lr * slope)
    return torch.stack(path)


def gradient_reach(neuron: Neuron, x: Tensor, loss_step: int, truncation: int = 0) -> Tensor:
    """d u[loss_step] / d x[t] for each step t of `x`, `[T, 1, N]`, in the first neuron: `[T]`.

    With `truncation`, the gradient covers only that many steps. A neuron without a `membrane`
    has its output differentiated.

    >>> gradient_reach(sk.LIF(0.5), torch.zeros(5, 1, 1), loss_step=3, truncation=3)
    tensor([0.0000, 0.2500, 0.5000, 1.0000, 0.0000])
    """
    if _checks.whole_number("loss_step", loss_step, least=0) >= len(x):
        raise ValueError(f"loss_step must be below the {len(x)} steps of x, got {loss_step}.")
    end = loss_step + 1
    start = max(end - truncation, 0) if _checks.whole_number("truncation", truncation, 0) else 0
    with torch.no_grad(), without_compiling():
        state = neuron.run(x[:start]).state if start else None
    window, reach = x[start:end].detach().requires_grad_(), x.new_zeros(len(x))
    with torch.enable_grad(), without_compiling():
        trace = neuron.run(window, state)
        loss = trace.fields.get("membrane", trace.output)[-1].flatten()[0]
    if loss.requires_grad:
        (gradient,) = torch.autograd.grad(loss, window, allow_unused=True)
        reach[start:end] = 0 if gradient is None else gradient.flatten(1)[:, 0]
    return reach


def saved_bytes(neuron: Neuron, x: Tensor) -> int:
    """The bytes that autograd keeps for the backward pass when the reference loop runs on `x`.

    >>> short, long = (saved_bytes(sk.LIF(0.9), torch.zeros(t, 8, 100)) for t in (10, 11))
    >>> long - short
    3200
    """
    kept: dict[int, torch.UntypedStorage] = {}

    def keep(tensor: Tensor) -> None:
        if tensor.dim() == 0:  # a setting's one number
            return
        storage = tensor.untyped_storage()
        kept[storage.data_ptr()] = storage  # held, so that its address is not used again

    hooks = torch.autograd.graph.saved_tensors_hooks(keep, lambda _: x)
    with backend("reference"), torch.enable_grad(), hooks:
        neuron(x.detach().requires_grad_())
    return sum(storage.nbytes() for storage in kept.values())


def bytes_per_step(neuron: Neuron) -> float:
    """How much `saved_bytes` grows for each further step, neuron and sample.

    >>> bytes_per_step(sk.LIF(0.9))
    4.0
    """
    width = channels(neuron)

    def growth(batch: int) -> int:
        short, long = (saved_bytes(neuron, torch.zeros(t, batch, width)) for t in (3, 4))
        return long - short

    return (growth(3) - growth(2)) / width
