"""Learning as it happens: STDP on one neuron, and the rules of `fit` on the cue task."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from snnkit import _checks, datasets
from snnkit._random import seeded
from snnkit.functional.surrogate import Exponential
from snnkit.network import Sequential
from snnkit.neurons import LI, LIF, decay
from snnkit.neurons.alif import ALIF
from snnkit.training import Trainer
from snnkit.training.rules import STDP, Rule

INPUTS, CORRELATED = 40, 10
_RATE, _ROUND = 0.03, 200  # each input's spikes in a step, and the steps between updates
_TRIAL = 2250  # the milliseconds of a trial of the cue task


def stdp_window(rule: STDP, lags: Sequence[int]) -> Tensor:
    """The change that `rule` makes for one pair of spikes, at each lag from input to output.

    >>> stdp_window(STDP(a_plus=1, a_minus=0.5), [-20, 0, 20])
    tensor([-0.1839,  1.0000,  0.3679])
    """
    reach = max(map(abs, lags))
    steps = torch.arange(-reach, reach + 1).reshape(-1, 1, 1)
    return rule.change(steps == 0, steps == torch.tensor(lags))[0][:, 0]


def correlated_spikes(shared: float, seed: int = 0) -> Tensor:
    """Spikes `[200, 1, 40]` at one rate. The first ten inputs share that part of theirs.

    >>> spikes = correlated_spikes(shared=1.0)
    >>> torch.equal(spikes[..., 0], spikes[..., 9])
    True
    """
    random = torch.Generator().manual_seed(seed)
    own, copies, source = torch.rand(3, _ROUND, 1, INPUTS, generator=random)
    together = (copies < shared) & (torch.arange(INPUTS) < CORRELATED)
    return (torch.where(together, source[..., :1], own) < _RATE).float()


def find_correlated(rule: STDP, shared: float, rounds: int) -> Iterator[Tensor]:
    """One neuron's 40 weights at first, and after each round of `correlated_spikes` under `rule`.

    >>> *_, weights = find_correlated(STDP(0.02, 0.024, bounds=(0, 1)), shared=0.5, rounds=80)
    >>> bool(weights[:10].min() > weights[10:].mean())
    True
    """
    state = traces = None
    with seeded(0):
        synapse = nn.Linear(INPUTS, 1, bias=False).requires_grad_(False)
    neuron = LIF(beta=0.8, threshold=3.0, reset="zero")
    yield synapse.weight.fill_(0.5)[0].clone()
    for number in range(rounds):
        pre = correlated_spikes(shared, seed=number)
        trace = neuron.run(synapse(pre), state)
        state, traces = trace.state, rule.update(synapse, pre, trace.output, traces)
        yield synapse.weight[0].clone()


@functools.lru_cache(maxsize=4)
def cue_task(steps: int) -> datasets.Data:
    """`datasets.load("cues", bins=steps)`, made only once.

    >>> cue_task(90).train.sample_shape
    (90, 40)
    """
    return datasets.load("cues", bins=steps)


def cue_network(steps: int, *, adapts: bool = True, seed: int = 0) -> Sequential:
    """64 recurrent `ALIF` neurons and a leaky read-out, for trials that are cut into `steps`.

    >>> cue_network(90)(torch.zeros(90, 8, 40)).shape
    torch.Size([90, 8, 2])
    """
    dt = _TRIAL / _checks.whole_number("steps", steps)
    with seeded(seed):
        synapse, feedback = nn.Linear(40, 64, bias=False), nn.Linear(64, 64, bias=False)
        nn.init.normal_(synapse.weight, std=2 / 40**0.5)
        nn.init.normal_(feedback.weight, std=0.3 / 64**0.5)
        beta, rho, kappa = (decay(milliseconds, dt) for milliseconds in (20.0, 2000.0, 100.0))
        options: Any = {"threshold": 0.6, "surrogate": Exponential(slope=2, height=0.3)}
        neuron = ALIF(beta, rho, 0.05 * adapts, recurrent=feedback, **options)
        return Sequential(synapse, neuron, nn.Linear(64, 2), LI(kappa))


def cue_trainer(rule: str | Rule, steps: int, *, adapts: bool = True, seed: int = 0) -> Trainer:
    """A `Trainer` of `cue_network` by `rule`: 256 batches of 16 trials, read at the last step.

    >>> cue_trainer("eprop", 90).step()["samples"]
    16
    """
    net = cue_network(steps, adapts=adapts, seed=seed)
    recipe: Any = {"epochs": 1, "batch_size": 16, "lr": 0.01, "optimizer": "adam", "clip": 1.0}
    return Trainer(net, cue_task(steps), rule=rule, readout="last", seed=seed, **recipe)


class _Meter(TorchDispatchMode):
    """Sees each of torch's operations, and notes the memory of the new tensors while they live."""

    def __init__(self) -> None:
        super().__init__()
        self.alive: dict[StorageWeakRef, int] = {}
        self.at_most = self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not any(returned.alias_info for returned in func._schema.returns):
            for x in result if isinstance(result, (tuple, list)) else [result]:
                if isinstance(x, Tensor) and not x.is_meta:
                    storage = x.untyped_storage()
                    self.alive[StorageWeakRef(storage)] = storage.nbytes()
                    self.at_most += storage.nbytes()
        if self.at_most > 1.01 * self.peak:  # only then is it worth looking for the dead
            self.alive = {ref: size for ref, size in self.alive.items() if not ref.expired()}
            self.at_most = sum(self.alive.values())
            self.peak = max(self.peak, self.at_most)
        return result


def peak_bytes(work: Callable[[], object]) -> int:
    """The most memory that the tensors made by `work()` take at one time, to within 1%.

    >>> peak_bytes(lambda: torch.ones(1000) + torch.ones(1000))
    12000
    """
    meter = _Meter()
    with meter:
        work()
    return meter.peak


def rule_memory(rule: str | Rule, steps: int) -> int:
    """The `peak_bytes` of a first update of `cue_network` on 16 trials, less the trials' own.

    >>> rule_memory(sk.rules.Truncated(10), 90) < rule_memory("bptt", 90)
    True
    """
    x = torch.rand(16, steps, 40, generator=torch.Generator().manual_seed(0)) < 20 / steps
    data = x.float(), torch.arange(16) % 2
    trainer = Trainer(cue_network(steps), data, rule=rule, readout="last")
    return peak_bytes(trainer.step) - data[0].numel() * data[0].element_size()
