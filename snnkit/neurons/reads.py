"""A subclass of a built-in neuron inherits its arguments, but its `update` may not read them all.

Watching it run shows which it reads. Feedback is then added for it, and the others are refused.
"""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends.reference import AnyState
from snnkit.backends.snapshot import undone
from snnkit.neurons.settings import Setting
from snnkit.neurons.state import map_state

_signature: Any = functools.lru_cache(maxsize=None)(inspect.signature)


def with_feedback(neuron: Any, x: Tensor, state: AnyState) -> Tensor:
    """The input for `update`, with the feedback if that would not add it."""
    if "recurrent" not in neuron.settings or not _ignores(neuron, "recurrent", x):
        return x
    if getattr(state, "spikes", None) is None:
        raise ValueError(
            f"recurrent= feeds back state.spikes, which {type(neuron).__name__} does not have. "
            "Use Recurrent(neuron, synapse), which feeds back any output."
        )
    return neuron.with_feedback(x, state.spikes)


def refuse(neuron: Any, x: Tensor) -> None:
    """Refuse an argument that is not at its default, if `update` ignores it or misreads it."""
    if _checks.is_compiling() or _checks.on_ipu():
        return
    owner, usual = type(neuron).__name__, defaults(neuron)
    for name, default in usual.items():
        setting = neuron._setting(name)
        with torch._C.DisableTorchFunction():  # this is no part of a traced step
            if setting is not None and _misses_channels(neuron, setting, x):
                raise ValueError(
                    f"{name} has a value for each channel, but {owner}.update applies it along the "
                    f"width. Read it as self.setting({name!r}, x)."
                )
            value = vars(neuron).get(name, default) if setting is None else setting.initial
            has_default = default is not None and default is not inspect.Parameter.empty
            given = has_default and bool(torch.as_tensor(value != default).any())
        learned = setting is not None and setting.offset is not None and name not in usual["learn"]
        if (given or learned) and name != "recurrent" and _ignores(neuron, name, x):
            asked = f"learn={name!r}" if learned else f"{name}="
            raise ValueError(
                f"{owner} was given {asked}, but its update never reads {name}, so that would do "
                f"nothing. Use self.{name} in update, or leave out {asked}."
            )


def defaults(neuron: object) -> dict[str, Any]:
    """The arguments of the built-in neuron that this one is, or is derived from."""
    ours = next(it for it in type(neuron).__mro__ if it.__module__.startswith("snnkit.neurons."))
    return {name: it.default for name, it in _signature(ours).parameters.items()}


def _ignores(neuron: Any, name: str, x: Tensor) -> bool:
    names = _names_read(neuron, x, x.shape)
    return names is not None and name not in names


def _misses_channels(neuron: Any, setting: Setting, x: Tensor) -> bool:
    """Whether `update` works only because the images are as wide as they have channels."""
    if x.dim() < 4 or not setting.initial.shape == x.shape[1:2] == x.shape[-1:] != (1,):
        return False
    wider = _names_read(neuron, x, (*x.shape[:-1], x.shape[-1] + 1))
    return wider is None and _names_read(neuron, x, x.shape) is not None


def _names_read(neuron: Any, like: Tensor, shape: tuple[int, ...]) -> set[str] | None:
    """`settings_read` for steps of `shape`, found out once."""
    form = type(neuron).update, neuron.training, neuron.reset, *neuron.settings.keys()
    key = *form, *map(int, shape[1:])
    if neuron._kept.get(key) is None and "update" not in vars(neuron):
        with torch._C.DisableTorchFunction():
            x = torch.zeros(shape, dtype=like.dtype, device=like.device)
            neuron._kept[key] = settings_read(neuron, x)
    return neuron._kept.get(key)


def settings_read(neuron: Any, x: Tensor) -> set[str] | None:
    """The attributes and settings that `neuron` reads on steps like `x`, or None if it fails.

    A copy takes one step from rest and one after a spike. Whatever that changes is put back.
    """
    names: set[str] = set()

    def noting(method: Any) -> Any:
        return lambda self, name, *default: names.add(name) or method(self, name, *default)  # type: ignore[func-returns-value]

    table = type(
        "Table", (dict,), {"get": noting(dict.get), "__getitem__": noting(dict.__getitem__)}
    )
    kind = type("Watched", (type(neuron),), {"__getattribute__": noting(object.__getattribute__)})
    watched: Any = object.__new__(kind)
    settings = copy.copy(neuron.settings)
    vars(settings)["_modules"] = table(settings._modules)
    vars(watched).update(vars(neuron), _modules={**neuron._modules, "settings": settings})

    with undone(neuron, x), torch.no_grad():
        try:
            rest = watched.initial_state(x)
            watched.update(x + 1, map_state(rest, torch.ones_like))
            watched.update(x.clone(), rest)
        except Exception:  # the real call raises the neuron's own mistakes
            return None
    return names
