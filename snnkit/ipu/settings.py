"""How training uses the IPUs: set by `options`, or else by environment variables."""

from __future__ import annotations

import os
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Iterator, NamedTuple

from snnkit import _checks


class Settings(NamedTuple):
    iterations: int = 10
    replicas: int = 1
    loss_scale: float = 256.0
    shards: int = 2


_chosen: ContextVar[dict[str, Any]] = ContextVar("ipu_options")


def _from_environment(variable: str) -> float | str | None:
    """Its value as a number if it is one, or None if it is not set."""
    text = os.environ.get(variable, "").strip()
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text or None


def _ipus(name: str, value: object) -> int:
    limit = _from_environment("NUM_AVAILABLE_IPU")
    if value == "all":
        if limit is None:
            raise ValueError(f"{name} is 'all', but NUM_AVAILABLE_IPU is not set. Give a number.")
        value = limit
    count = _checks.whole_number(name, value)
    if count & (count - 1):
        raise ValueError(f"{name} must be 1, 2, 4 or another power of two, got {count}.")
    if isinstance(limit, int) and count > max(limit, 1):
        raise ValueError(f"{name} is {count}, but NUM_AVAILABLE_IPU is {limit}. Ask for fewer.")
    return count


_CHECKS = {
    "iterations": _checks.whole_number,
    "replicas": _ipus,
    "shards": _ipus,
    "loss_scale": _checks.positive,
}


@contextmanager
def options(
    *,
    iterations: int | None = None,
    replicas: int | str | None = None,
    loss_scale: float | None = None,
    shards: int | str | None = None,
) -> Iterator[None]:
    """Set how `fit`, or a `Trainer` made inside this block, uses IPUs.

    Args:
        iterations: the most updates that the device makes for one call from the host (10). The
            largest number up to this that divides an epoch is used.
        replicas: how many IPUs share each update, each with a batch of its own (1). A power of
            two, or "all" for NUM_AVAILABLE_IPU.
        loss_scale: the factor that keeps small gradients above zero in float16 (256).
        shards: how many IPUs a `sparse.Sharded` network is spread over, in `evaluate` too (2).
            A power of two, or "all".

    Variables such as SNNKIT_IPU_REPLICAS change the defaults, for `snnkit train` too.

    >>> with options(iterations=25):
    ...     if sk.ipu.available():
    ...         data = sk.datasets.load("digits")
    ...         history = sk.fit(sk.models.dsnn(), data, steps=5, device="ipu")
    """
    given = {"iterations": iterations, "replicas": replicas, "loss_scale": loss_scale}
    given["shards"] = shards
    checked = {name: _CHECKS[name](name, v) for name, v in given.items() if v is not None}
    token = _chosen.set({**_chosen.get({}), **checked})
    try:
        yield
    finally:
        _chosen.reset(token)


def current() -> Settings:
    """The settings in force."""
    values = dict(_chosen.get({}))
    for name, check in _CHECKS.items():
        variable = f"SNNKIT_IPU_{name.upper()}"
        if name not in values and _from_environment(variable) is not None:
            try:
                values[name] = check(variable, _from_environment(variable))
            except TypeError as error:  # from a shell, everything is a value
                raise ValueError(str(error)) from None
    return Settings(**values)
