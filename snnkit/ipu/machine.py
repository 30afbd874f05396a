"""What this machine has, be it IPUs or only their simulator, and how training is to use them."""

from __future__ import annotations

import os
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Iterator, NamedTuple

from snnkit import _checks
from snnkit.backends.popart import ops

_SIMULATOR_VARIABLES = ("POPTORCH_IPU_MODEL", "POPTORCH_SMALL_IPU_MODEL")
_chosen: ContextVar[dict[str, Any]] = ContextVar("ipu_options")


class Settings(NamedTuple):
    iterations: int = 10
    replicas: int = 1
    loss_scale: float = 256.0
    shards: int = 2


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
    given = zip(Settings._fields, (iterations, replicas, loss_scale, shards))
    checked = {name: _checked(name, name, value) for name, value in given if value is not None}
    token = _chosen.set({**_chosen.get({}), **checked})
    try:
        yield
    finally:
        _chosen.reset(token)


def settings() -> Settings:
    """The settings in force: from `options`, or else from the environment."""
    values = dict(_chosen.get({}))
    for name in set(Settings._fields) - set(values):
        variable = f"SNNKIT_IPU_{name.upper()}"
        if (value := _from_environment(variable)) != "":
            try:
                values[name] = _checked(name, variable, value)
            except TypeError as error:  # from a shell, everything is a value
                raise ValueError(str(error)) from None
    return Settings(**values)


def _from_environment(variable: str) -> float | str:
    """Its value as a number if it is one, and otherwise as text."""
    text = os.environ.get(variable, "").strip()
    with suppress(ValueError):
        return int(text) if text.isdigit() else float(text)
    return text


def _checked(setting: str, name: str, value: object) -> float:
    """A value for `setting`, which the user has given under `name`."""
    if setting == "loss_scale":
        return _checks.positive(name, value)
    if setting == "iterations":
        return _checks.whole_number(name, value)
    limit = _from_environment("NUM_AVAILABLE_IPU")
    if value == "all" and limit == "":
        raise ValueError(f"{name} is 'all', but NUM_AVAILABLE_IPU is not set. Give a number.")
    count = _checks.whole_number(name, limit if value == "all" else value)
    if count & (count - 1):
        raise ValueError(f"{name} must be 1, 2, 4 or another power of two, got {count}.")
    if isinstance(limit, int) and count > max(limit, 1):
        raise ValueError(f"{name} is {count}, but NUM_AVAILABLE_IPU is {limit}. Ask for fewer.")
    return count


def sdk_version() -> str | None:
    """PopTorch's version, or None without the Poplar SDK.

    >>> version = sdk_version()
    """
    try:
        return str(ops.sdk().__version__)
    except ImportError:
        return None


def simulated(device: str = "ipu") -> bool:
    """Whether `device` is the SDK's simulator, by its name or through POPTORCH_IPU_MODEL=1.

    >>> simulated("ipu-model")
    True
    """
    _checks.one_of("device", device, ("ipu", "ipu-model"))
    switches = (os.environ.get(name, "").strip() for name in _SIMULATOR_VARIABLES)
    return device == "ipu-model" or any(switch not in ("", "0") for switch in switches)


def require(device: str, replicas: int = 1, shards: int = 1) -> None:
    """Raise an error in two lines unless `device` is there. It may still be busy."""
    on_simulator, poptorch = simulated(device), ops.sdk()
    if on_simulator and replicas > 1:
        raise ValueError(
            f"The simulator does not support replicas, and {replicas} were asked for.\n"
            "Ask for one, or choose IPU hardware."
        )
    ipus = replicas * shards
    if on_simulator or poptorch.ipuHardwareIsAvailable(ipus):
        return
    if poptorch.ipuHardwareIsAvailable():
        counts = {"replicas": replicas, "shards": shards}
        asked = " of ".join(f"{count} {name}" for name, count in counts.items() if count > 1)
        raise OSError(
            f"{asked} need {ipus} IPUs, and this machine has fewer.\n"
            "Ask for fewer with ipu.options; `gc-monitor` lists the IPUs."
        )
    raise OSError(
        "The Poplar SDK is installed, but it finds no IPU.\n"
        "See what `gc-monitor` lists, or choose the device ipu-model, the SDK's simulator."
    )


def problem(device: str = "ipu") -> str | None:
    """Why `device` ("ipu" or "ipu-model") cannot be used and what to do, or None if it can.

    >>> message = problem("ipu") or "Ready."
    """
    try:
        require(device)
    except (ImportError, OSError) as error:
        return str(error)
    return None


def available(device: str = "ipu") -> bool:
    """Whether `device` ("ipu" or "ipu-model") is there. An IPU that is in use counts too.

    >>> device = "ipu" if available() else "cpu"
    """
    return problem(device) is None
