"""The kernels of a `sparse.SpikeList`, and of the `nn.Linear` that follows its lists."""

from __future__ import annotations

from typing import Any, Sequence

from torch import Tensor

from snnkit.backends import kernel
from snnkit.backends.cpu import abi, events, library, linear
from snnkit.backends.cpu.events import Events
from snnkit.backends.cpu.neuron import Neurons, with_addresses
from snnkit.backends.kernel import Layer
from snnkit.backends.operation import Tensors, addresses, dense


def excess(spikes: Tensor, capacity: int) -> Tensor:
    """How many of `[T, B, N]` spikes find no slot, `[T, B]`. A full step has a gradient."""
    over = spikes.sum(2) - capacity
    return over * (over >= 0).to(over.dtype)


class Listing(Neurons):
    """Maps `layer.tensors` to a stand-in for the listed spikes, `[T, B, N]`, and their `excess`.

    The stand-in is zeros that take no memory, and serves to receive the gradient. Afterwards,
    `listed` marks the neurons in the lists, and `passed` those among them that fire. Neurons are
    ranked by their field number `membrane`, against `threshold`.
    """

    def __init__(
        self, layer: Layer, capacity: int, share: float, membrane: int, threshold: Tensor
    ) -> None:
        super().__init__(layer)
        self.options, self.threshold = (capacity, share, membrane), dense(threshold)

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        x = inputs[0]
        steps, batch, width = self.layer.steps, x.shape[1], x.shape[2:].numel()
        bits = [events.empty_bits(x, steps * batch, width) for _ in range(2)]
        threshold = self.threshold.data_ptr(), kernel.spread(self.threshold, x)
        neurons = with_addresses(self.described, inputs)
        call = abi.ListCall(neurons, *threshold, *self.options, *addresses(bits))
        library.get().run("list_spikes", x.dtype, call)
        self.counts, (self.listed, self.passed) = call.counts, map(Events, bits)
        zeros = x.new_zeros(()).expand(steps, batch, width)
        return [zeros, x.new_tensor(call.counts.dropped)], bits

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        of_spikes, of_excess = grads
        if of_excess is not None:
            full = Events(kept[1]).counts() == self.options[0]
            pull = full.reshape(self.layer.steps, -1, 1) * of_excess
            width = inputs[0].shape[2:].numel()
            of_spikes = pull.expand(-1, -1, width) if of_spikes is None else of_spikes + pull
        return super().backward(inputs, (), [of_spikes], wanted)

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        spikes: Any = super().reference(inputs, ())[0]
        spikes = spikes.flatten(2)
        return [spikes, excess(spikes, self.options[0]).sum()]


class FromLists(linear.Linear):
    """`F.linear` on the spikes that were `passed`. Only the `listed` inputs get a gradient."""

    description = "fused, and all three products follow the spike lists"

    def __init__(self, passed: Events, listed: Events) -> None:
        super().__init__(passed)
        self._listed = listed

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        _, *of_weights = super().backward(inputs, kept, grads, (False, *wanted[1:]))
        if not wanted[0]:
            return None, *of_weights
        return linear.listed_gradient(self._listed, inputs[1], dense(grads[0])), *of_weights

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        zeros = inputs[0]
        listed = self._listed.matrix(zeros.shape[-1], zeros.dtype).reshape(zeros.shape)
        return super().reference([zeros * listed, *inputs[1:]], kept)
