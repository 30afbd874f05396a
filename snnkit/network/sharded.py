"""A network cut after its spike lists. `snnkit.sparse` is its public home."""

from __future__ import annotations

import itertools
from collections import OrderedDict
from typing import Any

from torch import Tensor

from snnkit import _checks
from snnkit.network.sequential import Sequential
from snnkit.network.spike_list import SpikeList
from snnkit.neurons.recording import Recorded, Request


class Sharded(Sequential):
    """A network whose consecutive layers train on different devices, which exchange spike lists.

    Under torchrun, `fit` and `evaluate` give each process one of its `stages`. In one process it
    is an ordinary network. It shares its layers with `net`, and is saved as a plain `Sequential`.

    Args:
        net: a `Sequential` with a `SpikeList` wherever it may be cut, as `convert` gives.
        micro_batches: the parts that each batch is split into, so that stages work at once.

    Attributes:
        bytes_sent: the bytes of lists, and of their gradients, that this process has sent.

    >>> net = Sharded(sk.sparse.convert(sk.models.dsnn((200, 100)), capacity=0.1))
    >>> [[type(layer).__name__ for layer in stage] for stage in net.stages(2)]
    [['Flatten', 'Linear', 'SpikeList'], ['Linear', 'SpikeList', 'Linear', 'LIF']]
    """

    def __init__(self, net: Sequential, *, micro_batches: int = 4) -> None:
        if type(net) not in (Sequential, Sharded):
            raise TypeError(
                f"Sharded needs a snnkit Sequential, got {type(net).__name__}. Put the layers in "
                "one, in order, and pass it through sparse.convert."
            )
        super().__init__(OrderedDict(net._modules), input_shape=net.input_shape)  # type: ignore[arg-type]
        self.micro_batches = _checks.whole_number("micro_batches", micro_batches)
        self.bytes_sent = 0
        self.is_whole = True  # False while other processes hold some of the weights
        self.training = net.training
        if "trained_with" in vars(net):
            vars(self)["trained_with"] = net.trained_with
        if not self._cuts():
            raise ValueError(
                "This network cannot be cut: that takes a SpikeList among its own layers, with "
                "layers after it that share no weight with those before. Use "
                "Sharded(sparse.convert(net, capacity=0.1))."
            )

    def stages(self, count: int) -> list[Sequential]:
        """`count` groups of consecutive layers, under their names here.

        All but the last end in a `SpikeList`, and the largest has as few weights as it can.
        """
        cuts = self._cuts()
        if _checks.whole_number("count", count) > len(cuts) + 1:
            raise ValueError(
                f"This network can be cut after {len(cuts)} of its spike lists, so it fills at "
                f"most {len(cuts) + 1} devices, not {count}. Use fewer, or add hidden layers."
            )
        sizes = [sum(weight.numel() for weight in layer.parameters()) for layer in self]

        def largest(edges: list[int]) -> int:
            return max(sum(sizes[start:end]) for start, end in zip(edges, edges[1:]))

        # For each index, the best edges of so many stages that end there.
        best = {end: [0, end] for end in [*cuts, len(self)]}
        for _ in range(count - 1):
            best = {
                end: min(([*best[cut], end] for cut in best if cut < end), key=largest)
                for end in list(best)[1:]
            }
        edges = best[len(self)]
        return [self[start:end] for start, end in zip(edges, edges[1:])]

    def _cuts(self) -> list[int]:
        """The indices after a `SpikeList` that no weight or buffer is used on both sides of."""
        held = [{*map(id, itertools.chain(m.parameters(), m.buffers()))} for m in self]
        return [
            index
            for index, layer in enumerate(list(self)[:-1], 1)
            if isinstance(layer, SpikeList)
            and set().union(*held[:index]).isdisjoint(set().union(*held[index:]))
        ]

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        layers: OrderedDict[str, Any] = OrderedDict(list(self._modules.items())[index])
        shape = None if index.start else self.input_shape
        return Sequential(layers, input_shape=shape)  # type: ignore[arg-type]

    def require_whole(self) -> None:
        """Refuse to go on with only this process's weights."""
        if not self.is_whole:
            raise ValueError(
                "This sharded network is being trained, so this process holds only its own "
                "layers' weights. Call trainer.close() in every process to gather them, or "
                "trainer.save(path) to write them all."
            )

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        self.require_whole()
        return super()._simulate(x, steps, request)
