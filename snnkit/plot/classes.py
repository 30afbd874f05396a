"""Plots about a network's answers: votes, the confusion matrix, and predictions against targets."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from snnkit import _checks
from snnkit.functional import population
from snnkit.neurons import Trace
from snnkit.plot import sources
from snnkit.plot.marks import Bars, Dots, Image, Line, Mark, Panel, array
from snnkit.plot.sources import Source
from snnkit.plot.style import BLUE, GREY, INK, color

_MOST_NAMED = 20  # classes that each get a tick and a printed count
_SCORES = {
    "first_spike": "steps since the first spike",
    "max": "highest output",
    "softmax_sum": "summed softmax",
    "each_step": "steps won",
}


def _output(source: Source) -> torch.Tensor:
    return sources.tensor(source.output if isinstance(source, Trace) else source).cpu()


def _ticks(names: list[str]) -> dict[int, str]:
    return dict(list(enumerate(names))[:: math.ceil(len(names) / (_MOST_NAMED + 1))])


def votes(
    source: Source,
    *,
    classes: int,
    sample: int = 0,
    label: int | None = None,
    class_names: Sequence[str] | None = None,
    lengths: population.Lengths = None,
    readout: population.Readout = "count",
) -> Panel:
    """One sample's spike count for each class, from a `Trace` or outputs `[T, B, N]`.

    The leaders are blue, and a triangle marks the right answer, `label`. `lengths` has each
    sample's number of steps, if the batch is padded. With another `readout`, as in `fit`, the bars
    are its scores; for "each_step", the number of steps that each class wins.

    >>> sk.plot.votes(torch.rand(25, 8, 500) < 0.1, classes=10, label=3).get_xlabel()
    'class'
    """
    output = _output(source)
    output = output.flatten(2) if output.dim() > 2 else output.reshape(len(output), 1, -1)
    sample = sources.index("sample", sample, output.shape[1])
    scores = population.read_out(output, classes=classes, readout=readout, lengths=lengths)[sample]
    if readout == "each_step":
        scores = (population.winners(scores)[:, None] == torch.arange(classes)).sum(0)
    counts = array(scores)
    names = sources.names(class_names, classes)
    leads = counts == counts.max()
    texts = [f"{count:.3g}" if count % 1 else f"{count:.0f}" for count in counts]
    colors = [BLUE if lead else GREY for lead in leads]
    few = classes <= _MOST_NAMED
    marks: list[Mark] = [Bars(range(classes), counts, color=colors, texts=texts if few else ())]
    if label is not None:
        below = min(counts.min(), 0) - 0.08 * (np.abs(counts).max() or 1)
        right = sources.index("label", label, classes)
        marks.append(Dots(right, below, "right answer", INK, marker="^", size=9))
    title = f"Winner: {names[counts.argmax()]}" if leads.sum() == 1 else f"{leads.sum()}-way tie"
    spiking = not isinstance(source, Trace) or source.spikes is not None
    ylabel = "votes (spikes)" if spiking else "summed output"
    if readout != "count":
        ylabel = "score" if callable(readout) else _SCORES.get(readout, f"{readout} output")
    ylim = None if counts.any() else (-0.2, 1)
    return Panel(marks, title, "class", ylabel, ylim=ylim, xticks=_ticks(names))


def confusion(
    source: Source,
    labels: ArrayLike,
    *,
    classes: int,
    class_names: Sequence[str] | None = None,
    lengths: population.Lengths = None,
    readout: population.Readout = "count",
) -> Panel:
    """How often each class is taken for each other. Ties get a column of their own.

    `source` is a `Trace`, outputs `[T, B, N]` or predictions `[B]`, and `labels` is `[B]` or the
    data set that they are from, whose classes are matched to `class_names` by name.
    `lengths` has each sample's number of steps, if the batch is padded. `readout` is as in `fit`;
    with "each_step", `labels` is `[B, T]` and every step counts.

    >>> ax = sk.plot.confusion(torch.tensor([0, 1, -1]), torch.tensor([0, 0, 1]), classes=2)
    >>> ax.images[0].get_array().tolist()
    [[1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    classes = _checks.whole_number("classes", classes)
    names, answers = sources.names(class_names, classes), _output(source)
    truth = sources.labels(labels, classes, None if class_names is None else names)
    if answers.dim() != 1:
        lengths = getattr(answers, "lengths", None) if lengths is None else lengths
        scores = population.read_out(answers, classes=classes, readout=readout, lengths=lengths)
        answers = population.winners(scores)
        if readout == "each_step":
            truth = population.step_labels(truth, scores, lengths)
            answers, truth = (values[truth != population.PADDING] for values in (answers, truth))
    elif lengths is not None:
        raise ValueError(
            "lengths needs outputs [time, batch, outputs], but these are predictions [batch]. "
            "Leave lengths out, and give it to sk.predict."
        )
    if answers.is_floating_point() or answers.min() < -1 or answers.max() >= classes:
        raise ValueError(
            f"Predictions must be integers from 0 to {classes - 1}, or -1 for a tie; got "
            f"{answers.dtype} from {answers.min():g} to {answers.max():g}. Use sk.predict."
        )
    truth = _checks.labels_for(truth, len(answers), classes)
    columns = [*names, "tie"] if (answers == -1).any() else names
    table = np.zeros((classes, len(columns)))
    np.add.at(table, (truth.numpy(), answers.long().numpy()), 1)  # -1 is the last column

    texts = [[f"{n:.0f}" if n else "" for n in row] for row in table[:_MOST_NAMED]]
    image = Image(table, texts=texts) if classes <= _MOST_NAMED else Image(table, scale="samples")
    title = f"{np.trace(table):.0f} of {len(answers)} right"
    panel = Panel([image], title, "predicted class", "true class", square=True)
    panel.ylim, panel.xticks, panel.yticks = (classes - 0.5, -0.5), _ticks(columns), _ticks(names)
    return panel


def prediction(
    source: Source,
    targets: ArrayLike,
    *,
    sample: int = 0,
    names: Sequence[str] | None = None,
    readout: str = "last",
) -> Panel:
    """A regression's predictions against its targets.

    `source` is a `Trace`, outputs `[T, B, K]` or predictions `[B, K]`. Targets `[B]` or `[B, K]`
    give a point for each sample, whose outputs are read by `readout`. Targets for each step,
    `[B, T, K]`, give one `sample`'s lines over time. A data set will do for the targets.

    >>> sk.plot.prediction([1.0, 2.5, 3.0], [1.0, 2.0, 3.0]).get_xlabel()
    'target'
    """
    output, truth = _output(source), sources.labels(targets).float()
    each_step = truth.dim() == 3
    if output.dim() == 3 and not each_step:
        output = population.read_out(output, classes=output.shape[2], readout=readout)
    given = output.transpose(0, 1) if each_step and output.dim() == 3 else output
    one_row_each = not each_step and (len(given), given.numel()) == (len(truth), truth.numel())
    if given.shape != truth.shape and not one_row_each:
        raise ValueError(
            f"Predictions {list(output.shape)} do not fit targets {list(truth.shape)}. Outputs are "
            "[time, batch, outputs], and targets [batch, outputs] or [batch, time, outputs]."
        )
    if each_step:
        answers = sources.one_sample(output, sample)
        right = array(truth[sample, : len(answers)])
    else:
        answers, right = (array(values).reshape(len(truth), -1) for values in (output, truth))
    marks: list[Mark] = []
    several = names is not None or right.shape[1] > 1
    for n, name in enumerate(sources.names(names, right.shape[1])):
        prefix, steps, hue = f"{name}: " if several else "", range(len(right)), color(n)
        if each_step:
            marks.append(Line(steps, right[:, n], f"{prefix}target", hue, width=5, opacity=0.3))
            marks.append(Line(steps, answers[:, n], f"{prefix}prediction", hue, width=1.5))
        else:
            marks.append(Dots(right[:, n], answers[:, n], name if several else "", hue, size=5))
    title = f"Mean error {np.abs(answers - right).mean():.3g}"
    if each_step:
        return Panel(marks, title, "time step", "value")
    ends = [right.min(), right.max()]
    exact = Line(ends, ends, "exact", GREY, dashed=True, width=1.3)
    return Panel([exact, *marks], title, "target", "prediction")
