"""The structures of `ops/cpu/abi.h`, which documents them."""

from __future__ import annotations

from ctypes import Structure, c_double, c_int64, c_void_p
from typing import Any

OPERATIONS = (
    "neuron_forward",
    "neuron_backward",
    "scan",
    "linear_forward",
    "linear_weight_gradient",
    "linear_listed_gradient",
    "readout_forward",
    "readout_backward",
    "recurrent_forward",
    "recurrent_backward",
    "list_spikes",
    "conv_forward",
    "conv_input_gradient",
    "conv_weight_gradient",
    "few_rows_forward",
    "few_rows_weight_gradient",
)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class StateArrays(Structure):
    _fields_ = _fields(c_void_p, "membrane current spikes")


class Layer(Structure):
    _fields_ = (
        *_fields(c_int64, "steps batch channels inner held reset detach_reset surrogate"),
        ("surrogate_parameter", c_double),
        *_fields(c_void_p, "alpha beta threshold self_weight"),
        *_fields(c_int64, "alpha_count beta_count threshold_count self_weight_count"),
        *_fields(c_void_p, "x membrane current spikes"),
    )


class LayerGradients(Structure):
    _fields_ = _fields(c_void_p, "x membrane current spikes alpha beta threshold self_weight")


class NeuronCall(Structure):
    _fields_ = (
        ("layer", Layer),
        ("sequence", StateArrays),
        ("spikes_held", c_int64),
        ("gradients", LayerGradients),
    )


class Tally(Structure):
    _fields_ = _fields(c_int64, "fired dropped non_finite")


class Events(Structure):
    _fields_ = (*_fields(c_int64, "rows width"), *_fields(c_void_p, "bits values"))


class ScanCall(Structure):
    _fields_ = (("events", Events), *_fields(c_int64, "limit count binary"))


class Synapses(Structure):
    _fields_ = (
        ("outputs", c_int64),
        *_fields(c_void_p, "weight bias output input_gradient weight_gradient bias_gradient"),
    )


class LinearCall(Structure):
    _fields_ = (("events", Events), ("synapses", Synapses))


class Extent(Structure):
    _fields_ = _fields(c_int64, "y x")


class ConvCall(Structure):
    _fields_ = (
        ("events", Events),
        ("synapses", Synapses),
        ("channels", c_int64),
        *_fields(Extent, "image kernel stride padding window pooled"),
        ("winners", c_void_p),
        ("by_events", c_int64),
    )


class ReadoutCall(Structure):
    _fields_ = (
        ("layer", Layer),
        ("synapses", Synapses),
        ("gradients", LayerGradients),
        ("tally", Tally),
    )


class RecurrentCall(Structure):
    _fields_ = (("neuron", NeuronCall), *_fields(c_void_p, "weight bias first drive"))


class ListCall(Structure):
    _fields_ = (
        ("layer", Layer),
        ("capacity", c_int64),
        ("gradient_threshold", c_double),
        *_fields(c_void_p, "listed passed"),
        ("tally", Tally),
    )
