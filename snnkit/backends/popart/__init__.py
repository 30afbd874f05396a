"""The neuron under PopTorch: one custom op for the whole sequence (`ops/ipu/sequence.h`)."""

from __future__ import annotations

import torch
from torch import Tensor

from snnkit import _checks
from snnkit.backends import dynamics
from snnkit.backends.dynamics import Dynamics
from snnkit.backends.popart import ops
from snnkit.backends.reference import AnyState
from snnkit.functional import spike, surrogate

_SETTINGS = ("alpha", "beta", "threshold", "recurrent")  # in the order of the op's inputs


def unsupported() -> str | None:
    """Why the op cannot be used, or None. The unrolled loop then uses ordinary operations."""
    return None if ops.usable() else "the IPU's ops are not built"


def run(x: Tensor, steps: int, state: AnyState, neuron: Dynamics, record: bool) -> list[Tensor]:
    """Put the op into PopTorch's graph. `x` may be float16, which the op widens to save memory."""
    x = x if neuron.fires else x.float()
    given = (neuron.alpha, neuron.beta, neuron.threshold, neuron.self_weight)
    # An op's inputs can have no gaps, so a setting that the neuron lacks gets a place-holder.
    settings = [neuron.beta.new_zeros(1) if s is None else s.reshape(-1).float() for s in given]
    keeps_current = record or neuron.alpha is not None
    return ops.call(
        "Sequence",
        [x, *settings, *(state or ())],
        shape=(steps, *x.shape[1:]),
        dtypes=[x.dtype, torch.float32, torch.float32][: 3 if keeps_current else 2],
        steps=int(steps),
        has_current=int(neuron.alpha is not None),
        has_self_weight=int(neuron.self_weight is not None),
        keeps_current=int(keeps_current),
        reset=dynamics.RESETS.index(neuron.reset),
        detach_reset=int(neuron.detach_reset),
        learned=sum(1 << bit for bit, name in enumerate(_SETTINGS) if name in neuron.learned),
        surrogate=neuron.surrogate,
        parameter=float(neuron.parameter),
    )


def _spike(chosen: surrogate.Surrogate, v: Tensor) -> Tensor | None:
    """The paper's spike op (`ops/ipu/spike.cpp`), while PopTorch traces."""
    if not _checks.on_ipu():
        return None
    if type(chosen) not in dynamics.SURROGATES:
        ops.warn_once("A custom surrogate has no C++ form; the built-in ones but Exponential do.")
    elif ops.usable():
        code, k = dynamics.surrogate_code(chosen)
        return ops.call("Spike", [v], shape=v.shape, dtypes=[v.dtype], surrogate=code, parameter=k)[
            0
        ]
    return None


spike.overrides.append(_spike)
