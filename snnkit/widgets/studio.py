"""The training studio."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Callable, Mapping

import torch
from torch import nn

from snnkit import models
from snnkit.analysis import recording
from snnkit.analysis.samples import Examples, sequence_scaling
from snnkit.neurons import LIF, CubaLIF, Neuron, Trace
from snnkit.neurons.adlif import AdLIF
from snnkit.plot import sources
from snnkit.plot.activity import raster_panel, rates_panel
from snnkit.plot.learning import history_panel
from snnkit.plot.marks import Line, Mark, Panel
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREY, INK, PURPLE, color
from snnkit.training import History, Trainer
from snnkit.training.objectives import OWN_READOUTS
from snnkit.training.precision import Precision
from snnkit.training.sources import DataSource
from snnkit.training.task import unwrapped
from snnkit.widgets.base import View, keywords
from snnkit.widgets.common import digits, recent_mean, step_without_warnings
from snnkit.widgets.controls import Value, choice, log_slider, slider
from snnkit.widgets.player import Player

_ARCHITECTURES: dict[str, tuple[Callable[..., nn.Module], int | tuple[int, int]]] = {
    "dense": (models.dsnn, 128),
    "convolutional": (models.csnn, (6, 12)),
    "recurrent": (models.rsnn, 64),
}
_NEURONS: dict[str, tuple[type[Neuron], dict[str, Value]]] = {
    "LIF": (LIF, {"beta": 0.9}),
    "current-based": (CubaLIF, {"alpha": 0.5, "beta": 0.9}),
    "recurrent": (LIF, {"beta": 0.9, "recurrent": 0.3, "learn": "recurrent"}),
}
_ADAPTIVE = "adaptive"  # an AdLIF, which is made to each layer's width
_CONTROLS = ("architecture", "neuron", "scale", "lr", "precision", "steps")
_PIN_COLORS = (INK, PURPLE, GREY)  # one for each run that can stay pinned
_PROBE, _PROBE_EVERY, _SMOOTH = 16, 5, 5  # samples looked at, steps between looks, steps averaged


class TrainingStudio(Player):
    """Step through a real training run, and watch its loss, spikes and silent neurons.

    Moving a control starts a new run. Pin keeps the present one on the charts, to compare.

    Args:
        net: your own network, which is copied. By default, a small one chosen by the controls,
            which for sequences starts out recurrent, with adaptive neurons.
        data: anything that `fit` takes. By default, the digits.
        options: where the controls start: `architecture`, `neuron`, `scale` (a factor on the
            initial weights), `lr`, `precision` and `steps`. Others, such as `readout`, go to
            `Trainer`.

    >>> studio = TrainingStudio(lr=0.005)
    >>> studio.step(10)
    >>> studio.history.loss[-1] < studio.history.loss[0]
    True
    """

    title = "Training studio"

    def __init__(
        self, net: nn.Module | None = None, data: DataSource | None = None, **options: Any
    ) -> None:
        self._data = digits() if data is None else data
        if net is not None and unwrapped(net) in OWN_READOUTS:  # which a copy would not have
            options.setdefault("readout", OWN_READOUTS[unwrapped(net)])
        examples = Examples(self._data, readout=options.get("readout"))
        probed = range(min(_PROBE, len(examples)))
        self._probe, self._lengths = examples.inputs(probed), examples.lengths(probed)
        self._own = None if net is None else copy.deepcopy(unwrapped(net))
        self._pinned: list[tuple[dict[str, Value], History]] = []  # each run's controls too
        values = {name: options.pop(name) for name in _CONTROLS if name in options}
        self._options = {"epochs": 3, "batch_size": 32, "schedule": "constant", **options}
        self._metric = "accuracy" if net is None else examples.objective(net).metric

        sequences = examples.are_sequences(net, has_steps="steps" in values)
        if examples.have_step_labels and self._metric == "accuracy":
            self._options.setdefault("readout", "each_step")

        controls, self._scaling = {}, None
        if net is None and sequences:
            self._sizes, self._scaling = examples.sizes(), sequence_scaling(self._data)
            controls["architecture"] = choice(
                "network", ["recurrent", *_architectures(self._sizes)]
            )
            controls["neuron"] = choice("neuron", [_ADAPTIVE, *_NEURONS])
        elif net is None:
            self._sizes = examples.sizes()
            controls["architecture"] = choice("network", _architectures(self._sizes))
            controls["neuron"] = choice("neuron", _NEURONS)
        controls["scale"] = log_slider("initial scale", 1, 0.01, 100)
        controls["lr"] = log_slider("learning rate", 0.01 if self._scaling else 0.002, 1e-5, 1)
        controls["precision"] = choice("precision", _precisions())
        if not sequences:
            controls["steps"] = slider("time steps", 8, 1, max(25, int(values.get("steps", 0))))
        buttons = {"Reset": self._reset, "Pin": self._pin, "Unpin": self._pinned.clear}
        own = {name: it for name, it in options.items() if not isinstance(it, (str, int, float))}
        objects = {"net": net, "data": data, **own}
        super().__init__(controls, values, buttons=buttons, objects=objects)

    @property
    def net(self) -> nn.Module:
        """The network of the present run."""
        return self._trainer.net

    @property
    def history(self) -> History:
        """The present run's history."""
        return self._trainer.history

    def _changed(self, names: set[str]) -> None:
        self._reset()

    def _modules_changed(self) -> None:
        if self._own is not None:
            self._objects["net"] = self._own  # the run goes on with its copy, and so must its code

    def _trainer_options(self, values: Mapping[str, Value]) -> dict[str, Any]:
        chosen = {name: values.get(name) for name in ("steps", "lr", "precision")}
        if values.get("architecture") == "recurrent":  # it ends in membranes, not in spikes
            chosen["readout"] = "softmax_sum"
        return {**chosen, **self._options}

    def _reset(self) -> None:
        values, net = self.values, self._own
        if net is None:
            build, widths = _ARCHITECTURES[values["architecture"]]
            neuron, _ = _neuron(values["neuron"])
            net = build(widths, **self._sizes, neuron=neuron, scaling=self._scaling, seed=0)
        net = recording.scaled(net, values["scale"])
        self._training = self._trainer_options(values)
        self._trainer = Trainer(net, self._data, **self._training)
        self._silent = {0: self._silence(self._trace())}  # by step, then by layer
        paths = list(self._silent[0])
        self._layers = paths if len(paths) <= 3 else [*paths[:2], paths[-1]]  # those with rasters

    def _trace(self) -> Trace:
        """What the network does now with a few test samples."""
        steps, encode = self._training["steps"], self._training.get("encode")
        return recording.record(self.net, self._probe, steps=steps, encode=encode)

    def _silence(self, trace: Trace) -> dict[str, float]:
        return recording.silent_fraction(recording.unpadded(trace, self._lengths))

    def _advance(self) -> bool:
        if not self._trainer.done:
            step_without_warnings(self._trainer)
            if self._trainer.steps_done % _PROBE_EVERY == 0:
                self._silent[self._trainer.steps_done] = self._silence(self._trace())
        return not self._trainer.done

    def _pin(self) -> None:
        run = self.values, History(list(self.history.steps))
        pinned = [(values, len(history.steps)) for values, history in self._pinned]
        if self.history.steps and (self.values, len(self.history.steps)) not in pinned:
            self._pinned[:] = [*self._pinned, run][-len(_PIN_COLORS) :]

    def _curves(self, metric: str) -> Panel:
        runs = {f"pin {n}": history for n, (_, history) in enumerate(self._pinned, 1)}
        histories = {**runs, "now" * bool(runs): self.history}
        panel = history_panel(histories, metric=metric, smooth=_SMOOTH)
        for line, hue in zip(panel.marks, [*_PIN_COLORS[: len(runs)], BLUE]):
            assert isinstance(line, Line)
            line.color, line.dashed, line.width = hue, hue != BLUE, 2 if hue == BLUE else 1.4
        panel.title = metric.capitalize()
        return panel

    def _view(self) -> View:
        trace, silent, metric = self._trace(), self._silent, self._metric
        loss, score, rates = self._curves("loss"), self._curves(metric), rates_panel(self.history)
        score.ylim = (0, 1) if metric == "accuracy" else None
        rates.title, rates.ylim = "Firing rate", (0, 1.02)
        marks: list[Mark] = [
            Line(list(silent), [row[path] for row in silent.values()], f"layer {path}", color(n))
            for n, path in enumerate(silent[0])
        ]
        silence = Panel(marks, "Silent", "training step", "share of neurons", ylim=(-0.02, 1.02))
        longest = max([self._trainer.steps_done, *(len(run.steps) for _, run in self._pinned)])
        for panel in (loss, score, rates, silence):
            panel.xlim = (0, 50 * (1 + max(longest - 1, 0) // 50))  # in jumps, so it seldom moves
        for mark in rates.marks:
            mark.label = ""  # the Silent panel's legend has the same colours

        rasters, length = [], self._lengths and self._lengths[0]
        for path in self._layers:
            raster = raster_panel(sources.spikes(trace, path)[:length], key=False)
            raster.title = f"Spikes of layer {path}"
            for mark in raster.marks:
                mark.color = color(list(silent[0]).index(path))
            rasters.append(raster)
        rows = [[loss, score, silence], [*rasters, rates]]
        for panel in (*rows[0], *rows[1]):
            panel.height = 175
        return View(rows, self._lines(self._silence(trace)))

    def _lines(self, silent: dict[str, float]) -> list[str]:
        trainer, metric = self._trainer, self._metric
        status = f"Step {trainer.steps_done} of {trainer.total_steps}"
        status += f" (lr {self.values['lr']:g}, {self.values['precision']})"
        if self.history.steps:
            columns = ("loss", metric, "images_per_second")
            loss, score, speed = (recent_mean(self.history.steps, column) for column in columns)
            status += f": loss {loss}, training {metric} {score}, {speed} samples/s"
        shares = ", ".join(f"{share:.0%} of layer {path}" for path, share in silent.items())
        lines = [
            f"{status}." + " The run is over: press Reset, or move a control." * trainer.done,
            f"Silent on {counted(len(self._probe), 'test sample')}: {shares or 'no layer'}.",
        ]
        for number, (values, run) in enumerate(self._pinned, 1):
            changed = {n: v for n, v in values.items() if v != self.values[n]}
            listed = [f"{n} {v:{'g' * isinstance(v, float)}}" for n, v in changed.items()]
            lines.append(
                f"Pin {number} ({', '.join(listed) or 'the same settings'}): loss "
                f"{recent_mean(run.steps, 'loss')} at step {len(run.steps)}."
            )
        return lines + self.history.warnings[:2]

    def _trainer_code(self, values: Mapping[str, Any]) -> str:
        net = "net"
        if self._own is None:
            build, widths = _ARCHITECTURES[values["architecture"]]
            neuron = f"neuron={_neuron(values['neuron'])[1]}"
            neuron += ", scaling=analysis.sequence_scaling(data)" * bool(self._scaling)
            net = f"sk.models.{build.__name__}({widths}, {keywords(self._sizes)}, {neuron}, seed=0)"
        return f"""model = {net}
model = analysis.scaled(model, {values["scale"]})
trainer = sk.Trainer(model, data, {keywords(self._trainer_options(values), self._objects)})"""

    def _code(self) -> str:
        pins = "".join(
            f"{self._trainer_code(values)}\nfor _ in range({len(run.steps)}):\n    trainer.step()\n"
            f"runs['pin {number}'] = trainer.history\n\n"
            for number, (values, run) in enumerate(self._pinned, 1)
        )
        shown = {name: it for name, it in self._training.items() if name in ("steps", "encode")}
        look = f"analysis.record(model, inputs, {keywords(shown, self._objects)})"
        probed, whole, first = f"data, range({len(self._probe)})", look, f"{look}, layer=layer"
        if self._lengths:
            whole = f"analysis.unpadded({look}, analysis.example_lengths({probed}))"
            first = f"{look}.layers[layer].spikes[:{self._lengths[0]}]"
        return f"""
runs = {{}}
{pins}{self._trainer_code(self.values)}
runs["now"] = trainer.history
inputs = analysis.examples({probed})
silent = {{0: analysis.silent_fraction({whole})}}
for step in range(1, {self._trainer.steps_done} + 1):
    trainer.step()
    if step % {_PROBE_EVERY} == 0:
        silent[step] = analysis.silent_fraction({whole})

_, ((loss, score), (silence, rates)) = sk.plot.subplots(2, 2)
sk.plot.history(runs, smooth={_SMOOTH}, ax=loss)
sk.plot.history(runs, metric={self._metric!r}, smooth={_SMOOTH}, ax=score)
sk.plot.firing_rates(trainer.history, ax=rates)
silence.plot(list(silent), [list(row.values()) for row in silent.values()])
for layer in {self._layers}:
    sk.plot.raster({first})
"""


def _architectures(sizes: Mapping[str, Any]) -> list[str]:
    """The feed-forward networks that fit these inputs."""
    shape = sizes["input_shape"]
    images = len(shape) == 3 and min(shape[1:]) >= 16  # what two stages need
    return ["dense", "convolutional"] if images else ["dense"]


def _neuron(name: str) -> tuple[models.NeuronChoice, str]:
    """What a model takes as `neuron=`, and the same as code."""
    if name == _ADAPTIVE:
        return lambda width: AdLIF(width), "lambda width: sk.AdLIF(width)"
    kind, settings = _NEURONS[name]
    return kind(**settings), f"sk.{kind.__name__}({keywords(settings)})"


def _precisions() -> list[str]:
    """The number formats that this version of torch can train in."""
    found = []
    for name in ("float32", "bfloat16", "float16", "float64"):
        with contextlib.suppress(ValueError):
            found.append(Precision(nn.Identity(), name, torch.device("cpu")).require().name)
    return found
