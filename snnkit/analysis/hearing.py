"""Locate a sound as Jeffress proposed: by delay lines, and neurons that detect a coincidence."""

from __future__ import annotations

from typing import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from snnkit._random import seeded
from snnkit.functional.surrogate import FastSigmoid
from snnkit.network import DelayedLinear, Sequential
from snnkit.neurons import LIF

LEADS = {"left": 4, "ahead": 0, "right": -4}  # the steps by which the left ear hears a sound first
RIGHT_DELAY, LONGEST = 6, 12
WEIGHT = 0.6  # one spike stays below the threshold, and two together cross it
_STEPS, _CLICKS = 80, 0.08  # the length of a sound, and the chance of a click at each step


def ear_spikes(leads: Sequence[int] | Tensor, seed: int = 0) -> Tensor:
    """Random clicks at the left and the right ear, `[80, len(leads), 2]`.

    Both ears hear the same clicks, and the left one hears them `lead` steps sooner, from -6 to 6.

    >>> left, right = ear_spikes([4])[:, 0].T
    >>> torch.equal(left[:-4], right[4:])
    True
    """
    leads = torch.as_tensor(leads)
    if leads.dim() != 1 or leads.is_floating_point() or (leads.abs() > RIGHT_DELAY).any():
        raise ValueError(f"leads must be a list of whole steps from -6 to 6, got {leads.tolist()}.")
    draws = torch.rand(_STEPS, len(leads), generator=torch.Generator().manual_seed(seed))
    right = (draws < _CLICKS).float()
    right[:RIGHT_DELAY] = right[-RIGHT_DELAY - LONGEST :] = 0  # so that every click arrives
    left = right.gather(0, (torch.arange(_STEPS)[:, None] + leads) % _STEPS)
    return torch.stack([left, right], 2)


def detectors(delays: Sequence[float], beta: float) -> Sequential:
    """A neuron for each of `delays`, which hears the left ear that late, and the right 6 steps.

    >>> spikes = detectors([10, 6, 2], beta=0.3)(ear_spikes([4]))
    >>> int(spikes.sum(0).argmax())
    0
    """
    with seeded(0):
        lines = DelayedLinear(2, len(delays), LONGEST, bias=False)
    lines.weight.requires_grad_(False).fill_(WEIGHT)
    lines.delay.data.copy_(torch.tensor([[delay, RIGHT_DELAY] for delay in delays]))
    return Sequential(lines, LIF(beta, reset="zero", surrogate=FastSigmoid(5)))


def lead_tuning(net: Sequential) -> Tensor:
    """Each detector's spikes for each click, at every lead from -6 to 6: `[13, detectors]`.

    >>> lead_tuning(detectors([10], beta=0.3)).argmax() - 6
    tensor(4)
    """
    sounds = ear_spikes(torch.arange(-RIGHT_DELAY, RIGHT_DELAY + 1).repeat(20), seed=1)
    with torch.no_grad():
        fired, heard = (x.sum(0).unflatten(0, (20, -1)).sum(0) for x in (net(sounds), sounds))
    return fired / heard[:, :1]


def learn_delays(delays: Sequence[float], beta: float, updates: int) -> Iterator[list[float]]:
    """Train three `detectors` to answer left, ahead and right. Yield the delays after each update.

    >>> *_, learned = learn_delays([3, 9, 7], beta=0.3, updates=40)
    >>> [round(delay) for delay in learned]
    [10, 6, 2]
    """
    net, labels = detectors(delays, beta), torch.arange(3).repeat(32)
    delay, leads = net.get_parameter("0.delay"), torch.tensor(list(LEADS.values()))[labels]
    optimizer = torch.optim.Adam([delay], lr=0.2, betas=(0.5, 0.999))
    for update in range(updates):
        with torch.enable_grad():
            spikes = net(ear_spikes(leads, seed=2 + update))
            optimizer.zero_grad()
            F.cross_entropy(spikes.sum(0), labels).backward()
        assert delay.grad is not None
        delay.grad[:, 1] = 0  # the right ear's lines stay as they are
        optimizer.step()
        yield delay[:, 0].clamp(0, LONGEST).tolist()
