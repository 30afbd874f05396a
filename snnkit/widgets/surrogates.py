"""The surrogate comparison."""

from __future__ import annotations

import copy
import inspect
from typing import Any, Callable

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from snnkit import _checks, models
from snnkit.analysis import answers, gradients, recording, stepping
from snnkit.analysis.samples import Examples
from snnkit.functional.surrogate import ATan, Custom, FastSigmoid, StraightThrough, Surrogate
from snnkit.neurons import neurons_in
from snnkit.plot.learning import history_panel, surrogates_panel
from snnkit.plot.marks import Dots, Line, Panel
from snnkit.plot.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY
from snnkit.training import History, Trainer
from snnkit.training.task import unwrapped
from snnkit.widgets.base import View, keywords
from snnkit.widgets.common import digits, recent_mean, step_without_warnings
from snnkit.widgets.controls import Value, choice, log_slider, slider
from snnkit.widgets.player import Player
from snnkit.widgets.student import Student

_COLORS = {"true": INK, "straight-through": GREEN, "fast sigmoid": BLUE, "arctangent": ORANGE}
_STOPPED = "{}: Training stopped at step {} on NaN or infinity."
_LENGTH, _SMOOTH, _PROBE = 150, 5, 32  # training steps, steps averaged, samples in the histogram


class SurrogateComparison(Player):
    """Surrogate derivatives over real membranes, and a race between networks that use them.

    Args:
        surrogate: your own, such as `surrogate.Triangle()`, to join the comparison.
        derivative: your function `v -> dz/dv`, or `(v, slope) -> dz/dv`, to join it too.
        net, data: what to race on. The network is copied. By default, a small one and the digits.
        values: where the controls start: `highlight`, `slope` and `start`.

    >>> race = SurrogateComparison(slope=5)
    >>> race.step(2)
    >>> len({history.loss[0] for history in race.histories.values()})  # the same forward pass
    1
    """

    title = "Surrogate comparison"
    _seconds_per_tick = 0  # a tick takes one step of every network

    def __init__(
        self,
        surrogate: Surrogate | None = None,
        *,
        derivative: Callable[..., Tensor] | None = None,
        net: nn.Module | None = None,
        data: Any = None,
        **values: Value,
    ) -> None:
        if surrogate is not None and not isinstance(surrogate, Surrogate):
            raise TypeError(
                f"surrogate must be an object such as sk.surrogate.Triangle(), got {surrogate!r}. "
                "Pass a function as derivative=."
            )
        self._data = digits() if data is None else data
        examples = Examples(self._data)
        probed = range(min(_PROBE, len(examples)))
        self._probe, self._lengths = examples.inputs(probed), examples.lengths(probed)
        self._sizes = examples.sizes() if net is None else {}
        start = models.dsnn(32, **self._sizes, seed=0) if net is None else unwrapped(net)
        self._start = copy.deepcopy(start)
        self._net = gradients.with_surrogate(start, StraightThrough())
        self._metric = examples.objective(start).metric
        levels = ((path, stepping.threshold_of(n)) for path, n in neurons_in(self._net))
        self._layer, self._threshold = next(
            (path, level.mean().item()) for path, level in levels if level is not None
        )
        steps = (getattr(net, "trained_with", None) or {}).get("steps") or 6
        self._options: dict[str, Any] = {"steps": None if examples.are_sequences(net) else steps}
        self._options.update(batch_size=32, lr=0.005, schedule="constant")
        # Data that does not fit is refused now, and torch loads its optimisers before any click.
        Trainer(self._net, self._data, **self._options)

        self._student, self._own = Student("derivative", derivative), surrogate
        self._own_name = "yours" if derivative is None else "your surrogate"
        own = ["yours"] * (derivative is not None) + [self._own_name] * (surrogate is not None)
        controls = {
            "highlight": choice("look at", [*_COLORS, *own], own[0] if own else "fast sigmoid"),
            "slope": log_slider("slope", 1, 0.1, 100),
            "start": slider("starting weight", 0.1, 0.0, 3.0),
        }
        objects = {"surrogate": surrogate, "derivative": derivative, "net": net, "data": data}
        super().__init__(controls, values, buttons={"Reset": self._reset}, objects=objects)

    @property
    def histories(self) -> dict[str, History]:
        """The race so far, by surrogate."""
        return {name: trainer.history for name, trainer in self._ready_trainers().items()}

    def _changed(self, names: set[str]) -> None:
        if "slope" in names:
            self._reset()

    def _modules_changed(self) -> None:
        self._objects["net"] = self._start  # the race goes on with its copy, and so must its code

    def _slope_argument(self, derivative: answers.Answer) -> dict[str, float]:
        """The slope, under the name that `derivative` has for it, if it takes one."""
        if not inspect.isfunction(inspect.unwrap(derivative)):
            return {}
        others = list(inspect.signature(derivative).parameters.values())[1:]
        named = [p for p in others if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        found = [p.name for p in named if p.name == "slope" or p.default is p.empty]
        return dict.fromkeys(found[:1], self.values["slope"])

    def _student_surrogate(self, derivative: answers.Answer) -> Surrogate:
        slope = self._slope_argument(derivative)
        theirs = Custom(lambda v: answers.numbers_from(answers.call(derivative, v, **slope)).to(v))
        for v in (torch.linspace(-50, 50, 202).reshape(2, -1), torch.zeros(1)):
            _checks.finite("Its result", theirs.derivative(v))
        return theirs

    def _reset(self) -> None:
        slope = self.values["slope"]
        shapes = [Custom(torch.zeros_like), StraightThrough(), FastSigmoid(slope), ATan(2 * slope)]
        theirs = self._student.attempt(self._student_surrogate)
        own = {self._own_name: self._own, **({"yours": theirs} if theirs else {})}
        self._surrogates = {**dict(zip(_COLORS, shapes)), **{k: s for k, s in own.items() if s}}
        self._trainers: dict[str, Trainer] = {}  # made on the first step, to keep sliders quick
        self._stopped: dict[str, int] = {}  # the step at which a network's weights overflowed
        self._steps_done = 0

    def _ready_trainers(self) -> dict[str, Trainer]:
        for name, surrogate in self._surrogates.items():
            if name not in self._trainers:
                net = gradients.with_surrogate(self._net, surrogate)
                self._trainers[name] = Trainer(net, self._data, **self._options)
        return self._trainers

    def _advance(self) -> bool:
        if self._steps_done >= _LENGTH:
            return False
        self._steps_done += 1
        for name, trainer in self._ready_trainers().items():
            if name not in self._stopped:
                try:
                    step_without_warnings(trainer)
                    _checks.finite("Its weights", parameters_to_vector(trainer.net.parameters()))
                except _checks.NonFiniteError:  # a result of the race: the others go on
                    self._stopped[name] = self._steps_done
        return self._steps_done < _LENGTH

    def _highlighted(self) -> str:
        name = self.values["highlight"]
        return name if name in self._surrogates and name not in self._stopped else "fast sigmoid"

    def _view(self) -> View:
        name, hues = self._highlighted(), {**_COLORS, "yours": PURPLE, "your surrogate": SKY}
        net = self._trainers[name].net if self._trainers else self._net
        trace = recording.record(net, self._probe, steps=self._options["steps"])
        layer = recording.unpadded(trace.layers[self._layer], self._lengths)
        v = layer.fields["membrane"] - self._threshold

        curves = surrogates_panel(self._surrogates, membrane=v, threshold=0)
        curves.title = f"Derivatives over the membranes of layer {self._layer}"
        curves.ylim, curves.width, curves.height = (-0.05, 1.6), 1.25, 180
        histories = self.histories if self._steps_done else {k: History() for k in self._surrogates}
        race = [history_panel(histories, metric=m, smooth=_SMOOTH) for m in ("loss", self._metric)]
        for panel in race:
            panel.title, panel.xlim, panel.height = f"The race: {panel.ylabel}", (0, _LENGTH), 165
        race[1].ylim = (0, 1) if self._metric == "accuracy" else None
        for panel in (curves, *race):
            for line in (mark for mark in panel.marks if isinstance(mark, Line)):
                line.color, line.dashed = hues[line.label], line.label.startswith("your")
                line.width = 3.5 if line.label == name else 1.6
                line.label = line.label if panel is curves else ""

        weights = torch.linspace(0, 3, 601)
        walk = gradients.descend(self._surrogates[name], self.values["start"])
        heights = gradients.staircase(walk)
        marks = [
            Line(weights, gradients.staircase(weights), "loss", GREY),
            Line(walk, heights, f"{len(walk) - 1} steps", hues[name], width=1.2, dots=True),
            Dots(walk[-1], heights[-1], "end", hues[name], hollow=True, size=13),
        ]
        descent = Panel(marks, f"Descent on a staircase: {name}", "weight", "loss", (-0.05, 3.05))
        descent.ylim, descent.height = (-0.08, 1.1), 180

        derivative = self._surrogates[name].derivative
        share = (derivative(v).abs() > derivative(v.new_zeros(1)).abs() / 10).float().mean()
        lines = [
            f"With {name}, {share:.0%} of membranes get over a tenth of the peak gradient. "
            f"The descent goes from {heights[0]:.2f} to {heights[-1]:.2f}.",
            self._scores(),
            *(_STOPPED.format(*stop) for stop in self._stopped.items()),
        ]
        return View([[curves, descent], race], [*lines, *self._student.notes])

    def _scores(self) -> str:
        if not self._steps_done:
            return "Step or Play trains one network per surrogate, all from the same weights."
        runs = {name: run.steps for name, run in self.histories.items() if run.steps}
        listed = ", ".join(f"{k} {recent_mean(rows, self._metric)}" for k, rows in runs.items())
        scores = f"Training {self._metric} at step {self._steps_done} of {_LENGTH}: {listed}."
        over = " The race is over: press Reset to run it again."
        return scores + over if self._steps_done == _LENGTH else scores

    def _code(self) -> str:
        slope, name = self.values["slope"], self._highlighted()
        written = {
            "true": "sk.surrogate.Custom(torch.zeros_like)",
            "straight-through": "sk.surrogate.StraightThrough()",
            "fast sigmoid": f"sk.surrogate.FastSigmoid({slope})",
            "arctangent": f"sk.surrogate.ATan({2 * slope})",
            self._own_name: "surrogate",
        }
        if self._student.function is not None:
            given = "".join(f", {k}={slope}" for k in self._slope_argument(self._student.function))
            call = f"torch.as_tensor(derivative(v.clone(){given})).to(v)"
            written["yours"] = f"sk.surrogate.Custom(lambda v: {call})"
        racing = [key for key in self._surrogates if key not in self._stopped]
        shapes = "".join(f"    {key!r}: {written[key]},\n" for key in racing)
        net = f"net = sk.models.dsnn(32, {keywords(self._sizes)}, seed=0)"
        lengths = f"analysis.example_lengths(data, range({len(self._probe)}))"
        unpad = f"\ntrace = analysis.unpadded(trace, {lengths})" if self._lengths else ""
        return f"""
{"" if "net" in self._objects else net}
shapes = {{
{shapes}}}
trainers = {{}}
for name, shape in shapes.items():
    runner = analysis.with_surrogate(net, shape)
    trainers[name] = sk.Trainer(runner, data, {keywords(self._options)})
    for _ in range({self._steps_done}):
        trainers[name].step()

_, ((curves, descent), (loss, accuracy)) = sk.plot.subplots(2, 2)
inputs = analysis.examples(data, range({len(self._probe)}))
trace = analysis.record(trainers[{name!r}].net, inputs, steps={self._options["steps"]}){unpad}
threshold = {self._threshold}
sk.plot.surrogates(shapes, membrane=trace, layer={self._layer!r}, threshold=threshold, ax=curves)
weights = torch.linspace(0, 3, 601)
walk = analysis.descend(shapes[{name!r}], {self.values["start"]})
descent.plot(weights, analysis.staircase(weights), walk, analysis.staircase(walk), "o-")
histories = {{name: trainer.history for name, trainer in trainers.items()}}
sk.plot.history(histories, smooth={_SMOOTH}, ax=loss)
sk.plot.history(histories, metric={self._metric!r}, smooth={_SMOOTH}, ax=accuracy)
"""
