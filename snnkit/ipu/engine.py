"""What `fit` and `evaluate` run on an IPU: fixed shapes, the batch first, the loss in `forward`."""

from __future__ import annotations

import math
import sys
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction

from snnkit._random import seeded
from snnkit.backends import backend
from snnkit.backends.popart import ops
from snnkit.functional.sequences import Steps
from snnkit.ipu import machine
from snnkit.ipu.batches import Format, padding_left_out, steps_of
from snnkit.ipu.session import Session, check_optimizer, translate
from snnkit.network import Sharded, SpikeList
from snnkit.network.copying import copy_of
from snnkit.neurons import neurons_in
from snnkit.neurons.recording import Recorded, Request, rates_by_path
from snnkit.training.batches import Batch, Split
from snnkit.training.engine import Engine, StepResult, layer_columns
from snnkit.training.lists import overflow_in
from snnkit.training.optimizers import delays_in, make_optimizer
from snnkit.training.task import Task


class _Inference(nn.Module):
    """A copy of the task's network, since PopTorch rewrites the model that it is given."""

    def __init__(self, task: Task, shards: int, form: Format) -> None:
        super().__init__()
        runner: Any = copy_of(task.runner).to("cpu", task.precision.dtype)
        self.task, self.form, self.runner = task, form, runner
        # The names of the measured columns, and whether the network ends in spikes. Tracing
        # appends them to a list, because it runs on a shallow copy of this module.
        self.traced: list[tuple[list[str], bool]] = []
        self.first_ipu = 0 if shards > 1 else None
        for ipu, stage in enumerate(runner.stages(shards)[:-1] if shards > 1 else (), 1):
            stage[-1]._next_ipu = ipu

    def record(self, x: Tensor, real: Tensor, request: Request) -> tuple[Tensor, Recorded]:
        ops.continue_on(self.first_ipu)
        with padding_left_out(self.runner, real.t()) if self.form.padded else nullcontext():
            return self.task.record(x, self.runner, request)

    def forward(self, x: Tensor, real: Tensor) -> Any:
        return self.record(x, real, Request())[0].transpose(0, 1)


class _Training(_Inference):
    def forward(self, x: Tensor, real: Tensor, *more: Tensor) -> Any:
        """`shares` is each sample's part of the update. A row of `schedule` is `_list_schedule`."""
        task, (targets, scored, shares, schedule) = self.task, more
        ops.continue_on(self.first_ipu)
        layers = [layer for layer in self.runner.modules() if isinstance(layer, SpikeList)]
        for column, layer in enumerate(layers, 1):
            if layer.gradient_threshold is not None:  # as an input, it can change between calls
                vars(layer)["gradient_threshold"] = schedule[0, column]
        net = self.runner if task.runner is task.net else next(self.runner.children())
        output, recorded = self.record(x, real, Request("rates"))
        output, rates = output.float(), rates_by_path(recorded, neurons_in(net))
        columns = layer_columns(rates)
        self.traced.append((list(columns), rates.ends_in_spikes))

        def mean_loss(output: Tensor, samples: slice) -> tuple[Tensor, Tensor]:
            steps = Steps(scored[samples].t(), scored[samples].t()) if self.form.masked else None
            return task.loss_and_answers(output, Batch(x, targets[samples], steps))

        # A loss is a mean over the batch. Make the missing samples repeat the first one's output,
        # whose own loss can then be taken out again exactly.
        present, first = shares > 0, output[:, :1]
        filled = torch.where(present.reshape(-1, *[1] * (output.dim() - 2)), output, first)
        mean, answers = mean_loss(filled, slice(None))
        missing = len(shares) - present.float().sum()
        total = len(shares) * mean - missing * mean_loss(first, slice(1))[0]
        loss = total * shares[0]
        if task.lists.settings.get("overflow"):
            loss = loss + shares.sum() * schedule[0, 0] * overflow_in(recorded)

        numbers = torch.stack([total, *(value.float() for value in columns.values())])
        return numbers.unsqueeze(0), answers, ops.sdk().identity_loss(loss, reduction="sum")


class IpuEngine(Engine):
    """Trains and runs a task's network on an IPU, which it holds from a call until `close`."""

    def __init__(self, device: str, task: Task, split: Split, seed: int) -> None:
        if task.processes.size > 1:
            raise ValueError(
                f"device={device!r} runs in one process, not under torchrun. For several IPUs, "
                "ask for replicas with ipu.options."
            )
        self._task, self._device, self._split, self._seed = task, device, split, seed
        chosen = machine.settings()
        shards = len(task.net.stages(chosen.shards)) if isinstance(task.net, Sharded) else 1
        self._for_inference = machine.Settings(iterations=1, shards=shards)
        self._settings = chosen._replace(shards=shards) if task.learning else self._for_inference
        machine.require(device, self._settings.replicas, shards)
        if task.precision.name not in ("float32", "float16"):
            raise ValueError(
                f"An IPU computes in float32 or float16, not {task.precision.name}. "
                "Pass one of those as the precision."
            )
        if self._device == "ipu" and machine.simulated():
            print("Using the IPU's simulator, as the environment asks.", file=sys.stderr)
        if not task.learning:
            _try_on_host(task, split)
        self._training: Session | None = None
        self._inference: Session | None = None
        self._trained = False  # whether the device has newer weights than the task's network
        self._moments: dict[str, object] | None = None  # the optimiser's state, while closed

    def start_training(self) -> torch.optim.Optimizer:
        task, options = self._task, self._task.options
        if options.resume is not None:
            raise ValueError(
                "A run cannot be resumed on an IPU, which keeps the optimiser's state to itself. "
                "Load the network and call fit, to train it further."
            )
        if options.regularizer:
            raise ValueError(
                f"regularizer is not available on device={self._device!r}. Leave it out, or train "
                "on a CPU or GPU."
            )
        if delays_in(task.net, options.delay_lr):
            raise ValueError(
                f"Delays cannot learn on device={self._device!r}. Train on a CPU or GPU, or freeze "
                "each with layer.delay.requires_grad_(False) and leave out delay_lr."
            )
        _try_on_host(task, self._split)
        # An update cannot be skipped on the device, so the calls must add up to an epoch.
        updates = math.ceil(self._split.updates(task.world) / self._settings.replicas)
        limit = min(self._settings.iterations, updates)
        iterations = max(n for n in range(1, limit + 1) if updates % n == 0)
        self._settings = self._settings._replace(iterations=iterations)
        self.batches_per_call = iterations * self._settings.replicas
        weights = [p for p in task.net.parameters() if p.requires_grad]
        self._optimizer = make_optimizer(options.optimizer, weights, options.lr)
        check_optimizer(self._optimizer, options.clip)
        return self._optimizer

    def train(self, batches: list[Batch], seed: int) -> list[StepResult]:
        """Make one update for every `replicas` batches."""
        task, replicas = self._task, self._settings.replicas
        if self._inference:
            self._inference.release()
        form = self._format_for(self._training, batches, Format(self._split.batch_size))
        if self._training and form != self._training.model.form:
            self.close()
        session = self._training = self._training or self._open_training(form, seed)
        session.set_rates([float(group["lr"]) for group in self._optimizer.param_groups])

        idle = self.batches_per_call - len(batches)  # replicas with no batch in the last update
        assert 0 <= idle < replicas
        sizes = [len(batch.inputs) for batch in batches] + [0] * idle
        present = (torch.arange(form.size) < torch.tensor(sizes).unsqueeze(1)).float()
        present = present.reshape(-1, replicas * form.size)
        shares = replicas * present / present.sum(1, keepdim=True)  # PopTorch averages the replicas
        tensors = [form.inputs(task, b) + form.targets(task, b) for b in batches]
        joined = [torch.cat(parts) for parts in zip(*tensors, *tensors[-1:] * idle)]

        self._trained = True
        schedule = _list_schedule(task).expand(self.batches_per_call, -1)
        numbers, answers, _ = session(*joined, shares.flatten(), schedule)
        names, ends_in_spikes = session.model.traced[-1]
        results = []
        for batch, (total, *columns), own in zip(
            batches, numbers.clone(), answers.clone().split(form.size)
        ):
            size, layers = len(batch.inputs), dict(zip(names, columns))
            own = own[:size, : batch.targets.shape[1]] if task.objective.each_step else own[:size]
            results.append(StepResult(total / size, own, layers, ends_in_spikes))
        return results

    def infer(self, batch: Batch) -> Tensor:
        task, smallest = self._task, Format(self._split.batch_size, padded=True, masked=True)
        form = self._format_for(self._inference, [batch], smallest)
        if self._inference and form != self._inference.model.form:
            self._inference.close()
            self._inference = None
        self.sync()
        if self._training:
            self._training.release()  # so that one IPU is enough
        if self._inference is None:
            model = _Inference(task, self._settings.shards, form)
            self._inference = Session(model, self._device, self._for_inference, seed=self._seed)
        output = self._inference(*form.inputs(task, batch))[: len(batch.inputs)]
        if steps_of(task, batch) < form.length:
            if output.shape[1] != form.length:
                raise ValueError(
                    f"This network turns {form.length} steps into {output.shape[1]}, so on an IPU "
                    "its output cannot be told from its padding. Give all sequences one length."
                )
            output = output[:, : steps_of(task, batch)]
        return output.transpose(0, 1).to(torch.float32, copy=True)

    def sync(self) -> None:
        if self._training and self._trained:
            self._training.download()
            _copy_changes(self._training.model, self._task.runner)
            self._trained = False
            if self._inference:
                _copy_changes(self._task.runner, self._inference.model)
                self._inference.upload()

    def close(self) -> None:
        """Keep the weights and free the IPUs. The next call starts again where this left off."""
        try:
            self.sync()
            if self._training:
                self._moments = self._training.optimizer.state_dict()
        finally:
            sessions = self._training, self._inference
            self._training = self._inference = None
            for session in filter(None, sessions):
                session.close()

    def state_dict(self) -> dict[str, Any]:
        """Nothing, since an IPU keeps the optimiser's state to itself."""
        return {}

    def _format_for(self, session: Session | None, batches: list[Batch], least: Format) -> Format:
        """The session's format, or else one for all the data; either widened for `batches`."""
        task, form = self._task, least
        if session:
            form = session.model.form
        elif task.learning or task.steps is None:
            form = form.taking(task, self._split.batches(task.world, 0))
        return form.taking(task, batches)

    def _open_training(self, form: Format, seed: int) -> Session:
        task, objective, settings = self._task, self._task.objective, self._settings
        if form.masked and (not objective.takes_padding or callable(objective.readout)):
            raise ValueError(
                f"On an IPU, the {objective.loss_name} loss with the {objective.readout_name} "
                "read-out cannot leave steps out, as unequal lengths, a mask or washout need. "
                "Leave out loss= and name a read-out, or train on a CPU or GPU."
            )
        model = _Training(task, settings.shards, form)
        copies = dict(zip(map(id, task.runner.parameters()), model.parameters()))
        chosen = {id(p) for group in self._optimizer.param_groups for p in group["params"]}
        for original in copies.keys() - chosen:
            copies[original].requires_grad_(False)
        half = task.precision.name == "float16"
        scale, clip = settings.loss_scale if half else None, task.options.clip
        optimizer = translate(self._optimizer, copies, loss_scaling=scale, max_grad_norm=clip)
        if self._moments is not None:
            optimizer.load_state_dict(self._moments)
        return Session(model, self._device, settings, seed=seed, optimizer=optimizer, half=half)


def _list_schedule(task: Task) -> Tensor:
    """The present weight of the loss on overflow, and then each `SpikeList`'s second threshold."""
    shares = [layer.gradient_threshold or 0.0 for layer in task.lists.layers]
    return torch.tensor([task.lists.overflow_weight, *shares], dtype=torch.float32)


def _try_on_host(task: Task, split: Split) -> None:
    """Run one sample. The network itself then refuses a layer that keeps a state or mixes samples.

    For training, also refuse an `autograd.Function`, since PopART finds gradients by itself.
    """
    x = task.prepare_inputs(split.first()).inputs[:1]
    runner = copy_of(task.runner).to("cpu", torch.float32).eval()
    with seeded(0), torch.set_grad_enabled(task.learning), backend("reference"):
        output, _ = task.record(x.float() if x.is_floating_point() else x, runner, Request())
    waiting: list[Any] = [output.grad_fn] if output.grad_fn else []
    seen = {None, *waiting}
    for node in waiting:
        earlier = {function for function, _ in node.next_functions} - seen
        seen |= earlier
        waiting += earlier
        function: Any = isinstance(node, BackwardCFunction) and node._forward_cls  # type: ignore[attr-defined]
        if function and function.__module__ != "snnkit.functional.spike":  # which has its own op
            raise ValueError(
                f"An IPU never calls {function.__name__}.backward, so this network would get other "
                "gradients there. For a spike, use sk.surrogate.Custom(derivative); for anything "
                "else, write the gradient with ordinary operations and detach()."
            )


def _copy_changes(source: nn.Module, target: nn.Module) -> None:
    """Copy weights and buffers, but not those that differ only by their precision."""
    news, olds = ([*m.parameters(), *m.buffers()] for m in (source, target))
    with torch.no_grad():
        for new, old in zip(news, olds):
            if not torch.equal(new.cpu(), old.to("cpu", new.dtype)):
                old.copy_(new)
