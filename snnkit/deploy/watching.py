"""Watch one run, and report each product and each neuron's step.

A product can then be done once more, with 1 in place of each value that is not zero. The sum of
that result is the number of times that an input met a weight. So borders, strides, groups, delays,
recurrence and a user's own layers need no rules of their own.
"""

from __future__ import annotations

from contextlib import ExitStack, contextmanager, nullcontext
from types import MethodType
from typing import Any, Callable, Iterator, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from snnkit.backends import backend, dense_synapses
from snnkit.backends.symbols import Symbol
from snnkit.network import Sequential, SpikeList
from snnkit.neurons import Neuron, Recurrent, Setting, Temporal, stateful_in

_SYNAPSES = ["linear", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))]
# By the name of torch's function: which of its tensor arguments are multiplied.
_PRODUCTS = {
    **dict.fromkeys((*_SYNAPSES, "matmul", "__matmul__", "mm", "bmm", "mv", "einsum"), (0, 1)),
    **dict.fromkeys(("addmm", "baddbmm"), (1, 2)),
}


class Product(NamedTuple):
    """One matrix product or convolution, by the layer at `path`."""

    path: str
    layer: nn.Module
    x: Tensor
    weight: Tensor
    outputs: int
    function: Callable[[Tensor, Tensor], Tensor]  # of an input and a weight, with no bias
    sample: torch.Size  # the last axes of `x`; each such part of it meets the weights alike
    repeats: int = 1  # the number of steps, if a held input made `x` the same at each

    def meetings(self, inputs: Tensor, weights: Tensor | None = None) -> int:
        """How often an input in the mask `inputs` meets a weight in the mask `weights`, or any.

        The product is linear, so `inputs` may also be the sum of the samples' masks.
        """
        if not inputs.any():
            return 0
        counts = inputs.reshape(-1, *self.sample).sum(0).cpu().double()
        weights = torch.ones_like(self.weight) if weights is None else weights
        return int(self.function(counts, weights.cpu().double()).sum())


@contextmanager
def _methods(layer: nn.Module, methods: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Give `layer` only these methods of its own, for a while. Yields those that it had."""
    own = vars(layer)
    before: dict[str, Any] = {n: own.pop(n) for n in ("forward", "update") if n in own}
    own.update(methods)
    try:
        yield before
    finally:
        for name in methods:
            del own[name]
        own.update(before)


class Watcher(TorchFunctionMode):
    """Hands each `Product` to `report`. `updates` has the neurons times steps of each layer."""

    def __init__(self, net: nn.Module, report: Callable[[Product], None]) -> None:
        super().__init__()
        self.updates = {"": 0}  # by the path of every layer that was called
        self._net, self._report, self._running = net, report, [("", net)]
        self._held: tuple[int, int] | None = None  # (steps, batch), up to the first state
        self._stateful = {layer for _, layer in stateful_in(net)}
        self._own = {id(tensor) for tensor in (*net.parameters(), *net.buffers())}
        self._unwatched: dict[nn.Module, dict[str, Any]] = {}  # each layer's own methods

    def run(self, x: Tensor, steps: int | None) -> None:
        """Call the network, with each layer's methods wrapped to tell which is running."""
        net, self._held = self._net, None if steps is None else (steps, len(x))
        with ExitStack() as undo:
            for path, layer in layers_in(net):
                names = ("forward", "update") if isinstance(layer, Neuron) else ("forward",)
                watched = {name: self._watched(path, layer, name) for name in names}
                self._unwatched[layer] = undo.enter_context(_methods(layer, watched))
            runner = net if isinstance(net, Temporal) else Sequential(net)
            with self, dense_synapses():
                runner(x) if steps is None else runner(x, steps=steps)

    def _watched(self, path: str, layer: Any, name: str) -> Callable[..., Any]:
        method = getattr(layer, name)

        def watched(owner: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if owner is not layer:  # a network tries a copy of a layer that it does not know
                with torch._C.DisableTorchFunction():
                    return getattr(type(owner), name)(owner, *args, **kwargs)
            self.updates.setdefault(path, 0)
            self._held = None if layer in self._stateful else self._held
            self._running.append((path, layer))
            if name == "forward" and _has_no_synapse(layer) and name not in self._unwatched[layer]:
                with _methods(layer, self._unwatched[layer]):  # so that it can use its kernel
                    result = method(*args, **kwargs)
                self.updates[path] += result.numel()
            else:
                with backend("reference") if isinstance(layer, Neuron) else nullcontext():
                    result = method(*args, **kwargs)
            if name == "update" and not isinstance(layer, (Recurrent, SpikeList)):
                self._note_update(path, layer, *args, **kwargs)
            self._running.pop()
            return result

        return MethodType(watched, layer)

    def _note_update(self, path: str, neuron: Any, x: Tensor, state: Any) -> None:
        self.updates[path] += x.numel()
        self_weight = neuron._setting("recurrent")
        if self_weight is not None and hasattr(state, "spikes"):
            factors = state.spikes, self_weight.along_channels(x)
            self._report(Product(path, neuron, *factors, x.numel(), torch.mul, x.shape))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if name not in _PRODUCTS:
            return func(*args, **kwargs)
        given = {**dict(enumerate(args)), **kwargs}
        keys = [key for key, value in given.items() if isinstance(value, Tensor)]
        if (name == "einsum" and len(keys) != 2) or any(isinstance(given[n], Symbol) for n in keys):
            return func(*args, **kwargs)

        def call(changes: dict[Any, Tensor]) -> Tensor:
            new = {**given, **changes}
            return func(*(new[n] for n in range(len(args))), **{n: new[n] for n in kwargs})

        def product(x: Tensor, weight: Tensor) -> Tensor:
            no_bias = {n: x.new_zeros(given[n].shape) for n in keys if n not in pair}
            return call({**no_bias, **dict(zip(pair, (x, weight)))})

        pair = [keys[n] for n in _PRODUCTS[name]]
        constant = [id(given[n]) in self._own or id(given[n]._base) in self._own for n in pair]
        if all(constant):
            return call({})
        pair = pair[::-1] if constant[0] else pair  # the input, and then the weight
        x, weight = (given[n].to_dense() for n in pair)
        batched, repeats = name in _SYNAPSES and not constant[0], self._repeats(x)
        sample = x.shape[1 - weight.dim() :] if batched else x.shape
        if repeats > 1 and len(sample) < x.dim():
            y = torch.cat([call({pair[0]: x[: len(x) // repeats]})] * repeats)
        else:
            y = call({})
        self._report(Product(*self._running[-1], x, weight, y.numel(), product, sample, repeats))
        return y

    def _repeats(self, x: Tensor) -> int:
        if self._held is None:
            return 1
        steps, batch = self._held
        if x.shape[:2] != (steps, batch) and len(x) != steps * batch:
            return 1
        first, *others = x.reshape(steps, -1)
        return steps if all(map(first.equal, others)) else 1


def layers_in(net: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """The modules of `net`, but for those that only compute a setting or a weight."""
    for path, layer in net.named_modules():
        if not (isinstance(layer, (Setting, nn.ModuleDict)) or "parametrizations" in path):
            yield path, layer


def _has_no_synapse(layer: nn.Module) -> bool:
    """Whether `layer` is a neuron with no layer or self-weight in it.

    If its `update` has a product all the same, it gets no kernel here, and the product is seen.
    """
    if not isinstance(layer, Neuron) or type(layer).forward is not Temporal.forward:
        return False
    return len([*layers_in(layer)]) == 1 and layer._setting("recurrent") is None
