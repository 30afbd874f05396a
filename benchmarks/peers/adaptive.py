"""A training step of two recurrent AdLIF layers: snnkit, `torch.compile` and JAX's `scan`."""

from __future__ import annotations

import copy
import statistics
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

import snnkit as sk
from benchmarks.peers.contestant import LR
from benchmarks.timing import interleaved

BATCH = 64
CHECKED_STEPS = 20  # on a longer run, one spike that rounding flips changes all that follow


def network(inputs: int, width: int, classes: int) -> sk.Sequential:
    torch.manual_seed(0)
    layers: list[nn.Module] = []
    for features in (inputs, width):
        synapse, feedback = nn.Linear(features, width), nn.Linear(width, width, bias=False)
        nn.init.normal_(synapse.weight, std=10 / features**0.5)
        nn.init.orthogonal_(feedback.weight)
        layers += [synapse, sk.AdLIF(width, recurrent=feedback)]
    return sk.Sequential(*layers, nn.Linear(width, classes))


def weights_of(net: Any) -> list[Tensor]:
    """Seven tensors for each layer and two for the read-out. The peers need no bounds."""
    found = []
    for synapse, cell in zip(net[0:4:2], net[1:4:2]):
        found += [synapse.weight, synapse.bias, cell.recurrent.weight]
        found += [cell.tau_membrane, cell.tau_adaptation, cell.a, cell.b]
    return [tensor.detach().clone() for tensor in (*found, net[4].weight, net[4].bias)]


class InTorch:
    def __init__(self, net: nn.Module, x: Tensor, labels: Tensor) -> None:
        self.net, self.x, self.labels = net, x, labels
        self.optimizer = torch.optim.AdamW(net.parameters(), lr=LR, fused=True)

    def gradient(self, steps: int | None = None) -> Tensor:
        self.optimizer.zero_grad()
        output = self.net(self.x[:steps])
        F.cross_entropy(output.flatten(0, 1), self.labels[:steps].flatten()).backward()
        first: Any = next(self.net.parameters()).grad
        return first

    def step(self, _: int) -> None:
        self.gradient()
        self.optimizer.step()


def _steps_in_torch(x: Tensor, state: Any, weight: Tensor, *settings: Tensor) -> Any:
    (u, w, z), (alpha, beta, a, b), spikes = state, settings, []
    for now in x.unbind():
        u = alpha * u + (1 - alpha) * (now + F.linear(z, weight) - w)
        fired = (u > 1).to(u.dtype)
        z = fired + (u - u.detach()) * torch.exp(-5 * (u.detach() - 1).abs())
        u = u * (1 - fired)
        w = beta * w + 120 * (1 - beta) * (a * u + b * z)
        spikes.append(z)
    return torch.stack(spikes), (u, w, z)


class Compiled(nn.Module):
    """Layer by layer, with `chunk` steps in one compiled graph."""

    def __init__(self, net: nn.Module, chunk: int) -> None:
        super().__init__()
        self.weights, self.chunk = nn.ParameterList(weights_of(net)), chunk
        self.steps = torch.compile(_steps_in_torch, dynamic=False)

    def forward(self, x: Tensor) -> Tensor:
        weights = list(self.weights)
        for first in (0, 7):
            weight, bias, feedback, tau_u, tau_w, a, b = weights[first : first + 7]
            x, settings = F.linear(x, weight, bias), (sk.decay(tau_u), sk.decay(tau_w), a, b)
            state, parts = tuple(x.new_zeros(x.shape[1:], requires_grad=True) for _ in "uwz"), []
            for part in x.split(self.chunk):
                spikes, state = self.steps(part, state, feedback, *settings)
                parts.append(spikes)
            x = torch.cat(parts)
        return F.linear(x, *weights[14:])


class InJax:
    """One `jit` for the whole step, with a `scan` for each layer."""

    def __init__(self, net: nn.Module, x: Tensor, labels: Tensor, unroll: int) -> None:
        import jax
        import jax.numpy as jnp
        import optax

        @jax.custom_vjp
        def spike(v: Any) -> Any:
            return (v > 0).astype(v.dtype)

        spike.defvjp(lambda v: (spike(v), v), lambda v, g: (g * jnp.exp(-5 * jnp.abs(v)),))

        def layer(x: Any, weight: Any, bias: Any, feedback: Any, *settings: Any) -> Any:
            (alpha, beta), (a, b) = (jnp.exp(-1 / tau) for tau in settings[:2]), settings[2:]

            def step(state: Any, now: Any) -> tuple[Any, Any]:
                u, w, z = state
                u = alpha * u + (1 - alpha) * (now + z @ feedback - w)
                z, u = spike(u - 1), jnp.where(u > 1, 0, u)
                return (u, beta * w + 120 * (1 - beta) * (a * u + b * z), z), z

            x = x @ weight + bias
            return jax.lax.scan(step, (jnp.zeros_like(x[0]),) * 3, x, unroll=unroll)[1]

        def loss(weights: Any, x: Any, labels: Any) -> Any:
            logits = layer(layer(x, *weights[:7]), *weights[7:14]) @ weights[14] + weights[15]
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

        def update(weights: Any, moments: Any, *batch: Any) -> tuple[Any, Any]:
            changes, moments = optimizer.update(jax.grad(loss)(weights, *batch), moments, weights)
            return optax.apply_updates(weights, changes), moments

        optimizer = optax.adamw(LR, weight_decay=0.01)
        weights = [jnp.array(tensor.t().contiguous().numpy()) for tensor in weights_of(net)]
        self.state = weights, optimizer.init(weights)
        self.batch = jnp.array(x.numpy()), jnp.array(labels.numpy())
        self.grad, self.wait = jax.jit(jax.grad(loss)), jax.block_until_ready
        self.update = jax.jit(update, donate_argnums=(0, 1))

    def gradient(self, steps: int) -> Tensor:
        found = self.grad(self.state[0], *(part[:steps] for part in self.batch))
        return torch.from_numpy(np.array(found[0])).t()

    def step(self, _: int) -> None:
        self.state = self.wait(self.update(*self.state, *self.batch))


def compare(inputs: int, width: int, classes: int, steps: int, least: int) -> dict[str, Any]:
    """Each contestant's median step, once it has given snnkit's gradient."""
    net, x = network(inputs, width, classes), torch.randn(steps, BATCH, inputs)
    labels = torch.randint(classes, (steps, BATCH))
    torch.compiler.reset()
    field: dict[str, InTorch | InJax] = {"snnkit": InTorch(copy.deepcopy(net), x, labels)}
    for chunk in (1, 10):
        field[f"torch.compile/{chunk} steps"] = InTorch(Compiled(net, chunk), x, labels)
    for unroll in (1, 5):
        field[f"JAX/unrolled {unroll}"] = InJax(net, x, labels, unroll)

    right, results = field["snnkit"].gradient(CHECKED_STEPS).clone(), {}
    for name, entrant in field.items():
        started = time.perf_counter()
        error = ((entrant.gradient(CHECKED_STEPS) - right).norm() / right.norm()).item()
        if not error < 0.01:
            raise SystemExit(f"{name} computes something else: its gradient is off by {error:.2%}.")
        entrant.step(0)
        results[name] = {"first_seconds": time.perf_counter() - started, "gradient_error": error}
    for name, times in interleaved({n: e.step for n, e in field.items()}, least).items():
        results[name].update(seconds=statistics.median(times), steps=len(times))
    rates = [trace.output.mean().item() for trace in net.run(x).layers.values()]
    return {"firing_rates": rates, "contestants": results}
