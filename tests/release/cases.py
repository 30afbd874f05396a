"""Programs written against release 0.1.0. That release ran them to make the files in `files/`."""

from typing import NamedTuple

import torch
from torch import nn

import snnkit as sk


class Adapted(NamedTuple):
    membrane: torch.Tensor
    adaptation: torch.Tensor


class Adaptive(sk.Neuron):
    def __init__(self):
        super().__init__()
        self.strength = nn.Parameter(torch.tensor(0.2))

    def initial_state(self, x):
        return Adapted(torch.zeros_like(x), torch.zeros_like(x))

    def update(self, x, state):
        membrane = 0.9 * state.membrane + x
        spikes = sk.surrogate.FastSigmoid()(membrane - 1 - state.adaptation)
        adaptation = 0.95 * state.adaptation + self.strength * spikes
        return spikes, Adapted(membrane - spikes.detach(), adaptation)


def dense(**options):
    return sk.models.dsnn(12, input_shape=(6,), classes=3, seed=0, **options)


def every_layer():
    ramp, feedback = torch.linspace(0.5, 0.9, 8), nn.Linear(8, 8)
    return sk.Sequential(
        sk.Standardize(0.1, 0.3),
        nn.Linear(6, 8),
        sk.CubaLIF(0.5, ramp, recurrent=-0.2, learn=("alpha", "beta", "threshold", "recurrent")),
        sk.Residual(
            sk.PerStep(nn.Linear(8, 8)),
            sk.LIF(0.8, threshold=ramp / 4, reset="zero", detach_reset=False, recurrent=feedback),
        ),
        sk.LIF(0.7, reset="none", surrogate=sk.surrogate.ATan(3)),
        nn.Linear(8, 3),
        sk.LI(0.6, learn="beta"),
    )


# Each with the shape of one sample. Only "own" needs `into=` to be loaded.
NETWORKS = {
    "dense": (dense, (6,)),
    "convolutional": (lambda: sk.models.csnn(2, input_shape=(1, 8, 8), classes=3), (1, 8, 8)),
    "sparse": (lambda: sk.sparse.convert(dense(), capacity=3), (6,)),
    "every-layer": (every_layer, (6,)),
    "own": (lambda: dense(neuron=Adaptive()), (6,)),
}


def waves(*shape):
    """Numbers in [0, 1] that depend on no random generator."""
    count = torch.Size(shape).numel()
    return ((torch.arange(count, dtype=torch.float64) * 37 % 101) / 100).reshape(shape)


def results(net, shape):
    """Everything that a run in two parts records, and the gradients, by name."""
    x = 2 * waves(9, 4, *shape)
    first = net.run(x[:4])
    trace = net.run(x[4:], first.state)
    found = {"call": net(x), "held": net(x[0], steps=5), "output": trace.output}
    for path, layer in trace.layers.items():
        found.update({f"{path}.{name}": values for name, values in layer.fields.items()})
        state = layer.state._asdict().items()
        found.update({f"{path}.state.{name}": value for name, value in state if value is not None})
    names, weights = zip(*net.named_parameters())
    gradients = torch.autograd.grad(found["call"], weights, waves(*found["call"].shape) - 0.5)
    found.update({f"gradient.{name}": gradient for name, gradient in zip(names, gradients)})
    return {name: values.detach().contiguous().clone() for name, values in found.items()}


def samples():
    labels = torch.arange(48) % 3
    return 0.3 * waves(48, 6) + 0.7 * (torch.arange(6) // 2 == labels[:, None]), labels


RUN = {"steps": 6, "epochs": 4, "batch_size": 12, "validation": 0.25, "lr": 0.01}


def learner():
    return dense(neuron=sk.CubaLIF(0.5, 0.9, learn=("beta", "threshold"))).double()


def table():
    """The same samples as the text of a CSV file."""
    rows = [
        ",".join([*(f"{value:.4f}" for value in x), ("ash", "elm", "oak")[label]])
        for x, label in zip(*(part.tolist() for part in samples()))
    ]
    return "\n".join(["a,b,c,d,e,f,tree", *rows]) + "\n"
