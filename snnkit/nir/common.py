"""What export and import share."""

from __future__ import annotations

from contextlib import contextmanager
from types import ModuleType
from typing import Iterator, Tuple

import numpy as np
import torch
from torch import Tensor, nn

Shape = Tuple[int, ...]  # of one sample at one step


class Unsupported(ValueError):
    """Why a layer or a node has no exact counterpart. `prefix_errors` adds which one it is."""


@contextmanager
def prefix_errors(what: str) -> Iterator[None]:
    """Turn an `Unsupported` into an error that starts with `what`."""
    try:
        yield
    except Unsupported as reason:
        raise ValueError(f"{what}: {reason}") from None


def package() -> ModuleType:
    """The nir package, or an error that says how to get it."""
    try:
        import nir
    except ImportError:
        raise ImportError("NIR needs the nir package: python -m pip install nir") from None
    return nir


def array(values: Tensor) -> np.ndarray:
    """A copy on the host."""
    return values.detach().cpu().numpy().copy()


def shape_after(layer: nn.Module, shape: Shape) -> Shape:
    """The shape that an ordinary layer makes of `shape`, found with a batch of no samples."""
    if isinstance(layer, nn.Flatten) and layer.start_dim in (0, -1 - len(shape)):
        raise Unsupported("it mixes the samples of a batch.")
    like = next(layer.parameters(), torch.empty(0))
    try:
        return tuple(layer(like.new_empty(0, *shape)).shape[1:])
    except (RuntimeError, IndexError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise Unsupported(
            f"its input has the shape {list(shape)}, which does not fit ({cause})."
        ) from None
