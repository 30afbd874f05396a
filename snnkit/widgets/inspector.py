"""The network inspector."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import numpy as np
from torch import Tensor, nn

from snnkit import analysis, models
from snnkit.analysis.samples import Source
from snnkit.functional.population import Readout, predict
from snnkit.neurons import Recurrent, Trace, neurons_in
from snnkit.plot import panels
from snnkit.plot.panels import Bars, HorizontalBars, Line, Panel, Rule, counted
from snnkit.training import fit, scores
from snnkit.training.task import Encoding, unwrapped
from snnkit.widgets.controls import Menu, Slider, Values
from snnkit.widgets.studio import TrainingStudio
from snnkit.widgets.widget import OPEN, Widget


def inspector(net: Any, data: Any, encode: Any, readout: Any, static: bool) -> Callable[..., tuple]:
    net = digit_network() if net is None else net
    examples = analysis.Examples(data, net, readout=readout, static=static)

    def draw(sample: int, layer: str, neuron: int, steps: int | None = None) -> tuple:
        x = examples.inputs([sample])
        trace = analysis.record(net, x, steps=steps, encode=examples.encoding(encode))
        if layer not in trace.layers:
            raise ValueError(f"The network did not call layer {layer!r} for this sample.")
        cell, silent = net.get_submodule(layer), analysis.silent_fraction(trace)
        whole, single, summary = layer_panels(cell, trace.layers[layer], layer, neuron)
        top = [whole, given(x[0], examples)]
        if silent:
            rates = panels.firing_rates(trace)
            top.append(rates.set(title="Firing rates", xlabel="spikes per step", width=1.2))
        dead = [f"Layer {k} has no spikes for this sample." for k in silent if silent[k] == 1]
        result, verdict = answer(trace, examples, sample)
        bottom = [single, result.set(width=sum(it.width for it in top[1:]))] if result else single
        source = f"This sample is {examples.sources[sample]}." if examples.sources else ""
        return top, bottom, summary, dead, verdict, source

    return draw


@functools.lru_cache(maxsize=None)
def digit_network() -> nn.Module:
    net = models.dsnn(64, seed=0)
    fit(net, analysis.digits(), steps=20, encode="rate", epochs=1, progress=False)
    return net


def layer_panels(cell: nn.Module, trace: Trace, path: str, index: int) -> tuple[Panel, Panel, str]:
    """The whole layer, one neuron's state, and both in words."""
    shape = tuple(trace.output.shape[2:]) or (1,)
    position = [int(n) for n in np.unravel_index(index, shape)]
    threshold = analysis.threshold_of(cell)
    if threshold is not None:  # one number, or one for each channel
        threshold = threshold.reshape(*threshold.shape, *[1] * (len(shape) - threshold.dim()))
        threshold = threshold.expand(shape)[tuple(position)]
    fields = [name for name in analysis.state_of(cell, trace) if name in trace.fields]
    single = panels.membrane(trace, neurons=index, threshold=threshold, fields=fields)
    kind = type(cell).__name__
    if isinstance(cell, Recurrent):
        kind = f"recurrent {type(cell.neuron).__name__}"
    line = f"Layer {path} ({kind}, {' × '.join(map(str, shape))})"
    if trace.spikes is None:
        whole = panels.heat_map(trace.output).set(title=f"Output of layer {path}")
        line += " never fires: its output is its state."
    else:
        whole = panels.raster(trace, key=False).set(title=f"Spikes of layer {path}")
        fired = trace.spikes.reshape(len(trace.spikes), -1) != 0
        at, silent = f", at {position}," if len(shape) > 1 else "", 1 - fired.any(0).float().mean()
        line += (
            f" fires on {fired.float().mean():.1%} of steps, and {silent:.0%} of it is silent for "
            f"this sample. Neuron {index}{at} fires on {int(fired[:, index].sum())} of "
            f"{counted(len(fired), 'step')}."
        )
    whole = whole.add(Rule(y=index, label=f"neuron {index}", color="ink"))
    return whole.set(width=1.7), single.set(title=f"Neuron {index}", width=1.7), line


def given(x: Tensor, examples: analysis.Examples) -> Panel:
    """One input: an image, a table's columns, a signal, or spikes and shades over time."""
    columns = examples.layout.get("columns", [])
    names = [f"{k}: {it}" if kinds else k for k, kinds in columns for it in kinds or [""]]
    if not examples.temporal and x.dim() > 1:
        return panels.image(x, "Input").set(width=0.65)
    if not examples.temporal and len(names) == len(x) <= 24:
        bars = HorizontalBars(range(len(x)), x)
        bars.texts = [f"{value:.4g}" for value in x.tolist()]
        return panels.horizontal_bars([bars], names, "Input", "", 0.5).set(height=50 + 28 * len(x))
    if not examples.temporal:
        ticks = dict(list(enumerate(names))[:: math.ceil(len(names) / 8)]) if names else None
        return Panel([Bars(range(len(x)), x)], "Input", "column", xticks=ticks)
    x, ends = x.reshape(len(x), -1), {step: str(step) for step in (0, len(x) - 1)}
    if x.shape[1] <= 4 and x.ne(x.round().clamp(-1, 1)).any():
        names = names if len(names) == x.shape[1] else [""] * x.shape[1]
        steps, colors = range(len(x)), map(panels.color, range(4))
        signals = [Line(steps, *it, width=1.4) for it in zip(x.T, names, colors)]
        return Panel(signals, "Input", "time step", xticks=ends)
    label = "pitch band" if "sound" in examples.layout else "channel"
    return panels.raster(x, key=False).set(title="Input", ylabel=label, xticks=ends)


def answer(trace: Trace, examples: analysis.Examples, sample: int) -> tuple[Panel | None, str]:
    """The classes' scores, the class at each step, or a prediction beside its target."""
    (classes, names, readout), output = examples.reading(), trace.output.detach().cpu()
    target: Any = examples.target(sample)
    if output.dim() != 3 or output.shape[2] % (classes or 1) or not (classes or readout != "count"):
        return None, ""  # nothing says what the outputs mean
    if classes and readout != "each_step":
        options = {"label": target, "class_names": names, "readout": readout}
        return panels.votes(trace, classes=classes, **options), ""
    if classes:
        steps, found = range(len(output)), predict(output, classes=classes, readout=readout)[0]
        panel = Panel([Line(steps, found, "answer", width=1.4)], "Class at each step", "time step")
        panel.ylabel, panel.ylim = "class", (-0.5, classes - 0.5)
        panel.yticks = dict(enumerate(map(str, names or range(classes)))) if classes <= 12 else None
        if target is None:
            return panel, ""
        right = f"{int((found == target).sum()):,} of {counted(len(found), 'step')}"
        truth = Line(steps, target, "label", "grey", width=5, opacity=0.5)
        return panel.add(truth), f"The answer is right on {right}."
    if readout == "each_step" and target is None:
        return panels.membrane(output).set(title="Prediction", ylabel="value"), ""
    if readout == "each_step":
        lines = panels.prediction(output, target[None], names=names)
        return lines.set(title="Prediction and target"), f"{lines.title} on this sample."
    found = scores(examples.net, output, classes=output.shape[2], readout=readout)[0]
    names = names or [f"output {n}" for n in range(len(found))]
    panel, words = Panel([], "Prediction", xticks=dict(enumerate(names))), []
    for label, values, shift in (("prediction", found, -0.2), ("target", target, 0.2)):
        if values is not None:
            texts, color = [f"{it:.4g}" for it in values.tolist()], "blue" if shift < 0 else "grey"
            x = np.arange(len(names)) + shift
            panel = panel.add(Bars(x, values, label, color, 0.38, texts=texts))
            words.append(f"The {label} is {', '.join(texts)}.")
    return panel, " ".join(words)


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

    def __init__(
        self,
        net: nn.Module | None = None,
        data: Source | None = None,
        *,
        encode: Encoding = None,
        readout: Readout | None = None,
        **values: Any,
    ) -> None:
        if net is None and data is not None:
            raise ValueError("To inspect your own data, pass the network too: (net, data).")
        self._net = digit_network() if net is None else unwrapped(net)
        studios = (it for it in OPEN if isinstance(it, TrainingStudio) and it.error is None)
        self._studio = next((it for it in studios if it.net is net), None)
        layers = dict(neurons_in(self._net))
        if not layers or "" in layers:
            raise ValueError(
                f"Expected a network with neurons inside it, got {type(self._net).__name__}. "
                "For a single neuron, use MembraneStepper or sk.Sequential(neuron)."
            )
        static = "steps" in values
        self._examples = analysis.Examples(data, self._net, readout=readout, static=static)
        self._encode, self._steps = encode, None
        if not self._examples.temporal:
            self._steps = int(values.get("steps") or self._examples.trained_steps or 25)
        sample = Slider("sample", 0, 0, len(self._examples) - 1)
        trace = self._record(sample.checked("sample", values.get("sample", 0), {}), self._steps)
        # A chosen neuron belongs to the first layer, unless the layer is chosen too.
        dead = [path for path, share in analysis.silent_fraction(trace).items() if share == 1]
        chosen = values.get("layer", [*([] if "neuron" in values else dead), *layers][0])
        layer = self._menu = Menu("layer", list(layers), chosen)
        neuron = Slider("neuron", 0, 0, lambda values: self._sizes.get(values["layer"], 1) - 1)
        controls: dict[str, Any] = {"sample": sample, "layer": layer, "neuron": neuron}
        if self._steps:
            controls["steps"] = Slider("time steps", self._steps, 1, max(100, self._steps))
        fixed: Any = {"net": net and self._net, "data": data, "encode": encode, "readout": readout}
        fixed["static"], title = bool(self._steps), "Network inspector"
        values.setdefault("neuron", _by_activity(trace, layer.value, 0.5))
        buttons = {"Busiest neuron": self._busiest}
        super().__init__(inspector, controls, values, fixed=fixed, title=title, buttons=buttons)

    def _record(self, sample: int, steps: int | None) -> Trace:
        x, encode = self._examples.inputs([sample]), self._examples.encoding(self._encode)
        trace = analysis.record(self._net, x, steps=steps, encode=encode)
        self._sizes = {path: it.output[0].numel() for path, it in trace.layers.items()}
        self._form = repr(self._net)
        return trace

    def _busiest(self) -> None:
        trace = self._record(self.values["sample"], self.values.get("steps"))
        self.set(neuron=_by_activity(trace, self.values["layer"], 1))

    def follow(self) -> Values:
        """Given a studio's network, go on to its next run, unless a variable keeps this one."""
        studio = self._studio
        if studio and studio in OPEN and not studio.error and not self._script.variable(self._net):
            self._net = self._examples.net = self.fixed["net"] = studio.net
        if self._form != repr(self._net):
            self._record(0, self._steps)
            self._menu.offer(list(dict(neurons_in(self._net))))
        return super().follow()


def _by_activity(trace: Trace, layer: str, level: float) -> int:
    """The neuron whose total output is nearest to `level` times that of the busiest."""
    totals = trace.layers.get(layer, trace).output.abs().sum((0, 1)).flatten()
    return int((totals - level * totals.max()).abs().argmin())
