"""One model, compiled for the IPU: PopTorch's options, executor and optimisers."""

from __future__ import annotations

import os
from typing import Any

import torch
from torch import Tensor, nn

from snnkit import _files
from snnkit._random import seeded
from snnkit.backends.popart import ops
from snnkit.ipu import machine

_ONE_UPDATE = machine.Settings(iterations=1, shards=1)
_ADAM = ("lr", "betas", "eps", "weight_decay")
_OPTIMIZERS = {
    torch.optim.AdamW: _ADAM,
    torch.optim.Adam: _ADAM,
    torch.optim.SGD: ("lr", "momentum", "dampening", "weight_decay", "nesterov"),
}


class Session:
    """Runs `model`, and trains it if there is an `optimizer`. The first call compiles it."""

    def __init__(
        self,
        model: Any,
        device: str,
        settings: machine.Settings = _ONE_UPDATE,
        *,
        seed: int = 0,
        optimizer: Any = None,
        half: bool = False,
        timed: bool = False,
    ) -> None:
        poptorch, self.model, self.optimizer = ops.sdk(), model, optimizer
        self._simulated, self._ipus = machine.simulated(device), settings.replicas * settings.shards
        options = poptorch.Options()
        options.deviceIterations(settings.iterations)
        options.replicationFactor(settings.replicas)
        options.broadcastBuffers(False)  # PopTorch cannot, so the host reads the first replica's
        if settings.shards > 1:  # the default is a pipeline, which needs gradient accumulation
            options.setExecutionStrategy(poptorch.ShardedExecution())
        options.outputMode(poptorch.OutputMode.All)
        options.useIpuModel(self._simulated)
        options.logCycleCount(timed)
        # Name scopes put a hook on every layer, and a hooked layer must run for each held step.
        options.disableModuleNamescope()
        with seeded(0):  # it would reseed the host's generator too
            options.randomSeed(seed)
        if not self._simulated:
            # Graphcore's notebooks name a folder for compiled programs in one of two variables.
            named = os.getenv("POPTORCH_CACHE_DIR") or os.getenv("POPLAR_EXECUTABLE_CACHE_DIR")
            options.enableExecutableCaching(named or str(_files.cache() / "ipu" / "executables"))

        if optimizer is None:
            self.executor = poptorch.inferenceModel(model.eval(), options)
        else:
            # Rounding at random lets updates that are too small for float16 add up on average.
            options.Precision.enableStochasticRounding(half)
            self.executor = poptorch.trainingModel(model.train(), options, optimizer)

    def __call__(self, *inputs: Tensor) -> Any:
        try:
            return self.executor(*(x.contiguous() for x in inputs))
        except ops.sdk().Error as error:
            if "Failed to acquire" not in str(error):
                raise
            raise OSError(
                f"The IPUs are busy: {self._ipus} could not be acquired.\n"
                "Shut down the kernels of other notebooks, or close() a Trainer that is still "
                "open; `gc-monitor` shows who holds them. POPTORCH_WAIT_FOR_IPU=1 waits instead."
            ) from error

    def set_rates(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates):
            group["lr"] = rate
        self.executor.setOptimizer(self.optimizer)

    def download(self) -> None:
        """Bring the model's weights up to date. Detaching has done that already."""
        if self.executor.isAttachedToDevice():
            self.executor.copyWeightsToHost()

    def upload(self) -> None:
        """Send the model's weights to the device. Attaching will do that anyway."""
        if self.executor.isAttachedToDevice():
            self.executor.copyWeightsToDevice()

    def release(self) -> None:
        """Free the IPUs until the next call, and keep the compiled program."""
        if self.executor.isAttachedToDevice() and not self._simulated:
            self.executor.detachFromDevice()

    def close(self) -> None:
        """Free the IPUs and the program."""
        try:
            self.release()
        finally:
            self.executor.destroy()


def check_optimizer(optimizer: torch.optim.Optimizer, clip: float | None) -> None:
    """PopTorch does not run an optimiser's code: it has its own versions of a few."""
    flags = {f for group in optimizer.param_groups for f in ("amsgrad", "maximize") if group.get(f)}
    if type(optimizer) not in _OPTIMIZERS or flags:
        got = " with ".join([type(optimizer).__name__, *sorted(flags)])
        raise ValueError(
            "On an IPU the optimizer must be torch's AdamW, Adam or SGD, without amsgrad or "
            f"maximize; got {got}. Leave out optimizer= to use AdamW."
        )
    # PopART clips SGD's velocity, and Adam's gradient only after it has added the weight decay.
    kind, decays = type(optimizer), any(group["weight_decay"] for group in optimizer.param_groups)
    if clip and (kind is torch.optim.SGD or (kind is torch.optim.Adam and decays)):
        raise ValueError(
            "On an IPU, clip needs AdamW, or Adam without weight decay, since PopTorch clips "
            f"something other than the gradient for the rest; got {kind.__name__}. "
            "Leave out optimizer= to use AdamW."
        )


def translate(optimizer: Any, copies: dict[int, nn.Parameter], **options: Any) -> Any:
    """PopTorch's version of `optimizer`, for `copies` of its weights, keyed by `id(weight)`."""
    names, groups = _OPTIMIZERS[type(optimizer)], []
    for group in optimizer.param_groups:
        weights = [copies[id(weight)] for weight in group["params"] if id(weight) in copies]
        groups.append({"params": weights, **{name: group[name] for name in names}})
    kind = getattr(ops.sdk().optim, type(optimizer).__name__)
    return kind(groups, **{name: groups[0][name] for name in names}, **options)
