"""The training studio."""

from __future__ import annotations

import functools
import re
import statistics
from typing import Any, Callable, Iterator

import torch
from torch import nn

from snnkit import analysis, models
from snnkit.network.copying import copy_of
from snnkit.neurons import LIF, CubaLIF, Trace
from snnkit.plot import panels
from snnkit.plot.panels import Line, Panel, counted
from snnkit.training import History, Recipe, Trainer
from snnkit.training.objectives import OWN_READOUTS
from snnkit.training.precision import Precision
from snnkit.training.sources import DataSource
from snnkit.training.task import unwrapped
from snnkit.widgets.controls import Menu, Slider
from snnkit.widgets.widget import Widget

NETWORKS = {"dense": "dsnn", "convolutional": "csnn", "recurrent": "rsnn"}
NEURONS = {"adaptive": "adlif", "LIF": "lif", "current-based": "cuba", "recurrent": "recurrent"}
CONTROLS = ("architecture", "neuron", "scale", "lr", "precision", "steps")
PINS = ("ink", "purple", "grey")  # a colour for each run that can stay pinned


def studio(net: Any, data: Any, pinned: list, **given: Any) -> Iterator[Callable[[], tuple]]:
    values = {name: given.pop(name) for name in CONTROLS if name in given}
    examples = analysis.Examples(data, net, readout=given.get("readout"), static="steps" in values)
    given["encode"] = examples.encoding(given.get("encode"))
    model, options = set_up(examples if data is not None else None, net, values, given["encode"])
    options.update({name: values.get(name) for name in ("lr", "precision", "steps")}, **given)
    if examples.objective.each_step:
        options.setdefault("readout", "each_step")
    trainer = Trainer(analysis.scaled(model, values["scale"]), examples.data, **options)
    probe, coding = examples.first(16), {name: options[name] for name in ("steps", "encode")}
    look = functools.partial(analysis.record, trainer.net, probe, **coding)
    silent = {0: analysis.silent_fraction(look())}

    def draw(trainer: Trainer) -> tuple:
        trace, metric = look(), examples.metric
        lines = list(report(trainer, trace, metric, values, pinned))
        return charts(trainer.history, trace, silent, metric, pinned), lines

    while True:
        yield functools.partial(draw, trainer)
        if trainer.done:
            trainer.extend(options["epochs"])
        analysis.quiet_step(trainer)
        if trainer.steps_done % 5 == 0:
            silent[trainer.steps_done] = analysis.silent_fraction(look())


def set_up(own: Any, net: Any, values: dict, encode: Any = None) -> tuple[nn.Module, dict]:
    """The network and its options: small for the digits, and for `own` data `snnkit train`'s."""
    if own is None:
        cells = {"LIF": LIF(0.9), "current-based": CubaLIF(0.5, 0.9)}
        cell = cells.get(values.get("neuron", "LIF"), LIF(0.9, recurrent=0.3, learn="recurrent"))
        if net is None and values.get("architecture") == "convolutional":
            net = models.csnn((6, 12), neuron=cell, seed=0)
        net = models.dsnn(128, neuron=cell, seed=0) if net is None else net
        return net, {"epochs": 3, "batch_size": 32, "schedule": "constant", "lr": 0.002, "steps": 8}
    data = own.as_data()
    network = NETWORKS[values.get("architecture", "recurrent" if data.temporal else "dense")]
    code = "rate" if callable(encode) else encode or "direct"  # spikes are not standardised
    recipe = Recipe(network, neuron=NEURONS.get(values.get("neuron", "")), encode=code)
    options = {name: it for name, it in recipe.options(data).items() if it is not None}
    if net is not None:
        options.pop("readout", None)  # it keeps its own
    return recipe.build(data) if net is None else net, options


def charts(history: History, trace: Trace, silent: dict, metric: str, pinned: list) -> tuple:
    runs = {f"pin {n}": run for n, (_, run) in enumerate(pinned, 1)}
    runs["now" if pinned else ""] = history
    loss, score = (panels.history(runs, metric=name, smooth=5) for name in ("loss", metric))
    loss, score = (it.colored(*PINS[: len(pinned)], "blue") for it in (loss, score))
    score = score.set(title=metric.capitalize(), ylim=(0, 1) if metric == "accuracy" else None)
    silence = Panel([], "Silent", "training step", "share of neurons", ylim=(-0.02, 1.02))
    rates, rasters = Panel([], "Firing rate", "training step", "spikes per step"), []
    for n, path in enumerate(silent[0]):
        color, rate = panels.color(n), history.firing_rates.get(path, [])
        shares = [row[path] for row in silent.values()]
        silence = silence.add(Line(list(silent), shares, f"layer {path}", color))
        rates = rates.add(Line(range(1, len(rate) + 1), rate, color=color)).set(ylim=(0, 1.02))
        if n < 2 or n == len(silent[0]) - 1:
            raster = panels.raster(trace, layer=path, key=False).colored(color)
            rasters.append(raster.set(title=f"Spikes of layer {path}", height=175))
    longest = max(len(run.steps) for run in runs.values())
    size = {"xlim": (0, 50 * (1 + max(longest - 1, 0) // 50)), "height": 175}  # it seldom moves
    top = [panel.set(**size) for panel in (loss.set(title="Loss"), score, silence)]
    return top, [*rasters, rates.set(**size)]


def report(trainer: Trainer, trace: Trace, metric: str, values: dict, pinned: list) -> Iterator:
    def recent(run: History, column: str) -> float:  # steadier to read than the very last
        return statistics.fmean(row[column] for row in run.steps[-10:])

    history, status = trainer.history, f"Step {trainer.steps_done} of {trainer.total_steps}"
    status += f" (lr {values['lr']:g}, {values['precision']})"
    if history.steps:
        status += f": loss {recent(history, 'loss'):#.3g}, training {metric} "
        status += format(recent(history, metric), ".0%" if metric == "accuracy" else "#.3g")
        status += f", {recent(history, 'images_per_second'):,.0f} samples/s"
    yield status + (". That was the last epoch: Step or Play trains on." if trainer.done else ".")
    shares = [f"{it:.0%} of layer {path}" for path, it in analysis.silent_fraction(trace).items()]
    samples = counted(trace.output.shape[1], "test sample")
    yield f"Silent on {samples}: {', '.join(shares) or 'no layer'}."
    for n, (theirs, run) in enumerate(pinned, 1):
        other = [f"{k} {it}" for k, it in theirs.items() if it != values[k]]
        listed = re.sub(r"\.0\b", "", ", ".join(other)) or "the same settings"
        yield f"Pin {n} ({listed}): loss {recent(run, 'loss'):#.3g} at step {len(run.steps)}."
    # A history's warnings on activity tell of some earlier step, so these are made afresh.
    for path in history.firing_rates:
        if (rate := recent(history, f"firing_rate.{path}")) < 1e-4:
            yield f"Layer {path} is silent. Try a larger initial scale, or a lower learning rate."
        elif rate > 0.95:
            yield f"Layer {path} is saturated. Try a smaller initial scale or learning rate."
    yield from (warning for warning in history.warnings if " by step " not in warning)


class TrainingStudio(Widget):
    """Step through a real training run, and watch its loss, spikes and silent neurons.

    Moving a control starts a new run. Pin keeps the present one on the charts, to compare. Play
    stops after the last epoch, and trains on if it is pressed again.

    Args:
        net: your own network, which is copied. By default, the controls choose one.
        data: anything that `fit` takes, which is trained as by `snnkit train`. By default, the
            digits, with a small network and a constant learning rate.
        options: where the controls start: `architecture`, `neuron`, `scale` (a factor on the
            initial weights), `lr`, `precision` and `steps`. Others, such as `readout`, go to
            `Trainer`.

    >>> studio = TrainingStudio(lr=0.005)
    >>> studio.step(10)
    >>> studio.history.loss[-1] < studio.history.loss[0]
    True
    """

    def __init__(
        self, net: nn.Module | None = None, data: DataSource | None = None, **options: Any
    ) -> None:
        if net is not None and unwrapped(net) in OWN_READOUTS:  # which a copy would not have
            options.setdefault("readout", OWN_READOUTS[unwrapped(net)])
        net = None if net is None else copy_of(unwrapped(net))
        values = {name: options.pop(name) for name in CONTROLS if name in options}
        readout, static = options.get("readout"), "steps" in values
        examples = analysis.Examples(data, net, readout=readout, static=static)
        controls: dict[str, Any] = {}
        if net is None:
            images = len(examples.shape) == 3 and min(examples.shape[1:]) >= 16  # for two stages
            networks = ["recurrent"] if examples.temporal else []
            networks += ["dense", "convolutional"] if images else ["dense"]
            controls["architecture"] = Menu("network", networks)
            controls["neuron"] = Menu("neuron", list(NEURONS)[0 if examples.temporal else 1 :])
        usual = set_up(None if data is None else examples, net, {})[1]
        controls["scale"] = Slider("initial scale", 1, 0.01, 100, log=True)
        controls["lr"] = Slider("learning rate", usual["lr"], 1e-5, 1, log=True)
        precisions = ["float32", "bfloat16", "float16", "float64"]
        controls["precision"] = Menu("precision", [it for it in precisions if _can_train_in(it)])
        if not examples.temporal:
            steps = int(values.get("steps") or examples.trained_steps or usual["steps"])
            controls["steps"] = Slider("time steps", steps, 1, max(25, steps))
        self._pinned: list[tuple[dict[str, Any], History]] = []  # with each run's controls
        fixed = {"net": net, "data": data, "pinned": self._pinned, **options}
        buttons = {"Pin": self._pin, "Unpin": self._pinned.clear}
        options = {"title": "Training studio", "interval": 0.06, "work": 0.04}
        super().__init__(studio, controls, values, fixed=fixed, buttons=buttons, **options)

    @property
    def net(self) -> nn.Module:
        """The network of the present run."""
        return self.frame.args[0].net

    @property
    def history(self) -> History:
        """The present run's history."""
        return self.frame.args[0].history

    def rests(self) -> bool:
        return self.frame.args[0].done

    def _pin(self) -> None:
        known = [(values, len(run.steps)) for values, run in self._pinned]
        if self.history.steps and (self.values, len(self.history.steps)) not in known:
            self._pinned.append((self.values, History(list(self.history.steps))))
            del self._pinned[: -len(PINS)]


def _can_train_in(precision: str) -> bool:
    try:
        return bool(Precision(nn.Identity(), precision, torch.device("cpu")).require())
    except ValueError:
        return False
