"""From whatever a plot is given (a trace, a tensor, an array) to the numbers that it draws."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, Sequence, Union

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from snnkit import _checks
from snnkit.datasets import Data, Inputs, Samples
from snnkit.datasets.containers import Slice
from snnkit.datasets.labels import find_classes
from snnkit.functional.inputs import inputs_of
from snnkit.functional.sequences import Sequences, time_first
from snnkit.neurons import Trace
from snnkit.plot.marks import array

Source = Union[Trace, ArrayLike]


def labelled(sources: Any) -> dict[str, Any]:
    """A dict of sources as it is, or one source under the label ""."""
    if not isinstance(sources, Mapping):
        return {"": sources}
    if not sources:
        raise ValueError("There is nothing to plot in an empty dict. Pass {label: source, ...}.")
    return {str(label): source for label, source in sources.items()}


def layer_of(source: Source, layer: str | int | None) -> Source:
    """One layer's trace, or `source` itself if `layer` is None."""
    if layer is None:
        return source
    layers = source.layers if isinstance(source, Trace) else {}
    if not layers:
        raise ValueError(
            f"layer={layer!r} needs the trace of a network, from net.run(x), but this "
            f"{type(source).__name__} has no layers. Leave layer= out."
        )
    return layers[_checks.one_of("layer", str(layer), layers)]


def tensor(source: Any) -> Tensor:
    """Numbers in any form, or the inputs of a data set or a slice, as a tensor with time first.

    Sequences of unequal length still carry their lengths.
    """
    if isinstance(source, (Data, Samples, Inputs, Slice)):
        source = inputs_of(source)
        source = source if isinstance(source, Sequences) else source[None]  # static: one step
    if isinstance(source, Sequences):
        padded, steps = time_first(source.detach())
        return padded if steps is None else steps.attach(padded)
    try:
        values = source if isinstance(source, Tensor) else torch.tensor(np.array(source))
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(
            f"Expected a Trace (from net.run(x)), a tensor, an array or a data set, got "
            f"{type(source).__name__}."
        ) from None
    if values.dim() == 0 or values.numel() == 0:
        raise ValueError(
            f"There is nothing to plot in shape {list(values.shape)}. Pass [time], "
            "[time, neurons] or [time, batch, neurons]."
        )
    return _checks.tensor("The values", values.detach())


def labels(source: Any, classes: int = 0, class_names: Sequence[str] | None = None) -> Tensor:
    """Labels or targets, samples first: as they are given, or those of a data set or a slice.

    A file numbers only the classes that it has, so its labels are found among `class_names`.
    """
    source = source.test if isinstance(source, Data) else source
    source = source[:] if isinstance(source, Samples) else source
    if not isinstance(source, Slice):
        return tensor(source).cpu()
    own = getattr(source.source[0].origin, "class_names", ()) if classes else ()
    found = find_classes(own, class_names or ())
    if own and None not in found.values():
        return torch.tensor([found[name] for name in own])[source[1]]
    if 0 < len(own) < classes:
        raise ValueError(
            f"This data has {len(own)} of the {classes} classes, and numbers them in its own way. "
            'Pass the names of all, as in class_names=net.trained_with["class_names"].'
        )
    return tensor(source[1]).cpu()


def real_steps(values: Tensor) -> Tensor:
    """`[T, B, ...]` as `[steps, ...]`: the steps of all samples, without their padding."""
    padded, steps = time_first(values.detach())
    return padded.flatten(0, 1) if steps is None else padded[steps.real]


def spikes(source: Source, layer: str | int | None = None) -> Tensor:
    """The spikes of a trace or of one of its layers, or a plain tensor."""
    source = layer_of(source, layer)
    if not isinstance(source, Trace):
        return tensor(source)
    if source.spikes is None:
        firing = [path for path, trace in source.layers.items() if trace.spikes is not None]
        hint = f"Pass layer= one of {firing}" if firing else "Draw it with plot.membrane"
        raise ValueError(f"This layer never fires, so its trace has no spikes. {hint}.")
    return source.spikes.detach()


def index(name: str, value: float | Tensor, size: int) -> int:
    """`value` as a position among `size` things."""
    value = value.item() if isinstance(value, Tensor) and value.numel() == 1 else value
    if _checks.whole_number(name, value, least=-size) >= size:
        raise ValueError(f"{name} must be from 0 to {size - 1}, got {value}.")
    return int(value) % size


def one_sample(values: Tensor, sample: int) -> np.ndarray:
    """`[T]`, `[T, N]` or one sample of `[T, B, ...]` at its own length, as `[T, N]`."""
    values, steps = time_first(values)
    values = values if values.dim() > 2 or steps else values[:, None]
    sample = index("sample", sample, values.shape[1])
    own = values[:, sample] if steps is None else values[steps.real[:, sample], sample]
    return array(own).reshape(len(own), -1)


def names(class_names: Iterable[str] | None, classes: int) -> list[str]:
    """A name for each class: the given ones, or their numbers."""
    listed = [str(name) for name in (range(classes) if class_names is None else class_names)]
    if len(listed) != classes:
        raise ValueError(f"Expected {counted(classes, 'class name')}, got {len(listed)}.")
    return listed


def counted(number: float, noun: str) -> str:
    """A number of things, in words.

    >>> counted(1, "step"), counted(2500, "spike")
    ('1 step', '2,500 spikes')
    """
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
