"""The structures of `ops/cpu/abi.h`, which documents them."""

from __future__ import annotations

from ctypes import Structure, c_double, c_int64, c_void_p
from typing import Any

OPERATIONS = ("neuron_forward", "neuron_backward")


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class SettingArray(Structure):
    _fields_ = (("values", c_void_p), ("count", c_int64))


class StateArrays(Structure):
    _fields_ = _fields(c_void_p, "membrane current spikes")


class Layer(Structure):
    _fields_ = (
        *_fields(c_int64, "steps batch channels inner held reset detach_reset surrogate"),
        ("surrogate_parameter", c_double),
        *_fields(SettingArray, "alpha beta threshold self_weight"),
        ("x", c_void_p),
        ("initial", StateArrays),
    )


class LayerGradients(Structure):
    _fields_ = (
        ("x", c_void_p),
        ("initial", StateArrays),
        *_fields(c_void_p, "alpha beta threshold self_weight"),
    )


class NeuronCall(Structure):
    _fields_ = (
        ("layer", Layer),
        ("sequence", StateArrays),
        ("spikes_held", c_int64),
        ("gradients", LayerGradients),
    )
