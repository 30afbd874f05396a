"""Compare `sk.cost` with NeuroBench's synaptic operations, on the same layers and spikes.

python -m pip install --no-deps neurobench
python benchmarks/against_neurobench.py
"""

from __future__ import annotations

import torch
from neurobench.metrics.workload import SynapticOperations
from neurobench.models import TorchModel
from torch import Tensor, nn

import snnkit as sk


def compare(name: str, net: sk.Sequential, x: Tensor) -> bool:
    ours = sk.cost(net, x, static=False)
    assert ours.ordinary is not None
    model, metric = TorchModel(net), SynapticOperations()
    model.register_hooks()
    with torch.no_grad():
        theirs = metric(model, model(x), (x.transpose(0, 1),))
    pairs = {
        "Effective_ACs": ours.accumulates,
        "Effective_MACs": ours.multiply_accumulates,
        "Dense": ours.ordinary.multiply_accumulates,
    }
    for key, count in pairs.items():
        print(f"{name:<22}{key:<16}{count:>14,.2f}{theirs[key]:>14,.2f}")
    return all(count == theirs[key] for key, count in pairs.items())


def main() -> None:
    torch.manual_seed(0)
    images = sk.datasets.load("digits").test[:4][0]
    spikes, held = sk.encode.rate(images, 5), images.expand(5, *images.shape)
    pruned = sk.models.dsnn(100)
    pruned.get_parameter("1.weight").data[::2, ::3] = 0
    grouped = nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2)
    recurrent = sk.models.dsnn(100, neuron=lambda n: sk.LIF(0.9, recurrent=nn.Linear(n, n)))
    cases = {
        "dense, spikes": (sk.models.dsnn(100), spikes),
        "dense, real values": (sk.models.dsnn(100), held),
        "pruned": (pruned, spikes),
        "convolutional": (sk.models.csnn(), spikes),
        "groups, stride": (sk.Sequential(nn.Conv2d(1, 4, 3), sk.LIF(0.9), grouped), held),
        "recurrent": (recurrent, spikes),
    }
    print(f"{'snnkit':>52}{'NeuroBench':>14}")
    agreed = [compare(name, *case) for name, case in cases.items()]
    raise SystemExit(0 if all(agreed) else "The counts differ.")


if __name__ == "__main__":
    main()
