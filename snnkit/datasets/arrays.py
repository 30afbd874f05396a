"""Read arrays as a data set: which array is which, and what its axes mean."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Collection, Dict, NamedTuple, Sequence

import numpy as np
import torch
from torch import Tensor

from snnkit.datasets import folders
from snnkit.datasets.array_files import named_files, read_arrays, stacked
from snnkit.datasets.common import (
    as_list,
    check_resolution,
    check_size,
    name_key,
    notify,
    option,
    quoted,
)
from snnkit.datasets.containers import Data, Samples, make_data
from snnkit.datasets.labels import label_text, number_classes

SUFFIXES = (".npz", ".mat")
_INPUTS = ("x", "inputs", "input", "data", "images", "features", "samples", "spikes", "arr0")
_LABELS = ("y", "labels", "label", "targets", "target", "arr1")
_LENGTHS = ("lengths", "length")
_SPLITS = {word: words[0] for words in folders.SPLIT_NAMES for word in words}
_SPLIT = "|".join(sorted(_SPLITS, key=len, reverse=True))


class _Array(NamedTuple):
    values: np.ndarray
    name: str  # what messages call it


_Split = Dict[str, _Array]  # one split's "x", and any "y", "lengths" and "group"


def _split_of(key: str, names: Sequence[str]) -> str | None:
    """The split in a key such as "X_train", if "x" is among the `names`; "" for "X"; else None."""
    name = "|".join(map(re.escape, names))
    found = re.fullmatch(f"({_SPLIT})?(?:{name})({_SPLIT})?", name_key(key))
    return found and _SPLITS.get(found[1] or found[2], "")


def holds_named_arrays(folder: Path) -> bool:
    """Whether a folder has .npy files of inputs and labels, rather than one for each sample."""
    names = named_files(folder) if folder.is_dir() else {}
    return any(_split_of(name, _INPUTS) is not None for name in names)


def _take(arrays: dict[str, np.ndarray], split: str, path: Path, **roles: Sequence[str]) -> _Split:
    """Take the arrays of one split out of `arrays`. Each role lists the names that it may have."""
    taken = {}
    for role, names in roles.items():
        found = [key for key in arrays if _split_of(key, names) == split]
        if len(found) > 1:
            raise ValueError(f"{path} has {quoted(found)}, which could mean the same. Keep one.")
        if found:
            taken[role] = _Array(arrays.pop(found[0]), f"{path}: {found[0]!r}")
    return taken


def _splits(arrays: dict[str, np.ndarray], path: Path, label: Any, group: Any) -> list[_Split]:
    """Take out the whole data set, or the splits for training, testing and validation."""
    held, roles = quoted(arrays) or "no arrays", {"y": _LABELS, "x": _INPUTS, "lengths": _LENGTHS}
    for role, name in (("y", label), ("group", group)):
        if name is not None:  # "kind_train" also means "kind_test"
            roles[role] = (re.sub("train(?:ing)?|test(?:ing)?", "", name_key(str(name))),)
    present = {_split_of(key, (*roles["x"], *roles["y"])) for key in arrays}
    wanted = ["train" if "train" in present else "", *(s for s in ("test", "val") if s in present)]
    splits = [_take(arrays, split, path, **roles) for split in wanted]
    if not all("x" in split and "y" in split for split in splits):
        raise ValueError(
            f"{path} holds {held}, but needs inputs and labels: x and {label or 'y'}, or x_train, "
            "y_train, x_test and y_test. Save them with numpy.savez(path, x=..., y=...), or name "
            f"the labels with {option('label')}."
        )
    for split in splits if group is not None else ():
        if "group" not in split or split["group"].values.shape[:1] != split["y"].values.shape[:1]:
            raise ValueError(
                f"{option('group')} must name an array with one entry for each sample, got "
                f"{group!r}. {path} holds {held}."
            )
    if wanted[1:] == ["val"]:
        notify(f"{splits[1]['x'].name} serves as the test split.")
    return splits


def _check_unread(arrays: dict[str, np.ndarray], x: np.ndarray, path: Path) -> None:
    """Refuse to pass over an array that may hold more inputs like `x`, and name any others."""
    for key, array in arrays.items():
        is_named = set(re.split("[^a-z]+", key.lower())) & set(_INPUTS)
        is_alike = x.ndim > 1 and array.shape[1:] == x.shape[1:]
        could_be = array.dtype.kind in "biuf" and array.ndim == x.ndim and array.shape[:1] > (1,)
        if could_be and (is_named or is_alike):
            raise ValueError(
                f"{path}: {key!r} looks like more inputs, which would be left out. Join it to a "
                f"split (x_train, x_test or x_val), or name it in {option('ignore')}."
            )
    if arrays:
        notify(f"{path}: passed over the arrays {quoted(arrays)}.")


def _as_float32(array: np.ndarray, source: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{source} must hold real numbers, got {array.dtype}. Convert it.")
    check_size(4 * array.size, source)
    with np.errstate(over="ignore", invalid="ignore"):
        values = array.astype(np.float32, copy=False)
    if not np.isfinite(values).all():
        index = np.argwhere(~np.isfinite(values))[0].tolist()
        raise ValueError(
            f"{source} has {array[tuple(index)]} at {index}, but every value must be a finite "
            "float32. Fill it in, or remove the sample."
        )
    return values


def _is_pixels(x: np.ndarray) -> bool:
    return x.dtype == np.uint8 and bool(x.max(initial=0) > 1)


def _layout(split: _Split, temporal: bool | None, pixels: bool) -> dict[str, Any]:
    """How to read inputs like these training inputs. It says what it assumes."""
    x, source = split["x"]
    if x.dtype.kind in "iuf" and x.ndim > bool(temporal) and x.size:
        for axis in range(1 + bool(temporal)):
            check_resolution(x, source, axis)
    if not temporal and _is_pixels(x):
        notify(f"{source} is uint8, so it is taken as pixels and divided by 255.")
    elif temporal is None and x.ndim == 3:
        notify(
            f"{source}, of shape {x.shape}, is taken as static. If its axes are "
            f"[samples, time, features], pass {option('temporal')}."
        )
    return {"temporal": bool(temporal), "pixels": not temporal and (pixels or _is_pixels(x))}


def _inputs(split: _Split, layout: dict[str, Any]) -> Tensor | list[Tensor]:
    """Samples first, then time if any, then channels or features. Padding is cut off.

    A `layout` without a "shape" gets that of these inputs.
    """
    (x, source), temporal, pixels = split["x"], layout["temporal"], layout["pixels"]
    if x.ndim < 1 + temporal or x.size == 0:
        expected = "[samples, time, ...]" if temporal else "[samples, ...]"
        raise ValueError(f"{source} has the shape {x.shape}, but inputs must be {expected}.")
    if x.ndim == 1 + temporal:
        x = x[..., None]
    elif not temporal and x.ndim == 4 and x.shape[3] in (1, 3) and x.shape[1] > 4:
        x = x.transpose(0, 3, 1, 2)  # images with their channels last
    if (pixels and x.ndim == 3) or (not temporal and layout.get("shape") == [1, *x.shape[1:]]):
        x = x[:, None]
    shape = layout.setdefault("shape", list(x.shape[1:]))
    if list(x.shape[1 + temporal :]) != list(shape[temporal:]):  # time may be of any length
        raise ValueError(
            f"{source} has samples of shape {list(x.shape[1:])}, but the training data's are "
            f"{list(shape)}. The first axis must count the samples: x[None] adds it to a lone one."
        )
    if x.dtype == np.uint8 and not pixels and x.max() <= 1:
        x = x.view(bool)
    if x.dtype != bool and not (pixels and x.dtype == np.uint8):
        x = _as_float32(x, source)
        x = x / 255 if pixels and x.max() > 1 and x.min() >= 0 else x
    inputs = torch.from_numpy(np.ascontiguousarray(x))
    if "lengths" not in split:
        return inputs
    lengths, source = split["lengths"]
    if not temporal:
        notify(f"{source} is passed over, as the inputs are not taken as sequences.")
        return inputs
    if lengths.size != len(x) or not np.isin(lengths, np.arange(1, x.shape[1] + 1)).all():
        raise ValueError(
            f"{source} must be {len(x):,} lengths of 1 to {x.shape[1]} steps, one for each "
            "sequence. If it means something else, give it another name."
        )
    return [sample[: int(length)] for sample, length in zip(inputs, lengths.flat)]


def _is_one_hot(y: np.ndarray) -> bool:
    numeric_rows = y.ndim == 2 and y.dtype.kind not in "SU"
    return bool(numeric_rows and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all())


def _class_labels(y: np.ndarray, source: str, steps: Tensor | list[Tensor] | None) -> np.ndarray:
    """A label for each sample; or, given the sequences, for each of their `steps` in turn."""
    shape = y.shape
    if steps is not None:
        if y.ndim not in (2, 3) or y.shape[1] < max(map(len, steps)):
            raise ValueError(f"{source} has the shape {shape}, but needs a label for each step.")
        y = np.concatenate([row[: len(sequence)] for row, sequence in zip(y, steps)])
    if y.dtype.kind not in "SU":
        _as_float32(y, source)
    if y.size == len(y):
        return y.reshape(-1)
    if _is_one_hot(y):
        return y.argmax(1)
    if steps is not None:
        raise ValueError(
            f"{source} has the shape {shape}, but is not one-hot at every step. Give steps "
            "without a label a class of their own, and save the lengths of padded sequences."
        )
    raise ValueError(
        f"{source} has the shape {shape}, but classes are one label, or one one-hot row, for "
        "each sample, or for each step of sequences [samples, time, ...]. To predict real values, "
        f"pass {option('regression')}."
    )


def _targets(arrays: list[_Array]) -> tuple[list[Any], list[str]]:
    """Each split's real values `[samples, values]`, and a name for each value."""
    targets = [torch.tensor(_as_float32(y, source).reshape(len(y), -1)) for y, source in arrays]
    check_resolution(*arrays[0])
    width = targets[0].shape[1]
    for target, (y, source) in zip(targets, arrays):
        if y.ndim > 2 or target.shape[1] != width:
            raise ValueError(
                f"{source} has the shape {y.shape}, but targets are [samples] or [samples, "
                "values], with as many values for testing as for training."
            )
    return targets, ["y"] if width == 1 else [f"y{n}" for n in range(width)]


def _temporal_flag(arrays: dict[str, np.ndarray], path: Path) -> bool | None:
    flag = arrays.pop("temporal", None)
    if flag is not None and (flag.size != 1 or flag.item() not in (0, 1)):
        raise ValueError(f"{path}: 'temporal' must be True or False, got {flag!r:.60}.")
    return None if flag is None else bool(flag.item())


def _labels_each_step(split: _Split, temporal: bool | None) -> bool:
    """Whether the labels are `[samples, time]` or `[samples, time, classes]`."""
    x, (y, source) = split["x"].values, split["y"]
    if y.ndim not in (2, 3) or y.shape[:2] != x.shape[:2] or y.shape[1] == 1 or _is_one_hot(y):
        return False
    # Others may be a table with as many labels as columns, or images with masks.
    if temporal is None and x.ndim == 3 and not _is_pixels(x):
        notify(f"{source} has a label for each step, so the inputs are sequences.")
        return True
    return bool(temporal)


def read(
    paths: Sequence[Path],
    pixels: bool = False,
    *,
    label: str | None = None,
    ignore: str | Collection[str] = (),
    regression: bool = False,
    temporal: bool | None = None,
    group: str | None = None,
) -> Data:
    """One file or folder of named arrays, or one file for each split."""
    splits: list[_Split] = []
    names: list[str] = []
    for path in paths:
        arrays = {key: it for key, it in read_arrays(path).items() if key not in as_list(ignore)}
        flag, stored_names = _temporal_flag(arrays, path), arrays.pop("class_names", ())
        temporal = flag if temporal is None else temporal
        names = names or [label_text(name) for name in np.ravel(stored_names).tolist()]
        splits += _splits(arrays, path, label, group)
        _check_unread(arrays, splits[-1]["x"].values, path)
    if len(splits) > len(paths) > 1:
        raise ValueError(f"{paths[0]} or {paths[1].name} has a test split itself. Load it alone.")

    each_step = not regression and _labels_each_step(splits[0], temporal)
    layout = _layout(splits[0], each_step or temporal, pixels)
    inputs, labels = [_inputs(split, layout) for split in splits], [split["y"] for split in splits]
    for split, x, (y, source) in zip(splits, inputs, labels):
        if y.shape[:1] != (len(x),) or y.size == 0:
            raise ValueError(
                f"{split['x'].name} has {len(x):,} samples, but {source} has the shape {y.shape}. "
                "Put samples on the first axis of both."
            )
    if regression:
        targets, names = _targets(labels)
    else:
        raw = [_class_labels(*y, x if each_step else None) for x, y in zip(inputs, labels)]
        known = () if raw[0].dtype.kind in "SU" else names
        targets, names = number_classes(*raw, source=labels[0].name, names=known)
    if each_step:
        targets = [y.split(list(map(len, x))) for x, y in zip(inputs, targets)]
    parts = [Samples(x, y, temporal=layout["temporal"]) for x, y in zip(inputs, targets)]
    subjects = group and [str(it) for split in splits for it in split["group"].values.tolist()]
    return make_data(
        parts, names, regression=regression, pixels=layout["pixels"], subjects=subjects
    )


def read_inputs(arrays: dict[str, np.ndarray], path: Path, layout: dict[str, Any]) -> Samples:
    """The inputs, or the test inputs, or the only array, with placeholders for labels."""
    held, flag = quoted(arrays) or "no arrays", _temporal_flag(arrays, path)
    arrays = {"x": arrays.popitem()[1]} if len(arrays) == 1 else arrays
    name = "" if any(_split_of(key, _INPUTS) == "" for key in arrays) else "test"
    split = _take(arrays, name, path, x=_INPUTS, lengths=_LENGTHS, y=_LABELS)
    if "x" not in split:
        raise ValueError(
            f"{path} holds {held}, but needs inputs called x. Save them with "
            "numpy.savez(path, x=...)."
        )
    if arrays:
        notify(f"{split['x'].name} is read, and not {quoted(arrays)}.")
    temporal = bool(layout.get("temporal", flag))
    pixels = layout.get("pixels", not temporal and _is_pixels(split["x"].values))
    x = _inputs(split, {**layout, "temporal": temporal, "pixels": pixels})
    return Samples(x, torch.zeros(len(x)), temporal=temporal)


def read_samples(
    files: Sequence[Path], source: Path, pixels: bool = False, *, temporal: bool | None = None
) -> tuple[Samples, dict[str, Any]]:
    """A sample from each .npy file, and their layout."""
    arrays = stacked(files, source)
    layout = _layout(
        {"x": _Array(arrays["x"], str(source))}, "lengths" in arrays or temporal, pixels
    )
    return read_inputs(arrays, source, layout), layout
