"""Spike-timing-dependent plasticity, from every pair of a spike before a synapse and one after."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Optional, Tuple

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit.functional.population import real_steps
from snnkit.network import PerStep
from snnkit.neurons import LI, Neuron, State, Temporal, decay
from snnkit.training.rules.layers import chain
from snnkit.training.rules.truncated import LossFunction

Traces = Optional[Tuple[State, State]]  # of the spikes before and after a synapse; None at rest


@dataclass(frozen=True)
class STDP:
    """Strengthen a synapse whose input comes before the neuron's spike, and weaken it if after.

    Each pair of spikes, `lag` steps from the input to the output, changes the weight by

        a_plus * exp(-lag / tau_plus)       if lag >= 0
        -a_minus * exp(lag / tau_minus)     if lag < 0

    A lag of 0 strengthens, since an input can fire a neuron within its own step. Weights are
    clamped to `bounds`. In `fit`, each `nn.Linear` that feeds a firing neuron learns so, without
    the labels, and the layers after the last such neuron learn from the loss.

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
    bounds: tuple[float, float] = (-1.0, 1.0)

    def __post_init__(self) -> None:
        for name in ("a_plus", "a_minus", "tau_plus", "tau_minus"):
            value = getattr(self, name)
            off = name.startswith("a_") and value == 0
            object.__setattr__(self, name, 0.0 if off else _checks.positive(name, value))
        try:
            low, high = map(float, self.bounds)
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high:
            raise ValueError(
                f"bounds must be two numbers, the lower first, such as (0, 1); got {self.bounds!r}."
            )
        object.__setattr__(self, "bounds", (low, high))

    @torch.no_grad()
    def change(self, pre: Tensor, post: Tensor, traces: Traces = None) -> tuple[Tensor, Traces]:
        """The change `[N, I]` from spikes `[T, B, I]` and `[T, B, N]`, as a mean over the batch.

        The traces that it also returns let the next call pair its spikes with these.
        """
        pre, post = (_checks.floats("The spikes", x, torch.float32) for x in (pre, post))
        if not pre.dim() == post.dim() == 3 or pre.shape[:2] != post.shape[:2]:
            raise ValueError(
                "pre and post must be [time, batch, inputs] and [time, batch, neurons], with the "
                f"same time and batch; got {list(pre.shape)} and {list(post.shape)}."
            )
        dtype = _checks.wide(torch.promote_types(pre.dtype, post.dtype))
        pre, post = pre.to(dtype), post.to(dtype)
        of_pre, of_post = (
            LI(decay(tau)).to(pre.device).run(x, state)
            for tau, x, state in zip(
                (self.tau_plus, self.tau_minus), (pre, post), traces or (None, None)
            )
        )
        gained = torch.einsum("tbn,tbi->ni", post, of_pre.output)
        lost = torch.einsum("tbn,tbi->ni", of_post.output - post, pre)  # earlier spikes only
        change = (self.a_plus * gained - self.a_minus * lost) / pre.shape[1]
        return change, (of_pre.state, of_post.state)

    @torch.no_grad()
    def update(
        self, synapse: nn.Linear, pre: Tensor, post: Tensor, traces: Traces = None
    ) -> Traces:
        """Add `change` to the synapse's weights, clamp them to `bounds`, and return the traces."""
        _check_synapse(synapse)
        change, traces = self.change(pre, post, traces)
        if change.shape != synapse.weight.shape:
            raise ValueError(
                f"This synapse joins {synapse.in_features} inputs to {synapse.out_features} "
                f"neurons, but pre has {change.shape[1]} and post {change.shape[0]}."
            )
        synapse.weight.add_(change).clamp_(*self.bounds)
        return traces

    def __call__(self, net: Temporal, x: Tensor, loss: LossFunction) -> Tensor:
        own_steps = real_steps(x, getattr(loss, "lengths", None)).unsqueeze(2)
        layers, pre, plastic = chain(net, "STDP"), x, []
        for before, layer in zip([None, *layers], layers):
            if isinstance(layer, Neuron):
                trace = layer.run(x)
                output = trace.output
                if trace.spikes is not None:
                    output = output.detach()
                    if isinstance(before, nn.Linear) and before.weight.requires_grad:
                        _check_synapse(before)
                        plastic.append((before, pre.detach() * own_steps, output * own_steps))
            else:
                output = PerStep(layer)(x)
            pre, x = x, output
        if not plastic:
            raise ValueError(
                "STDP changes an nn.Linear that comes right before a firing neuron, but this "
                "network has none that learns. Add one, or use another rule."
            )
        if x.requires_grad:
            loss(x).backward()
        for synapse, pre, post in plastic:
            self.update(synapse, pre, post)
        return x


def _check_synapse(synapse: nn.Module) -> None:
    if not isinstance(synapse, nn.Linear) or not isinstance(synapse.weight, nn.Parameter):
        raise TypeError(
            "STDP changes the weight of an nn.Linear in place, so it cannot be pruned, quantised "
            f"or another kind of layer; got this {type(synapse).__name__}. For other weights, use "
            "the result of change(pre, post)."
        )
