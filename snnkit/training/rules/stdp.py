"""Spike-timing-dependent plasticity, from every pair of a spike before a synapse and one after."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, Iterator, Optional, Tuple

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from snnkit import _checks
from snnkit.functional.population import only_scored, with_steps
from snnkit.functional.sequences import Steps, time_first
from snnkit.network import DelayedLinear, PerStep
from snnkit.network.delay import Delaying
from snnkit.network.quantized import weight_parameters
from snnkit.neurons import LI, Neuron, Recurrent, Temporal, decay
from snnkit.neurons.state import map_state
from snnkit.training.rules.layers import chain
from snnkit.training.rules.truncated import LossFunction

# The states of the traces before and after a synapse, and of its delays; or None at rest.
Traces = Optional[Tuple[Any, Any, Any]]
_SYNAPSES = (nn.Linear, nn.modules.conv._ConvNd, DelayedLinear)


@dataclass(frozen=True)
class STDP:
    """Strengthen a synapse whose input comes before the neuron's spike, and weaken it if after.

    Each pair of spikes, `lag` steps from the input to the output, changes the weight by

        a_plus * exp(-lag / tau_plus)       if lag >= 0
        -a_minus * exp(lag / tau_minus)     if lag < 0

    A lag of 0 strengthens, since an input can fire a neuron within its own step. Weights are
    clamped to `bounds`. Without those, the rule moves no weight further out than -1 and 1.

    A synapse is an `nn.Linear`, a convolution or a `DelayedLinear`. In `fit`, each one up to the
    last firing neuron learns so, without the labels, and the later layers learn from the loss.

    >>> synapse, pre, post = nn.Linear(1, 1), torch.zeros(30, 1, 1), torch.zeros(30, 1, 1)
    >>> synapse.weight.data[:], pre[5], post[25] = 0.5, 1, 1
    >>> traces = STDP(a_plus=0.1, tau_plus=20).update(synapse, pre, post)
    >>> round(synapse.weight.item(), 4)  # 0.5 + 0.1 * exp(-20 / 20)
    0.5368
    """

    a_plus: float = 0.01
    a_minus: float = 0.0105
    tau_plus: float = 20.0
    tau_minus: float = 20.0
    bounds: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for name in ("a_plus", "a_minus", "tau_plus", "tau_minus"):
            value = getattr(self, name)
            off = name.startswith("a_") and value == 0
            object.__setattr__(self, name, 0.0 if off else _checks.positive(name, value))
        if self.bounds is None:
            return
        try:
            low, high = map(float, self.bounds)
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high:
            raise ValueError(
                f"bounds must be two numbers, the lower first, such as (0, 1); got {self.bounds!r}."
            )
        object.__setattr__(self, "bounds", (low, high))

    def change(
        self, pre: Tensor, post: Tensor, traces: Traces = None, *, synapse: nn.Module | None = None
    ) -> tuple[Tensor, Traces]:
        """The change `[N, I]` from spikes `[T, B, I]` and `[T, B, N]`, as a mean over the batch.

        For another kind of `synapse`, such as a convolution, it has the shape of that one's weight.
        The traces that it also returns let the next call pair its spikes with these.
        """
        changes, traces = self._changes(synapse, pre, post, traces)
        if len(changes) > 1:
            raise ValueError(
                f"This {type(synapse).__name__} computes its weight from {len(changes)} tensors, "
                "so it has no one change. Use update(synapse, pre, post)."
            )
        return changes[0], traces

    def update(
        self, synapse: nn.Module, pre: Tensor, post: Tensor, traces: Traces = None
    ) -> Traces:
        """Add `change` to the synapse's weights, keep them in `bounds`, and return the traces."""
        changes, traces = self._changes(synapse, pre, post, traces)
        self._add(synapse, changes)
        return traces

    def _changes(
        self, synapse: nn.Module | None, pre: Tensor, post: Tensor, traces: Traces
    ) -> tuple[list[Tensor], Traces]:
        """A synapse's weight gradient pairs what went into it with what is sent back through it.

        So send the input's trace in and the neuron's spikes back, and then the other way round.
        """
        pre, post, real = _checked_spikes(pre, post, synapse)
        earlier = traces or (None, None, None)
        of_pre = _filter(self.tau_plus, pre.device).run(pre, earlier[0])
        of_post = _filter(self.tau_minus, pre.device).run(post, earlier[1])
        past = only_scored(of_post.output - post, real)  # earlier spikes only
        plus, minus = self.a_plus / pre.shape[1], -self.a_minus / pre.shape[1]
        if synapse is None or (type(synapse) is nn.Linear and _checks.is_untouched(synapse)):
            strengthened = post.flatten(0, -2).T @ of_pre.output.flatten(0, -2)
            weakened = past.flatten(0, -2).T @ pre.flatten(0, -2)
            return [plus * strengthened + minus * weakened], (of_pre.state, of_post.state, None)

        sent, back = torch.cat([plus * of_pre.output, minus * pre], 1), torch.cat([post, past], 1)
        weights = weight_parameters(synapse)
        frozen = [weight.requires_grad_() for weight in weights if not weight.requires_grad]
        try:
            with torch.enable_grad():
                ran = _in_time(synapse).run(sent.to(weights[0].dtype), earlier[2])
            if ran.output.shape != back.shape:
                raise ValueError(
                    f"This synapse turns pre, {list(pre.shape[2:])} at each step, into "
                    f"{list(ran.output.shape[2:])}, but post is {list(post.shape[2:])}."
                )
            changes = torch.autograd.grad(ran.output, weights, back.to(ran.output.dtype))
        finally:
            for weight in frozen:
                weight.requires_grad_(False)
        return list(changes), (of_pre.state, of_post.state, map_state(ran.state, Tensor.detach))

    @torch.no_grad()
    def _add(self, synapse: nn.Module, changes: list[Tensor]) -> None:
        constrained = any(parametrize.is_parametrized(synapse, n) for n in ("weight", "unrounded"))
        if constrained and self.bounds is not None:
            raise ValueError(
                f"STDP cannot clamp the weight of this {type(synapse).__name__}, which a "
                "parametrisation computes. Leave bounds out, and let that keep it in range."
            )
        for weight, change in zip(weight_parameters(synapse), changes):
            bounds: Any = self.bounds or (weight.clamp(max=-1), weight.clamp(min=1))
            weight.add_(change)
            if not constrained:
                weight.clamp_(*bounds)

    def __call__(self, net: Temporal, x: Tensor, loss: LossFunction) -> Tensor:
        steps = with_steps(x, getattr(loss, "lengths", None))[1]
        plastic: list[tuple[nn.Module, Tensor, Tensor]] = []  # each synapse, its pre and post
        waiting: list[tuple[nn.Module, Tensor, Tensor]] = []  # each layer, its input and output
        passed: list[nn.Module] = []  # the layers that the loss does not reach
        for layer in chain(net, "STDP", (Neuron, Delaying)):
            trace = layer.run(x) if isinstance(layer, Neuron) else None
            output = _in_time(layer)(x) if trace is None else trace.output
            if trace is None or trace.spikes is None:
                waiting.append((layer, x, output))
            else:
                output = output.detach()
                fired = only_scored(trace.fields.get("spikes", output).detach(), steps)
                plastic += _synapses_onto(layer, fired, waiting)
                passed += [layer, *(before for before, _, _ in waiting)]
                waiting = []
            x = output
        _check_all_learn(passed, [synapse for synapse, _, _ in plastic])
        if x.requires_grad:
            loss(x).backward()
        mark = steps.attach if steps else lambda spikes: spikes
        found = [self._changes(s, pre, mark(post), None)[0] for s, pre, post in plastic]
        for (synapse, _, _), changes in zip(plastic, found):
            self._add(synapse, changes)
        return x


@functools.lru_cache(maxsize=16)
def _filter(tau: float, device: torch.device) -> LI:
    return LI(decay(tau)).to(device)


def _in_time(layer: nn.Module) -> Temporal:
    return layer if isinstance(layer, Temporal) else PerStep(layer)


def _synapses_onto(
    neuron: nn.Module, fired: Tensor, before: list[tuple[nn.Module, Tensor, Tensor]]
) -> Iterator[tuple[nn.Module, Tensor, Tensor]]:
    """The synapses that feed `neuron` and are not frozen, each with its `pre` and `post`."""

    def learns(layer: nn.Module) -> bool:
        return isinstance(layer, _SYNAPSES) and weight_parameters(layer)[0].requires_grad

    for owner in neuron.modules():
        loop = owner.synapse if isinstance(owner, Recurrent) else getattr(owner, "recurrent", None)
        if isinstance(owner, Neuron) and isinstance(loop, nn.Module) and learns(loop):
            yield loop, torch.cat([torch.zeros_like(fired[:1]), fired[:-1]]), fired
    post = fired
    for layer, x, output in reversed(before):
        if isinstance(layer, (*_SYNAPSES, Neuron)):
            if learns(layer):
                yield layer, x.detach(), post
            return
        if isinstance(layer, Delaying) or x.shape != output.shape:
            if not x.requires_grad:  # then nothing before it learns
                return
            (post,) = torch.autograd.grad(output, x, post)  # back through a delay or pooling


def _check_all_learn(layers: list[nn.Module], plastic: list[nn.Module]) -> None:
    reached = {weights for synapse in plastic for weights in synapse.parameters()}
    for layer in layers:
        named = layer.named_parameters()  # of which a neuron's self-weight is a synapse too
        weights = [p for name, p in named if p.dim() > 1 or name.endswith("recurrent.offset")]
        if any(p.requires_grad and p not in reached for p in weights):
            raise ValueError(
                "STDP changes the linear, convolutional or DelayedLinear layer that feeds each "
                f"firing neuron, and cannot train the weights in this {type(layer).__name__}. "
                "Freeze them with requires_grad_(False), or use another rule."
            )
    if not plastic:
        raise ValueError(
            "STDP changes the synapses that feed firing neurons, but this network has none that "
            "learns. Add one, such as nn.Linear, or use another rule."
        )


def _checked_spikes(pre: Tensor, post: Tensor, synapse: Any) -> tuple[Tensor, Tensor, Any]:
    """Both with time first and in at least float32, and the steps that are not padding."""
    if not (synapse is None or isinstance(synapse, _SYNAPSES)):
        raise TypeError(
            "STDP changes the weight of an nn.Linear, a convolution or a DelayedLinear; got this "
            f"{type(synapse).__name__}. For other weights, use the result of change(pre, post)."
        )
    (pre, first), (post, second) = time_first(pre), time_first(post)
    pre, post = (_checks.floats("The spikes", x, torch.float32).detach() for x in (pre, post))
    fits = pre.dim() == post.dim() and (pre.dim() == 3 if synapse is None else pre.dim() >= 3)
    if not fits or pre.shape[:2] != post.shape[:2]:
        raise ValueError(
            "pre and post must be [time, batch, inputs] and [time, batch, neurons], with the "
            f"same time and batch; got {list(pre.shape)} and {list(post.shape)}. For a "
            "convolution, pass it as synapse=."
        )
    if isinstance(synapse, nn.Linear) and synapse.weight.shape != (post.shape[-1], pre.shape[-1]):
        raise ValueError(
            f"This synapse joins {synapse.in_features} inputs to {synapse.out_features} "
            f"neurons, but pre has {pre.shape[-1]} and post {post.shape[-1]}."
        )
    dtype = _checks.compute_dtype(torch.promote_types(pre.dtype, post.dtype))
    steps = first or second
    real = steps and Steps(steps.real, steps.real)  # spikes pair up whether or not they are scored
    return pre.to(dtype), only_scored(post.to(dtype), real), real
