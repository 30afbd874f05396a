"""Count operations as the paper does: one fused multiply-add is one, and only synapses count."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.bench.stepwise import StepByStep
from snnkit.deploy.watching import Product, Watcher
from snnkit.functional.inputs import network_input
from snnkit.network import PerStep, Sequential
from snnkit.network.fusion import visits_events
from snnkit.network.stage import runs_once
from snnkit.neurons import Temporal
from snnkit.training.task import in_mode

_SYNAPSES = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


class Operations(NamedTuple):
    """Fused multiply-adds for one image.

    `nominal` is the paper's count: a forward pass with every synapse at every step. `executed` is
    the part of it that is really computed. `training` is `nominal` plus the backward pass.

    >>> operations(sk.Sequential(nn.Linear(4, 3)), torch.ones(1, 4), steps=10)
    Operations(nominal=120, executed=12, training=240)
    """

    nominal: int
    executed: int
    training: int


def operations(net: nn.Module, x: Tensor, *, steps: int | None = None) -> Operations:
    """Count the work in the linear and convolutional layers of `net(x, steps)`, for one image.

    `x` is a batch `[B, ...]` with `steps`, or a sequence `[T, B, ...]` without. It matters to
    `executed`, since event-driven layers work only for the spikes that reach them.

    This is the work of a CPU or a GPU, on which speeds are compared. `snnkit.cost` counts that of
    an event-driven chip, which skips every zero.

    >>> operations(sk.models.dsnn(), torch.rand(8, 1, 28, 28), steps=25).nominal
    19850000
    """
    if not isinstance(net, Temporal):
        raise TypeError(
            f"operations needs a network such as models.dsnn(), got {type(net).__name__}. "
            "Wrap a module of your own in Sequential."
        )
    x, steps, counted = network_input(net, x, steps)
    if counted is not None:  # each sample counts for its own length
        each = [operations(net, x[:length, [n]]) for n, length in enumerate(counted.lengths)]
        return Operations(*(round(sum(counts) / len(each)) for counts in zip(*each)))
    products: list[Product] = []
    with in_mode(net, training=False), torch.enable_grad():
        once = [*itertools.takewhile(runs_once, net)] if isinstance(net, Sequential) else []
        Watcher(net, products.append).run(_checks.tensor("x", x), steps)

    nominal = executed = training = 0
    # Only a layer of a Sequential may be event-driven, and a pooling after it raises its limit.
    modules = () if isinstance(net, StepByStep) else net.modules()
    lists = [list(it.children()) for it in modules if isinstance(it, (Sequential, PerStep))]
    following = {a: b for layers in lists for a, b in itertools.zip_longest(layers, layers[1:])}
    for product in (product for product in products if isinstance(product.layer, _SYNAPSES)):
        layer, given, dense = product.layer, product.x, product.outputs * product.weight[0].numel()
        nominal += dense
        training += dense * (1 + product.weight.requires_grad + given.requires_grad)
        if steps and layer in once:
            given, dense = given[: len(given) // steps], dense // steps
        is_fused = layer in following and _checks.kind_of(layer) in (nn.Linear, nn.Conv2d)
        pooled = isinstance(following.get(layer), nn.MaxPool2d)
        skips = is_fused and visits_events(layer, given.detach(), pooled)
        executed += product.meetings(given != 0) if skips else dense
    batch = len(x) if steps else x.shape[1]
    return Operations(*(round(total / batch) for total in (nominal, executed, training)))
