"""A workload in plain JAX: one jitted training step, with `scan` over time."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
from torch import Tensor, nn

import snnkit as sk
from benchmarks.peers.contestant import LR
from benchmarks.peers.workloads import Workload


@jax.custom_vjp
def spike(v: Any) -> Any:
    return (v > 0).astype(v.dtype)


spike.defvjp(lambda v: (spike(v), v), lambda v, g: (g / (1 + jnp.abs(v)) ** 2,))


def _weights(layer: Any) -> Any:
    """A layer's learned numbers, in the layouts that XLA prefers."""
    if isinstance(layer, sk.Neuron):
        feedback = layer.recurrent
        if isinstance(feedback, Tensor):
            return (jnp.array(feedback.item()),)
        return _weights(feedback)
    if not isinstance(layer, (nn.Linear, nn.Conv2d)):
        return ()
    weight = layer.weight.t() if isinstance(layer, nn.Linear) else layer.weight.permute(2, 3, 1, 0)
    tensors: Any = weight, layer.bias
    return tuple(jnp.array(x.detach().contiguous().numpy()) for x in tensors)


def _ordinary(layer: nn.Module, weights: Any, x: Any) -> Any:
    if isinstance(layer, nn.Linear):
        return x @ weights[0] + weights[1]
    if isinstance(layer, nn.Conv2d):
        layout = ("NHWC", "HWIO", "NHWC")
        return (
            jax.lax.conv_general_dilated(x, weights[0], (1, 1), "VALID", dimension_numbers=layout)
            + weights[1]
        )
    if isinstance(layer, nn.MaxPool2d):
        # Unlike reduce_window, this fuses with its neighbours. A tie goes to the first.
        x = x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1)
        x = jnp.where(x[..., 1, :] > x[..., 0, :], x[..., 1, :], x[..., 0, :])
        return jnp.where(x[:, :, 1] > x[:, :, 0], x[:, :, 1], x[:, :, 0])
    return (jnp.moveaxis(x, -1, 1) if x.ndim == 4 else x).reshape(len(x), -1)


def _neuron(layer: Any, weights: Any, state: Any, x: Any) -> tuple[Any, Any]:
    u, i, z = state
    if weights:
        x = x + (z @ weights[0] + weights[1] if len(weights) == 2 else weights[0] * z)
    if isinstance(layer, sk.CubaLIF):
        x = i = layer.alpha.item() * i + x
    u = layer.beta.item() * u + x - (u > 1)
    spikes = spike(u - 1)
    return (u, i, spikes if weights else z), spikes


def _rest(layer: Any, weights: Any, x: Any) -> Any:
    zeros = jnp.zeros(x.shape)
    return zeros, zeros if isinstance(layer, sk.CubaLIF) else None, zeros if weights else None


class Jitted:
    """With `stepwise`, one scan holds all later layers; otherwise each neuron has its own."""

    def __init__(self, work: Workload, stepwise: bool, unroll: int) -> None:
        self.layers, self.steps = list(work.net), work.steps
        self.stepwise, self.unroll = stepwise, unroll
        self.batches = [
            (jnp.array((x.movedim(1, -1) if work.steps else x).numpy()), jnp.array(labels.numpy()))
            for x, labels in work.batches
        ]
        self.weights = [_weights(layer) for layer in self.layers]
        self.optimizer = optax.adamw(LR, weight_decay=0.01)
        self.moments = self.optimizer.init(self.weights)
        self.update = jax.jit(self._update, donate_argnums=(0, 1))

    def _scan(self, layers: Any, x: Any) -> Any:
        """Run (layer, weights) pairs step by step. A sequence of length 1 is held."""

        def step(states: Any, now: Any) -> tuple[Any, Any]:
            now, after = x[0] if now is None else now, []
            for (layer, weights), state in zip(layers, states):
                if isinstance(layer, sk.Neuron):
                    state, now = _neuron(layer, weights, state or _rest(layer, weights, now), now)
                else:
                    now = _ordinary(layer, weights, now)
                after.append(state)
            return after, now

        shapes = jax.eval_shape(lambda now: step([None] * len(layers), now)[0], x[0])
        rest = jax.tree.map(lambda shape: jnp.zeros(shape.shape), shapes)
        inputs = None if len(x) == 1 else x
        return jax.lax.scan(step, rest, inputs, self.steps, unroll=self.unroll)[1]

    def _loss(self, weights: Any, x: Any, labels: Any) -> tuple[Any, Any]:
        x, pairs = x[None] if self.steps else x, list(zip(self.layers, weights))
        for n, (layer, own) in enumerate(pairs):
            if not isinstance(layer, sk.Neuron):
                y = _ordinary(layer, own, x.reshape(-1, *x.shape[2:]))
                x = y.reshape(*x.shape[:2], *y.shape[1:])
                continue
            x = self._scan(pairs[n:] if self.stepwise else [(layer, own)], x)
            if self.stepwise:
                break
        logits = x.sum(0) * len(x) ** -0.5
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), x

    def _update(self, weights: Any, moments: Any, x: Any, labels: Any) -> tuple[Any, Any]:
        gradients, _ = jax.grad(self._loss, has_aux=True)(weights, x, labels)
        changes, moments = self.optimizer.update(gradients, moments, weights)
        return optax.apply_updates(weights, changes), moments

    def evidence(self) -> tuple[Tensor, Tensor]:
        gradients, spikes = jax.jit(jax.grad(self._loss, has_aux=True))(
            self.weights, *self.batches[0]
        )
        first = torch.from_numpy(np.array(jax.tree.leaves(gradients)[0]))
        first = first.t() if first.dim() == 2 else first.permute(3, 2, 0, 1)
        return torch.from_numpy(np.array(spikes)), first

    def step(self, batch: int) -> None:
        done = self.update(self.weights, self.moments, *self.batches[batch % len(self.batches)])
        self.weights, self.moments = jax.block_until_ready(done)


def forms(work: Workload) -> dict[str, Jitted]:
    """Which is quickest depends on the network, so all are timed and the best one counts."""
    found = {"JAX/by layer": Jitted(work, stepwise=False, unroll=1)}
    # Inside a scan, XLA's convolutions are several times slower.
    if not any(isinstance(layer, nn.Conv2d) for layer in work.net):
        found["JAX/by step"] = Jitted(work, stepwise=True, unroll=1)
        found["JAX/unrolled"] = Jitted(work, stepwise=False, unroll=5)
    return found
