"""From a data set, or a slice of one, to what a network is called with."""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping, Sequence, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, default_collate

from snnkit import _checks
from snnkit.functional import encode
from snnkit.functional.sequences import (
    PaddedSample,
    Sequences,
    Steps,
    check_shapes,
    pad,
    time_first,
)

ENCODERS: dict[str, Callable[[Tensor, int], Tensor] | None] = {
    "direct": None,
    "rate": encode.rate,
    "latency": encode.latency,
}


def network_input(
    net: nn.Module, x: Any, steps: int | None = None
) -> tuple[Tensor, int | None, Steps | None]:
    """The ordinary tensor and `steps` to call `net` with, and the `Steps` if some do not count.

    An ordinary tensor comes back as it is. A data set, or a slice or a pair (inputs, labels), has
    samples first: sequences are turned to have time first, and static samples get the steps and
    the encoding that `net` was trained with.
    """
    if isinstance(x, Sequences):
        if steps is not None and x.batch_first and x.dim() == 2 and x.steps.scored.all():
            return x.plain(), steps, None  # each step's one value serves as a feature
        if steps is not None and x.batch_first:
            raise ValueError(
                f"These samples are sequences, of shape {list(x.shape[1:])} with time first, so "
                f"they set their own length: leave out steps={steps}."
            )
        plain, counted = time_first(x)
        return plain, steps, counted
    x = x if isinstance(x, Tensor) else without_loader(x)
    if isinstance(x, (Tensor, list)) or not _is_data(x):
        return cast(Tensor, x), steps, None  # if it is no tensor, the caller's own check says so
    trained = getattr(net, "trained_with", None) or {}
    x = with_trained_columns(x, trained) if is_pair(x) else x
    x = inputs_of(read_as_trained(x, trained))
    if isinstance(x, Sequences):
        return network_input(net, x, steps)
    steps = trained.get("steps") if steps is None else steps
    if steps is None and is_temporal(x.shape[1:], net) is not False:
        return x.transpose(0, 1), None, None
    if steps is None:
        raise ValueError(
            f"These samples, of shape {list(x.shape[1:])}, are static, so they need a number of "
            "time steps: pass steps=25, say."
        )
    if trained.get("encode") == "custom":
        raise ValueError(
            "This network was trained with an encoder of your own. Call it on what that encoder "
            "makes of the inputs, or pass the encoder to evaluate as encode=."
        )
    encoder = ENCODERS[trained.get("encode", "direct")]
    return (x, steps, None) if encoder is None else (encoder(x, steps), None, None)


def without_loader(data: Any) -> Any:
    """A `DataLoader` as its data set, and a list [inputs, labels], as it gives them, as a pair."""
    if isinstance(data, DataLoader):
        if data.collate_fn is not default_collate:
            raise TypeError("Only fit and evaluate follow a collate_fn. Pass one of its batches.")
        return data.dataset
    is_batch = isinstance(data, list) and len(data) == 2 and all(map(torch.is_tensor, data))
    return tuple(data) if is_batch and data[0].dim() > data[1].dim() else data


def _is_data(x: object) -> bool:
    return is_pair(x) if isinstance(x, tuple) else is_dataset(x) or hasattr(x, "test")


def read_as_trained(data: Any, trained: dict[str, Any]) -> Any:
    """Loaded data, or a slice of it, with the columns, bands or bins that were `trained` on."""
    is_slice = isinstance(data, tuple) and hasattr(data, "source")
    samples, index = data.source if is_slice else (getattr(data, "test", data), None)
    if not (trained and hasattr(getattr(samples, "origin", None), "read_as")):
        return data
    again = samples.origin.read_as(samples, trained)
    if again is samples:
        return data
    return again if index is None else again[index]


def column_names(inputs: object) -> list[str]:
    """Those of a pandas table, if they are text."""
    names = list(getattr(inputs, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def with_trained_columns(pair: Any, trained: Mapping[str, Any], strict: bool = True) -> Any:
    """A pair whose inputs are a pandas table, with the columns that were trained on, in order."""
    names = column_names(pair[0])
    known = [name for name, classes in trained.get("layout", {}).get("columns", ()) if not classes]
    if not names or not known or len(known) < len(trained["layout"]["columns"]) or names == known:
        return pair
    missing = [name for name in known if name not in names]
    if missing and strict:
        raise ValueError(
            f"The network was trained with a column {missing[0]!r}, but the table has only "
            f"{', '.join(map(repr, names[:10]))}. Give its columns the names that they had then."
        )
    return pair if missing else (pair[0][known], pair[1])


def is_temporal(shape: Sequence[int], net: nn.Module | None = None) -> bool | None:
    """Whether samples of this shape are sequences, or None if the shape leaves that open."""
    shape, expected = list(shape), list(getattr(net, "input_shape", None) or ())
    if expected and expected in (shape, shape[1:]):
        return expected != shape
    return False if len(shape) == 1 or shape[0] == 1 else None  # such as an image with one channel


def is_dataset(data: object) -> bool:
    """Tonic's data sets are not torch's, so go by what an object can do."""
    indexable = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    array = hasattr(data, "__array__") or isinstance(data, (str, bytes, dict))
    return indexable and not array


def is_pair(data: object) -> bool:
    """Whether `data` is (inputs, labels), and not a list of two samples."""
    if not isinstance(data, (tuple, list)) or len(data) != 2:
        return False
    return not any(isinstance(item, dict) or hasattr(item, "_fields") for item in data) and not all(
        isinstance(item, tuple) and len(item) == 2 for item in data
    )


def inputs_of(data: Any) -> Tensor:
    """All the inputs of a data set or a pair, samples first. Of a `Data`, those of its test set."""
    temporal = getattr(data, "temporal", False)
    data = getattr(data, "test", data)
    if is_pair(data):
        x = data[0]
    elif hasattr(data, "sample_shape"):  # `Samples` and `Inputs` give a whole batch at once
        x = data[:]
        x = x[0] if isinstance(x, tuple) else x
    else:
        samples = (data[index] for index in range(len(data)))
        x = [sample[0] if isinstance(sample, (tuple, list)) else sample for sample in samples]
    if len(x) == 0:
        raise ValueError("The data has no samples. It needs at least one.")
    x = x if isinstance(x, Tensor) else as_inputs(x)
    return pad(list(x)) if isinstance(x, list) or (temporal and type(x) is Tensor) else x


def as_inputs(
    inputs: Any, convert: Callable[[Any], Tensor] = lambda x: as_tensor("Inputs", x)
) -> Tensor | list[Tensor]:
    """Inputs in any form as one tensor, or as a list of sequences if their lengths differ."""
    if isinstance(inputs, Sequences):
        return inputs.detach().cpu()
    if getattr(inputs, "dtype", None) == np.dtype(object):
        inputs = inputs.tolist()
    if not isinstance(inputs, (list, tuple)) or not inputs:
        return convert(inputs)
    samples = [x if isinstance(x, PaddedSample) else convert(x) for x in inputs]
    if len({x.shape for x in samples}) == 1:
        return torch.stack(samples)
    check_shapes(samples)
    dtype = functools.reduce(torch.promote_types, (x.dtype for x in samples))
    return [x.to(dtype) for x in samples]


def as_tensor(name: str, values: object) -> Tensor:
    """A tensor, an array, a pandas object or nested lists, as a dense tensor on the host."""
    if isinstance(values, Tensor):
        return _checks.tensor(name, values).detach().cpu()
    if isinstance(values, (list, tuple)) and values and isinstance(values[0], Tensor):
        return torch.stack([as_tensor(name, value) for value in values])
    if getattr(getattr(values, "dtype", None), "names", None):
        raise TypeError(
            "Raw events cannot be batched here. Pass the data set itself to fit or evaluate, and "
            "not a DataLoader, or give it a transform such as Tonic's ToFrame."
        )
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            if array.dtype.kind != "O":
                raise TypeError(f"their dtype is {array.dtype}")
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{name} must be real numbers in a tensor, an array or a list, got "
            f"{type(values).__name__} ({error})."
        ) from None
    unsigned = array.dtype.kind == "u" and array.itemsize > 1  # torch barely supports these
    dtype = np.int64 if unsigned else array.dtype.newbyteorder("=")
    return torch.from_numpy(np.require(array, dtype, ["C", "W"]))
