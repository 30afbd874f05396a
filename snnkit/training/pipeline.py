"""The engine of a `sparse.Sharded` network under torchrun: one stage in each process.

Every process reads the same batch. Its micro-batches all go forwards through the stages, and then
all backwards, as in GPipe. torch's own pipelining does not serve: it sends tensors of one fixed
shape and gradients of the same shape, and torch 2.0 lacks it.
"""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import torch
from torch import Tensor

from snnkit.network import Sequential, Sharded, SpikeList, cut
from snnkit.neurons import Temporal, neurons_in, padding
from snnkit.neurons.recording import Recorded, Request
from snnkit.neurons.temporal import simulate
from snnkit.training.batches import Batch
from snnkit.training.engine import Engine, StepResult, finite_loss
from snnkit.training.exchange import Link, Lists
from snnkit.training.precision import HALVES
from snnkit.training.task import Task


class _Pass(NamedTuple):
    """What a micro-batch's forward pass leaves for its backward pass."""

    share: float  # of the batch's real steps
    received: tuple[Tensor, Tensor] | None  # the spikes that came in, and the listed positions
    output: Tensor  # the listed neurons' spikes; in the last stage, the network's output
    recorded: Recorded


class _Stage(Temporal):
    """This process's layers, called as the whole network is. Only the last has an output."""

    def __init__(self, net: Sharded, task: Task) -> None:
        super().__init__()
        rank, size = task.processes
        self.layers, self.micro_batches = net.stages(size)[rank], net.micro_batches
        self.before = Link(rank - 1, task.device) if rank > 0 else None
        self.after = Link(rank + 1, task.device) if rank < size - 1 else None
        self.dtype = task.precision.stored
        self.passes: list[_Pass] = []
        self.real: Tensor | None = None  # of the batch in hand, as in `Batch`

    def _simulate(self, x: Tensor, steps: int | None, request: Request) -> tuple[Tensor, Recorded]:
        axis = 1 if steps is None else 0
        parts = x.tensor_split(min(self.micro_batches, x.shape[axis]), axis)
        real = torch.ones(1, x.shape[axis]) if self.real is None else self.real
        self.passes = []
        for part, own in zip(parts, real.tensor_split(len(parts), 1)):
            with padding.left_out(self.layers, None if self.real is None else own):
                share = int(own.sum()) / int(real.sum())
                self.passes.append(self._forward(part, steps, request, share))
        outputs = [each.output.detach() for each in self.passes]
        output = x.new_empty(0) if self.after else torch.cat(outputs, 1)
        found: Any = [(*pair, each.share) for each in self.passes for pair in each.recorded]
        return output, [(layer, activity._replace(steps=share)) for layer, activity, share in found]

    def _forward(self, x: Tensor, steps: int | None, request: Request, share: float) -> _Pass:
        *layers, last = self.layers
        body = self.layers
        if self.after:
            body = Sequential(*layers, input_shape=body.input_shape)
        received = None
        if self.before:
            lists = self.before.receive_lists()
            x, listed = lists.as_sequences(self.dtype)
            received = x.requires_grad_(torch.is_grad_enabled()), lists.positions()
            x, recorded = cut.after(body, x, listed, request)
        else:
            x, recorded = simulate(body, x, steps, request)
        if self.after:
            assert isinstance(last, SpikeList)
            spikes, listed, activity = cut.before(last, x)
            lists = Lists.of(spikes, listed)
            self.after.send_lists(lists)
            x = spikes.flatten().index_select(0, lists.positions())
            recorded = [*recorded, (last, activity)]
        return _Pass(share, received, x, recorded)

    def backward(self, grad_output: Tensor | None, task: Task) -> None:
        """Add up the weights' gradients. The last stage starts from that of its output."""
        start = 0
        for share, received, output, recorded in self.passes:
            if self.after:
                gradient = self.after.receive(len(output), output.dtype)
            else:
                assert grad_output is not None
                gradient = grad_output.narrow(1, start, output.shape[1])
                start += output.shape[1]
            total = (output * gradient).sum() + share * task.lists.penalty(recorded)
            if total.requires_grad:
                total.backward()
            if self.before and received:
                x, positions = received
                grad_spikes = torch.zeros_like(x) if x.grad is None else x.grad
                self.before.send(grad_spikes.flatten().index_select(0, positions))
                x.grad = None

    def finish(self) -> int:
        """Wait for the neighbours to take what was sent, and return how many bytes that was."""
        self.passes = []
        return sum(link.finish() for link in (self.before, self.after) if link)


class PipelineEngine(Engine):
    """While it trains, the other stages' weights are empty here, and have no optimiser state."""

    def __init__(self, task: Task) -> None:
        assert isinstance(task.net, Sharded)
        task.net.require_whole()
        if task.precision.dtype in HALVES:
            raise ValueError(
                f"A sharded network runs in float32 or float64, not {task.precision.name}. Pass "
                "precision='float32'."
            )
        if task.options.regularizer:
            raise ValueError(
                "A regularizer needs every layer's trace, but each process of a sharded network "
                "has only its own. Leave it out, or train the network without Sharded."
            )
        self._net, self._processes = task.net, task.processes
        self._stages = task.net.stages(task.processes.size)
        task.processes.connect(task.device)
        super().__init__(task)
        assert isinstance(self._runner, Sharded)
        self._stage = _Stage(self._runner, task)
        self._neurons = neurons_in(self._stage.layers)
        self._shapes: dict[Tensor, torch.Size] = {}  # of the weights that were released
        self._failed = False

    def start_training(self) -> torch.optim.Optimizer:
        made = super().start_training()
        self._processes.broadcast([*self._net.parameters(), *self._net.buffers()])
        return made

    def _gradients(self, batch: Batch) -> StepResult:
        task, stage = self._task, self._stage
        self._release()
        stage.real = batch.real
        output, recorded = task.record(batch.inputs, stage, self._request)
        loss = answers = torch.zeros(())
        if not stage.after:  # on the whole batch, so that any loss is as in one process
            loss, answers = task.loss_and_answers(output.requires_grad_(), batch)
            loss.backward()
        stage.backward(output.grad, task)
        self._net.bytes_sent += stage.finish()

        own = self._result(loss.detach().cpu(), answers.cpu(), recorded, {})
        columns = {name: float(value) for name, value in own.layers.items()}
        results = self._processes.gather(own._replace(layers=columns))
        layers = {name: value for result in results for name, value in result.layers.items()}
        last = results[-1]
        return last._replace(
            loss=finite_loss(last.loss), answers=last.answers.to(task.device), layers=layers
        )

    def _clip(self, most: float) -> None:
        """The norm is that of every stage's gradients."""
        gradients = [weight.grad for weight in self._stage.parameters() if weight.grad is not None]
        squares = self._processes.gather(sum(each.square().sum().item() for each in gradients))
        for gradient in gradients:
            gradient.mul_(min(1.0, most / (math.sqrt(sum(squares)) + 1e-6)))  # as torch clips

    def infer(self, batch: Batch) -> Tensor:
        self._stage.real = batch.real
        output, _ = self._task.record(batch.inputs, self._stage, Request())
        self._net.bytes_sent += self._stage.finish()
        return self._processes.gather(output.cpu())[-1].to(self._task.device)

    def _release(self) -> None:
        """Free the weights of the other stages."""
        if self._net.is_whole:
            own = set(self._stage.parameters())
            self._shapes = {p: p.shape for p in self._net.parameters() if p not in own}
            for weight in self._shapes:
                weight.data, weight.grad = weight.new_empty(0), None
                self._optimizer.state.pop(weight, None)
            self._net.is_whole = False

    def sync(self) -> None:
        if not self._net.is_whole:
            for weight, shape in self._shapes.items():
                weight.data = weight.new_empty(shape)
            for rank, stage in enumerate(self._stages):
                self._processes.broadcast([*stage.parameters(), *stage.buffers()], rank)
            self._net.is_whole = True

    def end_epoch(self) -> None:
        """The stages are gathered only if the best weights are to be kept."""
        if self._task.options.patience:
            self.sync()

    def close(self) -> None:
        # After an error the processes are out of step, and would wait for each other for ever.
        self._failed |= sys.exc_info()[0] is not None and not self._net.is_whole
        if not self._failed:
            self.sync()

    def state_dict(self) -> dict[str, Any]:
        """In the first process, the state of all: the file is the one that one process writes."""
        state = super().state_dict()
        own = [
            (index, {k: v.cpu() if torch.is_tensor(v) else v for k, v in moments.items()})
            for index, moments in state["optimizer"]["state"]
        ]
        merged = dict(pair for part in self._processes.collect(own) for pair in part)
        state["optimizer"]["state"] = sorted(merged.items())
        return state
