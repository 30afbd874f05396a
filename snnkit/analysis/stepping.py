"""One neuron, step by step."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor, nn

from snnkit.analysis import answers
from snnkit.network.copying import copy_of
from snnkit.neurons import (
    LI,
    LIF,
    CubaLIF,
    Neuron,
    Recurrent,
    Setting,
    State,
    Trace,
    Values,
    neurons_in,
)
from snnkit.neurons.built_in import KINDS, BuiltIn, Spiking
from snnkit.neurons.reads import settings_read

if TYPE_CHECKING:
    from typing import TypeGuard


class Terms(NamedTuple):
    """Four tensors `[T, B, ...]` that add up to the membrane at each step."""

    before: Tensor
    leak: Tensor
    input: Tensor
    reset: Tensor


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


def is_built_in(neuron: nn.Module) -> TypeGuard[LIF | CubaLIF | LI]:
    """Whether `neuron` follows the equations of LIF, CubaLIF or LI."""
    built_in = [(kind.update, kind.initial_state) for kind in (LIF, CubaLIF, LI)]
    kind = type(neuron)
    return issubclass(kind, Neuron) and (kind.update, kind.initial_state) in built_in


def threshold_of(neuron: nn.Module) -> Tensor | None:
    """The threshold of a built-in neuron, even one inside `Recurrent`. Others have None.

    >>> threshold_of(sk.LIF(0.9))
    tensor(1.)
    """
    if isinstance(neuron, Recurrent):
        return threshold_of(neuron.neuron)
    if not isinstance(neuron, Spiking):
        return None
    return only_read(neuron, {"threshold": neuron.threshold.detach()}).get("threshold")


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
    return only_read(neuron, found)


def only_read(neuron: nn.Module, values: dict[str, Any]) -> dict[str, Any]:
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


def state_of(neuron: nn.Module, trace: Trace) -> dict[str, Tensor]:
    """The fields of `neuron`'s trace that are worth drawing: not its spikes, or its mere input.

    >>> neuron = sk.CubaLIF(0.5, 0.9)
    >>> list(state_of(neuron, neuron.run(torch.ones(3, 1, 1))))
    ['membrane', 'current']
    """
    inner = neuron.neuron if isinstance(neuron, Recurrent) else neuron
    plain = (
        ["spikes", "current"] if is_built_in(inner) and not hasattr(inner, "alpha") else ["spikes"]
    )
    fields = {k: it for k, it in trace.fields.items() if k not in plain and it is not trace.spikes}
    return fields or {"output": trace.output}


def delayed(sequence: Tensor) -> Tensor:
    """At each step, the value of the step before; at the first, zero."""
    return torch.cat([torch.zeros_like(sequence[:1]), sequence[:-1]])


def terms(neuron: Neuron, trace: Trace) -> Terms:
    """Split a built-in neuron's membrane, run from rest, into what was there and what changed it.

    >>> neuron = sk.LIF(0.5)
    >>> [term[1].item() for term in terms(neuron, neuron.run(torch.full((2, 1, 1), 2.0)))]
    [2.0, -1.0, 2.0, -1.0]
    """
    if not is_built_in(neuron):
        raise TypeError(f"terms knows LIF, CubaLIF and LI, but got {type(neuron).__name__}.")
    membrane = trace.fields["membrane"]
    before, beta = delayed(membrane), neuron.setting("beta", membrane[0])
    fired = torch.zeros_like(before) if trace.spikes is None else delayed(trace.spikes)
    threshold = 0 if isinstance(neuron, LI) else neuron.setting("threshold", membrane[0])
    removed = {"subtract": threshold, "zero": beta * before, "none": 0}
    leak = (beta - 1) * before
    return Terms(before, leak + 0, trace.fields["current"], 0 - removed[neuron.reset] * fired)


def follow(update: answers.Answer, x: Tensor, **constants: float) -> State:
    """Run a function for one step over the inputs `x`, from rest, and return each field as `[T]`.

    `update` takes the arguments of lesson 1 or 2 in order, or names what it needs among u, i, z, x
    and the `constants`. It gets plain numbers, and returns u, (u, z) or (u, i, z).

    >>> follow(lambda u, x, beta: beta * u + x, torch.ones(3), beta=0.5).membrane
    tensor([1.0000, 1.5000, 1.7500])
    """
    state, names, rows = dict.fromkeys("uiz", 0.0), answers.step_names(update), []
    for now in x.flatten().tolist():
        result = answers.call_step(update, {**constants, **state, "x": now}, names)
        parts = result if isinstance(result, (tuple, list)) else [result]
        results = torch.cat([answers.numbers_from(part).flatten() for part in parts]).tolist()
        if len(results) not in (1, 2, 3):
            raise ValueError(f"expected u, (u, z) or (u, i, z), got {len(results)} values.")
        state.update(zip(("u", "uz", "uiz")[len(results) - 1], results))
        if len(results) == 1 and "threshold" in constants:
            state["z"] = float(state["u"] > constants["threshold"])
        rows.append(list(state.values()))
    return State(*torch.tensor(rows, dtype=torch.promote_types(x.dtype, torch.float32)).unbind(1))


def first_difference(ours: Tensor, theirs: Tensor) -> int | None:
    """The first position at which two sequences `[T]` differ by more than rounding, or None.

    >>> first_difference(torch.ones(3), torch.tensor([1, 2, 1]))
    1
    """
    apart = ~torch.isclose(ours.float(), theirs.float(), rtol=1e-4, atol=1e-5)
    return int(apart.nonzero()[0]) if apart.any() else None
