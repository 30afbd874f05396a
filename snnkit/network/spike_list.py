"""A neuron that passes on a list of limited length. `snnkit.sparse` is its public home."""

from __future__ import annotations

import math
import numbers
from typing import Any

import torch
from torch import Tensor, nn

from snnkit import _checks, backends
from snnkit.backends import Choice, kernel
from snnkit.backends.cpu.events import Unsupported, require
from snnkit.backends.cpu.lists import Listing, excess
from snnkit.backends.popart import ops, sparse
from snnkit.backends.reference import AnyState
from snnkit.backends.tracer import Step
from snnkit.neurons import LI, Neuron, Recurrent, Trace, base, padding
from snnkit.neurons.built_in import Spiking
from snnkit.neurons.recording import Activity, activity


class SpikeList(Neuron):
    """A neuron that passes on a list of at most `capacity` neurons each step.

    The list holds the neurons that are furthest above `gradient_threshold * threshold`, so spikes
    come first. Only listed spikes reach the next layer, and only listed neurons get its gradient.
    A spike that finds no slot still resets its neuron and feeds its own recurrence. The trace's
    `dropped`, `[T, B]`, counts such spikes, and its `overflow` is their number for each slot (of at
    least 50), with a gradient: `fit` adds it to the loss.

    Your own neuron is ranked by its field `membrane`, or else its first, against its attribute
    `threshold`, or else 1.

    Args:
        capacity: a number of slots, such as 50, or a share of the layer, such as 0.1.
        gradient_threshold: the second threshold, as a share of the first; None for none.

    >>> trace = SpikeList(sk.LIF(0.9), capacity=2).run(torch.tensor([[[1.5, 3.0, 0.0, 2.0]]]))
    >>> trace.output, trace.dropped
    (tensor([[[0., 1., 0., 1.]]]), tensor([[1.]]))
    """

    _next_ipu: int | None = None  # where the layers after it run, if that is another IPU

    def __init__(
        self, neuron: nn.Module, *, capacity: int | float, gradient_threshold: float | None = 0.9
    ) -> None:
        super().__init__()
        if not isinstance(neuron, Neuron) or isinstance(neuron, (LI, SpikeList)):
            raise TypeError(
                "SpikeList ranks the membranes of a neuron that fires, such as a LIF or a CubaLIF; "
                f"got {type(neuron).__name__}. Use that layer as it is."
            )
        self.neuron = neuron
        self.capacity = capacity
        self.gradient_threshold = gradient_threshold

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "capacity":
            value = _checked_capacity(value)
        if name == "gradient_threshold" and value is not None:
            value = _checked_share(value)
        super().__setattr__(name, value)

    def initial_state(self, x: Tensor) -> AnyState:
        return self.neuron.initial_state(x)

    def update(self, x: Tensor, state: AnyState) -> tuple[Tensor, AnyState]:
        trace, _ = self._integrate(x.unsqueeze(0), 1, state, record=True)
        return trace.output[0], trace.state

    @property
    def share(self) -> float:
        """The second threshold as a share of the first, or minus infinity for none."""
        return -math.inf if self.gradient_threshold is None else self.gradient_threshold

    def slots(self, x: Tensor) -> int:
        """The length of the lists for `[T, B, ...]`."""
        width = math.prod(x.shape[2:])
        wanted = self.capacity if isinstance(self.capacity, int) else round(self.capacity * width)
        return min(max(wanted, 1), width)

    def threshold_for(self, x: Tensor) -> Tensor:
        """The threshold against which membranes are ranked, for the step `x`."""
        neuron = self.neuron
        while isinstance(neuron, Recurrent):
            neuron = neuron.neuron
        if "threshold" in getattr(neuron, "settings", ()):
            return neuron.setting("threshold", x).detach()
        return torch.as_tensor(
            getattr(neuron, "threshold", 1.0), dtype=x.dtype, device=x.device
        ).detach()

    def _integrate(
        self, x: Tensor, steps: int, state: AnyState, record: bool
    ) -> tuple[Trace, Choice]:
        return self._listing(x, steps, state)[:2]

    def _margins(self, x: Tensor, steps: int, state: AnyState) -> tuple[Trace, Choice, Tensor]:
        """The neuron's own trace, its back end, and the margins by which neurons are ranked."""
        full, choice = base.integrate(self.neuron, x, steps, state, record=True)
        u = list(full.fields.values())[ranked_field(list(full.fields))].detach()
        u = u.to(_checks.compute_dtype(x.dtype))
        threshold = self.threshold_for(u[0])
        margins = u - threshold
        silent = margins.clamp(max=0)
        if self.gradient_threshold is not None:
            silent = torch.where(u > self.gradient_threshold * threshold, silent, _LOWEST)
        # A neuron that fires comes before any that does not, whatever its membrane says.
        margins = torch.where(full.output > 0, margins.clamp(min=torch.finfo(u.dtype).tiny), silent)
        return full, choice, margins

    def _listing(self, x: Tensor, steps: int, state: AnyState) -> tuple[Trace, Choice, Tensor]:
        """The trace, its back end, and `[T, B, N]` with 1 for each listed neuron."""
        return self._masked(x, steps, *self._margins(x, steps, state))

    def _masked(
        self, x: Tensor, steps: int, full: Trace, choice: Choice, margins: Tensor
    ) -> tuple[Trace, Choice, Tensor]:
        listed = _largest(margins.flatten(2), self.slots(x)).to(full.output.dtype)
        spikes = full.output * listed.reshape(margins.shape)
        dropped = (full.output - spikes).detach().to(margins.dtype).flatten(2).sum(2)
        fields = {**full.fields, "spikes": spikes, "dropped": dropped}
        overflow = self._overflow_of(full.output.to(margins.dtype))
        ops.continue_on(self._next_ipu)
        return Trace(spikes, full.state, spikes, fields, overflow=overflow), choice, listed

    def _overflow_of(self, spikes: Tensor) -> Tensor | None:
        lost = excess(spikes.flatten(2), self.slots(spikes))
        return self.overflow(padding.mean(lost) * lost.numel(), spikes, len(spikes))

    def overflow(self, lost: Tensor, x: Tensor, steps: int) -> Tensor | None:
        """A count of dropped spikes, for each slot. None if every neuron has a slot."""
        slots = self.slots(x)
        if slots == math.prod(x.shape[2:]):
            return None
        return lost / (steps * x.shape[1] * max(slots, _FEWEST_SLOTS))

    def fused(self, x: Tensor, steps: int) -> tuple[Tensor, Activity, Listing]:
        """By the CPU's kernel: its stand-in for the spikes, the activity and the operation."""
        backend, _, step = backends.choose(self.neuron, x, steps)
        if backend != "cpu" or not isinstance(step, Step):
            raise Unsupported("its neuron has no kernel")
        graph = step.graph
        require(graph.fires and graph.output in graph.differentiable and not step.feedback)
        layer = kernel.Layer.of(self.neuron, step, x, steps, None)
        field = ranked_field([name for name, dtype in step.dtypes._asdict().items() if dtype])
        threshold = kernel.without_gaps(self.threshold_for(x[0]), x)
        operation = Listing(layer, self.slots(x), self.share, field, threshold)
        zeros, lost = operation(*layer.tensors)
        counts, size = operation.counts, steps * x.shape[1:].numel()
        if counts.non_finite:
            _checks.finite("The input of SpikeList", x)
        rate, dropped = (
            x.new_tensor(n / size) for n in (counts.fired - counts.dropped, counts.dropped)
        )
        return zeros, Activity(rate, dropped, self.overflow(lost, x, steps), steps), operation

    def through(
        self, weight: Tensor, bias: Tensor | None, x: Tensor, steps: int
    ) -> tuple[Tensor, Activity]:
        """`F.linear(self(x))` from lists of ids: by the IPU's codelets, or else by gathering."""
        full, choice, margins = self._margins(x, steps, None)
        step, slots = choice.step, self.slots(x)
        # The codelets' lists hold no values, so the output must be known to be 0 or 1.
        binary = step.graph.fires if isinstance(step, Step) else isinstance(self.neuron, Spiking)
        if binary and _checks.on_ipu() and ops.usable():
            lists = sparse.make_lists(full.output.flatten(2), margins.flatten(2), slots)
            passed = padding.mean(lists.detach()[:, :, slots]) / margins.shape[2:].numel()
            dropped = padding.mean((margins > 0).float()) - passed
            found = Activity(passed, dropped, self._overflow_of(full.output.float()))
            ops.continue_on(self._next_ipu)
            output = sparse.product(lists, weight).to(weight.dtype)
        else:  # the gradient of each gather is a scatter_add
            trace, _, listed = self._masked(x, steps, full, choice, margins)
            ids = listed.flatten(0, 1).topk(slots, dim=1).indices  # spare slots carry zeros
            spikes = trace.output.flatten(2).flatten(0, 1).gather(1, ids)
            weights = weight.t().index_select(0, ids.flatten()).reshape(*ids.shape, -1)
            output = torch.bmm(spikes.unsqueeze(1), weights).reshape(steps, x.shape[1], -1)
            found = activity(trace)
        if bias is not None:
            output = output + bias.to(output.dtype)
        return output, found

    def extra_repr(self) -> str:
        return f"capacity={self.capacity}, gradient_threshold={self.gradient_threshold}"


# A shorter list counts as this long, or its loss would weigh on each neuron enough to silence it.
_FEWEST_SLOTS = 50
_LOWEST = torch.finfo(torch.float32).min


def ranked_field(names: list[str]) -> int:
    """Which of a state's fields ranks the neurons."""
    return names.index("membrane") if "membrane" in names else 0


def _largest(margins: Tensor, slots: int) -> Tensor:
    """Mark the largest margins along the last axis. Among equals the first wins, on any device."""
    last = margins.topk(slots, dim=2).values[:, :, -1:]
    # A second ranking breaks the ties. A cumsum would too, but PopTorch's takes quadratic time.
    width = margins.shape[2]
    earliness = torch.arange(width, 0, -1, device=margins.device).float()
    rank = torch.where(margins > last, width + 1.0, (margins == last).float() * earliness)
    chosen = rank >= rank.topk(slots, dim=2).values[:, :, -1:]
    return chosen.float() * (margins > _LOWEST).float()


def _checked_capacity(value: object) -> int | float:
    if isinstance(value, numbers.Integral):
        return _checks.whole_number("capacity", value)
    share = _checks.positive("capacity", value)
    if share > 1:
        raise ValueError(
            f"capacity must be a whole number of slots, such as 50, or a share of the layer up to "
            f"1.0; got {value}."
        )
    return share


def _checked_share(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"gradient_threshold must be a number or None, got {value!r}.")
    if not float(value) <= 1:
        raise ValueError(
            f"gradient_threshold is a share of the threshold and must be at most 1, got {value}. "
            "Try 0.9, or None to let every neuron compete for the list."
        )
    return float(value)
