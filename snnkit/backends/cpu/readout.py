"""Neurons fused with the `nn.Linear` after them, so that their spikes are never written out."""

from __future__ import annotations

from typing import Any, Sequence

from torch import Tensor
from torch.nn import functional as F

from snnkit.backends import kernel
from snnkit.backends.cpu import abi, library
from snnkit.backends.cpu.half import FORMATS
from snnkit.backends.cpu.neuron import Neurons, with_addresses
from snnkit.backends.graph import Graph, Program
from snnkit.backends.kernel import Layer
from snnkit.backends.operation import Tensors, addresses, dense, empty, empty_gradients

NARROW = 32  # outputs, up to which tables of sums beat lists of spikes
WORTH_TABLES = 128  # neurons, from which tables beat torch's products even without fusion
RELAY = Graph(Program((("x", 0),), (0,)), output=0, settings=0, numbers=0)  # passes its input on


class Narrow(Neurons):
    """Maps (*layer.tensors, weight, bias) to `[T, B, outputs]`. Then `counts` counts the spikes."""

    has_weights = True
    description = "fused, so that the spikes never leave the cache"

    def _run(self, name: str, neurons: abi.Neurons, *tensors: Any) -> abi.SpikeCounts:
        synapses = abi.Synapses(tensors[0].shape[0], *addresses(tensors))
        call = abi.ReadoutCall(neurons, synapses, FORMATS[self.half])
        library.get().run(name, tensors[0].dtype, call)
        return call.counts

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        *own, weight, bias = inputs
        output = empty(weight, (self.layer.steps, own[0].shape[1], weight.shape[0]))
        neurons = with_addresses(self.described, own)
        self.counts = self._run("readout_forward", neurons, weight, bias, output)
        return [output], ()

    def backward(self, inputs: Any, kept: Any, grads: Any, wanted: Sequence[bool]) -> Tensors:
        *own, weight, bias = inputs
        gradients = kernel.empty_gradients(own, wanted)
        of_weights = empty_gradients((weight, bias), wanted[-2:])
        neurons = with_addresses(self.described, own, results=gradients)
        self._run("readout_backward", neurons, weight, None, dense(grads[0]), None, *of_weights)
        return *kernel.summed(self.layer.graph, own, gradients), *of_weights

    def reference(self, inputs: Any, kept: Any) -> Tensors:
        spikes: Any = super().reference(inputs[:-2], kept)[0]
        return [F.linear(spikes.flatten(2), *inputs[-2:])]


def tables(spikes: Tensor) -> Narrow:
    """For spikes that exist already: it maps (spikes, None, weight, bias) to the same sums."""
    operation = Narrow(Layer(RELAY, (), len(spikes), spikes, [None], []))
    operation.description = "its sums over spikes are looked up in tables"
    return operation
