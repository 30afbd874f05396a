"""Engines run the forward pass, the backward pass and the update on one kind of device."""

from __future__ import annotations

import math
import os
from typing import Any, Callable, Mapping, NamedTuple

import torch
from torch import Tensor, nn

from snnkit import _checks
from snnkit._random import generators_of
from snnkit.network.copying import copy_of
from snnkit.neurons import neurons_in
from snnkit.neurons.recording import Rates, Recorded, Request, rates_by_path
from snnkit.training import diagnosis, optimizers
from snnkit.training.batches import Batch, Split
from snnkit.training.history import DROPPED, RATE
from snnkit.training.precision import HALVES, weights_dtype
from snnkit.training.task import Task

# The engines of devices that torch does not drive, by name. Each is made from (the device's name,
# the task, its data, a seed). `snnkit/__init__.py` adds the IPU's.
ENGINES: dict[str, Callable[[str, Task, Split, int], Engine]] = {}


class StepResult(NamedTuple):
    """What training on one batch measured. The tensors may still be on their device."""

    loss: Tensor | float
    answers: Tensor
    layers: Mapping[str, Tensor | float]  # further columns of the history
    ends_in_spikes: bool = True


def layer_columns(rates: Rates) -> dict[str, Any]:
    """The history's columns for each layer."""
    columns = {RATE + path: rate for path, rate in rates.firing.items()}
    for path, share in rates.dropped.items():
        columns[DROPPED + path] = share
    return columns


def finite_loss(loss: Any) -> float:
    """The loss as a number, or an error if it is NaN or infinite."""
    if not math.isfinite(value := loss.item()):
        raise _checks.NonFiniteError(diagnosis.BAD_LOSS.format(value))
    return value


def choose_device(net: nn.Module, device: str | torch.device | None) -> torch.device:
    """The device asked for, if this machine has it; by default, the one that `net` is on."""
    if device is None:
        return next((t.device for t in (*net.parameters(), *net.buffers())), torch.device("cpu"))
    if str(device) in ENGINES:
        return torch.device("cpu")  # such an engine takes its weights and batches from the host
    kind, _, index = str(device).partition(":")
    if _checks.one_of("device", kind, ("cpu", "cuda", "mps", *ENGINES)) in ENGINES:
        raise ValueError(f"device is {str(device)!r}, but IPUs are not numbered. Pass {kind!r}.")
    found = {
        "cpu": 1,
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
    }[kind]
    if kind == "cuda" and found and not index:  # torchrun numbers the processes of each machine
        index = os.environ.get("LOCAL_RANK") or str(torch.cuda.current_device())
        device = f"cuda:{index}"
    if not (index or "0").isdigit() or int(index or 0) >= found:
        raise ValueError(
            f"device is {str(device)!r}, but torch {torch.__version__} finds {found} "
            f"{kind} devices here. Use device='cpu', or see what `snnkit doctor` says."
        )
    return torch.device("cpu") if kind == "cpu" else torch.device(kind, int(index or 0))


class Engine:
    """Runs a task's batches on a CPU or a GPU, in one process or several, by backpropagation.

    Other engines override its public methods. Each can be used again after `close`.
    """

    batches_per_call = 1

    def __init__(self, task: Task) -> None:
        stored = task.precision.require().stored
        task.world.connect(task.device)
        self._task, self._runner, self._neurons = task, task.runner, neurons_in(task.net)
        self._parallel: nn.Module | None = None
        moves = (task.device, stored) != (choose_device(task.net, None), weights_dtype(task.net))
        if moves and not task.learning:  # evaluation leaves the network as it was
            self._runner = copy_of(task.runner).to(task.device, stored).eval()

    def start_training(self) -> torch.optim.Optimizer:
        """Return the optimiser that `train` follows. Refuse an option that cannot be honoured."""
        task, options = self._task, self._task.options
        task.net.to(task.device, task.precision.stored)
        task.world.broadcast(task.net.parameters())
        self._request = Request("traces" if options.regularizer else "rates")
        self._generators = generators_of(task.device)
        self._weights = [p for p in task.net.parameters() if p.requires_grad]
        # A weight in half precision would lose small updates, so a float32 master copy gets them.
        halves = [p for p in self._weights if p.dtype in HALVES]
        self._masters = {p: nn.Parameter(p.detach().float()) for p in halves}
        self._scaler = task.precision.loss_scaler()
        optimized = [self._masters.get(p, p) for p in self._weights]
        self._optimizer = optimizers.make_optimizer(options.optimizer, optimized, options.lr)
        if options.delay_lr or self._optimizer is not options.optimizer:  # which has its own rates
            delays = optimizers.delays_in(task.net, options.delay_lr)
            optimized = [self._masters.get(p, p) for p in delays]
            optimizers.separate(self._optimizer, optimized, options.delay_lr)
        return self._optimizer

    def train(self, batches: list[Batch], seed: int) -> list[StepResult]:
        """Learn from up to `batches_per_call` batches, in a `seeded` block and training mode."""
        for weights in (self._weights, *[g["params"] for g in self._optimizer.param_groups]):
            for weight in weights:
                weight.grad = None
        for generator in self._generators:
            generator.manual_seed(seed)
        result = self._gradients(batches[0])
        self._update()
        return [result]

    def _gradients(self, batch: Batch) -> StepResult:
        """Leave a gradient in each weight."""
        task = self._task
        if self._parallel is None:
            self._parallel = task.world.data_parallel(self._runner)
        with task.precision.autocast():
            output, recorded = task.record(batch.inputs, self._parallel, self._request, batch.real)
        loss, answers = task.loss_and_answers(output, batch)
        total, columns = loss, {}
        if task.options.regularizer:
            penalty, recorded = task.penalty(output, recorded, batch)
            total, columns = loss + penalty, {"penalty": penalty.detach().to(loss)}
        if task.lists.settings:
            total = total + task.lists.penalty(recorded)
        value = self._checked(total)
        result = self._result(value if total is loss else loss.detach(), answers, recorded, columns)
        if task.world.size > 1:  # gradients are averaged over processes, not over samples
            total = total * (batch.weight * task.world.size)
        (self._scaler.scale(total) if self._scaler else total).backward()
        return result

    def _result(self, loss: Any, answers: Tensor, recorded: Recorded, columns: dict) -> StepResult:
        rates = rates_by_path(recorded, self._neurons)
        return StepResult(loss, answers, {**columns, **layer_columns(rates)}, rates.ends_in_spikes)

    def _checked(self, loss: Tensor) -> Tensor | float:
        """Stop before a non-finite loss reaches the weights, unless reading it means waiting."""
        waits = self._task.world.size > 1 or self._task.on_accelerator
        return loss.detach() if waits else finite_loss(loss)

    def _update(self) -> None:
        """Take one step down the weights' gradients."""
        for weight, master in self._masters.items():
            master.grad = None if weight.grad is None else weight.grad.float()
        if self._task.options.clip:
            if self._scaler:
                self._scaler.unscale_(self._optimizer)
            self._clip(self._task.options.clip)
        if self._scaler:
            self._scaler.step(self._optimizer)
            self._scaler.update()
        else:
            optimizers.step(self._optimizer)
        for weight, master in self._masters.items():
            weight.detach().copy_(master.detach())

    def _clip(self, most: float) -> None:
        """Scale the gradients down so that their joint norm is at most `most`."""
        weights = [weight for group in self._optimizer.param_groups for weight in group["params"]]
        nn.utils.clip_grad_norm_(weights, most)

    def infer(self, batch: Batch) -> Tensor:
        """The network's output. The task's runner is in evaluation mode, with gradients off."""
        with self._task.precision.autocast():
            return self._task.record(batch.inputs, self._runner, Request(), batch.real)[0]

    def sync(self) -> None:
        """Make the task's network hold the newest weights."""
        self._task.world.broadcast(self._task.net.buffers())

    def end_epoch(self) -> None:
        """Get the network ready to be checked, validated and perhaps kept as the best."""
        self.sync()

    def close(self) -> None:
        """Release the device."""
        self._parallel = None

    def state_dict(self) -> dict[str, Any]:
        """What a resumed run needs of the engine; nothing, if a run cannot be resumed on it."""
        saved = self._optimizer.state_dict()
        scaler = self._scaler.state_dict() if self._scaler else None
        return {
            "optimizer": {"groups": saved["param_groups"], "state": [*saved["state"].items()]},
            # Files call the master weights "twins".
            "precision": {"twins": [*self._masters.values()], "scaler": scaler},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from such a state."""
        for master, saved in zip(self._masters.values(), state["precision"]["twins"]):
            master.detach().copy_(saved)
        if self._scaler:
            self._scaler.load_state_dict(state["precision"]["scaler"])
        per_machine = ("fused", "foreach", "capturable")  # how it runs, not what it computes
        groups = [
            {**now, **{k: v for k, v in saved.items() if k not in per_machine}}
            for now, saved in zip(self._optimizer.param_groups, state["optimizer"]["groups"])
        ]
        moments = dict(state["optimizer"]["state"])
        self._optimizer.load_state_dict({"state": moments, "param_groups": groups})
