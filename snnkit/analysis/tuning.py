"""The numbers inside any neuron: read them, find a range for each, and change them in a copy."""

from __future__ import annotations

import math
import numbers
import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from snnkit.network.copying import copy_of
from snnkit.neurons import Bounded, Neuron, Recurrent, Setting, Values, neurons_in
from snnkit.neurons.built_in import KINDS, BuiltIn, Spiking
from snnkit.neurons.reads import settings_read
from snnkit.neurons.settings import DECAYS


class Tunable(NamedTuple):
    """A setting's value and range. A plain `int` attribute keeps its type in all three."""

    value: float
    low: float
    high: float


def check_neuron(neuron: object) -> Neuron:
    """Refuse a network, a class or anything else that is not one neuron."""
    if isinstance(neuron, Neuron):
        return neuron
    kind = neuron if isinstance(neuron, type) else type(neuron)
    got = f"the class {kind.__name__}" if kind is neuron else kind.__name__
    advice = ""
    if kind is neuron:
        advice = f" Make one, as in {kind.__name__}(...)."
    elif isinstance(neuron, nn.Module) and (inside := [path for path, _ in neurons_in(neuron)]):
        advice = f" Pass one of its neurons, such as net.get_submodule({inside[0]!r})."
    elif kind.__module__.startswith("snntorch"):
        advice = " That is snnTorch's; its Leaky(beta) is sk.LIF(beta)."
    raise TypeError(f"neuron must be one sk.Neuron, such as sk.LIF(0.9), got {got}.{advice}")


def threshold_of(neuron: nn.Module) -> Tensor | None:
    """The threshold of a built-in neuron, even one inside `Recurrent`. Others have None.

    >>> threshold_of(sk.LIF(0.9))
    tensor(1.)
    """
    if isinstance(neuron, Recurrent):
        return threshold_of(neuron.neuron)
    if not isinstance(neuron, Spiking):
        return None
    return _only_read(neuron, {"threshold": neuron.threshold.detach()}).get("threshold")


def settings(neuron: Neuron) -> dict[str, Any]:
    """Those settings of a built-in neuron that are one fixed value, by attribute name.

    >>> settings(sk.LI(0.5))
    {'beta': 0.5}
    """
    if not isinstance(neuron, BuiltIn):
        return {}
    found = {
        name: setting.initial.item()
        for name, setting in neuron.settings.items()
        if isinstance(setting, Setting) and setting.offset is None and setting.initial.numel() == 1
    }
    found.update({k: v for k, v in vars(neuron).items() if k in ("reset", "detach_reset")})
    return _only_read(neuron, found)


def _only_read(neuron: nn.Module, values: dict[str, Any]) -> dict[str, Any]:
    """`values` without those that a subclass of a built-in neuron inherits, but never reads."""
    if not isinstance(neuron, BuiltIn) or type(neuron) in KINDS.values():
        return values
    read = settings_read(adjusted(neuron), torch.zeros(1, channels(neuron)))
    return {k: it for k, it in values.items() if read is None or k in (*read, "recurrent")}


def adjusted(neuron: Neuron, **values: Values | str) -> Neuron:
    """A copy of `neuron` on the CPU, with other settings, parameters or plain attributes.

    A name may also be that of a neuron inside it, as in `Recurrent`.

    >>> adjusted(sk.LIF(0.9), beta=0.5).beta
    tensor(0.5000)
    """
    neuron = copy_of(neuron).cpu()
    for name, value in values.items():
        parts = (part for part in neuron.modules() if isinstance(part, Neuron))
        owner = next((part for part in parts if hasattr(part, name)), neuron)
        if not hasattr(owner, name):
            warnings.warn(f"This neuron has no setting {name!r}. Check its spelling.", stacklevel=2)
        held = getattr(owner, name, None)
        if isinstance(held, Tensor) and owner._setting(name) is None:
            held.detach().copy_(torch.as_tensor(value))
        else:
            setattr(owner, name, value)
    return neuron


def channels(neuron: Neuron) -> int:
    """How wide an input `neuron` needs: 1, unless it has a value or a weight for each channel.

    >>> channels(sk.AdLIF(8))
    8
    """
    sizes = [m.initial.numel() for m in neuron.modules() if isinstance(m, Setting)]
    sizes += [m.in_features for m in neuron.modules() if isinstance(m, nn.Linear)][:1]
    for part in (module for module in neuron.modules() if isinstance(module, Neuron)):
        own = [*part.parameters(False), *part.buffers(False), *vars(part).values()]
        sizes += [len(it) for it in own if isinstance(it, Tensor) and it.dim() == 1]
    return max([1, *sizes])


def tunables(neuron: Neuron) -> dict[str, Tunable]:
    """Each setting, parameter and plain number of `neuron`, and of the neurons inside it.

    A value for each channel is represented by the first. Only a `Bounded` states its range; the
    others' are guessed from their values.

    >>> tunables(sk.LIF(0.9))["beta"]
    Tunable(value=0.9, low=0.0, high=1.0)
    """
    found: dict[str, Tunable] = {}
    for part in (module for module in neuron.modules() if isinstance(module, Neuron)):
        classes = type(part).__mro__[: type(part).__mro__.index(Neuron)]
        tables = [getattr(part, "settings", {}), part._parameters, part._buffers, vars(part)]
        own: dict[str, object] = {}
        for table in (*tables, *map(vars, classes)):  # the first that has a name counts
            own.update({name: held for name, held in table.items() if name not in own})
        for name, held in _only_read(part, own).items():
            value = _number(held)
            if value is not None and name[0] != "_" and name not in ("typical_input", "features"):
                found.setdefault(name, _with_range(name, value, held))
    return found


def _number(held: object) -> float | None:
    held = held.value() if isinstance(held, Setting) else held
    if isinstance(held, Tensor) and held.is_floating_point() and held.dim() <= 1 and held.numel():
        held = float(f"{held.detach().flatten()[0]:.6g}")
    if isinstance(held, bool) or not isinstance(held, numbers.Real) or not math.isfinite(held):
        return None
    return held if isinstance(held, int) else float(held)


def _with_range(name: str, value: float, held: object) -> Tunable:
    if isinstance(value, int):
        return Tunable(value, min(0, 2 * value), max(10, 3 * value))
    if name in DECAYS and 0 <= value <= 1:
        learned = isinstance(held, Setting) and held.offset is not None
        low, high = (0.001, 0.999) if learned else (0.0, 1.0)
    elif value >= 1 or (value > 0 and name == "threshold"):  # it may be a divisor: stay above 0
        low, high = value / 20, 5 * value
    elif value > 0:
        low, high = 0.0, min(1.0, 10 * value)
    else:
        low, high = (2 * value, 0.0) if value else (-1.0, 1.0)
    low, high = float(f"{low:.2g}"), float(f"{high:.3g}")
    if isinstance(held, Bounded):
        value = min(max(value, held.low), held.high)
        low = held.low if math.isfinite(held.low) else min(low, held.high - 1)
        high = held.high if math.isfinite(held.high) else max(high, held.low + 1)
    return Tunable(value, min(low, value), max(high, value))
