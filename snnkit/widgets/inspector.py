"""The network inspector."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from typing import Any

import numpy as np
from torch import Tensor, nn

from snnkit import models
from snnkit.analysis import recording
from snnkit.analysis.samples import Examples, Source
from snnkit.analysis.stepping import threshold_of
from snnkit.checkpoint import trained_with
from snnkit.functional import population
from snnkit.neurons import Recurrent, Trace, neurons_in
from snnkit.plot import activity, sources
from snnkit.plot.classes import votes_panel
from snnkit.plot.marks import Line, Mark, Panel, Rule
from snnkit.plot.sources import counted
from snnkit.plot.style import BLUE, GREY, INK
from snnkit.training import fit
from snnkit.training.task import Encoding, unwrapped
from snnkit.widgets.base import View, Widget, keywords
from snnkit.widgets.common import digits, fields_to_draw, image_code, image_panel
from snnkit.widgets.controls import choice, slider

_TRAINING: dict[str, Any] = {"steps": 20, "encode": "rate", "epochs": 1, "progress": False}


@functools.lru_cache(maxsize=None)
def _default_network() -> nn.Module:
    net = models.dsnn(64, seed=0)
    fit(net, digits(), **_TRAINING)
    return net


class NetworkInspector(Widget):
    """Pick a sample, a layer and a neuron of any network, and see its spikes and its state.

    Args:
        net: the network, which is only read. By default, a small one trained on the digits.
        data: a data set (its test part is shown), a pair (inputs, labels), inputs
            `[samples, ...]`, or what `datasets.load_inputs` gives. By default, the digits.
        encode, readout: as in `fit`. Like `steps`, they default to those of its training.
        values: where the controls start: `sample`, `layer`, `neuron` and, for static samples,
            `steps`.

    >>> inspector = NetworkInspector(sk.models.csnn(seed=0), layer="2", neuron=150, steps=5)
    >>> print(inspector.text)
    Layer 2 (LIF, 12 × 12 × 12) fires on ... Neuron 150, at [1, 0, 6], ...
    """

    title = "Network inspector"
    _dependent_ranges = ("neuron",)

    def __init__(
        self,
        net: nn.Module | None = None,
        data: Source | None = None,
        *,
        encode: Encoding = None,
        readout: population.Readout | None = None,
        **values: Any,
    ) -> None:
        if net is None and data is not None:
            raise ValueError("To inspect your own data, pass the network too: (net, data).")
        self._net = copy.deepcopy(_default_network()) if net is None else unwrapped(net)
        self._examples = Examples(digits() if data is None else data, readout=readout)
        self._own_encode = encode
        self._read_network()
        controls = {
            "sample": slider("sample", 0, 0, len(self._examples) - 1),
            "layer": choice("layer", self._neurons),
            "neuron": slider("neuron", 0, 0, 0),
        }
        if not self._examples.are_sequences(self._net, has_steps="steps" in values):
            steps = int(values.get("steps") or self._trained.get("steps") or 25)
            controls["steps"] = slider("time steps", steps, 1, max(100, steps))
        self._unchosen = {"layer", "neuron"} - set(values)
        options = {"encode": encode, "readout": self._readout}
        objects = {"net": net, "data": data, **{k: v for k, v in options.items() if callable(v)}}
        buttons = {"Busiest neuron": self._pick_neuron}
        super().__init__(controls, values, buttons=buttons, objects=objects)

    def _read_network(self) -> None:
        self._neurons = dict(neurons_in(self._net))
        if not self._neurons or "" in self._neurons:
            raise ValueError(
                f"Expected a network with neurons inside it, got {type(self._net).__name__}. "
                "For a single neuron, use MembraneStepper or sk.Sequential(neuron)."
            )
        self._trained = trained_with(self._net)
        self._encode = self._own_encode or self._trained.get("encode")
        if self._encode == "custom":
            raise ValueError(
                "This network was trained with an encoder of your own. Pass it as encode= here "
                "too, or pass encode='direct' for none."
            )
        self._classes, self._class_names = self._examples.classes(self._net)
        self._readout = self._examples.readout(self._net)

    def _modules_changed(self) -> None:
        self._read_network()
        menu, path = self.controls["layer"], self.values["layer"]
        menu.options = list(self._neurons)
        menu.value = path if path in self._neurons else menu.options[0]
        self._changed({"sample"})

    def _layer(self) -> Trace:
        path = self.values["layer"]
        if path not in self._trace.layers:
            raise ValueError(f"The network did not call layer {path!r} for this sample.")
        return self._trace.layers[path]

    def _changed(self, names: set[str]) -> None:
        if names & {"sample", "steps"}:
            sample, steps = self.values["sample"], self.values.get("steps")
            self._x = self._examples.inputs([sample])
            self._label = self._examples.label(sample, self._net)
            self._trace = recording.record(self._net, self._x, steps=steps, encode=self._encode)
            shape = self._trace.output.shape
            self._has_votes = len(shape) == 3 and shape[2] % (self._classes or math.inf) == 0
        # A chosen neuron belongs to the first layer, unless the layer is chosen too.
        if self._unchosen == {"layer", "neuron"} and (dead := self._dead_layers()):
            self.controls["layer"].value = dead[0]
        self.controls["neuron"].max = self._layer().output[0, 0].numel() - 1
        if "neuron" in self._unchosen:
            self._pick_neuron(0.5)
        self._unchosen = set()

    def _dead_layers(self) -> list[str]:
        silent = recording.silent_fraction(self._trace)
        return [path for path, share in silent.items() if share == 1]

    def _pick_neuron(self, level: float = 1) -> None:
        self.controls["neuron"].value = recording.neuron_by_activity(self._layer().output, level)

    def _view(self) -> View:
        path, index, layer = self.values["layer"], self.values["neuron"], self._layer()
        neuron, shape = self._neurons[path], tuple(layer.output.shape[2:]) or (1,)
        place = [int(n) for n in np.unravel_index(index, shape)]

        if layer.spikes is None:
            whole = activity.heat_map(sources.one_sample(layer.output, 0), "", "neuron")
        else:
            whole = activity.raster_panel(layer, key=False)
        whole.title = f"{'Output' if layer.spikes is None else 'Spikes'} of layer {path}"
        whole.marks = [*whole.marks, Rule(y=index, label=f"neuron {index}", color=INK)]
        threshold = threshold_of(neuron)
        if threshold is not None:
            threshold = threshold.expand(shape[0])[place[0]]
        trace, fields = self._trace, fields_to_draw(neuron)
        single = activity.membrane_panel(layer, neurons=index, threshold=threshold, fields=fields)
        single.title = f"Neuron {index}"
        rows = [[whole, self._input()], [single]]
        if recording.silent_fraction(trace):
            rates = activity.rates_panel(trace)
            rates.title, rates.xlabel, rates.width = "Firing rates", "spikes per step", 1.2
            rows[0].append(rates)
        whole.width = single.width = 1.7
        if self._classes and self._has_votes:
            votes = self._answer(self._classes)
            votes.width = sum(panel.width for panel in rows[0][1:])
            rows[1].append(votes)
        for panel in (*rows[0], *rows[1]):
            panel.height = 190

        kind = type(neuron).__name__
        if isinstance(neuron, Recurrent):
            kind = f"recurrent {type(neuron.neuron).__name__}"
        line = f"Layer {path} ({kind}, {' × '.join(map(str, shape))})"
        notes = [f"Layer {name} has no spikes for this sample." for name in self._dead_layers()]
        notes += self._step_accuracy()
        if self._examples.names:
            notes.append(f"This sample is {self._examples.names[self.values['sample']]}.")
        if layer.spikes is None:
            return View(rows, [f"{line} never fires: its output is its state.", *notes])
        fired = layer.spikes[:, 0].reshape(len(layer.spikes), -1) != 0
        silent = recording.silent_fraction(layer)[""]
        at = f", at {place}," if len(shape) > 1 else ""
        line += (
            f" fires on {fired.float().mean():.1%} of steps, and {silent:.0%} of it is silent "
            f"for this sample. Neuron {index}{at} fires on {int(fired[:, index].sum())} of "
            f"{counted(len(fired), 'step')}."
        )
        return View(rows, [line, *notes])

    def _answer(self, classes: int) -> Panel:
        """The scores of the classes, or the answer at each step."""
        if self._readout != "each_step":
            return votes_panel(self._trace, **self._votes(), readout=self._readout)
        answers = self._step_answers(classes)
        steps, names = range(len(answers)), sources.names(self._class_names, classes)
        marks: list[Mark] = [Line(steps, answers, "answer", BLUE, width=1.4)]
        if self._label is not None:
            marks.insert(0, Line(steps, self._label, "label", GREY, width=5, opacity=0.5))
        ticks = dict(enumerate(names)) if classes <= 12 else None
        limits = (-0.5, len(steps) - 0.5), (-0.5, classes - 0.5)
        return Panel(marks, "Class at each step", "time step", "class", *limits, yticks=ticks)

    def _votes(self) -> dict[str, Any]:
        names = self._class_names and list(map(str, self._class_names))
        label = None if self._label is None else int(self._label)
        return {"classes": self._classes, "label": label, "class_names": names}

    def _step_answers(self, classes: int) -> Tensor:
        return population.predict(self._trace.output, classes=classes, readout="each_step")[0].cpu()

    def _step_accuracy(self) -> list[str]:
        if self._readout != "each_step" or self._label is None or not self._has_votes:
            return []
        right = self._step_answers(self._classes or 1) == self._label
        return [f"The answer is right on {int(right.sum()):,} of {counted(len(right), 'step')}."]

    def _input(self) -> Panel:
        x = self._x[0]
        if "steps" in self.controls:
            return dataclasses.replace(image_panel(x, "Input", INK), width=0.65)
        raster = activity.raster_panel(x.reshape(len(x), -1), key=False)
        ends = {step: str(step) for step in (0, len(x) - 1)}  # all that a narrow panel has room for
        rows = "pitch band" if self._examples.are_sounds(self._net) else "channel"
        return dataclasses.replace(raster, title="Input", ylabel=rows, xticks=ends)

    def _code(self) -> str:
        values, lines = self.values, []
        if "net" not in self._objects:
            lines.append("net = sk.models.dsnn(64, seed=0)")
            lines.append(f"sk.fit(net, data, {keywords(_TRAINING)})")
        options = {"steps": values.get("steps"), "encode": self._encode}
        fields = fields_to_draw(self._neurons[values["layer"]])
        layer = f"layer={values['layer']!r}"
        lines += [
            f"inputs = analysis.examples(data, [{values['sample']}])",
            f"trace = analysis.record(net, inputs, {keywords(options, self._objects)})\n",
            f"sk.plot.membrane(trace, {layer}, neurons={values['neuron']}, fields={fields})",
        ]
        if self._layer().spikes is None:
            lines.append(f"output = trace.layers[{values['layer']!r}].output[:, 0].detach()")
            lines.append("plt.matshow(output.reshape(len(output), -1).T.float().cpu())")
        else:
            lines.append(f"sk.plot.raster(trace, {layer})")
        lines.append(
            image_code("inputs[0]")
            if "steps" in values
            else "sk.plot.raster(inputs.transpose(0, 1))"
        )
        if recording.silent_fraction(self._trace):
            lines.append("sk.plot.firing_rates(trace)")
        if self._has_votes and self._readout == "each_step":
            read = keywords({"classes": self._classes, "readout": "each_step"})
            lines.append("_, ax = sk.plot.subplots()")
            if self._label is not None:
                lines.append(f"ax.plot(analysis.example_labels(net, data, {values['sample']}))")
            lines.append(f"ax.plot(sk.predict(trace.output, {read})[0].cpu())")
        elif self._classes and self._has_votes:
            votes = keywords({**self._votes(), "readout": self._readout}, self._objects)
            lines.append(f"sk.plot.votes(trace, {votes})")
        return "\n".join(lines)
