"""From a data set, or a slice of one, to what a network is called with."""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping, Optional, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, default_collate

from snnkit import _checks
from snnkit.functional import encode
from snnkit.functional.sequences import Sequences, Steps, check_shapes, pad, time_first

Encoder = Optional[Callable[[Tensor, int], Tensor]]  # None holds each sample as it is
ENCODERS: dict[str, Encoder] = {"direct": None, "rate": encode.rate, "latency": encode.latency}


def network_input(
    net: nn.Module, x: Any, steps: int | None = None
) -> tuple[Tensor, int | None, Steps | None]:
    """The ordinary tensor and `steps` to call `net` with, and the `Steps` if some do not count.

    An ordinary tensor comes back as it is. A data set, or a slice or a pair (inputs, labels), has
    samples first: sequences are turned to have time first, and static samples get the steps and
    the encoding that `net` was trained with.
    """
    x = x if isinstance(x, Tensor) else without_loader(x)
    if not isinstance(x, (Tensor, list)) and _is_data(x):
        trained = getattr(net, "trained_with", None) or {}
        x = inputs_of(read_as_trained(x, trained))
        if not isinstance(x, Sequences):
            return (*encoded(x, *steps_and_encoder(net, x, None, steps, None, trained)), None)
    if not isinstance(x, Sequences):
        return x, steps, None  # if it is no tensor, the caller's own check says so
    if steps is not None and x.batch_first:
        if x.dim() == 2 and x.steps.scored.all():
            return x.plain(), steps, None  # each step's one value serves as a feature
        steps_and_encoder(net, x, True, steps, None, {})  # which refuses them
    plain, counted = time_first(x)
    return plain, steps, counted


def steps_and_encoder(
    net: nn.Module,
    x: Tensor,
    temporal: bool | None,
    steps: int | None,
    encoding: str | Encoder,
    trained: Mapping[str, Any],
) -> tuple[int | None, Encoder]:
    """How to show the samples `x`, `[B, ...]`, to `net`; by default, as it was `trained`.

    Static samples need `steps`, and sequences refuse them. `temporal` says which these are.
    """
    shape = list(x.shape[1:])
    if not temporal and shape[1:] != trained.get("layout", {}).get("shape"):
        if encoding is None and trained.get("encode") == "custom":
            raise ValueError(
                "This network was trained with an encoder of your own. Pass it again as encode=, "
                "or encode='direct' for none. In a plain call, pass what the encoder gives."
            )
        steps = trained.get("steps") if steps is None else steps
        encoding = encoding or trained.get("encode")
    if not callable(encoding):
        encoding = ENCODERS[_checks.one_of("encode", encoding or "direct", ENCODERS)]
    temporal = is_temporal(shape, net) if temporal is None else temporal
    if steps is None and (temporal is False or (encoding and not temporal)):
        raise ValueError(
            f"These samples, of shape {shape}, are taken as static, so they need a number of "
            "time steps: pass steps=25, say. For sequences [time, ...], leave out encode= and "
            "wrap the data as datasets.Samples(inputs, labels, temporal=True)."
        )
    if temporal and (steps is not None or encoding):
        extra = f"encode={name_of(encoding)!r}" if steps is None else f"steps={steps}"
        raise ValueError(
            f"These samples are sequences, of shape {shape} with time first, so they set "
            f"their own length and go in as they are: leave out {extra}."
        )
    if temporal and len(shape) == 1 and x.is_floating_point():
        raise ValueError(
            f"A sequence is [time, features, ...], got shape {shape}. For one feature, add "
            "an axis: sample[:, None]."
        )
    return steps, encoding


def name_of(encoder: Encoder) -> str:
    """What `trained_with` notes of an encoder."""
    return next((name for name, known in ENCODERS.items() if known is encoder), "custom")


def encoded(x: Tensor, steps: int | None, encoder: Encoder) -> tuple[Tensor, int | None]:
    """A network's arguments for samples `[B, ...]`: a sequence, or samples and their `steps`."""
    if steps is None:
        return x.transpose(0, 1), None
    return (x, steps) if encoder is None else (encoder(x, steps), None)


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
    data = with_trained_columns(data, trained) if is_pair(data) else data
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


def inputs_of(data: Any, part: slice = slice(None)) -> Tensor:
    """The inputs of a data set or a pair, samples first. Of a `Data`, those of its test set."""
    temporal, data = getattr(data, "temporal", False), getattr(data, "test", data)
    if is_pair(data):
        x = data[0][part]
    elif hasattr(data, "sample_shape"):  # `Samples` and `Inputs` give a whole batch at once
        x = _input_in(data[part])
    else:
        x = [_input_in(data[index]) for index in range(len(data))[part]]
    if len(x) == 0:
        raise ValueError("The data has no samples. It needs at least one sample.")
    x = x if isinstance(x, Tensor) else as_inputs(x)
    return pad(list(x)) if isinstance(x, list) or (temporal and type(x) is Tensor) else x


def _input_in(sample: Any) -> Any:
    """A sample without its label. A list may be an input too, such as `[[1, 2], [3, 4]]`."""
    if isinstance(sample, list) and not hasattr(sample[0], "shape"):
        return sample if np.shape(sample[0]) == np.shape(sample[-1]) else sample[0]
    return sample[0] if isinstance(sample, (tuple, list)) else sample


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
    samples = [x if isinstance(x, Tensor) else convert(x) for x in inputs]
    if len({x.shape for x in samples}) == 1:
        return as_inputs(torch.stack(samples), convert)  # which may be `Sequences` again
    check_shapes(samples)
    dtype = functools.reduce(torch.promote_types, (x.dtype for x in samples))
    return [convert(x).to(dtype) for x in samples]


def as_tensor(name: str, values: object) -> Tensor:
    """A tensor, an array, a pandas object or nested lists, as a dense tensor on the host."""
    if isinstance(values, Tensor):
        return _checks.tensor(name, values).detach().cpu()
    if isinstance(values, (list, tuple)) and values and isinstance(values[0], Tensor):
        return as_tensor(name, torch.stack([torch.as_tensor(value) for value in values]))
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
