"""Find ordinary layers whose output for one sample depends on the other samples.

An ordinary layer sees `[time * batch, ...]`. One that takes axis 0 for time, as `x.roll(1, 0)`
does, moves values from sample to sample, and the network trains badly without any error.
"""

from __future__ import annotations

import copy
import random
from contextlib import contextmanager, suppress
from typing import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from snnkit._random import seeded
from snnkit.checkpoint.architecture import TYPES
from snnkit.network import PerStep, Sequential
from snnkit.neurons import Temporal
from snnkit.training.task import Task

_SAMPLES = 4  # in the trial batch
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
_HARMLESS = set(TYPES.values()) - {nn.Softmax, nn.Softmin, nn.LogSoftmax}  # these may take axis 0


def mixing_faults(task: Task) -> dict[str, str]:
    """A message for each layer that mixes samples, found by trial on a copy of the network."""
    faults: dict[str, str] = {}
    if not _suspects(task.runner):
        return faults
    # A network that cannot be copied, or that refuses the trial batch, may still train well.
    with _as_a_trial(task.device), suppress(Exception):
        runner, inputs = _copy(task.runner), {}
        net = runner if task.runner is task.net else next(runner.children())
        hooks = [
            layer.register_forward_pre_hook(lambda m, args: inputs.update({m: args[0].clone()}))
            for layer in _suspects(runner)
        ]
        x = torch.cat([task.example] * _SAMPLES).to(task.device)
        task.run(x.to(task.precision.stored) if x.is_floating_point() else x, runner)
        for hook in hooks:
            hook.remove()
        for path, layer in net.named_modules():
            if layer in inputs and _mixes(layer, inputs[layer]):
                faults[f"mixes {path}"] = (
                    f"Layer {path!r} ({type(layer).__name__}) mixes samples: its output for one "
                    "sample depends on the others in the batch. An ordinary layer gets time folded "
                    "into the batch, [time * batch, ...], so its first axis is not time. For a "
                    "layer that sees time, subclass sk.Temporal and write scan(x, state), which "
                    "returns (output, state)."
                )
    return faults


def _suspects(net: nn.Module) -> list[nn.Module]:
    """The layers that get time folded into the batch, and that are not known to be harmless."""
    return [
        layer
        for parent in net.modules()
        if isinstance(parent, (Sequential, PerStep))
        for layer in parent.children()
        if not any(isinstance(part, (Temporal, PerStep)) for part in layer.modules())
        and any(type(part) not in _HARMLESS for part in layer.modules())
    ]


@contextmanager
def _as_a_trial(device: torch.device) -> Iterator[None]:
    """Keep no gradients, and leave the generators of torch, NumPy and Python as they were."""
    with seeded(0, device), torch.no_grad():
        numpy_state, python_state = np.random.get_state(), random.getstate()
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)


def _copy(net: nn.Module) -> nn.Module:
    """A copy in evaluation mode, without BatchNorm, which pools samples on purpose."""
    # deepcopy refuses a computed tensor, such as a pruned weight, unless it is handed the copy.
    tensors = [v for module in net.modules() for v in vars(module).values() if torch.is_tensor(v)]
    net = copy.deepcopy(net, {id(tensor): tensor.detach().clone() for tensor in tensors})
    for module in net.modules():
        if isinstance(module, _BATCH_NORMS):
            vars(module)["forward"] = torch.clone
    return net.eval()


def _mixes(layer: nn.Module, x: Tensor) -> bool:
    """Whether new values for half of the samples, at every step, change the others' output."""
    kept = torch.arange(len(x), device=x.device) % _SAMPLES >= _SAMPLES // 2
    changed = (torch.rand(x.shape, device=x.device) * x.abs().max().clamp(min=1)).to(x.dtype)
    changed[kept] = x[kept]
    outputs, next_draws = [], set()
    for inputs in (x, x, changed):
        with seeded(0, x.device):
            outputs.append(layer(inputs.clone())[kept].float())
            next_draws.add(torch.rand((), device=x.device).item())
    first, again, other = outputs
    # Noise that the seed does not repeat, or whose draws depend on the input, hides the answer.
    repeats = torch.equal(first, again) and len(next_draws) == 1
    return repeats and not torch.allclose(first, other, rtol=1e-3, atol=1e-5)
