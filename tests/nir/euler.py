"""A simulator for NIR graphs, written from NIR's equations alone: forward Euler, in float64.

Nodes update in the order of the graph's edges, so an edge that leads back arrives one step late.
"""

import numpy as np
import torch
from torch.nn import functional


def _t(values):
    return torch.as_tensor(np.asarray(values), dtype=torch.float64)


def _sizes(value):
    return value if isinstance(value, str) else tuple(np.ravel(value).tolist())


class Simulator:
    def __init__(self, graph, dt):
        self.graph, self.dt, self.outputs, self.state = graph, dt, {}, {}
        self.order = list(dict.fromkeys(name for edge in graph.edges for name in edge))

    def run(self, sequence):
        return torch.stack([self.step(x) for x in sequence])

    def step(self, x):
        self.outputs["input"] = x
        for name in self.order[1:]:
            feeds = [self.output_of(a, len(x)) for a, b in self.graph.edges if b == name]
            self.outputs[name] = self.node(name, sum(feeds))
        return self.outputs["output"]

    def output_of(self, name, batch):
        if name not in self.outputs:  # feedback at the first step: that of no spikes
            shape = self.graph.nodes[name].input_type["input"]
            return self.node(name, torch.zeros(batch, *shape, dtype=torch.float64))
        return self.outputs[name]

    def node(self, name, x):
        node = self.graph.nodes[name]
        kind = type(node).__name__
        if kind == "NIRGraph":
            return self.state.setdefault(name, Simulator(node, self.dt)).step(x)
        if kind in ("Affine", "Linear"):
            return x @ _t(node.weight).T + _t(getattr(node, "bias", 0))
        if kind in ("Conv1d", "Conv2d"):
            geometry = map(_sizes, (node.stride, node.padding, node.dilation))
            return getattr(functional, kind.lower())(x, _t(node.weight), _t(node.bias), *geometry)
        if kind in ("AvgPool2d", "SumPool2d"):
            mean = functional.avg_pool2d(
                x, *map(_sizes, (node.kernel_size, node.stride, node.padding))
            )
            return mean * (np.prod(node.kernel_size) if kind == "SumPool2d" else 1)
        if kind == "Flatten":
            return torch.stack([sample.flatten(node.start_dim, node.end_dim) for sample in x])
        if kind == "Delay":
            past = self.state[name] = [x, *self.state.get(name, [])]
            return sum(old * _t(np.isclose(node.delay, n * self.dt)) for n, old in enumerate(past))
        if kind == "Scale":
            return x * _t(node.scale)
        if kind == "Threshold":
            return (x > _t(node.threshold)).double()
        return x if kind == "Output" else self.neuron(name, node, x)

    def neuron(self, name, node, x):
        i, v = self.state.get(name, (0, 0))
        if hasattr(node, "tau_syn"):
            x = i = i + self.dt / _t(node.tau_syn) * (-i + _t(node.w_in) * x)
        tau = getattr(node, "tau_mem", getattr(node, "tau", None))
        if tau is None:
            v = v + self.dt * _t(node.r) * x
        else:
            v = v + self.dt / _t(tau) * (_t(node.v_leak) - v + _t(node.r) * x)
        if not hasattr(node, "v_threshold"):
            self.state[name] = i, v
            return v
        fired = v > _t(node.v_threshold)
        self.state[name] = i, torch.where(fired, _t(node.v_reset), v)
        return fired.double()
