"""The measurements at one point. They run on any device that `fit` does."""

from __future__ import annotations

import json
import statistics
import warnings
from contextlib import contextmanager, nullcontext
from typing import Callable, Iterator

import torch
from torch import Tensor, nn

from snnkit import backends
from snnkit.bench import energy
from snnkit.bench.counting import operations
from snnkit.bench.points import Point, Sweep, first_samples
from snnkit.bench.stepwise import advance
from snnkit.bench.table import Row
from snnkit.bench.timing import Timing, timer
from snnkit.functional.population import counts
from snnkit.network import Sequential, sparse
from snnkit.neurons import Neuron
from snnkit.training import Trainer, TrainingWarning, evaluate, fit
from snnkit.training.optimizers import make_optimizer
from snnkit.training.precision import Precision

_POWER_SECONDS = 2.0  # sensors average over as much as a second


@contextmanager
def training(sweep: Sweep, point: Point, net: Sequential) -> Iterator[Trainer]:
    """A trainer for `net` under the point's protocol, which frees its device afterwards."""
    kernels = backends.backend("reference") if point.protocol == "paper" else nullcontext()
    with warnings.catch_warnings(), kernels:
        warnings.simplefilter("ignore", TrainingWarning)  # advice on learning, not on speed
        with Trainer(
            point.runner(net),
            sweep.batches(point.batch_size),
            steps=point.steps,
            classes=sweep.data.classes,
            epochs=10**6,  # never reached: the timer ends each run
            batch_size=point.batch_size,
            lr=1e-12 if point.density else 2e-4,  # a full update, which leaves a density alone
            schedule="constant",
            list_warmup=0,
            precision=point.precision,
            device=sweep.device,
            seed=point.seed,
        ) as trainer:
            yield trainer


def _time(sweep: Sweep, function: Callable[[], object]) -> Timing:
    least = 2 if sweep.quick else 3  # repeats, however slow a step is
    return timer(function, device=sweep.device, warmup=1, seconds=sweep.seconds, repeats=least)


def speed(sweep: Sweep, trainer: Trainer) -> Row:
    """Time the trainer's steps: forward, backward and update."""
    history, batches = trainer.history.steps, []

    def step() -> None:
        before = len(history)
        trainer.step()
        batches.append(len(history) - before)  # an IPU takes several in one call

    calls = _time(sweep, step).samples
    seconds = [call / count for call, count in zip(calls, batches[-len(calls) :])]
    typical = statistics.median(seconds)
    row = {
        "seconds": typical,
        "images_per_second": trainer.batch_size / typical,
        "images_per_second_std": statistics.stdev(trainer.batch_size / s for s in seconds),
        "repeats": len(seconds),
    }
    for column in ("firing_rate", "dropped"):
        layers = [name for name in history[-1] if name.startswith(column + ".")]
        hidden = layers[:-1] if column == "firing_rate" else layers
        if hidden:
            row[column] = statistics.fmean(step[name] for step in history for name in hidden)
    return row


def throughput(sweep: Sweep, point: Point, net: Sequential | None = None) -> Row:
    """Images per second."""
    net = sweep.network(point) if net is None else net
    if sweep.device != "ipu":
        try:
            Precision(net, point.precision, torch.device(sweep.device)).require()
        except ValueError as error:
            return {"status": "unsupported", "note": str(error)}
    with training(sweep, point, net) as trainer:
        return speed(sweep, trainer)


def flops(sweep: Sweep, point: Point) -> Row:
    """Throughput, and the operations behind it."""
    net = sweep.network(point)
    row = throughput(sweep, point, net)
    # An IPU's network stays on the host, whose kernels would skip what the IPU computes.
    with backends.dense_synapses() if sweep.device == "ipu" else nullcontext():
        count = operations(point.runner(net), _one_batch(sweep, point, net), steps=point.steps)
    rate = row["images_per_second"] / 1e12
    row.update(nominal_ops=count.nominal, tflops=count.nominal * rate)
    row.update(executed_ops=count.executed, executed_tflops=count.executed * rate)
    return row


def _one_batch(sweep: Sweep, point: Point, net: nn.Module) -> Tensor:
    images = sweep.batches(point.batch_size)[0][: point.batch_size]
    return images.to(next(net.parameters()).device)


def power(sweep: Sweep, point: Point) -> Row:
    """Throughput, and the power drawn during a further run of the same steps."""
    with training(sweep, point, sweep.network(point)) as trainer:
        row = speed(sweep, trainer)
        seconds = max(sweep.seconds, _POWER_SECONDS)
        try:
            source, joules = energy.sensor(sweep.device)
            before = trainer.steps_done
            used, elapsed = energy.consumption(
                lambda: timer(trainer.step, seconds=seconds, warmup=0, repeats=1), joules
            )
        except energy.SensorError as reason:
            return {**row, "note": f"Power was not measured: {reason}"}
        images = (trainer.steps_done - before) * point.batch_size
    return {**row, "watts": used / elapsed, "images_per_joule": images / used, "source": source}


def dynamics(sweep: Sweep, point: Point) -> Row:
    """Throughput, with each step's time divided between the neurons and everything else."""
    net = sweep.network(point)
    row = throughput(sweep, point, net)
    if sweep.device == "ipu":  # a compiled program cannot be timed in parts
        layers = [_PassThrough() if isinstance(layer, Neuron) else layer for layer in net]
        without = throughput(sweep, point, Sequential(*layers, input_shape=net.input_shape))
        neurons, how = row["seconds"] - without["seconds"], "by leaving the neurons out"
    else:
        neurons, how = _time(sweep, _neurons_alone(sweep, point, net)).seconds, "on their own"
        if point.protocol == "fast":
            how += ", which is an upper bound where a kernel fuses them with the next layer"
    row["neuron_seconds"] = min(max(neurons, 0.0), row["seconds"])
    row["synapse_seconds"] = row["seconds"] - row["neuron_seconds"]
    return {**row, "note": f"Neurons timed {how}"}


class _PassThrough(Neuron):
    """Passes its input on at every step, so that the synapses keep all their work."""

    def forward(self, x: Tensor, steps: int | None = None) -> Tensor:
        return x if steps is None else x.expand(steps, *x.shape)

    def initial_state(self, x: Tensor) -> None:
        return None

    def update(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return x, None


def _neurons_alone(sweep: Sweep, point: Point, net: Sequential) -> Callable[[], None]:
    """A function that runs every neuron of `net` forward and backward on its real input."""
    with torch.no_grad():
        traces = net.run(_one_batch(sweep, point, net), steps=point.steps).layers
    neurons = {path: layer for path, layer in net.named_modules() if isinstance(layer, Neuron)}
    layers = [(neurons[path], trace.fields["current"]) for path, trace in traces.items()]
    gradients = [torch.randn_like(current.contiguous()) for _, current in layers]

    def stepwise() -> None:
        for (neuron, current), gradient in zip(layers, gradients):
            inputs, outputs, state = [now.detach().requires_grad_() for now in current], [], None
            for now in inputs:
                spikes, state = advance(neuron, now, state)
                outputs.append(spikes)
            torch.autograd.grad(outputs, inputs, gradient.unbind())

    def fused() -> None:
        for index, ((neuron, current), gradient) in enumerate(zip(layers, gradients)):
            held = index == 0  # the first layer's current is the same at every step
            x = (current[0] if held else current).detach().requires_grad_()
            torch.autograd.grad(neuron(x, steps=point.steps if held else None), x, gradient)

    return stepwise if point.protocol == "paper" else fused


def sparsity(sweep: Sweep, point: Point) -> Row:
    """Throughput with dense products, event-driven synapses or spike lists."""
    net = sweep.network(point)
    layers, images = list(net), _one_batch(sweep, point, net)
    hidden = [index for index, layer in enumerate(layers) if isinstance(layer, nn.Linear)][:-1]
    with torch.no_grad():
        for index in hidden:  # shift its biases until it fires at the density, by bisection
            current = Sequential(*layers[: index + 1])(images, steps=point.steps)
            shift, reach = 0.0, float(current.abs().max()) + 2
            for halving in range(1, 15):
                too_many = layers[index + 1](current + shift).mean() > point.density
                shift += (-reach if too_many else reach) / 2**halving
            layers[index].get_parameter("bias").add_(shift)
    if point.capacity is not None:
        net = sparse.convert(net, capacity=point.capacity)
    with backends.dense_synapses() if point.synapses == "dense" else nullcontext():
        return throughput(sweep, point, net)


def accuracy(sweep: Sweep, point: Point, timed: bool) -> Row:
    """Train to the end, and score the test set, or else a share of the training set."""

    def adamw(weights: list[nn.Parameter], lr: float) -> torch.optim.Optimizer:
        optimizer = make_optimizer("adamw", weights, lr)
        optimizer.param_groups[0]["weight_decay"] = point.weight_decay
        return optimizer

    data, net = sweep.data, sweep.network(point)
    shared: Row = {"steps": point.steps, "device": sweep.device, "seed": point.seed}
    options = {"epochs": point.epochs, "lr": point.lr, "validation": point.validation, **shared}
    runner = point.runner(net)
    history = fit(runner, data, schedule="cosine", optimizer=adamw, progress=False, **options)
    if history.interrupted:
        raise KeyboardInterrupt  # an interrupted run must not be recorded
    rate = statistics.median(step["images_per_second"] for step in history.steps)
    row = {"images_per_second": rate, "seconds": point.batch_size / rate} if timed else {}
    if point.validation is not None:
        return {**row, "accuracy": history.epochs[-1]["validation_accuracy"]}

    result, (images, labels) = evaluate(runner, data, **shared), first_samples(data.test, 10)
    with torch.no_grad():
        votes = counts(net.cpu()(images, steps=point.steps), classes=data.classes)
    examples = list(zip(labels.tolist(), votes.int().tolist()))
    scores = {"accuracy": result.accuracy, "silent": result.silent, "tied": result.tied}
    return {**row, **scores, "votes": json.dumps(examples, separators=(",", ":"))}
