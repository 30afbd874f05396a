"""The surrogate comparison."""

from __future__ import annotations

import functools
import inspect
import statistics
from typing import Any, Callable, Iterator

import torch
from torch import Tensor, nn

from snnkit import analysis, models
from snnkit._checks import NonFiniteError
from snnkit.functional.surrogate import ATan, Custom, FastSigmoid, StraightThrough, Surrogate
from snnkit.network.copying import copy_of
from snnkit.neurons import Trace
from snnkit.plot import panels
from snnkit.plot.panels import Dots, Line, Panel
from snnkit.training import History, Trainer
from snnkit.training.task import unwrapped
from snnkit.widgets.controls import Menu, Slider
from snnkit.widgets.widget import Widget

COLORS = {"true": "ink", "straight-through": "green", "fast sigmoid": "blue"}
COLORS.update({"arctangent": "orange", "yours": "purple", "your surrogate": "sky"})
LENGTH = 150  # training steps


def race(slope: float, surrogate: Any, derivative: Any, net: Any, data: Any) -> Iterator[Callable]:
    theirs, note = analysis.attempt("derivative", derivative, lambda f: as_surrogate(f, slope))
    ours = [Custom(torch.zeros_like), StraightThrough(), FastSigmoid(slope), ATan(2 * slope)]
    own = [theirs, surrogate] if derivative else [surrogate]
    shapes = {name: shape for name, shape in zip(COLORS, [*ours, *own]) if shape}

    examples = analysis.Examples(data, net)
    if net is None:
        if (classes := examples.objective.classes) is None:
            raise ValueError("The default network classifies. Pass one of your own, ending in LI.")
        net = models.dsnn(32, input_shape=examples.shape, classes=classes, seed=0)
    steps = None if examples.temporal else examples.trained_steps or 6
    coding: Any = {"steps": steps, "encode": examples.encoding()}
    probe, metric = examples.first(32), examples.metric
    nets = {name: analysis.with_surrogate(net, shape) for name, shape in shapes.items()}
    histories = {name: History() for name in shapes}
    stopped: dict[str, int] = {}  # the step at which a network's weights overflowed

    def draw(histories: dict, nets: dict, step: int, highlight: str, start: float) -> tuple:
        name = highlight if highlight in shapes and highlight not in stopped else "fast sigmoid"
        trace = analysis.record(nets[name], probe, **coding)
        curves, reached = derivatives(shapes, name, nets[name], trace)
        stairs, progress = descent(shapes[name], name, start)
        loss, score = (panels.history(histories, metric=it, smooth=5) for it in ("loss", metric))
        for panel in (loss, score):
            panel.title, panel.xlim, panel.height = f"The race: {panel.ylabel}", (0, LENGTH), 165
        score.ylim, form = ((0, 1), ".0%") if metric == "accuracy" else (None, "#.3g")
        for panel in (curves, loss, score):
            for line in (mark for mark in panel.marks if isinstance(mark, Line)):
                line.color, line.dashed = COLORS[line.label], line.label.startswith("your")
                line.width = 3.5 if line.label == name else 1.6
                line.label = line.label if panel is curves else ""
        recent = {k: [row[metric] for row in it.steps[-10:]] for k, it in histories.items()}
        means = ", ".join(f"{k} {statistics.fmean(it):{form}}" for k, it in recent.items() if it)
        status = "Step or Play trains one network per surrogate, all from the same weights."
        status = f"Training {metric} at step {step} of {LENGTH}: {means}." if step else status
        ends = [f"{k}: Training stopped at step {stopped[k]} on NaN or infinity." for k in stopped]
        return [curves, stairs], [loss, score], f"{reached} {progress}", status, ends, note

    yield functools.partial(draw, histories, nets, 0)
    options: Any = {"batch_size": 32, "lr": 0.005, "schedule": "constant", **coding}
    trainers = {name: Trainer(nets[name], examples.data, **options) for name in shapes}
    histories.update({name: trainer.history for name, trainer in trainers.items()})
    for step in range(1, LENGTH + 1):
        for name in [name for name in trainers if name not in stopped]:
            try:
                analysis.quiet_step(trainers[name])
                if not nn.utils.parameters_to_vector(nets[name].parameters()).isfinite().all():
                    stopped[name] = step
            except NonFiniteError:  # a result of the race: the others go on
                stopped[name] = step
        yield functools.partial(draw, histories, nets, step)


def as_surrogate(derivative: Callable[..., Tensor], slope: float) -> Surrogate:
    """A student's derivative, which gets the slope if it has an argument for one."""
    is_function = inspect.isfunction(inspect.unwrap(derivative))
    others = list(inspect.signature(derivative).parameters.values())[1:] if is_function else []
    named = [it for it in others if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
    given = {it.name: slope for it in named[:1] if it.default is it.empty}
    given = {"slope": slope} if "slope" in [it.name for it in named] else given
    shape = Custom(lambda v: analysis.numbers_of(derivative, v, **given).to(v))
    for v in (torch.linspace(-50, 50, 202).reshape(2, -1), torch.zeros(1)):
        if not shape.derivative(v).isfinite().all():
            raise ValueError("its result must be finite for every v.")
    return shape


def derivatives(shapes: dict, name: str, net: nn.Module, trace: Trace) -> tuple[Panel, str]:
    """Every curve over the membranes of the first spiking layer, and how many `name` reaches."""
    levels = {path: analysis.threshold_of(net.get_submodule(path)) for path in trace.layers}
    path, level = next((path, level) for path, level in levels.items() if level is not None)
    layer = analysis.unpadded(trace.layers[path], getattr(trace.output, "lengths", None))
    v, derivative = layer.fields["membrane"] - level.mean(), shapes[name].derivative
    share = (derivative(v).abs() > derivative(v.new_zeros(1)).abs() / 10).float().mean()
    panel: Any = panels.surrogates(shapes, membrane=v, threshold=0).set(width=1.25, height=180)
    panel.title = f"Derivatives over the membranes of layer {path}"
    # The axis and the histogram are scaled to the chosen curve, which may be tall or negative.
    histogram, chosen = panel.marks[0], panel.legend()[name]
    low, peak = min(chosen.y.min(), 0), max(chosen.y.max(), 1)
    histogram.top, panel.ylim = peak * histogram.top, (1.1 * low - 0.05 * peak, 1.3 * peak)
    return panel, f"With {name}, {share:.0%} of membranes get over a tenth of the peak gradient."


def descent(shape: Surrogate, name: str, start: float) -> tuple[Panel, str]:
    weights, walk = torch.linspace(0, 3, 601), analysis.descend(shape, start)
    heights = analysis.staircase(walk)
    marks = [
        Line(weights, analysis.staircase(weights), "loss", "grey"),
        Line(walk, heights, f"{len(walk) - 1} steps", COLORS[name], width=1.2, dots=True),
        Dots(walk[-1], heights[-1], "end", COLORS[name], hollow=True, size=13),
    ]
    panel = Panel(marks, f"Descent on a staircase: {name}", "weight", "loss", height=180)
    return panel, f"The descent goes from {heights[0]:.2f} to {heights[-1]:.2f}."


class SurrogateComparison(Widget):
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

    def __init__(
        self,
        surrogate: Surrogate | None = None,
        *,
        derivative: Callable[..., Tensor] | None = None,
        net: nn.Module | None = None,
        data: Any = None,
        **values: Any,
    ) -> None:
        if surrogate is not None and not isinstance(surrogate, Surrogate):
            raise TypeError(
                f"surrogate must be an object such as sk.surrogate.Triangle(), got {surrogate!r}. "
                "Pass a function as derivative=."
            )
        names = list(COLORS)[: 4 + (derivative is not None) + (surrogate is not None)]
        controls = {
            "highlight": Menu("look at", names, "yours" if names[4:] else "fast sigmoid"),
            "slope": Slider("slope", 1, 0.1, 100, log=True),
            "start": Slider("starting weight", 0.1, 0.0, 3.0),
        }
        net = None if net is None else copy_of(unwrapped(net))
        fixed = {"surrogate": surrogate, "derivative": derivative, "net": net, "data": data}
        title = "Surrogate comparison"
        super().__init__(race, controls, values, fixed=fixed, title=title, interval=0.06)

    @property
    def histories(self) -> dict[str, History]:
        """The race so far, by surrogate."""
        return dict(self.frame.args[0])
