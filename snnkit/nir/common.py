"""What export and import share."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Tuple

import numpy as np
import torch
from torch import Tensor, nn

Shape = Tuple[int, ...]  # of one sample at one step


class Refusal(ValueError):
    """Why a layer or a node has no exact counterpart. `naming` adds which one it is."""


@contextmanager
def naming(what: str) -> Iterator[None]:
    """Turn a `Refusal` into an error that starts with `what`."""
    try:
        yield
    except Refusal as refusal:
        raise ValueError(f"{what}: {refusal}") from None


def package() -> Any:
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
        raise Refusal("it mixes the samples of a batch.")
    like = next(layer.parameters(), torch.empty(0))
    try:
        return tuple(layer(like.new_empty(0, *shape)).shape[1:])
    except (RuntimeError, IndexError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise Refusal(
            f"its input has the shape {list(shape)}, which does not fit ({cause})."
        ) from None
