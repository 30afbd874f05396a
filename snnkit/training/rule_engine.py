"""The engine for every learning rule but plain backpropagation through time."""

from __future__ import annotations

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from snnkit.functional.inputs import encoded
from snnkit.functional.population import last_scored
from snnkit.functional.sequences import Steps
from snnkit.network import Sequential
from snnkit.neurons import as_sequence, held_for, padding, tape
from snnkit.neurons.recording import Request
from snnkit.training.batches import Batch
from snnkit.training.diagnosis import TrainingWarning
from snnkit.training.engine import Engine, StepResult
from snnkit.training.precision import HALVES
from snnkit.training.rules import name_of
from snnkit.training.task import Task


class BatchLoss:
    """What a rule gets as `loss`: called on the whole output, it gives the batch's mean loss.

    `targets` are the labels, and `lengths` each sample's steps, or None if they are all alike.
    """

    def __init__(self, task: Task, batch: Batch, x: Tensor) -> None:
        self._task, self._batch, self.targets = task, batch, batch.targets
        self.lengths = None if batch.real is None else batch.real.sum(0)
        objective = task.objective
        matches = objective.loss_name in ("readout_cross_entropy", "mse", "mae")
        self.is_sum_over_steps = matches and objective.readout in ("last", "each_step")
        if objective.each_step and batch.targets.shape[1] != len(x):
            self.is_sum_over_steps = False  # so that the whole loss says what is wrong
        if self.is_sum_over_steps:
            steps = batch.steps or Steps.from_lengths(torch.full([x.shape[1]], len(x)), len(x))
            last = torch.arange(len(x))[:, None] == last_scored(steps)
            self._counted = steps.scored if objective.each_step else last  # [T, B]
            self._terms = self._counted.sum(0) * x.shape[1]  # each sample's, times the batch size

    def __call__(self, output: Tensor) -> Tensor:
        return self._task.loss_and_answers(output, self._batch)[0]

    def part(self, output: Tensor, start: int) -> Tensor | None:
        """If it `is_sum_over_steps`, the terms for the output from step `start`; None for none."""
        objective, window = self._task.objective, slice(start, start + len(output))
        if not self._counted[window].any():
            return None
        targets = self.targets[:, window] if objective.each_step else self.targets
        losses = objective.step_losses(output, targets).t()
        counted = self._counted[window].to(losses.device)
        return (losses.masked_fill(~counted, 0) / self._terms.to(losses)).sum()


class RuleEngine(Engine):
    """The rule finds the gradients. Everything else is as in `Engine`."""

    def start_training(self) -> torch.optim.Optimizer:
        task = self._task
        rule: Any = task.rule
        self._rule, self._untried = rule, name_of(rule) == "custom"
        for asked, what, remedy in (
            (task.options.regularizer, "a regularizer", "Leave it out"),
            (task.lists.settings.get("overflow"), "a loss on spike lists", "Pass overflow=0"),
            (task.precision.dtype in HALVES, task.precision.name, "Pass precision='float32'"),
        ):
            if asked:
                raise ValueError(
                    f"Only rule='bptt' trains with {what}. {remedy}, or use that rule."
                )
        if isinstance(self._rule, nn.Module):
            self._rule.to(task.device, task.precision.stored)
            task.world.broadcast(self._rule.state_dict().values())
        return super().start_training()

    def _gradients(self, batch: Batch) -> StepResult:
        task, net = self._task, self._runner
        given = encoded(batch.inputs, task.steps, task.encoder)
        x, steps = (
            net._checked_input(*given) if isinstance(net, Sequential) else as_sequence(net, *given)
        )
        x, rates = held_for(steps, x), tape.Tape(Request("rates"), [])
        if isinstance(self._rule, nn.Module):
            self._rule.zero_grad(set_to_none=True)
        before = [weight.detach().clone() for weight in self._weights if self._untried]
        with padding.left_out(net, batch.real):
            output = tape.call_with(rates, self._rule, net, x, BatchLoss(task, batch, x))
        if not isinstance(output, Tensor) or output.dim() < 2:
            got = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise TypeError(
                "A rule must return the network's output, [time, batch, outputs], for fit to "
                f"score; got {got}. End it with `return output`."
            )
        if before and all(w.grad is None and w.equal(old) for w, old in zip(self._weights, before)):
            warnings.warn(
                "On its first batch the rule left no gradient and changed no weight, so nothing "
                "was learned. Call loss(output).backward() in it, or set each weight's .grad.",
                TrainingWarning,
                stacklevel=2,
            )
        self._untried = False
        loss, answers = task.loss_and_answers(output.detach(), batch)
        result = self._result(self._checked(loss), answers, rates.recorded, {})
        # A rule may also change a weight itself, and give it no gradient.
        task.world.average([w if w.grad is None else w.grad for w in self._weights], batch.weight)
        return result

    def state_dict(self) -> dict[str, Any]:
        own = {"rule": self._rule.state_dict()} if isinstance(self._rule, nn.Module) else {}
        return {**super().state_dict(), **own}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if isinstance(self._rule, nn.Module):
            self._rule.load_state_dict(state.get("rule", {}))
        super().load_state_dict(state)
